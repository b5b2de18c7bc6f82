//! The suite, and the values of its variables: from the flags, the environment or the settings file.

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail};

use super::{Server, Setup, env_name, sandbox};
use crate::cli::values::{file_named_by, resolve};
use crate::suite::document::suggestion;
use crate::suite::{Missing, Source, Suite, Vars};

const DEFAULT_SUITE: &str = "remittances";

impl Setup<'_> {
    pub fn suite(&self, missing: Missing) -> anyhow::Result<Arc<Suite>> {
        let chosen = self.args.suite.clone().or(self.env("suite"));
        let suite = chosen.as_deref().or(self.settings.suite.as_deref()).unwrap_or(DEFAULT_SUITE);
        let mut source = Source::load(suite)?;
        let settable = source.settable();
        let names = Vec::from_iter(settable.keys().map(String::as_str));
        self.check_names_in_settings(&names, chosen.is_some())?;
        let flags = self.var_flags(&names)?;

        let mut vars = Vars::new();
        if let Server::Sandbox(server) = self.server {
            vars.extend(
                sandbox::variables(server, suite).into_iter().map(|(name, value)| (name.into(), value)),
            );
        }
        for name in &names {
            if let Some(Given { value, origin }) = self.variable(name, flags.get(name).copied())? {
                vars.insert(name.to_string(), value);
                source.origins.insert(name.to_string(), origin);
            }
        }
        if !self.is_embedded() {
            warn_of_near_misses(&names, &vars);
        }
        source.bind(&vars, missing).map(Arc::new)
    }

    fn variable(&self, name: &str, flag: Option<&str>) -> anyhow::Result<Option<Given>> {
        if let Some(value) = flag {
            return Given::read(value, format!("--var {name}")).map(Some);
        }
        if let Some(value) = self.env(name) {
            return Given::read(&value, env_name(name)).map(Some);
        }
        let Some(setting) = self.settings.vars.get(name) else { return Ok(None) };
        let key = format!("vars.{name}");
        Ok(Some(Given {
            value: self.settings.value(&key, setting)?,
            origin: self.settings.origin(&key, setting),
        }))
    }

    fn var_flags(&self, names: &[&str]) -> anyhow::Result<HashMap<&str, &str>> {
        let mut flags = HashMap::new();
        for pair in &self.args.var {
            let (name, value) = pair.split_once('=').context("--var takes NAME=VALUE")?;
            let name = name.trim();
            if !names.contains(&name) {
                let mut hint = suggestion(name, names.iter().copied());
                if hint.is_empty() {
                    hint = format!("; it has {}", names.join(", "));
                }
                bail!("the suite has no variable `{name}`{hint}");
            }
            flags.insert(name, value);
        }
        Ok(flags)
    }

    /// With `is_other_suite`, the file's variables may be for its own suite, so only a likely misspelling is refused.
    fn check_names_in_settings(&self, names: &[&str], is_other_suite: bool) -> anyhow::Result<()> {
        for name in self.settings.vars.keys().filter(|name| !names.contains(&name.as_str())) {
            let hint = suggestion(name, names.iter().copied());
            if !is_other_suite || !hint.is_empty() {
                let message = format!("the suite has no such variable{hint}");
                return Err(self.settings.blame(&format!("vars.{name}"), message));
            }
        }
        Ok(())
    }
}

struct Given {
    value: String,
    /// What a message about the value should name: the file that it is read from, or else what set it.
    origin: String,
}

impl Given {
    fn read(text: &str, set_by: String) -> anyhow::Result<Self> {
        let value = resolve(text, Path::new("")).with_context(|| set_by.clone())?;
        Ok(Self { value, origin: file_named_by(text).map_or(set_by, str::to_owned) })
    }
}

/// Other programs may use the prefix too, so a misspelt name in the environment can only be pointed out.
fn warn_of_near_misses(names: &[&str], vars: &Vars) {
    let typed = std::env::vars_os()
        .filter_map(|(name, _)| Some(name.to_str()?.strip_prefix("RETRYSAFE_")?.to_lowercase()));
    for typed in typed.filter(|typed| !names.contains(&typed.as_str())) {
        let mut unset = names.iter().filter(|name| !vars.contains_key(**name));
        if let Some(meant) = unset.find(|name| strsim::damerau_levenshtein(&typed, name) <= 1) {
            let (typed, meant) = (env_name(&typed), env_name(meant));
            let _ = writeln!(anstream::stderr(), "warning: {typed} is not used; did you mean {meant}?");
        }
    }
}
