//! Whether a record changed because of a repeat, or would have changed anyway.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;

use super::causes::Cause;
use super::{Case, Difference, state};
use crate::model::{Exchange, History, Kind, Occurrence, Purpose, Topic};

/// The field under which a change of readiness is kept.
pub const READINESS: &str = "readiness";

/// Beyond the age at which a change was seen, so that even in whole seconds, rounded at both ends, a timestamp shows
/// that it moved before our request.
const EXTRA_WAIT: Duration = Duration::from_millis(2300);

/// A difference between two sightings of one record, which no control has explained yet.
pub struct Change {
    pub field: Arc<str>,
    pub topic: Topic,
    pub difference: Difference,
    /// The later sighting.
    pub number: usize,
    pub is_timestamp: bool,
    /// By how much a timestamp in whole seconds moved. A job just after the write may move it by one, which most
    /// controls cannot show. What a request does after a wait moves it by two.
    pub ticks: Option<i128>,
}

/// Records to make and leave alone.
#[derive(Debug, PartialEq)]
pub struct Untouched {
    pub wait: Duration,
    /// The change was seen on a deactivated record.
    pub deactivated: bool,
}

impl Case<'_> {
    /// Keeps each field that differs between two sightings, for `judge` to blame or excuse.
    pub fn compare(&mut self, topic: Topic, cause: Cause, [before, after]: [(usize, &Exchange); 2]) {
        if is_control(self.history, after.1) {
            return;
        }
        let is_last = matches!(&after.1.purpose, Purpose::Create(attempt) if attempt.call.last);
        for (field, was, is) in state::changes(&before.1.seen.state, &after.1.seen.state) {
            let is_timestamp = state::timestamp(was).is_some() && state::timestamp(is).is_some();
            // A control for a replay this late would take another watch.
            if is_timestamp && is_last {
                continue;
            }
            let expected = format!("{field} is still {}, as in request {}", state::brief(was), before.0);
            let actual = format!("{field} is {} in request {}", state::brief(is), after.0);
            let difference =
                Difference::new(Kind::StateChanged, expected, actual, [before.0, after.0]).likely(cause);
            self.changes.push(Change {
                field: field.clone(),
                topic,
                difference,
                number: after.0,
                is_timestamp,
                ticks: ticks(was, is),
            });
        }
    }
}

fn ticks(was: &Value, is: &Value) -> Option<i128> {
    let ((was, digits), (is, _)) = state::timestamp(was).zip(state::timestamp(is))?;
    (digits == 0).then_some((is - was) / 1_000_000_000)
}

pub fn is_control(history: &History, exchange: &Exchange) -> bool {
    let record = exchange.purpose.record();
    history.creates().any(|(_, _, attempt)| attempt.call.control && Some(attempt.call.record) == record)
}

/// What the control records show of one field.
#[derive(Default)]
struct Controls {
    /// A record that was only read, once, was compared.
    was_read: bool,
    moved_when_read: bool,
    /// By its own value, the timestamp moved well before that read, or before a repeat.
    moved_earlier: bool,
    moved_when_repeated: bool,
}

impl Controls {
    fn of(history: &History, field: &str) -> Self {
        let mut controls = Self::default();
        let sightings: Vec<_> =
            history.exchanges.iter().filter(|it| it.succeeded() && is_control(history, it)).collect();
        for (index, after) in sightings.iter().enumerate() {
            if let Some(readiness) = after.seen.readiness.as_ref().filter(|_| field == READINESS) {
                controls.was_read = true;
                controls.moved_earlier |= last_readiness(history).is_some_and(|ours| ours == readiness.value);
                continue;
            }
            let same_record = |other: &&&Exchange| other.purpose.record() == after.purpose.record();
            let Some(before) = sightings[..index].iter().rfind(same_record) else { continue };
            let [was, is] = [before, after].map(|it| it.seen.state.get(field).unwrap_or(&Value::Null));
            let has_moved = !state::same(was, is);
            controls.moved_earlier |=
                has_moved && moved_before(was, is, after.sent_us.saturating_sub(before.ended_us));
            if matches!(after.purpose, Purpose::Read { .. }) {
                controls.was_read = true;
                controls.moved_when_read |= has_moved;
            } else if std::mem::discriminant(&before.purpose) == std::mem::discriminant(&after.purpose) {
                controls.moved_when_repeated |= has_moved;
            }
        }
        controls
    }

    fn stood_still(&self) -> bool {
        self.was_read && !self.moved_when_read && !self.moved_when_repeated
    }

    /// A read may be what moves the field, so one read alone excuses it only if the value says that it moved earlier.
    fn excuse(&self, change: &Change) -> bool {
        self.moved_earlier
            || (self.moved_when_read && self.moved_when_repeated)
            || (change.ticks == Some(1) && self.stood_still())
    }
}

