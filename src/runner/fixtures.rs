//! The set-up chain: makes the records that a case needs, once for all the cases that can share them.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, join_all};
use tokio::sync::OnceCell;

use super::drafts::{Draft, set_up_draft};
use super::readiness::Awaited;
use super::session::{Reply, Session};
use crate::client::{OnFailure, Stop};
use crate::model::{Exchange, Purpose, Tenant};
use crate::suite::{Fake, Record, Resource, Scope, Suite, seed_of};

/// Whose records a case uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Party {
    Shared,
    /// One that no other case uses, so that its total and list are this case's alone.
    Payer(usize),
    /// Other than the case's own, in every role.
    Others,
    /// The case's own parties, with accounts that are made for one record.
    OwnAccounts {
        payer: Option<usize>,
        record: u64,
    },
}

/// A record that was set up, or why it could not be, with the exchanges that show either.
#[derive(Clone)]
pub struct Made {
    pub record: Result<Arc<Record>, Stop>,
    pub exchanges: Vec<Exchange>,
}

/// Whose record, of which resource.
type Role = (Tenant, Party, Arc<str>);

type Once<T> = Rc<OnceCell<T>>;

#[derive(Default)]
pub struct Fixtures {
    made: RefCell<HashMap<Role, Once<Made>>>,
    /// For each resource, how long its first record took to be ready. Nothing, if it was at the first look.
    pub usual_waits: RefCell<HashMap<Arc<str>, Once<Option<Duration>>>>,
    /// For each tenant that met a 403, whether its credentials are to blame.
    pub credentials: RefCell<HashMap<Tenant, Once<Result<(), Stop>>>>,
    /// The ids of the single-use inputs handed out so far.
    inputs: RefCell<HashSet<(Tenant, Arc<str>, String)>>,
}

impl Party {
    pub fn with_own_accounts(self, record: u64) -> Self {
        Self::OwnAccounts { payer: if let Self::Payer(payer) = self { Some(payer) } else { None }, record }
    }

    /// The party whose `needed` serves this party's case of `subject`.
    pub fn of(self, suite: &Suite, tenant: Tenant, subject: &Resource, needed: &Resource) -> Self {
        if let Self::OwnAccounts { payer, .. } = self {
            let usual = payer.map_or(Self::Shared, Self::Payer);
            return if suite.is_own_account(subject, needed) {
                self
            } else {
                usual.of(suite, tenant, subject, needed)
            };
        }
        let owner = subject
            .witness
            .owner
            .as_ref()
            .filter(|owner| **owner == needed.name || needed.needs.contains(owner));
        let is_given = |resource| suite.given(tenant, resource).is_some();
        match (self, owner) {
            // A key scoped to the payer shows only with another, even one that has no account of its own.
            (Self::Others, Some(owner)) if *owner == needed.name && is_given(needed) => self,
            _ if is_given(needed) || owner.is_some_and(|owner| is_given(&suite.resources[owner])) => {
                Self::Shared
            }
            (Self::Payer(_), Some(_)) | (Self::Others, _) => self,
            _ => Self::Shared,
        }
    }
}

pub fn set_up(resource: &Resource) -> Purpose {
    Purpose::SetUp { resource: resource.name.to_string() }
}

impl Session {
    /// A scope with everything that `subject` needs, but for its single-use inputs.
    pub async fn scope_for(
        &self,
        log: &mut Vec<Exchange>,
        subject: &Resource,
        tenant: Tenant,
        party: Party,
    ) -> Result<Scope, Stop> {
        let suite = &self.client.suite;
        let needs = suite.needs(subject).filter(|needed| !needed.single_use);
        let made = join_all(needs.clone().map(|needed| self.fixture(subject, needed, tenant, party))).await;
        let mut scope = suite.scope(tenant);
        for (needed, made) in needs.zip(made) {
            if made.exchanges.first().is_some_and(|first| !log.contains(first)) {
                log.extend(made.exchanges);
            }
            scope.set(&needed.name, made.record?);
        }
        Ok(scope)
    }

