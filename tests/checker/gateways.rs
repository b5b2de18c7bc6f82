//! Correct servers behind a gateway that fails the one request on which a case depends.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::extract::Request;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::recorder::{Received, Recorder, run_extended, run_rules};
use crate::support::{Server, side_by_side};

/// Forwards nothing for a caller who has left, and turns away the request with this number among the others.
fn gateway(refusal: StatusCode, number: usize) -> Server {
    let seen = Arc::new(AtomicUsize::new(0));
    let intercept = move |request: &Received| {
        if request.uri.path() == "/login" {
            return Some(Json(json!({ "accessToken": "the-token" })).into_response());
        }
        (seen.fetch_add(1, Relaxed) == number).then(|| refusal.into_response())
    };
    let hold = |request: Request, next: Next| async {
        tokio::time::sleep(Duration::from_millis(40)).await;
        next.run(request).await
    };
    Server::http(Recorder::default().router_with(intercept, |_| json!({})).layer(from_fn(hold)))
}

#[test]
fn an_answer_is_lost_whichever_request_is_turned_away() {
    let jobs = [401, 403, 429, 503].into_iter().flat_map(|status| (2..7).map(move |number| (status, number)));
    let alarms = side_by_side(jobs.collect(), |(status, number)| {
        let server = gateway(StatusCode::from_u16(status).unwrap(), number);
        let login = "auth.oauth2 = { token_url = '/login', body = { clientId = 'a' } }";
        let ran = run_extended(&server.url, "lost", login).var("body", "{}").run();
        (ran.code != 0).then(|| format!("{status} to request {number}: {}", ran.text))
    });
    assert!(alarms.is_empty(), "{}", alarms.concat());
}

#[test]
fn a_changed_copy_may_win_a_race_and_have_its_answer_lost() {
    let (records, changed) = (Arc::new(Mutex::new(HashMap::new())), Arc::new(AtomicUsize::new(0)));
    let create = move |headers: HeaderMap, Json(body): Json<Value>| async move {
        let is_changed = body["amount"] != 12;
        if !is_changed {
            tokio::time::sleep(Duration::from_millis(40)).await;
        }
        let mut records = records.lock().unwrap();
        let (key, new_id) = (headers["idempotency-key"].clone(), records.len());
        let (id, first_body) = records.entry(key).or_insert_with(|| (new_id, body.clone()));
        if *first_body != body {
            StatusCode::UNPROCESSABLE_ENTITY.into_response()
        } else if is_changed && changed.fetch_add(1, Relaxed) == 0 {
            StatusCode::GATEWAY_TIMEOUT.into_response()
        } else {
            (StatusCode::CREATED, Json(json!({ "id": format!("pay_{id}") }))).into_response()
        }
    };
    let server = Server::http(Router::new().fallback(create));
    run_rules(&server.url, "race").var("body", r#"{"amount":12}"#).run().exits(0);
}
