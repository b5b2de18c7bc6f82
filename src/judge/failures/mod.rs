//! Judges the `failure.*` clauses from the trials of one case.

mod effects;
mod status;
#[cfg(test)]
mod tests;
mod trial;

use rust_decimal::Decimal;

use crate::model::{
    Aim, Exploration, Finding, Happening, History, Judgement, MOST_STEPS, Source, Statuses, Verdict,
};
use effects::{count_surplus, late_surplus};
pub use status::shows_unpaid;
pub use trial::{Reply, Standing, TrialView};

pub const ONE_EFFECT: &str = "failure.one-effect";
pub const RECOVERS: &str = "failure.recovers";
pub const COMPLETES: &str = "failure.completes";

/// Each clause with its requirement. They apply to every suite.
pub const CLAUSES: [(&str, &str); 3] = [
    (
        ONE_EFFECT,
        "after a crash, a restart or a failing dependency at any step, retries end in one record and at most one payout",
    ),
    (RECOVERS, "within the recovery time a retry gets a final answer, and no key stays in progress"),
    (COMPLETES, "within the recovery time an accepted payment is paid, or shows as failed or held"),
];

pub fn judge(exploration: &Exploration, history: &History, statuses: &Statuses) -> Judgement {
    let exchanges = history.exchanges.as_slice();
    let mut numbers = exploration
        .trials
        .iter()
        .flat_map(|trial| [&trial.requests, &trial.retries, &trial.controls])
        .flatten();
    if numbers.any(|number| !(1..=exchanges.len()).contains(number)) {
        return Judgement::because(
            Verdict::Inconclusive,
            "a trial names a request that the history does not have",
        );
    }
    if let Some(why) = &history.skipped {
        return Judgement::because(Verdict::Skipped, why);
    }
    let all = || exploration.trials.iter().map(|trial| TrialView { exploration, trial, exchanges, statuses });
    let views: Vec<_> = all().filter(|view| view.trial.has_landed()).collect();
    let mut findings = Vec::new();
    let mut doubt = history.stopped.clone().or_else(|| untested(exploration));
    for view in &views {
        match view.standing() {
            Standing::Sound => {}
            Standing::Breached(found) => findings.push(*found),
            Standing::Unfinished => {
                doubt.get_or_insert(format!(
                    "{}; the outcome was not seen",
                    view.trial.describe(&exploration.plain)
                ));
            }
            Standing::Unclear(why) => drop(doubt.get_or_insert(why)),
        }
    }
    let mut late_rises = exploration.late_rises.iter();
    let late = late_surplus(exploration).or_else(|| {
        late_rises.find_map(|rise| count_surplus(rise, Decimal::ZERO, trial::owed(all(), rise.source)))
    });
    findings.extend(late.map(|surplus| Finding {
        clause: ONE_EFFECT.to_owned(),
        kind: surplus.kind,
        expected: "nothing more once every trial has ended".to_owned(),
        actual: format!(
            "in the watch after the last trial, {}; a count cannot show which fault caused it",
            surplus.actual
        ),
        likely: surplus.likely.map(|cause| cause.likely.to_owned()),
        fix: surplus.likely.map(|cause| cause.fix.to_owned()),
        excess: Some(surplus.excess),
        ..Finding::default()
    }));
    // A second payout is the finding to show first.
    findings.sort_by_key(|finding| finding.clause != ONE_EFFECT);
    let is_advisory = |finding: &Finding| exploration.completion_is_advisory && finding.clause == COMPLETES;
    let (notes, breaches): (Vec<_>, Vec<_>) = findings.into_iter().partition(is_advisory);

    let is_shown = |clause: &&str| match *clause {
        ONE_EFFECT => views.iter().all(TrialView::is_counted),
        COMPLETES => views.iter().all(TrialView::are_payouts_counted) && notes.is_empty(),
        _ => true,
    };
    let passed = Judgement { reason: None, ..Judgement::because(Verdict::Pass, "") };
    match doubt {
        _ if !breaches.is_empty() => Judgement { verdict: Verdict::Fail, breaches, notes, ..passed },
        Some(why) => Judgement { notes, ..Judgement::because(Verdict::Inconclusive, why) },
        None => {
            let upheld =
                CLAUSES.iter().map(|(clause, _)| *clause).filter(is_shown).map(str::to_owned).collect();
            Judgement { upheld, notes, ..passed }
        }
    }
}

/// Why the trials do not show what they set out to, if they do not.
fn untested(exploration: &Exploration) -> Option<String> {
    let Exploration { plain, planned, trials, .. } = exploration;
    if planned.is_empty() {
        return Some("no tap saw a step of this write, so no fault could be aimed".to_owned());
    }
    if plain.should_pay && plain.payouts.is_empty() {
        let advice = "check --provider, and the provider's key and routes in the settings";
        return Some(format!(
            "the provider saw no new payout for each plain write, so none could be counted; {advice}"
        ));
    }
    // A tap may serve only the resource that pays, and a restart needs none.
    let needs_taps = plain.should_have_effect && planned.iter().any(|aim| plain.step(*aim).is_some());
    if let Some(tap) = exploration.silent_taps.first().filter(|_| needs_taps) {
        return Some(no_traffic(tap));
    }
    let has_landed = |aim: &Aim| trials.iter().any(|trial| trial.aim == *aim && trial.has_landed());
    let missed: Vec<_> = planned.iter().filter(|aim| !has_landed(aim)).collect();
    let first = plain.describe(**missed.first()?, None);
    Some(format!(
        "{} of {} faults were not tested, because they did not land; the first: {first}",
        missed.len(),
        planned.len()
    ))
}

pub fn no_traffic(dependency: &str) -> String {
    format!(
        "{dependency} saw no traffic, so it was not tested; check that it is up, and that the backend takes \
         its address from ${dependency}"
    )
}

/// What a case left out although it passed, each in a sentence that says how to test it.
pub fn limits(exploration: &Exploration) -> Vec<String> {
    let Exploration { plain, trials, .. } = exploration;
    let mut limits = Vec::new();
    if plain.should_have_effect
        && !plain.should_pay
        && trials.iter().any(|trial| {
            plain.payouts.is_empty() && trial.rises.iter().all(|rise| rise.source == Source::List)
        })
    {
        limits.push("payouts after a fault were not counted; add --provider, or --count".to_owned());
    }
    if trials.iter().any(|trial| trial.time_of(&Happening::Outwaited).is_some()) {
        limits.push(
            "the backend's timeout for the provider was not reached, so it was not tested; raise --stall"
                .to_owned(),
        );
    }
    for (route, payouts) in plain.payouts.iter().filter(|(_, payouts)| **payouts > 1) {
        limits.push(format!(
            "a plain write makes {payouts} different payouts at {route}, so that many were allowed"
        ));
    }
    if plain.steps.len() > MOST_STEPS {
        limits.push(format!(
            "a write has {} steps, and only {MOST_STEPS} of them were tried",
            plain.steps.len()
        ));
    }
    limits
}
