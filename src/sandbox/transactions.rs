//! Transactions: what makes one valid, its terms and its payout.

use serde_json::{Value, json};

use super::api::{Api, decimal};
use super::call::{Answer, Call, Reply, answer, refusal};
use super::faults::Route;
use super::form::{Form, is_uuid};
use super::kinds::Kind;
use super::store::{Record, Store};
use super::{Variation, accounts, clock, ledger, listing, people, quotes, reads, statuses};

/// What is stored of a request, beside its key.
pub const FIELDS: &[&str] = &["senderId", "recipientId", "fundingAccountId", "recipientAccountId", "quoteId"];

pub fn validate(request: &Value) -> Reply<()> {
    let mut form = Form::new(request);
    for field in FIELDS {
        form.required(field, is_uuid, "must be a UUID");
    }
    for field in ["fingerprint", "visitor"] {
        let given = ["deviceData", "additionalData"].iter().any(|place| request[place][field].is_string());
        form.check(&format!("deviceData.{field}"), given, "is required, here or in additionalData");
    }
    form.finish()
}

/// The record that a field of the request names. Its absence breaks a business rule; the route itself exists.
fn referred(call: &Call, store: &Store, request: &Value, field: &str, routes: &[Route]) -> Reply<Record> {
    let id = request[field].as_str().unwrap_or_default();
    call.find(store, routes, id).map_err(|missing| Answer { status: 422, ..missing })
}

pub fn quote(call: &Call, store: &Store, request: &Value) -> Reply<Record> {
    referred(call, store, request, "quoteId", &[Route::Quote])
}

pub fn check_expiry(quote: &Record) -> Reply<()> {
    if quotes::has_expired(quote) { Err(refusal(422, "The quote has expired")) } else { Ok(()) }
}

pub fn spent_quote() -> Answer {
    refusal(422, "The quote has already been used")
}

/// Checks both people and both accounts, and returns the currency that the recipient can receive.
pub fn check_parties(call: &Call, store: &Store, request: &Value) -> Reply<Value> {
    let sender = referred(call, store, request, "senderId", &[Route::Sender, Route::Person])?;
    let recipient = referred(call, store, request, "recipientId", &[Route::Beneficiary, Route::Person])?;
    if !people::has_level_1(&call.api, &sender) {
        return Err(refusal(403, "The sender has not reached compliance level 1"));
    }
    let usable = |field, route, owner: Record| {
        let account = referred(call, store, request, field, &[route])?;
        let problem = if account.owner != Some(owner.id) {
            "belongs to another participant"
        } else if !accounts::is_active(&account) {
            "is inactive"
        } else if accounts::is_pending(&call.api, &account) {
            "is not verified yet"
        } else {
            return Ok(account);
        };
        Err(refusal(422, format!("The account in {field} {problem}")))
    };
    usable("fundingAccountId", Route::FundingAccount, sender)?;
    Ok(usable("recipientAccountId", Route::RecipientAccount, recipient)?.body["asset"].take())
}

pub fn insert(call: &Call, store: &Store, id: &str, request: &Value) -> Reply<Record> {
    let api = &call.api;
    validate(request)?;
    let currency = check_parties(call, store, request)?;
    let quote = quote(call, store, request)?;
    // Fault: the stated expiry is not the one that counts.
    if !api.has(Route::Quote, Kind::ExpiresBeforeCreated) {
        check_expiry(&quote)?;
    }
    if quote.body["toAsset"] != currency {
        return Err(refusal(422, "The quote and the recipient account are in different currencies"));
    }
    let mut body =
        json!({ "id": id, "externalId": request["externalId"], "createdAt": api.stamp(clock::now()) });
    for field in FIELDS {
        body[field] = request[field].clone();
    }
    let mut transaction = Record::new(id, call.tenant.name, Route::Transaction, body);
    set_terms(api, &mut transaction, &quote.body);
    ledger::check_limits(api, store, &transaction)?;

    // A quote is spent by a key, so that a fault which forgets the key pays again instead of stopping here.
    let key = request["externalId"].as_str();
    let spender = key.unwrap_or(id);
    let earlier = store.claim(&quotes::spending(call, &quote), spender)?;
    if earlier.is_some_and(|claim| claim.holder != spender) && !api.varies(Variation::QuoteReuse) {
        return Err(spent_quote());
    }
    statuses::review(api, &mut transaction);
    listing::add(store, &transaction)?;
    if statuses::is_stopped(&transaction) {
        return Ok(transaction);
    }
    // Fault: any number of payouts but one.
    let unpaid = key.is_none() && api.has(Route::Transaction, Kind::KeylessUnpaid);
    let payouts = if unpaid { 0 } else { 1 + u8::from(api.has(Route::Transaction, Kind::FirstPaysTwice)) };
    for _ in 0..payouts {
        ledger::pay(api, store, &transaction)?;
    }
    Ok(transaction)
}

pub fn set_terms(api: &Api, transaction: &mut Record, quote: &Value) {
    let mut total = decimal(&quote["sourceAmount"]["amount"]);
    if !api.varies(Variation::FeeBesideAmount) {
        total += decimal(&quote["totalCost"]["amount"]);
    }
    transaction.body["totalAmount"] = api.money(total, "USD");
    for (field, quoted) in [
        ("fee", "totalCost"),
        ("conversionAmount", "sourceAmount"),
        ("anchorCurrencyAmount", "sourceAmount"),
        ("receivingAmount", "destinationAmount"),
        ("exchangeRate", "effectiveRate"),
    ] {
        transaction.body[field] = quote[quoted].clone();
    }
}

pub async fn read(call: Call) -> Reply {
    answer(200, statuses::view(&call.api, reads::read(&call, &[Route::Transaction])?))
}
