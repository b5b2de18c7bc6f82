//! Whether a scenario without a breach has shown anything, and what in it is worth a note.

use super::records::{Intent, Try};
use super::{KEY, STABLE, SUCCESS, Scene, UNIQUE, checked, finding};
use crate::model::{Disturbance, Ending, Fate, Finding, Role, Verdict};

/// The clauses that the scenario shows to hold, or why it shows none.
pub fn weigh(scene: &Scene) -> Result<Vec<String>, (Verdict, String)> {
    let conduct = scene.conduct;
    let doubt = |why: String| Err((Verdict::Inconclusive, scene.with_output(why)));
    if let Some(why) = scene.history.stopped.clone().or_else(|| broken_server(scene)) {
        return Err((Verdict::Inconclusive, why));
    }
    let disturbed = scene.intents.iter().find(|intent| intent.tries.iter().any(Try::is_disturbed));
    let is_retried = |intent: &Intent| intent.tries.iter().skip_while(|one| !one.is_disturbed()).count() > 1;
    let how = match &conduct.ending {
        Ending::Succeeded => "reported success",
        Ending::Failed { how } | Ending::Killed { how } => how,
        Ending::NotStarted => "was not started",
    };
    if scene.history.exchanges.is_empty() {
        return doubt(format!(
            "nothing reached the proxy, and the client {how}; it must send its requests to RETRYSAFE_BASE_URL"
        ));
    }
    // A client may look a payment up, in the list for example, and retry only if it is not there.
    let is_found = |intent: &Intent| intent.is_left_open() && scene.was_read(intent);
    if let Some(intent) = disturbed.filter(|intent| !is_retried(intent) && !is_found(intent)) {
        let resource = &intent.made().resource;
        // Some clients take a 503 for an outage and stop, which is safe. The 502 and the 504 show their retries.
        if conduct.disturbance == Some(Disturbance::Unavailable) {
            return Err((Verdict::Skipped, "the client does not retry after a 503".to_owned()));
        }
        return doubt(format!(
            "the client never retried the {resource}, so it has not shown {STABLE}; it {how}"
        ));
    }
    // To give up after two failures in a row is lawful, and the one retry has shown its key.
    if conduct.disturbance == Some(Disturbance::AnswerLostTwice)
        && matches!(conduct.ending, Ending::Failed { .. })
        && disturbed.is_some_and(|intent| intent.is_left_open() && intent.last().is_disturbed())
    {
        return Ok(vec![STABLE.to_owned(), KEY.to_owned()]);
    }
    let paid = scene.payments().filter(|intent| intent.confirmation().is_some() || is_found(intent)).count();
    let has_ids = scene.tries.iter().all(|one| !one.is_confirmed() || one.exchange.seen.id.is_some());
    if !scene.succeeded() || paid != conduct.transfers || !has_ids {
        let trouble = scene.trouble(0).map(|trouble| format!("; {trouble}")).unwrap_or_default();
        let transfers = conduct.transfers;
        return doubt(format!(
            "the client made {paid} transfers where RETRYSAFE_TRANSFERS is {transfers}, and {how}{trouble}"
        ));
    }
    if conduct.disturbance.is_some() && disturbed.is_none() {
        let why = format!("the client created no {}, so there was nothing to disturb", conduct.aim);
        return match conduct.aim_is_given {
            true => Err((Verdict::Skipped, format!("{why}: it used the given one"))),
            false => Err((Verdict::Inconclusive, why)),
        };
    }
    let is_shown = |clause: &String| match clause.as_str() {
        STABLE => disturbed.is_some_and(is_retried),
        SUCCESS => disturbed.is_some_and(|intent| intent.confirmation().is_some()),
        _ => true,
    };
    Ok(checked(conduct).into_iter().filter(is_shown).collect())
}

/// A server that does not recognise a retry never gives the answer that the client is to be tried with.
fn broken_server(scene: &Scene) -> Option<String> {
    scene.intents.iter().find_map(|intent| {
        let first = intent.tries.iter().find(|one| one.exchange.succeeded())?;
        let is_wrong = |one: &&Try| match one.exchange.succeeded() {
            true => one.deed.new || one.exchange.seen.id != first.exchange.seen.id,
            false => intent.confirmation().is_none() && one.exchange.status().is_some(),
        };
        let wrong = intent.tries.iter().filter(|one| one.follows(first)).find(is_wrong)?;
        let what = match wrong.exchange.succeeded() && wrong.exchange.seen.id != first.exchange.seen.id {
            true => "another id".to_owned(),
            false => wrong.status().to_string(),
        };
        Some(format!(
            "the server answered the retry of a {} with {what}, so the client cannot be judged on it; \
             `retrysafe run` checks the server",
            first.made.resource
        ))
    })
}

pub fn notes(scene: &Scene) -> Vec<Finding> {
    let deprecated = scene.tries.iter().find(|one| one.made.role == Role::AnyParty).map(|one| {
        let actual = format!("exchange {} uses the deprecated {} route", one.number, one.made.resource);
        finding(KEY, "each party is made on its own route", actual, "", &[one.number])
    });
    let outwaited = scene.tries.iter().find(|one| one.deed.fate == Fate::Outwaited).map(|one| {
        let actual = "the client was still waiting when the proxy hung up, so what it does on its own timeout \
                      was not seen; give it a timeout, or raise --hold above that";
        finding(STABLE, "the client times out on a held answer", actual.to_owned(), "", &[one.number])
    });
    let known =
        scene.payments().find(|intent| intent.tries.iter().all(|one| one.deed.replayed)).map(|intent| {
            let actual = format!(
                "the server knew the key of exchange {} from before this scenario, and paid nothing; \
             that is right only if the client meant the same transfer",
                intent.first().number
            );
            finding(
                UNIQUE,
                "a new transfer has a key that no earlier start used",
                actual,
                "",
                &[intent.first().number],
            )
        });
    let resent = scene.payments().find_map(|intent| {
        let confirmation = intent.confirmation()?;
        let again = intent.tries.iter().find(|one| one.follows(&confirmation) && scene.succeeded())?;
        let actual = format!(
            "exchange {} repeats one that was already answered {}",
            again.number,
            confirmation.status()
        );
        Some(finding(SUCCESS, "no retry after a success", actual, "", &[confirmation.number, again.number]))
    });
    let is_complete = scene.payments().count() == scene.conduct.transfers;
    [deprecated, outwaited, known, resent.filter(|_| is_complete)].into_iter().flatten().collect()
}
