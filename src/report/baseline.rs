//! The file of known failures: read, applied to a report, and brought up to date from one.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use indexmap::IndexMap;
use jiff::civil::Date;
use serde::Deserialize;
use toml_edit::{DocumentMut, Item, Table};

use super::text::line;
use super::write_atomically;
use crate::model::{Known, Report, Verdict};

/// Room for an entry for each of 10,000 cases, several times over.
const MAX_BYTES: u64 = 16 << 20;

const HEADING: &str = "\
# Known failures, for `retrysafe run --baseline`. Each table is named after a case, and has
#   reason = \"why the failure is accepted for now\"
#   expires = 2030-12-31   (optional; the last day, in UTC, on which it is accepted)
";

#[derive(Default)]
pub struct Baseline {
    name: String,
    /// Kept beside the entries so that an update leaves the owner's comments and order alone.
    document: DocumentMut,
    entries: IndexMap<String, (String, Option<Date>)>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a `reason`, named after a case")]
struct Entry {
    reason: String,
    expires: Option<toml::Value>,
}

impl Baseline {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let read = || {
            let size = std::fs::metadata(path)?.len();
            ensure!(size <= MAX_BYTES, "it is larger than the limit of {} MiB", MAX_BYTES >> 20);
            Self::parse(path.display().to_string(), &std::fs::read_to_string(path)?)
        };
        read().with_context(|| format!("cannot read the baseline {}", path.display()))
    }

    fn parse(name: String, text: &str) -> anyhow::Result<Self> {
        let mut entries = IndexMap::new();
        for (case, entry) in toml::from_str::<IndexMap<String, Entry>>(text)? {
            ensure!(!entry.reason.trim().is_empty(), "the entry for {case} has an empty reason");
            let expires = entry.expires.map(|value| {
                let day = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
                day.parse()
                    .map_err(|_| anyhow!("the entry for {case} expires on {day}, which is not YYYY-MM-DD"))
            });
            let expires = expires.transpose()?;
            entries.insert(case.trim().to_owned(), (entry.reason.trim().to_owned(), expires));
        }
        Ok(Self { name, document: text.parse()?, entries })
    }

    pub fn apply(&self, report: &mut Report, today: Date) {
        report.run.baseline = Some(self.name.clone());
        for case in &mut report.cases {
            case.baseline = self.entries.get(&case.name).cloned().map(|(reason, expires)| Known {
                reason,
                expires,
                expired: expires.is_some_and(|last_day| last_day < today),
            });
        }
    }

    /// The entries for this suite that name no case. Only a run of all the cases can tell.
    pub fn strays(&self, report: &Report) -> Vec<&str> {
        let run = &report.run;
        if !run.filters.is_empty() || run.shard.is_some() || !run.missing_shards.is_empty() {
            return Vec::new();
        }
        let cases: HashSet<_> = report.cases.iter().map(|case| case.name.as_str()).collect();
        let is_of_another_suite =
            |name: &str| name.split_once("::").is_some_and(|(suite, _)| suite != run.suite);
        let names = self.entries.keys().map(String::as_str);
        names.filter(|name| !cases.contains(name) && !is_of_another_suite(name)).collect()
    }

    /// Adds the report's failures and drops its passes. Entries of which it says nothing stay.
    pub fn write_updated(&self, report: &Report, path: &Path) -> anyhow::Result<()> {
        let mut document = self.document.clone();
        let passed = report.cases.iter().filter(|case| case.judgement.verdict == Verdict::Pass);
        let passed: HashSet<_> = passed.map(|case| case.name.as_str()).collect();
        document.retain(|name, _| !passed.contains(name.trim()));
        for case in report.cases.iter().filter(|case| !self.entries.contains_key(&case.name)) {
            if let Some(breach) = case.judgement.breaches.first() {
                let mut entry = Table::new();
                entry["reason"] =
                    toml_edit::value(line(breach.likely.as_ref().unwrap_or(&breach.actual), 200));
                document[&case.name] = Item::Table(entry);
            }
        }
        let text = document.to_string();
        let heading = if text.contains(HEADING) { "" } else { HEADING };
        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        write_atomically(path, |out| write!(out, "{heading}{text}"))
    }
}

pub fn baseline_entry(known: &Known) -> String {
    match known.expires {
        Some(day) if known.expired => format!("the entry expired after {day}: {}", known.reason),
        Some(day) => format!("{} (until {day})", known.reason),
        None => known.reason.clone(),
    }
}
