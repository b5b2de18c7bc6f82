//! What becomes of a transaction once it is made: its compliance review, its statuses and its cancellation.

use std::sync::Arc;

use serde_json::{Value, json};

use super::api::Api;
use super::call::{Call, Reply, answer, refusal};
use super::clock::{self, MILLISECOND, Micros};
use super::faults::Route;
use super::kinds::Kind;
use super::store::Record;
use super::{Variation, ledger, reads};

/// Each payout status, and the age at which `statuses-move` reaches it: soon enough to fall between replays.
const PROGRESS: [(&str, Micros); 3] =
    [("Pending", 0), ("Processing", 50 * MILLISECOND), ("Completed", 700 * MILLISECOND)];
/// Which of every ten transactions a review stops. The first is among them, since clients learn from it.
const STOPPED: [u64; 3] = [1, 4, 8];
/// Where a stopped transaction keeps its compliance status. No answer shows this field.
const REVIEW: &str = "review";
const REJECTED: &str = "Rejected";
const HELD: &str = "Hold";
/// Shown as approved until the rejection comes.
const TO_BE_REJECTED: &str = "to be rejected";

/// Reviews a new transaction. The variations that stop payments take turns, so together they stop no more.
pub fn review(api: &Arc<Api>, transaction: &mut Record) {
    let outcomes = [
        (Variation::RejectedPayments, REJECTED),
        (Variation::LateRejections, TO_BE_REJECTED),
        (Variation::HeldPayments, HELD),
    ];
    let outcomes: Vec<_> = outcomes.into_iter().filter(|(variation, _)| api.varies(*variation)).collect();
    if outcomes.is_empty() || !STOPPED.contains(&(api.next_number("reviews") % 10)) {
        return;
    }
    let (_, outcome) = outcomes[api.next_number("stopped payments") as usize % outcomes.len()];
    transaction.body[REVIEW] = outcome.into();
    if outcome == TO_BE_REJECTED {
        reject_later(api, transaction.id.clone());
    }
}

fn reject_later(api: &Arc<Api>, id: String) {
    api.later(api.job_delay(), move |api, store| {
        let mut transaction = store.record(&id)?;
        if is_cancelled(&transaction) {
            return Ok(());
        }
        transaction.body[REVIEW] = REJECTED.into();
        transaction.body["rejectedAt"] = api.stamp(clock::now()).into();
        store.update(&transaction)?;
        ledger::refund(api, store, &transaction)
    });
}

/// Whether the review keeps the transaction out of the ledger.
pub fn is_stopped(transaction: &Record) -> bool {
    [REJECTED, HELD].contains(&transaction.text(REVIEW))
}

pub fn is_cancelled(transaction: &Record) -> bool {
    transaction.body["cancelledAt"].is_string()
}

/// The compliance status, payout status and time of each step so far, oldest first; never empty.
fn steps(api: &Api, transaction: &Record) -> Vec<(&'static str, &'static str, String)> {
    let review = transaction.text(REVIEW);
    let compliance = if review == HELD { HELD } else { "Approved" };
    let moves = api.varies(Variation::StatusesMove) && review.is_empty() && !is_cancelled(transaction);
    let age = if moves { transaction.age() } else { 0 };
    let mut steps: Vec<_> = PROGRESS
        .iter()
        .filter(|(_, after)| *after <= age)
        .map(|(payout, after)| (compliance, *payout, api.stamp(transaction.created + after)))
        .collect();
    if is_cancelled(transaction) {
        steps.push((compliance, "Cancelled", transaction.text("cancelledAt").into()));
    } else if let Some(rejected_at) = transaction.body["rejectedAt"].as_str() {
        steps.push((REJECTED, "Cancelled", rejected_at.into()));
    } else if review == REJECTED {
        steps = vec![(REJECTED, "Cancelled", api.stamp(transaction.created))];
    }
    steps
}

/// The status rows so far, newest first.
fn rows(api: &Api, transaction: &Record) -> Vec<Value> {
    let id = &transaction.id;
    let row = |(step, (compliance, payout, at))| {
        json!({
            "id": format!("{step:08}{}", &id[8..]), "transactionId": id, "complianceStatus": compliance,
            "payoutStatus": payout, "createdAt": at, "messages": [],
            // The payout provider's reference, not the caller's key.
            "externalId": format!("GMT{}", &id[..8]),
        })
    };
    steps(api, transaction).into_iter().enumerate().rev().map(row).collect()
}

/// A transaction as answers show it, with its latest status.
pub fn view(api: &Api, transaction: Record) -> Value {
    let status = rows(api, &transaction).swap_remove(0);
    let mut body = transaction.body;
    if let Some(fields) = body.as_object_mut() {
        fields.shift_remove(REVIEW);
    }
    body["complianceStatus"] = status["complianceStatus"].clone();
    body["payoutStatus"] = status["payoutStatus"].clone();
    body["updatedAt"] = status["createdAt"].clone();
    body["status"] = status;
    body
}

pub async fn history(call: Call) -> Reply {
    let (api, store) = (&call.api, call.api.store());
    let transaction = reads::visible(&call, &store, &[Route::Transaction])?;
    // Fault: the read pays.
    if api.has(Route::Transaction, Kind::StatusReadPays) {
        ledger::pay(api, &store, &transaction)?;
    }
    answer(200, rows(api, &transaction).into())
}

pub async fn cancel(call: Call) -> Reply {
    let (api, store) = (&call.api, call.api.store());
    let mut transaction = call.find(&store, &[Route::Transaction], call.param("id"))?;
    if rows(api, &transaction)[0]["payoutStatus"] == "Completed" {
        return Err(refusal(422, "The payout is complete and can no longer be cancelled"));
    }
    if is_cancelled(&transaction) || transaction.text(REVIEW) == REJECTED {
        return answer(204, Value::Null);
    }
    transaction.body["cancelledAt"] = api.stamp(clock::now()).into();
    store.update(&transaction)?;
    if !is_stopped(&transaction) && !api.varies(Variation::CancelKeepsTotal) {
        match api.cancel_delay() {
            0 => ledger::refund(api, &store, &transaction)?,
            delay => api.later(delay, move |api, store| ledger::refund(api, store, &transaction)),
        }
    }
    answer(204, Value::Null)
}
