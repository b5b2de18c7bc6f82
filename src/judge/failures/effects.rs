//! What the provider's calls and the counts say that one trial paid and made.

use std::collections::HashSet;

use rust_decimal::Decimal;

use crate::judge::causes::{self, Cause};
use crate::model::{Due, Excess, Exploration, Kind, PlainWrite, ProviderCall, Rise, Source, Trial};

/// An effect that happened more than once.
pub struct Surplus {
    pub kind: Kind,
    pub actual: String,
    pub likely: Option<Cause>,
    pub excess: Excess,
}

/// `is_retried` says whether a retry or a duplicate was waiting for its answer at a given time.
pub fn provider_surplus(
    trial: &Trial,
    plain: &PlainWrite,
    is_retried: impl Fn(u64) -> bool,
) -> Option<Surplus> {
    plain.payouts.iter().find_map(|(route, expected)| {
        let payouts = payouts(&trial.provider_calls, route);
        let extra = payouts.get(*expected)?;
        let who = if is_retried(extra.at_us) { "the retry" } else { "the backend" };
        let (how, likely) = how_paid(extra);
        let actual =
            format!("{who} paid again {how} ({} payouts at {route}, expected {expected})", payouts.len());
        let excess = excess(Source::Provider, payouts.len().into(), (*expected).into());
        Some(Surplus { kind: Kind::SecondPayout, actual, likely: Some(likely), excess })
    })
}

/// Whether all of a trial's extra payouts may be the first ones of records that were left unpaid.
/// `is_asked` says whether one of the trial's own writes was waiting for its answer at a given time.
pub fn may_be_owed(exploration: &Exploration, trial: &Trial, is_asked: impl Fn(u64) -> bool) -> bool {
    exploration.plain.payouts.iter().all(|(route, each)| {
        let payouts = payouts(&trial.provider_calls, route);
        let unasked = payouts.iter().filter(|payout| !is_asked(payout.at_us)).count();
        payouts.len() <= each + unasked.min(each * exploration.left_unpaid)
    })
}

/// Payouts in the watch, beyond those of the records that were still unpaid.
pub fn late_surplus(exploration: &Exploration) -> Option<Surplus> {
    exploration.plain.payouts.iter().find_map(|(route, each)| {
        let (payouts, owed) = (payouts(&exploration.late_calls, route), each * exploration.left_unpaid);
        let (how, likely) = how_paid(payouts.get(owed)?);
        let actual =
            format!("the backend paid again {how} ({} payouts at {route}, expected {owed})", payouts.len());
        let extra = (payouts.len() - owed).into();
        let excess = Excess { source: Source::Provider, extra, due: None, path: None };
        Some(Surplus { kind: Kind::SecondPayout, actual, likely: Some(likely), excess })
    })
}

fn how_paid(extra: &ProviderCall) -> (&'static str, Cause) {
    match extra.key {
        Some(_) => ("under another provider key", causes::NEW_PROVIDER_KEY),
        None => ("with no provider key", causes::NO_PROVIDER_KEY),
    }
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
fn payouts<'a>(calls: &'a [ProviderCall], route: &str) -> Vec<&'a ProviderCall> {
    let mut keys = HashSet::new();
    let made = calls.iter().filter(|call| call.route == route && (200..400).contains(&call.status));
    made.filter(|call| call.key.is_none_or(|key| keys.insert(key))).collect()
}

/// Whether the record was paid, if anything counts that.
pub fn is_paid(trial: &Trial, plain: &PlainWrite) -> Option<bool> {
    if !plain.payouts.is_empty() {
        return Some(plain.payouts.keys().any(|route| !payouts(&trial.provider_calls, route).is_empty()));
    }
    trial.rises.iter().filter(|rise| rise.source != Source::List).map(|rise| rise.by > Decimal::ZERO).max()
}
