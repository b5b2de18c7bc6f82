//! How late the late things are: reads that trail a write, and work that is done after the answer.

use std::sync::Arc;

use super::Variation;
use super::api::Api;
use super::clock::{self, MILLISECOND, Micros};
use super::store::Store;

/// Over half of the default settle time, so that one early look is not enough, and safely under all of it.
const TRAIL: Micros = 600 * MILLISECOND;

impl Api {
    /// The longest that a correct server keeps anything back.
    pub fn lag(&self) -> Micros {
        // A longer lag is as good as endless, and must not overflow.
        self.options.lag.as_micros().min(clock::DAY as u128) as Micros
    }

    /// When a late fault strikes: after everything lawful has shown.
    pub fn fault_delay(&self) -> Micros {
        self.lag() + self.lag() / 4
    }

    /// When a background job runs: soon enough to show within `fault_delay`, even on a read that lags.
    pub fn job_delay(&self) -> Micros {
        self.lag() / 4
    }

    /// The moment whose state a read shows. Delays overlap and never add up, so that all variations together
    /// are no later than the slowest.
    pub fn horizon(&self, trailing: Variation) -> Micros {
        self.replica_horizon().min(clock::now() - self.trail(trailing))
    }

    /// The same for a read that shows payments: a total or a list.
    pub fn payment_horizon(&self, trailing: Variation) -> Micros {
        self.wallet_horizon().min(clock::now() - self.trail(trailing))
    }

    pub fn wallet_horizon(&self) -> Micros {
        self.replica_horizon().min(clock::now() - self.lag_under(Variation::LatePayouts))
    }

    /// How long a cancel waits, so that it takes the lag and no more to reach every read of the total.
    pub fn cancel_delay(&self) -> Micros {
        let totals_trail = self
            .trail(Variation::TrailingTotals)
            .max(self.lag_under(Variation::LatePayouts))
            .max(self.lag_under(Variation::FlappingReplicas));
        (self.lag_under(Variation::LateCancels) - totals_trail).max(0)
    }

    pub fn lag_under(&self, variation: Variation) -> Micros {
        if self.varies(variation) { self.lag() } else { 0 }
    }

    fn trail(&self, trailing: Variation) -> Micros {
        if self.varies(trailing) { TRAIL } else { 0 }
    }

    fn replica_horizon(&self) -> Micros {
        // By chance and not in turn, which a client's rhythm could lock onto.
        let is_stale = self.varies(Variation::FlappingReplicas) && rand::random();
        clock::now() - if is_stale { self.lag() } else { 0 }
    }

    /// Does `work` in the background, after `delay`.
    pub fn later(
        self: &Arc<Self>,
        delay: Micros,
        work: impl FnOnce(&Api, &Store) -> rusqlite::Result<()> + Send + 'static,
    ) {
        let api = self.clone();
        tokio::spawn(async move {
            clock::pause(delay).await;
            work(&api, &api.store())
        });
    }
}
