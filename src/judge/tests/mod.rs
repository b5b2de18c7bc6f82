//! Short histories, each with the verdict that the contract gives it. A clause is named after its topic here.

mod any_api;
mod errors;
mod keys;
mod records;

use serde_json::Value;

use super::judge;
use crate::model::Topic::{self, *};
use crate::model::{
    Answer, Attempt, Body, Burst, Call, CutPoint, Event, Exchange, History, Key, Occurrence, Outcome, Place,
    Purpose, Request, Seen, State, Statuses, Step, Tally, Terms, Verdict,
};

const SECOND: u64 = 1_000_000;
const PASS: &str = "pass";
const UNCLEAR: &str = "inconclusive";

/// A resource with stated statuses, like a transaction. `checks` begin with the case's main topic.
fn stated(checks: &[Topic]) -> Terms {
    let topics = [New, Replay, Effect, Concurrent, Lost, Keyless, Tenant, Header, Read, Deactivate, Repeat];
    let clauses = topics.iter().chain(checks).map(|topic| (*topic, format!("{topic:?}").to_lowercase()));
    Terms {
        checks: checks.to_vec(),
        status: Statuses { created: vec![202], replayed: vec![200], ..Statuses::default() },
        clauses: clauses.collect(),
        watch_ms: 30_000,
        ..Terms::default()
    }
}

/// An exchange that is sent `wait_us` after the one before it has ended.
#[derive(Clone)]
struct Line {
    exchange: Exchange,
    wait_us: u64,
}

fn line(purpose: Purpose, status: u16) -> Line {
    let outcome = Outcome::Answered(Answer { status, ..Answer::default() });
    Line { exchange: Exchange::new(purpose, Request::default(), outcome), wait_us: 0 }
}

/// An empty `id` stands for an answer without one.
fn create(call: Call, status: u16, id: &str) -> Line {
    let key = (call.key != Key::Absent).then(|| format!("key-{}", call.record));
    let attempt =
        Attempt { call, key, payload: usize::from(call.body.changes_values()), ..Attempt::default() };
    line(Purpose::Create(attempt), status).seen(|seen| seen.id = (!id.is_empty()).then(|| id.to_owned()))
}

/// A create of record 0.
fn send(status: u16, id: &str) -> Line {
    create(Call::to(0), status, id)
}

fn changed(status: u16, id: &str) -> Line {
    create(Call::to(0).body(Body::Changed), status, id)
}

/// A create of record 9, which nobody retries.
fn control(status: u16, id: &str) -> Line {
    create(Call::to(9).as_control(), status, id)
}

fn cut(at: CutPoint) -> Line {
    let mut line = send(0, "").attempt(|it| it.linger_us = (at == CutPoint::AfterLastByte).then_some(0));
    line.exchange.outcome = Outcome::Cut { at };
    line
}

fn read(record: usize, status: u16) -> Line {
    line(Purpose::Read { record, route: 0 }, status)
}

fn field(name: &str, value: &str) -> State {
    State::from([(name.into(), Value::from(value))])
}

impl Line {
    fn seen(mut self, edit: impl FnOnce(&mut Seen)) -> Self {
        edit(&mut self.exchange.seen);
        self
    }

    fn attempt(mut self, edit: impl FnOnce(&mut Attempt)) -> Self {
        if let Purpose::Create(attempt) = &mut self.exchange.purpose {
            edit(attempt);
        }
        self
    }

    fn shows(self, name: &str, value: &str) -> Self {
        self.seen(|seen| seen.state.extend(field(name, value)))
    }

    fn sent(self, name: &str, value: &str) -> Self {
        self.attempt(|attempt| attempt.sent.extend(field(name, value)))
    }

    fn header(mut self, name: &str, value: &str) -> Self {
        if let Outcome::Answered(answer) = &mut self.exchange.outcome {
            answer.headers.push((name.to_owned(), value.to_owned()));
        }
        self
    }

    fn after(self, seconds: u64) -> Self {
        Self { wait_us: seconds * SECOND, ..self }
    }

    fn in_burst(mut self, burst: usize) -> Self {
        self.exchange.burst = Some(burst);
        self
    }

    fn at(mut self, round: usize, step: usize) -> Self {
        self.exchange.place = Some(Place { round, step });
        self
    }
}

/// Each line is a step of its own unless it says otherwise, and the copies of a burst leave together.
fn history(lines: impl IntoIterator<Item = Line>) -> History {
    let mut history = History::default();
    for (step, Line { mut exchange, wait_us }) in lines.into_iter().enumerate() {
        exchange.sent_us = match history.exchanges.last() {
            Some(last) if last.burst.is_some() && last.burst == exchange.burst => last.sent_us + wait_us,
            last => last.map_or(0, |last| last.ended_us) + wait_us,
        };
        exchange.ended_us = exchange.sent_us + 10_000;
        exchange.place.get_or_insert(Place { round: 0, step });
        if exchange.burst == Some(history.bursts.len()) {
            history.bursts.push(Burst::default());
        }
        history.exchanges.push(exchange);
    }
    history
}

fn race(answers: &[(u16, &str)]) -> Vec<Line> {
    answers.iter().map(|(status, id)| send(*status, id).in_burst(0)).collect()
}

/// A case that planned to hang up after the last byte.
fn after_cut(lines: impl IntoIterator<Item = Line>) -> History {
    let step = Step::Cut { call: Call::to(0), at: CutPoint::AfterLastByte, also_at_work: false };
    History {
        plan: vec![step],
        steps_done: 1,
        ..history([cut(CutPoint::AfterLastByte)].into_iter().chain(lines))
    }
}

/// `expected` is the clause and kind of each breach, or else the verdict and those of each note.
#[track_caller]
fn check_history(terms: &Terms, history: &History, expected: &str) {
    let judgement = judge(terms, history);
    let has_failed = judgement.verdict == Verdict::Fail;
    let findings = if has_failed { &judgement.breaches } else { &judgement.notes };
    let findings: Vec<_> = findings.iter().map(|it| format!("{} {}", it.clause, it.kind.name())).collect();
    let found = match (has_failed, findings.is_empty()) {
        (true, _) => findings.join(", "),
        (false, true) => judgement.verdict.name().to_owned(),
        (false, false) => format!("{}, noting {}", judgement.verdict.name(), findings.join(", ")),
    };
    let answers: Vec<_> = history.exchanges.iter().map(|exchange| exchange.outcome.summary()).collect();
    assert_eq!(found, expected, "{answers:?}\n{judgement:#?}");
}

#[track_caller]
fn check(terms: &Terms, lines: impl IntoIterator<Item = Line>, expected: &str) {
    check_history(terms, &history(lines), expected);
}

#[test]
fn a_case_that_did_not_take_place_is_no_pass() {
    let (terms, sound) = (stated(&[Replay]), history([send(202, "a"), send(200, "a")]));
    check_history(&terms, &sound, PASS);
    check(&terms, [], UNCLEAR);
    check(&terms, [send(202, "a")], UNCLEAR);
    check_history(&terms, &History { plan: vec![Step::Settle; 3], steps_done: 2, ..sound.clone() }, UNCLEAR);
    check_history(&terms, &History { stopped: Some("halted".into()), ..sound.clone() }, UNCLEAR);
    // Nothing was counted.
    check_history(&stated(&[Replay, Effect]), &sound, UNCLEAR);
}

#[test]
fn a_breach_stands_although_the_case_was_stopped() {
    let stopped = History { stopped: Some("halted".into()), ..history([send(202, "a"), send(200, "b")]) };
    check_history(&stated(&[Replay]), &stopped, "replay second-record");
}
