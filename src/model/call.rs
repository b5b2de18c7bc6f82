//! One create as a rule intends it, and as it was then sent.

use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{State, is_default};

/// A create, described by how it relates to the other creates of its case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Call {
    /// The record that the caller intends. Calls with one number are retries of each other.
    pub record: usize,
    /// Set by the record's first call, and kept by its retries.
    #[serde(skip_serializing_if = "is_default")]
    pub key: Key,
    /// Set by the record's first call, and kept by its retries.
    #[serde(skip_serializing_if = "is_default")]
    pub tenant: Tenant,
    #[serde(skip_serializing_if = "is_default")]
    pub body: Body,
    /// Calls with one number carry the same value in the header that the API must ignore.
    #[serde(skip_serializing_if = "is_default")]
    pub header: Option<usize>,
    #[serde(skip_serializing_if = "is_default")]
    pub new_connection: bool,
    /// Sent after a wait.
    #[serde(skip_serializing_if = "is_default")]
    pub late: bool,
    /// Sent late in the watch, when every case had ended.
    #[serde(skip_serializing_if = "is_default")]
    pub last: bool,
    /// For a record that shows what happens without a retry.
    #[serde(skip_serializing_if = "is_default")]
    pub control: bool,
}

/// Where a record's key comes from. Numbers name an earlier record of the case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Key {
    #[default]
    Fresh,
    Absent,
    SameAs(usize),
    LastDiffers(usize),
    FirstDiffers(usize),
    /// The same characters, two of them changing places.
    Transposed(usize),
    UpperCased(usize),
    Padded(usize),
    /// Longer than a UUID, and with punctuation.
    FreeForm,
    /// A second key for an action that may happen once. Calls with one number carry the same.
    Another(usize),
}

/// How a call's body relates to its record's first body.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Body {
    #[default]
    Same,
    /// Another record's data, with single-use inputs of its own.
    DataOf(usize),
    /// Another record's data, with the single-use inputs that it has spent.
    SpentBy(usize),
    /// Members reversed, and white space added.
    Reformatted,
    /// The same data, with new single-use inputs.
    Renewed,
    /// New single-use inputs, each read once before it is used.
    InputsRead,
    /// Other values throughout, and new single-use inputs.
    Changed,
    /// Changed, and naming other parties.
    OtherParties,
    /// Nothing but the key.
    Malformed,
    /// Well formed, but naming an input that does not exist.
    Dangling,
    /// The same body, sent to a route that may share this one's keys.
    SiblingRoute,
    /// A first body for another operation: the same action on another record, or else another route.
    OtherOperation,
    /// A first body that names accounts which no other record uses.
    OwnAccounts,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Tenant {
    #[default]
    Own,
    Other,
}

/// A call that was sent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub call: Call,
    pub key: Option<String>,
    /// The amount that this attempt asked to move.
    #[serde(default, skip_serializing_if = "is_default")]
    pub amount: Option<Decimal>,
    /// The state fields that its body held.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sent: State,
    /// Attempts at one record with the same number have the same values.
    #[serde(default, skip_serializing_if = "is_default")]
    pub payload: usize,
    /// When the first of its single-use inputs expires, on the run's clock.
    #[serde(default, skip_serializing_if = "is_default")]
    pub inputs_expire_us: Option<u64>,
    /// Set if we meant to hang up: how long after the last byte. An answer that came first is kept.
    #[serde(default, skip_serializing_if = "is_default")]
    pub linger_us: Option<u64>,
    /// The book of the payer that it names, in the run's count.
    #[serde(default, skip_serializing_if = "is_default")]
    pub book: Option<usize>,
}

/// What a request would pay if the server took it for a new one.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Price {
    #[default]
    Free,
    Known(Decimal),
    Unknown,
}

impl Price {
    pub fn of(amount: Option<Decimal>) -> Self {
        match amount {
            Some(amount) if amount.is_zero() => Self::Free,
            Some(amount) if amount.is_sign_positive() => Self::Known(amount),
            _ => Self::Unknown,
        }
    }

