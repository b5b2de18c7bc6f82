//! The trials of one case, one after another.

use std::cell::Cell;
use std::time::Duration;

use rust_decimal::Decimal;

use super::caller::Caller;
use super::inject::Injection;
use super::lab::Lab;
use super::learn::Lesson;
use crate::backend::Message;
use crate::client::Stop;
use crate::model::{Aim, BackendEvent, Exploration, Happening, Trial};

/// How often a fault is aimed at a step that does not come.
const TRIES: usize = 4;

/// A trial that waits out the recovery time repeats the same few calls.
const MOST_EVENTS: usize = 150;

/// The pause in a record's traffic after which its worker is taken to have finished.
const WORKER_QUIET: Duration = Duration::from_millis(40);

/// The same, where a second payout could only be told from the next trial's by its time.
const UNNAMED_WORKER_QUIET: Duration = Duration::from_millis(400);

pub struct Series<'a> {
    pub lab: &'a Lab<'a>,
    pub lesson: &'a Lesson,
    pub caller: Caller<'a>,
    pub exploration: Exploration,
    /// One for each trial.
    pub subjects: Vec<Subject>,
    /// How many writes the provider had answered when they were last shared out among the trials.
    pub provider_writes_read: usize,
    /// The trial whose calls are being followed.
    pub turn: Option<usize>,
    /// How often the backend has exited since the last fault.
    pub revivals: usize,
    duplicates_queue: Cell<bool>,
}

/// The record of a trial, and when it is retried next.
#[derive(Default)]
pub struct Subject {
    pub record: usize,
    pub marker: usize,
    pub next_retry_us: u64,
    /// Each counter as it stood when this trial's turn began, less what the trial had added by then.
    pub counts_before: Vec<Decimal>,
    pub has_had_control: bool,
}

impl<'a> Series<'a> {
    pub fn new(lab: &'a Lab<'a>, lesson: &'a Lesson, caller: Caller<'a>, planned: Vec<Aim>) -> Self {
        let exploration = Exploration {
            plain: lesson.plain.clone(),
            recovery_ms: lab.backend.setup.recovery.as_millis() as u64,
            allows_stored_errors: caller.allows_stored_errors(),
            completion_is_advisory: lab.backend.setup.completion_is_advisory,
            planned,
            ..Exploration::default()
        };
        Self {
            lab,
            lesson,
            caller,
            exploration,
            subjects: Vec::new(),
            provider_writes_read: 0,
            turn: None,
            revivals: 0,
            duplicates_queue: Cell::new(false),
        }
    }

    /// Makes every planned trial. It ends early after a breach that took the whole recovery time to show, since
    /// each further one might take as long.
    pub async fn make_trials(&mut self, on_trial: &dyn Fn(Aim)) -> Result<(), Stop> {
        for aim in self.exploration.planned.clone() {
            on_trial(aim);
            let mut calls_when_missed = 0;
            for _ in 0..TRIES {
                let place = self.make_trial(aim, &mut calls_when_missed).await?;
                let has_landed = self.exploration.trials[place].has_landed();
                // A key that is still locked may be what kept the fault from its step.
                if (!has_landed || !self.can_overlap()) && self.finish_recoveries().await?.took_recovery_time
                {
                    return Ok(());
                }
                self.wait_for_worker(place).await?;
                if has_landed {
                    break;
                }
                // A poller's messages change their size too, once its statements have been prepared.
                if self.lesson.step(aim).pattern.is_known_by_size()
                    && self.lesson.steps.iter().any(|step| step.is_deferred)
                {
                    self.lesson.watch_idle(self.lab).await?;
                }
            }
        }
        self.finish_recoveries().await.map(drop)
    }

    /// Whether a record can be left to recover while later trials go on: nothing of theirs could be taken for its own.
    pub fn can_overlap(&self) -> bool {
        self.lesson.counters.is_empty()
            && (self.lesson.plain.payouts.is_empty() || self.lesson.link.names_record())
    }

    async fn make_trial(&mut self, aim: Aim, calls_when_missed: &mut usize) -> Result<usize, Stop> {
        let place = self.begin(aim).await?;
        if aim.in_replay {
            self.write_plainly(place).await?;
        }
        let Subject { record, marker, .. } = self.subjects[place];
        let (request, duplicate) = (self.caller.draft(record).await?, self.caller.draft(record).await?);
        let Self { lab, lesson, caller, duplicates_queue, .. } = &*self;
        let injection = Injection {
            lab,
            lesson,
            caller,
            aim,
            marker,
            calls_when_missed: *calls_when_missed,
            duplicates_queue,
        };
        let injected = injection.run(request, duplicate).await?;
        *calls_when_missed = injected.calls;

        let trial = &mut self.exploration.trials[place];
        trial.requests.extend(injected.sent.into_iter().map(|sent| self.caller.log(sent)));
        trial.events.extend(injected.events);
        trial.output = injected.output;
        self.revivals = 0;
        self.restart_recovery_clocks();
        self.retry_briefly(place).await?;
        Ok(place)
    }

