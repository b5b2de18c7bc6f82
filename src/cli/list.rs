//! `list`: the cases of a run, their clauses, and what the run would cost. No network.

use std::fmt::Write;

use super::cases::{CheckArgs, SelectionArgs};
use super::target::TargetArgs;
use super::{Failure, print};
use crate::model::Exit;
use crate::runner::Plan;
use crate::suite::Missing;

#[derive(clap::Args)]
pub struct ListArgs {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    checks: CheckArgs,
}

pub fn list(args: &ListArgs) -> Result<Exit, Failure> {
    print(&table(args).map_err(Failure::usage)?);
    Ok(Exit::Passed)
}

fn table(args: &ListArgs) -> anyhow::Result<String> {
    let setup = args.target.setup()?;
    let suite = setup.suite(Missing::Pretend)?;
    let pace = if setup.base_urls().is_empty() { setup.rate() } else { setup.target()?.pace(&suite) };
    let mut plan = Plan::new(&suite, &args.checks.options(&args.selection, &setup.settings), pace)?;
    plan.cases.sort_by_key(|case| case.position);

    let width = plan.cases.iter().map(|case| case.name.len()).max().unwrap_or(0);
    let mut text = format!("{:width$}  REQUESTS  MONEY  CLAUSES\n", "CASE");
    for case in &plan.cases {
        let money =
            if case.cost.money.is_zero() { "-".to_owned() } else { format!("{:.2}", case.cost.money) };
        let skip = case.skip.as_ref().map(|why| format!(" (skipped: {why})")).unwrap_or_default();
        writeln!(
            text,
            "{:width$}  {:>8}  {money:>5}  {}{skip}",
            case.name,
            case.cost.requests,
            case.clauses().join(", ")
        )?;
    }
    let skipped = plan.cases.iter().filter(|case| case.skip.is_some()).count();
    let (cost, caps) = (plan.cost, plan.cost.with_headroom());
    writeln!(text, "\n{} cases, {skipped} of them skipped.", plan.cases.len())?;
    writeln!(
        text,
        "About {} requests, set-up and clean-up included, and up to {:.2} in payments, fees aside.",
        cost.requests, cost.money
    )?;
    if let Some(rate) = plan.pace {
        writeln!(
            text,
            "At {rate} requests a minute, that takes about {} s.",
            cost.requests.saturating_mul(60) / u64::from(rate.get())
        )?;
    }
    let (requests, money) =
        (args.checks.max_requests.unwrap_or(caps.requests), args.checks.max_spend.unwrap_or(caps.money));
    writeln!(
        text,
        "A run stops at {requests} requests (--max-requests) or at {money:.2} paid (--max-spend)."
    )?;
    Ok(text)
}
