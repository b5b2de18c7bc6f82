//! The clauses on keys: every create has one, each record its own, and a retry the same.

use super::history::{ClientHistory, Create, KeyedRecord};
use super::{KEY, STABLE, UNIQUE, causes, finding, with_cause};
use crate::model::{Finding, Kind, Role};

pub fn missing(history: &ClientHistory) -> Option<Finding> {
    let keyless = *history.creates.iter().find(|create| create.creation.key.is_none())?;
    let (name, resource) = (&keyless.creation.key_name, &keyless.creation.resource);
    let mut headers = keyless.exchange.request.headers.iter().map(|(header, _)| header);
    let header = headers.find(|header| header.contains("idempoten") && !header.eq_ignore_ascii_case(name));
    let mut earlier = history.creates.iter().filter(|create| create.number < keyless.number);
    let keyed = earlier.rfind(|create| create.creation.resource == *resource).copied();
    let (instead, cause) = match (header, keyed) {
        (Some(header), _) => (format!(", only the header {header}"), causes::KEY_IN_HEADER),
        (None, Some(_)) => (", although the one before it has".to_owned(), causes::KEY_DROPPED),
        (None, None) => (String::new(), causes::NO_KEY),
    };
    let actual = format!("request {}, which creates the {resource}, has no {name}{instead}", keyless.number);
    let shown_by: Vec<_> = keyed.into_iter().chain([keyless]).collect();
    Some(with_cause(
        finding(KEY, Kind::MissingKey, format!("{name} in every create"), actual, &shown_by),
        cause,
    ))
}

pub fn changed_on_retry(history: &ClientHistory) -> Option<Finding> {
    let (record, retry) =
        history.records.iter().find_map(|it| Some((it, retry_under_other_key(history, it)?)))?;
    let failures: Vec<_> = unanswered(record).filter(|attempt| retry.follows(attempt)).collect();
    let failed = *failures.last()?;
    let creation = failed.creation;
    let (keys, intended) = (history.on_route_of(creation).count(), history.intended(creation));
    let sign = match retry.shared_input(&failed) {
        Some(input) => format!("both requests use {input}, which can be used only once"),
        None if keys > intended => format!("the client used {keys} keys instead of {intended}"),
        None => "that key is an earlier record's".to_owned(),
    };
    let actual = format!(
        "request {} ({}) was followed by request {} with another {}; {sign}",
        failed.number,
        failed.exchange.label(),
        retry.number,
        creation.key_name,
    );
    let cause = if history.is_before_restart(&failed) && !history.is_before_restart(&retry) {
        causes::KEY_NOT_STORED
    } else if history.conduct.has_outage() && failures.len() > 1 {
        causes::JOB_STARTS_AGAIN
    } else {
        causes::KEY_MADE_IN_RETRY
    };
    let expected = format!("a retry of the {} repeats its {}", creation.resource, creation.key_name);
    Some(with_cause(
        finding(STABLE, Kind::ChangedKey, expected, actual, &[failures[0], failed, retry]),
        cause,
    ))
}

/// A payment that was made, and then made again because it could not be read.
pub fn changed_after_failed_read(history: &ClientHistory) -> Option<Finding> {
    let (record, read) = history.failed_read()?;
    let made = record.confirmation()?;
    // A payment that the server will not make may be replaced.
    if history.conduct.requests.iter().any(|request| request.void) {
        return None;
    }
    let keys = history.payments().filter(|payment| !payment.is_refused()).count();
    let mut later = history.payments().map(KeyedRecord::first).filter(|first| first.number > read);
    let again = later.clone().find(|first| first.shared_input(&made).is_some());
    let again = again.or(later.next().filter(|_| keys > history.intended(made.creation)))?;
    let (resource, key_name) = (&made.creation.resource, &made.creation.key_name);
    let actual = format!(
        "request {} made the {resource}, and its read in request {read} got 503; the client then sent it again \
         with another {key_name}",
        made.number
    );
    let expected = format!("a {resource} that cannot be read keeps its {key_name}");
    let mut finding = finding(STABLE, Kind::ChangedKey, expected, actual, &[made, again]);
    finding.exchanges.insert(1, read);
    Some(with_cause(finding, causes::READ_STARTS_AGAIN))
}

/// The attempts whose outcome the client did not learn.
fn unanswered<'a>(record: &KeyedRecord<'a>) -> impl Iterator<Item = Create<'a>> {
    record.attempts.iter().copied().filter(|attempt| !attempt.is_confirmed() && !attempt.is_refused())
}

