//! Which cases a run has, and in which order. No network.

use std::num::NonZeroU32;
use std::sync::Arc;

use anyhow::{bail, ensure};

use super::Options;
use super::cost::{self, Cost};
use super::selection::possible_cases;
use crate::judge::failures;
use crate::model::{Body, Call, Key, Profile, Shard, Source, Step, Tenant, Terms, Topic};
use crate::rules::failures::FailureRule;
use crate::rules::{RULES, Rule, Script, Subject};
use crate::suite::document::suggestion;
use crate::suite::{Resource, Suite, seed_of};

pub struct Plan {
    /// In the order in which they start.
    pub cases: Vec<Case>,
    /// The whole run against a server that answers everything at the first try, shared set-up and clean-up included.
    pub cost: Cost,
    pub pace: Option<NonZeroU32>,
    /// In a shard, the names of all the shards' cases.
    pub of_all_shards: Vec<String>,
    /// The selected cases that need new records where only given ones can be used. No input could make them run.
    left_out: Vec<String>,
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
    /// Its writes are entered in the run's count.
    pub is_counted: bool,
    /// Cases with one queue share a count that cannot tell their writes apart, and so take turns.
    pub queue: Option<String>,
    pub(super) seed: u64,
}

impl Plan {
    /// The cases that were left out, in a sentence.
    pub fn untested(&self) -> Option<String> {
        let names = Some(self.left_out.join(", ")).filter(|names| !names.is_empty())?;
        Some(format!("cases that need new accounts are left out, since only given ones can be used: {names}"))
    }

    pub fn new(suite: &Suite, options: &Options, pace: Option<NonZeroU32>) -> anyhow::Result<Self> {
        let (mut cases, mut left_out) = generate(suite, options);
        ensure!(!cases.is_empty(), "the suite gives no cases in this profile: give a resource `clauses`");
        let selection = &options.selection;
        if !selection.skips.is_empty() {
            selection.check_skips(&possible_cases(suite))?;
        }
        left_out.retain(|name| selection.selects(name));
        let names = || cases.iter().map(|case| case.name.as_str());
        if let Some(filter) = selection.idle_filter(names()) {
            if let Some(name) = left_out.iter().find(|name| selection.matches(filter, name)) {
                bail!("{name} needs new records, so it cannot run on given accounts");
            }
            let (profile, hint) = (options.profile.name(), suggestion(filter, names()));
            bail!("no case of the {profile} profile matches `{filter}`{hint} (`retrysafe list` shows them)");
        }
        cases.retain(|case| selection.selects(&case.name));
        ensure!(!cases.is_empty(), "--skip leaves no case to run");
        if let Some(trial) = options.backend.as_ref().and_then(|backend| backend.only) {
            cases.retain(|case| case.script.failure == Some(FailureRule::of(trial.fault)));
            ensure!(!cases.is_empty(), "none of the selected cases makes the trial {trial}");
        }
        let mut of_all_shards = Vec::new();
        if let Some(shard) = options.shard {
            of_all_shards = cases.iter().map(|case| case.name.clone()).collect();
            keep_shard(suite, &mut cases, shard)?;
        }
        // The watch begins when the cases that pay or have late steps have ended, so the others can run during it.
        cases.sort_by_key(|case| {
            (
                !case.is_counted,
                !case.script.steps.iter().any(Step::is_late),
                RULES.iter().position(|rule| rule.id == case.rule.id),
            )
        });
        choose_controls(&mut cases, !options.counters().is_empty());
        for case in cases.iter_mut().filter(|case| case.skip.is_none()) {
            case.cost = match case.script.failure {
                Some(rule) => cost::of_trials(suite, case, rule, options),
                None => cost::of_case(suite, case, options),
            };
        }
        Ok(Self { cost: cost::of_run(suite, &cases, options, pace), cases, pace, of_all_shards, left_out })
    }
}

