//! Certificates and keys, given as PEM text or as the path of a file. No message quotes a value that may be a key.

use std::path::Path;

use anyhow::{Context, ensure};
use serde_json::Value;

use super::{Setup, env_name};
use crate::cli::values::read_pem;

pub fn is_pem(value: &str) -> bool {
    value.contains("-----BEGIN")
}

impl Setup<'_> {
    /// From the flag, or else `RETRYSAFE_<NAME>`, or else the settings file's key of this name.
    pub(super) fn pem(
        &self,
        name: &str,
        flag: Option<&str>,
        setting: Option<&Value>,
    ) -> anyhow::Result<Option<String>> {
        if let Some(value) = flag {
            let flag_name = format!("--{}", name.replace('_', "-"));
            return text_or_file(value, Path::new("")).context(flag_name).map(Some);
        }
        if let Some(value) = self.env(name) {
            return text_or_file(&value, Path::new("")).context(env_name(name)).map(Some);
        }
        let Some(setting) = setting else { return Ok(None) };
        let value = self.settings.value(name, setting)?;
        // As on the command line, a path in a variable starts from the current folder.
        let folder = if setting.get("env").is_some() { Path::new("") } else { &self.settings.folder };
        text_or_file(&value, folder)
            .map(Some)
            .map_err(|error| self.settings.blame(name, format!("{error:#}")))
    }
}

fn text_or_file(value: &str, folder: &Path) -> anyhow::Result<String> {
    ensure!(!value.trim().is_empty(), "it is empty, or comes from a variable that is not set");
    let text = if is_pem(value) { value.to_owned() } else { read_file(&folder.join(value.trim()))? };
    // A secret that must fit on one line has `\n` for its line breaks, and one pasted into YAML may be indented.
    let text = text.trim_start_matches('\u{feff}').replace("\\r", "").replace("\\n", "\n");
    Ok(text.lines().map(str::trim).collect::<Vec<_>>().join("\n"))
}

fn read_file(path: &Path) -> anyhow::Result<String> {
    // A key in base64, or without its first line, would be quoted as the missing file's name. It has no dot.
    ensure!(
        path.exists() || path.extension().is_some(),
        "it is neither PEM text, which starts with -----BEGIN, nor the path of a file"
    );
    read_pem(path)
}
