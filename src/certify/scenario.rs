//! The scenarios: a calm one, and each disturbance on each keyed create.

use std::time::Duration;

use anyhow::{bail, ensure};

use super::contract::{Contract, POLL};
use crate::model::Disturbance::{self, *};
use crate::model::{Conduct, Tenant};
use crate::runner::Selection;
use crate::suite::Suite;
use crate::suite::document::suggestion;

/// The fewest that show a key or a quote serving two. It is the same in every scenario, so that it gives none away.
pub const TRANSFERS: usize = 2;

pub const CRASHES_UNTESTED: &str = "A crash of the client was not tested; `certify --resumes` tests it.";

const DISTURBANCES: [(Disturbance, &str, &str); 15] = [
    (RequestLost, "request-lost", "close the connection without passing the request on"),
    (AnswerLost, "answer-lost", "let the server make it, then close the connection"),
    // Some HTTP libraries repeat a request once by themselves, which would hide the client's own retry.
    (AnswerLostTwice, "answer-lost-twice", "lose the answer, and that of the first retry too"),
    (ServerError, "500", "let the server make it, then answer 500"),
    (BadGateway, "502", "let the server make it, then answer 502"),
    (Unavailable, "503", "let the server make it, then answer 503"),
    (GatewayTimeout, "504", "let the server make it, then answer 504"),
    (AnswerHeld, "answer-held", "let the server make it, then delay the answer until the client gives up"),
    (Throttled, "429", "answer 429 without passing the request on"),
    (
        InProgress,
        "in-progress",
        "lose the answer, then tell the retry that the first request is still running",
    ),
    (Outage, "outage", "let the server make it, then answer 503 to every attempt"),
    // A client that gives up at the first 503 may still run out of retries on closed connections.
    (NetworkOutage, "network-outage", "let the server make it, then close the connection of every attempt"),
    (ReadOutage, "read-outage", "let it succeed, then answer 503 to every read of it"),
    (CrashBefore, "crash-before", "kill the client before the server has the request, and start it again"),
    (CrashAfter, "crash-after", "let the server make it, then kill the client and start it again"),
];

/// The settings that decide which scenarios there are, and how long they may last.
#[derive(Clone, Copy)]
pub struct ScenarioSettings {
    /// The client can carry on after a crash.
    pub resumes: bool,
    /// The longest that an answer is held back.
    pub hold: Duration,
    /// How long an outage lasts for a client that keeps trying.
    pub outage: Duration,
}

impl ScenarioSettings {
    /// The hold outlasts the usual timeout of 30 s. The outage outlasts five attempts whose pauses double from 1 s.
    pub const DEFAULT: Self =
        Self { resumes: false, hold: Duration::from_secs(31), outage: Duration::from_secs(20) };
}

#[derive(Clone, Default)]
pub struct Scenario {
    pub name: String,
    pub rule: String,
    pub about: String,
    /// What is known before the client starts.
    pub conduct: Conduct,
    /// How many other keys pass on the aimed route before one is disturbed.
    pub spared: usize,
    /// How many parties a client makes before the aimed one; `None` if a payment is aimed at.
    pub parties_before: Option<usize>,
    /// The status by which the aimed resource says "still in progress".
    pub in_progress: Option<u16>,
}

impl Scenario {
    /// `--hold` or `--outage`, in the scenarios that spend their time waiting.
    pub fn limit(&self) -> Duration {
        Duration::from_millis(self.conduct.limit_ms)
    }
}

pub fn select(
    suite: &Suite,
    contract: &Contract,
    settings: ScenarioSettings,
    selection: &Selection,
) -> anyhow::Result<Vec<Scenario>> {
    // One script may serve runs with and without --resumes, so --skip may name a crash in both.
    let with_crashes = all(suite, contract, ScenarioSettings { resumes: true, ..settings });
    selection.check_skips(&Vec::from_iter(with_crashes.into_iter().map(|scenario| scenario.name)))?;

    let mut scenarios = all(suite, contract, settings);
    let names = || scenarios.iter().map(|scenario| scenario.name.as_str());
    if let Some(filter) = selection.idle_filter(names()) {
        if filter.contains("crash") && !settings.resumes {
            bail!("no scenario matches `{filter}`; crash scenarios need --resumes");
        }
        bail!("no scenario matches `{filter}`{}", suggestion(filter, names()));
    }
    scenarios.retain(|scenario| selection.selects(&scenario.name));
    ensure!(!scenarios.is_empty(), "--skip leaves no scenario to run");
    Ok(scenarios)
}

pub fn all(suite: &Suite, contract: &Contract, settings: ScenarioSettings) -> Vec<Scenario> {
    let parties = &contract.table.parties;
    let is_given = |name: &str| suite.given(Tenant::Own, &suite.resources[name]).is_some();
    let calm = |aim: &str| {
        let place = parties.iter().position(|party| **party == *aim);
        let status = &suite.resources[aim].status;
        let mut in_progress = status.in_flight.iter().chain(&status.in_flight_noted).copied();
        Scenario {
            name: format!("{}::{aim}::client-calm", suite.name),
            rule: "client-calm".to_owned(),
            about: "Pass every request and answer on, with no failure.".to_owned(),
            conduct: Conduct {
                parties: parties.len(),
                transfers: TRANSFERS,
                left_out: contract.left_out(),
                aim: aim.to_owned(),
                aim_is_party: place.is_some(),
                aim_is_given: is_given(aim),
                ..Conduct::default()
            },
            spared: 0,
            parties_before: place
                .map(|place| parties[..place].iter().filter(|party| !is_given(party)).count()),
            in_progress: in_progress
                .find(|it| !status.replayed.contains(it) && !status.already_made.contains(it)),
        }
    };

    let mut scenarios = vec![calm(&contract.payment)];
    for aim in parties.iter().chain([&contract.payment]) {
        for (disturbance, id, what) in DISTURBANCES {
            let mut scenario = calm(aim);
            let is_payment = !scenario.conduct.aim_is_party;
            let applies = match disturbance {
                InProgress => scenario.in_progress.is_some(),
                NetworkOutage => is_payment,
                ReadOutage => is_payment && scenario.conduct.asks_for(POLL),
                CrashBefore | CrashAfter => settings.resumes,
                _ => true,
            };
            if !applies {
                continue;
            }
            scenario.name = format!("{}::{aim}::client-{id}", suite.name);
            scenario.rule = format!("client-{id}");
            scenario.about = format!("When the client creates the {aim}, {what}.");
            scenario.conduct.disturbance = Some(disturbance);
            scenario.conduct.limit_ms = match disturbance {
                AnswerHeld => settings.hold.as_millis() as u64,
                Outage | NetworkOutage | ReadOutage => settings.outage.as_millis() as u64,
                _ => 0,
            };
            // A retry may go wrong only after an earlier transfer, so some scenarios let the first pass.
            scenario.spared = usize::from(
                is_payment && matches!(disturbance, AnswerLostTwice | Unavailable | Outage | CrashAfter),
            );
            scenarios.push(scenario);
        }
    }
    scenarios
}
