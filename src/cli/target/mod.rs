//! The flags that say what to check and how to reach it. A flag beats the environment, which beats the settings file.

mod variables;

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};

use super::settings::Settings;
use super::values::{parse_duration, parse_rate, read_pem, resolve};
use crate::client::Target;
use crate::sandbox::Sandbox;
use crate::transport::{Connection, parse_base_url};

const BODY_KEY: &str = "body-key";

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Target")]
pub struct TargetArgs {
    /// The server to check; also RETRYSAFE_BASE_URL. Give it once for each replica to spread retries across them
    #[arg(long, value_name = "URL")]
    pub base_url: Vec<String>,
    /// remittances (the default), wallet, idempotency-key, body-key, path-key, once, or a TOML file; also RETRYSAFE_SUITE
    #[arg(long, value_name = "NAME|FILE")]
    pub suite: Option<String>,
    /// A suite variable; also RETRYSAFE_<NAME>. A value of @FILE is read from that file
    #[arg(long, value_name = "NAME=VALUE")]
    pub var: Vec<String>,
    /// A named target of the settings file; also RETRYSAFE_TARGET
    #[arg(long, value_name = "NAME")]
    pub target: Option<String>,
    /// The settings file [default: retrysafe.toml, if there is one]
    #[arg(long, value_name = "FILE", alias = "config")]
    pub settings: Option<PathBuf>,
    /// Allow writes to this host, which is not loopback; also RETRYSAFE_ALLOW_HOST
    #[arg(long, value_name = "HOST")]
    pub allow_host: Vec<String>,
    /// A header for every request, masked in all output
    #[arg(short = 'H', long, value_name = "'NAME: VALUE'")]
    pub header: Vec<String>,
    /// Also trust this authority (PEM)
    #[arg(long, value_name = "FILE")]
    pub ca_cert: Option<PathBuf>,
    /// The client certificate for mutual TLS (PEM)
    #[arg(long, value_name = "FILE")]
    pub client_cert: Option<PathBuf>,
    /// Its private key, if that is in a file of its own (PEM)
    #[arg(long, value_name = "FILE")]
    pub client_key: Option<PathBuf>,
    /// An HTTP proxy; also RETRYSAFE_PROXY [default: HTTPS_PROXY and the like, except for loopback]
    #[arg(long, value_name = "URL")]
    pub proxy: Option<String>,
    /// Use HTTP/1.1 even where HTTP/2 is offered
    #[arg(long)]
    pub http1: bool,
    /// The pace [default: 90% of the suite's rate; none on loopback]
    #[arg(long, value_name = "N/min", value_parser = parse_rate)]
    pub rate: Option<NonZeroU32>,
    /// The limit for one exchange [default: 30s]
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
    /// Set when the embedded sandbox is the server. What the environment and the file say of other servers is then ignored.
    sandbox: Option<&'a Sandbox>,
    /// The same, for the demo backend.
    is_demo_backend: bool,
}

pub fn env_name(name: &str) -> String {
    format!("RETRYSAFE_{}", name.to_ascii_uppercase().replace('-', "_"))
}

impl TargetArgs {
    pub fn setup(&self) -> anyhow::Result<Setup<'_>> {
        let mut setup =
            Setup { args: self, settings: Settings::default(), sandbox: None, is_demo_backend: false };
        let target = self.target.clone().or(setup.env("target"));
        setup.settings = Settings::load(self.settings.as_deref(), target.as_deref())?;
        Ok(setup)
    }

    pub fn setup_for<'a>(&'a self, sandbox: &'a Sandbox) -> anyhow::Result<Setup<'a>> {
        ensure!(
            self.base_url.is_empty() && self.target.is_none(),
            "this command uses the embedded sandbox; `retrysafe run` takes --base-url and --target"
        );
        Ok(Setup {
            args: self,
            settings: Settings::default(),
            sandbox: Some(sandbox),
            is_demo_backend: false,
        })
    }

    pub fn setup_for_demo(&self) -> Setup<'_> {
        Setup { args: self, settings: Settings::default(), sandbox: None, is_demo_backend: true }
    }
}

