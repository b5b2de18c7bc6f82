//! The flags that say where results go, and the steps from a finished run to its exit code.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::Failure;
use crate::model::{Exit, Report, Run};
use crate::report::{
    Baseline, CERTIFICATE, CERTIFICATE_PAGE, Console, Extras, Folder, Overview, Progress, Verbosity,
    append_summary, original_beside, shorten, stored,
};

const DEFAULT_FOLDER: &str = "reports";

#[derive(clap::Args, Clone, Debug)]
pub struct OutputArgs {
    /// The folder for the reports, made if absent
    #[arg(help_heading = "Output", long, value_name = "DIR", default_value = DEFAULT_FOLDER)]
    pub out: PathBuf,
    /// Accept the known failures that this TOML file names
    #[arg(help_heading = "Output", long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Add this run's failures to a baseline file, and remove the entries that now pass
    #[arg(help_heading = "Output", long, value_name = "FILE")]
    pub write_baseline: Option<PathBuf>,
    /// Also write report.har, which browsers and proxies can open
    #[arg(help_heading = "Output", long)]
    pub har: bool,
    /// Print only what went wrong, and the verdict
    #[arg(help_heading = "Output", short, long, conflicts_with = "verbose")]
    pub quiet: bool,
    /// Print every case with all its requests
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
    /// The tag of the run that is being rechecked.
    rechecked_tag: Option<String>,
}

impl OutputArgs {
    /// To be called first of all, so that no error leaves an earlier result in the folder and no run is spent on
    /// results that cannot be kept. With `is_signed`, the command also writes a certificate.
    pub fn open(&self, is_signed: bool) -> Result<Output, Failure> {
        let folder = self.claim_folder(is_signed)?;
        folder.clear().map_err(Failure::tool)?;
        self.open_in(folder)
    }

    /// As `open`, and reads the run that is to be rechecked. If that is the folder's own `report.json`, it is
    /// kept as `report.original.json`, and the same path leads to it the next time.
    pub fn open_to_recheck(&self, path: &Path, is_signed: bool) -> Result<(Output, Report), Failure> {
        let folder = self.claim_folder(is_signed)?;
        let is_in_place = folder.holds(path);
        if is_in_place {
            folder.ensure_room_for_original().map_err(Failure::usage)?;
        }
        folder.clear_rendered().map_err(Failure::tool)?;
        let named = stored::read(path).map_err(Failure::usage)?;
        let kept =
            stored::read(&original_beside(path)).ok().filter(|kept| is_recheck_of(&named.run, &kept.run));
        let cleared = match (is_in_place, &kept) {
            (true, None) => folder.keep_original(),
            (true, Some(_)) => folder.clear_certificate(),
            (false, _) => folder.clear(),
        };
        cleared.map_err(Failure::tool)?;
        let original = kept.unwrap_or(named);
        let output = Output { rechecked_tag: Some(original.run.tag.clone()), ..self.open_in(folder)? };
        Ok((output, original))
    }

    /// Locks the folder and checks that nobody else's file is in the way.
    pub(super) fn claim_folder(&self, is_signed: bool) -> Result<Folder, Failure> {
        let extras = Extras { har: self.har, certificate: is_signed };
        let folder = Folder::open(&self.out, extras).map_err(Failure::tool)?;
        folder.lock().map_err(Failure::usage)?;
        if let Err(error) = folder.ensure_room() {
            // CI would publish an earlier result as this one's. Its report.json stays, so nothing is lost.
            folder.clear_rendered().map_err(Failure::tool)?;
            return Err(Failure::usage(error));
        }
        Ok(folder)
    }

    /// Reads the baselines, and leaves the folder's files alone.
    pub(super) fn open_in(&self, folder: Folder) -> Result<Output, Failure> {
        match self.color {
            clap::ColorChoice::Auto => {}
            clap::ColorChoice::Always => anstream::ColorChoice::Always.write_global(),
            clap::ColorChoice::Never => anstream::ColorChoice::Never.write_global(),
        }
        let baseline = self.baseline.as_deref().map(Baseline::read).transpose().map_err(Failure::usage)?;
        let baseline_to_write = match &self.write_baseline {
            Some(path) => Some((path.clone(), Baseline::read_to_update(path).map_err(Failure::usage)?)),
            None => None,
        };
        let verbosity = match (self.quiet, self.verbose) {
            (true, _) => Verbosity::Quiet,
            (_, true) => Verbosity::Verbose,
            _ => Verbosity::Normal,
        };
        Ok(Output { folder, verbosity, baseline, baseline_to_write, rechecked_tag: None })
    }
}

