//! The clauses on what a client does around a payment: it takes a new quote, believes a success, and reads it.

use super::history::{ClientHistory, Create, KeyedRecord};
use super::{POLL, QUOTE, STABLE, SUCCESS, causes, finding, with_cause};
use crate::model::{Ending, Finding, Kind, Operation, Role};

/// Two confirmations can come from a hedged request. More mean that the client is not listening.
const MOST_CONFIRMATIONS: usize = 2;

fn success_as_failure(confirmation: &Create, actual: String, shown_by: &[Create]) -> Finding {
    let expected =
        format!("{} for the {} is taken as success", confirmation.status(), confirmation.creation.resource);
    finding(SUCCESS, Kind::SuccessAsFailure, expected, actual, shown_by)
}

/// A client that must read its payments shows by the read that it believed the answer.
fn is_unread_payment(history: &ClientHistory, record: &KeyedRecord) -> bool {
    record.creation().role == Role::Payment && history.conduct.asks_for(POLL) && !history.was_read(record)
}

/// A confirmed record, made once more under a new key.
pub fn made_again<'a>(history: &ClientHistory<'a>) -> Option<Finding> {
    let second_create = |record: &KeyedRecord<'a>| {
        let confirmation = record.confirmation()?;
        let (is_replay, is_unread) = (record.was_confirmed_by_replay(), is_unread_payment(history, record));
        let on_route = history.on_route_of(confirmation.creation);
        let keys = on_route.clone().filter(|other| !other.is_refused()).count();
        let has_surplus = keys > history.intended(confirmation.creation);
        let mut later = on_route.map(KeyedRecord::first).filter(|first| first.follows(&confirmation));
        let again = match later.clone().find(|first| first.shared_input(&confirmation).is_some()) {
            Some(with_same_input) if is_replay && is_unread => with_same_input,
            _ if has_surplus && (is_replay || is_unread) => later.next()?,
            _ => return None,
        };
        Some((is_replay, confirmation, again))
    };
    let found = history.records.iter().filter_map(second_create);
    let (_, confirmation, again) = found.min_by_key(|(is_replay, ..)| !is_replay)?;
    let actual = format!(
        "after {} to request {}, the client created another {} with a new key in request {}",
        confirmation.status(),
        confirmation.number,
        again.creation.resource,
        again.number
    );
    if history.conduct.restarted_after.is_some() && !history.is_before_restart(&again) {
        let expected = format!("a resumed {} keeps its {}", again.creation.resource, again.creation.key_name);
        return Some(with_cause(
            finding(STABLE, Kind::ChangedKey, expected, actual, &[confirmation, again]),
            causes::FINISHED_WORK_REPEATED,
        ));
    }
    Some(with_cause(
        success_as_failure(&confirmation, actual, &[confirmation, again]),
        causes::SUCCESS_STARTS_AGAIN,
    ))
}

/// A client that reports failure, or never stops, with nothing but successes to explain it.
pub fn reported_as_failure(history: &ClientHistory) -> Option<Finding> {
    let (how, record) = match &history.conduct.ending {
        // After an outage or a restart a client may be past its deadline, or hand the work to a person.
        _ if history.may_have_started_over() => return None,
        Ending::Failed { how } => (how.as_str(), ignored_success(history)?),
        Ending::Killed { .. } => {
            let record = history.records.iter().find(|it| it.confirmations().count() > MOST_CONFIRMATIONS)?;
            ("kept sending the same key until it was stopped", record)
        }
        Ending::Succeeded | Ending::NotStarted => return None,
    };
    let confirmation = record.confirmation().filter(|it| history.trouble(it.number).is_none())?;
    let actual = format!(
        "request {} was answered {}, and the client {how}",
        confirmation.number,
        confirmation.status()
    );
    let finding =
        success_as_failure(&confirmation, history.with_output(actual), &[record.first(), confirmation]);
    Some(with_cause(finding, causes::SUCCESS_REPORTED_AS_FAILURE))
}

