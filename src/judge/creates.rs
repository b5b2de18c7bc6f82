//! One record for each key: the first success makes it, and every later one returns it.

use indexmap::IndexMap;

use super::{Case, Difference, refusals, state};
use crate::model::{Attempt, Body, Exchange, History, Key, Outcome, Tenant, Topic};

#[derive(Clone, Copy)]
pub struct Try<'a> {
    pub number: usize,
    pub exchange: &'a Exchange,
    pub attempt: &'a Attempt,
}

/// All attempts at one intended record.
pub struct Intent<'a> {
    pub tries: Vec<Try<'a>>,
    /// The success that made the record, or first told of it.
    pub original: Option<Try<'a>>,
}

impl<'a> Try<'a> {
    pub fn id(&self) -> Option<&'a str> {
        self.exchange.seen.id.as_deref().filter(|_| self.exchange.succeeded())
    }

    pub fn status(&self) -> u16 {
        self.exchange.status().unwrap_or_default()
    }

    /// "exchange 4 (with changed values) answered 422 ..."
    pub fn told(&self) -> String {
        let twists = self.attempt.call.twists().join(", ");
        let twists = if twists.is_empty() { twists } else { format!(" ({twists})") };
        let id = self.id().map(|id| format!(" with id {id}")).unwrap_or_default();
        format!("exchange {}{twists} answered {}{id}", self.number, self.exchange.outcome.summary())
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.exchange.burst.is_some() && self.exchange.burst == other.exchange.burst
    }
}

impl Intent<'_> {
    /// The attempts before or beside `this` that the server may have acted on unheard.
    pub fn unheard(&self, this: &Try) -> impl Iterator<Item = &Try<'_>> {
        let earlier =
            self.tries.iter().filter(move |other| other.number < this.number || other.overlaps(this));
        let unheard: Vec<_> = earlier.filter(|other| other.exchange.is_in_doubt() || is_cut(other)).collect();
        unheard.into_iter()
    }

    pub fn was_cut(&self) -> bool {
        self.tries.iter().any(is_cut)
    }
}

fn is_cut(attempt: &Try) -> bool {
    matches!(attempt.exchange.outcome, Outcome::Cut { .. })
}

/// The intended records, by number, in the order of their first attempts.
pub fn intents(history: &History) -> IndexMap<usize, Intent<'_>> {
    let mut intents: IndexMap<usize, Intent> = IndexMap::new();
    for (number, exchange, attempt) in history.creates() {
        let this = Try { number, exchange, attempt };
        let intent =
            intents.entry(attempt.call.record).or_insert(Intent { tries: Vec::new(), original: None });
        intent.tries.push(this);
        // Within a burst, the winner need not be the first that we sent. "Made" has the higher status.
        let wins = |original: Try| original.overlaps(&this) && this.status() > original.status();
        if this.id().is_some() && attempt.call.body != Body::SiblingRoute && intent.original.is_none_or(wins)
        {
            intent.original = Some(this);
        }
    }
    intents
}

pub fn judge(case: &mut Case) {
    let intents = intents(case.history);
    for intent in intents.values() {
        for this in intent.tries.iter().filter(|this| this.exchange.status().is_some()) {
            let original =
                intent.original.filter(|original| original.number < this.number || original.overlaps(this));
            match original {
                _ if this.attempt.call.key == Key::Absent && !case.terms.status.missing_key.is_empty() => {
                    missing_key(case, this)
                }
                Some(original) if original.number == this.number => first(case, intent, this, &intents),
                None if intent.original.is_some_and(|original| original.number == this.number) => {
                    first(case, intent, this, &intents)
                }
                Some(original) if is_open_duplicate(case, this) => open_duplicate(case, &original, this),
                _ if !this.exchange.succeeded() => refusals::judge(case, intent, original, this),
                Some(original) => duplicate(case, intent, &original, this),
                None => case.doubts.push(format!(
                    "the suite's `id` path finds nothing in the answer to a create ({})",
                    this.status()
                )),
            }
        }
    }
}

/// The topic that a create which should make a record falls under.
pub fn topic_of_first(case: &Case, intent: &Intent, this: &Try) -> Topic {
    match case.focus() {
        Some(focus @ (Topic::Header | Topic::Read)) if !this.attempt.call.control => focus,
        _ if case.terms.clauses.contains_key(&Topic::Fresh) => Topic::Fresh,
        _ if this.attempt.call.tenant == Tenant::Other => Topic::Tenant,
        _ if matches!(this.attempt.call.key, Key::SameAs(_)) => Topic::Tenant,
        _ if this.attempt.call.key == Key::Absent => Topic::Keyless,
        _ if intent.was_cut() => Topic::Lost,
        _ if intent.tries[0].exchange.burst.is_some() => Topic::Concurrent,
        _ => Topic::New,
    }
}

