//! Which clauses a run has passed, and on which resources.

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use crate::model::Report;

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Coverage {
    /// The clauses that were shown on every resource that has a case for them.
    pub covered: Vec<String>,
    /// The others, be they breached, unchecked, or shown on some resources only.
    pub not_covered: Vec<String>,
    /// The resources on which each clause was shown.
    #[serde(default)]
    pub shown_on: IndexMap<String, Vec<String>>,
}

/// One clause's resources.
#[derive(Default)]
pub struct Resources<'a> {
    pub shown: IndexSet<&'a str>,
    pub not_shown: IndexSet<&'a str>,
}

/// By clause, in the suite's order. A clause that is breached anywhere is shown nowhere.
pub fn by_clause(report: &Report) -> IndexMap<&str, Resources<'_>> {
    let mut by_clause: IndexMap<_, _> =
        report.clauses.keys().map(|id| (id.as_str(), Resources::default())).collect();
    let breaches = report.cases.iter().flat_map(|case| &case.judgement.breaches);
    let breached: IndexSet<_> = breaches.map(|breach| &breach.clause).collect();
    for case in &report.cases {
        for clause in case.clauses.iter().chain(&case.judgement.upheld) {
            let Some(resources) = by_clause.get_mut(clause.as_str()) else { continue };
            if case.judgement.upheld.contains(clause) && !breached.contains(clause) {
                resources.shown.insert(&case.resource);
            } else {
                resources.not_shown.insert(&case.resource);
            }
        }
    }
    for Resources { shown, not_shown } in by_clause.values_mut() {
        not_shown.retain(|resource| !shown.contains(resource));
    }
    by_clause
}

impl Coverage {
    pub fn of(report: &Report) -> Self {
        let mut coverage = Self::default();
        for (clause, Resources { shown, not_shown }) in by_clause(report) {
            if !shown.is_empty() && not_shown.is_empty() {
                coverage.covered.push(clause.to_owned());
            } else {
                coverage.not_covered.push(clause.to_owned());
            }
            if !shown.is_empty() {
                coverage.shown_on.insert(clause.to_owned(), shown.into_iter().map(str::to_owned).collect());
            }
        }
        coverage
    }
}