    fn fixture<'a>(
        &'a self,
        subject: &'a Resource,
        needed: &'a Resource,
        tenant: Tenant,
        party: Party,
    ) -> LocalBoxFuture<'a, Made> {
        let suite = &self.client.suite;
        let party = party.of(suite, tenant, subject, needed);
        let key = (tenant, party, needed.name.clone());
        let once = self.fixtures.made.borrow_mut().entry(key).or_default().clone();
        let make = async move {
            let mut exchanges = Vec::new();
            let record = async {
                let mut scope = suite.scope(tenant);
                for earlier in suite.needs(needed).filter(|earlier| !earlier.single_use) {
                    scope.set(&earlier.name, self.fixture(subject, earlier, tenant, party).await.record?);
                }
                if let Some(id) = suite.given(tenant, needed).filter(|_| party == Party::Shared) {
                    return self.adopt(&mut exchanges, needed, tenant, &scope, id).await;
                }
                // The same choices for every party, so that a seed's data does not depend on who gets which.
                let fake = self.faker.fake(seed_of(self.options.seed, &needed.name), 0);
                let scope = self.with_inputs(&mut exchanges, needed, tenant, scope, fake).await?;
                let record = self.make(&mut exchanges, &set_up_draft(self, needed, tenant, &scope)?).await?;
                let awaited = Awaited { resource: needed, tenant, scope: &scope, record: &record };
                self.await_ready(&mut exchanges, awaited, false).await?;
                Ok(record)
            };
            Made { record: record.await, exchanges }
        };
        async move { once.get_or_init(|| make).await.clone() }.boxed_local()
    }

    /// Adds generated data to the scope, and a new one of each single-use input of `subject`.
    pub async fn with_inputs(
        &self,
        log: &mut Vec<Exchange>,
        subject: &Resource,
        tenant: Tenant,
        scope: Scope,
        fake: Fake,
    ) -> Result<Scope, Stop> {
        let mut scope = scope.with_fake(fake);
        for input in self.client.suite.inputs(subject) {
            let record = self.make(log, &set_up_draft(self, input, tenant, &scope)?).await?;
            Box::pin(self.await_ready(
                log,
                Awaited { resource: input, tenant, scope: &scope, record: &record },
                false,
            ))
            .await?;
            // A create refused for a shared input would be blamed on its key.
            if !self.fixtures.inputs.borrow_mut().insert((tenant, input.name.clone(), record.id.clone())) {
                return Err(self.unusable(input, tenant, "the server gave the same one twice"));
            }
            scope.set(&input.name, record);
        }
        Ok(scope)
    }

    /// Creates a record as a means to an end.
    pub async fn make(&self, log: &mut Vec<Exchange>, draft: &Draft<'_>) -> Result<Arc<Record>, Stop> {
        let (resource, tenant) = (draft.resource, draft.call().tenant);
        let mut reply = self.create(log, draft, None, OnFailure::Retry).await?;
        if reply.status == 403 && Box::pin(self.look_into_403(log, resource, tenant, &draft.scope)).await? {
            reply = self.create(log, draft, None, OnFailure::Retry).await?;
        }
        let Reply { id, json, .. } = reply;
        let Some(id) = id else {
            let why = match log.last().filter(|last| !last.succeeded()) {
                // Not the route, which holds an id, so that all who share the cause share the words.
                Some(refused) => format!("the server answered {}", refused.outcome.summary()),
                None => format!("its answer has no id at {}", resource.id.describe()),
            };
            return Err(self.unusable(resource, tenant, &why));
        };
        Ok(Arc::new(Record { id, fields: draft.body.clone(), answer: resource.unwrap(&json).clone() }))
    }

    pub fn unusable(&self, resource: &Resource, tenant: Tenant, why: &str) -> Stop {
        let (suite, kind) = (&self.client.suite, resource.name.replace('_', " "));
        let vars = suite.vars_to_give(tenant, resource);
        Stop::Trouble(match (&resource.given, suite.given(tenant, resource)) {
            (None, _) => format!("cannot set up a {kind}: {why}"),
            (Some(_), None) => {
                format!("cannot set up a {kind}: {why}. To use an existing one, set {}.", vars.join(" and "))
            }
            (Some(_), Some(_)) => {
                format!("the given {kind} cannot be used: {why}. Check {}.", vars.join(" and "))
            }
        })
    }

    /// Reads a record that the user gave, and checks that it can serve.
    pub async fn adopt(
        &self,
        log: &mut Vec<Exchange>,
        resource: &Resource,
        tenant: Tenant,
        scope: &Scope,
        id: &str,
    ) -> Result<Arc<Record>, Stop> {
        let reply = self.read(log, set_up(resource), resource, tenant, &scope.with_id(id)).await?;
        let fields = reply.filter(Reply::succeeded).map(|reply| resource.unwrap(&reply.json).clone());
        let is_disposable = self.client.suite.disposable(resource) == Some(id);
        match &fields {
            // Its own read may be missing from this server, but the poll for its readiness will still find it.
            None if resource.read.is_empty()
                || resource.ready.as_ref().is_some_and(|ready| ready.path.is_some()) => {}
            None => {
                let said = log.last().map(|last| last.outcome.summary()).unwrap_or_default();
                let why = format!("reading {id} gave {said}");
                return Err(match &resource.disposable {
                    Some(var) if is_disposable => Stop::Trouble(format!("{var} cannot be used: {why}.")),
                    _ => self.unusable(resource, tenant, &why),
                });
            }
            Some(fields) if !is_disposable && resource.facts(fields).active == Some(false) => {
                return Err(self.unusable(resource, tenant, "it is inactive"));
            }
            Some(_) => {}
        }
        let fields = fields.unwrap_or_default();
        let record = Arc::new(Record { id: id.to_owned(), answer: fields.clone(), fields });
        if !is_disposable {
            self.await_ready(log, Awaited { resource, tenant, scope, record: &record }, true).await?;
        }
        Ok(record)
    }
}
