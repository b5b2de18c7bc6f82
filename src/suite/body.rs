//! A request body from a suite, with templates for leaves.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Number, Value};

use super::{Scope, Template, numbers};

/// JSON whose strings are templates. Filling leaves, not JSON text, keeps any value from changing the structure.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(from = "Value")]
#[schemars(inline, with = "Value")]
pub enum BodyTemplate {
    Fixed(Value),
    /// A number, and the way that it was typed.
    Typed(Number, String),
    Leaf(Template),
    Array(Vec<Self>),
    Object(Vec<(String, Self)>),
}

impl Default for BodyTemplate {
    fn default() -> Self {
        Self::Object(Vec::new())
    }
}

impl From<Value> for BodyTemplate {
    fn from(json: Value) -> Self {
        if let Some(text) = numbers::spelling(&json)
            && let Ok(number) = text.parse()
        {
            return Self::Typed(number, text.to_owned());
        }
        match json {
            Value::String(text) if text.contains("{{") => Self::Leaf(Template::leaf(text)),
            Value::Array(items) => Self::Array(items.into_iter().map(Self::from).collect()),
            Value::Object(members) => {
                Self::Object(members.into_iter().map(|(name, member)| (name, member.into())).collect())
            }
            fixed => Self::Fixed(fixed),
        }
    }
}

impl BodyTemplate {
    pub fn json(&self, scope: &Scope) -> anyhow::Result<Value> {
        let context = scope.context();
        self.fill(&|template| template.json(&context))
    }

    /// The body with its templates unfilled.
    pub fn as_written(&self) -> Value {
        let mut body = self.fill(&|template| Ok(template.source.as_str().into())).unwrap_or_default();
        self.respell(&mut body, numbers::marked);
        body
    }

    /// The body with null for each leaf that `scope` cannot fill.
    pub fn known_part(&self, scope: &Scope) -> Value {
        let context = scope.context();
        self.fill(&|template| Ok(template.json(&context).unwrap_or_default())).unwrap_or_default()
    }

    fn fill(&self, leaf: &impl Fn(&Template) -> anyhow::Result<Value>) -> anyhow::Result<Value> {
        match self {
            Self::Fixed(value) => Ok(value.clone()),
            Self::Typed(number, _) => Ok(number.clone().into()),
            Self::Leaf(template) => leaf(template),
            Self::Array(items) => items.iter().map(|item| item.fill(leaf)).collect(),
            Self::Object(members) => {
                // With room for the key.
                let mut filled = serde_json::Map::with_capacity(members.len() + 1);
                for (name, member) in members {
                    filled.insert(name.clone(), member.fill(leaf)?);
                }
                Ok(filled.into())
            }
        }
    }

    pub(super) fn has_typed_numbers(&self) -> bool {
        match self {
            Self::Typed(..) => true,
            Self::Fixed(_) | Self::Leaf(_) => false,
            Self::Array(items) => items.iter().any(Self::has_typed_numbers),
            Self::Object(members) => members.iter().any(|(_, member)| member.has_typed_numbers()),
        }
    }

    /// Replaces each number of a filled body that still has the value that was typed.
    pub(super) fn respell(&self, body: &mut Value, spell: fn(&str) -> Value) {
        match (self, body) {
            (Self::Typed(number, text), body) if body.as_number() == Some(number) => *body = spell(text),
            (Self::Array(templates), Value::Array(items)) => {
                templates.iter().zip(items).for_each(|(template, item)| template.respell(item, spell));
            }
            (Self::Object(templates), Value::Object(members)) => {
                for (name, template) in templates {
                    members.get_mut(name).into_iter().for_each(|member| template.respell(member, spell));
                }
            }
            _ => {}
        }
    }

    /// Each template, with the dotted path to it from `path`.
    pub fn leaves(&self, path: String) -> Vec<(String, &Template)> {
        match self {
            Self::Fixed(_) | Self::Typed(..) => Vec::new(),
            Self::Leaf(template) => vec![(path, template)],
            Self::Array(items) => {
                (0..).zip(items).flat_map(|(at, item)| item.leaves(format!("{path}.{at}"))).collect()
            }
            Self::Object(members) => {
                members.iter().flat_map(|(name, member)| member.leaves(format!("{path}.{name}"))).collect()
            }
        }
    }
}
