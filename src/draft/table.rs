//! Writes commented TOML. Whatever a name, a value or a comment holds, it stays on its line.

use serde_json::Value;

use crate::report::line;
use crate::suite::toml_text::{inline, key};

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
