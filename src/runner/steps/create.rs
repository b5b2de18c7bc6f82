//! A plain create or repeat, sent until its answer stands.

use super::super::drafts::Draft;
use super::super::player::Player;
use super::super::session::{Reply, Session};
use super::{Flow, as_repeat};
use crate::client::{OnFailure, Stop};
use crate::judge::expect::may_fail_without_key;
use crate::judge::next::{self, Next};
use crate::model::{Body, Call, Exchange, History, Key, Terms};
use crate::transport::retry_after;

/// The repaired request may be refused for a second reason.
const MOST_REPAIRS: usize = 3;

pub async fn create(player: &mut Player<'_>, call: Call) -> Result<Flow, Stop> {
    let draft = player.draft(call).await?;
    send(player, draft).await
}

pub async fn late_replay(player: &mut Player<'_>, call: Call) -> Result<Flow, Stop> {
    // The last round may have ended before it made the record. The first one did make it.
    let planned =
        player.round.records.iter().find(|(_, record)| **record == call.record).map(|(planned, _)| *planned);
    let record = planned.filter(|_| !player.drafts.records.contains_key(&call.record)).unwrap_or(call.record);
    create(player, Call { record, late: true, last: true, ..call }).await
}

/// The first plain create of its resource, with readings before and after.
pub async fn measure(player: &mut Player<'_>, call: Call) -> Result<Flow, Stop> {
    let (session, terms) = (player.session, player.terms());
    let draft = player.draft(call).await?;
    let is_first = session.books.claim_control(&player.resource.name);
    if let Some(turn) = player.turn.as_mut().filter(|_| is_first) {
        turn.read_before_control(session, terms, &mut player.history).await?;
    }
    let flow = send(player, draft).await?;
    if let Some(turn) = player.turn.as_mut().filter(|_| is_first) {
        turn.await_control(session, terms, &mut player.history).await?;
    }
    Ok(flow)
}

/// Sends the draft. If that leaves the record unmade, finds out whose fault it is.
pub async fn send<'a>(player: &mut Player<'a>, mut draft: Draft<'a>) -> Result<Flow, Stop> {
    let (session, terms, record) = (player.session, player.terms(), draft.call().record);
    let mut repairs = 0;
    loop {
        let on_failure = on_failure(player, draft.call());
        let known_id = player.drafts.id_of(record);
        let (next, reply) =
            send_until_settled(session, terms, &mut player.history, &draft, known_id, on_failure).await?;
        player.drafts.note_id(record, reply.id.clone());
        let mut call = *draft.call();
        match next {
            Next::Repair if repairs < MOST_REPAIRS && Box::pin(repair(player, &mut call, &reply)).await? => {
                draft = Box::pin(player.draft(call)).await?;
                repairs += 1;
            }
            Next::Repair | Next::Control => return Box::pin(send_control(player, &call, &reply)).await,
            Next::EndRound if reply.status >= 500 && may_fail_without_key(terms, &call) => {
                return Box::pin(send_control(player, &call, &reply)).await.map(|_| Flow::GoOn);
            }
            Next::EndRound if on_failure == OnFailure::Retry && reply.status >= 500 => {
                return Err(explain_last(player, &call));
            }
            Next::EndRound => return Ok(Flow::EndRound),
            Next::GoOn | Next::RetryAfter(_) => return Ok(Flow::GoOn),
        }
    }
}

/// Sends each draft in turn, until one gets their record. Only the last one's failure is looked into.
pub async fn send_until_made<'a>(player: &mut Player<'a>, mut drafts: Vec<Draft<'a>>) -> Result<Flow, Stop> {
    let Some(last) = drafts.pop() else { return Ok(Flow::GoOn) };
    let (session, terms, record) = (player.session, player.terms(), last.call().record);
    for draft in &drafts {
        let on_failure = on_failure(player, draft.call());
        let (next, reply) =
            send_until_settled(session, terms, &mut player.history, draft, None, on_failure).await?;
        player.drafts.note_id(record, reply.id);
        match next {
            Next::GoOn => return Ok(Flow::GoOn),
            Next::EndRound => return Ok(Flow::EndRound),
            Next::Repair | Next::Control | Next::RetryAfter(_) => {}
        }
    }
    send(player, last).await
}

