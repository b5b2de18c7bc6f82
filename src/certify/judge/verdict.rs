//! What a scenario without a breach has shown.

use super::history::{ClientHistory, KeyedRecord, method_and_path};
use super::{KEY, POLL, STABLE, SUCCESS, checked};
use crate::model::{Ending, Operation};

pub enum Shown {
    Clauses(Vec<String>),
    /// The client gave up at the first failure, which is allowed and shows nothing of its key.
    NoRetry(String),
    NothingToDisturb(String),
    TooLittle(String),
}

pub fn weigh(history: &ClientHistory) -> Shown {
    let conduct = history.conduct;
    if let Some(why) = history.stopped.cloned().or_else(|| failed_replay(history)) {
        return Shown::TooLittle(why);
    }
    let disturbed = history.records.iter().find(|record| record.is_disturbed());
    if let Some(record) = disturbed.filter(|record| has_given_up(history, record)) {
        if record.was_retried() {
            return Shown::Clauses(vec![STABLE.to_owned(), KEY.to_owned()]);
        }
        return Shown::NoRetry("the client gave up without a retry, which is allowed".to_owned());
    }
    let has_failed_read = history.failed_read().is_some();
    if has_failed_read && matches!(conduct.ending, Ending::Failed { .. }) && history.trouble(0).is_none() {
        return Shown::Clauses(vec![KEY.to_owned()]);
    }
    if let Some(why) = unfinished(history) {
        return Shown::TooLittle(history.with_output(why));
    }
    if conduct.disturbance.is_some() && disturbed.is_none() && !has_failed_read {
        let why = format!("the client created no {}, so its retry could not be tested", conduct.aim);
        if conduct.aim_is_given {
            return Shown::NothingToDisturb(format!("{why}: it used the given one"));
        }
        return Shown::TooLittle(why);
    }
    let is_shown = |clause: &String| match clause.as_str() {
        STABLE => disturbed.is_some_and(KeyedRecord::was_retried),
        // A server that does not deduplicate never gives the answer that this clause is about.
        SUCCESS => disturbed.is_some_and(KeyedRecord::was_confirmed_by_replay),
        _ => true,
    };
    Shown::Clauses(checked(conduct).into_iter().filter(is_shown).collect())
}

/// Whether the client ended with a failure because of the disturbance. After a crash it has promised to finish.
fn has_given_up(history: &ClientHistory, disturbed: &KeyedRecord) -> bool {
    let has_failed = matches!(history.conduct.ending, Ending::Failed { .. });
    let last = disturbed.last();
    let stopped_at_failure = disturbed.is_in_doubt()
        && (last.is_disturbed() || last.request.in_progress || history.was_found(disturbed));
    let may_be_out_of_time = history.conduct.has_outage() && history.trouble(0).is_none();
    has_failed && !history.conduct.has_crash() && (stopped_at_failure || may_be_out_of_time)
}

/// Why the client cannot be said to have done its work.
fn unfinished(history: &ClientHistory) -> Option<String> {
    let conduct = history.conduct;
    let how = match &conduct.ending {
        Ending::Succeeded => "reported success",
        Ending::Failed { how } | Ending::Killed { how } => how,
        Ending::NotStarted => "was not started",
    };
    if history.exchanges.is_empty() {
        return Some(format!(
            "nothing reached the proxy, and the client {how}; it must send its requests to RETRYSAFE_BASE_URL"
        ));
    }
    let is_made = |record: &&KeyedRecord| {
        record.confirmation().is_some() || history.was_found(record) || record.last().request.in_progress
    };
    let made = history.payments().filter(is_made).count();
    // Without an id, a read of the payment cannot be recognised.
    let lacks_id =
        |record: &KeyedRecord| record.attempts.iter().all(|attempt| attempt.exchange.seen.id.is_none());
    let is_unreadable = conduct.asks_for(POLL) && history.payments().filter(is_made).any(lacks_id);
    if history.succeeded() && made == conduct.transfers && !is_unreadable {
        return None;
    }
    let restart = if conduct.restarted_after.is_some() { " after its restart" } else { "" };
    let cause = history.trouble(0).or_else(|| unknown_write(history));
    Some(format!(
        "the client made {made} transfers where RETRYSAFE_TRANSFERS is {}, and {how}{restart}{}",
        conduct.transfers,
        cause.map(|cause| format!("; {cause}")).unwrap_or_default()
    ))
}

/// Where a client that made no create at all may have sent its payments.
fn unknown_write(history: &ClientHistory) -> Option<String> {
    let writes = history.requests().filter(|(_, exchange, request)| {
        history.creates.is_empty()
            && exchange.request.method != "GET"
            && request.operation == Operation::Other
    });
    let (_, exchange, _) = writes.last()?;
    Some(format!("its last write, {}, is not the suite's create of a payment", method_and_path(exchange)))
}

/// A server that answers a retry with an error never gives the success that the client is to be tried with.
fn failed_replay(history: &ClientHistory) -> Option<String> {
    history
        .records
        .iter()
        .filter(|record| record.confirmation().is_none() && !history.was_found(record))
        .find_map(|record| {
            let first = record.attempts.iter().find(|attempt| attempt.took_effect())?;
            let mut retries = record.attempts.iter().filter(|it| it.follows(first) && !it.is_disturbed());
            let failed = retries
                .find(|it| it.exchange.status().is_some() && !it.took_effect() && !it.request.in_progress)?;
            Some(format!(
                "the server answered the retry of the {} with {}, so the client cannot be judged on it; \
             `retrysafe run` checks the server",
                first.creation.resource,
                failed.status()
            ))
        })
}
