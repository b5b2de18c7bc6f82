//! Whose a 5xx or a closed connection is: the application's answer to a repeat, or a fault that any request meets.
//!
//! The steps are played again on new records. If the error returns at the same step more often than the run's other
//! requests can explain, it is the repeat's doing.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::creates::topic_of_duplicate;
use super::expect::Meaning;
use super::intents::Intents;
use super::{Case, Difference, causes};
use crate::model::{Exchange, History, Kind, Occurrence, Purpose, Step, Topic};

/// Enough for a case that runs alone, with few other requests to compare with, to reach the bounds below.
const MOST_REPEATS: usize = 9;

/// The greatest chance of coincidence at which a recurring error is a breach. The contract excuses the application's
/// own error only where other requests get it too, and a gateway's always; and a server that fails at random gives
/// several coincidences to test in each run.
const FOR_APPLICATION_ERRORS: f64 = 0.05;
const FOR_GATEWAY_ERRORS: f64 = 0.001;
const WHERE_OTHERS_FAIL: f64 = 0.0001;

/// The requests that one step of the plan sent in each round. All bursts of a case are one spot.
pub struct Spot<'a> {
    trials: Vec<Trial<'a>>,
    /// The requests in one trial.
    width: usize,
    is_burst: bool,
    pub last_step: usize,
}

struct Trial<'a> {
    round: usize,
    failure: Option<(usize, &'a Exchange)>,
}

#[derive(Debug, PartialEq)]
pub enum Blame {
    /// Only repeats get the error.
    Repeat,
    /// It did not come back, or other requests get it too.
    Passing,
    /// It fits both.
    Unclear,
    /// More rounds can tell.
    Open,
}

/// The spots at which a repeated request has failed.
pub fn spots<'a>(history: &'a History, intents: &Intents<'a>) -> Vec<Spot<'a>> {
    if !history.exchanges.iter().any(|exchange| exchange.outcome.is_failure()) {
        return Vec::new();
    }
    let mut spots: IndexMap<Option<usize>, Spot> = IndexMap::new();
    let mut tried = HashSet::new();
    for (number, exchange) in history.numbered() {
        let Some(place) = exchange.place.filter(|_| is_repeat(history, intents, number)) else { continue };
        let is_burst = exchange.burst.is_some();
        let new_spot = || Spot { trials: Vec::new(), width: 1, is_burst, last_step: 0 };
        let spot = spots.entry((!is_burst).then_some(place.step)).or_insert_with(new_spot);
        spot.last_step = spot.last_step.max(place.step);
        let failure = exchange.outcome.is_failure().then_some((number, exchange));
        // An outage fails a request's retries, or a burst's copies, together, so they are one trial.
        if tried.insert((place, exchange.purpose.record(), exchange.burst)) {
            spot.trials.push(Trial { round: place.round, failure });
        } else if let Some(trial) = spot.trials.last_mut().filter(|_| is_burst) {
            trial.failure = trial.failure.or(failure);
            spot.width = history.exchanges.iter().filter(|other| other.burst == exchange.burst).count();
        }
    }
    spots.into_values().filter(|spot| spot.first_failure().is_some()).collect()
}

/// Whether the numbered request repeats another, or deactivates. Any other request's error is only retried.
fn is_repeat(history: &History, intents: &Intents, number: usize) -> bool {
    let exchange = &history.exchanges[number - 1];
    if exchange.status().is_none() && !exchange.outcome.is_failure() {
        return false;
    }
    match &exchange.purpose {
        Purpose::Create(attempt) => {
            let intent = &intents[&attempt.call.record];
            let this = intent.tries.iter().find(|one| one.number == number).unwrap_or(intent.first());
            let follows = intent
                .tries
                .iter()
                .any(|other| other.precedes(this) && (other.is_cut() || other.overlaps(this)));
            let is_allowed = exchange.outcome.is_failure() && this.meaning != Meaning::Unheard;
            (this.situation.is_made || follows) && !attempt.call.control && !is_allowed
        }
        Purpose::Deactivate { .. } => true,
        Purpose::Read { .. } => {
            let mut earlier = history.exchanges[..number - 1].iter();
            earlier.any(|other| other.purpose == exchange.purpose && other.succeeded())
        }
        _ => false,
    }
}