/// Sends the draft again for as long as it is told to wait, and that is worth waiting for.
pub async fn send_until_settled(
    session: &Session,
    terms: &Terms,
    history: &mut History,
    draft: &Draft<'_>,
    known_id: Option<&str>,
    on_failure: OnFailure,
) -> Result<(Next, Reply), Stop> {
    loop {
        let reply = session.create(&mut history.exchanges, draft, known_id, on_failure).await?;
        let asked =
            history.exchanges.last().and_then(|last| retry_after(last.outcome.answer()?)).unwrap_or_default();
        let slowest = session.learnt.slowest_create(&draft.resource.name);
        match next::after_create(terms, history, draft.call().record, slowest, asked) {
            Next::RetryAfter(pause) => session.client.sleep(pause).await?,
            next => return Ok((next, reply)),
        }
    }
}

fn tries_at<'h>(history: &'h History, call: &Call) -> impl Iterator<Item = (&'h Exchange, &'h Call)> {
    let record = call.record;
    history
        .creates()
        .map(|(_, exchange, attempt)| (exchange, &attempt.call))
        .filter(move |(_, call)| call.record == record)
}

fn on_failure(player: &Player, call: &Call) -> OnFailure {
    let is_repeat =
        tries_at(&player.history, call).any(|(exchange, _)| !matches!(exchange.status(), Some(400..)));
    if call.body.is_invalid() {
        OnFailure::AcceptErrors
    } else if is_repeat && !call.control {
        as_repeat(player)
    } else {
        OnFailure::Retry
    }
}

/// Removes any cause of a refusal that is ours, or that the contract allows. Says whether there was one.
async fn repair(player: &mut Player<'_>, call: &mut Call, reply: &Reply) -> Result<bool, Stop> {
    if !(400..500).contains(&reply.status) {
        return Ok(false);
    }
    let (resource, scope) = (player.resource, player.drafts.records[&call.record].scope.clone());
    let is_lookalike = matches!(call.body, Body::DataOf(_)) && resource.unique_data;
    let has_expired = player.drafts.may_expire_within(&player.history.exchanges, &scope, 0);
    // A lost request without a key may have spent its inputs, or its unique data, on a record that we cannot ask for.
    let tries: Vec<_> = tries_at(&player.history, call).map(|(exchange, _)| exchange).collect();
    let mut since_repair = tries.iter().rev().skip(1).take_while(|it| !matches!(it.status(), Some(400..500)));
    let is_spent =
        (call.key == Key::Absent || resource.key.is_none()) && since_repair.any(|it| it.is_in_doubt());
    let is_first_403 =
        player.history.creates().filter(|(_, exchange, _)| exchange.status() == Some(403)).count() == 1;
    let log = &mut player.history.exchanges;
    let was_not_ready = reply.status == 403
        && is_first_403
        && player.session.look_into_403(log, resource, call.tenant, &scope).await?;
    if is_lookalike {
        call.body = Body::Same;
    }
    if is_lookalike || has_expired || is_spent {
        player.drafts.start_over(log, call, is_spent && resource.unique_data).await?;
    }
    Ok(is_lookalike || has_expired || is_spent || was_not_ready)
}

/// Ends the round. A refusal is the server's fault only if a plain create still succeeds, so one is sent.
async fn send_control(player: &mut Player<'_>, call: &Call, reply: &Reply) -> Result<Flow, Stop> {
    let has_made_any = player.drafts.records.values().any(|slot| slot.id.is_some());
    if player.resource.optional && matches!(reply.status, 404 | 405 | 410) && !has_made_any {
        return Err(Stop::Skip("the server does not have this optional route".to_owned()));
    }
    let why = explain_last(player, call);
    let is_plain = |(exchange, call): (&Exchange, &Call)| {
        exchange.status().is_some() && exchange.burst.is_none() && *call == Call::to(call.record)
    };
    let is_only_record = player.history.creates().all(|(.., attempt)| attempt.call.record == call.record);
    if call.control || (is_only_record && tries_at(&player.history, call).all(is_plain)) {
        return Err(why);
    }
    let control = Call { tenant: call.tenant, ..Call::to(player.drafts.unused_number()).as_control() };
    let draft = player.draft(control).await?;
    let reply = player.session.create(&mut player.history.exchanges, &draft, None, OnFailure::Retry).await?;
    if reply.succeeded() { Ok(Flow::EndRound) } else { Err(why) }
}

fn explain_last(player: &Player, call: &Call) -> Stop {
    let last = tries_at(&player.history, call).last();
    Stop::Trouble(
        last.map(|(it, _)| player.session.client.explain(call.tenant, &it.request, &it.outcome))
            .unwrap_or_default(),
    )
}
