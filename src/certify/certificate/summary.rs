//! A certificate for people: the lines that `verify` prints, and the page.

use std::io::{self, Write};

use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;
use minijinja::{Environment, UndefinedBehavior};
use serde::Serialize;

use super::coverage::{Resources, by_clause};
use super::reference::short_name;
use super::{Audit, Grouped, Statement, has_crash_scenarios};
use crate::certify::scenario::CRASHES_UNTESTED;
use crate::model::{Exit, Report, Run, Verdict};
use crate::report::{printable, some_of};

const CAVEAT: &str = "A signature shows who ran the test, not that they ran it honestly.";

/// Cases named for each reason, and notes shown. The report has them all.
const LISTED: usize = 12;

#[derive(Serialize)]
pub struct Summary {
    word: &'static str,
    meaning: &'static str,
    /// The page's class for the result.
    tone: &'static str,
    subject: String,
    faults: Vec<String>,
    gaps: Vec<String>,
    facts: Vec<(&'static str, String)>,
    clauses: Vec<ClauseRow>,
    /// The rules that were played on each resource, with their verdicts.
    played: IndexMap<String, Vec<(String, Verdict)>>,
    not_played: Vec<String>,
    notes: Vec<String>,
    caveat: &'static str,
}

#[derive(Serialize)]
struct ClauseRow {
    id: String,
    requirement: String,
    shown: String,
    not_shown: String,
}

impl Summary {
    /// `signer` is the fingerprint of the key.
    pub fn new(statement: &Statement, audit: &Audit, signer: String) -> Self {
        let report = &statement.report;
        let (word, meaning, tone) = match audit.exit() {
            Exit::Passed => ("VERIFIED", "the run is unaltered and complete, and it passed", "pass"),
            Exit::Breach => ("REJECTED", "the signature is valid, but the run did not pass", "fail"),
            _ => (
                "INCOMPLETE",
                "the signature is valid, but the run is not all that was asked for",
                "inconclusive",
            ),
        };
        let clauses = by_clause(report).into_iter().map(|(id, Resources { shown, not_shown })| ClauseRow {
            id: id.to_owned(),
            requirement: audit.comparison.clauses.get(id).unwrap_or(&report.clauses[id]).clone(),
            shown: Vec::from_iter(shown).join(", "),
            not_shown: Vec::from_iter(not_shown).join(", "),
        });
        let mut played = IndexMap::<_, Vec<_>>::new();
        for case in report.cases.iter().filter(|case| case.judgement.verdict != Verdict::Skipped) {
            let rule = case.rule.trim_start_matches("client-").to_owned();
            played.entry(case.resource.clone()).or_default().push((rule, case.judgement.verdict));
        }
        let mut notes = IndexMap::new();
        for note in report.cases.iter().flat_map(|case| &case.judgement.notes) {
            notes.entry(&note.expected).or_insert_with(|| format!("{}: {}", note.clause, note.actual));
        }
        Self {
            word,
            meaning,
            tone,
            subject: statement.claims.subject.clone(),
            faults: audit.faults.clone(),
            gaps: audit.gaps.clone(),
            facts: facts(statement, audit, signer),
            clauses: clauses.collect(),
            played,
            not_played: not_played(report, &audit.comparison.missing),
            notes: some_of(notes.into_values(), LISTED),
            caveat: CAVEAT,
        }
    }

