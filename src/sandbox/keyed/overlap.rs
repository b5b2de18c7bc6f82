//! Faults that show only when creates with one key overlap.

use std::ops::Range;

use super::Create;
use crate::sandbox::call::{Reply, crash, in_progress, refusal};
use crate::sandbox::clock::{self, MILLISECOND, Micros};
use crate::sandbox::kinds::Kind;
use crate::sandbox::store::{Record, Store};
use crate::sandbox::{Variation, ledger};

/// About one round trip to a database on another machine.
pub const RACE_WINDOW: Micros = 5 * MILLISECOND;
/// About one round trip to a database on the same machine.
const NARROW_WINDOW: Micros = 300;
/// Starts after a simultaneous burst has arrived, so that it takes a staggered one.
pub(super) const MID_FLIGHT: Range<Micros> = MILLISECOND..15 * MILLISECOND;

fn window(create: &Create) -> Option<Micros> {
    let faulty = create.faults().find_map(|kind| match kind {
        Kind::NarrowRace => Some(NARROW_WINDOW),
        Kind::Race
        | Kind::RaceOnDistinctQuotes
        | Kind::RaceLoserErrors
        | Kind::RaceLoserConflicts
        | Kind::RaceLoserRefused
        | Kind::RaceLoserCreated
        | Kind::RaceLoserPays => Some(RACE_WINDOW),
        _ => None,
    });
    let conflicts = !create.moves_money() && create.call.api.varies(Variation::PersonOverlapConflicts);
    faulty.or(conflicts.then_some(RACE_WINDOW))
}

/// Looks for the key and lets time pass before the insert. True if it did, and found the key unused.
pub(super) async fn look_early(create: &Create<'_>) -> Reply<bool> {
    let (Some(key), Some(window)) = (&create.key, window(create)) else { return Ok(false) };
    let unused = create.call.api.store().claim_on(key)?.is_none();
    if unused {
        clock::pause(window).await;
    }
    Ok(unused)
}

/// What a request gets that found its key unused, and then taken by `winner`.
pub(super) fn lose(create: &Create, store: &Store, winner: Record, id: &str) -> Reply {
    for kind in create.faults() {
        match kind {
            Kind::Race | Kind::NarrowRace => return create.insert(store, id),
            Kind::RaceOnDistinctQuotes if create.request["quoteId"] != winner.body["quoteId"] => {
                return create.insert(store, id);
            }
            Kind::RaceOnDistinctQuotes => return create.show(200, winner),
            Kind::RaceLoserErrors => return Err(crash()),
            Kind::RaceLoserRefused => return Err(refusal(422, "externalId must be unique")),
            Kind::RaceLoserCreated => return create.show(create.new_status(), winner),
            Kind::RaceLoserPays => {
                ledger::pay(&create.call.api, store, &winner)?;
                return create.show(200, winner);
            }
            _ => {}
        }
    }
    // A fault on transactions, and an open point on people.
    Err(in_progress())
}

/// Holds the first answer until the window has closed, so that a replay sent after it is never in mid-flight.
pub(super) async fn stay_in_flight(create: &Create<'_>) {
    if create.has(Kind::MidFlightErrors) {
        clock::pause(MID_FLIGHT.end).await;
    }
}
