//! The command line: one file a command, and the only place that turns results into exit codes.

mod failure;
pub mod output;

use std::io::Write;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::model::Exit;
pub use failure::Failure;

/// Finds out whether retrying a request to a payments API is safe.
#[derive(Parser)]
#[command(name = "retrysafe", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Completions { shell } => completions(shell),
    };
    let exit = outcome.unwrap_or_else(|failure| {
        let _ = writeln!(anstream::stderr(), "error: {:#}", failure.error);
        failure.exit
    });
    ExitCode::from(exit as u8)
}

fn completions(shell: clap_complete::Shell) -> Result<Exit, Failure> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "retrysafe", &mut script);
    let _ = std::io::stdout().write_all(&script);
    Ok(Exit::Passed)
}
