//! The caller's side of a trial: makes records of one resource, sends each request exactly once, and keeps the history.

use std::collections::HashMap;
use std::time::Duration;

use rust_decimal::Decimal;

use super::super::drafts::Draft;
use super::super::fixtures::Party;
use super::super::plan::{self, Case};
use super::super::player::Player;
use super::super::session::{Reply, Session};
use crate::client::{OnFailure, OutgoingRequest, Stop};
use crate::evidence::command;
use crate::judge::failures::shows_unpaid;
use crate::model::{
    Body, Call, Exchange, Fact, History, Occasion, Outcome, Purpose, Source, Statuses, Tenant,
};

/// A payer that no other case has.
const PAYER: Party = Party::Payer(usize::MAX);

/// A quote that is about to expire is renewed before a retry.
const TIME_TO_USE_US: u64 = 1_000_000;

pub struct Caller<'a> {
    player: Player<'a>,
    /// Each record's latest request.
    drafts: HashMap<usize, Draft<'a>>,
    /// The book in which the payer's total and list are read.
    book: Option<usize>,
    /// The records whose last retry was refused.
    refused: Vec<usize>,
}

/// A request that has ended, and is not in the history yet.
pub struct Sent {
    record: usize,
    reply: Reply,
    /// The tries that were throttled, and then the one that counts.
    exchanges: Vec<Exchange>,
}

impl Sent {
    pub fn id(&self) -> Option<&str> {
        self.reply.id.as_deref()
    }

    pub fn has_answer(&self) -> bool {
        self.exchanges.last().is_some_and(|last| matches!(last.outcome, Outcome::Answered(_)))
    }

    pub fn succeeded(&self) -> bool {
        self.reply.succeeded()
    }

    pub fn shows_unpaid(&self) -> bool {
        self.exchanges
            .last()
            .is_some_and(|last| last.seen.void || shows_unpaid(&self.reply.json, last.place_of(Fact::Id)))
    }
}

impl<'a> Caller<'a> {
    pub fn new(session: &'a Session, case: &'a Case, run: u64) -> Self {
        let mut player = Player::new(session, case, &[], run);
        player.drafts.party = PAYER;
        Self { player, drafts: HashMap::new(), book: None, refused: Vec::new() }
    }

    pub fn exchanges(&self) -> &[Exchange] {
        &self.player.history.exchanges
    }

    pub fn statuses(&self) -> &Statuses {
        &self.player.resource.status
    }

    pub fn allows_stored_errors(&self) -> bool {
        self.player.resource.is_any_api()
    }

    pub fn watch(&self) -> Duration {
        self.player.session.options.watch()
    }

    /// Whether the run's counters are about this resource. A sender moves no money, and a transaction does.
    pub fn has_effect(&self) -> bool {
        plan::is_counted_by_counters(&self.player.session.client.suite, self.player.resource)
    }

    /// The sources that can be read as a number at any time.
    pub fn sources(&self) -> Vec<Source> {
        self.player.terms().sources.iter().copied().filter(|source| *source != Source::Provider).collect()
    }

    /// Makes what a new record needs, and returns its number and its key. Nothing is sent for the record itself.
    pub async fn new_record(&mut self) -> Result<(usize, Option<String>), Stop> {
        let record = self.player.drafts.unused_number();
        let draft = self.draft(record).await?;
        Ok((record, draft.attempt.key.map(|key| draft.resource.key_as_sent(&key))))
    }

