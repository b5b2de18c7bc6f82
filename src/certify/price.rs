//! What a client's payment asks to move. The client chooses its amounts, so the suite can only say where to look.

use std::sync::Arc;

use rust_decimal::Decimal;

use super::message::Message;
use super::routes::sample_scope;
use crate::model::{Price, Tenant};
use crate::suite::{Record, Resource, Suite, decimal};

/// A body states an amount in the currency's unit, or in its hundredths.
const UNITS: [Decimal; 2] = [Decimal::ONE, Decimal::ONE_HUNDRED];

/// From the single-use inputs that the payment names, each with its resource.
pub fn from_inputs(suite: &Suite, payment: &Resource, inputs: Vec<(Arc<str>, Arc<Record>)>) -> Price {
    let mut scope = suite.scope(Tenant::Own);
    inputs.into_iter().for_each(|(resource, record)| scope.set(&resource, record));
    payment.amount(&scope).filter(Decimal::is_sign_positive).map_or(Price::Unknown, Price::Known)
}

/// The sum of what the body holds at the suite's `money.in_body`, if that is one or more amounts.
pub fn stated_in_body(payment: &Resource, sent: &Message) -> Option<Decimal> {
    let found = payment.money.as_ref()?.in_body.all(&sent.body);
    let amounts: Vec<_> =
        found.map(|it| decimal(it).filter(Decimal::is_sign_positive)).collect::<Option<_>>()?;
    amounts.into_iter().reduce(Decimal::saturating_add)
}

/// The amount of the suite's own payment, unless it depends on an input.
pub fn sample_amount(suite: &Suite, payment: &Resource) -> Option<Decimal> {
    payment.amount(&sample_scope(suite))
}

/// From the fields in which the suite's own payment, `sample`, states its `amount`.
pub fn from_body(sample: &Message, amount: Decimal, sent: &Message) -> Price {
    let number = |text: &str| decimal(&text.into());
    let numbers = sample
        .fields
        .iter()
        .filter_map(|(name, ours)| Some((number(ours)?, sent.field(name).and_then(number))));
    let numbers: Vec<_> = numbers.collect();
    let mut asked = Vec::new();
    for (ours, theirs) in &numbers {
        if let Some(unit) = UNITS.iter().find(|unit| amount * **unit == *ours) {
            match theirs.filter(Decimal::is_sign_positive) {
                Some(theirs) => asked.push(theirs / unit),
                None => return Price::Unknown,
            }
        }
    }
    match asked.into_iter().max() {
        Some(largest) => Price::Known(largest),
        None if numbers.iter().all(|(ours, theirs)| Some(*ours) == *theirs) => Price::Known(amount),
        None => Price::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Request;

    #[test]
    fn a_payment_is_priced_by_what_the_client_sent() {
        let message = |body: &str| Message::of(&Request { body: body.to_owned(), ..Request::default() });
        let cases = [
            (r#"{"amount":12}"#, r#"{"amount":"900"}"#, Some(900)),
            (r#"{"sum":{"cents":1200}}"#, "sum[cents]=500", Some(5)),
            (r#"{"amount":12}"#, r#"{"value":900}"#, None),
            (r#"{"amount":12}"#, r#"{"amount":-5}"#, None),
            (r#"{"seats":3}"#, r#"{"seats":3}"#, Some(12)),
            (r#"{"seats":3}"#, r#"{"seats":4}"#, None),
        ];
        for (sample, sent, price) in cases {
            let price = price.map_or(Price::Unknown, |price| Price::Known(price.into()));
            assert_eq!(from_body(&message(sample), 12.into(), &message(sent)), price, "{sent}");
        }
    }
}
