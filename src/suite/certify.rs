//! The part of a suite that is addressed to the API's callers.

use std::sync::Arc;

use indexmap::IndexMap;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

/// What `certify` asks of a client. A suite with one keyed resource needs none of it.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Certify {
    /// The keyed resources of which a client makes one each, in the order in which it usually does.
    pub parties: Vec<Arc<str>>,
    /// The keyed resource of which a client makes one for each transfer. By default, the only one.
    pub payment: Option<Arc<str>>,
    /// Keyed resources by which a client can make any party, but should not.
    pub deprecated: Vec<Arc<str>>,
    /// The default of `--max-spend` against a server other than the embedded sandbox.
    pub max_spend: Option<Decimal>,
    pub clauses: ClientClauses,
    /// How the proxy words the errors that it makes up: by status, and under `default` for the others.
    pub errors: IndexMap<String, ProxyError>,
}

/// The wording of each client clause. `poll` and `quote` are checked only if they have one.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ClientClauses {
    pub key: String,
    pub unique: String,
    pub stable: String,
    pub success: String,
    pub poll: String,
    pub quote: String,
}

/// An error in the form that the API's own clients recognise.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProxyError {
    /// A table, which is sent as JSON, or text, which is sent as it is.
    pub body: Option<Value>,
    pub headers: IndexMap<String, String>,
}
