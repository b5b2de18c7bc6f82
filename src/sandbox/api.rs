//! The state that all requests share, and the value formats that variations change.

use std::collections::HashMap;
use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, MutexGuard, PoisonError};

use jiff::Timestamp;
use rust_decimal::Decimal;
use rust_decimal::prelude::ToPrimitive;
use serde_json::{Value, json};

use super::call::Answer;
use super::clock::{MILLISECOND, Micros};
use super::faults::{Fault, Route};
use super::kinds::Kind;
use super::store::Store;
use super::{Options, Variation};

/// Long enough that a client which does not poll is refused.
pub const APPROVAL_DELAY: Micros = 400 * MILLISECOND;

pub struct Api {
    pub options: Options,
    pub requests: AtomicU64,
    store: Mutex<Store>,
    /// What faults remember, each under its own labels. A clean sandbox leaves both empty.
    tallies: Mutex<HashMap<(Kind, String), u32>>,
    answers: Mutex<HashMap<(Kind, String), Answer>>,
    /// For the variations that strike every so many times.
    counters: Mutex<HashMap<&'static str, u64>>,
}

impl Api {
    pub fn new(options: Options) -> rusqlite::Result<Self> {
        Ok(Self {
            options,
            requests: AtomicU64::new(0),
            store: Mutex::new(Store::open()?),
            tallies: Mutex::default(),
            answers: Mutex::default(),
            counters: Mutex::default(),
        })
    }

    /// Whatever is done under one guard is atomic.
    pub fn store(&self) -> MutexGuard<'_, Store> {
        lock(&self.store)
    }

    pub fn faults(&self, route: Route) -> impl Iterator<Item = Kind> {
        self.options.faults.iter().filter(move |fault| fault.route == route).map(|fault| fault.kind)
    }

    pub fn has(&self, route: Route, kind: Kind) -> bool {
        self.options.faults.contains(&Fault { route, kind })
    }

    pub fn varies(&self, variation: Variation) -> bool {
        self.options.variations.contains(&variation)
    }

    /// Of variations that exclude each other, the one that applies.
    pub fn first_of(&self, variations: &[Variation]) -> Option<Variation> {
        variations.iter().copied().find(|variation| self.varies(*variation))
    }

    /// The next number of a counter, from 1.
    pub fn next_number(&self, counter: &'static str) -> u64 {
        *lock(&self.counters).entry(counter).and_modify(|number| *number += 1).or_insert(1)
    }

    /// Counts one more occurrence and returns its number, from 1.
    pub fn tally(&self, kind: Kind, label: &str) -> u32 {
        *lock(&self.tallies).entry((kind, label.into())).and_modify(|count| *count += 1).or_insert(1)
    }

    pub fn tallied(&self, kind: Kind, label: &str) -> bool {
        lock(&self.tallies).contains_key(&(kind, label.into()))
    }

    pub fn keep(&self, kind: Kind, label: &str, answer: &Answer) {
        lock(&self.answers).insert((kind, label.into()), answer.clone());
    }

    pub fn kept(&self, kind: Kind, label: &str) -> Option<Answer> {
        lock(&self.answers).get(&(kind, label.into())).cloned()
    }

    /// The status of a success for which the contract names none.
    pub fn any_2xx(&self, usual: u16, other: u16) -> u16 {
        if self.varies(Variation::Other2xx) { other } else { usual }
    }

    /// UTC without a zone, as the vendor writes it on everything but quotes.
    pub fn stamp(&self, moment: Micros) -> String {
        let digits = if self.varies(Variation::WholeSeconds) { 0 } else { 6 };
        let mut text = format!("{:.digits$}", Timestamp::from_microsecond(moment).unwrap_or(Timestamp::MAX));
        text.pop();
        text
    }

    pub fn money(&self, mut amount: Decimal, currency: &str) -> Value {
        amount.rescale(2);
        let numeric = self.varies(Variation::NumericAmounts);
        let amount = if numeric { json!(amount.to_f64()) } else { json!(amount.to_string()) };
        json!({ "amount": amount, "currency": currency })
    }
}

/// A JSON string or number as a decimal; anything else is zero.
pub fn decimal(value: &Value) -> Decimal {
    value.to_string().trim_matches('"').parse().unwrap_or_default()
}

pub fn new_id() -> String {
    uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string()
}

/// One panicking request must not take all later ones with it.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
