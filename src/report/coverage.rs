//! Where each clause stands, and why the ones without evidence have none.

use indexmap::IndexMap;
use serde::Serialize;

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
    /// `Fail`, `Known`, `Pass`, or `Silent` when it is not covered.
    pub mark: Mark,
    /// The tally of its cases, or why it is not covered.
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
        match Self::of(case) {
            mark if case.judgement.breaches.iter().any(|breach| breach.clause == clause) => mark,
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
            Mark::Fail => "breached",
            Mark::Known => "known breach",
            Mark::Pass if has_gap => "holds in part",
            Mark::Pass => "holds",
            _ => "not covered",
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
    let has_failed = |place: usize| report.cases[place].judgement.verdict == Verdict::Fail;
    let clauses = bearing.into_iter().map(|(id, cases)| {
        let marks = cases.iter().map(|(_, mark)| *mark);
        let shown = marks.clone().filter(|mark| matches!(mark, Mark::Pass | Mark::Known | Mark::Fail)).max();
        let detail = match shown {
            Some(_) => Mark::tally(marks),
            None if marks.clone().max() == Some(Mark::Silent)
                && cases.iter().all(|(place, _)| has_failed(*place)) =>
            {
                "its cases failed on another clause".to_owned()
            }
            None => why_uncovered(&report.run, marks.max()),
        };
        let requirement = report.clauses.get(id).map_or("", String::as_str);
        Clause { id, requirement, mark: shown.unwrap_or(Mark::Silent), detail, cases }
    });
    clauses.collect()
}

fn why_uncovered(run: &Run, heaviest: Option<Mark>) -> String {
    match heaviest {
        Some(Mark::Inconclusive) => "the cases were inconclusive".to_owned(),
        Some(Mark::Skipped) => "the cases were skipped".to_owned(),
        _ if run.profile == Profile::Smoke && (heaviest.is_some() || run.filters.is_empty()) => {
            "outside the smoke profile".to_owned()
        }
        Some(_) => "the cases that ran gave no evidence either way".to_owned(),
        None if !run.missing_shards.is_empty() => {
            format!("no case here, with {} missing", count(run.missing_shards.len(), "shard"))
        }
        None if !run.filters.is_empty() => "left out by the filter".to_owned(),
        None if run.shard.is_some() => "left to other shards".to_owned(),
        None if run.halted.is_some() => "the run ended early".to_owned(),
        None => format!("no case in the {} profile", run.profile.name()),
    }
}
