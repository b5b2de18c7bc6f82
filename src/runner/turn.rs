//! One run of a counted case: it takes a payer, enters its writes in the count, and waits until their effects show.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::fixtures::Party;
use super::player::Player;
use super::session::Session;
use crate::client::Stop;
use crate::judge::effects::{entries, watch};
use crate::judge::next;
use crate::model::{Call, History, Intended, Occasion, Source, Terms};

/// Runs of one case at once, each with a payer of its own.
pub const PAYERS_A_CASE: usize = 6;

/// A payer then makes way for a new one, long before its limits are reached or its list is long.
pub const RUNS_A_PAYER: usize = 50;

/// Who may write when, so that what a count gains meanwhile is one case's.
#[derive(Default)]
pub struct Turns {
    queues: RefCell<HashMap<String, Rc<Queue>>>,
    payers_made: Cell<usize>,
    /// Sources that a whole watch has not brought to show anything. Later cases do not wait as long for them.
    blind: RefCell<HashSet<Source>>,
}

struct Queue {
    permits: Arc<Semaphore>,
    /// Payers that no run is using, with how many have.
    idle: RefCell<Vec<(usize, usize)>>,
}

pub struct Turn {
    case: Arc<str>,
    occasion: Occasion,
    /// The book of the case's own payer, and those of the counters.
    books: Vec<usize>,
    /// Where each of the history's records stands in the count.
    entered: HashMap<entries::Entry, usize>,
    /// The count's records of the earlier rounds, whose payments were rejected.
    earlier: HashSet<usize>,
    hold: Option<(Rc<Queue>, (usize, usize), OwnedSemaphorePermit)>,
}

impl Turn {
    pub async fn begin(player: &mut Player<'_>, occasion: Occasion) -> Result<Self, Stop> {
        let (session, resource, case) = (player.session, player.resource, player.case);
        let turns = &session.books.turns;
        let (name, width) = match case.queue.as_deref() {
            Some(shared) => (shared, 1),
            None => (case.name.as_str(), PAYERS_A_CASE),
        };
        let new_queue = || Rc::new(Queue { permits: Semaphore::new(width).into(), idle: RefCell::default() });
        let queue = turns.queues.borrow_mut().entry(name.to_owned()).or_insert_with(new_queue).clone();
        let permit = session
            .client
            .unless_halted(queue.permits.clone().acquire_owned())
            .await?
            .map_err(anyhow::Error::from)?;
        // Cases that take turns for a counter's sake still have a payer each.
        let idle =
            queue.idle.borrow_mut().pop().filter(|(_, runs)| *runs < RUNS_A_PAYER && case.queue.is_none());
        let (payer, runs) =
            idle.unwrap_or_else(|| (turns.payers_made.replace(turns.payers_made.get() + 1), 0));
        player.drafts.party = Party::Payer(payer);

        let log = &mut player.history.exchanges;
        let scope = player.drafts.fixtures(log, &Call::default()).await?;
        let mut books =
            Vec::from_iter(session.open_book(log, case, resource, Call::default().tenant, &scope).await?);
        let were_counters_open = session.books.are_counters_open();
        books.extend(session.counter_books(&resource.name).await?);
        let hold = Some((queue, (payer, runs + 1), permit));
        let mut turn = Self {
            case: case.name.as_str().into(),
            occasion,
            books,
            entered: HashMap::new(),
            earlier: HashSet::new(),
            hold,
        };
        if were_counters_open && session.books.claim_set_up(&player.history.exchanges) {
            turn.read_before_control(session, &case.terms, &mut player.history).await?;
        }
        Ok(turn)
    }

    /// Enters all that the history holds, and lets the next case write.
    pub fn end(&mut self, session: &Session, terms: &Terms, history: &History) {
        self.enter(session, terms, history);
        if let Some((queue, payer, _permit)) = self.hold.take() {
            queue.idle.borrow_mut().push(payer);
        }
    }

    pub fn begin_round(&mut self) {
        self.earlier.extend(self.entered.values());
    }

