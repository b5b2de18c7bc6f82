//! The routes that a client meets on its way to a first transfer.

use reqwest::Method;
use retrysafe::sandbox::Options;
use serde_json::json;

use crate::client::*;

#[tokio::test]
async fn every_destination_can_be_paid_from_its_reference_data() {
    let api = Client::start(Options::default());
    let destinations = api.get("/payout/US/destinations").await.1;
    for destination in destinations["countryDestinations"].as_array().unwrap() {
        let country = destination["country"].as_str().unwrap().to_lowercase();
        let recipient = api.get(&format!("/payout/recipients/schema/{country}")).await.1;
        assert_eq!(recipient["required"], json!(["firstName", "lastName", "address", "documents"]));
        let extras = api.get(&format!("/fx/transactions/schema?countryCode={country}")).await.1;
        assert_eq!(extras["properties"]["additionalData"]["type"], "object");

        let schema = api.get(&format!("/payout/recipientAccounts/schema/{country}")).await.1;
        let bank = api.get(&format!("/payout/{country}/banks")).await.1["items"][0].take();
        let currency = &schema["properties"]["asset"]["enum"][0];
        let mut payout_account = with(&account(), "asset", currency.clone());
        payout_account["payoutMethod"]["bankCode"] = bank["code"].clone();
        payout_account["payoutMethod"]["countryCode"] = bank["countryIso2"].clone();

        let mut transfer = api.transfer(1.0).await;
        let path = format!(
            "/payout/participants/{}/recipientAccounts/gateway",
            transfer["recipientId"].as_str().unwrap()
        );
        transfer["recipientAccountId"] = api.make(&path, &payout_account).await.into();
        let quote = with(&terms(1.0), "toCurrency", destination["currency"].clone());
        transfer["quoteId"] = api.make("/payout/quotes", &quote).await.into();
        api.make(TRANSACTIONS, &transfer).await;
    }
    assert_eq!(api.sandbox.payouts().len(), 3);
}

#[tokio::test]
async fn banks_are_paged_and_an_unknown_country_is_named() {
    let api = Client::start(Options::default());
    let page = api.get("/payout/BR/banks?size=2&page=1").await.1;
    assert_eq!([&page["total"], &page["numberOfPages"]], [3, 2]);
    assert_eq!(page["items"].as_array().unwrap().len(), 1);
    let (status, refusal) = api.get("/payout/zz/banks").await;
    assert!(status == 404 && refusal["message"].as_str().unwrap().contains("zz"));
    assert_eq!(api.get("/fx/transactions/schema").await.0, 400);
}

#[tokio::test]
async fn a_quotes_total_cost_is_its_fee() {
    let api = Client::start(Options::default());
    let quote = api.post("/payout/quotes", &terms(20.0)).await.1["quotes"][0].take();
    assert_eq!([&quote["totalCost"]["amount"], &quote["product"]], ["0.25", "ACCOUNT"]);
}

#[tokio::test]
async fn a_sender_can_be_completed_and_linked_to_a_bank() {
    let api = Client::start(Options::default());
    let sender = api.make("/people", &with(&person(), "phoneNumber", ())).await;
    for (phone, status, level) in [("555", 400, "LEVEL_0"), ("+15625550142", 200, "LEVEL_1")] {
        let request = api.request(Method::PATCH, &format!("{SENDERS}/{sender}"));
        assert_eq!(finish(request.body(json!({ "phoneNumber": phone }).to_string())).await.0, status);
        let levels = api.get(&format!("/participants/{sender}/complianceLevels")).await.1;
        assert_eq!(levels["currentLevel"]["level"], level);
    }
    let accounts = format!("/payout/participants/{sender}/fundingAccounts");
    let link = api.post(&format!("{accounts}/linkTokens"), &json!({ "provider": "PLAID" })).await.1;
    assert!(link["token"].is_string(), "{link}");
    let method =
        json!({ "type": "ACH", "countryCode": "US", "accountCheckId": "a", "accountCheckToken": "t" });
    api.make(&accounts, &json!({ "asset": "USD", "paymentMethod": method })).await;
}
