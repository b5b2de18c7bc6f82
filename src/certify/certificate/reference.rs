//! Compares a signed run with the one that the verifier's suite would have made.

use std::collections::HashMap;

use anyhow::ensure;
use indexmap::IndexMap;

use super::{Grouped, Requirements, Statement, has_crash_scenarios, listed, terms};
use crate::certify::contract::Contract;
use crate::certify::scenario::{self, ScenarioSettings};
use crate::model::{CaseReport, Run, Verdict, Waits};
use crate::runner::{Options, Plan};
use crate::suite::{BUILT_IN, Missing, Source, Suite, Vars};

/// Its value widens what a replay may get, so only the verifier may give it one.
const LOOSENING_VARIABLE: &str = "replayed";

#[derive(Default)]
pub struct Comparison {
    /// The suite that the run was compared with, in words.
    pub suite: String,
    /// That suite's wording of its clauses.
    pub clauses: IndexMap<String, String>,
    /// Its cases that the run lacks, as `resource::rule`.
    pub missing: Vec<String>,
    /// How the run falls short of it.
    pub gaps: Vec<String>,
}

/// An error means that the verifier's suite cannot be used, or is a file that was not the one run.
pub fn compare(statement: &Statement, requirements: &Requirements) -> anyhow::Result<Comparison> {
    let report = &statement.report;
    let built_in = BUILT_IN.iter().map(|(name, _)| *name);
    if let Some(name) =
        requirements.suite.as_deref().or(built_in.clone().find(|name| *name == report.run.suite))
    {
        let suite = load(name, statement, requirements)?;
        ensure!(
            suite.digest == report.run.suite_digest || built_in.clone().any(|built_in| built_in == name),
            "{name} is not the suite that was run: their digests differ"
        );
        return compare_with(&suite, statement, requirements);
    }

    // A suite of another name may extend a built-in one. Its resources tell which.
    let suites = built_in.filter_map(|name| load(name, statement, requirements).ok());
    let related =
        suites.filter(|suite| report.cases.iter().any(|case| suite.resources.contains_key(&*case.resource)));
    let compared = related.filter_map(|suite| compare_with(&suite, statement, requirements).ok());
    Ok(compared.min_by_key(|comparison| comparison.gaps.len()).unwrap_or_else(|| Comparison {
        suite: "not built in".to_owned(),
        gaps: vec![format!(
            "the suite `{}` is the signer's own, so nothing shows that it is strict; read it, and give its file as --suite",
            report.run.suite
        )],
        ..Comparison::default()
    }))
}

fn load(name: &str, statement: &Statement, requirements: &Requirements) -> anyhow::Result<Suite> {
    let source = Source::load(name)?;
    let settable = source.settable();
    if let Some(unknown) = requirements.vars.keys().find(|var| !settable.contains_key(*var)) {
        anyhow::bail!("the suite {name} has no variable `{unknown}`");
    }
    // Only whether a variable has a value decides the cases, and a number is a valid value of each.
    let given = statement.claims.given.iter().filter(|var| *var != LOOSENING_VARIABLE);
    let mut vars: Vars = given.zip(1..).map(|(var, number)| (var.clone(), format!("{number}"))).collect();
    vars.extend(requirements.vars.clone());
    source.bind(&vars, Missing::Pretend)
}

fn compare_with(
    suite: &Suite,
    statement: &Statement,
    requirements: &Requirements,
) -> anyhow::Result<Comparison> {
    let run = &statement.report.run;
    let mut comparer = Comparer {
        suite,
        statement,
        cases: statement.report.cases.iter().map(|case| (short_name(&case.name), case)).collect(),
        weaker: Grouped::new(),
        found: Comparison::default(),
    };
    match run.client {
        Some(_) => comparer.compare_client(requirements.resumes)?,
        None => comparer.compare_server()?,
    }
    let Comparer { weaker, mut found, .. } = comparer;
    found.gaps.extend(listed("cases are missing", &found.missing));
    let weaker = weaker.iter().map(|(how, resources)| format!("{}: {how}", resources.join(", ")));
    found.gaps.extend(weaker);
    found.suite = if suite.digest == run.suite_digest {
        format!("the same as the verifier's {}", suite.name)
    } else {
        format!("not the same text as the verifier's {}, so their checks were compared", suite.name)
    };
    Ok(found)
}

/// A case's name without its suite's.
pub fn short_name(name: &str) -> &str {
    name.split_once("::").map_or(name, |(_, rest)| rest)
}

struct Comparer<'a> {
    suite: &'a Suite,
    statement: &'a Statement,
    cases: HashMap<&'a str, &'a CaseReport>,
    /// The resources, by how their terms are weaker.
    weaker: Grouped,
    found: Comparison,
}

