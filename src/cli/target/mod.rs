//! The flags that say what to check and how to reach it. A flag beats the environment, which beats the settings file.

mod pem;
mod sandbox;
mod variables;

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use url::Url;

use super::settings::Settings;
use super::values::{parse_duration, parse_rate, resolve};
use crate::client::Target;
use crate::sandbox::Sandbox;
use crate::transport::{ClientCertificate, Connection, DEFAULT_TIMEOUT, parse_base_url};
pub use pem::is_pem;

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Target")]
pub struct TargetArgs {
    /// The server to check; also RETRYSAFE_BASE_URL, which `certify` ignores. Repeat it for several replicas, and retries go to each in turn
    #[arg(long, value_name = "URL")]
    pub base_url: Vec<String>,
    /// The API's description: remittances (the default), wallet, idempotency-key, body-key, path-key, once, or a TOML file; also RETRYSAFE_SUITE
    #[arg(long, value_name = "NAME|FILE")]
    pub suite: Option<String>,
    /// Set a variable of the suite; also RETRYSAFE_<NAME>. A value of @FILE is read from that file
    #[arg(long, value_name = "NAME=VALUE")]
    pub var: Vec<String>,
    /// Use [targets.NAME] of the settings file; also RETRYSAFE_TARGET
    #[arg(long, value_name = "NAME")]
    pub target: Option<String>,
    /// The settings file [default: retrysafe.toml, if there is one]
    #[arg(long, value_name = "FILE", alias = "config")]
    pub settings: Option<PathBuf>,
    /// Allow the run to create records and move money on this host. Not needed for localhost; also RETRYSAFE_ALLOW_HOST
    #[arg(long, value_name = "HOST")]
    pub allow_host: Vec<String>,
    /// Add a header to every request. Its value is hidden in all output
    #[arg(short = 'H', long, value_name = "'NAME: VALUE'")]
    pub header: Vec<String>,
    /// Also trust this certificate authority: a PEM file, or the PEM text; also RETRYSAFE_CA_CERT
    #[arg(long, value_name = "PEM", allow_hyphen_values = true)]
    pub ca_cert: Option<String>,
    /// The client certificate for mutual TLS: a PEM file, or the PEM text; also RETRYSAFE_CLIENT_CERT
    #[arg(long, value_name = "PEM", allow_hyphen_values = true)]
    pub client_cert: Option<String>,
    /// Its private key, unless the certificate's PEM holds it too; also RETRYSAFE_CLIENT_KEY
    #[arg(long, value_name = "PEM", allow_hyphen_values = true)]
    pub client_key: Option<String>,
    /// An HTTP proxy; also RETRYSAFE_PROXY [default: HTTPS_PROXY and the like, except for localhost]
    #[arg(long, value_name = "URL")]
    pub proxy: Option<String>,
    /// Use HTTP/1.1 even where HTTP/2 is offered
    #[arg(long)]
    pub http1: bool,
    /// Send at most this many requests a minute [default: 90% of the suite's rate; no limit on localhost]
    #[arg(long, value_name = "N/min", value_parser = parse_rate)]
    pub rate: Option<NonZeroU32>,
    /// How long to wait for one response [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub timeout: Option<Duration>,
    /// A shell command that signs each request: it reads the request as JSON, and prints the headers to add
    #[arg(long, value_name = "COMMAND")]
    pub signer: Option<String>,
}

/// The flags, the environment and the settings file, taken together.
pub struct Setup<'a> {
    args: &'a TargetArgs,
    pub settings: Settings,
    server: Server<'a>,
}

/// Unless the server is the user's, the environment and the settings file are ignored: they describe other servers.
enum Server<'a> {
    Users,
    Sandbox(&'a Sandbox),
    DemoBackend,
}

/// `RETRYSAFE_<NAME>`, unless it is blank: CI systems set a variable without a value to nothing.
pub fn from_environment(name: &str) -> Option<String> {
    let value = std::env::var(env_name(name)).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub fn env_name(name: &str) -> String {
    format!("RETRYSAFE_{}", name.to_ascii_uppercase().replace('-', "_"))
}

impl TargetArgs {
    pub fn setup(&self) -> anyhow::Result<Setup<'_>> {
        let target = self.target.clone().or(from_environment("target"));
        let settings = Settings::load(self.settings.as_deref(), target.as_deref())?;
        Ok(Setup { args: self, settings, server: Server::Users })
    }

    pub fn setup_for<'a>(&'a self, sandbox: &'a Sandbox) -> anyhow::Result<Setup<'a>> {
        ensure!(
            self.base_url.is_empty() && self.target.is_none(),
            "this command uses the embedded sandbox; `retrysafe run` takes --base-url and --target"
        );
        Ok(Setup { args: self, settings: Settings::for_demo(), server: Server::Sandbox(sandbox) })
    }

    pub fn setup_for_demo(&self) -> Setup<'_> {
        Setup { args: self, settings: Settings::for_demo(), server: Server::DemoBackend }
    }
}

