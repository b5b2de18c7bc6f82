//! Every kind of fault is caught by the rule meant for it, and no lawful server is failed.

use std::collections::{BTreeSet, HashMap};

use retrysafe::model::{Kind, Verdict};
use retrysafe::sandbox::{Fault, Variation};

use crate::support::{retrysafe, sandbox, side_by_side};

/// In the order of preference for a kind that several routes have.
const ROUTES: [&str; 7] =
    ["transaction", "sender", "funding-account", "quote", "recipient-account", "beneficiary", "person"];

/// The rule for each kind of fault, from the table that users read.
fn documented_rules() -> HashMap<&'static str, &'static str> {
    let rows = include_str!("../../docs/clauses.md").lines().map(|line| line.split('|').collect::<Vec<_>>());
    let rows = rows.filter(|cells| cells.len() == 6 && cells[1].contains('`'));
    rows.flat_map(|cells| {
        let rule = cells[1].trim().trim_matches('`');
        cells[4].split('`').skip(1).step_by(2).map(move |kind| (kind, rule))
    })
    .collect()
}

/// Where a fault shows first as the breach of a neighbour of the clause that the sandbox files it under.
fn neighbour(kind: &str) -> Option<&'static str> {
    match kind {
        "forgets-after-hang-up" | "pays-after-hang-up" | "race-loser-pays" | "list-read-pays" => {
            Some("transaction.one-payout")
        }
        "delete-toggles-quietly" => Some("account.deactivate"),
        "read-reactivates" => Some("account.repeat"),
        "header-is-fallback-key" => Some("transaction.keyless"),
        _ => None,
    }
}

#[test]
fn each_kind_of_fault_is_caught_by_its_rule_as_a_breach_of_its_clause() {
    let faults: HashMap<_, _> = Fault::all().into_iter().map(|fault| (fault.to_string(), fault)).collect();
    let kind_of =
        |fault: &str| ROUTES.iter().find_map(|route| Some(fault.strip_prefix(route)?[1..].to_owned()));
    let kinds: BTreeSet<_> = faults.keys().filter_map(|fault| kind_of(fault)).collect();
    let rules = documented_rules();
    assert_eq!(kinds, rules.keys().map(ToString::to_string).collect());

    let missed = side_by_side(kinds.into_iter().collect(), |kind| {
        let fault = ROUTES.iter().find_map(|route| faults.get(&format!("{route}-{kind}"))).unwrap();
        let timing = match kind.as_str() {
            "replay-checks-expired-quote" => "--watch 1s --quote-lifetime 4s",
            late if late.ends_with("seconds-later") => "",
            _ => "--watch 1s",
        };
        let rule = rules[&*kind];
        // These show only beside the payments of other cases.
        let needs_others = ["key-evicted", "keyless-unpaid"].contains(&kind.as_str());
        let filter = if needs_others { "transaction::".to_owned() } else { format!("::{rule}") };
        let is_its_clause = |clause: &str| clause == fault.clause() || Some(clause) == neighbour(&kind);
        let miss = || {
            let ran = retrysafe(&format!("demo --fault {fault} {timing} {filter}")).run();
            let cases = ran.report().cases.into_iter().filter(|case| case.rule == rule);
            let clauses: Vec<_> =
                cases.flat_map(|case| case.judgement.breaches).map(|it| it.clause).collect();
            let is_caught = ran.code == 1 && clauses.iter().any(|clause| is_its_clause(clause));
            (!is_caught)
                .then(|| format!("{fault} ({}): exit {}, {rule} broke {clauses:?}", fault.clause(), ran.code))
        };
        // On a starved machine a duplicate may lose its race with the first request, so that the fault never fires.
        let is_race = rule.starts_with("race") || kind == "key-store-lags";
        let tries = if is_race { 4 } else { 1 };
        (0..tries).map(|_| miss()).collect::<Option<Vec<_>>>()?.pop()
    });
    assert!(missed.is_empty(), "{missed:#?}");
}

