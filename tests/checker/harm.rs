//! A run pays no more than its cap, undoes only what it made, and says what it left.

use std::process::Stdio;

use retrysafe::model::Verdict;
use rust_decimal::Decimal;
use serde_json::json;

use crate::payments::{Payments, Store};
use crate::support::{Ran, retrysafe, sandbox};

const CLEANS_UP: &str = "cleanup.path = '/payments/{{ id }}'\nwitness.list.path = '/payments'";

#[test]
fn rows_that_only_look_like_ours_are_never_deleted() {
    // One error is retried; with more, the list is never read before the first write.
    for (list_errors, replay_adds_row) in [(1, false), (5, false), (0, true)] {
        let rows = (0..3).map(|number| json!({ "id": format!("old-{number}"), "amount": 12 })).collect();
        let server = Payments::start(Store { rows, list_errors, replay_adds_row, ..Store::default() });
        let ran = server.check("run --exact idempotency-key::endpoint::replay", CLEANS_UP).run();
        assert_eq!(ran.code == 1, replay_adds_row, "{}", ran.text);
        let store = server.store();
        let mut answered: Vec<_> = store.keys.values().map(|row| row["id"].as_str().unwrap()).collect();
        let mut deleted = store.deleted.clone();
        answered.sort_unstable();
        deleted.sort_unstable();
        assert!(!answered.is_empty());
        assert_eq!(deleted, answered);
    }
}

#[test]
fn a_payment_of_unknown_amount_is_never_sent_under_a_cap() {
    let server = Payments::start(Store::default());
    server.check("run --max-spend 5", "").run().exits(2).says("`amount`");
    server.check("list", "").run().exits(0).says("amount unknown");
    server.check("run --max-spend 5 --var amount=12", "").run().exits(3).says("--max-spend");
    assert_eq!(server.store().paid, 0);
}

#[test]
fn the_cap_holds_when_answers_are_lost() {
    let server = Payments::start(Store { loses_every: Some(3), ..Store::default() });
    let words = "run --max-spend 100 --var amount=12 keyless --repeat 20";
    let report = server.check(words, "status.missing_key = []").run().exits(3).report();
    let paid = Decimal::from(server.store().paid);
    assert!(paid > 36.into() && paid <= report.run.spent && report.run.spent <= 100.into(), "{paid}");
}

#[test]
fn the_cap_holds_for_every_copy_in_a_burst() {
    let server = sandbox(&["transaction-ignores-key"], &[]);
    let flags = "--exact remittances::transaction::race --race-width 32 --max-spend 3";
    retrysafe(&format!("run {flags}")).against(&server).run().exits(3).says("--max-spend");
    assert!(server.payouts().into_iter().sum::<Decimal>() <= 3.into());
}

#[test]
fn a_run_that_its_request_cap_halts_at_any_point_is_no_pass() {
    let run = |flags: &str| {
        let case = "--exact remittances::transaction::replay-varied --settle 20ms --watch 50ms";
        retrysafe(&format!("demo {case} {flags}")).run()
    };
    let needed = run("").exits(0).report().run.requests;
    // The late replay, the closing count and the clean-up.
    let passed = crate::support::side_by_side((needed - 10..needed).collect(), |cap| {
        let ran = run(&format!("--max-requests {cap}"));
        (ran.code != 3).then_some(ran.text)
    });
    assert!(passed.is_empty(), "{}", passed.concat());
}

#[cfg(unix)]
#[test]
fn a_signal_cleans_up_writes_the_reports_and_exits_3() {
    for signal in ["-INT", "-TERM", "-HUP"] {
        let server = sandbox(&[], &[]);
        let mut cli = retrysafe("run sender::keyless transaction::keyless --watch 10m").against(&server);
        let child = cli.command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut requests = 0;
        // The control, and two payments without a key.
        let is_watching = (0..300).any(|_| {
            std::thread::sleep(std::time::Duration::from_millis(200));
            std::mem::replace(&mut requests, server.requests()) == requests && server.payouts().len() == 3
        });
        assert!(is_watching);
        let kill = format!("kill {signal} {}", child.id());
        assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());

        let ran = Ran::of(child.wait_with_output().unwrap(), cli.folder).exits(3).says("interrupted");
        assert_eq!(ran.cases(Verdict::Pass), ["sender::keyless"]);
        assert_eq!(ran.cases(Verdict::Inconclusive), ["transaction::keyless"]);
        assert!(ran.path("junit.xml").exists());
        let payments = ran.report().created.into_iter().filter(|made| &*made.resource == "transaction");
        assert_eq!(payments.map(|made| made.cleaned).collect::<Vec<_>>(), [true; 3]);
    }
}
