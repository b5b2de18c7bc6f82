//! Judges a signed statement afresh: whether its verdicts follow from its evidence, and whether the run was whole.

use std::collections::{HashMap, HashSet};

use anyhow::ensure;

use super::{Statement, coverage};
use crate::certify::{judge, scenario};
use crate::model::{CaseReport, Conduct, Exit, Profile, Report, Terms, Verdict};
use crate::runner::{Options, Plan};
use crate::suite::{BUILT_IN, Missing, Source, Suite};

/// Enough names to see what kind of case is meant.
const NAMED: usize = 5;

#[derive(Default)]
pub struct Audit {
    /// Breaches of the contract, and claims that the evidence contradicts.
    pub faults: Vec<String>,
    /// Why the run is not a complete one.
    pub gaps: Vec<String>,
    /// What the list of cases was checked against.
    pub reference: String,
}

/// What a case of a complete run is judged by.
enum Rules {
    Server(Terms),
    Client(Conduct),
}

impl Audit {
    pub fn exit(&self) -> Exit {
        match (self.faults.is_empty(), self.gaps.is_empty()) {
            (false, _) => Exit::Breach,
            (true, false) => Exit::Inconclusive,
            (true, true) => Exit::Passed,
        }
    }
}

/// `suite` is the reader's copy of the suite that was run. An error means that it is another one.
pub fn audit(statement: &Statement, suite: Option<&str>) -> anyhow::Result<Audit> {
    let mut audit = Audit::default();
    audit.judge_again(statement);
    audit.check_settings(&statement.report);
    audit.check_cases(statement, suite)?;
    Ok(audit)
}

fn listed<'a>(what: &str, names: impl Iterator<Item = &'a String>) -> Option<String> {
    let names: Vec<_> = names.map(String::as_str).collect();
    let more = if names.len() > NAMED { format!(" and {} more", names.len() - NAMED) } else { String::new() };
    (!names.is_empty()).then(|| format!("{what}: {}{more}", names[..names.len().min(NAMED)].join(", ")))
}

impl Audit {
    fn judge_again(&mut self, statement: &Statement) {
        let Report { run, cases, .. } = &statement.report;
        let judgements = match run.client {
            Some(_) => cases.iter().map(|case| judge::judge(&case.history)).collect(),
            None => crate::judge::judge_report(&statement.report),
        };
        let judged = cases.iter().zip(judgements).map(|(case, judgement)| {
            let judgement = if run.strict { judgement.strict() } else { judgement };
            let is_as_claimed = (judgement.verdict, &judgement.upheld)
                == (case.judgement.verdict, &case.judgement.upheld)
                && (case.failed_runs == 0 || judgement.verdict == Verdict::Fail);
            (&case.name, judgement.verdict, is_as_claimed)
        });
        let judged: Vec<_> = judged.collect();
        let with = |verdict| judged.iter().filter(move |case| case.1 == verdict).map(|case| case.0);
        let misjudged = judged.iter().filter(|case| !case.2).map(|case| case.0);
        self.faults.extend(listed("the stated verdict does not follow from the evidence", misjudged));
        self.faults.extend(listed("the evidence shows a breach", with(Verdict::Fail)));
        self.gaps.extend(listed("inconclusive", with(Verdict::Inconclusive)));
        if with(Verdict::Pass).next().is_none() {
            self.gaps.push("no case passed".to_owned());
        }
        if run.no_skips {
            self.gaps.extend(listed("skipped, although --no-skips was given", with(Verdict::Skipped)));
        }
        let (covered, not_covered) = coverage(&statement.report);
        if (&covered, &not_covered) != (&statement.covered, &statement.not_covered) {
            self.faults.push("the clauses said to be covered are not those that the cases cover".to_owned());
        }
    }

    fn check_settings(&mut self, Report { run, cases, .. }: &Report) {
        let has_baseline = run.baseline.is_some() || cases.iter().any(|case| case.baseline.is_some());
        let gaps = [
            (run.profile < Profile::Standard)
                .then(|| format!("the {} profile leaves clauses out", run.profile.name())),
            (!run.filters.is_empty()).then(|| format!("the run was filtered: {}", run.filters.join(" "))),
            (run.shard.is_some() || !run.missing_shards.is_empty()).then(|| "the run was sharded".to_owned()),
            has_baseline.then(|| "a baseline of known failures was applied".to_owned()),
            run.halted.as_ref().map(|why| format!("the run ended early: {why}")),
        ];
        self.gaps.extend(gaps.into_iter().flatten());
    }

    fn check_cases(&mut self, statement: &Statement, asked: Option<&str>) -> anyhow::Result<()> {
        let Report { run, cases, clauses, .. } = &statement.report;
        let mut names = HashSet::new();
        let repeated = cases.iter().map(|case| &case.name).filter(|name| !names.insert(*name));
        self.faults.extend(listed("listed twice", repeated));

        let built_in = BUILT_IN.iter().map(|(name, _)| *name).find(|name| *name == run.suite);
        let Some(name) = asked.or(built_in) else {
            self.reference =
                "not built in, so nothing shows that it is strict or that all its cases are here; \
                              give its file as --suite to check that"
                    .to_owned();
            return Ok(());
        };
        // Only whether a variable has a value decides the cases, so its name can stand in for it.
        let given = statement.given.iter().map(|name| (name.clone(), name.clone())).collect();
        let suite = Source::load(name)?.bind(&given, Missing::Pretend)?;
        let is_same = suite.digest == run.suite_digest;
        ensure!(is_same || asked.is_none(), "{name} is not the suite that was run: their digests differ");
        self.reference = match (is_same, asked) {
            (true, Some(_)) => format!("the same as {name}"),
            (true, None) => "the built-in one".to_owned(),
            (false, _) => "NOT this version's built-in one, though it must have all of that one's cases; \
                           give its file as --suite to check it"
                .to_owned(),
        };

        let expected = expected_cases(&suite, &statement.report)?;
        let mut absent: Vec<_> = expected.keys().filter(|name| !names.contains(name)).collect();
        absent.sort();
        self.gaps.extend(listed("cases are missing", absent.into_iter()));
        if is_same {
            let is_foreign =
                |case: &&CaseReport| !expected.get(&case.name).is_some_and(|rules| rules.govern(case));
            let foreign = cases.iter().filter(is_foreign).map(|case| &case.name);
            self.faults.extend(listed("not a case of the suite, or judged by other terms", foreign));
            let stated = match run.client {
                Some(_) => &judge::clauses(scenario::section(&suite)?),
                None => &suite.clauses,
            };
            self.faults.extend((stated != clauses).then(|| "the clauses are not the suite's".to_owned()));
        }
        Ok(())
    }
}

fn expected_cases(suite: &Suite, Report { run, .. }: &Report) -> anyhow::Result<HashMap<String, Rules>> {
    if run.client.is_some() {
        return Ok(scenario::all(suite)?
            .into_iter()
            .map(|it| (it.name, Rules::Client(it.conduct)))
            .collect());
    }
    let plan =
        Plan::new(suite, &Options { profile: run.profile, seed: run.seed, ..Options::default() }, None)?;
    Ok(plan.cases.into_iter().map(|case| (case.name, Rules::Server(case.terms))).collect())
}

impl Rules {
    fn govern(&self, case: &CaseReport) -> bool {
        let task = |it: &Conduct| (it.parties, it.transfers, it.aim.clone(), it.aim_is_given, it.disturbance);
        match self {
            Self::Server(terms) => *terms == case.terms,
            Self::Client(conduct) => case.history.conduct.as_deref().map(task) == Some(task(conduct)),
        }
    }
}
