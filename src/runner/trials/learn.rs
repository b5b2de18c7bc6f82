//! Watches a few plain writes and replays, to learn their steps, their payouts and how long they take.

use std::cell::RefCell;
use std::collections::HashSet;
use std::time::Duration;

use indexmap::IndexMap;

use super::caller::Caller;
use super::counts::{Counter, learn_counters, read_all};
use super::lab::Lab;
use crate::backend::{
    Background, LearntStep, Link, Message, PlainPayment, ProviderWrite, Sample, count_different,
    count_payouts, learn,
};
use crate::client::Stop;
use crate::model::{Aim, BackendStep, Exchange, PlainWrite, Purpose, Source};

/// A poller seldom falls into each of three short windows by chance.
pub const SAMPLES: usize = 3;

/// Those that are rejected are no samples.
const MOST_PLAIN_WRITES: usize = 10;

/// The least pause in the traffic that is taken for the end of a request.
const QUIET: Duration = Duration::from_millis(100);

/// Where nothing shows that a write has had its effect, a worker gets this long to begin.
const QUIET_WITHOUT_EVIDENCE: Duration = Duration::from_millis(600);

/// Long enough to hear the pollers that are quick enough to fall into every sample.
const LEAST_IDLE: Duration = Duration::from_millis(400);

/// A worker may still be starting when the API answers.
const WORKER_START: Duration = Duration::from_secs(20);

/// Traffic that never pauses must not hold up the run.
const LONGEST_TAIL: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Lesson {
    pub plain: PlainWrite,
    pub steps: Vec<LearntStep>,
    pub replay_steps: Vec<LearntStep>,
    pub background: RefCell<Background>,
    pub link: Link,
    pub answer_time: Duration,
    /// From the sending of a write until its last step, or its effect.
    pub span: Duration,
    /// The sources that a plain write was seen to raise.
    pub counters: Vec<Counter>,
}

impl Lesson {
    /// Adds what the backend does by itself, while it has no request, to the background.
    pub async fn watch_idle(&self, lab: &Lab<'_>) -> Result<(), Stop> {
        lab.backend.board.record(usize::MAX);
        lab.client.sleep(LEAST_IDLE.max(self.span * 3 / 2 + QUIET)).await?;
        self.background.borrow_mut().extend(&lab.backend.board.take_recording());
        Ok(())
    }

    /// Whether the provider's calls count the payouts, and only their time says which record they are for.
    pub fn has_unnamed_payouts(&self) -> bool {
        !self.plain.payouts.is_empty() && self.link.is_by_time()
    }

    pub fn step(&self, aim: Aim) -> &LearntStep {
        &self.steps_for(aim)[aim.step - 1]
    }

    pub fn steps_for(&self, aim: Aim) -> &[LearntStep] {
        if aim.in_replay { &self.replay_steps } else { &self.steps }
    }
}

/// One plain write, as it was watched.
struct Watched {
    record: usize,
    marker: usize,
    id: Option<String>,
    sent_us: u64,
    sample: Sample,
    /// How long its effect took to show, if it showed.
    effect_time: Option<Duration>,
}

pub async fn learn_plain_write(lab: &Lab<'_>, caller: &mut Caller<'_>) -> Result<Lesson, Stop> {
    let mut lesson = Lesson::default();
    lesson.plain.should_pay = lab.backend.setup.has_provider() && caller.has_effect();
    lesson.plain.should_have_effect = caller.has_effect();
    let mut writes: Vec<Watched> = Vec::new();
    for _ in 0..MOST_PLAIN_WRITES {
        if writes.len() < SAMPLES {
            writes.extend(watch_write(lab, caller, &mut lesson, writes.first()).await?);
        }
    }
    if writes.len() < SAMPLES {
        return Err(Stop::Trouble("nearly every plain payment was rejected or held".to_owned()));
    }
    let has_id =
        |exchange: &Exchange| matches!(exchange.purpose, Purpose::Create(_)) && exchange.seen.id.is_some();
    lesson.plain.has_id = caller.exchanges().iter().any(has_id);
    lab.give_turn(None);
    learn_payouts(lab, &writes, &mut lesson);
    if lab.backend.setup.dependencies.is_empty() {
        return Ok(lesson);
    }

    // The first write may have waited for a worker to start, or for a cache to fill.
    let longest = |time: fn(&Watched) -> Duration| writes[1..].iter().map(time).max().unwrap_or_default();
    lesson.answer_time = longest(|write| Duration::from_micros(write.sample.answered_us - write.sent_us));
    lesson.span = longest(|write| {
        let traffic =
            Duration::from_micros(last_new_call_us(&write.sample.messages).saturating_sub(write.sent_us));
        traffic.max(write.effect_time.unwrap_or_default())
    });
    let board = &lab.backend.board;
    lesson.watch_idle(lab).await?;

    let mut replays = Vec::new();
    for write in &writes[1..] {
        let draft = caller.draft(write.record).await?;
        board.record(write.marker);
        let sent = caller.send(draft).await?;
        replays.push(Sample { messages: board.take_recording(), answered_us: lab.now_us() });
        caller.log(sent);
    }
    let samples: Vec<_> = writes.into_iter().map(|write| write.sample).collect();
    lesson.steps = learn(&samples, &lesson.background.borrow());
    lesson.replay_steps = learn(&replays, &lesson.background.borrow());
    lesson.plain.steps = described(lab, &lesson.steps);
    lesson.plain.replay_steps = described(lab, &lesson.replay_steps);
    Ok(lesson)
}

