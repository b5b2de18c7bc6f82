//! Other users of the same API, who pay from the given senders and add rows to the wallet's list.

use rust_decimal::Decimal;
use serde_json::json;

use super::api::{Api, new_id};
use super::faults::Route;
use super::store::{Record, Store};
use super::tenants::{TENANTS, Tenant};
use super::{clock, ledger, listing, people, quotes, transactions, wallet};

/// Pays once in each tenant and once from the wallet. The amounts vary, and are nobody's test amounts.
pub fn pay(api: &Api) -> rusqlite::Result<()> {
    let store = api.store();
    let cents = 701 + (api.next_number("other callers") % 97) as i64;
    for tenant in &TENANTS {
        pay_from_given_sender(api, &store, tenant, Decimal::new(cents, 2))?;
    }
    wallet::add_foreign_row(api, &store, &json!({ "amount": cents, "currency": "EUR" }))
}

fn pay_from_given_sender(api: &Api, store: &Store, tenant: &Tenant, amount: Decimal) -> rusqlite::Result<()> {
    let name = json!({ "firstName": "Other", "lastName": "Recipient" });
    let recipient = people::record(api, tenant, Route::Beneficiary, &new_id(), &name);
    store.insert(&recipient)?;
    let id = new_id();
    let body = json!({
        "id": id, "externalId": new_id(), "createdAt": api.stamp(clock::now()), "senderId": tenant.sender_id,
        "recipientId": recipient.id, "fundingAccountId": tenant.funding_account_ids[0],
        "recipientAccountId": new_id(), "quoteId": new_id(),
    });
    let mut transaction = Record::new(&id, tenant.name, Route::Transaction, body);
    transactions::set_terms(api, &mut transaction, &quotes::terms(api, &quotes::CORRIDORS[0], amount));
    listing::add(store, &transaction)?;
    ledger::pay_for_other_caller(api, store, &transaction)
}
