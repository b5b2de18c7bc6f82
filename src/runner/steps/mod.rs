//! Carries out one planned step. Each sends and records; `judge::next` says what follows.

mod burst;
mod create;
mod cut;
mod deactivate;
mod read;

use std::time::Duration;

use super::player::Player;
use crate::client::{OnFailure, Stop, TRIES};
use crate::judge::Untouched;
use crate::model::{Call, Copies, Place, Race, Step, Topic};
pub use create::send_until_settled;

/// Whether the round goes on after a step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flow {
    GoOn,
    EndRound,
}

/// The rarer steps are boxed, which keeps the future of a plain replay small.
pub async fn play(player: &mut Player<'_>, step: Step, place: Place) -> Result<Flow, Stop> {
    match step {
        Step::Create(call) => return create::create(player, call).await,
        Step::LateReplay(call) => return Box::pin(create::late_replay(player, call)).await,
        Step::Measure(call) => return Box::pin(create::measure(player, call)).await,
        Step::Burst { call, race, copies } => {
            return Box::pin(burst::creates(player, call, race, copies)).await;
        }
        Step::Cut { call, at, also_at_work } => {
            return Box::pin(cut::cut(player, call, at, also_at_work, place)).await;
        }
        Step::Prepare(record) => {
            let may_dispose =
                player.terms().checks.contains(&Topic::Deactivate) && !player.case.script.is_generated;
            Box::pin(deactivate::prepare(player, Call::to(record), may_dispose)).await?
        }
        Step::Deactivate(record) => Box::pin(deactivate::deactivate(player, record)).await?,
        Step::DeactivateBurst(record, race) => Box::pin(burst::deactivations(player, record, race)).await?,
        Step::Cancel(record) => Box::pin(deactivate::cancel(player, record)).await?,
        Step::CloseAccounts(record) => Box::pin(deactivate::close_accounts(player, record)).await?,
        Step::Read(record) | Step::LateRead(record) => Box::pin(read::record(player, record)).await?,
        Step::ReadRelated(record) => Box::pin(read::related(player, record)).await?,
        Step::ReadReady(record) => Box::pin(read::readiness(player, record, player.round.has_waited)).await?,
        Step::Settle => player.settle().await?,
        Step::Expire { record, limit_s } => {
            player.outwait_inputs(record, Duration::from_secs(limit_s)).await?
        }
    }
    Ok(Flow::GoOn)
}

/// For a request that repeats another. Later rounds only ask whether its error recurs, so they try less hard.
fn as_repeat(player: &Player) -> OnFailure {
    OnFailure::ReturnAfter(if player.round.number == 0 { TRIES } else { 3 })
}

/// A burst of distinct keys, which shows whether any overlapping requests fail.
pub async fn control_burst(player: &mut Player<'_>, width: usize) -> Result<(), Stop> {
    if player.resource.deactivate.is_some() && player.resource.key.is_none() {
        return burst::separate_deactivations(player, width).await;
    }
    let call = Call::to(player.drafts.unused_number()).as_control();
    burst::creates(player, call, Race { width, stagger: None }, Copies::Separate).await.map(drop)
}

/// Makes two records and leaves them alone. Then one is read and the other repeated, each for the first time.
pub async fn leave_untouched(
    player: &mut Player<'_>,
    Untouched { wait, deactivated }: Untouched,
) -> Result<(), Stop> {
    let [read, repeated] = [(); 2].map(|()| Call::to(player.drafts.unused_number()).as_control());
    let is_keyed = player.resource.key.is_some();
    for call in [read, repeated] {
        if is_keyed {
            create::create(player, call).await?;
        } else if let Err(stop) = deactivate::prepare(player, call, false).await {
            // Where records can only be given, the judge must do without.
            return if player.session.halted().is_some() { Err(stop) } else { Ok(()) };
        }
        if deactivated {
            deactivate::deactivate(player, call.record).await?;
        }
    }
    player.session.client.sleep(wait).await?;
    read::record(player, read.record).await?;
    read::readiness(player, read.record, true).await?;
    if deactivated {
        deactivate::deactivate(player, repeated.record).await?;
    } else if is_keyed {
        create::create(player, repeated).await?;
    }
    Ok(())
}
