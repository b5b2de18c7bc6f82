//! What a failure leads with, in every format.

use serde_json::{Value, json};

use crate::current::{breached, report};
use crate::stored::{create, passed};
use crate::workspace::Workspace;

const KEY: &str = "7c9e6679-7425-40de-944b-e07fc1f90ae7";
const PAID_TWICE: &str = "Paid twice: 2.64 USD instead of 1.32 USD";

/// The retry got 200 and the first id, as it should, and the payer's total shows two payouts.
fn paid_twice() -> Value {
    let mut case = breached("replay", &[("order.replay", "wrong-expiry"), ("order.replay", "second-payout")]);
    let mut total = create(9, 200, "");
    total["purpose"] = json!({ "kind": "witness" });
    total["request"] = json!({ "method": "GET", "url": "http://127.0.0.1:9/total", "headers": [] });
    total["outcome"]["body"] = json!({ "amount": "2.64", "currency": "USD" }).to_string().into();
    case["history"]["exchanges"] = json!([create(0, 202, "ord_1"), create(5, 200, "ord_1"), total]);
    case["terms"] = json!({ "status": { "created": [202], "replayed": [200] } });
    let payout = &mut case["breaches"][1];
    payout["excess"] = json!({ "source": "total", "extra": "1.32", "due": { "sum": "1.32", "records": 1 }, "path": "/total" });
    payout["exchanges"] = json!([1, 2, 3]);
    payout["likely"] = "a retry pays".into();
    payout["fix"] = "pay after the insert".into();
    case
}

#[track_caller]
fn assert_in_order(text: &str, parts: &[&str]) {
    let places = parts.iter().map(|part| text.find(part).unwrap_or_else(|| panic!("no {part:?} in {text}")));
    assert!(places.is_sorted(), "{parts:?} are out of order in {text}");
}

#[test]
fn the_money_comes_first_then_the_key_and_id_and_then_the_evidence() {
    let run = report([breached("lost", &[("order.lost", "wrong-status")]), paid_twice()]);
    let workspace = Workspace::with(&run);
    let terminal = workspace.run("report run.json").exits(1).out;
    let [markdown, page, junit] =
        ["report.md", "report.html", "junit.xml"].map(|name| workspace.read(&format!("reports/{name}")));
    let start = [PAID_TWICE, KEY, "ord_1", "a retry pays", "pay after the insert"];
    for text in [&terminal, &markdown, &page] {
        assert_in_order(text, &start);
        assert_in_order(text, &[PAID_TWICE, "Wrong status code"]);
    }
    assert_in_order(&terminal, &["pay after the insert", "first request", "retry 1", "Wrong expiry time"]);
    let (_, failure) = junit.split_once(r#"type="order.replay" message=""#).unwrap();
    assert!(failure.starts_with(PAID_TWICE), "{failure}");
    assert_in_order(failure, &start);
}

#[test]
fn a_payment_that_got_another_record_is_explained_by_that() {
    let mut case =
        breached("replay", &[("order.replay", "merged-records"), ("order.replay", "missing-effect")]);
    case["terms"] = json!({ "sources": ["total"] });
    case["breaches"][0]["likely"] = "keys are shared".into();
    case["breaches"][1]["likely"] = "no payout starts".into();
    let terminal = Workspace::with(&report([case])).run("report run.json").exits(1).out;
    assert_in_order(&terminal, &["Not paid: ", "likely    keys are shared", "Wrong record: "]);
}

#[test]
fn among_equal_failures_a_payment_comes_first() {
    let [person, mut payment] =
        ["lost", "replay"].map(|rule| breached(rule, &[("order.replay", "second-record")]));
    payment["terms"] = json!({ "clauses": { "effect": "order.one-payout" } });
    let terminal = Workspace::with(&report([person, payment])).run("report run.json").exits(1).out;
    assert_in_order(&terminal, &["FAIL shop::order::replay", "FAIL shop::order::lost"]);
}

#[test]
fn statuses_are_a_difference_only_if_one_is_wrong() {
    let is_marked = |kind: &str, statuses: [u16; 2]| {
        let mut case = breached("replay", &[("order.replay", kind)]);
        case["terms"] = json!({ "status": { "created": [202], "replayed": [200] } });
        case["history"]["exchanges"] =
            json!([create(0, statuses[0], "ord_1"), create(5, statuses[1], "ord_1")]);
        case["breaches"][0]["exchanges"] = json!([1, 2]);
        let workspace = Workspace::with(&report([case]));
        let terminal = workspace.run("report run.json").exits(1).out;
        [
            terminal.contains(" status  20"),
            workspace.read("reports/report.html").contains("<td>status<td><del>"),
        ]
    };
    assert_eq!(is_marked("state-changed", [202, 200]), [false, false]);
    assert_eq!(is_marked("state-changed", [200, 202]), [true, true]);
    assert_eq!(is_marked("wrong-status", [202, 201]), [true, true]);
}

#[test]
fn a_real_second_payout_is_stated_in_the_servers_own_amounts() {
    let workspace = Workspace::new();
    let demo = "demo --fault transaction-ignores-key --exact remittances::transaction::replay";
    let ran = workspace.run(demo).exits(1);
    let exchanges = &workspace.json("reports/report.json")["cases"][0]["history"]["exchanges"];
    let creates = exchanges.as_array().unwrap().iter().filter(|it| it["purpose"]["kind"] == "create");
    let [first, retry] = Vec::from_iter(creates)[..] else { panic!("{exchanges}") };
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let amount: f64 = text(&first["purpose"]["amount"]).parse().unwrap();
    let headline = format!("Paid twice: {:.2} USD instead of {amount:.2} USD", 2.0 * amount);
    let [key, id, second_id] =
        [&first["purpose"]["key"], &first["seen"]["id"], &retry["seen"]["id"]].map(text);
    // The cause is that of the second record, which explains the payout.
    let rest = ["the key is not looked up", "usual fix", "Duplicate record: 2 different ids instead of 1"];
    assert_in_order(&ran.out, &[[headline.as_str(), &key, &id, &second_id].as_slice(), &rest].concat());
}

#[test]
fn only_a_real_server_is_left_with_records() {
    let real = report([passed("order", "replay")]);
    let mut demo = report([passed("order", "lost")]);
    demo["run"]["targets"] = json!(["http://127.0.0.1:8", "the embedded sandbox"]);
    let workspace = Workspace::with(&real);
    workspace.write("demo.json", &demo);
    let says_left =
        |files| workspace.run(&format!("report {files}")).exits(0).out.contains("1 record: 1 order");
    assert_eq!(["run.json", "demo.json", "run.json demo.json"].map(says_left), [true, false, true]);
}
