//! A record that is always fresh has a validity period of its own, so a later one expires later.

use super::state::{moment, same};
use super::{Case, Difference};
use crate::model::{Purpose, Topic};

/// Clocks tick in steps of up to 16 ms, and replicas' clocks differ by more.
const CLOCK_SLACK_US: u64 = 100_000;

pub fn judge(case: &mut Case) {
    let made: Vec<_> = case.history.creates().filter(|(_, exchange, _)| exchange.succeeded()).collect();
    let (Some(first), Some(last)) = (made.first(), made.last()) else { return };
    if !case.checks(Topic::Fresh) || !case.terms.expires || !last.2.call.late {
        return;
    }
    let [earlier, later] =
        [first, last].map(|(_, exchange, _)| exchange.seen.expires.as_deref().unwrap_or_default());
    // A count of seconds from the epoch serves as well as a timestamp.
    let read = |text: &str| moment(text).or_else(|| Some((text.parse::<i64>().ok()?.into(), 0)));
    let Some(((earlier_ns, digits), (later_ns, _))) = read(earlier).zip(read(later)) else {
        return case.doubts.push("the suite's `expires` path finds no timestamp in the answers".to_owned());
    };
    let reads =
        case.history.numbered().filter(|(_, it)| matches!(it.purpose, Purpose::Read { record: 0, .. }));
    for (number, now) in reads.filter_map(|(number, it)| Some((number, it.seen.expires.as_deref()?))) {
        if !same(&earlier.into(), &now.into()) {
            let expected = format!("the first record still expires at {earlier}");
            let difference =
                Difference::new(expected, format!("{now} in exchange {number}"), [first.0, number]);
            case.breach(
                Topic::Fresh,
                difference.likely("a later create, or a read, moves an earlier record's expiry"),
            );
        }
    }
    let gap_us = last.1.sent_us.saturating_sub(first.1.ended_us);
    let can_tell = gap_us >= if digits == 0 { 1_000_000 } else { CLOCK_SLACK_US };
    if can_tell && later_ns <= earlier_ns {
        let expected = format!(
            "an expiry after {earlier}, which exchange {} gave {:.1} s before",
            first.0,
            gap_us as f64 / 1e6
        );
        let difference =
            Difference::new(expected, format!("{later} in exchange {}", last.0), [first.0, last.0]);
        case.breach(Topic::Fresh, difference.likely("a cached result is handed out under a new id"));
    }
}
