//! What the cases of one run share, and the way from a request to an entry of a history.

use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use rust_decimal::Decimal;
use serde_json::Value;

use super::Options;
use super::books::Books;
use super::drafts::Draft;
use super::fixtures::Fixtures;
use super::learnt::Learnt;
use crate::client::{Client, OnFailure, OutgoingRequest, Stop};
use crate::ledger::{Cap, Effect, Ledger, Reservation, Undo};
use crate::model::{CutPoint, Exchange, Outcome, Price, Profile, Purpose, Request, Seen, Tenant};
use crate::suite::{Faker, Resource, Scope, Template, naming};
use crate::transport::{Release, Sent};

pub struct Session {
    pub client: Client,
    pub options: Options,
    pub ledger: Ledger,
    pub faker: Faker,
    pub fixtures: Fixtures,
    pub books: Books,
    pub learnt: Learnt,
    /// Set once the relays are open.
    pub backend: tokio::sync::OnceCell<crate::backend::Backend>,
    /// How many more bursts may be sent again for being merely loose.
    pub spare_bursts: Cell<usize>,
    /// The keys of payments that have left and have led to no answer yet, each with its resource.
    pub unanswered: RefCell<IndexMap<String, Arc<str>>>,
}

/// An answer from the application, unmasked, for the steps that follow from it.
#[derive(Default)]
pub struct Reply {
    /// 0 if the application gave none.
    pub status: u16,
    pub json: Value,
    /// The record's id as the server gave it.
    pub id: Option<String>,
}

impl Reply {
    pub fn succeeded(&self) -> bool {
        (200..300).contains(&self.status)
    }
}

impl Session {
    pub fn new(client: Client, options: Options, cap: Cap) -> anyhow::Result<Self> {
        let learnt = Learnt::default();
        // Smoke would rather be quick.
        learnt
            .release
            .set(Release { expects_continue: options.profile > Profile::Smoke, ..Release::default() });
        Ok(Self {
            faker: Faker::new(client.suite.smallest_amount()?),
            ledger: Ledger::new(cap),
            fixtures: Fixtures::default(),
            books: Books::default(),
            learnt,
            backend: Default::default(),
            spare_bursts: Cell::new(0),
            unanswered: RefCell::default(),
            client,
            options,
        })
    }

    /// How long to wait for something that should come by itself, such as a level or a verification.
    pub fn patience(&self) -> Duration {
        self.options.watch().max(self.options.settle.saturating_mul(8)).max(Duration::from_secs(3))
    }

    pub fn now_us(&self) -> u64 {
        self.client.clock().as_micros() as u64
    }

    pub fn since(&self, moment_us: u64) -> Duration {
        self.client.clock().saturating_sub(Duration::from_micros(moment_us))
    }

    /// Whether half of each cap is still free, so that work we could do without leaves enough for the rest.
    pub fn has_room_to_spare(&self) -> bool {
        self.client.requests() < self.client.max_requests / 2
            && self.ledger.spent() <= self.ledger.cap.amount / Decimal::TWO
    }

    /// Why the run is ending early, if it is.
    pub fn halted(&self) -> Option<String> {
        self.client.halt_reason().cloned().or(self.ledger.refusal())
    }

    /// Sends a request that makes nothing, and logs every try with the facts that `resource` finds in its answer.
    pub async fn send(
        &self,
        log: &mut Vec<Exchange>,
        purpose: Purpose,
        resource: Option<&Resource>,
        outgoing: OutgoingRequest<'_>,
    ) -> Result<Reply, Stop> {
        self.client
            .send(outgoing, |request, sent, _| self.record(log, purpose.clone(), resource, request, sent))
            .await
    }

    /// Sends a GET whose answer is not a record.
    pub async fn get(
        &self,
        log: &mut Vec<Exchange>,
        purpose: Purpose,
        tenant: Tenant,
        path: &Template,
        scope: &Scope,
    ) -> Result<Reply, Stop> {
        let request = self.client.request(tenant, "GET", path, scope, 0)?;
        self.send(log, purpose, None, OutgoingRequest::new(tenant, request)).await
    }

    pub fn record(
        &self,
        log: &mut Vec<Exchange>,
        purpose: Purpose,
        resource: Option<&Resource>,
        request: Request,
        sent: Sent,
    ) -> Reply {
        let mut reply = reply_to(&sent.outcome);
        let seen = resource
            .map(|resource| resource.sighting(&purpose, reply.status, &reply.json))
            .unwrap_or_default();
        reply.id.clone_from(&seen.id);
        let mut exchange = self.client.exchange(purpose, request, sent, seen);
        if let Some(resource) = resource {
            self.client.note_places(&mut exchange, resource, &reply.json);
        }
        log.push(exchange);
        reply
    }

