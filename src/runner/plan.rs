//! Which cases a run has, and the requests and money that they will take. No network.

use std::collections::HashSet;
use std::num::NonZeroU32;
use std::sync::Arc;

use anyhow::{bail, ensure};
use rust_decimal::Decimal;

use super::Options;
use super::fixtures::Party;
use crate::model::{Body, Call, Key, Tenant, Terms, Topic};
use crate::rules::{RULES, Rule, Script, Step, Subject};
use crate::suite::document::suggestion;
use crate::suite::{Resource, Suite, seed_of};

/// Cases that count side effects at the same time need an owner each, at three requests apiece.
/// Unpaced, this many keep the waits of a default run to about four seconds; under a pace the waits are hidden anyway.
const UNPACED_OWNERS: usize = 6;
const PACED_OWNERS: usize = 2;

/// Selects cases by name, as libtest does.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    pub filters: Vec<String>,
    pub skips: Vec<String>,
    pub exact: bool,
}

pub struct Plan {
    /// In the order in which they start.
    pub cases: Vec<Case>,
    /// The whole run against a server that answers everything at the first try, shared set-up and clean-up included.
    pub cost: Cost,
    pub pace: Option<NonZeroU32>,
    /// How many cases of one resource may count side effects at once.
    pub(super) owners: usize,
}

pub struct Case {
    pub name: String,
    /// Its place in lists and reports.
    pub position: usize,
    pub resource: Arc<str>,
    pub rule: &'static Rule,
    pub script: Script,
    pub terms: Terms,
    /// Why it cannot run with these inputs.
    pub skip: Option<String>,
    /// One run of it, without shared set-up.
    pub cost: Cost,
    /// How often it runs.
    pub runs: u64,
    pub(super) seed: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cost {
    pub requests: u64,
    /// The most that it pays to a server that keeps the contract, fees aside.
    pub money: Decimal,
}

impl Selection {
    pub fn selects(&self, name: &str) -> bool {
        let matches = |pattern: &String| self.matches(pattern, name);
        (self.filters.is_empty() || self.filters.iter().any(matches)) && !self.skips.iter().any(matches)
    }

    /// A filter that matches none of the names. One misspelt among several would shrink a gate without a sign.
    pub fn idle_filter<'a>(&self, names: impl Iterator<Item = &'a str> + Clone) -> Option<&String> {
        self.filters.iter().find(|filter| !names.clone().any(|name| self.matches(filter, name)))
    }

    fn matches(&self, pattern: &str, name: &str) -> bool {
        if self.exact { name == pattern } else { name.contains(pattern) }
    }

    pub fn as_typed(&self) -> Vec<String> {
        self.filters.iter().cloned().chain(self.skips.iter().map(|skip| format!("--skip {skip}"))).collect()
    }
}

impl Cost {
    /// The default caps: room for polls, pages, retries, redone bursts, controls and the payouts of a faulty server.
    pub fn with_headroom(self) -> Self {
        Self {
            requests: self.requests.saturating_mul(2).saturating_add(300),
            money: self.money * Decimal::from(8),
        }
    }
}