    /// The books that the case wrote to.
    pub fn books(&self, session: &Session) -> HashSet<usize> {
        session.books.ask(|count| {
            let writes = self.entered.values().flat_map(|index| &count.records[*index].writes);
            writes.filter_map(|write| write.book).collect()
        })
    }

    fn records(&self) -> Vec<usize> {
        self.entered.values().copied().collect()
    }

    fn enter(&mut self, session: &Session, terms: &Terms, history: &History) {
        let count = &mut *session.books.count.borrow_mut();
        let resource = self.case.rsplit("::").nth(1).unwrap_or_default();
        let counters: Vec<_> = self
            .books
            .iter()
            .copied()
            .filter(|book| count.books[*book].sources.iter().any(|it| it.is_counter()))
            .collect();
        for (entry, record) in entries::of(terms, history, &self.case, resource) {
            if matches!(entry, entries::Entry::Input(_)) && counters.is_empty() {
                continue;
            }
            let index = *self.entered.entry(entry).or_insert_with(|| {
                count.records.push(Intended::default());
                counters.iter().for_each(|book| count.books[*book].records.push(count.records.len() - 1));
                count.records.len() - 1
            });
            let was_in: HashSet<_> =
                count.records[index].writes.iter().filter_map(|write| write.book).collect();
            let is_in: HashSet<_> = record.writes.iter().filter_map(|write| write.book).collect();
            is_in.difference(&was_in).for_each(|book| count.books[*book].records.push(index));
            count.records[index] = Intended { cancelled_us: count.records[index].cancelled_us, ..record };
        }
    }

    /// Of the payments that matter: how many of this round's were rejected or held, and how many of any round's count.
    pub fn rejected_and_live(&self, session: &Session) -> (usize, usize) {
        let Some(book) = self.books.first() else { return (0, 0) };
        let this_round: Vec<_> =
            self.records().into_iter().filter(|index| !self.earlier.contains(index)).collect();
        session.books.ask(|count| {
            (
                watch::rejected_and_live(count, *book, &this_round).0,
                watch::rejected_and_live(count, *book, &self.records()).1,
            )
        })
    }

    /// Reads each source until what is due has shown in it. Without `waits`, reads it once.
    pub async fn await_effects(
        &mut self,
        session: &Session,
        terms: &Terms,
        history: &mut History,
        waits: bool,
    ) -> Result<(), Stop> {
        self.await_as(self.occasion.clone(), session, terms, history, waits).await
    }

    async fn await_as(
        &mut self,
        occasion: Occasion,
        session: &Session,
        terms: &Terms,
        history: &mut History,
        waits: bool,
    ) -> Result<(), Stop> {
        self.enter(session, terms, history);
        let (books, records, log) = (&session.books, self.records(), &mut history.exchanges);
        let made_us = books.ask(|count| {
            records.iter().filter_map(|it| Some(count.records[*it].writes.first()?.ended_us)).max()
        });
        let Some(made_us) = made_us else { return Ok(()) };
        // A payment may have gone to another payer, such as the second tenant's.
        let is_owed = |book: &usize| {
            let source = books.sources(*book).pop();
            source.is_some_and(|source| books.ask(|count| !watch::has_shown(count, *book, source, &records)))
        };
        let others =
            self.books(session).into_iter().filter(|book| !self.books.contains(book) && is_owed(book));
        for book in self.books.iter().copied().chain(others).collect::<Vec<_>>() {
            // The total, where there is one: it is what trails, and the list is read at the end anyway.
            let Some(source) = books.sources(book).pop() else { continue };
            if source != Source::Total && books.ask(|count| watch::is_in_doubt(count, book, &records)) {
                session
                    .client
                    .sleep(session.options.settle.min(
                        session.learnt.slowest_create(&books.ask(|it| it.books[book].resource.clone())) * 3,
                    ))
                    .await?;
            }
            let is_blind = books.turns.blind.borrow().contains(&source);
            let limit = if is_blind || !waits { Default::default() } else { session.options.watch() };
            let has_shown = || books.ask(|count| watch::has_shown(count, book, source, &records));
            // Nobody else writes to a payer of our own, so what has shown there needs no look before the closing count.
            let is_own_and_read = books.ask(|count| {
                let mut readings = count.books[book].readings_of(source);
                !count.books[book].shared && readings.any(|reading| reading.at_us > made_us)
            });
            if source == Source::Total && occasion != Occasion::Control && is_own_and_read && has_shown() {
                continue;
            }
            for look in 0.. {
                let waited = session.since(made_us);
                session.take_reading(log, book, source, occasion.clone()).await?;
                if has_shown() {
                    session.learnt.lag.update(|lag| if look > 0 { lag.max(waited) } else { lag });
                    books.turns.blind.borrow_mut().remove(&source);
                    break;
                }
                let pause = next::pause(waited, limit);
                // The payment may have been rejected since its answer.
                let is_worth_asking = look % 2 == 1 || (pause.is_none() && waits);
                if source == Source::Total && is_worth_asking && books.access(book).listing.is_some() {
                    session.take_reading(log, book, Source::List, occasion.clone()).await?;
                    if has_shown() {
                        break;
                    }
                }
                let Some(pause) = pause else {
                    books.turns.blind.borrow_mut().extend(waits.then_some(source));
                    break;
                };
                session.client.sleep(pause.max(session.learnt.lag.get().saturating_sub(waited))).await?;
            }
        }
        Ok(())
    }

