//! Releases overlapping requests, and sends them again on a new record if they were no race.

use std::time::Duration;

use tokio::sync::MutexGuard;

use super::super::player::Player;
use super::{Flow, create, deactivate};
use crate::client::Stop;
use crate::judge::{next, proof};
use crate::ledger::Reservation;
use crate::model::{Body, Call, Copies, Key, Price, Purpose, Race, Request, Tenant};
use crate::transport::{Release, Sent};

/// Bursts that were no race are sent again this often in one step. Throttling spoils them, and passes.
const MOST_REDONE: usize = 4;

/// A simultaneous burst this loose was interrupted on our side. It counts, but is redone while the run has bursts to spare.
const LOOSE_US: u64 = 1000;

/// About one round trip to a store, which is how long the stages of a quick handler last.
const SMALLEST_GAP: Duration = Duration::from_millis(1);

/// One request of a burst, after it has ended.
type Copy<'a> = (Request, Sent, Option<Reservation<'a>>);

pub async fn creates(
    player: &mut Player<'_>,
    mut call: Call,
    race: Race,
    copies: Copies,
) -> Result<Flow, Stop> {
    let (session, terms) = (player.session, player.terms());
    for redone in 0.. {
        let mut drafts = Vec::new();
        for call in calls(player, call, race.width, copies) {
            drafts.push(player.draft(call).await?);
        }
        let requests = drafts.iter().map(|draft| draft.request.clone()).collect();
        let prices: Vec<_> = drafts.iter().map(|draft| draft.price).collect();
        let (ended, _first_contact) = release(player, call.tenant, requests, &prices, race, || {
            for draft in &drafts {
                session.expect_answer(draft, None);
            }
        })
        .await?;

        // A refusal may name the record, so the answer that made it is read first.
        let mut ended: Vec<_> = ended.into_iter().enumerate().collect();
        ended.sort_by_key(|(_, (_, sent, _))| !sent.outcome.succeeded());
        let mut logged = Vec::new();
        for (place, (request, sent, reservation)) in ended {
            let (draft, mut log) = (&drafts[place], Vec::new());
            if copies == Copies::Separate {
                session.client.tally(&sent.outcome);
            }
            let known_id = player.drafts.id_of(draft.call().record);
            let reply = session.record_create(&mut log, draft, known_id, request, sent, reservation);
            player.drafts.note_id(draft.call().record, reply.id);
            logged.extend(log.into_iter().map(|exchange| (place, exchange)));
        }
        logged.sort_by_key(|(place, _)| *place);
        let is_redone = finish(player, logged.into_iter().map(|(_, exchange)| exchange), redone)?;
        drop(_first_contact);

        if call.control {
            return Ok(Flow::GoOn);
        }
        let places = next::copies_to_retry(terms, &player.history, call.record);
        let retries = drafts.into_iter().enumerate().filter(|(place, _)| places.contains(place));
        if create::send_until_made(player, retries.map(|(_, draft)| draft).collect()).await? == Flow::EndRound
        {
            return Ok(Flow::EndRound);
        }
        if next::has_failed(terms, &player.history) {
            return Ok(Flow::EndRound);
        }
        if !is_redone {
            break;
        }
        call = Call { tenant: call.tenant, ..Call::to(player.drafts.unused_number()) };
    }
    Ok(Flow::GoOn)
}

fn calls(player: &mut Player, call: Call, width: usize, copies: Copies) -> Vec<Call> {
    let mut calls = vec![call; width];
    for (place, copy) in calls.iter_mut().enumerate().skip(1) {
        match (copies, width - place) {
            (Copies::OtherValues | Copies::OtherParties, 1) => copy.body = Body::Changed,
            (Copies::OtherParties, 2) => copy.body = Body::OtherParties,
            (Copies::OtherKeys, _) => copy.key = Key::Another(player.drafts.unused_number()),
            (Copies::Separate, _) if call.control => copy.record = player.drafts.unused_number(),
            (Copies::Separate, _) => {
                *copy = Call::to(player.drafts.unused_number()).body(Body::DataOf(call.record))
            }
            _ => {}
        }
    }
    calls
}

pub async fn deactivations(player: &mut Player<'_>, mut record: usize, race: Race) -> Result<(), Stop> {
    for redone in 0.. {
        let (succeeded, is_redone) =
            deactivate_together(player, &vec![record; race.width], race, redone).await?;
        let burst = player.history.bursts.len() - 1;
        let is_unheard = proof::copies(&player.history, burst)
            .all(|copy| copy.status().is_none_or(|status| status >= 500));
        if is_unheard {
            deactivate::deactivate(player, record).await?;
        }
        // A burst that the application refused outright would be refused again.
        if !is_redone || !(succeeded || is_unheard) {
            break;
        }
        record = player.drafts.unused_number();
        deactivate::prepare(player, Call::to(record), false).await?;
    }
    Ok(())
}

