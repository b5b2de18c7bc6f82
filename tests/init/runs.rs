//! Unedited drafts, run against a small server that counts what it really pays.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{draft_of, keyed, retrysafe};

type Answer = (StatusCode, Json<Value>);

#[derive(Default)]
struct Till {
    answers: HashMap<String, Answer>,
    /// The paths of the actions that have happened.
    acted: HashSet<String>,
    records: u64,
    paid: u64,
    /// A fault: a repeated refund is made again.
    forgets_refunds: bool,
}

impl Till {
    fn write(&mut self, path: &str, body: &Value) -> Answer {
        let is_once = path.ends_with("/capture") || path.ends_with("/void");
        if is_once && !self.acted.insert(path.to_owned()) {
            return (StatusCode::CONFLICT, Json(json!({ "error": "already done" })));
        }
        self.records += 1;
        self.paid += body["amount"].as_u64().unwrap_or(0);
        (StatusCode::CREATED, Json(json!({ "id": format!("r{}", self.records), "amount": body["amount"] })))
    }
}

async fn answer(
    State(till): State<Arc<Mutex<Till>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    Json(body): Json<Value>,
) -> Answer {
    let (mut till, path) = (till.lock().unwrap(), uri.path());
    let key = match method {
        Method::PUT if path["/transfers/".len()..].contains('-') => {
            return (StatusCode::BAD_REQUEST, Json(json!({ "error": "an id has only letters and digits" })));
        }
        Method::PUT => Some(""),
        _ if till.forgets_refunds && path.ends_with("/refunds") => None,
        _ => headers.get("idempotency-key").and_then(|key| key.to_str().ok()),
    };
    let Some(key) = key.map(|key| format!("{path} {key}")) else { return till.write(path, &body) };
    if !till.answers.contains_key(&key) {
        let first = till.write(path, &body);
        till.answers.insert(key.clone(), first);
    }
    till.answers[&key].clone()
}

/// The exit code, the output, and what the server paid.
fn run(till: Till, arguments: &[&str]) -> (i32, String, u64) {
    let pays = || keyed(json!({ "example": { "amount": 2500 } }));
    let mut transfer = pays();
    transfer["parameters"] = json!([{ "in": "path", "name": "id", "schema": { "pattern": "[a-zA-Z0-9]+" } }]);
    transfer["responses"]["201"] = transfer["responses"]["200"].clone();
    let draft = draft_of(json!({
        "/payments": { "post": pays() },
        "/payments/{id}/capture": { "post": keyed(json!({})) },
        "/payments/{id}/refunds": { "post": pays() },
        "/payments/{id}/void": { "post": { "responses": { "409": {} } } },
        "/transfers/{id}": { "put": transfer },
    }));
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("suite.toml"), draft.text).unwrap();

    let till = Arc::new(Mutex::new(till));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let app = axum::Router::new().fallback(answer).with_state(till.clone());
    runtime.spawn(async { axum::serve(listener, app).await });
    let command =
        ["run", "--suite", "suite.toml", "--base-url", &url, "--watch", "100ms", "--settle", "10ms"];
    let (code, said) = retrysafe(&folder, &[&command, arguments].concat(), "");
    let paid = till.lock().unwrap().paid;
    (code, said, paid)
}

#[test]
fn a_correct_server_passes_with_its_actions_and_its_key_in_the_path() {
    let (code, said, _) = run(Till::default(), &[]);
    assert_eq!(code, 0, "{said}");
    for resource in ["payment", "payment_capture", "refund", "payment_void", "transfer"] {
        assert!(said.contains(&format!("pass api::{resource}::race ")), "{said}");
    }
}

#[test]
fn a_refund_that_is_made_twice_fails() {
    let (code, said, _) = run(Till { forgets_refunds: true, ..Till::default() }, &["refund::replay"]);
    assert!(code == 1 && said.contains("api::refund::replay"), "{said}");
}

#[test]
fn a_cap_on_spending_holds() {
    let (code, said, paid) = run(Till::default(), &["--max-spend", "450", "refund", "transfer"]);
    assert!((1..=450).contains(&paid) && code == 3 && said.contains("--max-spend"), "paid {paid}: {said}");
}
