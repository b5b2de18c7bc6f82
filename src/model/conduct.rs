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
    /// The resource whose create the scenario is about.
    pub aim: String,
    /// A record of that resource was given, so the client need not make one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub aim_is_given: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub disturbance: Option<Disturbance>,
    /// One for each exchange of the history, in the same order.
    pub deeds: Vec<Deed>,
    pub ending: Ending,
    /// The end of what the client printed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub output: String,
}

/// What the proxy does to one create.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Disturbance {
    RequestLost,
    AnswerLost,
    AnswerLostTwice,
    BadGateway,
    Unavailable,
    GatewayTimeout,
    AnswerHeld,
    Throttled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Deed {
    pub act: Act,
    pub fate: Fate,
    /// The server answered that the record is new.
    #[serde(default, skip_serializing_if = "is_default")]
    pub new: bool,
    /// The server answered that the record already existed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub replayed: bool,
    /// The server answered that the payment will not be made.
    #[serde(default, skip_serializing_if = "is_default")]
    pub void: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Act {
    /// Creates a record that the client clauses cover.
    Create(Creation),
    /// Asks for a single-use input of a payment.
    Input,
    /// Reads a payment or its status.
    Read {
        id: String,
    },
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
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    /// It was passed on as it was.
    Heard,
    /// The scenario's disturbance took its place.
    Disturbed,
    /// It was held back, and the client neither gave up nor tried again before the proxy hung up.
    Outwaited,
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
