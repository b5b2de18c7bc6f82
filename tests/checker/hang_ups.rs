//! Losing an answer behind a gateway that forwards nothing for a caller who has left.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use axum::Json;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use serde_json::json;

use crate::recorder::{Received, Recorder, run_extended};
use crate::support::{Server, side_by_side};

/// Turns away the request with this number, among those whose caller waited.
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
