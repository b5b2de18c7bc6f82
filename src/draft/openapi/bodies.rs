//! Builds a create's body: its example where it has one, and otherwise the least that its schema allows.

use indexmap::IndexSet;
use serde_json::{Map, Value, json};

use super::Drafter;
use super::document::Node;
use super::routes::Content;
use crate::draft::fields::Field;
use crate::draft::names::{ends_in_word, has_word, is_one_of};
use crate::draft::table::{expression, literal};
use crate::suite::Var;

/// Cycles and fan-out among `$ref`s end at these. Real requests are far smaller.
const MAX_DEPTH: usize = 8;
const MAX_VALUES: usize = 150;
const LONGEST_TEXT: usize = 500;

pub struct Body<'d, 'a> {
    drafter: &'d mut Drafter<'a>,
    values: usize,
    /// The fields whose values are made up.
    pub guessed: IndexSet<String>,
    /// The fields that name records which the draft does not make.
    pub foreign: IndexSet<String>,
    pub is_cut_short: bool,
}

impl<'d, 'a> Body<'d, 'a> {
    pub fn new(drafter: &'d mut Drafter<'a>) -> Self {
        Self { drafter, values: 0, guessed: IndexSet::new(), foreign: IndexSet::new(), is_cut_short: false }
    }

    /// The runner adds the field named `key`.
    pub fn build(&mut self, request: &Content<'a>, key: Option<&str>) -> Value {
        let example = request.media.example().or(request.schema.example());
        // Some files give a JSON example as text.
        let parsed = example.and_then(|text| serde_json::from_str::<Value>(text.as_str()?).ok());
        let properties = request.schema.properties();
        let fits = |members: &Map<String, Value>| {
            properties.is_empty() || members.keys().any(|name| properties.contains_key(name.as_str()))
        };
        let example = parsed.as_ref().or(example).filter(|example| example.as_object().is_none_or(fits));
        let is_array =
            request.schema.kind() == "array" || (key.is_none() && example.is_some_and(Value::is_array));
        if is_array && !request.media_type.contains("urlencoded") {
            self.array("body", &request.schema, example.and_then(Value::as_array), 0)
        } else {
            self.object(&request.schema, example.and_then(Value::as_object), key, 0)
        }
    }

    fn has_room(&mut self, depth: usize) -> bool {
        self.values += 1;
        let has_room = depth < MAX_DEPTH && self.values <= MAX_VALUES;
        self.is_cut_short |= !has_room;
        has_room
    }

    fn object(
        &mut self,
        schema: &Node<'a>,
        example: Option<&Map<String, Value>>,
        key: Option<&str>,
        depth: usize,
    ) -> Value {
        let (properties, mut names) = (schema.properties(), schema.required());
        let required = names.clone();
        names.shift_remove(key.unwrap_or_default());
        // A schema that requires nothing has most likely left that unsaid, but a made-up option is often refused.
        if names.is_empty() && example.is_none() {
            let wanted = properties.iter().filter(|(name, field)| {
                let is_offered = ["example", "examples"].iter().any(|key| !field.value(key).is_null());
                let is_basic = is_one_of(
                    name,
                    "amount amountcents value currency name firstname lastname email title description",
                );
                !is_reference(name) && !field.is("deprecated") && (is_offered || is_basic)
            });
            names.extend(wanted.map(|(name, _)| *name));
        }
        let shown = example.into_iter().flatten().map(|(name, _)| name.as_str());
        let (unknown, mut object) = (schema.get("additionalProperties"), Map::new());
        for name in shown.chain(names).take(MAX_VALUES) {
            let field = properties.get(name).unwrap_or(&unknown);
            let is_left_out = field.is("readOnly") || key == Some(name) || name.len() > LONGEST_TEXT;
            if !is_left_out && !object.contains_key(name) && self.has_room(depth) {
                let shown = example.and_then(|example| example.get(name));
                let value = self.value(name, field, shown, required.contains(name), depth + 1);
                object.insert(name.to_owned(), value);
            }
        }
        object.into()
    }

    fn array(&mut self, name: &str, schema: &Node<'a>, example: Option<&Vec<Value>>, depth: usize) -> Value {
        let length = example.map_or(schema.count("minItems").unwrap_or(1).max(1) as usize, Vec::len);
        let (item, mut items) = (schema.get("items"), Vec::new());
        while items.len() < length && self.has_room(depth) {
            items.push(self.value(
                name,
                &item,
                example.map(|example| &example[items.len()]),
                false,
                depth + 1,
            ));
        }
        items.into()
    }

