//! The variations that make a correct server look like a real one: late, shared, and now and then failing.

use std::collections::BTreeSet;
use std::time::Duration;

use retrysafe::sandbox::Options;
use retrysafe::sandbox::Variation::{self, *};
use rust_decimal::Decimal;
use serde_json::{Value, json};

use crate::client::*;
use crate::keyed::hang_up;
use crate::wallet::TRANSFERS;

/// Each is tested here, and not by the probes in `variations`.
pub const COVERED: &[Variation] = &[
    LatePayouts,
    FlappingReplicas,
    SlowDeactivation,
    RejectedPayments,
    LateRejections,
    HeldPayments,
    CancelKeepsTotal,
    LateCancels,
    DayRollsOver,
    FeeBesideAmount,
    PassingReadErrors,
    PassingCreateErrors,
    BackgroundUpdates,
    GatewayDropsHangUps,
    OtherCallers,
];
/// What is late by this much never shows, however slow the machine.
const ENDLESS: Duration = Duration::from_secs(3_600);

fn start(variation: Variation, lag: Duration) -> Client {
    Client::start(Options { variations: vec![variation], lag, ..Options::default() })
}

/// Makes a payment of 1.00, and returns its request and its answer.
async fn pay(api: &Client) -> (Value, Value) {
    let transfer = api.transfer(1.0).await;
    let (status, made) = api.post(TRANSACTIONS, &transfer).await;
    assert_eq!(status, 202, "{made}");
    (transfer, made)
}

#[tokio::test]
async fn late_payouts_show_only_after_the_lag() {
    for (lag, used, rows) in [(ENDLESS, "0.00", 0), (LAG, "1.00", 1)] {
        let api = start(LatePayouts, lag);
        let (transfer, _) = pay(&api).await;
        api.with_header_key().make(TRANSFERS, &json!({})).await;
        tokio::time::sleep(LAG).await;
        assert_eq!(api.used(&transfer).await, used);
        assert_eq!(api.get(TRANSACTIONS).await.1["total"], rows);
        assert_eq!(api.get(TRANSFERS).await.1["items"].as_array().unwrap().len(), rows);
        assert_eq!(api.get("/wallet/effects").await.1, rows);
        assert_eq!((api.sandbox.payouts().len(), api.sandbox.wallet_effects()), (1, 1));
    }
}

#[tokio::test]
async fn replicas_flap_until_the_lag_has_passed() {
    for (lag, distinct_answers) in [(ENDLESS, 6), (LAG, 3)] {
        let api = start(FlappingReplicas, lag);
        let (transfer, made) = pay(&api).await;
        tokio::time::sleep(LAG).await;
        let mut seen = BTreeSet::new();
        for _ in 0..30 {
            seen.insert(format!("read {}", api.get(&format!("{TRANSACTIONS}/{}", id(&made))).await.0));
            seen.insert(format!("rows {}", api.get(TRANSACTIONS).await.1["total"]));
            seen.insert(format!("used {}", api.used(&transfer).await));
        }
        assert_eq!(seen.len(), distinct_answers, "{seen:?}");
    }
}

#[tokio::test]
async fn a_deactivated_account_reads_as_active_until_the_lag_has_passed() {
    for (lag, is_active) in [(ENDLESS, true), (LAG, false)] {
        let api = start(SlowDeactivation, lag);
        let account = api.transfer(1.0).await["recipientAccountId"].take();
        let path = format!("/payout/recipientAccounts/{}", account.as_str().unwrap());
        assert_eq!(api.delete(&path).await.1["isActive"], false);
        tokio::time::sleep(LAG).await;
        assert_eq!(api.get(&path).await.1["isActive"], is_active);
    }
}

#[tokio::test]
async fn three_payments_in_ten_are_stopped_and_left_out_of_the_total() {
    for (variation, at_first, in_the_end, payouts) in [
        (RejectedPayments, "Rejected", "Rejected", 7),
        (LateRejections, "Approved", "Rejected", 10),
        (HeldPayments, "Hold", "Hold", 7),
    ] {
        let api = start(variation, LAG);
        let (transfer, first) = pay(&api).await;
        assert!(first["complianceStatus"] == at_first && first.get("review").is_none(), "{first}");
        for _ in 1..10 {
            api.make(TRANSACTIONS, &api.again(&transfer, 1.0).await).await;
        }
        eventually(async || api.used(&transfer).await == "7.00").await;
        let (status, replay) = api.post(TRANSACTIONS, &transfer).await;
        assert_eq!((status, &replay["complianceStatus"]), (200, &json!(in_the_end)));
        assert_eq!(api.cancel(&first).await, 204);
        assert_eq!((api.used(&transfer).await, api.sandbox.payouts().len()), (json!("7.00"), payouts));
    }
}

