//! `retrysafe.toml`: settings for every target, and for each named one.

use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, bail};
use indexmap::IndexMap;
use rust_decimal::Decimal;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::values::{
    file_named_by, parse_amount, parse_duration, parse_race_rounds, parse_race_width, parse_rate, resolve,
};
use crate::model::Profile;
use crate::suite::document::{Document, Mistake, deserialize, suggestion};
use crate::suite::{BUILT_IN, OneOrMany, numbers};

pub const FILE_NAME: &str = "retrysafe.toml";

/// The sandbox and the demo backend never pay later than this, unless they are told to.
const DEMO_WATCH: Duration = Duration::from_secs(2);

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub suite: Option<String>,
    pub base_url: OneOrMany<String>,
    pub allow_host: OneOrMany<String>,
    pub ca_cert: Option<Value>,
    pub client_cert: Option<Value>,
    pub client_key: Option<Value>,
    pub proxy: Option<Value>,
    pub http1: bool,
    #[serde(deserialize_with = "rate")]
    pub rate: Option<NonZeroU32>,
    #[serde(deserialize_with = "duration")]
    pub timeout: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    pub settle: Option<Duration>,
    #[serde(deserialize_with = "duration")]
    pub watch: Option<Duration>,
    pub profile: Option<Profile>,
    pub skip: OneOrMany<String>,
    pub no_skips: bool,
    pub strict: bool,
    pub baseline: Option<PathBuf>,
    pub no_cleanup: bool,
    pub seed: Option<u64>,
    pub repeat: Option<NonZeroU64>,
    pub concurrency: Option<NonZeroUsize>,
    #[serde(deserialize_with = "race_width")]
    pub race_width: Option<usize>,
    #[serde(deserialize_with = "race_rounds")]
    pub race_rounds: Option<usize>,
    pub max_requests: Option<u64>,
    #[serde(deserialize_with = "amount")]
    pub max_spend: Option<Decimal>,
    pub count: Option<String>,
    pub signer: Option<String>,
    /// Read by the commands that can start a backend.
    pub backend: Option<Value>,
    #[serde(deserialize_with = "table")]
    pub headers: IndexMap<String, Value>,
    #[serde(deserialize_with = "table")]
    pub vars: IndexMap<String, Value>,
    default_target: Option<String>,
    targets: IndexMap<String, Settings>,
    /// The file, and the name of the target in it.
    #[serde(skip)]
    origin: Option<(Document, Option<String>)>,
    #[serde(skip)]
    pub folder: PathBuf,
}

/// Reads a value with its flag's parser, so that the two accept the same.
fn as_flag<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    parse: fn(&str) -> anyhow::Result<T>,
) -> Result<Option<T>, D::Error> {
    parse(&scalar(&Value::deserialize(deserializer)?)).map(Some).map_err(D::Error::custom)
}

fn rate<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<NonZeroU32>, D::Error> {
    as_flag(deserializer, parse_rate)
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    as_flag(deserializer, parse_duration)
}

fn amount<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Decimal>, D::Error> {
    as_flag(deserializer, parse_amount)
}

fn race_width<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    as_flag(deserializer, parse_race_width)
}

fn race_rounds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<usize>, D::Error> {
    as_flag(deserializer, parse_race_rounds)
}

/// serde's own error would quote what stands in the table's place, which may be a credential.
fn table<'de, D: Deserializer<'de>>(deserializer: D) -> Result<IndexMap<String, Value>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Object(entries) => Ok(entries.into_iter().collect()),
        _ => Err(D::Error::custom(r#"this takes a table, such as { NAME = "VALUE" }"#)),
    }
}

fn scalar(value: &Value) -> String {
    numbers::spelling(value).or(value.as_str()).map_or_else(|| numbers::to_json(value), str::to_owned)
}

impl Settings {
    pub fn for_demo() -> Self {
        Self { watch: Some(DEMO_WATCH), ..Self::default() }
    }

    /// The top of the file with the chosen target laid over it. Without `path`, a missing file means no settings.
    pub fn load(path: Option<&Path>, target: Option<&str>) -> anyhow::Result<Self> {
        let path = match (path, target) {
            (Some(path), _) => path,
            (None, _) if Path::new(FILE_NAME).exists() => Path::new(FILE_NAME),
            (None, Some(target)) => {
                bail!("--target {target} needs a {FILE_NAME} here; `retrysafe init` writes one")
            }
            (None, None) => return Ok(Self::default()),
        };
        let document = Document::read(path)?;
        let mut json = document.parse()?;
        let whole: Self = deserialize(&json).map_err(|mistake| document.blame(&mistake))?;
        let target = target.map(str::to_owned).or(whole.default_target);
        if let Some(target) = &target {
            if !whole.targets.contains_key(target) {
                let names: Vec<_> = whole.targets.keys().map(String::as_str).collect();
                let hint = suggestion(target, names.iter().copied());
                bail!("{} has no target `{target}` (it has: {}){hint}", document.name, names.join(", "));
            }
            for (key, value) in json["targets"][target].as_object().cloned().unwrap_or_default() {
                // Any other table is one value, such as { env = "NAME" }, and is replaced whole.
                let is_merged = ["vars", "headers", "backend"].contains(&key.as_str());
                match (json[&key].as_object_mut().filter(|_| is_merged), value) {
                    (Some(table), Value::Object(entries)) => table.extend(entries),
                    (_, value) => json[&key] = value,
                }
            }
        }
        let mut settings: Self = deserialize(&json).map_err(|mistake| document.blame(&mistake))?;
        let folder = path.parent().unwrap_or(Path::new("")).to_owned();
        settings.baseline = settings.baseline.map(|file| folder.join(file));
        if let Some(suite) =
            settings.suite.as_mut().filter(|suite| BUILT_IN.iter().all(|(name, _)| name != suite))
        {
            *suite = folder.join(&suite).display().to_string();
        }
        Ok(Self { origin: Some((document, target)), folder, ..settings })
    }

    /// A value as it is written, or from where `{ env = "NAME" }`, `{ file = "PATH" }` or `"@PATH"` says.
    pub fn value(&self, key: &str, value: &Value) -> anyhow::Result<String> {
        let only = |name: &str| value.as_object().filter(|table| table.len() == 1)?.get(name)?.as_str();
        let resolved = match (only("env"), only("file")) {
            (Some(name), _) => Ok(std::env::var(name).unwrap_or_default().trim().to_owned()),
            (_, Some(file)) => resolve(&format!("@{file}"), &self.folder).with_context(|| file.to_owned()),
            _ => resolve(&scalar(value), &self.folder),
        };
        resolved.map_err(|error| self.blame(key, error))
    }

    /// What a message about this value should name: the file that it is read from, or else its line.
    pub fn origin(&self, key: &str, value: &Value) -> String {
        match value["file"].as_str().or_else(|| file_named_by(value.as_str()?)) {
            Some(file) => self.folder.join(file).display().to_string(),
            None => self.blame(key, "").to_string().trim_end_matches([':', ' ']).to_owned(),
        }
    }

    /// Points at the key in the target's table if it is there, and otherwise at the top of the file.
    pub fn blame(&self, key: &str, message: impl std::fmt::Display) -> anyhow::Error {
        let Some((document, target)) = &self.origin else { return anyhow::anyhow!("{key}: {message}") };
        let in_target =
            Mistake::at(&format!("targets.{}.{key}", target.as_deref().unwrap_or_default()), &message);
        let is_in_target = document.has(&in_target.path);
        document.blame(&if is_in_target { in_target } else { Mistake::at(key, message) })
    }
}
