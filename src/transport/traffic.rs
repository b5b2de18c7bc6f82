//! Knows when the server has none of our requests to work on. A queue of them would blur a race or hide a hang-up.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A server that has never answered this fast is seldom idle during a run, and slow enough for a queue not to matter.
const QUICK: Duration = Duration::from_millis(30);

/// Long enough for the requests with which all cases begin at once.
const LONGEST_WAIT: Duration = Duration::from_millis(300);

#[derive(Default)]
pub struct Traffic {
    in_flight: AtomicUsize,
    is_quick: AtomicBool,
}

/// A request that counts as in flight until this is dropped.
pub struct InFlight<'a> {
    traffic: &'a Traffic,
    since: Instant,
}

impl Traffic {
    pub fn start_request(&self) -> InFlight<'_> {
        self.in_flight.fetch_add(1, Relaxed);
        InFlight { traffic: self, since: Instant::now() }
    }

    pub async fn wait_until_idle(&self) {
        let began = Instant::now();
        while self.in_flight.load(Relaxed) > 0
            && self.is_quick.load(Relaxed)
            && began.elapsed() < LONGEST_WAIT
        {
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
}

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.traffic.in_flight.fetch_sub(1, Relaxed);
        self.traffic.is_quick.fetch_or(self.since.elapsed() < QUICK, Relaxed);
    }
}
