//! The end of a run on the terminal: failures, what could not be checked, the clauses, the verdict.

use std::cmp::Reverse;
use std::io::Write;

use super::coverage::Mark;
use super::explain::{in_brief, lay_out, payments_left};
use super::layout::{BOLD, CHANGED, DIM, PLAIN, Sheet, style};
use super::lead::{Lead, rank};
use super::overview::Group;
use super::text::{count, some_of};
use super::{Folder, Overview, baseline, effects};
use crate::model::CaseReport;

/// Failures shown in full. Beyond this, only the first of each cause is, and the rest get a line each.
const IN_FULL: usize = 4;

/// Lines in any one list, without `--verbose`.
const LISTED: usize = 30;

/// Clause ids that fit a line. More with one reason for being uncovered share a row.
const IDS_A_LINE: usize = 4;

/// Ids of payments that a halted run lists, without `--verbose`. A default run makes far fewer.
const PAYMENTS: usize = 200;

/// Prose is hard to read in longer lines.
const MAX_WIDTH: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verbosity {
    Quiet,
    Normal,
    Verbose,
}

pub struct Console<'a> {
    pub overview: &'a Overview<'a>,
    pub folder: &'a Folder,
    pub verbosity: Verbosity,
}

/// A reader that has gone away, as `head` does, must not change the verdict or lose a report.
pub(super) fn print(text: &str) {
    let _ = anstream::stdout().lock().write_all(text.as_bytes());
}

