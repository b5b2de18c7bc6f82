//! The likely causes of findings, each with its usual fix, and which one a wrong answer to a create points to.

mod effects;
mod keys;

use super::intents::{Intent, Try};
use crate::model::{Body, Key, Terms, Topic};
pub use effects::*;
pub use keys::*;

/// A hint for a backend developer. Each part is one line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cause {
    pub likely: &'static str,
    pub fix: &'static str,
}

/// Why a server took a create for a repeat of a different one.
pub fn merged(terms: &Terms, this: &Try) -> Cause {
    let call = this.attempt.call;
    let has_header = call.header.is_some() && terms.clauses.contains_key(&Topic::Header);
    if terms.clauses.contains_key(&Topic::Fresh) {
        return if has_header { CACHED_BY_BODY_OR_HEADER } else { RESULT_SHARED };
    }
    match (call.key, call.body) {
        (_, Body::OtherOperation) => KEY_WITHOUT_ROUTE,
        (Key::SameAs(_), _) => KEY_WITHOUT_TENANT,
        (Key::UpperCased(_), _) => CASE_IGNORED,
        (Key::Padded(_), _) => KEY_TRIMMED,
        (Key::Absent, _) => NO_KEY_MATCHED,
        (Key::LastDiffers(_), Body::DataOf(_)) if has_header => KEY_CUT_OR_HEADER_MATCHED,
        (Key::LastDiffers(_), Body::DataOf(_)) => KEY_CUT_OR_DATA_MATCHED,
        (Key::LastDiffers(_) | Key::FirstDiffers(_) | Key::Transposed(_), _) => KEY_CUT,
        _ if has_header => HEADER_IS_KEY,
        _ => DATA_MATCHED,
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
pub fn missed(terms: &Terms, intent: &Intent, original: &Try, this: &Try) -> Option<Cause> {
    let call = this.attempt.call;
    Some(match call.body {
        _ if this.overlaps(original) && terms.once => STATE_NOT_LOCKED,
        _ if this.overlaps(original) && this.situation.is_other_payload => CONSTRAINT_TOO_WIDE,
        _ if this.overlaps(original) => NO_UNIQUE_CONSTRAINT,
        _ if missed_before(intent, original, this) => return None,
        _ if terms.once => ACTION_NOT_CHECKED,
        _ if terms.focus() == Some(Topic::Tenant) => TENANT_OR_KEY_IGNORED,
        _ if terms.focus() == Some(Topic::Header) => HEADER_OR_KEY_IGNORED,
        _ if intent.was_cut() => KEY_LOST_ON_HANG_UP,
        _ if call.header.is_some() => HEADER_IN_KEY,
        _ if intent.first().attempt.call.body == Body::OwnAccounts => KEY_FREED_ON_CANCEL,
        Body::OtherParties => KEY_PER_PARTY,
        Body::Changed | Body::Renewed => VALUES_IN_KEY,
        Body::Reformatted => BYTES_IN_KEY,
        _ if call.late => KEY_FORGOTTEN,
        _ => KEY_NOT_LOOKED_UP,
    })
}

pub fn duplicate_refused(original: &Try, this: &Try) -> Cause {
    match (this.overlaps(original), this.status()) {
        (true, 400 | 422) => RACE_LOSER_VALIDATED,
        (true, _) => RACE_LOSER_FAILS,
        (false, 409) => KNOWN_KEY_REFUSED,
        (false, 400 | 422) => VALIDATED_FIRST,
        (false, _) => RETRY_CODE_FAILS,
    }
}

pub fn first_refused(terms: &Terms, intent: &Intent, this: &Try) -> Cause {
    let call = this.attempt.call;
    match call.body {
        _ if intent.first().attempt.call.body.is_invalid() => REFUSAL_STORED,
        _ if intent.was_cut() && matches!(this.status(), 409 | 423 | 425) => LOCK_KEPT_ON_HANG_UP,
        _ if intent.was_cut() => HANG_UP_SPENDS_KEY,
        _ if intent.first().exchange.burst.is_some() => OVERLAP_FAILS,
        Body::InputsRead => READ_SPENDS_INPUT,
        Body::Same if call.key == Key::Absent => KEY_REQUIRED,
        _ => merged(terms, this),
    }
}
