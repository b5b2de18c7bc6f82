//! Plays one scenario: sets up its proxy, lets the client work, and collects the history.

use std::ffi::OsString;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use futures::future::LocalBoxFuture;
use tokio::net::TcpListener;

use super::program;
use super::relay::Relay;
use super::scenario::{Scenario, TRANSFERS};
use super::{Certifier, proxy};
use crate::model::{Conduct, Ending, History, Tenant};
use crate::process::last_lines;
use crate::sandbox::{self, Sandbox, Variation};

/// How often the watch on a client looks, and how long a request sent just before its exit has to arrive.
const TICK: Duration = Duration::from_millis(50);

/// A client that keeps sending gets this many times the patience in all, waits on the proxy aside.
const TOTAL_TIME_FACTOR: u32 = 3;

/// What makes the client act.
pub enum Driver {
    /// A command, started once a scenario.
    Program(Vec<OsString>),
    Hand(Tester),
}

/// A person who drives an app. The app is set up once, so every scenario uses one address and one server.
pub struct Tester {
    pub listener: std::net::TcpListener,
    /// Leads the person through the scenario of this name.
    pub lead: Box<Lead>,
}

type Lead = dyn Fn(&str) -> LocalBoxFuture<'static, TesterVerdict>;

/// What the tester says of a scenario.
pub enum TesterVerdict {
    Succeeded,
    Failed,
    Quit,
}

/// The embedded server. Its payments complete, since a client may poll until they do.
pub fn start_sandbox() -> anyhow::Result<Sandbox> {
    Sandbox::start(sandbox::Options { variations: vec![Variation::StatusesMove], ..Default::default() })
}

impl Driver {
    pub(super) fn describe(&self) -> String {
        let Self::Program(words) = self else { return "an app driven by hand".to_owned() };
        let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
        shlex::try_join(words.iter().map(AsRef::as_ref)).unwrap_or_default()
    }

    /// The end of a command line that drives the client in the same way.
    pub(super) fn arguments(&self) -> String {
        match self {
            Self::Program(_) => format!("-- {}", self.describe()),
            Self::Hand(_) => "--manual".to_owned(),
        }
    }
}

impl Certifier {
    pub(super) async fn play(&self, scenario: &Scenario) -> anyhow::Result<History> {
        let (options, client) = (&self.options, &self.upstream.client);
        // A server of its own keeps a client with fixed keys from meeting another scenario's records.
        let is_isolated = options.embedded && matches!(options.driver, Driver::Program(_));
        let sandbox = is_isolated.then(start_sandbox).transpose()?;
        let listener = match &options.driver {
            Driver::Program(_) => {
                TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("the proxy cannot listen")?
            }
            Driver::Hand(tester) => {
                tester.listener.set_nonblocking(true)?;
                TcpListener::from_std(tester.listener.try_clone()?)?
            }
        };
        let url = format!("http://{}", listener.local_addr()?);
        let own_server = sandbox.as_ref().map(Sandbox::url);
        let relay = Arc::new(Relay::new(self.upstream.clone(), scenario.clone(), url, own_server));

        let mut conduct = scenario.conduct.clone();
        match &options.driver {
            Driver::Program(words) => self.run_program(words, &listener, &relay, &mut conduct).await?,
            Driver::Hand(tester) => {
                let work = async {
                    match (tester.lead)(&scenario.name).await {
                        TesterVerdict::Succeeded => Ending::Succeeded,
                        TesterVerdict::Failed => Ending::Failed { how: "showed a failure".to_owned() },
                        TesterVerdict::Quit => {
                            client.halt("the tester quit");
                            std::future::pending().await
                        }
                    }
                };
                conduct.ending = self.serve_during(&listener, &relay, work).await;
            }
        }
        relay.over.cancel();
        wait_until_idle(&relay).await;

        let mut log = relay.log();
        log.entries.sort_by_key(|(exchange, _)| exchange.sent_us);
        let (exchanges, requests) = log.entries.drain(..).unzip();
        // Masked last, when every credential that the client sent has been seen.
        let output = last_lines(&client.secrets.masked(conduct.output));
        let conduct = Conduct { requests, output, ..conduct };
        Ok(History {
            exchanges,
            stopped: log.stopped.take(),
            conduct: Some(conduct.into()),
            ..History::default()
        })
    }

