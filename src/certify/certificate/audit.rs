//! Judges a signed statement afresh: whether its verdicts follow from its evidence, and whether it is what
//! the verifier asked for.

use std::collections::HashSet;

use jiff::{SignedDuration, Timestamp};

use super::coverage::Coverage;
use super::reference::{self, Comparison};
use super::{Statement, listed};
use crate::certify::judge;
use crate::model::{Exit, Judgement, Profile, Report, Run, Verdict};
use crate::suite::Vars;

/// How far the signer's clock may be ahead of the verifier's.
const CLOCK_SKEW: SignedDuration = SignedDuration::from_mins(10);

/// What the verifier asks of a certificate.
#[derive(Default)]
pub struct Requirements {
    /// By default, the built-in suite that the run's is or extends.
    pub suite: Option<String>,
    pub vars: Vars,
    pub artifact: Option<String>,
    pub challenge: Option<String>,
    pub max_age: Option<SignedDuration>,
    /// A client must have been tried with crashes.
    pub resumes: bool,
}

pub struct Audit {
    /// Breaches of the contract, and claims that the evidence contradicts.
    pub faults: Vec<String>,
    /// Why the run shows less than the verifier asks for.
    pub gaps: Vec<String>,
    pub(super) comparison: Comparison,
}

/// An error means that the verifier's suite cannot be used.
pub fn audit(statement: &Statement, requirements: &Requirements, now: Timestamp) -> anyhow::Result<Audit> {
    let mut audit =
        Audit { faults: vec![], gaps: vec![], comparison: reference::compare(statement, requirements)? };
    let report = &statement.report;
    if report.run.upgraded_from.is_some() {
        audit.gaps.push(lacking_in_format_1(&report.run).to_owned());
        audit.check_verdicts(report, report.cases.iter().map(|case| case.judgement.verdict).collect());
    } else {
        audit.judge_again(statement);
    }
    audit.check_run(report);
    audit.gaps.append(&mut audit.comparison.gaps);
    audit.check_requirements(statement, requirements, now);
    Ok(audit)
}

fn lacking_in_format_1(run: &Run) -> &'static str {
    match run.client {
        Some(_) => {
            "it is of an earlier version, so its evidence was not judged again, and it lacks these checks: \
             a 500, an outage, reads that fail, \"still in progress\" and a crash"
        }
        None => {
            "it is of an earlier version, so its evidence was not judged again, and it lacks these checks: \
             the last count of payouts after the watch, proof that each cut connection reached the application, \
             and races whose copies differ"
        }
    }
}

impl Audit {
    pub fn exit(&self) -> Exit {
        match (self.faults.is_empty(), self.gaps.is_empty()) {
            (false, _) => Exit::Breach,
            (true, false) => Exit::Inconclusive,
            (true, true) => Exit::Passed,
        }
    }

    fn judge_again(&mut self, Statement { claims, report }: &Statement) {
        let mut judgements = match report.run.client {
            Some(_) => judge::judge_all(report.cases.iter().map(|case| &case.history)),
            None => crate::judge::judge_report(report),
        };
        if report.run.strict {
            judgements = judgements.into_iter().map(Judgement::strict).collect();
        }
        let misjudged = report.cases.iter().zip(&judgements).filter(|(case, judgement)| {
            let hides_failed_run = case.failed_runs > 0 && judgement.verdict != Verdict::Fail;
            hides_failed_run
                || (judgement.verdict, &judgement.upheld) != (case.judgement.verdict, &case.judgement.upheld)
        });
        let misjudged = misjudged.map(|(case, _)| &case.name);
        self.faults.extend(listed("the stated verdict does not follow from the evidence", misjudged));
        self.check_verdicts(report, judgements.iter().map(|judgement| judgement.verdict).collect());
        if Coverage::of(report) != claims.coverage {
            self.faults.push("the clauses said to be covered are not those that the cases cover".to_owned());
        }
    }

    fn check_verdicts(&mut self, report: &Report, verdicts: Vec<Verdict>) {
        let with = |wanted: Verdict| {
            let cases = report.cases.iter().zip(&verdicts);
            cases.filter(move |(_, verdict)| **verdict == wanted).map(|(case, _)| &case.name)
        };
        self.faults.extend(listed("the evidence shows a failure", with(Verdict::Fail)));
        self.gaps.extend(listed("inconclusive", with(Verdict::Inconclusive)));
        if !verdicts.contains(&Verdict::Pass) {
            self.gaps.push("no case passed".to_owned());
        }
        if report.run.no_skips {
            self.gaps.extend(listed("skipped, although --no-skips was given", with(Verdict::Skipped)));
        }
    }

    fn check_run(&mut self, Report { run, cases, .. }: &Report) {
        let mut names = HashSet::new();
        let repeated =
            cases.iter().map(|case| &case.name).filter(|name| !names.insert(reference::short_name(name)));
        self.faults.extend(listed("listed twice", repeated));

        let has_baseline = run.baseline.is_some() || cases.iter().any(|case| case.baseline.is_some());
        let is_demo = run.client.is_none() && run.targets.iter().any(|target| target == Run::EMBEDDED);
        let gaps = [
            is_demo.then(|| {
                "the server was retrysafe's embedded sandbox, which says nothing of the signer's".to_owned()
            }),
            (run.profile < Profile::Standard)
                .then(|| format!("the {} profile leaves clauses out", run.profile.name())),
            (!run.filters.is_empty()).then(|| format!("the run was filtered: {}", run.filters.join(" "))),
            (run.shard.is_some() || !run.missing_shards.is_empty()).then(|| "the run was sharded".to_owned()),
            has_baseline.then(|| "a baseline of known failures was applied".to_owned()),
            run.halted.as_ref().map(|why| format!("the run ended early: {why}")),
        ];
        self.gaps.extend(gaps.into_iter().flatten());
    }

    fn check_requirements(
        &mut self,
        Statement { claims, report }: &Statement,
        requirements: &Requirements,
        now: Timestamp,
    ) {
        let bindings = [
            ("artifact", &requirements.artifact, &claims.artifact),
            ("challenge", &requirements.challenge, &claims.challenge),
        ];
        for (what, wanted, stated) in bindings {
            match (wanted, stated) {
                (Some(_), None) => self.gaps.push(format!("it names no {what}")),
                (Some(wanted), Some(stated)) if wanted != stated => {
                    self.gaps.push(format!("its {what} is {stated}, not {wanted}"));
                }
                _ => {}
            }
        }
        if requirements.resumes && report.run.client.is_none() {
            self.gaps.push("--resumes asks for a client's certificate, and this is a server's".to_owned());
        }
        let Some(max_age) = requirements.max_age else { return };
        let (started, issued) = (report.run.started, claims.issued);
        if started.max(issued).duration_since(now) > CLOCK_SKEW {
            self.gaps.push("it is dated in the future, so its age is not known".to_owned());
        } else if now.duration_since(started.min(issued)) > max_age {
            self.gaps.push(format!(
                "the run of {} is older than --max-age allows",
                started.min(issued).strftime("%Y-%m-%d %H:%M UTC")
            ));
        }
    }
}
