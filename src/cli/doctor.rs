//! `doctor`: what stands between these settings and a run.

use rust_decimal::Decimal;

use super::cases::{CheckArgs, SelectionArgs};
use super::fixes::print_fixes;
use super::signals::runtime;
use super::target::TargetArgs;
use super::values::parse_amount;
use super::{Failure, print};
use crate::model::Exit;
use crate::report::line;
use crate::runner::{Access, Checkup, Finding, examine};
use crate::suite::Missing;

/// Room for any advice of ours, with the server's words in it.
const LONGEST_FINDING: usize = 1000;

#[derive(clap::Args)]
pub struct DoctorArgs {
    /// Also make one record of each kind, one payment included, to find every body that the server refuses
    #[arg(long)]
    create: bool,
    /// With --create: pay no more than this, without fees [default: as in a run]
    #[arg(long, value_name = "AMOUNT", value_parser = parse_amount, requires = "create")]
    max_spend: Option<Decimal>,
    /// With --create: stop after this many requests [default: as in a run]
    #[arg(long, value_name = "N", requires = "create")]
    max_requests: Option<u64>,
    #[command(flatten)]
    target: TargetArgs,
}

pub fn doctor(args: &DoctorArgs) -> Result<Exit, Failure> {
    let setup = args.target.setup().map_err(Failure::usage)?;
    let target = setup.target().map_err(Failure::usage)?;
    let suite = setup.suite(Missing::Refuse).map_err(Failure::usage)?;
    let caps =
        CheckArgs { max_spend: args.max_spend, max_requests: args.max_requests, ..CheckArgs::default() };
    let options = caps.options(&SelectionArgs::default(), &setup.settings);
    let access = if args.create { Access::Create } else { Access::ReadOnly };
    let found =
        runtime()?.block_on(examine(suite.clone(), &target, options, access)).map_err(Failure::usage)?;

    print_table(&found.checkups);
    print_fixes(&found.fixes, &suite);
    let has_problem = found.checkups.iter().any(|checkup| checkup.finding.is_problem());
    Ok(if has_problem { Exit::Inconclusive } else { Exit::Passed })
}

fn print_table(checkups: &[Checkup]) {
    let width = checkups.iter().map(|checkup| checkup.subject.len()).max().unwrap_or(0);
    for Checkup { subject, finding } in checkups {
        let (mark, text) = match finding {
            Finding::Fine(text) => ("ok", text),
            Finding::Problem(text) => ("PROBLEM", text),
            Finding::NotTried(text) => ("not tried", text),
        };
        print(&format!("{mark:9}  {subject:width$}  {}\n", line(text, LONGEST_FINDING)));
    }
}
