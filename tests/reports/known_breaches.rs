//! A baseline's entry accepts one breach of a case, and no other.

use crate::current::{breached, report};
use crate::stored::passed;
use crate::workspace::Workspace;

const CONFLICT: (&str, &str) = ("order.concurrent", "refused");
const CRASH: (&str, &str) = ("order.concurrent", "server-error");
const SECOND_RECORD: (&str, &str) = ("order.concurrent", "second-record");
const SECOND_PAYOUT: (&str, &str) = ("order.concurrent", "second-payout");
const OTHER_CLAUSE: (&str, &str) = ("order.replay", "refused");

const WITHOUT_KIND: &str =
    "# Ask Ana.\n[\"shop::order::concurrent\"]\nreason = \"in review\"\nexpires = 9999-01-01\n";

fn race(breaches: &[(&str, &str)]) -> serde_json::Value {
    report([breached("concurrent", breaches)])
}

fn gate(workspace: &Workspace, breaches: &[(&str, &str)]) -> i32 {
    workspace.write("later.json", race(breaches));
    workspace.run("report later.json --baseline known.toml").exit
}

#[test]
fn a_written_entry_accepts_its_clause_and_kind_alone() {
    let workspace = Workspace::with(&race(&[CONFLICT]));
    workspace
        .run("report run.json --write-baseline known.toml")
        .says("now accepts order.concurrent (refused)");
    assert_eq!(gate(&workspace, &[CONFLICT, CONFLICT]), 0);
    for breaches in [&[CRASH][..], &[SECOND_RECORD], &[OTHER_CLAUSE], &[CONFLICT, SECOND_PAYOUT]] {
        assert_eq!(gate(&workspace, breaches), 1, "{breaches:?}");
    }
}

#[test]
fn an_entry_without_a_kind_covers_the_main_clause_but_no_duplicate() {
    let workspace = Workspace::new();
    workspace.write("known.toml", WITHOUT_KIND);
    let breaches =
        [CONFLICT, CRASH, ("order.concurrent", "unstated"), SECOND_RECORD, SECOND_PAYOUT, OTHER_CLAUSE];
    assert_eq!(breaches.map(|breach| gate(&workspace, &[breach])), [0, 0, 0, 1, 1, 1]);
}

#[test]
fn the_new_breach_is_shown_first_and_stays_new_in_the_stored_run() {
    let workspace = Workspace::with(&race(&[CONFLICT, ("order.replay", "second-payout")]));
    workspace.write("known.toml", WITHOUT_KIND);
    let ran = workspace.run("report run.json --baseline known.toml").exits(1).says("FAILED: 1 clause failed");
    ran.says("no entry accepts order.replay (second-payout)").says("actual    saw second-payout");
    assert!(workspace.read("reports/junit.xml").contains("<failure type=\"order.replay\""));
    workspace.run("report reports/report.json --out again").exits(1);
}

#[test]
fn each_of_a_cases_entries_has_its_own_expiry() {
    let workspace = Workspace::new();
    let entry = |kind: &str, day: &str| {
        format!("[[\"shop::order::concurrent\"]]\nkind = \"{kind}\"\nreason = \"r\"\nexpires = {day}\n")
    };
    workspace.write("known.toml", entry("refused", "9999-01-01") + &entry("server-error", "2020-01-01"));
    assert_eq!(
        [&[CONFLICT][..], &[CRASH], &[CONFLICT, CRASH]].map(|found| gate(&workspace, found)),
        [0, 1, 1]
    );
}

#[test]
fn an_update_narrows_an_old_entry_and_names_what_it_adds() {
    let workspace = Workspace::with(&race(&[CONFLICT, SECOND_RECORD]));
    workspace.write("known.toml", WITHOUT_KIND);
    let ran = workspace.run("report run.json --write-baseline known.toml --quiet").exits(1);
    ran.says("now also accepts, in cases that it had: order.concurrent (second-record)");
    let text = workspace.read("known.toml");
    assert_eq!([text.matches("# Ask Ana.").count(), text.matches("in review").count()], [1, 1], "{text}");
    assert_eq!([&[CONFLICT, SECOND_RECORD][..], &[CRASH]].map(|found| gate(&workspace, found)), [0, 1]);

    let again = workspace.run("report run.json --write-baseline known.toml");
    assert!(!again.out.contains("accepts"), "{}", again.out);
    assert_eq!(workspace.read("known.toml"), text);
}

