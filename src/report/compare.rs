//! What changed between an earlier run and this one, case by case.

use indexmap::IndexMap;
use serde::Serialize;

use crate::model::{Report, Verdict};

#[derive(Serialize)]
pub struct Change<'a> {
    pub name: &'a str,
    pub before: &'static str,
    pub after: &'static str,
}

/// The cases whose verdicts differ, new failures first.
pub fn compare<'a>(earlier: &'a Report, report: &'a Report) -> Vec<Change<'a>> {
    let mut verdicts = IndexMap::<&str, [Option<Verdict>; 2]>::new();
    for (side, report) in [earlier, report].into_iter().enumerate() {
        for case in &report.cases {
            verdicts.entry(&case.name).or_default()[side] = Some(case.judgement.verdict);
        }
    }
    verdicts.retain(|_, [before, after]| before != after);
    verdicts.sort_by(|_, [_, one], _, [_, other]| other.cmp(one));
    let word = |verdict: Option<Verdict>| verdict.map_or("not run", Verdict::name);
    let changes = verdicts.into_iter();
    changes.map(|(name, [before, after])| Change { name, before: word(before), after: word(after) }).collect()
}
