//! What the page shows of one case.

use minijinja::{Value, context};

use super::timeline::timelines;
use crate::model::{CaseReport, Exchange, Finding, Kind, Outcome, Report};
use crate::report::coverage::Mark;
use crate::report::headline::headline;
use crate::report::lead::Lead;
use crate::report::text::{clip, micros, millis};
use crate::report::{baseline, curl, difference, evidence, search, trials};

/// Trials drawn for one case. Those at neighbouring steps look much the same.
const DIAGRAMS: usize = 3;

/// Without `evidence`, only the verdict and the findings.
pub fn view(report: &Report, place: usize, is_open: bool, with_evidence: bool) -> Value {
    let case = &report.cases[place];
    let judgement = &case.judgement;
    let lead = Lead::of(case);
    let finding = |finding: &Finding| {
        let cause =
            lead.as_ref().filter(|lead| lead.worst == finding).map_or(finding, |lead| lead.explanation);
        context! {
            headline => headline(case, finding),
            search => search::terms(&case.history, finding),
            clause => finding.clause,
            kind => (finding.kind != Kind::Unstated).then(|| finding.kind.name()),
            requirement => report.clauses.get(&finding.clause),
            expected => clip(&finding.expected, 4_000),
            actual => clip(&finding.actual, 4_000),
            likely => cause.likely,
            fix => cause.fix,
            exchanges => finding.exchanges,
        }
    };
    let shown = if with_evidence { usize::MAX } else { 1 };
    context! {
        place, is_open,
        name => case.name,
        headline => lead.as_ref().map(|lead| &lead.headline),
        mark => Mark::of(case),
        about => case.about,
        time => millis(case.duration_ms),
        reason => judgement.reason,
        baseline => baseline::standing(case),
        runs => evidence::runs(case),
        rerun => case.rerun,
        breaches => Value::from_iter(case.breaches_to_show().into_iter().take(shown).map(finding)),
        notes => Value::from_iter(judgement.notes.iter().take(shown).map(finding)),
        is_abridged => !with_evidence,
        evidence => with_evidence.then(|| evidence_of(case, report, lead.as_ref())),
    }
}

fn evidence_of(case: &CaseReport, report: &Report, lead: Option<&Lead>) -> Value {
    let history = &case.history;
    let first = lead.map(|lead| lead.explanation).or(case.judgement.notes.first());
    let named = first.map_or(&[][..], |finding| &finding.exchanges);
    let requests = first.and_then(|finding| difference::of_requests(history, finding));
    let answers = difference::of_answers(case, first).or_else(|| difference::of_answers(case, None));
    let exchanges = history.numbered().map(|(number, exchange)| {
        let (request, answer) = (&exchange.request, exchange.outcome.answer());
        let start = format!("{} {}", request.method, request.url);
        context! {
            number,
            named => named.contains(&number),
            label => history.label(number),
            target => evidence::target(request),
            result => evidence::result(exchange),
            kind => kind(exchange),
            time => micros(exchange.ended_us.saturating_sub(exchange.sent_us)),
            request => message(start, &request.headers, &request.body),
            answer => answer.map_or_else(
                || exchange.outcome.summary(),
                |answer| message(answer.status.to_string(), &answer.headers, &answer.body),
            ),
        }
    });
    context! {
        differences => Vec::from_iter(requests.into_iter().chain(answers)),
        counts => case.judgement.counted,
        trials => trials_of(case, report),
        timelines => timelines(history, named),
        exchanges => Value::from_iter(exchanges),
        script => curl::script(case, &report.run),
    }
}

/// The grid of all the resource's cases that saw the same steps, and a diagram for each of this case's first findings.
fn trials_of(case: &CaseReport, report: &Report) -> Option<Value> {
    let plain = &case.history.backend.as_ref()?.plain;
    let has_same_steps = |other: &&CaseReport| {
        other.resource == case.resource
            && other.history.backend.as_ref().is_some_and(|other| other.plain == *plain)
    };
    let findings = case.breaches_to_show().into_iter().chain(&case.judgement.notes);
    let diagrams = findings.filter_map(|finding| case.history.trial_of(finding)).take(DIAGRAMS);
    let diagrams =
        diagrams.map(|trial| context! { sequence => trials::sequence(case, trial), output => trial.output });
    let grid = trials::grid(&Vec::from_iter(report.cases.iter().filter(has_same_steps)));
    Some(context! { grid, diagrams => Value::from_iter(diagrams) })
}

/// Bodies are shown as they were sent, since their form may be the point of the case.
fn message(start: String, headers: &[(String, String)], body: &str) -> String {
    let head = headers.iter().fold(start, |head, (name, value)| head + "\n" + name + ": " + value);
    if body.is_empty() { head } else { head + "\n\n" + body }
}

/// The style of an exchange's bar and result.
pub fn kind(exchange: &Exchange) -> &'static str {
    match &exchange.outcome {
        Outcome::Answered(answer) if matches!(answer.status, 201 | 202) => "made",
        Outcome::Answered(answer) if answer.status < 300 => "answered",
        Outcome::Answered(_) => "refused",
        _ => "lost",
    }
}
