//! What the runner does next, decided from the history so far.

use std::collections::HashSet;
use std::time::Duration;

use super::Case;
use super::changes::{self, Untouched};
use super::errors::{self, Blame};
use super::expect::Meaning;
use super::intents::{Try, intents};
use super::proof::{Landing, landing};
use super::reads::staleness;
use super::state::is_whole_second;
use crate::model::{History, Terms};

/// The least that a key may stay "in progress", however short the watch.
const LEAST_PATIENCE: Duration = Duration::from_secs(3);

/// Two windows of a limit that counts by the minute.
const LONGEST_ASKED: Duration = Duration::from_secs(120);

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Each costs a record. Halving the range this often finds any window longer than an eighth of an answer's time.
const MOST_TIMED_CUTS: usize = 3;

/// A gateway may answer in the application's place, and then there is no answer to throw away.
const MOST_DISCARDED_ANSWERS: usize = 3;

#[derive(Debug, PartialEq)]
pub enum Next {
    GoOn,
    RetryAfter(Duration),
    /// The record was refused. Remove any cause that is ours and send again, or else send a control.
    Repair,
    /// The key stayed in progress and no record is known. Send a control, and end the round.
    Control,
    /// Further steps would show nothing more.
    EndRound,
}

/// The pause before the next look at something that has not shown for `waited`, and may take up to `limit`.
pub fn pause(waited: Duration, limit: Duration) -> Option<Duration> {
    let left = limit.checked_sub(waited).filter(|left| !left.is_zero())?;
    // A timer may fire a moment early.
    Some(waited.clamp(SHORTEST_PAUSE, LONGEST_PAUSE).min(left + Duration::from_millis(5)))
}

/// How long a case must wait before its later steps, whatever `--settle` says. An expiry in whole seconds shows a
/// change a second later. A record's timestamp needs two, since one tick may come of a job just after the write.
pub fn least_wait(history: &History) -> Duration {
    let mut seen = history.exchanges.iter().map(|exchange| &exchange.seen);
    if seen
        .clone()
        .flat_map(|seen| seen.state.values())
        .filter_map(|value| value.as_str())
        .any(is_whole_second)
    {
        Duration::from_secs(2)
    } else if seen.any(|seen| seen.expires.as_deref().is_some_and(is_whole_second)) {
        Duration::from_secs(1)
    } else {
        Duration::ZERO
    }
}

/// After a create of `record`. `slowest` is the longest that a successful create has taken in this run, and `asked`
/// the answer's `Retry-After`.
pub fn after_create(
    terms: &Terms,
    history: &History,
    record: usize,
    slowest: Duration,
    asked: Duration,
) -> Next {
    let intents = intents(terms, history);
    let intent = &intents[&record];
    let last = intent.last();
    match (last.meaning, intent.original) {
        (Meaning::InFlight, original) => {
            let patience = (terms.watch().max(LEAST_PATIENCE).max(slowest * 3))
                .max(asked.saturating_mul(10).min(LONGEST_ASKED));
            let told_to_wait = intent.tries.iter().rev().take_while(|one| one.meaning == Meaning::InFlight);
            let since_us = told_to_wait.last().unwrap_or(last).exchange.sent_us;
            match pause(Duration::from_micros(last.exchange.ended_us - since_us), patience) {
                Some(pause) => Next::RetryAfter(pause.max(asked.min(LONGEST_ASKED))),
                None if original.is_none() => Next::Control,
                None => Next::EndRound,
            }
        }
        (Meaning::Refused, None) => Next::Repair,
        (Meaning::Unheard, _) => Next::EndRound,
        _ if has_second_id(last, intent.id()) && has_failed(terms, history) => Next::EndRound,
        _ => Next::GoOn,
    }
}

fn has_second_id(last: &Try, first_id: Option<&str>) -> bool {
    last.id().is_some() && last.id() != first_id
}

/// Whether there is a breach that no control can excuse.
pub fn has_failed(terms: &Terms, history: &History) -> bool {
    !Case::examine(terms, history, &intents(terms, history)).breaches.is_empty()
}

/// The copies of the last burst to send again, by their places in it, until one gets the record. There are none
/// unless the burst left it open how the record ended: nobody was told, or somebody was told to ask again.
pub fn copies_to_retry(terms: &Terms, history: &History, record: usize) -> Vec<usize> {
    let intents = intents(terms, history);
    let intent = &intents[&record];
    if intent.original.is_some() && intent.tries.iter().all(|one| one.meaning != Meaning::InFlight) {
        return Vec::new();
    }
    let burst = Some(history.bursts.len() - 1);
    let sent_before = history.exchanges.iter().take_while(|exchange| exchange.burst != burst).count();
    let place = |copy: &Try| copy.number - 1 - sent_before;
    let copies = intent.tries.iter().filter(|one| one.exchange.burst == burst);
    if let Some(winner) = copies.clone().find(|copy| copy.exchange.succeeded()) {
        return vec![place(winner)];
    }
    // Any copy whose answer was lost may have taken the key, and then the server may refuse every other payload.
    let mut payloads = HashSet::new();
    let lost = copies.filter(|copy| copy.exchange.is_in_doubt() && payloads.insert(copy.attempt.payload));
    let places: Vec<_> = lost.map(place).collect();
    if places.is_empty() { vec![0] } else { places }
}

