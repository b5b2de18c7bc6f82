//! Plays one run of one case: its steps, and then whatever the judge still needs to settle a doubt.

use std::collections::HashMap;
use std::time::Duration;

use super::drafts::{Draft, Drafts, expiry_of_inputs};
use super::plan::Case;
use super::session::Session;
use super::steps::{self, Flow};
use super::turn::Turn;
use crate::client::Stop;
use crate::judge::EXPIRY_ROUNDING_US;
use crate::judge::next::{self, Remedy};
use crate::model::{Call, Event, History, Occasion, Occurrence, Place, Step, Terms};
use crate::suite::Resource;

/// A server's timer may fire a little after the time that it was set for.
const SETTLE_MARGIN: Duration = Duration::from_millis(30);

/// If a third of all payments are rejected, a case goes without one that counts once in several thousand runs.
const MOST_REPEATS_AFTER_REJECTION: usize = 7;

pub struct Player<'a> {
    pub session: &'a Session,
    pub case: &'a Case,
    pub resource: &'a Resource,
    pub history: History,
    pub drafts: Drafts<'a>,
    /// Present if the case's writes are counted.
    pub turn: Option<Turn>,
    pub round: Round,
}

/// One pass through the steps.
#[derive(Default)]
pub struct Round {
    pub number: usize,
    /// The records that stand in for the plan's. In the first round most stand for themselves.
    pub records: HashMap<usize, usize>,
    pub has_waited: bool,
}

impl<'a> Player<'a> {
    /// `run` counts the runs of a repeated case.
    pub fn new(session: &'a Session, case: &'a Case, steps: &[Step], run: u64) -> Self {
        let resource = &session.client.suite.resources[&case.resource];
        Self {
            session,
            case,
            resource,
            history: History { plan: steps.to_vec(), skipped: case.skip.clone(), ..History::default() },
            drafts: Drafts::new(session, resource, steps, case.seed.wrapping_add(run.wrapping_mul(101))),
            turn: None,
            round: Round::default(),
        }
    }

