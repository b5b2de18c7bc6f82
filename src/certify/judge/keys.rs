//! The clauses on keys: every create has one, each record its own, and a retry the same.

use super::records::{Intent, Try};
use super::{KEY, STABLE, Scene, UNIQUE, finding};
use crate::model::{Ending, Finding, Role};

pub fn missing(scene: &Scene) -> Option<Finding> {
    let keyless = scene.tries.iter().find(|one| one.made.key.is_none())?;
    let (name, resource) = (&keyless.made.key_name, &keyless.made.resource);
    let header = keyless.exchange.request.headers.iter().find(|(header, _)| header.contains("idempoten"));
    let keyed = scene.tries.iter().rfind(|one| one.number < keyless.number && one.made.resource == *resource);
    let (instead, advice) = match (header, keyed) {
        (Some((header, _)), _) => (
            format!(", only the header {header}"),
            format!("the key is sent in a header that this API ignores; send it as {name}"),
        ),
        (None, Some(_)) => (
            ", although the one before it has".to_owned(),
            format!("a later create or a retry is built without the key; send {name} every time"),
        ),
        (None, None) => (
            String::new(),
            format!(
                "no key is sent, so any retry makes a second record; send a new UUID as {name}, and keep it for retries"
            ),
        ),
    };
    let actual = format!("the create of a {resource} at exchange {} has no {name}{instead}", keyless.number);
    let shown_by: Vec<_> = keyed.into_iter().chain([keyless]).map(|one| one.number).collect();
    Some(finding(KEY, format!("{name} in every create"), actual, &advice, &shown_by))
}

pub fn changed_on_retry(scene: &Scene) -> Option<Finding> {
    let (open, retry) = scene.intents.iter().find_map(|intent| retry_under_other_key(scene, intent))?;
    let made = open.made;
    let sign = match (retry.shared_input(&open), scene.beside(made).count(), scene.intended(made)) {
        (Some(_), _, _) => "it names the same quote".to_owned(),
        (None, keys, intended) if keys > intended => format!("that makes {keys} keys, and not {intended}"),
        (None, _, _) => "that key is an earlier record's".to_owned(),
    };
    let actual = format!(
        "exchange {} ({}) was followed by exchange {} with another {}; {sign}",
        open.number,
        open.exchange.label(),
        retry.number,
        made.key_name,
    );
    let advice = "the key is made inside the retry, so the server cannot tell that it is one; \
                  make the key once, before the first attempt, and send it again after every kind of failure";
    let expected = format!("the retry of a {} repeats its {}", made.resource, made.key_name);
    Some(finding(STABLE, expected, actual, advice, &[open.number, retry.number]))
}

/// A try whose outcome the client did not learn, and the request with another key that took its place.
fn retry_under_other_key<'a>(scene: &Scene<'a>, intent: &'a Intent<'a>) -> Option<(Try<'a>, Try<'a>)> {
    let is_open = |one: &&Try| !one.is_confirmed() && !one.is_refused();
    let open = *intent.tries.iter().rfind(is_open).filter(|_| !intent.is_refused())?;
    let others = scene.beside(open.made).filter(|other| other.key != intent.key);
    let new_keys = others.clone().map(Intent::first).filter(|first| first.follows(&open));
    let intended = scene.intended(open.made);

    if let Some(confirmation) = intent.confirmation() {
        // The client came back to this key in the end, but may have tried another first.
        let is_surplus = scene.beside(open.made).filter(|other| !other.is_refused()).count() > intended;
        let mut between = new_keys.filter(|first| first.number < confirmation.number);
        return between
            .find(|first| is_surplus && first.shared_input(&open).is_some())
            .map(|first| (open, first));
    }
    let same_input = new_keys.clone().find(|first| first.shared_input(&open).is_some());
    // A key that the server refused before this one appeared was replaced with good reason.
    let replaced = others.clone().filter(|other| other.is_refused() && other.last().number < open.number);
    let is_surplus = scene.beside(open.made).count() - replaced.count() > intended;
    let surplus = new_keys.clone().next().filter(|_| is_surplus);
    let settled_key = others.clone().find_map(|other| {
        let settled = other.confirmation().filter(|settled| open.follows(settled))?;
        other.tries.iter().copied().find(|one| one.follows(&open) && one.number > settled.number)
    });
    same_input.or(surplus).or(settled_key).map(|retry| (open, retry))
}

pub fn shared(scene: &Scene) -> Option<Finding> {
    let (one, other) = across_routes(scene).or_else(|| on_one_route(scene))?;
    let whom = match one.made.resource == other.made.resource {
        true => format!("two creates of a {}, of which the server made one", one.made.resource),
        false => format!("a {} and a {}", one.made.resource, other.made.resource),
    };
    let key = one.made.key.as_deref().unwrap_or_default();
    let advice = "one key serves several records, so the later ones are taken for retries and never made; \
                  make a new key for each record, and do not derive it from the amount, the parties or the time";
    let expected = format!("a different {} for each record", one.made.key_name);
    Some(finding(
        UNIQUE,
        expected,
        format!("{key} is the key of {whom}"),
        advice,
        &[one.number, other.number],
    ))
}

fn across_routes<'a>(scene: &Scene<'a>) -> Option<(Try<'a>, Try<'a>)> {
    scene.intents.iter().enumerate().find_map(|(place, one)| {
        // A client may fall back from a route that refused it, or retry a party on the deprecated one.
        let is_fallback = |other: &Intent| {
            let roles = [one.made().role, other.made().role];
            one.confirmation().is_none() && roles.contains(&Role::AnyParty) && !roles.contains(&Role::Payment)
        };
        let other =
            scene.intents[place + 1..].iter().find(|other| other.key == one.key && !is_fallback(other))?;
        Some((one.first(), other.first()))
    })
}

/// Too few keys, and one that was confirmed twice.
fn on_one_route<'a>(scene: &Scene<'a>) -> Option<(Try<'a>, Try<'a>)> {
    scene.intents.iter().find_map(|intent| {
        let mut confirmations = intent.confirmations();
        let (first, second) = confirmations.next().zip(confirmations.next())?;
        let is_short = scene.beside(first.made).count() < scene.intended(first.made);
        let means_another = match (first.made.role, &scene.conduct.ending) {
            (Role::Payment, Ending::Succeeded) => true,
            // It gave up, perhaps on noticing. Having read the first, it was not merely retrying that.
            (Role::Payment, _) => {
                scene.was_read(intent) && first.shared_input(&second).is_none() && scene.trouble(0).is_none()
            }
            _ => first.exchange.request.body != second.exchange.request.body,
        };
        (is_short && means_another).then_some((first, second))
    })
}
