//! Enters what clients pay and make into the run's ledger.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use super::message::contains_value;
use crate::client::Client;
use crate::ledger::{Cap, Effect, Ledger, Reservation, Undo};
use crate::model::{Outcome, Price, Tenant};
use crate::suite::{Record, Resource};

pub struct Books {
    pub ledger: Ledger,
    /// By resource and id. Only a single-use input keeps its fields, since a payment is priced from those.
    records: Mutex<Records>,
}

type Records = HashMap<(Arc<str>, String), Arc<Record>>;

/// One request that may pay, with the money that is set aside for it.
pub struct Payment<'a> {
    pub resource: &'a Resource,
    pub key: Option<&'a str>,
    pub price: Price,
    pub reservation: Reservation<'a>,
}

impl Books {
    pub fn new(cap: Cap) -> Self {
        Self { ledger: Ledger::new(cap), records: Mutex::default() }
    }

    fn records(&self) -> MutexGuard<'_, Records> {
        self.records.lock().expect("no panic holds this lock")
    }

    /// Lists a record that a client made. Accounts get no undo: they are the client's, and it may have stored them.
    pub fn add(&self, client: &Client, resource: &Resource, record: Record) {
        let scope = client.suite.scope(Tenant::Own).with_id(&record.id);
        let undo = resource.cleanup.as_ref().and_then(|action| {
            let request = client.request(Tenant::Own, &action.method, &action.path, &scope, 0).ok()?;
            Some(Undo { tenant: Tenant::Own, request, is_deactivation: false })
        });
        self.ledger.made(&resource.name, &record.id, undo);
        self.records().entry((resource.name.clone(), record.id.clone())).or_insert(record.into());
    }

    /// The single-use inputs with these ids that the proxy saw being made. One answer may hold several offers.
    pub fn inputs(&self, ids: &[String]) -> Vec<(Arc<str>, Arc<Record>)> {
        let records = self.records();
        let find = |id: &String| {
            let mut inputs = records.iter().filter(|(_, record)| !record.answer.is_null());
            let by_id = inputs.clone().find(|(_, record)| record.id == *id);
            let ((resource, _), record) =
                by_id.or_else(|| inputs.find(|(_, record)| contains_value(&record.answer, id)))?;
            Some((resource.clone(), record.clone()))
        };
        ids.iter().filter_map(find).collect()
    }

    /// Settles a payment by its outcome. It must come before `add`, which makes the record a known one.
    pub fn settle(&self, Payment { resource, key, price, reservation }: Payment, outcome: &Outcome) {
        let answer = match outcome {
            Outcome::Answered(answer) if outcome.succeeded() => answer,
            Outcome::Answered(answer) if answer.status < 500 && answer.status != 408 => {
                return reservation.settle(key, Effect::None);
            }
            Outcome::NotSent { .. } => return reservation.settle(key, Effect::None),
            _ => return reservation.settle(key, Effect::Unknown),
        };
        let json = serde_json::from_str(&answer.body).unwrap_or_default();
        let (id, seen) = resource.read_created(answer, &json, &serde_json::Value::Null);
        let Some(id) = &id else { return reservation.settle(key, Effect::Unknown) };

        let is_known = self.records().contains_key(&(resource.name.clone(), id.clone()));
        let shown = seen.worth.net.or(seen.worth.gross.filter(|_| price == Price::Unknown));
        if let Some(shown) = shown.filter(|_| !is_known) {
            self.ledger.add_surplus(shown - price.known());
        }
        if price == Price::Unknown && shown.is_some() {
            // The surplus is the whole amount, so nothing of unknown size is left to count.
            return reservation.settle(key, Effect::None);
        }
        let is_replay = !resource.status.is_created(answer.status);
        reservation.settle(key, Effect::Record { id, is_replay });
    }
}
