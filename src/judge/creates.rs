//! One record for each key: the first success makes it, and every later one returns it.

use super::expect::Meaning;
use super::intents::{Intent, Intents, Try};
use super::{Case, Difference, causes, refusals, state};
use crate::model::{Body, Key, Kind, Topic};

pub fn judge(case: &mut Case, intents: &Intents) {
    let ids_tell = ids_tell(case, intents);
    for intent in intents.values() {
        for this in &intent.tries {
            match (this.meaning, intent.original_before(this)) {
                (Meaning::Unheard, None) if this.number == intent.last().number => {
                    refusals::lasting_error(case, this)
                }
                (Meaning::Unheard, _) => {}
                _ if lacks_required_key(case, this) => missing_key(case, this),
                (Meaning::InFlight | Meaning::MayRefuse | Meaning::Refused, _) => {
                    refusals::judge(case, intent, this)
                }
                (_, None) => first(case, intents, intent, this),
                (_, Some(original)) => duplicate(case, intent, &original, this, ids_tell),
            }
        }
    }
}

/// Whether equal ids show that no second record was made. An id that we supplied, or that never varies, does not.
fn ids_tell(case: &Case, intents: &Intents) -> bool {
    if !case.terms.is_any_api() {
        return true;
    }
    let plain = intents.values().filter(|intent| intent.first().attempt.call.key == Key::Fresh);
    let originals: Vec<_> = plain.filter_map(|intent| intent.original).collect();
    let is_supplied = |one: &Try| {
        one.id()
            .is_some_and(|id| one.attempt.key.as_deref() == Some(id) || one.exchange.request.has_in_path(id))
    };
    let ids: Vec<_> = originals.iter().filter_map(Try::id).collect();
    let repeats = ids.iter().enumerate().any(|(index, id)| ids[..index].contains(id));
    !ids.is_empty() && !repeats && !originals.iter().any(is_supplied)
}

/// The topic that a create which should make a record falls under.
pub fn topic_of_first(case: &Case, intent: &Intent, this: &Try) -> Topic {
    let call = this.attempt.call;
    match case.terms.focus() {
        Some(focus @ (Topic::Header | Topic::Read)) if !call.control => focus,
        _ if case.terms.clauses.contains_key(&Topic::Fresh) => Topic::Fresh,
        Some(Topic::Tenant) if !call.control => Topic::Tenant,
        _ if matches!(call.key, Key::SameAs(_)) => Topic::Tenant,
        _ if call.key == Key::Absent => Topic::Keyless,
        _ if intent.was_cut() => Topic::Lost,
        _ if intent.first().exchange.burst.is_some() => Topic::Concurrent,
        _ => Topic::New,
    }
}

/// The topic that a create which should return an existing record falls under.
pub fn topic_of_duplicate(case: &Case, intent: &Intent, this: &Try) -> Topic {
    match case.terms.focus() {
        Some(focus @ (Topic::Header | Topic::Tenant | Topic::Concurrent)) => focus,
        _ if this.exchange.burst.is_some() => Topic::Concurrent,
        _ if intent.was_cut() => Topic::Lost,
        _ => Topic::Replay,
    }
}

pub fn statuses(list: &[u16]) -> String {
    if list.is_empty() {
        return "a 2xx".to_owned();
    }
    list.iter().map(u16::to_string).collect::<Vec<_>>().join(" or ")
}

pub fn expected_new(case: &Case) -> String {
    format!("{} and a new id", statuses(&case.terms.status.created))
}

pub fn expected_replay(case: &Case, original: &Try) -> String {
    let id = original.id().map(|id| format!(" with id {id}")).unwrap_or_default();
    format!(
        "{}{id}, the record that request {} created",
        statuses(&case.terms.status.replayed),
        original.number
    )
}

fn first(case: &mut Case, intents: &Intents, intent: &Intent, this: &Try) {
    let (terms, topic) = (case.terms, topic_of_first(case, intent, this));
    let (call, status) = (this.attempt.call, this.status());
    let earlier =
        intents.values().filter_map(|other| other.original).filter(|other| other.number < this.number);
    let is_first_word = terms.status.is_created(status) && !terms.status.already_made.contains(&status);
    let is_replay_word = terms.status.is_replayed(status) || this.meaning == Meaning::NamesRecord;

    if this.id().is_none() && !terms.is_any_api() && !terms.status.already_made.contains(&status) {
        case.doubt(format!("the suite's `id` path finds nothing in the answer to a create ({status})"));
    } else if let Some(owner) = earlier.clone().find(|other| this.id().is_some() && other.id() == this.id()) {
        merged(case, intents, &owner, this, topic);
    } else if !is_first_word && !(is_replay_word && (intent.was_in_doubt(this) || call.key.is_open())) {
        let difference = Difference::new(Kind::WrongStatus, expected_new(case), this.told(), [this.number]);
        case.breach(topic, difference.likely(causes::STATUS_IS_THE_SAME));
    } else if let Body::SpentBy(_) = call.body {
        let expected = "a refusal of an input that is already used";
        case.note(topic, Difference::new(Kind::ReusedInput, expected, this.told(), [this.number]));
    }
    refusals::turned_into_success(case, intent, this);
    for other in earlier.filter(|other| other.attempt.call.tenant != call.tenant) {
        leak(case, intent, this, &other);
    }
}

