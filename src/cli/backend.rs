//! The flags and the `[backend]` settings that put a backend and its dependencies within the tool's reach.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;

use super::settings::Settings;
use super::values::parse_duration;
use crate::backend::{Counting, Dependency, KeyPlace, Setup};
use crate::judge::failures::COMPLETES;
use crate::model::{Aim, Profile};
use crate::suite::OneOrMany;
use crate::suite::document::deserialize;

pub const DEFAULT_RECOVERY: Duration = Duration::from_secs(60);

/// Enough for a JVM that runs its migrations on a busy CI machine.
const DEFAULT_START_TIMEOUT: Duration = Duration::from_secs(120);

/// Past the common timeout of 5 s. A backend that has none costs this much for each step at the provider.
const DEFAULT_STALL: Duration = Duration::from_secs(6);

/// Past the common timeouts of 30 s and 60 s.
const THOROUGH_STALL: Duration = Duration::from_secs(65);

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Crashes and failing dependencies")]
pub struct BackendArgs {
    /// A shell command that runs the backend in the foreground. Repeat it for workers and replicas
    #[arg(long, value_name = "COMMAND")]
    pub start: Vec<String>,
    /// A database, cache or queue over TCP, as a URL or HOST:PORT. The backend gets the variable NAME, with the address of a relay to it
    #[arg(long, value_name = "NAME=URL")]
    pub tap: Vec<String>,
    /// Like --tap, for the HTTP service that moves the money. Its writes are counted as payouts
    #[arg(long, value_name = "NAME=URL")]
    pub provider: Vec<String>,
    /// How long the backend may take to release a key or finish a payment after a fault [default: 60s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub recovery: Option<Duration>,
    /// How long the backend may take to start [default: 2m]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub start_timeout: Option<Duration>,
    /// How long the provider's answer is delayed, at most; set it above the backend's timeout [default: 6s; 65s in thorough]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub stall: Option<Duration>,
    /// Run only this fault at this step, such as crash:3 or cut-before:replay-1
    #[arg(long, value_name = "FAULT:STEP")]
    pub trial: Option<Aim>,
    /// Report a failure of this clause as a note, for a team that reconciles payments by hand
    #[arg(long, value_name = "CLAUSE", value_parser = [COMPLETES])]
    pub advisory: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct BackendSettings {
    start: OneOrMany<String>,
    kill: Option<String>,
    recovery: Option<String>,
    start_timeout: Option<String>,
    stall: Option<String>,
    advisory: OneOrMany<String>,
    taps: IndexMap<String, DependencySettings>,
    providers: IndexMap<String, DependencySettings>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct DependencySettings {
    url: Option<Value>,
    listen: Option<SocketAddr>,
    key: Option<String>,
    routes: OneOrMany<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum RelayKind {
    Tap,
    Provider,
}

impl BackendArgs {
    /// Nothing, if neither the flags nor the settings name a command or a dependency.
    pub fn setup(&self, settings: &Settings, profile: Profile) -> anyhow::Result<Option<Setup>> {
        let table: BackendSettings = match &settings.backend {
            Some(json) => deserialize(json).map_err(|mistake| {
                let path: Vec<_> = ["backend".to_owned()].into_iter().chain(mistake.path).collect();
                settings.blame(&path.join("."), mistake.message)
            })?,
            None => BackendSettings::default(),
        };
        let time = |flag: Option<Duration>, key: &str, text: &Option<String>, by_default| {
            let setting = text.as_deref().map(parse_duration).transpose();
            let setting = setting.map_err(|error| settings.blame(&format!("backend.{key}"), error))?;
            anyhow::Ok(flag.or(setting).unwrap_or(by_default))
        };
        if table.advisory.iter().any(|clause| clause != COMPLETES) {
            return Err(settings.blame("backend.advisory", format!("only {COMPLETES} can be advisory")));
        }
        let mut dependencies = RelayKind::Tap.dependencies(&self.tap, &table.taps, settings)?;
        dependencies.extend(RelayKind::Provider.dependencies(&self.provider, &table.providers, settings)?);
        let stall = if profile == Profile::Thorough { THOROUGH_STALL } else { DEFAULT_STALL };
        let setup = Setup {
            commands: if self.start.is_empty() { table.start.to_vec() } else { self.start.clone() },
            start_limit: time(
                self.start_timeout,
                "start_timeout",
                &table.start_timeout,
                DEFAULT_START_TIMEOUT,
            )?,
            recovery: time(self.recovery, "recovery", &table.recovery, DEFAULT_RECOVERY)?,
            stall: time(self.stall, "stall", &table.stall, stall)?,
            completion_is_advisory: self.advisory.is_some() || !table.advisory.is_empty(),
            only: self.trial,
            kill: table.kill,
            dependencies,
        };
        check(&setup)?;
        Ok(Some(setup).filter(|setup| setup.is_started() || !setup.dependencies.is_empty()))
    }
}

fn check(setup: &Setup) -> anyhow::Result<()> {
    ensure!(setup.commands.iter().all(|command| !command.trim().is_empty()), "--start needs a command");
    ensure!(!setup.recovery.is_zero(), "--recovery must be more than zero");
    ensure!(
        setup.only.is_none() || setup.is_started() || !setup.dependencies.is_empty(),
        "--trial needs the --start, --tap and --provider of the run that it repeats"
    );
    for (place, Dependency { name, listen, .. }) in setup.dependencies.iter().enumerate() {
        ensure!(setup.dependencies[..place].iter().all(|other| other.name != *name), "{name} is given twice");
        ensure!(
            setup.is_started() || listen.is_some(),
            "the backend cannot know the address of the relay for {name}; add --start, or set a fixed \
             address with `listen` in the settings"
        );
    }
    Ok(())
}

impl RelayKind {
    /// A flag gives the URL of the settings' entry with its name, and leaves the rest of that entry.
    fn dependencies(
        self,
        flags: &[String],
        entries: &IndexMap<String, DependencySettings>,
        settings: &Settings,
    ) -> anyhow::Result<Vec<Dependency>> {
        let (flag, table) = if self == Self::Tap { ("--tap", "taps") } else { ("--provider", "providers") };
        let mut found = Vec::new();
        for pair in flags {
            // A URL without a name may have `=` in its query, and a password before that.
            let (name, url) =
                (pair.split_once('=').filter(|(name, _)| !name.contains(':'))).with_context(|| {
                    format!("{flag} takes NAME=URL, where NAME is the variable that the backend reads")
                })?;
            let (name, no_entry) = (name.trim(), DependencySettings::default());
            let dependency = self.dependency(name, url.trim(), entries.get(name).unwrap_or(&no_entry));
            found.push(dependency.with_context(|| format!("{flag} {name}"))?);
        }
        for (name, entry) in entries {
            if found.iter().any(|dependency| dependency.name == *name) {
                continue;
            }
            let key = format!("backend.{table}.{name}");
            let url = entry
                .url
                .as_ref()
                .ok_or_else(|| settings.blame(&key, format!("give its `url`, or {flag} {name}=URL")))?;
            let url = settings.value(&format!("{key}.url"), url)?;
            found.push(self.dependency(name, &url, entry).map_err(|error| settings.blame(&key, error))?);
        }
        Ok(found)
    }

    fn dependency(self, name: &str, url: &str, entry: &DependencySettings) -> anyhow::Result<Dependency> {
        let mut dependency = if self == Self::Tap {
            ensure!(
                entry.key.is_none() && entry.routes.is_empty(),
                "only a provider has a `key` and `routes`"
            );
            Dependency::tap(name, url)?
        } else {
            let is_route =
                |route: &String| route.split_whitespace().last().is_some_and(|path| path.starts_with('/'));
            ensure!(
                entry.routes.iter().all(is_route),
                "a route is a path, with or without a method, such as `POST /payouts`"
            );
            let key = entry.key.as_deref().map(parse_key_place).transpose()?.unwrap_or_default();
            Dependency::provider(name, url, Counting { key, routes: entry.routes.to_vec() })?
        };
        dependency.listen = entry.listen;
        Ok(dependency)
    }
}

fn parse_key_place(text: &str) -> anyhow::Result<KeyPlace> {
    let (place, name) = text.split_once(':').unwrap_or((text, ""));
    Ok(match (place.trim(), name.trim().to_owned()) {
        ("header", name) if !name.is_empty() => KeyPlace::Header(name),
        ("body", name) if !name.is_empty() => KeyPlace::Body(name.trim_start_matches("$.").to_owned()),
        ("query", name) if !name.is_empty() => KeyPlace::Query(name),
        ("path", _) => KeyPlace::Path,
        ("none", _) => KeyPlace::None,
        _ => bail!("`key` is one of header:NAME, body:NAME, query:NAME, path and none"),
    })
}
