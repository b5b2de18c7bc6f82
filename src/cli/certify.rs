//! `certify`: checks a client, started as a command or driven by hand.

use std::cell::Cell;
use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::num::NonZeroUsize;
use std::time::Duration;

use anyhow::Context;
use futures::FutureExt;
use rust_decimal::Decimal;

use super::keygen::SignArgs;
use super::output::OutputArgs;
use super::rerun::Rerun;
use super::run::show;
use super::signals::{interrupted, runtime};
use super::target::{TargetArgs, env_name};
use super::values::{parse_amount, parse_duration};
use super::{Failure, print};
use crate::certify::{
    Certifier, Driver, Options, ScenarioSettings, TRANSFERS, Tester, TesterVerdict, start_sandbox,
};
use crate::model::Exit;
use crate::runner::{Event, Selection};
use crate::suite::{Missing, Suite};

pub const EXAMPLES: &str = "\
Without --base-url or --target, the server is the embedded sandbox and no credentials are needed.

Examples:
  retrysafe certify -- python3 client.py
  retrysafe certify --sign partner.key --subject 'Acme payouts 2.1' -- node client.js
  retrysafe certify --resumes -- python3 client.py          also test crashes
  retrysafe certify transaction::client-502 -- ./client     one scenario
  retrysafe certify --manual --port 8800                    an app that you drive by hand";

/// So that a client whose timeout equals `--timeout` gives up first.
const HOLD_MARGIN: Duration = Duration::from_secs(1);

/// However short `--timeout` is, a runtime needs time to start and a client to back off.
const LEAST_PATIENCE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct CertifyArgs {
    /// Run only the scenarios whose names contain one of these
    #[arg(value_name = "FILTER")]
    filters: Vec<String>,
    /// The command that runs your client; it is started once for each scenario
    #[arg(last = true, value_name = "COMMAND", required_unless_present = "manual")]
    command: Vec<OsString>,
    /// Also test crashes: kill the client and start it again. It must continue from RETRYSAFE_STATE_DIR
    #[arg(long, conflicts_with = "manual")]
    resumes: bool,
    /// Test an app by hand: print the proxy's URL, and guide you through the scenarios
    #[arg(long, conflicts_with = "command")]
    manual: bool,
    /// With --manual, the proxy's port on 127.0.0.1 [default: any free one]
    #[arg(long, value_name = "P", conflicts_with = "command")]
    port: Option<u16>,
    /// Match whole names, in filters and in --skip
    #[arg(long)]
    exact: bool,
    /// Leave out the scenarios whose names contain this
    #[arg(long, value_name = "FILTER")]
    skip: Vec<String>,
    /// How many copies of the client run at once; use 1 if they share a file or a port [default: 12; 1 with a rate limit]
    #[arg(long, value_name = "N")]
    concurrency: Option<NonZeroUsize>,
    /// How long an answer is delayed, at most; set it above the client's timeout [default: --timeout plus 1s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    hold: Option<Duration>,
    /// How long an outage lasts; set it above the time that the client's retries take [default: 20s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    outage: Option<Duration>,
    /// Kill a client that sends nothing for this long, or runs three times as long [default: --timeout, at least 5s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    patience: Option<Duration>,
    /// Stop after this many requests [default: 130 for each scenario; no limit on the embedded sandbox]
    #[arg(long, value_name = "N")]
    max_requests: Option<u64>,
    /// Let the client pay at most this much, without fees [default: the suite's; no limit on the embedded sandbox]
    #[arg(long, value_name = "AMOUNT", value_parser = parse_amount)]
    max_spend: Option<Decimal>,
    /// Fail on notes too
    #[arg(long)]
    strict: bool,
    /// Exit 3 if a scenario is skipped
    #[arg(long)]
    no_skips: bool,
    /// Leave the client's payments as they are, instead of cancelling them
    #[arg(long)]
    no_cleanup: bool,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    sign: SignArgs,
}

