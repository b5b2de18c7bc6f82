//! Reads the facts that judges need out of a resource's answers.

use serde_json::Value;

use super::{Resource, decimal, naming, text};
use crate::model::{Answer, Compare, Purpose, Readiness, Seen, State, Worth};

/// Ids go into paths and reports.
const LONGEST_ID: usize = 1024;

/// More than any payment's body has that matter, and a bound on the size of a report.
const MOST_ECHOES: usize = 64;

impl Resource {
    /// The record within an answer.
    pub fn unwrap<'a>(&self, answer: &'a Value) -> &'a Value {
        self.record.all(answer).next().unwrap_or(answer)
    }

    /// An id of dots alone would move up the path that it is put into.
    pub fn id_of(&self, record: &Value) -> Option<String> {
        self.id.first(record, text).filter(|id| !id.trim_matches('.').is_empty() && id.len() <= LONGEST_ID)
    }

    fn state_of(&self, record: &Value) -> State {
        let mut state = State::with_capacity(self.state.len());
        state.extend(self.state.iter().filter_map(|path| Some((path.text.clone(), path.value(record)?))));
        state
    }

    pub fn worth_of(&self, record: &Value) -> Worth {
        let Some(money) = &self.money else { return Worth::default() };
        let gross = money.gross.first(record, decimal);
        Worth { net: gross.zip(money.fee.first(record, decimal)).map(|(gross, fee)| gross - fee), gross }
    }

    pub fn is_void(&self, record: &Value) -> bool {
        self.money.as_ref().is_some_and(|money| {
            let mut statuses = money.void_at.all(record).filter_map(Value::as_str);
            statuses.any(|status| money.void_when.iter().any(|void| void.eq_ignore_ascii_case(status)))
        })
    }

    /// The facts in a successful answer.
    pub fn facts(&self, answer: &Value) -> Seen {
        let record = self.unwrap(answer);
        let mut seen = Seen {
            id: self.id_of(record),
            state: self.state_of(record),
            active: self.deactivate.as_ref().and_then(|action| action.active.first(record, Value::as_bool)),
            expires: self.expires.first(record, text),
            issued: self.issued.first(record, text),
            worth: self.worth_of(record),
            void: self.is_void(record),
            ..Seen::default()
        };
        if self.compare == Compare::Answer && !answer.is_null() {
            let mut whole = answer.clone();
            self.ignore.iter().for_each(|path| path.blank(&mut whole));
            whole.sort_all_objects();
            seen.id = seen.id.or_else(|| Some(whole.to_string()));
            seen.state.insert("$".into(), whole);
        }
        seen
    }

    /// The record's own id, and the facts, in the answer to a create that sent `body`.
    pub fn read_created(&self, answer: &Answer, json: &Value, body: &Value) -> (Option<String>, Seen) {
        let (mut seen, record) = (self.facts(json), self.unwrap(json));
        let mut id = self.id_of(record);
        // The `Location` of a 202 is a place to ask about the request, which may be a new one each time.
        if id.is_none() && answer.status != 202 {
            id = naming::id_in_location(answer).filter(|id| id.len() <= LONGEST_ID);
            seen.id = id.clone().or(seen.id);
        }
        if self.is_any_api() {
            let echoes = leaves(body)
                .into_iter()
                .filter_map(|(pointer, _)| Some((field(&pointer), echo(record, &pointer)?)));
            seen.echo = echoes.map(|(field, value)| (field, value.clone())).collect();
        }
        (id, seen)
    }

    /// The facts in the answer to a read or a deactivation.
    pub fn sighting(&self, purpose: &Purpose, status: u16, json: &Value) -> Seen {
        let succeeded = (200..300).contains(&status);
        let mut seen = match purpose {
            Purpose::ReadReady { .. } => return Seen { readiness: self.readiness(json), ..Seen::default() },
            Purpose::Read { route: 1.., .. } => return Seen::default(),
            _ if succeeded => self.facts(json),
            _ => Seen::default(),
        };
        // Where records have no flag, a deletion shows as their absence.
        if self.deactivate.as_ref().is_some_and(|action| action.active.is_empty()) {
            seen.active = match (purpose, status) {
                (Purpose::Deactivate { .. }, 200..300 | 404 | 410) | (Purpose::Read { .. }, 404 | 410) => {
                    Some(false)
                }
                (Purpose::Read { .. }, 200..300) => Some(true),
                _ => None,
            };
        }
        seen
    }

    fn readiness(&self, json: &Value) -> Option<Readiness> {
        let ready = self.ready.as_ref()?;
        let value = ready.at.first(self.unwrap(json), text)?;
        Some(Readiness { is_ready: ready.is.iter().any(|is| is.eq_ignore_ascii_case(&value)), value })
    }

    /// The values of a body by which its answer, or a later read, can be told from another body's.
    pub fn telling_values(&self, body: &Value, first_body: Option<&Value>, has_other_tenant: bool) -> State {
        let mut sent =
            if first_body.is_some() || has_other_tenant { self.state_of(body) } else { State::default() };
        if let Some(first) = first_body.map(|first| self.state_of(first)) {
            sent.retain(|field, value| first.get(field) != Some(value));
        }
        if self.is_any_api() {
            sent.extend(leaves(body).into_iter().map(|(pointer, value)| (field(&pointer), value.clone())));
        }
        sent
    }
}

/// A body's plain values, each with its JSON pointer. A status moves on by itself, so it is none of them.
fn leaves(body: &Value) -> Vec<(String, &Value)> {
    let (mut leaves, mut open) = (Vec::new(), std::collections::VecDeque::from([(String::new(), body)]));
    while let Some((pointer, value)) = open.pop_front().filter(|_| leaves.len() < MOST_ECHOES) {
        match value {
            Value::Object(members) => {
                let lasting = members.iter().filter(|(name, _)| {
                    !["status", "state"].contains(&name.as_str()) && !name.contains(['/', '~'])
                });
                open.extend(lasting.map(|(name, member)| (format!("{pointer}/{name}"), member)));
            }
            // The items of a longer array may come back in another order.
            Value::Array(items) if items.len() == 1 => open.push_back((format!("{pointer}/0"), &items[0])),
            Value::Array(_) | Value::Null => {}
            leaf => leaves.push((pointer, leaf)),
        }
    }
    leaves
}

fn field(pointer: &str) -> std::sync::Arc<str> {
    format!("${}", pointer.replace('/', ".")).into()
}

/// The answer's value for a field of the request. Many APIs wrap the record in one more object.
fn echo<'a>(record: &'a Value, pointer: &str) -> Option<&'a Value> {
    let wrapped = record.as_object().into_iter().flat_map(|members| members.values());
    [record]
        .into_iter()
        .chain(wrapped)
        .find_map(|object| object.pointer(pointer))
        .filter(|value| !value.is_object())
}
