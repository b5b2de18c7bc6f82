//! What was counted beside the answers: the writes sent for one payer, and the readings of their effects.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Count {
    pub resource: String,
}
