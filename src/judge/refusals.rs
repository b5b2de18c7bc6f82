//! What it means when a create is refused: a breach, a note, nothing, or trouble of our own.

use super::creates::{expected_new, expected_replay, statuses, topic_of_duplicate, topic_of_first};
use super::expect::{Meaning, may_fail_without_key};
use super::intents::{Intent, Try};
use super::{Case, Difference, causes};
use crate::model::{Body, Kind, Topic};
use crate::suite::naming::may_name_record;

/// Both the `Date` header and an expiry may be rounded to a second.
pub const EXPIRY_ROUNDING_US: u64 = 1_000_000;

pub fn judge(case: &mut Case, intent: &Intent, this: &Try) {
    match (this.meaning, intent.original_before(this)) {
        (Meaning::InFlight, _) => in_flight(case, intent, this),
        (Meaning::MayRefuse, original) => allowed(case, intent, original, this),
        (_, Some(original)) => duplicate(case, intent, &original, this),
        (_, None) => unmade(case, intent, this),
    }
}

/// A request that was refused is refused again, unless something has changed. `this` is a success.
pub fn turned_into_success(case: &mut Case, intent: &Intent, this: &Try) {
    let is_same_request = |other: &&Try| {
        let (its, ours) = (other.attempt, this.attempt);
        (&its.key, its.call.body, its.payload) == (&ours.key, ours.call.body, ours.payload)
    };
    let earlier = intent.tries.iter().filter(|other| other.number < this.number).rfind(is_same_request);
    let is_final = |other: &&Try| other.meaning == Meaning::MayRefuse && !other.situation.is_contended;
    if let Some(refused) = earlier.filter(is_final).filter(|_| case.terms.is_any_api()) {
        let expected = format!("a refusal, as request {} got", refused.number);
        let difference =
            Difference::new(Kind::MissingEffect, expected, this.told(), [refused.number, this.number]);
        case.breach(Topic::Replay, difference.likely(causes::REFUSAL_STORED_AS_SUCCESS));
    }
}

/// `this` is the last try at a record that was never made.
pub fn lasting_error(case: &mut Case, this: &Try) {
    let is_error = this.status() >= 500 && may_fail_without_key(case.terms, &this.attempt.call);
    if is_error && control(case, this).is_some() {
        let expected = "a record or a refusal, and no error";
        case.note(Topic::Keyless, Difference::new(Kind::ServerError, expected, this.told(), [this.number]));
    }
}

fn allowed(case: &mut Case, intent: &Intent, original: Option<Try>, this: &Try) {
    let (terms, call) = (case.terms, this.attempt.call);
    let Some(original) = original else {
        if call.key.is_open() {
            let difference = Difference::new(Kind::Refused, expected_new(case), this.told(), [this.number]);
            case.note(topic_of_first(case, intent, this), difference);
        }
        return;
    };
    let expected = if terms.once || (call.body.is_invalid() && terms.is_any_api()) {
        return;
    } else if this.situation.is_other_payload && terms.status.compares_payloads() {
        if terms.status.changed.contains(&this.status()) || this.overlaps(&original) {
            return;
        }
        format!("{} for a known key with a different body", statuses(&terms.status.changed))
    } else {
        expected_replay(case, &original)
    };
    case.note(
        Topic::Replay,
        Difference::new(Kind::Refused, expected, this.told(), [original.number, this.number]),
    );
}

fn in_flight(case: &mut Case, intent: &Intent, this: &Try) {
    let (terms, topic) = (case.terms, topic_of_duplicate(case, intent, this));
    let mut later = intent.tries.iter().filter(|other| other.number > this.number && !other.overlaps(this));
    if later.clone().any(|other| other.meaning.is_made()) {
        if !this.situation.is_contended || terms.status.in_flight_noted.contains(&this.status()) {
            let actual = format!("{}; a retry then succeeded", this.told());
            let expected = "the existing record, without a retry";
            case.note(topic, Difference::new(Kind::Refused, expected, actual, [this.number]));
        }
        return;
    }
    if later.next().is_some() {
        return;
    }
    if let Some(doubt) = unknown_name(case, this) {
        return case.doubt(doubt);
    }
    let waited_us = this.exchange.ended_us.saturating_sub(intent.first().exchange.sent_us);
    if waited_us < terms.watch_ms * 1000 || (intent.original.is_none() && control(case, this).is_none()) {
        return case.doubt(format!("a retry was still told to wait: {}", this.exchange.outcome.summary()));
    }
    let actual = format!("{}, {:.1} s after the first request", this.told(), waited_us as f64 / 1e6);
    let expected = "a retry succeeds once the first request has ended";
    let difference = Difference::new(Kind::StuckKey, expected, actual, [intent.first().number, this.number]);
    let cause = match (intent.was_cut(), terms.is_any_api()) {
        (true, _) => causes::LOCK_KEPT_ON_HANG_UP,
        (false, true) => causes::KNOWN_STATUS_UNDECLARED,
        (false, false) => causes::KNOWN_KEY_REFUSED,
    };
    case.breach(topic, difference.likely(cause));
}

