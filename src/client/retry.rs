//! Sends one request until the application answers it, as a careful client would, and knows when to give up.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::sync::MutexGuard;

use super::{Client, Stop, diagnose};
use crate::ledger::{Effect, Ledger, Reservation};
use crate::model::{Answer, Outcome, Price, Request, Statuses, Tally, Tenant};
use crate::transport::{Sent, retry_after};

/// With the pauses doubling from the first, a gateway gets about three seconds to recover.
pub const TRIES: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(25);

/// The application's own error that comes this often in a row is no passing fault.
const TRIES_AFTER_ERRORS: u32 = 5;

/// Each of these costs the whole time limit.
const TIMEOUTS: u32 = 2;

/// Requests given up without any answer, after which the server is taken to be down.
const MOST_UNANSWERED: u64 = 4;

/// A request, and what its answer may tell us about the whole run.
pub struct OutgoingRequest<'a> {
    pub request: Request,
    pub tenant: Tenant,
    pub new_connection: bool,
    /// A 404 would mean a wrong base URL, not a missing record or an optional route.
    pub must_exist: bool,
    /// A success that is not JSON would mean a wrong base URL too.
    pub needs_json: bool,
    pub on_failure: OnFailure,
    /// What the suite says of the answers to it.
    pub statuses: Option<&'a Statuses>,
    /// Where each try's price is reserved.
    pub payment: Option<(&'a Ledger, Price)>,
}

/// What to do about a 5xx, or no answer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnFailure {
    /// Try again. If a gateway or the connection keeps failing, the case stops.
    Retry,
    /// The failure may be the application's answer to this very request, so it is returned after so many tries.
    ReturnAfter(u32),
    /// The request is invalid, and any answer of the application's stands.
    AcceptErrors,
}

impl OutgoingRequest<'_> {
    pub fn new(tenant: Tenant, request: Request) -> Self {
        Self {
            request,
            tenant,
            new_connection: false,
            must_exist: false,
            needs_json: false,
            on_failure: OnFailure::Retry,
            statuses: None,
            payment: None,
        }
    }

    fn is_stated(&self, answer: &Answer) -> bool {
        self.statuses
            .is_some_and(|statuses| statuses.states(answer.status) || statuses.is_in_flight(answer.status))
    }
}

/// The tries at one request so far.
#[derive(Default)]
struct Tries {
    failed: u32,
    timed_out: u32,
    has_renewed_token: bool,
    throttled_since: Option<Instant>,
    is_first_contact: bool,
}

enum Then {
    Return,
    TryAgain,
}

