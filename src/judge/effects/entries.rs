//! What a history adds to the run's count: each intended record, with what each of its writes was told.

use std::sync::Arc;

use crate::judge::expect::{Meaning, is_probe};
use crate::judge::intents::{Try, intents};
use crate::model::{Body, History, Intended, Purpose, Standing, Terms, Told, Write};

/// Which record of a history an entry is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Entry {
    Record(usize),
    /// By the number of the request that made it.
    Input(usize),
}

pub fn of(terms: &Terms, history: &History, case: &Arc<str>, resource: &str) -> Vec<(Entry, Intended)> {
    let intended = |resource: &str, standing, writes| Intended {
        case: case.clone(),
        resource: resource.into(),
        standing,
        writes,
        ..Intended::default()
    };
    let mut entries = Vec::new();
    for (record, intent) in intents(terms, history) {
        let is_elsewhere = |one: &Try| {
            one.attempt.call.body == Body::OtherOperation && one.attempt.book.is_none() && !terms.is_action
        };
        let standing =
            if intent.tries.iter().all(|one| is_probe(terms, &one.attempt.call) || is_elsewhere(one)) {
                Standing::Probe
            } else if terms.once {
                Standing::Once
            } else {
                Standing::Planned
            };
        let tries = intent.tries.iter().filter(|one| one.attempt.call.body != Body::SiblingRoute);
        entries.push((
            Entry::Record(record),
            intended(resource, standing, tries.map(|one| write(terms, one)).collect()),
        ));
    }
    for (number, exchange) in history
        .numbered()
        .filter(|(_, it)| it.succeeded() && it.seen.id.is_some() && it.request.method != "GET")
    {
        if let Purpose::SetUp { resource } = &exchange.purpose {
            let write = Write {
                sent_us: exchange.sent_us,
                ended_us: exchange.ended_us,
                told: Told::New,
                ..Write::default()
            };
            entries.push((Entry::Input(number), intended(resource, Standing::Input, vec![write])));
        }
    }
    entries
}

pub fn write(terms: &Terms, one: &Try) -> Write {
    let (exchange, attempt) = (one.exchange, one.attempt);
    let told = match one.meaning {
        Meaning::Accepted if terms.status.means_new(one.status()) => Told::New,
        Meaning::Accepted | Meaning::NamesRecord => Told::Accepted,
        _ if one.may_have_acted(terms) || (one.meaning == Meaning::InFlight && exchange.succeeded()) => {
            Told::Nothing
        }
        _ => Told::Refused,
    };
    // An action may answer with the record that it acts on, whose row was there before.
    let is_parents = |id: &&str| terms.is_action && exchange.request.has_in_path(id);
    Write {
        book: attempt.book,
        key: attempt.key.clone(),
        amount: attempt.amount,
        sent_us: exchange.sent_us,
        ended_us: exchange.ended_us,
        told,
        id: one.id().filter(|id| !is_parents(id)).map(str::to_owned),
        worth: exchange.seen.worth,
        void: exchange.seen.void && told != Told::Refused,
        late: attempt.call.last,
    }
}
