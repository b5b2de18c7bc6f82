//! How the wallet words a new transfer, a replay, and a duplicate of a request that is still running.

use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{LOCATION, RETRY_AFTER};
use serde_json::{Value, json};

use super::TRANSFERS_PATH;
use crate::sandbox::Variation::*;
use crate::sandbox::api::Api;
use crate::sandbox::call::{Answer, in_progress, refusal};
use crate::sandbox::clock::{MILLISECOND, Micros};

fn id(transfer: &Value) -> &str {
    transfer["id"].as_str().unwrap_or_default()
}

fn location(transfer: &Value) -> String {
    format!("{TRANSFERS_PATH}/{}", id(transfer))
}

fn json_response(status: u16, body: Value) -> Response {
    Answer { status, body }.into_response()
}

pub fn created(api: &Api, transfer: Value) -> Response {
    match api.first_of(&[IdInLocation, EmptyAnswer, ConstantAnswer, TextAnswer]) {
        Some(IdInLocation) => (StatusCode::CREATED, [(LOCATION, location(&transfer))]).into_response(),
        Some(EmptyAnswer) => StatusCode::NO_CONTENT.into_response(),
        Some(ConstantAnswer) => json_response(200, json!({ "received": true })),
        Some(TextAnswer) => "Transfer accepted\n".into_response(),
        _ => json_response(201, transfer),
    }
}

pub fn replayed(api: &Api, transfer: Value) -> Response {
    let message = "This Idempotency-Key has already made a transfer";
    match api.first_of(&[Replay409NamesRecord, Replay400NamesRecord, Replay303, ReplayBare409, Replay208]) {
        Some(Replay409NamesRecord) => {
            let cause = json!({ "reason": "duplicate", "links": { "existing_transfer_id": id(&transfer) } });
            json_response(409, json!({ "error": { "message": message, "errors": [cause] } }))
        }
        Some(Replay400NamesRecord) => {
            let link = json!({ "rel": "existing", "href": location(&transfer) });
            json_response(400, json!({ "message": message, "links": [link] }))
        }
        Some(Replay303) => (StatusCode::SEE_OTHER, [(LOCATION, location(&transfer))]).into_response(),
        Some(ReplayBare409) => refusal(409, "Conflict").into_response(),
        Some(Replay208) => (StatusCode::ALREADY_REPORTED, created(api, transfer)).into_response(),
        _ => created(api, transfer),
    }
}

/// The answer to a duplicate whose first request has `remaining` to run.
pub fn in_flight(api: &Api, remaining: Micros) -> Response {
    let answer = match api.first_of(&[InFlight422, InFlight400, InFlight202]) {
        Some(InFlight422) => Answer { status: 422, ..in_progress() },
        Some(InFlight400) => Answer { status: 400, ..in_progress() },
        Some(InFlight202) => Answer { status: 202, body: json!({ "status": "processing" }) },
        _ => in_progress(),
    };
    if !api.varies(SlowCreate) {
        return answer.into_response();
    }
    let seconds = remaining.max(0) / (1_000 * MILLISECOND) + 1;
    ([(RETRY_AFTER, seconds.to_string())], answer).into_response()
}
