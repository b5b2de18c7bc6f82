//! Payments, and two actions on them: a capture, which happens once, and refunds up to the payment's amount.
//! A key is optional on all three.

use std::sync::Arc;

use axum::Extension;
use axum::extract::{Path, State};
use http::HeaderMap;
use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::{EVERYONE, add_effect};
use crate::sandbox::api::{Api, decimal, new_id};
use crate::sandbox::call::{Answer, Arrival, Reply, answer, refusal};
use crate::sandbox::clock::{self, Micros};
use crate::sandbox::faults::Route;
use crate::sandbox::keyed::overlap::RACE_WINDOW;
use crate::sandbox::kinds::Kind;
use crate::sandbox::store::{Key, Record, Store};

/// Far above any test's payment, and far below where a sum of refunds would overflow.
const LARGEST_AMOUNT: i64 = 1_000_000_000;

pub async fn create_payment(
    State(api): State<Arc<Api>>,
    Extension(arrival): Extension<Arrival>,
    headers: HeaderMap,
) -> Reply {
    let mut payment = arrival.object()?;
    amount(&payment)?;
    let receipt = Receipt::new(&headers, "payments", json!(payment));
    let store = api.store();
    if let Some(earlier) = receipt.earlier(&api, &store)? {
        return Ok(earlier);
    }
    let id = new_id();
    payment["id"] = id.as_str().into();
    payment["captured"] = false.into();
    payment["refunded"] = "0".into();
    store.insert(&Record::new(&id, EVERYONE, Route::Action, payment.clone()))?;
    receipt.keep(&store, Answer { status: 201, body: payment })
}

pub async fn read_payment(State(api): State<Arc<Api>>, Path(id): Path<String>) -> Reply {
    answer(200, payment(&api.store(), &id)?.body)
}

pub async fn capture(State(api): State<Arc<Api>>, Path(id): Path<String>, headers: HeaderMap) -> Reply {
    act(&api, &id, Action::Capture, Receipt::new(&headers, "actions", json!(["capture", id]))).await
}

pub async fn refund(
    State(api): State<Arc<Api>>,
    Path(id): Path<String>,
    Extension(arrival): Extension<Arrival>,
    headers: HeaderMap,
) -> Reply {
    let request = arrival.object()?;
    let receipt = Receipt::new(&headers, "actions", json!(["refund", id, request]));
    act(&api, &id, Action::Refund { amount: amount(&request)?, request }, receipt).await
}

fn amount(request: &Value) -> Reply<Decimal> {
    let amount = decimal(&request["amount"]);
    if amount <= Decimal::ZERO || amount > LARGEST_AMOUNT.into() {
        return Err(refusal(400, format!("amount must be above 0 and at most {LARGEST_AMOUNT}")));
    }
    Ok(amount)
}

fn payment(store: &Store, id: &str) -> Reply<Record> {
    let record = store.record_at(id, Micros::MAX)?;
    record
        .filter(|record| record.route == Route::Action && record.body["id"] == id)
        .ok_or_else(|| refusal(404, format!("No payment has the id {id}")))
}

async fn act(api: &Api, id: &str, action: Action, receipt: Receipt) -> Reply {
    let has = |kind| api.has(Route::Action, kind);
    // Fault: check, then act.
    let looked_early = has(Kind::ActionRace) && {
        let store = api.store();
        receipt.earlier(api, &store)?.is_none() && action.check(&payment(&store, id)?).is_ok()
    };
    if looked_early {
        clock::pause(RACE_WINDOW).await;
    }

    let store = api.store();
    let payment = payment(&store, id)?;
    if looked_early {
        return receipt.keep(&store, action.perform(&store, payment)?);
    }
    if let Some(earlier) = receipt.earlier(api, &store)? {
        if has(Kind::ActsAgain) {
            action.perform(&store, payment)?;
        }
        return Ok(earlier);
    }
    let is_repeat = |kind| has(kind) && api.tally(kind, &receipt.label()) > 1;
    match action.check(&payment) {
        // Fault: what should be refused acts, reports success, or both.
        Err(_) if has(Kind::ActsAgain) => action.perform(&store, payment),
        Err(_) if is_repeat(Kind::RefusalTurnsSuccess) => Ok(action.success(payment)),
        Err(refusal) if is_repeat(Kind::RefusalActs) => action.perform(&store, payment).and(Err(refusal)),
        Err(refusal) => Err(refusal),
        Ok(()) => receipt.keep(&store, action.perform(&store, payment)?),
    }
}

enum Action {
    Capture,
    Refund { amount: Decimal, request: Value },
}

impl Action {
    fn check(&self, payment: &Record) -> Reply<()> {
        let refundable = decimal(&payment.body["amount"]) - decimal(&payment.body["refunded"]);
        match self {
            Self::Capture if payment.body["captured"] == true => {
                Err(refusal(409, "The payment is already captured"))
            }
            Self::Refund { amount, .. } if *amount > refundable => {
                Err(refusal(422, format!("Only {refundable} is left to refund")))
            }
            _ => Ok(()),
        }
    }

    fn perform(&self, store: &Store, mut payment: Record) -> Reply {
        match self {
            Self::Capture => payment.body["captured"] = true.into(),
            Self::Refund { amount, .. } => {
                payment.body["refunded"] = (decimal(&payment.body["refunded"]) + amount).to_string().into();
            }
        }
        store.update(&payment)?;
        add_effect(store)?;
        Ok(self.success(payment))
    }

    /// A capture answers with the payment, and a refund with a record of its own.
    fn success(&self, payment: Record) -> Answer {
        let Self::Refund { request, .. } = self else { return Answer { status: 200, body: payment.body } };
        let mut refund = request.clone();
        refund["id"] = new_id().into();
        refund["paymentId"] = payment.id.into();
        Answer { status: 201, body: refund }
    }
}

/// Keeps a success under the request's key, if it has one. A refusal leaves the key unused.
struct Receipt {
    key: Option<Key>,
    /// What was asked for, which a replay must match.
    request: Value,
}

impl Receipt {
    fn new(headers: &HeaderMap, space: &'static str, request: Value) -> Self {
        let key = super::key(headers).map(|sent| Key { tenant: EVERYONE, space, value: sent.into() });
        Self { key, request }
    }

    fn label(&self) -> String {
        json!([self.key.as_ref().map(|key| &key.value), self.request]).to_string()
    }

    fn earlier(&self, api: &Api, store: &Store) -> Reply<Option<Answer>> {
        let Some(key) = &self.key else { return Ok(None) };
        let Some(claim) = store.claim_on(key)? else { return Ok(None) };
        let mut kept = store.record(&claim.holder)?.body;
        // Fault: the key alone decides, whichever payment the request is for.
        if kept["request"] != self.request && !api.has(Route::Action, Kind::KeySpansPayments) {
            return Err(refusal(422, "This Idempotency-Key was used for another request"));
        }
        let status = kept["status"].as_u64().unwrap_or_default() as u16;
        Ok(Some(Answer { status, body: kept["answer"].take() }))
    }

    fn keep(&self, store: &Store, success: Answer) -> Reply {
        if let Some(key) = &self.key {
            let id = new_id();
            let kept = json!({ "request": self.request, "status": success.status, "answer": success.body });
            store.insert(&Record::new(&id, EVERYONE, Route::Action, kept))?;
            store.claim(key, &id)?;
        }
        Ok(success)
    }
}
