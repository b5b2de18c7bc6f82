//! `--write-baseline`: brings the file up to date from a report, and keeps what people wrote in it.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, ensure};
use toml_edit::{ArrayOfTables, DocumentMut, Item, Table, value};

use super::{Baseline, Entry, NAMED, breach_ids};
use crate::model::{BreachId, CaseReport, Finding, Kind, Report};
use crate::report::text::{line, some_of};
use crate::report::{closing, write_atomically};

const HEADING: &str = "\
# Known failures, for `retrysafe run --baseline`. Each table is named after a case, accepts one breach, and has
#   clause, kind   (as the failure's report gives them)
#   reason = \"why the breach is accepted for now\"
#   expires = 2030-12-31   (optional; the last day, in UTC, on which it is accepted)
";

/// As version 0.1.0 wrote it. It gives way to the present one.
const FIRST_HEADING: &str = "\
# Known failures, for `retrysafe run --baseline`. Each table is named after a case, and has
#   reason = \"why the failure is accepted for now\"
#   expires = 2030-12-31   (optional; the last day, in UTC, on which it is accepted)
";

const REASON_CHARACTERS: usize = 200;

impl Baseline {
    /// The file as it is before an update. It need not exist.
    pub fn read_to_update(path: &Path) -> anyhow::Result<Self> {
        if !path.exists() {
            return Ok(Self::default());
        }
        ensure!(path.is_file(), "cannot update the baseline {}: it is not an ordinary file", path.display());
        Self::read(path)
    }

    /// Adds the report's breaches and drops those that are fixed. Entries of which it says nothing stay.
    /// Returns notices that name what the file now accepts and did not before.
    pub fn write_updated(&self, report: &Report, path: &Path) -> anyhow::Result<Vec<String>> {
        let text = self.text.replace("\r\n", "\n").replace(HEADING, "").replace(FIRST_HEADING, "");
        let mut document: DocumentMut = text.parse()?;
        document.retain(|name, _| !closing::passed_unlisted(report, name.trim()));
        let keys: HashMap<_, _> =
            document.iter().map(|(key, _)| (key.trim().to_owned(), key.to_owned())).collect();

        let (mut first_entries, mut further_entries) = (Vec::new(), Vec::new());
        for case in &report.cases {
            let entries = self.entries_of(case);
            let key = keys.get(&case.name).unwrap_or(&case.name);
            let mut tables = ArrayOfTables::new();
            for (entry, table) in entries.iter().zip(tables_of(document.get(key))) {
                tables.extend(revised(entry, table, case));
            }
            for breach in new_breaches(entries, case) {
                tables.push(new_table(breach));
                let added = if entries.is_empty() { &mut first_entries } else { &mut further_entries };
                added.push(format!("{} in {}", BreachId::of(breach), case.name));
            }
            if tables.is_empty() {
                document.remove(key);
            } else {
                document.insert(key, Item::ArrayOfTables(tables));
            }
        }

        let folder = path.parent().unwrap_or(path);
        std::fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
        write_atomically(path, |out| write!(out, "{HEADING}\n{}", document.to_string().trim_start()))?;

        let notices =
            [("now accepts", first_entries), ("now also accepts, in cases that it had:", further_entries)];
        let notices = notices.into_iter().filter(|(_, added)| !added.is_empty());
        let notice =
            |(verb, added)| format!("{} {verb} {}.", path.display(), some_of(added, NAMED).join(", "));
        Ok(notices.map(notice).collect())
    }
}

/// A case's tables, in whichever of TOML's forms they were written.
fn tables_of(item: Option<&Item>) -> Vec<Table> {
    match item.cloned().unwrap_or_default().into_array_of_tables() {
        Ok(tables) => tables.into_iter().collect(),
        Err(item) => item.into_table().into_iter().collect(),
    }
}

/// What takes an entry's place: nothing if its breach is fixed, and exact entries if it named no kind.
fn revised(entry: &Entry, mut table: Table, case: &CaseReport) -> Vec<Table> {
    if entry.is_fixed(case) {
        return Vec::new();
    }
    let covered = Vec::from_iter(breach_ids(case).into_iter().filter(|breach| entry.covers(case, breach)));
    if covered.is_empty() || (entry.clause.is_some() && entry.kind.is_some()) {
        return vec![table];
    }
    let mut tables = Vec::new();
    for breach in covered {
        name_breach(&mut table, &breach);
        tables.push(table.clone());
        // The comment above the entry is written once.
        table.decor_mut().clear();
    }
    tables
}

/// One finding for each breach that no entry covers. An expired entry is its owner's to renew.
fn new_breaches<'a>(entries: &[Entry], case: &'a CaseReport) -> Vec<&'a Finding> {
    let mut open = breach_ids(case);
    open.retain(|breach| !entries.iter().any(|entry| entry.covers(case, breach)));
    case.judgement.breaches.iter().filter(|finding| open.swap_remove(&BreachId::of(finding))).collect()
}

fn new_table(breach: &Finding) -> Table {
    let mut table = Table::new();
    name_breach(&mut table, &BreachId::of(breach));
    let reason = line(breach.likely.as_ref().unwrap_or(&breach.actual), REASON_CHARACTERS);
    table["reason"] = value(if reason.trim().is_empty() { "not looked into yet" } else { &reason });
    table
}

fn name_breach(table: &mut Table, breach: &BreachId) {
    table["clause"] = value(&breach.clause);
    if breach.kind != Kind::Unstated {
        table["kind"] = value(breach.kind.name());
    }
}
