//! The flags that say which cases to run, and how hard.

use std::num::{NonZeroU64, NonZeroUsize};
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use rust_decimal::Decimal;

use super::settings::Settings;
use super::values::{parse_duration, parse_shard};
use crate::model::{Profile, Shard};
use crate::runner::{Options, Selection};

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Cases")]
pub struct SelectionArgs {
    /// Run only the cases whose names contain one of these
    #[arg(value_name = "FILTER")]
    pub filters: Vec<String>,
    /// Match whole names, in filters and in --skip
    #[arg(long)]
    pub exact: bool,
    /// Leave out the cases whose names contain this
    #[arg(long, value_name = "FILTER")]
    pub skip: Vec<String>,
    /// This runner's share of the cases, counted from 1
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    pub shard: Option<Shard>,
}

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Checks")]
pub struct CheckArgs {
    /// How much to check
    #[arg(long, value_enum, default_value_t, env = "RETRYSAFE_PROFILE")]
    pub profile: Profile,
    /// Generate the same data again; keys and identities are always fresh [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Run each case this many times, and report it as one
    #[arg(long, value_name = "N")]
    pub repeat: Option<NonZeroU64>,
    /// Cases at once [default: 64; 6 under a pace]
    #[arg(long, value_name = "N")]
    pub concurrency: Option<NonZeroUsize>,
    /// How long late effects and trailing reads get, and how late the late replay comes [default: 1s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub settle: Option<Duration>,
    /// How long after the last retry payouts are counted again, and how far reads may trail [default: 30s; 2s in demo]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub watch: Option<Duration>,
    /// Duplicates in a burst, up to 64 [default: 2 to 4; 6 in thorough]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(2..=64))]
    pub race_width: Option<usize>,
    /// Bursts in a case, up to 1000 [default: 2; 4 in thorough]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1000))]
    pub race_rounds: Option<usize>,
    /// Stop after this many requests; a 429 does not count [default: the plan, with headroom]
    #[arg(long, value_name = "N")]
    pub max_requests: Option<u64>,
    /// Pay no more than this, fees aside [default: the plan, with headroom]
    #[arg(long, value_name = "AMOUNT")]
    pub max_spend: Option<Decimal>,
    /// Fail on notes too: differences on points that the contract leaves open
    #[arg(long)]
    pub strict: bool,
    /// Exit 3 if a case is skipped, so that a lost secret cannot shrink a gate
    #[arg(long)]
    pub no_skips: bool,
    /// Leave what the run made as it is, instead of cancelling and deactivating it
    #[arg(long)]
    pub no_cleanup: bool,
}

impl CheckArgs {
    pub fn options(&self, selection: &SelectionArgs, settings: &Settings) -> Options {
        let by_default = Options::default();
        Options {
            profile: self.profile,
            selection: Selection {
                filters: selection.filters.clone(),
                skips: selection.skip.clone(),
                exact: selection.exact,
            },
            shard: selection.shard,
            seed: self.seed.unwrap_or(by_default.seed),
            repeat: self.repeat.unwrap_or(by_default.repeat),
            concurrency: self.concurrency,
            settle: self.settle.or(settings.settle).unwrap_or(by_default.settle),
            race_width: self.race_width,
            race_rounds: self.race_rounds,
            max_requests: self.max_requests,
            max_spend: self.max_spend,
            strict: self.strict,
            no_skips: self.no_skips,
            cleanup: !self.no_cleanup,
            ..by_default
        }
    }
}
