//! Starts the backend's processes, waits until it answers, and kills them.

use std::cell::RefCell;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Context, bail};

use super::Setup;
use crate::model::{Outcome, Request};
use crate::process::{Process, last_lines};
use crate::secrets::Secrets;
use crate::shell;
use crate::transport::{Connection, Transport};

/// Every restart waits this much too long on average, and a refused connection costs next to nothing.
const PROBE_PAUSE: Duration = Duration::from_millis(10);

/// A gateway that answers for a backend that is down is asked less often.
const GATEWAY_PAUSE: Duration = Duration::from_millis(100);

/// A killed process's port closes at once, and a container's within a moment.
const DEATH_LIMIT: Duration = Duration::from_secs(10);

/// `docker compose kill` takes a second or two.
const KILL_COMMAND_LIMIT: Duration = Duration::from_secs(60);

pub struct Processes {
    setup: Setup,
    variables: Vec<(String, String)>,
    base_urls: Vec<String>,
    transport: Transport,
    running: RefCell<Vec<Process>>,
    /// When each start began and ended.
    starts: RefCell<Vec<Range<Instant>>>,
}

/// What a base URL does with a GET.
#[derive(PartialEq)]
enum Probe {
    Answers,
    GatewayError(u16),
    Silent,
}

impl Processes {
    pub fn new(setup: Setup, variables: Vec<(String, String)>, api: &Connection) -> anyhow::Result<Self> {
        Ok(Self {
            setup,
            variables,
            base_urls: api.base_urls.iter().map(ToString::to_string).collect(),
            transport: Transport::new(api)?,
            running: RefCell::default(),
            starts: RefCell::default(),
        })
    }

    pub fn starts(&self) -> usize {
        self.starts.borrow().len()
    }

    /// How long the last start took.
    pub fn start_time(&self) -> Duration {
        self.starts.borrow().last().map_or(Duration::ZERO, |start| start.end - start.start)
    }

    /// How long ago the last start ended.
    pub fn uptime(&self) -> Duration {
        self.starts.borrow().last().map_or(Duration::MAX, |start| start.end.elapsed())
    }

    /// A server that is there already would be tested in the backend's place, and never be killed.
    pub async fn check_nothing_answers(&self) -> anyhow::Result<()> {
        for url in &self.base_urls {
            if self.probe(url).await == Probe::Answers {
                bail!("something answers at {url} before --start has run; stop it, or use another port");
            }
        }
        Ok(())
    }

    pub async fn start(&self, secrets: &Secrets) -> anyhow::Result<()> {
        let began = Instant::now();
        for line in &self.setup.commands {
            let mut command = shell::command(line);
            command.envs(self.variables.iter().cloned());
            self.running
                .borrow_mut()
                .push(Process::start(command).context("cannot run the shell for --start")?);
        }
        if let Err(error) = self.wait_for_answers().await {
            let output = self.end(secrets).await;
            match output.as_str() {
                "" => bail!("the backend did not start: {error}, and it printed nothing"),
                _ => bail!("the backend did not start: {error}. Its last lines:\n{output}"),
            }
        }
        self.starts.borrow_mut().push(began..Instant::now());
        Ok(())
    }

    async fn wait_for_answers(&self) -> anyhow::Result<()> {
        let limit = self.setup.start_limit;
        let deadline = tokio::time::Instant::now() + limit;
        for url in &self.base_urls {
            let mut last = Probe::Silent;
            while last != Probe::Answers {
                if let Some(how) = self.exit() {
                    bail!("{how}");
                }
                tokio::time::sleep(if last == Probe::Silent { PROBE_PAUSE } else { GATEWAY_PAUSE }).await;
                last = match (tokio::time::timeout_at(deadline, self.probe(url)).await, last) {
                    (Ok(probe), _) if tokio::time::Instant::now() < deadline => probe,
                    (_, Probe::GatewayError(status)) => {
                        bail!("{url} still answered {status} after {limit:?}")
                    }
                    _ => bail!("{url} did not answer within {limit:?} (--start-timeout)"),
                };
            }
        }
        Ok(())
    }

    async fn probe(&self, url: &str) -> Probe {
        let request = Request { method: "GET".to_owned(), url: url.to_owned(), ..Request::default() };
        match self.transport.send(&request, true).await.outcome {
            Outcome::Answered(answer) if matches!(answer.status, 502..=504) => {
                Probe::GatewayError(answer.status)
            }
            Outcome::Answered(_) => Probe::Answers,
            _ => Probe::Silent,
        }
    }

    /// Says which process has ended by itself, if one has.
    pub fn exit(&self) -> Option<String> {
        let mut running = self.running.borrow_mut();
        let (place, status) = running
            .iter_mut()
            .enumerate()
            .find_map(|(place, process)| Some((place, process.exit_status()?)))?;
        let which = if running.len() > 1 {
            format!("command {} of --start", place + 1)
        } else {
            "its command".to_owned()
        };
        let hint = if status.success() { " (it must stay in the foreground)" } else { "" };
        Some(format!("{which} ended with {status}{hint}"))
    }

    /// Kills every process without warning, makes sure that the backend is gone, and returns its last lines.
    pub async fn kill(&self, secrets: &Secrets) -> anyhow::Result<String> {
        let commanded = self.run_kill_command().await;
        let output = self.kill_groups(secrets).await;
        let began = Instant::now();
        while self.check_nothing_answers().await.is_err() {
            if began.elapsed() > DEATH_LIMIT {
                commanded.context("the backend still answers, and the `kill` command of the settings")?;
                bail!(
                    "the backend still answers after its processes were killed; name a `kill` command under [backend] in the settings"
                );
            }
            tokio::time::sleep(GATEWAY_PAUSE).await;
        }
        Ok(output)
    }

    /// Ends whatever is running, and returns its last lines.
    pub async fn end(&self, secrets: &Secrets) -> String {
        if !self.running.borrow().is_empty() {
            // It fails when there is nothing left to kill.
            let _ = self.run_kill_command().await;
        }
        self.kill_groups(secrets).await
    }

    async fn run_kill_command(&self) -> anyhow::Result<()> {
        if let Some(line) = &self.setup.kill {
            shell::output(line, None, KILL_COMMAND_LIMIT).await?;
        }
        Ok(())
    }

    async fn kill_groups(&self, secrets: &Secrets) -> String {
        let mut running = self.running.take();
        futures::future::join_all(running.iter_mut().map(Process::kill)).await;
        shown_output(&running, secrets)
    }

    pub fn last_lines(&self, secrets: &Secrets) -> String {
        shown_output(&self.running.borrow(), secrets)
    }
}

fn shown_output(processes: &[Process], secrets: &Secrets) -> String {
    let outputs =
        (1..).zip(processes).map(|(number, process)| (number, last_lines(&secrets.masked(process.output()))));
    let outputs =
        outputs.filter(|(_, lines)| !lines.is_empty()).map(|(number, lines)| match processes.len() {
            1 => lines,
            _ => format!("[command {number}]\n{lines}"),
        });
    outputs.collect::<Vec<_>>().join("\n")
}
