//! A record that is always fresh has a validity period of its own, so a later one expires later.

use std::time::{Duration, SystemTime};

use super::refusals::EXPIRY_ROUNDING_US;
use super::state::{moment, same};
use super::{Case, Difference, causes};
use crate::model::{Exchange, History, Kind, Purpose, Topic};

/// Clocks tick in steps of up to 16 ms, and replicas' clocks differ by more.
const CLOCK_SLACK_US: u64 = 100_000;

/// When a record expires, on the run's clock. The server made it at some time between our request and its answer.
#[derive(Clone, Copy)]
pub struct Expiry {
    pub earliest_us: u64,
    pub latest_us: u64,
}

/// The server's own clock need not agree with ours.
pub fn expiry_of(made: &Exchange) -> Option<Expiry> {
    let expires = stated_time(made.seen.expires.as_deref()?)?;
    let answered = date_of(made).max(made.seen.issued.as_deref().and_then(stated_time))?;
    let left_us = expires.duration_since(answered).unwrap_or_default().as_micros() as u64;
    Some(Expiry {
        earliest_us: made.sent_us.saturating_add(left_us),
        latest_us: made.ended_us.saturating_add(left_us),
    })
}

/// Whether the record that `read` asked for may have expired, and so may rightly be gone.
pub fn has_expired(history: &History, read: &Exchange) -> bool {
    let made = history
        .exchanges
        .iter()
        .find(|it| it.purpose.record() == read.purpose.record() && it.seen.expires.is_some());
    made.is_some_and(|made| {
        expiry_of(made).is_none_or(|at| read.ended_us + EXPIRY_ROUNDING_US > at.earliest_us)
    })
}

/// Only a time with a zone can be set against another clock.
fn stated_time(text: &str) -> Option<SystemTime> {
    text.parse::<jiff::Timestamp>().ok().map(SystemTime::from)
}

fn date_of(exchange: &Exchange) -> Option<SystemTime> {
    httpdate::parse_http_date(exchange.outcome.answer()?.header("date")?).ok()
}

pub fn judge(case: &mut Case) {
    if !case.terms.checks.contains(&Topic::Fresh) || !case.terms.expires {
        return;
    }
    let made: Vec<_> = case.history.creates().filter(|(_, exchange, _)| exchange.succeeded()).collect();
    made.iter().for_each(|(number, exchange, _)| born_expired(case, *number, exchange));
    if let (Some(first), Some(last)) = (made.first(), made.iter().rfind(|(_, _, attempt)| attempt.call.late))
    {
        expires_later(case, (first.0, first.1), (last.0, last.1));
    }
}

fn born_expired(case: &mut Case, number: usize, made: &Exchange) {
    let Some(expires) = made.seen.expires.as_deref() else { return };
    let issued = made.seen.issued.as_deref().unwrap_or_default();
    let rounding = Duration::from_micros(EXPIRY_ROUNDING_US);
    let since = if moment(expires).zip(moment(issued)).is_some_and(|(expires, issued)| expires.0 <= issued.0)
    {
        format!("it was made, at {issued}")
    } else if stated_time(expires).zip(date_of(made)).is_some_and(|(expires, date)| expires + rounding < date)
    {
        "the answer's Date".to_owned()
    } else {
        return;
    };
    let actual = format!("it expires at {expires} in request {number}");
    let difference = Difference::new(Kind::WrongExpiry, format!("an expiry after {since}"), actual, [number]);
    case.breach(Topic::Fresh, difference.likely(causes::BORN_EXPIRED));
}

fn expires_later(case: &mut Case, first: (usize, &Exchange), last: (usize, &Exchange)) {
    let [earlier, later] =
        [first, last].map(|(_, exchange)| exchange.seen.expires.as_deref().unwrap_or_default());
    // A count of seconds from the epoch serves as well as a timestamp.
    let read = |text: &str| moment(text).or_else(|| Some((text.parse::<i64>().ok()?.into(), 0)));
    let Some(((earlier_ns, digits), (later_ns, _))) = read(earlier).zip(read(later)) else {
        return case.doubt("the suite's `expires` path finds no timestamp in the answers");
    };
    let is_read_back = |it: &Exchange| {
        matches!(it.purpose, Purpose::Read { .. }) && it.purpose.record() == first.1.purpose.record()
    };
    for (number, read) in case.history.numbered().filter(|(_, it)| is_read_back(it)) {
        if let Some(now) = read.seen.expires.as_deref().filter(|now| !same(&earlier.into(), &(*now).into())) {
            let expected = format!("the first record still expires at {earlier}");
            let difference = Difference::new(
                Kind::WrongExpiry,
                expected,
                format!("{now} in request {number}"),
                [first.0, number],
            );
            case.breach(Topic::Fresh, difference.likely(causes::EXPIRY_MOVED));
        }
    }
    let gap_us = last.1.sent_us.saturating_sub(first.1.ended_us);
    let can_tell = gap_us >= if digits == 0 { 1_000_000 } else { CLOCK_SLACK_US };
    if can_tell && later_ns <= earlier_ns {
        let expected = format!(
            "an expiry after {earlier}, which request {} gave {:.1} s before",
            first.0,
            gap_us as f64 / 1e6
        );
        let difference = Difference::new(
            Kind::WrongExpiry,
            expected,
            format!("{later} in request {}", last.0),
            [first.0, last.0],
        );
        case.breach(Topic::Fresh, difference.likely(causes::CACHED_EXPIRY));
    }
}
