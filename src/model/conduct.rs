//! What a client under certification did in one scenario, beyond what its exchanges show.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Conduct {
    /// How many parties the client was asked to make.
    pub parties: usize,
    /// How many transfers it was asked to make.
    pub transfers: usize,
    /// The client clauses that the suite does not ask for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub left_out: Vec<String>,
    /// The resource whose create the scenario is about.
    pub aim: String,
    /// That resource is a party, and not the payment.
    #[serde(default, skip_serializing_if = "is_default")]
    pub aim_is_party: bool,
    /// A record of that resource was given, so the client need not make one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub aim_is_given: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub disturbance: Option<Disturbance>,
    /// `--hold` for a held answer, and `--outage` for an outage.
    #[serde(default, skip_serializing_if = "is_default")]
    pub limit_ms: u64,
    /// One for each exchange of the history, in the same order.
    #[serde(rename = "deeds")]
    pub requests: Vec<ClientRequest>,
    /// If the client was started a second time, how many requests it had sent by then.
    #[serde(default, skip_serializing_if = "is_default")]
    pub restarted_after: Option<usize>,
    /// How its last start ended.
    pub ending: Ending,
    /// The end of what the client printed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: String,
}

/// What the proxy does to one create, or to the reads of one payment.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Disturbance {
    RequestLost,
    AnswerLost,
    AnswerLostTwice,
    ServerError,
    BadGateway,
    Unavailable,
    GatewayTimeout,
    AnswerHeld,
    Throttled,
    /// The answer is lost, and the retry is told that the first request is still running.
    InProgress,
    /// The first attempt takes effect, and every attempt gets 503.
    Outage,
    /// The first attempt takes effect, and every attempt gets a closed connection.
    NetworkOutage,
    /// The create succeeds, and every read of that payment gets 503.
    ReadOutage,
    /// The client is killed before the server has the request.
    CrashBefore,
    /// The client is killed before it has the answer.
    CrashAfter,
}

/// What the proxy saw in one request of a client, and in the answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClientRequest {
    #[serde(rename = "act")]
    pub operation: Operation,
    #[serde(rename = "fate")]
    pub delivery: Delivery,
    /// The status can only mean that the record is new.
    #[serde(default, skip_serializing_if = "is_default")]
    pub new: bool,
    /// The status can only mean that the record already existed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replayed: bool,
    /// The status means that an earlier request with this key is still running.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_progress: bool,
    /// The server answered that the payment will not be made.
    #[serde(default, skip_serializing_if = "is_default")]
    pub void: bool,
    /// The ids of this scenario's records that the answer holds, unless it is a create's success.
    #[serde(default, skip_serializing_if = "is_default")]
    pub shows: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Operation {
    /// Creates a record that the client clauses cover.
    Create(Creation),
    /// Asks for a single-use input of a payment.
    Input,
    /// Reads a payment or its status.
    Read { id: String },
    #[default]
    Other,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Creation {
    pub resource: String,
    pub role: Role,
    /// Where the key belongs.
    pub key_name: String,
    pub key: Option<String>,
    /// The ids of the single-use inputs that the body names.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inputs: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    Party,
    /// A deprecated route, which may make any party.
    AnyParty,
    Payment,
}

/// What the client learnt of an exchange's outcome.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Delivery {
    /// It was passed on as it was.
    #[default]
    #[serde(rename = "heard")]
    Delivered,
    /// The scenario's disturbance took its place.
    Disturbed,
    /// It was held back, and the client neither gave up nor tried again before the proxy hung up.
    #[serde(rename = "outwaited")]
    HeldToTheEnd,
    /// The client had hung up by itself.
    Missed,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Ending {
    /// The client believes that every transfer succeeded.
    Succeeded,
    /// The client ended by itself, and does not believe so.
    Failed { how: String },
    /// It was killed, by us or by a signal.
    Killed { how: String },
    #[default]
    NotStarted,
}

impl Conduct {
    pub fn has_outage(&self) -> bool {
        matches!(
            self.disturbance,
            Some(Disturbance::Outage | Disturbance::NetworkOutage | Disturbance::ReadOutage)
        )
    }

    pub fn has_crash(&self) -> bool {
        matches!(self.disturbance, Some(Disturbance::CrashBefore | Disturbance::CrashAfter))
    }

    pub fn asks_for(&self, clause: &str) -> bool {
        !self.left_out.iter().any(|left_out| left_out == clause)
    }
}
