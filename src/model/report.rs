//! A whole run as stored in `report.json`, from which every other format is rendered, and its exit code.

use std::sync::Arc;

use indexmap::IndexMap;
use jiff::Timestamp;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Count, History, Judgement, Known, Terms, Verdict, is_default};

/// The version of the stored format.
pub const FORMAT: u32 = 2;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Report {
    pub format: u32,
    pub run: Run,
    /// Every clause of the suite, with its requirement.
    pub clauses: IndexMap<String, String>,
    pub cases: Vec<CaseReport>,
    /// The evidence on effects, which a run reads for all its cases together.
    #[serde(default, skip_serializing_if = "is_default")]
    pub counts: Vec<Count>,
    /// Every record that the run is known to have made.
    #[serde(default)]
    pub created: Vec<Created>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub tool_version: String,
    pub suite: String,
    /// SHA-256 of the suite's text, with that of the suites it extends.
    pub suite_digest: String,
    /// The base URLs under test.
    pub targets: Vec<String>,
    pub profile: Profile,
    pub seed: u64,
    /// Letters that appear in the generated names and e-mail addresses of this run alone.
    /// A merged report has those of each run, with spaces between.
    pub tag: String,
    pub started: Timestamp,
    pub duration_ms: u64,
    /// Requests sent, throttled ones aside.
    pub requests: u64,
    /// The money that the run may have moved, fees aside.
    pub spent: Decimal,
    /// How many payments of unknown amount it may have made besides.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unpriced: u64,
    /// `--settle` and `--watch`, as they were set. Absent for a client's run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waits: Option<Waits>,
    /// How long after the last retry the closing count was read. Absent if nothing was counted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub watched_ms: Option<u64>,
    /// In a shard, the names of the cases that all the shards together must hold.
    #[serde(default, skip_serializing_if = "is_default")]
    pub planned: Vec<String>,
    /// What the run did not set out to test, in one sentence each that says how to test it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub untested: Vec<String>,
    /// The format in which the run was first stored, if that is an earlier one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub upgraded_from: Option<u32>,
    /// The filters and `--skip` patterns given, as typed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub filters: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub shard: Option<Shard>,
    /// The command of the client under certification. Absent when a server was checked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub client: Option<String>,
    /// The settings that were changed from their defaults and decide how hard the cases try, as flags.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tuning: Vec<String>,
    pub strict: bool,
    pub no_skips: bool,
    /// Why the run ended early.
    #[serde(default, skip_serializing_if = "is_default")]
    pub halted: Option<String>,
    /// The file of known failures that was applied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub baseline: Option<String>,
    /// In a merged report, the shards whose results were not given.
    #[serde(default, skip_serializing_if = "is_default")]
    pub missing_shards: Vec<Shard>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Waits {
    pub settle_ms: u64,
    pub watch_ms: u64,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    clap::ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Profile {
    /// A quick check of the main rules on every route. It does not count payouts
    Smoke,
    /// Every clause of the contract, with payouts counted
    #[default]
    Standard,
    /// Also every variation on every route, random sequences of requests, and long waits
    Thorough,
}

/// One runner's share of the cases. `index` counts from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Shard {
    pub index: u32,
    pub of: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CaseReport {
    /// `suite::resource::rule`
    pub name: String,
    #[serde(flatten)]
    pub judgement: Judgement,
    /// The baseline's entry for this case, whatever the verdict.
    #[serde(default, skip_serializing_if = "is_default")]
    pub baseline: Option<Known>,
    pub resource: String,
    pub rule: String,
    /// What the case does and expects, in a sentence.
    pub about: String,
    /// The clauses that the case sets out to check.
    pub clauses: Vec<String>,
    pub duration_ms: u64,
    /// How often the case ran.
    pub runs: u64,
    /// How many of those runs failed. The history is that of the first run with the heaviest verdict.
    pub failed_runs: u64,
    /// A shell command that runs this case again.
    pub rerun: String,
    pub terms: Terms,
    pub history: History,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Created {
    pub resource: Arc<str>,
    pub id: Box<str>,
    /// Whether it has been cancelled or deactivated since.
    pub cleaned: bool,
}

/// The process's exit codes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Passed = 0,
    Breach = 1,
    Usage = 2,
    Inconclusive = 3,
    ToolFailed = 4,
}

impl Waits {
    pub const DEFAULT: Self = Self { settle_ms: 1000, watch_ms: 30_000 };
}

impl Run {
    /// Stands among the targets for the sandbox inside the tool, whose URL means nothing to a reader.
    pub const EMBEDDED: &str = "the embedded sandbox";
}

impl Profile {
    pub fn name(self) -> &'static str {
        match self {
            Self::Smoke => "smoke",
            Self::Standard => "standard",
            Self::Thorough => "thorough",
        }
    }
}

impl Report {
    pub fn count(&self, verdict: Verdict) -> usize {
        self.cases.iter().filter(|case| case.judgement.verdict == verdict).count()
    }

    pub fn exit(&self) -> Exit {
        let any = |verdict| self.count(verdict) > 0;
        if self.cases.iter().any(CaseReport::fails_the_gate) {
            Exit::Breach
        } else if any(Verdict::Inconclusive)
            || !(any(Verdict::Pass) || any(Verdict::Fail))
            || !self.run.missing_shards.is_empty()
            || self.run.halted.is_some()
            || (self.run.no_skips && any(Verdict::Skipped))
        {
            Exit::Inconclusive
        } else {
            Exit::Passed
        }
    }
}
