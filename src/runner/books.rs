//! The run's count while it is being written: one book for each payer, and one for each counter.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use rust_decimal::Decimal;
use tokio::sync::OnceCell;

use super::drafts::Draft;
use super::listing::Listing;
use super::plan::Case;
use super::session::Session;
use super::turn::Turns;
use crate::client::Stop;
use crate::evidence::{Reader, Unreadable, command, provider, total};
use crate::judge::next;
use crate::model::{Book, Count, Exchange, Occasion, Purpose, Reading, Request, Source, Tenant};
use crate::suite::{Resource, Scope};

type Once<T> = Rc<OnceCell<T>>;

/// A resource, a tenant, and the payer's id.
type Payer = (Arc<str>, Tenant, Option<String>);

#[derive(Default)]
pub struct Books {
    pub count: RefCell<Count>,
    pub turns: Turns,
    /// How each book is read, by its index.
    access: RefCell<Vec<Rc<Access>>>,
    by_payer: RefCell<HashMap<Payer, Once<usize>>>,
    counters: OnceCell<Vec<usize>>,
    /// Whether the first payer that we made began with a total of zero. If so, the others' is not read.
    begins_at_zero: OnceCell<bool>,
    measured: RefCell<HashSet<Arc<str>>>,
    measured_in_set_up: RefCell<HashSet<String>>,
}

#[derive(Default)]
pub struct Access {
    pub scope: Scope,
    pub total: Option<Request>,
    pub listing: Option<Listing>,
}

impl Books {
    /// Says whether this is the first call for the resource.
    pub fn claim_control(&self, resource: &Arc<str>) -> bool {
        self.measured.borrow_mut().insert(resource.clone())
    }

    /// Says whether the log sets up a resource that no earlier call has seen set up.
    pub fn claim_set_up(&self, log: &[Exchange]) -> bool {
        let mut measured = self.measured_in_set_up.borrow_mut();
        let known = measured.len();
        for exchange in log {
            if let Purpose::SetUp { resource } = &exchange.purpose {
                measured.insert(resource.clone());
            }
        }
        measured.len() > known
    }

    pub fn are_counters_open(&self) -> bool {
        self.counters.get().is_some_and(|books| !books.is_empty())
    }

    pub fn add(&self, book: Book, access: Access) -> usize {
        self.count.borrow_mut().books.push(book);
        self.access.borrow_mut().push(access.into());
        self.access.borrow().len() - 1
    }

    /// Forgets the books that are open, so that the cases that follow open their own.
    pub fn discard(&self) {
        self.count.take();
        self.access.take();
        self.by_payer.take();
    }

    pub fn access(&self, book: usize) -> Rc<Access> {
        self.access.borrow()[book].clone()
    }

    pub fn sources(&self, book: usize) -> Vec<Source> {
        self.count.borrow().books[book].sources.clone()
    }

    /// Asks the judge something about the count so far.
    pub fn ask<T>(&self, question: impl FnOnce(&Count) -> T) -> T {
        question(&self.count.borrow())
    }
}

impl Session {
    /// The book of the payer that the draft names, with its opening readings. Nothing, if the suite has no such source.
    pub async fn book_of(
        &self,
        log: &mut Vec<Exchange>,
        case: &Case,
        draft: &Draft<'_>,
    ) -> Result<Option<usize>, Stop> {
        let book = self.open_book(log, case, draft.resource, draft.call().tenant, &draft.scope).await?;
        if let Some(book) = book {
            self.books.access(book).listing.iter().for_each(|listing| listing.remember(&draft.body));
        }
        Ok(book)
    }

    pub async fn open_book(
        &self,
        log: &mut Vec<Exchange>,
        case: &Case,
        resource: &Resource,
        tenant: Tenant,
        scope: &Scope,
    ) -> Result<Option<usize>, Stop> {
        if !resource.is_witnessed() {
            return Ok(None);
        }
        let payer = resource.witness.owner.as_ref().and_then(|owner| Some(scope.record(owner)?.id.clone()));
        let once = self
            .books
            .by_payer
            .borrow_mut()
            .entry((resource.name.clone(), tenant, payer.clone()))
            .or_default()
            .clone();
        let book = *once.get_or_try_init(|| self.add_book(log, resource, tenant, payer, scope)).await?;
        let sources = &mut self.books.count.borrow_mut().books[book].sources;
        if case.counts_rows() && resource.witness.list.is_some() && !sources.contains(&Source::List) {
            sources.insert(0, Source::List);
        }
        Ok(Some(book))
    }