impl<'a> Spot<'a> {
    fn first_failure(&self) -> Option<(usize, (usize, &'a Exchange))> {
        self.trials.iter().find_map(|trial| Some((trial.round, trial.failure?)))
    }

    pub fn control_width(&self) -> Option<usize> {
        self.is_burst.then_some(self.width)
    }

    pub fn blame(&self, history: &History) -> Blame {
        let Some((first_round, (_, failed))) = self.first_failure() else { return Blame::Passing };
        let is_control_copy = |exchange: &&Exchange| {
            exchange.burst.is_some()
                && matches!(&exchange.purpose, Purpose::Create(attempt) if attempt.call.control)
        };
        if self.is_burst
            && history.exchanges.iter().filter(is_control_copy).any(|copy| copy.outcome.is_failure())
        {
            return Blame::Passing;
        }
        // The failure that drew our attention is no test of whether it recurs.
        let later: Vec<_> = self.trials.iter().filter(|trial| trial.round > first_round).collect();
        let recurred = later.iter().filter(|trial| trial.failure.is_some()).count();
        let others = history.others;
        let is_applications = failed.status().is_some() && !matches!(failed.purpose, Purpose::Read { .. });
        let bound = match (others.failed, is_applications) {
            (0, true) => FOR_APPLICATION_ERRORS,
            (0, false) => FOR_GATEWAY_ERRORS,
            _ => WHERE_OTHERS_FAIL,
        };
        let other_trials = (others.sent as usize / self.width).max(others.failed as usize);
        let coincidence = chance(recurred, later.len(), others.failed as usize, other_trials);
        if recurred > 0 && coincidence <= bound {
            return Blame::Repeat;
        }
        let last_round = later.last().map(|trial| trial.round);
        let is_clean_now =
            last_round.is_some_and(|round| later.iter().all(|it| it.round != round || it.failure.is_none()));
        let repeats =
            history.events.iter().filter(|event| event.what == Occurrence::RepeatedAfterError).count();
        let is_suspect = others.failed == 0 && (is_applications || recurred > 0);
        // No round can follow a late step. If its retries failed too, the step counts as not played.
        let is_last_chance = history.plan.get(self.last_step).is_some_and(Step::is_late);
        // Where any request may fail, each round of a long case meets an error somewhere, the last one too.
        let is_usual =
            coincidence > FOR_APPLICATION_ERRORS && self.trials.iter().any(|it| it.failure.is_none());
        match (is_suspect, is_clean_now || is_last_chance) {
            (false, true) => Blame::Passing,
            _ if repeats < MOST_REPEATS => Blame::Open,
            (false, _) if is_usual => Blame::Passing,
            _ => Blame::Unclear,
        }
    }
}

/// Fisher's exact test: the chance that `failed` or more of `trials` fail, if they fail no more often than the others.
fn chance(failed: usize, trials: usize, others_failed: usize, other_trials: usize) -> f64 {
    let ln_choose = |n: usize, k: usize| (0..k).map(|i| ((n - i) as f64 / (k - i) as f64).ln()).sum::<f64>();
    let (failures, all) = (failed + others_failed, trials + other_trials);
    let exactly = |ours: usize| {
        (ln_choose(trials, ours) + ln_choose(other_trials, failures - ours) - ln_choose(all, failures)).exp()
    };
    (failed..=trials.min(failures)).map(exactly).sum()
}

pub fn judge(case: &mut Case, intents: &Intents) {
    let history = case.history;
    for spot in spots(history, intents) {
        let Some((_, (number, failed))) = spot.first_failure() else { continue };
        let (said, label) = (failed.outcome.summary(), history.label(number));
        let failures: Vec<_> = spot.trials.iter().filter_map(|trial| Some(trial.failure?.0)).collect();
        let rates = format!(
            "in {} of {} tries of that step; {} of {} other requests failed",
            failures.len(),
            spot.trials.len(),
            history.others.failed,
            history.others.sent
        );
        match spot.blame(history) {
            Blame::Passing => {}
            Blame::Open | Blame::Unclear => {
                case.doubt(format!("a repeated request failed ({said}), and it is unclear whether repeating is the cause: {rates}"))
            }
            Blame::Repeat => {
                let (topic, cause) = topic_and_cause(case, intents, number);
                let actual = format!("request {number} ({label}) got {said}, {rates}");
                let difference = Difference::new(Kind::ServerError, "an answer, as other requests get", actual, failures);
                case.breach(topic, difference.likely(cause));
            }
        }
    }
}

fn topic_and_cause(case: &Case, intents: &Intents, number: usize) -> (Topic, causes::Cause) {
    let (earlier, failed) = (&case.history.exchanges[..number - 1], &case.history.exchanges[number - 1]);
    match &failed.purpose {
        Purpose::Create(attempt) => {
            let intent = &intents[&attempt.call.record];
            let this = intent.tries.iter().find(|one| one.number == number).unwrap_or(intent.first());
            let cause = match failed.burst {
                Some(_) => causes::RACE_LOSER_FAILS,
                None => causes::RETRY_CODE_FAILS,
            };
            (topic_of_duplicate(case, intent, this), cause)
        }
        Purpose::Deactivate { .. } if failed.burst.is_some() => {
            (Topic::Repeat, causes::OVERLAPPING_DEACTIVATION_FAILS)
        }
        Purpose::Deactivate { .. } if earlier.iter().any(|other| other.purpose == failed.purpose) => {
            (Topic::Repeat, causes::INACTIVE_FAILS)
        }
        Purpose::Deactivate { .. } => (Topic::Deactivate, causes::DEACTIVATION_FAILS),
        _ => (Topic::Read, causes::REPEATED_READ_FAILS),
    }
}

#[cfg(test)]
mod tests {
    use super::chance;

    #[test]
    fn the_chance_of_a_coincidence_is_hypergeometric() {
        // The lady tasting tea: four of four, and three or more of four, out of eight cups.
        assert!((chance(4, 4, 0, 4) - 1.0 / 70.0).abs() < 1e-9);
        assert!((chance(3, 4, 1, 4) - 17.0 / 70.0).abs() < 1e-9);
    }
}