/// Nothing, if the payment was rejected or held, and so took other steps.
async fn watch_write(
    lab: &Lab<'_>,
    caller: &mut Caller<'_>,
    lesson: &mut Lesson,
    first: Option<&Watched>,
) -> Result<Option<Watched>, Stop> {
    let (record, key) = caller.new_record().await?;
    let marker = lab.new_marker(key.as_deref());
    // The provider's own count makes the total's unnecessary.
    let is_wanted =
        |source: &Source| first.is_none() && !(lesson.plain.should_pay && *source == Source::Total);
    let sources = caller.sources().into_iter().filter(is_wanted).collect();
    let counts_before = read_all(caller, sources).await?;
    let writes_before = lab.provider_writes();

    lab.give_turn(Some(marker));
    lab.backend.board.record(marker);
    let sent_us = lab.now_us();
    let id = caller.create(record).await?;
    let answered_us = lab.now_us();
    lab.mark_id(marker, id.as_deref());

    let limit = caller.watch().max(WORKER_START.min(lab.backend.setup.recovery));
    let mut effect_time = None;
    let is_blind = first.is_some_and(|first| first.effect_time.is_none());
    if lesson.plain.should_pay && !is_blind {
        let has_paid = lab
            .wait_until(limit, || lab.provider_writes() > writes_before || lab.check_alive().is_err())
            .await?;
        effect_time = has_paid.then(|| lab.since(sent_us));
    }
    if !counts_before.is_empty() {
        lesson.counters = learn_counters(
            lab,
            caller,
            record,
            counts_before,
            if effect_time.is_some() { caller.watch() } else { limit },
        )
        .await?;
    }
    let counts_effects = |counter: &&Counter| !lesson.plain.should_pay && counter.source != Source::List;
    if let Some(time) = lesson.counters.iter().filter(counts_effects).map(|counter| counter.time).max() {
        // Reading a count may cause traffic, so only the first write is timed by it.
        lab.client.sleep(time.saturating_sub(lab.since(answered_us))).await?;
        effect_time = Some(lab.since(sent_us));
    }
    lab.check_alive()?;
    let has_shown = effect_time.is_some();
    if !has_shown
        && !is_blind
        && (lesson.plain.should_pay || !caller.sources().is_empty())
        && caller.read_whether_unpaid(record).await?.is_some()
    {
        return Ok(None);
    }

    let answer_time = Duration::from_micros(answered_us - sent_us);
    let quiet = if has_shown || !caller.has_effect() { QUIET } else { QUIET_WITHOUT_EVIDENCE };
    let quiet = quiet.max(answer_time.min(LONGEST_TAIL / 2));
    let board = &lab.backend.board;
    let last_us = || board.with_recording(last_new_call_us).max(answered_us);
    lab.wait_until(LONGEST_TAIL, || lab.since(last_us()) >= quiet).await?;
    let sample = Sample { messages: board.take_recording(), answered_us };
    Ok(Some(Watched { record, marker, id, sent_us, sample, effect_time }))
}

/// When a kind of call was last heard for the first time. Pollers repeat themselves, so this soon stands still.
fn last_new_call_us(messages: &[Message]) -> u64 {
    let mut heard = HashSet::new();
    let is_new = |message: &&Message| {
        heard.insert((
            message.dependency,
            message.call.shape,
            message.call.size,
            message.reply,
            message.mention,
        ))
    };
    messages.iter().filter(is_new).last().map_or(0, |message| message.at_us)
}

/// A route counts if every plain write made a new payout on it. The least number stands: another case's late
/// payout may have fallen into a sample.
fn learn_payouts(lab: &Lab, watched: &[Watched], lesson: &mut Lesson) {
    lab.backend.board.with_provider_writes(|writes, markers| {
        let is_during = |write: &ProviderWrite, marker| lab.turn_at(write.at_us) == Some(marker);
        let payments = Vec::from_iter(watched.iter().map(|it| PlainPayment {
            record: it.marker,
            id: it.id.as_deref(),
            writes: writes.iter().filter(|write| is_during(write, it.marker)).collect(),
        }));
        let all_writes = Vec::from_iter(payments.iter().map(|payment| payment.writes.as_slice()));
        let mut payouts = IndexMap::new();
        for route in payments[0].writes.iter().map(|write| &write.route) {
            let mut so_far: Vec<&ProviderWrite> = Vec::new();
            let added = payments.iter().map(|payment| {
                let before = count_payouts(so_far.iter().copied());
                let its = payment.writes.iter().copied().filter(|write| write.route == *route);
                so_far.extend(its.clone());
                // The same request under two keys is a double payment, and must not become the measure.
                (count_payouts(so_far.iter().copied()) - before).min(count_different(its, &all_writes))
            });
            payouts.insert(lab.client.secrets.masked(route), added.min().unwrap_or(0));
        }
        payouts.retain(|_, count| *count > 0);
        lesson.plain.payouts = payouts;
        lesson.link = Link::learn(&payments, markers);
    });
}

fn described(lab: &Lab, steps: &[LearntStep]) -> Vec<BackendStep> {
    let describe = |step: &LearntStep| {
        let dependency = &lab.backend.setup.dependencies[step.pattern.dependency];
        BackendStep {
            dependency: dependency.name.clone(),
            name: lab.client.secrets.masked(&step.name),
            is_provider: dependency.counting.is_some(),
            is_lasting: step.pattern.is_lasting,
            is_deferred: step.is_deferred,
            is_pickup: step.pattern.is_pickup,
            is_unanswered: !step.has_reply,
        }
    };
    steps.iter().map(describe).collect()
}
