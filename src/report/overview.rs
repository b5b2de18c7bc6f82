//! What a run comes to, worded once for the terminal, the page and the Markdown summary.

use indexmap::{IndexMap, IndexSet};

use super::compare::{Change, compare};
use super::coverage::{Clause, Mark, coverage};
use super::lead::{Lead, rank};
use super::text::{count, millis, some_of};
use super::{baseline, effects};
use crate::model::{CaseReport, Exit, Finding, Report, Verdict};

pub struct Overview<'a> {
    pub report: &'a Report,
    pub(super) clauses: Vec<Clause<'a>>,
    /// Failures of the gate, by likely cause, or by clause where the evidence points to none. The worst is first.
    pub(super) failures: Vec<Group<'a>>,
    pub(super) inconclusive: Vec<Group<'a>>,
    pub(super) skipped: Vec<Group<'a>>,
    /// One for each different note, with the cases that made it.
    pub(super) notes: Vec<(&'a Finding, Vec<&'a CaseReport>)>,
    /// What a reader should know beside the verdicts: a missing shard, a stale baseline entry.
    pub remarks: Vec<String>,
    /// Against an earlier run, if one was given.
    pub(super) changes: Option<Vec<Change<'a>>>,
}

/// Cases that have one cause.
pub(super) struct Group<'a> {
    pub cause: String,
    pub cases: Vec<&'a CaseReport>,
}

impl<'a> Overview<'a> {
    pub fn new(report: &'a Report, earlier: Option<&'a Report>) -> Self {
        let reason = |case: &CaseReport| case.judgement.reason.clone().unwrap_or_default();
        let mut notes = IndexMap::<_, (_, Vec<&CaseReport>)>::new();
        for case in &report.cases {
            for note in &case.judgement.notes {
                let (_, cases) = notes.entry((&note.clause, &note.expected)).or_insert((note, vec![]));
                if cases.last().is_none_or(|last| last.name != case.name) {
                    cases.push(case);
                }
            }
        }
        let marked = |mark| report.cases.iter().filter(move |case| Mark::of(case) == mark);
        let inconclusive = grouped(marked(Mark::Inconclusive), reason);
        // Among equally bad failures the suite's order stands, which puts the plainest case first.
        let mut failed: Vec<_> = marked(Mark::Fail).collect();
        failed.sort_by_cached_key(|case| rank(case));
        Self {
            report,
            clauses: coverage(report),
            failures: grouped(failed, cause_of_failure),
            skipped: grouped(marked(Mark::Skipped), reason),
            notes: notes.into_values().collect(),
            remarks: remarks(report, &inconclusive),
            inconclusive,
            changes: earlier.map(|earlier| compare(earlier, report)),
        }
    }

    /// The gate's outcome as a mark, as a word, and in a sentence.
    pub(super) fn verdict(&self) -> (Mark, &'static str, String) {
        let (mark, word, mut sentence) = match self.report.exit() {
            Exit::Breach => {
                (Mark::Fail, "FAILED", format!("{} failed", count(self.clauses_with(Mark::Fail), "clause")))
            }
            Exit::Passed => (Mark::Pass, "PASSED", self.what_passed()),
            _ => (Mark::Inconclusive, "INCONCLUSIVE", self.why_inconclusive().to_owned()),
        };
        if let Some(window) = effects::window(self.report) {
            sentence += &format!("; {window}");
        }
        (mark, word, sentence)
    }

    /// The worst thing that happened, and in which case.
    pub(super) fn worst(&self) -> Option<(String, &'a CaseReport)> {
        let case = self.failures.first()?.cases[0];
        Some((Lead::of(case)?.headline, case))
    }

    fn clauses_with(&self, mark: Mark) -> usize {
        self.clauses.iter().filter(|clause| clause.mark == mark).count()
    }

    /// As in "2 clauses checked, 16 not selected".
    fn what_passed(&self) -> String {
        let known = self.clauses_with(Mark::Known);
        let not_selected = self.clauses.iter().filter(|clause| !clause.is_selected).count();
        let mut sentence = format!("{} checked", count(self.clauses_with(Mark::Pass) + known, "clause"));
        if known > 0 {
            sentence = format!("no new failure; {sentence} ({known} with a known failure)");
        }
        let not_judged = self.clauses_with(Mark::Silent) - not_selected;
        for (number, standing) in [(not_judged, "not judged"), (not_selected, "not selected")] {
            if number > 0 {
                sentence += &format!(", {number} {standing}");
            }
        }
        sentence
    }

