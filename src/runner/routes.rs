//! Finds out which of the suite's routes for reading a record this server has.

use super::fixtures::set_up;
use super::session::{Reply, Session};
use crate::client::{OutgoingRequest, Stop};
use crate::judge::next;
use crate::model::{Exchange, Purpose, Request, Tenant};
use crate::suite::{Resource, Scope};

impl Session {
    pub fn read_request(
        &self,
        resource: &Resource,
        route: usize,
        tenant: Tenant,
        scope: &Scope,
    ) -> Result<Request, Stop> {
        let request = self.client.request(tenant, "GET", &resource.read[route], scope, 0)?;
        Ok(request.posting(resource.read_body.as_ref().map(|body| body.json(scope)).transpose()?))
    }

    fn known_route(&self, resource: &Resource) -> Option<usize> {
        self.learnt.read_routes.borrow().get(&resource.name).copied()
    }

    /// Reads the record that `scope` names, once. Nothing, if no route is known to work and none does now.
    pub async fn read(
        &self,
        log: &mut Vec<Exchange>,
        purpose: Purpose,
        resource: &Resource,
        tenant: Tenant,
        scope: &Scope,
    ) -> Result<Option<Reply>, Stop> {
        let known = self.known_route(resource);
        for route in (0..resource.read.len()).filter(|route| known.is_none_or(|known| known == *route)) {
            let outgoing = OutgoingRequest::new(tenant, self.read_request(resource, route, tenant, scope)?);
            let reply = self.client.send(outgoing, |request, sent, _| {
                // A search for the route says nothing about the record.
                let is_search = known.is_none() && !sent.outcome.succeeded();
                let purpose = if is_search { set_up(resource) } else { purpose.clone() };
                self.record(log, purpose, Some(resource), request, sent)
            });
            let reply = reply.await?;
            if reply.succeeded() {
                self.learnt.read_routes.borrow_mut().insert(resource.name.clone(), route);
            }
            if known.is_some() || !matches!(reply.status, 403..=405) {
                return Ok(Some(reply));
            }
        }
        Ok(None)
    }

    /// A new record that no route finds may only be trailing, so the first case to meet that waits out the watch.
    pub async fn find_read_route(
        &self,
        log: &mut Vec<Exchange>,
        purpose: Purpose,
        resource: &Resource,
        tenant: Tenant,
        scope: &Scope,
    ) -> Result<Option<usize>, Stop> {
        if self.known_route(resource).is_none() && !resource.read.is_empty() {
            let search =
                self.learnt.route_searches.borrow_mut().entry(resource.name.clone()).or_default().clone();
            let began_us = self.now_us();
            let searched = search.get_or_try_init(async || {
                while self.read(log, purpose.clone(), resource, tenant, scope).await?.is_none() {
                    let Some(pause) = next::pause(self.since(began_us), self.options.watch()) else {
                        return Ok(());
                    };
                    self.client.sleep(pause).await?;
                }
                match log.last().filter(|last| !last.succeeded()) {
                    Some(last) => Err(Stop::Trouble(format!(
                        "the record could not be read back: {}",
                        last.outcome.summary()
                    ))),
                    None => Ok(()),
                }
            });
            searched.await?;
        }
        Ok(self.known_route(resource))
    }
}
