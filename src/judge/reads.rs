//! What reading a record back shows: that it is there, unchanged, and inactive once deactivated.

use std::time::Duration;

use super::changes::{Change, READINESS, is_control};
use super::intents::Intents;
use super::{Case, Difference, causes, expiry, state};
use crate::model::{Exchange, History, Kind, Purpose, Topic};

/// What a read shows that a correct server may show only while its reads trail.
#[derive(Debug, PartialEq)]
pub enum Stale {
    Missing,
    Active { since: usize },
    NotReady,
}

/// How the numbered read is stale, and for how long since the record's last write.
pub fn staleness(history: &History, number: usize) -> Option<(Stale, Duration)> {
    let (earlier, read) = (&history.exchanges[..number - 1], &history.exchanges[number - 1]);
    let about_it = (1..).zip(earlier).filter(|(_, other)| other.purpose.record() == read.purpose.record());
    let about_it: Vec<(usize, &Exchange)> = about_it.collect();
    let deactivated =
        about_it.iter().find(|(_, it)| matches!(it.purpose, Purpose::Deactivate { .. }) && it.succeeded());
    let has_worked = about_it.iter().any(|(_, other)| other.purpose == read.purpose && other.succeeded());
    let is_own_route = matches!(read.purpose, Purpose::Read { route: 0, .. });
    let stale = match (read.status()?, deactivated, read.seen.active) {
        (_, Some(_), Some(false)) => return None,
        (_, Some((since, _)), Some(true)) => Stale::Active { since: *since },
        (404 | 410, ..) if (is_own_route || has_worked) && !expiry::has_expired(history, read) => {
            Stale::Missing
        }
        _ if read.seen.readiness.as_ref().is_some_and(|it| !it.is_ready) => Stale::NotReady,
        _ => return None,
    };
    let is_write = |it: &Exchange| matches!(it.purpose, Purpose::Create(_) | Purpose::Deactivate { .. });
    let written_us = about_it.iter().rfind(|(_, it)| is_write(it)).map_or(0, |(_, it)| it.ended_us);
    Some((stale, Duration::from_micros(read.sent_us.saturating_sub(written_us))))
}

/// What the reads of one record have shown so far.
#[derive(Default)]
struct Sightings<'a> {
    previous: Option<(usize, &'a Exchange)>,
    ready: Option<(usize, &'a str)>,
    /// What has happened since the previous read, and so is to blame for a change.
    suspect: Option<Topic>,
    is_deactivated: bool,
    was_compared: bool,
    was_inactive_before: bool,
    was_inactive_after: bool,
}

pub fn judge(case: &mut Case, intents: &Intents) {
    let history = case.history;
    let mut records = indexmap::IndexMap::<usize, Sightings>::new();
    for (number, exchange) in history.numbered() {
        let Some(record) = exchange.purpose.record() else { continue };
        let seen = records.entry(record).or_default();
        match exchange.purpose {
            Purpose::Create(_) => seen.suspect = Some(Topic::Replay),
            Purpose::Deactivate { .. } if seen.is_deactivated => seen.suspect = Some(Topic::Repeat),
            Purpose::Deactivate { .. } => (seen.is_deactivated, seen.previous) = (exchange.succeeded(), None),
            Purpose::Read { .. } | Purpose::ReadReady { .. }
                if stands(history, number) && !is_control(history, exchange) =>
            {
                judge_read(case, intents, seen, number)
            }
            _ => {}
        }
    }
    let any = |shown: fn(&Sightings) -> bool| records.values().any(shown);
    if !any(|seen| seen.was_compared) {
        if case.terms.focus() == Some(Topic::Read) {
            case.doubt("the record could not be read twice");
        }
        case.unshown.push(Topic::Read);
    }
    let lacks_read_back = case.terms.checks.contains(&Topic::Read) && !any(|seen| seen.was_inactive_after);
    if any(|seen| seen.was_inactive_before) || lacks_read_back {
        case.unshown.push(Topic::Deactivate);
    }
}

/// Whether the numbered read is the last of its step's polls and retries.
fn stands(history: &History, number: usize) -> bool {
    let read = &history.exchanges[number - 1];
    let is_again =
        |next: &Exchange| next.place.is_some() && next.place == read.place && next.purpose == read.purpose;
    !history.exchanges.get(number).is_some_and(is_again)
}

fn judge_read<'a>(case: &mut Case<'a>, intents: &Intents, seen: &mut Sightings<'a>, number: usize) {
    let read = &case.history.exchanges[number - 1];
    if let Some((stale, age)) = staleness(case.history, number) {
        return judge_stale(case, seen, number, &stale, age);
    }
    if let Some(readiness) = &read.seen.readiness {
        if let Some((earlier, was)) =
            seen.ready.replace((number, &readiness.value)).filter(|it| it.1 != readiness.value)
        {
            readiness_changed(case, format!("{was}, as in request {earlier}"), [earlier, number]);
        }
        return;
    }
    if !matches!(read.purpose, Purpose::Read { route: 0, .. }) {
        return;
    }
    if !read.succeeded() && read.seen.active.is_none() {
        if !expiry::has_expired(case.history, read) {
            case.doubt(format!("the record could not be read back: {}", read.outcome.summary()));
        }
        return;
    }
    if read.seen.active == Some(false) {
        let was_active = seen.previous.is_some_and(|(_, earlier)| earlier.seen.active == Some(true));
        seen.was_inactive_after |= seen.is_deactivated;
        seen.was_inactive_before |= !seen.is_deactivated && !was_active;
        if was_active && !seen.is_deactivated {
            let actual = format!("request {number} shows it inactive");
            let difference =
                Difference::new(Kind::StateChanged, "the record is still active", actual, [number]);
            case.breach(Topic::Read, difference.likely(causes::READ_WRITES));
        }
    }
    // Anything may have touched the record by then, and no control could show it.
    if case.history.is_late(read) {
        return;
    }
    let suspect = seen.suspect.take();
    if let Some(before) = seen.previous.replace((number, read)) {
        seen.was_compared = true;
        let cause = match suspect {
            Some(Topic::Replay) => causes::RETRY_OR_READ_WRITES,
            Some(_) => causes::DEACTIVATION_OR_READ_WRITES,
            None => causes::READ_WRITES,
        };
        case.compare(suspect.unwrap_or(Topic::Read), cause, [before, (number, read)]);
    }
    overwritten(case, intents, number, read);
}