    pub fn text(&self) -> String {
        let on = |id: &str, resources: &str| {
            if resources.is_empty() { id.to_owned() } else { format!("{id} ({resources})") }
        };
        let covered = self.clauses.iter().filter(|it| !it.shown.is_empty()).map(|it| on(&it.id, &it.shown));
        let lacking = self.clauses.iter().filter(|it| it.shown.is_empty() || !it.not_shown.is_empty());

        let mut lines = Vec::new();
        lines.extend(self.faults.iter().map(|fault| ("rejected", fault.clone())));
        lines.extend(self.gaps.iter().map(|gap| ("incomplete", gap.clone())));
        lines.extend(self.facts.iter().cloned());
        lines.extend(covered.map(|clause| ("covered", clause)));
        lines.extend(lacking.map(|it| ("not covered", on(&it.id, &it.not_shown))));
        lines.extend(self.not_played.iter().map(|what| ("not tested", what.clone())));
        lines.extend(self.notes.iter().map(|note| ("note", note.clone())));
        // The signer wrote these, and must not be able to add lines of their own.
        let lines = lines.iter().map(|(label, value)| format!("  {label:<13}{}\n", value.replace('\n', " ")));
        format!("{}: {}\n{}{CAVEAT}\n", self.word, self.meaning, lines.collect::<String>())
    }

    /// One page with no script and no outside file. The template escapes every value.
    pub fn write_page(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut templates = Environment::new();
        templates.set_undefined_behavior(UndefinedBehavior::Strict);
        templates.set_trim_blocks(true);
        let page = templates.render_named_str("certificate.html", include_str!("page.html"), self);
        out.write_all(printable(&page.map_err(io::Error::other)?).as_bytes())
    }
}

fn facts(
    Statement { claims, report }: &Statement,
    audit: &Audit,
    signer: String,
) -> Vec<(&'static str, String)> {
    let (run, targets) = (&report.run, report.run.targets.join(", "));
    let time = |time: Timestamp| time.strftime("%Y-%m-%d %H:%M:%S UTC").to_string();
    let counts = [Verdict::Pass, Verdict::Fail, Verdict::Inconclusive, Verdict::Skipped]
        .map(|verdict| format!("{} {}", report.count(verdict), verdict.name()));
    let checked = match &run.client {
        Some(client) => format!("the client `{client}`, against {targets}"),
        None => format!("the server at {targets}"),
    };
    let settings = if run.tuning.is_empty() { "the defaults".to_owned() } else { run.tuning.join(" ") };
    let mut facts = vec![
        ("subject", claims.subject.clone()),
        ("checked", checked),
        ("artifact", claims.artifact.clone().unwrap_or_default()),
        ("challenge", claims.challenge.clone().unwrap_or_default()),
        ("signed by", signer),
        ("run", time(run.started)),
        ("issued", time(claims.issued)),
        ("retrysafe", run.tool_version.clone()),
        ("suite", format!("{}: {}", run.suite, audit.comparison.suite)),
        ("digest", run.suite_digest.clone()),
        ("profile", format!("{}{}", run.profile.name(), if run.strict { ", strict" } else { "" })),
        ("settings", settings),
        ("watch", watch(run)),
        ("cases", counts.join(", ")),
    ];
    facts.retain(|(_, value)| !value.is_empty());
    facts
}

fn watch(run: &Run) -> String {
    match (run.watched_ms, &run.client) {
        (Some(ms), _) => format!("payouts were counted {} s after the last retry", ms / 1000),
        (None, Some(_)) => "none: a client is judged by what it sends".to_owned(),
        (None, None) => "none: payouts were not counted at the end of the run".to_owned(),
    }
}

fn not_played(report: &Report, missing: &[String]) -> Vec<String> {
    let mut lines: IndexSet<_> = report.run.untested.iter().cloned().collect();
    if report.run.client.is_some() && !has_crash_scenarios(report) {
        lines.insert(CRASHES_UNTESTED.to_owned());
    }
    let mut skipped = Grouped::new();
    for case in report.cases.iter().filter(|case| case.judgement.verdict == Verdict::Skipped) {
        let why = case.judgement.reason.clone().unwrap_or_default();
        skipped.entry(why).or_default().push(short_name(&case.name).to_owned());
    }
    if !missing.is_empty() {
        skipped.insert("not in this run".to_owned(), missing.to_vec());
    }
    lines.extend(skipped.iter().map(|(why, cases)| format!("{}: {why}", some_of(cases, LISTED).join(", "))));
    lines.into_iter().collect()
}
