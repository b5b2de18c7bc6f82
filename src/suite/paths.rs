//! JSONPaths from a suite, and the values that they find.

use std::borrow::Cow;
use std::ops::Deref;
use std::sync::Arc;

use rust_decimal::Decimal;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_json_path::JsonPath;

/// A list that may be written as its only item.
#[derive(Debug)]
pub struct OneOrMany<T>(pub Vec<T>);

#[derive(Debug)]
pub struct Path {
    pub text: Arc<str>,
    query: JsonPath,
}

pub type Paths = OneOrMany<Path>;

impl Paths {
    fn of(texts: &[&str]) -> Self {
        Self(texts.iter().map(|text| Path::parse(text).expect("a valid default")).collect())
    }

    pub(super) fn id() -> Self {
        Self::of(&["$.id"])
    }

    pub(super) fn first_array() -> Self {
        Self::of(&["$", "$.items", "$.data", "$.results", "$.*", "$.*.*"])
    }

    /// Everything that any of the paths finds, in their order.
    pub fn all<'a>(&self, json: &'a Value) -> impl Iterator<Item = &'a Value> {
        self.iter().flat_map(|path| path.query.query(json))
    }

    /// The first thing found that `read` accepts.
    pub fn first<'a, T>(&self, json: &'a Value, read: impl Fn(&'a Value) -> Option<T>) -> Option<T> {
        self.all(json).find_map(read)
    }

    /// The paths as a user would name them.
    pub fn describe(&self) -> String {
        self.iter().map(|path| &*path.text).collect::<Vec<_>>().join(" or ")
    }
}

impl Path {
    fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let query = JsonPath::parse(text)
            .map_err(|error| format!("`{text}` is not a JSONPath such as $.id: {error}"))?;
        Ok(Self { text: text.into(), query })
    }

    /// The one value found, or an array of several.
    pub fn value(&self, json: &Value) -> Option<Value> {
        match self.query.query(json).all().as_slice() {
            [] => None,
            [one] => Some((*one).clone()),
            many => Some(many.iter().copied().cloned().collect()),
        }
    }

    /// Replaces whatever the path finds with null.
    pub fn blank(&self, json: &mut Value) {
        let found: Vec<_> =
            self.query.query_located(json).locations().map(|at| at.to_json_pointer()).collect();
        for pointer in found {
            json.pointer_mut(&pointer).map(Value::take);
        }
    }
}

/// The JSON pointer of a field, from the keys and list positions that lead to it.
pub fn pointer(field: &[String]) -> String {
    field.iter().map(|step| format!("/{step}")).collect()
}

/// A string or a number as text.
pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// An amount, written as a string or as a number. Larger ones than any payment are refused, so that sums cannot overflow.
pub fn decimal(value: &Value) -> Option<Decimal> {
    let amount: Decimal = text(value)?.trim().parse().ok()?;
    // A server that adds binary floats leaves noise far below the smallest unit of any currency.
    (amount.abs() < Decimal::from(10_u64.pow(18)))
        .then(|| if amount.scale() > 8 { amount.round_dp(8).normalize() } else { amount })
}

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for OneOrMany<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = match Value::deserialize(deserializer)? {
            Value::Array(items) => items,
            one => vec![one],
        };
        items.into_iter().map(T::deserialize).collect::<Result<_, _>>().map(Self).map_err(D::Error::custom)
    }
}

impl<'de> Deserialize<'de> for Path {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(&String::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

impl<T> JsonSchema for OneOrMany<T> {
    fn schema_name() -> Cow<'static, str> {
        "TextOrList".into()
    }

    fn schema_id() -> Cow<'static, str> {
        Self::schema_name()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "array"], "items": { "type": "string" } })
    }
}
