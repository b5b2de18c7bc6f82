//! Runs the cases side by side, as often as asked, and gives each its verdict once all its evidence is in.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use futures::future::join_all;

use super::closing::{self, Closed};
use super::player::Player;
use super::session::Session;
use super::{Case, Event, Plan, shrink};
use crate::judge::effects::{self, Effects};
use crate::judge::judge_with_effects;
use crate::model::{CLOSING_RULE, CaseReport, History, Judgement, Occasion, Terms, Topic, Verdict};

/// The runs of one case so far. Only the weightiest is kept, so that memory does not grow with `--repeat`.
#[derive(Default)]
struct Runs<'a> {
    kept: Option<(Judgement, Player<'a>)>,
    runs: u64,
    failed_runs: u64,
    took: Duration,
    report: Option<CaseReport>,
}

/// Returns the cases' reports, and how long after the last retry their effects were counted.
pub async fn run_cases(
    session: &Session,
    plan: &Plan,
    watcher: &impl Fn(Event),
) -> (Vec<CaseReport>, Option<Duration>) {
    let mut all: Vec<_> = plan.cases.iter().map(|_| Runs::default()).collect();
    let watch_began_us = play_cases(session, plan, &mut all, watcher).await;

    let waiting = all.iter_mut().filter_map(|runs| runs.kept.as_mut());
    let late_steps = join_all(waiting.map(|(_, player)| Box::pin(player.play_late_steps())));
    let closed = closing::close(session, watch_began_us, late_steps, watcher).await;
    closing::experiment(session, async |name| {
        if let Some(case) = plan.cases.iter().find(|case| *case.name == *name) {
            Box::pin(Player::new(session, case, &case.script.steps, case.runs).play(Occasion::Alone(name)))
                .await;
        }
    })
    .await;

    let mut effects = session.books.ask(effects::by_case);
    effects.values().for_each(|effects| session.ledger.add_surplus(effects.surplus));
    for (case, runs) in plan.cases.iter().zip(&mut all) {
        runs.finish(session, &closed, effects.swap_remove(case.name.as_str()).as_ref(), watcher);
    }
    let mut reports: Vec<_> = all.into_iter().filter_map(|runs| runs.report).collect();
    for (name, effects) in effects {
        reports.extend(
            closing_case(session, plan, &closed, &name, &effects)
                .inspect(|case| watcher(Event::Finished(case))),
        );
    }
    (reports, closed.watched)
}

/// Plays all but the failure cases, which have been played before. Returns when the watch began: at the end of
/// the last case whose effects are counted, or that has late steps.
async fn play_cases<'a>(
    session: &'a Session,
    plan: &'a Plan,
    all: &mut [Runs<'a>],
    watcher: &impl Fn(Event),
) -> u64 {
    let side_by_side = |cases: Vec<(usize, &'a Case)>| {
        // After a halt every case still gets its verdict, but none is repeated.
        let runs = cases.into_iter().flat_map(move |(index, case)| {
            let runs = (0..case.runs).take_while(|run| *run == 0 || session.halted().is_none());
            runs.map(move |run| async move { (index, play_run(session, case, run).await) })
        });
        futures::stream::iter(runs).buffer_unordered(session.options.cases_at_once(plan.pace))
    };
    // Under a pace, cases that take turns would get only one share of it each time, and so end last.
    let cases = plan.cases.iter().enumerate().filter(|(_, case)| case.script.failure.is_none());
    let (first, rest) = cases.partition(|(_, case)| plan.pace.is_some() && case.queue.is_some());
    let mut played = pin!(side_by_side(first).chain(side_by_side(rest)));
    let mut watch_began_us = 0;
    while let Some((index, (judgement, player, took))) = played.next().await {
        if player.case.is_counted || player.has_late_steps() {
            watch_began_us = session.now_us();
        }
        let runs = &mut all[index];
        runs.add(judgement, player, took);
        if runs.runs == plan.cases[index].runs && !runs.awaits_the_end() {
            runs.finish(session, &Closed::default(), None, watcher);
        }
    }
    watch_began_us
}

async fn play_run<'a>(session: &'a Session, case: &'a Case, run: u64) -> (Judgement, Player<'a>, Duration) {
    let began = Instant::now();
    let mut player = Player::new(session, case, &case.script.steps, run);
    player.play(Occasion::Turn(case.name.as_str().into())).await;
    let (took, mut judgement) = (began.elapsed(), so_far(&player));
    if case.script.is_generated && judgement.verdict == Verdict::Fail {
        player = Box::pin(shrink::shrink(player)).await;
        judgement = so_far(&player);
    }
    (judgement, player, took)
}

