//! What a run has paid and made. Money is reserved before a request leaves, so no answer can take it past the cap.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use indexmap::IndexMap;
use rust_decimal::Decimal;
use tokio::sync::Notify;

use crate::model::{Created, Price, Request, Tenant};

/// The most that a run may pay.
#[derive(Clone, Copy, Debug)]
pub struct Cap {
    pub amount: Decimal,
    /// The user gave it, so a payment of unknown amount is refused.
    pub is_given: bool,
}

pub struct Ledger {
    pub cap: Cap,
    state: Mutex<State>,
    settled: Notify,
}

#[derive(Default)]
struct State {
    spent: Decimal,
    /// For requests that have not ended.
    reserved: Decimal,
    unpriced: u64,
    refusal: Option<String>,
    /// The ids that each key has led to. No id stands for a request whose outcome we did not hear.
    ids_by_key: HashMap<String, Vec<Option<String>>>,
    /// By resource and id.
    records: IndexMap<(Arc<str>, Box<str>), Entry>,
}

struct Entry {
    cleaned: bool,
    answered: bool,
    undo: Option<Box<Undo>>,
}

/// The request that cancels or deactivates a record.
#[derive(Clone, Debug)]
pub struct Undo {
    pub tenant: Tenant,
    pub request: Request,
    /// Accounts go last, since a payment is cancelled while its accounts are active.
    pub is_deactivation: bool,
}

/// What became of a request that could pay.
#[derive(Clone, Copy, Debug)]
pub enum Effect<'a> {
    /// It did not reach the application whole, or was refused.
    None,
    /// No answer, a 5xx, or a success that names no record.
    Unknown,
    Record {
        id: &'a str,
        /// The status can only mean "already made".
        is_replay: bool,
    },
}

/// Money set aside for one request. If it is dropped before it is settled, it counts as paid.
pub struct Reservation<'a> {
    ledger: &'a Ledger,
    price: Price,
    is_paid: bool,
}

impl Ledger {
    pub fn new(cap: Cap) -> Self {
        Self { cap, state: Mutex::default(), settled: Notify::new() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no panic holds this lock")
    }

    /// Reserves for requests that leave together, as if each were new. Waits while open reservations are in the way.
    pub async fn reserve(&self, prices: &[Price]) -> Result<Vec<Reservation<'_>>, String> {
        if prices.iter().any(|price| *price != Price::Free) {
            loop {
                let settled = self.settled.notified();
                if self.try_reserve(prices)? {
                    break;
                }
                settled.await;
            }
        }
        Ok(prices.iter().map(|price| Reservation { ledger: self, price: *price, is_paid: true }).collect())
    }

    fn try_reserve(&self, prices: &[Price]) -> Result<bool, String> {
        let (mut state, cap) = (self.state(), self.cap.amount);
        let amount = prices.iter().fold(Decimal::ZERO, |sum, price| sum.saturating_add(price.known()));
        if self.cap.is_given && prices.contains(&Price::Unknown) {
            let why = "stopped at a payment of unknown amount, which cannot be kept under --max-spend";
            state.refusal.get_or_insert(why.to_owned());
        } else if state.spent.saturating_add(amount) > cap {
            state
                .refusal
                .get_or_insert(format!("stopped at the cap of {cap} on money; --max-spend raises it"));
        }
        if let Some(why) = &state.refusal {
            return Err(why.clone());
        }
        let fits = state.spent.saturating_add(state.reserved).saturating_add(amount) <= cap;
        if fits {
            state.reserved += amount;
        }
        Ok(fits)
    }

    /// Adds money that a count showed to be paid behind answers that said otherwise.
    pub fn add_surplus(&self, amount: Decimal) {
        let mut state = self.state();
        state.spent = state.spent.saturating_add(amount.max(Decimal::ZERO));
    }

    /// The most that may have been paid so far, payments of unknown amount aside.
    pub fn spent(&self) -> Decimal {
        let state = self.state();
        state.spent.saturating_add(state.reserved)
    }

