//! Plays one case: takes what it needs, goes through its steps, and reads the witnesses.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::fixtures::Party;
use super::keys::Keys;
use super::plan::{Case, counts_rows};
use super::session::Session;
use crate::client::{Errand, Stop};
use crate::judge::is_whole_second;
use crate::model::{Attempt, Call, History, Tenant, Topic};
use crate::rules::Step;
use crate::suite::{Fake, Resource, Scope};

/// A server's timer may fire a little after the time that it was set for.
const SETTLE_MARGIN: Duration = Duration::from_millis(30);

/// One run of one case.
pub struct Play<'a> {
    pub session: &'a Session,
    pub resource: &'a Resource,
    pub history: History,
    pub keys: Keys,
    pub records: HashMap<usize, Slot>,
    /// Scopes whose single-use inputs were made ahead of the step that takes them, by that step's record.
    pub prepared: HashMap<usize, Scope>,
    pub party: Party,
    /// The ids that this case has met, each with its index among the created records.
    pub ids: HashMap<String, usize>,
    pub last_write: Instant,
    pub has_waited: bool,
    /// Set when a record could not be made, or was made twice: what follows would show nothing more.
    pub is_over: bool,
    pub bursts_redone: usize,
    pub is_generated: bool,
    pub has_other_tenant: bool,
    pub counts_effects: bool,
    /// The bodies sent, by which a listed row can be known for ours. Kept only while effects are counted.
    pub bodies: Vec<serde_json::Value>,
    pub last_word: Option<(Errand, Attempt)>,
    seed: u64,
    fakes: HashMap<usize, Fake>,
    next_record: usize,
}

/// One intended record.
#[derive(Clone)]
pub struct Slot {
    /// What its first body was filled from.
    pub scope: Scope,
    pub tenant: Tenant,
    pub id: Option<String>,
    /// Counts its requests, each of which goes to the next replica.
    pub turns: usize,
    pub last_write: Instant,
    /// Whether a request for it went unanswered, or overlapped another.
    pub is_contended: bool,
}

pub struct Played {
    pub history: History,
    /// A create to send when the whole run has ended.
    pub last_word: Option<(Errand, Attempt)>,
}

pub async fn play(session: &Session, case: &Case, steps: &[Step], turn: u64) -> Played {
    if let Some(why) = &case.skip {
        return Played {
            history: History { skipped: Some(why.clone()), ..History::default() },
            last_word: None,
        };
    }
    let mut play = Play {
        session,
        resource: &session.client.suite.resources[&case.resource],
        history: History::default(),
        keys: Keys::default(),
        records: HashMap::new(),
        prepared: HashMap::new(),
        party: Party::Shared,
        ids: HashMap::new(),
        last_write: Instant::now(),
        has_waited: false,
        is_over: false,
        bursts_redone: 0,
        is_generated: case.script.is_generated,
        has_other_tenant: steps.iter().filter_map(Step::call).any(|call| call.tenant == Tenant::Other),
        counts_effects: false,
        bodies: Vec::new(),
        last_word: None,
        seed: case.seed.wrapping_add(turn.wrapping_mul(101)),
        fakes: HashMap::new(),
        next_record: steps.iter().filter_map(Step::record).max().map_or(0, |last| last + 1),
    };
    let played = session.interrupted.run_until_cancelled(play.run(steps, &case.terms.checks)).await;
    match played.unwrap_or_else(|| Err(session.client.halt(""))) {
        Ok(()) => {}
        Err(Stop::Trouble(why)) => play.history.stopped = Some(session.client.secrets.masked(why)),
        Err(Stop::Skip(why)) => play.history.skipped = Some(session.client.secrets.masked(why)),
    }
    Played { last_word: play.last_word.filter(|_| play.history.stopped.is_none()), history: play.history }
}

