//! Checks a client: runs it once a scenario behind a proxy that disturbs its traffic, and judges what it sent.
//! Also signs and verifies the results of any run.

mod books;
pub mod certificate;
mod contract;
mod disturber;
mod judge;
mod message;
mod observer;
mod play;
mod price;
mod program;
mod proxy;
mod relay;
mod routes;
mod scenario;
mod upstream;

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt};
use rust_decimal::Decimal;

use crate::client::{Client, Target};
use crate::ledger::Cap;
use crate::model::{CaseReport, Ending, FORMAT, History, Judgement, Report, Run, Terms, Verdict};
use crate::runner::{Event, Selection, oversee};
use crate::suite::Suite;
use books::Books;
use contract::Contract;
pub use play::{Driver, Tester, TesterVerdict, start_sandbox};
use routes::Routes;
use scenario::Scenario;
pub use scenario::{ScenarioSettings, TRANSFERS};
use upstream::Upstream;

/// The three held answers and five outages only wait, and four more programs beside them do not starve two cores.
const UNPACED_CONCURRENCY: usize = 12;

/// Where a suite has no `max_spend`: room for a client that pays more than the suite would, or pays twice.
const MONEY_HEADROOM: usize = 8;

/// Four records, two waits for them, a retry, and three requests a transfer.
const USUAL_REQUESTS: u64 = 7 + 3 * TRANSFERS as u64;

/// Room for clients that poll, and look up corridors and banks.
const REQUEST_HEADROOM: u64 = 10;

pub struct Options {
    pub driver: Driver,
    /// The target is an embedded sandbox, so each start of a program can have one of its own.
    pub embedded: bool,
    pub selection: Selection,
    pub concurrency: Option<usize>,
    pub settings: ScenarioSettings,
    /// The longest that a program may send nothing.
    pub patience: Duration,
    pub max_requests: Option<u64>,
    pub max_spend: Option<Decimal>,
    pub strict: bool,
    pub no_skips: bool,
    pub cleanup: bool,
    /// The command that runs a scenario again, up to the scenario's name.
    pub rerun: String,
    /// The environment variable that holds a setting.
    pub env_name: fn(&str) -> String,
}

/// The scenarios and the means to play them. Making one sends nothing.
pub struct Certifier {
    upstream: Arc<Upstream>,
    scenarios: Vec<Scenario>,
    options: Options,
}

impl Certifier {
    pub fn new(suite: Arc<Suite>, target: Target, options: Options) -> anyhow::Result<Self> {
        target.guard(&suite)?;
        let contract = Contract::of(&suite)?;
        let routes = Routes::new(&suite, &contract)?;
        let scenarios = scenario::select(&suite, &contract, options.settings, &options.selection)?;
        let (mut requests, mut money) = (u64::MAX, Decimal::MAX);
        if !options.embedded {
            requests = scenarios.len() as u64 * USUAL_REQUESTS * REQUEST_HEADROOM;
            let payments = Decimal::from(scenarios.len() * TRANSFERS * MONEY_HEADROOM);
            let amount = price::sample_amount(&suite, &suite.resources[&contract.payment]);
            let planned =
                amount.filter(|amount| !amount.is_zero()).map(|amount| amount.saturating_mul(payments));
            money = contract.table.max_spend.or(planned).unwrap_or(money);
        }
        let client = Client::new(suite, &target, options.max_requests.unwrap_or(requests))?;
        let books = Books::new(Cap {
            amount: options.max_spend.unwrap_or(money),
            is_given: options.max_spend.is_some(),
        });
        Ok(Self {
            upstream: Arc::new(Upstream { client, target, contract, routes, books }),
            scenarios,
            options,
        })
    }

    /// The parties that a client is to make before its transfers.
    pub fn parties(&self) -> &[Arc<str>] {
        &self.upstream.contract.table.parties
    }

    /// The number of scenarios, and about how many requests they take.
    pub fn size(&self) -> (usize, u64) {
        (self.scenarios.len(), self.scenarios.len() as u64 * USUAL_REQUESTS)
    }

