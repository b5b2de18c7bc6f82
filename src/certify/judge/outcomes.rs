//! The clauses on what a client does around a payment: it takes a new quote, believes a success, and reads it.

use super::records::{Intent, Try};
use super::{POLL, QUOTE, SUCCESS, Scene, finding};
use crate::model::{Act, Ending, Finding, Role};

/// Two confirmations can come from a hedged request. More mean that the client is not listening.
const MOST_CONFIRMATIONS: usize = 2;

fn is_success(confirmation: &Try) -> String {
    format!("{} for a {} is taken as success", confirmation.status(), confirmation.made.resource)
}

/// A confirmed record, made once more under a new key.
pub fn made_again<'a>(scene: &Scene<'a>) -> Option<Finding> {
    let again = |intent: &Intent<'a>| {
        let confirmation = &intent.confirmation()?;
        let (made, replayed) = (confirmation.made, confirmation.deed.replayed);
        let is_unread = made.role == Role::Payment && !scene.was_read(intent);
        let is_surplus =
            scene.beside(made).filter(|other| !other.is_refused()).count() > scene.intended(made);
        let mut later = scene.beside(made).map(Intent::first).filter(|first| first.follows(confirmation));
        let same_input = later.clone().find(|first| first.shared_input(confirmation).is_some());
        let surplus = later.next().filter(|_| is_surplus && (replayed || is_unread));
        same_input.filter(|_| replayed && is_unread).or(surplus).map(|again| (*confirmation, again))
    };
    let (confirmation, again) =
        scene.intents.iter().filter_map(again).min_by_key(|(one, _)| !one.deed.replayed)?;
    let actual = format!(
        "after {} at exchange {}, the client created another {} with a new key at exchange {}",
        confirmation.status(),
        confirmation.number,
        again.made.resource,
        again.number
    );
    let advice = "a success is taken as a reason to start again, which makes the record twice; \
                  on any 2xx, keep the id in the answer and stop retrying";
    Some(finding(SUCCESS, is_success(&confirmation), actual, advice, &[confirmation.number, again.number]))
}

/// A client that reports failure, or never stops, with nothing but successes to explain it.
pub fn called_failure(scene: &Scene) -> Option<Finding> {
    let (how, intent) = match &scene.conduct.ending {
        Ending::Failed { how } => (how.clone(), disbelieved(scene)?),
        Ending::Killed { .. } => {
            let intent = scene.intents.iter().find(|it| it.confirmations().count() > MOST_CONFIRMATIONS)?;
            ("kept sending the same key until it was stopped".to_owned(), intent)
        }
        Ending::Succeeded | Ending::NotStarted => return None,
    };
    let confirmation = intent.confirmation().filter(|one| scene.trouble(one.number).is_none())?;
    let actual = format!(
        "exchange {} was answered {}, and the client {how}",
        confirmation.number,
        confirmation.status()
    );
    let advice = "a success is reported as a failure, which invites a second payment; \
                  treat every 2xx as success, since a retry is answered differently from a first attempt";
    let mut shown_by = vec![intent.first().number, confirmation.number];
    shown_by.dedup();
    Some(finding(SUCCESS, is_success(&confirmation), scene.with_output(actual), advice, &shown_by))
}

/// The confirmation at which a failing client stopped, if the history points to one.
fn disbelieved<'a>(scene: &Scene<'a>) -> Option<&'a Intent<'a>> {
    let has_paid = scene.payments().next().is_some();
    let replayed = scene.intents.iter().find(|intent| {
        intent.tries.iter().any(Try::is_disturbed)
            && intent.confirmation().is_some_and(|one| one.deed.replayed)
            && (intent.made().role == Role::Payment || !has_paid)
    });
    if scene.intents.iter().any(Intent::is_left_open) {
        return None;
    }
    // A payment that was read was believed, so a failure after that is a crash of some other kind.
    replayed.or(scene.payments().find(|intent| intent.confirmation().is_some() && !scene.was_read(intent)))
}

pub fn unread(scene: &Scene) -> Option<Finding> {
    let unread = scene.payments().filter(|intent| scene.succeeded() && !scene.was_read(intent));
    let confirmation = unread.filter_map(Intent::confirmation).find(|one| one.exchange.seen.id.is_some())?;
    let (resource, status) = (&confirmation.made.resource, confirmation.status());
    let actual =
        format!("exchange {} was answered {status}, and that {resource} was never read", confirmation.number);
    let advice = match confirmation.deed.replayed && scene.payments().any(|intent| scene.was_read(intent)) {
        true => "the status is read after a first answer but not after a replay; read it after both",
        false => "an accepted payment is taken as paid; read it, or its status, by the id in the answer",
    };
    Some(finding(
        POLL,
        format!("a read of the {resource} or its status after {status}"),
        actual,
        advice,
        &[confirmation.number],
    ))
}

pub fn input_reused(scene: &Scene) -> Option<Finding> {
    let expected = "a new quote for each transfer";
    let advice = "a quote is cached; ask for a new one before each transfer, and keep it only for that transfer's retries";
    let payments = || scene.tries.iter().filter(|one| one.made.role == Role::Payment);
    let reuse = payments().find_map(|later| {
        let earlier = payments().take_while(|one| one.number < later.number);
        // A request that was refused has used nothing up.
        let mut rivals =
            earlier.filter(|one| one.made.key != later.made.key && !(one.is_refused() && later.follows(one)));
        rivals.find_map(|earlier| Some((earlier, later, earlier.shared_input(later)?)))
    });
    if let Some((earlier, later, input)) = reuse {
        let actual = format!(
            "exchanges {} and {} have different keys and both name {input}",
            earlier.number, later.number
        );
        return Some(finding(QUOTE, expected, actual, advice, &[earlier.number, later.number]));
    }
    // One answer may hold several offers, and only the first one's id is kept, so the count must decide.
    let asked = scene.conduct.deeds.iter().filter(|deed| deed.act == Act::Input).count();
    let unrefused = scene.payments().filter(|intent| !intent.is_refused()).count();
    let is_issued =
        |input: &String| scene.history.exchanges.iter().any(|it| it.seen.id.as_ref() == Some(input));
    let (stale, input) = (payments().filter(|_| asked < unrefused.max(1)))
        .find_map(|one| Some((one, one.made.inputs.iter().find(|input| !is_issued(input))?)))?;
    let actual = format!("exchange {} names {input}, which was not asked for in this scenario", stale.number);
    Some(finding(QUOTE, expected, actual, advice, &[stale.number]))
}
