//! The create that `externalId` makes idempotent, for people and transactions alike.
//!
//! The contract is kept in `Create::run`. The submodules hold the ways to break it.

pub mod hang_up;
mod key;
pub mod overlap;
mod replay;

use serde_json::Value;

use super::api::new_id;
use super::call::{Call, Reply, answer};
use super::faults::Route;
use super::kinds::Kind;
use super::store::{Key, Record, Store};
use super::{Variation, people, statuses, transactions};

struct Create<'a> {
    call: &'a Call,
    route: Route,
    request: Value,
    key: Option<Key>,
}

pub async fn create(call: &Call, route: Route) -> Reply {
    let mut create = Create { call, route, request: call.json()?, key: None };
    create.key = key::derive(&create)?;
    hang_up::refuse_if_stuck(&call.api, route, create.external_id())?;
    let looked_early = overlap::look_early(&create).await?;
    let answer = create.run(&call.api.store(), looked_early)?;
    if answer.status == create.new_status() {
        overlap::stay_in_flight(&create).await;
        hang_up::watch(&call.api, route, &call.arrival, create.external_id(), create.key.as_ref()).await?;
    }
    Ok(answer)
}

impl Create<'_> {
    /// The unique constraint picks the one request that creates; all others are replays.
    fn run(&self, store: &Store, looked_early: bool) -> Reply {
        let id = new_id();
        let Some(key) = &self.key else { return self.insert(store, &id) };
        let Some(claim) = store.claim(key, &id)? else {
            let reply = key::first_use(self, store, key, &id);
            // A key that led to no record stays unused.
            if !reply.as_ref().is_ok_and(|answer| answer.body["id"] == id) {
                store.release(key)?;
            }
            return reply;
        };
        let existing = store.record(&claim.holder)?;
        // Fault: the request lost a race that it should not have noticed, or the key is not recognised.
        if looked_early {
            return overlap::lose(self, store, existing, &id);
        } else if key::is_forgotten(self, store, key, &claim, &existing)? {
            return self.insert(store, &id);
        }
        if self.call.api.varies(Variation::MalformedReplayRefused) {
            if self.moves_money() {
                transactions::validate(&self.request)
            } else {
                people::validate(&self.request)
            }?;
        }
        replay::reply(self, store, existing)
    }

    fn insert(&self, store: &Store, id: &str) -> Reply {
        let record = if self.moves_money() {
            transactions::insert(self.call, store, id, &self.request)?
        } else {
            people::insert(self.call, store, self.route, id, &self.request)?
        };
        self.show(if self.has(Kind::WrongNewStatus) { 200 } else { self.new_status() }, record)
    }

    fn show(&self, status: u16, record: Record) -> Reply {
        answer(status, if self.moves_money() { statuses::view(&self.call.api, record) } else { record.body })
    }

    fn moves_money(&self) -> bool {
        self.route == Route::Transaction
    }

    fn new_status(&self) -> u16 {
        if self.moves_money() { 202 } else { 201 }
    }

    /// The fields that a record takes from its request.
    fn fields(&self) -> &'static [&'static str] {
        if self.moves_money() { transactions::FIELDS } else { people::FIELDS }
    }

    /// Whether the request has other values than `record` took from its own.
    fn differs_from(&self, record: &Record) -> bool {
        self.fields().iter().any(|field| self.request[field] != record.body[field])
    }

    /// The key as it was sent; empty if there is none.
    fn external_id(&self) -> &str {
        self.request["externalId"].as_str().unwrap_or_default()
    }

    fn has(&self, kind: Kind) -> bool {
        self.call.api.has(self.route, kind)
    }

    fn faults(&self) -> impl Iterator<Item = Kind> {
        self.call.api.faults(self.route)
    }
}
