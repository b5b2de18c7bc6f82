//! Sees through an OpenAPI file's `$ref`s. Nothing outside the file is ever opened.

use std::cell::RefCell;

use indexmap::{IndexMap, IndexSet};
use serde_json::{Map, Value};

/// How many schemas one schema may be composed of, through `$ref`, `allOf` and the like.
const MAX_PARTS: usize = 24;
/// The properties or parameters of one thing that are looked at.
pub const MAX_MEMBERS: usize = 300;
/// Enough of a description to hold what it has to say about keys.
const MAX_PROSE: usize = 2000;

pub struct Description {
    pub root: Value,
    /// The `$ref`s that lead out of the file, or nowhere.
    pub unresolved: RefCell<IndexSet<String>>,
}

/// An object of the file with all that it refers to or is composed of. Of alternatives, it takes
/// the first, unless it is fitted to an example.
#[derive(Clone)]
pub struct Node<'a> {
    document: &'a Description,
    /// The parts that the others were reached from.
    roots: Vec<&'a Value>,
    parts: Vec<&'a Value>,
}

impl Description {
    pub fn new(root: Value) -> Self {
        Self { root, unresolved: RefCell::default() }
    }

    pub fn node<'a>(&'a self, value: &'a Value) -> Node<'a> {
        Node { document: self, roots: vec![value], parts: self.parts(value, None) }
    }

    fn parts<'a>(&'a self, root: &'a Value, example: Option<&Map<String, Value>>) -> Vec<&'a Value> {
        let mut parts = vec![root];
        let mut next = 0;
        while let Some(&part) = parts.get(next).filter(|_| parts.len() < MAX_PARTS) {
            let target = part["$ref"].as_str().and_then(|reference| self.follow(reference));
            let all = part["allOf"].as_array().into_iter().flatten().take(MAX_PARTS);
            for found in target.into_iter().chain(all).chain(self.variant(part, &parts, example)) {
                if !has_part(&parts, found) {
                    parts.push(found);
                }
            }
            next += 1;
        }
        parts
    }

    /// The alternative of `schema` that the example's discriminator names, or that the example fits best.
    fn variant<'a>(
        &'a self,
        schema: &'a Value,
        parts: &[&'a Value],
        example: Option<&Map<String, Value>>,
    ) -> Option<&'a Value> {
        let mut listed = alternatives(schema).take(MAX_MEMBERS).filter(|choice| choice["type"] != "null");
        let named = self.named_variants(schema);
        let tag =
            schema["discriminator"]["propertyName"].as_str().and_then(|name| example?.get(name)?.as_str());
        if let Some((_, variant)) = named.iter().find(|(name, _)| Some(*name) == tag) {
            return Some(variant);
        }
        // A variant may be composed of the base that lists it.
        if named.iter().any(|(_, variant)| has_part(parts, variant)) {
            return None;
        }
        match example {
            Some(example) => listed.min_by_key(|choice| self.node(choice).misfit(example)),
            None => listed.next().or(named.first().map(|(_, variant)| *variant)),
        }
    }

    /// Each value of the schema's discriminator, with the variant that it selects.
    fn named_variants<'a>(&'a self, schema: &'a Value) -> Vec<(&'a str, &'a Value)> {
        let Some(discriminator) = schema.get("discriminator") else { return Vec::new() };
        let mapping = discriminator["mapping"].as_object().into_iter().flatten();
        let mapped = mapping.filter_map(|(name, target)| Some((name.as_str(), target.as_str()?)));
        let implied = alternatives(schema).filter_map(|choice| choice["$ref"].as_str());
        let implied = implied.filter_map(|target| Some((target.rsplit_once('/')?.1, target)));
        let resolve = |target| self.root["components"]["schemas"].get(target).or_else(|| self.follow(target));
        mapped
            .chain(implied)
            .take(MAX_MEMBERS)
            .filter_map(|(name, target)| Some((name, resolve(target)?)))
            .collect()
    }

    fn follow(&self, reference: &str) -> Option<&Value> {
        let target = reference.strip_prefix('#').and_then(|pointer| {
            self.root.pointer(&percent_encoding::percent_decode_str(pointer).decode_utf8_lossy())
        });
        if target.is_none() {
            self.unresolved.borrow_mut().insert(reference.to_owned());
        }
        target
    }
}

fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    ["oneOf", "anyOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten()
}

fn has_part(parts: &[&Value], part: &Value) -> bool {
    parts.iter().any(|known| std::ptr::eq(*known, part))
}

impl<'a> Node<'a> {
    /// The same schema, with the alternatives that the example is an instance of.
    pub fn fitting(&self, example: &Map<String, Value>) -> Self {
        let parts = self.roots.iter().flat_map(|root| self.document.parts(root, Some(example))).collect();
        Self { parts, ..self.clone() }
    }

