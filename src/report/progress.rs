//! What shows while a run is under way: a line for each case, and a bar or, in a log, a periodic estimate.

use std::collections::HashSet;
use std::io::{IsTerminal, Write};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::Verbosity;
use super::console::print;
use super::coverage::Mark;
use super::layout::{DIM, style};
use super::text::{count, line, millis};
use crate::model::CaseReport;

/// Often enough to show that a paced job is alive, and seldom enough not to fill its log.
const LOG_INTERVAL: Duration = Duration::from_secs(15);

/// A watch says how long it takes when it starts. Only a long one needs to show that the job is alive.
const WATCH_LOG_INTERVAL: Duration = Duration::from_secs(120);

/// The first moments are spent on connections, and say little of the pace.
const ESTIMATE_AFTER: Duration = Duration::from_secs(2);

pub struct Progress {
    verbosity: Verbosity,
    cases: usize,
    planned_requests: u64,
    per_minute: Option<u32>,
    started: Instant,
    bar: ProgressBar,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    cases_done: usize,
    logged_at: Duration,
    /// When the wait before the closing count ends, counted from the start.
    watch_ends: Option<Duration>,
    /// The trial that is under way behind the API, if one is.
    trial: String,
    /// Causes of inconclusive cases so far. One outage gets one line.
    reasons: HashSet<String>,
}

impl Progress {
    pub fn new(verbosity: Verbosity, cases: usize, planned_requests: u64, per_minute: Option<u32>) -> Self {
        let is_live = verbosity != Verbosity::Quiet && std::io::stderr().is_terminal();
        let bar = if is_live { ProgressBar::new(planned_requests) } else { ProgressBar::hidden() };
        let style = ProgressStyle::with_template("[{bar:20}] {wide_msg}").expect("the template is fixed");
        bar.set_style(style.progress_chars("=> "));
        let started = Instant::now();
        Self { verbosity, cases, planned_requests, per_minute, started, bar, state: Mutex::default() }
    }

    pub fn requests(&self, sent_so_far: u64) {
        let mut state = self.state.lock().expect("no panic holds this lock");
        let elapsed = self.started.elapsed();
        self.bar.set_position(sent_so_far);
        let (status, interval) = match state.watch_ends.filter(|ends| *ends > elapsed) {
            Some(ends) => (watch_status(ends - elapsed), WATCH_LOG_INTERVAL),
            None if !state.trial.is_empty() => (state.trial.clone(), LOG_INTERVAL),
            None => (self.status(state.cases_done, sent_so_far, elapsed), LOG_INTERVAL),
        };
        self.show(&mut state, status, interval);
    }

    /// A log gets the first trial of each resource at once, since that says how many there are.
    pub fn trial(&self, trial: &str) {
        let mut state = self.state.lock().expect("no panic holds this lock");
        let was_idle = std::mem::replace(&mut state.trial, line(trial, 200)).is_empty();
        if was_idle && !trial.is_empty() {
            self.show(&mut state, line(trial, 200), Duration::ZERO);
        }
    }

    /// May be called once, or as the time runs down.
    pub fn watching(&self, left: Duration) {
        let mut state = self.state.lock().expect("no panic holds this lock");
        let is_start = state.watch_ends.replace(self.started.elapsed() + left).is_none();
        if !left.is_zero() {
            self.show(
                &mut state,
                watch_status(left),
                if is_start { Duration::ZERO } else { WATCH_LOG_INTERVAL },
            );
        }
    }

    /// In the bar or else, if the log has had no line for `interval`, in the log.
    fn show(&self, state: &mut State, status: String, interval: Duration) {
        let elapsed = self.started.elapsed();
        if !self.bar.is_hidden() {
            self.bar.set_message(status);
        } else if self.verbosity != Verbosity::Quiet && elapsed >= state.logged_at + interval {
            state.logged_at = elapsed;
            let _ = writeln!(std::io::stderr(), "running: {status}");
        }
    }

    pub fn case_done(&self, case: &CaseReport) {
        let mut state = self.state.lock().expect("no panic holds this lock");
        state.cases_done += 1;
        let mark = Mark::of(case);
        let reason = case.judgement.reason.clone().unwrap_or_default();
        let is_repeat = mark == Mark::Inconclusive && !state.reasons.insert(reason);
        if self.verbosity == Verbosity::Quiet || (is_repeat && self.verbosity == Verbosity::Normal) {
            return;
        }
        let (style, name, time) = (style(mark), line(&case.name, 200), millis(case.duration_ms));
        let text = format!("{style}{:>12}{style:#} {name} {DIM}({time}){DIM:#}\n", mark.name());
        self.bar.suspend(|| print(&text));
    }

    fn status(&self, cases_done: usize, sent: u64, elapsed: Duration) -> String {
        let planned = self.planned_requests.max(sent);
        let mut status = format!("{cases_done}/{}, {sent}/{planned} requests", count(self.cases, "case"));
        let left = (planned - sent) as f64;
        let paced = self.per_minute.map(|rate| left * 60.0 / f64::from(rate.max(1)));
        let observed =
            (sent > 0 && elapsed >= ESTIMATE_AFTER).then(|| left * elapsed.as_secs_f64() / sent as f64);
        // The pace is a floor; a slow server takes longer still.
        let seconds = paced.into_iter().chain(observed).fold(0.0, f64::max).ceil();
        status.extend(self.per_minute.map(|rate| format!(" at {rate}/min")));
        match seconds as u64 {
            0 => status,
            seconds @ ..120 => format!("{status}, about {seconds} s left"),
            seconds => format!("{status}, about {} min left", seconds.div_ceil(60)),
        }
    }
}

fn watch_status(left: Duration) -> String {
    format!("watching for late payouts and records, {} s left (--watch)", left.as_secs_f64().ceil())
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_is_the_pace_or_the_servers_own_speed_if_that_is_slower() {
        let progress = Progress::new(Verbosity::Quiet, 40, 300, Some(200));
        let status = |sent, seconds| progress.status(9, sent, Duration::from_secs(seconds));
        assert_eq!(status(100, 1), "9/40 cases, 100/300 requests at 200/min, about 60 s left");
        assert_eq!(status(100, 100), "9/40 cases, 100/300 requests at 200/min, about 4 min left");
        assert_eq!(status(310, 100), "9/40 cases, 310/310 requests at 200/min");
    }

    #[test]
    fn a_log_gets_one_line_for_a_watch() {
        let mut progress = Progress::new(Verbosity::Normal, 1, 9, None);
        progress.bar = ProgressBar::hidden();
        let logged_at = || progress.state.lock().unwrap().logged_at;
        progress.watching(Duration::from_secs(30));
        let first = logged_at();
        progress.requests(9);
        progress.watching(Duration::from_secs(29));
        assert!(!first.is_zero() && logged_at() == first);
    }
}
