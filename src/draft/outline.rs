//! A draft as it is gathered, and its assembly into one file.

use std::collections::{HashMap, HashSet};

use anyhow::ensure;
use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::entry::Entry;
use super::names::{has_word, snake};
use super::table::{CONFIRM, Table, expression};
use super::{Draft, terms};
use crate::report::some_of;
use crate::suite::Var;
use crate::suite::document::MAX_FILE;

/// Names with a meaning of their own in templates, in suites, or after `RETRYSAFE_`.
const RESERVED: &str = "fake id amount body auth true false none and or not in is if else range dict debug \
                        namespace loop self super caller target suite base_url allow_host proxy profile";

/// More than this would crowd the resources out of the file.
const MOST_LEFT_OUT: usize = 5000;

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
    /// What the input has and the draft lacks, each with the reason.
    pub left_out: Vec<String>,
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

    /// Says so if the header's name is that of a signature, for which one value cannot serve a whole run.
    pub fn doubt_signature(&mut self, header: &str) {
        if has_word(header, "signature hmac") {
            self.top
                .confirm(&format!("{header} signs one request. To sign each, give `run` --signer COMMAND."));
        }
    }

    pub fn is_taken(&self, name: &str) -> bool {
        self.taken.contains_key(name)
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
            // One use's example is no value for a use that has none, such as the record that an action changes.
            if var.default.is_none() {
                self.vars[name].default = None;
            }
            return name.clone();
        }
        let name = self.new_var(wanted, var);
        self.asked.insert(asked, name.clone());
        name
    }

    /// Some APIs take their key as the user, with no password.
    pub fn use_basic_auth(&mut self) {
        let user = self.shared_var("user", secret("the user of basic authentication"));
        let password = self.shared_var("password", Var { optional: true, ..secret("its password") });
        let basic = json!({ "user": expression(&user), "password": expression(&password) });
        self.auth = Map::from_iter([("basic".to_owned(), basic)]);
    }

    pub fn finish(self, entries: &[Entry], origin: &str, server: Option<url::Url>) -> anyhow::Result<Draft> {
        let mut file = Table::default();
        file.comment(&format!(
            "A draft by `retrysafe init`, from {origin}. docs/suites.md describes every key."
        ));
        file.comment(
            "Check each line under a CONFIRM comment. A run makes real records, so use a test server.",
        );
        file.0 += "\n";
        let name = Some(snake(&self.name).replace('_', "-")).filter(|name| !name.is_empty());
        file.set("format", 1).set("name", name.as_deref().unwrap_or("api"));
        file.0 += &self.top.0;
        for left_out in some_of(&self.left_out, MOST_LEFT_OUT) {
            file.comment(&format!("LEFT OUT: {left_out}"));
        }
        let vars = self.vars.iter().map(|(name, var)| (name.clone(), declaration(var)));
        file.members("vars", &vars.collect::<Map<_, _>>());
        file.members("headers", &self.headers);
        file.members("auth", &self.auth);
        let mut resources = Table::default();
        entries.iter().for_each(|entry| entry.write(&mut resources));
        terms::write(&mut file, &resources)?;
        let text = file.0 + &resources.0;
        ensure!(
            text.len() as u64 <= MAX_FILE,
            "the draft would pass a suite's limit of {} MiB",
            MAX_FILE >> 20
        );
        let used = names_in_use(&text);
        let needed =
            self.vars.into_iter().filter(|(name, var)| var.is_required() && used.contains(name.as_str()));
        let needs = needed.map(|(name, var)| (name, var.about)).collect();
        Ok(Draft {
            doubts: text.lines().filter(|line| line.starts_with(CONFIRM)).count(),
            needs,
            left_out: self.left_out,
            resources: entries.len(),
            server,
            text,
        })
    }
}

/// The first word of each template, but for those in lines that are commented out.
fn names_in_use(text: &str) -> HashSet<&str> {
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    lines.flat_map(|line| line.split("{{ ").skip(1)).filter_map(|code| code.split(' ').next()).collect()
}

pub fn secret(about: impl Into<String>) -> Var {
    Var { about: about.into(), secret: true, ..Var::default() }
}

fn declaration(var: &Var) -> Value {
    let mut keys = json!({ "about": var.about });
    if let Some(default) = &var.default {
        keys["default"] = default.as_str().into();
    }
    if var.optional {
        keys["optional"] = true.into();
    }
    if var.secret {
        keys["secret"] = true.into();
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
