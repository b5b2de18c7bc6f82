//! What a baseline of known failures says of one case.

use std::fmt;

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CaseReport, Finding, Kind, Verdict, is_default};

/// The baseline's entries for a case, taken together: those that cover its breaches, or else all of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Known {
    pub reason: String,
    /// The last day, in UTC, on which all of the entries apply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires: Option<Date>,
    /// Whether that day had passed when the baseline was applied.
    pub expired: bool,
    /// The case's breaches that no entry covers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unaccepted: Vec<BreachId>,
}

/// What stays the same when one fault shows again, though ids and amounts differ.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct BreachId {
    pub clause: String,
    pub kind: Kind,
}

impl BreachId {
    pub fn of(finding: &Finding) -> Self {
        Self { clause: finding.clause.clone(), kind: finding.kind }
    }
}

impl fmt::Display for BreachId {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self.kind {
            Kind::Unstated => write!(out, "{}", self.clause),
            kind => write!(out, "{} ({})", self.clause, kind.name()),
        }
    }
}

impl CaseReport {
    /// Whether the case failed, and the baseline accepts every one of its breaches.
    pub fn is_known_failure(&self) -> bool {
        let accepts_all = |known: &Known| !known.expired && known.unaccepted.is_empty();
        self.judgement.verdict == Verdict::Fail && self.baseline.as_ref().is_some_and(accepts_all)
    }

    pub fn fails_the_gate(&self) -> bool {
        self.judgement.verdict == Verdict::Fail && !self.is_known_failure()
    }

    pub fn is_known_breach(&self, breach: &Finding) -> bool {
        let accepts = |known: &Known| !known.expired && !known.unaccepted.contains(&BreachId::of(breach));
        self.baseline.as_ref().is_some_and(accepts)
    }

    /// The breaches in the order in which to show them: new before known, and then the worst first.
    pub fn breaches_to_show(&self) -> Vec<&Finding> {
        let mut breaches = Vec::from_iter(&self.judgement.breaches);
        breaches.sort_by_key(|breach| (self.is_known_breach(breach), breach.kind));
        breaches
    }
}
