//! `retrysafe report`: stored runs merged, compared and rendered again.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::anyhow;

use super::Failure;
use super::output::OutputArgs;
use crate::model::{Exit, Report};
use crate::report::closing::is_closing;
use crate::report::{merge, stored};

const EXAMPLES: &str = "\
Examples:
  retrysafe report shards/*/report.json --out merged       Merge the shards of a CI matrix
  retrysafe report new/report.json --compare old/report.json
  retrysafe report reports/report.json --har               Add a format to a finished run
  retrysafe report reports/report.json --write-baseline known.toml

It exits as the run would have, and with 3 if a shard or a planned case is missing.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The report.json of each run or shard
    #[arg(required = true, value_name = "FILE.json")]
    files: Vec<PathBuf>,
    /// Show which verdicts, and which kinds of failure, have changed since this earlier report.json
    #[arg(long, value_name = "FILE.json")]
    compare: Option<PathBuf>,
    /// Keep only the cases whose names contain this text; may be given more than once
    #[arg(long, value_name = "FILTER")]
    only: Vec<String>,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let folder = args.output.claim_folder(false)?;
    // The folder's stored run stays until every input has been read, so that a typing mistake loses nothing.
    folder.clear_rendered().map_err(Failure::tool)?;
    let reports = args.files.iter().map(|file| Ok((file.display().to_string(), stored::read(file)?)));
    let (mut report, mut remarks) =
        reports.collect::<anyhow::Result<_>>().and_then(merge).map_err(Failure::usage)?;
    let mut earlier = args.compare.as_deref().map(stored::read).transpose().map_err(Failure::usage)?;
    if !args.only.is_empty() {
        for report in [&mut report].into_iter().chain(&mut earlier) {
            keep_only(report, &args.only);
        }
        if report.cases.is_empty() {
            return Err(Failure::usage(anyhow!("no stored case matches --only {}", args.only.join(" or "))));
        }
    }

    let output = args.output.open_in(folder)?;
    let folder = &output.folder;
    let is_in_place = args.only.is_empty() && args.files.iter().all(|file| folder.holds(file));
    if !is_in_place && args.files.iter().chain(&args.compare).any(|file| folder.holds(file)) {
        let aside = folder.set_aside().map_err(Failure::tool)?;
        remarks.push(format!("The report.json that was read from this folder is now {}.", aside.display()));
    }
    if !is_in_place {
        folder.clear().map_err(Failure::tool)?;
    }
    output.finish_with(&mut report, earlier.as_ref(), remarks)
}

/// A resource's closing case stays with its other cases, since any of them may be its cause.
fn keep_only(report: &mut Report, filters: &[String]) {
    let matches = |name: &str| filters.iter().any(|filter| name.contains(filter));
    let selected = report.cases.iter().filter(|case| matches(&case.name));
    let resources: HashSet<_> = selected.map(|case| case.resource.clone()).collect();
    report
        .cases
        .retain(|case| matches(&case.name) || (is_closing(&case.name) && resources.contains(&case.resource)));
    report.run.planned.retain(|name| matches(name));
    report.run.filters.extend(filters.iter().cloned());
}
