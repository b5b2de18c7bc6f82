//! Builds a write's body: its example where it has one, and otherwise the least that its schema allows.

use std::collections::HashMap;

use indexmap::IndexSet;
use serde_json::{Map, Value};

use super::amounts::{self, Limits};
use super::document::Node;
use super::operation::Content;
use super::references::{ActionTarget, is_reference};
use super::{Drafter, values};
use crate::draft::money::pointer_to;
use crate::draft::names::{ends_in_word, is_one_of};
use crate::draft::outline::secret;
use crate::draft::table::{expression, literal};
use crate::secrets::may_be_secret;
use crate::suite::Var;

/// How deep a body goes, and how many values it has. Cycles and fan-out among `$ref`s end at these.
const MAX_MADE_UP: (usize, usize) = (8, 150);
/// The same for what an example shows. Real ones are far smaller.
const MAX_SHOWN: (usize, usize) = (32, 2000);
/// Long text counts as one value for each this many bytes.
const BYTES_A_VALUE: usize = 100;

pub struct Body<'d, 'a> {
    pub(super) drafter: &'d mut Drafter<'a>,
    /// What the write's path calls it.
    pub(super) noun: String,
    pub(super) target: Option<ActionTarget<'a>>,
    /// The JSON Pointer of the value that is being built.
    pub(super) pointer: String,
    values: usize,
    /// How often each string occurs in the example.
    occurrences: HashMap<String, usize>,
    /// The example is the request's own, not one that a schema shares with answers.
    is_own_example: bool,
    has_fresh_uuid: bool,
    limits: HashMap<String, Limits>,
    /// The fields whose values are made up.
    pub guessed: IndexSet<String>,
    /// The fields that name records which the draft does not make.
    pub foreign: IndexSet<String>,
    /// The fields that the schema requires and the example does without.
    pub lacking: IndexSet<String>,
    pub is_cut_short: bool,
}

impl<'d, 'a> Body<'d, 'a> {
    pub fn new(drafter: &'d mut Drafter<'a>, noun: String, target: Option<ActionTarget<'a>>) -> Self {
        Self {
            drafter,
            noun,
            target,
            pointer: String::new(),
            values: 0,
            occurrences: HashMap::new(),
            is_own_example: false,
            has_fresh_uuid: false,
            limits: HashMap::new(),
            guessed: IndexSet::new(),
            foreign: IndexSet::new(),
            lacking: IndexSet::new(),
            is_cut_short: false,
        }
    }

    /// The runner adds the field named `key`.
    pub fn build(&mut self, request: &Content<'a>, key: Option<&str>) -> Value {
        self.is_own_example = request.media.example().is_some();
        // An example with a value that ends in dots is abridged, and no server takes it.
        let whole = request.media.named_examples().find(|example| !example.to_string().contains("...\""));
        let example = whole.or(request.media.example()).or(request.schema.example());
        // Some files give a JSON example as text.
        let parsed = example.and_then(|text| serde_json::from_str::<Value>(text.as_str()?).ok());
        let fits = |members: &Map<String, Value>| {
            let properties = request.schema.fitting(members).properties();
            properties.is_empty() || members.keys().any(|name| properties.contains_key(name.as_str()))
        };
        let example = parsed.as_ref().or(example).filter(|example| example.as_object().is_none_or(fits));
        if let Some(example) = example {
            self.count_strings(example);
        }
        let is_array =
            request.schema.kind() == "array" || (key.is_none() && example.is_some_and(Value::is_array));
        let mut body = if is_array && !request.media_type.contains("urlencoded") {
            self.array("body", &request.schema, example.and_then(Value::as_array))
        } else {
            self.object(&request.schema, example.and_then(Value::as_object), key)
        };
        amounts::lower(&mut body, &self.limits);
        body
    }

    fn count_strings(&mut self, json: &Value) {
        match json {
            Value::String(text) => *self.occurrences.entry(text.clone()).or_default() += 1,
            Value::Array(items) => items.iter().for_each(|item| self.count_strings(item)),
            Value::Object(members) => members.values().for_each(|member| self.count_strings(member)),
            _ => {}
        }
    }

    /// Builds the member or item called `step`, if there is room for it.
    fn inside(
        &mut self,
        step: &str,
        shown: Option<&Value>,
        build: impl FnOnce(&mut Self) -> Value,
    ) -> Option<Value> {
        let (max_depth, max_values) = if shown.is_some() { MAX_SHOWN } else { MAX_MADE_UP };
        self.values += 1 + (step.len() + shown.and_then(Value::as_str).map_or(0, str::len)) / BYTES_A_VALUE;
        if self.pointer.matches('/').count() >= max_depth || self.values > max_values {
            self.is_cut_short = true;
            return None;
        }
        let inner = pointer_to(&self.pointer, step);
        let outer = std::mem::replace(&mut self.pointer, inner);
        let value = build(self);
        self.pointer = outer;
        Some(value)
    }

