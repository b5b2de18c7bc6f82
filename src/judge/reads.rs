//! What reading a record back shows: that it is there, unchanged, and inactive once deactivated.

use super::creates::intents;
use super::{Case, Difference, state};
use crate::model::{Exchange, Purpose, Topic};

pub fn judge(case: &mut Case) {
    let mut records: Vec<_> =
        case.history.exchanges.iter().filter_map(read_of).map(|(record, ..)| record).collect();
    records.sort_unstable();
    records.dedup();
    let shown: Vec<_> = records.into_iter().map(|record| judge_record(case, record)).collect();
    if !shown.iter().any(|shown| shown.compared) {
        if case.focus() == Some(Topic::Read) {
            case.doubts.push("the record could not be read twice".to_owned());
        }
        case.unshown.push(Topic::Read);
    }
    let was_never_active = shown.iter().any(|shown| shown.inactive_from_start);
    let missed_read_back = case.checks(Topic::Read) && !shown.iter().any(|shown| shown.inactive_since);
    if was_never_active || missed_read_back {
        case.unshown.push(Topic::Deactivate);
    }
}

#[derive(Default)]
struct Shown {
    compared: bool,
    inactive_from_start: bool,
    inactive_since: bool,
}

fn read_of(exchange: &Exchange) -> Option<(usize, usize, bool)> {
    match exchange.purpose {
        Purpose::Read { record, route, settled } => Some((record, route, settled)),
        _ => None,
    }
}

fn judge_record(case: &mut Case, record: usize) -> Shown {
    let mut shown = Shown::default();
    let mut previous: Option<(usize, &Exchange)> = None;
    let mut deactivated: Option<usize> = None;
    // What has happened since the previous read, and so is to blame for a change.
    let mut suspect = Topic::Read;
    let mut working_routes = Vec::new();
    for (number, exchange) in case.history.numbered() {
        match &exchange.purpose {
            Purpose::Create(attempt) if attempt.call.record == record => suspect = Topic::Replay,
            Purpose::Deactivate { record: named } if *named == record => {
                suspect = Topic::Repeat;
                if deactivated.is_none() {
                    previous = None;
                    deactivated = exchange.succeeded().then_some(number);
                }
            }
            _ => {}
        }
        let Some((_, route, settled)) = read_of(exchange).filter(|read| read.0 == record) else { continue };
        let Some(status) = exchange.status() else { continue };
        let is_gone = deactivated.is_some() && exchange.seen.active == Some(false);
        if !exchange.succeeded() && !is_gone {
            let (worked, is_missing) = (working_routes.contains(&route), matches!(status, 404 | 410));
            // A record that expires may rightly be gone.
            let is_breach =
                if is_missing { settled && !case.terms.expires && (worked || route == 0) } else { worked };
            if is_breach {
                let actual = format!("exchange {number} answered {}", exchange.outcome.summary());
                let topic = match deactivated {
                    _ if !is_missing => Topic::Read,
                    Some(_) => Topic::Deactivate,
                    None => case.focus().unwrap_or(suspect),
                };
                let cause =
                    (deactivated.is_some() && is_missing).then_some("the record is removed, not deactivated");
                case.breach(topic, Difference::new("the record can be read", actual, [number]).likely(cause));
            } else if route == 0 && !is_missing {
                case.doubts
                    .push(format!("the record could not be read back: {}", exchange.outcome.summary()));
            }
            continue;
        }
        working_routes.push(route);
        // Until it has settled, a read may still show the record as it was before the deactivation.
        if route != 0 || (deactivated.is_some() && !settled) {
            continue;
        }
        let earlier_flag = previous.and_then(|(_, earlier)| earlier.seen.active);
        match (deactivated, exchange.seen.active) {
            (Some(call), Some(true)) => {
                let actual = format!("exchange {number} shows it active, after the settle time");
                let difference = Difference::new(
                    format!("the record is inactive since exchange {call}"),
                    actual,
                    [call, number],
                );
                case.breach(
                    Topic::Deactivate,
                    difference.likely("the deactivation is not stored, or something undoes it"),
                );
            }
            (Some(_), Some(false)) => shown.inactive_since = true,
            (None, Some(false)) if earlier_flag == Some(true) => {
                let difference = Difference::new(
                    "the record is still active",
                    format!("exchange {number} shows it inactive"),
                    [number],
                );
                case.breach(Topic::Read, difference.likely("a read writes to the record"));
            }
            (None, Some(false)) => shown.inactive_from_start = true,
            _ => {}
        }
        if let Some((earlier, before)) = previous.replace((number, exchange)) {
            shown.compared = true;
            if let Some(change) = state::change((earlier, &before.seen.state), (number, &exchange.seen.state))
            {
                let cause = match suspect {
                    Topic::Replay => "a replay writes to the record, or a read does",
                    Topic::Repeat => "a repeated deactivation writes to the record, or a read does",
                    _ => "a read writes to the record",
                };
                case.breach(suspect, change.likely(cause));
            }
        }
        suspect = Topic::Read;
        overwritten(case, record, number, exchange);
    }
    shown
}

/// A read and a create may spell a value differently, so only a value that a replay alone sent is held against it.
fn overwritten(case: &mut Case, record: usize, number: usize, read: &Exchange) {
    let intents = intents(case.history);
    let Some((intent, original)) = intents.get(&record).and_then(|intent| Some((intent, intent.original?)))
    else {
        return;
    };
    // If the first answer came after a cut or a burst, another attempt's body may have made the record.
    let replays =
        intent.tries.iter().filter(|replay| replay.number > original.number && !replay.overlaps(&original));
    for replay in replays.filter(|replay| replay.number < number && replay.attempt.call.body.changes_values())
    {
        if let Some((field, value)) =
            state::taken_from(&read.seen.state, &replay.attempt.sent, &original.exchange.seen.state)
        {
            let expected = format!("{field} as exchange {} made it", original.number);
            let actual = format!(
                "{field} is {value} in exchange {number}, which is what exchange {} sent",
                replay.number
            );
            let difference = Difference::new(expected, actual, [original.number, replay.number, number]);
            case.breach(
                Topic::Replay,
                difference.likely("a replay's body is applied to the record, or echoed"),
            );
        }
    }
}
