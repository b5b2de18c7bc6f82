//! The cause that a wrong answer to a create points to, in words that a backend developer can act on.

use super::intents::{Intent, Try};
use crate::model::{Body, Key, Terms, Topic};

pub const STATUS_IS_THE_SAME: &str = "the status does not tell a new record from a replay";
pub const BODY_IS_APPLIED: &str = "a replay's body is applied to the record, or echoed";

/// Why a server took a create for a repeat of a different one.
pub fn merged(terms: &Terms, this: &Try) -> &'static str {
    let call = this.attempt.call;
    let has_header = call.header.is_some() && terms.clauses.contains_key(&Topic::Header);
    if terms.clauses.contains_key(&Topic::Fresh) {
        return if has_header {
            "equal requests are cached, by body or by header"
        } else {
            "equal requests share one result"
        };
    }
    match (call.key, call.body) {
        (_, Body::OtherOperation) => "a stored answer is found by its key alone, without the method and path",
        (Key::SameAs(_), _) => "keys are matched without the tenant",
        (Key::UpperCased(_), _) => "keys are compared without letter case",
        (Key::Padded(_), _) => "keys are trimmed",
        (Key::Absent, _) => {
            "a request without a key is matched by its body, by a header, or as the empty key"
        }
        (Key::LastDiffers(_), Body::DataOf(_)) if has_header => {
            "the key is cut short, or records are matched by data or by header"
        }
        (Key::LastDiffers(_), Body::DataOf(_)) => {
            "the key is cut short, or records are matched by their data"
        }
        (Key::LastDiffers(_) | Key::FirstDiffers(_) | Key::Transposed(_), _) => {
            "only a part or a weak hash of the key is compared"
        }
        _ if has_header => "the header is used as the key",
        _ => "records are matched by something other than the key",
    }
}

/// Whether an earlier duplicate was not recognised either, so that this one's difference is no clue.
pub fn missed_before(intent: &Intent, original: &Try, this: &Try) -> bool {
    let between =
        intent.tries.iter().filter(|other| (original.number + 1..this.number).contains(&other.number));
    between
        .filter(|other| !other.attempt.call.body.is_invalid())
        .any(|other| other.exchange.status().is_some() && other.id() != original.id())
}

/// Why a server took a repeat for a new request.
pub fn missed(terms: &Terms, intent: &Intent, original: &Try, this: &Try) -> Option<&'static str> {
    let call = this.attempt.call;
    Some(match call.body {
        _ if this.overlaps(original) && terms.once => {
            "the record's state is checked and then changed, with no lock"
        }
        _ if this.overlaps(original) && this.situation.is_other_payload => {
            "the key is checked and then inserted, with a lock or a constraint that includes other values"
        }
        _ if this.overlaps(original) => "the key is checked and then inserted, with no unique constraint",
        _ if missed_before(intent, original, this) => return None,
        _ if terms.once => "the action does not check whether it has already happened",
        _ if terms.focus() == Some(Topic::Tenant) => "keys are matched without the tenant, or not at all",
        _ if terms.focus() == Some(Topic::Header) => {
            "the header is used as the key, or the key is not looked up"
        }
        _ if intent.was_cut() => {
            "the retry overtakes the cut request, or the key is not stored when the caller hangs up"
        }
        _ if call.header.is_some() => {
            "the header or the body's values are part of the key, or keys are forgotten"
        }
        _ if intent.first().attempt.call.body == Body::OwnAccounts => {
            "the key is freed when its record is cancelled"
        }
        Body::OtherParties => "keys are scoped to a party, not to the tenant",
        Body::Changed | Body::Renewed => "the body's values are part of the key",
        Body::Reformatted => {
            "the body's bytes are part of the key, or keys are kept for each connection or instance"
        }
        _ if call.late => "keys are forgotten: they expire, are evicted, or live in one instance",
        _ => "the key is not looked up, or not yet visible where it is looked up",
    })
}

pub fn duplicate_refused(original: &Try, this: &Try) -> &'static str {
    match (this.overlaps(original), this.status()) {
        (true, 400 | 422) => {
            "the loser of a race is validated against what the winner spent, instead of looked up again"
        }
        (true, _) => "the loser of a race gets the constraint's error instead of the winner's record",
        (false, 409) => "a known key is refused instead of replayed",
        (false, 400 | 422) => "the request is validated before its key is looked up, or the key is not found",
        (false, _) => "the path that answers a known key fails",
    }
}

pub fn first_refused(terms: &Terms, intent: &Intent, this: &Try) -> &'static str {
    let call = this.attempt.call;
    match call.body {
        _ if intent.first().attempt.call.body.is_invalid() => "a refusal is stored under the key",
        _ if intent.was_cut() => "a hang-up leaves the key or the inputs spent, with no record to return",
        _ if intent.first().exchange.burst.is_some() => "overlapping requests make each other fail",
        Body::InputsRead => "reading an input spends it",
        Body::Same if call.key == Key::Absent => "the key is required",
        _ => merged(terms, this),
    }
}