    /// How many payments of unknown amount may have been made.
    pub fn unpriced(&self) -> u64 {
        self.state().unpriced
    }

    /// Why a payment was not allowed. No other is after that.
    pub fn refusal(&self) -> Option<String> {
        self.state().refusal.clone()
    }

    /// Lists a record that is proven ours by an answer that gave its id.
    pub fn made(&self, resource: &Arc<str>, id: &str, undo: Option<Undo>) {
        self.enter(resource, id, undo, true);
    }

    /// Lists a record whose row holds our key, and which no answer need have told of.
    pub fn found(&self, resource: &Arc<str>, id: &str, undo: Option<Undo>) {
        self.enter(resource, id, undo, false);
    }

    fn enter(&self, resource: &Arc<str>, id: &str, undo: Option<Undo>, answered: bool) {
        let entry = Entry { cleaned: false, answered, undo: undo.map(Box::new) };
        self.state().records.entry((resource.clone(), id.into())).or_insert(entry).answered |= answered;
    }

    /// Whether an answer gave us this id for one of the resources.
    pub fn was_answered<'a>(&self, resources: impl IntoIterator<Item = &'a Arc<str>>, id: &str) -> bool {
        let state = self.state();
        resources
            .into_iter()
            .any(|resource| state.records.get(&(resource.clone(), id.into())).is_some_and(|it| it.answered))
    }

    /// Notes what a key led to in an earlier run, so that its replay is not taken for a payment.
    pub fn remember(&self, key: &str, effect: Effect) {
        self.state().is_new(key, effect);
    }

    pub fn cleaned(&self, resource: &Arc<str>, id: &str) {
        if let Some(entry) = self.state().records.get_mut(&(resource.clone(), id.into())) {
            (entry.cleaned, entry.undo) = (true, None);
        }
    }

    /// Each record that can still be undone, as its resource, its id and the way to undo it.
    pub fn to_undo(&self) -> Vec<(Arc<str>, Box<str>, Undo)> {
        let state = self.state();
        let open = state.records.iter().filter_map(|((resource, id), entry)| {
            Some((resource.clone(), id.clone(), entry.undo.as_deref()?.clone()))
        });
        open.collect()
    }

    /// Hands over the list of records, for the report. The ids are not masked.
    pub fn take_created(&self) -> Vec<Created> {
        let records = std::mem::take(&mut self.state().records).into_iter();
        records.map(|((resource, id), entry)| Created { resource, id, cleaned: entry.cleaned }).collect()
    }
}

impl Reservation<'_> {
    /// Releases the money if the request cannot have paid, or led to a record that its `key` has paid for already.
    pub fn settle(mut self, key: Option<&str>, effect: Effect) {
        let key = key.filter(|_| self.price != Price::Free);
        self.is_paid = match (effect, key) {
            (Effect::None, _) => false,
            (_, None) => true,
            (_, Some(key)) => self.ledger.state().is_new(key, effect),
        };
    }
}

impl State {
    /// Notes what the key led to, and says whether that may be a payment that is not counted yet.
    fn is_new(&mut self, key: &str, effect: Effect) -> bool {
        let ids = self.ids_by_key.entry(key.to_owned()).or_default();
        let Effect::Record { id, is_replay } = effect else {
            ids.push(None);
            return true;
        };
        if ids.iter().flatten().any(|known| known == id) {
            return false;
        }
        match ids.iter_mut().find(|known| is_replay && known.is_none()) {
            Some(unheard) => unheard.replace(id.to_owned()).is_some(),
            None => {
                ids.push(Some(id.to_owned()));
                true
            }
        }
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        if self.price == Price::Free {
            return;
        }
        let mut state = self.ledger.state();
        state.reserved -= self.price.known();
        if self.is_paid {
            state.spent = state.spent.saturating_add(self.price.known());
            state.unpriced += u64::from(self.price == Price::Unknown);
        }
        self.ledger.settled.notify_waiters();
    }
}

#[cfg(test)]
mod tests;