    /// Sends a create within the caps. `known_id` is the record's id, if an earlier answer gave it.
    pub async fn create(
        &self,
        log: &mut Vec<Exchange>,
        draft: &Draft<'_>,
        known_id: Option<&str>,
        on_failure: OnFailure,
    ) -> Result<Reply, Stop> {
        let outgoing = OutgoingRequest {
            new_connection: draft.call().new_connection,
            must_exist: !draft.resource.optional && !draft.call().body.is_invalid(),
            needs_json: !draft.resource.is_any_api(),
            on_failure,
            statuses: Some(&draft.resource.status),
            payment: Some((&self.ledger, draft.price)),
            ..OutgoingRequest::new(draft.call().tenant, draft.request.clone())
        };
        let was_unanswered = self.expect_answer(draft, known_id);
        let logged = log.len();
        let record =
            |request, sent, reservation| self.record_create(log, draft, known_id, request, sent, reservation);
        let reply = self.client.send(outgoing, record).await;
        if !was_unanswered && !log[logged..].iter().any(Exchange::is_in_doubt) {
            draft.attempt.key.iter().for_each(|key| drop(self.unanswered.borrow_mut().swap_remove(key)));
        }
        reply
    }

    /// Notes a payment that is about to leave, so that a run which ends before its answer can still list it.
    /// Says whether an earlier request with its key is still unanswered.
    pub fn expect_answer(&self, draft: &Draft, known_id: Option<&str>) -> bool {
        let key = draft.attempt.key.as_ref().filter(|_| draft.price != Price::Free && known_id.is_none());
        key.is_some_and(|key| {
            self.unanswered.borrow_mut().insert(key.clone(), draft.resource.name.clone()).is_some()
        })
    }

    /// Logs one try at a create, and keeps the ledger on it.
    pub fn record_create(
        &self,
        log: &mut Vec<Exchange>,
        draft: &Draft,
        known_id: Option<&str>,
        request: Request,
        sent: Sent,
        reservation: Option<Reservation>,
    ) -> Reply {
        let (resource, key) = (draft.resource, draft.attempt.key.as_deref());
        let (mut reply, mut seen) = (reply_to(&sent.outcome), Seen::default());
        let is_accepted = reply.succeeded() || resource.status.states(reply.status);
        match sent.outcome.answer() {
            Some(answer) if reply.succeeded() || resource.status.created.contains(&reply.status) => {
                (reply.id, seen) = resource.read_created(answer, &reply.json, &draft.body);
            }
            Some(answer) if (300..500).contains(&reply.status) => {
                let mut leads = self.learnt.id_leads.borrow_mut();
                reply.id =
                    naming::named_record(answer, known_id, leads.entry(resource.name.clone()).or_default());
                seen.names.clone_from(&reply.id);
            }
            _ => {}
        }
        let is_replay = resource.status.means_replay(reply.status) || seen.names.is_some();
        if is_accepted && !is_replay && known_id.is_none() {
            self.learnt.time_create(&resource.name, sent.ended - sent.at);
        }
        if is_accepted || reply.id.is_some() {
            key.into_iter().for_each(|key| drop(self.unanswered.borrow_mut().swap_remove(key)));
        }
        reservation
            .into_iter()
            .for_each(|it| it.settle(key, effect(&sent.outcome, reply.id.as_deref(), is_replay)));
        if is_accepted && resource.has_key_in_path() {
            reply.id = reply.id.or(key.map(|key| resource.key_as_sent(key)));
        }
        // An action may answer with the record that it acts on, which is listed already.
        let is_parents = |id: &str| resource.is_action && request.has_in_path(id);
        if let Some(id) = reply.id.as_deref().filter(|id| Some(*id) != known_id && !is_parents(id)) {
            self.list_as_ours(resource, draft.call().tenant, &draft.scope, id);
        }
        let mut exchange = self.client.exchange(draft.purpose(), request, sent, seen);
        exchange.note_generated(&draft.generated);
        self.client.note_places(&mut exchange, resource, &reply.json);
        log.push(exchange);
        reply
    }

    /// Adds a record to those that the report lists and that are cleaned up.
    pub fn list_as_ours(&self, resource: &Resource, tenant: Tenant, scope: &Scope, id: &str) {
        self.ledger.made(&resource.name, id, self.undo(resource, tenant, scope, id));
    }

    pub fn undo(&self, resource: &Resource, tenant: Tenant, scope: &Scope, id: &str) -> Option<Undo> {
        // A server that answers a create with a record of the user's must not get that record undone.
        let (method, path) =
            resource.undo().filter(|_| self.client.suite.given(tenant, resource) != Some(id))?;
        let request = self.client.request(tenant, method, path, &scope.with_id(id), 0).ok()?;
        Some(Undo { tenant, request, is_deactivation: resource.cleanup.is_none() })
    }
}

fn reply_to(outcome: &Outcome) -> Reply {
    let Some(answer) = outcome.answer().filter(|answer| answer.is_from_application()) else {
        return Reply::default();
    };
    let json = if answer.status < 400 { answer.json() } else { Value::Null };
    Reply { status: answer.status, json, id: None }
}

fn effect<'a>(outcome: &Outcome, id: Option<&'a str>, is_replay: bool) -> Effect<'a> {
    match (outcome, id) {
        (_, Some(id)) => Effect::Record { id, is_replay },
        (Outcome::NotSent { .. } | Outcome::Cut { at: CutPoint::MidBody }, _) => Effect::None,
        (Outcome::Answered(answer), _) if is_replay || matches!(answer.status, 400..=407 | 409..500) => {
            Effect::None
        }
        _ => Effect::Unknown,
    }
}
