//! Releases a burst for a case, and decides whether it was a race or has to be done again.

use std::time::Duration;

use super::play::Play;
use super::session::Reply;
use crate::client::Stop;
use crate::model::{Purpose, Request, Tenant};
use crate::rules::Race;
use crate::transport::Release;

/// Bursts that were no race are redone this often in one case. Throttling spoils them, and passes.
const MOST_REDONE: usize = 8;

/// A simultaneous burst this loose was interrupted on our side. It counts, but is redone while the run has bursts to spare.
const LOOSE_US: u64 = 1000;

/// About one round trip to a store, which is how long the stages of a quick handler last.
const SMALLEST_GAP: Duration = Duration::from_millis(1);

impl Play<'_> {
    /// Returns the replies, and whether the burst should be done again on a new record.
    pub async fn burst(
        &mut self,
        tenant: Tenant,
        copies: Vec<(Purpose, Request)>,
        race: Race,
    ) -> Result<(Vec<Reply>, bool), Stop> {
        let client = &self.session.client;
        let (purposes, mut requests): (Vec<_>, Vec<_>) = copies.into_iter().unzip();
        // The first round is as tight as a timer allows. Later ones spread over the time that an answer takes.
        let usual = self.create_times().min().unwrap_or_default();
        let gap = |round: usize| match round {
            0 => SMALLEST_GAP,
            _ => (usual.mul_f32(1.0 - 0.5_f32.powi(round as i32) / 2.0) / race.width as u32)
                .max(SMALLEST_GAP * 3),
        };
        let first_contact = client.first_contact().await;
        client.admit(requests.len()).await?;
        for request in &mut requests {
            client.authorize(tenant, request).await?;
        }
        let known = self.session.release.get();
        let mut released =
            client.transport.burst(&requests, Release { stagger: race.stagger.map(gap), ..known }).await;
        let mut learnt = self.session.release.get();
        let is_answered = released.sent.iter().any(|sent| sent.outcome.answer().is_some());
        if released.was_ignored && is_answered {
            learnt.expects_continue = false;
        } else if !released.burst.counts && is_answered {
            learnt.holds_head = true;
        }
        self.session.release.set(learnt);

        let (mut replies, mut observed) = (Vec::new(), Ok(()));
        for ((purpose, request), sent) in purposes.into_iter().zip(requests).zip(released.sent) {
            observed = observed.and(client.observe(&sent.outcome));
            let log = &mut self.history.exchanges;
            replies.push(self.session.log(log, purpose, Some(self.resource), request, sent));
            if let Some(logged) = log.last_mut() {
                logged.burst = Some(self.history.bursts.len());
            }
        }
        if replies.iter().any(|reply| reply.id.is_some()) {
            client.mark_reachable();
        }
        drop(first_contact);

        let answered = replies.iter().filter(|reply| reply.status != 0).count();
        let burst = &mut released.burst;
        burst.counts &= answered >= 2 && replies.iter().any(Reply::succeeded);
        let is_weak = answered < replies.len() || (!burst.staggered && burst.spread_us > LOOSE_US);
        let spare = &self.session.spare_bursts;
        let is_redone =
            if burst.counts { is_weak && spare.get() > 0 } else { self.bursts_redone < MOST_REDONE };
        spare.set(spare.get() - usize::from(is_redone && burst.counts));
        self.bursts_redone += usize::from(is_redone);
        self.history.bursts.push(released.burst);
        observed.map(|()| (replies, is_redone))
    }
}
