//! Two requests, or two answers, set side by side field by field.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use super::shorten::was_cut;
use super::text::clip;
use crate::model::{CaseReport, Exchange, Finding, History, Kind, Purpose, Statuses};

#[derive(Serialize)]
pub struct Difference {
    /// "requests" or "answers".
    pub of: &'static str,
    pub numbers: [usize; 2],
    /// How many fields the two sides have in all, and how many of them differ.
    pub all: usize,
    pub differing: usize,
    /// The fields that differ and then, for a client, the others: what it kept matters as much as what it changed.
    pub fields: Vec<Field>,
    /// The statuses of a first answer and its retry, if they differ as they should. They are then no field.
    pub correct_statuses: Option<[u16; 2]>,
}

#[derive(Serialize)]
pub struct Field {
    pub name: String,
    pub values: [String; 2],
    pub differs: bool,
}

type Fields = IndexMap<String, String>;

/// More than a reader compares by eye. The exchanges themselves hold the rest.
const FIELDS: usize = 40;
const CHARACTERS: usize = 500;

/// The requests of a finding that names two, if they differ. A client's are shown even when equal,
/// since that may be the fault.
pub fn of_requests(history: &History, finding: &Finding) -> Option<Difference> {
    let numbers = finding.exchanges.as_slice().try_into().ok()?;
    let [one, other] = pair(history, numbers)?;
    let is_client = matches!(one.purpose, Purpose::Client { .. });
    let difference = between("requests", numbers, [request_fields(one), request_fields(other)], is_client);
    let are_alike = one.request.method == other.request.method && difference.differing > 0;
    (is_client || are_alike).then_some(difference)
}

/// A first answer and its repeat: the two that the finding names, or else the first such pair of the case.
pub fn of_answers(case: &CaseReport, finding: Option<&Finding>) -> Option<Difference> {
    let history = &case.history;
    let named = finding.map_or(&[][..], |finding| &finding.exchanges);
    let repeated = || {
        let is_candidate = |(number, exchange): &(usize, &Exchange)| {
            exchange.status().is_some() && (finding.is_none() || named.contains(number))
        };
        let mut answered: Vec<_> = history.numbered().filter(is_candidate).collect();
        // In a burst, the answer that made the record need not be the first in the history.
        answered.sort_by_key(|(_, exchange)| !matches!(exchange.status(), Some(201 | 202)));
        let mut firsts = HashMap::new();
        answered.into_iter().find_map(|(number, exchange)| {
            firsts.insert(subject(exchange)?, number).map(|first| [first, number])
        })
    };
    let numbers = named.try_into().ok().or_else(repeated)?;
    let [one, other] = pair(history, numbers)?;
    // A record and an error have no field in common, and the two statuses say all there is to say.
    subject(one).and(subject(other)).filter(|_| one.succeeded() == other.succeeded())?;
    let mut sides = [answer_fields(one)?, answer_fields(other)?];
    // What the suite calls the record's state comes before timestamps and the like, which are allowed to differ.
    let is_state = |name: &str| one.seen.state.keys().any(|path| name.contains(path.trim_start_matches('$')));
    sides[0].sort_by_cached_key(|name, _| !(matches!(name.as_str(), "status" | "$.id") || is_state(name)));
    let is_about_status = finding.is_some_and(|finding| finding.kind == Kind::WrongStatus);
    let correct_statuses = correct_statuses(&case.terms.status, [one, other]).filter(|_| !is_about_status);
    if correct_statuses.is_some() {
        sides.iter_mut().for_each(|side| drop(side.shift_remove("status")));
    }
    Some(Difference { correct_statuses, ..between("answers", numbers, sides, false) })
}