/// A recheck makes no names of its own, so its report has the tag of the run that it repeats.
fn is_recheck_of(run: &Run, original: &Run) -> bool {
    !original.tag.is_empty() && run.tag == original.tag && run.started > original.started
}

/// Removes the earlier result from the folder of a command line that could not be parsed, so that CI cannot publish it.
pub fn clear_after_bad_flags(arguments: &[OsString]) {
    let Some((command, flags)) = arguments.split_first() else { return };
    let reads_stored_runs = match command.to_str() {
        Some("run" | "demo" | "certify") => false,
        Some("report" | "recheck") => true,
        _ => return,
    };
    let Some(path) = named_folder(flags).filter(|path| path.is_dir()) else { return };
    let Ok(folder) = Folder::open(&path, Extras::default()) else { return };
    if folder.lock().is_ok() {
        // The bad flag is the error to report.
        let _ = if reads_stored_runs { folder.clear_rendered() } else { folder.clear() };
    }
}

/// The value of `--out`. The parser cannot give it, since it stops at the first mistake.
fn named_folder(flags: &[OsString]) -> Option<PathBuf> {
    let mut flags = flags.iter().take_while(|flag| *flag != "--");
    while let Some(flag) = flags.next() {
        if flag == "--out" {
            return flags.next().map(PathBuf::from);
        }
        if let Some(path) = flag.to_string_lossy().strip_prefix("--out=") {
            return Some(path.into());
        }
    }
    Some(DEFAULT_FOLDER.into())
}

impl Output {
    /// Reads the settings file's baseline, unless `--baseline` named one.
    pub fn default_baseline(&mut self, path: Option<&Path>) -> Result<(), Failure> {
        if self.baseline.is_none() {
            self.baseline = path.map(Baseline::read).transpose().map_err(Failure::usage)?;
        }
        Ok(())
    }

    /// Writes `certificate.json` and `certificate.html`, and returns the path of the first.
    pub fn write_certificate(
        &self,
        envelope: impl FnOnce(&mut dyn Write) -> io::Result<()>,
        page: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> Result<PathBuf, Failure> {
        let path = self.folder.write(CERTIFICATE, envelope).map_err(Failure::tool)?;
        self.folder.write(CERTIFICATE_PAGE, page).map_err(Failure::tool)?;
        Ok(path)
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
        if let Some(tag) = &self.rechecked_tag {
            report.run.tag = tag.clone();
        }
        if let Some(baseline) = &self.baseline {
            baseline.apply(report, TimeZone::UTC.to_datetime(Timestamp::now()).date());
        }
        let mut overview = Overview::new(report, earlier);
        overview.remarks.extend(remarks);
        if let Some(baseline) = &self.baseline {
            overview.remarks.extend(baseline.remarks(report));
        }
        let mut updated = Ok(());
        if let Some((path, so_far)) = &self.baseline_to_write {
            updated = so_far.write_updated(report, path).map(|notices| overview.remarks.extend(notices));
        }
        let written = self.folder.write_reports(&overview).and(updated);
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

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};

    use super::*;

    const STORED: &str = include_str!("../../tests/fixtures/format-1/output/report.json");
    const SIGNED: &str = include_str!("../../tests/fixtures/format-1/output/certificate.json");

    #[test]
    fn a_recheck_in_place_finds_the_stored_run_each_night_until_a_new_run_replaces_it() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let command = OutputArgs::augment_args(clap::Command::new("recheck"));
        let matches =
            command.get_matches_from(["recheck", "--quiet", "--out", folder.path().to_str().unwrap()]);
        let args = OutputArgs::from_arg_matches(&matches).unwrap();
        std::fs::write(path("report.json"), STORED).unwrap();
        std::fs::write(path("certificate.json"), SIGNED).unwrap();
        let first = stored::read(&path("report.json")).unwrap();
        let rechecked = || args.open_to_recheck(&path("report.json"), false).unwrap();

        // A recheck that is refused writes no result.
        drop(rechecked());
        for _night in 0..2 {
            let (output, original) = rechecked();
            assert_eq!(original, first);
            let run = Run { started: Timestamp::MAX, ..Run::default() };
            let mut result = Report { run, cases: Vec::new(), ..original };
            output.finish(&mut result).unwrap();
            assert!(stored::read(&path("report.json")).unwrap().cases.is_empty());
        }
        assert_eq!(std::fs::read_to_string(path("report.original.json")).unwrap(), STORED);
        assert_eq!(std::fs::read_to_string(path("certificate.original.json")).unwrap(), SIGNED);
        assert!(!path("certificate.json").exists());

        std::fs::write(path("report.json"), STORED.replace(&first.run.tag, "rsnewer")).unwrap();
        assert_eq!(rechecked().1.run.tag, "rsnewer");
    }
}
