//! Hours or a deploy after a run: replays its keys, and counts its effects again.

mod stored;

use std::cell::Cell;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use futures::future::join_all;
use indexmap::IndexMap;

use super::books::Access;
use super::closing::{self, Closed};
use super::drafts::Draft;
use super::listing::Listing;
use super::outcomes::judged;
use super::session::Session;
use super::steps::send_until_settled;
use super::{Cost, Event, Options, conduct, open_session, possible_cases};
use crate::client::{Client, OnFailure, Stop, TRIES, Target};
use crate::judge::effects::{self, Effects, entries};
use crate::judge::intents::intents;
use crate::judge::next::Next;
use crate::ledger::Effect;
use crate::model::{
    Attempt, Book, Call, CaseReport, History, Occasion, Price, Purpose, Report, Source, Step, Terms, Topic,
    Verdict, Write,
};
use crate::suite::{Resource, Suite};
use stored::StoredKey;

const RULE: &str = "recheck";

/// Keeps a made-up duration from overflowing the clock.
const LONGEST_RUN: Duration = Duration::from_secs(365 * 86_400);

/// A server that has forgotten a key learns it again from one replay. So where only a counter can tell, one batch of
/// keys raises the suspicion, and the others are kept to confirm it.
const BATCHES: usize = 4;

/// The stored keys and the means to replay them. Making one sends nothing.
pub struct Recheck {
    session: Session,
    /// By resource.
    keys: IndexMap<Arc<str>, Vec<StoredKey>>,
    stored: Report,
    pub cost: Cost,
}

/// The replays of one resource's keys.
struct Replays<'a> {
    name: Arc<str>,
    resource: &'a Resource,
    terms: Terms,
    history: History,
}

impl Recheck {
    /// Unless `forced`, the target and the suite must be those of the stored run.
    pub fn new(
        suite: Arc<Suite>,
        target: &Target,
        options: Options,
        stored: Report,
        forced: bool,
    ) -> anyhow::Result<Self> {
        ensure!(stored.run.client.is_none(), "that is the report of a client; recheck takes one of a server");
        let mut names = possible_cases(&suite);
        names.extend(suite.resources.keys().map(|resource| format!("{}::{resource}::{RULE}", suite.name)));
        options.selection.check_skips(&names)?;
        let keys = stored::keys(&stored, &suite, &options.selection);
        suite.require_vars(keys.keys().map(|name| &**name))?;
        let mut cost = Cost::default();
        for (name, key) in keys.iter().flat_map(|(name, keys)| keys.iter().map(move |key| (name, key))) {
            let price = key.price(&suite.resources[name]);
            cost.requests += 2;
            cost.money += price.known();
            cost.unpriced += u64::from(price == Price::Unknown);
        }
        let mut session = open_session(suite, target, options, cost)?;
        // Stored times are kept as they are, so this run's follow them.
        session.client.set_clock(
            Duration::from_millis(stored.run.duration_ms).min(LONGEST_RUN) + Duration::from_secs(1),
        );
        if !forced {
            stored::check_same_run(&stored.run, &session.client)?;
        }
        ensure!(!keys.is_empty(), "the report holds no key of this suite that a passing case has used");
        Ok(Self { session, keys, stored, cost })
    }

    pub fn cases(&self) -> usize {
        self.keys.len()
    }

    pub async fn run(self, interrupt: impl Future<Output = ()>, watcher: impl Fn(Event)) -> Report {
        let mut report = conduct(&self.session, self.replay_and_count(&watcher), interrupt, &watcher).await;
        report.run.filters.push(format!("a recheck of the run of {}", self.stored.run.started));
        if self.stored.run.upgraded_from.is_some() {
            report.run.untested.push(
                "Payouts were not counted again: the stored run is of format 1, which has no closing count."
                    .to_owned(),
            );
        }
        report.run.untested.extend(stored::unexplained_rise(&self.stored, &report));
        report
    }

    fn name(&self, resource: &str) -> Arc<str> {
        format!("{}::{resource}::{RULE}", self.session.client.suite.name).into()
    }

