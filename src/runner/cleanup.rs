//! Undoes what the run made, where the API allows it. This comes last, since undoing can change a witness.

use futures::StreamExt;

use super::session::Session;

/// A wave is two round trips at most for a default run.
const AT_ONCE: usize = 32;

pub async fn clean_up(session: &Session) {
    let suite = &session.client.suite;
    let mut undoings: Vec<_> = session.undoings.take().into_iter().collect();
    undoings.sort_by_key(|(index, _)| *index);
    // A payment is cancelled while its accounts are still active.
    let is_deactivation =
        |index: usize| suite.resources[&session.created.borrow()[index].resource].cleanup.is_none();
    let (accounts, payments): (Vec<_>, Vec<_>) =
        undoings.into_iter().partition(|(index, _)| is_deactivation(*index));
    for wave in [payments, accounts] {
        let undo = futures::stream::iter(wave).for_each_concurrent(
            AT_ONCE,
            |(index, (tenant, request))| async move {
                if session.client.undo_old(tenant, request).await {
                    session.mark_cleaned(index);
                }
            },
        );
        session.interrupted.run_until_cancelled(undo).await;
    }
}
