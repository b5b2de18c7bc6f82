//! Several stored runs as one: the shards of a CI matrix, or runs with different filters.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::{Context, ensure};
use indexmap::{IndexMap, IndexSet};

use super::closing::is_closing;
use super::coverage::Mark;
use super::effects::is_embedded;
use super::text::count;
use crate::model::{
    BreachId, CaseReport, Created, FORMAT, Finding, Judgement, Report, Run, Shard, Verdict, Waits,
};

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
        format: FORMAT,
        run,
        clauses: IndexMap::new(),
        cases: vec![],
        created: vec![],
    };
    let mut records = IndexMap::<_, Created>::new();
    let mut seen_runs = Vec::new();
    for (_, report) in reports {
        merged.clauses.extend(report.clauses);
        // Taking over the first report's cases saves a copy of them.
        if merged.cases.is_empty() {
            merged.cases = report.cases;
        } else {
            merged.cases.extend(report.cases);
        }
        for record in report.created {
            let is_cleaned = record.cleaned;
            records.entry((record.resource.clone(), record.id.clone())).or_insert(record).cleaned |=
                is_cleaned;
        }
        if !seen_runs.contains(&report.run) {
            merged.counts.extend(report.counts);
            seen_runs.push(report.run);
        }
    }
    merged.created = records.into_values().collect();
    let repeated = merge_cases(&mut merged.cases);
    if repeated > 0 {
        remarks.push(format!("{} came more than once; the worse verdict stands.", count(repeated, "case")));
    }
    add_missing_cases(&mut merged);
    if !is_one {
        merged.cases.sort_unstable_by(|one, other| one.name.cmp(&other.name));
    }
    Ok((merged, remarks))
}

/// Leaves one case for each name. Returns how many of the planned ones came more than once.
fn merge_cases(all: &mut Vec<CaseReport>) -> usize {
    // Each run's closing count is evidence of its own. A baseline may accept the one that failed, and must not
    // thereby hide one that could not be read.
    let failed = all.iter().filter(|case| is_closing(&case.name) && case.judgement.verdict == Verdict::Fail);
    let failed: HashSet<_> = failed.map(|case| case.name.clone()).collect();
    for case in all.iter_mut() {
        if case.judgement.verdict == Verdict::Inconclusive && failed.contains(&case.name) {
            case.name += "-inconclusive";
        }
    }

    let mut first_places = HashMap::new();
    let mut repeated = HashSet::new();
    for place in 0..all.len() {
        let first = *first_places.entry(all[place].name.clone()).or_insert(place);
        let Ok([kept, again]) = all.get_disjoint_mut([first, place]) else { continue };
        if !is_closing(&again.name) {
            repeated.insert(first);
        }
        if Mark::of(again) > Mark::of(kept) {
            std::mem::swap(kept, again);
        }
        add_other_breaches(kept, again);
    }
    // Only the first case with a name still finds it in the map.
    all.retain(|case| first_places.remove(&case.name).is_some());
    repeated.len()
}

/// Keeps the breaches that only the dropped result had, so that a baseline cannot accept the case without them.
fn add_other_breaches(kept: &mut CaseReport, dropped: &CaseReport) {
    for breach in &dropped.judgement.breaches {
        let id = BreachId::of(breach);
        if kept.judgement.breaches.iter().any(|known| BreachId::of(known) == id) {
            continue;
        }
        if let Some(known) = kept.baseline.as_mut().filter(|_| !dropped.is_known_breach(breach)) {
            known.unaccepted.push(id);
        }
        kept.judgement.upheld.retain(|clause| *clause != breach.clause);
        // Its request numbers belong to a history that is not kept.
        kept.judgement.breaches.push(Finding { exchanges: Vec::new(), ..breach.clone() });
    }
}

/// When every shard is here, a planned case that none of them holds is inconclusive.
fn add_missing_cases(report: &mut Report) {
    if !report.run.missing_shards.is_empty() {
        return;
    }
    let held: HashSet<_> = report.cases.iter().map(|case| &case.name).collect();
    let why =
        "the case was planned, but no shard holds it; give every shard the same flags, variables and version";
    let missing = report.run.planned.iter().filter(|name| !held.contains(name)).map(|name| {
        let mut parts = name.rsplit("::").map(str::to_owned);
        CaseReport {
            name: name.clone(),
            rule: parts.next().unwrap_or_default(),
            resource: parts.next().unwrap_or_default(),
            judgement: Judgement::because(Verdict::Inconclusive, why),
            baseline: None,
            about: String::new(),
            clauses: Vec::new(),
            duration_ms: 0,
            runs: 0,
            failed_runs: 0,
            rerun: String::new(),
            terms: Default::default(),
            history: Default::default(),
        }
    });
    let missing = Vec::from_iter(missing);
    report.cases.extend(missing);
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
    let mut targets = union(|run| run.targets.clone());
    // The records on a real server must still be listed as left behind.
    if !all().all(is_embedded) {
        targets.iter_mut().filter(|target| *target == Run::EMBEDDED).for_each(|it| *it += " (in part)");
    }
    Ok(Run {
        targets,
        profile: all().map(|run| run.profile).max().unwrap_or(first.profile),
        tag: union(|run| run.tag.split_whitespace().map(str::to_owned).collect()).join(" "),
        started,
        duration_ms: all().map(ended).max().map_or(0, |ended| ended.abs_diff(started.as_millisecond())),
        requests: all().fold(0, |sum, run| run.requests.saturating_add(sum)),
        spent: all().fold(0.into(), |sum, run| run.spent.saturating_add(sum)),
        unpriced: all().fold(0, |sum, run| run.unpriced.saturating_add(sum)),
        // The whole shows no more than its weakest part.
        waits: all().filter_map(|run| run.waits).reduce(|one, other| Waits {
            settle_ms: one.settle_ms.min(other.settle_ms),
            watch_ms: one.watch_ms.min(other.watch_ms),
        }),
        watched_ms: all().filter_map(|run| run.watched_ms).min(),
        upgraded_from: all().filter_map(|run| run.upgraded_from).min(),
        planned: union(|run| run.planned.clone()),
        untested: union(|run| run.untested.clone()),
        tuning: union(|run| run.tuning.clone()),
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
