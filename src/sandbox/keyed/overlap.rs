//! Faults that show only when creates with one key overlap.

use std::ops::Range;

use super::Create;
use crate::sandbox::call::{Answer, NO_ANSWER, Reply, crash, in_progress, refusal};
use crate::sandbox::clock::{self, MILLISECOND, Micros};
use crate::sandbox::kinds::Kind;
use crate::sandbox::store::{Record, Store};
use crate::sandbox::{Variation, ledger, transactions};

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
        | Kind::RaceOnDistinctAmounts
        | Kind::RaceOnDistinctParties
        | Kind::RaceOnDistinctData
        | Kind::RaceLoserErrors
        | Kind::RaceLoserUnavailable
        | Kind::RaceLoserDropped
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
            _ if let Some(escapes) = escapes_lock(create, store, kind, &winner) => {
                return if escapes { create.insert(store, id) } else { create.show(200, winner) };
            }
            _ if let Some(error) = loser_error(kind) => return Err(error),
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

/// The error that the losers of a race get under this fault, if it is one of those.
pub fn loser_error(kind: Kind) -> Option<Answer> {
    match kind {
        Kind::RaceLoserErrors => Some(crash()),
        Kind::RaceLoserUnavailable => Some(refusal(503, "Service Unavailable")),
        Kind::RaceLoserDropped => Some(refusal(NO_ANSWER, "")),
        _ => None,
    }
}

/// For a fault whose lock covers more than the key: whether the request differs from `winner` in that part.
fn escapes_lock(create: &Create, store: &Store, kind: Kind, winner: &Record) -> Option<bool> {
    let differs = |field: &str| create.request[field] != winner.body[field];
    match kind {
        Kind::RaceOnDistinctQuotes => Some(differs("quoteId")),
        Kind::RaceOnDistinctParties => Some(differs("senderId") || differs("recipientId")),
        Kind::RaceOnDistinctData => Some(create.differs_from(winner)),
        Kind::RaceOnDistinctAmounts => {
            let quote = transactions::quote(create.call, store, &create.request);
            Some(quote.is_ok_and(|quote| quote.body["sourceAmount"] != winner.body["conversionAmount"]))
        }
        _ => None,
    }
}

/// Holds the first answer until the window has closed, so that a replay sent after it is never in mid-flight.
pub(super) async fn stay_in_flight(create: &Create<'_>) {
    if create.has(Kind::MidFlightErrors) {
        clock::pause(MID_FLIGHT.end).await;
    }
}
