//! The suites for any API, against the sandbox's header-keyed endpoint and against small servers of our own.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::extract::{Path, Request};
use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use retrysafe::model::Verdict;
use serde_json::json;
use uuid::Uuid;

use crate::support::{Cli, Server, retrysafe};

#[test]
fn the_wallet_suite_passes_the_sandbox() {
    retrysafe("demo --suite wallet --strict --settle 100ms --watch 200ms")
        .run()
        .exits(0)
        .says("6 clauses checked");
    retrysafe("demo --suite body-key --strict --settle 100ms --watch 200ms").run().exits(0);
}

/// Keeps the contract under `/v1/things`, for a key that follows `marker` anywhere in the request.
fn things(marker: &'static str) -> Router {
    let made = Arc::new(Mutex::new(HashMap::new()));
    let create = move |request: Request| async move {
        let head = format!("{} {:?}", request.uri(), request.headers());
        let Ok(body) = axum::body::to_bytes(request.into_body(), 4096).await else {
            return Err(StatusCode::BAD_REQUEST);
        };
        let text = format!("{head}{}", String::from_utf8_lossy(&body)).replace([' ', '\n'], "");
        let key = text.split_once(marker).ok_or(StatusCode::BAD_REQUEST)?.1[..36].to_owned();
        let id = made.lock().unwrap().entry(key).or_insert_with(Uuid::new_v4).to_string();
        Ok(Json(json!({ "data": { "ref": id }, "at": Uuid::new_v4().to_string() })))
    };
    Router::new().route("/v1/things", post(create))
}

fn check(server: &Server, suite: &str) -> Cli {
    let flags =
        "--suite s.toml --settle 20ms --var path=things --var id_path=$.data.ref --var body=@body.json";
    retrysafe(&format!("run --base-url {}/v1/ {flags}", server.url))
        .file("s.toml", suite)
        .file("body.json", "\u{feff}{\"sum\": 5}\r\n")
}

