//! A provider that pays once for each `Idempotency-Key`, and every time without one.

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::extract::State;
use axum::routing::post;
use http::{HeaderMap, HeaderValue};
use serde_json::{Value, json};
use tokio::net::TcpListener;

#[derive(Clone, Default)]
pub struct Payouts(Arc<Mutex<Vec<Payout>>>);

struct Payout {
    key: Option<HeaderValue>,
    reference: String,
}

impl Payouts {
    pub fn references(&self) -> Vec<String> {
        self.0
            .lock()
            .expect("no panic holds this lock")
            .iter()
            .map(|payout| payout.reference.clone())
            .collect()
    }
}

pub async fn serve(listener: TcpListener, payouts: Payouts) -> std::io::Result<()> {
    axum::serve(listener, axum::Router::new().route("/payouts", post(pay)).with_state(payouts)).await
}

async fn pay(State(payouts): State<Payouts>, headers: HeaderMap, Json(body): Json<Value>) -> Json<Value> {
    let key = headers.get("idempotency-key").cloned();
    let mut payouts = payouts.0.lock().expect("no panic holds this lock");
    let known = payouts.iter().position(|payout| key.is_some() && payout.key == key);
    let place = known.unwrap_or_else(|| {
        payouts.push(Payout { key, reference: body["reference"].as_str().unwrap_or_default().to_owned() });
        payouts.len() - 1
    });
    Json(json!({ "id": format!("po_{}", place + 1) }))
}
