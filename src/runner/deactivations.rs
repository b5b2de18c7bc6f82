//! The steps that deactivate. They touch only records of the case's own making, or the one given as disposable.

use super::fixtures::Party;
use super::play::Play;
use super::readiness::Awaited;
use crate::client::{Errand, Stop};
use crate::model::{Attempt, Call, Purpose, Request, Tenant};
use crate::rules::Race;
use crate::suite::new_uuid;

impl Play<'_> {
    pub async fn prepare(&mut self, record: usize, may_dispose: bool) -> Result<(), Stop> {
        let (session, resource, call) = (self.session, self.resource, Call::to(record));
        let disposable =
            session.client.suite.disposable(resource).filter(|_| may_dispose && !self.is_generated);
        let (scope, id) = if let Some(id) = disposable {
            let scope = self.fixtures(Tenant::Own, Party::Shared).await?;
            session.adopt(&mut self.history.exchanges, resource, Tenant::Own, &scope, id).await?;
            (scope, id.to_owned())
        } else {
            let (scope, log) = (self.first_scope(&call).await?, &mut self.history.exchanges);
            let key = resource.key.as_ref().map(|_| new_uuid().to_string());
            let purpose = Purpose::Create(Attempt { call, key, ..Attempt::default() });
            let (made, index) =
                session.make(log, purpose, resource, Tenant::Own, &scope).await.map_err(|stop| {
                    match (stop, &resource.disposable) {
                        (Stop::Trouble(why), Some(var)) if session.halted().is_none() => {
                            Stop::Trouble(format!("{why} Deactivating takes one more, as {var}."))
                        }
                        (stop, _) => stop,
                    }
                })?;
            if session.client.suite.given(Tenant::Own, resource) == Some(&made.id) {
                return Err(Stop::Trouble(
                    "the server answered a create with the given record, which is never deactivated"
                        .to_owned(),
                ));
            }
            // Becoming ready changes a record, so it must be over first. One that never gets there can still be deactivated.
            let _ = session
                .await_ready(
                    log,
                    Awaited { resource, tenant: Tenant::Own, scope: &scope, record: &made },
                    false,
                )
                .await;
            self.ids.insert(made.id.clone(), index);
            (scope, made.id.clone())
        };
        self.begin(&call, scope).id = Some(id);
        Ok(())
    }

    fn deactivation(&mut self, record: usize, with_header: bool) -> Result<Option<Request>, Stop> {
        let (Some(action), Some(slot)) = (&self.resource.deactivate, self.records.get_mut(&record)) else {
            return Ok(None);
        };
        slot.turns += 1;
        let scope = slot.scope.with_id(slot.id.as_deref().unwrap_or_default());
        let client = &self.session.client;
        let mut request = client.request(Tenant::Own, &action.method, &action.path, &scope, slot.turns)?;
        let header = client.suite.ignored_header.clone().filter(|_| with_header);
        request.headers.extend(header.map(|name| (name, self.keys.header_value(0))));
        Ok(Some(request))
    }

    fn deactivated(&mut self, record: usize, succeeded: bool) {
        self.wrote(record);
        if let Some(index) =
            self.records[&record].id.as_ref().and_then(|id| self.ids.get(id)).filter(|_| succeeded)
        {
            self.session.mark_cleaned(*index);
        }
    }

    pub async fn deactivate(&mut self, record: usize) -> Result<(), Stop> {
        let Some(request) = self.deactivation(record, self.has_waited)? else { return Ok(()) };
        let errand = Errand { new_connection: self.has_waited, ..Errand::new(Tenant::Own, request) };
        let reply = self
            .session
            .send(&mut self.history.exchanges, Purpose::Deactivate { record }, Some(self.resource), errand)
            .await?;
        self.deactivated(record, reply.succeeded());
        Ok(())
    }

    pub async fn deactivate_burst(&mut self, mut record: usize, race: Race) -> Result<(), Stop> {
        loop {
            let mut copies = Vec::new();
            for _ in 0..race.width {
                let Some(request) = self.deactivation(record, true)? else { return Ok(()) };
                copies.push((Purpose::Deactivate { record }, request));
            }
            let (replies, is_redone) = self.burst(Tenant::Own, copies, race).await?;
            self.deactivated(record, replies.iter().any(|reply| reply.succeeded()));
            if replies.iter().all(|reply| reply.status == 0) {
                self.deactivate(record).await?;
            }
            // A burst that the application refused outright would be refused again.
            let is_refused = replies.iter().all(|reply| reply.status >= 300);
            if !is_redone || is_refused {
                return Ok(());
            }
            record = self.unused_number();
            self.prepare(record, false).await?;
        }
    }
}
