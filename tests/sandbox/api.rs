//! The default sandbox's answers to good and bad requests, and its options.

use std::time::Duration;

use reqwest::{Method, Version};
use retrysafe::sandbox::{Options, Sandbox, Tls};
use serde_json::json;

use crate::client::*;

fn clean() -> Client {
    Client::start(Options::default())
}

#[tokio::test]
async fn a_transfer_is_paid_once_and_shows_in_every_read() {
    let api = clean();
    let transfer = api.transfer(1.5).await;
    let (status, made) = api.post(TRANSACTIONS, &transfer).await;
    assert_eq!((status, &made["totalAmount"]["amount"]), (202, &json!("1.75")), "{made}");
    assert_eq!(
        api.post(TRANSACTIONS, &json!({ "externalId": transfer["externalId"] })).await,
        (200, made.clone())
    );
    assert_eq!(api.get(&format!("{TRANSACTIONS}/{}", id(&made))).await, (200, made.clone()));
    assert_eq!(api.get(&format!("{TRANSACTIONS}/{}/status", id(&made))).await.1, json!([made["status"]]));
    assert_eq!(api.get(TRANSACTIONS).await.1["items"], json!([made]));
    assert_eq!(api.used(&transfer).await, "1.50");

    assert_eq!([api.cancel(&made).await, api.cancel(&made).await], [204, 204]);
    assert_eq!(api.used(&transfer).await, "0.00");
    assert_eq!(api.sandbox.payouts(), ["1.50".parse().unwrap()]);
    assert_eq!(api.sandbox.requests(), 14);
}

#[tokio::test]
async fn credentials_and_routes_are_checked() {
    let api = clean();
    let quotes = || api.http.post(api.url("/payout/quotes"));
    assert_eq!(finish(quotes()).await.0, 401);
    assert_eq!(finish(quotes().header("x-api-key", api.other_tenant().var("api_key"))).await.0, 403);
    assert_eq!(finish(quotes().header("x-api-key", api.var("api_key"))).await.0, 403);
    assert_eq!(api.get("/nowhere").await, (404, json!({ "detail": "Not Found" })));
    let sender = format!("/people/{}", api.var("sender_id"));
    assert_eq!([api.get(&sender).await.0, api.other_tenant().get(&sender).await.0], [200, 404]);
    assert_eq!(api.get("/payout/us/destinations").await.1["countryDestinations"][0]["currency"], "BRL");
}

#[tokio::test]
async fn mistakes_are_named() {
    let api = clean();
    let (status, body) = api.post(SENDERS, &with(&person(), "phoneNumber", "555")).await;
    assert_eq!((status, &body["errors"][0]["fieldName"]), (400, &json!("phoneNumber")));
    for (body, status) in
        [("{".into(), 400), ("[]".into(), 400), ("[".repeat(100_000), 400), (" ".repeat((1 << 20) + 1), 413)]
    {
        assert_eq!(finish(api.request(Method::POST, SENDERS).body::<String>(body)).await.0, status);
    }
    for (amount, status) in [(json!("2"), 400), (json!(0), 400), (json!(1e300), 400), (json!(2), 200)] {
        assert_eq!(api.post("/payout/quotes", &with(&terms(1.0), "amount", amount)).await.0, status);
    }
    let transfer = api.transfer(1.0).await;
    for (field, value, status) in [
        ("externalId", json!("order-1"), 400),
        ("deviceData", json!(7), 400),
        ("quoteId", json!(uuid()), 422),
        ("fundingAccountId", json!(api.var("funding_account_id")), 422),
        ("senderId", json!(api.make(SENDERS, &with(&person(), "address", ())).await), 403),
    ] {
        assert_eq!(api.post(TRANSACTIONS, &with(&transfer, field, value)).await.0, status, "{field}");
    }
    assert_eq!(api.post(TRANSACTIONS, &transfer).await.0, 202);
    assert_eq!(api.post(TRANSACTIONS, &with(&transfer, "externalId", uuid())).await.0, 422, "a spent quote");
}

#[tokio::test]
async fn the_daily_limit_holds_to_the_cent() {
    let api = clean();
    let transfer = api.transfer(2_998.99).await;
    api.make(TRANSACTIONS, &transfer).await;
    assert_eq!(api.post(TRANSACTIONS, &api.again(&transfer, 0.02).await).await.0, 422);
    assert_eq!(api.post(TRANSACTIONS, &api.again(&transfer, 0.01).await).await.0, 202);
}

