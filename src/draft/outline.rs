//! A draft as it is gathered, and its assembly into one file.

use std::collections::HashMap;

use anyhow::ensure;
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::Draft;
use super::fields::has_fresh;
use super::names::snake;
use super::table::{CONFIRM, Table};
use crate::suite::document::{Document, MAX_FILE};
use crate::suite::{BUILT_IN, Var};

/// Names with a meaning of their own in templates, in suites, or after `RETRYSAFE_`.
const RESERVED: &str = "fake id amount body auth true false none and or not in is if else range dict debug \
                        namespace loop self super caller target suite base_url allow_host proxy profile";

const OWN_CLAUSES: [(&str, &str); 3] = [
    ("delete.once", "DELETE succeeds, and the record stays gone or inactive"),
    ("delete.repeat", "a further or overlapping DELETE is harmless: it succeeds, or finds the record gone"),
    ("read.safe", "a GET can be repeated, and does not change the record"),
];

pub struct Key {
    /// As in a suite's `key.in`.
    pub place: &'static str,
    pub name: String,
    pub quoted: bool,
    pub is_required: bool,
    /// Why this is a guess.
    pub doubt: Option<&'static str>,
}

impl Key {
    pub fn field(place: &'static str, name: String) -> Self {
        Self { place, name, quoted: false, is_required: false, doubt: None }
    }

    pub fn header(name: &str) -> anyhow::Result<Self> {
        ensure!(http::HeaderName::try_from(name).is_ok(), "the key's name is not valid for a header");
        Ok(Self::field("header", name.to_owned()))
    }
}

#[derive(Default)]
pub struct Outline {
    pub name: String,
    /// Doubts about the whole draft.
    pub top: Table,
    pub headers: Map<String, Value>,
    pub auth: Map<String, Value>,
    vars: IndexMap<String, Var>,
    /// Each variable's name, by the name that was asked for and whether it is secret.
    asked: HashMap<(String, bool), String>,
    /// How often each name has been asked for.
    taken: HashMap<String, usize>,
    pub resources: Table,
    count: usize,
}

impl Outline {
    /// A name near `wanted` that is valid in templates and in the environment, and that nothing else has.
    pub fn claim(&mut self, wanted: &str) -> String {
        let mut stem = snake(wanted);
        if !stem.starts_with(char::is_alphabetic) || RESERVED.split(' ').any(|name| name == stem) {
            stem = format!("the_{stem}").trim_end_matches('_').to_owned();
        }
        let mut name = stem.clone();
        while self.taken.contains_key(&name) {
            let times = self.taken.entry(stem.clone()).or_default();
            *times += 1;
            name = format!("{stem}_{times}");
        }
        self.taken.insert(name.clone(), 1);
        name
    }

    pub fn new_var(&mut self, wanted: &str, var: Var) -> String {
        let name = self.claim(wanted);
        self.vars.insert(name.clone(), var);
        name
    }

    /// One variable for everything that asks by this name.
    pub fn shared_var(&mut self, wanted: &str, var: Var) -> String {
        let asked = (snake(wanted), var.secret);
        if let Some(name) = self.asked.get(&asked) {
            return name.clone();
        }
        let name = self.new_var(wanted, var);
        self.asked.insert(asked, name.clone());
        name
    }

    /// The other half of a suite's limit is for the variables, and for a person's additions.
    pub fn is_full(&self) -> bool {
        self.resources.0.len() as u64 > MAX_FILE / 2
    }

    /// `keys` are the resource's further keys.
    pub fn add(&mut self, name: &str, path: &str, key: Option<&Key>, keys: &Table, body: &Value) {
        self.count += 1;
        let table = self.resources.heading(&format!("resources.{name}")).set("path", path);
        if let Some(key) = key {
            table.set("like", if key.place == "header" { "header_key" } else { "field_key" });
            key.doubt.map(|doubt| table.confirm(doubt));
            let mut spec = json!({ "in": key.place, "name": key.name });
            if key.quoted {
                spec["quoted"] = true.into();
            }
            table.set("key", spec);
            if !key.is_required && key.place == "header" {
                table.set("status.missing_key", json!([200, 201, 202, 400]));
            }
            if has_fresh(body) {
                table.set("unique_data", true);
            }
        }
        table.0 += &keys.0;
        match body {
            Value::Object(members) => table.members(&format!("resources.{name}.body"), members),
            other => _ = table.set("body", other.clone()),
        }
    }

