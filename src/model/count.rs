//! What a run counted beside the answers: the writes that it sent, and the readings of their effects.

use std::sync::Arc;

use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Tenant, Worth, is_default};

/// The last part of the name of the case that takes what no other case can be blamed for.
pub const CLOSING_RULE: &str = "closing-count";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Count {
    /// The least time between the last retry and the closing readings.
    pub watch_ms: u64,
    pub records: Vec<Intended>,
    pub books: Vec<Book>,
}

/// A source of evidence on effects.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    /// A payer's running total of money.
    Total,
    List,
    /// The number that `--count` prints.
    Command,
    /// The payouts that `--provider` relayed.
    Provider,
}

/// One record that a case meant to make, with every request for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Intended {
    pub case: Arc<str>,
    pub resource: Arc<str>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub standing: Standing,
    pub writes: Vec<Write>,
    /// When the server accepted our request to cancel it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancelled_us: Option<u64>,
    /// It is of a stored run, whose clean-up cancelled it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cleaned: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    /// If it is accepted, it has one effect.
    #[default]
    Planned,
    /// It tries a point that the contract leaves open, so it may have none.
    Probe,
    /// An action that has one effect whatever its keys, and even with none.
    Once,
    /// Made for the sake of another record.
    Input,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Write {
    /// The book of the payer that the request named.
    pub book: Option<usize>,
    pub key: Option<String>,
    pub amount: Option<Decimal>,
    pub sent_us: u64,
    pub ended_us: u64,
    pub told: Told,
    pub id: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub worth: Worth,
    /// The answer says that the payment is rejected, held or cancelled.
    #[serde(skip_serializing_if = "is_default")]
    pub void: bool,
    /// Sent late in the watch.
    #[serde(skip_serializing_if = "is_default")]
    pub late: bool,
}

/// What the answer to a write said.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Told {
    /// A status that only a new record gets.
    New,
    /// Any other success.
    Accepted,
    Refused,
    /// No answer, an error, or "still in progress".
    #[default]
    Nothing,
}

/// The readings for one payer, or those of one counter for the whole run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Book {
    pub resource: Arc<str>,
    pub tenant: Tenant,
    pub payer: Option<String>,
    /// Other callers may add to it.
    pub shared: bool,
    /// What the closing count must read.
    pub sources: Vec<Source>,
    /// Where the total and the list were read, below the base URL.
    #[serde(default, skip_serializing_if = "is_default")]
    pub total_path: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub list_path: Option<String>,
    /// Indexes into the count's records.
    pub records: Vec<usize>,
    pub readings: Vec<Reading>,
    /// In the server's order, as far as pages show it. Of the rows that were there before, only those at either end.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rows: Vec<Row>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Reading {
    pub source: Source,
    pub occasion: Occasion,
    pub at_us: u64,
    /// A total, a counter, or the number of rows that are listed.
    pub value: Option<Decimal>,
    /// Why there is no value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trouble: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Occasion {
    /// Before the first write.
    Opening,
    /// Before the first plain write of a resource, once what it needs is made.
    BeforeControl,
    /// After that write.
    Control,
    /// While the named case ran, or just after.
    Turn(Arc<str>),
    /// When the watch had ended.
    Closing,
    /// The closing reading of the stored run that this one checks again.
    Stored,
    /// After the named case was played once more, alone.
    Alone(Arc<str>),
    /// After a pause in which we sent nothing.
    Idle,
}

/// A listed record, with what ties it to us.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Row {
    pub id: String,
    /// The time of the first reading that held it.
    pub seen_us: u64,
    /// It was listed at the opening.
    #[serde(skip_serializing_if = "is_default")]
    pub old: bool,
    /// An answer to some request of this run gave its id.
    #[serde(skip_serializing_if = "is_default")]
    pub answered: bool,
    /// The record whose key it holds.
    #[serde(skip_serializing_if = "is_default")]
    pub key_of: Option<usize>,
    /// It holds the id of the book's payer.
    #[serde(skip_serializing_if = "is_default")]
    pub names_payer: bool,
    /// It agrees with a body that we sent, on every field that both have.
    #[serde(skip_serializing_if = "is_default")]
    pub resembles: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub worth: Worth,
    /// Since when it has been listed as rejected, held or cancelled.
    #[serde(skip_serializing_if = "is_default")]
    pub void_us: Option<u64>,
}

impl Told {
    /// For a write under a key whose record is known to exist already.
    pub fn as_repeat(self) -> Self {
        if self == Self::New { Self::Accepted } else { self }
    }
}

impl Source {
    /// A counter is one number for the whole run, which says nothing of who raised it.
    pub fn is_counter(self) -> bool {
        matches!(self, Self::Command | Self::Provider)
    }
}

impl Book {
    pub fn readings_of(&self, source: Source) -> impl DoubleEndedIterator<Item = &Reading> + Clone {
        self.readings.iter().filter(move |reading| reading.source == source)
    }

    pub fn last_reading(&self, source: Source, occasion: &Occasion) -> Option<&Reading> {
        self.readings_of(source).rfind(|reading| reading.occasion == *occasion)
    }
}