fn keep_shard(suite: &Suite, cases: &mut Vec<Case>, Shard { index, of }: Shard) -> anyhow::Result<()> {
    // Cases on a given record, or a shared count, would disturb each other from different runners.
    let must_stay_together = |case: &Case| {
        let resource = &suite.resources[&case.resource];
        case.queue.is_some() || suite.needs(resource).any(|needed| suite.given(Tenant::Own, needed).is_some())
    };
    let (total, mut others) = (cases.len(), (0..of).cycle().skip(1));
    cases.retain(|case| index - 1 == if must_stay_together(case) { 0 } else { others.next().unwrap_or(0) });
    ensure!(!cases.is_empty(), "shard {index}/{of} gets none of the {total} cases; use fewer shards");
    Ok(())
}

/// A counter serves any suite, also one that has no clause about effects.
pub fn is_counted_by_counters(suite: &Suite, resource: &Resource) -> bool {
    resource.promises(Topic::Effect)
        || (resource.promises(Topic::Replay)
            && !suite.resources.values().any(|it| it.promises(Topic::Effect)))
}

/// Where the effects of the resource's creates are counted.
pub fn sources(suite: &Suite, resource: &Resource, options: &Options) -> Vec<Source> {
    let is_promised = resource.promises(Topic::Effect);
    let is_subject = is_counted_by_counters(suite, resource);
    let witness = &resource.witness;
    let stated = [(witness.total.is_some(), Source::Total), (witness.list.is_some(), Source::List)];
    let stated =
        stated.into_iter().filter(|(is_stated, _)| *is_stated && is_promised).map(|(_, source)| source);
    stated.chain(options.counters().into_iter().filter(|_| is_subject)).collect()
}

/// The cases, and the names of those that are left out.
fn generate(suite: &Suite, options: &Options) -> (Vec<Case>, Vec<String>) {
    let (mut cases, mut left_out) = (Vec::new(), Vec::new());
    for resource in suite.resources.values() {
        let sources =
            if options.profile == Profile::Smoke { Vec::new() } else { sources(suite, resource, options) };
        for rule in RULES {
            let name = format!("{}::{}::{}", suite.name, resource.name, rule.id);
            let seed = seed_of(options.seed, &name);
            let Options { profile, race_width, race_rounds, cleanup: cleans_up, .. } = *options;
            let subject = Subject {
                suite,
                resource,
                profile,
                race_width,
                race_rounds,
                seed,
                can_count: !sources.is_empty(),
                cleans_up,
                reach: options.reach(),
            };
            let Some(script) = (rule.plan)(&subject) else { continue };
            let can_use_disposable = resource.disposable.is_some()
                && script.checks.contains(&Topic::Deactivate)
                && !script.is_generated;
            if has_only_given_records(suite, resource) && !can_use_disposable {
                left_out.push(name);
                continue;
            }
            let uses_disposable = can_use_disposable && suite.disposable(resource).is_some();
            let skip = why_skipped(suite, resource, &script);
            let is_counted = skip.is_none() && !sources.is_empty() && calls(&script).next().is_some();
            cases.push(Case {
                name,
                position: cases.len(),
                resource: resource.name.clone(),
                rule,
                terms: options.terms(resource, script.checks.clone(), sources.clone()),
                // Two runs at once on the one disposable record would each see the other's deactivation.
                runs: if skip.is_some() || uses_disposable { 1 } else { options.repeat.get() },
                queue: queue(suite, resource, &sources).filter(|_| is_counted),
                script,
                skip,
                cost: Cost::default(),
                is_counted,
                seed,
            });
        }
    }
    (cases, left_out)
}

fn queue(suite: &Suite, resource: &Resource, sources: &[Source]) -> Option<String> {
    if sources.iter().any(|source| source.is_counter()) {
        return Some("every counted resource".to_owned());
    }
    let owner = resource.witness.owner.as_ref().map(|owner| &suite.resources[owner]);
    owner.is_none_or(|owner| suite.given(Tenant::Own, owner).is_some()).then(|| resource.name.to_string())
}

