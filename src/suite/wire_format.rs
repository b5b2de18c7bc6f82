//! Writes a resource's create as a request, and reads the facts from its answers.

use rust_decimal::Decimal;
use serde_json::{Map, Value};
use url::form_urlencoded::Serializer;

use super::{KeyIn, Resource, Scope, decimal, text};
use crate::model::{Compare, Request, Seen, State, Worth};

/// Ids go into paths and reports.
const LONGEST_ID: usize = 1024;

impl Resource {
    /// Puts the key and the body into `request`, and returns the body as it was sent.
    pub fn write(&self, request: &mut Request, mut body: Value, key: Option<&str>, reformat: bool) -> Value {
        if let Some(spec) = &self.key {
            let key =
                key.map(|key| key.replace(|letter: char| spec.hex && !letter.is_ascii_alphanumeric(), ""));
            let key = key.map(|key| if spec.quoted { format!("\"{key}\"") } else { key });
            match (spec.place, key) {
                (KeyIn::Body | KeyIn::Form, key) => set_field(&mut body, &spec.name, !self.form, key),
                (KeyIn::Header, Some(key)) => request.headers.push((spec.name.clone(), key)),
                (KeyIn::Query, Some(key)) => request.add_query(&spec.name, &key),
                (KeyIn::Path, Some(key)) => request.url = request.url.replace("{key}", &key),
                (_, None) => {}
            }
        }
        if reformat {
            reverse_members(&mut body);
        }
        let media_type = if self.form { "application/x-www-form-urlencoded" } else { "application/json" };
        if !request.headers.iter().any(|(name, _)| name == "content-type") {
            request.headers.push(("content-type".to_owned(), media_type.to_owned()));
        }
        request.body = match (self.form, reformat) {
            (true, _) => {
                Serializer::new(String::new()).extend_pairs(form_fields(String::new(), &body)).finish()
            }
            (false, true) => format!("{body:#}"),
            (false, false) => serde_json::to_string(&body).unwrap_or_default(),
        };
        body
    }

    /// The record within an answer.
    pub fn unwrap<'a>(&self, answer: &'a Value) -> &'a Value {
        self.record.all(answer).next().unwrap_or(answer)
    }

    /// An id of dots alone would move up the path that it is put into.
    pub fn id_of(&self, record: &Value) -> Option<String> {
        self.id.first(record, text).filter(|id| !id.trim_matches('.').is_empty() && id.len() <= LONGEST_ID)
    }

    pub fn state_of(&self, record: &Value) -> State {
        let mut state = State::with_capacity(self.state.len());
        state.extend(self.state.iter().filter_map(|path| Some((path.text.clone(), path.value(record)?))));
        state
    }

    /// What a create filled from this scope asks to move.
    pub fn amount(&self, scope: &Scope) -> Option<Decimal> {
        let money = self.money.as_ref()?;
        if money.in_body.is_empty() {
            return decimal(&money.amount.text(scope).ok()?.into());
        }
        let body = self.body.json(scope).ok()?;
        let amounts: Vec<_> = money.in_body.all(&body).map(decimal).collect::<Option<_>>()?;
        amounts.into_iter().reduce(|sum, amount| sum + amount)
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
            worth: self.worth_of(record),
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
}

/// Sets the field, first in its object, or removes it.
fn set_field(body: &mut Value, name: &str, dots_nest: bool, value: Option<String>) {
    let Some(members) = body.as_object_mut() else { return };
    match (name.split_once('.').filter(|_| dots_nest), value) {
        (Some((outer, inner)), value) => {
            set_field(members.entry(outer).or_insert(Map::new().into()), inner, true, value)
        }
        (None, Some(value)) => drop(members.shift_insert(0, name.to_owned(), value.into())),
        (None, None) => drop(members.shift_remove(name)),
    }
}

fn reverse_members(json: &mut Value) {
    if let Value::Object(members) = json {
        members.values_mut().for_each(reverse_members);
        *members = std::mem::take(members).into_iter().rev().collect();
    }
}

/// Nested values take the usual `outer[inner]` names.
fn form_fields(name: String, json: &Value) -> Vec<(String, String)> {
    let inner = |part: &str| if name.is_empty() { part.to_owned() } else { format!("{name}[{part}]") };
    match json {
        Value::Object(members) => {
            members.iter().flat_map(|(part, member)| form_fields(inner(part), member)).collect()
        }
        Value::Array(items) => {
            (0..).zip(items).flat_map(|(at, item)| form_fields(inner(&format!("{at}")), item)).collect()
        }
        leaf => vec![(name, text(leaf).unwrap_or_else(|| leaf.to_string()))],
    }
}
