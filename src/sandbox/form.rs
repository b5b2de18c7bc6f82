//! Checks a request body and reports all its field errors in one 400.

use serde_json::{Value, json};

use super::call::{Answer, Reply};

pub struct Form<'a> {
    body: &'a Value,
    errors: Vec<Value>,
}

impl<'a> Form<'a> {
    pub fn new(body: &'a Value) -> Self {
        Self { body, errors: Vec::new() }
    }

    /// The value at a dotted path such as `documents.0.type`; `null` when absent.
    pub fn get(&self, path: &str) -> &'a Value {
        path.split('.').fold(self.body, |value, step| match step.parse::<usize>() {
            Ok(index) => &value[index],
            Err(_) => &value[step],
        })
    }

    pub fn has(&self, path: &str) -> bool {
        !self.get(path).is_null()
    }

    pub fn check(&mut self, path: &str, holds: bool, error: &str) {
        if !holds {
            self.errors.push(json!({ "fieldName": path, "error": error }));
        }
    }

    /// If the field is there, it must be a string that `valid` accepts.
    pub fn optional(&mut self, path: &str, valid: impl Fn(&str) -> bool, error: &str) {
        self.check(path, !self.has(path) || self.get(path).as_str().is_some_and(valid), error);
    }

    pub fn required(&mut self, path: &str, valid: impl Fn(&str) -> bool, error: &str) {
        self.check(path, self.has(path), "is required");
        self.optional(path, valid, error);
    }

    pub fn texts(&mut self, prefix: &str, fields: &[&str]) {
        for field in fields {
            let error = "must be a string that is not blank";
            self.required(&format!("{prefix}{field}"), |text| !text.trim().is_empty(), error);
        }
    }

    pub fn one_of(&mut self, path: &str, allowed: &[&str]) {
        self.required(
            path,
            |text| allowed.contains(&text),
            &format!("must be one of {}", allowed.join(", ")),
        );
    }

    pub fn finish(self) -> Reply<()> {
        if self.errors.is_empty() {
            return Ok(());
        }
        Err(Answer { status: 400, body: json!({ "message": "Validation failed", "errors": self.errors }) })
    }
}

pub fn is_uuid(text: &str) -> bool {
    text.parse::<uuid::fmt::Hyphenated>().is_ok()
}
