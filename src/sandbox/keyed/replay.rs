//! The answer to a known key: 200 and the existing record, unless a fault spoils it or adds an effect.

use serde_json::json;

use super::{Create, overlap};
use crate::sandbox::api::{Api, new_id};
use crate::sandbox::call::{Reply, answer, crash, refusal};
use crate::sandbox::clock::{MILLISECOND, Micros};
use crate::sandbox::kinds::Kind;
use crate::sandbox::store::{Record, Store};
use crate::sandbox::tenants::TENANTS;
use crate::sandbox::{ledger, listing, quotes, reads, statuses, transactions};

/// After a prompt look at the totals, and before the default settle time ends.
const LATE_PAYOUT: Micros = 400 * MILLISECOND;

pub(super) fn reply(create: &Create, store: &Store, mut record: Record) -> Reply {
    for kind in create.faults() {
        refuse(create, store, kind, &record)?;
        alter(create, store, kind, &mut record)?;
        pay_again(create, store, kind, &record)?;
    }
    if create.has(Kind::ReplayEmpty) {
        return answer(200, json!({}));
    }
    create.show(if create.has(Kind::WrongReplayStatus) { create.new_status() } else { 200 }, record)
}

/// Fault: the replay fails.
fn refuse(create: &Create, store: &Store, kind: Kind, record: &Record) -> Reply<()> {
    let (call, request) = (create.call, &create.request);
    let quote = || transactions::quote(call, store, request);
    match kind {
        Kind::ReplayConflicts => Err(refusal(409, "This externalId is already in use")),
        Kind::ReplayErrors => Err(crash()),
        Kind::ThirdReplayErrors if call.api.tally(kind, &record.id) == 3 => Err(crash()),
        Kind::MidFlightErrors if overlap::MID_FLIGHT.contains(&record.age()) => Err(crash()),
        Kind::ChangedReplayRefused if create.differs_from(record) => {
            Err(refusal(422, "This externalId was used with other values"))
        }
        Kind::ReplayChecksSpentQuote if store.claim_on(&quotes::spending(call, &quote()?))?.is_some() => {
            Err(transactions::spent_quote())
        }
        Kind::ReplayChecksExpiredQuote => transactions::check_expiry(&quote()?),
        Kind::ReplayChecksAccounts => transactions::check_parties(call, store, request).map(drop),
        _ => Ok(()),
    }
}

/// Fault: the replay changes the stored record, the one that it is shown, or both.
fn alter(create: &Create, store: &Store, kind: Kind, shown: &mut Record) -> Reply<()> {
    let overwritten = |record: &Record| {
        let mut record = record.clone();
        create.fields().iter().for_each(|field| record.body[field] = create.request[field].clone());
        record
    };
    match kind {
        Kind::ReplayNewId => shown.body["id"] = new_id().into(),
        Kind::ReplayEchoes => *shown = overwritten(shown),
        Kind::ReplayOverwritesQuietly => store.update(&overwritten(shown))?,
        Kind::ReplayOverwrites => {
            *shown = overwritten(shown);
            store.update(shown)?;
        }
        Kind::ReplayTouches => reads::touch(&create.call.api, store, shown)?,
        Kind::ReplayResetsLevel => drop(create.call.api.tally(kind, &shown.id)),
        Kind::ReplayReprices => {
            let quote = transactions::quote(create.call, store, &create.request)?;
            transactions::set_terms(&create.call.api, shown, &quote.body);
            store.update(shown)?;
        }
        _ => {}
    }
    Ok(())
}

/// Fault: the answer is right, and behind it the work is done again.
fn pay_again(create: &Create, store: &Store, kind: Kind, record: &Record) -> rusqlite::Result<()> {
    let api = &create.call.api;
    let pay = || ledger::pay(api, store, record);
    let later = |delay, work: fn(&Api, &Store, &Record) -> rusqlite::Result<()>| {
        let record = record.clone();
        api.later(delay, move |api, store| work(api, store, &record));
        Ok(())
    };
    match kind {
        Kind::PaysTwice => pay(),
        Kind::FreshQuotePays if create.request["quoteId"] != record.body["quoteId"] => pay(),
        Kind::ThirdReplayPays if api.tally(kind, &record.id) == 3 => pay(),
        Kind::PaysAfterHangUp if api.tallied(kind, create.external_id()) => pay(),
        Kind::CancelledReplayPays if statuses::is_cancelled(record) => pay(),
        Kind::SecondTenantReplayPays if record.tenant == TENANTS[1].name => pay(),
        Kind::PaysTwiceLate => later(LATE_PAYOUT, ledger::pay),
        Kind::PaysSecondsLater => later(api.fault_delay(), ledger::pay),
        Kind::GhostRow => add_ghost_row(store, record),
        Kind::GhostRowSecondsLater => {
            later(api.fault_delay(), |_, store, record| add_ghost_row(store, record))
        }
        _ => Ok(()),
    }
}

fn add_ghost_row(store: &Store, record: &Record) -> rusqlite::Result<()> {
    let mut ghost = Record::new(&new_id(), &record.tenant, record.route, record.body.clone());
    ghost.body["id"] = ghost.id.as_str().into();
    listing::add(store, &ghost)
}
