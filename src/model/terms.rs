//! What one resource promises. Stored with each case, so that its evidence can be judged again without the suite.

use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Source, is_default};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Terms {
    /// The topics that the case sets out to check, its main one first.
    pub checks: Vec<Topic>,
    pub status: Statuses,
    pub compare: Compare,
    /// The clause that governs each topic. A topic without one is not checked.
    pub clauses: IndexMap<Topic, String>,
    /// Topics in which a departure is only a note.
    #[serde(skip_serializing_if = "is_default")]
    pub advisory: Vec<Topic>,
    /// Whether the server may refuse a second record with the same data.
    #[serde(skip_serializing_if = "is_default")]
    pub unique_data: bool,
    /// Whether records state when they stop being valid.
    #[serde(skip_serializing_if = "is_default")]
    pub expires: bool,
    /// The write may happen once for each record that it acts on, whatever its key.
    #[serde(skip_serializing_if = "is_default")]
    pub once: bool,
    /// The key is the record's address, so another payload under it may be an update.
    #[serde(skip_serializing_if = "is_default")]
    pub key_in_path: bool,
    /// The write acts on a record that its path names.
    #[serde(skip_serializing_if = "is_default")]
    pub is_action: bool,
    /// Where effects are counted.
    #[serde(skip_serializing_if = "is_default")]
    pub sources: Vec<Source>,
    pub settle_ms: u64,
    /// How far a read may trail a write.
    pub watch_ms: u64,
}

/// The statuses that a create may answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Statuses {
    /// For a new record. Any 2xx if empty.
    #[serde(skip_serializing_if = "is_default")]
    pub created: Vec<u16>,
    /// For a known key. Any 2xx if empty.
    #[serde(skip_serializing_if = "is_default")]
    pub replayed: Vec<u16>,
    /// Further statuses, of any class, that mean "already made". A suite may give them as text, with commas.
    #[schemars(extend("type" = ["array", "string"]))]
    #[serde(skip_serializing_if = "is_default")]
    pub already_made: Vec<u16>,
    /// Lawful for a duplicate while the first request is still running.
    #[serde(skip_serializing_if = "is_default")]
    pub in_flight: Vec<u16>,
    /// Like `in_flight`, but worth a note.
    #[serde(skip_serializing_if = "is_default")]
    pub in_flight_noted: Vec<u16>,
    /// For a known key with another payload; any other status is a note. If empty, that is a replay like any other.
    #[serde(skip_serializing_if = "is_default")]
    pub changed: Vec<u16>,
    /// For a request without a key; any other status is a note. If empty, each such request makes a record.
    #[serde(skip_serializing_if = "is_default")]
    pub missing_key: Vec<u16>,
    /// A replay should repeat the first answer's status; another is a note.
    #[serde(skip_serializing_if = "is_default")]
    pub same_on_replay: bool,
}

/// What must be equal in a first answer and its replay.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Compare {
    /// The id, and the fields named as state.
    #[default]
    Id,
    /// The whole answer, less the fields named to be ignored.
    Answer,
}

/// A kind of promise that rules know how to check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Topic {
    /// An unused key makes a new record.
    New,
    /// A known key returns the existing record.
    Replay,
    /// No retry repeats the side effect.
    Effect,
    /// Overlapping creates with one key make one record.
    Concurrent,
    /// A retry after a lost request or answer ends in one record.
    Lost,
    /// What a create without a key does.
    Keyless,
    /// A key's scope is the tenant.
    Tenant,
    /// A stray idempotency header changes nothing.
    Header,
    /// Reads have no side effect.
    Read,
    /// The first deactivation succeeds and lasts.
    Deactivate,
    /// Further deactivations succeed and change nothing.
    Repeat,
    /// Every create makes a new record.
    Fresh,
}

impl Terms {
    /// The topic that the case is mainly about.
    pub fn focus(&self) -> Option<Topic> {
        self.checks.first().copied()
    }

    /// Whether only what no idempotent API may do is a breach, since the API's own contract is not known.
    pub fn is_any_api(&self) -> bool {
        self.status.compares_payloads() || self.once
    }

    pub fn watch(&self) -> Duration {
        Duration::from_millis(self.watch_ms)
    }
}

impl Statuses {
    pub fn compares_payloads(&self) -> bool {
        !self.changed.is_empty()
    }

    /// Whether the suite names the status as a success, whatever its class.
    pub fn states(&self, status: u16) -> bool {
        [&self.created, &self.replayed, &self.already_made].iter().any(|list| list.contains(&status))
    }

    /// Whether only a known key gets the status.
    pub fn means_replay(&self, status: u16) -> bool {
        self.already_made.contains(&status) || (self.replayed.contains(&status) && !self.is_created(status))
    }

    /// Whether only a new record gets the status.
    pub fn means_new(&self, status: u16) -> bool {
        self.is_created(status) && !self.is_replayed(status)
    }

    pub fn is_created(&self, status: u16) -> bool {
        Self::allows(&self.created, status)
    }

    pub fn is_replayed(&self, status: u16) -> bool {
        Self::allows(&self.replayed, status) || self.already_made.contains(&status)
    }

    pub fn is_in_flight(&self, status: u16) -> bool {
        self.in_flight.contains(&status) || self.in_flight_noted.contains(&status)
    }

    fn allows(list: &[u16], status: u16) -> bool {
        if list.is_empty() { (200..300).contains(&status) } else { list.contains(&status) }
    }
}
