//! One case explained in text: what happened, what to search the logs for, the evidence, and how to see it again.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::coverage::Mark;
use super::difference::{self, Difference};
use super::headline::headline;
use super::layout::{BOLD, CHANGED, DIM, PLAIN, Sheet, style};
use super::lead::Lead;
use super::text::{clip, count, some_of};
use super::{baseline, effects, evidence, search, trials};
use crate::model::{BreachId, CaseReport, Exchange, Finding, History, Outcome, Purpose, Report, Verdict};

/// Limits that keep a failure to about one screen. The page and the JSON have everything.
const FINDINGS: usize = 3;
const SEARCH_TERMS: usize = 4;
const EXCHANGES: usize = 8;
const REQUEST_FIELDS: usize = 10;
const ANSWER_FIELDS: usize = 4;

/// A UUID in quotes.
const VALUE_CHARACTERS: usize = 38;

/// The case as plain text, as JUnit and libtest show it.
pub fn explain(case: &CaseReport, clauses: &IndexMap<String, String>) -> String {
    let mut sheet = Sheet::new(None);
    lay_out(&mut sheet, case, clauses, false);
    sheet.plain()
}

/// Why the run ended early and which payments it left, as libtest shows it.
pub fn explain_halt(why: &str, report: &Report) -> String {
    let mut sheet = Sheet::new(None);
    sheet.heading(PLAIN, "The run ended early:", why);
    payments_left(&mut sheet, report, usize::MAX);
    sheet.plain()
}

/// A halted run may not have cancelled its payments, and someone must see to them.
pub fn payments_left(sheet: &mut Sheet, report: &Report, limit: usize) {
    for (resource, ids) in effects::payments_left(report) {
        sheet.gap();
        sheet.heading(BOLD, "Not cleaned up:", &format!("{} of {resource}", count(ids.len(), "record")));
        sheet.list(None, some_of(ids, limit));
    }
}

/// With `every_exchange`, the whole history is listed, and not only what the first finding names.
pub fn lay_out(
    sheet: &mut Sheet,
    case: &CaseReport,
    clauses: &IndexMap<String, String>,
    every_exchange: bool,
) {
    let (mark, judgement) = (Mark::of(case), &case.judgement);
    let lead = Lead::of(case);
    sheet.heading(style(mark), &mark.name().to_uppercase(), &case.name);
    if let Some(lead) = &lead {
        sheet.headline(&lead.headline);
        let terms = search::terms(&case.history, lead.worst);
        sheet.list(Some("key"), some_of(terms.keys, SEARCH_TERMS));
        sheet.list(Some("id"), some_of(terms.ids, SEARCH_TERMS));
    }
    sheet.field("case", &case.about);
    sheet.field("baseline", &baseline::standing(case).unwrap_or_default());
    sheet.field("runs", &evidence::runs(case).unwrap_or_default());
    sheet.field("reason", judgement.reason.as_deref().unwrap_or_default());
    if let Some(Lead { worst, explanation, .. }) = lead {
        let requirement = clauses.get(&worst.clause).map(|text| format!(": {text}")).unwrap_or_default();
        sheet.field("clause", &format!("{}{requirement}", BreachId::of(worst)));
        sheet.field("expected", &worst.expected);
        sheet.field("actual", &worst.actual);
        sheet.field("likely", explanation.likely.as_deref().unwrap_or_default());
        sheet.field("usual fix", explanation.fix.as_deref().unwrap_or_default());
    }
    show_evidence(sheet, case, lead.map(|lead| lead.explanation), every_exchange);

    let other_breaches = case.breaches_to_show().into_iter().skip(1);
    for breach in other_breaches.clone().take(FINDINGS) {
        sheet.field("also", &headline(case, breach));
        sheet.field("", &in_brief(breach));
    }
    if other_breaches.len() > FINDINGS {
        sheet.field("also", &format!("{} more, in report.html", other_breaches.len() - FINDINGS));
    }
    for note in some_of(judgement.notes.iter().map(in_brief), FINDINGS) {
        sheet.field("note", &note);
    }
    if judgement.verdict >= Verdict::Inconclusive {
        sheet.command("rerun", &case.rerun);
    }
}

/// A finding on one line.
pub fn in_brief(finding: &Finding) -> String {
    format!("{}: expected {}; actual: {}", BreachId::of(finding), finding.expected, finding.actual)
}

