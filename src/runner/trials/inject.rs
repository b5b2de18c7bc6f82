//! Sends a write, waits for it to reach a step, and makes a fault happen there.

use std::cell::Cell;
use std::time::Duration;

use tokio::sync::oneshot;

use super::super::drafts::Draft;
use super::caller::{Caller, Sent};
use super::lab::Lab;
use super::learn::Lesson;
use crate::backend::{Caught, Moment, Order, Trap};
use crate::client::Stop;
use crate::model::{Aim, BackendEvent, Fault, Happening};

/// After the answer, the least time that a step gets to come.
const LEAST_WAIT_FOR_STEP: Duration = Duration::from_millis(100);
const LEAST_WAIT_FOR_WORKER: Duration = Duration::from_secs(1);

/// A duplicate that has made a call and then none for this long is waiting for a lock.
const BLOCKED: Duration = Duration::from_millis(80);

/// One that has made no call may only be slow to start.
const BLOCKED_FROM_THE_START: Duration = Duration::from_millis(600);

/// One request, and the fault that waits for it.
pub struct Injection<'a> {
    pub lab: &'a Lab<'a>,
    pub lesson: &'a Lesson,
    pub caller: &'a Caller<'a>,
    pub aim: Aim,
    pub marker: usize,
    /// How many calls the step's dependency got in the try before, if the fault missed then. Otherwise 0.
    pub calls_when_missed: usize,
    /// Set once a duplicate has been seen to wait inside the backend, where no tap sees it.
    pub duplicates_queue: &'a Cell<bool>,
}

/// What an injection sent and saw.
#[derive(Default)]
pub struct Injected {
    pub sent: Vec<Sent>,
    pub events: Vec<BackendEvent>,
    /// The last lines of a backend that was killed.
    pub output: String,
    /// How many calls the step's dependency got for the request.
    pub calls: usize,
}

/// How the request ended.
#[derive(Clone, Copy)]
struct End {
    at_us: u64,
    has_answer: bool,
    is_accepted: bool,
}