    pub fn finish(self, origin: &str, server: Option<url::Url>) -> anyhow::Result<Draft> {
        let mut file = Table::default();
        file.comment(&format!(
            "A draft by `retrysafe init`, from {origin}. docs/suites.md describes every key."
        ));
        file.comment(
            "Comments in capitals mark its guesses. A run makes real records, so use a test server.",
        );
        file.0 += "\n";
        let name = Some(snake(&self.name).replace('_', "-")).filter(|name| !name.is_empty());
        file.set("format", 1).set("name", name.as_deref().unwrap_or("api"));
        file.0 += &self.top.0;
        let vars = self.vars.iter().map(|(name, var)| (name.clone(), declaration(var)));
        file.members("vars", &vars.collect::<Map<_, _>>());
        file.members("headers", &self.headers);
        file.members("auth", &self.auth);
        self.write_terms(&mut file)?;
        let text = file.0 + &self.resources.0;
        ensure!(
            text.len() as u64 <= MAX_FILE,
            "the draft would pass a suite's limit of {} MiB",
            MAX_FILE >> 20
        );
        let needed = self.vars.into_iter().filter(|(_, var)| var.is_required());
        Ok(Draft {
            doubts: text.lines().filter(|line| line.starts_with(CONFIRM)).count(),
            needs: needed.map(|(name, var)| (name, var.about)).collect(),
            resources: self.count,
            server,
            text,
        })
    }

    /// The shapes and clauses in use. Those of keyed creates are the built-in suites', so that the two never differ.
    fn write_terms(&self, file: &mut Table) -> anyhow::Result<()> {
        let (mut shapes, mut clauses) = (Table::default(), Map::new());
        let mut terms = json!({ "status": {} });
        let uses = |tables: &Table, name: &str| tables.0.contains(&format!("\"{name}\""));
        for (shape, suite) in [("header_key", "idempotency-key"), ("field_key", "body-key")] {
            let text = BUILT_IN.iter().find(|(name, _)| *name == suite).map_or("", |(_, text)| text);
            let suite = Document { name: suite.to_owned(), text: text.to_owned() }.parse()?;
            clauses.extend(suite["clauses"].as_object().cloned().unwrap_or_default());
            for key in ["status", "advisory", "clauses"] {
                match (terms[key].as_object_mut(), suite["resources"]["endpoint"][key].clone()) {
                    (Some(inherited), Value::Object(own)) => inherited.extend(own),
                    (_, Value::Null) => {}
                    (_, own) => terms[key] = own,
                }
            }
            // It takes a witness, which only some resources have.
            terms["clauses"].as_object_mut().map(|topics| topics.shift_remove("effect"));
            if uses(&self.resources, shape) {
                shapes.members(&format!("shapes.{shape}"), terms.as_object().into_iter().flatten());
            }
        }
        clauses.extend(OWN_CLAUSES.map(|(id, text)| (id.to_owned(), text.into())));
        file.members(
            "clauses",
            clauses.iter().filter(|(id, _)| uses(&shapes, id) || uses(&self.resources, id)),
        );
        file.0 += &shapes.0;
        Ok(())
    }
}

pub fn secret(about: impl Into<String>) -> Var {
    Var { about: about.into(), secret: true, ..Var::default() }
}

fn declaration(var: &Var) -> Value {
    let mut keys = json!({ "about": var.about });
    var.default.iter().for_each(|default| keys["default"] = default.as_str().into());
    for (name, _) in [("optional", var.optional), ("secret", var.secret)].into_iter().filter(|flag| flag.1) {
        keys[name] = true.into();
    }
    keys
}

/// Text from a URL, valid as part of a request's path and free of template marks.
pub fn in_path(text: &str) -> String {
    const UNFIT: &percent_encoding::AsciiSet = &percent_encoding::CONTROLS
        .add(b' ')
        .add(b'"')
        .add(b'#')
        .add(b'<')
        .add(b'>')
        .add(b'`')
        .add(b'{')
        .add(b'}')
        .add(b'\\')
        .add(b'^')
        .add(b'|')
        .add(b'?')
        .add(b'[')
        .add(b']');
    let encoded = percent_encoding::utf8_percent_encode(text, UNFIT).to_string();
    // A suite takes a path that begins so for a URL given by mistake.
    if encoded.contains("http") { encoded.replace(':', "%3A") } else { encoded }
}

/// Adds a parameter whose value is a template.
pub fn with_query(path: &str, name: &str, value: &str) -> String {
    let name = percent_encoding::utf8_percent_encode(name, crate::model::URL_RESERVED);
    format!("{path}{}{name}={value}", if path.contains('?') { '&' } else { '?' })
}
