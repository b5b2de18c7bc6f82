//! Plays the cases against a server and records what happens. It does the I/O, and asks the judge what to do next.

mod backend;
mod books;
mod closing;
mod cost;
mod doctor;
mod drafts;
mod fixtures;
mod keys;
mod learnt;
mod listing;
mod options;
mod outcomes;
mod oversight;
mod plan;
mod player;
mod readiness;
mod recheck;
mod routes;
mod selection;
mod session;
mod shrink;
mod steps;
mod trials;
mod turn;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;

use crate::client::{Client, Target};
use crate::judge::failures;
use crate::ledger::Cap;
use crate::model::{CaseReport, FORMAT, Profile, Report, Run, Waits};
use crate::suite::Suite;
pub use cost::{Cost, USUAL_STEPS};
pub use doctor::{Access, Checkup, Examination, Finding, examine};
pub use options::Options;
pub use oversight::{interrupted, oversee};
pub use plan::{Case, Plan};
pub use recheck::Recheck;
pub use selection::{Selection, possible_cases};
use session::Session;

/// What a run tells whoever watches it.
pub enum Event<'a> {
    Requests(u64),
    /// The wait before the closing count has this long to go.
    Watching(Duration),
    /// The trial that is under way behind the API, in words. Empty once the trials have ended.
    Trial(&'a str),
    Finished(&'a CaseReport),
}

/// A plan and the means to carry it out. Making one sends nothing.
pub struct Runner {
    pub plan: Plan,
    session: Session,
}

impl Runner {
    pub fn new(suite: Arc<Suite>, mut target: Target, options: Options) -> anyhow::Result<Self> {
        // Shards run side by side, against one limit.
        if let Some((shard, rate)) = options.shard.zip(target.pace(&suite)) {
            target.rate = Some((rate.get() / shard.of).try_into().unwrap_or(std::num::NonZeroU32::MIN));
        }
        options.backend.iter().try_for_each(|backend| backend.guard(&target.allowed_hosts))?;
        let plan = Plan::new(&suite, &options, target.pace(&suite))?;
        suite.require_vars(plan.cases.iter().map(|case| &*case.resource))?;
        Ok(Self { session: open_session(suite, &target, options, plan.cost)?, plan })
    }

    /// Runs the cases, until `interrupt` if that comes first, and then cleans up.
    pub async fn run(self, interrupt: impl Future<Output = ()>, watcher: impl Fn(Event)) -> Report {
        let (session, plan) = (&self.session, &self.plan);
        let work = async {
            backend::start(session).await;
            let mut failure_cases = Box::pin(backend::play(session, plan, &watcher)).await;
            let (mut cases, watched) = outcomes::run_cases(session, plan, &watcher).await;
            let trials_watched = failure_cases.watch(session, &watcher).await;
            cases.extend(failure_cases.reports(session, &watcher));
            let positions: HashMap<_, _> =
                plan.cases.iter().map(|case| (&case.name, case.position)).collect();
            cases.sort_by_key(|case| positions.get(&case.name).copied().unwrap_or(usize::MAX));
            (cases, watched.or(trials_watched))
        };
        let mut report = conduct(session, work, interrupt, &watcher).await;
        if let Some(death) = backend::stop(session).await {
            report.run.halted =
                Some(report.run.halted.map_or(death.clone(), |why| format!("{why}; {death}")));
        }
        report.run.untested.extend(backend::untested(session, &report.cases));
        report.run.untested.extend(plan.untested());
        if session.options.profile == Profile::Smoke && session.options.count.is_some() {
            report
                .run
                .untested
                .push("the smoke profile counts no effects, so --count was not run".to_owned());
        }
        if plan.cases.iter().any(|case| case.script.failure.is_some()) {
            report
                .clauses
                .extend(failures::CLAUSES.map(|(clause, text)| (clause.to_owned(), text.to_owned())));
        }
        report.run.planned = self.plan.of_all_shards;
        report
    }
}

/// A session within the user's caps, or within room enough for a run that should cost `cost`.
fn open_session(suite: Arc<Suite>, target: &Target, options: Options, cost: Cost) -> anyhow::Result<Session> {
    target.guard(&suite)?;
    ensure!(
        options.max_spend.is_none() || cost.unpriced == 0,
        "--max-spend cannot be kept, because the amount of a request is unknown. Give it as the variable `amount`, \
         or as `money.amount` in the suite; 0 says that it moves no money"
    );
    let by_default = cost.with_headroom(&options);
    let cap =
        Cap { amount: options.max_spend.unwrap_or(by_default.money), is_given: options.max_spend.is_some() };
    let client = Client::new(suite, target, options.max_requests.unwrap_or(by_default.requests))?;
    let session = Session::new(client, options, cap)?;
    session.spare_bursts.set(1 + cost.requests as usize / 200);
    Ok(session)
}

/// Awaits the cases and how long their effects were watched, cleans up, and makes the report.
async fn conduct(
    session: &Session,
    cases: impl Future<Output = (Vec<CaseReport>, Option<Duration>)>,
    interrupt: impl Future<Output = ()>,
    watcher: &impl Fn(Event),
) -> Report {
    let (client, options) = (&session.client, &session.options);
    let work = async {
        let done = cases.await;
        closing::clean_up(session).await;
        done
    };
    let ((cases, watched), run) = oversee(client, work, interrupt, watcher).await;
    let run = Run {
        profile: options.profile,
        seed: options.seed,
        tag: session.faker.tag.to_string(),
        spent: session.ledger.spent(),
        unpriced: session.ledger.unpriced(),
        waits: Some(Waits {
            settle_ms: options.settle.as_millis() as u64,
            watch_ms: options.watch().as_millis() as u64,
        }),
        watched_ms: watched.map(|watched| watched.as_millis() as u64),
        filters: options.selection.as_typed(),
        shard: options.shard,
        strict: options.strict,
        no_skips: options.no_skips,
        halted: session.halted(),
        ..run
    };
    let counts = Vec::from_iter(Some(session.books.count.take()).filter(|count| !count.books.is_empty()));
    Report {
        format: FORMAT,
        run,
        clauses: client.suite.clauses.clone(),
        cases,
        counts,
        created: client.created(&session.ledger),
    }
}
