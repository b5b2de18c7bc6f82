//! Runs the cases side by side, as often as asked, and keeps one outcome for each.

use std::num::NonZeroUsize;
use std::pin::pin;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::future::join_all;

use super::play::{Played, play};
use super::session::Session;
use super::{Case, Event, Plan, cleanup, shrink};
use crate::client::Stop;
use crate::judge::judge;
use crate::model::{CaseReport, History, Judgement, Purpose, Verdict};

/// Enough for every case of a built-in suite to overlap its waits with the others'.
const UNPACED_CONCURRENCY: usize = 64;

/// Under a pace, more cases at once only stretch each one, until its quotes expire.
const PACED_CONCURRENCY: usize = 6;

/// The runs of one case so far. Only the weightiest is kept, so that memory does not grow with `--repeat`.
#[derive(Default)]
struct Tally {
    kept: Option<(Judgement, Played)>,
    runs: u64,
    failed_runs: u64,
    took: Duration,
    report: Option<CaseReport>,
}

/// Returns the cases' reports in their listed order, and why the run ended early if it did.
pub async fn run_cases(
    session: &Session,
    plan: &Plan,
    watch: &impl Fn(Event),
) -> (Vec<CaseReport>, Option<String>) {
    let (options, client) = (&session.options, &session.client);
    // After a halt every case still gets its verdict, but none is repeated.
    let jobs = plan.cases.iter().enumerate().flat_map(|(index, case)| {
        (0..case.runs)
            .take_while(|turn| *turn == 0 || session.halted().is_none())
            .map(move |turn| (index, case, turn))
    });
    let runs = futures::stream::iter(jobs).map(|(index, case, turn)| async move {
        let began = Instant::now();
        (index, run_once(session, case, turn).await, began.elapsed())
    });
    let by_default = if plan.pace.is_some() { PACED_CONCURRENCY } else { UNPACED_CONCURRENCY };
    let mut runs = pin!(runs.buffer_unordered(options.concurrency.map_or(by_default, NonZeroUsize::get)));

    let mut tallies: Vec<_> = plan.cases.iter().map(|_| Tally::default()).collect();
    while let Some((index, (judgement, played), took)) = runs.next().await {
        let (case, tally) = (&plan.cases[index], &mut tallies[index]);
        tally.add(judgement, played, took);
        if tally.runs == case.runs
            && tally.kept.as_ref().is_some_and(|(_, played)| played.last_word.is_none())
        {
            tally.finish(session, case, watch);
        }
    }
    // Trouble in cleaning up says nothing about the cases.
    let halted = session.halted();
    if options.cleanup {
        cleanup::clean_up(session).await;
    }
    let last_words = plan.cases.iter().zip(&mut tallies).map(async |(case, tally)| {
        if let Some((judgement, played)) =
            tally.kept.as_mut().filter(|(judgement, _)| judgement.verdict != Verdict::Fail)
            && client.halt_reason().is_none()
            && let Some((errand, attempt)) = played.last_word.take()
        {
            let (resource, history) = (&client.suite.resources[&case.resource], &mut played.history);
            let sent = session.send(&mut history.exchanges, Purpose::Create(attempt), Some(resource), errand);
            if let Some(Err(Stop::Trouble(why))) = session.interrupted.run_until_cancelled(sent).await {
                history.stopped = Some(why);
            }
            *judgement = judged(session, case, history);
            tally.failed_runs += u64::from(judgement.verdict == Verdict::Fail);
        }
        tally.finish(session, case, watch);
    });
    join_all(last_words).await;

    let mut reports: Vec<_> = plan.cases.iter().zip(tallies).collect();
    reports.sort_by_key(|(case, _)| case.position);
    let halted = halted.or_else(|| session.halted().filter(|_| session.interrupted.is_cancelled()));
    (reports.into_iter().filter_map(|(_, tally)| tally.report).collect(), halted)
}

async fn run_once(session: &Session, case: &Case, turn: u64) -> (Judgement, Played) {
    let mut played = play(session, case, &case.script.steps, turn).await;
    let mut judgement = judged(session, case, &played.history);
    if case.script.is_generated && judgement.verdict == Verdict::Fail {
        played.history = Box::pin(shrink::shrink(session, case, played.history)).await;
        judgement = judged(session, case, &played.history);
    }
    (judgement, played)
}

fn judged(session: &Session, case: &Case, history: &History) -> Judgement {
    let judgement = judge(&case.terms, history);
    if session.options.strict { judgement.strict() } else { judgement }
}

impl Tally {
    fn add(&mut self, judgement: Judgement, played: Played, took: Duration) {
        self.runs += 1;
        self.failed_runs += u64::from(judgement.verdict == Verdict::Fail);
        self.took += took;
        let weight = |judgement: &Judgement| (judgement.verdict, !judgement.notes.is_empty());
        if self.kept.as_ref().is_none_or(|(kept, _)| weight(&judgement) > weight(kept)) {
            self.kept = Some((judgement, played));
        }
    }

    fn finish(&mut self, session: &Session, case: &Case, watch: &impl Fn(Event)) {
        let Some((judgement, Played { history, .. })) = self.kept.take() else { return };
        let options = &session.options;
        watch(Event::Finished(
            self.report.insert(CaseReport {
                name: case.name.clone(),
                judgement,
                baseline: None,
                resource: case.resource.to_string(),
                rule: case.rule.id.to_owned(),
                about: case.rule.about.to_owned(),
                clauses: case.clauses(),
                duration_ms: self.took.as_millis() as u64,
                runs: self.runs,
                failed_runs: self.failed_runs,
                rerun: session
                    .client
                    .secrets
                    .masked(format!("{} --seed {} --exact {}", options.rerun, options.seed, case.name)),
                terms: case.terms.clone(),
                history,
            }),
        ));
    }
}
