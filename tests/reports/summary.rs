//! What the summary claims of a run: the window, the money, what was not tested, and what was left.

use serde_json::{Value, json};

use crate::current::{breached, report};
use crate::stored::{passed, unchecked};
use crate::workspace::Workspace;

const EFFECT: &str = "order.one-payout";

/// A run that watched for 30 s, in which one case upheld the clause about effects.
fn watched(others: impl IntoIterator<Item = Value>) -> Value {
    let mut run = report([passed("order", "replay")].into_iter().chain(others));
    for case in run["cases"].as_array_mut().unwrap() {
        case["terms"]["clauses"] = json!({ "effect": EFFECT });
    }
    run["cases"][0]["upheld"] = json!(["order.replay", EFFECT]);
    run["run"]["watched_ms"] = 30_412.into();
    run
}

/// The terminal, the Markdown, the page and JUnit.
fn formats(run: &Value) -> [String; 4] {
    let workspace = Workspace::with(run);
    let terminal = workspace.run("report run.json").out;
    let [markdown, page, junit] =
        ["report.md", "report.html", "junit.xml"].map(|name| workspace.read(&format!("reports/{name}")));
    [terminal, markdown, page, junit]
}

#[track_caller]
fn assert_each_says(run: &Value, text: &str, times: usize) {
    assert_eq!(formats(run).map(|format| format.matches(text).count()), [times; 4], "{text}");
}

#[test]
fn the_verdict_states_the_window() {
    let mut run = watched([]);
    assert_each_says(&run, "no second payout within 30 s", 1);
    run["run"]["spent"] = "0".into();
    assert_each_says(&run, "no second record or effect within 30 s", 1);
}

#[test]
fn no_window_is_stated_that_the_run_did_not_show() {
    let changed = |pointer: &str, value: Value| {
        let mut run = watched([]);
        run["run"]["halted"] = Value::Null;
        *run.pointer_mut(pointer).unwrap() = value;
        run
    };
    for run in [
        changed("/run/watched_ms", Value::Null),
        changed("/run/halted", "interrupted".into()),
        changed("/cases/0/upheld", json!(["order.replay"])),
        watched([breached("lost", &[(EFFECT, "missing-effect")])]),
        watched([breached("lost", &[("order.lost", "second-record")])]),
        watched([unchecked("order", "lost", "inconclusive", "the total could not be read")]),
        watched([unchecked("order", "closing-count", "inconclusive", "the total could not be read")]),
    ] {
        assert_each_says(&run, "no second", 0);
    }
}

#[test]
fn a_pass_says_how_many_clauses_were_not_selected() {
    let mut run = report([passed("order", "replay"), passed("order", "lost")]);
    run["run"]["filters"] = json!(["replay", "lost"]);
    Workspace::with(&run).run("report run.json").exits(0).says("PASSED: 2 clauses checked, 2 not selected\n");
}

#[test]
fn what_was_not_tested_is_said_once() {
    let mut run = watched([]);
    let line = "Crashes were not tested; give --start to test them.";
    run["run"]["untested"] = json!([line, line]);
    assert_each_says(&run, line, 1);
}

#[test]
fn money_of_unknown_amount_is_not_called_nothing() {
    let mut run = watched([]);
    run["run"]["unpriced"] = 3.into();
    assert_each_says(&run, "up to 2.62 and 3 payments of unknown amount", 1);
    run["run"]["spent"] = "0.00".into();
    assert_each_says(&run, "unknown (up to 3 payments of unknown amount)", 1);
    assert_each_says(&run, "up to 0", 0);
}

#[test]
fn what_is_left_is_counted_and_a_halted_run_names_its_payments() {
    let mut run = watched([]);
    let record = |resource: &str, id: String, cleaned: bool| json!({ "resource": resource, "id": id, "cleaned": cleaned });
    let payers = (0..600).map(|number| record("payer", format!("payer-{number}"), false));
    let orders = [record("order", "still-live".into(), false), record("order", "undone".into(), true)];
    run["created"] = payers.chain(orders).collect();
    assert_each_says(&run, "601 records: 600 payer, 1 order", 1);
    let [terminal, _, page, _] = formats(&run);
    assert!(!terminal.contains("still-live") && page.contains("still-live") && page.contains("payer-599"));

    run["run"]["halted"] = "interrupted".into();
    let terminal = Workspace::with(&run).run("report run.json --quiet").exits(3).says("still-live").out;
    assert!(!terminal.contains("undone") && !terminal.contains("payer-0"), "{terminal}");
}
