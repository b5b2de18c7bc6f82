//! Transactions: what makes one valid, its payout, its statuses and its cancellation.

use serde_json::{Value, json};

use super::api::Api;
use super::call::{Answer, Call, Reply, answer, refusal};
use super::clock::{self, MILLISECOND, Micros};
use super::faults::Route;
use super::form::{Form, is_uuid};
use super::kinds::Kind;
use super::store::{Record, Store};
use super::{Variation, accounts, ledger, listing, people, quotes, reads};

/// What is stored of a request, beside its key.
pub const FIELDS: &[&str] = &["senderId", "recipientId", "fundingAccountId", "recipientAccountId", "quoteId"];
/// Each payout status, and the age at which `statuses-move` reaches it: soon enough to fall between replays.
const PROGRESS: [(&str, Micros); 3] =
    [("Pending", 0), ("Processing", 50 * MILLISECOND), ("Completed", 700 * MILLISECOND)];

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
    check_expiry(&quote)?;
    if quote.body["toAsset"] != currency {
        return Err(refusal(422, "The quote and the recipient account are in different currencies"));
    }
    let mut body =
        json!({ "id": id, "externalId": request["externalId"], "createdAt": api.stamp(clock::now()) });
    for field in FIELDS {
        body[field] = request[field].clone();
    }
    let mut transaction = Record::new(id, call.tenant.name, Route::Transaction, body);
    set_terms(&mut transaction, &quote);
    ledger::check_limits(api, store, &transaction)?;

    // A quote is spent by a key, so that a fault which forgets the key pays again instead of stopping here.
    let key = request["externalId"].as_str();
    let spender = key.unwrap_or(id);
    let earlier = store.claim(&quotes::spending(call, &quote), spender)?;
    if earlier.is_some_and(|claim| claim.holder != spender) && !api.varies(Variation::QuoteReuse) {
        return Err(spent_quote());
    }
    listing::add(store, &transaction)?;
    // Fault: any number of payouts but one.
    let unpaid = key.is_none() && api.has(Route::Transaction, Kind::KeylessUnpaid);
    let payouts = if unpaid { 0 } else { 1 + u8::from(api.has(Route::Transaction, Kind::FirstPaysTwice)) };
    for _ in 0..payouts {
        ledger::pay(api, store, &transaction)?;
    }
    Ok(transaction)
}

pub fn set_terms(transaction: &mut Record, quote: &Record) {
    for (field, quoted) in [
        ("totalAmount", "totalCost"),
        ("fee", "fee"),
        ("conversionAmount", "sourceAmount"),
        ("anchorCurrencyAmount", "sourceAmount"),
        ("receivingAmount", "destinationAmount"),
        ("exchangeRate", "effectiveRate"),
    ] {
        transaction.body[field] = quote.body[quoted].clone();
    }
}

pub fn is_cancelled(transaction: &Record) -> bool {
    transaction.body["cancelledAt"].is_string()
}

/// The status rows so far, newest first; never empty.
fn statuses(api: &Api, transaction: &Record) -> Vec<Value> {
    let moves = api.varies(Variation::StatusesMove) && !is_cancelled(transaction);
    let age = if moves { transaction.age() } else { 0 };
    let reached = PROGRESS.iter().filter(|(_, after)| *after <= age);
    let mut steps: Vec<_> =
        reached.map(|(status, after)| (*status, api.stamp(transaction.created + after))).collect();
    if is_cancelled(transaction) {
        steps.push(("Cancelled", transaction.text("cancelledAt").into()));
    }
    let id = &transaction.id;
    let row = |(step, (status, at))| {
        json!({
            "id": format!("{step:08}{}", &id[8..]), "transactionId": id, "complianceStatus": "Approved",
            "payoutStatus": status, "createdAt": at, "messages": [],
            // The payout provider's reference, not the caller's key.
            "externalId": format!("GMT{}", &id[..8]),
        })
    };
    steps.into_iter().enumerate().rev().map(row).collect()
}

pub fn view(api: &Api, transaction: Record) -> Value {
    let status = statuses(api, &transaction).swap_remove(0);
    let mut body = transaction.body;
    body["complianceStatus"] = status["complianceStatus"].clone();
    body["payoutStatus"] = status["payoutStatus"].clone();
    body["updatedAt"] = status["createdAt"].clone();
    body["status"] = status;
    body
}

pub async fn read(call: Call) -> Reply {
    answer(200, view(&call.api, reads::read(&call, &[Route::Transaction])?))
}

pub async fn history(call: Call) -> Reply {
    let (api, store) = (&call.api, call.api.store());
    let transaction = reads::visible(&call, &store, &[Route::Transaction])?;
    // Fault: the read pays.
    if api.has(Route::Transaction, Kind::StatusReadPays) {
        ledger::pay(api, &store, &transaction)?;
    }
    answer(200, statuses(api, &transaction).into())
}

pub async fn cancel(call: Call) -> Reply {
    let (api, store) = (&call.api, call.api.store());
    let mut transaction = call.find(&store, &[Route::Transaction], call.param("id"))?;
    if statuses(api, &transaction)[0]["payoutStatus"] == "Completed" {
        return Err(refusal(422, "The payout is complete and can no longer be cancelled"));
    }
    if !is_cancelled(&transaction) {
        transaction.body["cancelledAt"] = api.stamp(clock::now()).into();
        store.update(&transaction)?;
        ledger::refund(api, &store, &transaction)?;
    }
    answer(204, Value::Null)
}