impl Setup<'_> {
    fn env(&self, name: &str) -> Option<String> {
        if self.is_embedded() { None } else { from_environment(name) }
    }

    /// From the first layer that has any. The environment's are separated by commas.
    fn list(&self, flags: &[String], name: &str, settings: &[String]) -> Vec<String> {
        if !flags.is_empty() {
            return flags.to_vec();
        }
        match self.env(name) {
            Some(list) => list.split(',').map(str::to_owned).collect(),
            None => settings.to_vec(),
        }
    }

    pub fn is_embedded(&self) -> bool {
        !matches!(self.server, Server::Users)
    }

    pub fn base_urls(&self) -> Vec<String> {
        match self.server {
            Server::Sandbox(sandbox) => vec![sandbox.url().to_owned()],
            _ => self.list(&self.args.base_url, "base_url", &self.settings.base_url),
        }
    }

    pub fn rate(&self) -> Option<NonZeroU32> {
        self.args.rate.or(self.settings.rate)
    }

    pub fn target(&self) -> anyhow::Result<Target> {
        let signer = self.args.signer.clone().or(self.settings.signer.clone());
        Ok(Target {
            connection: self.connection()?,
            headers: self.headers()?,
            allowed_hosts: self.list(&self.args.allow_host, "allow_host", &self.settings.allow_host),
            rate: self.rate(),
            signer: signer.filter(|command| !command.trim().is_empty()),
        })
    }

    fn connection(&self) -> anyhow::Result<Connection> {
        let (args, settings) = (self.args, &self.settings);
        let base_urls: anyhow::Result<Vec<_>> =
            self.base_urls().iter().map(|url| parse_base_url(url)).collect();
        let base_urls = base_urls.context("--base-url")?;
        ensure!(
            !base_urls.is_empty(),
            "say which server to check with --base-url or --target; `retrysafe demo` needs none"
        );
        let timeout = args.timeout.or(settings.timeout).unwrap_or(DEFAULT_TIMEOUT);
        ensure!(!timeout.is_zero(), "--timeout must be more than zero");
        Ok(Connection {
            base_urls,
            ca_pem: self.pem("ca_cert", args.ca_cert.as_deref(), settings.ca_cert.as_ref())?,
            identity_pem: self.client_certificate()?,
            proxy: self.proxy()?,
            http1_only: args.http1 || settings.http1,
            timeout,
        })
    }

    fn client_certificate(&self) -> anyhow::Result<Option<ClientCertificate>> {
        let (args, settings) = (self.args, &self.settings);
        let chain = self.pem("client_cert", args.client_cert.as_deref(), settings.client_cert.as_ref())?;
        let key = self.pem("client_key", args.client_key.as_deref(), settings.client_key.as_ref())?;
        ensure!(
            chain.is_some() || key.is_none(),
            "the client key needs its certificate: give --client-cert, or set RETRYSAFE_CLIENT_CERT"
        );
        Ok(chain.map(|chain| ClientCertificate { key: key.unwrap_or(chain.clone()), chain }))
    }

    fn proxy(&self) -> anyhow::Result<Option<Url>> {
        let given = self.args.proxy.clone().or(self.env("proxy"));
        let text = match (given, &self.settings.proxy) {
            (Some(text), _) => text,
            (None, Some(setting)) => self.settings.value("proxy", setting)?,
            (None, None) => return Ok(None),
        };
        if text.is_empty() { Ok(None) } else { parse_proxy(text.trim()).map(Some) }
    }

    fn headers(&self) -> anyhow::Result<Vec<(String, String)>> {
        let mut headers = match (&self.server, &self.args.suite) {
            (Server::Sandbox(server), Some(suite)) => sandbox::headers(server, suite),
            _ => Vec::new(),
        };
        for (name, value) in &self.settings.headers {
            headers.push((name.clone(), self.settings.value(&format!("headers.{name}"), value)?));
        }
        for header in &self.args.header {
            let (name, value) = header.split_once(':').context("--header takes 'NAME: VALUE'")?;
            let value = resolve(value, Path::new("")).with_context(|| format!("--header {name}"))?;
            headers.push((name.trim().to_owned(), value));
        }
        for (name, value) in &headers {
            ensure!(
                http::HeaderName::try_from(name).is_ok() && http::HeaderValue::try_from(value).is_ok(),
                "the header `{}` has a name or a value that HTTP does not allow",
                name.escape_debug()
            );
        }
        Ok(headers)
    }
}

fn parse_proxy(text: &str) -> anyhow::Result<Url> {
    let text = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
    let url = Url::parse(&text).ok().filter(|url| url.scheme() == "http");
    url.context("--proxy takes an HTTP proxy, as http://[USER:PASSWORD@]HOST:PORT")
}