fn show_evidence(sheet: &mut Sheet, case: &CaseReport, finding: Option<&Finding>, every_exchange: bool) {
    let history = &case.history;
    let last = [history.exchanges.len()];
    let named = match finding {
        Some(finding) => finding.exchanges.as_slice(),
        None if case.judgement.verdict == Verdict::Inconclusive => &last,
        None => &[],
    };
    let trial = finding.and_then(|finding| history.trial_of(finding));
    trials::lay_out(sheet, case, trial);
    if every_exchange || trial.is_none() {
        exchanges(sheet, history, named, every_exchange);
    }
    // What a count found is in no request or answer, so their differences would only distract.
    if let Some(finding) = finding.filter(|finding| trial.is_none() && finding.excess.is_none()) {
        if let Some(requests) = difference::of_requests(history, finding) {
            side_by_side(sheet, &requests, REQUEST_FIELDS);
        }
        if let Some(answers) = difference::of_answers(case, Some(finding)) {
            side_by_side(sheet, &answers, ANSWER_FIELDS);
        }
    }
    for (place, count) in case.judgement.counted.iter().enumerate() {
        let text = match &count.readings {
            Some([before, after]) => {
                format!("{}: {before} before, {after} after ({})", count.what, count.change)
            }
            None => format!("{} {}", count.what, count.change),
        };
        sheet.field(if place == 0 { "counted" } else { "" }, &text);
    }
}

fn exchanges(sheet: &mut Sheet, history: &History, named: &[usize], every_exchange: bool) {
    // A retry makes sense only beside the cut that it follows.
    let records =
        history.creates().filter(|create| named.contains(&create.0)).map(|create| create.2.call.record);
    let records: Vec<_> = records.collect();
    let is_their_cut = |exchange: &Exchange| {
        matches!(exchange.outcome, Outcome::Cut { .. })
            && exchange.purpose.record().is_some_and(|record| records.contains(&record))
    };
    let is_chosen = |(number, exchange): &(usize, &Exchange)| {
        every_exchange || named.contains(number) || is_their_cut(exchange)
    };
    let mut chosen: Vec<_> = history.numbered().filter(is_chosen).collect();
    // What the reads of a total or a list showed is under "counted". With no create to show, each URL is shown once.
    if !every_exchange {
        let mut urls = HashSet::new();
        chosen.retain(|(_, exchange)| {
            exchange.purpose != Purpose::Witness || (records.is_empty() && urls.insert(&exchange.request.url))
        });
    }
    let shown = if every_exchange { &chosen } else { &chosen[..chosen.len().min(EXCHANGES)] };
    let mut rows = Vec::new();
    let (mut last_target, mut last_burst) = (String::new(), None);
    for (number, exchange) in shown {
        let target = evidence::target(&exchange.request);
        let burst = exchange.burst.and_then(|place| history.bursts.get(place));
        if target != last_target || exchange.burst != last_burst {
            rows.push(vec![(BOLD, target.clone())]);
            let width = || history.exchanges.iter().filter(|other| other.burst == exchange.burst).count();
            rows.extend(burst.map(|burst| vec![(DIM, evidence::burst(burst, width()))]));
        }
        (last_target, last_burst) = (target, exchange.burst);
        let label = (DIM, history.label(*number));
        rows.push(vec![(PLAIN, format!("request {number}")), (PLAIN, evidence::result(exchange)), label]);
    }
    if shown.len() < chosen.len() {
        rows.push(vec![(DIM, format!("and {} more, in report.html", chosen.len() - shown.len()))]);
    }
    sheet.table(Some("evidence"), &rows);
}

fn side_by_side(sheet: &mut Sheet, difference: &Difference, limit: usize) {
    let shown = difference.fields.len().min(limit);
    let has_equal = difference.fields.len() > difference.differing;
    if shown == 0 {
        return;
    }
    let heads = difference.numbers.map(|number| (BOLD, format!("request {number}")));
    let mut rows = vec![[(BOLD, "field".to_owned())].into_iter().chain(heads).collect()];
    for field in &difference.fields[..shown] {
        let (style, flag) =
            if field.differs { (CHANGED, if has_equal { "≠ " } else { "" }) } else { (DIM, "= ") };
        let values = field.values.iter().map(|value| (style, clip(value, VALUE_CHARACTERS).into_owned()));
        let name = (PLAIN, format!("{flag}{}", clip(&field.name, VALUE_CHARACTERS)));
        rows.push([name].into_iter().chain(values).collect());
    }
    if difference.differing > shown {
        rows.push(vec![(DIM, format!("and {}", count(difference.differing - shown, "more difference")))]);
    }
    sheet.table(Some(difference.of), &rows);
}