#[test]
fn a_hang_up_fault_is_caught_behind_a_gateway_that_drops_quick_hang_ups() {
    let missed = side_by_side(vec!["pays", "forgets", "stuck"], |kind| {
        let flags = "--variation gateway-drops-hang-ups --latency 40ms --watch 1s transaction::lost";
        let ran = retrysafe(&format!("demo --fault transaction-{kind}-after-hang-up {flags}")).run();
        (ran.code != 1 || (kind == "stuck" && ran.kinds() != [Kind::StuckKey])).then_some(ran.text)
    });
    assert!(missed.is_empty(), "{}", missed.concat());
}

#[test]
fn the_smoke_profile_names_the_case_for_each_headline_fault_on_each_route() {
    let mut faults = vec![("quote-cached".to_owned(), "quote::fresh".to_owned())];
    for route in ["sender", "beneficiary", "person", "transaction"] {
        faults.push((format!("{route}-ignores-key"), format!("{route}::replay")));
        faults.push((format!("{route}-race"), format!("{route}::race")));
    }
    for kind in ["funding", "recipient"] {
        faults.push((format!("{kind}-account-second-delete-errors"), format!("{kind}_account::repeat")));
    }
    for (fault, case) in faults {
        let ran = retrysafe(&format!("demo --profile smoke --fault {fault}")).run().exits(1);
        assert!(ran.cases(Verdict::Fail).contains(&case), "{fault}: {}", ran.text);
        ran.says(&format!("FAIL remittances::{case}"));
    }
}

#[test]
fn each_lawful_variation_passes_and_only_open_ones_are_noted() {
    let all: Vec<_> = Variation::all().into_iter().filter(|variation| !variation.is_wallet()).collect();
    let mut jobs: Vec<_> = all.iter().map(|variation| vec![*variation]).collect();
    jobs.push(all);
    let alarms = side_by_side(jobs, |variations| {
        let flags: String = variations.iter().map(|variation| format!(" --variation {variation}")).collect();
        // Together, their waits and retries can use up the demo's short watch.
        let watch = if variations.len() > 1 { " --watch 6s" } else { "" };
        let ran = retrysafe(&format!("demo --no-skips{flags}{watch}")).run();
        let has_notes = ran.report().cases.iter().any(|case| !case.judgement.notes.is_empty());
        // Idempotent accounts are the safer behaviour, so they are the one open point that gets no note.
        let is_open = variations
            .iter()
            .any(|variation| variation.is_open() && variation.to_string() != "idempotent-accounts");
        (ran.code != 0 || has_notes != is_open).then(|| format!("{flags}: {}", ran.text))
    });
    assert!(alarms.is_empty(), "{}", alarms.concat());
}

#[test]
fn a_lost_answer_to_a_keyless_person_is_no_alarm_where_data_must_be_unique() {
    let flags =
        "--variation unique-email --variation gateway-errors-after --repeat 60 sender::keyless sender::new";
    retrysafe(&format!("demo {flags}")).run().exits(0);
}

#[test]
fn a_copy_that_a_gateway_fails_is_retried_as_the_record_that_it_was() {
    retrysafe("demo --variation gateway-errors-after --repeat 30 quote::race").run().exits(0);
}

#[test]
fn a_background_job_is_no_alarm_where_whole_seconds_hide_most_of_its_changes() {
    let flags = "--variation background-updates --variation whole-seconds --watch 1s --repeat 20";
    retrysafe(&format!("demo {flags} --exact remittances::sender::lost")).run().exits(0);
    let flags = "--variation whole-seconds --fault sender-level-read-touches --watch 1s";
    retrysafe(&format!("demo {flags} --exact remittances::sender::read-safe")).run().exits(1);
}