/// Overlapping deactivations of as many records, as a control.
pub async fn separate_deactivations(player: &mut Player<'_>, width: usize) -> Result<(), Stop> {
    let records: Vec<_> = (0..width).map(|_| player.drafts.unused_number()).collect();
    for record in &records {
        deactivate::prepare(player, Call::to(*record).as_control(), false).await?;
    }
    deactivate_together(player, &records, Race { width, stagger: None }, MOST_REDONE).await.map(drop)
}

/// Says whether any succeeded, and whether the burst should be sent again.
async fn deactivate_together(
    player: &mut Player<'_>,
    records: &[usize],
    race: Race,
    redone: usize,
) -> Result<(bool, bool), Stop> {
    let (session, resource) = (player.session, player.resource);
    let requests =
        records.iter().map(|record| deactivate::request(player, *record, true)).collect::<Result<_, _>>()?;
    let (ended, _first_contact) = release(player, Tenant::Own, requests, &[], race, || {}).await?;
    let (mut log, mut succeeded) = (Vec::new(), false);
    for (record, (request, sent, _)) in records.iter().copied().zip(ended) {
        if session.record(&mut log, Purpose::Deactivate { record }, Some(resource), request, sent).succeeded()
        {
            succeeded = true;
            player.drafts.id_of(record).into_iter().for_each(|id| session.ledger.cleaned(&resource.name, id));
        }
    }
    Ok((succeeded, finish(player, log, redone)?))
}

/// Sends the burst and adds it to the history, without its requests. The guard holds other first requests back.
async fn release<'a>(
    player: &mut Player<'a>,
    tenant: Tenant,
    mut requests: Vec<Request>,
    prices: &[Price],
    race: Race,
    on_leaving: impl FnOnce(),
) -> Result<(Vec<Copy<'a>>, Option<MutexGuard<'a, ()>>), Stop> {
    let (session, client) = (player.session, &player.session.client);
    // The first staggered burst is as tight as a timer allows. Later ones spread over the time that an answer takes.
    let usual = session.learnt.quickest_create(&player.resource.name);
    let gap = |nth: usize| match nth {
        0 => SMALLEST_GAP,
        _ => (usual.mul_f32(1.0 - 0.5_f32.powi(nth as i32) / 2.0) / race.width as u32).max(SMALLEST_GAP * 3),
    };
    let first_contact = client.first_contact().await;
    let mut reservations =
        client.clear_to_send(tenant, &mut requests, Some((&session.ledger, prices))).await?.into_iter();
    on_leaving();
    let how = Release { stagger: race.stagger.map(gap), ..session.learnt.release.get() };
    let mut released = client.transport.burst(&requests, how).await;
    // An action may refuse its later calls with 403, and one success shows that the token was good.
    let may_refuse = player.resource.once && released.sent.iter().any(|sent| sent.outcome.succeeded());
    for (request, sent) in requests.iter().zip(&mut released.sent).filter(|_| !may_refuse) {
        client.excuse_old_token(tenant, request, sent).await;
    }
    if released.was_ignored && released.sent.iter().any(|sent| sent.outcome.answer().is_some()) {
        session.learnt.release.update(|known| Release { expects_continue: false, ..known });
    }
    player.history.bursts.push(released.burst);
    let copies =
        requests.into_iter().zip(released.sent).map(|(request, sent)| (request, sent, reservations.next()));
    Ok((copies.collect(), first_contact))
}

/// Adds the last burst's requests to the history, and says whether it should be sent again.
fn finish(
    player: &mut Player,
    copies: impl IntoIterator<Item = crate::model::Exchange>,
    redone: usize,
) -> Result<bool, Stop> {
    let (session, history) = (player.session, &mut player.history);
    let burst = history.bursts.len() - 1;
    history
        .exchanges
        .extend(copies.into_iter().map(|copy| crate::model::Exchange { burst: Some(burst), ..copy }));
    let copies = proof::copies(history, burst);
    copies.clone().map(|copy| session.client.observe(&copy.outcome)).fold(Ok(()), Result::and)?;
    if copies.clone().any(|copy| copy.succeeded()) {
        session.client.mark_reachable();
    }
    if proof::was_answered_early(history, burst) {
        session.learnt.release.update(|known| Release { holds_head: true, ..known });
    }
    // Whose fault a failure is, later rounds find out.
    if copies.clone().any(|copy| copy.outcome.is_failure()) && player.resource.is_repeatable() {
        return Ok(false);
    }
    if !proof::was_race(history, burst) {
        return Ok(redone < MOST_REDONE);
    }
    let is_loose = !history.bursts[burst].staggered && history.bursts[burst].spread_us > LOOSE_US;
    let is_redone =
        (is_loose || copies.clone().any(|copy| copy.status().is_none())) && session.spare_bursts.get() > 0;
    session.spare_bursts.update(|spare| spare - usize::from(is_redone));
    Ok(is_redone)
}
