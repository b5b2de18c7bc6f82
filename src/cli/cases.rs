//! The flags that say which cases to run, and how hard.

use std::num::{NonZeroU64, NonZeroUsize};
use std::time::Duration;

use clap::builder::RangedU64ValueParser;
use rust_decimal::Decimal;

use super::settings::Settings;
use super::values::{parse_amount, parse_duration, parse_shard};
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
    /// How much to check [default: standard]
    #[arg(long, value_enum, env = "RETRYSAFE_PROFILE")]
    pub profile: Option<Profile>,
    /// Generate the same data again; keys and identities are always fresh [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Run each case this many times, and report it as one
    #[arg(long, value_name = "N")]
    pub repeat: Option<NonZeroU64>,
    /// Cases at once [default: 64; 6 under a pace]
    #[arg(long, value_name = "N")]
    pub concurrency: Option<NonZeroUsize>,
    /// The wait within a case, before its later retries and reads [default: 1s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub settle: Option<Duration>,
    /// How long after the last retry payouts are counted again, and how far reads may trail [default: 30s; 2s in demo]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, env = "RETRYSAFE_WATCH")]
    pub watch: Option<Duration>,
    /// A shell command that prints one number, which each real effect raises: rows, e-mails, calls
    #[arg(long, value_name = "COMMAND")]
    pub count: Option<String>,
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
    #[arg(long, value_name = "AMOUNT", value_parser = parse_amount)]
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
            profile: self.profile.or(settings.profile).unwrap_or_default(),
            selection: Selection {
                filters: selection.filters.clone(),
                skips: if selection.skip.is_empty() {
                    settings.skip.to_vec()
                } else {
                    selection.skip.clone()
                },
                exact: selection.exact,
            },
            shard: selection.shard,
            seed: self.seed.unwrap_or(by_default.seed),
            repeat: self.repeat.unwrap_or(by_default.repeat),
            concurrency: self.concurrency,
            settle: self.settle.or(settings.settle).unwrap_or(by_default.settle),
            watch: self.watch.or(settings.watch).unwrap_or(by_default.watch),
            count: self.count.clone().or(settings.count.clone()),
            race_width: self.race_width,
            race_rounds: self.race_rounds,
            max_requests: self.max_requests,
            max_spend: self.max_spend,
            strict: self.strict,
            no_skips: self.no_skips || settings.no_skips,
            cleanup: !self.no_cleanup,
            ..by_default
        }
    }
}
