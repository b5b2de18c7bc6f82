//! The command that runs a case again as this run did, with every secret replaced by a shell variable.

use std::fmt::Display;
use std::time::Duration;

use super::backend::BackendArgs;
use super::cases::CheckArgs;
use super::target::{TargetArgs, env_name, is_pem};
use crate::backend::Dependency;
use crate::model::Profile;
use crate::suite::Suite;

pub struct Rerun(pub String);

impl Rerun {
    pub fn of(command: &str) -> Self {
        Self(format!("retrysafe {command}"))
    }

    /// Adds the flag once for each value.
    pub fn flag(mut self, name: &str, values: impl IntoIterator<Item = impl Display>) -> Self {
        for value in values {
            let value = value.to_string();
            self.0 += &format!(" --{name} {}", shlex::try_quote(&value).unwrap_or_default());
        }
        self
    }

    pub fn word(self, word: &str) -> Self {
        Self(format!("{} {}", self.0, shlex::try_quote(word).unwrap_or_default()))
    }

    /// A shell command may hold a password, and `variable` then stands for it.
    fn command(self, name: &str, line: Option<&String>, variable: &str) -> Self {
        match line {
            Some(line) if holds_secret(line) => self.secret(name, "", variable),
            _ => self.flag(name, line),
        }
    }

    fn pem(self, name: &str, value: &Option<String>) -> Self {
        match value {
            Some(text) if is_pem(text) => self.secret(name, "", name),
            path => self.flag(name, path),
        }
    }

    pub fn time(self, name: &str, time: Option<Duration>) -> Self {
        self.flag(name, time.map(|time| format!("{time:?}")))
    }

    pub fn switch(self, name: &str, is_on: bool) -> Self {
        if is_on { Self(format!("{} --{name}", self.0)) } else { self }
    }

    /// `lead` must need no quoting.
    fn secret(self, name: &str, lead: &str, variable: &str) -> Self {
        Self(format!("{} --{name} \"{lead}${}\"", self.0, env_name(variable)))
    }

    pub fn target(self, args: &TargetArgs, suite: &Suite) -> Self {
        let mut rerun = self
            .flag("base-url", &args.base_url)
            .flag("settings", args.settings.iter().map(|file| file.display()))
            .flag("target", &args.target)
            .flag("suite", &args.suite);
        for pair in &args.var {
            let (name, value) = pair.split_once('=').unwrap_or_default();
            let is_secret = suite
                .secrets()
                .any(|(secret, its_value)| secret == name.trim() && value.trim().ends_with(its_value));
            rerun = if is_secret || holds_secret(value) {
                rerun.secret("var", &format!("{}=", name.trim()), name.trim())
            } else {
                rerun.flag("var", [pair])
            };
        }
        for (name, _) in args.header.iter().filter_map(|header| header.split_once(':')) {
            let name: String = name
                .chars()
                .filter(|letter| letter.is_ascii_alphanumeric() || "-_".contains(*letter))
                .collect();
            rerun = rerun.secret("header", &format!("{name}: "), &name);
        }
        rerun = match &args.proxy {
            Some(proxy) if proxy.contains('@') => rerun.secret("proxy", "", "proxy"),
            proxy => rerun.flag("proxy", proxy),
        };
        rerun
            .pem("ca-cert", &args.ca_cert)
            .pem("client-cert", &args.client_cert)
            .pem("client-key", &args.client_key)
            .command("signer", args.signer.as_ref(), "signer_command")
            .flag("allow-host", &args.allow_host)
            .switch("http1", args.http1)
            .flag("rate", args.rate.map(|rate| format!("{rate}/min")))
            .time("timeout", args.timeout)
    }

    /// `--trial` is left to the failure that it repeats.
    pub fn backend(mut self, args: &BackendArgs) -> Self {
        for (number, line) in (1..).zip(&args.start) {
            self = self.command("start", Some(line), &format!("start_command_{number}"));
        }
        for (flag, pairs) in [("tap", &args.tap), ("provider", &args.provider)] {
            for pair in pairs {
                let (name, url) = pair.split_once('=').unwrap_or_default();
                self = match Dependency::tap(name.trim(), url.trim()) {
                    Ok(dependency) if !dependency.passwords().is_empty() => {
                        self.secret(flag, &format!("{}=", dependency.name), &dependency.name)
                    }
                    _ => self.flag(flag, [pair]),
                };
            }
        }
        self.time("recovery", args.recovery)
            .time("start-timeout", args.start_timeout)
            .time("stall", args.stall)
            .flag("advisory", &args.advisory)
    }

    pub fn checks(self, args: &CheckArgs) -> Self {
        self.flag("profile", args.profile.map(Profile::name))
            .flag("repeat", args.repeat)
            .time("settle", args.settle)
            .time("watch", args.watch)
            .command("count", args.count.as_ref(), "count_command")
            .flag("race-width", args.race_width)
            .flag("race-rounds", args.race_rounds)
            .switch("strict", args.strict)
    }
}

fn holds_secret(text: &str) -> bool {
    crate::secrets::Secrets::default().masked(text) != text
}
