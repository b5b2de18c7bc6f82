//! What must be new each time a script runs: its keys, and whatever identifies a person.

use std::sync::LazyLock;

use indexmap::IndexSet;
use regex::Regex;

use crate::model::{Exchange, History, Purpose, Request};

static UUID: LazyLock<Regex> =
    LazyLock::new(|| pattern("[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}"));

/// A quoted telephone number, or the eleven digits of a Brazilian taxpayer number.
static IDENTITY: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(\+[0-9]{10,15}|[0-9]{11})""#));

/// Near keys differ in one character or two. Unrelated ones differ in about thirty.
const NEAR: usize = 4;

/// Where a UUID states its version and variant.
const FIXED_PLACES: [usize; 2] = [14, 19];

/// Text of the recorded requests, the variable that stands for it, and the line that sets the variable.
pub struct Fresh {
    pub recorded: String,
    pub variable: String,
    pub assignment: String,
}

pub fn pattern(fixed: &str) -> Regex {
    Regex::new(fixed).expect("the pattern is fixed")
}

/// Each key gets a fresh one, and keys that were nearly equal differ in the same way again.
pub fn keys(history: &History) -> Vec<Fresh> {
    let keys: IndexSet<&str> =
        history.exchanges.iter().flat_map(|exchange| keys_of(exchange, history)).collect();
    let mut fresh = Vec::new();
    for (place, key) in keys.iter().enumerate() {
        let variable = format!("key{}", place + 1);
        let family: Vec<_> = keys.iter().enumerate().filter(|(_, other)| are_near(key, other)).collect();
        let assignment = match family.as_slice() {
            [(eldest, _), _, ..] => {
                let digits = format!("digits{}", eldest + 1);
                let draw =
                    if *eldest == place { format!("{digits}=$(random 0-9a-f 32)\n") } else { String::new() };
                let upper = if key.contains(|c: char| c.is_ascii_uppercase()) { " | tr a-f A-F" } else { "" };
                let shape = shape(key, family.iter().map(|(_, member)| **member));
                format!("{draw}{variable}=$(fill \"${digits}\" '{shape}'{upper})")
            }
            _ => format!("{variable}=$(uuid)"),
        };
        fresh.push(Fresh { recorded: (*key).to_owned(), variable, assignment });
    }
    fresh
}

fn keys_of<'a>(exchange: &'a Exchange, history: &'a History) -> Vec<&'a str> {
    let uuids = |text: &'a str| UUID.find_iter(text).map(|found| found.as_str());
    let request = &exchange.request;
    let headers = request.headers.iter().flat_map(|(_, value)| uuids(value));
    // An id that the user gave, or a header that every request has, turns up in other requests too.
    let is_only_here = |uuid: &&str, is_alike: &dyn Fn(&Exchange) -> bool| {
        history.exchanges.iter().all(|other| is_alike(other) || !mentions(&other.request, uuid))
    };
    match &exchange.purpose {
        Purpose::Create(attempt) => {
            let key = attempt.key.as_deref().filter(|key| !key.is_empty());
            let mut keys = Vec::from_iter(key.map(|key| uuids(key).next().unwrap_or(key)));
            let has_the_header = |other: &Exchange| matches!(&other.purpose, Purpose::Create(other) if other.call.header.is_some());
            keys.extend(headers.filter(|uuid| is_only_here(uuid, &has_the_header)));
            keys
        }
        Purpose::SetUp { .. } if !request.body.is_empty() => {
            let query = uuids(request.url.split_once('?').map_or("", |(_, query)| query));
            let candidates = uuids(&request.body).chain(headers).chain(query);
            let was_given =
                |uuid: &str| history.exchanges.iter().any(|other| other.seen.id.as_deref() == Some(uuid));
            let is_a_retry = |other: &Exchange| other.request == *request;
            candidates.filter(|uuid| is_only_here(uuid, &is_a_retry) && !was_given(uuid)).collect()
        }
        _ => Vec::new(),
    }
}

fn mentions(request: &Request, text: &str) -> bool {
    let headers = request.headers.iter().map(|(_, value)| value);
    [&request.url, &request.body].into_iter().chain(headers).any(|part| part.contains(text))
}

fn are_near(one: &str, other: &str) -> bool {
    let differing = one.bytes().zip(other.bytes()).filter(|(one, other)| !one.eq_ignore_ascii_case(other));
    differing.count() <= NEAR && [one, other].iter().all(|key| key.len() == 36 && UUID.is_match(key))
}

/// The key with a question mark wherever its whole family agrees.
fn shape<'a>(key: &str, family: impl Iterator<Item = &'a str> + Clone) -> String {
    let places = key.bytes().enumerate().map(|(place, digit)| {
        let is_shared = family.clone().all(|member| member.as_bytes()[place].eq_ignore_ascii_case(&digit));
        if is_shared && digit != b'-' && !FIXED_PLACES.contains(&place) { '?' } else { char::from(digit) }
    });
    places.collect()
}

/// The run's tag, and the numbers of the people who carry it: a server may refuse to see them twice.
pub fn identities(history: &History, tags: &str) -> Vec<Fresh> {
    let mut fresh = Vec::new();
    let mut numbers = IndexSet::new();
    // A surname has the tag's first letter as a capital, so the rest is what to look for.
    for tag in tags.split_whitespace().filter_map(|tag| tag.get(1..)).filter(|rest| rest.len() >= 4) {
        let requests = history.exchanges.iter().map(|exchange| &exchange.request);
        let tagged: Vec<_> = requests.filter(|request| mentions(request, tag)).collect();
        if !tagged.is_empty() {
            let assignment = format!("tag=$(random bcdfghjklmnpqrstvwxz {})", tag.len());
            fresh.push(Fresh { recorded: tag.to_owned(), variable: "tag".to_owned(), assignment });
        }
        let found = tagged.iter().flat_map(|request| IDENTITY.captures_iter(&request.body));
        numbers.extend(found.map(|found| found[1].to_owned()));
    }
    fresh.extend((1..).zip(numbers).map(|(place, recorded): (usize, String)| {
        let (variable, value) = match recorded.starts_with('+') {
            true => (format!("phone{place}"), format!("{}$(random 0-9 4)", &recorded[..recorded.len() - 4])),
            false => (format!("cpf{place}"), "$(cpf)".to_owned()),
        };
        Fresh { assignment: format!("{variable}={value}"), recorded, variable }
    }));
    fresh
}
