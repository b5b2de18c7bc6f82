//! Time that never runs backwards, and pauses finer than tokio's timer.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use jiff::Timestamp;

/// Microseconds since the Unix epoch, or between two such moments.
pub type Micros = i64;

pub const MILLISECOND: Micros = 1_000;
pub const DAY: Micros = 86_400_000 * MILLISECOND;

/// The ledger and the lists are ordered by this, so a step of the system clock must not move it.
pub fn now() -> Micros {
    static START: LazyLock<(Instant, Micros)> =
        LazyLock::new(|| (Instant::now(), Timestamp::now().as_microsecond()));
    START.1 + START.0.elapsed().as_micros() as Micros
}

pub async fn pause(length: Micros) {
    /// Tokio rounds a deadline up to a millisecond and may wake a further one late.
    const TIMER_ERROR: Micros = 2 * MILLISECOND;
    let end = now() + length;
    let until = |moment: Micros| Duration::from_micros((moment - now()).max(0) as u64);
    if length > TIMER_ERROR {
        tokio::time::sleep(until(end - TIMER_ERROR)).await;
    }
    if length >= MILLISECOND {
        // Fails only when the runtime is stopping.
        let _ = tokio::task::spawn_blocking(move || std::thread::sleep(until(end))).await;
    }
    // Waking a thread can take longer than a short pause lasts.
    while now() < end {
        tokio::task::yield_now().await;
    }
}
