//! Values for single fields: made up where the description shows none, and fresh where they must differ.

use serde_json::{Value, json};

use super::document::Node;
use crate::draft::fields::Field;
use crate::draft::names::{ends_in_word, has_word};

const LONGEST_TEXT: usize = 500;
/// Stands for a generated UUID when a value is tried against a pattern.
pub const SAMPLE_UUID: &str = "3f2b6c1e-8a4d-4e5f-9b7a-1c2d3e4f5a6b";

/// Its description says that the caller chooses it, and that no two records may share it.
pub fn is_callers_own(name: &str, schema: &Node) -> bool {
    let prose = schema.prose();
    let says = |signs: &[&str]| signs.iter().any(|sign| prose.contains(sign));
    let is_identifier = ends_in_word(name, "id reference number key");
    says(&["must be unique", "should be unique", "unique within", "unique across", "unique among"])
        || (is_identifier
            && says(&["your unique", "sender-specified", "caller-provided", "client-generated"]))
}

/// A template that differs for each record, if the field looks as if it must and its schema allows that.
pub fn fresh(name: &str, schema: &Node, example: &str, is_unique: bool) -> Option<String> {
    if !schema.value("enum").is_null() || !schema.value("const").is_null() {
        return None;
    }
    let (format, max_length) = (schema.text("format"), schema.count("maxLength"));
    let template = Field { name, example, format, max_length, is_unique }.fresh()?;
    let Some(pattern) = schema.value("pattern").as_str() else { return Some(template) };
    let sample =
        template.replace("{{ fake.uuid }}", SAMPLE_UUID).replace("{{ fake.uuid[:8] }}", &SAMPLE_UUID[..8]);
    let sample = sample.replace("{{ fake.email }}", "someone@example.com");
    matches(pattern, &sample).then_some(template)
}

/// A pattern that cannot be compiled matches nothing.
pub fn matches(pattern: &str, text: &str) -> bool {
    regex::Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(text))
}

pub fn made_up(name: &str, schema: &Node) -> String {
    let text = match schema.text("format") {
        "date" if has_word(name, "birth dob") => "1990-01-15",
        "date" => "2035-01-15",
        "date-time" => "2035-01-15T12:00:00Z",
        "uuid" => SAMPLE_UUID,
        "uri" | "url" => "https://example.com/",
        "ipv4" => "203.0.113.20",
        _ if has_word(name, "email") => "someone@example.com",
        _ if has_word(name, "url uri") => "https://example.com/",
        _ if has_word(name, "currency") => "USD",
        _ if has_word(name, "country") => "US",
        _ if has_word(name, "phone mobile") => "+12025550143",
        _ if has_word(name, "amount price value total valor") => "1.00",
        _ => "retrysafe",
    };
    let length = |key: &str| schema.count(key).map(|length| length.min(LONGEST_TEXT as u64) as usize);
    let least = length("minLength").unwrap_or(0);
    format!("{text:x<least$}").chars().take(length("maxLength").unwrap_or(LONGEST_TEXT)).collect()
}

/// A small number within the schema's bounds. A whole amount is usually in cents.
pub fn number(name: &str, schema: &Node) -> Value {
    let bound = |key: &str, exclusive: &str, step: f64| {
        let inclusive =
            schema.value(key).as_f64().map(|bound| bound + if schema.is(exclusive) { step } else { 0.0 });
        schema.value(exclusive).as_f64().map(|bound| bound + step).or(inclusive)
    };
    let usual: f64 = if schema.kind() == "integer" && has_word(name, "amount cents") { 100.0 } else { 1.0 };
    let mut number = usual.max(bound("minimum", "exclusiveMinimum", 1.0).unwrap_or(usual));
    if let Some(step) = schema.value("multipleOf").as_f64().filter(|step| *step >= 1.0) {
        number = (number / step).ceil() * step;
    }
    number = number.min(bound("maximum", "exclusiveMaximum", -1.0).unwrap_or(number));
    if number.fract() == 0.0 { json!(number as i64) } else { json!(number) }
}
