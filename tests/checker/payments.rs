//! A small payments API that keeps what happened to it, with switches for the ways in which such APIs differ.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get};
use axum::{Json, Router};
use serde_json::{Value, json};

use crate::support::{Cli, Server, retrysafe};

#[derive(Default)]
pub struct Store {
    pub rows: Vec<Value>,
    pub keys: HashMap<String, Value>,
    pub deleted: Vec<String>,
    /// What was paid, hidden second payouts included.
    pub paid: u64,
    /// A file with a line for each row, for `--count`.
    pub ledger: Option<PathBuf>,
    pub replay_pays: bool,
    pub replay_adds_row: bool,
    pub replay_status: Option<u16>,
    pub keyless_status: Option<u16>,
    pub page_size: Option<usize>,
    /// So many reads of the list get 500.
    pub list_errors: usize,
    /// Every so many new payments are made, and then answered with 504.
    pub loses_every: Option<usize>,
}

type Shared = Arc<Mutex<Store>>;

pub struct Payments {
    store: Shared,
    server: Server,
}

impl Payments {
    pub fn start(store: Store) -> Self {
        let store = Shared::new(store.into());
        let router = Router::new()
            .route("/payments", get(list).post(create))
            .route("/payments/{id}", delete(remove))
            .route("/total", get(total))
            .with_state(store.clone());
        Self { store, server: Server::http(router) }
    }

    pub fn store(&self) -> MutexGuard<'_, Store> {
        self.store.lock().unwrap()
    }

    /// `lines` are added to the endpoint of the built-in suite.
    pub fn check(&self, words: &str, lines: &str) -> Cli {
        retrysafe(&format!("{words} --suite s.toml --var path=/payments --settle 20ms --watch 200ms"))
            .env("RETRYSAFE_BASE_URL", &self.server.url)
            .var("body", r#"{"amount":12}"#)
            .file("s.toml", &format!("extends = 'idempotency-key'\n[resources.endpoint]\n{lines}"))
    }
}

fn status(code: u16) -> StatusCode {
    StatusCode::from_u16(code).unwrap()
}

async fn create(State(store): State<Shared>, headers: HeaderMap, Json(body): Json<Value>) -> Response {
    let store = &mut *store.lock().unwrap();
    let key = headers.get("idempotency-key").map(|key| key.to_str().unwrap().to_owned());
    if let Some(code) = store.keyless_status.filter(|_| key.is_none()) {
        return status(code).into_response();
    }
    let Some(amount) = body["amount"].as_u64() else { return StatusCode::BAD_REQUEST.into_response() };
    let row = json!({ "id": uuid::Uuid::new_v4().to_string(), "amount": amount });
    if let Some(first) = key.as_ref().and_then(|key| store.keys.get(key)) {
        store.paid += if store.replay_pays { amount } else { 0 };
        store.rows.extend(store.replay_adds_row.then_some(row));
        return (status(store.replay_status.unwrap_or(201)), Json(first.clone())).into_response();
    }
    store.paid += amount;
    store.rows.push(row.clone());
    if let Some(ledger) = &store.ledger {
        std::fs::write(ledger, "\n".repeat(store.rows.len())).unwrap();
    }
    store.keys.extend(key.map(|key| (key, row.clone())));
    if store.loses_every.is_some_and(|every| store.rows.len() % every == 0) {
        return StatusCode::GATEWAY_TIMEOUT.into_response();
    }
    (StatusCode::CREATED, Json(row)).into_response()
}

async fn list(State(store): State<Shared>, uri: Uri) -> Response {
    let mut store = store.lock().unwrap();
    if store.list_errors > 0 {
        store.list_errors -= 1;
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    }
    let Some(size) = store.page_size else { return Json(store.rows.clone()).into_response() };
    let after = uri.query().and_then(|query| query.strip_prefix("starting_after="));
    let first = store.rows.iter().position(|row| row["id"].as_str() == after).map_or(0, |place| place + 1);
    let page: Vec<_> = store.rows.iter().skip(first).take(size).collect();
    Json(json!({ "data": page, "has_more": first + size < store.rows.len() })).into_response()
}

async fn remove(State(store): State<Shared>, Path(id): Path<String>) -> StatusCode {
    store.lock().unwrap().deleted.push(id);
    StatusCode::NO_CONTENT
}

async fn total(State(store): State<Shared>) -> Json<Value> {
    Json(json!({ "paid": store.lock().unwrap().paid }))
}
