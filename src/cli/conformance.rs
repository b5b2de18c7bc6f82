//! The cases as libtest trials, for `retrysafe test`, `cargo test` and `cargo nextest run`.

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;

use libtest_mimic::{Arguments, Completion, Conclusion, Trial};

use super::Failure;
use super::cases::{CheckArgs, SelectionArgs};
use super::rerun::Rerun;
use super::signals::{interrupted, runtime};
use super::target::TargetArgs;
use crate::model::{Exit, Profile, Verdict};
use crate::report::explain;
use crate::runner::{Plan, Runner};
use crate::sandbox::Sandbox;
use crate::suite::Missing;

/// Runs a suite's cases as the tests of a target with `harness = false`.
///
/// What is not set here comes from `RETRYSAFE_*` variables and `retrysafe.toml`, as for `retrysafe run`.
/// With no base URL from any of them, the cases run against the embedded sandbox.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     // Start the backend first.
///     retrysafe::Conformance::default()
///         .base_url("http://127.0.0.1:8080")
///         .suite("idempotency-key")
///         .var("path", "/payments")
///         .var("body", r#"{"amount": 5}"#)
///         .main()
/// }
/// ```
#[derive(clap::Args, Default)]
pub struct Conformance {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    checks: CheckArgs,
}

impl Conformance {
    /// Once for each replica.
    pub fn base_url(mut self, url: &str) -> Self {
        self.target.base_url.push(url.to_owned());
        self
    }

    /// A built-in suite's name, or a file.
    pub fn suite(mut self, suite: &str) -> Self {
        self.target.suite = Some(suite.to_owned());
        self
    }

    pub fn var(mut self, name: &str, value: &str) -> Self {
        self.target.var.push(format!("{name}={value}"));
        self
    }

    /// Takes libtest's arguments from the command line, and exits as libtest does.
    pub fn main(mut self) -> ExitCode {
        if let Some(profile) = std::env::var("RETRYSAFE_PROFILE").ok().filter(|profile| !profile.is_empty()) {
            match <Profile as clap::ValueEnum>::from_str(&profile, true) {
                Ok(profile) => self.checks.profile = profile,
                Err(why) => {
                    return super::exit_code(Err(Failure::usage(anyhow::anyhow!(
                        "RETRYSAFE_PROFILE: {why}"
                    ))));
                }
            }
        }
        match self.run(&Arguments::from_args()) {
            // Cargo hands one filter to every test target, and it need not match in each.
            Ok(None) => ExitCode::SUCCESS,
            Ok(Some((conclusion, _))) => conclusion.exit_code(),
            Err(failure) => super::exit_code(Err(failure)),
        }
    }

    /// `retrysafe test`, which exits as `run` does.
    pub(super) fn test(&self, arguments: &Arguments) -> Result<Exit, Failure> {
        let exit = self.run(arguments)?.map(|(_, exit)| exit);
        exit.ok_or_else(|| Failure::usage(anyhow::anyhow!("no case matches; --list shows them")))
    }

    /// Returns nothing if the arguments select no case.
    fn run(&self, arguments: &Arguments) -> Result<Option<(Conclusion, Exit)>, Failure> {
        let sandbox;
        let mut setup = self.target.setup().map_err(Failure::usage)?;
        let is_demo = setup.base_urls().is_empty();
        if is_demo {
            sandbox = Sandbox::start(Default::default()).map_err(Failure::tool)?;
            setup = self.target.setup_for(&sandbox).map_err(Failure::usage)?;
        }
        let suite = setup
            .suite(if arguments.list { Missing::Pretend } else { Missing::Refuse })
            .map_err(Failure::usage)?;
        let mut options = self.checks.options(&SelectionArgs::default(), &setup.settings);
        let mut cases = Plan::new(&suite, &options, None).map_err(Failure::usage)?.cases;
        cases.sort_by_key(|case| case.position);
        let idle_trials: Vec<_> = cases.iter().map(|case| Trial::test(&case.name, || Ok(()))).collect();
        let selected = idle_trials
            .iter()
            .filter(|trial| !arguments.is_filtered_out(trial) && !arguments.is_ignored(trial));
        options.selection.filters = selected.map(|trial| trial.name().to_owned()).collect();
        if arguments.list || options.selection.filters.is_empty() {
            let conclusion = libtest_mimic::run(arguments, idle_trials);
            return Ok(arguments.list.then_some((conclusion, Exit::Passed)));
        }
        if is_demo {
            let _ = writeln!(
                anstream::stderr(),
                "RETRYSAFE_BASE_URL is not set, so these run against the embedded sandbox."
            );
        }

        options.selection.exact = true;
        options.rerun = Rerun::of(if is_demo { "demo" } else { "run" })
            .target(&self.target, &suite)
            .checks(&self.checks)
            .0;
        let target = setup.target().map_err(Failure::usage)?;
        let runner = Runner::new(suite, target, options).map_err(Failure::usage)?;
        // One run serves all the trials, so that they share its set-up, its pace and its caps.
        let report = Arc::new(runtime()?.block_on(async { runner.run(interrupted(), |_| {}).await }));
        let trials = cases.into_iter().map(|case| {
            let report = report.clone();
            Trial::ignorable_test(case.name.clone(), move || {
                let played = report
                    .cases
                    .iter()
                    .find(|played| played.name == case.name)
                    .ok_or("the case did not run")?;
                match played.judgement.verdict {
                    Verdict::Pass => Ok(Completion::Completed),
                    Verdict::Skipped if !report.run.no_skips => {
                        Ok(Completion::Ignored { reason: played.judgement.reason.clone() })
                    }
                    _ => Err(explain(played, &report.clauses).into()),
                }
            })
        });
        Ok(Some((libtest_mimic::run(arguments, trials.collect()), report.exit())))
    }
}