    fn object(
        &mut self,
        schema: &Node<'a>,
        example: Option<&Map<String, Value>>,
        key: Option<&str>,
    ) -> Value {
        let schema = &example.map_or_else(|| schema.clone(), |example| schema.fitting(example));
        let (properties, mut names) = (schema.properties(), schema.required());
        names.shift_remove(key.unwrap_or_default());
        if let Some(example) = example {
            // The example is what its authors know to work, so nothing is added to it.
            let is_lacking = |name: &&str| {
                !example.contains_key(*name) && properties.get(name).is_none_or(|field| !field.is("readOnly"))
            };
            self.lacking.extend(names.drain(..).filter(is_lacking).map(str::to_owned));
        } else if names.is_empty() {
            // A schema that requires nothing has most likely left that unsaid, but a made-up option is often refused.
            let wanted = properties.iter().filter(|(name, field)| is_worth_sending(name, field));
            names.extend(wanted.map(|(name, _)| *name));
        } else if self.pointer.is_empty() && properties.contains_key("amount") {
            // Without it, a payout or a refund may take all that there is.
            names.insert("amount");
        }
        let mut object = Map::new();
        if let Some((name, variant)) = schema.discriminator().filter(|_| example.is_none()) {
            object.insert(name.to_owned(), literal(variant).into());
        }
        let shown_names = example.into_iter().flatten().map(|(name, _)| name.as_str());
        let unknown = schema.get("additionalProperties");
        for name in shown_names.chain(names).take(MAX_SHOWN.1) {
            let field = properties.get(name).unwrap_or(&unknown);
            let shown = example.and_then(|example| example.get(name));
            let is_servers = field.is("readOnly") && !(self.is_own_example && shown.is_some());
            if is_servers || key == Some(name) || object.contains_key(name) {
                continue;
            }
            if let Some(value) = self.inside(name, shown, |body| body.value(name, field, shown)) {
                if crate::suite::decimal(&value).is_some() {
                    self.limits.insert(pointer_to(&self.pointer, name), Limits::of(name, field, schema));
                }
                object.insert(name.to_owned(), value);
            }
        }
        object.into()
    }

    fn array(&mut self, name: &str, schema: &Node<'a>, example: Option<&Vec<Value>>) -> Value {
        let item = schema.get("items");
        let one_id = name.strip_suffix('s').filter(|_| ends_in_word(name, "ids"));
        if let Some(id) = one_id.and_then(|name| self.of_parent(name, &item, None)) {
            return vec![id].into();
        }
        let length = example.map_or(schema.count("minItems").unwrap_or(1).max(1) as usize, Vec::len);
        let items = (0..length).map_while(|index| {
            let shown = example.map(|example| &example[index]);
            self.inside(&index.to_string(), shown, |body| body.value(name, &item, shown))
        });
        items.collect()
    }

    fn value(&mut self, name: &str, schema: &Node<'a>, shown: Option<&Value>) -> Value {
        let example = shown.or(schema.example());
        match (example, schema.kind()) {
            (Some(Value::Object(_)), _) | (None, "object") => {
                self.object(schema, example.and_then(Value::as_object), None)
            }
            (Some(Value::Array(_)), _) | (None, "array") => {
                self.array(name, schema, example.and_then(Value::as_array))
            }
            (Some(Value::Null), _) => Value::Null,
            _ => self.leaf(name, schema, example),
        }
    }

    fn leaf(&mut self, name: &str, schema: &Node<'a>, example: Option<&Value>) -> Value {
        let text = example.and_then(Value::as_str);
        // One part of an example may refer to another by a label such as `#tea`.
        let is_label = text.is_some_and(|text| text.starts_with('#'));
        let is_free = schema.value("enum").is_null() && !is_label;
        if is_free && let Some(template) = self.of_parent(name, schema, example) {
            return template;
        }
        let is_callers_own = values::is_callers_own(name, schema);
        if is_free && is_reference(name) && !is_callers_own && !self.is_repeated_label(text) {
            return self.of_existing_record(name, schema, example);
        }
        let is_unique = is_callers_own || self.pointer == "/id";
        match (example, schema.kind()) {
            (Some(Value::String(text)), _) if is_label => literal(text).into(),
            (Some(Value::String(text)), _) => self.string(name, schema, text, is_unique),
            (Some(Value::Number(number)), "string") => {
                self.string(name, schema, &number.to_string(), is_unique)
            }
            (Some(plain), _) => plain.clone(),
            (None, "boolean") => false.into(),
            (None, "string") if may_be_secret(name) && !is_unique => {
                let var = secret(format!("the {name} field"));
                expression(&self.drafter.outline.shared_var(name, var)).into()
            }
            (None, kind) => {
                self.guessed.insert(name.to_owned());
                if matches!(kind, "integer" | "number") {
                    values::number(name, schema)
                } else {
                    self.string(name, schema, &values::made_up(name, schema), is_unique)
                }
            }
        }
    }

    /// A value that the example holds twice ties two of its parts together, so neither may change alone.
    fn is_repeated_label(&self, text: Option<&str>) -> bool {
        text.and_then(|text| self.occurrences.get(text)).is_some_and(|times| *times > 1)
    }

    fn string(&mut self, name: &str, schema: &Node, example: &str, is_unique: bool) -> Value {
        let example = &example[..example.floor_char_boundary(MAX_SHOWN.1 * BYTES_A_VALUE)];
        self.values += example.len() / BYTES_A_VALUE;
        let fresh = values::fresh(name, schema, example, is_unique);
        match fresh.filter(|_| !self.is_repeated_label(Some(example))) {
            // A body has one generated UUID, so further ones take only its start.
            Some(uuid)
                if uuid == expression("fake.uuid") && std::mem::replace(&mut self.has_fresh_uuid, true) =>
            {
                format!("{}{:012}", expression("fake.uuid[:24]"), self.values).into()
            }
            Some(template) => template.into(),
            None if example.starts_with("YOUR_") && !ends_in_word(name, "reference description") => {
                let about = format!("what the description calls {}", crate::report::line(example, 60));
                let var = Var { about, ..Var::default() };
                expression(&self.drafter.outline.shared_var(name, var)).into()
            }
            None => literal(example).into(),
        }
    }
}

/// For an optional field, in a schema that requires none.
fn is_worth_sending(name: &str, field: &Node) -> bool {
    let is_offered = ["example", "examples"].iter().any(|key| !field.value(key).is_null());
    let is_basic =
        is_one_of(name, "amount amountcents value currency name firstname lastname email title description");
    !is_reference(name) && !field.is("deprecated") && (is_offered || is_basic)
}
