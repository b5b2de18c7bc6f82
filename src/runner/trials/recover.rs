//! After a fault: retries as a careful client would, until the judge has what it needs.

use std::collections::HashSet;
use std::time::Duration;

use super::caller::Caller;
use super::lab::GLANCE;
use super::series::{Series, Subject};
use crate::client::Stop;
use crate::judge::failures::{COMPLETES, ONE_EFFECT, Standing, TrialView};
use crate::model::Happening;

/// The pause after the first retry. Each one after is twice as long, up to a part of the recovery time.
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const PAUSES_IN_RECOVERY: u32 = 8;

/// How long a record is retried before the next trial may begin.
const BRIEFLY: Duration = Duration::from_millis(70);

/// How often a backend may exit after one fault, and each time get the whole recovery time again.
const EXCUSED_REVIVALS: usize = 2;

pub struct Recoveries {
    /// One of them ended in a breach that only the end of the recovery time could show.
    pub took_recovery_time: bool,
}

impl<'a> Series<'a> {
    pub fn view(&self, place: usize) -> TrialView<'_> {
        TrialView {
            exploration: &self.exploration,
            trial: &self.exploration.trials[place],
            exchanges: self.caller.exchanges(),
            statuses: self.caller.statuses(),
        }
    }

    fn is_waiting(&self, place: usize) -> bool {
        self.view(place).standing() == Standing::Unfinished
    }

    /// Any fault may delay any record that is still recovering, so each gets the whole recovery time after the last.
    pub fn restart_recovery_clocks(&mut self) {
        for trial in self.exploration.trials.iter_mut().filter(|trial| !trial.is_finished) {
            trial.calm_from_us = self.lab.now_us();
        }
    }

    /// Most records recover at the first retry. One that waits for a lease or a sweep is left for later.
    pub async fn retry_briefly(&mut self, place: usize) -> Result<(), Stop> {
        self.attend(place).await?;
        let began_us = self.lab.now_us();
        while self.is_waiting(place) && self.lab.since(began_us) < BRIEFLY + self.lesson.span * 2 {
            self.lab.client.sleep(GLANCE).await?;
            self.attend(place).await?;
        }
        Ok(())
    }

    /// Retries every record that is still recovering, side by side, until each has recovered or is overdue.
    pub async fn finish_recoveries(&mut self) -> Result<Recoveries, Stop> {
        let mut waited_for = HashSet::new();
        loop {
            // One record's id can show that a payout was not another's, which then has to be waited for again.
            self.read_new_provider_writes();
            let waiting: Vec<_> = (0..self.subjects.len()).filter(|place| self.is_waiting(*place)).collect();
            if waiting.is_empty() {
                break;
            }
            for place in waiting {
                waited_for.insert(place);
                self.attend(place).await?;
            }
            self.lab.client.sleep(GLANCE * 2).await?;
        }
        self.keep_calls();
        self.exploration.trials.iter_mut().for_each(|trial| trial.is_finished = true);
        let is_advisory = |clause: &str| clause == COMPLETES && self.exploration.completion_is_advisory;
        let took_recovery_time = waited_for.into_iter().any(|place| match self.view(place).standing() {
            Standing::Breached(finding) => finding.clause != ONE_EFFECT && !is_advisory(&finding.clause),
            Standing::Unclear(_) => true,
            _ => false,
        });
        Ok(Recoveries { took_recovery_time })
    }

    /// Does whatever is due for one trial.
    async fn attend(&mut self, place: usize) -> Result<(), Stop> {
        self.read_new_provider_writes();
        if self.lab.now_us() >= self.subjects[place].next_retry_us {
            self.retry(place).await?;
        }
        let is_finished = !self.is_waiting(place);
        let trial = &mut self.exploration.trials[place];
        trial.is_finished = is_finished;
        Ok(())
    }

    async fn retry(&mut self, place: usize) -> Result<(), Stop> {
        let Subject { record, marker, .. } = self.subjects[place];
        let began_us = self.lab.now_us();
        if self.turn != Some(place) {
            self.take_turn(place).await?;
        }
        let draft = self.supervised(async |caller| caller.draft_retry(record).await).await?;
        let sent = self.caller.send(draft).await?;
        self.lab.mark_id(marker, sent.id());
        let (shows_unpaid, has_answer) = (sent.shows_unpaid(), sent.has_answer());
        let number = self.caller.log(sent);
        let trial = &mut self.exploration.trials[place];
        trial.retries.push(number);
        trial.shown_unpaid = trial.shown_unpaid.or(shows_unpaid.then_some(number));

        let has_waited = trial.retries.len() > 2;
        let deadline_us = trial.calm_from_us + self.exploration.recovery_ms * 1000;
        let is_overdue = began_us >= deadline_us;
        // A backend that gives no answer may be exiting, and a count may be read through it.
        if has_answer || is_overdue {
            self.read_counts(place).await?;
        }
        self.read_provider();
        if (has_waited || is_overdue) && self.view(place).is_accepted_and_unpaid() {
            // A replay may repeat the first answer, whatever has become of the payment since.
            self.exploration.trials[place].shown_unpaid = self.caller.read_whether_unpaid(record).await?;
        }
        if self.view(place).needs_controls() && (is_overdue || !self.subjects[place].has_had_control) {
            self.send_controls(place, is_overdue).await?;
        }
        self.exploration.trials[place].watched_until_us = began_us;
        if self.view(place).standing() != Standing::Sound && self.exploration.trials[place].output.is_empty()
        {
            self.exploration.trials[place].output =
                self.lab.backend.processes.last_lines(&self.lab.client.secrets);
        }
        self.subjects[place].next_retry_us = self.next_retry_us(place, deadline_us);
        Ok(())
    }

    fn next_retry_us(&self, place: usize, deadline_us: u64) -> u64 {
        let doublings = (self.exploration.trials[place].retries.len() - 1).min(20);
        let mut pause =
            (FIRST_PAUSE * (1 << doublings)).min(self.lab.backend.setup.recovery / PAUSES_IN_RECOVERY);
        if self.view(place).is_accepted_and_unpaid() {
            pause = pause.max(self.lesson.span * 2);
        }
        let now_us = self.lab.now_us();
        (now_us + pause.as_micros() as u64).min(deadline_us.max(now_us))
    }

    /// An error that lasts may be stored under the key, or be what the backend now answers to everything.
    async fn send_controls(&mut self, place: usize, is_overdue: bool) -> Result<(), Stop> {
        self.subjects[place].has_had_control = true;
        let (number, succeeded) = self.send_control().await?;
        if succeeded || is_overdue {
            self.exploration.trials[place].controls = vec![number];
        }
        if !succeeded && is_overdue && self.lab.backend.setup.is_started() {
            self.exploration.trials[place].output = self.lab.kill().await?;
            self.lab.start().await?;
            let (number, _) = self.send_control().await?;
            self.exploration.trials[place].controls.push(number);
        }
        self.take_turn(place).await
    }

    async fn send_control(&mut self) -> Result<(usize, bool), Stop> {
        let (record, key) = self.supervised(Caller::new_record).await?;
        let marker = self.lab.new_marker(key.as_deref());
        self.keep_calls();
        self.turn = None;
        self.lab.give_turn(Some(marker));
        let draft = self.caller.draft(record).await?;
        let sent = self.caller.send(draft).await?;
        self.lab.mark_id(marker, sent.id());
        let succeeded = sent.succeeded();
        let number = self.caller.log(sent);
        if succeeded {
            self.wait_for_effect(marker).await?;
        }
        Ok((number, succeeded))
    }

    /// Starts a backend again that has ended by itself, as its supervisor would.
    pub async fn revive(&mut self) -> Result<(), Stop> {
        if self.lab.backend.processes.exit().is_none() {
            return Ok(());
        }
        let last = self.subjects.len().checked_sub(1);
        last.inspect(|last| self.note(*last, Happening::Exited));
        let output = self.lab.kill().await?;
        self.lab.start().await?;
        if let Some(last) = last {
            self.note(last, Happening::Started);
            self.exploration.trials[last].output = output;
        }
        // One that keeps dying must not keep its records from ever being overdue.
        self.revivals += 1;
        if self.revivals <= EXCUSED_REVIVALS {
            self.restart_recovery_clocks();
        }
        Ok(())
    }

    /// Does work that retries by itself, and so would keep trying a closed port if the backend exited meanwhile.
    pub async fn supervised<T>(
        &mut self,
        work: impl AsyncFn(&mut Caller<'a>) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let lab = self.lab;
        for _ in 0..EXCUSED_REVIVALS {
            self.revive().await?;
            let exit = lab.wait_until(Duration::MAX, || lab.backend.processes.exit().is_some());
            tokio::select! {
                biased;
                done = work(&mut self.caller) => return done,
                exited = exit => exited?,
            };
        }
        self.revive().await?;
        work(&mut self.caller).await
    }

    fn read_new_provider_writes(&mut self) {
        if self.lab.provider_writes() != self.provider_writes_read {
            self.read_provider();
        }
    }

    pub fn read_provider(&mut self) {
        self.provider_writes_read = self.lab.provider_writes();
        let mut calls = self.lab.provider_calls(&self.lesson.link);
        for (trial, subject) in self.exploration.trials.iter_mut().zip(&self.subjects) {
            trial.provider_calls = calls.remove(&subject.marker).unwrap_or_default();
        }
    }
}
