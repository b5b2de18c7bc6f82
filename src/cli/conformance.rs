//! The cases as libtest trials, for `retrysafe test`, `cargo test` and `cargo nextest run`.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::anyhow;
use clap::{Args, FromArgMatches};
use indexmap::IndexMap;
use libtest_mimic::{Arguments, Completion, Conclusion, Trial};

use super::Failure;
use super::cases::{CheckArgs, SelectionArgs};
use super::rerun::Rerun;
use super::signals::{interrupted, runtime};
use super::target::TargetArgs;
use crate::model::{CaseReport, Exit, Report, Verdict};
use crate::report::{explain, explain_halt};
use crate::runner::{Plan, Runner, Selection, possible_cases};
use crate::sandbox::Sandbox;
use crate::suite::Missing;

/// Runs a suite's cases as the tests of a target with `harness = false`.
///
/// What is not set here comes from `RETRYSAFE_*` variables and `retrysafe.toml`, as for `retrysafe run`.
/// Without a base URL from any of them it exits 2, so that a lost variable cannot make the tests pass.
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
    /// Check the embedded sandbox instead of a server of yours
    #[arg(help_heading = "Target", long, conflicts_with_all = ["base_url", "target"])]
    sandbox: bool,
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

    /// Checks the embedded sandbox, whatever server the environment and `retrysafe.toml` name.
    pub fn sandbox(mut self) -> Self {
        self.sandbox = true;
        self
    }

    /// How long after the last retry payouts are counted again, as `--watch`.
    pub fn watch(mut self, watch: Duration) -> Self {
        self.checks.watch = Some(watch);
        self
    }

    /// Takes libtest's arguments from the command line, and exits as libtest does.
    pub fn main(mut self) -> ExitCode {
        let ran = checks_from_environment().and_then(|checks| {
            self.checks = CheckArgs { watch: self.checks.watch.or(checks.watch), ..checks };
            self.run(&Arguments::from_args(), &Selection::default())
        });
        match ran {
            // Cargo hands the same filters to every test target, and they need not match in each.
            Ok(None) => ExitCode::SUCCESS,
            Ok(Some((conclusion, _))) => conclusion.exit_code(),
            Err(failure) => super::exit_code(Err(failure)),
        }
    }

    /// `retrysafe test`, which exits as `run` does.
    pub(super) fn test(&self, arguments: &Arguments) -> Result<Exit, Failure> {
        let typed =
            Selection { skips: arguments.skip.clone(), exact: arguments.exact, ..Selection::default() };
        let exit = self.run(arguments, &typed)?.map(|(_, exit)| exit);
        exit.ok_or_else(|| Failure::usage(anyhow!("no case matches; --list shows them")))
    }

    /// Returns nothing if the arguments select no case. The skips of `must_match` must each match one.
    fn run(
        &self,
        arguments: &Arguments,
        must_match: &Selection,
    ) -> Result<Option<(Conclusion, Exit)>, Failure> {
        let sandbox;
        let setup = if self.sandbox {
            sandbox = Sandbox::start(Default::default()).map_err(Failure::tool)?;
            self.target.setup_for(&sandbox)
        } else {
            self.target.setup()
        };
        let setup = setup.map_err(Failure::usage)?;
        if setup.base_urls().is_empty() && !arguments.list {
            return Err(Failure::usage(anyhow!(
                "no server to check: give a base URL, as RETRYSAFE_BASE_URL or in retrysafe.toml, or ask for the \
                 embedded sandbox (`retrysafe test --sandbox`, or `Conformance::sandbox`)"
            )));
        }
        let suite = setup.suite(Missing::Pretend).map_err(Failure::usage)?;
        must_match.check_skips(&possible_cases(&suite)).map_err(Failure::usage)?;
        let mut options = self.checks.options(&SelectionArgs::default(), &setup.settings);
        let mut cases = Plan::new(&suite, &options, None).map_err(Failure::usage)?.cases;
        cases.sort_by_key(|case| case.position);
        let planned = Vec::from_iter(cases.into_iter().map(|case| case.name));

        let idle_trials = Vec::from_iter(planned.iter().map(|name| Trial::test(name, || Ok(()))));
        let is_selected = |trial: &&Trial| !arguments.is_filtered_out(trial) && !arguments.is_ignored(trial);
        let selected = idle_trials.iter().filter(is_selected);
        let filters = Vec::from_iter(selected.map(|trial| trial.name().to_owned()));
        if arguments.list || filters.is_empty() {
            let conclusion = libtest_mimic::run(arguments, idle_trials);
            return Ok(arguments.list.then_some((conclusion, Exit::Passed)));
        }

        options.selection = Selection { filters, skips: Vec::new(), exact: true };
        let command = if self.sandbox { "demo" } else { "run" };
        options.rerun = Rerun::of(command).target(&self.target, &suite).checks(&self.checks).0;
        let target = setup.target().map_err(Failure::usage)?;
        let runner = Runner::new(suite, target, options).map_err(Failure::usage)?;
        // One run serves all the trials, so that they share its set-up, its pace and its caps.
        let report = runtime()?.block_on(async { runner.run(interrupted(), |_| {}).await });
        Ok(Some((conclude(arguments, &planned, &report), report.exit())))
    }
}

