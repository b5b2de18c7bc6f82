//! A small client of the Remittances API, bound to a sandbox of its own.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use reqwest::{Method, RequestBuilder};
use retrysafe::sandbox::{Options, Sandbox};
use serde_json::{Value, json};

pub const TRANSACTIONS: &str = "/fx/transactions";
pub const SENDERS: &str = "/v2/senders";
/// Short, so that late things are over within `SETTLE`.
pub const LAG: Duration = Duration::from_millis(300);

/// The status, which is 0 for a closed connection, and the JSON body, which is `null` if there is none.
pub type Reply = (u16, Value);

#[derive(Clone)]
pub struct Client {
    pub sandbox: Arc<Sandbox>,
    pub http: reqwest::Client,
    /// Empty for the first tenant, `other_` for the second.
    pub prefix: &'static str,
    pub header_key: Option<String>,
}

pub fn http() -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .tls_certs_only([])
        .timeout(Duration::from_secs(30))
}

pub fn uuid() -> String {
    uuid::Builder::from_random_bytes(rand::random()).into_uuid().to_string()
}

pub fn id(record: &Value) -> &str {
    record["id"].as_str().unwrap_or_else(|| panic!("no id in {record}"))
}

pub fn with(body: &Value, field: &str, value: impl Into<Value>) -> Value {
    let mut body = body.clone();
    body[field] = value.into();
    body
}

pub fn person() -> Value {
    json!({
        "externalId": uuid(), "firstName": "Inês", "lastName": uuid(), "email": format!("{}@example.com", uuid()),
        "phoneNumber": "+15625550142",
        "address": { "countryCode": "US", "stateCode": "CA", "city": "LAKEWOOD", "line1": "1 MAIN ST", "zipcode": "90712" },
    })
}

pub fn account() -> Value {
    let bank = json!({
        "countryCode": "US", "bankCode": "001", "routingNumber": "011000015", "accountNumber": "4400112233",
        "accountType": "CHECKING",
    });
    json!({
        "externalId": uuid(), "asset": "USD",
        "paymentMethod": with(&bank, "type", "ACH"), "payoutMethod": with(&bank, "type", "BANK_DEPOSIT"),
    })
}

pub fn terms(amount: f64) -> Value {
    json!({ "fromCurrency": "USD", "toCurrency": "BRL", "amount": amount })
}

pub async fn finish(request: RequestBuilder) -> Reply {
    let response = match request.send().await {
        Err(error) if !error.is_connect() && !error.is_timeout() => return (0, Value::Null),
        sent => sent.unwrap(),
    };
    (response.status().as_u16(), serde_json::from_slice(&response.bytes().await.unwrap()).unwrap_or_default())
}

pub async fn wait(milliseconds: u64) {
    tokio::time::sleep(Duration::from_millis(milliseconds)).await;
}

/// Waits for the work of a background job.
pub async fn eventually(holds: impl AsyncFn() -> bool) {
    for _ in 0..200 {
        if holds().await {
            return;
        }
        wait(50).await;
    }
    panic!("it never came to hold");
}

impl Client {
    pub fn start(options: Options) -> Self {
        let sandbox = Arc::new(Sandbox::start(options).unwrap());
        Self { sandbox, http: http().build().unwrap(), prefix: "", header_key: None }
    }

    pub fn other_tenant(&self) -> Self {
        Self { prefix: "other_", ..self.clone() }
    }

    pub fn with_header_key(&self) -> Self {
        Self { header_key: Some(uuid()), ..self.clone() }
    }

    pub fn var(&self, name: &str) -> String {
        let all: HashMap<_, _> =
            self.sandbox.credentials().into_iter().chain(self.sandbox.given_accounts()).collect();
        all[format!("{}{name}", self.prefix).as_str()].clone()
    }

    pub fn url(&self, path: &str) -> String {
        let tenant = if path.starts_with("/wallet") {
            String::new()
        } else {
            format!("/organizations/{}", self.var("tenant"))
        };
        format!("{}{tenant}{path}", self.sandbox.url())
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self
            .http
            .request(method, self.url(path))
            .header("content-type", "application/json")
            .header("x-api-key", self.var("api_key"))
            .header("x-agent-id", self.var("agent_id"))
            .header("x-agent-api-key", self.var("agent_api_key"));
        self.header_key.iter().fold(request, |request, key| request.header("idempotency-key", key))
    }

    pub async fn get(&self, path: &str) -> Reply {
        finish(self.request(Method::GET, path)).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        finish(self.request(Method::DELETE, path)).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Reply {
        finish(self.request(Method::POST, path).body(body.to_string())).await
    }

    pub async fn cancel(&self, transaction: &Value) -> u16 {
        finish(self.request(Method::PUT, &format!("{TRANSACTIONS}/{}/status/cancel", id(transaction))))
            .await
            .0
    }

    /// The id of what a POST makes, which must succeed.
    pub async fn make(&self, path: &str, body: &Value) -> String {
        let (status, made) = self.post(path, body).await;
        assert!(status < 300, "{path}: {status} {made}");
        id(made.pointer("/quotes/0").unwrap_or(&made)).into()
    }

    pub async fn quote(&self, amount: f64) -> String {
        self.make("/payout/quotes", &terms(amount)).await
    }

    /// The body of a valid transaction between new people.
    pub async fn transfer(&self, amount: f64) -> Value {
        let sender = self.make(SENDERS, &person()).await;
        let recipient = self.make("/v2/beneficiaries", &person()).await;
        let funding = self.make(&format!("/payout/participants/{sender}/fundingAccounts"), &account()).await;
        let path = format!("/payout/participants/{recipient}/recipientAccounts/gateway");
        json!({
            "externalId": uuid(), "senderId": sender, "recipientId": recipient, "fundingAccountId": funding,
            "recipientAccountId": self.make(&path, &with(&account(), "asset", "BRL")).await,
            "quoteId": self.quote(amount).await, "deviceData": { "fingerprint": "f", "visitor": "v" },
        })
    }

    /// Another transaction between the same people.
    pub async fn again(&self, transfer: &Value, amount: f64) -> Value {
        with(&with(transfer, "externalId", uuid()), "quoteId", self.quote(amount).await)
    }

    pub async fn used(&self, transfer: &Value) -> Value {
        let path = format!("/fx/participants/{}/limits", transfer["senderId"].as_str().unwrap());
        self.get(&path).await.1["oneDayLimit"]["used"]["amount"].take()
    }
}