    fn why_inconclusive(&self) -> &'static str {
        let Report { run, cases, .. } = self.report;
        if !run.missing_shards.is_empty() {
            "the results of a shard are missing"
        } else if run.halted.is_some() {
            "the run ended early"
        } else if !self.inconclusive.is_empty() {
            "some cases could not be checked"
        } else if self.report.count(Verdict::Skipped) == cases.len() {
            "nothing was checked"
        } else {
            "cases were skipped, and --no-skips was given"
        }
    }

    /// As in "12 cases: 1 failed, 11 passed; 80 requests in 1.2 s".
    pub(super) fn totals(&self) -> String {
        let Report { run, cases, .. } = self.report;
        let mut totals = count(cases.len(), "case");
        if !cases.is_empty() {
            totals += &format!(": {}", Mark::tally(cases.iter().map(Mark::of)));
        }
        if !self.notes.is_empty() {
            totals += &format!("; {}", count(self.notes.len(), "note"));
        }
        format!("{totals}; {} in {}", count(run.requests as usize, "request"), millis(run.duration_ms))
    }

    /// What was run, against what, and what it left behind.
    pub(super) fn facts(&self) -> Vec<(&'static str, String)> {
        let Report { run, created, .. } = self.report;
        let cleaned = created.iter().filter(|record| record.cleaned).count();
        let records_made = format!("{} ({cleaned} cleaned up)", created.len());
        let switches = [(run.strict, "--strict"), (run.no_skips, "--no-skips")];
        let facts = [
            ("suite", run.suite.clone()),
            ("client", run.client.clone().unwrap_or_default()),
            ("target", run.targets.join(", ")),
            ("profile", run.profile.name().to_owned()),
            ("filter", run.filters.join(" ")),
            ("shard", run.shard.map(|shard| format!("{}/{}", shard.index, shard.of)).unwrap_or_default()),
            ("flags", switches.iter().filter(|on| on.0).map(|on| on.1).collect::<Vec<_>>().join(" ")),
            ("baseline", run.baseline.clone().unwrap_or_default()),
            ("seed", if run.client.is_some() { String::new() } else { run.seed.to_string() }),
            ("started", run.started.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()),
            ("money moved", effects::money_moved(run).unwrap_or_default()),
            ("records made", if effects::is_embedded(run) { String::new() } else { records_made }),
            ("left behind", effects::left_in_brief(self.report).unwrap_or_default()),
            ("tag", run.tag.clone()),
            ("retrysafe", run.tool_version.clone()),
        ];
        facts.into_iter().filter(|(_, value)| !value.is_empty()).collect()
    }

    /// What the run did not set out to test, once each.
    pub(super) fn untested(&self) -> IndexSet<&'a str> {
        self.report.run.untested.iter().map(String::as_str).collect()
    }

    pub(super) fn known_failures(&self) -> impl Iterator<Item = &'a CaseReport> + Clone {
        self.report.cases.iter().filter(|case| case.is_known_failure())
    }

    /// Failed, then without evidence, then passed.
    pub(super) fn clauses_worst_first(&self) -> Vec<&Clause<'a>> {
        let mut clauses: Vec<_> = self.clauses.iter().collect();
        clauses.sort_by_key(|clause| (clause.mark == Mark::Pass, std::cmp::Reverse(clause.mark)));
        clauses
    }

    /// The clauses without evidence, by their standing and why they have none.
    pub(super) fn uncovered(&self) -> IndexMap<(&str, &str), Vec<&str>> {
        let mut reasons = IndexMap::<_, Vec<_>>::new();
        for clause in self.clauses.iter().filter(|clause| clause.mark == Mark::Silent) {
            reasons.entry((clause.standing(), clause.detail.as_str())).or_default().push(clause.id);
        }
        reasons
    }
}

fn cause_of_failure(case: &CaseReport) -> String {
    let Some(lead) = Lead::of(case) else { return "no finding was stored".to_owned() };
    lead.explanation.likely.clone().unwrap_or_else(|| format!("no cause is known ({})", lead.worst.clause))
}

fn grouped<'a>(
    cases: impl IntoIterator<Item = &'a CaseReport>,
    cause: impl Fn(&CaseReport) -> String,
) -> Vec<Group<'a>> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for case in cases {
        groups.entry(cause(case)).or_default().push(case);
    }
    groups.into_iter().map(|(cause, cases)| Group { cause, cases }).collect()
}

fn remarks(report: &Report, inconclusive: &[Group]) -> Vec<String> {
    let is_said = |why: &&String| inconclusive.iter().any(|group| group.cause.contains(why.as_str()));
    let halted = report.run.halted.as_ref().filter(|why| !is_said(why));
    let mut remarks = Vec::from_iter(halted.map(|why| format!("The run ended early: {why}")));
    remarks.extend(missing_shards(report));
    let fixed = report.cases.iter().filter(|case| case.baseline.is_some() && Mark::of(case) == Mark::Pass);
    remarks.extend(baseline::now_passing(fixed.map(|case| &case.name)));
    remarks
}

pub(super) fn missing_shards(report: &Report) -> Option<String> {
    let missing = &report.run.missing_shards;
    let names = some_of(missing.iter().map(|shard| format!("{}/{}", shard.index, shard.of)), 20).join(", ");
    match missing.len() {
        0 => None,
        1 => Some(format!("Shard {names} is missing, so its cases were not checked.")),
        _ => Some(format!("Shards {names} are missing, so their cases were not checked.")),
    }
}
