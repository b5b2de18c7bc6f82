//! Writes a resource's create as a request.

use rust_decimal::Decimal;
use serde_json::{Map, Value};
use url::form_urlencoded::Serializer;

use super::{KeyIn, Resource, Scope, decimal, text};
use crate::model::{Price, Request};

impl Resource {
    /// Puts the key and the body into `request`, and returns the body as it was sent.
    pub fn write(&self, request: &mut Request, mut body: Value, key: Option<&str>, reformat: bool) -> Value {
        if let Some(spec) = &self.key {
            let key = key.map(|key| self.key_as_sent(key));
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
        if self.method == "DELETE" && body.as_object().is_some_and(Map::is_empty) {
            return body;
        }
        let media_type = if self.form { "application/x-www-form-urlencoded" } else { "application/json" };
        if !request.headers.iter().any(|(name, _)| name == "content-type") {
            request.headers.push(("content-type".to_owned(), media_type.to_owned()));
        }
        request.body = if self.form {
            Serializer::new(String::new())
                .extend_pairs(form_fields(String::new(), &self.with_numbers_as_text(&body)))
                .finish()
        } else {
            self.json_text(&body, reformat)
        };
        body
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

    /// What a create filled from this scope would pay.
    pub fn price(&self, scope: &Scope) -> Price {
        match self.money {
            Some(_) => Price::of(self.amount(scope)),
            None => self.largest_price,
        }
    }

    /// The key as the server gets it, quotes aside.
    pub fn key_as_sent(&self, key: &str) -> String {
        let is_hex = self.key.as_ref().is_some_and(|spec| spec.hex);
        key.replace(|letter: char| is_hex && !letter.is_ascii_alphanumeric(), "")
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
