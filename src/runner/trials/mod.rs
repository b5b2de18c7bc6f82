//! Plays the rules that need the backend within reach: learns a write's steps, then makes a fault at each in turn.

mod caller;
mod counts;
mod inject;
mod lab;
mod learn;
mod recover;
mod series;

use std::time::Duration;

use crate::backend::Link;
use crate::client::Stop;
use crate::model::{Aim, Happening, History, Purpose};
use crate::rules::failures::FailureRule;
pub use caller::Caller;
pub use lab::Lab;
pub use learn::SAMPLES;
use learn::{Lesson, learn_plain_write};
use series::Series;

/// A backend that takes longer than this to start is restarted only where a crash leaves something behind.
const SLOW_START: Duration = Duration::from_secs(3);

/// A case whose trials have been made. Payouts may still come.
pub struct Explored {
    pub history: History,
    pub took: Duration,
    /// For each trial, the number by which the lab knows its record.
    markers: Vec<usize>,
    link: Link,
}

/// Plays the cases of one resource, and returns them in the order in which they were given.
pub async fn explore(
    lab: &Lab<'_>,
    mut cases: Vec<(FailureRule, Caller<'_>)>,
    on_trial: &dyn Fn(Aim, usize, usize),
    watch: impl Future<Output = Result<(), Stop>>,
) -> Vec<Explored> {
    let client = lab.client;
    let lesson = match client.unless_abandoned(learn_plain_write(lab, &mut cases[0].1)).await {
        Ok(lesson) => lesson,
        Err(stop) => {
            let stop = lab.with_last_lines(stop);
            return cases.into_iter().map(|(_, caller)| Explored::nothing(caller, stop.clone())).collect();
        }
    };
    let is_slow = lab.backend.processes.start_time() > SLOW_START;
    let rules: Vec<_> = cases.iter().map(|(rule, _)| *rule).collect();
    let start = |(rule, caller)| Series::new(lab, &lesson, caller, plan(lab, &lesson, rule, is_slow));
    let mut all: Vec<_> = cases.into_iter().map(start).collect();
    let total = all.iter().map(|series| series.exploration.planned.len()).sum();
    let made = std::cell::Cell::new(0);
    let on_trial = |aim| on_trial(aim, made.replace(made.get() + 1) + 1, total);

    // The replay after a restart can use the restarts of the crashes, so a slow backend is spared one.
    let restart = rules.iter().position(|rule| *rule == FailureRule::Restart);
    let crash = rules.iter().position(|rule| *rule == FailureRule::Crash);
    let replay_after = crash.filter(|_| is_slow).or(restart);
    let mut endings = vec![Ok(()); all.len()];
    if let Some(restart) = restart {
        on_trial(Aim::default());
        endings[restart] = client.unless_abandoned(all[restart].write_before_restart()).await;
    }
    let starts = lab.backend.processes.starts();
    for place in 0..all.len() {
        if Some(place) != restart {
            endings[place] = client.unless_abandoned(all[place].make_trials(&on_trial)).await;
        }
        if let Some(restart) =
            restart.filter(|restart| Some(place) == replay_after && endings[*restart].is_ok())
        {
            endings[restart] = client.unless_abandoned(all[restart].replay_after_restart(starts)).await;
        }
        lab.give_turn(None);
    }
    if lesson.has_unnamed_payouts() {
        let left_unpaid = all.iter_mut().map(Series::count_unpaid).sum();
        all.iter_mut().for_each(|series| series.exploration.left_unpaid = left_unpaid);
    }
    let last = restart.filter(|_| replay_after == Some(all.len() - 1)).unwrap_or(all.len() - 1);
    if endings[last].is_ok() {
        endings[last] = client.unless_abandoned(all[last].leave(watch)).await;
    }
    all.into_iter().zip(endings).map(|(series, ending)| series.finish(ending)).collect()
}

fn plan(lab: &Lab, lesson: &Lesson, rule: FailureRule, is_slow: bool) -> Vec<Aim> {
    match lab.backend.setup.only {
        Some(only) => rule.aims(&lesson.plain, false).into_iter().filter(|aim| *aim == only).collect(),
        None => rule.aims(&lesson.plain, is_slow),
    }
}

impl Series<'_> {
    async fn write_before_restart(&mut self) -> Result<(), Stop> {
        let place = self.begin(Aim::default()).await?;
        self.write_plainly(place).await?;
        self.turn = None;
        Ok(())
    }

    /// `starts` is how often the backend had been started when the write had finished.
    async fn replay_after_restart(&mut self, starts: usize) -> Result<(), Stop> {
        self.note(0, Happening::Landed);
        if self.lab.backend.processes.starts() == starts {
            self.exploration.trials[0].output = self.lab.kill().await?;
            self.lab.start().await?;
        }
        self.note(0, Happening::Started);
        self.take_turn(0).await?;
        self.restart_recovery_clocks();
        self.retry_briefly(0).await?;
        self.finish_recoveries().await?;
        self.wait_for_worker(0).await?;
        self.keep_calls();
        Ok(())
    }

    /// Leaves the backend running for the cases that follow. Where nothing but its time ties an effect to a
    /// record, the watch comes now: the next case's writes would hide a late one.
    async fn leave(&mut self, watch: impl Future<Output = Result<(), Stop>>) -> Result<(), Stop> {
        self.revive().await?;
        let Self { lab, lesson, .. } = *self;
        if lesson.has_unnamed_payouts() {
            let marker = lab.new_marker(None);
            lab.give_turn(Some(marker));
            let watched = watch.await;
            lab.give_turn(None);
            self.exploration.late_calls =
                lab.provider_calls(&lesson.link).remove(&marker).unwrap_or_default();
            return watched;
        }
        if lesson.plain.payouts.is_empty() && !lesson.counters.is_empty() {
            self.watch_counts(watch).await?;
        }
        Ok(())
    }

    fn count_unpaid(&mut self) -> usize {
        self.read_provider();
        (0..self.subjects.len()).filter(|place| self.view(*place).may_still_be_paid()).count()
    }

    fn finish(self, mut ending: Result<(), Stop>) -> Explored {
        if let Some(only) = self.lab.backend.setup.only.filter(|_| self.exploration.planned.is_empty()) {
            let steps = self.lesson.plain.steps_for(only).len();
            ending =
                Err(Stop::Trouble(format!("--trial {only} fits none of the {steps} steps that were seen")));
        }
        let times = self
            .caller
            .exchanges()
            .iter()
            .filter(|it| matches!(it.purpose, Purpose::Create(_)))
            .map(|it| it.ended_us);
        let took = Duration::from_micros(times.clone().max().unwrap_or(0) - times.min().unwrap_or(0));
        let history =
            History { backend: Some(Box::new(self.exploration)), ..self.caller.into_history(ending) };
        let markers = self.subjects.iter().map(|subject| subject.marker).collect();
        Explored { history, took, markers, link: self.lesson.link.clone() }
    }
}

impl Explored {
    /// A case that stopped before its first trial.
    pub fn nothing(caller: Caller, stop: Stop) -> Self {
        let history = History { backend: Some(Box::default()), ..caller.into_history(Err(stop)) };
        Self { history, took: Duration::ZERO, markers: Vec::new(), link: Link::default() }
    }

    /// Gives each trial the provider's calls for its record, those that came late included.
    pub fn close(mut self, lab: Option<&Lab>) -> History {
        let mut calls = lab.map(|lab| lab.provider_calls(&self.link)).unwrap_or_default();
        if let Some(exploration) = &mut self.history.backend {
            for (trial, marker) in exploration.trials.iter_mut().zip(&self.markers) {
                trial.provider_calls = calls.remove(marker).unwrap_or_default();
            }
            let unused = lab.into_iter().flat_map(|lab| lab.backend.unused());
            exploration.silent_taps =
                unused.filter(|it| it.counting.is_none()).map(|tap| tap.name.clone()).collect();
        }
        self.history
    }
}
