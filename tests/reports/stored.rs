//! Stored runs, written out so that what is rendered from them never varies.

use serde_json::{Value, json};

const BASE: &str = "http://127.0.0.1:9";
const KEY: &str = "7c9e6679-7425-40de-944b-e07fc1f90ae7";

pub fn report(cases: impl IntoIterator<Item = Value>) -> Value {
    json!({
        "format": 1,
        "run": {
            "tool_version": "0.1.0", "suite": "shop", "suite_digest": "d1", "targets": [BASE], "profile": "standard",
            "seed": 81, "tag": "rsbcdfghj", "started": "2026-06-01T10:00:00Z", "duration_ms": 1250, "requests": 21,
            "spent": "2.62", "strict": false, "no_skips": false,
        },
        "clauses": {
            "order.replay": "a known key gives 200 and the existing order",
            "order.concurrent": "overlapping creates with one key end in one order",
            "order.lost": "after a lost answer, a retry ends in one order",
            "order.tenant": "a key's scope is the tenant",
        },
        "cases": Vec::from_iter(cases),
        "created": [{ "resource": "order", "id": "ord_00000001", "cleaned": false }],
    })
}

pub fn create(at_ms: u64, status: u16, id: &str) -> Value {
    json!({
        "purpose": { "kind": "create", "call": { "record": 0 }, "key": KEY },
        "request": {
            "method": "POST", "url": format!("{BASE}/orders"),
            "headers": [["x-api-key", "[secret:api_key]"], ["content-type", "application/json"]],
            "body": json!({ "externalId": KEY, "name": "João Rsbcdfghj" }).to_string(),
        },
        "sent_us": at_ms * 1000, "ended_us": at_ms * 1000 + 4200,
        "outcome": {
            "kind": "answered", "status": status, "headers": [["content-type", "application/json"]],
            "body": json!({ "id": id, "externalId": KEY }).to_string(),
        },
        "seen": { "id": id },
    })
}

pub fn passed(resource: &str, rule: &str) -> Value {
    json!({
        "name": format!("shop::{resource}::{rule}"), "verdict": "pass", "upheld": [format!("order.{rule}")],
        "resource": resource, "rule": rule, "about": "Creates an order, then repeats the request.",
        "clauses": [format!("order.{rule}")], "duration_ms": 12, "runs": 1, "failed_runs": 0,
        "rerun": format!("retrysafe run --base-url {BASE} --seed 81 --exact shop::{resource}::{rule}"),
        "terms": {}, "history": { "exchanges": [create(0, 201, "ord_00000001"), create(5, 200, "ord_00000001")] },
    })
}

pub fn failed(resource: &str, rule: &str) -> Value {
    let mut case = passed(resource, rule);
    case["verdict"] = "fail".into();
    case["upheld"] = json!([]);
    case["failed_runs"] = 1.into();
    case["breaches"] = json!([{
        "clause": format!("order.{rule}"), "expected": "200 and the id ord_00000001", "actual": "201 and a second id",
        "likely": "the key is not looked up", "exchanges": [1, 2],
    }]);
    case["history"]["exchanges"][1] = create(5, 201, "ord_00000002");
    case
}

pub fn unchecked(resource: &str, rule: &str, verdict: &str, reason: &str) -> Value {
    let mut case = passed(resource, rule);
    case["verdict"] = verdict.into();
    case["reason"] = reason.into();
    case["upheld"] = json!([]);
    case["history"] = json!({});
    case
}

/// One of everything: a failed race with witnesses, a cut, a note, and cases that were not checked.
pub fn mixed() -> Value {
    let mut race = failed("order", "concurrent");
    race["breaches"][0]["likely"] = "the key has no unique constraint".into();
    race["history"] = json!({
        "exchanges": [create(0, 201, "ord_00000001"), create(0, 201, "ord_00000002"), create(1, 200, "ord_00000001")],
        "bursts": [{ "protocol": "HTTP/2", "staggered": false, "spread_us": 40, "counts": true }],
        "witness": {
            "shared": false,
            "total": { "seen": { "before": "0.00", "after": "2.62", "proven": true } },
            "list": { "blind": "404 Not Found" },
        },
    });
    (0..3).for_each(|place| race["history"]["exchanges"][place]["burst"] = 0.into());

    let mut lost = passed("order", "lost");
    lost["history"]["exchanges"][0]["outcome"] = json!({ "kind": "cut", "at": "after-last-byte" });
    lost["history"]["exchanges"][0]["seen"] = json!({});
    lost["notes"] =
        json!([{ "clause": "order.lost", "expected": "200", "actual": "409, then 200", "exchanges": [2] }]);
    report([
        passed("order", "replay"),
        race,
        lost,
        unchecked("order", "tenant", "skipped", "other_tenant is not set"),
        failed("refund", "replay"),
        unchecked("refund", "lost", "inconclusive", "set-up was refused: 422 no such payer"),
    ])
}
