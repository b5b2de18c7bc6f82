//! The scenarios: a calm one, and each disturbance on each keyed create.

use anyhow::{Context, bail, ensure};

use crate::model::{Conduct, Disturbance, Tenant};
use crate::runner::Selection;
use crate::suite::document::suggestion;
use crate::suite::{Certify, Suite};

/// The fewest that show a key or a quote serving two. It is the same in every scenario, so that it gives none away.
pub const TRANSFERS: usize = 2;

const DISTURBANCES: [(Disturbance, &str, &str); 8] = [
    (Disturbance::RequestLost, "request-lost", "close the connection without passing the request on"),
    (Disturbance::AnswerLost, "answer-lost", "let the server make it, then close the connection"),
    // Some HTTP libraries repeat a request once by themselves, which would hide the client's own retry.
    (Disturbance::AnswerLostTwice, "answer-lost-twice", "lose the answer, and that of the first retry too"),
    (Disturbance::BadGateway, "502", "let the server make it, then answer 502"),
    (Disturbance::Unavailable, "503", "let the server make it, then answer 503"),
    (Disturbance::GatewayTimeout, "504", "let the server make it, then answer 504"),
    (
        Disturbance::AnswerHeld,
        "answer-held",
        "let the server make it, then hold the answer until the client gives up",
    ),
    (Disturbance::Throttled, "429", "answer 429 without passing the request on"),
];

#[derive(Clone)]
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
}

pub fn section(suite: &Suite) -> anyhow::Result<&Certify> {
    let section = suite.certify.as_ref();
    section.with_context(|| {
        format!("the suite `{}` has no [certify] section, so it asks nothing of clients", suite.name)
    })
}

pub fn select(suite: &Suite, selection: &Selection) -> anyhow::Result<Vec<Scenario>> {
    let mut scenarios = all(suite)?;
    let names = || scenarios.iter().map(|scenario| scenario.name.as_str());
    if let Some(filter) = selection.idle_filter(names()) {
        bail!("no scenario matches `{filter}`{}", suggestion(filter, names()));
    }
    scenarios.retain(|scenario| selection.selects(&scenario.name));
    ensure!(!scenarios.is_empty(), "--skip leaves no scenario to play");
    Ok(scenarios)
}

pub fn all(suite: &Suite) -> anyhow::Result<Vec<Scenario>> {
    let Certify { parties, payment, .. } = section(suite)?;
    let is_given =
        |name: &str| suite.resources.get(name).is_some_and(|it| suite.given(Tenant::Own, it).is_some());
    let scenario = |aim: &str, disturbance, id: &str, about: String| {
        let place = parties.iter().position(|party| **party == *aim);
        Scenario {
            name: format!("{}::{aim}::client-{id}", suite.name),
            rule: format!("client-{id}"),
            about,
            conduct: Conduct {
                parties: parties.len(),
                transfers: TRANSFERS,
                aim: aim.to_owned(),
                aim_is_given: is_given(aim),
                disturbance,
                ..Conduct::default()
            },
            // A retry may go wrong only after an earlier transfer, so two scenarios let the first pass.
            spared: usize::from(
                place.is_none()
                    && matches!(disturbance, Some(Disturbance::AnswerLostTwice | Disturbance::Unavailable)),
            ),
            parties_before: place
                .map(|place| parties[..place].iter().filter(|party| !is_given(party)).count()),
        }
    };
    let mut scenarios = vec![scenario(payment, None, "calm", "Pass everything on undisturbed.".to_owned())];
    for aim in parties.iter().chain([payment]) {
        scenarios.extend(DISTURBANCES.map(|(disturbance, id, what)| {
            scenario(aim, Some(disturbance), id, format!("When the client creates a {aim}, {what}."))
        }));
    }
    Ok(scenarios)
}
