//! `POST /payments` with an `Idempotency-Key`, in six steps, and the classic ways to get it wrong.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Json;
use axum::extract::State;
use axum::routing::post;
use http::{HeaderMap, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{Design, PROVIDER_VARIABLE, STORE_VARIABLE, store};

/// Short, so that the demo is quick. The design is sound even if a request outlasts its lock.
const LOCK_MILLISECONDS: &str = "300";
const PROVIDER_TIMEOUT: Duration = Duration::from_secs(1);

/// A poller shares the store's connection, as one does in most real backends.
const POLL_PAUSE: Duration = Duration::from_millis(40);

type Answer = (StatusCode, Json<Value>);

struct App {
    design: Design,
    store: store::Client,
    /// Put before every key in the store.
    prefix: String,
    provider: reqwest::Client,
    provider_url: String,
}

#[derive(Serialize, Deserialize)]
struct Payment {
    id: String,
    request: Value,
    is_paid: bool,
}

/// Serves until the process is killed.
pub async fn serve(port: u16, design: Design) -> anyhow::Result<()> {
    let variable = |name| std::env::var(name).with_context(|| format!("{name} is not set"));
    let provider = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(PROVIDER_TIMEOUT);
    let app = Arc::new(App {
        design,
        store: store::Client::new(variable(STORE_VARIABLE)?.trim_start_matches("redis://")),
        prefix: if design == Design::KeysInMemory { std::process::id() } else { 0 }.to_string(),
        provider: provider.build()?,
        provider_url: variable(PROVIDER_VARIABLE)?,
    });
    let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?;
    let poller = app.clone();
    tokio::spawn(async move {
        loop {
            let _ = poller.ask_store(&["GET", "settings"]).await;
            tokio::time::sleep(POLL_PAUSE).await;
        }
    });
    Ok(axum::serve(listener, axum::Router::new().route("/payments", post(handle)).with_state(app)).await?)
}

async fn handle(State(app): State<Arc<App>>, headers: HeaderMap, Json(request): Json<Value>) -> Answer {
    let Some(key) = headers.get("idempotency-key").and_then(|key| key.to_str().ok()).map(str::to_owned)
    else {
        return error(StatusCode::BAD_REQUEST, "an Idempotency-Key is needed");
    };
    // A task of its own, so that the work goes on if the caller hangs up.
    let created = tokio::spawn(async move { app.create(&key, request).await }).await;
    created.unwrap_or_else(|panic| Err(panic.into())).unwrap_or_else(|failure| {
        eprintln!("POST /payments failed: {failure:#}");
        error(StatusCode::INTERNAL_SERVER_ERROR, "try again")
    })
}

fn error(status: StatusCode, message: &str) -> Answer {
    (status, Json(json!({ "error": message })))
}

impl App {
    async fn create(&self, key: &str, request: Value) -> anyhow::Result<Answer> {
        let (entry, lock) = (format!("payment:{}:{key}", self.prefix), format!("lock:{key}"));
        let known = match self.load(&entry).await {
            Err(_) if self.design == Design::IgnoresStoreErrors => return self.pay_unrecorded(request).await,
            known => known?,
        };
        if let Some(payment) = known.filter(|payment| payment.is_paid || self.design == Design::NeverFinishes)
        {
            if self.design == Design::PaysOnReplay {
                self.pay(&payment).await?;
            }
            return Ok(payment.answer(&request));
        }
        if self.design == Design::CheckThenInsert {
            return Ok(self.store_and_pay(&entry, request.clone()).await?.answer(&request));
        }
        let command = ["SET", &lock, "1", "NX", "PX", LOCK_MILLISECONDS];
        let command = if self.design == Design::EndlessLock { &command[..4] } else { &command };
        if self.ask_store(command).await?.is_none() {
            return Ok(error(StatusCode::CONFLICT, "this key's first request is in progress"));
        }
        let finished = self.store_and_pay(&entry, request.clone()).await;
        self.ask_store(&["DEL", &lock]).await?;
        Ok(finished?.answer(&request))
    }

    async fn store_and_pay(&self, entry: &str, request: Value) -> anyhow::Result<Payment> {
        let mut payment = Payment::new(request);
        let command = ["SET", entry, &serde_json::to_string(&payment)?, "NX"];
        let command = if self.design == Design::CheckThenInsert { &command[..3] } else { &command };
        if self.ask_store(command).await?.is_none() {
            payment = self.load(entry).await?.context("the payment is gone")?;
        }
        if !payment.is_paid {
            self.pay(&payment).await?;
            payment.is_paid = true;
            self.ask_store(&["SET", entry, &serde_json::to_string(&payment)?]).await?;
        }
        Ok(payment)
    }

    async fn pay_unrecorded(&self, request: Value) -> anyhow::Result<Answer> {
        let payment = Payment::new(request);
        self.pay(&payment).await?;
        Ok(payment.answer(&payment.request))
    }

    async fn pay(&self, payment: &Payment) -> anyhow::Result<()> {
        let body = json!({ "reference": payment.id, "amount": payment.request["amount"] });
        let call = self.provider.post(format!("{}/payouts", self.provider_url));
        let call = call.header("content-type", "application/json").body(body.to_string());
        let call = match self.design {
            Design::NoProviderKey => call,
            Design::NewProviderKey | Design::PaysOnReplay => {
                call.header("idempotency-key", Uuid::new_v4().to_string())
            }
            _ => call.header("idempotency-key", &payment.id),
        };
        call.send().await?.error_for_status()?;
        Ok(())
    }

    async fn load(&self, entry: &str) -> anyhow::Result<Option<Payment>> {
        Ok(self.ask_store(&["GET", entry]).await?.map(|text| serde_json::from_str(&text)).transpose()?)
    }

    async fn ask_store(&self, command: &[&str]) -> anyhow::Result<Option<String>> {
        let reply = self.store.run(command).await;
        if reply.is_err() && self.design == Design::ExitsWhenCut {
            std::process::exit(1);
        }
        reply.context("the store did not reply")
    }
}

impl Payment {
    fn new(request: Value) -> Self {
        Self { id: format!("pay_{}", Uuid::new_v4().simple()), request, is_paid: false }
    }

    fn answer(&self, request: &Value) -> Answer {
        if *request != self.request {
            return error(StatusCode::UNPROCESSABLE_ENTITY, "this key was used for another payment");
        }
        let status = if self.is_paid { "paid" } else { "pending" };
        (StatusCode::CREATED, Json(json!({ "id": self.id, "amount": request["amount"], "status": status })))
    }
}
