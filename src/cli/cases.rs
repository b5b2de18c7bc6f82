//! The flags that say which cases to run, and how hard.

use std::num::{NonZeroU64, NonZeroUsize};
use std::time::Duration;

use rust_decimal::Decimal;

use super::settings::Settings;
use super::values::{parse_amount, parse_duration, parse_race_rounds, parse_race_width, parse_shard};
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
    /// Leave out the cases whose names contain this. It must match a case of some profile
    #[arg(long, value_name = "FILTER")]
    pub skip: Vec<String>,
    /// Split the cases into N parts, and run part I (from 1)
    #[arg(long, value_name = "I/N", value_parser = parse_shard)]
    pub shard: Option<Shard>,
}

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Checks")]
pub struct CheckArgs {
    /// How much to check [default: standard]
    #[arg(long, value_enum, env = unless_blank("RETRYSAFE_PROFILE"))]
    pub profile: Option<Profile>,
    /// Generate the same test data again. Keys, names and e-mail addresses are always new [default: random]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// Run each case this many times, and report one result for it
    #[arg(long, value_name = "N")]
    pub repeat: Option<NonZeroU64>,
    /// How many cases run at the same time [default: 64; 6 with a rate limit]
    #[arg(long, value_name = "N")]
    pub concurrency: Option<NonZeroUsize>,
    /// How long a case waits before its later retries and reads [default: 1s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, overrides_with = "settle")]
    pub settle: Option<Duration>,
    /// How long to wait for late payouts after the last retry. A read may be out of date for this long [default: 30s; 2s in demo]
    #[arg(long, value_name = "TIME", value_parser = parse_duration, env = unless_blank("RETRYSAFE_WATCH"))]
    pub watch: Option<Duration>,
    /// A shell command that prints how many payouts, rows or e-mails exist, as one number
    #[arg(long, value_name = "COMMAND")]
    pub count: Option<String>,
    /// How many copies of a request a race sends together, up to 64 [default: 2 to 4; 6 in thorough]
    #[arg(long, value_name = "N", value_parser = parse_race_width)]
    pub race_width: Option<usize>,
    /// How many races a race case runs, up to 1000 [default: 2; 4 in thorough]
    #[arg(long, value_name = "N", value_parser = parse_race_rounds)]
    pub race_rounds: Option<usize>,
    /// Stop after this many requests; a 429 does not count [default: see `retrysafe list`]
    #[arg(long, value_name = "N")]
    pub max_requests: Option<u64>,
    /// Pay no more than this in total, not counting fees [default: see `retrysafe list`]
    #[arg(long, value_name = "AMOUNT", value_parser = parse_amount)]
    pub max_spend: Option<Decimal>,
    /// Fail on notes too. A note is a difference that the contract does not forbid
    #[arg(long)]
    pub strict: bool,
    /// Exit 3 if a case is skipped, so that a missing CI secret cannot turn checks off
    #[arg(long)]
    pub no_skips: bool,
    /// Do not cancel the run's payments or deactivate its accounts at the end
    #[arg(long)]
    pub no_cleanup: bool,
}

/// CI systems set a variable without a value to nothing, which clap would refuse as a bad value.
fn unless_blank(variable: &'static str) -> Option<&'static str> {
    let is_blank = std::env::var(variable).is_ok_and(|value| value.trim().is_empty());
    if is_blank { None } else { Some(variable) }
}

impl SelectionArgs {
    fn selection(&self, settings: &Settings) -> Selection {
        let filters = self.filters.clone();
        // A case that is asked for by its whole name, as in a failure's `rerun` line, runs whatever the file skips.
        let names_cases = self.exact && !filters.is_empty();
        if names_cases || !self.skip.is_empty() {
            Selection { filters, skips: self.skip.clone(), exact: self.exact }
        } else {
            Selection { filters, skips: settings.skip.to_vec(), exact: false }
        }
    }
}

impl CheckArgs {
    pub fn options(&self, selection: &SelectionArgs, settings: &Settings) -> Options {
        let by_default = Options::default();
        Options {
            profile: self.profile.or(settings.profile).unwrap_or_default(),
            selection: selection.selection(settings),
            shard: selection.shard,
            seed: self.seed.or(settings.seed).unwrap_or(by_default.seed),
            repeat: self.repeat.or(settings.repeat).unwrap_or(by_default.repeat),
            concurrency: self.concurrency.or(settings.concurrency),
            settle: self.settle.or(settings.settle).unwrap_or(by_default.settle),
            watch: self.watch.or(settings.watch).unwrap_or(by_default.watch),
            count: self.count.clone().or(settings.count.clone()),
            race_width: self.race_width.or(settings.race_width),
            race_rounds: self.race_rounds.or(settings.race_rounds),
            max_requests: self.max_requests.or(settings.max_requests),
            max_spend: self.max_spend.or(settings.max_spend),
            strict: self.strict || settings.strict,
            no_skips: self.no_skips || settings.no_skips,
            cleanup: !(self.no_cleanup || settings.no_cleanup),
            ..by_default
        }
    }
}
