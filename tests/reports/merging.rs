//! Several stored runs as one, and one run against another.

use serde_json::{Value, json};

use crate::current;
use crate::stored::{failed, passed, report};
use crate::workspace::Workspace;

fn shard(index: u32, of: u32, case: Value) -> Value {
    let mut shard = report([case]);
    shard["run"]["shard"] = json!({ "index": index, "of": of });
    shard
}

fn three_shards() -> Workspace {
    let workspace = Workspace::new();
    for (index, rule) in (1..).zip(["replay", "lost", "tenant"]) {
        workspace.write(&format!("{index}.json"), shard(index, 3, passed("order", rule)));
    }
    workspace
}

#[test]
fn a_missing_shard_is_named_until_it_is_merged_in() {
    let workspace = three_shards();
    workspace.run("report 1.json 3.json --out part").exits(3).says("Shard 2/3 is missing");
    assert!(workspace.read("part/junit.xml").contains("<error type=\"inconclusive\" message=\"Shard 2/3"));
    workspace.run("report part/report.json").exits(3).says("Shard 2/3 is missing");
    workspace.run("report 1.json 1.json 1.json").exits(3).says("Shards 2/3, 3/3 are missing");
    workspace.run("report part/report.json 2.json").exits(0).says("3 cases: 3 passed; 63 requests");
}

#[test]
fn a_breach_outranks_a_missing_shard() {
    let workspace = Workspace::with(&shard(1, 2, failed("order", "replay")));
    workspace.run("report run.json").exits(1).says("Shard 2/2 is missing");
}

#[test]
fn of_two_results_for_a_case_the_worse_stands() {
    let workspace = Workspace::with(&report([failed("order", "replay")]));
    workspace.write("retry.json", report([passed("order", "replay")]));
    for files in ["run.json retry.json", "retry.json run.json"] {
        workspace.run(&format!("report {files}")).exits(1).says("1 case came more than once");
    }
}

#[test]
fn what_is_not_one_run_is_refused() {
    let workspace = three_shards();
    for (field, value, complaint) in [
        ("suite", json!("wallet"), "of the suite shop and 2.json of wallet"),
        ("suite_digest", json!("d2"), "different versions of the suite"),
        ("shard", json!({ "index": 2, "of": 4 }), "one of 3 shards and 2.json one of 4"),
        ("profile", json!("smoke"), "differ in profile or filter"),
        ("filters", json!(["lost"]), "differ in profile or filter"),
    ] {
        let mut odd = shard(2, 3, passed("order", "lost"));
        odd["run"][field] = value;
        workspace.write("2.json", odd);
        workspace.run("report 1.json 2.json 3.json").exits(2).says(complaint);
    }
}

#[test]
fn one_shards_early_end_or_strictness_about_skips_holds_for_the_whole() {
    let workspace = three_shards();
    let mut halted = shard(2, 3, passed("order", "lost"));
    halted["run"]["halted"] = "interrupted".into();
    workspace.write("2.json", halted);
    workspace.run("report 1.json 2.json 3.json").exits(3).says("The run ended early: interrupted");
    assert!(workspace.read("reports/junit.xml").contains("errors=\"1\""));

    let mut skipped = shard(2, 3, crate::stored::unchecked("order", "lost", "skipped", "no tenant"));
    skipped["run"]["no_skips"] = true.into();
    workspace.write("2.json", skipped);
    workspace.run("report 1.json 2.json 3.json").exits(3).says("--no-skips");
}

#[test]
fn a_comparison_lists_the_verdicts_that_changed() {
    let workspace =
        Workspace::with(&report([passed("order", "lost"), failed("order", "replay"), passed("a", "lost")]));
    let earlier =
        [failed("order", "lost"), passed("order", "replay"), passed("a", "lost"), passed("gone", "lost")];
    workspace.write("old.json", report(earlier));
    workspace.run("report run.json --compare old.json").exits(1).says(
        "3 verdicts changed since the earlier run
  pass -> fail     shop::order::replay
  fail -> pass     shop::order::lost
  pass -> not run  shop::gone::lost\n",
    );
    assert!(workspace.read("reports/report.md").contains("`shop::order::replay`: pass → fail"));
}