fn why_skipped(suite: &Suite, resource: &Resource, script: &Script) -> Option<String> {
    if script.steps.is_empty() && script.failure.is_none() {
        let list = if resource.witness.lacking.is_empty() {
            "witness.list".to_owned()
        } else {
            resource.witness.lacking.join(", ")
        };
        return Some(format!(
            "it needs a list of the records, or a count of their effects: set {list}, or give --count"
        ));
    }
    if calls(script).any(|call| call.tenant == Tenant::Other) {
        let lacking = suite.lacking_for_second_tenant(resource);
        if !lacking.is_empty() {
            return Some(format!("it needs a second tenant: set {}", lacking.join(", ")));
        }
    }
    if has_only_given_records(suite, resource) && suite.disposable(resource).is_none() {
        let (kind, var) = (resource.name.replace('_', " "), resource.disposable.as_ref()?);
        return Some(format!("it needs a {kind} that may be deactivated permanently: set {var}"));
    }
    None
}

/// Records are given where they cannot be made, and a given one is deactivated only if it is the disposable one.
fn has_only_given_records(suite: &Suite, resource: &Resource) -> bool {
    resource.deactivate.is_some() && resource.key.is_none() && suite.given(Tenant::Own, resource).is_some()
}

/// Marks one plain create of each resource with a total or a counter as the control.
fn choose_controls(cases: &mut [Case], has_counter: bool) {
    let mut resources: Vec<_> =
        cases.iter().filter(|case| case.is_counted).map(|case| case.resource.clone()).collect();
    resources.sort();
    resources.dedup();
    for resource in resources {
        let has_unit = |case: &Case| case.terms.sources.iter().any(|source| *source != Source::List);
        let hosts =
            cases.iter_mut().filter(|case| case.is_counted && case.resource == resource && has_unit(case));
        // Waiting for the control would delay a retry that is meant to be prompt.
        let delays_retry = |steps: &[Step]| matches!(steps, [first, Step::Create(next), ..] if first.record() == Some(next.record));
        let Some(host) =
            hosts.min_by_key(|case| (plain_start(&case.script).is_none(), delays_retry(&case.script.steps)))
        else {
            continue;
        };
        let steps = &mut host.script;
        match plain_start(steps) {
            Some(call) => steps.steps[0] = Step::Measure(call),
            None => {
                let unused =
                    steps.steps.iter().flat_map(Step::named_records).max().map_or(0, |last| last + 1);
                steps.steps.insert(0, Step::Measure(Call::to(unused)));
            }
        }
    }
    // What one effect adds to a counter must be learnt before any retry can add to it.
    cases.sort_by_key(|case| has_counter && !matches!(case.script.steps.first(), Some(Step::Measure(_))));
}

fn plain_start(script: &Script) -> Option<Call> {
    let Step::Create(call) = script.steps.first().filter(|_| !script.is_generated)? else { return None };
    let is_plain = call.key == Key::Fresh
        && call.tenant == Tenant::Own
        && matches!(call.body, Body::Same | Body::InputsRead);
    is_plain.then_some(*call)
}

pub(super) fn calls(script: &Script) -> impl Iterator<Item = &Call> + Clone {
    script.steps.iter().filter_map(Step::call)
}

impl Case {
    pub fn clauses(&self) -> Vec<String> {
        if self.script.failure.is_some() {
            return failures::CLAUSES.iter().map(|(clause, _)| (*clause).to_owned()).collect();
        }
        self.terms.checks.iter().filter_map(|topic| self.terms.clauses.get(topic)).cloned().collect()
    }

    /// Whether its payer's rows are counted as well as the money. A second row comes of a retry, or of a read.
    pub fn counts_rows(&self) -> bool {
        !matches!(self.terms.focus(), Some(Topic::New | Topic::Keyless))
    }
}
