//! Each variation changes what it says it changes, and all of them work together.

use std::collections::BTreeSet;
use std::io::Read;

use futures::future::join_all;
use futures::{StreamExt, stream};
use reqwest::Method;
use retrysafe::sandbox::{Options, Variation};
use serde_json::{Value, json};

use crate::client::*;
use crate::keyed::SETTLE;
use crate::realism;

/// A busy machine can miss a short delay several times running.
const ATTEMPTS: usize = 20;

fn start(variations: Vec<Variation>) -> Client {
    Client::start(Options { variations, lag: LAG, ..Options::default() })
}

/// Whether the sandbox behaves as `variation` describes.
async fn shows(api: &Client, variation: Variation) -> bool {
    use Variation::*;
    let body = person();
    let made = api.post(SENDERS, &body).await.1;
    let resend = async |field, value: Value| api.post(SENDERS, &with(&body, field, value)).await.0;
    let key = body["externalId"].as_str().unwrap();
    let funding = format!("/payout/participants/{}/fundingAccounts", id(&made));
    let level = async || api.get(&format!("/participants/{}/complianceLevels", id(&made))).await.1;
    let headers = async || {
        let response = api.request(Method::GET, TRANSACTIONS).header("accept-encoding", "gzip").send().await;
        response.unwrap().headers().clone()
    };
    match variation {
        ResponseFields => made["requestId"].is_string(),
        ShuffledMembers => api.post(SENDERS, &body).await.1.to_string().as_str() != made.to_string().as_str(),
        WholeSeconds => !made["updatedAt"].to_string().contains('.'),
        TrailingReads | V2ReadsOnly => api.get(&format!("/people/{}", id(&made))).await.0 == 404,
        Other2xx => api.post("/payout/quotes", &terms(1.0)).await.0 == 201,
        Compression => headers().await.contains_key("content-encoding"),
        ClosedConnections => headers().await.contains_key("connection"),
        Throttling | GatewayErrorsBefore | GatewayErrorsAfter => {
            for _ in 0..50 {
                let body = person();
                let status = api.post(SENDERS, &body).await.0;
                if status != 201 {
                    let was_run = api.post(SENDERS, &body).await.0 == 200;
                    return (status == 429, was_run)
                        == (variation == Throttling, variation == GatewayErrorsAfter);
                }
            }
            false
        }
        BareQuote => api.post("/payout/quotes", &terms(1.0)).await.1["id"].is_string(),
        BareList => api.get(TRANSACTIONS).await.1.is_array(),
        SmallPages => api.get("/fx/transactions?size=50").await.1["size"] == 3,
        OtherLevelShape => level().await["currentComplianceLevel"]["level"] == "LEVEL_1",
        SlowLevel => level().await["currentLevel"]["level"] == "LEVEL_0",
        SlowVerification => api.post(&funding, &account()).await.1["status"] == "Pending",
        NoEchoedKey => made.get("externalId").is_none(),
        PersonOverlapConflicts => {
            let body = person();
            join_all([(); 4].map(|()| api.post(SENDERS, &body))).await.iter().any(|reply| reply.0 == 409)
        }
        CaseFoldedKeys => resend("externalId", key.to_uppercase().into()).await == 200,
        TrimmedKeys => resend("externalId", format!(" {key} ").into()).await == 200,
        UuidKeysOnly => resend("externalId", "user-1".into()).await == 400,
        SeparateKeySpaces => api.post("/v2/beneficiaries", &body).await.0 == 201,
        UniqueEmail => resend("externalId", uuid().into()).await == 422,
        MalformedReplayRefused => resend("firstName", 7.into()).await == 400,
        IdempotentAccounts => {
            let account = account();
            api.make(&funding, &account).await == api.make(&funding, &account).await
        }
        _ => shows_on_transactions(api, variation).await,
    }
}

async fn shows_on_transactions(api: &Client, variation: Variation) -> bool {
    use Variation::*;
    let transfer = api.transfer(1.0).await;
    let made = api.post(TRANSACTIONS, &transfer).await.1;
    match variation {
        StatusesMove => {
            wait(SETTLE).await;
            api.post(TRANSACTIONS, &transfer).await.1["payoutStatus"] == "Completed"
                && api.cancel(&made).await == 422
        }
        TrailingLists => api.get(TRANSACTIONS).await.1["total"] == 0,
        TrailingTotals => api.used(&transfer).await == "0.00",
        NumericAmounts => api.used(&transfer).await == 1.0,
        TotalsWithFee => api.used(&transfer).await == "1.25",
        OldestFirst => {
            api.make(TRANSACTIONS, &api.again(&transfer, 1.0).await).await;
            api.get(TRANSACTIONS).await.1["items"][0] == made
        }
        QuoteReuse => api.post(TRANSACTIONS, &with(&transfer, "externalId", uuid())).await.0 == 202,
        _ => panic!("no probe for {variation}"),
    }
}

#[tokio::test]
async fn each_variation_shows_only_when_switched_on() {
    let check = async |variation: Variation| {
        assert_eq!(variation.to_string().parse::<Variation>().unwrap(), variation);
        assert!(!shows(&start(Vec::new()), variation).await, "{variation} shows by default");
        for _ in 0..ATTEMPTS {
            if shows(&start(vec![variation]), variation).await {
                return;
            }
        }
        panic!("{variation} does not show");
    };
    let is_probed = |variation: &Variation| !variation.is_wallet() && !realism::COVERED.contains(variation);
    stream::iter(Variation::all().into_iter().filter(is_probed)).for_each_concurrent(8, check).await;
}

#[tokio::test]
async fn a_careful_client_pays_once_under_all_variations() {
    let api = start(Variation::all());
    let transfer = api.transfer(1.0).await;
    wait(SETTLE).await;
    // The first payment is one of those that a review stops.
    api.make(TRANSACTIONS, &api.again(&transfer, 5.0).await).await;
    let mut ids = BTreeSet::new();
    // Enough to meet every disturbance of the gateway.
    for _ in 0..50 {
        let request = api.request(Method::POST, TRANSACTIONS).header("accept-encoding", "gzip");
        let response = request.body(transfer.to_string()).send().await.unwrap();
        if ![429, 502, 503, 504].contains(&response.status().as_u16()) {
            let mut text = String::new();
            flate2::read::GzDecoder::new(&*response.bytes().await.unwrap())
                .read_to_string(&mut text)
                .unwrap();
            ids.insert(id(&text.parse().unwrap()).to_string());
        }
    }
    wait(SETTLE).await;
    let limits = format!("/fx/participants/{}/limits", transfer["senderId"].as_str().unwrap());
    assert_eq!(api.get(&limits).await.1["thirtyDaysLimit"]["used"]["amount"], json!(2.54));
    assert_eq!(ids.len(), 1);
    assert_eq!(api.sandbox.payouts().iter().filter(|payout| **payout == 1.into()).count(), 1);
    let sender = api.get(&format!("{SENDERS}/{}", transfer["senderId"].as_str().unwrap())).await.1;
    let rows =
        api.get(&format!("{TRANSACTIONS}?senderName={}", sender["lastName"].as_str().unwrap())).await.1;
    assert!(rows.as_array().unwrap().len() == 2 && ids.contains(id(&rows[1])), "{rows}");
}