#[test]
fn the_key_can_be_in_a_header_a_field_a_form_or_the_query() {
    for (key, marker) in [
        ("{ in = 'header', name = 'X-Key', quoted = true }", r#""x-key":"\""#),
        ("{ in = 'body', name = 'meta.key' }", r#""meta":{"key":""#),
        ("{ in = 'form', name = 'token' }", "token="),
        ("{ in = 'query', name = 'once' }", "?once="),
    ] {
        let suite = format!("extends = 'body-key'\nresources.endpoint.key = {key}");
        check(&Server::http(things(marker)), &suite).run().exits(0).says("set list_path");
    }
}

#[test]
fn whole_answers_can_be_compared() {
    let server = Server::http(things(r#""idempotency-key":""#));
    let suite = "extends = 'idempotency-key'\n[resources.endpoint]\ncompare = 'answer'\n";
    check(&server, suite).run().exits(1);
    check(&server, &format!("{suite}ignore = '$.at'")).run().exits(0);
}

#[test]
fn a_server_that_answers_before_the_body_ends_is_still_raced() {
    let by_header = async |headers: axum::http::HeaderMap| {
        Json(json!({ "data": { "ref": format!("of-{}", headers["idempotency-key"].to_str().unwrap()) } }))
    };
    let ran = check(&Server::http(Router::new().fallback(by_header)), "extends = 'wallet'")
        .arg("--exact")
        .arg("wallet::endpoint::race")
        .run();
    let history = &ran.exits(0).report().cases[0].history;
    let raced: Vec<_> =
        (0..history.bursts.len()).map(|burst| retrysafe::judge::proof::was_race(history, burst)).collect();
    assert!(!raced[0] && raced.ends_with(&[true, true]), "{raced:?}");
}

#[test]
fn an_id_that_never_varies_is_no_evidence() {
    let server = Server::http(Router::new().fallback(async || Json(json!({ "data": { "ref": "ok" } }))));
    check(&server, "extends = 'wallet'").run().exits(3).says("cannot tell a replay from a new record");
}

#[test]
fn replicas_that_do_not_share_their_keys_fail_together() {
    let [first, second] = [(); 2].map(|()| Server::http(things(r#""idempotency-key":""#)));
    check(&first, "extends = 'wallet'").run().exits(0);
    let failed = check(&first, "extends = 'wallet'")
        .arg(format!("--base-url={}/v1", second.url))
        .run()
        .exits(1)
        .cases(Verdict::Fail);
    assert!(failed.contains(&"endpoint::replay".to_owned()) && failed.contains(&"endpoint::race".to_owned()));
}

#[test]
fn a_revoked_token_is_fetched_again() {
    let (issued, requests) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let issuer = issued.clone();
    let token = move || async move {
        Json(json!({ "access_token": format!("token-{}", issuer.fetch_add(1, Ordering::Relaxed)) }))
    };
    let guard = axum::middleware::from_fn(move |request: Request, next: axum::middleware::Next| {
        let is_first_token = request.headers()["authorization"] == "Bearer token-0";
        let is_revoked = requests.fetch_add(1, Ordering::Relaxed) >= 5 && is_first_token;
        async move { if is_revoked { Err(StatusCode::UNAUTHORIZED) } else { Ok(next.run(request).await) } }
    });
    let server = Server::http(things(r#""idempotency-key":""#).layer(guard).route("/v1/token", post(token)));
    check(
        &server,
        "extends = 'wallet'\nauth.oauth2 = { token_url = '/token', client_id = 'a', client_secret = 'hush' }",
    )
    .run()
    .exits(0);
    assert_eq!(issued.load(Ordering::Relaxed), 2);
}

#[test]
fn an_action_behind_a_login_may_refuse_with_403_or_decline_with_a_failed_record() {
    for refusal in [StatusCode::FORBIDDEN, StatusCode::CREATED] {
        let ledger = tempfile::NamedTempFile::new().unwrap();
        let (file, captured) = (ledger.path().to_owned(), Arc::new(Mutex::new(HashSet::new())));
        let capture = move |Path(payment): Path<String>, _body: String| async move {
            let mut captured = captured.lock().unwrap();
            if !captured.insert(payment) {
                return (refusal, Json(json!({ "id": Uuid::new_v4().to_string(), "status": "failed" })));
            }
            let draft = file.with_extension("draft");
            std::fs::write(&draft, captured.len().to_string()).unwrap();
            std::fs::rename(draft, file).unwrap();
            (StatusCode::CREATED, Json(json!({ "id": Uuid::new_v4().to_string(), "status": "succeeded" })))
        };
        std::fs::write(&ledger, "0").unwrap();
        let routes = Router::new()
            .route("/token", post(async || Json(json!({ "access_token": "token-1" }))))
            .route("/payments", post(async |_body: String| Json(json!({ "id": Uuid::new_v4().to_string() }))))
            .route("/payments/{id}/capture", post(capture));
        let server = Server::http(routes);
        let suite = "extends = 'once'\nauth.oauth2 = { token_url = '/token', client_id = 'a', client_secret = 'hush' }";
        retrysafe(&format!(
            "run --base-url {} --suite own.toml --settle 50ms --watch 500ms ::race",
            server.url
        ))
        .file("own.toml", suite)
        .var("parent_path", "/payments")
        .var("parent_body", "{}")
        .var("path", "/payments/{id}/capture")
        .arg("--count")
        .arg(format!("cat {}", ledger.path().display()))
        .run()
        .exits(0);
    }
}

#[test]
fn a_row_that_another_case_made_is_no_hidden_duplicate() {
    let rows = Arc::new(Mutex::new(Vec::<(String, serde_json::Value)>::new()));
    let listed = rows.clone();
    let list = move || async move {
        Json(listed.lock().unwrap().iter().map(|(_, row)| row.clone()).collect::<Vec<_>>())
    };
    let create = move |headers: axum::http::HeaderMap, _body: String| async move {
        let id = Uuid::new_v4().to_string();
        let key = headers.get("idempotency-key").map_or(&*id, |key| key.to_str().unwrap()).to_owned();
        let mut rows = rows.lock().unwrap();
        if rows.iter().all(|(known, _)| *known != key) {
            rows.push((key.clone(), json!({ "data": { "ref": id }, "sum": 5 })));
        }
        Json(rows.iter().find(|(known, _)| *known == key).unwrap().1.clone())
    };
    let server = Server::http(Router::new().route("/v1/things", post(create).get(list)));
    check(&server, "extends = 'wallet'").var("list_path", "things").run().exits(0).says("6 clauses checked");
}
