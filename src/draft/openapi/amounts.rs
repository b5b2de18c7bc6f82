//! Lowers a body's amounts to the smallest that a server is likely to take, since a run pays them many times.

use std::collections::HashMap;

use rust_decimal::Decimal;
use serde_json::Value;

use super::document::Node;
use crate::draft::money::{Amount, amounts, paid};
use crate::draft::names::{has_word, mentions};
use crate::suite::decimal;

/// One whole unit of most currencies. Many providers refuse less than half of it.
const ONE_IN_CENTS: Decimal = Decimal::ONE_HUNDRED;

/// What a schema says of a number.
#[derive(Clone, Default)]
pub struct Limits {
    minimum: Option<Decimal>,
    is_exclusive: bool,
    multiple_of: Option<Decimal>,
    /// Only listed values are valid.
    is_fixed: bool,
    /// Unknown if the schema does not say.
    is_in_cents: Option<bool>,
}

impl Limits {
    /// `holder` is the schema of the object around it, which often states the unit.
    pub fn of(name: &str, schema: &Node, holder: &Node) -> Self {
        let above = decimal(schema.value("exclusiveMinimum"));
        let prose = schema.prose() + &holder.prose();
        let says_cents = has_word(name, "cents minor") || mentions(&prose, "minor smallest cents");
        let is_in_cents = match schema.kind() {
            "integer" => Some(!mentions(&prose, "whole major") || says_cents),
            "" => None,
            _ => Some(says_cents),
        };
        Self {
            minimum: above.or(decimal(schema.value("minimum"))),
            is_exclusive: above.is_some() || schema.is("exclusiveMinimum"),
            multiple_of: decimal(schema.value("multipleOf")).filter(|step| *step > Decimal::ZERO),
            is_fixed: !schema.value("enum").is_null() || !schema.value("const").is_null(),
            is_in_cents,
        }
    }

    fn allows(&self, value: Decimal) -> bool {
        self.minimum.is_none_or(|least| value > least || (value == least && !self.is_exclusive))
            && self.multiple_of.is_none_or(|step| (value % step).is_zero())
    }

    /// The smallest plausible amount, which is never more than `shown`.
    fn smallest(&self, shown: Decimal) -> Decimal {
        let is_in_cents = shown.scale() == 0 && self.is_in_cents.unwrap_or(shown >= ONE_IN_CENTS);
        let usual = if is_in_cents { ONE_IN_CENTS } else { Decimal::ONE };
        let step = self.multiple_of.unwrap_or(Decimal::new(1, shown.scale()));
        let least = usual.max(self.minimum.unwrap_or(usual));
        let rounded = (least / step).ceil() * step;
        let smallest = if self.allows(rounded) { rounded } else { rounded + step };
        if self.is_fixed { shown } else { smallest.min(shown) }
    }
}

/// `limits` are by JSON Pointer. Amounts that added up still do.
pub fn lower(body: &mut Value, limits: &HashMap<String, Limits>) {
    let mut amounts = amounts(body);
    amounts.retain(|amount| !amount.value.is_zero());
    let limits: Vec<_> =
        amounts.iter().map(|amount| limits.get(&amount.pointer).cloned().unwrap_or_default()).collect();
    let lowered = one_by_one(&amounts, &limits).or_else(|| in_proportion(&amounts, &limits));
    for (amount, mut value) in amounts.iter().zip(lowered.unwrap_or_default()) {
        value.rescale(amount.value.scale());
        let Some(slot) = body.pointer_mut(&amount.pointer).filter(|_| value != amount.value) else {
            continue;
        };
        *slot = match slot {
            Value::String(_) => value.to_string().into(),
            _ => value.to_string().parse().expect("a decimal is a JSON number"),
        };
    }
}

/// For one amount, for the amounts of one list, and for such a list with its total.
fn one_by_one(amounts: &[Amount], limits: &[Limits]) -> Option<Vec<Decimal>> {
    let mut values: Vec<_> =
        amounts.iter().zip(limits).map(|(amount, limits)| limits.smallest(amount.value)).collect();
    let is_listed = |index: &usize| amounts[*index].path.contains("[*]");
    let (listed, others): (Vec<usize>, Vec<usize>) = (0..amounts.len()).partition(is_listed);
    let is_one_list = listed.iter().all(|index| amounts[*index].path == amounts[listed[0]].path);
    if !is_one_list || others.len() > 1 || amounts.iter().any(|amount| amount.value.is_sign_negative()) {
        return None;
    }
    let (Some(&total), false) = (others.first(), listed.is_empty()) else { return Some(values) };
    let sum = |values: &[Decimal]| {
        listed.iter().try_fold(Decimal::ZERO, |sum, index| {
            sum.checked_add(values[*index].checked_mul(amounts[*index].quantity)?)
        })
    };
    let shown: Vec<_> = amounts.iter().map(|amount| amount.value).collect();
    if sum(&shown)? != shown[total] {
        return None;
    }
    values[total] = sum(&values).filter(|sum| limits[total].allows(*sum) && !limits[total].is_fixed)?;
    Some(values)
}

/// Divides all by one factor, with no rounding, so that whatever sums, rates and differences held still hold.
fn in_proportion(amounts: &[Amount], limits: &[Limits]) -> Option<Vec<Decimal>> {
    if limits.iter().any(|limits| limits.is_fixed) {
        return None;
    }
    let main = paid(amounts).into_iter().max_by_key(|amount| amount.value)?;
    let main_limits = &limits[amounts.iter().position(|amount| amount.pointer == main.pointer)?];
    // Each amount is this many equal shares, each a whole number of its last digit.
    let shares = amounts.iter().map(|amount| amount.value.mantissa().abs()).reduce(common_divisor)?;
    let shares = Decimal::try_from_i128_with_scale(shares, 0).ok()?;
    let share = |amount: &Amount| amount.value / shares;
    let fewest = main_limits.smallest(main.value).checked_div(share(main))?.ceil();
    let minimums = amounts.iter().zip(limits).filter_map(|(amount, limits)| {
        Some(limits.minimum?.checked_div(share(amount))?.ceil()).filter(|_| amount.value > Decimal::ZERO)
    });
    let fewest = minimums.fold(fewest, Decimal::max);
    // A few more shares get past an exclusive minimum, or reach a multiple.
    let kept = (0..100).map(|more| fewest.saturating_add(more.into())).take_while(|kept| *kept < shares);
    kept.map(|kept| amounts.iter().map(|amount| share(amount) * kept).collect::<Vec<_>>())
        .find(|values| values.iter().zip(limits).all(|(value, limits)| limits.allows(*value)))
}

fn common_divisor(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { common_divisor(b, a % b) }
}
