//! `report.html`: one page with no script and no outside file. The templates escape every value.

mod case;
mod grid;
mod timeline;

use std::collections::HashMap;
use std::io::{self, Write};

use minijinja::{Environment, UndefinedBehavior, Value, context};

use super::coverage::Mark;
use super::lead::{Lead, rank};
use super::overview::Group;
use super::text::{printable, some_of};
use super::{Overview, effects, search};

/// A thorough run fits. Past this much, cases keep only their findings, so that the page opens at once.
const EVIDENCE_BYTES: usize = 6 << 20;

/// Failures shown open, each the first of its cause.
const OPEN: usize = 3;

/// Cases in one block of the list. A browser lays out only the blocks that are in view.
const BATCH: usize = 200;

/// Causes in the summary, and cases named for each. The list of cases has them all.
const LISTED: usize = 30;

/// Ids listed for each kind of record that was cleaned up. `report.json` has them all.
const RECORDS: usize = 500;

pub fn write(overview: &Overview, out: &mut dyn Write) -> io::Result<()> {
    let templates = templates().map_err(io::Error::other)?;
    let mut render = |name: &str, values: Value| -> io::Result<usize> {
        let html = templates.get_template(name).and_then(|template| template.render(values));
        let html = html.map_err(io::Error::other)?;
        out.write_all(printable(&html).as_bytes())?;
        Ok(html.len())
    };
    let report = overview.report;
    render("top.html", top(overview))?;

    let mut order: Vec<_> = (0..report.cases.len()).collect();
    order.sort_by_cached_key(|place| {
        let case = &report.cases[*place];
        (std::cmp::Reverse(Mark::of(case)), rank(case), case.judgement.notes.is_empty())
    });
    let open: Vec<_> = overview.failures.iter().take(OPEN).map(|group| &group.cases[0].name).collect();
    let mut written = 0;
    for (position, place) in order.into_iter().enumerate() {
        if position > 0 && position % BATCH == 0 {
            render("batch.html", context! {})?;
        }
        let is_open = open.contains(&&report.cases[place].name);
        written +=
            render("case.html", case::view(report, place, is_open, is_open || written < EVIDENCE_BYTES))?;
    }
    render("bottom.html", bottom(overview)).map(drop)
}

fn templates() -> Result<Environment<'static>, minijinja::Error> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_trim_blocks(true);
    templates.set_lstrip_blocks(true);
    templates.add_template("style.css", include_str!("style.css"))?;
    templates.add_template("search.html", include_str!("search.html"))?;
    templates.add_template("top.html", include_str!("top.html"))?;
    templates.add_template("case.html", include_str!("case.html"))?;
    templates.add_template("trials.html", include_str!("trials.html"))?;
    templates.add_template("batch.html", r#"</div><div class="batch">"#)?;
    templates.add_template("bottom.html", include_str!("bottom.html"))?;
    Ok(templates)
}

fn top(overview: &Overview) -> Value {
    let cases = &overview.report.cases;
    let places: HashMap<_, _> = cases.iter().enumerate().map(|(place, case)| (&case.name, place)).collect();
    let cause = |mark: Mark, group: &Group| {
        let links = group
            .cases
            .iter()
            .take(LISTED)
            .map(|case| context! { name => case.name, place => places[&case.name] });
        let example = Lead::of(group.cases[0]).map(|lead| {
            let search = search::terms(&group.cases[0].history, lead.worst);
            context! { headline => lead.headline, search, fix => lead.explanation.fix }
        });
        context! { mark, example, cause => group.cause, count => group.cases.len(), cases => Value::from_iter(links) }
    };
    let groups = [
        (Mark::Fail, &overview.failures),
        (Mark::Inconclusive, &overview.inconclusive),
        (Mark::Skipped, &overview.skipped),
    ];
    let causes =
        groups.iter().flat_map(|(mark, groups)| groups.iter().take(LISTED).map(|group| cause(*mark, group)));
    let filters = [Mark::Fail, Mark::Known, Mark::Inconclusive, Mark::Pass, Mark::Skipped]
        .map(|mark| (mark, cases.iter().filter(|case| Mark::of(case) == mark).count()));
    let (mark, word, sentence) = overview.verdict();
    context! {
        mark, word, sentence, filters,
        suite => overview.report.run.suite,
        targets => overview.report.run.targets,
        worst => overview.worst().map(|(headline, case)| context! { headline, place => places[&case.name] }),
        totals => overview.totals(),
        untested => overview.untested(),
        remarks => overview.remarks,
        causes => Value::from_iter(causes),
        changes => overview.changes,
        grid => grid::grid(overview),
        cases => cases.len(),
    }
}

fn bottom(overview: &Overview) -> Value {
    let mut records = Vec::new();
    for (resource, ids) in effects::left_behind(overview.report) {
        records.push(context! { title => "Left behind", resource, count => ids.len(), ids });
    }
    let cleaned = overview.report.created.iter().filter(|record| record.cleaned);
    for (resource, ids) in effects::ids_by_resource(cleaned) {
        records.push(
            context! { title => "Cleaned up", resource, count => ids.len(), ids => some_of(&ids, RECORDS) },
        );
    }
    context! { facts => overview.facts(), records }
}