    /// A connection of its own, since a pooled one may lead to a process that is dead.
    pub async fn draft(&mut self, record: usize) -> Result<Draft<'a>, Stop> {
        self.draft_call(Call::to(record).on_new_connection()).await
    }

    async fn draft_call(&mut self, call: Call) -> Result<Draft<'a>, Stop> {
        let draft = Box::pin(self.player.draft(call)).await?;
        self.drafts.insert(call.record, draft.clone());
        Ok(draft)
    }

    /// The first attempt may have spent its quote without making the record, so a careful client then takes a new one.
    pub async fn draft_retry(&mut self, record: usize) -> Result<Draft<'a>, Stop> {
        let Player { session, resource, drafts, history, .. } = &self.player;
        let last = &self.drafts[&record];
        let can_renew = session.client.suite.inputs(resource).next().is_some() && !resource.is_any_api();
        let is_stale = self.refused.contains(&record)
            || drafts.may_expire_within(&history.exchanges, &last.scope, TIME_TO_USE_US);
        if can_renew && is_stale && drafts.id_of(record).is_none() {
            return self.draft_call(Call::to(record).on_new_connection().body(Body::Renewed)).await;
        }
        if last.call().body == Body::Renewed { Ok(last.clone()) } else { self.draft(record).await }
    }

    pub async fn send(&self, draft: Draft<'_>) -> Result<Sent, Stop> {
        let (record, mut exchanges) = (draft.call().record, Vec::new());
        let known_id = self.player.drafts.id_of(record);
        let reply =
            self.player.session.create(&mut exchanges, &draft, known_id, OnFailure::ReturnAfter(1)).await?;
        Ok(Sent { record, reply, exchanges })
    }

    /// Returns the request's number.
    pub fn log(&mut self, Sent { record, reply, exchanges }: Sent) -> usize {
        self.refused.retain(|other| *other != record);
        if (400..500).contains(&reply.status) && !self.statuses().is_in_flight(reply.status) {
            self.refused.push(record);
        }
        self.player.drafts.note_id(record, reply.id);
        self.player.history.exchanges.extend(exchanges);
        self.player.history.exchanges.len()
    }

    /// A plain write, retried until it is answered. Returns the record's id.
    pub async fn create(&mut self, record: usize) -> Result<Option<String>, Stop> {
        let draft = self.draft(record).await?;
        let Player { session, resource, history, drafts, .. } = &mut self.player;
        let reply = session.create(&mut history.exchanges, &draft, None, OnFailure::Retry).await?;
        if resource.optional && matches!(reply.status, 404 | 405 | 410) {
            return Err(Stop::Skip("the server does not have this optional route".to_owned()));
        }
        if let Some(last) =
            history.exchanges.last().filter(|_| !reply.succeeded() && !resource.status.states(reply.status))
        {
            return Err(Stop::Trouble(session.client.explain(Tenant::Own, &last.request, &last.outcome)));
        }
        drafts.note_id(record, reply.id.clone());
        Ok(reply.id)
    }

    /// Reads the record, and returns the request's number if it shows the payment as failed or held.
    pub async fn read_whether_unpaid(&mut self, record: usize) -> Result<Option<usize>, Stop> {
        let Player { session, resource, history, drafts, .. } = &mut self.player;
        let (Some(id), draft) = (drafts.id_of(record), &self.drafts[&record]) else { return Ok(None) };
        let (purpose, log) = (Purpose::Read { record, route: 0 }, &mut history.exchanges);
        let reply = if resource.read.is_empty() {
            // The suite names no read, so the usual place is tried.
            let mut request = session.client.request(Tenant::Own, "GET", &resource.path, &draft.scope, 0)?;
            if !resource.has_key_in_path() {
                request.url +=
                    &format!("/{}", percent_encoding::utf8_percent_encode(id, crate::model::URL_RESERVED));
            }
            let outgoing = OutgoingRequest {
                on_failure: OnFailure::ReturnAfter(1),
                ..OutgoingRequest::new(Tenant::Own, request)
            };
            Some(session.send(log, purpose, Some(resource), outgoing).await?)
        } else {
            session.read(log, purpose, resource, Tenant::Own, &draft.scope.with_id(id)).await?
        };
        let id_place = log.last().and_then(|read| read.place_of(Fact::Id));
        let is_unpaid = reply.is_some_and(|reply| {
            reply.succeeded() && (resource.is_void(&reply.json) || shows_unpaid(&reply.json, id_place))
        });
        Ok(is_unpaid.then_some(log.len()))
    }

    /// What the source stands at, if it can be read.
    pub async fn count(&mut self, source: Source) -> Result<Option<Decimal>, Stop> {
        let Player { session, case, resource, history, drafts, .. } = &mut self.player;
        if source == Source::Command {
            let count =
                command::read(&session.client, session.options.count.as_deref().unwrap_or_default()).await;
            return count.map(Some).map_err(|unreadable| session.client.halt(unreadable.0));
        }
        if self.book.is_none() {
            let scope = drafts.fixtures(&mut history.exchanges, &Call::default()).await?;
            self.book =
                Box::pin(session.open_book(&mut history.exchanges, case, resource, Tenant::Own, &scope))
                    .await?;
        }
        let Some(book) = self.book else { return Ok(None) };
        // A book that is not shared keeps only the rows of records that were entered in it, and trials enter none.
        session.books.count.borrow_mut().books[book].shared = true;
        // Hundreds of readings would bury the requests that matter.
        let occasion = Occasion::Turn(case.name.as_str().into());
        Box::pin(session.take_reading(&mut Vec::new(), book, source, occasion)).await
    }

    /// The part of a source's rise that differs from one record to the next.
    pub fn amount_in(&self, source: Source, record: usize) -> Decimal {
        self.drafts[&record].attempt.amount.filter(|_| source == Source::Total).unwrap_or_default()
    }

    pub fn into_history(mut self, ending: Result<(), Stop>) -> History {
        let (secrets, history) = (&self.player.session.client.secrets, &mut self.player.history);
        match ending {
            Ok(()) => {}
            Err(Stop::Trouble(why)) => history.stopped = Some(secrets.masked(why)),
            Err(Stop::Skip(why)) => history.skipped = Some(secrets.masked(why)),
        }
        self.player.history
    }
}
