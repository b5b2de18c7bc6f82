//! Counts money and records before and after a case. One case at a time holds an owner, so each payout has its case.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use rust_decimal::Decimal;
use tokio::sync::{OnceCell, OwnedSemaphorePermit, Semaphore};

use super::fixtures::Party;
use super::play::Play;
use crate::client::Stop;
use crate::judge::{Balance, balance};
use crate::model::{Body, Exchange, Purpose, Reading, Tenant, Total, Witness, Worth};
use crate::suite::{Scope, decimal};

/// The owners of each witnessed resource.
pub struct Owners {
    most: usize,
    pools: RefCell<HashMap<Arc<str>, Rc<Pool>>>,
}

pub struct Pool {
    turns: Arc<Semaphore>,
    idle: RefCell<Vec<Books>>,
    made: Cell<usize>,
    /// Whether the first owner that we made began with a total of zero. If so, the others' is not read.
    begins_at_zero: OnceCell<bool>,
    /// Whether any case has seen its payout in the total.
    is_proven: Cell<bool>,
    /// Which of the list's paths has shown a record of ours.
    pub list_route: Cell<Option<usize>>,
}

/// What is known of one owner between cases.
#[derive(Default)]
pub struct Books {
    number: usize,
    /// The last reading that the next case can start from, and its exchange.
    total: Option<(Decimal, Option<Exchange>)>,
    owed: Vec<Worth>,
    pub rows: HashSet<String>,
    /// Whether `rows` holds all that was listed when the last case ended.
    pub is_listed: bool,
    pub has_foreign_rows: bool,
}

/// A case's hold on an owner. One that is dropped mid-case takes its books with it, since effects may still be landing.
pub struct Lease {
    pub pool: Rc<Pool>,
    pub books: Books,
    pub scope: Scope,
    pub is_shared: bool,
    before: Option<Reading<Decimal>>,
    _turn: OwnedSemaphorePermit,
}

impl Owners {
    pub fn new(most: usize) -> Self {
        Self { most, pools: RefCell::default() }
    }
}