/// The flags of the checks as `run` has them when none is given, which is from `RETRYSAFE_*` variables.
fn checks_from_environment() -> Result<CheckArgs, Failure> {
    let command = CheckArgs::augment_args(clap::Command::new("retrysafe"));
    let matches = command.try_get_matches_from(["retrysafe"]);
    matches.and_then(|matches| CheckArgs::from_arg_matches(&matches)).map_err(|error| {
        let text = error.to_string();
        let cause = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
        Failure::usage(anyhow!("a RETRYSAFE_ variable is wrong: {cause}"))
    })
}

/// Reports the finished run through libtest. What went wrong outside the planned cases gets trials of its own.
fn conclude(arguments: &Arguments, planned: &[String], report: &Report) -> Conclusion {
    let mut played: IndexMap<_, _> = report.cases.iter().map(|case| (&case.name, case)).collect();
    let mut trials = Vec::new();
    for name in planned {
        trials.push(match played.swap_remove(name) {
            Some(case) => trial_of(case, report),
            None => failing_trial(name, "the case did not run".to_owned()),
        });
    }
    let mut unplanned = Vec::from_iter(played.values().map(|case| trial_of(case, report)));
    if let Some(why) = &report.run.halted {
        let name = format!("{}::run::complete", report.run.suite);
        unplanned.push(failing_trial(&name, explain_halt(why, report)));
    }
    if unplanned.is_empty() {
        return libtest_mimic::run(arguments, trials);
    }
    // No filter can have foreseen these, and none may hide them.
    trials.retain(|trial| !arguments.is_filtered_out(trial));
    trials.extend(unplanned);
    libtest_mimic::run(&Arguments { filter: None, skip: Vec::new(), ..arguments.clone() }, trials)
}

fn trial_of(case: &CaseReport, report: &Report) -> Trial {
    let reason = case.judgement.reason.clone();
    match case.judgement.verdict {
        Verdict::Pass => Trial::test(&case.name, || Ok(())),
        Verdict::Skipped if !report.run.no_skips => {
            Trial::ignorable_test(&case.name, || Ok(Completion::Ignored { reason }))
        }
        _ => failing_trial(&case.name, explain(case, &report.clauses)),
    }
}

fn failing_trial(name: &str, message: String) -> Trial {
    Trial::test(name, || Err(message.into()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::stored;

    /// A run of one planned case that passed, and that case's name.
    fn passing_run() -> (Report, String) {
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/report-1.json");
        let mut report = stored::read(path.as_ref()).unwrap();
        report.cases.truncate(1);
        report.cases[0].judgement.verdict = Verdict::Pass;
        let name = report.cases[0].name.clone();
        (report, name)
    }

    /// How many trials pass and fail when that case alone is asked for, as nextest does.
    fn outcome(report: &Report, name: String) -> (u64, u64) {
        let log = tempfile::NamedTempFile::new().unwrap();
        let logfile = Some(log.path().display().to_string());
        let arguments =
            Arguments { filter: Some(name.clone()), exact: true, logfile, ..Arguments::default() };
        let conclusion = conclude(&arguments, &[name, "a::case::not-selected".to_owned()], report);
        (conclusion.num_passed, conclusion.num_failed)
    }

    #[test]
    fn a_halted_run_fails_though_every_trial_passed() {
        let (mut report, name) = passing_run();
        assert_eq!(outcome(&report, name.clone()), (1, 0));
        report.run.halted = Some("the run was interrupted".to_owned());
        assert_eq!(outcome(&report, name), (1, 1));
    }

    #[test]
    fn a_closing_case_fails_though_no_filter_names_it() {
        for verdict in [Verdict::Fail, Verdict::Inconclusive] {
            let (mut report, name) = passing_run();
            let mut closing = report.cases[0].clone();
            closing.name = "remittances::transaction::closing-count".to_owned();
            closing.judgement.verdict = verdict;
            report.cases.push(closing);
            assert_eq!(outcome(&report, name), (1, 1));
        }
    }
}
