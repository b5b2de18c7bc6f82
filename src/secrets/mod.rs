//! The one place where secrets are recognised and masked. Everything that is kept or shown has passed through it.

mod found;
mod given;
mod headers;
mod names;
mod scan;
mod shapes;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard};

use percent_encoding::utf8_percent_encode;
use serde_json::Value;

use crate::model::{Outcome, Request, State, URL_RESERVED};
use found::{Found, Replaced};
use given::Given;
pub use names::may_be_secret;
use scan::Reason;
pub use shapes::{is_credential, is_random};

const MASK_START: &str = "[secret:";

/// Anything shorter, such as a version, would be mistaken for an amount or an id elsewhere.
const SHORTEST_SOUGHT: usize = 4;

#[derive(Default)]
pub struct Secrets(Mutex<Masker>);

#[derive(Default)]
struct Masker {
    given: Given,
    found: Found,
    /// Headers that are secret whatever their names suggest, in lower case.
    hidden_headers: Vec<String>,
    /// Whether each header seen so far is secret. The same few come with every request.
    header_verdicts: HashMap<String, bool>,
    /// The secrets in the suite's own bodies.
    in_bodies: Vec<Replaced>,
}

impl Secrets {
    fn masker(&self) -> MutexGuard<'_, Masker> {
        self.0.lock().expect("no panic holds this lock")
    }

    /// From now on `value` reads `[secret:NAME]`, also where it is escaped for JSON, HTML or a URL, or in base64.
    pub fn add(&self, name: &str, value: &str) {
        self.masker().given.add(name, value);
    }

    /// Takes in a body that we will send. Done before any request, this gives its secrets the same
    /// masks in every run, so that `restore_body` can undo them in a later one.
    pub fn add_body(&self, body: &str) {
        let (mut masker, mut body) = (self.masker(), body.to_owned());
        masker.given.mask(&mut body);
        let replaced = masker.found.mask(&mut body);
        masker.in_bodies.extend(replaced);
    }

    /// What stands under this name is a key or a cursor, although it may be called a token. Call it before masking.
    pub fn spare_name(&self, name: &str) {
        self.masker().found.spare_name(name);
    }

    /// This value is a key or an id, under whatever name it comes back.
    pub fn spare(&self, id: &str) {
        if !is_whole_answer(id) {
            self.masker().found.show(id);
        }
    }

    /// For an id or a key, which is masked only if it holds a secret that we were told about.
    pub fn mask_id(&self, id: &mut String) {
        let mut masker = self.masker();
        if is_whole_answer(id) {
            return masker.mask_fact(id);
        }
        masker.given.mask(id);
        masker.found.show(id);
    }

    /// For any other text.
    pub fn mask(&self, text: &mut String) {
        let mut masker = self.masker();
        masker.mask_text(text);
        masker.found.mask_repeats(text);
    }

    pub fn masked(&self, text: impl Into<String>) -> String {
        let mut text = text.into();
        self.mask(&mut text);
        text
    }

    /// Each field goes by the last name in its JSONPath.
    pub fn mask_state(&self, state: &mut State) {
        let mut masker = self.masker();
        for (path, value) in state {
            masker.mask_value(path.rsplit('.').next().unwrap_or_default(), value);
        }
    }

    pub fn mask_value(&self, value: &mut Value) {
        self.masker().mask_value("", value);
    }

    /// A request's masks do not depend on what was found before it, since a retry must equal its original.
    pub fn mask_request(&self, request: &mut Request) {
        let mut masker = self.masker();
        masker.mask_text(&mut request.url);
        masker.mask_headers(&mut request.headers);
        masker.mask_body(&mut request.body);
    }

    pub fn mask_outcome(&self, outcome: &mut Outcome) {
        match outcome {
            Outcome::Answered(answer) => {
                let mut masker = self.masker();
                masker.mask_headers(&mut answer.headers);
                masker.mask_body(&mut answer.body);
                let values = answer.headers.iter_mut().map(|(_, value)| value);
                values.chain([&mut answer.body]).for_each(|text| masker.found.mask_repeats(text));
            }
            Outcome::NotSent { why } | Outcome::Unknown { why } => self.mask(why),
            Outcome::Cut { .. } => {}
        }
    }

    /// A stored request body as it was sent, unless it holds a secret that we do not have.
    pub fn restore_body(&self, body: &str) -> Option<String> {
        self.masker().restore(body, if body.starts_with(['{', '[']) { in_json } else { in_form })
    }

    pub fn restore_url(&self, url: &str) -> Option<String> {
        self.masker().restore(url, |value| utf8_percent_encode(value, URL_RESERVED).collect())
    }
}

