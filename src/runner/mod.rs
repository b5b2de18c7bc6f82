//! Plays the cases against a server and collects the evidence. It does the I/O, and leaves opinions to the rules.

mod bodies;
mod bursts;
mod cleanup;
mod creates;
mod deactivations;
mod doctor;
mod expiry;
mod fixtures;
mod keys;
mod listing;
mod outcomes;
mod oversight;
mod plan;
mod play;
mod readiness;
mod reads;
mod session;
mod shrink;
mod witness;

use std::num::{NonZeroU64, NonZeroUsize};
use std::sync::Arc;
use std::time::Duration;

use rust_decimal::Decimal;

use crate::client::{Client, Target};
use crate::model::{CaseReport, FORMAT, Profile, Report, Run, Shard};
use crate::suite::Suite;
pub use doctor::{Checkup, examine};
pub use oversight::oversee;
pub use plan::{Case, Cost, Plan, Selection};
use session::Session;

/// What to run, and how.
#[derive(Clone, Debug)]
pub struct Options {
    pub profile: Profile,
    pub selection: Selection,
    pub shard: Option<Shard>,
    pub seed: u64,
    pub repeat: NonZeroU64,
    pub concurrency: Option<NonZeroUsize>,
    /// How long late effects and trailing reads get, and how late the late replay comes.
    pub settle: Duration,
    pub race_width: Option<usize>,
    pub race_rounds: Option<usize>,
    pub max_requests: Option<u64>,
    pub max_spend: Option<Decimal>,
    pub strict: bool,
    pub no_skips: bool,
    pub cleanup: bool,
    /// The command that, with `--exact` and a case's name after it, runs that case again.
    pub rerun: String,
}

/// What a run tells whoever watches it.
pub enum Event<'a> {
    Requests(u64),
    /// The wait before the closing count has this long to go.
    Watching(Duration),
    Finished(&'a CaseReport),
}

impl Default for Options {
    fn default() -> Self {
        Self {
            profile: Profile::default(),
            selection: Selection::default(),
            shard: None,
            seed: rand::random::<u32>().into(),
            repeat: NonZeroU64::MIN,
            concurrency: None,
            settle: Duration::from_secs(1),
            race_width: None,
            race_rounds: None,
            max_requests: None,
            max_spend: None,
            strict: false,
            no_skips: false,
            cleanup: true,
            rerun: "retrysafe run".to_owned(),
        }
    }
}

/// A plan and the means to carry it out. Making one sends nothing.
pub struct Runner {
    pub plan: Plan,
    session: Session,
}

impl Runner {
    pub fn new(suite: Arc<Suite>, mut target: Target, options: Options) -> anyhow::Result<Self> {
        target.guard(&suite)?;
        // Shards run side by side, against one limit.
        if let Some((shard, rate)) = options.shard.zip(target.pace(&suite)) {
            target.rate = Some((rate.get() / shard.of).try_into().unwrap_or(std::num::NonZeroU32::MIN));
        }
        let plan = Plan::new(&suite, &options, target.pace(&suite))?;
        let client =
            Client::new(suite, &target, options.max_requests.unwrap_or(plan.cost.with_headroom().requests))?;
        Ok(Self { session: Session::new(client, options, &plan)?, plan })
    }

    /// Runs the cases, until `interrupt` if that comes first, and then cleans up.
    pub async fn run(self, interrupt: impl Future<Output = ()>, watch: impl Fn(Event)) -> Report {
        let (session, client) = (&self.session, &self.session.client);
        let interrupt = async {
            interrupt.await;
            session.interrupted.cancel();
        };
        let work = outcomes::run_cases(session, &self.plan, &watch);
        let ((cases, halted), run) = oversee(client, work, interrupt, &watch).await;
        let (suite, options) = (&client.suite, &session.options);
        let run = Run {
            profile: options.profile,
            seed: options.seed,
            tag: session.faker.tag.to_string(),
            spent: session.spending.spent(),
            filters: options.selection.as_typed(),
            shard: options.shard,
            strict: options.strict,
            no_skips: options.no_skips,
            halted,
            ..run
        };
        Report {
            format: FORMAT,
            run,
            clauses: suite.clauses.clone(),
            cases,
            counts: vec![],
            created: session.take_created(),
        }
    }
}
