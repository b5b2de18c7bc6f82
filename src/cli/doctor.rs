//! `doctor`: what stands between these settings and a run, found by reads alone.

use super::signals::runtime;
use super::target::TargetArgs;
use super::{Failure, print};
use crate::model::Exit;
use crate::runner::examine;
use crate::suite::Missing;

pub fn doctor(args: &TargetArgs) -> Result<Exit, Failure> {
    let setup = args.setup().map_err(Failure::usage)?;
    let target = setup.target().map_err(Failure::usage)?;
    let suite = setup.suite(Missing::Refuse).map_err(Failure::usage)?;
    let checkups = runtime()?.block_on(examine(suite, &target)).map_err(Failure::usage)?;

    let width = checkups.iter().map(|checkup| checkup.subject.len()).max().unwrap_or(0);
    for checkup in &checkups {
        let (Ok(text) | Err(text)) = &checkup.finding;
        let mark = if checkup.finding.is_ok() { "ok" } else { "PROBLEM" };
        print(&format!("{mark:7}  {:width$}  {text}\n", checkup.subject));
    }
    Ok(if checkups.iter().all(|checkup| checkup.finding.is_ok()) { Exit::Passed } else { Exit::Inconclusive })
}
