//! A run with the backend within reach: starts it, plays the failure cases before all others, and ends it.
//!
//! They come first because they need a quiet backend to learn from, and so that no other case's count sees their writes.

use std::cell::Cell;
use std::time::{Duration, Instant};

use indexmap::{IndexMap, IndexSet};

use super::closing::wait_out;
use super::outcomes::{judged, report_of, rerun};
use super::session::Session;
use super::trials::{Caller, Explored, Lab, explore};
use super::{Case, Event, Options, Plan};
use crate::backend::Backend;
use crate::client::Stop;
use crate::judge::failures::{limits, no_traffic};
use crate::model::{CaseReport, Exploration, History, Judgement, Kind, Profile, Purpose, Verdict};

/// Opens the relays and starts the processes. If that fails, the run is halted.
pub async fn start(session: &Session) {
    let (Some(setup), client) = (&session.options.backend, &session.client) else { return };
    let origin = Instant::now() - client.clock();
    let started = client.unless_halted(async {
        let open = || Backend::open(setup.clone(), &client.connection, &client.secrets, origin);
        let backend = session.backend.get_or_try_init(open).await?;
        if setup.is_started() {
            backend.processes.check_nothing_answers().await?;
            backend.processes.start(&client.secrets).await?;
        }
        anyhow::Ok(())
    });
    if let Ok(Err(error)) = started.await {
        client.halt(format!("{error:#}"));
    }
}

/// Ends the processes. Says what became of one that had ended by itself.
pub async fn stop(session: &Session) -> Option<String> {
    let processes = &session.backend.get()?.processes;
    let exit = processes.exit();
    let output = processes.end(&session.client.secrets).await;
    exit.map(|how| format!("the backend died: {how}. Its last lines:\n{output}"))
}

/// The failure cases of a run, played and not yet judged.
#[derive(Default)]
pub struct FailureCases<'a> {
    lab: Option<Lab<'a>>,
    runs: Vec<(&'a Case, Explored)>,
    watch_began_us: u64,
}

pub async fn play<'a>(session: &'a Session, plan: &'a Plan, watcher: &impl Fn(Event)) -> FailureCases<'a> {
    let lab = session.backend.get().map(|backend| Lab::new(backend, &session.client));
    let cases: Vec<_> = plan.cases.iter().filter_map(|case| Some((case.script.failure?, case))).collect();
    let (mut runs, mut watch_began_us) = (Vec::new(), 0);
    for resource in session.client.suite.resources.keys() {
        let its_cases: Vec<_> = cases.iter().filter(|(_, case)| case.resource == *resource).collect();
        let Some((_, first)) = its_cases.first() else { continue };
        for run in (0..first.runs).take_while(|run| *run == 0 || session.halted().is_none()) {
            let callers = its_cases.iter().map(|(rule, case)| (*rule, Caller::new(session, case, run)));
            let own_watch_began_us = Cell::new(None);
            let explored = match &lab {
                Some(lab) => {
                    let on_trial = |aim, number, of| {
                        watcher(Event::Trial(&format!("{resource}: trial {number} of {of}, {aim}")))
                    };
                    let watch = async {
                        own_watch_began_us.set(Some(session.now_us()));
                        wait_out(session, session.options.watch(), watcher).await
                    };
                    Box::pin(explore(lab, callers.collect(), &on_trial, watch)).await
                }
                None => {
                    callers.map(|(_, caller)| Explored::nothing(caller, session.client.halt(""))).collect()
                }
            };
            watch_began_us = own_watch_began_us.get().unwrap_or(session.now_us());
            runs.extend(its_cases.iter().map(|(_, case)| *case).zip(explored));
            watcher(Event::Trial(""));
        }
    }
    if !runs.is_empty() {
        session.books.discard();
    }
    FailureCases { lab, runs, watch_began_us }
}