    /// Runs the program to its end. One that resumes is started again after a crash, and after an outage in
    /// which it gave up, as a job queue would.
    async fn run_program(
        &self,
        words: &[OsString],
        listener: &TcpListener,
        relay: &Arc<Relay>,
        conduct: &mut Conduct,
    ) -> anyhow::Result<()> {
        let state = self.options.settings.resumes.then(tempfile::tempdir).transpose();
        let state = state.context("cannot make the client's state folder")?;
        let variables = self.variables(&relay.url, state.as_ref().map(tempfile::TempDir::path));
        // Pauses that double grow as long as the outage has lasted.
        let longest_pause =
            if conduct.has_outage() { relay.scenario.limit().mul_f32(1.5) } else { Duration::ZERO };
        let patience = self.options.patience.max(longest_pause);
        loop {
            let is_first_start = conduct.restarted_after.is_none();
            let mut program = program::start(words, &variables)?;
            let (ending, output) = {
                let work = async {
                    tokio::select! {
                        ending = program::ending(&mut program) => ending,
                        how = time_limit(relay, patience) => Ending::Killed { how },
                        () = relay.kill_due.cancelled(), if is_first_start => {
                            program.kill_now();
                            Ending::Killed { how: "was killed by the scenario".to_owned() }
                        }
                    }
                };
                let ending = self.serve_during(listener, relay, work).await;
                program.kill().await;
                (ending, program.output())
            };
            conduct.ending = ending;
            conduct.output += &output;

            let has_given_up = conduct.has_outage() && matches!(conduct.ending, Ending::Failed { .. });
            let is_due = relay.kill_due.is_cancelled() || has_given_up;
            let may_restart = state.is_some() && is_first_start && relay.log().stopped.is_none();
            if !(is_due && may_restart && relay.log().disturber.release()) {
                return Ok(());
            }
            relay.killed.cancel();
            wait_until_idle(relay).await;
            conduct.restarted_after = Some(relay.log().arrived);
        }
    }

    async fn serve_during(
        &self,
        listener: &TcpListener,
        relay: &Arc<Relay>,
        work: impl Future<Output = Ending>,
    ) -> Ending {
        let client = &self.upstream.client;
        let work = async {
            let ending = client.unless_halted(relay.over.run_until_cancelled(work)).await;
            tokio::time::sleep(TICK).await;
            ending
        };
        let ending = tokio::select! { ending = work => ending, never = proxy::serve(listener, relay) => match never {} };
        if let (Err(_), Some(why)) = (&ending, client.halt_reason()) {
            relay.stop(why.clone());
        }
        ending.ok().flatten().unwrap_or(Ending::Killed { how: "was stopped".to_owned() })
    }

    /// What a client is told. The suite's other variables are taken away, since they may be of another server.
    pub fn variables(&self, proxy_url: &str, state: Option<&Path>) -> Vec<(String, Option<String>)> {
        let suite = &self.upstream.client.suite;
        let is_disposable =
            |name: &String| suite.resources.values().any(|it| it.disposable.as_ref() == Some(name));
        let of_suite = suite.vars.keys().flat_map(|name| {
            let value = suite.var(Tenant::Own, name).filter(|_| !is_disposable(name));
            [(name.clone(), value.map(str::to_owned)), (format!("other_{name}"), None)]
        });
        let ours = [
            ("base_url", Some(proxy_url.to_owned())),
            ("transfers", Some(TRANSFERS.to_string())),
            ("state_dir", state.map(|folder| folder.display().to_string())),
            // The proxy does the TLS, and these may hold the private key itself.
            ("client_cert", None),
            ("client_key", None),
        ];
        let all = ours.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(of_suite);
        all.map(|(name, value)| ((self.options.env_name)(&name), value)).collect()
    }
}

/// Each request still open ends with the exchange's own time limit, or with the run.
async fn wait_until_idle(relay: &Relay) {
    while relay.log().is_busy() {
        tokio::time::sleep(TICK).await;
    }
}

/// Resolves, with the reason, when a client has had its time. Waiting for the proxy is not its time.
async fn time_limit(relay: &Relay, patience: Duration) -> String {
    let (mut silent, mut in_all, mut arrived) = (Duration::ZERO, Duration::ZERO, 0);
    loop {
        tokio::time::sleep(TICK).await;
        let log = relay.log();
        if log.is_busy() {
            continue;
        }
        silent = if log.arrived == arrived { silent + TICK } else { Duration::ZERO };
        arrived = log.arrived;
        in_all += TICK;
        if silent >= patience {
            return format!("was killed after {patience:?} without a request (--patience allows more)");
        } else if in_all >= patience * TOTAL_TIME_FACTOR {
            return format!(
                "was killed, still at work after {:?} (--patience allows more)",
                patience * TOTAL_TIME_FACTOR
            );
        }
    }
}
