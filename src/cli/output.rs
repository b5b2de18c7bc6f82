//! The flags that say where results go, and the steps from a finished run to its exit code.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Failure;
use crate::model::{Exit, Report};
use crate::report::{Baseline, Console, Folder, Overview, Progress, Verbosity, shorten};

#[derive(clap::Args, Clone, Debug)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// The folder for the reports, made if absent
    #[arg(long, value_name = "DIR", default_value = "reports")]
    pub out: PathBuf,
    /// Accept the known failures that this TOML file names
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Add this run's failures to a baseline file, and drop the entries that now pass
    #[arg(long, value_name = "FILE")]
    pub write_baseline: Option<PathBuf>,
    /// Also write report.har, which browsers and proxies can open
    #[arg(long)]
    pub har: bool,
    /// Print only what went wrong, and the verdict
    #[arg(short, long, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Print every case with all its exchanges
    #[arg(short, long)]
    pub verbose: bool,
    /// When to use colour; `auto` means on a terminal, unless NO_COLOR is set
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    pub color: clap::ColorChoice,
}

pub struct Output {
    folder: Folder,
    verbosity: Verbosity,
    baseline: Option<Baseline>,
    baseline_to_write: Option<(PathBuf, Baseline)>,
}

impl OutputArgs {
    /// To be called before anything is sent, so that a run is not spent on results that cannot be kept.
    pub fn open(&self) -> Result<Output, Failure> {
        match self.color {
            clap::ColorChoice::Auto => {}
            clap::ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
            clap::ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
        }
        let folder = Folder::prepare(&self.out).map_err(Failure::tool)?;
        let baseline = self.baseline.as_deref().map(Baseline::read).transpose().map_err(Failure::usage)?;
        let baseline_to_write = self.write_baseline.as_ref().map(|path| {
            let so_far = if path.exists() { Baseline::read(path) } else { Ok(Baseline::default()) };
            so_far.map(|so_far| (path.clone(), so_far)).map_err(Failure::usage)
        });
        let verbosity = match (self.quiet, self.verbose) {
            (true, _) => Verbosity::Quiet,
            (_, true) => Verbosity::Verbose,
            _ => Verbosity::Normal,
        };
        Ok(Output { folder, verbosity, baseline, baseline_to_write: baseline_to_write.transpose()? })
    }
}

impl Output {
    pub fn folder(&self) -> &Path {
        &self.folder.path
    }

    pub fn progress(&self, cases: usize, planned_requests: u64, per_minute: Option<u32>) -> Progress {
        Progress::new(self.verbosity, cases, planned_requests, per_minute)
    }

    /// Applies the baseline, cuts long bodies, writes every format, and prints the failures and the summary.
    pub fn finish(&self, report: &mut Report) -> Result<Exit, Failure> {
        shorten(report);
        if let Some(baseline) = &self.baseline {
            baseline.apply(report, TimeZone::UTC.to_datetime(Timestamp::now()).date());
        }
        let mut overview = Overview::new(report, None);
        let strays = self.baseline.iter().flat_map(|baseline| baseline.strays(report));
        overview
            .remarks
            .extend(strays.map(|name| format!("The baseline names {name}, which is not a case here.")));
        let written = self.folder.write(&overview).and_then(|()| {
            self.baseline_to_write.iter().try_for_each(|(path, so_far)| so_far.write_updated(report, path))
        });
        // Printed even if a file could not be written: it may be all that is left of the run.
        Console { overview: &overview, folder: &self.folder, verbosity: self.verbosity }.print();
        written.map_err(Failure::tool)?;
        Ok(report.exit())
    }
}