    async fn replay_and_count(&self, watcher: &impl Fn(Event)) -> (Vec<CaseReport>, Option<Duration>) {
        let session = &self.session;
        let opened = session.client.unless_abandoned(self.open_books()).await;
        let mut all: Vec<_> = self.keys.keys().map(|resource| self.replays(resource)).collect();
        let played = all.iter_mut().map(async |replays| {
            let played = session.client.unless_abandoned(self.play_unless_counter_rises(replays)).await;
            if let Err(Stop::Trouble(why) | Stop::Skip(why)) = opened.clone().and(played) {
                replays.history.stopped = Some(session.client.secrets.masked(why));
            }
        });
        join_all(played).await;
        let closed = closing::close(session, session.now_us(), async {}, watcher).await;
        let plays = Cell::new(0);
        closing::experiment(session, async |name| {
            if let Some(resource) = self.keys.keys().find(|resource| self.name(resource) == name) {
                let batch = 1 + plays.replace(plays.get() + 1) % (BATCHES - 1);
                let replays = &mut self.replays(resource);
                // With every key replayed already, what repeats its effect may be any of them.
                let is_held_back =
                    all.iter().any(|it| it.name == name && it.history.steps_done < it.history.plan.len());
                let _ =
                    Box::pin(self.play(replays, |record| !is_held_back || record % BATCHES == batch)).await;
            }
        })
        .await;
        let mut effects = session.books.ask(effects::by_case);
        effects.values().for_each(|effects| session.ledger.add_surplus(effects.surplus));
        // A counter cannot tell the resources apart, so what it finds without a name is laid at each one's door.
        let unnamed = effects.pop().and_then(|(name, it)| {
            if it.candidates.is_empty() { effects.insert(name, it) } else { Some(it) }
        });
        let reports = all.into_iter().map(|replays| {
            let found = unnamed
                .as_ref()
                .filter(|it| it.candidates.contains(&replays.name))
                .or(effects.get(&replays.name));
            let report = self.report(replays, &closed, found);
            watcher(Event::Finished(&report));
            report
        });
        (reports.collect(), closed.watched)
    }

    /// Takes over the stored count. A payer of our own goes on from its stored readings; any other source starts afresh.
    async fn open_books(&self) -> Result<(), Stop> {
        let (session, client) = (&self.session, &self.session.client);
        let count = stored::count(&self.stored, |resource| {
            self.keys.contains_key(resource).then(|| self.name(resource))
        });
        let all_records: Vec<_> = (0..count.records.len()).collect();
        session.books.count.borrow_mut().records = count.records;
        for book in count.books {
            let access = access(client, &book)?;
            let bodies = self.keys.get(&book.resource).into_iter().flatten().map(StoredKey::body);
            bodies.for_each(|body| access.listing.iter().for_each(|listing| listing.remember(&body)));
            let (shared, book) = (book.shared, session.books.add(book, access));
            if shared {
                session.open_shared(&mut Vec::new(), book).await?;
            }
        }
        if let Some(resource) = self.keys.keys().next().filter(|_| !all_records.is_empty()) {
            for book in session.counter_books(resource).await? {
                session.books.count.borrow_mut().books[*book].records.clone_from(&all_records);
            }
        }
        Ok(())
    }