pub fn certify(args: &CertifyArgs) -> Result<Exit, Failure> {
    let output = args.output.open(args.sign.is_given())?;
    // Only a flag sends a client's money elsewhere: a variable or a default target may be meant for `run`.
    let embedded = args.target.base_url.is_empty() && args.target.target.is_none();
    let sandbox = embedded.then(start_sandbox).transpose().map_err(Failure::tool)?;
    let prepare = || {
        let setup = sandbox.as_ref().map_or_else(|| args.target.setup(), |it| args.target.setup_for(it))?;
        let (target, suite) = (setup.target()?, setup.suite(Missing::Refuse)?);
        let signer = args.sign.signer(&suite)?;
        let (pace, timeout) = (target.pace(&suite), target.connection.timeout);
        let listener = args.manual.then(|| TcpListener::bind((Ipv4Addr::LOCALHOST, args.port.unwrap_or(0))));
        let listener = listener.transpose().context("the proxy cannot listen on that --port")?;
        let address = listener.as_ref().map(TcpListener::local_addr).transpose()?;
        let settings = ScenarioSettings {
            resumes: args.resumes,
            hold: args.hold.unwrap_or(timeout + HOLD_MARGIN),
            outage: args.outage.unwrap_or(ScenarioSettings::DEFAULT.outage),
        };
        let options = Options {
            driver: listener.map_or_else(|| Driver::Program(args.command.clone()), by_hand),
            embedded,
            selection: Selection {
                filters: args.filters.clone(),
                skips: args.skip.clone(),
                exact: args.exact,
            },
            concurrency: args.concurrency.map(usize::from),
            settings,
            patience: args.patience.unwrap_or(timeout.max(LEAST_PATIENCE)),
            max_requests: args.max_requests,
            max_spend: args.max_spend,
            strict: args.strict,
            no_skips: args.no_skips,
            cleanup: !args.no_cleanup,
            rerun: args.rerun(&suite).0,
            env_name,
        };
        let certifier = Certifier::new(suite.clone(), target, options)?;
        if let Some(address) = address {
            introduce(&certifier, address, &suite, embedded);
        }
        anyhow::Ok((certifier, signer, pace, tuning(settings)))
    };
    let (certifier, signer, pace, tuning) = prepare().map_err(Failure::usage)?;

    let (scenarios, requests) = certifier.size();
    let progress = output.progress(scenarios, requests, pace.map(u32::from));
    let show = show(progress);
    // A progress line would run into the tester's prompts.
    let watch = move |event: Event| match event {
        Event::Requests(_) if args.manual => {}
        event => show(event),
    };
    let report = runtime()?.block_on(async { certifier.run(interrupted(), watch).await });
    let mut report = report.map_err(Failure::usage)?;
    report.run.tuning.extend(tuning);
    signer.finish(&output, report)
}

/// The settings that were changed from their defaults, as flags.
fn tuning(ScenarioSettings { hold, outage, .. }: ScenarioSettings) -> Vec<String> {
    let flags = [
        ("hold", hold, ScenarioSettings::DEFAULT.hold),
        ("outage", outage, ScenarioSettings::DEFAULT.outage),
    ];
    let changed = flags.into_iter().filter(|(_, set, by_default)| set != by_default);
    changed.map(|(name, set, _)| format!("--{name} {set:?}")).collect()
}

impl CertifyArgs {
    fn rerun(&self, suite: &Suite) -> Rerun {
        (Rerun::of("certify").target(&self.target, suite).flag("port", self.port))
            .time("hold", self.hold)
            .time("outage", self.outage)
            .switch("resumes", self.resumes)
            .time("patience", self.patience)
            .switch("strict", self.strict)
    }
}

/// Tells the tester how to set the app up. Only the embedded sandbox's credentials may be shown.
fn introduce(certifier: &Certifier, proxy: SocketAddr, suite: &Suite, embedded: bool) {
    let url = format!("http://{proxy}");
    let mut text = format!("The proxy is at {url}. Set the app up with these:\n");
    for (name, value) in certifier.variables(&url, None) {
        let Some(value) = value else { continue };
        let is_secret = !embedded && suite.secrets().any(|(secret, _)| env_name(&secret) == name);
        text += &format!("  {name}={}\n", if is_secret { "(as you gave it)" } else { &value });
    }
    let set_up = match certifier.parties() {
        [] => String::new(),
        parties => format!("create a new {} with their accounts, and ", parties.join(" and a new ")),
    };
    print(&format!(
        "{text}\nThere are {} scenarios. In each, {set_up}make\n\
         {TRANSFERS} transfers. If the app shows an error and offers to try again, do so, as a user would.\n",
        certifier.size().0
    ));
}

fn by_hand(listener: TcpListener) -> Driver {
    let number = Cell::new(0);
    let lead = move |scenario: &str| {
        number.set(number.get() + 1);
        print(&format!(
            "\nScenario {} ({scenario}): make the transfers now.\n\
             Then press Enter if the app shows every transfer as made; type f if it does not, or q to quit.\n",
            number.get()
        ));
        // A thread of its own, since a read of the terminal cannot be cancelled and would hold up Ctrl-C.
        let (reply, answer) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || reply.send(ask()));
        answer.map(|answer| answer.unwrap_or(TesterVerdict::Quit)).boxed_local()
    };
    Driver::Hand(Tester { listener, lead: Box::new(lead) })
}

fn ask() -> TesterVerdict {
    for line in std::io::stdin().lines().map_while(Result::ok) {
        match line.trim().to_lowercase().as_str() {
            "" | "y" | "yes" => return TesterVerdict::Succeeded,
            "f" | "n" | "no" => return TesterVerdict::Failed,
            "q" | "quit" => break,
            _ => print("Press Enter, or type f or q.\n"),
        }
    }
    TesterVerdict::Quit
}
