//! Writes lines of shell. Recorded text is quoted, and what differs between runs becomes a variable.

use std::collections::HashMap;
use std::sync::LazyLock;

use indexmap::{IndexMap, IndexSet};
use regex::Regex;

use crate::model::{Generated, Key, Origin};

static SECRET: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\[secret:([A-Za-z0-9_-]+)\]").expect("it is fixed"));

/// What comes before an id in a path, a query or a JSON member.
static BEFORE_AN_ID: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"(/|[iI][dD](=|"\s*:\s*"?))$"#).expect("it is fixed"));

/// Text shorter than this, such as a serial id, also turns up by chance.
pub const DISTINCTIVE_LENGTH: usize = 8;

#[derive(Default)]
pub struct Shell {
    pub lines: Vec<String>,
    /// The environment variables that the lines need.
    pub secrets: IndexSet<String>,
    /// Recorded text, and the variable that stands for it from now on.
    pub variables: IndexMap<String, String>,
    names: HashMap<String, usize>,
}

impl Shell {
    /// Sets a new variable to a shell expression, and returns its name: `key`, then `key2`, and so on.
    pub fn assign(&mut self, stem: &str, expression: &str) -> String {
        let count = self.names.entry(stem.to_owned()).and_modify(|count| *count += 1).or_insert(1);
        let name = if *count == 1 { stem.to_owned() } else { format!("{stem}{count}") };
        self.lines.push(format!("{name}={expression}"));
        name
    }

    /// From now on a variable stands for the recorded text, unless one does already.
    pub fn bind(&mut self, recorded: &str, stem: &str, expression: &str) -> String {
        if !self.variables.contains_key(recorded) {
            let name = self.assign(stem, expression);
            self.variables.insert(recorded.to_owned(), name);
        }
        self.variables[recorded].clone()
    }

    /// Makes the value anew, the way the run made it.
    pub fn generate(&mut self, Generated { value, origin }: &Generated) -> String {
        let uuid = if value.contains('-') { "$(uuid)" } else { "$(uuid | tr -d -)" };
        let (stem, expression) = match origin {
            Origin::Key => ("key", uuid.to_owned()),
            Origin::Uuid => ("uuid", uuid.to_owned()),
            Origin::Letters => ("tag", format!("$(random bcdfghjklmnpqrstvwxz {})", value.len())),
            Origin::Cpf => ("cpf", "$(cpf)".to_owned()),
            Origin::Digits => {
                let start = &value[..value.floor_char_boundary(value.len().saturating_sub(4))];
                ("number", format!("{}$(random 0-9 4)", quote_if_needed(start)))
            }
            // `uuid` puts an "a" at each end and "ab" before the third hyphen, so that each change is one.
            Origin::NearKey { of, change } => {
                let key = self.generate(&Generated::new(Origin::Key, of));
                let swapped_at = if of.contains('-') { 16 } else { 14 };
                let edit = match change {
                    Key::FirstDiffers(_) => "s/^./0/".to_owned(),
                    Key::LastDiffers(_) => "s/.$/0/".to_owned(),
                    Key::Transposed(_) => format!(r"s/^(.{{{swapped_at}}})ab/\1ba/"),
                    _ => "y/abcdef/ABCDEF/".to_owned(),
                };
                ("key", format!("$(echo \"${key}\" | sed -E '{edit}')"))
            }
        };
        self.bind(value, stem, &expression)
    }

    /// The text as one word, in which the shell expands our variables and interprets nothing.
    pub fn word(&mut self, text: &str) -> String {
        let mut found = Vec::new();
        for secret in SECRET.captures_iter(text) {
            let name = format!("RETRYSAFE_{}", secret[1].to_ascii_uppercase().replace('-', "_"));
            self.secrets.insert(name.clone());
            found.push((secret.get_match().range(), name));
        }
        for (recorded, name) in &self.variables {
            found.extend(
                occurrences(recorded, text).map(|start| (start..start + recorded.len(), name.clone())),
            );
        }
        found.sort_by_key(|(place, _)| (place.start, std::cmp::Reverse(place.end)));

        // Double quotes read better, but only single ones keep these characters from acting.
        let needs_single = found.is_empty() || text.contains(['"', '$', '`', '\\', '!']);
        let (mut word, mut done) = (String::new(), 0);
        for (place, name) in found {
            let Some(literal) = text.get(done..place.start) else { continue };
            let runs_on =
                text[place.end..].starts_with(|next: char| next.is_alphanumeric() || "_[".contains(next));
            word += &match (needs_single, runs_on) {
                (true, _) => format!("{}'\"${name}\"'", escape(literal)),
                (false, true) => format!("{literal}${{{name}}}"),
                (false, false) => format!("{literal}${name}"),
            };
            done = place.end;
        }
        let rest = &text[done..];
        if needs_single { format!("'{word}{}'", escape(rest)) } else { format!("\"{word}{rest}\"") }
            .replace('\0', "")
    }
}

/// Where the value starts in the text. A short one counts only where an id would stand.
pub fn occurrences(value: &str, text: &str) -> impl Iterator<Item = usize> {
    text.match_indices(value).map(|(start, _)| start).filter(move |start| {
        let runs_on =
            text[start + value.len()..].starts_with(|next: char| next.is_alphanumeric() || next == '.');
        value.len() >= DISTINCTIVE_LENGTH || (!runs_on && BEFORE_AN_ID.is_match(&text[..*start]))
    })
}

/// A JSON pointer as a jq path. Names are quoted, so that none is taken for jq's own code.
pub fn jq_path(pointer: &str) -> String {
    let step = |name: &str| match name.parse::<usize>() {
        Ok(index) => format!("[{index}]"),
        _ if !name.is_empty() && name.chars().all(|it| it.is_ascii_alphabetic() || it == '_') => {
            format!(".{name}")
        }
        _ => format!("[{}]", serde_json::Value::from(name.replace("~1", "/").replace("~0", "~"))),
    };
    let path: String = pointer.split('/').skip(1).map(step).collect();
    if path.starts_with('.') { path } else { format!(".{path}") }
}

/// No shell can hold a NUL, so it is dropped.
fn escape(text: &str) -> String {
    text.replace('\0', "").replace('\'', r"'\''")
}

pub fn quote(text: &str) -> String {
    format!("'{}'", escape(text))
}

pub fn quote_if_needed(text: &str) -> String {
    let is_plain = |character: char| character.is_ascii_alphanumeric() || "/._-+".contains(character);
    if !text.is_empty() && text.chars().all(is_plain) { text.to_owned() } else { quote(text) }
}