impl Masker {
    fn mask_text(&mut self, text: &mut String) {
        self.given.mask(text);
        self.found.mask(text);
    }

    fn mask_body(&mut self, body: &mut String) {
        // Any character of a secret can hide behind a \u escape, until the JSON is written out afresh.
        if body.contains("\\u")
            && let Ok(json) = serde_json::from_str::<Value>(body)
        {
            let mut rewritten = json.to_string();
            self.mask_text(&mut rewritten);
            self.found.mask_repeats(&mut rewritten);
            if rewritten.contains(MASK_START) {
                *body = rewritten;
            }
            return;
        }
        self.mask_text(body);
    }

    /// For text that judges compare. Once it has been shown, a secret found later no longer changes it.
    fn mask_fact(&mut self, text: &mut String) {
        self.mask_text(text);
        if !self.found.is_shown(text) {
            self.found.mask_repeats(text);
            self.found.show(text);
        }
    }

    fn mask_value(&mut self, name: &str, value: &mut Value) {
        match value {
            Value::String(text) => self.mask_field(name, text),
            Value::Number(number) => {
                let mut text = number.to_string();
                // As a mask, the amount 12 would no longer equal 12.0.
                if text.split('.').next().unwrap_or_default().len() < SHORTEST_SOUGHT
                    && names::secrecy(name).is_none()
                {
                    return;
                }
                self.mask_field(name, &mut text);
                if text.contains(MASK_START) {
                    *value = text.into();
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_value(name, item)),
            Value::Object(members) => {
                let masked = std::mem::take(members).into_iter().map(|(mut name, mut member)| {
                    self.mask_value(&name, &mut member);
                    self.given.mask(&mut name);
                    (name, member)
                });
                *members = masked.collect();
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    fn mask_field(&mut self, name: &str, text: &mut String) {
        self.given.mask(text);
        match names::secrecy(name).and_then(|secrecy| self.found.judge(name, text, Reason::Named(secrecy))) {
            Some(mask) => *text = mask,
            None if text.bytes().all(scan::is_word_byte) && names::is_public(name) => {}
            None => self.mask_fact(text),
        }
    }

    fn restore(&self, text: &str, encode: impl Fn(&str) -> String) -> Option<String> {
        let (mut restored, mut rest) = (String::new(), text);
        while let Some(start) = rest.find(MASK_START) {
            let end = start + rest[start..].find(']')? + 1;
            let (mut before, mask, mut after) = (&rest[..start], &rest[start..end], &rest[end..]);
            let in_body = self.in_bodies.iter().find(|secret| secret.mask == mask);
            if in_body.is_some_and(|secret| secret.was_number) && before.ends_with('"') {
                (before, after) = (&before[..before.len() - 1], after.strip_prefix('"')?);
            }
            let value = in_body.map(|secret| secret.value.as_str()).or(self.given.value_behind(mask))?;
            restored.extend([before, &encode(value)]);
            rest = after;
        }
        Some(restored + rest)
    }
}

/// Where whole answers are compared, the answer stands in for the id.
fn is_whole_answer(id: &str) -> bool {
    id.starts_with(['{', '['])
}

fn in_json(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn in_form(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
