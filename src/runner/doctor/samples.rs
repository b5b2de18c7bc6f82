//! Makes one record of each kind, to find every body that the server refuses.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;

use super::Finding;
use crate::client::Stop;
use crate::model::{Exchange, Tenant};
use crate::runner::drafts::set_up_draft;
use crate::runner::readiness::Awaited;
use crate::runner::session::Session;
use crate::suite::{Faker, Fixes, Record, Resource, Scope, Suite};

/// A server that names one fault at a time takes a pass for each.
const MOST_PASSES: usize = 12;

pub struct Sampler<'a> {
    session: &'a Session,
    /// The records that the user gave, as far as they are usable.
    given: Scope,
    /// The resources that the server has accepted, as the suite now has them.
    accepted: HashSet<Arc<str>>,
    /// Their records, while others can use them.
    records: HashMap<Arc<str>, Arc<Record>>,
    first_refusals: HashMap<Arc<str>, String>,
    pub findings: IndexMap<Arc<str>, Finding>,
    pub fixes: Fixes,
}

impl<'a> Sampler<'a> {
    pub fn new(session: &'a Session, given: Scope) -> Self {
        Self {
            session,
            given,
            accepted: HashSet::new(),
            records: HashMap::new(),
            first_refusals: HashMap::new(),
            findings: IndexMap::new(),
            fixes: Fixes::default(),
        }
    }

    /// A refused record hides the faults of all that need it. So where a refusal says what to change,
    /// the next pass sends that, and can go further.
    pub async fn make_all(&mut self) {
        let original = &self.session.client.suite;
        let mut suite = original.clone();
        let mut tried = vec![self.fixes.to_try()];
        loop {
            self.pass(&suite).await;
            let next = self.fixes.to_try();
            if tried.contains(&next) || tried.len() == MOST_PASSES || self.session.halted().is_some() {
                break;
            }
            // The user still gets the lines, and the error when they are loaded.
            let Ok(revised) = original.revised(&next) else { break };
            self.forget_changed(&suite, &revised);
            suite = Arc::new(revised);
            tried.push(next);
        }
        self.findings.sort_by_key(|name, _| suite.resources.get_index_of(name));
    }

    fn forget_changed(&mut self, old: &Suite, new: &Suite) {
        let has_changed = |resource: &Resource| {
            resource.body.as_written() != old.resources[&resource.name].body.as_written()
        };
        for resource in new.resources.values() {
            let mut made_parents =
                new.needs(resource).filter(|parent| self.given.record(&parent.name).is_none());
            if has_changed(resource) || made_parents.any(has_changed) {
                self.accepted.remove(&resource.name);
            }
        }
        // A single-use record may be for an amount that has changed.
        self.records.retain(|name, _| self.accepted.contains(name) && !new.resources[name].single_use);
    }

    async fn pass(&mut self, suite: &Suite) {
        let mut faker = Faker::new(suite.smallest_amount().unwrap_or_default());
        faker.tag = self.session.faker.tag.clone();
        // A resource needs all that its parents need, and them too, so this puts parents first.
        let mut resources: Vec<_> = suite.resources.values().collect();
        resources.sort_by_key(|resource| resource.needs.len());
        for resource in resources {
            if self.accepted.contains(&resource.name) {
                continue;
            }
            let finding = match self.obstacle(suite, resource) {
                Some(why) => Finding::NotTried(why),
                None => self.sample(suite, resource, &faker).await,
            };
            self.findings.insert(resource.name.clone(), finding);
        }
    }

    /// Why the resource cannot be tried, if it cannot.
    fn obstacle(&self, suite: &Suite, resource: &Resource) -> Option<String> {
        if let Some(why) = self.session.client.halt_reason() {
            return Some(why.clone());
        }
        if resource.may_need_a_browser() && suite.given(Tenant::Own, resource).is_some() {
            return Some("a run uses the given one, and makes none".to_owned());
        }
        let is_usable = |parent: &&Resource| match suite.given(Tenant::Own, parent) {
            Some(_) => self.given.record(&parent.name).is_some(),
            None if parent.single_use => self.accepted.contains(&parent.name),
            None => self.records.contains_key(&parent.name),
        };
        let lacking: Vec<_> = suite.needs(resource).filter(|it| !is_usable(it)).map(|it| &*it.name).collect();
        (!lacking.is_empty())
            .then(|| format!("it needs what the server did not accept: {}", lacking.join(", ")))
    }

    async fn sample(&mut self, suite: &Suite, resource: &Resource, faker: &Faker) -> Finding {
        let scope = match self.scope_for(suite, resource, faker).await {
            Ok(scope) => scope,
            Err(stop) => return Finding::NotTried(stop.reason()),
        };
        let mut log = Vec::new();
        let made = self.make(&mut log, resource, &scope).await;
        let is_needed = suite.resources.values().any(|other| other.needs.contains(&resource.name));
        let problem = match (made, log.iter().rfind(|exchange| !exchange.request.body.is_empty())) {
            (Ok(record), _) => {
                self.records.insert(resource.name.clone(), record);
                None
            }
            // Only what others need must have an id.
            (Err(_), Some(create)) if create.succeeded() && !is_needed => None,
            (Err(_), Some(create))
                if resource.optional && matches!(create.status(), Some(404 | 405 | 410)) =>
            {
                return Finding::NotTried("the server does not have this optional route".to_owned());
            }
            (Err(stop), create) => {
                create.into_iter().for_each(|create| self.fixes.learn(suite, resource, create));
                Some(stop.reason())
            }
        };
        if let Some(why) = problem {
            self.first_refusals.entry(resource.name.clone()).or_insert_with(|| why.clone());
            return Finding::Problem(why);
        }
        self.accepted.insert(resource.name.clone());
        self.fixes.accepted(resource);
        match self.first_refusals.get(&resource.name) {
            Some(why) => Finding::Problem(format!("accepted only with the lines below. At first: {why}")),
            None => Finding::Fine("accepted".to_owned()),
        }
    }

    async fn scope_for(&mut self, suite: &Suite, resource: &Resource, faker: &Faker) -> Result<Scope, Stop> {
        let mut scope = suite.scope(Tenant::Own).with_fake(faker.largest());
        for parent in suite.needs(resource) {
            let record = if parent.single_use {
                self.records.remove(&parent.name)
            } else {
                self.given.record(&parent.name).or(self.records.get(&parent.name)).cloned()
            };
            let record = match record {
                Some(record) => record,
                None => self.make(&mut Vec::new(), parent, &scope).await?,
            };
            scope.set(&parent.name, record);
        }
        Ok(scope)
    }

    async fn make(
        &self,
        log: &mut Vec<Exchange>,
        resource: &Resource,
        scope: &Scope,
    ) -> Result<Arc<Record>, Stop> {
        let (session, tenant) = (self.session, Tenant::Own);
        let record = session.make(log, &set_up_draft(session, resource, tenant, scope)?).await?;
        session.await_ready(log, Awaited { resource, tenant, scope, record: &record }, true).await?;
        Ok(record)
    }
}