impl Injection<'_> {
    /// `duplicate` is sent only by an interleaving.
    pub async fn run(&self, request: Draft<'_>, duplicate: Draft<'_>) -> Result<Injected, Stop> {
        let steps = self.lesson.steps_for(self.aim);
        let moment = if self.aim.fault == Fault::CutBefore {
            Moment::BeforeDependency
        } else {
            Moment::AfterDependency
        };
        let (board, place) = (&self.lab.backend.board, self.aim.step - 1);
        let by_position = Trap::by_position(steps, place, moment, self.calls_when_missed);
        let trap = board.arm(by_position.unwrap_or_else(|| Trap::new(steps[place].clone(), moment)));
        let end = Cell::new(None);
        let send = async {
            let sent = self.caller.send(request).await?;
            self.lab.mark_id(self.marker, sent.id());
            end.set(Some(End {
                at_us: self.lab.now_us(),
                has_answer: sent.has_answer(),
                is_accepted: sent.succeeded() && !sent.shows_unpaid(),
            }));
            Ok::<_, Stop>(sent)
        };
        let disturb = async {
            match self.wait_for_step(trap, &end).await? {
                Some(caught) => self.disturb(caught, duplicate, &end).await,
                None => Ok(Injected::default()),
            }
        };
        let (sent, mut injected) = tokio::try_join!(send, disturb)?;
        injected.sent.insert(0, sent);
        injected.calls = board.calls_followed(steps[place].pattern.dependency);
        Ok(injected)
    }

    /// A worker's step may come long after the answer, and most of all just after a restart.
    async fn wait_for_step(
        &self,
        trap: oneshot::Receiver<Caught>,
        end: &Cell<Option<End>>,
    ) -> Result<Option<Caught>, Stop> {
        let Self { lab, lesson, .. } = self;
        let may_be_deferred = !self.aim.in_replay && lesson.steps.iter().any(|step| step.is_deferred);
        let usual =
            if may_be_deferred { LEAST_WAIT_FOR_WORKER } else { LEAST_WAIT_FOR_STEP }.max(lesson.span * 3);
        let has_worker_come = || match lesson.plain.payouts.is_empty() {
            true => lab.backend.processes.uptime() > lab.backend.processes.start_time() * 10 + usual,
            false => lab.provider_calls(&lesson.link).contains_key(&self.marker),
        };
        let mut late_from_us = 0;
        let is_too_late = || {
            let Some(End { at_us, is_accepted, .. }) = end.get() else { return false };
            if may_be_deferred
                && is_accepted
                && lab.since(at_us) < lab.backend.setup.recovery
                && !has_worker_come()
            {
                late_from_us = lab.now_us();
            }
            lab.since(at_us.max(late_from_us)) > usual
        };
        tokio::select! {
            biased;
            caught = trap => Ok(caught.ok()),
            waited = lab.wait_until(Duration::MAX, is_too_late) => waited.map(|_| None),
        }
    }

    async fn disturb(
        &self,
        caught: Caught,
        duplicate: Draft<'_>,
        end: &Cell<Option<End>>,
    ) -> Result<Injected, Stop> {
        let event = |what| BackendEvent { at_us: self.lab.now_us(), what };
        let mut injected = Injected { events: vec![event(Happening::Landed)], ..Injected::default() };
        match self.aim.fault {
            Fault::CutBefore | Fault::CutAfter => caught.order(Order::Cut),
            Fault::Error => caught.order(Order::Fail),
            Fault::Crash | Fault::Restart => {
                injected.output = self.lab.kill().await?;
                caught.order(Order::Cut);
                self.lab.start().await?;
                injected.events.push(event(Happening::Started));
            }
            Fault::Stall => injected.events.push(event(self.stall(caught, end).await?)),
            Fault::Interleave => {
                let has_ended = Cell::new(false);
                let send = async { self.caller.send(duplicate).await.inspect(|_| has_ended.set(true)) };
                let hold = async {
                    self.wait_for_duplicate(&has_ended).await?;
                    let released = event(Happening::Released);
                    caught.order(Order::Pass);
                    Ok(released)
                };
                let (sent, released) = tokio::try_join!(send, hold)?;
                self.lab.mark_id(self.marker, sent.id());
                injected.sent.push(sent);
                injected.events.push(released);
            }
        }
        Ok(injected)
    }

    /// A backend gives up by closing the connection, or by answering its caller without the provider.
    async fn stall(&self, mut caught: Caught, end: &Cell<Option<End>>) -> Result<Happening, Stop> {
        let is_deferred = self.lesson.step(self.aim).is_deferred || end.get().is_some();
        let has_answered = || !is_deferred && end.get().is_some_and(|end| end.has_answer);
        let has_given_up = tokio::select! {
            () = caught.abandoned() => true,
            answered = self.lab.wait_until(self.lab.backend.setup.stall, has_answered) => answered?,
        };
        caught.order(Order::Pass);
        Ok(if has_given_up { Happening::Released } else { Happening::Outwaited })
    }

    /// Waits until the duplicate has its answer, or can get no further: it may need a lock, or the very
    /// connection whose reply is held.
    async fn wait_for_duplicate(&self, has_ended: &Cell<bool>) -> Result<(), Stop> {
        let (lab, held_us) = (self.lab, self.lab.now_us());
        let last_call_us = || lab.backend.board.last_followed_us().filter(|at_us| *at_us > held_us);
        let is_blocked = || {
            let least = if last_call_us().is_some() || self.duplicates_queue.get() {
                BLOCKED
            } else {
                BLOCKED_FROM_THE_START
            };
            lab.since(last_call_us().unwrap_or(held_us)) > least + self.lesson.answer_time * 2
        };
        lab.wait_until(lab.backend.setup.recovery, || has_ended.get() || is_blocked()).await?;
        if !has_ended.get() && last_call_us().is_none() {
            self.duplicates_queue.set(true);
        }
        Ok(())
    }
}
