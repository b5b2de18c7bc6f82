//! What a failed case leads with, in every format.

use super::headline::headline;
use crate::model::{CaseReport, Finding, Kind};

pub struct Lead<'a> {
    pub worst: &'a Finding,
    /// The finding whose cause and requests explain the worst one. A count shows that a retry paid, and two ids for
    /// one key show how.
    pub explanation: &'a Finding,
    pub headline: String,
}

impl<'a> Lead<'a> {
    /// Nothing if the case has no breach.
    pub fn of(case: &'a CaseReport) -> Option<Self> {
        let breaches = case.breaches_to_show();
        let worst = *breaches.first()?;
        // Each trial is a fault of its own, so one never explains another.
        let needs_cause =
            worst.kind.is_duplicate() && worst.likely.is_none() && case.history.backend.is_none();
        let explains =
            |other: &&Finding| needs_cause && other.kind == Kind::SecondRecord && other.likely.is_some();
        let explanation = breaches.into_iter().find(explains).unwrap_or(worst);
        Some(Self { worst, explanation, headline: headline(case, worst) })
    }
}
