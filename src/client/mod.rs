//! A careful caller on top of the transport: credentials, pace, caps, waiting when told to, and stopping in time.

mod auth;
mod cleanup;
mod diagnosis;
mod places;
mod record;
mod retry;
mod target;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use crate::model::{Outcome, Request, Tenant};
use crate::secrets::Secrets;
use crate::suite::{Scope, Suite, Template};
use crate::transport::{Connection, Pacer, Transport, retry_after};
use auth::Credentials;
pub use diagnosis::diagnose;
pub use retry::{OnFailure, OutgoingRequest, TRIES};
pub use target::Target;

/// The longest `Retry-After` that is obeyed: two windows of a limit that counts by the minute.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// After a wait, bursts go this much earlier than single requests, since they need several permits at once.
const BURST_HEAD_START: Duration = Duration::from_millis(50);

/// Why a case, or the whole run, cannot go on. Never a fault of the server's idempotency.
#[derive(Clone, Debug, PartialEq)]
pub enum Stop {
    Trouble(String),
    /// The case does not apply to this server.
    Skip(String),
}

impl Stop {
    pub fn reason(self) -> String {
        let (Self::Trouble(why) | Self::Skip(why)) = self;
        why
    }
}

impl From<anyhow::Error> for Stop {
    fn from(error: anyhow::Error) -> Self {
        Self::Trouble(format!("{error:#}"))
    }
}

pub struct Client {
    pub suite: Arc<Suite>,
    pub transport: Transport,
    pub secrets: Secrets,
    pub connection: Connection,
    credentials: Credentials,
    pacer: Option<Pacer>,
    started: Instant,
    /// What the clock showed then.
    clock_start: Duration,
    requests: AtomicU64,
    pub max_requests: u64,
    paused_until: Mutex<Option<Instant>>,
    /// Until the server has answered once, requests go one at a time, so that one mistake makes one error.
    is_reachable: AtomicBool,
    first_contact: tokio::sync::Mutex<()>,
    unanswered: AtomicU64,
    halt_reason: OnceLock<String>,
    halted: CancellationToken,
    /// Requests may leave again after a halt, once each, to clean up.
    is_winding_down: AtomicBool,
    requests_abandoned: CancellationToken,
    clean_up_abandoned: CancellationToken,
    others_sent: AtomicU64,
    others_failed: AtomicU64,
}

impl Client {
    pub fn new(suite: Arc<Suite>, target: &Target, max_requests: u64) -> anyhow::Result<Self> {
        let secrets = Secrets::default();
        Ok(Self {
            credentials: Credentials::new(&suite, target, &secrets)?,
            transport: Transport::new(&target.connection)?,
            pacer: target.pace(&suite).map(Pacer::new),
            connection: target.connection.clone(),
            suite,
            secrets,
            started: Instant::now(),
            clock_start: Duration::ZERO,
            requests: AtomicU64::new(0),
            max_requests,
            paused_until: Mutex::default(),
            is_reachable: AtomicBool::new(false),
            first_contact: tokio::sync::Mutex::default(),
            unanswered: AtomicU64::new(0),
            halt_reason: OnceLock::new(),
            halted: CancellationToken::new(),
            is_winding_down: AtomicBool::new(false),
            requests_abandoned: CancellationToken::new(),
            clean_up_abandoned: CancellationToken::new(),
            others_sent: AtomicU64::new(0),
            others_failed: AtomicU64::new(0),
        })
    }

    pub fn timeout(&self) -> Duration {
        self.connection.timeout
    }

    /// The time since the run began, from which exchanges are timed.
    pub fn clock(&self) -> Duration {
        self.clock_at(Instant::now())
    }

    fn clock_at(&self, moment: Instant) -> Duration {
        self.clock_start + moment.duration_since(self.started)
    }

    pub fn set_clock(&mut self, start: Duration) {
        self.clock_start = start;
    }

    pub fn is_paced(&self) -> bool {
        self.pacer.is_some()
    }

    /// Requests sent so far, throttled ones aside.
    pub fn requests(&self) -> u64 {
        self.requests.load(Relaxed)
    }

    /// Ends the run. The first reason stands, and every case still to end gives it as its own.
    pub fn halt(&self, reason: impl Into<String>) -> Stop {
        let reason = self.halt_reason.get_or_init(|| self.secrets.masked(reason)).clone();
        self.halted.cancel();
        Stop::Trouble(reason)
    }

    pub fn halt_reason(&self) -> Option<&String> {
        self.halt_reason.get()
    }

    /// Runs `work`, unless the run is halted first.
    pub async fn unless_halted<T>(&self, work: impl Future<Output = T>) -> Result<T, Stop> {
        self.halted.run_until_cancelled(work).await.ok_or_else(|| self.halt(""))
    }

    /// Runs `work`, which ends by itself after a halt, unless we cannot even wait for its open requests.
    pub async fn unless_abandoned<T>(&self, work: impl Future<Output = Result<T, Stop>>) -> Result<T, Stop> {
        self.requests_abandoned.run_until_cancelled(work).await.unwrap_or_else(|| Err(self.halt("")))
    }

