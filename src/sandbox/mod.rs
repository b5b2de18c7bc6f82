//! A reference Remittances API on loopback, which can be broken in named ways.
//!
//! It imports nothing else of this crate: if the checker and the sandbox shared a misreading of the contract,
//! they would agree with each other. A request passes through `server` (sockets), `gateway` (what stands in
//! front of any API), `routes`, and one module a resource. Branches marked `Fault:` break the contract.

mod accounts;
mod api;
mod call;
mod clock;
mod faults;
mod form;
mod gateway;
mod keyed;
mod kinds;
mod lag;
mod ledger;
mod listing;
mod other_callers;
mod passing_errors;
mod people;
mod quotes;
mod reads;
mod reference;
mod routes;
mod server;
mod statuses;
mod store;
mod tenants;
mod transactions;
mod variations;
mod wallet;

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use rust_decimal::Decimal;

pub use faults::Fault;
pub use variations::Variation;

/// How a sandbox behaves. The default keeps the contract and listens on a free port.
#[derive(Clone)]
pub struct Options {
    /// 0 takes any free port.
    pub port: u16,
    pub faults: Vec<Fault>,
    pub variations: Vec<Variation>,
    /// Added to each answer, half before the work and half after it.
    pub latency: Duration,
    /// How late the late variations are. Late faults come a quarter later still.
    pub lag: Duration,
    pub quote_lifetime: Duration,
    /// Requests a minute; beyond it the answer is 429 with `Retry-After`.
    pub rate_limit: Option<u32>,
    /// Refuses every new funding account with 422, as a server does that makes them only through a browser.
    pub browser_only_funding: bool,
    pub tls: Option<Tls>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            port: 0,
            faults: Vec::new(),
            variations: Vec::new(),
            latency: Duration::ZERO,
            // Past `demo`'s settle time of 1 s, and with the faults' extra quarter still within its watch of 2 s.
            lag: Duration::from_millis(1_200),
            // The vendor documents "about two minutes".
            quote_lifetime: Duration::from_secs(120),
            rate_limit: None,
            browser_only_funding: false,
            tls: None,
        }
    }
}

/// The server's certificate chain and key.
#[derive(Clone)]
pub struct Tls {
    pub cert_pem: Vec<u8>,
    pub key_pem: Vec<u8>,
    /// When set, a client must show a certificate that this authority signed.
    pub client_ca_pem: Option<Vec<u8>>,
}

/// A running sandbox. It has its own threads, so sync and async code can both use it. It stops when dropped.
pub struct Sandbox {
    api: Arc<api::Api>,
    server: server::Server,
}

impl Sandbox {
    pub fn start(options: Options) -> anyhow::Result<Sandbox> {
        let api = Arc::new(api::Api::new(options)?);
        tenants::seed(&api)?;
        Ok(Sandbox { server: server::Server::start(api.clone())?, api })
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    /// Both tenants' credentials, named as suite variables.
    pub fn credentials(&self) -> Vec<(&'static str, String)> {
        tenants::credentials()
    }

    /// The senders and funding accounts that exist from the start, named as suite variables.
    pub fn given_accounts(&self) -> Vec<(&'static str, String)> {
        tenants::given_accounts()
    }

    /// How many requests' heads have arrived.
    pub fn requests(&self) -> u64 {
        self.api.requests.load(Ordering::Relaxed)
    }

    /// Every payout in USD, without its fee, oldest first. Those that were later cancelled or rejected are
    /// included, and other callers' are not.
    pub fn payouts(&self) -> Vec<Decimal> {
        ledger::payouts(&self.api.store()).expect("the in-memory ledger is readable")
    }

    /// How many transfers, captures and refunds the wallet has made, other callers' apart.
    pub fn wallet_effects(&self) -> usize {
        let effects = wallet::effects_at(&self.api.store(), clock::Micros::MAX);
        effects.expect("the in-memory ledger is readable") as usize
    }
}
