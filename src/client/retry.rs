//! Sends one request until the application answers it, as a careful client would, and knows when to give up.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::sync::MutexGuard;

use super::{Client, Stop, diagnose};
use crate::model::{Outcome, Request, Tenant};
use crate::transport::{Sent, retry_after};

/// With the pauses doubling from the first, a gateway gets about three seconds to recover.
const TRIES: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_millis(25);

/// Each of these costs the whole time limit.
const TIMEOUTS: u32 = 2;

/// Requests given up without any answer, after which the server is taken to be down.
const MOST_UNANSWERED: u64 = 4;

/// A request, and what its answer may tell us about the whole run.
pub struct Errand {
    pub request: Request,
    pub tenant: Tenant,
    pub new_connection: bool,
    /// A 404 would mean a wrong base URL, not a missing record or an optional route.
    pub must_exist: bool,
}

impl Errand {
    pub fn new(tenant: Tenant, request: Request) -> Self {
        Self { request, tenant, new_connection: false, must_exist: false }
    }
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

    /// Returns the request as sent and the application's answer. `failed` gets every other try, so that none is lost.
    pub async fn send(
        &self,
        errand: Errand,
        mut failed: impl FnMut(Request, Sent),
    ) -> Result<(Request, Sent), Stop> {
        let first_contact = self.first_contact().await;
        let Errand { mut request, tenant, mut new_connection, must_exist } = errand;
        let (mut tries, mut timeouts, mut may_renew) = (0, 0, true);
        let mut throttled_since = None;
        loop {
            self.admit(1).await?;
            self.authorize(tenant, &mut request).await?;
            let sent = self.transport.send(&request, new_connection).await;
            let observed = self.observe(&sent.outcome);
            let answer = sent.outcome.answer();
            let explain = || self.explain(tenant, &request, &sent.outcome);

            if let Some(answer) = answer.filter(|answer| answer.is_from_application()) {
                let is_astray = matches!(answer.status, 300..400 | 403..=405)
                    || (answer.status < 300 && answer.is_page());
                if first_contact.is_none() || !is_astray {
                    self.mark_reachable();
                } else if must_exist {
                    let stop = self.give_up(tenant, explain(), true);
                    failed(request, sent);
                    return Err(stop);
                }
                return Ok((request, sent));
            }

            let stop = match answer {
                _ if observed.is_err() => observed.err(),
                Some(answer) if answer.status == 429 => {
                    let waited = throttled_since.get_or_insert_with(Instant::now).elapsed();
                    let in_all = waited + retry_after(answer).unwrap_or_default();
                    (in_all > self.longest_wait().mul_f32(1.2)).then(|| self.halt(explain()))
                }
                Some(answer) if answer.is_denied() => {
                    let renewed = matches!(answer.status, 401 | 403)
                        && std::mem::take(&mut may_renew)
                        && self.drop_token(tenant, &request).await;
                    (!renewed).then(|| self.give_up(tenant, explain(), true))
                }
                _ => {
                    tries += 1;
                    timeouts += u32::from(
                        sent.ended - sent.at >= self.timeout().mul_f32(0.9).min(Duration::from_secs(5)),
                    );
                    // Nothing has ever been there, so waiting for it to come back is no use.
                    let is_dead = first_contact.is_some()
                        && matches!(sent.outcome, Outcome::NotSent { .. })
                        && (tries > 1 || timeouts > 0);
                    (is_dead || tries >= TRIES || timeouts >= TIMEOUTS).then(|| {
                        let is_down =
                            answer.is_none() && self.unanswered.fetch_add(1, Relaxed) + 1 >= MOST_UNANSWERED;
                        self.give_up(tenant, explain(), is_down || first_contact.is_some())
                    })
                }
            };
            // A pool may hold more connections that the server has closed.
            new_connection |= answer.is_none();
            failed(request.clone(), sent);
            match stop {
                Some(stop) => return Err(stop),
                None => self.sleep(FIRST_PAUSE * 2_u32.pow(tries.saturating_sub(1))).await?,
            }
        }
    }

    /// Sends a request that undoes a record, and says whether it did. Its failure is no evidence, so none is kept.
    pub async fn undo_old(&self, tenant: Tenant, request: Request) -> bool {
        let sent = self.send(Errand::new(tenant, request), |_, _| {}).await;
        sent.is_ok_and(|(_, sent)| sent.outcome.answer().is_some_and(|answer| answer.status < 300))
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
