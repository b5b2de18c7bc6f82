//! The closing case, `SUITE::RESOURCE::closing-count`. It stands for what the last count of a run found and could
//! blame on no one case. No plan lists it, and a report holds it only if it failed or was inconclusive.

use crate::model::{CLOSING_RULE, Report, Run};

pub fn is_closing(name: &str) -> bool {
    resource_prefix(name).is_some()
}

/// Whether `name` is the closing case of a resource that the report has cases for.
pub fn could_close(report: &Report, name: &str) -> bool {
    resource_prefix(name).is_some_and(|prefix| report.cases.iter().any(|case| case.name.starts_with(prefix)))
}

/// Whether `name` is a closing case that the report leaves out because the count after all its cases was right.
pub fn passed_unlisted(report: &Report, name: &str) -> bool {
    let run = &report.run;
    let was_counted = run.watched_ms.is_some() && run.halted.is_none();
    has_every_case(run)
        && was_counted
        && could_close(report, name)
        && report.cases.iter().all(|case| case.name != name)
}

/// Whether no filter or shard left a case out.
pub fn has_every_case(run: &Run) -> bool {
    run.filters.is_empty() && run.shard.is_none() && run.missing_shards.is_empty()
}

fn resource_prefix(name: &str) -> Option<&str> {
    name.strip_suffix(CLOSING_RULE).filter(|prefix| prefix.ends_with("::"))
}