impl Client {
    /// Holds other requests back until the server has answered one.
    pub async fn first_contact(&self) -> Option<MutexGuard<'_, ()>> {
        if self.is_reachable.load(Relaxed) {
            return None;
        }
        Some(self.first_contact.lock().await).filter(|_| !self.is_reachable.load(Relaxed))
    }

    /// A 2xx shows the base URL and the credentials to be right.
    pub fn mark_reachable(&self) {
        self.is_reachable.store(true, Relaxed);
    }

    /// Sends until an answer stands. `record` gets every try, so that none is lost, and its last result is returned.
    pub async fn send<'a, R>(
        &self,
        mut outgoing: OutgoingRequest<'a>,
        mut record: impl FnMut(Request, Sent, Option<Reservation<'a>>) -> R,
    ) -> Result<R, Stop> {
        let first_contact = self.first_contact().await;
        let mut tries = Tries { is_first_contact: first_contact.is_some(), ..Tries::default() };
        loop {
            let mut request = [outgoing.request.clone()];
            let payment =
                outgoing.payment.as_ref().map(|(ledger, price)| (*ledger, std::slice::from_ref(price)));
            let reservation = self.clear_to_send(outgoing.tenant, &mut request, payment).await?.pop();
            let [request] = request;
            let mut sent = self.transport.send(&request, outgoing.new_connection).await;
            let then = self.decide(&outgoing, &request, &sent, &mut tries).await;
            // A pool may hold more connections that the server has closed.
            outgoing.new_connection |= sent.outcome.answer().is_none();
            if matches!(then, Ok(Then::TryAgain)) {
                self.excuse_old_token(outgoing.tenant, &request, &mut sent).await;
            }
            let recorded = record(request, sent, reservation);
            match then? {
                Then::Return => return Ok(recorded),
                Then::TryAgain => self.sleep(FIRST_PAUSE * 2_u32.pow(tries.failed.saturating_sub(1))).await?,
            }
        }
    }

    /// A gateway may refuse an old token with 403, which must not be judged as the application's answer.
    pub async fn excuse_old_token(&self, tenant: Tenant, request: &Request, sent: &mut Sent) {
        let is_forbidden = sent.outcome.answer().is_some_and(|answer| answer.status == 403);
        if is_forbidden && self.drop_token(tenant, request).await {
            sent.outcome = Outcome::NotSent { why: "refused with 403, so the token is renewed".to_owned() };
        }
    }

    /// Reserves the price of requests that leave together, waits for their turn, and adds their credentials.
    pub async fn clear_to_send<'a>(
        &self,
        tenant: Tenant,
        requests: &mut [Request],
        payment: Option<(&'a Ledger, &[Price])>,
    ) -> Result<Vec<Reservation<'a>>, Stop> {
        let reservations =
            match payment.filter(|(_, prices)| prices.iter().any(|price| *price != Price::Free)) {
                Some((ledger, prices)) => {
                    self.unless_halted(ledger.reserve(prices)).await?.map_err(Stop::Trouble)?
                }
                None => Vec::new(),
            };
        let mut cleared = self.admit(requests.len()).await;
        for request in requests {
            if cleared.is_ok() {
                cleared = self.authorize(tenant, request).await;
            }
        }
        match cleared {
            Ok(()) => Ok(reservations),
            Err(stop) => {
                reservations.into_iter().for_each(|unused| unused.settle(None, Effect::None));
                Err(stop)
            }
        }
    }

    async fn decide(
        &self,
        outgoing: &OutgoingRequest<'_>,
        request: &Request,
        sent: &Sent,
        tries: &mut Tries,
    ) -> Result<Then, Stop> {
        let (tenant, outcome) = (outgoing.tenant, &sent.outcome);
        self.observe(outcome)?;
        if outgoing.on_failure == OnFailure::Retry && tries.failed == 0 {
            self.tally(outcome);
        }
        let explain = || self.explain(tenant, request, outcome);
        let Some(answer) = outcome.answer() else {
            return self.after_failure(outgoing, request, sent, tries);
        };
        let may_be_old_token =
            matches!(answer.status, 401 | 403) && !std::mem::replace(&mut tries.has_renewed_token, true);
        if may_be_old_token && self.drop_token(tenant, request).await {
            return Ok(Then::TryAgain);
        }
        if answer.status == 429 {
            let waited = tries.throttled_since.get_or_insert_with(Instant::now).elapsed();
            let in_all = waited + retry_after(answer).unwrap_or_default();
            return if in_all > self.longest_wait().mul_f32(1.2) {
                Err(self.halt(explain()))
            } else {
                Ok(Then::TryAgain)
            };
        }
        if answer.is_denied() {
            return Err(self.give_up(tenant, explain(), true));
        }
        let is_error = answer.status >= 500
            && outgoing.on_failure != OnFailure::AcceptErrors
            && !outgoing.is_stated(answer);
        if is_error || answer.is_transient() {
            return self.after_failure(outgoing, request, sent, tries);
        }
        let is_web_page = answer.header("content-type").is_some_and(|media| media.starts_with("text/html"))
            && answer.is_page();
        let is_astray = || match answer.status {
            ..300 => is_web_page || (outgoing.needs_json && answer.json().is_null()),
            300..400 | 403..=405 => !outgoing.is_stated(answer),
            _ => false,
        };
        if !tries.is_first_contact || !is_astray() {
            self.mark_reachable();
        } else if outgoing.must_exist {
            return Err(self.give_up(tenant, explain(), true));
        }
        Ok(Then::Return)
    }

    fn after_failure(
        &self,
        outgoing: &OutgoingRequest,
        request: &Request,
        sent: &Sent,
        tries: &mut Tries,
    ) -> Result<Then, Stop> {
        let (tenant, outcome) = (outgoing.tenant, &sent.outcome);
        tries.failed += 1;
        tries.timed_out +=
            u32::from(sent.ended - sent.at >= self.timeout().mul_f32(0.9) && outcome.answer().is_none());
        let was_not_sent = matches!(outcome, Outcome::NotSent { .. });
        // Nothing has ever been there, so waiting for it to come back is no use.
        let is_dead = tries.is_first_contact
            && was_not_sent
            && (tries.failed > 1 || sent.ended - sent.at > Duration::from_secs(1));
        let is_applications = outcome.answer().is_some_and(Answer::is_from_application);
        let most = match outgoing.on_failure {
            OnFailure::ReturnAfter(most) => most,
            OnFailure::Retry | OnFailure::AcceptErrors => TRIES,
        };
        let most = if is_applications { most.min(TRIES_AFTER_ERRORS) } else { most };
        if !is_dead && tries.failed < most && tries.timed_out < TIMEOUTS {
            return Ok(Then::TryAgain);
        }
        if is_applications
            || (matches!(outgoing.on_failure, OnFailure::ReturnAfter(_)) && (most == 1 || !was_not_sent))
        {
            return Ok(Then::Return);
        }
        let is_down =
            outcome.answer().is_none() && self.unanswered.fetch_add(1, Relaxed) + 1 >= MOST_UNANSWERED;
        Err(self.give_up(tenant, self.explain(tenant, request, outcome), is_down || tries.is_first_contact))
    }

    /// Counts a request that repeats nothing, as a measure of how often any request fails.
    pub fn tally(&self, outcome: &Outcome) {
        self.others_sent.fetch_add(1, Relaxed);
        self.others_failed.fetch_add(outcome.is_failure().into(), Relaxed);
    }

    pub fn others(&self) -> Tally {
        Tally { sent: self.others_sent.load(Relaxed), failed: self.others_failed.load(Relaxed) }
    }

    /// The second tenant's trouble stops only the cases that use it.
    pub fn give_up(&self, tenant: Tenant, why: String, ends_run: bool) -> Stop {
        if ends_run && tenant == Tenant::Own { self.halt(why) } else { Stop::Trouble(why) }
    }

    /// The likely cause of an outcome that is no use to us, and its fix, without any secret.
    pub fn explain(&self, tenant: Tenant, request: &Request, outcome: &Outcome) -> String {
        let mut outcome = outcome.clone();
        self.secrets.mask_outcome(&mut outcome);
        let credentials =
            self.suite.vars.iter().filter(|(_, var)| var.secret || (var.per_tenant && var.is_required()));
        let credentials: Vec<_> = credentials.map(|(name, _)| self.suite.var_name(tenant, name)).collect();
        self.secrets.masked(diagnose(&self.connection, request, &outcome, &credentials))
    }
}