#[test]
fn only_some_cases_can_be_rendered() {
    let workspace = Workspace::with(&report([passed("order", "lost"), failed("order", "replay")]));
    workspace.run("report run.json --only lost").exits(0).says("1 case: 1 passed").says("filter lost");
    workspace.run("report run.json --only nothing").exits(2);
}

/// One of two shards, in the present format, that plan `replay`, `lost` and `tenant` between them.
fn half(index: u32, cases: impl IntoIterator<Item = Value>) -> Value {
    let mut half = current::report(cases);
    half["run"]["shard"] = json!({ "index": index, "of": 2 });
    half["run"]["planned"] = json!(["shop::order::replay", "shop::order::lost", "shop::order::tenant"]);
    half
}

fn halves(first: Value, second: Value) -> Workspace {
    let workspace = Workspace::new();
    workspace.write("1.json", first);
    workspace.write("2.json", second);
    workspace
}

#[test]
fn a_planned_case_that_no_shard_holds_is_inconclusive() {
    let workspace = halves(half(1, [passed("order", "replay")]), half(2, [passed("order", "lost")]));
    workspace.run("report 1.json 2.json").exits(3).says("INCONCLUSIVE shop::order::tenant").says("no shard");
    assert!(workspace.read("reports/junit.xml").contains("errors=\"1\""));
    workspace.run("report reports/report.json --out again").exits(3);

    workspace.write("2.json", half(2, [passed("order", "lost"), passed("order", "tenant")]));
    workspace.run("report 1.json 2.json").exits(0);
    workspace.run("report 1.json 2.json --only lost").exits(0);
    workspace.run("report reports/report.json --out again").exits(0);
}

#[test]
fn the_whole_has_the_sum_of_the_payments_and_the_least_of_the_waits() {
    let mut shards =
        [half(1, [passed("order", "replay")]), half(2, ["lost", "tenant"].map(|it| passed("order", it)))];
    for (shard, (settle_ms, watch_ms, untested)) in
        shards.iter_mut().zip([(500, 30_000, "a"), (1_000, 2_000, "b")])
    {
        let run = &mut shard["run"];
        run["waits"] = json!({ "settle_ms": settle_ms, "watch_ms": watch_ms });
        run["watched_ms"] = watch_ms.into();
        run["unpriced"] = 2.into();
        run["untested"] = json!(["both", untested]);
        shard["counts"] = json!([retrysafe::model::Count::default()]);
    }
    let [first, second] = shards;
    let workspace = halves(first, second);
    workspace.run("report 1.json 2.json 1.json").exits(0);
    let merged = workspace.json("reports/report.json");
    assert_eq!(merged["counts"].as_array().unwrap().len(), 2);
    assert_eq!(
        json!(["waits", "watched_ms", "unpriced", "untested"].map(|field| &merged["run"][field])),
        json!([{ "settle_ms": 500, "watch_ms": 2_000 }, 2_000, 4, ["both", "a", "b"]])
    );
}

#[test]
fn a_known_closing_failure_of_one_shard_hides_nothing_of_another() {
    let closing = |kind| current::breached("closing-count", &[("order.replay", kind)]);
    let second = |closing| half(2, [passed("order", "lost"), passed("order", "tenant"), closing]);
    let workspace = halves(half(1, [passed("order", "replay"), closing("missing-effect")]), json!({}));
    workspace.run("report 1.json --write-baseline known.toml");
    for (other, exit) in [
        (closing("missing-effect"), 0),
        (closing("second-payout"), 1),
        (crate::stored::unchecked("order", "closing-count", "inconclusive", "no total"), 3),
    ] {
        workspace.write("2.json", second(other));
        let ran = workspace.run("report 1.json 2.json --baseline known.toml").exits(exit);
        assert!(!ran.out.contains("more than once"), "{}", ran.out);
    }
}
