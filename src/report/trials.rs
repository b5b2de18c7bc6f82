//! The trials of a backend, laid out: a grid of steps by fault, and one trial as a sequence of arrows.

use serde::Serialize;

use super::coverage::Mark;
use super::layout::{BOLD, DIM, PLAIN, Sheet, style};
use super::text::clip;
use crate::model::{Aim, CaseReport, Exploration, Fault, Finding, Happening, Trial};

/// Retries drawn from the start of a trial. The last is drawn too.
const DRAWN_RETRIES: usize = 3;
const DRAWN_ARROWS: usize = 60;
const LABEL_CHARACTERS: usize = 44;

const CALLER: usize = 0;
const BACKEND: usize = 1;

#[derive(Serialize)]
pub struct Grid {
    pub faults: Vec<&'static str>,
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub struct Row {
    pub number: String,
    pub step: String,
    pub dependency: String,
    /// Absent where the fault does not apply to the step.
    pub cells: Vec<Option<Cell>>,
}

#[derive(Serialize)]
pub struct Cell {
    pub mark: Mark,
    pub word: &'static str,
    /// What `--trial` takes.
    pub trial: String,
}

#[derive(Serialize)]
pub struct Sequence {
    pub title: String,
    pub lanes: Vec<String>,
    pub arrows: Vec<Arrow>,
}

/// From one lane to another. One that stays in its lane is a remark.
#[derive(Serialize)]
pub struct Arrow {
    pub from: usize,
    pub to: usize,
    pub label: String,
    pub is_fault: bool,
}

/// One grid for cases that tried the same steps.
pub fn grid(cases: &[&CaseReport]) -> Option<Grid> {
    let explored = || cases.iter().filter_map(|case| Some((*case, case.history.backend.as_deref()?)));
    let plain = &explored().next()?.1.plain;
    let is_planned =
        |fault: &Fault| explored().any(|(_, it)| it.planned.iter().any(|aim| aim.fault == *fault));
    let faults: Vec<_> =
        Fault::ALL.into_iter().filter(|fault| *fault != Fault::Restart).filter(is_planned).collect();
    let mut rows = Vec::new();
    for (steps, in_replay) in [(&plain.steps, false), (&plain.replay_steps, true)] {
        for (number, step) in (1..).zip(steps) {
            let cell = |fault: &Fault| {
                let aim = Aim { fault: *fault, step: number, in_replay };
                let (case, exploration) = explored().find(|(_, it)| it.planned.contains(&aim))?;
                Some(cell(case, exploration, aim))
            };
            let cells: Vec<_> = faults.iter().map(cell).collect();
            if !in_replay || cells.iter().any(Option::is_some) {
                rows.push(Row {
                    number: format!("{}{number}", if in_replay { "replay " } else { "" }),
                    step: format!(
                        "{}{}",
                        step.name,
                        if step.is_deferred { " (after the answer)" } else { "" }
                    ),
                    dependency: step.dependency.clone(),
                    cells,
                });
            }
        }
    }
    (!faults.is_empty()).then(|| Grid { faults: faults.into_iter().map(Fault::name).collect(), rows })
}

fn cell(case: &CaseReport, exploration: &Exploration, aim: Aim) -> Cell {
    let landed = || exploration.trials.iter().filter(|trial| trial.aim == aim && trial.has_landed());
    let is_among =
        |findings: &[Finding]| findings.iter().any(|finding| landed().any(|trial| trial.shows(finding)));
    let (mark, word) = match landed().next_back() {
        _ if is_among(&case.judgement.breaches) => (Mark::Fail, "FAIL"),
        _ if is_among(&case.judgement.notes) => (Mark::Known, "note"),
        Some(trial) if trial.is_finished && trial.time_of(&Happening::Outwaited).is_some() => {
            (Mark::Skipped, "no timeout")
        }
        Some(trial) if trial.is_finished => (Mark::Pass, "ok"),
        _ => (Mark::Inconclusive, "not tested"),
    };
    Cell { mark, word, trial: aim.to_string() }
}

pub fn sequence(case: &CaseReport, trial: &Trial) -> Option<Sequence> {
    let plain = &case.history.backend.as_ref()?.plain;
    let mut lanes = vec!["caller".to_owned(), "backend".to_owned()];
    let mut lane = |name: &str| {
        lanes.iter().position(|known| known == name).unwrap_or_else(|| {
            lanes.push(name.to_owned());
            lanes.len() - 1
        })
    };
    let mut arrows = request_arrows(case, trial);
    let is_payout = |name: &str| trial.provider_calls.iter().any(|call| call.route == name);
    let left_out = trial
        .retries
        .iter()
        .skip(DRAWN_RETRIES)
        .rev()
        .skip(1)
        .filter_map(|number| case.history.request(*number));
    let start_up = trial.time_of(&Happening::Landed).zip(trial.time_of(&Happening::Started));
    let start_up = start_up.filter(|_| trial.aim.fault == Fault::Crash);
    let left_out = left_out.map(|retry| (retry.sent_us, retry.ended_us)).chain(start_up);
    let is_left_out = |at_us| left_out.clone().any(|(from_us, to_us)| (from_us..=to_us).contains(&at_us));
    for event in &trial.events {
        let remark =
            |label: &str| Arrow { from: BACKEND, to: BACKEND, label: label.to_owned(), is_fault: true };
        let arrow = match &event.what {
            // Those are drawn below, with their keys.
            Happening::Call { name, status: Some(_), .. } if is_payout(name) => continue,
            Happening::Call { .. } if is_left_out(event.at_us) => continue,
            Happening::Call { dependency, name, .. } => arrow(BACKEND, lane(dependency), name),
            Happening::Landed => remark(landing(trial.aim.fault)),
            Happening::Released if trial.aim.fault == Fault::Stall => remark("the backend gives up"),
            Happening::Released => remark("the reply is delivered"),
            Happening::Outwaited => remark("no timeout; the answer is delivered"),
            Happening::Exited => remark("the backend has exited"),
            Happening::Started => remark("started again"),
        };
        arrows.push((event.at_us, arrow));
    }
    let provider =
        plain.steps.iter().find(|step| step.is_provider).map_or("provider", |step| &step.dependency);
    for call in &trial.provider_calls {
        let key = call.key.map_or("no key".to_owned(), |key| format!("key {key}"));
        arrows.push((
            call.at_us,
            arrow(BACKEND, lane(provider), &format!("{}, {key}: {}", call.route, call.status)),
        ));
    }
    arrows.sort_by_key(|(at_us, _)| *at_us);
    let arrows = arrows.into_iter().map(|(_, arrow)| arrow).take(DRAWN_ARROWS).collect();
    Some(Sequence { title: trial.describe(plain), lanes, arrows })
}

fn request_arrows(case: &CaseReport, trial: &Trial) -> Vec<(u64, Arrow)> {
    let second = if trial.aim.in_replay { "replay" } else { "duplicate" };
    let requests = trial.requests.iter().zip(["first request", second].map(str::to_owned));
    let retries = (1..)
        .zip(&trial.retries)
        .filter(|(place, _)| *place <= DRAWN_RETRIES || *place == trial.retries.len());
    let mut arrows = Vec::new();
    for (number, label) in requests.chain(retries.map(|(place, number)| (number, format!("retry {place}")))) {
        let Some(exchange) = case.history.request(*number) else {
            continue;
        };
        let answer = match exchange.outcome.answer() {
            Some(answer) => format!("{} {}", answer.status, exchange.seen.id.as_deref().unwrap_or_default()),
            None => "no answer".to_owned(),
        };
        arrows.push((exchange.sent_us, arrow(CALLER, BACKEND, &label)));
        arrows.push((exchange.ended_us, arrow(BACKEND, CALLER, answer.trim_end())));
    }
    arrows
}

fn arrow(from: usize, to: usize, label: &str) -> Arrow {
    Arrow { from, to, label: clip(label, LABEL_CHARACTERS).into_owned(), is_fault: false }
}

fn landing(fault: Fault) -> &'static str {
    match fault {
        Fault::Restart => "killed",
        Fault::Crash => "killed before the reply",
        Fault::CutBefore => "connection closed before the call",
        Fault::CutAfter => "connection closed before the reply",
        Fault::Stall => "the provider's answer is delayed",
        Fault::Error => "the provider's answer is replaced by 500",
        Fault::Interleave => "the reply is delayed",
    }
}

