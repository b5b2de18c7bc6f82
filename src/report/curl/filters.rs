//! jq filters that pick, from a new answer, the facts that the run read from the recorded one.

use std::collections::VecDeque;

use rust_decimal::Decimal;
use serde_json::Value;

use crate::model::{Counted, Exchange, History, Purpose};

/// The length of the answer's first list.
const ROWS: &str = r#""rows \([.. | arrays][0] | length)""#;

/// Where the exchange's answer, or that of another to the same route, holds the id.
pub fn id(exchange: &Exchange, history: &History) -> Option<String> {
    let alike = history.exchanges.iter().filter(|other| {
        (&other.request.method, &other.request.url) == (&exchange.request.method, &exchange.request.url)
    });
    let model = [exchange].into_iter().chain(alike).find(|other| other.seen.id.is_some())?;
    let mut places = places_of(model, |leaf| text(leaf) == model.seen.id);
    places.sort_by_key(|place| !place.ends_with(".id"));
    // A body that was cut cannot be searched, and most APIs keep the id here.
    Some(places.into_iter().next().unwrap_or_else(|| ".id".to_owned()))
}

/// A filter that prints the exchange's facts on one line.
pub fn facts(exchange: &Exchange, history: &History, counted: &[Counted]) -> Option<String> {
    if exchange.purpose == Purpose::Witness {
        return Some(witness(exchange, history, counted));
    }
    let seen = &exchange.seen;
    let flags = places_of(exchange, |leaf| seen.active.is_some() && leaf.as_bool() == seen.active);
    let active = flags.iter().find(|place| place.to_lowercase().contains("active")).or(flags.first());
    let expires = places_of(exchange, |leaf| seen.expires.is_some() && text(leaf) == seen.expires);
    let id = id(exchange, history);
    let facts = [("id", id.as_ref()), ("active", active), ("expires", expires.first())];
    let facts: Vec<_> =
        facts.iter().filter_map(|(name, place)| Some(format!(r"{name} \({})", (*place)?))).collect();
    (!facts.is_empty()).then(|| format!("\"{}\"", facts.join(", ")))
}

fn witness(exchange: &Exchange, history: &History, counted: &[Counted]) -> String {
    // Only a list is long enough to have been cut.
    if json(exchange).is_none_or(|answer| has_rows(&answer)) {
        return ROWS.to_owned();
    }
    total(exchange, history, counted).map_or("tojson".to_owned(), |place| format!(r#""total \({place})""#))
}

/// The place that holds a total's last value and, if that was read too, held its first.
fn total(exchange: &Exchange, history: &History, counted: &[Counted]) -> Option<String> {
    let holding = |amount: &String| -> Vec<String> {
        let readings = history.exchanges.iter().filter(|other| other.request.url == exchange.request.url);
        let is_amount =
            |leaf: &Value| text(leaf).is_some_and(|text| text.parse::<Decimal>().ok() == amount.parse().ok());
        readings.flat_map(|reading| places_of(reading, is_amount)).collect()
    };
    let totals = counted.iter().filter(|counted| counted.what.starts_with("money"));
    totals.filter_map(|total| total.readings.as_ref()).find_map(|[before, after]| {
        let before = holding(before);
        holding(after).into_iter().min_by_key(|place| !before.contains(place))
    })
}

fn has_rows(answer: &Value) -> bool {
    answer.is_array() || answer.as_object().is_some_and(|members| members.values().any(Value::is_array))
}

fn json(exchange: &Exchange) -> Option<Value> {
    serde_json::from_str(&exchange.outcome.answer()?.body).ok()
}

fn text(leaf: &Value) -> Option<String> {
    leaf.as_str().map(str::to_owned).or_else(|| leaf.as_number().map(ToString::to_string))
}

/// The jq paths of the matching values in an answer, the shallowest first.
fn places_of(exchange: &Exchange, matches: impl Fn(&Value) -> bool) -> Vec<String> {
    let answer = json(exchange);
    let mut queue = VecDeque::from_iter(answer.iter().map(|answer| (String::new(), answer)));
    let mut places = Vec::new();
    while let Some((place, value)) = queue.pop_front() {
        match value {
            Value::Object(members) => queue.extend(members.iter().map(|(name, member)| {
                let is_plain = name.starts_with(|first: char| first.is_ascii_alphabetic())
                    && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_');
                let step =
                    if is_plain { format!(".{name}") } else { format!("[{}]", Value::from(name.as_str())) };
                (format!("{place}{step}"), member)
            })),
            Value::Array(items) => {
                queue.extend((0..).zip(items).map(|(at, item)| (format!("{place}[{at}]"), item)))
            }
            leaf if matches(leaf) => {
                places.push(if place.starts_with('.') { place } else { format!(".{place}") })
            }
            _ => {}
        }
    }
    places
}
