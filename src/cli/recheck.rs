//! `recheck`: replays a stored run's keys, and counts its payouts again.

use std::path::PathBuf;

use super::Failure;
use super::cases::{CheckArgs, SelectionArgs};
use super::output::OutputArgs;
use super::rerun::Rerun;
use super::run::show;
use super::signals::{interrupted, runtime};
use super::target::TargetArgs;
use crate::model::Exit;
use crate::runner::Recheck;
use crate::suite::Missing;

pub const EXAMPLES: &str = "\
Examples:
  retrysafe run --target staging --no-cleanup               today
  retrysafe recheck reports/report.json --target staging    tomorrow, or after the next deploy

It finds keys that expire, records that are deleted, and second payouts that come after --watch has ended.";

#[derive(clap::Args)]
pub struct RecheckArgs {
    /// The report.json of an earlier run
    #[arg(value_name = "REPORT.json")]
    report: PathBuf,
    /// Continue even if the target or the suite differs from the earlier run's
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    checks: CheckArgs,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn recheck(args: &RecheckArgs) -> Result<Exit, Failure> {
    let (mut output, stored) = args.output.open_to_recheck(&args.report, false)?;
    let setup = args.target.setup().map_err(Failure::usage)?;
    output.default_baseline(setup.settings.baseline.as_deref())?;
    let prepare = || {
        anyhow::ensure!(
            args.selection.shard.is_none(),
            "recheck takes no --shard; recheck each shard's own report"
        );
        let (target, suite) = (setup.target()?, setup.suite(Missing::Pretend)?);
        let mut options = args.checks.options(&args.selection, &setup.settings);
        let rerun = Rerun::of("recheck").word(&args.report.display().to_string()).switch("force", args.force);
        options.rerun = rerun.target(&args.target, &suite).checks(&args.checks).0;
        let pace = target.pace(&suite);
        anyhow::Ok((Recheck::new(suite, &target, options, stored, args.force)?, pace))
    };
    let (recheck, pace) = prepare().map_err(Failure::usage)?;
    let progress = output.progress(recheck.cases(), recheck.cost.requests, pace.map(u32::from));
    let mut report = runtime()?.block_on(async { recheck.run(interrupted(), show(progress)).await });
    output.finish(&mut report)
}
