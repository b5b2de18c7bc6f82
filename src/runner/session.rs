//! What the cases of one run share: the client, the records made, the money spent, and what was learnt of the server.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rust_decimal::Decimal;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::fixtures::Fixtures;
use super::witness::Owners;
use super::{Options, Plan};
use crate::client::{Client, Errand, Spending, Stop};
use crate::model::{Created, Exchange, Profile, Purpose, Request, Seen, Tenant};
use crate::suite::{Faker, Resource, Scope, Template};
use crate::transport::{Release, Sent};

pub struct Session {
    pub client: Client,
    pub options: Options,
    pub faker: Faker,
    pub fixtures: Fixtures,
    pub owners: Owners,
    /// For each resource, which of its `read` paths this server has.
    pub read_routes: RefCell<HashMap<Arc<str>, usize>>,
    /// How many more bursts may be redone for being merely weak.
    pub spare_bursts: Cell<usize>,
    /// How bursts are best held back for this server.
    pub release: Cell<Release>,
    pub interrupted: CancellationToken,
    pub(super) created: RefCell<Vec<Created>>,
    /// How to undo each created record that can be undone, by its index.
    pub(super) undoings: RefCell<HashMap<usize, (Tenant, Request)>>,
    pub spending: Spending,
}

/// An answer from the application, unmasked, for the steps that follow from it.
pub struct Reply {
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
    pub fn new(client: Client, options: Options, plan: &Plan) -> anyhow::Result<Self> {
        Ok(Self {
            faker: Faker::new(client.suite.smallest_amount()?),
            spending: Spending::new(
                options.max_spend.unwrap_or(plan.cost.with_headroom().money),
                "--max-spend raises it",
            ),
            owners: Owners::new(plan.owners),
            // Smoke would rather be quick.
            release: Cell::new(Release {
                expects_continue: options.profile > Profile::Smoke,
                ..Release::default()
            }),
            client,
            options,
            fixtures: Fixtures::default(),
            read_routes: RefCell::default(),
            spare_bursts: Cell::new(1 + plan.cost.requests as usize / 150),
            interrupted: CancellationToken::new(),
            created: RefCell::default(),
            undoings: RefCell::default(),
        })
    }

    /// How long to wait for something that should come by itself: a level, a verification, the end of a first request.
    pub fn patience(&self) -> Duration {
        self.options.settle.saturating_mul(8).max(Duration::from_secs(3))
    }

    /// Whether half of each cap is still free, so that work we could do without leaves enough for the rest.
    pub fn has_room_to_spare(&self) -> bool {
        self.client.requests() < self.client.max_requests / 2
            && self.spending.spent() <= self.spending.cap / Decimal::TWO
    }

    /// Sends the errand until it is answered, and logs every try as `purpose`.
    pub async fn send(
        &self,
        log: &mut Vec<Exchange>,
        purpose: Purpose,
        resource: Option<&Resource>,
        errand: Errand,
    ) -> Result<Reply, Stop> {
        let failed =
            |request, sent| log.push(self.client.exchange(purpose.clone(), request, sent, Seen::default()));
        let (request, sent) = self.client.send(errand, failed).await?;
        Ok(self.log(log, purpose, resource, request, sent))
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
        self.send(log, purpose, None, Errand::new(tenant, request)).await
    }

    /// Logs an exchange, with the facts that `resource` finds in its answer.
    pub fn log(
        &self,
        log: &mut Vec<Exchange>,
        purpose: Purpose,
        resource: Option<&Resource>,
        request: Request,
        sent: Sent,
    ) -> Reply {
        let answer = sent.outcome.answer().filter(|answer| answer.is_from_application());
        let mut reply =
            Reply { status: answer.map_or(0, |answer| answer.status), json: Value::Null, id: None };
        let mut seen = Seen::default();
        if let Some(answer) = answer.filter(|_| reply.succeeded()) {
            reply.json = serde_json::from_str(answer.body.trim_start_matches('\u{feff}')).unwrap_or_default();
            seen = resource.map(|resource| resource.facts(&reply.json)).unwrap_or_default();
            reply.id.clone_from(&seen.id);
        }
        // Where records have no flag, a deletion shows as their absence.
        if resource
            .and_then(|resource| resource.deactivate.as_ref())
            .is_some_and(|action| action.active.is_empty())
        {
            seen.active = match (&purpose, reply.status) {
                (Purpose::Deactivate { .. }, 200..300 | 404 | 410)
                | (Purpose::Read { route: 0, .. }, 404 | 410) => Some(false),
                (Purpose::Read { route: 0, .. }, 200..300) => Some(true),
                _ => None,
            };
        }
        log.push(self.client.exchange(purpose, request, sent, seen));
        reply
    }

    /// Adds a record to those that the report lists and that are cleaned up, and returns its index there.
    pub fn created(&self, resource: &Resource, tenant: Tenant, scope: &Scope, id: &str) -> usize {
        let mut created = self.created.borrow_mut();
        // A server that answers a create with a record of the user's must not get that record undone.
        let undo = resource.undo().filter(|_| self.client.suite.given(tenant, resource) != Some(id));
        if let Some(Ok(request)) =
            undo.map(|(method, path)| self.client.request(tenant, method, path, &scope.with_id(id), 0))
        {
            self.undoings.borrow_mut().insert(created.len(), (tenant, request));
        }
        created.push(Created {
            resource: resource.name.clone(),
            id: self.client.secrets.masked(id).into(),
            cleaned: false,
        });
        created.len() - 1
    }

    pub fn mark_cleaned(&self, index: usize) {
        self.created.borrow_mut()[index].cleaned = true;
        self.undoings.borrow_mut().remove(&index);
    }

    pub fn take_created(&self) -> Vec<Created> {
        self.created.take()
    }

    /// Takes what a create filled from `scope` may pay from what the run may spend.
    pub fn spend_on(&self, resource: &Resource, scope: &Scope) -> Result<(), Stop> {
        resource.amount(scope).map_or(Ok(()), |amount| self.spending.spend(amount).map_err(Stop::Trouble))
    }

    /// Why the run is ending early, if it is.
    pub fn halted(&self) -> Option<String> {
        self.client.halt_reason().cloned().or(self.spending.overspent())
    }
}
