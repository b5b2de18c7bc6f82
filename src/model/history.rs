//! What one case planned, and what happened: its requests in order, with the facts read from each answer.

use std::sync::Arc;

use indexmap::IndexMap;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use super::{Attempt, Conduct, Place, Step, is_default};

/// What must be escaped for text to stay one part of a URL.
pub const URL_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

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

/// A secret in any part reads `[secret:NAME]`, where `NAME` is its variable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    pub method: String,
    pub url: String,
    #[serde(deserialize_with = "without_spare_room")]
    pub headers: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Outcome {
    Answered(Answer),
    /// We closed the connection on purpose.
    Cut {
        at: CutPoint,
    },
    /// The request cannot have reached the server.
    NotSent {
        why: String,
    },
    /// The server may or may not have acted on it.
    Unknown {
        why: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CutPoint {
    MidBody,
    AfterLastByte,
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

/// A list that is read from JSON grows by doubling, and a large report holds tens of thousands of them.
fn without_spare_room<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    Box::<[T]>::deserialize(from).map(Vec::from)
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

impl Request {
    /// With a body, a read is a POST of that JSON.
    pub fn posting(mut self, body: Option<Value>) -> Self {
        if let Some(body) = body {
            self.headers.retain(|(name, _)| name != "content-type");
            self.headers.push(("content-type".to_owned(), "application/json".to_owned()));
            (self.method, self.body) = ("POST".to_owned(), body.to_string());
        }
        self
    }

    /// Whether the text is one whole part of the URL's path.
    pub fn has_in_path(&self, text: &str) -> bool {
        self.url.split(['/', '?']).skip(3).any(|part| part == text)
    }

    pub fn add_query(&mut self, name: &str, value: &str) {
        let joint = if self.url.contains('?') { '&' } else { '?' };
        let [name, value] = [name, value].map(|text| utf8_percent_encode(text, URL_RESERVED));
        self.url = format!("{}{joint}{name}={value}", self.url);
    }
}

impl Outcome {
    pub fn answer(&self) -> Option<&Answer> {
        match self {
            Self::Answered(answer) => Some(answer),
            _ => None,
        }
    }

    pub fn succeeded(&self) -> bool {
        self.answer().is_some_and(|answer| (200..300).contains(&answer.status))
    }

    /// A 5xx, or no answer to a request that left.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Unknown { .. }) || self.answer().is_some_and(|answer| answer.status >= 500)
    }

    /// The outcome on one line: a status with the start of an error's text, or what happened instead.
    pub fn summary(&self) -> String {
        match self {
            Self::Answered(answer) if answer.status < 300 || answer.body.is_empty() => {
                answer.status.to_string()
            }
            Self::Answered(answer) => {
                let words = answer.body.split_whitespace().flat_map(|word| " ".chars().chain(word.chars()));
                format!("{}{}", answer.status, words.take(200).collect::<String>())
            }
            Self::Cut { at: CutPoint::MidBody } => "connection closed halfway through the body".to_owned(),
            Self::Cut { at: CutPoint::AfterLastByte } => "connection closed before the answer".to_owned(),
            Self::NotSent { why } => format!("not sent: {why}"),
            Self::Unknown { why } => format!("no answer: {why}"),
        }
    }
}

impl Answer {
    /// APIs that say "still running" with a 400 or a 422 say it in these words.
    pub fn says_in_progress(&self) -> bool {
        let body = self.body.to_lowercase();
        ["progress", "processing", "in flight", "in_flight", "locked"].iter().any(|word| body.contains(word))
    }

    /// Null if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(self.body.trim_start_matches('\u{feff}')).unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(found, _)| found.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    /// A status that a gateway or a throttle may give, after which a careful client tries again.
    /// The 52x range is Cloudflare's.
    pub fn is_transient(&self) -> bool {
        matches!(self.status, 408 | 429 | 502..=504 | 520..=530)
    }

    /// Whether the body is markup, as a firewall or a web site answers.
    pub fn is_page(&self) -> bool {
        self.body.trim_start().starts_with('<')
    }

    /// Credentials or a firewall kept the request out, which says nothing of the contract.
    pub fn is_denied(&self) -> bool {
        matches!(self.status, 401 | 407) || (self.status == 403 && self.is_page())
    }

    pub fn is_from_application(&self) -> bool {
        !self.is_transient() && !self.is_denied()
    }
}
