//! Faults that show only after a client has hung up, in mid-body or while waiting for its answer.

use std::time::Duration;

use http::HeaderMap;

use crate::sandbox::api::Api;
use crate::sandbox::call::{Arrival, Reply, in_progress};
use crate::sandbox::faults::Route;
use crate::sandbox::kinds::Kind;
use crate::sandbox::store::Key;
use crate::sandbox::wallet;

/// The work is done in microseconds, so the answer is held this long to let a hang-up be seen first.
const PATIENCE: Duration = Duration::from_millis(40);

/// Locks the keys of a request that never ended: the header, and `externalId` if that much of the body came.
pub fn note_cut_body(api: &Api, headers: &HeaderMap, received: &[u8]) {
    if api.options.faults.iter().any(|fault| fault.kind == Kind::StuckAfterCutBody) {
        let received = String::from_utf8_lossy(received);
        let in_body = received.split_once("\"externalId\"").and_then(|(_, rest)| rest.split('"').nth(1));
        for key in in_body.into_iter().chain(wallet::key(headers)) {
            api.tally(Kind::StuckAfterCutBody, key);
        }
    }
}

pub fn refuse_if_stuck(api: &Api, route: Route, key: &str) -> Reply<()> {
    let stuck =
        |kind| matches!(kind, Kind::StuckAfterCutBody | Kind::StuckAfterHangUp) && api.tallied(kind, key);
    if !key.is_empty() && api.faults(route).any(stuck) { Err(in_progress()) } else { Ok(()) }
}

/// After a create: if the client leaves, marks the key as it was `sent` or drops it as it was `stored`.
pub async fn watch(
    api: &Api,
    route: Route,
    arrival: &Arrival,
    sent: &str,
    stored: Option<&Key>,
) -> Reply<()> {
    let watching = |kind: &Kind| {
        matches!(kind, Kind::StuckAfterHangUp | Kind::ForgetsAfterHangUp | Kind::PaysAfterHangUp)
    };
    let (Some(kind), Some(stored)) = (api.faults(route).find(watching), stored) else { return Ok(()) };
    if tokio::time::timeout(PATIENCE, arrival.hung_up.cancelled()).await.is_ok() {
        api.tally(kind, sent);
        if kind == Kind::ForgetsAfterHangUp {
            api.store().release(stored)?;
        }
    }
    Ok(())
}
