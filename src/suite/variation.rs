//! The body of a repeat that differs from its first request, and what that body would pay.

use rust_decimal::Decimal;
use serde_json::Value;

use super::{Resource, Scope, decimal};
use crate::model::{Body, Price};

/// The body and its price, and the record's first body if this one is meant to differ from it.
pub fn body_of(
    resource: &Resource,
    form: Body,
    scope: &Scope,
    first: &Scope,
) -> anyhow::Result<(Value, Price, Option<Value>)> {
    let price = resource.price(scope);
    if form == Body::Malformed {
        return Ok((Value::Object(Default::default()), price, None));
    }
    let plain = resource.body.json(scope)?;
    if !form.changes_values() {
        return Ok((plain, price, None));
    }
    let (mut body, first_body) = (plain.clone(), resource.body.json(first)?);
    if let (true, Some(members), Value::Object(changes)) =
        (form != Body::Renewed, body.as_object_mut(), resource.changes.json(scope)?)
    {
        members.extend(changes);
    }
    if form == Body::Changed && body == first_body {
        change_one_value(&mut body);
    }
    let price = match price {
        Price::Known(amount) => Price::Known(raised(amount, &plain, &body)),
        other => other,
    };
    Ok((body, price, Some(first_body)))
}

fn leaves(json: &mut Value) -> Vec<&mut Value> {
    match json {
        Value::Object(members) => members.values_mut().flat_map(leaves).collect(),
        Value::Array(items) => items.iter_mut().flat_map(leaves).collect(),
        leaf => vec![leaf],
    }
}

/// For a body with no generated data in it: adds one to its first number, or else a letter to its first string.
fn change_one_value(body: &mut Value) {
    let leaves = leaves(body).into_iter().filter(|leaf| leaf.is_number() || leaf.is_string());
    let Some(leaf) = leaves.min_by_key(|leaf| (!leaf.is_number(), !is_written_amount(leaf))) else { return };
    *leaf = match (leaf.as_i64(), leaf.as_f64(), decimal(leaf)) {
        (Some(whole), ..) => whole.wrapping_add(1).into(),
        (None, Some(number), _) => (number.floor() + 1.0).into(),
        (None, None, Some(amount)) if is_written_amount(leaf) => (amount + Decimal::ONE).to_string().into(),
        _ => format!("{}x", leaf.as_str().unwrap_or_default()).into(),
    };
}

/// Text such as "12.50", which a letter would make invalid rather than different.
fn is_written_amount(leaf: &Value) -> bool {
    leaf.as_str().is_some_and(|text| text.contains('.')) && decimal(leaf).is_some()
}

/// The most that `changed` can pay if `plain` pays `amount`: any number that grew may be the amount, or a factor of it.
fn raised(amount: Decimal, plain: &Value, changed: &Value) -> Decimal {
    match (plain, changed) {
        (Value::Object(plain), Value::Object(changed)) => {
            let each =
                plain.iter().filter_map(|(name, plain)| Some(raised(amount, plain, changed.get(name)?)));
            each.max().unwrap_or(amount)
        }
        (Value::Array(plain), Value::Array(changed)) => plain
            .iter()
            .zip(changed)
            .map(|(plain, changed)| raised(amount, plain, changed))
            .max()
            .unwrap_or(amount),
        _ => {
            let grown =
                decimal(plain).zip(decimal(changed)).filter(|(was, is)| is > was && *was > Decimal::ZERO);
            grown
                .and_then(|(was, is)| amount.checked_mul(is)?.checked_div(was))
                .map_or(amount, |raised| raised.round_dp(8).normalize())
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_changed_body_is_priced_at_the_most_that_it_can_pay() {
        for (plain, amount, expected) in [
            (json!({ "amount": 12 }), "12", "13"),
            (json!({ "quantity": 2, "unit": 6 }), "12", "18"),
            (json!({ "currency": "USD", "value": "12.50" }), "12.50", "13.5"),
            (json!({ "note": "rent" }), "12", "12"),
        ] {
            let mut changed = plain.clone();
            change_one_value(&mut changed);
            assert_ne!(changed, plain);
            assert_eq!(raised(amount.parse().unwrap(), &plain, &changed).to_string(), expected, "{changed}");
        }
    }
}
