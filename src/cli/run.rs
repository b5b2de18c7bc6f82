//! `run` and `demo`: check a server, or the embedded sandbox.

use std::time::Duration;

use super::backend::{BackendArgs, DEFAULT_RECOVERY};
use super::cases::{CheckArgs, SelectionArgs};
use super::fixes::print_fixes_after_run;
use super::keygen::SignArgs;
use super::output::{Output, OutputArgs};
use super::rerun::Rerun;
use super::sandbox::BehaviourArgs;
use super::signals::{interrupted, runtime};
use super::target::{Setup, TargetArgs};
use super::{Failure, demo_backend};
use crate::demo_backend::{Dependencies, Design};
use crate::judge::failures::COMPLETES;
use crate::model::{Exit, Profile, Run};
use crate::report::Progress;
use crate::runner::{Event, Options, Runner};
use crate::sandbox::Sandbox;
use crate::suite::{Fixes, Missing, Suite};

/// So that a thorough demo does not sit through the usual two minutes.
const BRIEF_QUOTE_LIFETIME: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    checks: CheckArgs,
    #[command(flatten)]
    backend: BackendArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    sign: SignArgs,
}

#[derive(clap::Args)]
pub struct DemoArgs {
    /// Check a small backend with a store and a provider in the sandbox's place, and crash it at every step
    #[arg(long = "backend", id = "design", value_name = "DESIGN", conflicts_with_all = ["fault", "variation", "start", "tap", "provider"])]
    design: Option<Design>,
    #[command(flatten)]
    behaviour: BehaviourArgs,
    #[command(flatten)]
    run: RunArgs,
}

pub fn run(args: &RunArgs) -> Result<Exit, Failure> {
    let mut output = args.output.open(args.sign.is_given())?;
    let setup = args.target.setup().map_err(Failure::usage)?;
    output.default_baseline(setup.settings.baseline.as_deref())?;
    let rerun = |suite: &Suite| Rerun::of("run").target(&args.target, suite).backend(&args.backend);
    check(args, &setup, &args.backend, rerun, &output)
}

pub fn demo(DemoArgs { design, behaviour, run: args }: &DemoArgs) -> Result<Exit, Failure> {
    let output = args.output.open(args.sign.is_given())?;
    if let Some(design) = design {
        let dependencies = Dependencies::start().map_err(Failure::tool)?;
        let (target, backend) = demo_backend::flags(*design, &dependencies, &args.target, &args.backend)
            .map_err(Failure::usage)?;
        let rerun = |_: &Suite| {
            Rerun::of("demo").flag("backend", [demo_backend::name(*design)]).backend(&args.backend)
        };
        return check(args, &target.setup_for_demo(), &backend, rerun, &output);
    }
    if !(args.backend.start.is_empty() && args.backend.tap.is_empty() && args.backend.provider.is_empty()) {
        return Err(Failure::usage(anyhow::anyhow!(
            "`retrysafe run` takes --start, --tap and --provider; try `demo --backend sound`"
        )));
    }
    let mut options = behaviour.options();
    if args.checks.profile == Some(Profile::Thorough) && behaviour.quote_lifetime.is_none() {
        options.quote_lifetime = BRIEF_QUOTE_LIFETIME;
    }
    let sandbox = Sandbox::start(options).map_err(Failure::tool)?;
    let setup = args.target.setup_for(&sandbox).map_err(Failure::usage)?;
    let rerun = |suite: &Suite| behaviour.rerun(Rerun::of("demo")).target(&args.target, suite);
    check(args, &setup, &args.backend, rerun, &output)
}

fn check(
    args: &RunArgs,
    setup: &Setup,
    backend: &BackendArgs,
    rerun: impl Fn(&Suite) -> Rerun,
    output: &Output,
) -> Result<Exit, Failure> {
    let prepare = || {
        let (target, suite) = (setup.target()?, setup.suite(Missing::Pretend)?);
        let mut options = args.checks.options(&args.selection, &setup.settings);
        options.backend = backend.setup(&setup.settings, options.profile)?;
        options.rerun = rerun(&suite).checks(&args.checks).0;
        anyhow::Ok((
            args.sign.signer(&suite)?,
            tuning(&options),
            Runner::new(suite.clone(), target, options)?,
            suite,
        ))
    };
    let (signer, tuning, runner, suite) = prepare().map_err(Failure::usage)?;
    let plan = &runner.plan;
    let progress = output.progress(plan.cases.len(), plan.cost.requests, plan.pace.map(u32::from));
    let mut report = runtime()?.block_on(async { runner.run(interrupted(), show(progress)).await });
    report.run.tuning = tuning;
    if setup.is_embedded() {
        report.run.targets.push(Run::EMBEDDED.to_owned());
    }
    let fixes = Fixes::after_run(&suite, &report);
    let exit = signer.finish(output, report);
    print_fixes_after_run(&fixes, &suite);
    exit
}

pub fn show(progress: Progress) -> impl Fn(Event) {
    move |event: Event| match event {
        Event::Requests(sent) => progress.requests(sent),
        Event::Trial(trial) => progress.trial(trial),
        Event::Watching(left) => progress.watching(left),
        Event::Finished(case) => progress.case_done(case),
    }
}

/// What a certificate's reader must know of how hard the cases tried.
fn tuning(options: &Options) -> Vec<String> {
    let backend = options.backend.as_ref();
    let flags = [
        (options.settle != Options::default().settle).then(|| format!("--settle {:?}", options.settle)),
        (options.watch != Options::default().watch).then(|| format!("--watch {:?}", options.watch)),
        backend.filter(|it| it.recovery > DEFAULT_RECOVERY).map(|it| format!("--recovery {:?}", it.recovery)),
        backend.filter(|it| it.completion_is_advisory).map(|_| format!("--advisory {COMPLETES}")),
        backend.and_then(|it| it.only).map(|trial| format!("--trial {trial}")),
        options.race_width.map(|width| format!("--race-width {width}")),
        options.race_rounds.map(|rounds| format!("--race-rounds {rounds}")),
    ];
    flags.into_iter().flatten().collect()
}