impl<'a> Comparer<'a> {
    /// The run's case of this name, if its terms can be compared. One that is missing is noted.
    fn case(&mut self, name: &str) -> Option<&'a CaseReport> {
        let case = self.cases.get(short_name(name)).copied();
        if case.is_none() {
            self.found.missing.push(short_name(name).to_owned());
        }
        case.filter(|_| !self.is_old())
    }

    /// Format 1 did not store all that is compared.
    fn is_old(&self) -> bool {
        self.statement.report.run.upgraded_from.is_some()
    }

    fn note_weaker(&mut self, case: &CaseReport, differences: Vec<String>) {
        for how in differences {
            let resources = self.weaker.entry(how).or_default();
            if !resources.contains(&case.resource) {
                resources.push(case.resource.clone());
            }
        }
    }

    fn compare_client(&mut self, must_resume: bool) -> anyhow::Result<()> {
        let (contract, report) = (Contract::of(self.suite)?, &self.statement.report);
        let settings = ScenarioSettings {
            resumes: must_resume || has_crash_scenarios(report),
            ..ScenarioSettings::DEFAULT
        };
        for scenario in scenario::all(self.suite, &contract, settings) {
            let Some(case) = self.case(&scenario.name) else { continue };
            let played = case.history.conduct.as_deref().cloned().unwrap_or_default();
            self.note_weaker(case, terms::of_client(&played, &scenario.conduct));
        }
        if !self.is_old() {
            self.found.gaps.extend(self.statement.claims.strictness.other_keys(self.suite));
            let on_payment = report.cases.iter().filter(|case| *case.resource == *contract.payment);
            let shown: Vec<_> = on_payment.flat_map(|case| &case.judgement.upheld).collect();
            let has_failed = report.count(Verdict::Fail) > 0;
            let unshown = contract.clauses.keys().filter(|clause| !has_failed && !shown.contains(clause));
            self.found.gaps.extend(listed(&format!("not checked for the {}", contract.payment), unshown));
        }
        self.found.clauses = contract.clauses;
        Ok(())
    }

    fn compare_server(&mut self) -> anyhow::Result<()> {
        let run = &self.statement.report.run;
        // A count of the signer's own changes which cases there are. Planning runs no command.
        let mut sources = self.cases.values().flat_map(|case| &case.terms.sources);
        let count = sources.any(|source| source.is_counter()).then(String::new);
        let options = Options { profile: run.profile, seed: run.seed, count, ..Options::default() };
        let plan = Plan::new(self.suite, &options, None)?;
        let waits = run.waits.unwrap_or_default();
        let is_same_suite = self.suite.digest == run.suite_digest;
        for planned in &plan.cases {
            let Some(case) = self.case(&planned.name) else { continue };
            let mut differences = terms::of_server(&case.terms, &planned.terms);
            // A wrong path, or `optional`, makes a case skip itself.
            let may_skip =
                is_same_suite || planned.skip.is_some() || self.suite.resources[&planned.resource].optional;
            if case.judgement.verdict == Verdict::Skipped && !may_skip {
                differences.push(format!("{} was skipped under the signer's suite", case.rule));
            }
            if case.judgement.verdict == Verdict::Pass && case.history.plan.len() < planned.script.steps.len()
            {
                differences.push(format!(
                    "{} has fewer steps, by a flag such as --no-cleanup or by the suite",
                    case.rule
                ));
            }
            if case.terms.settle_ms < waits.settle_ms || case.terms.watch_ms < waits.watch_ms {
                differences.push("the waits were shorter than the run states".to_owned());
            }
            self.note_weaker(case, differences);
        }
        if !self.is_old() {
            self.found.gaps.extend(self.statement.claims.strictness.weakenings(self.suite));
            self.found.gaps.extend(shorter_waits(run));
        }
        let weaker_flags = run.tuning.iter().filter_map(|flag| self.weaker_flag(flag, &options, &plan));
        let weaker_flags: Vec<_> = weaker_flags.collect();
        self.found.gaps.extend(weaker_flags);
        self.found.clauses = self.suite.clauses.clone();
        Ok(())
    }

    /// A flag for races is weaker if any case sends fewer requests with it than in the `usual` plan.
    fn weaker_flag(&self, flag: &str, options: &Options, usual: &Plan) -> Option<String> {
        let (name, value) = flag.split_once(' ').unwrap_or((flag, ""));
        // Past this any value is stricter, and a signer's must not decide how much is planned.
        let number = value.parse::<usize>().ok().map(|number| number.clamp(1, 64));
        let options = match name {
            "--settle" | "--watch" => return None,
            "--race-width" if number.is_some() => Options { race_width: number, ..options.clone() },
            "--race-rounds" if number.is_some() => Options { race_rounds: number, ..options.clone() },
            _ => return Some(format!("{flag} checks less than the default")),
        };
        let tuned = Plan::new(self.suite, &options, None).ok()?;
        let is_weaker =
            tuned.cases.iter().zip(&usual.cases).any(|(it, usual)| it.cost.requests < usual.cost.requests);
        is_weaker.then(|| format!("{flag} is less than the default"))
    }
}

fn shorter_waits(run: &Run) -> Vec<String> {
    let Some(waits) = run.waits else {
        return vec!["the run does not state its --settle and --watch".to_owned()];
    };
    let usual = Waits::DEFAULT;
    let all = [("--settle", waits.settle_ms, usual.settle_ms), ("--watch", waits.watch_ms, usual.watch_ms)];
    let mut found = Vec::new();
    for (flag, ms, usual) in all.into_iter().filter(|(_, ms, usual)| ms < usual) {
        found.push(format!("{flag} was {} s, less than the default of {} s", ms as f64 / 1e3, usual / 1000));
    }
    if let Some(ms) = run.watched_ms.filter(|ms| *ms < waits.watch_ms) {
        found.push(format!("payouts were counted after {} s, before --watch had passed", ms as f64 / 1e3));
    }
    found
}
