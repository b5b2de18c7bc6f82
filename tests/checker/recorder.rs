//! A correct idempotent endpoint that keeps every request, so that tests can check what was really sent.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::extract::Request;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::support::{Cli, retrysafe};

#[derive(Clone)]
pub struct Received {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: String,
}

#[derive(Clone, Default)]
pub struct Recorder(Arc<Mutex<Vec<Received>>>);

impl Received {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

impl Recorder {
    pub fn router(&self) -> Router {
        self.router_with(|_| None, |_| json!({}))
    }

    /// `intercept` may answer a request in the endpoint's place. `fields` gives those of a new record, by its number.
    pub fn router_with(
        &self,
        intercept: impl Fn(&Received) -> Option<Response> + Clone + Send + Sync + 'static,
        fields: impl Fn(usize) -> Value + Clone + Send + Sync + 'static,
    ) -> Router {
        let (log, records) = (self.0.clone(), Arc::new(Mutex::new(HashMap::new())));
        Router::new().fallback(move |request: Request| async move {
            let (head, body) = request.into_parts();
            let Ok(body) = axum::body::to_bytes(body, 1 << 20).await else {
                return StatusCode::BAD_REQUEST.into_response();
            };
            let body = String::from_utf8(body.into()).unwrap();
            let received = Received { method: head.method, uri: head.uri, headers: head.headers, body };
            log.lock().unwrap().push(received.clone());
            if let Some(answer) = intercept(&received) {
                return answer;
            }
            let mut records = records.lock().unwrap();
            let number = records.len();
            let record = records.entry(received.header("idempotency-key").to_owned()).or_insert_with(|| {
                let mut record = fields(number);
                record["id"] = format!("pay_{number}").into();
                record
            });
            (StatusCode::CREATED, Json(record.clone())).into_response()
        })
    }

    pub fn received(&self) -> Vec<Received> {
        self.0.lock().unwrap().clone()
    }
}

/// Runs these rules, separated by spaces, against `/payments`. The caller gives the body.
pub fn run_rules(url: &str, rules: &str) -> Cli {
    let cli = retrysafe("run --exact --var path=/payments --settle 20ms --watch 100ms")
        .env("RETRYSAFE_SUITE", "idempotency-key")
        .env("RETRYSAFE_BASE_URL", url);
    rules.split(' ').fold(cli, |cli, rule| cli.arg(format!("idempotency-key::endpoint::{rule}")))
}

/// The same under a suite file that extends the built-in one with `lines`.
pub fn run_extended(url: &str, rules: &str, lines: &str) -> Cli {
    let suite = format!("extends = 'idempotency-key'\n{lines}");
    run_rules(url, rules).file("mine.toml", &suite).env("RETRYSAFE_SUITE", "mine.toml")
}
