//! The GET of one record, whatever its kind, and the faults that give it side effects.

use super::api::Api;
use super::call::{Call, Reply, crash, refusal};
use super::clock::{self, MILLISECOND};
use super::faults::Route;
use super::kinds::Kind;
use super::store::{Record, Store};
use super::{Variation, accounts, ledger, quotes};

/// Shows even in whole seconds.
const EXTENSION: clock::Micros = 60_000 * MILLISECOND;

/// The record that the path names, as far as a read can see it yet.
pub fn visible(call: &Call, store: &Store, routes: &[Route]) -> Reply<Record> {
    call.find_at(store, routes, call.param("id"), call.api.horizon(Variation::TrailingReads))
}

pub fn read(call: &Call, routes: &[Route]) -> Reply<Record> {
    let (api, store) = (&call.api, call.api.store());
    let shown = visible(call, &store, routes)?;
    // Fault: the read does work, which only a later look can show.
    for kind in api.faults(shown.route) {
        let mut stored = store.record(&shown.id)?;
        match kind {
            Kind::RepeatedReadErrors if api.tally(kind, &shown.id) == 2 => return Err(crash()),
            Kind::SecondReadMissing if api.tally(kind, &shown.id) > 1 => {
                return Err(refusal(404, format!("No quote has the id {}", shown.id)));
            }
            Kind::ReadTouches => touch(api, &store, &mut stored)?,
            Kind::ReadReactivates if !accounts::is_active(&stored) => accounts::reactivate(&store, &stored)?,
            Kind::ReadExtends => {
                let expiry = quotes::expiry(&stored) + EXTENSION;
                quotes::set_expiry(api, &mut stored, expiry);
                store.update(&stored)?;
            }
            Kind::ReadSpends => drop(store.claim(&quotes::spending(call, &stored), "a read")?),
            Kind::ReadPays => ledger::pay(api, &store, &stored)?,
            _ => {}
        }
    }
    Ok(shown)
}

/// Stores the record with a new `updatedAt`.
pub fn touch(api: &Api, store: &Store, record: &mut Record) -> rusqlite::Result<()> {
    record.body["updatedAt"] = api.stamp(clock::now()).into();
    store.update(record)
}
