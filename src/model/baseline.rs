//! What a baseline of known failures says of one case.

use jiff::civil::Date;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CaseReport, Verdict, is_default};

/// A failure that someone has decided to live with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Known {
    pub reason: String,
    /// The last day, in UTC, on which the entry holds.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expires: Option<Date>,
    /// Whether that day had passed when the baseline was applied.
    pub expired: bool,
}

impl CaseReport {
    /// Whether the case failed, and the baseline accepts that.
    pub fn is_known_failure(&self) -> bool {
        self.judgement.verdict == Verdict::Fail && self.baseline.as_ref().is_some_and(|known| !known.expired)
    }

    pub fn fails_the_gate(&self) -> bool {
        self.judgement.verdict == Verdict::Fail && !self.is_known_failure()
    }
}
