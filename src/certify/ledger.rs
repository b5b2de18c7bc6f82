//! What the clients of one run have made and paid on the server, and the cap on that.

use std::sync::{Arc, Mutex, MutexGuard};

use indexmap::IndexMap;
use rust_decimal::Decimal;

use crate::client::{Client, Spending};
use crate::model::{Created, Tenant};
use crate::suite::{Record, Resource, Suite};

pub struct Ledger {
    pub spending: Spending,
    made: Mutex<Made>,
}

/// By resource and id, with whether each has been undone.
type Made = IndexMap<(Arc<str>, String), (Arc<Record>, bool)>;

impl Ledger {
    pub fn new(max_spend: Decimal) -> Self {
        Self {
            spending: Spending::new(max_spend, "let the client pay less, or raise --max-spend"),
            made: Mutex::default(),
        }
    }

    fn made(&self) -> MutexGuard<'_, Made> {
        self.made.lock().expect("no panic holds this lock")
    }

    pub fn add(&self, resource: &Resource, record: Record) {
        self.made().entry((resource.name.clone(), record.id.clone())).or_insert((record.into(), false));
    }

    /// What a payment with these inputs asks to move, if the proxy saw them being made.
    pub fn price(&self, suite: &Suite, payment: &Resource, inputs: &[String]) -> Option<Decimal> {
        let (made, mut scope) = (self.made(), suite.scope(Tenant::Own));
        for needed in suite.needs(payment) {
            let record = inputs.iter().find_map(|id| made.get(&(needed.name.clone(), id.clone())));
            record.into_iter().for_each(|(record, _)| scope.set(&needed.name, record.clone()));
        }
        payment.amount(&scope).filter(Decimal::is_sign_positive)
    }

    /// Cancels the payments. Accounts stay active: they are the client's, and it may have stored them.
    pub async fn clean_up(&self, client: &Client) {
        let made: Vec<_> = self.made().keys().cloned().collect();
        for entry in made {
            let Some(action) = &client.suite.resources[&entry.0].cleanup else { continue };
            let scope = client.suite.scope(Tenant::Own).with_id(&entry.1);
            let Ok(request) = client.request(Tenant::Own, &action.method, &action.path, &scope, 0) else {
                continue;
            };
            let is_undone = client.undo_old(Tenant::Own, request).await;
            self.made()[&entry].1 = is_undone;
        }
    }

    pub fn created(&self, client: &Client) -> Vec<Created> {
        let made = self.made();
        let created = made.iter().map(|((resource, id), (_, cleaned))| Created {
            resource: resource.clone(),
            id: client.secrets.masked(id).into(),
            cleaned: *cleaned,
        });
        created.collect()
    }
}