fn last_readiness(history: &History) -> Option<&str> {
    let judged = history.exchanges.iter().filter(|it| !is_control(history, it));
    judged.filter_map(|it| it.seen.readiness.as_ref()).next_back().map(|readiness| readiness.value.as_str())
}

fn moved_before(was: &Value, is: &Value, waited_us: u64) -> bool {
    const CLOCK_SLACK_NS: i128 = 100_000_000;
    let Some(((was, digits), (is, _))) = state::timestamp(was).zip(state::timestamp(is)) else {
        return false;
    };
    let rounding = 10_i128.pow(9 - digits);
    is - was + rounding + CLOCK_SLACK_NS < i128::from(waited_us) * 1000
}

/// Only a record that can be read back, and repeated, can have a control.
fn can_be_controlled(case: &Case) -> bool {
    let clauses = &case.terms.clauses;
    clauses.contains_key(&Topic::Read)
        && (clauses.contains_key(&Topic::Replay) || clauses.contains_key(&Topic::Repeat))
}

/// The control records that could still excuse a change.
pub fn wanted(case: &Case) -> Option<Untouched> {
    let history = case.history;
    let made = history.events.iter().filter(|event| event.what == Occurrence::LeftUntouched).count();
    let open = case.changes.iter().map(|change| (change, Controls::of(history, &change.field)));
    let open: Vec<_> = open
        .filter(|(change, controls)| {
            !controls.excuse(change) && has_been_played_again(history, &case.changes, change).is_none()
        })
        .collect();
    let (change, _) =
        open.iter().max_by_key(|(change, _)| change.number).filter(|_| can_be_controlled(case))?;
    let later = &history.exchanges[change.number - 1];
    let mut about_it =
        history.exchanges[..change.number].iter().filter(|it| it.purpose.record() == later.purpose.record());
    let age = Duration::from_micros(later.ended_us.saturating_sub(about_it.clone().next()?.sent_us));
    let deactivated = about_it.any(|it| matches!(it.purpose, Purpose::Deactivate { .. }));
    // A job that runs now and then may have missed the first control, so a second waits for the whole watch.
    let is_unexplained = |(change, it): &(&Change, Controls)| change.is_timestamp && it.stood_still();
    let wait = match made {
        0 => age.min(case.terms.watch()) + EXTRA_WAIT,
        1 if open.iter().all(is_unexplained) && case.terms.watch() > age + EXTRA_WAIT => case.terms.watch(),
        _ => return None,
    };
    Some(Untouched { wait, deactivated })
}

/// Whole seconds hide a quick job from the controls, and now and then such a job is slow. So a timestamp that moved
/// only once must move again when the case is played again. Nothing, if that does not apply.
fn has_been_played_again(history: &History, changes: &[Change], change: &Change) -> Option<bool> {
    let (controls, seen) = (Controls::of(history, &change.field), &history.exchanges[change.number - 1]);
    let is_same_move = |other: &Change| {
        let its = &history.exchanges[other.number - 1];
        its.purpose.record() == seen.purpose.record()
            && its.seen.state.get(&change.field) == seen.seen.state.get(&change.field)
    };
    let mut moves = changes.iter().filter(|other| other.field == change.field && !controls.excuse(other));
    if change.ticks.is_none()
        || controls.excuse(change)
        || !controls.stood_still()
        || !moves.all(is_same_move)
    {
        return None;
    }
    let place = seen.place?;
    let mut places = history.exchanges.iter().filter_map(|exchange| exchange.place);
    Some(places.any(|other| other.step == place.step && other.round != place.round))
}

pub fn needs_another_round(case: &Case) -> bool {
    let has_had_one = case.history.events.iter().any(|event| event.what == Occurrence::RepeatedAfterChange);
    let is_unconfirmed = |change| has_been_played_again(case.history, &case.changes, change) == Some(false);
    !has_had_one && case.changes.iter().any(is_unconfirmed)
}

pub fn judge(case: &mut Case) {
    let changes = std::mem::take(&mut case.changes);
    let recurs = |field: &str| changes.iter().filter(|change| *change.field == *field).count() > 1;
    for change in &changes {
        let controls = Controls::of(case.history, &change.field);
        let has_been_played_again = has_been_played_again(case.history, &changes, change);
        if controls.excuse(change) || has_been_played_again == Some(true) {
            continue;
        }
        if has_been_played_again == Some(false) {
            case.doubt(format!("{} changed once, and the case could not be played again", change.field));
        } else if controls.was_read
            || controls.moved_when_repeated
            || !can_be_controlled(case)
            || !change.is_timestamp
            || recurs(&change.field)
        {
            case.breach(change.topic, change.difference.clone());
        } else {
            case.doubt(format!(
                "{} changed, and no untouched record could be made to compare with",
                change.field
            ));
        }
    }
}