fn judge_stale(case: &mut Case, seen: &Sightings, number: usize, stale: &Stale, age: Duration) {
    let read = &case.history.exchanges[number - 1];
    let after = format!("{:.1} s after the last write", age.as_secs_f64());
    match stale {
        // The first look at a record's readiness does not wait for it.
        Stale::NotReady if age < case.terms.watch() => {}
        _ if age < case.terms.watch() => case.doubt("a read still showed old data when the case ended"),
        Stale::NotReady => {
            readiness_changed(case, "ready, as a record that nobody retried is".to_owned(), [number])
        }
        Stale::Active { since } => {
            let expected = format!("the record is inactive since request {since}");
            let actual = format!("request {number} shows it active, {after}");
            let difference = Difference::new(Kind::StillActive, expected, actual, [*since, number]);
            case.breach(Topic::Deactivate, difference.likely(causes::DEACTIVATION_LOST));
        }
        Stale::Missing => {
            let actual = format!("request {number} answered {}, {after}", read.outcome.summary());
            let difference = Difference::new(Kind::MissingRecord, "the record can be read", actual, [number]);
            if seen.is_deactivated {
                case.breach(Topic::Deactivate, difference.likely(causes::RECORD_REMOVED));
            } else {
                case.breach(case.terms.focus().unwrap_or(Topic::Read), difference);
            }
        }
    }
}

fn readiness_changed<const N: usize>(case: &mut Case, expected: String, numbers: [usize; N]) {
    let number = numbers[N - 1];
    let now = case.history.exchanges[number - 1].seen.readiness.as_ref().map_or("", |it| &it.value);
    let actual = format!("it is {now} in request {number}");
    let difference =
        Difference::new(Kind::StateChanged, format!("the record is {expected}"), actual, numbers)
            .likely(causes::APPROVAL_RESTARTED);
    case.changes.push(Change {
        field: READINESS.into(),
        topic: Topic::Replay,
        difference,
        number,
        is_timestamp: false,
        ticks: None,
    });
}

/// A read and a create may spell a value differently, so only a value that a replay alone sent is held against it.
fn overwritten(case: &mut Case, intents: &Intents, number: usize, read: &Exchange) {
    let Some(intent) = read.purpose.record().and_then(|record| intents.get(&record)) else { return };
    let Some(original) = intent.original.filter(|_| !case.terms.key_in_path) else { return };
    // If the first answer came after a cut or a burst, another attempt's body may have made the record.
    let replays = intent
        .tries
        .iter()
        .filter(|it| (original.number + 1..number).contains(&it.number) && !it.overlaps(&original));
    for replay in replays.filter(|replay| replay.attempt.call.body.changes_values()) {
        let taken =
            state::taken_from(&read.seen.state, &replay.attempt.sent, &[&original.exchange.seen.state]);
        if let Some((field, value)) = taken {
            let expected = format!("{field} as request {} created it", original.number);
            let actual = format!(
                "{field} is {value} in request {number}, which is what request {} sent",
                replay.number
            );
            let difference = Difference::new(
                Kind::StateChanged,
                expected,
                actual,
                [original.number, replay.number, number],
            );
            case.breach(Topic::Replay, difference.likely(causes::BODY_IS_APPLIED));
        }
    }
}
