//! The suite, and the values of its variables: from the settings file, the environment and the flags, in rising order.

use std::io::Write;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, bail};

use super::{BODY_KEY, Setup, env_name};
use crate::cli::values::{file_named_by, resolve};
use crate::sandbox::Sandbox;
use crate::suite::document::suggestion;
use crate::suite::{Missing, Source, Suite, Vars};

impl Setup<'_> {
    pub fn suite(&self, missing: Missing) -> anyhow::Result<Arc<Suite>> {
        let chosen = self.args.suite.clone().or(self.env("suite"));
        let mut source = Source::load(
            chosen.as_ref().or(self.settings.suite.as_ref()).map_or("remittances", String::as_str),
        )?;
        let settable = source.settable();
        let names = || settable.keys().map(String::as_str);
        let mut vars = Vars::new();

        vars.extend(
            self.sandbox
                .iter()
                .flat_map(|sandbox| sandbox_vars(sandbox, chosen.as_deref()))
                .map(|(name, value)| (name.to_owned(), value)),
        );
        for (name, value) in &self.settings.vars {
            let (key, hint) = (format!("vars.{name}"), suggestion(name, names()));
            // The file's variables may be for another suite than the one that was asked for.
            if !settable.contains_key(name) && (chosen.is_none() || !hint.is_empty()) {
                return Err(self.settings.blame(&key, format!("the suite has no such variable{hint}")));
            }
            let is_overridden = self.env(name).is_some()
                || self.args.var.iter().any(|pair| pair.starts_with(&format!("{name}=")));
            if settable.contains_key(name) && !is_overridden {
                vars.insert(name.clone(), self.settings.value(&key, value)?);
                source.origins.insert(name.clone(), self.settings.origin(&key, value));
            }
        }
        for name in names() {
            if let Some(value) = self.env(name) {
                vars.insert(name.to_owned(), resolve(&value, Path::new("")).with_context(|| env_name(name))?);
                source.origins.insert(name.to_owned(), origin(&value, env_name(name)));
            }
        }
        for pair in &self.args.var {
            let (name, value) = pair.split_once('=').context("--var takes NAME=VALUE")?;
            let name = name.trim();
            if !settable.contains_key(name) {
                let hint = Some(suggestion(name, names())).filter(|hint| !hint.is_empty());
                bail!(
                    "the suite has no variable `{name}`{}",
                    hint.unwrap_or_else(|| format!("; it has {}", names().collect::<Vec<_>>().join(", ")))
                );
            }
            vars.insert(
                name.to_owned(),
                resolve(value, Path::new("")).with_context(|| format!("--var {name}"))?,
            );
            source.origins.insert(name.to_owned(), origin(value, format!("--var {name}")));
        }
        self.warn_of_near_misses(names().filter(|name| !vars.contains_key(*name)).collect(), |name| {
            settable.contains_key(name)
        });
        source.bind(&vars, missing).map(Arc::new)
    }

    /// Other programs may use the prefix too, so a misspelt name in the environment can only be pointed out.
    fn warn_of_near_misses(&self, unset: Vec<&str>, is_known: impl Fn(&str) -> bool) {
        let names = std::env::vars_os()
            .filter_map(|(name, _)| Some(name.to_str()?.strip_prefix("RETRYSAFE_")?.to_lowercase()));
        for name in names.filter(|name| self.sandbox.is_none() && !is_known(name)) {
            if let Some(meant) = unset.iter().find(|meant| strsim::damerau_levenshtein(&name, meant) <= 1) {
                let _ = writeln!(
                    anstream::stderr(),
                    "warning: {} is not used; did you mean {}?",
                    env_name(&name),
                    env_name(meant)
                );
            }
        }
    }
}

/// What a message about a value should name: the file that it is read from, or else what set it.
fn origin(value: &str, set_by: String) -> String {
    file_named_by(value).map_or(set_by, str::to_owned)
}

/// What any of the built-in suites needs to run against the sandbox. Its only body-keyed routes want the tenant's key.
fn sandbox_vars(sandbox: &Sandbox, suite: Option<&str>) -> Vec<(&'static str, String)> {
    let endpoint: &[_] = match suite {
        Some(BODY_KEY) => &[
            ("path", "/organizations/acme/v2/senders"),
            ("body", r#"{"firstName":"Nora","lastName":"Prado"}"#),
        ],
        Some("path-key") => &[
            ("path", "/wallet/transfers/{key}"),
            ("list_path", "/wallet/transfers"),
            ("body", r#"{"amount":12,"currency":"USD"}"#),
        ],
        Some("once") => &[
            ("parent_path", "/wallet/payments"),
            ("parent_body", r#"{"amount":100}"#),
            ("path", "/wallet/payments/{id}/refunds"),
            ("body", r#"{"amount":60}"#),
        ],
        _ => &[
            ("path", "/wallet/transfers"),
            ("list_path", "/wallet/transfers"),
            ("body", r#"{"amount":12,"currency":"USD"}"#),
        ],
    };
    sandbox
        .credentials()
        .into_iter()
        .chain(endpoint.iter().map(|(name, value)| (*name, (*value).to_owned())))
        .collect()
}