/// For a terminal: the grid, and one trial with what the backend printed.
pub fn lay_out(sheet: &mut Sheet, case: &CaseReport, trial: Option<&Trial>) {
    if let Some(Grid { faults, rows }) = grid(&[case]) {
        let heads = ["", "call", "to"].into_iter().chain(faults).map(|head| (BOLD, head.to_owned()));
        let mut table = vec![heads.collect::<Vec<_>>()];
        for row in rows {
            let cells = row.cells.into_iter().map(|cell| match cell {
                Some(cell) => (style(cell.mark), cell.word.to_owned()),
                None => (DIM, "-".to_owned()),
            });
            table.push(
                [(PLAIN, row.number), (PLAIN, row.step), (DIM, row.dependency)]
                    .into_iter()
                    .chain(cells)
                    .collect(),
            );
        }
        sheet.table(Some("steps"), &table);
    }
    let Some(trial) = trial else { return };
    if let Some(Sequence { lanes, arrows, .. }) = sequence(case, trial) {
        let row = |arrow: Arrow| {
            if arrow.is_fault {
                vec![(style(Mark::Fail), format!("** {}", arrow.label))]
            } else {
                vec![(DIM, format!("{} -> {}", lanes[arrow.from], lanes[arrow.to])), (PLAIN, arrow.label)]
            }
        };
        sheet.table(Some("trial"), &Vec::from_iter(arrows.into_iter().map(row)));
    }
    sheet.field("output", &trial.output);
}
