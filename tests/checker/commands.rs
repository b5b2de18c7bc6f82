//! Filters, exit codes, seeds, caps and signals.

use retrysafe::model::{Purpose, Verdict};

use crate::support::{retrysafe, sandbox};

#[test]
fn bad_input_exits_2_and_sends_nothing() {
    let server = sandbox(&[], &[]);
    for (flags, message) in [
        ("nothing-like-it", "no case of the standard profile matches"),
        ("sender::replay sendr::race", "`sendr::race`"),
        ("--exact sender::replay", "no case"),
        ("--skip remittances", "leaves no case"),
        ("--skip sendr::race", "`sendr::race` matches no case of any profile; did you mean `sender::race`"),
        ("--exact --skip sender::race", "matches no case of any profile"),
        ("--skip quote::crash", "matches no case of any profile"),
        ("--var apikey=1", "did you mean `api_key`"),
        ("--var amount=lots", "must be a number"),
        ("--var funding_account_id=f", "needs its owner too: set sender_id"),
        (
            "--var sender_id=s --var funding_account_id=f --var disposable_funding_account_id=f",
            "cannot be undone",
        ),
        ("--suite remitances", "neither a file nor a built-in suite"),
        ("--settle 5", "with its unit"),
    ] {
        retrysafe(&format!("run {flags}")).against(&server).run().exits(2).says(message);
    }
    assert_eq!(server.requests(), 0);
}

#[test]
fn all_missing_variables_are_named_at_once() {
    let ran =
        retrysafe("run --base-url http://127.0.0.1:1 --var tenant=t --var other_tenant=u").run().exits(2);
    ["api_key", "agent_id", "agent_api_key", "other_api_key", "other_agent_id"]
        .into_iter()
        .fold(ran, |ran, name| ran.says(&format!(" {name} ")));
}

#[test]
fn a_report_that_cannot_be_written_exits_4() {
    retrysafe("demo --out taken").file("taken", "").run().exits(4);
}

#[test]
fn list_plans_what_a_run_sends() {
    for flags in ["--profile smoke --skip race", "--skip race --settle 50ms --concurrency 1"] {
        let server = sandbox(&[], &[]);
        let plan = retrysafe(&format!("list {flags}")).against(&server).run().exits(0);
        assert_eq!(server.requests(), 0);
        let report = retrysafe(&format!("run {flags}")).against(&server).run().exits(0).report();
        assert_eq!(report.run.requests, server.requests());
        plan.says(&format!("About {} requests", server.requests()));
    }
}

#[test]
fn a_run_stops_at_its_caps() {
    let server = sandbox(&[], &[]);
    retrysafe("run --max-requests 40").against(&server).run().exits(3).says_once("cap of 40 requests");
    assert!((30..=40).contains(&server.requests()));

    let server = sandbox(&[], &[]);
    retrysafe("run transaction --skip race --max-spend 5 --settle 50ms")
        .against(&server)
        .run()
        .exits(3)
        .says("--max-spend");
    let paid: rust_decimal::Decimal = server.payouts().into_iter().sum();
    assert!(paid <= 5.into() && !paid.is_zero(), "{paid}");
}

#[test]
fn a_seed_repeats_the_data_whatever_the_filter_but_never_the_keys() {
    let first_body = |flags: &str| {
        let report = retrysafe(&format!("demo --profile smoke {flags}")).run().exits(0).report();
        let case = report.cases.iter().find(|case| case.name.ends_with("sender::race")).unwrap();
        serde_json::from_str::<serde_json::Value>(&case.history.exchanges[0].request.body).unwrap()
    };
    let [all, alone, other] =
        ["--seed 9", "--seed 9 --concurrency 1 sender::race", "--seed 10"].map(first_body);
    assert!(["firstName", "birthDate", "occupation"].iter().all(|field| all[field] == alone[field]));
    assert!(["externalId", "email", "lastName"].iter().all(|field| all[field] != alone[field]));
    assert_ne!(all["birthDate"], other["birthDate"]);
}

#[test]
fn repeats_are_reported_as_one_case() {
    let ran = retrysafe("demo --repeat 30 --exact remittances::sender::replay --fault sender-ignores-key")
        .run()
        .exits(1);
    let report = ran.report();
    assert_eq!((report.cases.len(), report.cases[0].runs, report.cases[0].failed_runs), (1, 30, 30));
    assert_eq!(report.created.len(), 60);
}

#[test]
fn the_printed_command_reruns_the_failing_case() {
    let report = retrysafe("demo --profile smoke --fault quote-cached").run().exits(1).report();
    let failed = report.cases.iter().find(|case| case.judgement.verdict == Verdict::Fail).unwrap();
    let again = retrysafe(failed.rerun.strip_prefix("retrysafe").unwrap()).run().exits(1).report();
    assert_eq!(again.cases.iter().map(|case| &case.name).collect::<Vec<_>>(), [&failed.name]);
}

#[test]
fn what_was_made_is_listed_and_then_cleaned_up() {
    let made = |flags: &str| {
        let report =
            retrysafe(&format!("demo --exact remittances::transaction::replay --settle 50ms {flags}"))
                .run()
                .exits(0)
                .report();
        assert_eq!(report.cases[0].history.exchanges.last().unwrap().purpose, Purpose::Witness);
        let mut made: Vec<_> =
            report.created.iter().map(|made| format!("{} {}", made.resource, made.cleaned)).collect();
        made.sort();
        made.join(", ")
    };
    assert_eq!(
        made(""),
        "beneficiary false, funding_account true, quote false, recipient_account true, sender false, transaction true"
    );
    assert!(!made("--no-cleanup").contains("true"));
}

#[test]
fn a_report_stored_in_format_1_still_opens() {
    let stored = retrysafe("report old.json").file("old.json", include_str!("../fixtures/report-1.json"));
    assert_eq!(stored.run().exits(1).cases(Verdict::Fail), ["sender::replay"]);
}

#[test]
fn settings_and_suites_stored_in_format_1_still_run() {
    let server = sandbox(&[], &[]);
    let copy = retrysafe("run --suite old.toml --settle 50ms ::replay").against(&server);
    copy.file("old.toml", include_str!("../fixtures/format-1/remittances.toml")).run().exits(0);
    retrysafe("list")
        .file("retrysafe.toml", include_str!("../fixtures/format-1/retrysafe.toml"))
        .file("suite.toml", include_str!("../fixtures/format-1/suite.toml"))
        .run()
        .exits(0)
        .says("::replay");
}

#[test]
fn test_speaks_libtest() {
    let case = "test --exact remittances::quote::fresh";
    retrysafe(case).run().exits(2);
    retrysafe(case).arg("--sandbox").run().exits(0).says("test result: ok. 1 passed");
    retrysafe("test --sandbox nothing-like-it").run().exits(2);
    let server = sandbox(&["sender-ignores-key"], &[]);
    retrysafe("test --exact remittances::sender::replay")
        .against(&server)
        .run()
        .exits(1)
        .says("person.replay")
        .says("1 failed");
}
