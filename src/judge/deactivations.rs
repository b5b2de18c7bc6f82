//! A deactivation succeeds and lasts, and a further one returns the same inactive record.

use indexmap::IndexMap;

use super::{Case, Difference, causes};
use crate::model::{Exchange, Kind, Purpose, Topic};

type Numbered<'a> = (usize, &'a Exchange);

pub fn judge(case: &mut Case) {
    let mut by_record: IndexMap<usize, Vec<Numbered>> = IndexMap::new();
    for (number, exchange) in case.history.numbered() {
        if let Purpose::Deactivate { record } = exchange.purpose {
            by_record.entry(record).or_default().push((number, exchange));
        }
    }
    for (record, calls) in by_record {
        judge_calls(case, record, &calls);
    }
}

fn judge_calls(case: &mut Case, record: usize, calls: &[Numbered]) {
    let answered = || calls.iter().filter(|(_, call)| call.status().is_some_and(|status| status < 500));
    let Some(first) = answered().next() else { return };
    // These say that the route or our right to it is missing, which is a matter of set-up.
    if answered().all(|(_, call)| matches!(call.status(), Some(300..400 | 403..=405))) {
        return case.doubt(format!("the deactivation was refused: {}", first.1.outcome.summary()));
    }
    let made = case
        .history
        .creates()
        .find(|(_, exchange, attempt)| attempt.call.record == record && exchange.succeeded());
    let mut previous: Option<Numbered> = None;
    for &(number, call) in answered() {
        let is_first = number == first.0 && call.burst.is_none();
        let topic = if is_first { Topic::Deactivate } else { Topic::Repeat };
        let differs = |kind, expected: &str, what: &str| {
            let actual = format!("request {number} answered {}{what}", call.outcome.summary());
            Difference::new(kind, expected, actual, [first.0, number])
        };
        let is_another =
            made.is_some_and(|(_, made, _)| call.seen.id.is_some() && call.seen.id != made.seen.id);
        if !call.succeeded() && call.seen.active.is_none() {
            let cause = match (is_first, call.burst) {
                (true, _) => None,
                (false, Some(_)) => Some(causes::OVERLAPPING_DEACTIVATION_FAILS),
                (false, None) => Some(causes::INACTIVE_REFUSED),
            };
            case.breach(topic, differs(Kind::Refused, "a 2xx", "").likely(cause));
        } else if is_another {
            let difference =
                differs(Kind::MergedRecords, "the record that was named", " with another record");
            case.breach(Topic::Header, difference.likely(causes::CACHED_BY_HEADER));
        } else if call.burst.is_some() {
            // Overlapping calls may see any stage of each other; their state is read once they have ended.
        } else if call.seen.active == Some(true) {
            let cause = if is_first { causes::OLD_STATE_RETURNED } else { causes::FLAG_TOGGLED };
            case.breach(
                topic,
                differs(Kind::StillActive, "the inactive record", " with the record active").likely(cause),
            );
        } else if call.seen.active.is_none() {
            if !is_first {
                unreadable(case, call, differs(Kind::EmptyAnswer, "the inactive record", " without it"));
            }
        } else if let Some(before) = previous.replace((number, call)) {
            case.compare(topic, causes::DEACTIVATION_WRITES_AGAIN, [before, (number, call)]);
        }
    }
}

/// If no answer has the flag, the fault is likelier in the suite's path than in the server.
fn unreadable(case: &mut Case, call: &Exchange, difference: Difference) {
    let is_empty = call.outcome.answer().is_some_and(|answer| answer.body.trim().is_empty());
    if is_empty || case.history.exchanges.iter().any(|exchange| exchange.seen.active.is_some()) {
        case.breach(Topic::Repeat, difference.likely(causes::INACTIVE_NOT_RETURNED));
    } else {
        case.doubt("the suite's `deactivate.active` path finds nothing in any answer");
    }
}
