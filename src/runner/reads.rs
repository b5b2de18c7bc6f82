//! Reads records back, by whichever of the suite's routes this server has.

use super::fixtures::set_up;
use super::play::Play;
use super::session::{Reply, Session};
use crate::client::{Errand, Stop};
use crate::model::{Exchange, Purpose, Tenant};
use crate::suite::{Resource, Scope};

/// Stands for the route once a settled read has found none, so that the search is not repeated.
const NO_ROUTE: usize = usize::MAX;

impl Session {
    /// Reads the record that `scope` names. Nothing, if no route is known to work and none does now.
    pub async fn read(
        &self,
        log: &mut Vec<Exchange>,
        purpose: Purpose,
        resource: &Resource,
        tenant: Tenant,
        scope: &Scope,
    ) -> Result<Option<Reply>, Stop> {
        let known = self.read_routes.borrow().get(&resource.name).copied();
        for (route, path) in
            resource.read.iter().enumerate().filter(|(route, _)| known.is_none_or(|known| known == *route))
        {
            let errand = Errand::new(tenant, self.client.request(tenant, "GET", path, scope, 0)?);
            let reply = self.send(log, purpose.clone(), Some(resource), errand).await?;
            if reply.succeeded() {
                self.read_routes.borrow_mut().insert(resource.name.clone(), route);
            }
            if known.is_some() || !matches!(reply.status, 403..=405) {
                return Ok(Some(reply));
            }
            // That was a search for the route, and says nothing about the record.
            if let Some(searched) = log.last_mut() {
                searched.purpose = set_up(resource);
            }
        }
        if matches!(purpose, Purpose::Read { settled: true, .. }) {
            self.read_routes.borrow_mut().entry(resource.name.clone()).or_insert(NO_ROUTE);
        }
        Ok(None)
    }
}

impl Play<'_> {
    /// The record's tenant and scope, and whether its last write has settled. Nothing, if it was never made.
    fn address(&self, record: usize) -> Option<(Tenant, Scope, bool)> {
        let slot = self.records.get(&record)?;
        Some((
            slot.tenant,
            slot.scope.with_id(slot.id.as_ref()?),
            slot.last_write.elapsed() >= self.session.options.settle,
        ))
    }

    /// `is_the_point` if the case has nothing to show without it.
    pub async fn read(&mut self, record: usize, is_the_point: bool) -> Result<(), Stop> {
        let reply = loop {
            let Some((tenant, scope, settled)) = self.address(record) else { return Ok(()) };
            let purpose = Purpose::Read { record, route: 0, settled };
            let reply = self
                .session
                .read(&mut self.history.exchanges, purpose, self.resource, tenant, &scope)
                .await?;
            if settled || self.is_generated || reply.as_ref().is_some_and(|reply| reply.status != 404) {
                break reply;
            }
            // The read may only be trailing the write.
            self.session.client.sleep(self.settle_time()).await?;
        };
        if reply.is_none() && is_the_point {
            return Err(Stop::Skip(
                "the server has none of the suite's routes for reading this record".to_owned(),
            ));
        }
        Ok(())
    }

    pub async fn read_related(&mut self, record: usize) -> Result<(), Stop> {
        let Some((tenant, scope, settled)) = self.address(record) else { return Ok(()) };
        for (route, path) in (1..).zip(&self.resource.related_reads) {
            let purpose = Purpose::Read { record, route, settled };
            self.session.get(&mut self.history.exchanges, purpose, tenant, path, &scope).await?;
        }
        Ok(())
    }
}
