//! A payer's running total of money.

use rust_decimal::Decimal;

use super::{Reader, Unreadable};
use crate::model::{Fact, Request};
use crate::suite::{TotalSpec, decimal};

pub async fn read(
    reader: &mut Reader<'_>,
    spec: &TotalSpec,
    request: Request,
) -> Result<Decimal, Unreadable> {
    let (answer, json) = reader.fetch(request).await?;
    if !(200..300).contains(&answer.status) {
        return Err(Unreadable(format!("reading the total gave {}", answer.status)));
    }
    reader.note_place(Fact::Total, spec.at.all(&json).find(|value| decimal(value).is_some()), &json);
    let total = spec.at.first(&json, decimal);
    total.ok_or_else(|| Unreadable(format!("the total's answer has no amount at {}", spec.at.describe())))
}
