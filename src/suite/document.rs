//! Text and TOML files from users, and errors that point at a line of them.

use std::fmt::Display;
use std::io::Read;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_path_to_error::Segment;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::numbers;

/// A suite of 500 resources takes a tenth of this.
pub const MAX_FILE: u64 = 8 << 20;

/// The keys of suites and settings whose values go into requests.
const SENT_AS_TYPED: [&str; 5] = ["body", "patch", "when", "changes", "vars"];

const BUILT_IN: &str = "built-in ";

#[derive(Clone, Debug)]
pub struct Document {
    /// The file's name in messages.
    pub name: String,
    pub text: String,
}

/// A mistake, and the keys that lead to it.
pub struct Mistake {
    pub path: Vec<String>,
    pub message: String,
}

/// A UTF-8 file without its byte-order mark. The error leaves it to the caller to name the file.
pub fn read_text(path: &Path) -> anyhow::Result<String> {
    read_up_to(std::fs::File::open(path)?, MAX_FILE)
}

pub fn read_up_to(input: impl Read, limit: u64) -> anyhow::Result<String> {
    let mut text = String::new();
    input.take(limit + 1).read_to_string(&mut text)?;
    ensure!(text.len() as u64 <= limit, "it is larger than the limit of {} MiB", limit >> 20);
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// "; did you mean `x`?", if one of the candidates is near enough.
pub fn suggestion<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let scored = candidates.into_iter().map(|name| (strsim::jaro_winkler(&typed.to_lowercase(), name), name));
    let best = scored.filter(|(score, _)| *score > 0.8).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, name)| format!("; did you mean `{name}`?")).unwrap_or_default()
}

pub fn deserialize<T: DeserializeOwned>(json: &Value) -> Result<T, Mistake> {
    serde_path_to_error::deserialize(json).map_err(|error| {
        let step = |segment: &Segment| match segment {
            Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        };
        let mut message = error.inner().to_string();
        if message.starts_with("unknown ") {
            // serde quotes what it found and then each name that it knows.
            let mut quoted = message.split('`').skip(1).step_by(2);
            let hint = suggestion(quoted.next().unwrap_or_default(), quoted);
            if let Some((found, _)) = message.split_once(", expected").filter(|_| !hint.is_empty()) {
                message = format!("{found}{hint}");
            }
        }
        Mistake {
            path: error.path().iter().map(step).collect(),
            message: message.replace("unknown field", "unknown key"),
        }
    })
}

impl Mistake {
    pub fn at(dotted_path: &str, message: impl Display) -> Self {
        Self { path: dotted_path.split('.').map(str::to_owned).collect(), message: format!("{message:#}") }
    }
}

impl Document {
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = read_text(path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { name: path.display().to_string(), text })
    }

    pub fn built_in(name: &str, text: &str) -> Self {
        Self { name: format!("{BUILT_IN}{name}.toml"), text: text.to_owned() }
    }

    pub fn is_built_in(&self) -> bool {
        self.name.starts_with(BUILT_IN)
    }

    pub fn parse(&self) -> anyhow::Result<Value> {
        let table = DeTable::parse(&self.text)
            .map_err(|error| self.error(error.span().unwrap_or_default(), error.message()))?;
        let root = Spanned::new(table.span(), DeValue::Table(table.into_inner()));
        to_json(&root, false).map_err(|span| self.error(span, "JSON has no such number"))
    }

    /// How many steps of `path` this document has, and where the last of them stands.
    pub fn find(&self, path: &[String]) -> (usize, Range<usize>) {
        let Ok(table) = DeTable::parse(&self.text) else { return (0, 0..0) };
        let root = DeValue::Table(table.into_inner());
        let (mut here, mut found) = (&root, (0, 0..0));
        for step in path {
            let next = step
                .parse()
                .ok()
                .and_then(|index: usize| here.get(index))
                .or_else(|| here.get(step.as_str()));
            let Some(next) = next else { break };
            (here, found) = (next.get_ref(), (found.0 + 1, next.span()));
        }
        found
    }

    pub fn has(&self, path: &[String]) -> bool {
        self.find(path).0 == path.len()
    }

    pub fn blame(&self, mistake: &Mistake) -> anyhow::Error {
        let path = if mistake.path.is_empty() { String::new() } else { mistake.path.join(".") + ": " };
        self.error(self.find(&mistake.path).1, format!("{path}{}", mistake.message))
    }

    /// The line itself is not quoted, since it may hold a secret.
    fn error(&self, span: Range<usize>, message: impl Display) -> anyhow::Error {
        let line = 1 + self.text.bytes().take(span.start).filter(|byte| *byte == b'\n').count();
        anyhow!("{}:{line}: {message}", self.name)
    }
}

/// With `as_typed`, a number keeps its spelling.
fn to_json(value: &Spanned<DeValue>, as_typed: bool) -> Result<Value, Range<usize>> {
    let number = |text: &str| match text.trim_start_matches('+') {
        text if as_typed => numbers::as_typed(text),
        text => text.parse().ok().map(Value::Number),
    };
    let json = match value.get_ref() {
        DeValue::String(text) => Some(text.as_ref().into()),
        DeValue::Integer(integer) if integer.radix() == 10 => number(integer.as_str()),
        DeValue::Integer(integer) => {
            u64::from_str_radix(integer.as_str(), integer.radix()).ok().map(Value::from)
        }
        DeValue::Float(float) => number(float.as_str()),
        DeValue::Boolean(flag) => Some((*flag).into()),
        DeValue::Datetime(time) => Some(time.to_string().into()),
        DeValue::Array(items) => return items.iter().map(|item| to_json(item, as_typed)).collect(),
        DeValue::Table(members) => {
            let members = members.iter().map(|(name, member)| {
                let name = name.get_ref().as_ref();
                Ok((name, to_json(member, as_typed || SENT_AS_TYPED.contains(&name))?))
            });
            return members.collect();
        }
    };
    json.ok_or(value.span())
}