/// The two statuses, if they differ only as those of a new record and its retry should, or of a create and a read.
fn correct_statuses(statuses: &Statuses, [one, other]: [&Exchange; 2]) -> Option<[u16; 2]> {
    let ((record, _), (other_record, is_write)) = (subject(one)?, subject(other)?);
    let (first, second) = (one.status()?, other.status()?);
    let are_new_and_retry = |new, retry| statuses.is_created(new) && statuses.is_replayed(retry);
    // In a burst, any copy may be the one that makes the record.
    let is_correct = are_new_and_retry(first, second)
        || (one.burst.is_some() && are_new_and_retry(second, first))
        || (!is_write && other.succeeded());
    (record == other_record && first != second && is_correct).then_some([first, second])
}

/// The record that an exchange is about, and whether it writes to it.
fn subject(exchange: &Exchange) -> Option<(usize, bool)> {
    match &exchange.purpose {
        Purpose::Create(attempt) => Some((attempt.call.record, true)),
        Purpose::Deactivate { record } => Some((*record, true)),
        Purpose::Read { record, route: 0, .. } => Some((*record, false)),
        _ => None,
    }
}

fn pair(history: &History, numbers: [usize; 2]) -> Option<[&Exchange; 2]> {
    Some([history.request(numbers[0])?, history.request(numbers[1])?])
}

fn request_fields(exchange: &Exchange) -> Fields {
    let request = &exchange.request;
    let mut fields = Fields::from([("request".to_owned(), super::evidence::target(request))]);
    add_body(&mut fields, &request.body);
    let headers = request.headers.iter().filter(|(name, _)| !name.eq_ignore_ascii_case("content-length"));
    fields.extend(headers.map(|(name, value)| (format!("{}:", name.to_ascii_lowercase()), value.clone())));
    fields
}

fn answer_fields(exchange: &Exchange) -> Option<Fields> {
    let answer = exchange.outcome.answer()?;
    let mut fields = Fields::from([("status".to_owned(), answer.status.to_string())]);
    if was_cut(&answer.body) {
        fields.extend(exchange.seen.id.clone().map(|id| ("id".to_owned(), id)));
        fields.extend(exchange.seen.state.iter().map(|(path, value)| (path.to_string(), value.to_string())));
    } else {
        add_body(&mut fields, &answer.body);
    }
    Some(fields)
}

fn add_body(fields: &mut Fields, body: &str) {
    match serde_json::from_str(body) {
        Ok(json) => add_leaves(fields, "$".to_owned(), &json),
        Err(_) if body.is_empty() => {}
        Err(_) => drop(fields.insert("body".to_owned(), body.to_owned())),
    }
}

fn add_leaves(fields: &mut Fields, path: String, value: &Value) {
    match value {
        Value::Object(members) if !members.is_empty() => {
            members.iter().for_each(|(name, member)| add_leaves(fields, format!("{path}.{name}"), member));
        }
        Value::Array(items) if !items.is_empty() => {
            (0..).zip(items).for_each(|(place, item)| add_leaves(fields, format!("{path}[{place}]"), item));
        }
        leaf => drop(fields.insert(path, leaf.to_string())),
    }
}

fn between(of: &'static str, numbers: [usize; 2], sides: [Fields; 2], with_equal: bool) -> Difference {
    let names = sides[0].keys().chain(sides[1].keys().filter(|name| !sides[0].contains_key(*name)));
    let (differing, equal): (Vec<_>, Vec<_>) =
        names.partition(|name| sides[0].get(*name) != sides[1].get(*name));
    let shown = differing.iter().chain(equal.iter().filter(|_| with_equal)).take(FIELDS);
    let fields = shown.enumerate().map(|(place, name)| Field {
        name: clip(name, CHARACTERS).into(),
        values: sides
            .each_ref()
            .map(|side| clip(side.get(*name).map_or("(absent)", |value| value), CHARACTERS).into()),
        differs: place < differing.len(),
    });
    let all = differing.len() + equal.len();
    Difference {
        of,
        numbers,
        all,
        differing: differing.len(),
        fields: fields.collect(),
        correct_statuses: None,
    }
}
