//! The steps that deactivate or cancel. They touch only records of the case's own making, or the one given as disposable.

use super::super::drafts::set_up_draft;
use super::super::player::Player;
use super::super::readiness::Awaited;
use super::as_repeat;
use crate::client::{OutgoingRequest, Stop};
use crate::model::{Call, Purpose, Request, Tenant};
use crate::suite::Resource;

/// Makes a record that is ready to be deactivated, or with `may_dispose` takes the one that the user gave for that.
pub async fn prepare(player: &mut Player<'_>, call: Call, may_dispose: bool) -> Result<(), Stop> {
    let (session, resource, log) = (player.session, player.resource, &mut player.history.exchanges);
    let suite = &session.client.suite;
    if let Some(id) = suite.disposable(resource).filter(|_| may_dispose) {
        let scope = player.drafts.fixtures(log, &call).await?;
        session.adopt(log, resource, Tenant::Own, &scope, id).await?;
        player.drafts.begin(&call, scope, Some(id.to_owned()));
        return Ok(());
    }
    let scope = player.drafts.first_scope(log, &call).await?;
    let mut draft = set_up_draft(session, resource, Tenant::Own, &scope)?;
    (draft.attempt.call, draft.is_set_up) = (call, false);
    let made = session.make(log, &draft).await.map_err(|stop| match (stop, &resource.disposable) {
        (Stop::Trouble(why), Some(var)) if session.halted().is_none() => {
            Stop::Trouble(format!("{why} Deactivating takes one more, as {var}."))
        }
        (stop, _) => stop,
    })?;
    if suite.given(Tenant::Own, resource) == Some(&made.id) {
        let why = "the server answered a create with the given record, which is never deactivated";
        return Err(Stop::Trouble(why.to_owned()));
    }
    // Becoming ready changes a record, so it must be over first. One that never gets there can still be deactivated.
    let _ = session
        .await_ready(log, Awaited { resource, tenant: Tenant::Own, scope: &scope, record: &made }, false)
        .await;
    player.drafts.begin(&call, scope, Some(made.id.clone()));
    Ok(())
}

pub fn request(player: &mut Player, record: usize, with_header: bool) -> Result<Request, Stop> {
    let client = &player.session.client;
    let (Some(action), Some(slot)) = (&player.resource.deactivate, player.drafts.records.get_mut(&record))
    else {
        return Err(Stop::Trouble("there is no record to deactivate".to_owned()));
    };
    slot.turns += 1;
    let scope = slot.scope.with_id(slot.id.as_deref().unwrap_or_default());
    let mut request = client.request(Tenant::Own, &action.method, &action.path, &scope, slot.turns)?;
    let header = client.suite.ignored_header.clone().filter(|_| with_header);
    request.headers.extend(header.map(|name| (name, player.drafts.keys.header_value(0))));
    Ok(request)
}

pub async fn deactivate(player: &mut Player<'_>, record: usize) -> Result<(), Stop> {
    let (session, resource, is_late) = (player.session, player.resource, player.round.has_waited);
    let request = request(player, record, is_late)?;
    let outgoing = OutgoingRequest {
        new_connection: is_late,
        on_failure: as_repeat(player),
        ..OutgoingRequest::new(Tenant::Own, request)
    };
    let reply = session
        .send(&mut player.history.exchanges, Purpose::Deactivate { record }, Some(resource), outgoing)
        .await?;
    if let Some(id) = player.drafts.id_of(record).filter(|_| reply.succeeded()) {
        session.ledger.cleaned(&resource.name, id);
    }
    Ok(())
}

/// Cancels the payment once it has shown, so that a count can see it leave.
pub async fn cancel(player: &mut Player<'_>, record: usize) -> Result<(), Stop> {
    let (session, resource, terms) = (player.session, player.resource, player.terms());
    let Some(id) = player.drafts.id_of(record).map(str::to_owned) else { return Ok(()) };
    if let Some(turn) = &mut player.turn {
        turn.await_effects(session, terms, &mut player.history, true).await?;
    }
    let is_cancelled = undo(player, record, resource, &id).await?;
    match player.turn.as_mut().filter(|_| is_cancelled) {
        Some(turn) => turn.await_cancellation(session, terms, &mut player.history, record).await,
        None => Ok(()),
    }
}

pub async fn close_accounts(player: &mut Player<'_>, record: usize) -> Result<(), Stop> {
    let (suite, resource) = (&player.session.client.suite, player.resource);
    for account in suite.needs(resource).filter(|needed| suite.is_own_account(resource, needed)) {
        if let Some(made) = player.drafts.records[&record].scope.record(&account.name).cloned() {
            undo(player, record, account, &made.id).await?;
        }
    }
    Ok(())
}

async fn undo(player: &mut Player<'_>, record: usize, resource: &Resource, id: &str) -> Result<bool, Stop> {
    let (session, slot) = (player.session, &player.drafts.records[&record]);
    let Some(undo) = session.undo(resource, slot.tenant, &slot.scope, id) else { return Ok(false) };
    let outgoing = OutgoingRequest::new(undo.tenant, undo.request);
    let reply =
        session.send(&mut player.history.exchanges, Purpose::Withdraw { record }, None, outgoing).await?;
    if reply.succeeded() {
        session.ledger.cleaned(&resource.name, id);
    }
    Ok(reply.succeeded())
}
