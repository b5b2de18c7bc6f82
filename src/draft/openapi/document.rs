//! Reads an OpenAPI file, and sees through its `$ref`s. Nothing outside the file is ever opened.

use std::cell::RefCell;

use anyhow::{Context, anyhow, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

/// As deep as the JSON parser goes.
const MAX_DEPTH: usize = 128;
/// What YAML aliases may add to the smallest file, in nodes and in bytes. A larger file may add more.
const MAX_ALIASED: (usize, usize) = (100_000, 16 << 20);
/// How many schemas one schema may be composed of, through `$ref`, `allOf` and the like.
const MAX_PARTS: usize = 24;
/// The properties or parameters of one thing that are looked at.
pub const MAX_MEMBERS: usize = 300;
/// Enough of a description to hold what it has to say about keys.
const MAX_PROSE: usize = 2000;

pub struct Document {
    pub root: Value,
    /// The `$ref`s that lead out of the file, or nowhere.
    pub unresolved: RefCell<IndexSet<String>>,
}

/// An object of the file with all that it refers to or is composed of. Of alternatives, it takes the first.
#[derive(Clone)]
pub struct Node<'a> {
    document: &'a Document,
    parts: Vec<&'a Value>,
}

impl Document {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let root: Value = if text.trim_start().starts_with('{') {
            serde_json::from_str(text).context("it is not valid JSON")?
        } else {
            parse_yaml(text)?
        };
        if root.get("swagger").is_some() {
            bail!("it is Swagger 2; convert it to OpenAPI 3 first");
        }
        let version = root.get("openapi").and_then(crate::suite::text).unwrap_or_default();
        ensure!(version.trim().starts_with('3'), "it is not OpenAPI 3: it has no such `openapi` version");
        Ok(Self { root, unresolved: RefCell::default() })
    }

    pub fn node<'a>(&'a self, value: &'a Value) -> Node<'a> {
        let mut parts = vec![value];
        let mut next = 0;
        while let Some(&part) = parts.get(next).filter(|_| parts.len() < MAX_PARTS) {
            let list = |key: &str| part[key].as_array().into_iter().flatten().take(MAX_PARTS);
            let choice = list("oneOf").chain(list("anyOf")).find(|choice| choice["type"] != "null");
            let target = part["$ref"].as_str().and_then(|reference| self.follow(reference));
            for found in target.into_iter().chain(list("allOf")).chain(choice) {
                if !parts.iter().any(|known| std::ptr::eq(*known, found)) {
                    parts.push(found);
                }
            }
            next += 1;
        }
        Node { document: self, parts }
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

fn parse_yaml(text: &str) -> anyhow::Result<Value> {
    let aliased = text.len() / 4 + MAX_ALIASED.0;
    let (nodes, bytes) = (text.len() + aliased, 4 * text.len() + MAX_ALIASED.1);
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: nodes,
            max_events: 2 * nodes,
            max_aliases: nodes,
            max_anchors: nodes,
            max_merge_keys: nodes,
            max_total_scalar_bytes: bytes,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: aliased },
        // YAML 1.2, as OpenAPI asks: `NO` is Norway, and `011000015` a routing number.
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::PassThrough,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options)
        .map_err(|error| anyhow!("it cannot be read as YAML: {error}"))
}

impl<'a> Node<'a> {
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
            let parts = self.document.node(member).parts;
            members.entry(name.as_str()).or_insert(Self { parts: Vec::new(), ..*self }).parts.extend(parts);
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
        let implied = [("properties", "object"), ("items", "array")].into_iter();
        stated
            .or(implied.filter(|(key, _)| !self.value(key).is_null()).map(|pair| pair.1).next())
            .unwrap_or("")
    }

    /// The value that a schema, a parameter or a media type offers, if any.
    pub fn example(&self) -> Option<&'a Value> {
        let named = self.value("examples").as_object().and_then(|examples| examples.values().next());
        let offers = [
            self.value("const"),
            self.value("example"),
            named.map_or(&self.value("examples")[0], |example| self.document.node(example).value("value")),
            self.value("default"),
            &self.value("enum")[0],
        ];
        offers.into_iter().find(|offer| !offer.is_null())
    }

    /// What it says of itself, in lower case.
    pub fn prose(&self) -> String {
        let texts = ["operationId", "summary", "description"].map(|key| self.text(key).chars().chain([' ']));
        texts.into_iter().flatten().take(MAX_PROSE).map(|letter| letter.to_ascii_lowercase()).collect()
    }
}
