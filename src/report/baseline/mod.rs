//! The file of known failures: read, and applied to a report. Each entry accepts one breach of one case.

mod update;

use std::collections::HashSet;
use std::fs::File;
use std::path::Path;

use anyhow::Context;
use indexmap::{IndexMap, IndexSet};
use jiff::civil::Date;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::closing;
use super::text::some_of;
use crate::model::{BreachId, CaseReport, Kind, Known, Report, Verdict};
use crate::suite::document::{Document, Mistake, deserialize, read_up_to};

/// Room for an entry for each of 10,000 cases, several times over.
const MAX_BYTES: u64 = 16 << 20;

/// Names in one notice.
const NAMED: usize = 20;

#[derive(Default)]
pub struct Baseline {
    name: String,
    /// Kept beside the entries so that an update leaves the owner's comments and order alone.
    text: String,
    /// By case, in the file's order.
    entries: IndexMap<String, Vec<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a `reason`, named after a case")]
struct Entry {
    /// The case's main clause if absent.
    clause: Option<String>,
    /// If absent, any kind but a second payout or record.
    kind: Option<Kind>,
    #[serde(deserialize_with = "reason")]
    reason: String,
    #[serde(default, deserialize_with = "day")]
    expires: Option<Date>,
}

fn reason<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match String::deserialize(deserializer)?.trim() {
        "" => Err(D::Error::custom("the entry has an empty reason")),
        reason => Ok(reason.to_owned()),
    }
}

fn day<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Date>, D::Error> {
    let text = String::deserialize(deserializer)?;
    text.trim().parse().map(Some).map_err(|_| D::Error::custom(format!("{text} is not YYYY-MM-DD")))
}

impl Entry {
    fn clause<'a>(&'a self, case: &'a CaseReport) -> Option<&'a str> {
        self.clause.as_ref().or(case.clauses.first()).map(|clause| clause.trim())
    }

    fn covers(&self, case: &CaseReport, breach: &BreachId) -> bool {
        let covers_kind = match self.kind {
            Some(kind) => kind == breach.kind,
            None => !breach.kind.is_duplicate(),
        };
        covers_kind && self.clause(case) == Some(&breach.clause)
    }

    /// Whether the case shows that the breach is gone. A failure on another clause may only hide it.
    fn is_fixed(&self, case: &CaseReport) -> bool {
        let judgement = &case.judgement;
        let is_its_clause = |clause: &String| self.clause(case) == Some(clause);
        let is_upheld = judgement.upheld.iter().any(is_its_clause)
            && !judgement.breaches.iter().any(|breach| is_its_clause(&breach.clause));
        judgement.verdict == Verdict::Pass || (judgement.verdict == Verdict::Fail && is_upheld)
    }

    fn last_day(&self) -> Date {
        self.expires.unwrap_or(Date::MAX)
    }
}