#[tokio::test]
async fn the_list_is_paged_and_filtered() {
    let api = clean();
    let transfer = api.transfer(1.0).await;
    let oldest = api.make(TRANSACTIONS, &transfer).await;
    api.make(TRANSACTIONS, &api.again(&transfer, 2.0).await).await;
    api.make(TRANSACTIONS, &api.transfer(3.0).await).await;
    let page = api.get("/fx/transactions?size=2&page=1").await.1;
    assert_eq!(
        (&page["total"], &page["numberOfPages"], id(&page["items"][0])),
        (&json!(3), &json!(2), &*oldest)
    );

    let sender = api.get(&format!("/v2/senders/{}", transfer["senderId"].as_str().unwrap())).await.1;
    let name = sender["lastName"].as_str().unwrap();
    for (query, total) in [
        (format!("senderName={name}"), 2),
        (format!("senderName=INÊS+{name}&receiverName=Inês"), 2),
        (format!("receiverName={name}"), 0),
    ] {
        assert_eq!(api.get(&format!("{TRANSACTIONS}?{query}")).await.1["total"], total, "{query}");
    }
    assert_eq!(api.other_tenant().get(TRANSACTIONS).await.1["total"], 0);
    assert_eq!(api.get("/fx/transactions?size=0").await.0, 400);
}

#[tokio::test]
async fn an_expired_quote_is_refused() {
    let api = Client::start(Options { quote_lifetime: Duration::ZERO, ..Options::default() });
    let refusal = api.post(TRANSACTIONS, &api.transfer(1.0).await).await;
    assert_eq!(refusal, (422, json!({ "message": "The quote has expired" })));
}

#[tokio::test]
async fn given_accounts_work_where_no_funding_account_can_be_made() {
    let first = Client::start(Options { browser_only_funding: true, ..Options::default() });
    for api in [first.other_tenant(), first] {
        let path = format!("/payout/participants/{}/fundingAccounts", api.var("sender_id"));
        assert_eq!(api.post(&path, &account()).await.0, 422);
        let given = &api.get(&path).await.1["items"][0];
        assert_eq!((id(given), &given["status"]), (&*api.var("funding_account_id"), &json!("Verified")));
    }
}

#[tokio::test]
async fn the_rate_limit_says_how_long_to_wait() {
    let api = Client::start(Options { rate_limit: Some(2), ..Options::default() });
    assert_eq!([api.get(TRANSACTIONS).await.0, api.get(TRANSACTIONS).await.0], [200, 200]);
    let response = api.request(Method::GET, TRANSACTIONS).send().await.unwrap();
    let seconds: u32 = response.headers()["retry-after"].to_str().unwrap().parse().unwrap();
    assert!(response.status() == 429 && (1..=60).contains(&seconds));
}

#[tokio::test]
async fn work_is_finished_after_the_client_leaves() {
    let api = Client::start(Options { latency: Duration::from_secs(1), ..Options::default() });
    let body = person();
    let request = api.request(Method::POST, SENDERS).body(body.to_string());
    assert!(request.timeout(Duration::from_millis(400)).send().await.unwrap_err().is_timeout());
    assert_eq!(api.post(SENDERS, &body).await.0, 200);
}

#[tokio::test]
async fn mutual_tls_serves_both_protocols_to_known_clients_only() {
    let certify = |name: &str| rcgen::generate_simple_self_signed([name.to_string()]).unwrap();
    let (server, partner) = (certify("127.0.0.1"), certify("partner.example"));
    let tls = Tls {
        cert_pem: server.cert.pem().into(),
        key_pem: server.signing_key.serialize_pem().into(),
        client_ca_pem: Some(partner.cert.pem().into()),
    };
    let mut api = Client::start(Options { tls: Some(tls), ..Options::default() });
    let trusting = || http().tls_certs_only([reqwest::Certificate::from_der(server.cert.der()).unwrap()]);
    let identity = partner.cert.pem() + &partner.signing_key.serialize_pem();
    let known = || trusting().identity(reqwest::Identity::from_pem(identity.as_bytes()).unwrap());
    for (builder, expected) in
        [(known(), Some(Version::HTTP_2)), (known().http1_only(), Some(Version::HTTP_11)), (trusting(), None)]
    {
        api.http = builder.build().unwrap();
        let response = api.request(Method::GET, TRANSACTIONS).send().await;
        assert_eq!(response.ok().map(|response| response.version()), expected);
    }
}

#[test]
fn a_taken_port_is_an_error_until_its_sandbox_is_dropped() {
    let first = Sandbox::start(Options::default()).unwrap();
    let port = first.url().rsplit(':').next().unwrap().parse().unwrap();
    let second = || Sandbox::start(Options { port, ..Options::default() });
    assert!(second().err().unwrap().to_string().contains(&format!("cannot listen on 127.0.0.1:{port}")));
    drop(first);
    second().unwrap();
}
