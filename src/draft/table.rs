//! Writes commented TOML. Whatever a name, a value or a comment holds, it stays on its line.

use serde_json::Value;

use crate::report::{line, printable};
use crate::suite::numbers::spelling;

pub const CONFIRM: &str = "# CONFIRM: ";

const LONGEST_COMMENT: usize = 300;

#[derive(Clone, Default)]
pub struct Table(pub String);

impl Table {
    pub fn heading(&mut self, dotted: &str) -> &mut Self {
        self.0 += &format!("\n[{dotted}]\n");
        self
    }

    pub fn comment(&mut self, text: &str) -> &mut Self {
        self.0 += &format!("# {}\n", line(text, LONGEST_COMMENT));
        self
    }

    pub fn confirm(&mut self, doubt: &str) -> &mut Self {
        self.0 += &format!("{CONFIRM}{}\n", line(doubt, LONGEST_COMMENT));
        self
    }

    /// `dotted` is one of the suite's own keys.
    pub fn set(&mut self, dotted: &str, value: impl Into<Value>) -> &mut Self {
        self.0 += &format!("{dotted} = {}\n", inline(&value.into()));
        self
    }

    /// Commented out unless `is_on`, so that a person need only remove the mark.
    pub fn set_if(&mut self, is_on: bool, dotted: &str, value: impl Into<Value>) -> &mut Self {
        self.0 += if is_on { "" } else { "# " };
        self.set(dotted, value)
    }

    /// A table of names that others chose. An empty one is left out.
    pub fn members<'a>(&mut self, heading: &str, members: impl IntoIterator<Item = (&'a String, &'a Value)>) {
        for (index, (name, value)) in members.into_iter().enumerate() {
            if index == 0 {
                self.heading(heading);
            }
            self.set(&key(name), value.clone());
        }
    }
}

/// Text as a template that gives that text.
pub fn literal(text: &str) -> String {
    if text.contains("{{") || text.ends_with('{') { text.replace('{', "{{ '{' }}") } else { text.to_owned() }
}

pub fn expression(code: &str) -> String {
    format!("{{{{ {code} }}}}")
}

/// The JSONPath of a member.
pub fn json_path(name: &str) -> String {
    format!("${}", json_step(name))
}

/// The step of a JSONPath that leads to a member.
pub fn json_step(name: &str) -> String {
    let is_plain = name.starts_with(char::is_alphabetic)
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_plain { format!(".{name}") } else { format!("[{}]", Value::from(name)) }
}

fn key(name: &str) -> String {
    let is_bare = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    if !name.is_empty() && name.bytes().all(is_bare) { name.to_owned() } else { quoted(name) }
}

/// Escapes more than TOML asks, so that the file is also safe to show on a terminal.
fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        let is_shown = |text: &str| printable(text) == text;
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            '\n' => quoted += "\\n",
            _ if character == ' ' || character.is_ascii_graphic() => quoted.push(character),
            _ if character != '\t' && is_shown(character.encode_utf8(&mut [0; 4])) => quoted.push(character),
            _ => quoted += &format!("\\u{:04X}", u32::from(character)),
        }
    }
    quoted + "\""
}

/// TOML has no null and no integer above 2^63, so templates stand for them.
fn inline(value: &Value) -> String {
    if let Some(as_typed) = spelling(value) {
        return as_typed.to_owned();
    }
    match value {
        Value::Null => quoted(&expression("none")),
        Value::Number(number) if number.is_u64() && !number.is_i64() => {
            quoted(&expression(&number.to_string()))
        }
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(members) if !members.is_empty() => {
            let members = members.iter().map(|(name, member)| format!("{} = {}", key(name), inline(member)));
            format!("{{ {} }}", members.collect::<Vec<_>>().join(", "))
        }
        plain => plain.to_string(),
    }
}