impl Play<'_> {
    pub async fn open_books(&mut self) -> Result<Lease, Stop> {
        let (session, suite) = (self.session, &self.session.client.suite);
        let owner = self.resource.witness.owner.as_ref();
        let is_shared = owner.is_none_or(|owner| suite.given(Tenant::Own, &suite.resources[owner]).is_some());
        let new_pool = || Pool {
            turns: Arc::new(Semaphore::new(if is_shared { 1 } else { session.owners.most })),
            idle: RefCell::default(),
            made: Cell::new(0),
            begins_at_zero: OnceCell::new(),
            is_proven: Cell::new(false),
            list_route: Cell::new(None),
        };
        let pool = session
            .owners
            .pools
            .borrow_mut()
            .entry(self.resource.name.clone())
            .or_insert_with(|| new_pool().into())
            .clone();
        let turn = session
            .client
            .unless_halted(pool.turns.clone().acquire_owned())
            .await?
            .map_err(anyhow::Error::from)?;
        let idle = pool.idle.borrow_mut().pop();
        let is_new = idle.is_none();
        let books = idle.unwrap_or_else(|| Books {
            number: pool.made.get(),
            is_listed: !is_shared,
            ..Books::default()
        });
        self.party = Party::Owner(books.number);
        self.counts_effects = true;
        pool.made.set(pool.made.get() + usize::from(is_new));
        let scope = match self.fixtures(Tenant::Own, self.party).await {
            Ok(scope) => scope,
            Err(stop) => {
                // The next case gets the same owner, and so the same refusal without asking again.
                pool.idle.borrow_mut().push(books);
                return Err(stop);
            }
        };
        let mut lease = Lease { pool, books, scope, is_shared, before: None, _turn: turn };

        if !lease.books.is_listed {
            self.list(&mut lease, &[], false).await?;
        }
        if self.resource.witness.total.is_some() {
            lease.before = Some(self.opening_total(&mut lease, is_new).await?);
        }
        Ok(lease)
    }

    async fn opening_total(&mut self, lease: &mut Lease, is_new: bool) -> Result<Reading<Decimal>, Stop> {
        match lease.books.total.take() {
            // Other callers' rows that we have seen must be in the total before it can serve as a start.
            _ if lease.books.has_foreign_rows => self.session.client.sleep(self.settle_time()).await?,
            Some((total, exchange)) => {
                self.history.exchanges.extend(exchange);
                return Ok(Reading::Seen(total));
            }
            None => {}
        }
        if lease.is_shared || !is_new {
            return self.total(&lease.scope).await;
        }
        let mut own_reading = None;
        let first_look = lease.pool.begins_at_zero.get_or_try_init(async || {
            let mut reading = self.total(&lease.scope).await?;
            // The owner may be too new for a read that trails.
            if reading.seen().is_none() {
                self.session.client.sleep(self.settle_time()).await?;
                reading = self.total(&lease.scope).await?;
            }
            Ok::<_, Stop>(*own_reading.insert(reading) == Reading::Seen(Decimal::ZERO))
        });
        match (*first_look.await?, own_reading) {
            (_, Some(reading)) => Ok(reading),
            (true, None) => Ok(Reading::Seen(Decimal::ZERO)),
            (false, None) => self.total(&lease.scope).await,
        }
    }

    async fn total(&mut self, scope: &Scope) -> Result<Reading<Decimal>, Stop> {
        let (session, log) = (self.session, &mut self.history.exchanges);
        let spec =
            self.resource.witness.total.as_ref().expect("a total is read only where the suite names one");
        let reply = session.get(log, Purpose::Witness, Tenant::Own, &spec.path, scope).await?;
        Ok(match spec.at.first(&reply.json, decimal) {
            Some(total) => Reading::Seen(total),
            None if reply.succeeded() => {
                Reading::Blind(format!("the total's answer has no amount at {}", spec.at.describe()))
            }
            None => Reading::Blind(format!("reading the total gave {}", reply.status)),
        })
    }

    /// The reading also becomes the next case's opening one.
    async fn closing_total(&mut self, lease: &mut Lease) -> Result<Option<Reading<Total>>, Stop> {
        let before = match &lease.before {
            None => return Ok(None),
            Some(Reading::Blind(why)) => return Ok(Some(Reading::Blind(why.clone()))),
            Some(Reading::Seen(before)) => *before,
        };
        let after = self.total(&lease.scope).await?;
        lease.books.total = after.seen().map(|after| (*after, self.history.exchanges.last().cloned()));
        let (proven, owed) = (lease.pool.is_proven.get(), lease.books.owed.clone());
        Ok(Some(match after {
            Reading::Seen(after) => Reading::Seen(Total { before, after, proven, owed }),
            Reading::Blind(why) => Reading::Blind(why),
        }))
    }

    /// Reads the witnesses once the case's effects have settled, and again if they may just be late.
    pub async fn close_books(&mut self, mut lease: Lease, counts_rows: bool) -> Result<(), Stop> {
        let client = &self.session.client;
        client.sleep(self.settle_time().saturating_sub(self.last_write.elapsed())).await?;
        let own = self.records.values().filter(|slot| slot.tenant == Tenant::Own);
        let wanted: Vec<_> = own.filter_map(|slot| slot.id.clone()).collect();
        // Another caller's payment can be in the total a little before it is in the list, so a shared one gets a third look.
        let looks = if lease.is_shared && lease.before.is_some() { 3 } else { 2 };
        let mut witness = Witness { shared: lease.is_shared, ..Witness::default() };
        let (mut found, mut new_rows) = (Balance::Short, Vec::new());
        for look in 0..looks {
            if look > 0 {
                client.sleep(self.settle_time()).await?;
            }
            // A shared total comes before the list, and a surplus in it stands while the list catches up.
            if lease.is_shared && (look != 1 || found == Balance::Short) {
                witness.total = self.closing_total(&mut lease).await?;
            }
            if counts_rows || lease.is_shared || look > 0 || lease.before.is_none() {
                (witness.list, new_rows) = self.list(&mut lease, &wanted, look == 0).await?;
            }
            // Our own comes after it, and so also shows whether reading the list pays.
            if !lease.is_shared {
                witness.total = self.closing_total(&mut lease).await?;
            }
            found = balance(&self.history, &witness);
            if found == Balance::Even || (found == Balance::Over && !lease.is_shared) || wanted.is_empty() {
                break;
            }
        }

        let names_others =
            self.history.creates().any(|(_, _, attempt)| attempt.call.body == Body::OtherParties);
        if names_others && lease.pool.begins_at_zero.get() == Some(&true) {
            let strangers = self.fixtures(Tenant::Own, Party::Strangers).await?;
            witness.bystander = self.total(&strangers).await?.seen().copied();
        }
        self.hand_back(lease, witness, found, new_rows);
        Ok(())
    }

    /// Leaves the owner to the next case, with what this one learnt.
    fn hand_back(&mut self, lease: Lease, witness: Witness, found: Balance, new_rows: Vec<String>) {
        let Lease { pool, mut books, .. } = lease;
        let moved = witness
            .total
            .as_ref()
            .and_then(Reading::seen)
            .map_or(Decimal::ZERO, |total| total.after - total.before);
        let made = self.history.creates().filter(|(_, exchange, attempt)| {
            exchange.seen.id.is_some() && attempt.call.tenant == Tenant::Own
        });
        let mut worths = HashMap::new();
        for (_, exchange, attempt) in made {
            worths.entry(&exchange.seen.id).or_insert(Worth { net: attempt.amount, ..exchange.seen.worth });
        }
        match found {
            Balance::Even if moved > Decimal::ZERO => pool.is_proven.set(true),
            Balance::Short => books.owed.extend(worths.into_values()),
            // What the server paid behind our back counts towards the cap too.
            Balance::Over => self.session.spending.correct(
                (moved - worths.values().filter_map(|worth| worth.net).sum::<Decimal>()).max(Decimal::ZERO),
            ),
            _ => {}
        }
        books.rows.extend(new_rows.into_iter().chain(self.ids.keys().cloned()));
        self.history.witness = Some(witness);
        pool.idle.borrow_mut().push(books);
    }
}
