//! What a failed case leads with, and which case comes first, in every format.

use super::headline::{headline, is_about_payment};
use crate::model::{CaseReport, Finding, Kind};

pub struct Lead<'a> {
    pub worst: &'a Finding,
    /// The finding whose cause and requests explain the worst one. A count shows that too much or too little was
    /// paid, and the ids in the answers may show why.
    pub explanation: &'a Finding,
    pub headline: String,
}

impl<'a> Lead<'a> {
    /// Nothing if the case has no breach.
    pub fn of(case: &'a CaseReport) -> Option<Self> {
        let breaches = case.breaches_to_show();
        let worst = *breaches.first()?;
        let cause = match worst.kind {
            // Each trial is a fault of its own, so one never explains another.
            _ if case.history.backend.is_some() => None,
            Kind::SecondPayout | Kind::SecondRecord if worst.likely.is_none() => Some(Kind::SecondRecord),
            Kind::MissingEffect => Some(Kind::MergedRecords),
            _ => None,
        };
        let explains = |other: &&Finding| Some(other.kind) == cause && other.likely.is_some();
        let explanation = breaches.into_iter().find(explains).unwrap_or(worst);
        Some(Self { worst, explanation, headline: headline(case, worst) })
    }
}

/// Sorts the worst case first: by its worst breach, and then payments before other records.
pub fn rank(case: &CaseReport) -> impl Ord + use<> {
    let worst = case.breaches_to_show().first().copied();
    (worst.is_none(), worst.map(|breach| (breach.kind, !is_about_payment(case, breach))))
}