impl Plan {
    pub fn new(suite: &Suite, options: &Options, pace: Option<NonZeroU32>) -> anyhow::Result<Self> {
        let mut cases = generate(suite, options);
        ensure!(!cases.is_empty(), "the suite gives no cases in this profile: give a resource `clauses`");
        let selection = &options.selection;
        let names = || cases.iter().map(|case| case.name.as_str());
        if let Some(filter) = selection.idle_filter(names()) {
            let profile = options.profile.name();
            bail!(
                "no case of the {profile} profile matches `{filter}`{} (`retrysafe list` shows them)",
                suggestion(filter, names())
            );
        }
        cases.retain(|case| selection.selects(&case.name));
        ensure!(!cases.is_empty(), "--skip leaves no case to run");
        if let Some(shard) = options.shard {
            // Cases on a given record would disturb each other's counts from different runners.
            let uses_given = |case: &Case| {
                let resource = &suite.resources[&case.resource];
                let shares_list = resource.is_witnessed() && resource.witness.owner.is_none();
                shares_list || suite.needs(resource).any(|needed| suite.given(Tenant::Own, needed).is_some())
            };
            let total = cases.len();
            let mut others = (0..shard.of).cycle().skip(1);
            cases.retain(|case| {
                shard.index - 1 == if uses_given(case) { 0 } else { others.next().unwrap_or(0) }
            });
            ensure!(
                !cases.is_empty(),
                "shard {}/{} gets none of the {total} cases; use fewer shards",
                shard.index,
                shard.of
            );
        }
        cases.sort_by_key(|case| RULES.iter().position(|rule| rule.id == case.rule.id));

        let owners = if pace.is_some() { PACED_OWNERS } else { UNPACED_OWNERS };
        let owners = owners.min(options.concurrency.map_or(owners, usize::from));
        let mut cost =
            Cost { requests: shared_requests(suite, &cases, options, owners), money: Decimal::ZERO };
        for case in &cases {
            cost.requests = cost.requests.saturating_add(case.cost.requests.saturating_mul(case.runs));
            cost.money = cost.money.saturating_add(case.cost.money.saturating_mul(case.runs.into()));
        }
        Ok(Self { cases, cost, pace, owners })
    }
}

fn generate(suite: &Suite, options: &Options) -> Vec<Case> {
    let mut cases = Vec::new();
    for resource in suite.resources.values() {
        for rule in RULES {
            let name = format!("{}::{}::{}", suite.name, resource.name, rule.id);
            let seed = seed_of(options.seed, &name);
            let Options { profile, race_width, race_rounds, .. } = *options;
            let Some(script) =
                (rule.plan)(&Subject { suite, resource, profile, race_width, race_rounds, seed })
            else {
                continue;
            };
            let skip = why_skipped(suite, resource, rule, &script);
            let cost = if skip.is_some() {
                Cost::default()
            } else {
                cost_of(suite, resource, &script, options.cleanup)
            };
            // Two runs at once on the one disposable record would each see the other's deactivation.
            let is_once = skip.is_some() || (suite.disposable(resource).is_some() && rule.id == "repeat");
            let runs = if is_once { 1 } else { options.repeat.get() };
            let terms = resource.terms(script.checks.clone());
            cases.push(Case {
                name,
                position: cases.len(),
                resource: resource.name.clone(),
                rule,
                script,
                terms,
                skip,
                cost,
                runs,
                seed,
            });
        }
    }
    cases
}

fn why_skipped(suite: &Suite, resource: &Resource, rule: &Rule, script: &Script) -> Option<String> {
    if script.checks.contains(&Topic::Effect) && !resource.is_witnessed() {
        return Some(format!("it needs a list of the records: set {}", resource.witness.lacking.join(", ")));
    }
    if calls(script).any(|call| call.tenant == Tenant::Other) {
        let lacking = suite.lacking_for_second_tenant(resource);
        if !lacking.is_empty() {
            return Some(format!("it needs a second tenant: set {}", lacking.join(", ")));
        }
    }
    // Records are given where they cannot be made, and a given one is deactivated only if it is the disposable one.
    if resource.deactivate.is_some() && resource.key.is_none() && suite.given(Tenant::Own, resource).is_some()
    {
        let kind = resource.name.replace('_', " ");
        return match (&resource.disposable, rule.id) {
            (Some(_), "repeat") if suite.disposable(resource).is_some() => None,
            (Some(var), "repeat") => {
                Some(format!("it needs a {kind} that may be deactivated for good: set {var}"))
            }
            _ => Some(format!("it needs a new {kind} each time, and only given ones can be used")),
        };
    }
    None
}

fn calls(script: &Script) -> impl Iterator<Item = &Call> {
    script.steps.iter().filter_map(Step::call)
}

/// Whether a call takes single-use inputs of its own.
pub(super) fn takes_inputs(call: &Call, is_first: bool) -> bool {
    call.body.changes_values() || (is_first && !matches!(call.body, Body::SpentBy(_)))
}

/// Whether the case counts rows as well as money. A second row comes of a retry, which these topics are about.
pub(super) fn counts_rows(checks: &[Topic]) -> bool {
    matches!(checks.first(), Some(Topic::Replay | Topic::Concurrent | Topic::Lost))
}