/// The topic that a create which should return an existing record falls under.
pub fn topic_of_duplicate(case: &Case, intent: &Intent, this: &Try) -> Topic {
    match case.focus() {
        Some(focus @ (Topic::Header | Topic::Tenant | Topic::Concurrent)) => focus,
        _ if this.exchange.burst.is_some() => Topic::Concurrent,
        _ if intent.was_cut() => Topic::Lost,
        _ => Topic::Replay,
    }
}

pub fn statuses(list: &[u16]) -> String {
    if list.is_empty() {
        "a 2xx".to_owned()
    } else {
        list.iter().map(u16::to_string).collect::<Vec<_>>().join(" or ")
    }
}

fn first(case: &mut Case, intent: &Intent, this: &Try, intents: &IndexMap<usize, Intent>) {
    let (call, status, topic) = (this.attempt.call, &case.terms.status, topic_of_first(case, intent, this));
    let earlier =
        || intents.values().filter_map(|other| other.original).filter(|other| other.number < this.number);
    let expected = || format!("{} and a new id", statuses(&status.created));

    if let Some(owner) = earlier().find(|other| other.id() == this.id()) {
        let actual = format!("{}, which exchange {} had made", this.told(), owner.number);
        let difference =
            Difference::new(expected(), actual, [owner.number, this.number]).likely(why_merged(case, this));
        match call.key {
            Key::FirstDiffers(_) | Key::LastDiffers(_) | Key::Transposed(_) => case.breach(Topic::New, difference),
            Key::UpperCased(_) | Key::Padded(_) => case.note(topic, difference),
            // Then equal ids, in any case of the run, prove nothing about keys.
            Key::Fresh if case.terms.advisory.contains(&Topic::New) => case.doubts.push(
                "two unrelated keys gave the same id, so ids cannot show a duplicate; check the path of the id, or vary the body"
                    .to_owned(),
            ),
            _ => case.breach(topic, difference),
        }
    } else if !(status.is_created(this.status())
        || status.is_replayed(this.status()) && intent.unheard(this).next().is_some())
    {
        let difference = Difference::new(expected(), this.told(), [this.number]);
        case.breach(topic, difference.likely("the status does not tell a new record from a replay"));
    } else if let Body::SpentBy(_) = call.body {
        case.note(
            topic,
            Difference::new("a refusal of an input that is already spent", this.told(), [this.number]),
        );
    }

    for other in earlier().filter(|other| other.attempt.call.tenant != call.tenant) {
        if let Some((field, value)) =
            state::taken_from(&this.exchange.seen.state, &other.attempt.sent, &this.attempt.sent)
        {
            let actual =
                format!("{field} is {value} in exchange {}, which only the other tenant sent", this.number);
            let difference =
                Difference::new("nothing of another tenant's record", actual, [other.number, this.number]);
            case.breach(Topic::Tenant, difference.likely(why_merged(case, this)));
        }
    }
}

/// Why a server took a create for a repeat of a different one.
pub fn why_merged(case: &Case, this: &Try) -> &'static str {
    let call = this.attempt.call;
    let has_header = call.header.is_some() && case.terms.clauses.contains_key(&Topic::Header);
    match (call.key, call.body) {
        _ if case.terms.clauses.contains_key(&Topic::Fresh) && has_header => {
            "equal requests are cached, by body or by header"
        }
        _ if case.terms.clauses.contains_key(&Topic::Fresh) => "equal requests share one result",
        (Key::SameAs(_), _) => "keys are matched without the tenant",
        (Key::UpperCased(_), _) => "keys are compared without letter case",
        (Key::Padded(_), _) => "keys are trimmed",
        (Key::Absent, _) => {
            "a request without a key is matched by its body, by a header, or as the empty key"
        }
        (Key::LastDiffers(_), Body::DataOf(_)) if has_header => {
            "the key is cut short, or records are matched by data or by header"
        }
        (Key::LastDiffers(_), Body::DataOf(_)) => {
            "the key is cut short, or records are matched by their data"
        }
        (Key::LastDiffers(_) | Key::FirstDiffers(_) | Key::Transposed(_), _) => {
            "only a part or a weak hash of the key is compared"
        }
        _ if has_header => "the header is used as the key",
        _ => "records are matched by something other than the key",
    }
}

