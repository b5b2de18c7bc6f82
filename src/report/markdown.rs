//! `report.md`: a summary for a pull request. Text that others wrote stands only in code spans and blocks,
//! where it can make no link, image, mention or markup.

use std::io::{self, Write};

use super::coverage::Mark;
use super::explain::{explain, in_brief};
use super::lead::Lead;
use super::overview::Group;
use super::text::{clip, count, line, some_of};
use super::{Overview, baseline, effects};

/// These keep an ordinary summary within the 65,536 characters of a GitHub comment.
const GROUPS: usize = 8;
const NAMES: usize = 12;
const ROWS: usize = 30;
const BLOCK_CHARACTERS: usize = 2_500;

pub fn write(overview: &Overview, out: &mut dyn Write) -> io::Result<()> {
    let (mark, word, sentence) = overview.verdict();
    writeln!(out, "## {} retrysafe {word}: {sentence}\n", sign(mark))?;
    if let Some((headline, case)) = overview.worst() {
        writeln!(out, "**{}** ({})\n", code(&headline), code(&case.name))?;
    }
    let facts = overview.facts();
    let facts = facts
        .iter()
        .filter(|(name, _)| matches!(*name, "suite" | "client" | "target" | "profile" | "filter" | "shard"));
    let facts: Vec<_> = facts.map(|(name, value)| format!("{name} {}", code(value))).collect();
    writeln!(out, "{} ({})", overview.totals(), facts.join(", "))?;
    for (label, text) in [
        ("Money moved", effects::money_moved(&overview.report.run)),
        ("Left behind", effects::left_in_brief(overview.report)),
    ] {
        if let Some(text) = text {
            writeln!(out, "\n{label}: {}", code(&text))?;
        }
    }
    list(out, "Notices", overview.remarks.iter().map(|remark| code(remark)))?;

    for group in overview.failures.iter().take(GROUPS) {
        let headline = Lead::of(group.cases[0]).map_or(group.cause.clone(), |lead| lead.headline);
        writeln!(out, "\n### {}\n", code(&headline))?;
        writeln!(out, "{} failed in this way: {}\n", count(group.cases.len(), "case"), names(group))?;
        let text = explain(group.cases[0], &overview.report.clauses);
        let text = clip(text.trim_end(), BLOCK_CHARACTERS);
        let fence = backticks(&text, 3);
        writeln!(out, "{fence}text\n{text}\n{fence}")?;
    }
    let with_cause = |group: &Group| format!("{}: {}", names(group), code(&group.cause));
    list(out, "Further failures", overview.failures.iter().skip(GROUPS).map(with_cause))?;
    list(out, "Inconclusive", overview.inconclusive.iter().map(with_cause))?;
    let known = overview
        .known_failures()
        .filter_map(|case| Some(format!("{}: {}", code(&case.name), code(&baseline::standing(case)?))));
    list(out, "Known failures", known)?;
    list(out, "Skipped", overview.skipped.iter().map(with_cause))?;
    list(out, "Not tested", overview.untested().into_iter().map(code))?;
    list(out, "Notes", overview.notes.iter().map(|(note, _)| code(&in_brief(note))))?;
    let changes = overview.changes.iter().flatten();
    let changes = changes.map(|change| {
        let detail = change.detail.as_ref().map(|detail| format!(", {}", code(detail))).unwrap_or_default();
        format!("{}: {} → {}{detail}", code(change.name), change.before, change.after)
    });
    list(out, "Changed since the earlier run", changes)?;
    clauses(overview, out)
}

fn clauses(overview: &Overview, out: &mut dyn Write) -> io::Result<()> {
    let clauses = overview.clauses_worst_first();
    writeln!(out, "\n### Clauses\n\n| Clause | Result | Cases |\n|---|---|---|")?;
    for clause in clauses.iter().take(ROWS) {
        let id = code(&clause.id.replace('|', "¦"));
        writeln!(out, "| {id} | {} {} | {} |", sign(clause.mark), clause.standing(), clause.detail)?;
    }
    if clauses.len() > ROWS {
        writeln!(out, "| and {} more | | |", clauses.len() - ROWS)?;
    }
    writeln!(out)
}

fn list(out: &mut dyn Write, title: &str, items: impl Iterator<Item = String>) -> io::Result<()> {
    let items = some_of(items, ROWS);
    if items.is_empty() { Ok(()) } else { writeln!(out, "\n### {title}\n\n- {}", items.join("\n- ")) }
}

fn names(group: &Group) -> String {
    some_of(group.cases.iter().map(|case| code(&case.name)), NAMES).join(", ")
}

fn sign(mark: Mark) -> &'static str {
    match mark {
        Mark::Fail => "❌",
        Mark::Known | Mark::Inconclusive => "⚠️",
        Mark::Pass => "✅",
        Mark::Skipped | Mark::Silent => "➖",
    }
}

fn code(text: &str) -> String {
    let text = line(text, 300);
    let ticks = backticks(&text, 1);
    // A span that begins or ends with a backtick, or is empty, needs the spaces.
    let space = if ticks.len() > 1 || text.is_empty() { " " } else { "" };
    format!("{ticks}{space}{text}{space}{ticks}")
}

/// More backticks than the text has in a row.
fn backticks(text: &str, at_least: usize) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(at_least.max(longest + 1))
}