/// The pause before the last read is sent again, if it may only be trailing a write.
pub fn after_read(terms: &Terms, history: &History) -> Option<Duration> {
    let (_, age) = staleness(history, history.exchanges.len())?;
    pause(age, terms.watch())
}

#[derive(Debug, PartialEq)]
pub enum Linger {
    For(Duration),
    /// Take the answer and throw it away, which no gateway can keep from the application.
    UntilAnswered,
}

/// How long the next hang-up should wait after the last byte. Nothing, once the `cuts` so far have shown all they can.
pub fn linger(
    terms: &Terms,
    history: &History,
    cuts: &[usize],
    also_at_work: bool,
    quickest: Duration,
) -> Option<Linger> {
    let intents = intents(terms, history);
    let hang_up = |record: &usize| intents[record].hang_up().0;
    let lingered = |record: &usize| Duration::from_micros(hang_up(record).attempt.linger_us.unwrap_or(0));
    let ended = |wanted: Landing| {
        cuts.iter().filter(|record| landing(terms, &intents[*record]) == wanted).collect::<Vec<_>>()
    };
    let (answered, unproven) = (ended(Landing::Answered), ended(Landing::Unproven));
    let is_done = !ended(Landing::Landed).is_empty() && (cuts.len() > 1 || !also_at_work);
    // Where a retry's status cannot show that a cut landed, searching for the moment is no use.
    let most = if terms.status.replayed.is_empty() && terms.status.already_made.is_empty() && !terms.once {
        1
    } else {
        MOST_TIMED_CUTS
    };
    let too_short = unproven.into_iter().map(lingered).max().unwrap_or_default();
    let answer_times = answered.iter().map(|record| {
        let exchange = hang_up(record).exchange;
        Duration::from_micros(exchange.ended_us - exchange.sent_us).min(lingered(record))
    });
    let too_long = answer_times.min().unwrap_or(quickest).max(too_short);
    let was_turned_away =
        cuts.last().map(hang_up).is_some_and(|last| last.meaning == Meaning::Unheard && !last.is_cut());
    let most_discarded = if was_turned_away { MOST_DISCARDED_ANSWERS } else { 1 };
    match cuts.len() {
        0 => Some(Linger::For(Duration::ZERO)),
        _ if is_done => None,
        done if done <= most => Some(Linger::For((too_short + too_long) / 2)),
        done if done <= most + most_discarded && answered.is_empty() => Some(Linger::UntilAnswered),
        _ => None,
    }
}

/// The cut whose record is most worth retrying later: the last that landed, or else the last that was a hang-up.
pub fn best_cut(terms: &Terms, history: &History, cuts: &[usize]) -> usize {
    let intents = intents(terms, history);
    let rank = |record: &usize| {
        (landing(terms, &intents[record]) == Landing::Landed, intents[record].hang_up().0.is_cut())
    };
    cuts.iter().copied().max_by_key(rank).unwrap_or_default()
}

/// The other records whose retry after a hang-up said "new". That is right if the request never arrived, so only a
/// further retry shows a server that forgets such a key each time.
pub fn unproven_cuts(terms: &Terms, history: &History, cuts: &[usize], best: usize) -> Vec<usize> {
    let intents = intents(terms, history);
    let is_unproven =
        |record: &usize| *record != best && landing(terms, &intents[record]) == Landing::Unproven;
    cuts.iter().copied().filter(is_unproven).collect()
}

/// What can still settle a doubt about a case.
#[derive(Debug, PartialEq)]
pub enum Remedy {
    /// Play this many of the steps again on new records, after a burst of distinct keys of this width.
    Repeat {
        steps: usize,
        control_burst: Option<usize>,
    },
    LeaveUntouched(Untouched),
    /// Play the steps again, to see whether a change comes back.
    ConfirmChange,
}

pub fn remedy(terms: &Terms, history: &History) -> Option<Remedy> {
    let intents = intents(terms, history);
    let case = Case::examine(terms, history, &intents);
    if !case.breaches.is_empty() {
        return None;
    }
    let spots = errors::spots(history, &intents);
    let open: Vec<_> = spots.iter().filter(|spot| spot.blame(history) == Blame::Open).collect();
    let before_watch = history.steps_before_watch();
    match open.iter().map(|spot| spot.last_step + 1).max() {
        Some(last) => Some(Remedy::Repeat {
            steps: if history.steps_done < before_watch { before_watch } else { last },
            control_burst: open.iter().find_map(|spot| spot.control_width()),
        }),
        None if changes::needs_another_round(&case) => Some(Remedy::ConfirmChange),
        None => changes::wanted(&case).map(Remedy::LeaveUntouched),
    }
}