/// `this` must show no value that only `other`, of another tenant, sent.
fn leak(case: &mut Case, intent: &Intent, this: &Try, other: &Try) {
    // A changed body notes only what it changed, so the first is needed to know the rest.
    if intent.tries.iter().all(|one| one.attempt.payload != 0) {
        return;
    }
    // Any copy in a burst, and any try whose answer was lost, may have made the record.
    let own = Vec::from_iter(intent.tries.iter().map(|one| &one.attempt.sent));
    let taken = state::taken_from(&this.exchange.seen.state, &other.attempt.sent, &own);
    if let Some((field, value)) = taken {
        let actual =
            format!("{field} is {value} in request {}, which only the other tenant sent", this.number);
        let expected = "nothing of another tenant's record";
        let difference = Difference::new(Kind::TenantLeak, expected, actual, [other.number, this.number]);
        case.breach(Topic::Tenant, difference.likely(causes::merged(case.terms, this)));
    }
}

/// `this` should have made a record, and was given the id of `owner`'s.
fn merged(case: &mut Case, intents: &Intents, owner: &Try, this: &Try, topic: Topic) {
    let call = this.attempt.call;
    let actual = format!("{}, the record that request {} created", this.told(), owner.number);
    let difference =
        Difference::new(Kind::MergedRecords, expected_new(case), actual, [owner.number, this.number])
            .likely(causes::merged(case.terms, this));
    let ids_vary = intents.values().any(|other| other.id().is_some_and(|id| Some(id) != this.id()));
    match call.key {
        // Then the answers say nothing of keys, and the count must.
        _ if case.terms.is_any_api() && !ids_vary => case.needs_count = true,
        _ if call.body == Body::OtherOperation => {
            case.breach(Topic::Replay, Difference { kind: Kind::MissingEffect, ..difference })
        }
        Key::FirstDiffers(_) | Key::LastDiffers(_) | Key::Transposed(_) => {
            case.breach(Topic::New, difference)
        }
        key if key.is_open() => case.note(topic, difference),
        _ => case.breach(topic, difference),
    }
}

fn duplicate(case: &mut Case, intent: &Intent, original: &Try, this: &Try, ids_tell: bool) {
    let (terms, topic) = (case.terms, topic_of_duplicate(case, intent, this));
    let (body, status) = (this.attempt.call.body, this.status());
    let expected = expected_replay(case, original);
    let differs = |kind| Difference::new(kind, &expected, this.told(), [original.number, this.number]);
    let is_second_record = this.id().zip(original.id()).is_some_and(|(id, first_id)| id != first_id);
    refusals::turned_into_success(case, intent, this);

    if body == Body::SiblingRoute || terms.checks.is_empty() {
        if this.id() != original.id() {
            case.note(Topic::Replay, differs(Kind::SecondRecord));
        }
    } else if is_second_record {
        let is_scope = body == Body::OtherParties
            && !this.overlaps(original)
            && !causes::missed_before(intent, original, this);
        let difference = differs(Kind::SecondRecord).likely(causes::missed(terms, intent, original, this));
        case.breach(if is_scope { Topic::Tenant } else { topic }, difference);
    } else if this.meaning == Meaning::NamesRecord {
        case.note(Topic::Replay, differs(Kind::Refused).likely(causes::KNOWN_KEY_REDIRECTED));
    } else if terms.status.already_made.contains(&status)
        || (terms.status.states(status) && !this.exchange.succeeded())
    {
        // The status says all that such an answer has to say.
    } else if original.id().is_none() && this.id().is_none() && !terms.is_any_api() {
        // That the suite finds no id in any answer is a doubt already.
    } else if this.id().is_none() && !terms.is_any_api() {
        let cause = causes::RECORD_NOT_RETURNED;
        case.breach(topic, differs(Kind::EmptyAnswer).likely(cause));
    } else if !terms.status.is_replayed(status) {
        case.breach(topic, differs(Kind::WrongStatus).likely(causes::STATUS_IS_THE_SAME));
    } else {
        case.needs_count |=
            !(ids_tell && this.id().is_some() && original.id().is_some()) && status == original.status();
        same_result(case, topic, original, this);
    }
}

/// Judges what a recognised duplicate shows, beside its id.
fn same_result(case: &mut Case, topic: Topic, original: &Try, this: &Try) {
    let (terms, status) = (case.terms, this.status());
    let is_other_payload = this.situation.is_other_payload;
    let cause = if is_other_payload { causes::BODY_IS_APPLIED } else { causes::RETRY_WRITES };
    let pair = [(original.number, original.exchange), (this.number, this.exchange)];
    case.compare(topic, cause, pair);

    let numbers = [original.number, this.number];
    if let Some(difference) = state::echo_changed(original, this) {
        let difference = difference.likely(causes::BODY_IS_APPLIED);
        if terms.key_in_path { case.note(topic, difference) } else { case.breach(topic, difference) }
    } else if is_other_payload && terms.status.compares_payloads() {
        if !terms.status.changed.contains(&status) {
            let expected =
                format!("{} for a known key with a different body", statuses(&terms.status.changed));
            case.note(Topic::Replay, Difference::new(Kind::WrongStatus, expected, this.told(), numbers));
        }
    } else if terms.status.same_on_replay
        && status != original.status()
        && !terms.status.replayed.contains(&status)
    {
        let expected = format!("the first answer's status, {}", original.status());
        case.note(Topic::Replay, Difference::new(Kind::WrongStatus, expected, this.told(), numbers));
    }
}

fn lacks_required_key(case: &Case, this: &Try) -> bool {
    this.attempt.call.key == Key::Absent && !case.terms.status.missing_key.is_empty() && !case.terms.once
}

fn missing_key(case: &mut Case, this: &Try) {
    let wanted = &case.terms.status.missing_key;
    if !wanted.contains(&this.status()) {
        case.note(
            Topic::Keyless,
            Difference::new(Kind::WrongStatus, statuses(wanted), this.told(), [this.number]),
        );
    }
}
