//! What the provider's calls and the counts say that one trial paid and made.

use std::collections::HashSet;

use rust_decimal::Decimal;
use serde_json::Value;

use crate::judge::causes::{self, Cause};
use crate::model::{Due, Excess, Kind, PlainWrite, ProviderCall, Rise, Source, Trial};

/// Parts of a status that say that a payment has not been made, and that the API knows it.
const UNPAID_WORDS: [&str; 12] = [
    "fail", "held", "hold", "reject", "cancel", "declin", "error", "review", "void", "refund", "unknown",
    "reconcil",
];

/// An effect that happened more than once.
pub struct Surplus {
    pub kind: Kind,
    pub actual: String,
    pub likely: Option<Cause>,
    pub excess: Excess,
}

pub fn provider_surplus(trial: &Trial, plain: &PlainWrite) -> Option<Surplus> {
    plain.payouts.iter().find_map(|(route, expected)| {
        let payouts = payouts(trial, route);
        let extra = payouts.get(*expected)?;
        let (how, likely) = match extra.key {
            Some(_) => ("under another provider key", causes::NEW_PROVIDER_KEY),
            None => ("with no provider key", causes::NO_PROVIDER_KEY),
        };
        let actual =
            format!("the retry paid again {how} ({} payouts at {route}, expected {expected})", payouts.len());
        let excess = excess(Source::Provider, payouts.len().into(), (*expected).into());
        Some(Surplus { kind: Kind::SecondPayout, actual, likely: Some(likely), excess })
    })
}

/// `owed` is what earlier trials should have added to the count, and had not. It may have shown since.
pub fn count_surplus(rise: &Rise, due: Decimal, owed: Decimal) -> Option<Surplus> {
    // Half a unit, since a total's fees may vary.
    if rise.by.saturating_sub(due).saturating_sub(owed) < rise.unit / Decimal::TWO {
        return None;
    }
    let (kind, what) = match rise.source {
        Source::List => (Kind::SecondRecord, "the number of listed records"),
        Source::Total => (Kind::SecondPayout, "the payer's total"),
        Source::Command | Source::Provider => (Kind::SecondPayout, "the count of effects"),
    };
    Some(Surplus {
        kind,
        actual: format!("{what} rose by {}, expected {}", rise.by.normalize(), due.normalize()),
        likely: None,
        excess: excess(rise.source, rise.by.saturating_sub(owed), due),
    })
}

/// A trial is about one record.
fn excess(source: Source, found: Decimal, due: Decimal) -> Excess {
    Excess { source, extra: found.saturating_sub(due), due: Some(Due { sum: due, records: 1 }), path: None }
}

/// The first successful call under each key, and every one without a key.
fn payouts<'a>(trial: &'a Trial, route: &str) -> Vec<&'a ProviderCall> {
    let mut keys = HashSet::new();
    let made =
        trial.provider_calls.iter().filter(|call| call.route == route && (200..400).contains(&call.status));
    made.filter(|call| call.key.is_none_or(|key| keys.insert(key))).collect()
}

/// Whether the record was paid, if anything counts that.
pub fn is_paid(trial: &Trial, plain: &PlainWrite) -> Option<bool> {
    if !plain.payouts.is_empty() {
        return Some(plain.payouts.keys().any(|route| !payouts(trial, route).is_empty()));
    }
    trial.rises.iter().filter(|rise| rise.source != Source::List).map(|rise| rise.by > Decimal::ZERO).max()
}

/// Whether an answer shows its payment as failed or held, in any member that is named like a status.
pub fn shows_unpaid(answer: &Value) -> bool {
    let says_so = |name: &str, value: &Value| {
        let (name, text) = (name.to_lowercase(), value.as_str().unwrap_or_default().to_lowercase());
        (name.contains("status") || name.contains("state"))
            && UNPAID_WORDS.iter().any(|word| text.contains(word))
    };
    answer.as_object().into_iter().flatten().any(|(name, value)| says_so(name, value) || shows_unpaid(value))
}