    pub fn amount(self) -> Option<Decimal> {
        if let Self::Known(amount) = self { Some(amount) } else { None }
    }

    /// The amount, as far as it is known.
    pub fn known(self) -> Decimal {
        self.amount().unwrap_or_default()
    }
}

impl Call {
    pub fn to(record: usize) -> Self {
        Self { record, ..Self::default() }
    }

    pub fn key(self, key: Key) -> Self {
        Self { key, ..self }
    }

    pub fn body(self, body: Body) -> Self {
        Self { body, ..self }
    }

    pub fn header(self, value: usize) -> Self {
        Self { header: Some(value), ..self }
    }

    pub fn other_tenant(self) -> Self {
        Self { tenant: Tenant::Other, ..self }
    }

    pub fn on_new_connection(self) -> Self {
        Self { new_connection: true, ..self }
    }

    pub fn as_control(self) -> Self {
        Self { control: true, ..self }
    }

    /// The same call, about other records.
    pub fn renumbered(mut self, mut number: impl FnMut(usize) -> usize) -> Self {
        self.record = number(self.record);
        if let Key::SameAs(other)
        | Key::LastDiffers(other)
        | Key::FirstDiffers(other)
        | Key::Transposed(other)
        | Key::UpperCased(other)
        | Key::Padded(other)
        | Key::Another(other) = &mut self.key
        {
            *other = number(*other);
        }
        if let Body::DataOf(other) | Body::SpentBy(other) = &mut self.body {
            *other = number(*other);
        }
        self
    }

    /// What sets this call apart from a plain create or a plain repeat, in a few words each.
    pub fn twists(&self) -> Vec<&'static str> {
        let key = match self.key {
            Key::Fresh => None,
            Key::Absent => Some("without a key"),
            Key::SameAs(_) => Some("with a key that is already in use"),
            Key::LastDiffers(_) => Some("with a key that differs in its last character"),
            Key::FirstDiffers(_) => Some("with a key that differs in its first character"),
            Key::Transposed(_) => Some("with a key that has two characters swapped"),
            Key::UpperCased(_) => Some("with the key in upper case"),
            Key::Padded(_) => Some("with spaces around the key"),
            Key::FreeForm => Some("with a long key that is not a UUID"),
            Key::Another(_) => Some("with another key"),
        };
        let body = match self.body {
            Body::Same => None,
            Body::DataOf(_) => Some("with an earlier record's data"),
            Body::SpentBy(_) => Some("with inputs that an earlier record used"),
            Body::Reformatted => Some("with the JSON fields reordered"),
            Body::Renewed => Some("with fresh single-use inputs"),
            Body::InputsRead => Some("after its inputs were read"),
            Body::Changed => Some("with changed values"),
            Body::OtherParties => Some("with other parties"),
            Body::Malformed => Some("with a malformed body"),
            Body::Dangling => Some("naming an input that does not exist"),
            Body::SiblingRoute => Some("on a related route"),
            Body::OtherOperation => Some("for another operation"),
            Body::OwnAccounts => Some("with accounts of its own"),
        };
        let flags = [
            (self.tenant == Tenant::Other, "from the second tenant"),
            (self.header.is_some(), "with the header that must be ignored"),
            (self.new_connection, "on a new connection"),
            (self.late && !self.last, "after a wait"),
            (self.last, "at the end of the run"),
            (self.control, "for comparison"),
        ];
        key.into_iter().chain(body).chain(flags.iter().filter(|flag| flag.0).map(|flag| flag.1)).collect()
    }
}

impl Key {
    /// Whether the contract leaves open what such a key leads to.
    pub fn is_open(self) -> bool {
        matches!(self, Self::UpperCased(_) | Self::Padded(_) | Self::FreeForm)
    }
}

impl Body {
    /// Whether the body differs in meaning, and not only in form, from the record's first.
    pub fn changes_values(self) -> bool {
        matches!(self, Self::Renewed | Self::Changed | Self::OtherParties)
    }

    /// Whether the server is meant to refuse the body.
    pub fn is_invalid(self) -> bool {
        matches!(self, Self::Malformed | Self::Dangling)
    }
}