fn duplicate(case: &mut Case, intent: &Intent, original: &Try, this: &Try) {
    // A wait for the pace can outlast a quote, and a copy that is refused for that says nothing of the race.
    let has_lapsed =
        this.attempt.inputs_expire_us.is_some_and(|at| this.exchange.ended_us + EXPIRY_ROUNDING_US > at);
    if has_lapsed && this.overlaps(original) && matches!(this.status(), 400 | 422) {
        return;
    }
    if let Some(doubt) = unknown_name(case, this) {
        return case.doubt(doubt);
    }
    let hint = if case.terms.is_any_api() { " (set `replayed` if that means \"already made\")" } else { "" };
    let (expected, actual) = (expected_replay(case, original), format!("{}{hint}", this.told()));
    let difference = Difference::new(Kind::Refused, expected, actual, [original.number, this.number]);
    case.breach(
        topic_of_duplicate(case, intent, this),
        difference.likely(causes::duplicate_refused(original, this)),
    );
}

/// Where no success holds an id, a refusal that seems to hold one may lawfully be naming the first record.
fn unknown_name(case: &Case, this: &Try) -> Option<String> {
    let answer = this.exchange.outcome.answer().filter(|answer| !answer.says_in_progress())?;
    let key = this.attempt.key.as_deref().unwrap_or_default();
    (case.terms.is_any_api() && !this.situation.has_ids && may_name_record(answer, key)).then(|| {
        format!(
            "a repeat was answered {}, and no success holds an id to compare that with. \
             If it means \"already made\", give `--var replayed={0}`",
            answer.status
        )
    })
}

/// A refusal before the record is known to exist.
fn unmade(case: &mut Case, intent: &Intent, this: &Try) {
    let (terms, topic) = (case.terms, topic_of_first(case, intent, this));
    if intent.original.is_some() {
        // It went through once its data or inputs were replaced, so the refusal was about them.
        if terms.unique_data && matches!(this.attempt.call.body, Body::DataOf(_)) {
            case.note(topic, Difference::new(Kind::Refused, expected_new(case), this.told(), [this.number]));
        }
        return;
    }
    if let Some(doubt) = unknown_name(case, this).filter(|_| intent.was_in_doubt(this)) {
        return case.doubt(doubt);
    }
    let Some(control) = control(case, this).filter(|_| !intent.is_control()) else {
        return case.doubt(format!("a create was refused: {}", this.exchange.outcome.summary()));
    };
    let actual = format!("{}, although request {control}, a normal create, succeeded", this.told());
    let numbers = [intent.first().number, this.number, control];
    let difference = if intent.was_cut() {
        let kind = if matches!(this.status(), 409 | 423 | 425) { Kind::StuckKey } else { Kind::Refused };
        Difference::new(kind, "the retry makes the record, or returns it", actual, numbers)
    } else {
        Difference::new(Kind::Refused, expected_new(case), actual, numbers)
    };
    if terms.status.compares_payloads() && intent.tries.iter().any(Try::is_half_sent) {
        // An API that stores errors and compares payloads may hold the half that it got against the retry.
        return case.note(Topic::Lost, difference.likely(causes::HALF_REQUEST_STORED));
    }
    case.breach(topic, difference.likely(causes::first_refused(terms, intent, this)));
}

/// The number of a plain create that succeeded after `this`, and so clears our data and the account's limits.
fn control(case: &Case, this: &Try) -> Option<usize> {
    let mut later = case.history.creates().filter(|(number, ..)| *number > this.number);
    later
        .find(|(_, exchange, attempt)| attempt.call.control && exchange.succeeded())
        .map(|(number, ..)| number)
}
