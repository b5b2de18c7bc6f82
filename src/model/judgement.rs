//! What the evidence of one case means.

use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Kind, Source, is_default};

/// In rising order of weight: when the runs of a repeated case differ, the heaviest stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Skipped,
    Pass,
    Inconclusive,
    Fail,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Judgement {
    pub verdict: Verdict,
    /// Why the case is inconclusive or skipped. Cases with one cause have the same text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Option<String>,
    /// Not empty when the verdict is `fail`. The first is the one to show first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub breaches: Vec<Finding>,
    /// Differences on points that the contract leaves open.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notes: Vec<Finding>,
    /// The clauses that this evidence shows to hold.
    #[serde(default, skip_serializing_if = "is_default")]
    pub upheld: Vec<String>,
    /// What each source of evidence showed of the case's effects.
    #[serde(default, skip_serializing_if = "is_default")]
    pub counted: Vec<Counted>,
}

/// One source of evidence before the case and at the end of the run, for people.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Counted {
    pub what: String,
    /// Before and after, unless it could not be read.
    pub readings: Option<[String; 2]>,
    /// The change, or why it is not known.
    pub change: String,
}

/// A difference between the contract and the evidence, worded once for every format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    pub clause: String,
    #[serde(default)]
    pub kind: Kind,
    pub expected: String,
    pub actual: String,
    /// The cause that the evidence points to. Findings with one cause have the same text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub likely: Option<String>,
    /// What usually fixes that cause.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fix: Option<String>,
    /// Present if a count showed more than was due.
    #[serde(default, skip_serializing_if = "is_default")]
    pub excess: Option<Excess>,
    /// The numbers of the exchanges that show it.
    pub exchanges: Vec<usize>,
}

/// How much more a count showed than the requests should have added, in the count's own unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Excess {
    pub source: Source,
    pub extra: Decimal,
    /// Absent if it is not known.
    #[serde(default, skip_serializing_if = "is_default")]
    pub due: Option<Due>,
    /// Where a total was read, below the base URL.
    #[serde(default, skip_serializing_if = "is_default")]
    pub path: Option<String>,
}

/// What some records should add to a count.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Due {
    pub sum: Decimal,
    pub records: usize,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Self::Skipped => "skipped",
            Self::Pass => "pass",
            Self::Inconclusive => "inconclusive",
            Self::Fail => "fail",
        }
    }
}

impl Judgement {
    /// A verdict that rests on a reason rather than on findings.
    pub fn because(verdict: Verdict, reason: impl Into<String>) -> Self {
        Self {
            verdict,
            reason: Some(reason.into()),
            breaches: vec![],
            notes: vec![],
            upheld: vec![],
            counted: vec![],
        }
    }

    /// The same judgement under `--strict`, where a note is a breach.
    pub fn strict(mut self) -> Self {
        if !self.notes.is_empty() {
            self.upheld.retain(|clause| self.notes.iter().all(|note| note.clause != *clause));
            self.breaches.append(&mut self.notes);
            self.verdict = Verdict::Fail;
            self.reason = None;
        }
        self
    }
}