    /// How badly the example fits: its values that are not allowed, what it lacks, and its unknown members.
    fn misfit(&self, example: &Map<String, Value>) -> [usize; 3] {
        let properties = self.properties();
        let is_refused = |name: &str, value: &Value| {
            properties.get(name).and_then(Node::allowed).is_some_and(|allowed| !allowed.contains(value))
        };
        [
            example.iter().filter(|(name, value)| is_refused(name, value)).count(),
            self.required().iter().filter(|name| !example.contains_key(**name)).count(),
            example.keys().filter(|name| !properties.contains_key(name.as_str())).count(),
        ]
    }

    /// The only values that it takes, if it lists them.
    fn allowed(&self) -> Option<&'a [Value]> {
        let only = Some(self.value("const")).filter(|only| !only.is_null()).map(std::slice::from_ref);
        only.or(self.value("enum").as_array().map(Vec::as_slice))
    }

    /// The discriminator's name, and its value for the variant that was taken.
    pub fn discriminator(&self) -> Option<(&'a str, &'a str)> {
        let schema = self.parts.iter().find(|part| part.get("discriminator").is_some())?;
        let field = schema["discriminator"]["propertyName"].as_str()?;
        let variants = self.document.named_variants(schema);
        let (name, variant) = variants.into_iter().find(|(_, variant)| has_part(&self.parts, variant))?;
        // Many files leave the mapping out, and state the value in each variant.
        match self.document.node(variant).properties().get(field).and_then(Node::allowed) {
            Some([Value::String(only)]) => Some((field, only)),
            _ => Some((field, name)),
        }
    }

    /// Null if no part has the key.
    pub fn value(&self, key: &str) -> &'a Value {
        self.parts.iter().find_map(|part| part.get(key)).unwrap_or(&Value::Null)
    }

    pub fn text(&self, key: &str) -> &'a str {
        self.value(key).as_str().unwrap_or_default()
    }

    /// A whole number, also if it is written as `50.0` or `"50"`.
    pub fn count(&self, key: &str) -> Option<u64> {
        crate::suite::decimal(self.value(key))?.try_into().ok()
    }

    pub fn is(&self, flag: &str) -> bool {
        self.value(flag) == true
    }

    pub fn get(&self, key: &str) -> Self {
        self.document.node(self.value(key))
    }

    pub fn items(&self, key: &str) -> impl Iterator<Item = Self> {
        let items = self.parts.iter().filter_map(move |part| part[key].as_array()).flatten();
        items.take(MAX_MEMBERS).map(|item| self.document.node(item))
    }

    /// The members of the object at `key`, from all parts.
    pub fn members(&self, key: &str) -> IndexMap<&'a str, Self> {
        let mut members = IndexMap::new();
        let all = self.parts.iter().filter_map(|part| part[key].as_object()).flatten();
        for (name, member) in all.take(MAX_MEMBERS) {
            let empty = Self { document: self.document, roots: Vec::new(), parts: Vec::new() };
            let merged = members.entry(name.as_str()).or_insert(empty);
            merged.roots.push(member);
            merged.parts.extend(self.document.parts(member, None));
        }
        members
    }

    pub fn properties(&self) -> IndexMap<&'a str, Self> {
        self.members("properties")
    }

    pub fn required(&self) -> IndexSet<&'a str> {
        let names = self.parts.iter().filter_map(|part| part["required"].as_array()).flatten();
        names.take(MAX_MEMBERS).filter_map(Value::as_str).collect()
    }

    /// The type as stated, less `null`, or as implied.
    pub fn kind(&self) -> &'a str {
        let listed = self.value("type").as_array().into_iter().flatten().filter_map(Value::as_str);
        let stated = self.value("type").as_str().into_iter().chain(listed).find(|kind| *kind != "null");
        match stated {
            Some(kind) => kind,
            None if !self.value("properties").is_null() => "object",
            None if !self.value("items").is_null() => "array",
            None => "",
        }
    }

    /// The value that a schema, a parameter or a media type offers, if any.
    pub fn example(&self) -> Option<&'a Value> {
        let offers = [
            self.value("const"),
            self.value("example"),
            self.named_examples().next().unwrap_or(&self.value("examples")[0]),
            self.value("default"),
            &self.value("enum")[0],
        ];
        offers.into_iter().find(|offer| !offer.is_null())
    }

    pub fn named_examples(&self) -> impl Iterator<Item = &'a Value> {
        let named = self.value("examples").as_object().into_iter().flatten().take(MAX_PARTS);
        named.map(|(_, example)| self.document.node(example).value("value")).filter(|value| !value.is_null())
    }

    /// What it says of itself, in lower case.
    pub fn prose(&self) -> String {
        let texts = ["operationId", "summary", "description"].map(|key| self.text(key).chars().chain([' ']));
        texts.into_iter().flatten().take(MAX_PROSE).map(|letter| letter.to_ascii_lowercase()).collect()
    }
}