    /// Adds a trial with a new record, and gives it the turn.
    pub async fn begin(&mut self, aim: Aim) -> Result<usize, Stop> {
        let (record, key) = self.supervised(Caller::new_record).await?;
        self.subjects.push(Subject {
            record,
            marker: self.lab.new_marker(key.as_deref()),
            ..Subject::default()
        });
        self.exploration.trials.push(Trial { aim, ..Trial::default() });
        let place = self.subjects.len() - 1;
        self.take_turn(place).await?;
        Ok(place)
    }

    /// From now on, the calls and the counter's rise that name no other record are this trial's.
    pub async fn take_turn(&mut self, place: usize) -> Result<(), Stop> {
        self.keep_calls();
        self.turn = Some(place);
        self.open_counts(place).await?;
        self.lab.give_turn(Some(self.subjects[place].marker));
        self.lab.backend.board.follow(self.subjects[place].marker, &self.lesson.background.borrow());
        Ok(())
    }

    /// Makes the trial's record, and waits until the backend has finished with it.
    pub async fn write_plainly(&mut self, place: usize) -> Result<(), Stop> {
        let Subject { record, marker, .. } = self.subjects[place];
        let id = self.caller.create(record).await?;
        self.lab.mark_id(marker, id.as_deref());
        self.exploration.trials[place].requests.push(self.caller.exchanges().len());
        self.wait_for_effect(marker).await?;
        self.wait_for_worker(place).await?;
        self.keep_calls();
        self.lab.backend.board.follow(marker, &self.lesson.background.borrow());
        Ok(())
    }

    pub async fn wait_for_effect(&self, marker: usize) -> Result<(), Stop> {
        let Self { lab, lesson, .. } = self;
        if lesson.plain.payouts.is_empty() {
            return lab.client.sleep(lesson.span.saturating_sub(lesson.answer_time)).await;
        }
        lab.wait_until(lab.backend.setup.recovery, || lab.provider_calls(&lesson.link).contains_key(&marker))
            .await
            .map(drop)
    }

    /// Lets a worker finish with the record, so that the next trial's fault does not fall on it.
    pub async fn wait_for_worker(&mut self, place: usize) -> Result<(), Stop> {
        let (lab, began_us) = (self.lab, self.lab.now_us());
        if self.lesson.steps.iter().any(|step| step.is_deferred) {
            let quiet = if self.can_overlap() { WORKER_QUIET } else { UNNAMED_WORKER_QUIET };
            let last_us = || lab.backend.board.last_followed_us().unwrap_or(0).max(began_us);
            lab.wait_until(quiet * 10, || lab.since(last_us()) >= quiet).await?;
        }
        self.wait_for_counts(place).await
    }

    /// Adds the calls that have been followed so far to the trial whose turn it is.
    pub fn keep_calls(&mut self) {
        let calls = calls_in(self.lab, &self.lab.backend.board.take_calls());
        if let Some(place) = self.turn {
            let events = &mut self.exploration.trials[place].events;
            events.extend(calls.into_iter().take(MOST_EVENTS.saturating_sub(events.len())));
            events.sort_by_key(|event| event.at_us);
        }
    }

    pub fn note(&mut self, place: usize, what: Happening) {
        self.exploration.trials[place].events.push(BackendEvent { at_us: self.lab.now_us(), what });
    }
}

/// Each call once, with the status of the provider's reply.
fn calls_in(lab: &Lab, messages: &[Message]) -> Vec<BackendEvent> {
    let mut calls = indexmap::IndexMap::new();
    for message in messages {
        let dependency = &lab.backend.setup.dependencies[message.dependency];
        let status =
            message.reply.filter(|_| dependency.counting.is_some()).and_then(|status| status.try_into().ok());
        let name = lab.client.secrets.masked(&message.call.name);
        let what = Happening::Call { dependency: dependency.name.clone(), name, status };
        let at_us = calls.get(&message.number).map_or(message.at_us, |sent: &BackendEvent| sent.at_us);
        calls.insert(message.number, BackendEvent { at_us, what });
    }
    calls.into_values().collect()
}
