//! What a recheck takes from a stored report: the keys with their first answers, and the count.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use anyhow::ensure;
use indexmap::IndexMap;
use rust_decimal::Decimal;
use serde_json::Value;

use super::super::Selection;
use super::RULE;
use crate::client::{Client, Stop};
use crate::judge::expect::is_probe;
use crate::judge::intents::intents;
use crate::model::{
    Attempt, Body, Book, Call, Count, Exchange, Intended, Key, Occasion, Price, Purpose, Report, Request,
    Run, Seen, Source, Standing, State, Verdict,
};
use crate::suite::{BUILT_IN, KeyIn, Resource, Suite};

pub struct StoredKey {
    /// The request that made the record, or first told of it.
    original: Exchange,
    /// An earlier one whose answer was lost, which is why the original may say "already made".
    unheard: Option<Exchange>,
}

pub fn check_same_run(stored: &Run, client: &Client) -> anyhow::Result<()> {
    let (suite, targets) = (&client.suite, client.targets());
    ensure!(
        targets.iter().all(|target| stored.targets.contains(target)),
        "the stored run checked {}, not {}; give --force if that is the same service",
        stored.targets.join(", "),
        targets.join(", ")
    );
    // A built-in suite's text changes with the tool's version.
    let is_upgraded = stored.tool_version != env!("CARGO_PKG_VERSION")
        && BUILT_IN.iter().any(|(name, _)| *name == suite.name);
    ensure!(
        stored.suite == suite.name,
        "the stored run used the suite {}, not {}; give that as --suite, or --force",
        stored.suite,
        suite.name
    );
    ensure!(
        is_upgraded || stored.suite_digest == suite.digest,
        "the suite {} has changed since the stored run; give --force if it still describes the same API",
        suite.name
    );
    Ok(())
}

/// The keys of the cases that did not fail. A key that failed then would only fail again.
pub fn keys(report: &Report, suite: &Suite, selection: &Selection) -> IndexMap<Arc<str>, Vec<StoredKey>> {
    let mut keys = IndexMap::<_, Vec<_>>::new();
    // The keys of a crash trial belong to a backend that the run itself started.
    let cases = report.cases.iter().filter(|case| case.history.backend.is_none());
    for case in cases.filter(|case| case.judgement.verdict != Verdict::Fail) {
        let Some(resource) = suite.resources.get(case.resource.as_str()).filter(|it| it.is_repeatable())
        else {
            continue;
        };
        if !selection.selects(&format!("{}::{}::{RULE}", suite.name, resource.name)) {
            continue;
        }
        for intent in intents(&case.terms, &case.history).values() {
            let Some(original) = intent.original else { continue };
            let call = &original.attempt.call;
            let is_keyed = call.key != Key::Absent && (original.attempt.key.is_some() || resource.once);
            if is_keyed
                && !is_probe(&case.terms, call)
                && call.body != Body::OtherOperation
                && suite.tenants().any(|it| it == call.tenant)
            {
                let unheard = intent
                    .tries
                    .iter()
                    .find(|one| one.precedes(&original) && (one.exchange.is_in_doubt() || one.is_cut()));
                let key = StoredKey {
                    original: original.exchange.clone(),
                    unheard: unheard.map(|one| one.exchange.clone()),
                };
                keys.entry(resource.name.clone()).or_default().push(key);
            }
        }
    }
    keys
}

impl StoredKey {
    pub fn attempt(&self) -> &Attempt {
        match &self.original.purpose {
            Purpose::Create(attempt) => attempt,
            _ => unreachable!("a key is taken from a create"),
        }
    }

    pub fn id(&self) -> Option<&str> {
        self.original.seen.id.as_deref().or(self.original.seen.names.as_deref())
    }

    pub fn body(&self) -> Value {
        serde_json::from_str(&self.original.request.body).unwrap_or_default()
    }

    pub fn price(&self, resource: &Resource) -> Price {
        match (self.attempt().amount, resource.largest_price) {
            (Some(amount), _) => Price::Known(amount),
            (None, price) => price,
        }
    }

    /// The stored requests, as the plain first ones of `record`.
    pub fn evidence(&self, record: usize) -> impl Iterator<Item = Exchange> {
        let stored = self.attempt();
        let attempt = Attempt {
            call: Call { tenant: stored.call.tenant, ..Call::to(record) },
            // Set beside the requests of other cases, what one sent would look like a leak between tenants.
            sent: State::default(),
            payload: 0,
            linger_us: None,
            book: None,
            ..stored.clone()
        };
        self.unheard.iter().chain([&self.original]).map(move |it| {
            let seen = Seen { void: false, ..it.seen.clone() };
            Exchange {
                seen,
                ..Exchange::new(Purpose::Create(attempt.clone()), it.request.clone(), it.outcome.clone())
            }
        })
    }