impl Console<'_> {
    pub fn print(&self) {
        let width = terminal_size::terminal_size_of(std::io::stdout());
        let mut sheet = Sheet::new(width.map(|(width, _)| usize::from(width.0).min(MAX_WIDTH)));
        self.cases_in_full(&mut sheet);
        self.causes(&mut sheet);
        self.unchecked(&mut sheet, Mark::Inconclusive, &self.overview.inconclusive);
        self.known_failures(&mut sheet);
        if self.verbosity != Verbosity::Quiet || self.overview.report.run.no_skips {
            self.unchecked(&mut sheet, Mark::Skipped, &self.overview.skipped);
        }
        if self.verbosity != Verbosity::Quiet {
            self.notes(&mut sheet);
            self.clauses(&mut sheet);
        }
        self.changes(&mut sheet);
        if self.overview.report.run.halted.is_some() {
            payments_left(&mut sheet, self.overview.report, self.limit(PAYMENTS));
        }
        self.verdict(&mut sheet);
        print(if self.verbosity == Verbosity::Quiet { sheet.text.trim_start() } else { &sheet.text });
    }

    fn limit(&self, usual: usize) -> usize {
        if self.verbosity == Verbosity::Verbose { usize::MAX } else { usual }
    }

    fn cases_in_full(&self, sheet: &mut Sheet) {
        let Overview { report, failures, .. } = self.overview;
        let verbose = self.verbosity == Verbosity::Verbose;
        let mut cases: Vec<&CaseReport> = failures.iter().flat_map(|group| group.cases.clone()).collect();
        if verbose {
            cases = report.cases.iter().filter(|case| !case.history.exchanges.is_empty()).collect();
        } else if cases.len() > IN_FULL {
            cases = failures.iter().take(IN_FULL).map(|group| group.cases[0]).collect();
        }
        cases.sort_by_cached_key(|case| (Reverse(Mark::of(case)), rank(case)));
        for case in cases {
            sheet.gap();
            lay_out(sheet, case, &report.clauses, verbose);
            sheet.command("curl", &self.folder.reproduction(case).unwrap_or_default());
        }
    }

    fn causes(&self, sheet: &mut Sheet) {
        let groups = &self.overview.failures;
        let failures: usize = groups.iter().map(|group| group.cases.len()).sum();
        if failures < 2 {
            return;
        }
        sheet.gap();
        let hint =
            if failures > self.limit(IN_FULL) { "(--verbose and report.html show each in full)" } else { "" };
        sheet.heading(BOLD, &format!("{} by likely cause", count(failures, "failure")), hint);
        for group in groups.iter().take(self.limit(LISTED)) {
            sheet.field(&count(group.cases.len(), "case"), &group.cause);
            let lead = Lead::of(group.cases[0]);
            sheet.field(
                "usual fix",
                lead.and_then(|lead| lead.explanation.fix.as_deref()).unwrap_or_default(),
            );
            let row = |case: &&CaseReport| {
                let headline = Lead::of(case).map(|lead| lead.headline).unwrap_or_default();
                vec![(style(Mark::Fail), format!("  {}", case.name)), (PLAIN, headline)]
            };
            sheet.table(Some(""), &Vec::from_iter(group.cases.iter().take(self.limit(LISTED)).map(row)));
            self.omitted(sheet, group.cases.len());
        }
        self.omitted(sheet, groups.len());
    }

    fn unchecked(&self, sheet: &mut Sheet, mark: Mark, groups: &[Group]) {
        for group in groups.iter().take(self.limit(LISTED)) {
            sheet.gap();
            let word = mark.name().to_uppercase();
            match group.cases.as_slice() {
                [case] => sheet.heading(style(mark), &word, &case.name),
                cases => sheet.heading(style(mark), &word, &count(cases.len(), "case")),
            }
            sheet.field("reason", &group.cause);
            match group.cases.as_slice() {
                [case] if mark == Mark::Inconclusive => sheet.command("rerun", &case.rerun),
                [_] => {}
                cases => {
                    // Each skipped case is a gap in the gate. For an outage, a few examples are enough.
                    let limit = self.limit(if mark == Mark::Skipped { LISTED } else { 5 });
                    sheet.list(Some("cases"), some_of(cases.iter().map(|case| &case.name), limit));
                }
            }
        }
        self.omitted(sheet, groups.len());
    }

    fn known_failures(&self, sheet: &mut Sheet) {
        let known = self.overview.known_failures();
        for (place, case) in known.clone().take(self.limit(LISTED)).enumerate() {
            if place == 0 {
                sheet.gap();
            }
            sheet.heading(style(Mark::Known), "KNOWN", &case.name);
            if let Some(lead) = Lead::of(case) {
                sheet.headline(&lead.headline);
            }
            sheet.field("baseline", &baseline::standing(case).unwrap_or_default());
        }
        self.omitted(sheet, known.count());
    }

    fn notes(&self, sheet: &mut Sheet) {
        let notes = &self.overview.notes;
        if notes.is_empty() {
            return;
        }
        sheet.gap();
        sheet.heading(BOLD, "Notes: the contract allows these; they fail only with --strict", "");
        for (note, cases) in notes.iter().take(self.limit(LISTED)) {
            let names = some_of(cases.iter().map(|case| &case.name), self.limit(2)).join(", ");
            sheet.field("note", &format!("{} ({names})", in_brief(note)));
        }
        self.omitted(sheet, notes.len());
    }

    fn clauses(&self, sheet: &mut Sheet) {
        let covered = self.overview.clauses.iter().filter(|clause| clause.mark != Mark::Silent);
        let mut covered: Vec<_> = covered.collect();
        if covered.is_empty() && self.overview.report.run.halted.is_some() {
            return;
        }
        sheet.gap();
        sheet.heading(BOLD, "Clauses", "");
        let all = covered.len();
        if all > self.limit(LISTED) {
            covered.sort_by_key(|clause| Reverse(clause.mark));
        }
        let row = |mark, standing: &str, subject: &str, detail: &str| {
            vec![(style(mark), standing.to_owned()), (PLAIN, subject.to_owned()), (DIM, detail.to_owned())]
        };
        let covered = covered.iter().take(self.limit(LISTED));
        let mut rows: Vec<_> =
            covered.map(|clause| row(clause.mark, clause.standing(), clause.id, &clause.detail)).collect();
        for ((standing, why), ids) in self.overview.uncovered() {
            if ids.len() <= self.limit(IDS_A_LINE) {
                rows.extend(ids.iter().map(|id| row(Mark::Silent, standing, id, why)));
            } else {
                rows.push(row(Mark::Silent, standing, &count(ids.len(), "clause"), &format!("{why}:")));
                let ids = some_of(ids, LISTED);
                rows.extend(
                    ids.chunks(IDS_A_LINE).map(|ids| vec![(PLAIN, String::new()), (DIM, ids.join(", "))]),
                );
            }
        }
        sheet.table(None, &rows);
        self.omitted(sheet, all);
    }

    fn changes(&self, sheet: &mut Sheet) {
        let Some(changes) = &self.overview.changes else { return };
        sheet.gap();
        sheet.heading(
            BOLD,
            &format!("{} changed since the earlier run", count(changes.len(), "verdict")),
            "",
        );
        let rows = changes.iter().take(self.limit(LISTED)).flat_map(|change| {
            let verdicts = format!("{} -> {}", change.before, change.after);
            let mut rows = vec![vec![(CHANGED, verdicts), (PLAIN, change.name.to_owned())]];
            for part in change.detail.iter().flat_map(|detail| detail.split("; ")) {
                rows.push(vec![(PLAIN, String::new()), (PLAIN, format!("  {part}"))]);
            }
            rows
        });
        sheet.table(None, &rows.collect::<Vec<_>>());
        self.omitted(sheet, changes.len());
    }

    fn verdict(&self, sheet: &mut Sheet) {
        sheet.gap();
        let (mark, word, sentence) = self.overview.verdict();
        sheet.heading(style(mark).bold(), &format!("{word}:"), &sentence);
        if let Some((headline, case)) = self.overview.worst() {
            sheet.field("found", &format!("{headline} ({})", case.name));
        }
        self.overview.remarks.iter().for_each(|remark| sheet.field("notice", remark));
        sheet.field("ran", &self.overview.totals());
        if self.verbosity == Verbosity::Quiet {
            return;
        }
        self.overview.untested().iter().for_each(|line| sheet.field("untested", line));
        let facts = self.overview.facts();
        let facts = facts
            .iter()
            .filter(|(name, _)| !matches!(*name, "started" | "left behind" | "tag" | "retrysafe"));
        sheet.field(
            "with",
            &facts.map(|(name, value)| format!("{name} {value}")).collect::<Vec<_>>().join(", "),
        );
        sheet.field("left", &effects::left_in_brief(self.overview.report).unwrap_or_default());
        sheet.command("reports", &self.folder.contents());
    }

    fn omitted(&self, sheet: &mut Sheet, all: usize) {
        if all > self.limit(LISTED) {
            sheet.field("", &format!("and {} more; --verbose shows all", all - LISTED));
        }
    }
}
