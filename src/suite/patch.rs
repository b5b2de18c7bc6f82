//! A resource's body: as a table, as JSON text or from a variable, and then with its `patch` merged in.

use anyhow::{Context, ensure};
use serde_json::{Map, Value};

use super::numbers;

/// TOML has no null, so this value stands for it in a patch.
pub const OMIT: &str = "{{ omit }}";

/// Removes a key from a table, and returns its value.
pub fn take(table: &mut Value, key: &str) -> Option<Value> {
    table.as_object_mut()?.shift_remove(key)
}

pub fn parse_json(text: &str) -> anyhow::Result<Value> {
    numbers::parse(text).context("not valid JSON")
}

/// A body that the user gave is data: a `{{` in it is sent as it stands.
pub fn escape_templates(json: &mut Value) {
    match json {
        Value::String(text) => *text = text.replace("{{", "{{ '{{' }}"),
        Value::Array(items) => items.iter_mut().for_each(escape_templates),
        Value::Object(members) => members.values_mut().for_each(escape_templates),
        _ => {}
    }
}

/// Turns a patch that is JSON text into a table, so that the patches of several files can add up.
pub fn read(patch: &mut Value) -> anyhow::Result<()> {
    if let Some(text) = patch.as_str() {
        *patch = parse_json(text)?;
    }
    ensure!(patch.is_object(), "a patch is a table, or a JSON object as text");
    Ok(())
}

/// Lays one patch over another, keeping the nulls.
pub fn combine(base: &mut Value, over: Value) {
    match (base, over) {
        (Value::Object(base), Value::Object(over)) => {
            for (name, value) in over {
                combine(base.entry(name).or_insert(Value::Null), value);
            }
        }
        (base, over) => *base = over,
    }
}

fn is_omit(text: &str) -> bool {
    text.replace(char::is_whitespace, "") == OMIT.replace(' ', "")
}

/// JSON Merge Patch (RFC 7386): tables merge, null or `OMIT` removes a field, and anything else replaces it.
pub fn apply(body: &mut Value, patch: Value) {
    let Value::Object(fields) = patch else { return *body = patch };
    let mut members = if let Value::Object(members) = body.take() { members } else { Map::new() };
    for (name, field) in fields {
        if field.is_null() || field.as_str().is_some_and(is_omit) {
            members.shift_remove(&name);
        } else {
            apply(members.entry(name).or_insert(Value::Null), field);
        }
    }
    *body = members.into();
}
