//! A history's creates, grouped by the record that each was meant for.

use indexmap::IndexMap;

use super::expect::{Meaning, Situation, meaning};
use crate::model::{Answer, Attempt, Body, CutPoint, Exchange, History, Outcome, Terms};

/// One create, with what its answer means.
#[derive(Clone, Copy)]
pub struct Try<'a> {
    pub number: usize,
    pub exchange: &'a Exchange,
    pub attempt: &'a Attempt,
    pub situation: Situation<'a>,
    pub meaning: Meaning,
}

/// All attempts at one record.
pub struct Intent<'a> {
    pub tries: Vec<Try<'a>>,
    /// The success that made the record, or first told of it.
    pub original: Option<Try<'a>>,
}

/// By record number, in the order of their first attempts.
pub type Intents<'a> = IndexMap<usize, Intent<'a>>;

impl<'a> Try<'a> {
    pub fn id(&self) -> Option<&'a str> {
        let seen = &self.exchange.seen;
        seen.id.as_deref().or(seen.names.as_deref()).filter(|_| self.meaning.is_made())
    }

    pub fn status(&self) -> u16 {
        self.exchange.status().unwrap_or_default()
    }

    /// "request 4 (with changed values) answered 422 ..."
    pub fn told(&self) -> String {
        let twists = self.attempt.call.twists().join(", ");
        let twists = if twists.is_empty() { twists } else { format!(" ({twists})") };
        let id = self.id().map(|id| format!(" with id {id}")).unwrap_or_default();
        format!("request {}{twists} answered {}{id}", self.number, self.exchange.outcome.summary())
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.exchange.burst.is_some() && self.exchange.burst == other.exchange.burst
    }

    /// Whether this is another try that was sent before `other`, or beside it.
    pub fn precedes(&self, other: &Self) -> bool {
        self.number != other.number && (self.number < other.number || self.overlaps(other))
    }

    pub fn is_cut(&self) -> bool {
        matches!(self.exchange.outcome, Outcome::Cut { .. })
    }

    /// Whether the server may have carried it out unheard. Where the path says all, half a request may be enough.
    pub fn may_have_acted(&self, terms: &Terms) -> bool {
        let needs_no_body = matches!(self.exchange.request.body.trim(), "" | "{}");
        self.exchange.is_in_doubt() || (terms.once && needs_no_body && self.is_half_sent())
    }

    pub fn is_half_sent(&self) -> bool {
        self.exchange.outcome == Outcome::Cut { at: CutPoint::MidBody }
    }
}

impl<'a> Intent<'a> {
    pub fn first(&self) -> &Try<'a> {
        &self.tries[0]
    }

    pub fn last(&self) -> &Try<'a> {
        &self.tries[self.tries.len() - 1]
    }

    /// The try that we meant to hang up on after its last byte, and those after it. It is not the first, if that
    /// met a throttle or an old token and was sent again.
    pub fn hang_up(&self) -> (&Try<'a>, &[Try<'a>]) {
        let index = self.tries.iter().rposition(|one| one.attempt.linger_us.is_some()).unwrap_or(0);
        (&self.tries[index], &self.tries[index + 1..])
    }

    pub fn id(&self) -> Option<&'a str> {
        self.original?.id()
    }

    /// The original, if `this` repeats it.
    pub fn original_before(&self, this: &Try) -> Option<Try<'a>> {
        self.original.filter(|original| original.precedes(this))
    }

    /// Whether the server may have made the record, unheard, by the time of `this`.
    pub fn was_in_doubt(&self, this: &Try) -> bool {
        let is_unheard = |other: &Try| {
            other.exchange.is_in_doubt() || other.is_cut() || other.meaning == Meaning::InFlight
        };
        self.tries.iter().any(|other| other.precedes(this) && is_unheard(other))
    }

    /// Whether we hung up on one of its requests, or meant to.
    pub fn was_cut(&self) -> bool {
        self.tries.iter().any(|one| one.is_cut() || one.attempt.linger_us.is_some())
    }

    pub fn is_control(&self) -> bool {
        self.first().attempt.call.control
    }
}

pub fn intents<'a>(terms: &Terms, history: &'a History) -> Intents<'a> {
    let has_ids = history.creates().any(|(_, exchange, _)| exchange.seen.id.is_some());
    let mut grouped: IndexMap<usize, Vec<Try>> = IndexMap::new();
    for (number, exchange, attempt) in history.creates() {
        let situation = Situation { has_ids, ..Situation::default() };
        let one = Try { number, exchange, attempt, situation, meaning: Meaning::Unheard };
        grouped.entry(attempt.call.record).or_default().push(one);
    }
    grouped.into_iter().map(|(record, tries)| (record, interpret(terms, tries))).collect()
}

/// A refusal's meaning depends on the success before it, and in a burst that success may be logged after it.
fn interpret<'a>(terms: &Terms, mut tries: Vec<Try<'a>>) -> Intent<'a> {
    read_answers(terms, &mut tries, None);
    let original = original_of(terms, &tries);
    if tries.len() > 1 {
        read_answers(terms, &mut tries, original);
    }
    Intent { original: original_of(terms, &tries), tries }
}

fn read_answers<'a>(terms: &Terms, tries: &mut [Try<'a>], original: Option<Try<'a>>) {
    for index in 0..tries.len() {
        let this = tries[index];
        let original = original.filter(|original| original.precedes(&this));
        let rivals = || tries.iter().filter(|other| other.precedes(&this));
        let has_run = |other: &Try| other.exchange.burst.is_some() && other.exchange.succeeded();
        // "In progress" after half a request is no word that it was carried out.
        let is_put_off = || this.exchange.outcome.answer().is_some_and(Answer::says_in_progress);
        let has_acted = |other: &Try| other.may_have_acted(terms) && !(other.is_half_sent() && is_put_off());
        let may_be_running = rivals().any(|other| has_acted(other) || has_run(other));
        let situation = Situation {
            is_made: original.is_some(),
            id: original.and_then(|original| original.id()),
            is_other_payload: original
                .is_some_and(|original| original.attempt.payload != this.attempt.payload),
            is_contended: may_be_running
                || rivals().any(|other| other.is_cut() || other.exchange.burst.is_some()),
            may_be_running,
            ..this.situation
        };
        let meaning = meaning(terms, &this.attempt.call, &situation, this.exchange);
        tries[index] = Try { situation, meaning, ..this };
    }
}

fn original_of<'a>(terms: &Terms, tries: &[Try<'a>]) -> Option<Try<'a>> {
    let made =
        tries.iter().filter(|one| one.meaning.is_made() && one.attempt.call.body != Body::SiblingRoute);
    let earliest = made.clone().next()?;
    // The winner of a burst need not be the first that we sent. Of two 2xx, "made" has the higher status.
    let rank = |one: &&Try| {
        let is_new = one.meaning == Meaning::Accepted && !terms.status.means_replay(one.status());
        (is_new, one.id().is_some(), one.status(), std::cmp::Reverse(one.number))
    };
    made.filter(|one| one.number == earliest.number || one.overlaps(earliest)).max_by_key(rank).copied()
}
