//! Text as one word of a shell command.

/// A word made of literal text and variables, which the shell expands and never interprets.
#[derive(Default)]
pub struct Word {
    quoted: String,
    pub has_variable: bool,
}

impl Word {
    pub fn text(&mut self, text: &str) {
        if !text.is_empty() {
            self.quoted += &quote(text);
        }
    }

    /// `name` must be one of our own making.
    pub fn variable(&mut self, name: &str) {
        self.quoted += &format!("\"${name}\"");
        self.has_variable = true;
    }

    pub fn finish(self) -> String {
        if self.quoted.is_empty() { quote("") } else { self.quoted }
    }
}

/// No shell can hold a NUL, so it is dropped.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\0', "").replace('\'', r"'\''"))
}

pub fn quote_if_needed(text: &str) -> String {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "/._-".contains(character);
    if text.chars().all(is_plain) { text.to_owned() } else { quote(text) }
}