impl FailureCases<'_> {
    /// Waits for what is left of the watch, which the other cases have usually used up. Says how long payouts
    /// were watched for, if any were.
    pub async fn watch(&mut self, session: &Session, watcher: &impl Fn(Event)) -> Option<Duration> {
        let explorations = self.runs.iter().filter_map(|(_, run)| run.history.backend.as_deref());
        let is_counted = explorations.clone().any(|it| !it.late_rises.is_empty());
        let watch = session.options.watch();
        if explorations.clone().all(|it| it.plain.payouts.is_empty()) {
            return is_counted.then_some(watch);
        }
        let waited =
            wait_out(session, watch.saturating_sub(session.since(self.watch_began_us)), watcher).await;
        if let Err(Stop::Trouble(why)) = &waited {
            for (_, run) in &mut self.runs {
                run.history.stopped.get_or_insert(why.clone());
            }
        }
        waited.ok().map(|()| watch)
    }

    /// One report for each case. Of a repeated case, the first run with the heaviest verdict is kept.
    pub fn reports(self, session: &Session, watcher: &impl Fn(Event)) -> Vec<CaseReport> {
        let mut reports = IndexMap::<&str, CaseReport>::new();
        let all: Vec<_> = self.runs.iter().map(|(case, _)| *case).collect();
        for (case, run) in self.runs {
            let (took, history) = (run.took, run.close(self.lab.as_ref()));
            let judgement = judged(session, &case.terms, &history, None);
            add_second_payouts(session, &history, &judgement);
            let mut report = CaseReport {
                duration_ms: took.as_millis() as u64,
                ..report_of(session, case, judgement, history)
            };
            match report.breaches_to_show().first().map(|breach| report.history.trial_of(breach)) {
                Some(Some(trial)) => report.rerun += &format!(" --trial {}", trial.aim),
                // It showed in the watch, so any trial of the resource may have caused it.
                Some(None) => {
                    let same = all.iter().filter(|other| other.resource == case.resource);
                    let names: IndexSet<_> = same.map(|other| other.name.as_str().into()).collect();
                    report.rerun = rerun(session, &Vec::from_iter(names));
                }
                None => {}
            }
            if let Some(kept) = reports.swap_remove(case.name.as_str()) {
                let (runs, failed_runs) = (kept.runs + 1, kept.failed_runs + report.failed_runs);
                let duration_ms = kept.duration_ms + report.duration_ms;
                let heavier = if report.judgement.verdict > kept.judgement.verdict { report } else { kept };
                report = CaseReport { runs, failed_runs, duration_ms, ..heavier };
            }
            reports.insert(&case.name, report);
        }
        reports.into_values().inspect(|report| watcher(Event::Finished(report))).collect()
    }
}

/// The ledger has only the answers to go by, and they hide a second payout.
fn add_second_payouts(session: &Session, history: &History, judgement: &Judgement) {
    for breach in judgement.breaches.iter().filter(|breach| breach.kind == Kind::SecondPayout) {
        let first = breach.exchanges.first().map(|number| &history.exchanges[number - 1].purpose);
        if let Some(Purpose::Create(attempt)) = first {
            session.ledger.add_surplus(attempt.amount.unwrap_or_default());
        }
    }
}

/// What the run has not tested behind the API, each in a sentence that says how to test it.
pub fn untested(session: &Session, cases: &[CaseReport]) -> Vec<String> {
    let mut lines = Vec::from_iter(out_of_reach(&session.options).map(str::to_owned));
    if let Some(backend) = session.backend.get().filter(|_| session.client.requests() > 0) {
        lines.extend(backend.unused().map(|dependency| no_traffic(&dependency.name)));
    }
    let played = cases.iter().filter(|case| case.judgement.verdict != Verdict::Skipped);
    for line in
        played.filter_map(|case| case.history.backend.as_deref()).flat_map(|it: &Exploration| limits(it))
    {
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
    lines
}

fn out_of_reach(options: &Options) -> Option<&'static str> {
    let reach = options.reach();
    Some(match (reach.can_kill, reach.has_relays) {
        (false, false) => "crashes were not tested; add --start, with --tap and --provider",
        _ if options.profile == Profile::Smoke => "crashes were not tested; use the standard profile",
        (true, false) => {
            "crashes in mid-request and failing dependencies were not tested; add --tap or --provider"
        }
        (false, true) => "crashes and restarts were not tested; add --start",
        (true, true) => return None,
    })
}
