//! Writes fixes as a suite file. What a server said stays inside a comment or a string.

use serde_json::Value;

use super::{BodyFixes, Fixes, Line};
use crate::suite::{Suite, numbers};

impl Fixes {
    /// A file that extends `suite`, when it is saved in the folder that the command ran in.
    pub fn to_toml(&self, suite: &Suite) -> String {
        let mut file = format!("extends = {}\n", quoted(suite.loaded_as()));
        if !self.vars.is_empty() {
            file += "\n[vars]\n";
        }
        for (name, line) in &self.vars {
            file += &line.to_toml(&format!("{name}.default"));
        }
        for (name, body) in self.bodies.iter().filter(|(_, body)| !body.is_empty()) {
            file += &format!("\n[resources.{}.patch]\n{}", key(name), body.to_toml());
        }
        file
    }

    /// The variables that the file sets, each with its value.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        self.vars.iter().filter_map(|(name, line)| Some((*name, line.value.as_str()?)))
    }
}

impl BodyFixes {
    fn to_toml(&self) -> String {
        let mut text = String::new();
        for (field, line) in &self.lines {
            text += &line.to_toml(&field.iter().map(|step| key(step)).collect::<Vec<_>>().join("."));
        }
        for reason in &self.unanswered {
            text += &comment(&format!("Not fixed here: {reason}"));
        }
        if !self.unanswered.is_empty() {
            text += "# Add the field that the server wants, as: name = \"value\"\n";
        }
        text
    }
}

impl Line {
    fn to_toml(&self, key: &str) -> String {
        format!("{}{key} = {}\n", comment(&self.reason), inline(&self.value))
    }
}

fn comment(text: &str) -> String {
    format!("# {}\n", text.replace(is_invisible, " "))
}

fn inline(json: &Value) -> String {
    match json {
        _ if numbers::spelling(json).is_some() => numbers::to_json(json),
        Value::String(text) => quoted(text),
        Value::Null => quoted("{{ none }}"),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(members) if !members.is_empty() => {
            let pairs = members.iter().map(|(name, member)| format!("{} = {}", key(name), inline(member)));
            format!("{{ {} }}", pairs.collect::<Vec<_>>().join(", "))
        }
        plain => plain.to_string(),
    }
}

fn key(name: &str) -> String {
    if crate::suite::is_plain_name(name) { name.to_owned() } else { quoted(name) }
}

/// The toml crate would leave characters as they are that a terminal does not show, and that so cannot be copied.
fn quoted(text: &str) -> String {
    let escape = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        _ if is_invisible(letter) => format!("\\U{:08X}", u32::from(letter)),
        _ => letter.to_string(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

fn is_invisible(letter: char) -> bool {
    !"\"'\\".contains(letter) && letter.escape_debug().len() > 1
}
