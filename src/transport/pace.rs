//! Keeps requests under a rate, and reads a server's request to wait.

use std::collections::VecDeque;
use std::num::NonZeroU32;
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use crate::model::Answer;

const MINUTE: Duration = Duration::from_secs(60);

/// The server counts arrivals, which are not as punctual as our permits.
const LEEWAY: Duration = Duration::from_secs(1);

/// Spaces requests evenly, and never lets more than the rate fall within one minute.
pub struct Pacer {
    per_minute: NonZeroU32,
    granted: Mutex<Granted>,
}

#[derive(Default)]
struct Granted {
    next_free: Option<Instant>,
    last_minute: VecDeque<Instant>,
}

impl Pacer {
    pub fn new(per_minute: NonZeroU32) -> Self {
        Self { per_minute, granted: Mutex::default() }
    }

    /// Waits until `permits` requests may go at the same moment.
    pub async fn take(&self, permits: usize) {
        tokio::time::sleep_until(self.reserve(permits, Instant::now()).into()).await;
    }

    fn reserve(&self, permits: usize, now: Instant) -> Instant {
        let mut granted = self.granted.lock().expect("no panic holds this lock");
        let interval = MINUTE / self.per_minute.get();
        // A burst waits for its permits beforehand, so that a server's token bucket has them too.
        let mut at = granted.next_free.map_or(now, |free| now.max(free + interval * (permits as u32 - 1)));
        while !granted.last_minute.is_empty()
            && granted.last_minute.len() + permits > self.per_minute.get() as usize
        {
            at = granted.last_minute.pop_front().map_or(at, |oldest| at.max(oldest + MINUTE + LEEWAY));
        }
        granted.last_minute.extend(std::iter::repeat_n(at, permits));
        granted.next_free = Some(at + interval);
        at
    }
}

/// `Retry-After`, in seconds or as a date. A date is measured from the server's own clock where it tells it.
pub fn retry_after(answer: &Answer) -> Option<Duration> {
    let value = answer.header("retry-after")?.trim();
    if let Ok(seconds) = value.parse::<f64>() {
        return (seconds >= 0.0).then(|| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    }
    let server_now = answer.header("date").and_then(|date| httpdate::parse_http_date(date).ok());
    let until = httpdate::parse_http_date(value).ok()?;
    Some(until.duration_since(server_now.unwrap_or_else(SystemTime::now)).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]
        #[test]
        fn no_minute_holds_more_than_the_rate(rate in 8..60u32, bursts in prop::collection::vec(1..8usize, 1..80)) {
            let (pacer, now) = (Pacer::new(rate.try_into().unwrap()), Instant::now());
            let times: Vec<_> = bursts.iter().flat_map(|&width| vec![pacer.reserve(width, now); width]).collect();
            for window in times.windows(rate as usize + 1) {
                prop_assert!(window[rate as usize] - window[0] >= MINUTE);
            }
        }
    }

    #[test]
    fn retry_after_is_read_in_both_forms() {
        let wait = |value: &str| {
            let headers = [("Retry-After", value), ("Date", "Sat, 02 Jan 2027 10:00:00 GMT")];
            retry_after(&Answer {
                headers: headers.map(|(n, v)| (n.into(), v.into())).into(),
                ..Answer::default()
            })
        };
        assert_eq!(wait("7"), Some(Duration::from_secs(7)));
        assert_eq!(wait("Sat, 02 Jan 2027 10:00:09 GMT"), Some(Duration::from_secs(9)));
        assert_eq!(wait("Sat, 02 Jan 2027 09:00:00 GMT"), Some(Duration::ZERO));
        assert_eq!(wait("1e30"), Some(Duration::MAX));
        assert_eq!(wait("soon"), None);
    }
}
