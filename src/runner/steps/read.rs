//! Reads a record back, again and again while the answer may only be trailing a write.

use super::super::player::Player;
use super::as_repeat;
use crate::client::{OnFailure, OutgoingRequest, Stop};
use crate::judge::next;
use crate::model::{Purpose, Request, Tenant, Topic};
use crate::suite::Scope;

/// The record's tenant and the scope of its paths. Nothing, if it was never made.
fn address(player: &Player, record: usize) -> Option<(Tenant, Scope)> {
    let slot = player.drafts.records.get(&record)?;
    Some((slot.tenant, slot.scope.with_id(slot.id.as_ref()?)))
}

pub async fn record(player: &mut Player<'_>, record: usize) -> Result<(), Stop> {
    let (session, resource, purpose) = (player.session, player.resource, Purpose::Read { record, route: 0 });
    let Some((tenant, scope)) = address(player, record) else { return Ok(()) };
    let log = &mut player.history.exchanges;
    let logged = log.len();
    let Some(route) = session.find_read_route(log, purpose.clone(), resource, tenant, &scope).await? else {
        return match player.terms().focus() {
            Some(Topic::Read) => Err(Stop::Skip(
                "the server has none of the suite's routes for reading this record".to_owned(),
            )),
            _ => Ok(()),
        };
    };
    // Finding the route may have been the read.
    let has_read = log[logged..].last().is_some_and(|last| last.purpose == purpose);
    let request = session.read_request(resource, route, tenant, &scope)?;
    poll(player, purpose, tenant, &request, has_read, true).await
}

pub async fn related(player: &mut Player<'_>, record: usize) -> Result<(), Stop> {
    let Some((tenant, scope)) = address(player, record) else { return Ok(()) };
    for (route, path) in (1..).zip(&player.resource.related_reads) {
        let request = player.session.client.request(tenant, "GET", path, &scope, 0)?;
        poll(player, Purpose::Read { record, route }, tenant, &request, false, true).await?;
    }
    Ok(())
}

/// With `waits`, until the record is ready.
pub async fn readiness(player: &mut Player<'_>, record: usize, waits: bool) -> Result<(), Stop> {
    let path = player.resource.ready.as_ref().and_then(|ready| ready.path.as_ref());
    let Some((path, (tenant, scope))) = path.zip(address(player, record)) else { return Ok(()) };
    let request = player.session.client.request(tenant, "GET", path, &scope, 0)?;
    poll(player, Purpose::ReadReady { record }, tenant, &request, false, waits).await
}

async fn poll(
    player: &mut Player<'_>,
    purpose: Purpose,
    tenant: Tenant,
    request: &Request,
    mut has_read: bool,
    waits: bool,
) -> Result<(), Stop> {
    let session = player.session;
    loop {
        if !std::mem::take(&mut has_read) {
            let is_repeat = player
                .history
                .exchanges
                .iter()
                .any(|earlier| earlier.purpose == purpose && earlier.succeeded());
            let on_failure = if is_repeat { as_repeat(player) } else { OnFailure::Retry };
            let outgoing = OutgoingRequest { on_failure, ..OutgoingRequest::new(tenant, request.clone()) };
            session
                .send(&mut player.history.exchanges, purpose.clone(), Some(player.resource), outgoing)
                .await?;
        }
        match next::after_read(player.terms(), &player.history).filter(|_| waits) {
            Some(pause) => session.client.sleep(pause).await?,
            None => return Ok(()),
        }
    }
}