    /// The stored request, on this run's target and with its credentials.
    pub fn request(
        &self,
        client: &Client,
        resource: &Resource,
        stored_targets: &[String],
    ) -> Result<Request, Stop> {
        let stored = &self.original.request;
        let path = stored_targets.iter().find_map(|target| stored.url.strip_prefix(target.as_str()));
        let path = path.ok_or_else(|| {
            Stop::Trouble(format!("{} is under none of the stored run's targets", stored.url))
        })?;
        let mut request = client.request_to(self.attempt().call.tenant, &stored.method, path)?;
        let key_header =
            resource.key.as_ref().filter(|key| key.place == KeyIn::Header).map(|key| key.name.as_str());
        for name in key_header.into_iter().chain(["content-type"]) {
            request.headers.retain(|(present, _)| !present.eq_ignore_ascii_case(name));
            request
                .headers
                .extend(stored.headers.iter().filter(|(its, _)| its.eq_ignore_ascii_case(name)).cloned());
        }
        let body = client.secrets.restore_body(&stored.body).filter(|body| !body.ends_with(" bytes cut]"));
        request.body = body.ok_or(Stop::Trouble(
            "a stored request cannot be sent again: part of its body is masked or cut".to_owned(),
        ))?;
        Ok(request)
    }
}

fn counter_readings<'a>(counts: impl IntoIterator<Item = &'a Count>) -> Vec<Decimal> {
    let books = counts.into_iter().flat_map(|count| &count.books);
    books.flat_map(|book| book.readings_of(Source::Command)).filter_map(|reading| reading.value).collect()
}

/// A recheck makes no record, so only the stored run's effects can show that its `--count` sees any.
pub fn blind_counter(stored: &Report, recheck: &Count) -> Option<String> {
    let (then, now) = (counter_readings(&stored.counts), counter_readings([recheck]));
    let (added, first) = (then.last()? - then.first()?, *now.first()?);
    let was_cleaned = stored.created.iter().any(|record| record.cleaned);
    (first < added && now.last() == Some(&first) && !was_cleaned).then(|| {
        format!("--count stayed at {first}, although the stored run had added {added}, so it may not see any effect")
    })
}

/// Anybody may have raised a counter between the two runs, so a rise is reported and not judged.
pub fn unexplained_rise(stored: &Report, recheck: &Report) -> Option<String> {
    let (then, now) = (counter_readings(&stored.counts).pop()?, *counter_readings(&recheck.counts).first()?);
    (now > then).then(|| {
        format!(
            "--count rose from {then} to {now} between the two runs: other callers, or effects that came late"
        )
    })
}

/// The stored counts as one, with each record under the case that `case_of` names for its resource.
/// The counters are left out, since only a run itself can read them.
pub fn count(stored: &Report, case_of: impl Fn(&str) -> Option<Arc<str>>) -> Count {
    let mut merged = Count::default();
    let cleaned: HashSet<_> = stored.created.iter().filter(|it| it.cleaned).map(|it| &*it.id).collect();
    for count in &stored.counts {
        let is_kept = |book: &Book| {
            case_of(&book.resource).is_some() && !book.sources.iter().any(|source| source.is_counter())
        };
        let books: HashMap<_, _> = (0..count.books.len())
            .filter(|book| is_kept(&count.books[*book]))
            .zip(merged.books.len()..)
            .collect();
        let mut records = HashMap::new();
        for (index, record) in
            count.records.iter().enumerate().filter(|(_, record)| record.standing != Standing::Input)
        {
            let Some(case) = case_of(&record.resource) else { continue };
            let mut record = Intended { case, ..record.clone() };
            record.cleaned |=
                record.writes.iter().flat_map(|write| write.id.as_deref()).any(|id| cleaned.contains(id));
            record
                .writes
                .iter_mut()
                .for_each(|write| write.book = write.book.and_then(|book| books.get(&book).copied()));
            records.insert(index, merged.records.len());
            merged.records.push(record);
        }
        for book in count.books.iter().filter(|book| is_kept(book)) {
            let mut book = Book {
                records: book.records.iter().filter_map(|index| records.get(index).copied()).collect(),
                rows: Vec::new(),
                ..book.clone()
            };
            book.readings.retain(|_| !book.shared);
            book.readings
                .iter_mut()
                .filter(|it| it.occasion == Occasion::Closing)
                .for_each(|it| it.occasion = Occasion::Stored);
            // Clean-up has cancelled payments since, and only the list says which.
            if book.list_path.is_some() && !book.sources.contains(&Source::List) {
                book.sources.insert(0, Source::List);
            }
            merged.books.push(book);
        }
    }
    merged
}