#[test]
fn an_account_that_is_active_again_late_in_the_watch_fails_and_so_does_its_rerun() {
    let flags = "--fault recipient-account-delete-reverts --settle 10ms --watch 1500ms";
    let ran =
        retrysafe(&format!("demo {flags} recipient_account::repeat transaction::keyless")).run().exits(1);
    assert_eq!(ran.kinds(), [Kind::StillActive]);
    let rerun = ran.report().cases.swap_remove(0).rerun;
    retrysafe(rerun.strip_prefix("retrysafe ").unwrap()).run().exits(1);
}

#[test]
fn a_note_fails_only_a_strict_run() {
    let run = |flags: &str| retrysafe(&format!("demo sender::new {flags}")).run();
    run("--variation case-folded-keys").exits(0).says("upper case");
    run("--variation case-folded-keys --strict").exits(1);
    run("--strict").exits(0);
}

#[test]
fn a_default_run_shows_every_clause_on_every_resource_within_its_budget() {
    let report = retrysafe("demo").run().exits(0).report();
    let shown: BTreeSet<_> = report
        .cases
        .iter()
        .flat_map(|case| case.judgement.upheld.iter().map(|clause| (&case.resource, clause)))
        .collect();
    let promised: BTreeSet<_> = report
        .cases
        .iter()
        .flat_map(|case| case.terms.clauses.values().map(|clause| (&case.resource, clause)))
        .collect();
    let unshown: Vec<_> =
        promised.difference(&shown).map(|(resource, clause)| format!("{resource} {clause}")).collect();
    assert_eq!(unshown, [] as [&str; 0]);
    assert_eq!(
        shown.iter().map(|(_, clause)| *clause).collect::<BTreeSet<_>>(),
        report.clauses.keys().collect()
    );
    assert_eq!(report.clauses.len(), 18);
    // A starved machine redoes some bursts and cuts, so the budget is set against the plan.
    let plan = retrysafe("list").against(&sandbox(&[], &[])).run().exits(0).text;
    let planned: u64 = plan.split_once("About ").unwrap().1.split(' ').next().unwrap().parse().unwrap();
    assert!(planned <= 330 && report.run.requests <= planned + 30, "{planned}, {}", report.run.requests);
    assert!(report.run.spent < 35.into(), "{}", report.run.spent);
}

#[test]
fn every_case_passes_alone() {
    let listed = retrysafe("demo --profile smoke").run().exits(0).report().cases.len();
    assert_eq!(listed, 11);
    let names = retrysafe("test --sandbox --list --format terse").run().exits(0).text;
    let names: Vec<_> = names.lines().filter_map(|line| line.strip_suffix(": test")).collect();
    assert!(names.len() > listed);
    let failed = side_by_side(names, |name| {
        let ran = retrysafe(&format!("demo --settle 50ms --watch 200ms --exact {name}")).run();
        (ran.code != 0).then_some(ran.text)
    });
    assert!(failed.is_empty(), "{}", failed.concat());
}

#[test]
fn the_thorough_profile_passes_the_clean_sandbox() {
    let passed = retrysafe("demo --profile thorough --seed 5 --settle 100ms --no-skips")
        .run()
        .exits(0)
        .cases(Verdict::Pass);
    assert!(
        ["transaction::replay-expired", "person::sequence-wide", "funding_account::sequence"]
            .iter()
            .all(|case| passed.iter().any(|name| name == case))
    );
}

#[test]
fn a_failing_sequence_is_shrunk() {
    let run = |fault| {
        retrysafe(&format!(
            "demo --profile thorough --seed 5 --settle 20ms --watch 100ms sender::sequence-wide {fault}"
        ))
        .run()
    };
    let length = |ran: crate::support::Ran| ran.report().cases[0].history.plan.len();
    let (whole, shrunk) = (length(run("").exits(0)), length(run("--fault sender-ignores-key").exits(1)));
    assert!(whole > 25 && (2..whole / 3).contains(&shrunk), "{whole} to {shrunk}");
}
