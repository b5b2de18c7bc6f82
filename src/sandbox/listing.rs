//! The transaction list. A transaction is numbered under every filter that matches it when it is made, so a
//! page and its total cost the same however long the list is.

use std::ops::Range;

use rusqlite::params;
use serde::Deserialize;
use serde_json::{Value, json};

use super::api::Api;
use super::call::{Call, Reply, answer, refusal};
use super::clock;
use super::faults::Route;
use super::kinds::Kind;
use super::store::{Record, Store};
use super::{Variation, ledger, statuses};

const DEFAULT_PAGE: u32 = 10;
const LARGEST_PAGE: u32 = 100;
/// Small enough that the few transactions of one run fill several pages.
const SMALL_PAGE: u32 = 3;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Query {
    sender_name: String,
    receiver_name: String,
}

/// One page of a list.
pub struct Page {
    number: i64,
    size: i64,
}

impl Page {
    pub fn asked_for(call: &Call) -> Reply<Self> {
        #[derive(Deserialize)]
        struct Paging {
            page: Option<u32>,
            size: Option<u32>,
        }
        let paging = call.query::<Paging>()?;
        let largest = if call.api.varies(Variation::SmallPages) { SMALL_PAGE } else { LARGEST_PAGE };
        match paging.size.unwrap_or(DEFAULT_PAGE).min(largest) {
            0 => Err(refusal(400, "size must be at least 1")),
            size => Ok(Self { number: paging.page.unwrap_or(0).into(), size: size.into() }),
        }
    }

    /// Which of `total` rows are on it, from 0.
    pub fn indexes(&self, total: i64) -> Range<i64> {
        let skipped = self.number * self.size;
        skipped..total.min(skipped + self.size)
    }

    pub fn wrap(&self, api: &Api, total: i64, items: Vec<Value>) -> Value {
        let pages = (total + self.size - 1) / self.size;
        let paging =
            json!({ "total": total, "size": self.size, "page": self.number, "numberOfPages": pages });
        wrap(api, paging, "items", items)
    }
}

fn filter(tenant: &str, sender_name: &str, receiver_name: &str) -> String {
    json!([tenant, sender_name.trim().to_lowercase(), receiver_name.trim().to_lowercase()]).to_string()
}

/// The filter values that find a person: none at all, either name, or both.
fn names(person: &Record) -> [String; 4] {
    let (first, last) = (person.text("firstName"), person.text("lastName"));
    [String::new(), first.into(), last.into(), format!("{first} {last}")]
}

fn length_at(store: &Store, filter: &str, moment: clock::Micros) -> rusqlite::Result<i64> {
    let sql = "SELECT position FROM listing WHERE filter = ? AND at <= ? ORDER BY position DESC LIMIT 1";
    Ok(store.row(sql, params![filter, moment], |row| row.get(0))?.unwrap_or(0))
}

/// Stores a transaction and puts it on the list.
pub fn add(store: &Store, transaction: &Record) -> rusqlite::Result<()> {
    store.insert(transaction)?;
    let senders = names(&store.record(transaction.text("senderId"))?);
    let receivers = names(&store.record(transaction.text("recipientId"))?);
    let filters: std::collections::BTreeSet<_> = senders
        .iter()
        .flat_map(|sender| receivers.iter().map(|receiver| filter(&transaction.tenant, sender, receiver)))
        .collect();
    let now = clock::now();
    for filter in filters {
        let position = length_at(store, &filter, now)? + 1;
        store.execute(
            "INSERT INTO listing VALUES (?, ?, ?, ?)",
            params![filter, position, now, transaction.id],
        )?;
    }
    Ok(())
}

pub async fn list(call: Call) -> Reply {
    let (api, query) = (&call.api, call.query::<Query>()?);
    let page = Page::asked_for(&call)?;
    let filter = filter(call.tenant.name, &query.sender_name, &query.receiver_name);
    let store = api.store();
    let total = length_at(&store, &filter, api.payment_horizon(Variation::TrailingLists))?;
    let mut items = Vec::new();
    for index in page.indexes(total) {
        let position = if api.varies(Variation::OldestFirst) { index + 1 } else { total - index };
        let sql = "SELECT record FROM listing WHERE filter = ? AND position = ?";
        let id: Option<String> = store.row(sql, params![filter, position], |row| row.get(0))?;
        let transaction = store.record(&id.unwrap_or_default())?;
        // Fault: the read pays.
        if index == 0 && api.has(Route::Transaction, Kind::ListReadPays) {
            ledger::pay(api, &store, &transaction)?;
        }
        items.push(statuses::view(api, transaction));
    }
    answer(200, page.wrap(api, total, items))
}

/// Any list: inside `wrapper`, or bare under that variation.
pub fn wrap(api: &Api, mut wrapper: Value, field: &str, items: Vec<Value>) -> Value {
    if api.varies(Variation::BareList) {
        return items.into();
    }
    wrapper[field] = items.into();
    wrapper
}