/// The record at whose confirmation a failing client stopped, if the history points to one.
fn ignored_success<'h, 'a>(history: &'h ClientHistory<'a>) -> Option<&'h KeyedRecord<'a>> {
    if history.records.iter().any(KeyedRecord::is_in_doubt) {
        return None;
    }
    let has_paid = history.payments().next().is_some();
    let replayed = history.records.iter().find(|record| {
        let has_gone_on = record.creation().role != Role::Payment && has_paid;
        record.is_disturbed() && record.was_confirmed_by_replay() && !has_gone_on
    });
    // A payment that was read was believed, so a failure after that is a crash of some other kind.
    replayed.or(history.payments().find(|it| it.confirmation().is_some() && is_unread_payment(history, it)))
}

pub fn unread(history: &ClientHistory) -> Option<Finding> {
    if !history.succeeded() {
        return None;
    }
    // A kill may have come between an answer and its read.
    let could_be_read = |it: &Create| it.exchange.seen.id.is_some() && !history.is_before_restart(it);
    let unread = history.payments().filter(|record| !history.was_read(record));
    let confirmation = unread.flat_map(KeyedRecord::confirmations).find(could_be_read)?;
    let (resource, status) = (&confirmation.creation.resource, confirmation.status());
    let expected = format!("a read of the {resource} or its status after {status}");
    let actual =
        format!("request {} was answered {status}, and that {resource} was never read", confirmation.number);
    let reads_others = history.payments().any(|payment| history.was_read(payment));
    let cause = if confirmation.request.replayed && reads_others {
        causes::REPLAY_NOT_READ
    } else {
        causes::ACCEPTED_TAKEN_AS_PAID
    };
    Some(with_cause(finding(POLL, Kind::NotPolled, expected, actual, &[confirmation]), cause))
}

pub fn input_reused(history: &ClientHistory) -> Option<Finding> {
    let (actual, shown_by) = input_under_two_keys(history).or_else(|| input_from_earlier_start(history))?;
    Some(with_cause(
        finding(QUOTE, Kind::ReusedInput, "a new quote for each transfer", actual, &shown_by),
        causes::QUOTE_CACHED,
    ))
}

fn input_under_two_keys<'a>(history: &ClientHistory<'a>) -> Option<(String, Vec<Create<'a>>)> {
    history.creates.iter().find_map(|later| {
        let earlier = history.creates.iter().take_while(|create| create.number < later.number);
        // A request that was refused has used nothing up.
        let mut rivals = earlier
            .filter(|it| it.creation.key != later.creation.key && !(it.is_refused() && later.follows(it)));
        let (earlier, input) = rivals.find_map(|earlier| Some((earlier, earlier.shared_input(later)?)))?;
        let actual = format!(
            "requests {} and {} have different keys and both name {input}",
            earlier.number, later.number
        );
        Some((actual, vec![*earlier, *later]))
    })
}

fn input_from_earlier_start<'a>(history: &ClientHistory<'a>) -> Option<(String, Vec<Create<'a>>)> {
    // One answer may hold several offers, and only the first one's id is kept, so the count must decide.
    let asked =
        history.conduct.requests.iter().filter(|request| request.operation == Operation::Input).count();
    let needed = history.payments().filter(|record| !record.is_refused()).count().max(1);
    if asked >= needed {
        return None;
    }
    let was_issued = |input: &String| history.exchanges.iter().any(|it| it.seen.id.as_ref() == Some(input));
    // A payment that the cap kept back has not used its input.
    let mut sent =
        history.creates.iter().filter(|it| it.exchange.outcome.answer().is_some() || it.is_disturbed());
    sent.find_map(|create| {
        let input = create.creation.inputs.iter().find(|input| !was_issued(input))?;
        Some((
            format!("request {} names {input}, which was not asked for in this scenario", create.number),
            vec![*create],
        ))
    })
}
