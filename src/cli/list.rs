//! `list`: the cases of a run, their clauses, and what the run would cost. No network.

use std::fmt::Write;

use super::backend::BackendArgs;
use super::cases::{CheckArgs, SelectionArgs};
use super::target::TargetArgs;
use super::{Failure, print};
use crate::model::Exit;
use crate::report::count;
use crate::runner::{Case, Cost, Options, Plan, USUAL_STEPS};
use crate::suite::Missing;

#[derive(clap::Args)]
pub struct ListArgs {
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    checks: CheckArgs,
    #[command(flatten)]
    backend: BackendArgs,
}

pub fn list(args: &ListArgs) -> Result<Exit, Failure> {
    print(&table(args).map_err(Failure::usage)?);
    Ok(Exit::Passed)
}

fn table(args: &ListArgs) -> anyhow::Result<String> {
    let setup = args.target.setup()?;
    let suite = setup.suite(Missing::Pretend)?;
    let pace = if setup.base_urls().is_empty() { setup.rate() } else { setup.target()?.pace(&suite) };
    let mut options = args.checks.options(&args.selection, &setup.settings);
    options.backend = args.backend.setup(&setup.settings, options.profile)?;
    let mut plan = Plan::new(&suite, &options, pace)?;
    plan.cases.sort_by_key(|case| case.position);

    let width = plan.cases.iter().map(|case| case.name.len()).max().unwrap_or(0);
    let mut text = format!("{:width$}  REQUESTS    MONEY  CLAUSES\n", "CASE");
    for case in &plan.cases {
        let money = match case.cost {
            Cost { unpriced: 1.., .. } => "unknown".to_owned(),
            Cost { money, .. } if money.is_zero() => "-".to_owned(),
            Cost { money, .. } => format!("{money:.2}"),
        };
        let skip = case.skip.as_ref().map(|why| format!(" (skipped: {why})")).unwrap_or_default();
        writeln!(
            text,
            "{:width$}  {:>8}  {money:>7}  {}{skip}",
            case.name,
            case.cost.requests,
            case.clauses().join(", ")
        )?;
    }
    let skipped = plan.cases.iter().filter(|case| case.skip.is_some()).count();
    writeln!(text, "\n{} cases, {skipped} of them skipped.", plan.cases.len())?;
    if let Some(left_out) = plan.untested() {
        writeln!(text, "Note: {left_out}.")?;
    }
    Ok(text + &summary(&plan, &options) + &trials(&plan))
}

fn trials(plan: &Plan) -> String {
    let usual = |case: &Case| Some(case.script.failure?.trials_for(USUAL_STEPS, 1) as u64 * case.runs);
    let usual: u64 = plan.cases.iter().filter_map(usual).sum();
    if usual == 0 {
        return String::new();
    }
    format!(
        "It also causes faults in the backend: {} if a payment has {USUAL_STEPS} steps, and {} at most. \
         The backend's restarts add to the time.\n",
        count(usual as usize, "trial"),
        plan.cost.most_trials
    )
}

fn summary(plan: &Plan, options: &Options) -> String {
    let (cost, caps) = (plan.cost, plan.cost.with_headroom(options));
    let pace =
        plan.pace.map_or("On a quick server".to_owned(), |rate| format!("At {rate} requests a minute"));
    let is_watched = plan.cases.iter().any(|case| case.is_counted);
    let watch = if is_watched { ", including the wait for late payouts (--watch)" } else { "" };
    let spend = if cost.unpriced > 0 {
        "; --max-spend needs the variable `amount`, or `money` in the suite".to_owned()
    } else if cost.money.is_zero() {
        String::new()
    } else {
        format!(" or at {:.2} paid (--max-spend)", options.max_spend.unwrap_or(caps.money))
    };
    format!(
        "About {} requests, set-up and clean-up included, and {}.\n\
         {pace}, that takes about {:.0} s{watch}.\n\
         A run stops at {} requests (--max-requests){spend}.\n",
        cost.requests,
        payments(cost),
        cost.time.as_secs_f64().ceil(),
        options.max_requests.unwrap_or(caps.requests)
    )
}

fn payments(Cost { money, unpriced, .. }: Cost) -> String {
    match (money.is_zero(), unpriced) {
        (true, 0) => "no payments".to_owned(),
        (false, 0) => format!("up to {money:.2} in payments, not counting fees"),
        (true, _) => format!("{unpriced} writes that may pay, amount unknown"),
        (false, _) => {
            format!("up to {money:.2} in payments and {unpriced} more writes that may pay, amount unknown")
        }
    }
}