impl Play<'_> {
    async fn run(&mut self, steps: &[Step], checks: &[Topic]) -> Result<(), Stop> {
        let mut lease = None;
        if checks.contains(&Topic::Effect) {
            lease = Some(Box::pin(self.open_books()).await?);
        }
        for stretch in steps.split_inclusive(|step| matches!(step, Step::Settle | Step::Expire { .. })) {
            if self.session.client.suite.needs(self.resource).any(|needed| needed.single_use) {
                Box::pin(self.prepare_inputs(stretch)).await?;
            }
            for step in stretch {
                self.step(*step, checks).await?;
                if self.is_over {
                    break;
                }
            }
            if self.is_over {
                break;
            }
        }
        match lease {
            Some(lease) => Box::pin(self.close_books(lease, counts_rows(checks))).await,
            None => Ok(()),
        }
    }

    /// The rarer steps are boxed, which keeps the future of a plain replay small.
    async fn step(&mut self, step: Step, checks: &[Topic]) -> Result<(), Stop> {
        match step {
            Step::Create(call) => self.create(call).await,
            Step::CreateAtEnd(call) => Box::pin(self.save_for_the_end(call)).await,
            Step::Burst { call, race, renewed } => Box::pin(self.create_burst(call, race, renewed)).await,
            Step::Cut { call, at, lingers } => Box::pin(self.cut(call, at, lingers)).await,
            Step::Prepare(record) => {
                Box::pin(self.prepare(record, checks.contains(&Topic::Deactivate))).await
            }
            Step::Deactivate(record) => Box::pin(self.deactivate(record)).await,
            Step::DeactivateBurst(record, race) => Box::pin(self.deactivate_burst(record, race)).await,
            Step::Read(record) => Box::pin(self.read(record, checks[0] == Topic::Read)).await,
            Step::ReadRelated(record) => Box::pin(self.read_related(record)).await,
            Step::Settle => self.settle().await,
            Step::Expire { record, patience } => self.outwait_inputs(record, patience).await,
        }
    }

    pub fn settle_time(&self) -> Duration {
        self.session.options.settle + SETTLE_MARGIN
    }

    async fn settle(&mut self) -> Result<(), Stop> {
        let mut texts = self.history.exchanges.iter().flat_map(|exchange| {
            exchange
                .seen
                .state
                .values()
                .filter_map(|value| value.as_str())
                .chain(exchange.seen.expires.as_deref())
        });
        // A change to a timestamp in whole seconds shows only a second later.
        let least =
            if texts.any(is_whole_second) { Duration::from_secs(1) + SETTLE_MARGIN } else { Duration::ZERO };
        self.has_waited = true;
        self.session.client.sleep(self.settle_time().max(least)).await
    }

    /// The generated data with this number. A record's own has its number.
    pub fn fake(&mut self, number: usize) -> Fake {
        self.fakes.entry(number).or_insert_with(|| self.session.faker.fake(self.seed, number as u64)).clone()
    }

    pub fn forget_fake(&mut self, number: usize) {
        self.fakes.remove(&number);
    }

    /// A number that no record or data of the case has yet.
    pub fn unused_number(&mut self) -> usize {
        self.next_record += 1;
        self.next_record - 1
    }

    /// A scope with what the resource needs for this tenant.
    pub async fn fixtures(&mut self, tenant: Tenant, party: Party) -> Result<Scope, Stop> {
        if self.resource.needs.is_empty() {
            return Ok(self.session.client.suite.scope(tenant));
        }
        let party = if tenant == Tenant::Own { party } else { Party::Shared };
        Box::pin(self.session.scope_for(&mut self.history.exchanges, self.resource, tenant, party)).await
    }

    pub fn begin(&mut self, call: &Call, scope: Scope) -> &mut Slot {
        let now = Instant::now();
        let slot =
            Slot { scope, tenant: call.tenant, id: None, turns: 0, last_write: now, is_contended: false };
        self.records.entry(call.record).insert_entry(slot).into_mut()
    }

    pub fn slot(&mut self, record: usize) -> &mut Slot {
        self.records.get_mut(&record).expect("a step begins a record before it sends for it")
    }

    /// Notes that a write for the record has just ended.
    pub fn wrote(&mut self, record: usize) {
        self.last_write = Instant::now();
        self.slot(record).last_write = self.last_write;
    }
}
