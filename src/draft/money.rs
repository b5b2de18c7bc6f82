//! Finds the amounts in a body, and says what a write may pay.

use std::collections::BTreeMap;

use rust_decimal::Decimal;
use serde_json::Value;

use super::names::{ends_in_word, has_word, is_one_of};
use super::table::{Table, json_step};
use crate::suite::numbers;

const AMOUNT_WORDS: &str = "amount price total cents money valor monto importe montant betrag";
/// Beside an amount's word, these make the name of something else, as in `total_count`.
const OTHER_WORDS: &str = "count quantity perc percent percentage rate type id code currency scale exponent \
                           precision decimals limit items pages weight";
/// Amounts that are part of another, or are taken off it.
const PART_WORDS: &str = "net subtotal fee fees tax taxes vat discount discounts";
/// What a write is called if it may move money.
const PAYING_WORDS: &str = "pay payment payout capture refund transfer charge reversal reverse return withdrawal \
                            withdraw disbursement remittance deposit topup donation transaction subscription \
                            debit settle settlement order purchase payin loan pagamento pago transferencia \
                            devolucao reembolso";

pub struct Amount {
    /// Its JSON Pointer in the body.
    pub pointer: String,
    /// Its JSONPath, with `[*]` for each array. The amounts of one list share it.
    pub path: String,
    pub value: Decimal,
    /// The `quantity` beside it, if it is the price of one unit.
    pub quantity: Decimal,
    /// How deep it lies. `amount` and `amount.value` lie equally deep.
    level: usize,
    is_part: bool,
}

pub fn is_amount_name(name: &str) -> bool {
    has_word(name, AMOUNT_WORDS) && !has_word(name, OTHER_WORDS)
}

/// `name` is a JSON Pointer's next step.
pub fn pointer_to(pointer: &str, name: &str) -> String {
    format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1"))
}

pub fn amounts(body: &Value) -> Vec<Amount> {
    let mut found = Vec::new();
    let root =
        Position { name: "", pointer: String::new(), path: "$".to_owned(), level: 0, quantity: Decimal::ONE };
    root.collect(body, &mut found);
    found
}

struct Position<'a> {
    name: &'a str,
    pointer: String,
    path: String,
    level: usize,
    /// The `quantity` in the object that holds this place.
    quantity: Decimal,
}

impl Position<'_> {
    fn collect(&self, json: &Value, found: &mut Vec<Amount>) {
        for (index, item) in json.as_array().into_iter().flatten().enumerate() {
            let (pointer, path) = (format!("{}/{index}", self.pointer), format!("{}[*]", self.path));
            Position { pointer, path, ..*self }.collect(item, found);
        }
        let Some(members) = json.as_object() else { return };
        let has_currency = members.keys().any(|name| has_word(name, "currency"));
        let quantity = members.iter().find(|(name, _)| is_one_of(name, "quantity qty"));
        let quantity = quantity.and_then(|(_, quantity)| numbers::amount(quantity)).unwrap_or(Decimal::ONE);
        for (name, member) in members {
            let inner = Position {
                name,
                pointer: pointer_to(&self.pointer, name),
                path: self.path.clone() + &json_step(name),
                level: self.level + 1,
                quantity,
            };
            let Some(value) = numbers::amount(member) else {
                inner.collect(member, found);
                continue;
            };
            let is_bare = is_one_of(name, "value amount original sum");
            let holder = if is_bare && is_amount_name(self.name) {
                self
            } else if is_amount_name(name) || (is_bare && has_currency) {
                &inner
            } else {
                continue;
            };
            let is_unit_price = has_word(holder.name, "price unit");
            found.push(Amount {
                value,
                quantity: if is_unit_price { holder.quantity } else { Decimal::ONE },
                level: holder.level,
                is_part: inner.pointer.split('/').any(|step| has_word(step, PART_WORDS)),
                pointer: inner.pointer.clone(),
                path: inner.path.clone(),
            });
        }
    }
}

/// The amounts that make up what the body asks to pay. Those of one level break down those of another,
/// so it is the level with the largest sum, and of equal ones the outermost.
pub fn paid(amounts: &[Amount]) -> Vec<&Amount> {
    let has_only_parts = amounts.iter().all(|amount| amount.is_part);
    let mut levels = BTreeMap::<_, Vec<_>>::new();
    for amount in amounts.iter().filter(|amount| has_only_parts || !amount.is_part) {
        levels.entry(amount.level).or_default().push(amount);
    }
    let sum = |level: &Vec<&Amount>| {
        let worths = level.iter().map(|amount| amount.value.saturating_mul(amount.quantity));
        worths.fold(Decimal::ZERO, Decimal::saturating_add)
    };
    levels.into_values().rev().max_by_key(sum).unwrap_or_default()
}

/// Whether a write with this noun or verb may move money.
pub fn may_pay(name: &str) -> bool {
    ends_in_word(name, PAYING_WORDS) || is_one_of(name, "paymentintent")
}

/// Writes `money`, unless nothing suggests that the write pays.
pub fn write(keys: &mut Table, body: &Value, looks_like_payment: bool) {
    let amounts = amounts(body);
    let paid = paid(&amounts);
    let is_plain_sum =
        paid.iter().all(|amount| amount.quantity == Decimal::ONE && amount.value >= Decimal::ZERO);
    if !paid.is_empty() && is_plain_sum {
        let paths: indexmap::IndexSet<_> = paid.iter().map(|amount| amount.path.as_str()).collect();
        keys.comment("--max-spend counts this as it is written, also if it is in cents.");
        keys.set("money.in_body", Vec::from_iter(paths));
    } else if !paid.is_empty() || looks_like_payment {
        keys.confirm(
            "this may pay an unknown amount, so --max-spend refuses it. State the most that it pays.",
        );
        keys.set("money.amount", "");
    }
}
