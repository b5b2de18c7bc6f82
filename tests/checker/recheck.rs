//! `recheck`, after the server has kept, lost or repeated what a stored run did.

use retrysafe::model::Kind;

use crate::payments::{Payments, Store};
use crate::support::{Cli, Ran, retrysafe, sandbox};

const LISTED: &str = "witness.list.path = '/payments'";

fn with_report(cli: Cli, stored: &Ran) -> Cli {
    cli.file("stored.json", &std::fs::read_to_string(stored.path("report.json")).unwrap())
}

#[test]
fn keys_that_a_deploy_forgot_fail() {
    let server = Payments::start(Store::default());
    let stored = server.check("run ::replay", LISTED).run().exits(0);
    let recheck = |flags: &str| {
        with_report(server.check(&format!("recheck stored.json {flags}"), LISTED), &stored).run()
    };
    let paid = server.store().paid;
    recheck("").exits(0);
    recheck("--max-spend 5").exits(2);
    assert_eq!(server.store().paid, paid);

    server.store().keys.clear();
    assert!(recheck("").exits(1).kinds().contains(&Kind::SecondRecord));
}

#[test]
fn a_replay_that_acts_again_only_later_fails() {
    let server = Payments::start(Store::default());
    let stored = server.check("run ::replay", LISTED).run().exits(0);
    server.store().replay_adds_row = true;
    let ran = with_report(server.check("recheck stored.json", LISTED), &stored).run().exits(1);
    assert_eq!(ran.kinds(), [Kind::SecondRecord]);
}

#[test]
fn a_counter_alone_shows_that_keys_were_forgotten() {
    let ledger = tempfile::NamedTempFile::new().unwrap();
    let server = Payments::start(Store { ledger: Some(ledger.path().into()), ..Store::default() });
    let counted = |words: &str| {
        let cli = server.check(words, "id = '$.no_such_field'");
        cli.arg("--count").arg(format!("wc -l < {}", ledger.path().display()))
    };
    let stored = counted("run").run().exits(0);
    with_report(counted("recheck stored.json"), &stored).run().exits(0);
    let blind = server.check("recheck stored.json", "id = '$.no_such_field'").arg("--count").arg("echo 0");
    with_report(blind, &stored).run().exits(3).says("may not see any effect");
    server.store().keys.clear();
    let ran = with_report(counted("recheck stored.json"), &stored).run().exits(1);
    assert_eq!(ran.kinds(), [Kind::SecondPayout]);
    with_report(counted("recheck stored.json"), &stored).run().says("between the two runs");
}

#[test]
fn another_target_or_suite_is_refused_unless_forced() {
    let [server, other] = [(); 2].map(|()| Payments::start(Store::default()));
    let stored = server.check("run ::replay", "").run().exits(0);
    with_report(other.check("recheck stored.json", ""), &stored).run().exits(2).says("--force");
    assert_eq!(other.store().paid, 0);
    with_report(server.check("recheck stored.json", LISTED), &stored).run().exits(2).says("has changed");
    with_report(server.check("recheck stored.json --force", LISTED), &stored).run().exits(0);
}

#[test]
fn an_unchanged_server_passes_whatever_clean_up_did_to_its_totals() {
    for (variations, flags) in [(&[][..], ""), (&["cancel-keeps-total"], ""), (&[], "--no-cleanup")] {
        let server = sandbox(&[], variations);
        let run = |words: &str| retrysafe(&format!("{words} --settle 50ms")).against(&server);
        let stored = run(&format!("run transaction:: sender:: {flags}")).run().exits(0);
        let paid = server.payouts();
        with_report(run("recheck stored.json"), &stored).run().exits(0);
        assert_eq!(server.payouts(), paid);
    }
}

#[test]
fn a_payout_that_came_after_the_watch_fails_although_its_payment_was_cancelled() {
    // The second payout comes 1.5 s after the replay, and the run watches for a tenth of that.
    let server = sandbox(&["transaction-pays-seconds-later"], &[]);
    let run = |words: &str| retrysafe(&format!("{words} --settle 50ms --watch 150ms")).against(&server);
    let stored = run("run --exact remittances::transaction::replay remittances::transaction::keyless").run();
    let paid = server.payouts().len();
    let _ = (0..200).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        server.payouts().len() > paid
    });
    assert_eq!(with_report(run("recheck stored.json"), &stored).run().exits(1).kinds(), [Kind::SecondPayout]);
}