    /// Plays the scenarios, until `interrupt` if that comes first. An error means that the client cannot be started.
    pub async fn run(
        &self,
        interrupt: impl Future<Output = ()>,
        watch: impl Fn(Event),
    ) -> anyhow::Result<Report> {
        let Upstream { client, contract, books, .. } = &*self.upstream;
        let (ledger, options) = (&books.ledger, &self.options);
        let work = async {
            let cases = self.play_all(&watch).await;
            if options.cleanup && !options.embedded {
                client.clean_up(ledger).await;
            }
            cases
        };
        let (cases, run) = oversee(client, work, interrupt, &watch).await;
        let mut cases = cases?;
        let judgements = judge::judge_all(cases.iter().map(|case| &case.history));
        for (case, judgement) in cases.iter_mut().zip(judgements) {
            case.judgement = self.as_asked(judgement);
        }
        let mut untested = contract.untested.clone();
        untested.extend((!options.settings.resumes).then(|| scenario::CRASHES_UNTESTED.to_owned()));
        let run = Run {
            targets: if options.embedded { vec![Run::EMBEDDED.to_owned()] } else { run.targets },
            client: Some(client.secrets.masked(options.driver.describe())),
            spent: ledger.spent(),
            unpriced: ledger.unpriced(),
            untested,
            filters: options.selection.as_typed(),
            strict: options.strict,
            no_skips: options.no_skips,
            halted: self.halt_reason(),
            ..run
        };
        let (clauses, created) = (contract.clauses.clone(), client.created(ledger));
        Ok(Report { format: FORMAT, run, clauses, cases, counts: vec![], created })
    }

    fn halt_reason(&self) -> Option<String> {
        self.upstream.client.halt_reason().cloned().or(self.upstream.books.ledger.refusal())
    }

    fn as_asked(&self, judgement: Judgement) -> Judgement {
        if self.options.strict { judgement.strict() } else { judgement }
    }

    /// The calm scenario goes first and alone. It is the control: a client that cannot finish it would only
    /// fail the others in the same way, and any record that the client keeps between starts exists after it.
    async fn play_all(&self, watch: &impl Fn(Event)) -> anyhow::Result<Vec<CaseReport>> {
        let (calm, mut others): (Vec<_>, Vec<_>) =
            self.scenarios.iter().partition(|scenario| scenario.conduct.disturbance.is_none());
        let (mut cases, mut reason_not_to_run) = (Vec::new(), None);
        for scenario in calm {
            let case = self.case(scenario, None, watch).await?;
            let conduct = case.history.conduct.as_ref();
            let was_killed = conduct.is_some_and(|conduct| matches!(conduct.ending, Ending::Killed { .. }));
            if was_killed || case.judgement.verdict == Verdict::Inconclusive {
                reason_not_to_run =
                    Some("not run, because the client did not finish client-calm, in which nothing fails");
            }
            cases.push(case);
        }
        // Under a pace, clients side by side would wait on each other until they time out.
        let by_default = if self.upstream.client.is_paced() { 1 } else { UNPACED_CONCURRENCY };
        let at_once = match self.options.driver {
            Driver::Program(_) => self.options.concurrency.unwrap_or(by_default),
            Driver::Hand(_) => 1,
        };
        // Those that only wait start first, so that the others run meanwhile.
        others.sort_by_key(|scenario| at_once > 1 && scenario.limit().is_zero());
        let played =
            futures::stream::iter(others).map(|scenario| self.case(scenario, reason_not_to_run, watch));
        cases.extend(played.buffer_unordered(at_once).try_collect::<Vec<_>>().await?);
        cases.sort_by_key(|case| self.scenarios.iter().position(|scenario| scenario.name == case.name));
        Ok(cases)
    }

    async fn case(
        &self,
        scenario: &Scenario,
        reason_not_to_run: Option<&str>,
        watch: &impl Fn(Event),
    ) -> anyhow::Result<CaseReport> {
        let (client, began) = (&self.upstream.client, Instant::now());
        let history = match self.halt_reason().or(reason_not_to_run.map(Into::into)) {
            None => self.play(scenario).await?,
            stopped => {
                History { stopped, conduct: Some(scenario.conduct.clone().into()), ..History::default() }
            }
        };
        let judgement = self.as_asked(judge::judge(&history));
        let rerun =
            format!("{} --exact {} {}", self.options.rerun, scenario.name, self.options.driver.arguments());
        let case = CaseReport {
            name: scenario.name.clone(),
            baseline: None,
            resource: scenario.conduct.aim.clone(),
            rule: scenario.rule.clone(),
            about: scenario.about.clone(),
            clauses: judge::checked(&scenario.conduct),
            duration_ms: began.elapsed().as_millis() as u64,
            runs: 1,
            failed_runs: u64::from(judgement.verdict == Verdict::Fail),
            judgement,
            rerun: client.secrets.masked(rerun),
            terms: Terms::default(),
            history,
        };
        watch(Event::Finished(&case));
        Ok(case)
    }
}