impl Setup<'_> {
    /// `RETRYSAFE_<NAME>`, unless it is blank or the embedded sandbox is the server.
    pub fn env(&self, name: &str) -> Option<String> {
        let value = std::env::var(env_name(name)).ok().filter(|_| !self.is_embedded())?;
        Some(value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    /// From the first layer that has any. The environment's are separated by commas.
    fn list(&self, flags: &[String], name: &str, settings: &[String]) -> Vec<String> {
        let from_env = self.env(name).map(|list| list.split(',').map(str::to_owned).collect());
        if flags.is_empty() { from_env.unwrap_or_else(|| settings.to_vec()) } else { flags.to_vec() }
    }

    pub fn is_embedded(&self) -> bool {
        self.sandbox.is_some() || self.is_demo_backend
    }

    pub fn base_urls(&self) -> Vec<String> {
        match self.sandbox {
            Some(sandbox) => vec![sandbox.url().to_owned()],
            None => self.list(&self.args.base_url, "base_url", &self.settings.base_url),
        }
    }

    pub fn rate(&self) -> Option<NonZeroU32> {
        self.args.rate.or(self.settings.rate)
    }

    pub fn target(&self) -> anyhow::Result<Target> {
        let (args, settings) = (self.args, &self.settings);
        let base_urls = self
            .base_urls()
            .iter()
            .map(|url| parse_base_url(url).context("--base-url"))
            .collect::<anyhow::Result<Vec<_>>>()?;
        let first = base_urls
            .first()
            .context("say which server to check with --base-url or --target; `retrysafe demo` needs none")?;
        let by_default = Connection::to(first.clone());

        let pem =
            |flag: &Option<PathBuf>, setting: &Option<PathBuf>| read_pem(flag.as_ref().or(setting.as_ref()));
        let (chain, key) =
            (pem(&args.client_cert, &settings.client_cert)?, pem(&args.client_key, &settings.client_key)?);
        ensure!(chain.is_some() || key.is_none(), "--client-key needs --client-cert");
        let proxy = match args.proxy.clone().or(self.env("proxy")) {
            None => settings.proxy.as_ref().map(|proxy| settings.value("proxy", proxy)).transpose()?,
            given => given,
        };
        let connection = Connection {
            base_urls,
            ca_pem: pem(&args.ca_cert, &settings.ca_cert)?,
            identity_pem: chain.map(|chain| (chain.clone(), key.unwrap_or(chain))),
            proxy: proxy.filter(|proxy| !proxy.is_empty()).map(|proxy| parse_proxy(&proxy)).transpose()?,
            http1_only: args.http1 || settings.http1,
            timeout: args.timeout.or(settings.timeout).unwrap_or(by_default.timeout),
        };
        ensure!(!connection.timeout.is_zero(), "--timeout must be more than zero");

        let keyed_sandbox = self.sandbox.filter(|_| args.suite.as_deref() == Some(BODY_KEY));
        let api_key = keyed_sandbox
            .and_then(|sandbox| sandbox.credentials().into_iter().find(|(name, _)| *name == "api_key"));
        let mut headers = Vec::from_iter(api_key.map(|(_, key)| ("x-api-key".to_owned(), key)));
        for (name, value) in &settings.headers {
            headers.push((name.clone(), settings.value(&format!("headers.{name}"), value)?));
        }
        for header in &args.header {
            let (name, value) = header.split_once(':').context("--header takes 'NAME: VALUE'")?;
            headers.push((
                name.trim().to_owned(),
                resolve(value, Path::new("")).with_context(|| format!("--header {name}"))?,
            ));
        }
        for (name, value) in &headers {
            let is_valid =
                http::HeaderName::try_from(name).is_ok() && http::HeaderValue::try_from(value).is_ok();
            ensure!(
                is_valid,
                "the header `{}` has a name or a value that HTTP does not allow",
                name.escape_debug()
            );
        }
        let allowed_hosts = self.list(&args.allow_host, "allow_host", &settings.allow_host);
        let signer =
            args.signer.clone().or(settings.signer.clone()).filter(|command| !command.trim().is_empty());
        Ok(Target { connection, headers, allowed_hosts, rate: self.rate(), signer })
    }
}

fn parse_proxy(text: &str) -> anyhow::Result<url::Url> {
    let text = if text.contains("://") { text.trim().to_owned() } else { format!("http://{}", text.trim()) };
    let url = url::Url::parse(&text).ok().filter(|url| url.scheme() == "http");
    url.context("--proxy takes an HTTP proxy, as http://[USER:PASSWORD@]HOST:PORT")
}
