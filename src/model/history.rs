//! What one case planned, and what happened: its requests in order, with the facts read from each answer.

use std::sync::Arc;

use indexmap::IndexMap;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Attempt, Conduct, CutPoint, Outcome, Place, Request, Step, is_default, without_spare_room};

/// Fields of a record, by the JSONPath that names each in the suite.
pub type State = IndexMap<Arc<str>, Value>;

/// Everything that a judge may look at. Exchanges are numbered from 1, in this order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct History {
    #[serde(skip_serializing_if = "is_default", deserialize_with = "without_spare_room")]
    pub plan: Vec<Step>,
    /// How many of the planned steps were played to their end.
    #[serde(skip_serializing_if = "is_default")]
    pub steps_done: usize,
    #[serde(deserialize_with = "without_spare_room")]
    pub exchanges: Vec<Exchange>,
    /// What happened that is no request.
    #[serde(skip_serializing_if = "is_default")]
    pub events: Vec<Event>,
    #[serde(skip_serializing_if = "is_default")]
    pub bursts: Vec<Burst>,
    /// How the requests of the whole run that repeat nothing have fared. Kept only if a request here failed.
    #[serde(skip_serializing_if = "is_default")]
    pub others: Tally,
    /// Why the case stopped before its last step.
    #[serde(skip_serializing_if = "is_default")]
    pub stopped: Option<String>,
    /// Why the case does not apply to this server or these inputs.
    #[serde(skip_serializing_if = "is_default")]
    pub skipped: Option<String>,
    /// Present when the exchanges are those of a client under certification.
    #[serde(skip_serializing_if = "is_default")]
    pub conduct: Option<Box<Conduct>>,
    /// Present when the case made faults behind the API.
    #[serde(skip_serializing_if = "is_default")]
    pub backend: Option<Box<super::Exploration>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Event {
    pub at_us: u64,
    pub what: Occurrence,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Occurrence {
    /// The steps began again on new records, to see whether an error recurs.
    RepeatedAfterError,
    /// The steps began again, to see whether a timestamp moves again.
    RepeatedAfterChange,
    /// The steps began again, because a payment was rejected or held.
    RepeatedAfterRejection,
    /// Records were made and left alone, to see whether they change by themselves.
    LeftUntouched,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally {
    pub sent: u64,
    /// Got a 5xx, or no answer.
    pub failed: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Exchange {
    pub purpose: Purpose,
    pub request: Request,
    /// Microseconds from the start of the run until the request was sent; in a burst, released.
    pub sent_us: u64,
    /// Microseconds from the start of the run until the outcome was known.
    pub ended_us: u64,
    pub outcome: Outcome,
    #[serde(default, skip_serializing_if = "is_default")]
    pub place: Option<Place>,
    /// An index into the history's bursts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub burst: Option<usize>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub seen: Seen,
    /// The values in the request that were made up for this run.
    #[serde(default, skip_serializing_if = "is_default")]
    pub generated: Vec<super::Generated>,
    /// Where the answer held each fact, as a JSON pointer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub places: Vec<(super::Fact, String)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[expect(
    clippy::large_enum_variant,
    reason = "most exchanges are creates, so a box would only add allocations"
)]
pub enum Purpose {
    /// Makes, or waits for, something that the case needs.
    SetUp {
        resource: String,
    },
    Create(Attempt),
    Deactivate {
        record: usize,
    },
    /// Route 0 returns the record itself; the others are reads about it.
    Read {
        record: usize,
        route: usize,
    },
    ReadReady {
        record: usize,
    },
    /// Cancels the record, or deactivates an account that it names.
    Withdraw {
        record: usize,
    },
    /// Counts money or records.
    Witness,
    /// Sent by a client under certification.
    Client {
        label: String,
    },
}

/// Requests that were released together, or a set time apart.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Burst {
    pub protocol: String,
    pub staggered: bool,
    /// Microseconds between the first release and the last.
    pub spread_us: u64,
}

/// Facts read from an answer by the suite's paths. Judges use these, since stored bodies may be cut.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Seen {
    #[serde(skip_serializing_if = "is_default")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub state: State,
    #[serde(skip_serializing_if = "is_default")]
    pub active: Option<bool>,
    #[serde(skip_serializing_if = "is_default")]
    pub expires: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub worth: Worth,
    /// When the record says that it was made.
    #[serde(skip_serializing_if = "is_default")]
    pub issued: Option<String>,
    /// The payment is rejected, held or cancelled.
    #[serde(skip_serializing_if = "is_default")]
    pub void: bool,
    /// The record that a refusal or a redirect points to.
    #[serde(skip_serializing_if = "is_default")]
    pub names: Option<String>,
    /// The answer's values for the fields that the request has too.
    #[serde(skip_serializing_if = "is_default")]
    pub echo: State,
    #[serde(skip_serializing_if = "is_default")]
    pub readiness: Option<Readiness>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Readiness {
    pub value: String,
    pub is_ready: bool,
}

/// What a payment is worth without and with its fee. A server's total may count either.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Worth {
    pub net: Option<Decimal>,
    pub gross: Option<Decimal>,
}

