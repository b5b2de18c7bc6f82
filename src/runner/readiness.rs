//! Waits until a record can be used, and finds out what is behind a 403.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::fixtures::set_up;
use super::session::Session;
use crate::client::{Stop, diagnose};
use crate::model::{Exchange, Purpose, Tenant};
use crate::suite::{Ready, Record, Resource, Scope, text};

/// Each pause after it is twice as long.
const FIRST_POLL_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_POLL_PAUSE: Duration = Duration::from_secs(4);

/// A record, and the scope that its paths are filled from.
#[derive(Clone, Copy)]
pub struct Awaited<'a> {
    pub resource: &'a Resource,
    pub tenant: Tenant,
    pub scope: &'a Scope,
    pub record: &'a Record,
}

impl Session {
    /// Unless `insists`, a server that needed no waiting for its first record is not asked about the others.
    pub async fn await_ready(
        &self,
        log: &mut Vec<Exchange>,
        awaited: Awaited<'_>,
        insists: bool,
    ) -> Result<(), Stop> {
        let Some(ready) = &awaited.resource.ready else { return Ok(()) };
        if ready.path.is_none() && self.is_ready(awaited, ready, &awaited.record.answer)? {
            return Ok(());
        }
        let once =
            self.fixtures.usual_waits.borrow_mut().entry(awaited.resource.name.clone()).or_default().clone();
        let (began, mut own_poll) = (Instant::now(), None);
        let usual_wait = once.get_or_init(async || {
            let needed_no_wait = *own_poll.insert(self.poll(log, awaited, ready).await) == Ok(true);
            (!needed_no_wait).then(|| began.elapsed().min(self.patience() / 2))
        });
        let usual_wait = *usual_wait.await;
        // Under a pace, even the first look comes too late to tell.
        let is_prompt = usual_wait.is_none() && ready.path.is_some() && !self.client.is_paced();
        match own_poll {
            Some(polled) => polled.map(drop),
            None if is_prompt && !insists => Ok(()),
            None => {
                self.client
                    .sleep(
                        usual_wait.filter(|_| !insists).unwrap_or_default().saturating_sub(began.elapsed()),
                    )
                    .await?;
                self.poll(log, awaited, ready).await.map(drop)
            }
        }
    }

    /// Says whether polling was needless: the record was ready at once, or the server does not tell.
    async fn poll(&self, log: &mut Vec<Exchange>, awaited: Awaited<'_>, ready: &Ready) -> Result<bool, Stop> {
        let Awaited { resource, tenant, .. } = awaited;
        let scope = awaited.scope.with_id(&awaited.record.id);
        let is_given = self.client.suite.given(tenant, resource) == Some(&awaited.record.id);
        let (began, mut pause) = (Instant::now(), FIRST_POLL_PAUSE);
        loop {
            let reply = match &ready.path {
                Some(path) => Some(self.get(log, set_up(resource), tenant, path, &scope).await?),
                None => self.read(log, set_up(resource), resource, tenant, &scope).await?,
            };
            // The record's own read finds it sooner or later; a route for readiness may not exist at all.
            let is_missing = ready.path.is_none() && reply.as_ref().is_none_or(|reply| reply.status == 404);
            let json = reply.map(|reply| resource.unwrap(&reply.json).clone()).unwrap_or_default();
            if self.is_ready(awaited, ready, &json)? {
                return Ok(pause == FIRST_POLL_PAUSE);
            }
            match ready.at.first(&json, text) {
                Some(state) if is_given || began.elapsed() > self.patience() => {
                    return Err(self.unusable(
                        resource,
                        tenant,
                        &format!("it is {state}, not {}", ready.is.join(" or ")),
                    ));
                }
                None if is_given && json.is_null() && awaited.record.fields.is_null() => {
                    let said = log.last().map(|last| last.outcome.summary()).unwrap_or_default();
                    return Err(self.unusable(
                        resource,
                        tenant,
                        &format!("reading {} gave {said}", awaited.record.id),
                    ));
                }
                // A server that does not say, even once its reads have caught up, is left to show it in use.
                None if is_given
                    || began.elapsed()
                        > if is_missing { self.options.watch() } else { self.options.settle } =>
                {
                    return Ok(true);
                }
                _ => self.client.sleep(pause).await?,
            }
            pause = (pause * 2).min(LONGEST_POLL_PAUSE);
        }
    }

    fn is_ready(&self, awaited: Awaited, ready: &Ready, json: &Value) -> Result<bool, Stop> {
        let Some(state) = ready.at.first(json, text) else { return Ok(false) };
        let is_among = |values: &[String]| values.iter().any(|value| value.eq_ignore_ascii_case(&state));
        if is_among(&ready.never) {
            return Err(self.unusable(awaited.resource, awaited.tenant, &format!("it is {state}")));
        }
        Ok(is_among(&ready.is))
    }

    /// A 403 may mean bad credentials, which ends the run, or a need that was taken to be ready too soon.
    /// Says whether the create is worth another try.
    pub async fn look_into_403(
        &self,
        log: &mut Vec<Exchange>,
        resource: &Resource,
        tenant: Tenant,
        scope: &Scope,
    ) -> Result<bool, Stop> {
        let once = self.fixtures.credentials.borrow_mut().entry(tenant).or_default().clone();
        once.get_or_init(|| self.try_credentials(tenant)).await.clone()?;
        let mut has_polled = false;
        for resource in self.client.suite.needs(resource).filter(|needed| needed.ready.is_some()) {
            let Some(record) = scope.record(&resource.name) else { continue };
            self.await_ready(log, Awaited { resource, tenant, scope, record }, true).await?;
            has_polled = true;
        }
        Ok(has_polled)
    }

    async fn try_credentials(&self, tenant: Tenant) -> Result<(), Stop> {
        let (client, suite) = (&self.client, &self.client.suite);
        let scope = suite.scope(tenant).with_fake(self.faker.largest());
        for probe in &suite.probes {
            let mut log = Vec::new();
            let reply = self.get(&mut log, Purpose::Witness, tenant, &probe.path, &scope).await?;
            if let Some(refused) = log.last().filter(|_| reply.status == 403) {
                let checks: Vec<_> = probe.checks.iter().map(|name| suite.var_name(tenant, name)).collect();
                return Err(client.give_up(
                    tenant,
                    diagnose(&client.connection, &refused.request, &refused.outcome, &checks),
                    true,
                ));
            }
        }
        Ok(())
    }
}
