//! Hangs up on a create and retries it, at ever later moments until one reaches the application.

use std::time::Duration;

use super::super::player::Player;
use super::{Flow, create};
use crate::client::Stop;
use crate::judge::next::{self, Linger};
use crate::model::{Call, CutPoint, Outcome, Place};

/// A real caller needs a moment to notice a lost connection. A retry that overtook the cut request would test nothing.
const RECONNECT_PAUSE: Duration = Duration::from_millis(25);

/// A throttle or a gateway's error may meet the request before we hang up.
const MOST_TRIES: usize = 4;

pub async fn cut(
    player: &mut Player<'_>,
    mut call: Call,
    at: CutPoint,
    also_at_work: bool,
    place: Place,
) -> Result<Flow, Stop> {
    let (session, terms) = (player.session, player.terms());
    // Other steps of a generated sequence refer to this very record.
    if at == CutPoint::MidBody || player.case.script.is_generated {
        return cut_and_retry(player, call, at, Duration::ZERO).await;
    }
    let planned = player.history.plan[place.step].record().unwrap_or(call.record);
    let mut cuts = Vec::new();
    while let Some(linger) = next::linger(
        terms,
        &player.history,
        &cuts,
        also_at_work,
        session.learnt.quickest_create(&player.resource.name),
    ) {
        if !cuts.is_empty() {
            call.record = player.drafts.unused_number();
        }
        let linger = match linger {
            Linger::For(time) => time,
            Linger::UntilAnswered => session.client.timeout(),
        };
        if cut_and_retry(player, call, at, linger).await? == Flow::EndRound {
            return Ok(Flow::EndRound);
        }
        cuts.push(call.record);
    }
    // The later retries go to the record that shows the most.
    let best = next::best_cut(terms, &player.history, &cuts);
    player.round.records.insert(planned, best);
    for record in next::unproven_cuts(terms, &player.history, &cuts, best) {
        if create::create(player, Call { record, ..call }).await? == Flow::EndRound {
            return Ok(Flow::EndRound);
        }
    }
    Ok(Flow::GoOn)
}

async fn cut_and_retry(
    player: &mut Player<'_>,
    call: Call,
    at: CutPoint,
    linger: Duration,
) -> Result<Flow, Stop> {
    let (session, client) = (player.session, &player.session.client);
    let mut draft = player.draft(call).await?;
    draft.attempt.linger_us = (at == CutPoint::AfterLastByte).then_some(linger.as_micros() as u64);
    let mut was_sent = false;
    for _ in 0..MOST_TRIES {
        drop(client.first_contact().await);
        let mut request = [draft.request.clone()];
        let reservation = client
            .clear_to_send(call.tenant, &mut request, Some((&session.ledger, &[draft.price])))
            .await?
            .pop();
        let ([request], known_id) = (request, player.drafts.id_of(call.record));
        session.expect_answer(&draft, known_id);
        let mut sent = client.transport.cut(&request, at, linger).await;
        client.excuse_old_token(call.tenant, &request, &mut sent).await;
        let observed = client.observe(&sent.outcome);
        was_sent = !matches!(
            &sent.outcome,
            Outcome::NotSent { .. } | Outcome::Answered(crate::model::Answer { status: 429, .. })
        );
        let reply = session.record_create(
            &mut player.history.exchanges,
            &draft,
            known_id,
            request,
            sent,
            reservation,
        );
        player.drafts.note_id(call.record, reply.id);
        observed?;
        if was_sent {
            break;
        }
    }
    client.sleep(RECONNECT_PAUSE).await?;
    // Where no connection can be cut, a plain request tells best why not.
    let flow = create::create(player, call.on_new_connection()).await?;
    if was_sent {
        Ok(flow)
    } else {
        Err(Stop::Trouble("a connection of our own, to cut, could not be opened".to_owned()))
    }
}