/// The verdict on the answers, before the count and the late steps have had their say.
fn so_far(player: &Player) -> Judgement {
    let mut judgement = judged(player.session, player.terms(), &player.history, Some(&Effects::default()));
    if player.has_late_steps() && judgement.verdict == Verdict::Inconclusive {
        let history = History { steps_done: player.history.plan.len(), ..player.history.clone() };
        judgement = judged(player.session, player.terms(), &history, Some(&Effects::default()));
    }
    judgement
}

pub fn judged(session: &Session, terms: &Terms, history: &History, effects: Option<&Effects>) -> Judgement {
    let judgement = judge_with_effects(terms, history, effects);
    if session.options.strict { judgement.strict() } else { judgement }
}

impl<'a> Runs<'a> {
    fn add(&mut self, judgement: Judgement, player: Player<'a>, took: Duration) {
        self.runs += 1;
        self.failed_runs += u64::from(judgement.verdict == Verdict::Fail);
        self.took += took;
        let weight = |judgement: &Judgement| (judgement.verdict, !judgement.notes.is_empty());
        if self.kept.as_ref().is_none_or(|(kept, _)| weight(&judgement) > weight(kept)) {
            self.kept = Some((judgement, player));
        }
    }

    /// Whether the rest of the run can still change the verdict.
    fn awaits_the_end(&mut self) -> bool {
        self.kept.as_mut().is_some_and(|(_, player)| {
            player.case.is_counted || player.has_late_steps() || player.compare_with_others()
        })
    }

    fn finish(
        &mut self,
        session: &Session,
        closed: &Closed,
        effects: Option<&Effects>,
        watcher: &impl Fn(Event),
    ) {
        let Some((_, mut player)) = self.kept.take() else { return };
        player.compare_with_others();
        let Player { case, mut history, turn, .. } = player;
        let mut books = Vec::from_iter(turn.iter().flat_map(|turn| turn.books(session)));
        books.sort_unstable();
        history
            .exchanges
            .extend(books.into_iter().filter_map(|book| closed.logs.get(book)).flatten().cloned());
        if case.is_counted && closed.watched.is_none() && history.skipped.is_none() {
            history.stopped = history.stopped.or(session.client.halt_reason().cloned());
        }
        let judgement = judged(session, &case.terms, &history, effects);
        let report = CaseReport {
            duration_ms: self.took.as_millis() as u64,
            runs: self.runs,
            failed_runs: if judgement.verdict == Verdict::Fail { self.failed_runs.max(1) } else { 0 },
            ..report_of(session, case, judgement, history)
        };
        watcher(Event::Finished(self.report.insert(report)));
    }
}

pub fn report_of(session: &Session, case: &Case, judgement: Judgement, history: History) -> CaseReport {
    let mut rerun = rerun(session, &[case.name.as_str().into()]);
    let mut evidence = judgement.breaches.iter().flat_map(|breach| &breach.exchanges);
    // Alone, a case that counts nothing has no watch, so its own waits must be as long.
    if !case.is_counted && evidence.any(|number| history.is_late(&history.exchanges[number - 1])) {
        rerun += &format!(" --settle {}ms", case.terms.watch_ms);
    }
    CaseReport {
        name: case.name.clone(),
        failed_runs: u64::from(judgement.verdict == Verdict::Fail),
        judgement,
        baseline: None,
        resource: case.resource.to_string(),
        rule: case.rule.id.to_owned(),
        about: case.rule.about.to_owned(),
        clauses: case.clauses(),
        duration_ms: 0,
        runs: 1,
        rerun,
        terms: case.terms.clone(),
        history,
    }
}

pub fn rerun(session: &Session, cases: &[Arc<str>]) -> String {
    let options = &session.options;
    session.client.secrets.masked(format!(
        "{} --seed {} --exact {}",
        options.rerun,
        options.seed,
        cases.join(" ")
    ))
}

/// The case that takes a breach which the evidence lays at no other's door.
fn closing_case(
    session: &Session,
    plan: &Plan,
    closed: &Closed,
    name: &str,
    effects: &Effects,
) -> Option<CaseReport> {
    let candidate = plan
        .cases
        .iter()
        .find(|case| effects.candidates.first().is_some_and(|first| **first == *case.name))?;
    let terms = Terms { checks: vec![Topic::Effect], ..candidate.terms.clone() };
    let is_shared = |book: &usize| session.books.ask(|count| count.books[*book].shared);
    let logs = closed.logs.iter().enumerate().filter(|(book, _)| is_shared(book)).flat_map(|(_, log)| log);
    let history = History { exchanges: logs.cloned().collect(), ..History::default() };
    Some(CaseReport {
        name: name.to_owned(),
        rule: CLOSING_RULE.to_owned(),
        about: "Count the effects of all the cases once the watch has ended.".to_owned(),
        clauses: terms.clauses.get(&Topic::Effect).into_iter().cloned().collect(),
        rerun: rerun(session, &effects.candidates),
        terms: terms.clone(),
        ..report_of(session, candidate, judged(session, &terms, &history, Some(effects)), history)
    })
}
