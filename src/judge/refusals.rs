//! What it means when a create is refused: a breach, a note, nothing, or trouble of our own.

use super::creates::{
    Intent, Try, expected_replay, statuses, topic_of_duplicate, topic_of_first, why_merged,
};
use super::{Case, Difference};
use crate::model::{Body, CutPoint, Key, Outcome, Topic};

/// `original` is the success that the refused attempt repeats, if there was one by then.
pub fn judge(case: &mut Case, intent: &Intent, original: Option<Try>, this: &Try) {
    let status = &case.terms.status;
    let may_overlap = this.exchange.burst.is_some()
        || intent.tries[0].exchange.burst.is_some()
        || (original.is_none() && intent.unheard(this).next().is_some());
    // Middleware that stores a result just after sending it still says "running" for a moment.
    let trails = original.is_some() && status.in_flight.contains(&this.status());
    let is_in_flight =
        status.is_in_flight(this.status()) && this.attempt.call.can_be_in_flight(case.terms.unique_data);
    if is_in_flight && (may_overlap || trails) {
        return in_flight(case, intent, this, may_overlap);
    }
    match original {
        Some(original)
            if this.attempt.lapsed && this.overlaps(&original) && matches!(this.status(), 400 | 422) => {}
        Some(original) => {
            let difference = Difference::new(
                expected_replay(case, &original),
                this.told(),
                [original.number, this.number],
            );
            case.breach(
                topic_of_duplicate(case, intent, this),
                difference.likely(why_duplicate_failed(&original, this)),
            );
        }
        None => unmade(case, intent, this),
    }
}

fn in_flight(case: &mut Case, intent: &Intent, this: &Try, may_overlap: bool) {
    let topic = topic_of_duplicate(case, intent, this);
    let later = || intent.tries.iter().filter(|other| other.number > this.number && !other.overlaps(this));
    if later().any(|other| other.exchange.succeeded()) {
        if !may_overlap || case.terms.status.in_flight_noted.contains(&this.status()) {
            let actual = format!("{}; a retry then succeeded", this.told());
            case.note(topic, Difference::new("the existing record, without a retry", actual, [this.number]));
        }
    } else if later().next().is_none()
        && case.history.stopped.is_none()
        && (intent.original.is_some() || control(case, this).is_some())
    {
        let waited = this.exchange.ended_us.saturating_sub(intent.tries[0].exchange.sent_us) as f64 / 1e6;
        let actual = format!("{}, {waited:.1} s after the first attempt", this.told());
        let difference = Difference::new(
            "a retry succeeds once the first request has ended",
            actual,
            [intent.tries[0].number, this.number],
        );
        let cause = if intent.was_cut() {
            "the key's lock is not released when the caller hangs up"
        } else {
            "a known key is refused instead of replayed"
        };
        case.breach(topic, difference.likely(cause));
    }
}

fn why_duplicate_failed(original: &Try, this: &Try) -> &'static str {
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

/// A refusal before the record is known to exist.
fn unmade(case: &mut Case, intent: &Intent, this: &Try) {
    let (call, topic) = (this.attempt.call, topic_of_first(case, intent, this));
    let expected = format!("{} and a new id", statuses(&case.terms.status.created));
    let is_client_error = (400..500).contains(&this.status());
    if call.body.is_invalid() || matches!(call.body, Body::SpentBy(_)) {
        return;
    }
    let is_open_key = matches!(call.key, Key::UpperCased(_) | Key::Padded(_) | Key::FreeForm);
    let is_open_data = matches!(call.body, Body::DataOf(_))
        && case.terms.unique_data
        && is_client_error
        && intent.original.is_some();
    if is_open_key || is_open_data {
        return case.note(topic, Difference::new(expected, this.told(), [this.number]));
    }
    // It went through once its inputs were renewed, so the refusal was about them.
    if intent.original.is_some() {
        return;
    }
    let Some(control) = control(case, this) else {
        return case.doubts.push(format!("a create was refused: {}", this.exchange.outcome.summary()));
    };
    let actual = format!("{}, although exchange {control}, a plain create, succeeded", this.told());
    let difference = Difference::new(expected, actual, [intent.tries[0].number, this.number, control]);
    let half_sent =
        intent.tries.iter().any(|other| other.exchange.outcome == Outcome::Cut { at: CutPoint::MidBody });
    if half_sent && is_client_error && !case.terms.status.changed.is_empty() {
        // An API that stores errors and compares payloads may hold the half that it got against the retry.
        return case.note(
            Topic::Lost,
            difference.likely("the cut request's error or payload is stored under the key"),
        );
    }
    let cause = match call.body {
        _ if intent.tries[0].attempt.call.body.is_invalid() => "a refusal is stored under the key",
        _ if intent.was_cut() => "a hang-up leaves the key or the inputs spent, with no record to return",
        _ if intent.tries[0].exchange.burst.is_some() => "overlapping requests make each other fail",
        Body::InputsRead => "reading an input spends it",
        _ if call.key == Key::Absent && call.body == Body::Same => "the key is required",
        _ => why_merged(case, this),
    };
    case.breach(topic, difference.likely(cause));
}

/// The number of a plain create that succeeded after `this`, and so clears our data and the account's limits.
fn control(case: &Case, this: &Try) -> Option<usize> {
    let mut creates = case.history.creates();
    creates
        .find(|(number, exchange, attempt)| {
            *number > this.number && attempt.call.control && exchange.succeeded()
        })
        .map(|found| found.0)
}