    pub fn abandon_requests(&self) {
        self.requests_abandoned.cancel();
    }

    pub fn abandon_clean_up(&self) {
        self.clean_up_abandoned.cancel();
    }

    pub fn wind_down(&self) {
        self.is_winding_down.store(true, Relaxed);
    }

    pub async fn sleep(&self, duration: Duration) -> Result<(), Stop> {
        self.unless_halted(tokio::time::sleep(duration)).await
    }

    /// A request to a path of the suite, with the suite's headers. Each `turn` goes to the next replica.
    pub fn request(
        &self,
        tenant: Tenant,
        method: &str,
        path: &Template,
        scope: &Scope,
        turn: usize,
    ) -> Result<Request, Stop> {
        let common = self.credentials.of(tenant);
        // People give a base URL both with and without the API's base path.
        let base = self.connection.base(turn);
        let base = base.strip_suffix(&common.prefix).filter(|rest| !rest.ends_with('/')).unwrap_or(base);
        let url = [base, &common.prefix, &path.path(scope)?].concat();
        Ok(Request { method: method.to_owned(), url, headers: common.headers.clone(), body: String::new() })
    }

    /// The base URLs, as a report names them.
    pub fn targets(&self) -> Vec<String> {
        (0..self.connection.base_urls.len())
            .map(|turn| self.secrets.masked(self.connection.base(turn)))
            .collect()
    }

    /// The request's path below the first base URL, as a report may hold it.
    pub fn path_of(&self, request: &Request) -> String {
        self.secrets.masked(request.url.strip_prefix(self.connection.base(0)).unwrap_or(&request.url))
    }

    /// A request to a path from a stored report. It stays below the base URL, whatever the report says.
    pub fn request_to(&self, tenant: Tenant, method: &str, stored_path: &str) -> Result<Request, Stop> {
        let path = self.secrets.restore_url(stored_path).filter(|path| path.starts_with('/'));
        let path =
            path.ok_or_else(|| Stop::Trouble(format!("the stored path {stored_path} cannot be used again")))?;
        let (url, headers) =
            (format!("{}{path}", self.connection.base(0)), self.credentials.of(tenant).headers.clone());
        Ok(Request { method: method.to_owned(), url, headers, body: String::new() })
    }

    /// Waits until `permits` requests may go together, and counts them.
    pub async fn admit(&self, permits: usize) -> Result<(), Stop> {
        let is_winding_down = self.is_winding_down.load(Relaxed);
        loop {
            match &self.pacer {
                Some(pacer) if is_winding_down => pacer.take(permits).await,
                Some(pacer) => self.unless_halted(pacer.take(permits)).await?,
                None => {}
            }
            let paused_until = *self.paused_until.lock().expect("no panic holds this lock");
            let resume = paused_until.map(|until| if permits > 1 { until } else { until + BURST_HEAD_START });
            match resume.and_then(|resume| resume.checked_duration_since(Instant::now())) {
                Some(wait) => self.sleep(wait).await?,
                None => break,
            }
        }
        if self.halted.is_cancelled() && !is_winding_down {
            return Err(self.halt(""));
        }
        let within_cap = |sent: u64| Some(sent + permits as u64).filter(|total| *total <= self.max_requests);
        match self.requests.fetch_update(Relaxed, Relaxed, within_cap) {
            Ok(_) => Ok(()),
            Err(_) => Err(self.halt(format!(
                "stopped at the cap of {} requests; --max-requests raises it",
                self.max_requests
            ))),
        }
    }

    /// The longest wait that a server may ask for. It shrinks with `--timeout`, for those who want a quick answer.
    pub fn longest_wait(&self) -> Duration {
        LONGEST_WAIT.min(self.timeout().saturating_mul(10))
    }

    /// Takes in what became of an admitted request. If the server asks for a pause, every request keeps it.
    pub fn observe(&self, outcome: &Outcome) -> Result<(), Stop> {
        let answer = outcome.answer();
        let is_throttled = answer.is_some_and(|answer| answer.status == 429);
        if is_throttled || matches!(outcome, Outcome::NotSent { .. }) {
            self.requests.fetch_sub(1, Relaxed);
        }
        let asked = answer.filter(|answer| answer.is_transient()).and_then(retry_after);
        // A second is the least that the header can ask for, so it also stands in when the header is missing.
        let Some(wait) = asked.or(is_throttled.then_some(Duration::from_secs(1))) else { return Ok(()) };
        if wait > self.longest_wait() {
            return Err(self.halt(format!(
                "the server asks for a wait of {} s, over the limit of {:?}; try later, or with a lower --rate",
                wait.as_secs(),
                self.longest_wait()
            )));
        }
        let mut paused_until = self.paused_until.lock().expect("no panic holds this lock");
        *paused_until = (*paused_until).max(Some(Instant::now() + wait));
        Ok(())
    }
}
