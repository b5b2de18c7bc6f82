//! Several stored runs as one: the shards of a CI matrix, or runs with different filters.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Context, ensure};
use indexmap::{IndexMap, IndexSet};

use super::coverage::Mark;
use super::text::count;
use crate::model::{CaseReport, Report, Run, Shard};

/// Merges reports, each named by its file, and says what a reader should know of the merging.
pub fn merge(reports: Vec<(String, Report)>) -> anyhow::Result<(Report, Vec<String>)> {
    let runs: Vec<_> = reports.iter().map(|(file, report)| (file.as_str(), &report.run)).collect();
    let missing_shards = missing_shards(&runs)?;
    let mut run = merge_runs(&runs)?;
    run.missing_shards = missing_shards;
    let mut remarks = Vec::new();
    if runs.iter().any(|(_, other)| other.targets != runs[0].1.targets) {
        remarks.push("The merged runs were not all against the same base URL.".to_owned());
    }

    let is_one = reports.len() == 1;
    let mut merged = Report {
        counts: Vec::new(),
        format: crate::model::FORMAT,
        run,
        clauses: IndexMap::new(),
        cases: vec![],
        created: vec![],
    };
    let mut cases = IndexMap::<String, CaseReport>::new();
    let (mut repeated, mut records) = (HashSet::new(), HashSet::new());
    for (_, report) in reports {
        merged.clauses.extend(report.clauses);
        let created = report.created.into_iter();
        merged
            .created
            .extend(created.filter(|record| records.insert((record.resource.clone(), record.id.clone()))));
        for case in report.cases {
            let earlier = cases.get(&case.name).map(Mark::of);
            repeated.extend(earlier.map(|_| case.name.clone()));
            if earlier.is_none_or(|earlier| Mark::of(&case) > earlier) {
                cases.insert(case.name.clone(), case);
            }
        }
    }
    if !is_one {
        cases.sort_keys();
    }
    merged.cases = cases.into_values().collect();
    if !repeated.is_empty() {
        remarks.push(format!(
            "{} came more than once; the worse verdict stands.",
            count(repeated.len(), "case")
        ));
    }
    Ok((merged, remarks))
}

fn merge_runs(runs: &[(&str, &Run)]) -> anyhow::Result<Run> {
    let (first_file, first) = *runs.first().context("no report was given")?;
    let mut distinct: Vec<&Run> = Vec::new();
    for (file, run) in runs {
        let (one, other) = (&first.suite, &run.suite);
        ensure!(
            one == other,
            "{first_file} is a run of the suite {one} and {file} of {other}: they cannot be merged"
        );
        ensure!(
            first.suite_digest == run.suite_digest,
            "{first_file} and {file} are runs of different versions of the suite {one}: they cannot be merged"
        );
        ensure!(
            first.client == run.client,
            "{first_file} and {file} did not check the same client, or one checked a server: they cannot be merged"
        );
        if !distinct.contains(run) {
            distinct.push(run);
        }
    }
    let all = || distinct.iter().copied();
    let union = |of: fn(&Run) -> Vec<String>| Vec::from_iter(all().flat_map(of).collect::<IndexSet<_>>());
    let halted = union(|run| run.halted.iter().cloned().collect());
    let ended = |run: &Run| run.started.as_millisecond().saturating_add_unsigned(run.duration_ms);
    let started = all().map(|run| run.started).min().unwrap_or(first.started);
    Ok(Run {
        targets: union(|run| run.targets.clone()),
        profile: all().map(|run| run.profile).max().unwrap_or(first.profile),
        tag: union(|run| run.tag.split_whitespace().map(str::to_owned).collect()).join(" "),
        started,
        duration_ms: all().map(ended).max().map_or(0, |ended| ended.abs_diff(started.as_millisecond())),
        requests: all().fold(0, |sum, run| run.requests.saturating_add(sum)),
        spent: all().fold(0.into(), |sum, run| run.spent.saturating_add(sum)),
        filters: if all().any(|run| run.filters.is_empty()) {
            vec![]
        } else {
            union(|run| run.filters.clone())
        },
        shard: first.shard.filter(|_| distinct.len() == 1),
        strict: all().all(|run| run.strict),
        no_skips: all().any(|run| run.no_skips),
        halted: (!halted.is_empty()).then(|| halted.join("\n")),
        baseline: all().find_map(|run| run.baseline.clone()),
        ..first.clone()
    })
}

/// The shards of the split that no report covers. A report that was merged before covers all that it did not miss.
fn missing_shards(runs: &[(&str, &Run)]) -> anyhow::Result<Vec<Shard>> {
    let split = |run: &Run| run.shard.or(run.missing_shards.first().copied()).map(|shard| shard.of);
    let mut shards = runs.iter().filter_map(|(file, run)| Some((*file, *run, split(run)?))).peekable();
    let Some(&(first_file, first, of)) = shards.peek() else { return Ok(Vec::new()) };
    let mut missing: BTreeSet<u32> = (1..=of).collect();
    for (file, run, its_split) in shards {
        ensure!(
            its_split == of,
            "{first_file} is one of {of} shards and {file} one of {its_split}: they are not one run"
        );
        ensure!(
            (run.profile, &run.filters) == (first.profile, &first.filters),
            "the shards {first_file} and {file} differ in profile or filter, so cases may have fallen between them"
        );
        match run.shard {
            Some(shard) => drop(missing.remove(&shard.index)),
            None => missing = &missing & &run.missing_shards.iter().map(|shard| shard.index).collect(),
        }
    }
    Ok(missing.into_iter().map(|index| Shard { index, of }).collect())
}