    fn counters(&self, session: &Session) -> Vec<(usize, Source)> {
        let sources = self
            .books
            .iter()
            .flat_map(|book| session.books.sources(*book).into_iter().map(|source| (*book, source)));
        sources.filter(|(_, source)| source.is_counter()).collect()
    }

    /// The records that were just set up may raise a counter too.
    pub async fn read_before_control(
        &mut self,
        session: &Session,
        terms: &Terms,
        history: &mut History,
    ) -> Result<(), Stop> {
        self.enter(session, terms, history);
        let counters = self.counters(session);
        if !counters.is_empty() && !self.entered.is_empty() {
            session.client.sleep(session.options.settle).await?;
        }
        for (book, source) in counters {
            session.take_reading(&mut history.exchanges, book, source, Occasion::BeforeControl).await?;
        }
        Ok(())
    }

    pub async fn await_control(
        &mut self,
        session: &Session,
        terms: &Terms,
        history: &mut History,
    ) -> Result<(), Stop> {
        self.await_as(Occasion::Control, session, terms, history, true).await?;
        // One effect may raise a counter in several steps.
        for (book, source) in self.counters(session) {
            session.client.sleep(session.options.settle).await?;
            session.take_reading(&mut history.exchanges, book, source, Occasion::Control).await?;
        }
        Ok(())
    }

    /// Notes that the record was cancelled just now, and gives the total a moment to drop it. It need not.
    pub async fn await_cancellation(
        &mut self,
        session: &Session,
        terms: &Terms,
        history: &mut History,
        record: usize,
    ) -> Result<(), Stop> {
        self.enter(session, terms, history);
        let cancelled_us = session.now_us();
        let Some(index) = self.entered.get(&entries::Entry::Record(record)) else { return Ok(()) };
        session.books.count.borrow_mut().records[*index].cancelled_us = Some(cancelled_us);
        let Some(book) =
            self.books.first().copied().filter(|book| session.books.sources(*book).contains(&Source::Total))
        else {
            return Ok(());
        };
        loop {
            session.take_reading(&mut history.exchanges, book, Source::Total, self.occasion.clone()).await?;
            let has_dropped = session.books.ask(|count| watch::has_dropped(count, book, cancelled_us));
            let limit = session.options.settle + session.learnt.lag.get();
            match next::pause(session.since(cancelled_us), limit).filter(|_| !has_dropped) {
                Some(pause) => session.client.sleep(pause.max(limit / 2)).await?,
                None => return Ok(()),
            }
        }
    }
}
