//! What a call may be answered. The plan, the runner and the judge all ask here.

use crate::model::{Body, Call, Exchange, Key, Terms, Topic};

/// What was known of a record when a call for it was answered.
#[derive(Clone, Copy, Debug, Default)]
pub struct Situation<'a> {
    /// An earlier or overlapping call was accepted.
    pub is_made: bool,
    /// The id that such a call was given.
    pub id: Option<&'a str>,
    /// The call's values differ from those of the call that made the record.
    pub is_other_payload: bool,
    /// Another call overlapped this one, or went unanswered.
    pub is_contended: bool,
    /// That other call reached the server whole, and was not refused.
    pub may_be_running: bool,
    /// Successes in this case hold an id.
    pub has_ids: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Meaning {
    /// The record is made, by this call or an earlier one.
    Accepted,
    /// Refused or redirected, but it names the record.
    NamesRecord,
    /// "Ask again": the first request is still running.
    InFlight,
    /// A refusal that the contract allows, or leaves open.
    MayRefuse,
    Refused,
    /// No word from the application, or an error.
    Unheard,
}

impl Meaning {
    pub fn is_made(self) -> bool {
        matches!(self, Self::Accepted | Self::NamesRecord)
    }
}

pub fn meaning(terms: &Terms, call: &Call, situation: &Situation, exchange: &Exchange) -> Meaning {
    let Some(status) = exchange.status() else { return Meaning::Unheard };
    let statuses = &terms.status;
    if !statuses.states(status) && !(200..300).contains(&status) {
        return refusal(terms, call, situation, exchange, status);
    }
    // A further refund may be declined with a record of its own, which shows as failed.
    let is_declined = exchange.seen.void && exchange.seen.id.as_deref() != situation.id;
    if terms.once && is_declined && may_refuse(terms, call, situation) {
        return Meaning::MayRefuse;
    }
    let is_listed = statuses.is_in_flight(status) && !statuses.states(status);
    let lacks_result = status == 202 && exchange.seen.id.is_none() && situation.has_ids && terms.is_any_api();
    if situation.is_contended && (lacks_result || (is_listed && exchange.seen.id.is_none())) {
        return Meaning::InFlight;
    }
    Meaning::Accepted
}

fn refusal(terms: &Terms, call: &Call, situation: &Situation, exchange: &Exchange, status: u16) -> Meaning {
    if status >= 500 && !call.body.is_invalid() && !terms.status.is_in_flight(status) {
        return Meaning::Unheard;
    }
    let named =
        exchange.seen.names.as_deref().filter(|_| terms.is_any_api() || terms.status.replayed.is_empty());
    let names_record = match situation.id {
        Some(id) => named == Some(id),
        None => named.is_some() && situation.may_be_running,
    };
    if may_refuse(terms, call, situation) && !(names_record && call.body == Body::Reformatted) {
        Meaning::MayRefuse
    } else if names_record {
        Meaning::NamesRecord
    } else if is_in_flight(terms, call, situation, status) {
        Meaning::InFlight
    } else {
        Meaning::Refused
    }
}

/// Whether a correct server may refuse the call.
pub fn may_refuse(terms: &Terms, call: &Call, situation: &Situation) -> bool {
    let is_mismatch = situation.is_other_payload || call.body == Body::Reformatted;
    is_probe(terms, call)
        || call.body == Body::OtherOperation
        || (terms.status.compares_payloads() && situation.is_made && is_mismatch)
        || (terms.once && (situation.is_made || situation.may_be_running))
        || (terms.checks.is_empty() && situation.is_made)
}

/// Whether the call has no key, and the contract leaves open how that is answered.
pub fn may_fail_without_key(terms: &Terms, call: &Call) -> bool {
    call.key == Key::Absent && !terms.once && terms.advisory.contains(&Topic::Keyless)
}

/// Whether the call tries a point that the contract leaves open, or is meant to be refused.
pub fn is_probe(terms: &Terms, call: &Call) -> bool {
    call.body.is_invalid()
        || matches!(call.body, Body::SpentBy(_) | Body::SiblingRoute)
        || call.key.is_open()
        || (call.key == Key::Absent && !terms.status.missing_key.is_empty() && !terms.once)
}

fn is_in_flight(terms: &Terms, call: &Call, situation: &Situation, status: u16) -> bool {
    // Without a key nothing is waited for, and where data must be unique a conflict is about the data.
    if call.key == Key::Absent || (terms.unique_data && matches!(call.body, Body::DataOf(_))) {
        return false;
    }
    // Middleware that stores a result just after sending it still says "running" for a moment.
    let trails = situation.is_made && terms.status.in_flight.contains(&status);
    let is_any_refusal = terms.is_any_api() && situation.may_be_running && (400..500).contains(&status);
    trails || is_any_refusal || (situation.is_contended && terms.status.is_in_flight(status))
}
