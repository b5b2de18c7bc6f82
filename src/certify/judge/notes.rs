//! What a client may do, but should avoid.

use std::collections::HashSet;
use std::time::Duration;

use super::history::{ClientHistory, Create, KeyedRecord};
use super::{KEY, STABLE, SUCCESS, UNIQUE, finding};
use crate::model::{Delivery, Finding, Kind, Role};
use crate::transport::retry_after;

/// The share of `Retry-After` that counts as having waited. Timers fire early, and clients add jitter.
const ENOUGH_OF_A_WAIT: f32 = 0.8;

pub fn notes(history: &ClientHistory) -> Vec<Finding> {
    let notes = [deprecated_route, no_timeout, repeated_success, ignored_wait];
    notes.iter().filter_map(|note| note(history)).collect()
}

fn deprecated_route(history: &ClientHistory) -> Option<Finding> {
    let create = history.creates.iter().find(|create| create.creation.role == Role::AnyParty)?;
    let actual = format!("request {} uses the deprecated {} route", create.number, create.creation.resource);
    Some(finding(KEY, Kind::DeprecatedRoute, "each party is made on its own route", actual, &[*create]))
}

fn no_timeout(history: &ClientHistory) -> Option<Finding> {
    let create = history.creates.iter().find(|create| create.request.delivery == Delivery::HeldToTheEnd)?;
    let actual = "the client was still waiting when the proxy closed the connection, so its own timeout was \
                  not tested; give it a timeout, or set --hold above the one that it has";
    Some(finding(
        STABLE,
        Kind::NoTimeout,
        "the client times out when no answer comes",
        actual.to_owned(),
        &[*create],
    ))
}

/// `earlier` holds the keys of the scenarios before, which may each have had a server of their own.
pub fn known_key(history: &ClientHistory, earlier: &HashSet<&str>) -> Option<Finding> {
    let is_known = |it: &&KeyedRecord| {
        earlier.contains(it.key) || it.attempts.iter().all(|attempt| attempt.request.replayed)
    };
    let first = history.payments().find(is_known)?.first();
    let actual = format!(
        "the key of request {} was used before this scenario, and a server that knows it pays nothing; \
         that is right only if the client meant the same transfer",
        first.number
    );
    Some(finding(
        UNIQUE,
        Kind::ReusedKey,
        "a new transfer has a key that no earlier start used",
        actual,
        &[first],
    ))
}

fn repeated_success(history: &ClientHistory) -> Option<Finding> {
    let is_complete = history.succeeded() && history.payments().count() == history.conduct.transfers;
    if !is_complete || history.may_have_started_over() {
        return None;
    }
    history.payments().find_map(|record| {
        let confirmation = record.confirmation()?;
        let again = record.attempts.iter().find(|attempt| attempt.follows(&confirmation))?;
        let actual = format!(
            "request {} repeats one that was already answered {}",
            again.number,
            confirmation.status()
        );
        Some(finding(
            SUCCESS,
            Kind::SuccessAsFailure,
            "no retry after a success",
            actual,
            &[confirmation, *again],
        ))
    })
}

fn ignored_wait(history: &ClientHistory) -> Option<Finding> {
    let too_early = |told: &Create, retry: &Create| {
        let was_heard = told.request.delivery != Delivery::Missed && !told.took_effect();
        let asked =
            retry_after(told.exchange.outcome.answer()?).filter(|_| was_heard && retry.follows(told))?;
        let waited = Duration::from_micros(retry.exchange.sent_us - told.exchange.ended_us);
        let actual = format!(
            "request {} was answered {} with a Retry-After of {} s, and request {} came {} ms later",
            told.number,
            told.status(),
            asked.as_secs(),
            retry.number,
            waited.as_millis()
        );
        (waited.as_secs_f32() < asked.as_secs_f32() * ENOUGH_OF_A_WAIT).then(|| {
            finding(
                STABLE,
                Kind::IgnoredWait,
                "a retry waits as long as Retry-After asks",
                actual,
                &[*told, *retry],
            )
        })
    };
    history
        .records
        .iter()
        .flat_map(|record| record.attempts.windows(2))
        .find_map(|pair| too_early(&pair[0], &pair[1]))
}