#[test]
fn an_update_drops_an_entry_whose_clause_has_passed() {
    let workspace = Workspace::with(&race(&[CONFLICT, OTHER_CLAUSE]));
    workspace.run("report run.json --write-baseline known.toml");
    let mut later = race(&[CONFLICT]);
    later["cases"][0]["upheld"] = serde_json::json!(["order.replay"]);
    workspace.write("run.json", later);
    let ran = workspace.run("report run.json --baseline known.toml --write-baseline known.toml").exits(0);
    ran.says("you can remove the entry: order.replay of shop::order::concurrent");
    assert_eq!([[CONFLICT], [OTHER_CLAUSE]].map(|found| gate(&workspace, &found)), [0, 1]);
}

#[test]
fn the_released_versions_baseline_loads_and_is_updated_whole() {
    let workspace = Workspace::with(&race(&[CONFLICT]));
    workspace.write("known.toml", include_str!("../fixtures/format-1/baseline.toml"));
    workspace.run("report run.json --baseline known.toml --write-baseline known.toml").exits(1);
    let text = workspace.read("known.toml");
    assert_eq!(
        [text.matches("# Known failures").count(), text.matches("\nreason").count()],
        [1, 3],
        "{text}"
    );
}

#[test]
fn a_closing_case_can_be_accepted_and_is_no_stray_once_it_has_gone() {
    let workspace =
        Workspace::with(&report([passed("order", "replay"), breached("closing-count", &[SECOND_PAYOUT])]));
    workspace.run("report run.json --only replay").exits(1).says("closing-count");
    workspace.run("report run.json --write-baseline known.toml").exits(1);
    workspace.run("report run.json --baseline known.toml").exits(0);

    let mut later = report([passed("order", "replay")]);
    workspace.write("uncounted.json", &later);
    let ran =
        workspace.run("report uncounted.json --baseline known.toml --write-baseline known.toml").exits(0);
    assert!(!ran.out.contains("closing-count") && workspace.read("known.toml").contains("closing-count"));

    later["run"]["watched_ms"] = 30_000.into();
    workspace.write("later.json", later);
    let ran = workspace
        .run("report later.json --baseline known.toml --write-baseline known.toml --compare run.json");
    ran.says("you can remove the entry: shop::order::closing-count")
        .says("fail -> pass  shop::order::closing-count");
    assert!(!workspace.read("known.toml").contains("closing-count"));
}

#[test]
fn a_comparison_shows_a_failure_that_changed_its_kind() {
    let workspace = Workspace::with(&race(&[SECOND_RECORD]));
    workspace.write("old.json", race(&[CONFLICT]));
    let ran =
        workspace.run("report run.json --compare old.json").says("fail -> fail  shop::order::concurrent");
    ran.says("now order.concurrent (second-record)").says("was order.concurrent (refused)");
    for name in ["reports/report.md", "reports/report.html"] {
        assert!(workspace.read(name).contains("; was order.concurrent (refused)"), "{name}");
    }
    for same in [SECOND_RECORD, ("order.concurrent", "unstated")] {
        workspace.write("old.json", race(&[same]));
        workspace.run("report run.json --compare old.json").says("0 verdicts changed");
    }
}

#[cfg(unix)]
#[test]
fn an_endless_baseline_is_refused() {
    let workspace = Workspace::with(&race(&[CONFLICT]));
    workspace.run("report run.json --baseline /dev/zero").exits(2).says("larger than the limit of 16 MiB");
}

#[test]
fn a_baseline_for_a_race_that_conflicts_does_not_accept_one_that_pays_twice() {
    let workspace = Workspace::new();
    let demo = |fault: &str, flags: &str| {
        let case = "--exact remittances::transaction::race --settle 100ms --watch 500ms --race-rounds 4";
        workspace.run(&format!("demo {case} --fault {fault} {flags}"))
    };
    demo("transaction-race-loser-conflicts", "--write-baseline known.toml --out first").exits(1);
    demo("transaction-race-loser-conflicts", "--baseline known.toml").exits(0).says("no new failure");
    demo("transaction-race", "--baseline known.toml").exits(1).says("no entry accepts").says("(second-");
    workspace.run("report reports/report.json --compare first/report.json").exits(1).says("fail -> fail");
}
