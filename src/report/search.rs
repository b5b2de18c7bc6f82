//! The keys and ids behind a finding, by which to search the server's logs.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use crate::model::{Creation, Finding, History, Operation};

#[derive(Default, Serialize)]
pub struct SearchTerms<'a> {
    pub keys: IndexSet<&'a str>,
    pub ids: IndexSet<&'a str>,
}

/// All the creates for one intended record.
#[derive(Default)]
struct Record<'a> {
    terms: SearchTerms<'a>,
    requests: usize,
}

pub fn terms<'a>(history: &'a History, finding: &Finding) -> SearchTerms<'a> {
    let mut records = records(history, finding);
    // A count names every create of its case. The records that got two ids, or else a retry, are the ones to look at.
    if finding.kind.is_duplicate() {
        let suspicion = |record: &Record| (record.terms.ids.len() > 1, record.requests > 1);
        let highest = records.iter().map(suspicion).max();
        records.retain(|record| Some(suspicion(record)) == highest);
    }
    let mut terms = SearchTerms::default();
    for record in records {
        terms.keys.extend(record.terms.keys);
        terms.ids.extend(record.terms.ids);
    }
    for &number in &finding.exchanges {
        let Some(create) = client_create(history, number) else { continue };
        terms.keys.extend(create.key.as_deref());
        terms.ids.extend(history.request(number).and_then(|exchange| exchange.seen.id.as_deref()));
    }
    terms
}

pub fn most_ids_for_one_record(history: &History, finding: &Finding) -> usize {
    records(history, finding).iter().map(|record| record.terms.ids.len()).max().unwrap_or(0)
}

/// What a client under certification asked for in this request, if it is a create.
pub fn client_create(history: &History, number: usize) -> Option<&Creation> {
    match &history.conduct.as_ref()?.requests.get(number.checked_sub(1)?)?.operation {
        Operation::Create(creation) => Some(creation),
        _ => None,
    }
}

/// The records that the finding's requests are about.
fn records<'a>(history: &'a History, finding: &Finding) -> Vec<Record<'a>> {
    let named = finding.exchanges.iter().filter_map(|number| history.request(*number)?.purpose.record());
    let mut records: IndexMap<_, _> = named.map(|record| (record, Record::default())).collect();
    for (_, exchange, attempt) in history.creates() {
        if let Some(record) = records.get_mut(&attempt.call.record) {
            record.terms.keys.extend(attempt.key.as_deref());
            record.terms.ids.extend(exchange.seen.id.as_deref());
            record.requests += 1;
        }
    }
    records.into_values().collect()
}
