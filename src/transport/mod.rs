//! Sends requests: plainly, in bursts, or cut short. It never retries and never follows a redirect.

mod answer;
mod burst;
mod cut;
mod dial;
mod guard;
mod pace;
mod tls;
mod traffic;
mod wire;

use std::time::{Duration, Instant};

use anyhow::Context;
use url::Url;

use crate::model::{Outcome, Request};
pub use answer::MAX_BODY;
pub use burst::{Release, Released};
use dial::Dialer;
pub use guard::{is_loopback, may_write, parse_base_url};
pub use pace::{Pacer, retry_after};
pub use tls::ClientCertificate;
use traffic::Traffic;
use wire::{Http2, hold_http1};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

/// How to reach the servers. The same settings serve plain requests, bursts and cuts.
#[derive(Clone, Debug)]
pub struct Connection {
    /// Without a trailing slash. More than one means replicas of one service.
    pub base_urls: Vec<Url>,
    pub ca_pem: Option<String>,
    pub identity_pem: Option<ClientCertificate>,
    /// Used for every host. Without it, the proxy variables apply to hosts outside loopback.
    pub proxy: Option<Url>,
    pub http1_only: bool,
    /// The limit for one request, from connecting to the answer's last byte.
    pub timeout: Duration,
}

/// What became of one request. Nothing in it is masked yet.
#[derive(Clone, Debug)]
pub struct Sent {
    pub at: Instant,
    pub ended: Instant,
    pub outcome: Outcome,
}

pub struct Transport {
    pooled: reqwest::Client,
    unpooled: reqwest::Client,
    dialer: Dialer,
    traffic: Traffic,
    timeout: Duration,
    http1_only: bool,
}

impl Connection {
    pub fn to(base_url: Url) -> Self {
        Self {
            base_urls: vec![base_url],
            ca_pem: None,
            identity_pem: None,
            proxy: None,
            http1_only: false,
            timeout: DEFAULT_TIMEOUT,
        }
    }

    pub fn is_loopback(&self) -> bool {
        self.base_urls.iter().all(is_loopback)
    }

    /// The base URL for the `turn`th request, as text that a path can follow.
    pub fn base(&self, turn: usize) -> &str {
        self.base_urls[turn % self.base_urls.len()].as_str().trim_end_matches('/')
    }
}

impl Transport {
    pub fn new(connection: &Connection) -> anyhow::Result<Self> {
        let dialer = Dialer::new(connection)?;
        let client = |idle_connections| {
            let route = dialer.clone();
            reqwest::Client::builder()
                .tls_backend_preconfigured(dialer.tls_config())
                .retry(reqwest::retry::never())
                .redirect(reqwest::redirect::Policy::none())
                .proxy(reqwest::Proxy::custom(move |url| route.proxy_for(url)))
                // Shorter than the request's limit, so that a dead host is known not to have got the request.
                .connect_timeout(connection.timeout.mul_f32(0.9).min(dial::CONNECT_LIMIT))
                // Node.js closes idle connections after 5 s, and a request sent into that close has an unknown fate.
                .pool_idle_timeout(Duration::from_secs(4))
                .pool_max_idle_per_host(idle_connections)
                .build()
                .context("cannot set up the HTTP client")
        };
        Ok(Self {
            pooled: client(usize::MAX)?,
            unpooled: client(0)?,
            dialer,
            traffic: Traffic::default(),
            timeout: connection.timeout,
            http1_only: connection.http1_only,
        })
    }

    pub async fn send(&self, request: &Request, new_connection: bool) -> Sent {
        let _in_flight = self.traffic.start_request();
        // On HTTP/2, reqwest would send a Host header beside the URL's host, and servers refuse the two together.
        let names_host = request.headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("host"));
        if names_host && request.url.starts_with("https:") && !self.http1_only {
            return self.timed(Box::pin(self.send_on_own_connection(request))).await;
        }
        let client = if new_connection { &self.unpooled } else { &self.pooled };
        self.timed(async {
            let method = request.method.parse().map_err(not_sent)?;
            let built = client.request(method, &request.url).body(request.body.clone());
            let built = request.headers.iter().fold(built, |built, (name, value)| built.header(name, value));
            let response = built.send().await.map_err(|error| {
                if error.is_connect() || error.is_builder() {
                    not_sent(error.without_url())
                } else {
                    unknown(error.without_url())
                }
            })?;
            let (head, body) = http::Response::from(response).into_parts();
            answer::collect(head, http_body_util::BodyDataStream::new(body)).await.map_err(unknown)
        })
        .await
    }

    async fn send_on_own_connection(&self, request: &Request) -> Result<Outcome, Outcome> {
        let link = self.dialer.open(&request.url).await.map_err(not_sent)?;
        let (mut held, answer) = if link.http2 {
            Http2::handshake(link).await.and_then(|connection| connection.hold(request, usize::MAX))
        } else {
            hold_http1(link, request, 1, None).await
        }
        .map_err(not_sent)?;
        held.finish().await.map_err(unknown)?;
        answer.await.map_err(unknown)
    }

    async fn timed(&self, exchange: impl Future<Output = Result<Outcome, Outcome>>) -> Sent {
        let at = Instant::now();
        let (Ok(outcome) | Err(outcome)) = tokio::time::timeout(self.timeout, exchange)
            .await
            .unwrap_or_else(|_| Err(timed_out(self.timeout)));
        Sent { at, ended: Instant::now(), outcome }
    }
}

fn not_sent(error: impl Into<anyhow::Error>) -> Outcome {
    Outcome::NotSent { why: cause(&error.into()) }
}

fn unknown(error: impl Into<anyhow::Error>) -> Outcome {
    Outcome::Unknown { why: cause(&error.into()) }
}

fn timed_out(limit: Duration) -> Outcome {
    Outcome::Unknown { why: format!("timed out after {limit:?}") }
}

/// The last two links of an error's chain: the outer ones only say which library it passed through.
fn cause(error: &anyhow::Error) -> String {
    let links: Vec<_> = error.chain().map(ToString::to_string).collect();
    links[links.len().saturating_sub(2)..].join(": ")
}
