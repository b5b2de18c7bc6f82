//! Side effects counted before and after a case: the money paid, and the records listed.

use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Worth;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Witness {
    /// Whether others may be adding to the same total and list.
    pub shared: bool,
    pub total: Option<Reading<Total>>,
    pub list: Option<Reading<Listing>>,
    /// The total of the payer whom only a replay named, and who should have paid nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bystander: Option<Decimal>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reading<T> {
    Seen(T),
    /// Why it could not be read.
    Blind(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Total {
    pub before: Decimal,
    pub after: Decimal,
    /// Whether another case of the run saw its payout in this witness.
    pub proven: bool,
    /// What earlier cases paid that had not shown by `before`, and so may show now.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub owed: Vec<Worth>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Listing {
    /// How many rows were listed before the case.
    pub before: usize,
    /// The rows that have appeared since, in the server's order.
    pub added: Vec<Row>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Row {
    pub id: String,
    /// Whether one of this case's requests is behind the row.
    pub ours: bool,
    pub worth: Worth,
    /// Rejected or cancelled, so that a total may or may not count it.
    pub void: bool,
}

impl<T> Reading<T> {
    pub fn seen(&self) -> Option<&T> {
        match self {
            Self::Seen(seen) => Some(seen),
            Self::Blind(_) => None,
        }
    }
}
