//! Writes fixes as a suite file. What a server said stays inside a comment or a string.

use super::{BodyFixes, Fixes, Line};
use crate::suite::Suite;
use crate::suite::toml_text::{inline, is_invisible, key, quoted};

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
