//! The flags that say where results go, and the steps from a finished run to its exit code.

use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Failure;
use crate::model::{Exit, Report};
use crate::report::{Baseline, Console, Folder, Overview, Progress, Verbosity, append_summary, shorten};

#[derive(clap::Args, Clone, Debug)]
pub struct OutputArgs {
    /// The folder for the reports, made if absent
    #[arg(help_heading = "Output", long, value_name = "DIR", default_value = "reports")]
    pub out: PathBuf,
    /// Accept the known failures that this TOML file names
    #[arg(help_heading = "Output", long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Add this run's failures to a baseline file, and drop the entries that now pass
    #[arg(help_heading = "Output", long, value_name = "FILE")]
    pub write_baseline: Option<PathBuf>,
    /// Also write report.har, which browsers and proxies can open
    #[arg(help_heading = "Output", long)]
    pub har: bool,
    /// Print only what went wrong, and the verdict
    #[arg(help_heading = "Output", short, long, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Print every case with all its exchanges
    #[arg(help_heading = "Output", short, long)]
    pub verbose: bool,
    /// When to use colour; `auto` means on a terminal, unless NO_COLOR is set
    #[arg(help_heading = "Output", long, value_name = "WHEN", default_value = "auto")]
    pub color: clap::ColorChoice,
}

pub struct Output {
    pub(super) folder: Folder,
    verbosity: Verbosity,
    baseline: Option<Baseline>,
    baseline_to_write: Option<(PathBuf, Baseline)>,
}

impl OutputArgs {
    /// To be called before anything is sent, so that a run is not spent on results that cannot be kept.
    pub fn open(&self) -> Result<Output, Failure> {
        let folder = self.folder()?;
        folder.clear(false).map_err(Failure::tool)?;
        self.open_in(folder)
    }

    pub(super) fn folder(&self) -> Result<Folder, Failure> {
        Folder::open(&self.out, self.har).map_err(Failure::tool)
    }

    /// Reads the baselines, and leaves the folder's files alone.
    pub(super) fn open_in(&self, folder: Folder) -> Result<Output, Failure> {
        match self.color {
            clap::ColorChoice::Auto => {}
            clap::ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
            clap::ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
        }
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
        self.finish_with(report, None, Vec::new())
    }

    /// Also compares the report with an earlier one, and adds remarks to the summary.
    pub(super) fn finish_with(
        &self,
        report: &mut Report,
        earlier: Option<&Report>,
        remarks: Vec<String>,
    ) -> Result<Exit, Failure> {
        shorten(report);
        if let Some(baseline) = &self.baseline {
            baseline.apply(report, TimeZone::UTC.to_datetime(Timestamp::now()).date());
        }
        let mut overview = Overview::new(report, earlier);
        overview.remarks.extend(remarks);
        let strays = self.baseline.iter().flat_map(|baseline| baseline.strays(report));
        overview
            .remarks
            .extend(strays.map(|name| format!("The baseline names {name}, which is not a case here.")));
        let written = self.folder.write(&overview).and_then(|()| {
            self.baseline_to_write.iter().try_for_each(|(path, so_far)| so_far.write_updated(report, path))
        });
        if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) {
            // A container often has the variable but not the file, which is no reason to stop a release.
            let trouble = append_summary(&overview, path.as_ref()).err();
            overview
                .remarks
                .extend(trouble.map(|error| format!("Cannot append to GITHUB_STEP_SUMMARY: {error}")));
        }
        // Printed even if a file could not be written: it may be all that is left of the run.
        Console { overview: &overview, folder: &self.folder, verbosity: self.verbosity }.print();
        written.map_err(Failure::tool)?;
        Ok(report.exit())
    }
}