fn cost_of(suite: &Suite, resource: &Resource, script: &Script, cleanup: bool) -> Cost {
    let inputs = suite.needs(resource).filter(|needed| needed.single_use).count();
    let (mut requests, mut begun, mut made, mut deactivated) =
        (0, HashSet::new(), HashSet::new(), HashSet::new());
    for step in &script.steps {
        requests += match *step {
            Step::Create(_) | Step::CreateAtEnd(_) | Step::Cut { .. } => 1,
            Step::Prepare(record) => usize::from(made.insert(record)),
            Step::Burst { race, renewed, .. } => race.width + usize::from(renewed) * inputs,
            Step::Deactivate(record) | Step::DeactivateBurst(record, _) => {
                deactivated.insert(record);
                if let Step::DeactivateBurst(_, race) = step { race.width } else { 1 }
            }
            Step::Read(_) => usize::from(!resource.read.is_empty()),
            Step::ReadRelated(_) => resource.related_reads.len(),
            Step::Settle | Step::Expire { .. } => 0,
        };
        if let Some(call) = step.call() {
            let is_first = begun.insert(call.record);
            requests += inputs
                * (usize::from(takes_inputs(call, is_first)) + usize::from(call.body == Body::InputsRead));
            let is_refused = matches!(call.body, Body::SpentBy(_))
                || (call.key == Key::Absent && !resource.status.missing_key.is_empty());
            made.extend((!is_refused).then_some(call.record));
        }
    }
    if script.checks.contains(&Topic::Effect) {
        let witness = &resource.witness;
        let lists = witness.list.is_some() && (witness.total.is_none() || counts_rows(&script.checks));
        let payers = 1 + usize::from(calls(script).any(|call| call.body == Body::OtherParties));
        requests += usize::from(witness.total.is_some()) * payers + usize::from(lists);
    }
    if cleanup && resource.undo().is_some() {
        requests += made.len() - deactivated.len().min(made.len());
    }
    Cost { requests: requests as u64, money: resource.largest_amount * Decimal::from(made.len()) }
}

/// The requests for the records that cases share: making each, waiting for it, and cleaning it up.
fn shared_requests(suite: &Suite, cases: &[Case], options: &Options, owners: usize) -> u64 {
    let (mut fixtures, mut first_looks) = (HashSet::new(), HashSet::new());
    let mut leases = (0..owners).cycle();
    for case in cases.iter().filter(|case| case.skip.is_none()) {
        let resource = &suite.resources[&case.resource];
        let counts = case.terms.checks.contains(&Topic::Effect);
        let mut parties = vec![(
            Tenant::Own,
            if counts { Party::Owner(leases.next().unwrap_or(0)) } else { Party::Shared },
        )];
        parties.extend(
            calls(&case.script)
                .any(|call| call.tenant == Tenant::Other)
                .then_some((Tenant::Other, Party::Shared)),
        );
        parties.extend(
            calls(&case.script)
                .any(|call| call.body == Body::OtherParties)
                .then_some((Tenant::Own, Party::Strangers)),
        );
        first_looks.extend(counts.then_some((&resource.name, "witness")));
        for needed in suite.needs(resource).filter(|needed| !needed.single_use) {
            first_looks.extend(
                needed.ready.as_ref().and_then(|ready| ready.path.as_ref()).map(|_| (&needed.name, "ready")),
            );
            fixtures.extend(
                parties.iter().map(|(tenant, party)| {
                    (*tenant, party.of(suite, *tenant, resource, needed), &needed.name)
                }),
            );
        }
    }
    let is_undone = |tenant, needed: &Resource| {
        options.cleanup && needed.undo().is_some() && suite.given(tenant, needed).is_none()
    };
    let each =
        fixtures.iter().map(|(tenant, _, name)| 1 + u64::from(is_undone(*tenant, &suite.resources[*name])));
    each.sum::<u64>() + first_looks.len() as u64
}

impl Case {
    pub fn clauses(&self) -> Vec<String> {
        self.terms.checks.iter().filter_map(|topic| self.terms.clauses.get(topic)).cloned().collect()
    }
}