    pub fn terms(&self) -> &'a Terms {
        &self.case.terms
    }

    /// Plays all but the late steps. Readings of the count are marked with `occasion`.
    pub async fn play(&mut self, occasion: Occasion) {
        if self.case.skip.is_some() {
            return;
        }
        let session = self.session;
        let played = session.client.unless_abandoned(self.play_rounds(occasion)).await;
        self.end(played);
    }

    pub fn has_late_steps(&self) -> bool {
        self.history.stopped.is_none()
            && self.history.plan.get(self.history.steps_done).is_some_and(Step::is_late)
    }

    pub async fn play_late_steps(&mut self) {
        if self.has_late_steps() {
            let (session, steps) = (self.session, self.history.steps_done..self.history.plan.len());
            let played = session.client.unless_abandoned(self.play_steps(steps)).await;
            self.end(played);
        }
    }

    fn end(&mut self, played: Result<(), Stop>) {
        let secrets = &self.session.client.secrets;
        match played {
            Ok(()) => {}
            Err(Stop::Trouble(why)) => self.history.stopped = Some(secrets.masked(why)),
            Err(Stop::Skip(why)) => self.history.skipped = Some(secrets.masked(why)),
        }
        if let Some(turn) = &mut self.turn {
            turn.end(self.session, &self.case.terms, &self.history);
        }
        self.compare_with_others();
    }

    /// Notes how the run's other requests have fared, if one of this case's has failed. Says whether one has.
    pub fn compare_with_others(&mut self) -> bool {
        let has_failure = self.history.exchanges.iter().any(|exchange| exchange.outcome.is_failure());
        if has_failure {
            self.history.others = self.session.client.others();
        }
        has_failure
    }

    async fn play_rounds(&mut self, occasion: Occasion) -> Result<(), Stop> {
        if self.case.is_counted {
            self.turn = Some(Box::pin(Turn::begin(self, occasion)).await?);
        }
        let all = self.history.steps_before_watch();
        self.play_steps(0..all).await?;
        loop {
            self.compare_with_others();
            match next::remedy(self.terms(), &self.history) {
                Some(Remedy::Repeat { steps, control_burst }) => {
                    self.begin_round(Occurrence::RepeatedAfterError);
                    if let Some(width) = control_burst {
                        Box::pin(steps::control_burst(self, width)).await?;
                    }
                    Box::pin(self.play_steps(0..steps)).await?;
                }
                Some(Remedy::LeaveUntouched(untouched)) => {
                    self.note(Occurrence::LeftUntouched);
                    Box::pin(steps::leave_untouched(self, untouched)).await?;
                }
                Some(Remedy::ConfirmChange) => {
                    self.begin_round(Occurrence::RepeatedAfterChange);
                    Box::pin(self.play_steps(0..all)).await?;
                }
                None if self.turn.is_some() && Box::pin(self.needs_live_payment()).await? => {
                    self.begin_round(Occurrence::RepeatedAfterRejection);
                    Box::pin(self.play_steps(0..all)).await?;
                }
                None => return Ok(()),
            }
        }
    }

    /// Waits for the round's effects, and says whether it must be played again because they were rejected or held.
    async fn needs_live_payment(&mut self) -> Result<bool, Stop> {
        let Some(turn) = &mut self.turn else { return Ok(false) };
        let (session, terms) = (self.session, &self.case.terms);
        let has_failed = next::has_failed(terms, &self.history);
        turn.await_effects(session, terms, &mut self.history, !has_failed).await?;
        let (rejected, live) = turn.rejected_and_live(session);
        let repeats = self
            .history
            .events
            .iter()
            .filter(|event| event.what == Occurrence::RepeatedAfterRejection)
            .count();
        // Two more tries at having every payment count; after that, one that counts is enough.
        let most = if live == 0 { MOST_REPEATS_AFTER_REJECTION } else { 2 };
        Ok(rejected > 0 && repeats < most && !has_failed)
    }

    fn note(&mut self, what: Occurrence) {
        self.history.events.push(Event { at_us: self.session.now_us(), what });
    }

    fn begin_round(&mut self, cause: Occurrence) {
        if let Some(turn) = self.turn.as_mut().filter(|_| cause == Occurrence::RepeatedAfterRejection) {
            turn.begin_round();
        }
        self.note(cause);
        let earlier = std::mem::take(&mut self.round);
        self.round = Round { number: earlier.number + 1, ..Round::default() };
        for record in self.history.plan.iter().flat_map(Step::named_records) {
            self.round.records.entry(record).or_insert_with(|| self.drafts.unused_number());
        }
    }

    fn step(&self, index: usize) -> Step {
        self.history.plan[index]
            .renumbered(|record| self.round.records.get(&record).copied().unwrap_or(record))
    }

    async fn play_steps(&mut self, steps: std::ops::Range<usize>) -> Result<(), Stop> {
        let has_inputs = self.session.client.suite.inputs(self.resource).next().is_some();
        for index in steps.clone() {
            if has_inputs && (index == steps.start || self.history.plan[index - 1].is_wait()) {
                let until_wait: Vec<_> =
                    (index..steps.end).map(|it| self.step(it)).take_while(|it| !it.is_wait()).collect();
                Box::pin(self.drafts.prepare_inputs(&mut self.history.exchanges, &until_wait)).await?;
            }
            let logged = self.history.exchanges.len();
            let flow =
                steps::play(self, self.step(index), Place { round: self.round.number, step: index }).await;
            let place = Some(Place { round: self.round.number, step: index });
            self.history.exchanges[logged..].iter_mut().for_each(|exchange| exchange.place = place);
            match flow? {
                Flow::GoOn => self.history.steps_done = self.history.steps_done.max(index + 1),
                Flow::EndRound => break,
            }
        }
        Ok(())
    }

    /// Drafts a call, and opens the book of the payer that it names.
    pub async fn draft(&mut self, call: Call) -> Result<Draft<'a>, Stop> {
        let log = &mut self.history.exchanges;
        let mut draft =
            self.drafts.draft(log, Call { late: call.late || self.round.has_waited, ..call }).await?;
        if self.turn.is_some() && draft.resource.name == self.resource.name {
            draft.attempt.book = Box::pin(self.session.book_of(log, self.case, &draft)).await?;
        }
        Ok(draft)
    }

    pub async fn settle(&mut self) -> Result<(), Stop> {
        let least = next::least_wait(&self.history);
        self.round.has_waited = true;
        self.session.client.sleep(self.session.options.settle.max(least) + SETTLE_MARGIN).await
    }

    pub async fn outwait_inputs(&mut self, record: usize, limit: Duration) -> Result<(), Stop> {
        let Some(slot) = self.drafts.records.get(&record) else { return Ok(()) };
        let expiry = expiry_of_inputs(self.session, self.resource, &slot.scope, &self.history.exchanges);
        let wait = expiry.map(|at| {
            Duration::from_micros((at.latest_us + EXPIRY_ROUNDING_US).saturating_sub(self.session.now_us()))
        });
        match wait.filter(|wait| *wait <= limit) {
            Some(wait) => self.session.client.sleep(wait).await?,
            // A case that has waited already has other things to show.
            None if self.round.has_waited => {}
            None => return Err(Stop::Skip(format!("its inputs do not expire within {} s", limit.as_secs()))),
        }
        self.round.has_waited = true;
        Ok(())
    }
}