impl Baseline {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let name = path.display().to_string();
        let read = || read_up_to(File::open(path)?, MAX_BYTES);
        let text = read().with_context(|| format!("cannot read the baseline {name}"))?;
        let document = Document { name, text };
        let tables: IndexMap<String, Value> = serde_json::from_value(document.parse()?)?;
        let mut entries = IndexMap::new();
        for (case, table) in tables {
            let of_case = parse_entries(&case, &table).map_err(|mistake| document.blame(&mistake))?;
            if entries.insert(case.trim().to_owned(), of_case).is_some() {
                let message = "this case is named twice, with different spaces around it".to_owned();
                return Err(document.blame(&Mistake { path: vec![case], message }));
            }
        }
        Ok(Self { name: document.name, text: document.text, entries })
    }

    fn entries_of(&self, case: &CaseReport) -> &[Entry] {
        self.entries.get(&case.name).map_or(&[], Vec::as_slice)
    }

    pub fn apply(&self, report: &mut Report, today: Date) {
        report.run.baseline = Some(self.name.clone());
        for case in &mut report.cases {
            case.baseline = known(self.entries_of(case), case, today);
        }
    }

    /// What the baseline's owner should hear about entries that the report's cases do not show.
    pub fn remarks(&self, report: &Report) -> Vec<String> {
        let mut remarks = Vec::new();
        let names = self.entries.keys();
        let mut fixed = Vec::from_iter(names.filter(|name| closing::passed_unlisted(report, name)).cloned());
        for case in report.cases.iter().filter(|case| case.judgement.verdict == Verdict::Fail) {
            let entries = self.entries_of(case).iter().filter(|entry| entry.is_fixed(case));
            fixed.extend(
                entries.filter_map(|entry| Some(format!("{} of {}", entry.clause(case)?, case.name))),
            );
        }
        remarks.extend(now_passing(fixed));
        for name in self.strays(report) {
            remarks.push(format!("The baseline names {name}, which is not a case here."));
        }
        remarks
    }

    /// The entries for this suite that name no case. Only a run of all the cases can tell.
    fn strays(&self, report: &Report) -> Vec<&str> {
        let run = &report.run;
        if !closing::has_every_case(run) {
            return Vec::new();
        }
        let cases: HashSet<_> = report.cases.iter().map(|case| case.name.as_str()).collect();
        let is_case = |name: &str| cases.contains(name) || closing::could_close(report, name);
        let is_of_another_suite =
            |name: &str| name.split_once("::").is_some_and(|(suite, _)| suite != run.suite);
        let names = self.entries.keys().map(String::as_str);
        names.filter(|name| !is_case(name) && !is_of_another_suite(name)).collect()
    }
}

/// A case has one table, or an array of them.
fn parse_entries(case: &str, tables: &Value) -> Result<Vec<Entry>, Mistake> {
    let entries =
        if tables.is_array() { deserialize(tables) } else { deserialize(tables).map(|one| vec![one]) };
    entries.map_err(|mut mistake: Mistake| {
        mistake.path.insert(0, case.to_owned());
        mistake
    })
}

pub fn breach_ids(case: &CaseReport) -> IndexSet<BreachId> {
    case.judgement.breaches.iter().map(BreachId::of).collect()
}

fn known(entries: &[Entry], case: &CaseReport, today: Date) -> Option<Known> {
    if entries.is_empty() {
        return None;
    }
    let (mut in_use, mut unaccepted) = (Vec::new(), Vec::new());
    for breach in breach_ids(case) {
        let covering = entries.iter().filter(|entry| entry.covers(case, &breach));
        match covering.max_by_key(|entry| entry.last_day()) {
            Some(entry) => in_use.push(entry),
            None => unaccepted.push(breach),
        }
    }
    if in_use.is_empty() {
        in_use.extend(entries);
    }
    let reasons: IndexSet<_> = in_use.iter().map(|entry| entry.reason.as_str()).collect();
    let expires = in_use.iter().filter_map(|entry| entry.expires).min();
    let expired = expires.is_some_and(|last_day| last_day < today);
    Some(Known { reason: Vec::from_iter(reasons).join("; "), expires, expired, unaccepted })
}

/// What the baseline says of the case, if anything.
pub fn standing(case: &CaseReport) -> Option<String> {
    let known = case.baseline.as_ref()?;
    let entry = match known.expires {
        Some(day) if known.expired => format!("the entry expired after {day}: {}", known.reason),
        Some(day) => format!("{} (until {day})", known.reason),
        None => known.reason.clone(),
    };
    if known.unaccepted.is_empty() {
        return Some(entry);
    }
    Some(format!("no entry accepts {}; known: {entry}", some_of(&known.unaccepted, NAMED).join(", ")))
}

pub fn now_passing(names: impl IntoIterator<Item = impl ToString>) -> Option<String> {
    let names = some_of(names, NAMED).join(", ");
    (!names.is_empty())
        .then(|| format!("In the baseline but now passing, so you can remove the entry: {names}"))
}
