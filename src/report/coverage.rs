//! Where each clause stands, and why the ones without evidence have none.

use indexmap::IndexMap;
use serde::Serialize;

use super::closing::has_every_case;
use super::text::count;
use crate::model::{CaseReport, Profile, Report, Run, Verdict};

/// What a case shows, of itself or of one clause, in rising order of weight.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mark {
    /// The case ran, and its evidence says nothing of the clause.
    Silent,
    Skipped,
    Pass,
    Inconclusive,
    Known,
    Fail,
}

pub struct Clause<'a> {
    pub id: &'a str,
    pub requirement: &'a str,
    /// The cases that bear on the clause, by their place in the report.
    pub cases: Vec<(usize, Mark)>,
    /// `Fail`, `Known`, `Pass`, or `Silent` when nothing shows it either way.
    pub mark: Mark,
    /// Whether the run set out to check it.
    pub is_selected: bool,
    /// The tally of its cases, or why nothing shows it.
    pub detail: String,
}

impl Mark {
    pub fn of(case: &CaseReport) -> Self {
        match case.judgement.verdict {
            Verdict::Fail if case.is_known_failure() => Self::Known,
            Verdict::Fail => Self::Fail,
            Verdict::Inconclusive => Self::Inconclusive,
            Verdict::Pass => Self::Pass,
            Verdict::Skipped => Self::Skipped,
        }
    }

    fn of_clause(case: &CaseReport, clause: &str) -> Self {
        let breaches = case.judgement.breaches.iter().filter(|breach| breach.clause == clause);
        let of_breach = |breach| if case.is_known_breach(breach) { Self::Known } else { Self::Fail };
        if let Some(mark) = breaches.map(of_breach).max() {
            return mark;
        }
        match Self::of(case) {
            _ if case.judgement.upheld.iter().any(|upheld| upheld == clause) => Self::Pass,
            mark @ (Self::Inconclusive | Self::Skipped) => mark,
            _ => Self::Silent,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Silent => "no evidence",
            Self::Skipped => "skipped",
            Self::Pass => "pass",
            Self::Inconclusive => "inconclusive",
            Self::Known => "known",
            Self::Fail => "fail",
        }
    }

    /// As in "2 failed, 7 passed". `Silent` is not counted.
    pub fn tally(marks: impl Iterator<Item = Self> + Clone) -> String {
        let words = [
            (Self::Fail, "failed"),
            (Self::Known, "known to fail"),
            (Self::Inconclusive, "inconclusive"),
            (Self::Pass, "passed"),
            (Self::Skipped, "skipped"),
        ];
        let counts = words.map(|(mark, word)| (marks.clone().filter(|found| *found == mark).count(), word));
        let counts = counts.iter().filter(|(number, _)| *number > 0);
        counts.map(|(number, word)| format!("{number} {word}")).collect::<Vec<_>>().join(", ")
    }
}

impl Clause<'_> {
    pub fn standing(&self) -> &'static str {
        let has_gap = self.cases.iter().any(|(_, mark)| matches!(mark, Mark::Inconclusive | Mark::Skipped));
        match self.mark {
            Mark::Fail => "failed",
            Mark::Known => "known failure",
            Mark::Pass if has_gap => "passed in part",
            Mark::Pass => "passed",
            _ if self.is_selected => "not judged",
            _ => "not selected",
        }
    }
}

pub fn coverage(report: &Report) -> Vec<Clause<'_>> {
    let mut bearing: IndexMap<&str, Vec<_>> = report.clauses.keys().map(|id| (id.as_str(), vec![])).collect();
    for (place, case) in report.cases.iter().enumerate() {
        let breached = case.judgement.breaches.iter().map(|breach| &breach.clause);
        for id in case.clauses.iter().chain(&case.judgement.upheld).chain(breached) {
            let cases: &mut Vec<(usize, Mark)> = bearing.entry(id).or_default();
            if cases.last().is_none_or(|last| last.0 != place) {
                cases.push((place, Mark::of_clause(case, id)));
            }
        }
    }
    let clauses = bearing.into_iter().map(|(id, cases)| {
        let marks = cases.iter().map(|(_, mark)| *mark);
        let shown = marks.clone().filter(|mark| matches!(mark, Mark::Pass | Mark::Known | Mark::Fail)).max();
        let (is_selected, detail) = match shown {
            Some(_) => (true, Mark::tally(marks)),
            None => match why_not_judged(report, &cases) {
                Some(why) => (true, format!("because {why}")),
                None => (false, why_not_selected(&report.run, !cases.is_empty()).to_owned()),
            },
        };
        let requirement = report.clauses.get(id).map_or("", String::as_str);
        Clause { id, requirement, mark: shown.unwrap_or(Mark::Silent), is_selected, detail, cases }
    });
    clauses.collect()
}

/// Nothing if the run did not set out to check the clause.
fn why_not_judged(report: &Report, cases: &[(usize, Mark)]) -> Option<String> {
    let run = &report.run;
    let has_failed = |(place, _): &(usize, Mark)| report.cases[*place].judgement.verdict == Verdict::Fail;
    let why = match cases.iter().map(|(_, mark)| *mark).max() {
        Some(Mark::Inconclusive) => "its cases were inconclusive",
        Some(Mark::Skipped) => "its cases were skipped",
        Some(_) if cases.iter().all(has_failed) => "its cases failed on another clause",
        Some(_) if run.profile == Profile::Smoke => return None,
        Some(_) => "its cases gave no evidence either way",
        None if !run.missing_shards.is_empty() => {
            return Some(format!(
                "no case is here, with {} missing",
                count(run.missing_shards.len(), "shard")
            ));
        }
        None if run.halted.is_some() && has_every_case(run) => "the run ended early",
        None => return None,
    };
    Some(why.to_owned())
}

fn why_not_selected(run: &Run, has_cases: bool) -> &'static str {
    if run.profile == Profile::Smoke && (has_cases || run.filters.is_empty()) {
        "outside the smoke profile"
    } else if !run.filters.is_empty() {
        "left out by the filter"
    } else if run.shard.is_some() {
        "left to other shards"
    } else {
        "no case was planned for it"
    }
}
