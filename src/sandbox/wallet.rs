//! An endpoint keyed by the `Idempotency-Key` header, after the IETF draft. It is our own invention: the
//! vendor's Wallet API has no public reference.

use std::sync::Arc;

use axum::Extension;
use axum::extract::State;
use http::HeaderMap;
use serde_json::{Value, json};

use super::api::{Api, new_id};
use super::call::{Arrival, KEY_HEADER, Reply, answer, crash, header, in_progress, refusal};
use super::clock::{self, MILLISECOND, Micros};
use super::faults::Route;
use super::keyed::hang_up;
use super::keyed::overlap::RACE_WINDOW;
use super::kinds::Kind;
use super::store::{Key, Record};

/// Stands for the tenant and the owner, since the endpoint has no authentication.
const EVERYONE: &str = "wallet";
/// A transfer takes a moment, so that a burst meets the 409 of a request in flight.
const WORK: Micros = MILLISECOND;

/// The draft quotes the value; most clients send it bare.
pub fn key(headers: &HeaderMap) -> Option<&str> {
    header(headers, KEY_HEADER).map(|key| key.trim_matches('"')).filter(|key| !key.is_empty())
}

pub async fn transfer(
    State(api): State<Arc<Api>>,
    Extension(arrival): Extension<Arrival>,
    headers: HeaderMap,
) -> Reply {
    let has = |kind| api.has(Route::Wallet, kind);
    let sent = key(&headers).ok_or_else(|| refusal(400, "The Idempotency-Key header is required"))?;
    let (request, id) = (arrival.object()?, new_id());
    let key = Key { tenant: EVERYONE, space: "transfer", value: sent.into() };
    hang_up::refuse_if_stuck(&api, Route::Wallet, sent)?;
    // Fault: check, then insert.
    let looked_early =
        (has(Kind::Race) || has(Kind::RaceLoserErrors)) && api.store().claim_on(&key)?.is_none();
    if looked_early {
        clock::pause(RACE_WINDOW).await;
    }

    let earlier = api.store().claim(&key, &id)?;
    match earlier {
        Some(_) if looked_early && has(Kind::RaceLoserErrors) => Err(crash()),
        Some(claim) if !looked_early && !has(Kind::IgnoresKey) => replay(&api, &claim.holder, &request),
        _ => {
            clock::pause(WORK).await;
            let transfer = insert(&api, &id, &request)?;
            hang_up::watch(&api, Route::Wallet, &arrival, sent, Some(&key)).await?;
            answer(201, transfer)
        }
    }
}

fn insert(api: &Api, id: &str, request: &Value) -> Reply<Value> {
    let mut transfer = request.clone();
    transfer["id"] = id.into();
    transfer["createdAt"] = api.stamp(clock::now()).into();
    let record =
        Record::new(id, EVERYONE, Route::Wallet, json!({ "request": request, "transfer": transfer }));
    api.store().insert(&Record { owner: Some(EVERYONE.into()), ..record })?;
    Ok(transfer)
}

fn replay(api: &Api, id: &str, request: &Value) -> Reply {
    let mut first = api.store().record_at(id, Micros::MAX)?.ok_or_else(in_progress)?.body;
    if first["request"] != *request {
        return Err(refusal(422, "This Idempotency-Key was used with another payload"));
    }
    // Fault: the replay fails, differs or leaves a second record.
    for kind in api.faults(Route::Wallet) {
        match kind {
            Kind::ReplayErrors => return Err(crash()),
            Kind::ReplayNewId => first["transfer"]["id"] = new_id().into(),
            Kind::GhostRow => drop(insert(api, &new_id(), request)?),
            _ => {}
        }
    }
    answer(201, first["transfer"].take())
}

pub async fn list(State(api): State<Arc<Api>>) -> Reply {
    let records = api.store().owned_at(EVERYONE, Route::Wallet, Micros::MAX)?;
    let items: Vec<_> = records.into_iter().map(|mut record| record.body["transfer"].take()).collect();
    answer(200, json!({ "items": items }))
}
