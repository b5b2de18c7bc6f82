//! `run` and `demo`: check a server, or the embedded sandbox.

use std::time::Duration;

use super::Failure;
use super::cases::{CheckArgs, SelectionArgs};
use super::keygen::SignArgs;
use super::output::{Output, OutputArgs};
use super::rerun::Rerun;
use super::sandbox::BehaviourArgs;
use super::signals::{interrupted, runtime};
use super::target::{Setup, TargetArgs};
use crate::model::{Exit, Profile, Run};
use crate::report::Progress;
use crate::runner::{Event, Options, Runner};
use crate::sandbox::Sandbox;
use crate::suite::Missing;

/// So that a thorough demo does not sit through the usual two minutes.
const BRIEF_QUOTE_LIFETIME: Duration = Duration::from_secs(5);

/// The sandbox is never later than this, unless it is told to be.
const DEMO_WATCH: Duration = Duration::from_secs(2);

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    checks: CheckArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    sign: SignArgs,
}

#[derive(clap::Args)]
pub struct DemoArgs {
    #[command(flatten)]
    behaviour: BehaviourArgs,
    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: &RunArgs) -> Result<Exit, Failure> {
    let mut output = args.output.open(args.sign.is_given())?;
    let setup = args.target.setup().map_err(Failure::usage)?;
    output.default_baseline(setup.settings.baseline.as_deref())?;
    check(args, &setup, Rerun::of("run"), &output)
}

pub fn demo(DemoArgs { behaviour, run: args }: &DemoArgs) -> Result<Exit, Failure> {
    let output = args.output.open(args.sign.is_given())?;
    let mut options = behaviour.options();
    if args.checks.profile == Some(Profile::Thorough) && behaviour.quote_lifetime.is_none() {
        options.quote_lifetime = BRIEF_QUOTE_LIFETIME;
    }
    let sandbox = Sandbox::start(options).map_err(Failure::tool)?;
    check(
        args,
        &args.target.setup_for(&sandbox).map_err(Failure::usage)?,
        behaviour.rerun(Rerun::of("demo")),
        &output,
    )
}

fn check(args: &RunArgs, setup: &Setup, rerun: Rerun, output: &Output) -> Result<Exit, Failure> {
    let prepare = || {
        let (target, suite) = (setup.target()?, setup.suite(Missing::Pretend)?);
        let mut options = args.checks.options(&args.selection, &setup.settings);
        if setup.is_embedded() && args.checks.watch.is_none() {
            options.watch = DEMO_WATCH;
        }
        options.rerun = rerun.target(&args.target, &suite).checks(&args.checks).0;
        anyhow::Ok((args.sign.signer(&suite)?, tuning(&options), Runner::new(suite, target, options)?))
    };
    let (signer, tuning, runner) = prepare().map_err(Failure::usage)?;
    let plan = &runner.plan;
    let progress = output.progress(plan.cases.len(), plan.cost.requests, plan.pace.map(u32::from));
    let mut report = runtime()?.block_on(async { runner.run(interrupted(), show(progress)).await });
    report.run.tuning = tuning;
    if setup.is_embedded() {
        report.run.targets.push(Run::EMBEDDED.to_owned());
    }
    signer.finish(output, report)
}

pub fn show(progress: Progress) -> impl Fn(Event) {
    move |event: Event| match event {
        Event::Requests(sent) => progress.requests(sent),
        Event::Watching(left) => progress.watching(left),
        Event::Finished(case) => progress.case_done(case),
    }
}

/// What a certificate's reader must know of how hard the cases tried.
fn tuning(options: &Options) -> Vec<String> {
    let flags = [
        (options.settle != Options::default().settle).then(|| format!("--settle {:?}", options.settle)),
        (options.watch != Options::default().watch).then(|| format!("--watch {:?}", options.watch)),
        options.race_width.map(|width| format!("--race-width {width}")),
        options.race_rounds.map(|rounds| format!("--race-rounds {rounds}")),
    ];
    flags.into_iter().flatten().collect()
}
