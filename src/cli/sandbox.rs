//! `sandbox`: serves the reference API until it is told to stop.

use std::path::PathBuf;
use std::time::Duration;

use super::rerun::Rerun;
use super::signals::{interrupted, runtime};
use super::target::env_name;
use super::values::{parse_duration, parse_rate, read_pem};
use super::{Failure, print};
use crate::model::Exit;
use crate::sandbox::{Fault, Options, Sandbox, Tls, Variation};

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Sandbox")]
pub struct BehaviourArgs {
    /// Switch on a bug that breaks the contract; --help lists the names
    #[arg(long, value_name = "NAME")]
    pub fault: Vec<Fault>,
    /// Switch on a behaviour that the contract allows; --help lists the names
    #[arg(long, value_name = "NAME")]
    pub variation: Vec<Variation>,
    /// Delay every answer by this time
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub latency: Option<Duration>,
    /// The delay of the late variations; late faults wait 1.25 times as long [default: 1200ms]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub lag: Option<Duration>,
    /// How long a quote is valid [default: 2m]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    pub quote_lifetime: Option<Duration>,
}

#[derive(clap::Args)]
pub struct SandboxArgs {
    /// The port on 127.0.0.1 [default: any free one]
    #[arg(long, value_name = "P")]
    port: Option<u16>,
    #[command(flatten)]
    behaviour: BehaviourArgs,
    /// Answer 429 above this rate
    #[arg(long, value_name = "N/min", value_parser = parse_rate)]
    rate_limit: Option<std::num::NonZeroU32>,
    /// Refuse to make funding accounts, as the vendor documents for its test environment; existing ones are printed
    #[arg(long)]
    browser_only_funding: bool,
    /// Serve TLS with this certificate (PEM)
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key (PEM)
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Require a client certificate from this authority (PEM)
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    client_ca: Option<PathBuf>,
}

impl BehaviourArgs {
    pub fn options(&self) -> Options {
        let by_default = Options::default();
        Options {
            faults: self.fault.clone(),
            variations: self.variation.clone(),
            latency: self.latency.unwrap_or(by_default.latency),
            lag: self.lag.unwrap_or(by_default.lag),
            quote_lifetime: self.quote_lifetime.unwrap_or(by_default.quote_lifetime),
            ..by_default
        }
    }

    pub fn rerun(&self, rerun: Rerun) -> Rerun {
        (rerun.flag("fault", &self.fault).flag("variation", &self.variation))
            .time("latency", self.latency)
            .time("lag", self.lag)
            .time("quote-lifetime", self.quote_lifetime)
    }
}

/// The faults and variations, for the long help.
pub fn catalogue() -> String {
    let faults =
        Fault::all().into_iter().map(|fault| format!("  {:<48}{}\n", fault.to_string(), fault.about()));
    let variations = Variation::all()
        .into_iter()
        .map(|variation| format!("  {:<48}{}\n", variation.to_string(), variation.about()));
    format!("Faults:\n{}\nVariations:\n{}", faults.collect::<String>(), variations.collect::<String>())
}

pub fn sandbox(args: &SandboxArgs) -> Result<Exit, Failure> {
    let pem = |path: &Option<PathBuf>| {
        path.as_deref().map(|path| read_pem(path).map(String::into_bytes)).transpose().map_err(Failure::usage)
    };
    let client_ca_pem = pem(&args.client_ca)?;
    let options = Options {
        port: args.port.unwrap_or(0),
        rate_limit: args.rate_limit.map(u32::from),
        browser_only_funding: args.browser_only_funding,
        tls: pem(&args.tls_cert)?.zip(pem(&args.tls_key)?).map(|(cert_pem, key_pem)| Tls {
            cert_pem,
            key_pem,
            client_ca_pem,
        }),
        ..args.behaviour.options()
    };
    let sandbox = Sandbox::start(options).map_err(Failure::usage)?;

    let mut text = format!(
        "# The sandbox is at {} until Ctrl-C. To check it, paste these lines in another shell and run `retrysafe run`.\n",
        sandbox.url()
    );
    for (name, value) in [("base_url", sandbox.url().to_owned())].into_iter().chain(sandbox.credentials()) {
        text += &format!("export {}={value}\n", env_name(name));
    }
    let comment_mark = if args.browser_only_funding { "" } else { "# " };
    for (name, value) in sandbox.given_accounts() {
        text += &format!("{comment_mark}export {}={value}\n", env_name(name));
    }
    runtime()?.block_on(async {
        let interrupted = interrupted();
        print(&text);
        interrupted.await;
    });
    Ok(Exit::Passed)
}
