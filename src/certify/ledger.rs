//! What the clients of one run have made and paid on the server, and the cap on that.

use std::sync::{Arc, Mutex, MutexGuard};

use indexmap::IndexMap;
use rust_decimal::Decimal;

use crate::client::{Client, Errand};
use crate::model::{Created, Tenant};
use crate::suite::{Record, Resource, Suite};

pub struct Ledger {
    max_spend: Decimal,
    books: Mutex<Books>,
}

#[derive(Default)]
struct Books {
    spent: Decimal,
    is_overspent: bool,
    /// By resource and id, with whether each has been undone.
    made: IndexMap<(Arc<str>, String), (Arc<Record>, bool)>,
}

impl Ledger {
    pub fn new(max_spend: Decimal) -> Self {
        Self { max_spend, books: Mutex::default() }
    }

    fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().expect("no panic holds this lock")
    }

    pub fn add(&self, resource: &Resource, record: Record) {
        self.books().made.entry((resource.name.clone(), record.id.clone())).or_insert((record.into(), false));
    }

    /// What a payment with these inputs asks to move, if the proxy saw them being made.
    pub fn price(&self, suite: &Suite, payment: &Resource, inputs: &[String]) -> Option<Decimal> {
        let (books, mut scope) = (self.books(), suite.scope(Tenant::Own));
        for needed in suite.needs(payment) {
            let record = inputs.iter().find_map(|id| books.made.get(&(needed.name.clone(), id.clone())));
            record.into_iter().for_each(|(record, _)| scope.set(&needed.name, record.clone()));
        }
        payment.amount(&scope).filter(Decimal::is_sign_positive)
    }

    /// Takes `amount` from what the run may spend, before the request that may pay it.
    pub fn spend(&self, amount: Decimal) -> Result<(), String> {
        let mut books = self.books();
        books.is_overspent |= books.spent + amount > self.max_spend;
        if books.is_overspent {
            return Err(self.cap_reached());
        }
        books.spent += amount;
        Ok(())
    }

    pub fn correct_spent(&self, amount: Decimal) {
        self.books().spent += amount;
    }

    pub fn spent(&self) -> Decimal {
        self.books().spent
    }

    pub fn overspent(&self) -> Option<String> {
        self.books().is_overspent.then(|| self.cap_reached())
    }

    fn cap_reached(&self) -> String {
        format!(
            "stopped at the cap of {} on money; let the client pay less, or raise --max-spend",
            self.max_spend
        )
    }

    /// Cancels the payments. Accounts stay active: they are the client's, and it may have stored them.
    pub async fn clean_up(&self, client: &Client) {
        let made: Vec<_> = self.books().made.keys().cloned().collect();
        for entry in made {
            let Some(action) = &client.suite.resources[&entry.0].cleanup else { continue };
            let scope = client.suite.scope(Tenant::Own).with_id(&entry.1);
            let Ok(request) = client.request(Tenant::Own, &action.method, &action.path, &scope, 0) else {
                continue;
            };
            let sent = client.send(Errand::new(Tenant::Own, request), |_, _| {}).await;
            self.books().made[&entry].1 =
                sent.is_ok_and(|(_, sent)| sent.outcome.answer().is_some_and(|answer| answer.status < 300));
        }
    }

    pub fn created(&self, client: &Client) -> Vec<Created> {
        let books = self.books();
        let created = books.made.iter().map(|((resource, id), (_, cleaned))| Created {
            resource: resource.clone(),
            id: client.secrets.masked(id).into(),
            cleaned: *cleaned,
        });
        created.collect()
    }
}