/// The request with another key that took the place of an attempt whose outcome the client did not learn.
fn retry_under_other_key<'a>(history: &ClientHistory<'a>, record: &KeyedRecord<'a>) -> Option<Create<'a>> {
    if record.is_refused() {
        return None;
    }
    let failed = unanswered(record).next()?;
    let others = history.on_route_of(failed.creation).filter(|other| other.key != record.key);
    let new_keys: Vec<_> =
        others.clone().map(KeyedRecord::first).filter(|first| first.follows(&failed)).collect();
    let has_its_input =
        |first: &&Create| unanswered(record).any(|attempt| first.shared_input(&attempt).is_some());
    let intended = history.intended(failed.creation);

    if let Some(confirmation) = record.confirmation() {
        // The client came back to this key in the end, but may have tried another first.
        let keys = 1 + others.filter(|other| !other.is_refused()).count();
        let mut between =
            new_keys.iter().filter(|first| keys > intended && first.number < confirmation.number);
        return between.clone().find(has_its_input).or(between.next_back()).copied();
    }
    if let Some(retry) = new_keys.iter().find(has_its_input) {
        return Some(*retry);
    }
    // A key that the server refused before this one appeared was replaced with good reason.
    let is_replaced = |other: &&KeyedRecord| other.is_refused() && other.last().number < failed.number;
    let keys = 1 + others.clone().filter(|other| !is_replaced(other)).count();
    if keys > intended && !new_keys.is_empty() {
        return Some(new_keys[0]);
    }
    // The client sent a finished record's key in place of this one, and took that answer for a success.
    if !history.succeeded() || history.conduct.restarted_after.is_some() || history.was_found(record) {
        return None;
    }
    let mut finished = others.filter(|other| other.confirmation().is_some_and(|it| failed.follows(&it)));
    finished.find_map(|other| other.attempts.iter().copied().find(|attempt| attempt.follows(&record.last())))
}

pub fn shared(history: &ClientHistory) -> Option<Finding> {
    let (one, other) = across_routes(history).or_else(|| on_one_route(history))?;
    let whom = if one.creation.resource == other.creation.resource {
        format!("two creates of the {}, which the server takes for one", one.creation.resource)
    } else {
        format!("the {} and the {}", one.creation.resource, other.creation.resource)
    };
    let actual = format!("{} is the key of {whom}", one.creation.key.as_deref().unwrap_or_default());
    let expected = format!("a different {} for each record", one.creation.key_name);
    Some(with_cause(finding(UNIQUE, Kind::ReusedKey, expected, actual, &[one, other]), causes::KEY_SHARED))
}

fn across_routes<'a>(history: &ClientHistory<'a>) -> Option<(Create<'a>, Create<'a>)> {
    history.records.iter().enumerate().find_map(|(place, one)| {
        // A client may fall back from a route that refused it, or retry a party on the deprecated one.
        let is_fallback = |other: &KeyedRecord| {
            let roles = [one.creation().role, other.creation().role];
            one.confirmation().is_none() && roles.contains(&Role::AnyParty) && !roles.contains(&Role::Payment)
        };
        let other =
            history.records[place + 1..].iter().find(|other| other.key == one.key && !is_fallback(other))?;
        Some((one.first(), other.first()))
    })
}

/// Too few keys, and one that was sent again for another record after it was confirmed.
fn on_one_route<'a>(history: &ClientHistory<'a>) -> Option<(Create<'a>, Create<'a>)> {
    history.records.iter().find_map(|record| {
        let first = record.confirmation()?;
        if history.on_route_of(first.creation).count() >= history.intended(first.creation) {
            return None;
        }
        let has_other_body = |later: &Create| later.exchange.request.body != first.exchange.request.body;
        let Some(second) = record.confirmations().nth(1) else {
            // A server that compares payloads refuses the second record.
            let is_refused_record =
                |later: &&Create| later.follows(&first) && later.is_refused() && has_other_body(later);
            let refused = record.attempts.iter().find(is_refused_record)?;
            return (!history.may_have_started_over()).then_some((first, *refused));
        };
        let means_another = match first.creation.role {
            Role::Payment if history.succeeded() => true,
            _ if history.may_have_started_over() => false,
            // It gave up, perhaps on noticing. Having read the first, it was not merely retrying that.
            Role::Payment => {
                history.was_read(record)
                    && first.shared_input(&second).is_none()
                    && history.trouble(0).is_none()
            }
            Role::Party | Role::AnyParty => has_other_body(&second),
        };
        means_another.then_some((first, second))
    })
}