impl History {
    /// How many of the planned steps come before the watch.
    pub fn steps_before_watch(&self) -> usize {
        self.plan.iter().take_while(|step| !step.is_late()).count()
    }

    /// Whether the request belongs to a step that is played late in the watch.
    pub fn is_late(&self, exchange: &Exchange) -> bool {
        exchange.place.and_then(|place| self.plan.get(place.step)).is_some_and(Step::is_late)
    }

    /// Each exchange with its number.
    pub fn numbered(&self) -> impl Iterator<Item = (usize, &Exchange)> + Clone {
        (1..).zip(&self.exchanges)
    }

    /// A stored finding may name a number that the history does not have.
    pub fn request(&self, number: usize) -> Option<&Exchange> {
        self.exchanges.get(number.checked_sub(1)?)
    }

    /// What the request with this number was for, as in "record 2: retry 1, on a new connection".
    pub fn label(&self, number: usize) -> String {
        let exchange = &self.exchanges[number - 1];
        let Purpose::Create(Attempt { call, .. }) = &exchange.purpose else { return exchange.label() };
        let records = self.creates().map(|(other, _, attempt)| (other, attempt.call.record));
        let earlier = records.clone().filter(|&(other, record)| other < number && record == call.record);
        let mut label = match earlier.count() {
            earlier if exchange.burst.is_some() => format!("copy {}", earlier + 1),
            0 => "first request".to_owned(),
            earlier => format!("retry {earlier}"),
        };
        if records.into_iter().any(|(_, record)| record != call.record) {
            label = format!("record {}: {label}", call.record + 1);
        }
        [label.as_str()].into_iter().chain(call.twists()).collect::<Vec<_>>().join(", ")
    }

    /// Each create with its number and what was intended by it.
    pub fn creates(&self) -> impl Iterator<Item = (usize, &Exchange, &Attempt)> + Clone {
        self.numbered().filter_map(|(number, exchange)| match &exchange.purpose {
            Purpose::Create(attempt) => Some((number, exchange, attempt)),
            _ => None,
        })
    }
}

impl Exchange {
    pub fn new(purpose: Purpose, request: Request, outcome: Outcome) -> Self {
        Self {
            purpose,
            request,
            sent_us: 0,
            ended_us: 0,
            outcome,
            place: None,
            burst: None,
            seen: Seen::default(),
            generated: Vec::new(),
            places: Vec::new(),
        }
    }

    /// The status that the application itself gave, if it gave one.
    pub fn status(&self) -> Option<u16> {
        self.outcome.answer().filter(|answer| answer.is_from_application()).map(|answer| answer.status)
    }

    pub fn succeeded(&self) -> bool {
        matches!(self.status(), Some(200..300))
    }

    /// Whether the server may have acted on the request without our hearing of it.
    pub fn is_in_doubt(&self) -> bool {
        match &self.outcome {
            Outcome::Answered(answer) => answer.status >= 500 || answer.status == 408,
            Outcome::Cut { at } => *at == CutPoint::AfterLastByte,
            Outcome::NotSent { .. } => false,
            Outcome::Unknown { .. } => true,
        }
    }

    /// What the request was for, in a few words.
    pub fn label(&self) -> String {
        match &self.purpose {
            Purpose::SetUp { resource } => format!("set up {resource}"),
            Purpose::Create(attempt) => {
                let record = format!("create record {}", attempt.call.record + 1);
                [record.as_str()].into_iter().chain(attempt.call.twists()).collect::<Vec<_>>().join(", ")
            }
            Purpose::Deactivate { record } => format!("deactivate record {}", record + 1),
            Purpose::Read { record, .. } => format!("read record {}", record + 1),
            Purpose::ReadReady { record } => format!("read whether record {} is ready", record + 1),
            Purpose::Withdraw { record } => format!("cancel record {} or close its account", record + 1),
            Purpose::Witness => "read the total or the list".to_owned(),
            Purpose::Client { label } => label.clone(),
        }
    }
}

impl Purpose {
    /// The record of the case that the exchange is about.
    pub fn record(&self) -> Option<usize> {
        match self {
            Self::Create(attempt) => Some(attempt.call.record),
            Self::Deactivate { record }
            | Self::Read { record, .. }
            | Self::ReadReady { record }
            | Self::Withdraw { record } => Some(*record),
            _ => None,
        }
    }
}
