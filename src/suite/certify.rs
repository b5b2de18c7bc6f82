//! The part of a suite that is addressed to the API's callers.

use std::sync::Arc;

use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::Deserialize;

/// What `certify` asks of a client.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Certify {
    /// The keyed resources of which a client makes one each, in the order in which it usually does.
    pub parties: Vec<Arc<str>>,
    /// The keyed resource of which a client makes one for each transfer.
    pub payment: Arc<str>,
    /// Keyed resources by which a client can make any party, but should not.
    #[serde(default)]
    pub deprecated: Vec<Arc<str>>,
    /// The default of `--max-spend` against a server other than the embedded sandbox.
    pub max_spend: Decimal,
    pub clauses: ClientClauses,
}

/// The wording of each client clause.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ClientClauses {
    pub key: String,
    pub unique: String,
    pub stable: String,
    pub success: String,
    pub poll: String,
    pub quote: String,
}
