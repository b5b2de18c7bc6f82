//! The kinds of finding. Baselines store these names, so a name never changes its meaning.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The worst comes first: money that was paid, then money at risk, wrong data, failed retries and wrong answers.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// Money moved, or a counted effect happened, more than once for one record.
    SecondPayout,
    /// A client's retry has a new key.
    ChangedKey,
    /// A client's create has no key.
    MissingKey,
    /// A write was refused, and had its effect.
    EffectOfRefusal,
    /// One key led to two records.
    SecondRecord,
    /// A client took a success for a failure.
    SuccessAsFailure,
    /// A write was reported as a success, and had no effect.
    MissingEffect,
    /// Two intended records were taken for one.
    MergedRecords,
    /// A client used one key for two records.
    ReusedKey,
    /// An answer holds another tenant's data.
    TenantLeak,
    StateChanged,
    /// A record that should exist cannot be read.
    MissingRecord,
    StillActive,
    /// A key that is still "in progress" when its request has long ended.
    StuckKey,
    /// A 5xx or a closed connection that other requests do not get.
    ServerError,
    /// A 4xx where a success was due.
    Refused,
    /// The finding was stored in format 1, which had no kinds.
    #[default]
    Unstated,
    /// A success that does not hold the record.
    EmptyAnswer,
    /// A client did not read its payment.
    NotPolled,
    /// A single-use input served twice.
    ReusedInput,
    WrongExpiry,
    WrongStatus,
    /// A client waited for an answer for as long as it was held.
    NoTimeout,
    /// A client came back before `Retry-After`.
    IgnoredWait,
    DeprecatedRoute,
}

impl Kind {
    pub fn name(self) -> String {
        serde_json::to_value(self).ok().and_then(|name| name.as_str().map(str::to_owned)).unwrap_or_default()
    }

    /// Whether the finding shows that somebody may be paid twice.
    pub fn is_duplicate(self) -> bool {
        matches!(self, Self::SecondPayout | Self::SecondRecord)
    }
}
