//! What changed between an earlier run and this one, case by case.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::baseline::breach_ids;
use super::closing;
use super::text::some_of;
use crate::model::{BreachId, CaseReport, Kind, Report, Verdict};

/// Breaches named for each side of a change.
const NAMED: usize = 3;

#[derive(Serialize)]
pub struct Change<'a> {
    pub name: &'a str,
    pub before: &'static str,
    pub after: &'static str,
    /// For a case that failed both times, how the breaches differ.
    pub detail: Option<String>,
}

/// The cases whose verdicts differ, or that fail in another way. Failures come first.
pub fn compare<'a>(earlier: &'a Report, report: &'a Report) -> Vec<Change<'a>> {
    let mut pairs = IndexMap::<&str, [Option<&CaseReport>; 2]>::new();
    for (side, report) in [earlier, report].into_iter().enumerate() {
        for case in &report.cases {
            pairs.entry(&case.name).or_default()[side] = Some(case);
        }
    }
    let word = |verdict: Option<Verdict>| verdict.map_or("not run", Verdict::name);
    let mut changes = Vec::new();
    for (name, [old, new]) in pairs {
        let (before, after) = (verdict(earlier, name, old), verdict(report, name, new));
        let detail = old.zip(new).and_then(|(old, new)| changed_breaches(old, new));
        if before != after || detail.is_some() {
            changes.push((after, Change { name, before: word(before), after: word(after), detail }));
        }
    }
    changes.sort_by_key(|(after, _)| std::cmp::Reverse(*after));
    changes.into_iter().map(|(_, change)| change).collect()
}

fn verdict(report: &Report, name: &str, case: Option<&CaseReport>) -> Option<Verdict> {
    match case {
        Some(case) => Some(case.judgement.verdict),
        None => closing::passed_unlisted(report, name).then_some(Verdict::Pass),
    }
}

fn changed_breaches(old: &CaseReport, new: &CaseReport) -> Option<String> {
    let (before, after) = (breach_ids(old), breach_ids(new));
    if before.is_empty() || after.is_empty() {
        return None;
    }
    // A kind that was never stored cannot be said to have changed.
    let is_same = if before.iter().chain(&after).any(|breach| breach.kind == Kind::Unstated) {
        clauses(&before) == clauses(&after)
    } else {
        before == after
    };
    let named = |breaches| some_of(breaches, NAMED).join(", ");
    (!is_same).then(|| format!("now {}; was {}", named(&after), named(&before)))
}

fn clauses(breaches: &IndexSet<BreachId>) -> HashSet<&String> {
    breaches.iter().map(|breach| &breach.clause).collect()
}