    fn value(
        &mut self,
        name: &str,
        schema: &Node<'a>,
        shown: Option<&Value>,
        is_required: bool,
        depth: usize,
    ) -> Value {
        let example = shown.or(schema.example());
        match (example, schema.kind()) {
            (Some(Value::Object(_)), _) | (None, "object") => {
                self.object(schema, example.and_then(Value::as_object), None, depth)
            }
            (Some(Value::Array(_)), _) | (None, "array") => {
                self.array(name, schema, example.and_then(Value::as_array), depth)
            }
            (Some(Value::Null), _) => Value::Null,
            _ if is_reference(name) && schema.value("enum").is_null() => {
                self.reference(name, schema, example, is_required)
            }
            (Some(Value::String(text)), _) => string(name, schema, text),
            (Some(Value::Number(number)), "string") => string(name, schema, &number.to_string()),
            (Some(plain), _) => plain.clone(),
            (None, "boolean") => false.into(),
            (None, kind) => {
                self.guessed.insert(name.to_owned());
                if matches!(kind, "integer" | "number") {
                    number(name, schema)
                } else {
                    string(name, schema, &made_up(name, schema))
                }
            }
        }
    }

    /// The id of another record: one that the draft makes, or else one that a person knows.
    fn reference(
        &mut self,
        name: &str,
        schema: &Node<'a>,
        example: Option<&Value>,
        is_required: bool,
    ) -> Value {
        let filter =
            if schema.kind() == "integer" || example.is_some_and(Value::is_i64) { " | int" } else { "" };
        let routes = self.drafter.routes;
        let code = match routes.named_by(name).and_then(|create| self.drafter.parent(create)) {
            Some(parent) => format!("{parent}.id"),
            None => {
                self.foreign.insert(name.to_owned());
                let default = example.and_then(crate::suite::text).filter(|text| text.len() <= LONGEST_TEXT);
                let is_integer = default.as_ref().is_none_or(|text| text.parse::<i64>().is_ok());
                let default = default.filter(|_| filter.is_empty() || is_integer);
                let about = format!(
                    "the {name} of a record that exists{}",
                    if is_required { "" } else { ", if needed" }
                );
                let wanted = format!("{name}{}", if filter.is_empty() { "" } else { "_number" });
                self.drafter.outline.shared_var(&wanted, Var { about, default, ..Var::default() })
            }
        };
        expression(&(code + filter)).into()
    }
}

fn is_reference(name: &str) -> bool {
    ends_in_word(name, "id")
        && !has_word(name, "external request reference tax national")
        && !is_one_of(name, "id")
}

fn string(name: &str, schema: &Node, example: &str) -> Value {
    let example = &example[..example.floor_char_boundary(LONGEST_TEXT)];
    let is_free = ["enum", "const", "pattern"].iter().all(|key| schema.value(key).is_null());
    let field = Field {
        name,
        example,
        format: schema.text("format"),
        max_length: schema.count("maxLength"),
        is_unique: schema.prose().contains("unique") || is_one_of(name, "id"),
    };
    field.fresh().filter(|_| is_free).unwrap_or_else(|| literal(example)).into()
}

fn made_up(name: &str, schema: &Node) -> String {
    let text = match schema.text("format") {
        "date" if has_word(name, "birth dob") => "1990-01-15",
        "date" => "2035-01-15",
        "date-time" => "2035-01-15T12:00:00Z",
        "uuid" => "3f2b6c1e-8a4d-4e5f-9b7a-1c2d3e4f5a6b",
        "uri" | "url" => "https://example.com/",
        "ipv4" => "203.0.113.20",
        _ if has_word(name, "email") => "someone@example.com",
        _ if has_word(name, "url uri") => "https://example.com/",
        _ if has_word(name, "currency") => "USD",
        _ if has_word(name, "country") => "US",
        _ if has_word(name, "phone mobile") => "+12025550143",
        _ if has_word(name, "amount price value total") => "1.00",
        _ => "retrysafe",
    };
    let length = |key: &str| schema.count(key).map(|length| length.min(LONGEST_TEXT as u64) as usize);
    let least = length("minLength").unwrap_or(0);
    format!("{text:x<least$}").chars().take(length("maxLength").unwrap_or(LONGEST_TEXT)).collect()
}

/// A small number within the schema's bounds. A whole amount is usually in cents.
fn number(name: &str, schema: &Node) -> Value {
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
