//! One case explained in text: what was promised, what happened, the evidence, and how to see it again.

use indexmap::IndexMap;

use super::coverage::Mark;
use super::difference::{self, Difference};
use super::layout::{BOLD, CHANGED, DIM, PLAIN, Sheet, style};
use super::text::{clip, count, some_of};
use super::{baseline, effects, evidence};
use crate::model::{BreachId, CaseReport, Exchange, Finding, History, Kind, Outcome, Report, Verdict};

/// Limits that keep a failure to about one screen. The page and the JSON have everything.
const FINDINGS: usize = 3;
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
        sheet.table(None, &Vec::from_iter(some_of(ids, limit).into_iter().map(|id| vec![(PLAIN, id)])));
    }
}

/// With `every_exchange`, the whole history is listed, and not only what the first finding names.
pub fn lay_out(
    sheet: &mut Sheet,
    case: &CaseReport,
    clauses: &IndexMap<String, String>,
    every_exchange: bool,
) {
    let (mark, judgement, history) = (Mark::of(case), &case.judgement, &case.history);
    sheet.heading(style(mark), &mark.name().to_uppercase(), &case.name);
    sheet.field("case", &case.about);
    sheet.field("baseline", &baseline::standing(case).unwrap_or_default());
    sheet.field("runs", &evidence::runs(case).unwrap_or_default());
    sheet.field("reason", judgement.reason.as_deref().unwrap_or_default());

    let breaches = case.breaches_to_show();
    let first = breaches.first().copied();
    if let Some(breach) = first {
        let requirement = clauses.get(&breach.clause).map(|text| format!(": {text}")).unwrap_or_default();
        sheet.field("clause", &format!("{}{requirement}", breach.clause));
        if breach.kind != Kind::Unstated {
            sheet.field("kind", &breach.kind.name());
        }
        sheet.field("expected", &breach.expected);
        sheet.field("actual", &breach.actual);
        sheet.field("likely", breach.likely.as_deref().unwrap_or_default());
    }
    let last = [history.exchanges.len()];
    let named = match first {
        Some(breach) => breach.exchanges.as_slice(),
        None if judgement.verdict == Verdict::Inconclusive => &last,
        None => &[],
    };
    super::trials::lay_out(sheet, case, first);
    let has_trial = first.and_then(|breach| history.trial_of(breach)).is_some();
    if every_exchange || !has_trial {
        exchanges(sheet, history, named, every_exchange);
    }
    if let Some(breach) = first.filter(|_| !has_trial) {
        let requests = difference::of_requests(history, breach);
        requests.inspect(|requests| side_by_side(sheet, requests, REQUEST_FIELDS));
        difference::of_answers(history, first).inspect(|answers| side_by_side(sheet, answers, ANSWER_FIELDS));
    }
    let counts = case.judgement.counted.iter();
    for (place, count) in counts.enumerate() {
        let text = match &count.readings {
            Some([before, after]) => {
                format!("{}: {before} before, {after} after ({})", count.what, count.change)
            }
            None => format!("{} {}", count.what, count.change),
        };
        sheet.field(if place == 0 { "counted" } else { "" }, &text);
    }
    further(sheet, "also", breaches.get(1..).unwrap_or_default());
    further(sheet, "note", &Vec::from_iter(&judgement.notes));
    if judgement.verdict >= Verdict::Inconclusive {
        sheet.command("rerun", &case.rerun);
    }
}

/// A finding on one line.
pub fn in_brief(finding: &Finding) -> String {
    format!("{}: expected {}; actual: {}", BreachId::of(finding), finding.expected, finding.actual)
}

fn further(sheet: &mut Sheet, label: &str, findings: &[&Finding]) {
    findings.iter().take(FINDINGS).for_each(|finding| sheet.field(label, &in_brief(finding)));
    if findings.len() > FINDINGS {
        sheet.field(label, &format!("{} more, in report.html", findings.len() - FINDINGS));
    }
}

fn exchanges(sheet: &mut Sheet, history: &History, named: &[usize], every_exchange: bool) {
    // A retry makes sense only beside the cut that it follows.
    let records =
        history.creates().filter(|create| named.contains(&create.0)).map(|create| create.2.call.record);
    let records: Vec<_> = records.collect();
    let is_their_cut = |exchange: &Exchange| {
        matches!(exchange.outcome, Outcome::Cut { .. })
            && difference::subject(exchange).is_some_and(|(record, _)| records.contains(&record))
    };
    let is_chosen = |(number, exchange): &(usize, &Exchange)| {
        every_exchange || named.contains(number) || is_their_cut(exchange)
    };
    let chosen: Vec<_> = history.numbered().filter(is_chosen).collect();
    let shown = if every_exchange { &chosen } else { &chosen[..chosen.len().min(EXCHANGES)] };
    let mut rows = Vec::new();
    let (mut last_target, mut last_burst) = (String::new(), None);
    for (number, exchange) in shown {
        let target = evidence::target(&exchange.request);
        let burst = exchange.burst.and_then(|place| history.bursts.get(place));
        if target != last_target || exchange.burst != last_burst {
            rows.push(vec![(BOLD, target.clone())]);
            let width = || history.exchanges.iter().filter(|other| other.burst == exchange.burst).count();
            rows.extend(
                burst.map(|burst| vec![(DIM, format!("a burst of {}", evidence::burst(burst, width())))]),
            );
        }
        (last_target, last_burst) = (target, exchange.burst);
        let label = (DIM, exchange.label());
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
