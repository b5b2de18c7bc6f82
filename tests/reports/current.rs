//! Stored runs in the present format, for what format 1 could not hold.

use serde_json::{Value, json};

use crate::stored;

pub fn report(cases: impl IntoIterator<Item = Value>) -> Value {
    let cases = Vec::from_iter(cases);
    let upgraded = retrysafe::report::stored::from_json(stored::report(cases.clone())).unwrap();
    let mut report = serde_json::to_value(upgraded).unwrap();
    report["run"]["upgraded_from"] = Value::Null;
    for (place, case) in cases.iter().enumerate().filter(|(_, case)| case["breaches"].is_array()) {
        report["cases"][place]["breaches"] = case["breaches"].clone();
    }
    report
}

/// A case of `order` that fails with these clauses and kinds. Its main clause is `order.RULE`.
pub fn breached(rule: &str, breaches: &[(&str, &str)]) -> Value {
    let mut case = stored::failed("order", rule);
    let finding = |(clause, kind): &(&str, &str)| json!({ "clause": clause, "kind": kind, "expected": "one order", "actual": format!("saw {kind}"), "exchanges": [] });
    case["breaches"] = breaches.iter().map(finding).collect();
    case
}