    fn replays(&self, resource: &Arc<str>) -> Replays<'_> {
        let (session, name) = (&self.session, self.name(resource));
        let resource = &session.client.suite.resources[resource];
        let sources = session.books.ask(|count| {
            let has_its_records =
                |book: &&Book| book.records.iter().any(|index| count.records[*index].case == name);
            count
                .books
                .iter()
                .filter(has_its_records)
                .flat_map(|book| book.sources.clone())
                .collect::<indexmap::IndexSet<_>>()
        });
        let checks =
            [Topic::Replay].into_iter().chain((!sources.is_empty()).then_some(Topic::Effect)).collect();
        let terms = session.options.terms(resource, checks, sources.into_iter().collect());
        let keys = &self.keys[&resource.name];
        let plan = (0..keys.len()).map(|record| Step::Create(Call::to(record))).collect();
        let exchanges = keys.iter().enumerate().flat_map(|(record, key)| key.evidence(record)).collect();
        Replays { name, resource, terms, history: History { plan, exchanges, ..History::default() } }
    }

    async fn play_unless_counter_rises(&self, replays: &mut Replays<'_>) -> Result<(), Stop> {
        let session = &self.session;
        self.play(replays, |record| record % BATCHES == 0).await?;
        let is_counter = |book: &usize| session.books.sources(*book) == [Source::Command];
        if let Some(book) = (0..session.books.ask(|count| count.books.len())).find(is_counter) {
            session.client.sleep(session.options.settle).await?;
            let occasion = Occasion::Turn(replays.name.clone());
            let now = session.take_reading(&mut Vec::new(), book, Source::Command, occasion).await?;
            if now > session.books.ask(|count| count.books[book].readings[0].value)
                && replays.history.plan.len() >= BATCHES
            {
                return Ok(());
            }
        }
        self.play(replays, |record| record % BATCHES != 0).await
    }

    async fn play(&self, replays: &mut Replays<'_>, is_chosen: impl Fn(usize) -> bool) -> Result<(), Stop> {
        let (session, Replays { resource, terms, history, .. }) = (&self.session, replays);
        let places: HashMap<_, _> = session.books.ask(|count| {
            let writes = count
                .records
                .iter()
                .enumerate()
                .flat_map(|(index, record)| record.writes.iter().map(move |write| (index, write)));
            writes
                .filter_map(|(index, write)| {
                    Some(((write.key.clone()?, write.id.clone()), (index, write.book)))
                })
                .collect()
        });
        for (record, key) in
            self.keys[&resource.name].iter().enumerate().filter(|(record, _)| is_chosen(*record))
        {
            let draft = self.draft(resource, record, key)?;
            if let Some((its_key, id)) = draft.attempt.key.as_deref().zip(key.id()) {
                session.ledger.remember(its_key, Effect::Record { id, is_replay: false });
            }
            let logged = history.exchanges.len();
            let sent =
                send_until_settled(session, terms, history, &draft, key.id(), OnFailure::ReturnAfter(TRIES))
                    .await;
            let tries =
                intents(terms, history).swap_remove(&record).map(|intent| intent.tries).unwrap_or_default();
            let first = tries.iter().find(|one| one.meaning.is_made()).map(|one| entries::write(terms, one));
            if let Some((index, book)) = first.and_then(|first| places.get(&(first.key?, first.id))) {
                let writes =
                    tries.iter().filter(|one| one.number > logged).map(|one| entries::write(terms, one));
                let writes = writes.map(|write| Write {
                    book: *book,
                    late: false,
                    told: write.told.as_repeat(),
                    ..write
                });
                session.books.count.borrow_mut().records[*index].writes.extend(writes);
            }
            history.steps_done += usize::from(sent?.0 == Next::GoOn);
        }
        Ok(())
    }

    fn draft<'a>(&self, resource: &'a Resource, record: usize, key: &StoredKey) -> Result<Draft<'a>, Stop> {
        let (client, stored) = (&self.session.client, key.attempt());
        let call = Call { tenant: stored.call.tenant, late: true, last: true, ..Call::to(record) };
        let request = key.request(client, resource, &self.stored.run.targets)?;
        let attempt = Attempt { call, key: stored.key.clone(), amount: stored.amount, ..Attempt::default() };
        let scope = client.suite.scope(call.tenant);
        Ok(Draft {
            request,
            attempt,
            resource,
            price: key.price(resource),
            scope,
            body: key.body(),
            generated: Vec::new(),
            is_set_up: false,
        })
    }

    fn report(
        &self,
        Replays { name, resource, terms, mut history }: Replays,
        closed: &Closed,
        effects: Option<&Effects>,
    ) -> CaseReport {
        let session = &self.session;
        let is_its_book =
            |book: &usize| session.books.ask(|count| count.books[*book].resource == resource.name);
        history
            .exchanges
            .extend((0..closed.logs.len()).filter(is_its_book).flat_map(|book| closed.logs[book].clone()));
        if terms.sources.contains(&Source::Command) && history.stopped.is_none() {
            history.stopped = session.books.ask(|count| stored::blind_counter(&self.stored, count));
        }
        let judgement = judged(session, &terms, &history, effects);
        let replayed = history
            .exchanges
            .iter()
            .filter(|exchange| exchange.sent_us > 0 && matches!(exchange.purpose, Purpose::Create(_)));
        CaseReport {
            name: name.to_string(),
            baseline: None,
            resource: resource.name.to_string(),
            rule: RULE.to_owned(),
            about: "Repeat the creates of a stored run, and count its effects again.".to_owned(),
            clauses: terms.checks.iter().filter_map(|topic| terms.clauses.get(topic)).cloned().collect(),
            duration_ms: replayed.map(|exchange| exchange.ended_us - exchange.sent_us).sum::<u64>() / 1000,
            runs: 1,
            failed_runs: u64::from(judgement.verdict == Verdict::Fail),
            rerun: session.client.secrets.masked(format!("{} --exact {name}", session.options.rerun)),
            judgement,
            terms,
            history,
        }
    }
}

/// The stored book's reads, on this run's target and with its credentials.
fn access(client: &Client, book: &Book) -> Result<Access, Stop> {
    let scope = client.suite.scope(book.tenant);
    let list = client.suite.resources[&book.resource].witness.list.as_ref();
    let body = list.and_then(|list| list.body.as_ref()).map(|body| body.json(&scope)).transpose()?;
    let request = |path: &String| client.request_to(book.tenant, "GET", path);
    let first_page = book.list_path.as_ref().map(request).transpose()?.map(|first| first.posting(body));
    let listing = first_page.map(|first| Listing::by(vec![(0, first)], book.payer.clone()));
    Ok(Access { scope, total: book.total_path.as_ref().map(request).transpose()?, listing })
}
