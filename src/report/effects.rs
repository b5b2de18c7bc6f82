//! What a run did to the server, in words: how long it watched for late effects, what it paid, and what it left.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::closing::is_closing;
use super::text::count;
use crate::model::{CaseReport, Created, Report, Run, Topic, Verdict};

/// As in "no second payout within 30 s". It is said only if the run showed it, and left no doubt of it.
pub fn window(report: &Report) -> Option<String> {
    let run = &report.run;
    let watched_ms = run.watched_ms?;
    let is_upheld =
        |case: &CaseReport| effect_clause(case).is_some_and(|it| case.judgement.upheld.contains(it));
    let is_whole = run.halted.is_none() && run.missing_shards.is_empty();
    if !is_whole || !report.cases.iter().any(is_upheld) || report.cases.iter().any(casts_doubt) {
        return None;
    }
    let effect = if run.spent.is_zero() { "record or effect" } else { "payout" };
    Some(format!("no second {effect} within {}", at_least(watched_ms)))
}

fn effect_clause(case: &CaseReport) -> Option<&String> {
    case.terms.clauses.get(&Topic::Effect)
}

fn casts_doubt(case: &CaseReport) -> bool {
    let judgement = &case.judgement;
    let clause = effect_clause(case);
    let is_unchecked = judgement.verdict == Verdict::Inconclusive && clause.is_some();
    let mut findings = judgement.breaches.iter().chain(&judgement.notes);
    is_closing(&case.name)
        || is_unchecked
        || findings.any(|finding| finding.kind.is_duplicate() || Some(&finding.clause) == clause)
}

/// Rounded down, so that it never claims more than was watched.
fn at_least(ms: u64) -> String {
    let (seconds, tenths) = (ms / 1_000, ms % 1_000 / 100);
    match seconds {
        0 => format!("{ms} ms"),
        1..10 if tenths > 0 => format!("{seconds}.{tenths} s"),
        1..120 => format!("{seconds} s"),
        120..7_200 => format!("{} min", seconds / 60),
        _ => format!("{} h", seconds / 3_600),
    }
}

/// Nothing if no money can have moved.
pub fn money_moved(run: &Run) -> Option<String> {
    let unpriced = format!("{} of unknown amount", count(run.unpriced as usize, "payment"));
    match (run.spent.is_zero(), run.unpriced) {
        (true, 0) => None,
        (false, 0) => Some(format!("up to {}", run.spent)),
        (true, _) => Some(format!("unknown (up to {unpriced})")),
        (false, _) => Some(format!("up to {} and {unpriced}", run.spent)),
    }
}

/// The ids of the records that were not cleaned up, by resource.
pub fn left_behind(report: &Report) -> IndexMap<&str, Vec<&str>> {
    if is_embedded(&report.run) {
        return IndexMap::new();
    }
    ids_by_resource(report.created.iter().filter(|record| !record.cleaned))
}

/// The embedded sandbox ends with the command, and its records with it.
pub fn is_embedded(run: &Run) -> bool {
    run.targets.iter().any(|target| target == Run::EMBEDDED)
}

pub fn ids_by_resource<'a>(records: impl Iterator<Item = &'a Created>) -> IndexMap<&'a str, Vec<&'a str>> {
    let mut ids = IndexMap::<&str, Vec<&str>>::new();
    for record in records {
        ids.entry(&record.resource).or_default().push(&record.id);
    }
    ids
}

/// As in "5 records: 3 sender, 2 transaction".
pub fn left_in_brief(report: &Report) -> Option<String> {
    let left = left_behind(report);
    let all = left.values().map(Vec::len).sum();
    let counts = Vec::from_iter(left.iter().map(|(resource, ids)| format!("{} {resource}", ids.len())));
    (all > 0).then(|| format!("{}: {}", count(all, "record"), counts.join(", ")))
}

/// The part of `left_behind` that may still pay: all of it, if the report does not say which resources have effects.
pub fn payments_left(report: &Report) -> IndexMap<&str, Vec<&str>> {
    let with_effects = report.cases.iter().filter(|case| effect_clause(case).is_some());
    let paying: HashSet<_> = with_effects.map(|case| case.resource.as_str()).collect();
    let mut left = left_behind(report);
    left.retain(|resource, _| paying.is_empty() || paying.contains(resource));
    left
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_is_never_rounded_up() {
        let windows = [999, 2_040, 2_599, 30_999, 119_999, 179_999, 86_399_000].map(at_least);
        assert_eq!(windows, ["999 ms", "2 s", "2.5 s", "30 s", "119 s", "2 min", "23 h"]);
    }
}