fn duplicate(case: &mut Case, intent: &Intent, original: &Try, this: &Try) {
    let (status, topic) = (&case.terms.status, topic_of_duplicate(case, intent, this));
    let differs =
        || Difference::new(expected_replay(case, original), this.told(), [original.number, this.number]);
    if this.id().is_none() {
        case.breach(
            topic,
            differs().likely("a duplicate is recognised, but its answer does not hold the record"),
        );
    } else if this.id() != original.id() {
        let is_scope = this.attempt.call.body == Body::OtherParties && !missed_before(intent, original, this);
        case.breach(
            if is_scope { Topic::Tenant } else { topic },
            differs().likely(why_missed(case, intent, original, this)),
        );
    } else if !status.is_replayed(this.status()) {
        case.breach(topic, differs().likely("the status does not tell a new record from a replay"));
    } else if let Some(change) = state::change(
        (original.number, &original.exchange.seen.state),
        (this.number, &this.exchange.seen.state),
    ) {
        let echoes = this.attempt.call.body.changes_values();
        let cause = if echoes {
            "a replay's body is applied to the record, or echoed"
        } else {
            "a replay writes to the record"
        };
        case.breach(topic, change.likely(cause));
    } else if status.same_on_replay && this.status() != original.status() {
        let expected = format!("the first answer's status, {}", original.status());
        case.note(Topic::Replay, Difference::new(expected, this.told(), [original.number, this.number]));
    }
}

pub fn expected_replay(case: &Case, original: &Try) -> String {
    let id = original.id().unwrap_or_default();
    format!("{} with id {id}, which exchange {} made", statuses(&case.terms.status.replayed), original.number)
}

/// Whether an earlier duplicate was not recognised either, which makes this one's twist no clue.
fn missed_before(intent: &Intent, original: &Try, this: &Try) -> bool {
    let between =
        intent.tries.iter().filter(|other| (original.number + 1..this.number).contains(&other.number));
    between
        .filter(|other| !other.attempt.call.body.is_invalid())
        .any(|other| other.exchange.status().is_some() && other.id() != original.id())
}

/// Why a server took a repeat for a new request.
fn why_missed(case: &Case, intent: &Intent, original: &Try, this: &Try) -> Option<&'static str> {
    let call = this.attempt.call;
    Some(match call.body {
        _ if this.overlaps(original) => "the key is checked and then inserted, with no unique constraint",
        _ if missed_before(intent, original, this) => return None,
        _ if case.focus() == Some(Topic::Tenant) => "keys are matched without the tenant, or not at all",
        _ if case.focus() == Some(Topic::Header) => {
            "the header is used as the key, or the key is not looked up"
        }
        _ if intent.was_cut() => {
            "the retry overtakes the cut request, or the key is not stored when the caller hangs up"
        }
        _ if call.header.is_some() => {
            "the header or the body's values are part of the key, or keys are forgotten"
        }
        Body::OtherParties => "keys are scoped to a party, not to the tenant",
        Body::Changed | Body::Renewed => "the body's values are part of the key",
        Body::Reformatted => {
            "the body's bytes are part of the key, or keys are kept for each connection or instance"
        }
        _ if call.last => "keys are forgotten: with time, after many others, or when the record is cancelled",
        _ if call.late => "keys are forgotten: they expire, are evicted, or live in one instance",
        _ => "the key is not looked up, or not yet visible where it is looked up",
    })
}

/// A duplicate whose answer the contract leaves open. A 5xx to a well-formed one is a breach all the same.
fn is_open_duplicate(case: &Case, this: &Try) -> bool {
    let (body, compares_payloads) = (this.attempt.call.body, !case.terms.status.changed.is_empty());
    let is_refused = !this.exchange.succeeded();
    (this.status() < 500 || body == Body::Malformed)
        && match body {
            _ if case.terms.checks.is_empty() => true,
            Body::SiblingRoute => true,
            Body::Malformed => is_refused,
            Body::Reformatted => compares_payloads && is_refused,
            _ => compares_payloads && body.changes_values(),
        }
}

fn open_duplicate(case: &mut Case, original: &Try, this: &Try) {
    let (body, changed) = (this.attempt.call.body, &case.terms.status.changed);
    let is_second_record = this.id().is_some() && this.id() != original.id();
    let (is_expected, expected) = if body.changes_values() {
        (
            changed.contains(&this.status()) && !is_second_record,
            format!("{} for a known key with another payload", statuses(changed)),
        )
    } else {
        (this.id() == original.id(), expected_replay(case, original))
    };
    if !is_expected {
        case.note(Topic::Replay, Difference::new(expected, this.told(), [original.number, this.number]));
    }
}

fn missing_key(case: &mut Case, this: &Try) {
    let wanted = &case.terms.status.missing_key;
    if !wanted.contains(&this.status()) {
        case.note(Topic::Keyless, Difference::new(statuses(wanted), this.told(), [this.number]));
    }
}
