//! The command line: one file a command, and the only place that turns results into exit codes.

mod backend;
mod cases;
mod certify;
mod conformance;
mod demo_backend;
mod doctor;
mod failure;
mod fixes;
mod init;
mod keygen;
mod list;
mod output;
mod recheck;
mod report;
mod rerun;
mod run;
mod sandbox;
mod settings;
mod signals;
mod target;
mod values;
mod verify;

use std::io::Write;
use std::process::ExitCode;

use anyhow::anyhow;
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::model::Exit;
use crate::report::printable;
pub use conformance::Conformance;
pub use failure::Failure;

const OVERVIEW: &str = "\
Examples:
  retrysafe demo                                  check the embedded sandbox
  retrysafe demo --fault transaction-pays-twice   see what a failure looks like
  retrysafe demo --backend new-provider-key       see a crash that pays twice
  retrysafe init                                  write retrysafe.toml for your own servers
  retrysafe doctor --target staging               try the connection and the credentials
  retrysafe run --target staging                  check it, and write reports/junit.xml

Exit codes:
  0 passed   1 a case failed   2 bad flags, settings or suite   3 inconclusive   4 the tool failed";

const RUN_EXAMPLES: &str = "\
Examples:
  The Remittances API, with credentials in RETRYSAFE_API_KEY and the like:
    retrysafe run --base-url https://staging.example --allow-host staging.example
  One case, twenty times:
    retrysafe run --target staging --exact remittances::transaction::race --repeat 20
  Any endpoint that takes an Idempotency-Key header:
    retrysafe run --base-url http://localhost:8080 --suite idempotency-key \\
      --var path=/payments --var body=@payment.json
  Crashes and failing dependencies too, with a backend that reads these two variables:
    retrysafe run --base-url http://localhost:8080 --start 'npm start' \\
      --tap DATABASE_URL=postgres://app@localhost:5432/app --provider PAYOUTS_URL=http://localhost:9000";

/// Finds out whether retrying a request to a payments API is safe.
#[derive(Parser)]
#[command(name = "retrysafe", version, after_help = OVERVIEW)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Check the embedded sandbox, with no set-up
    Demo(run::DemoArgs),
    /// Check a server
    #[command(after_help = RUN_EXAMPLES)]
    Run(run::RunArgs),
    /// Hours later, or after a deploy: send an earlier run's keys again, and count its payouts again
    #[command(after_help = recheck::EXAMPLES)]
    Recheck(recheck::RecheckArgs),
    /// Show the cases, their clauses, and the requests and money that a run would use
    List(list::ListArgs),
    /// Run the cases through libtest's protocol
    #[command(help_template = None::<&str>, long_about = None)]
    Test {
        #[command(flatten)]
        libtest: libtest_mimic::Arguments,
        #[command(flatten)]
        conformance: Conformance,
    },
    /// Try the connection, TLS, credentials and given accounts by reads; with --create, the request bodies too
    Doctor(doctor::DoctorArgs),
    /// Serve the built-in Remittances API on this machine, with optional bugs
    Sandbox(sandbox::SandboxArgs),
    /// Merge stored runs, compare them, and render them again
    Report(report::Args),
    /// Write a commented settings file, or draft a suite from OpenAPI or a curl command
    #[command(after_help = init::EXAMPLES)]
    Init(init::InitArgs),
    /// Check a client: run it behind a proxy that loses, delays and refuses its requests
    #[command(after_help = certify::EXAMPLES)]
    Certify(certify::CertifyArgs),
    /// Make a key pair for --sign
    Keygen(keygen::KeygenArgs),
    /// Check a certificate's signature, and judge its evidence again
    #[command(after_help = verify::EXIT_CODES)]
    Verify(verify::VerifyArgs),
    /// The backend of `demo --backend`
    #[command(hide = true, subcommand)]
    DemoBackend(demo_backend::DemoBackendCommand),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn command() -> clap::Command {
    let with_faults = |command: clap::Command| command.after_long_help(sandbox::catalogue());
    Cli::command().mut_subcommand("demo", with_faults).mut_subcommand("sandbox", with_faults)
}

pub fn main() -> ExitCode {
    let parsed = command().try_get_matches().and_then(|matches| Cli::from_arg_matches(&matches));
    let cli = parsed.unwrap_or_else(|error| {
        // --help and --version come this way too, and are no mistakes.
        if error.use_stderr() {
            output::clear_after_bad_flags(&Vec::from_iter(std::env::args_os().skip(1)));
        }
        error.exit()
    });
    let run = std::panic::AssertUnwindSafe(|| match cli.command {
        Command::Demo(args) => run::demo(&args),
        Command::DemoBackend(command) => demo_backend::run(&command),
        Command::Run(args) => run::run(&args),
        Command::Recheck(args) => recheck::recheck(&args),
        Command::List(args) => list::list(&args),
        Command::Test { libtest, conformance } => conformance.test(&libtest),
        Command::Doctor(args) => doctor::doctor(&args),
        Command::Sandbox(args) => sandbox::sandbox(&args),
        Command::Report(args) => report::run(args),
        Command::Init(args) => init::init(&args),
        Command::Certify(args) => certify::certify(&args),
        Command::Keygen(args) => keygen::keygen(&args),
        Command::Verify(args) => verify::verify(&args),
        Command::Completions { shell } => completions(shell),
    });
    // A gate must be able to tell a bug of ours from a verdict.
    exit_code(
        std::panic::catch_unwind(run)
            .unwrap_or_else(|_| Err(Failure::tool(anyhow!("a bug in retrysafe; see above")))),
    )
}

fn exit_code(outcome: Result<Exit, Failure>) -> ExitCode {
    let exit = outcome.unwrap_or_else(|failure| {
        let _ = writeln!(anstream::stderr(), "error: {}", printable(&format!("{:#}", failure.error)));
        failure.exit
    });
    ExitCode::from(exit as u8)
}

/// Prints plain text. A closed pipe is the reader's choice, and no failure of ours.
fn print(text: &str) {
    let _ = std::io::stdout().write_all(printable(text).as_bytes());
}

fn completions(shell: clap_complete::Shell) -> Result<Exit, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "retrysafe", &mut script);
    print(&String::from_utf8_lossy(&script));
    Ok(Exit::Passed)
}
