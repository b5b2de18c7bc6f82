//! The wallet's keyed write, with the key in a header or in the path, and its faults.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Path, State};
use axum::response::Response;
use http::HeaderMap;
use serde_json::{Value, json};

use super::{EVERYONE, add_effect, answers};
use crate::sandbox::Variation::{InFlight202, InFlight400, InFlight422, SlowCreate};
use crate::sandbox::api::{Api, new_id};
use crate::sandbox::call::{Arrival, Reply, answer, crash, refusal};
use crate::sandbox::clock::{self, MILLISECOND, Micros};
use crate::sandbox::faults::Route;
use crate::sandbox::keyed::hang_up;
use crate::sandbox::keyed::overlap::{RACE_WINDOW, loser_error};
use crate::sandbox::kinds::Kind;
use crate::sandbox::store::{Claim, Key, Record, Store};

/// A transfer takes a moment, so that a burst meets the 409 of a request in flight.
const WORK: Micros = MILLISECOND;
/// Where the answer in flight is the point of a variation, no burst should miss it.
const LONG_WORK: Micros = 30 * MILLISECOND;

pub async fn post(
    State(api): State<Arc<Api>>,
    Extension(arrival): Extension<Arrival>,
    headers: HeaderMap,
) -> Reply<Response> {
    let sent = super::key(&headers).ok_or_else(|| refusal(400, "The Idempotency-Key header is required"))?;
    transfer(&api, &arrival, sent).await
}

pub async fn put(
    State(api): State<Arc<Api>>,
    Extension(arrival): Extension<Arrival>,
    Path(sent): Path<String>,
) -> Reply<Response> {
    transfer(&api, &arrival, &sent).await
}

/// Finds a transfer by its id or by its key.
pub async fn read(State(api): State<Arc<Api>>, Path(name): Path<String>) -> Reply {
    let store = api.store();
    let id = store.claim_on(&stored_key(&name))?.map_or(name, |claim| claim.holder);
    let record = store.record_at(&id, Micros::MAX)?.filter(|record| record.route == Route::Wallet);
    let mut record = record.ok_or_else(|| refusal(404, "No transfer has this id or key"))?;
    answer(200, record.body["transfer"].take())
}

fn stored_key(sent: &str) -> Key {
    Key { tenant: EVERYONE, space: "transfer", value: sent.into() }
}

fn work_time(api: &Api) -> Micros {
    if api.varies(SlowCreate) {
        api.lag()
    } else if api.first_of(&[InFlight422, InFlight400, InFlight202]).is_some() {
        LONG_WORK
    } else {
        WORK
    }
}

async fn transfer(api: &Arc<Api>, arrival: &Arrival, sent: &str) -> Reply<Response> {
    let (request, id, key) = (arrival.object()?, new_id(), stored_key(sent));
    hang_up::refuse_if_stuck(api, Route::Wallet, sent)?;
    // Fault: check, then insert.
    let lost_race = api.faults(Route::Wallet).find_map(loser_error);
    let races = lost_race.is_some() || api.has(Route::Wallet, Kind::Race);
    let looked_early = races && api.store().claim_on(&key)?.is_none();
    if looked_early {
        clock::pause(RACE_WINDOW).await;
    }

    let earlier = api.store().claim(&key, &id)?;
    match earlier {
        Some(_) if looked_early && let Some(error) = lost_race => Err(error),
        Some(claim) if !looked_early && !api.has(Route::Wallet, Kind::IgnoresKey) => {
            replay(api, &claim, request)
        }
        _ => {
            clock::pause(work_time(api)).await;
            let transfer = pay(api, &api.store(), &id, &request)?;
            hang_up::watch(api, Route::Wallet, arrival, sent, Some(&key)).await?;
            Ok(answers::created(api, transfer))
        }
    }
}

fn replay(api: &Arc<Api>, claim: &Claim, request: Value) -> Reply<Response> {
    let store = api.store();
    let Some(mut first) = store.record_at(&claim.holder, Micros::MAX)? else {
        return Ok(answers::in_flight(api, claim.claimed + work_time(api) - clock::now()));
    };
    if first.body["request"] != request {
        // Fault: the payload is part of the key.
        if api.has(Route::Wallet, Kind::ChangedPayloadPays) {
            return Ok(answers::created(api, pay(api, &store, &new_id(), &request)?));
        }
        return Err(refusal(422, "This Idempotency-Key was used with another payload"));
    }
    let mut transfer = first.body["transfer"].take();
    // Fault: the replay fails, differs, or leaves a second record or effect.
    for kind in api.faults(Route::Wallet) {
        match kind {
            Kind::ReplayErrors => return Err(crash()),
            Kind::ReplayNewId => transfer["id"] = new_id().into(),
            Kind::ReplayOtherAmount => transfer["amount"] = 999.into(),
            Kind::RepeatsEffect => drop(pay(api, &store, &new_id(), &request)?),
            Kind::GhostRow | Kind::GhostRowDecimal => drop(add_row(api, &store, &new_id(), &request)?),
            Kind::GhostRowSecondsLater => {
                let request = request.clone();
                api.later(api.fault_delay(), move |api, store| add_foreign_row(api, store, &request));
            }
            _ => {}
        }
    }
    Ok(answers::replayed(api, transfer))
}

fn pay(api: &Api, store: &Store, id: &str, request: &Value) -> rusqlite::Result<Value> {
    add_effect(store)?;
    add_row(api, store, id, request)
}

fn add_row(api: &Api, store: &Store, id: &str, request: &Value) -> rusqlite::Result<Value> {
    let mut transfer = request.clone();
    transfer["id"] = id.into();
    transfer["createdAt"] = api.stamp(clock::now()).into();
    let record =
        Record::new(id, EVERYONE, Route::Wallet, json!({ "request": request, "transfer": transfer }));
    store.insert(&Record { owner: Some(EVERYONE.into()), ..record })?;
    Ok(transfer)
}

/// Lists a transfer that no answer names, and that does not count as an effect.
pub fn add_foreign_row(api: &Api, store: &Store, request: &Value) -> rusqlite::Result<()> {
    add_row(api, store, &new_id(), request).map(drop)
}
