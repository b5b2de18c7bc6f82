//! What to run, and how.

use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::time::Duration;

use rust_decimal::Decimal;

use super::Selection;
use crate::backend::Setup;
use crate::model::{Profile, Shard, Source, Terms, Topic, Waits};
use crate::rules::failures::Reach;
use crate::suite::Resource;

/// Enough for every case of a built-in suite to overlap its waits with the others'.
const UNPACED_CONCURRENCY: usize = 64;

/// Under a pace, more cases at once only stretch each one, until its quotes expire.
const PACED_CONCURRENCY: usize = 6;

#[derive(Clone, Debug)]
pub struct Options {
    pub profile: Profile,
    pub selection: Selection,
    pub shard: Option<Shard>,
    pub seed: u64,
    pub repeat: NonZeroU64,
    pub concurrency: Option<NonZeroUsize>,
    /// The wait within a case, before its later retries and reads.
    pub settle: Duration,
    /// As it was given; `watch()` is what holds.
    pub watch: Duration,
    /// The shell command that counts effects.
    pub count: Option<String>,
    /// The backend to start, and the dependencies to relay.
    pub backend: Option<Setup>,
    pub race_width: Option<usize>,
    pub race_rounds: Option<usize>,
    pub max_requests: Option<u64>,
    pub max_spend: Option<Decimal>,
    pub strict: bool,
    pub no_skips: bool,
    pub cleanup: bool,
    /// The command that, with `--exact` and a case's name after it, runs that case again.
    pub rerun: String,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            profile: Profile::default(),
            selection: Selection::default(),
            shard: None,
            seed: rand::random::<u32>().into(),
            repeat: NonZeroU64::MIN,
            concurrency: None,
            settle: Duration::from_millis(Waits::DEFAULT.settle_ms),
            watch: Duration::from_millis(Waits::DEFAULT.watch_ms),
            count: None,
            backend: None,
            race_width: None,
            race_rounds: None,
            max_requests: None,
            max_spend: None,
            strict: false,
            no_skips: false,
            cleanup: true,
            rerun: "retrysafe run".to_owned(),
        }
    }
}

impl Options {
    /// How long after the last retry effects are counted, and how far reads may trail.
    pub fn watch(&self) -> Duration {
        self.watch.max(self.settle)
    }

    /// The sources that are one number for the whole run.
    pub fn counters(&self) -> Vec<Source> {
        let provider = self.backend.iter().filter(|backend| backend.has_provider()).map(|_| Source::Provider);
        self.count.iter().map(|_| Source::Command).chain(provider).collect()
    }

    pub fn reach(&self) -> Reach {
        let reach = |backend: &Setup| Reach {
            can_kill: backend.is_started(),
            has_relays: !backend.dependencies.is_empty(),
        };
        self.backend.as_ref().map(reach).unwrap_or_default()
    }

    pub fn cases_at_once(&self, pace: Option<NonZeroU32>) -> usize {
        let by_default = if pace.is_some() { PACED_CONCURRENCY } else { UNPACED_CONCURRENCY };
        self.concurrency.map_or(by_default, NonZeroUsize::get)
    }

    /// What a case of the resource is judged by.
    pub fn terms(&self, resource: &Resource, checks: Vec<Topic>, sources: Vec<Source>) -> Terms {
        let [settle_ms, watch_ms] = [self.settle, self.watch()].map(|time| time.as_millis() as u64);
        Terms { sources, settle_ms, watch_ms, ..resource.terms(checks) }
    }
}