#[tokio::test]
async fn a_cancel_reaches_the_total_late_or_never() {
    for (variation, lag, used) in [
        (CancelKeepsTotal, Duration::ZERO, "1.00"),
        (LateCancels, ENDLESS, "1.00"),
        (LateCancels, LAG, "0.00"),
    ] {
        let api = start(variation, lag);
        let (transfer, made) = pay(&api).await;
        assert_eq!(api.cancel(&made).await, 204);
        eventually(async || api.used(&transfer).await == used).await;
    }
}

#[tokio::test]
async fn only_the_days_total_rolls_over() {
    let api = start(DayRollsOver, LAG);
    let (transfer, _) = pay(&api).await;
    tokio::time::sleep(LAG).await;
    api.make(TRANSACTIONS, &api.again(&transfer, 2.0).await).await;
    let limits =
        api.get(&format!("/fx/participants/{}/limits", transfer["senderId"].as_str().unwrap())).await.1;
    assert_eq!(limits["oneDayLimit"]["used"]["amount"], "2.00");
    assert_eq!(limits["oneHundredAndEightyDaysLimit"]["used"]["amount"], "3.00");
}

#[tokio::test]
async fn the_total_can_count_a_fee_that_the_total_amount_leaves_out() {
    let api = start(FeeBesideAmount, LAG);
    let (transfer, made) = pay(&api).await;
    assert_eq!([&made["totalAmount"]["amount"], &made["fee"]["amount"]], ["1.00", "1.54"]);
    assert_eq!(api.used(&transfer).await, "2.54");
}

#[tokio::test]
async fn passing_errors_spare_duplicates() {
    let api = start(PassingCreateErrors, LAG);
    let mut retries_of_failures = Vec::new();
    for _ in 0..62 {
        let body = person();
        match (api.post(SENDERS, &body).await.0, api.post(SENDERS, &body).await.0) {
            (500, retry) => retries_of_failures.push(retry),
            statuses => assert_eq!(statuses, (201, 200)),
        }
    }
    assert_eq!(retries_of_failures, [200, 201]);

    let api = start(PassingReadErrors, LAG);
    for number in 1..=32 {
        assert_eq!(api.get(TRANSACTIONS).await.0, if number == 31 { 500 } else { 200 });
    }
}

#[tokio::test]
async fn a_job_touches_a_person_whom_nobody_retried() {
    let api = start(BackgroundUpdates, LAG);
    let made = api.post(SENDERS, &person()).await.1;
    let read = async || api.get(&format!("/people/{}", id(&made))).await.1;
    eventually(async || read().await["updatedAt"] != made["updatedAt"]).await;
    assert_eq!(with(&read().await, "updatedAt", made["updatedAt"].clone()), made);
}

#[tokio::test]
async fn the_gateway_drops_a_request_whose_client_has_left() {
    let api = start(GatewayDropsHangUps, LAG);
    eventually(async || {
        let body = person();
        hang_up(&api, SENDERS, &body, 0).await.unwrap();
        api.post(SENDERS, &body).await.0 == 201
    })
    .await;
}

#[tokio::test]
async fn other_callers_show_in_reads_and_not_in_the_truth() {
    let api = start(OtherCallers, LAG);
    for _ in 0..13 {
        api.get(TRANSACTIONS).await;
    }
    for api in [api.other_tenant(), api.clone()] {
        let row = api.get(TRANSACTIONS).await.1["items"][0].take();
        assert_eq!(row["senderId"], api.var("sender_id"));
        assert_eq!(api.used(&row).await, row["conversionAmount"]["amount"]);
    }
    assert_eq!(api.get(TRANSFERS).await.1["items"][0]["currency"], "EUR");
    assert_eq!((api.sandbox.payouts(), api.sandbox.wallet_effects()), (Vec::<Decimal>::new(), 0));
}