    async fn add_book(
        &self,
        log: &mut Vec<Exchange>,
        resource: &Resource,
        tenant: Tenant,
        payer: Option<String>,
        scope: &Scope,
    ) -> Result<usize, Stop> {
        let (client, witness) = (&self.client, &resource.witness);
        let given = witness
            .owner
            .as_ref()
            .and_then(|owner| client.suite.given(tenant, &client.suite.resources[owner]));
        let shared = payer.is_none() || payer.as_deref() == given;
        let total = witness
            .total
            .as_ref()
            .map(|total| client.request(tenant, "GET", &total.path, scope, 0))
            .transpose()?;
        let listing =
            witness.list.as_ref().map(|list| Listing::new(client, list, tenant, scope, payer.clone()));
        // Reading the list comes first, so that the total shows it if a read pays.
        let list = (listing.is_some() && (shared || total.is_none())).then_some(Source::List);
        let book = Book {
            resource: resource.name.clone(),
            tenant,
            payer: payer.map(|id| client.secrets.masked(id)),
            shared,
            sources: list.into_iter().chain(total.is_some().then_some(Source::Total)).collect(),
            total_path: total.as_ref().map(|request| client.path_of(request)),
            ..Book::default()
        };
        let book = self.books.add(book, Access { scope: scope.clone(), total, listing });
        if shared {
            self.open_shared(log, book).await?;
        } else if witness.total.is_some() {
            let mut has_read = false;
            let first = self.books.begins_at_zero.get_or_try_init(async || {
                has_read = true;
                self.open_new_payer(log, book).await.map(|total| total == Some(Decimal::ZERO))
            });
            if !*first.await? && !has_read {
                self.take_reading(log, book, Source::Total, Occasion::Opening).await?;
            }
        }
        Ok(book)
    }

    pub async fn open_shared(&self, log: &mut Vec<Exchange>, book: usize) -> Result<(), Stop> {
        for source in self.books.sources(book).into_iter().rev() {
            self.take_reading(log, book, source, Occasion::Opening).await?;
        }
        Ok(())
    }

    /// The payer may be too new for a read that trails.
    async fn open_new_payer(&self, log: &mut Vec<Exchange>, book: usize) -> Result<Option<Decimal>, Stop> {
        let began_us = self.now_us();
        loop {
            let total = self.take_reading(log, book, Source::Total, Occasion::Opening).await?;
            let is_missing = log.last().is_some_and(|last| last.status() == Some(404));
            match next::pause(self.since(began_us), self.options.watch()).filter(|_| is_missing) {
                Some(pause) => self.client.sleep(pause).await?,
                None => return Ok(total),
            }
        }
    }

    /// The books of the run's counters, with their opening readings.
    pub async fn counter_books(&self, resource: &Arc<str>) -> Result<&[usize], Stop> {
        let opened = self.books.counters.get_or_try_init(async || {
            let mut books = Vec::new();
            for source in self.options.counters() {
                // Only the backend that we started calls the provider's relay.
                let book = Book {
                    resource: resource.clone(),
                    shared: source == Source::Command,
                    sources: vec![source],
                    ..Book::default()
                };
                let book = self.books.add(book, Access::default());
                if self.take_reading(&mut Vec::new(), book, source, Occasion::Opening).await?.is_none() {
                    let trouble = self.books.ask(|count| count.books[book].readings[0].trouble.clone());
                    return Err(self.client.halt(trouble.unwrap_or_default()));
                }
                books.push(book);
            }
            Ok(books)
        });
        opened.await.map(Vec::as_slice)
    }

    /// Reads one source of a book, and enters the reading. A source that cannot be read is entered as that.
    pub async fn take_reading(
        &self,
        log: &mut Vec<Exchange>,
        book: usize,
        source: Source,
        occasion: Occasion,
    ) -> Result<Option<Decimal>, Stop> {
        let (resource, tenant) =
            self.books.ask(|count| (count.books[book].resource.clone(), count.books[book].tenant));
        let (resource, access) = (&self.client.suite.resources[&resource], self.books.access(book));
        let (mut reader, at_us) = (Reader { client: &self.client, tenant, log }, self.now_us());
        let value = match (source, resource.witness.total.as_ref().zip(access.total.clone()), &access.listing)
        {
            (Source::Total, Some((spec, request)), _) => total::read(&mut reader, spec, request).await,
            (Source::List, _, Some(listing)) => {
                listing.read(self, &mut reader, resource, book, &occasion, at_us).await
            }
            (Source::Provider, ..) => provider::read(self.backend.get()),
            (Source::Command, ..) => {
                command::read(&self.client, self.options.count.as_deref().unwrap_or_default()).await
            }
            _ => Err(Unreadable("this run does not have that source".to_owned())),
        };
        if let Some(why) = self.client.halt_reason().filter(|_| value.is_err()) {
            return Err(Stop::Trouble(why.clone()));
        }
        let trouble = value.as_ref().err().map(|Unreadable(why)| self.client.secrets.masked(why));
        let reading = Reading { source, occasion, at_us, value: value.ok(), trouble };
        let value = reading.value;
        self.books.count.borrow_mut().books[book].readings.push(reading);
        Ok(value)
    }
}
