//! A case passes only if its test took place: every step ran, a burst overlapped, and a cut reached the application.

use super::Case;
use super::expect::Meaning;
use super::intents::{Intent, Intents, Try};
use crate::model::{CutPoint, Exchange, History, Purpose, Step, Terms, Topic};

/// How a hang-up after the last byte went.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Landing {
    /// The application had acted on the request, and we left before its answer.
    Landed,
    /// The answer came first. Losing it is a test too, but the server saw no hang-up.
    Answered,
    /// The retry made the record, or its answer does not tell.
    Unproven,
}

pub fn landing(terms: &Terms, intent: &Intent) -> Landing {
    let (hang_up, retries) = intent.hang_up();
    if hang_up.meaning.is_made() {
        return Landing::Answered;
    }
    let found_record = |retry: &Try| {
        let says_replayed = retry.exchange.outcome.answer().is_some_and(|answer| {
            let mut marks = answer.headers.iter().filter(|(name, _)| name.contains("replay"));
            marks.any(|(_, value)| value.eq_ignore_ascii_case("true"))
        });
        match retry.meaning {
            Meaning::Accepted => terms.status.means_replay(retry.status()) || says_replayed,
            Meaning::NamesRecord | Meaning::InFlight => true,
            Meaning::MayRefuse => terms.once,
            Meaning::Refused | Meaning::Unheard => false,
        }
    };
    // A retry that failed may have made the record itself.
    let retry =
        retries.iter().find(|retry| retry.meaning != Meaning::Unheard || retry.exchange.is_in_doubt());
    if retry.is_some_and(found_record) { Landing::Landed } else { Landing::Unproven }
}

pub fn copies(history: &History, burst: usize) -> impl Iterator<Item = &Exchange> + Clone {
    history.exchanges.iter().filter(move |exchange| exchange.burst == Some(burst))
}

/// Whether a simultaneous burst had an answer before its last request was released.
pub fn was_answered_early(history: &History, burst: usize) -> bool {
    let last_release = copies(history, burst).map(|copy| copy.sent_us).max().unwrap_or(0);
    let is_early = |copy: &Exchange| copy.status().is_some() && copy.ended_us <= last_release;
    !history.bursts[burst].staggered && copies(history, burst).any(is_early)
}

/// Whether two or more of the burst's requests reached the application in time, and one succeeded.
pub fn was_race(history: &History, burst: usize) -> bool {
    let answered = copies(history, burst).filter(|copy| copy.status().is_some_and(|status| status < 500));
    answered.count() >= 2
        && copies(history, burst).any(Exchange::succeeded)
        && !was_answered_early(history, burst)
}

/// Whether one request of the burst left before another was answered.
fn overlapped(history: &History, burst: usize) -> bool {
    let copies: Vec<_> = copies(history, burst).collect();
    copies.windows(2).any(|pair| pair[1].sent_us < pair[0].ended_us)
}

pub(super) fn judge(case: &mut Case, intents: &Intents) {
    let (terms, history) = (case.terms, case.history);
    if history.steps_done < history.plan.len() {
        case.doubt(format!("only {} of its {} steps ran", history.steps_done, history.plan.len()));
    }
    let is_judged = |it: &&Exchange| {
        matches!(it.purpose, Purpose::Create(_) | Purpose::Deactivate { .. } | Purpose::Read { .. })
    };
    let answered = history
        .exchanges
        .iter()
        .filter(is_judged)
        .filter(|it| it.status().is_some_and(|status| status < 500));
    if answered.count() < if terms.focus() == Some(Topic::Keyless) { 1 } else { 2 } {
        case.doubt("too few requests were answered to show anything");
    }

    let is_control =
        |burst: usize| copies(history, burst).any(|copy| super::changes::is_control(history, copy));
    let races: Vec<_> =
        (0..history.bursts.len()).filter(|burst| was_race(history, *burst) && !is_control(*burst)).collect();
    if races.is_empty() && (!history.bursts.is_empty() || terms.checks.contains(&Topic::Concurrent)) {
        case.doubt("the simultaneous requests never overlapped at the server: they were rate-limited, failed or were answered early");
    } else if !races.iter().any(|burst| overlapped(history, *burst)) {
        // A server that answers within the gap meets a staggered burst as so many replays.
        case.unshown.push(Topic::Concurrent);
    }

    let plans_cut =
        history.plan.iter().any(|step| matches!(step, Step::Cut { at: CutPoint::AfterLastByte, .. }));
    let mut cuts = intents.values().filter(|intent| intent.first().attempt.linger_us.is_some());
    if plans_cut
        && terms.focus() == Some(Topic::Lost)
        && cuts.all(|intent| landing(terms, intent) == Landing::Unproven)
    {
        case.doubt("no request that we hung up on reached the application, so no answer was lost");
    }
}
