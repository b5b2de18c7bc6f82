//! Cuts a generated sequence that failed down to a short one that still does.

use super::plan::Case;
use super::play::play;
use super::session::Session;
use crate::judge::judge;
use crate::model::History;

/// Each attempt costs requests, money and a settle time or more.
const MOST_ATTEMPTS: usize = 12;

/// Tries leaving out a whole record, then ever smaller runs of steps, and keeps what breaks the same clause.
pub async fn shrink(session: &Session, case: &Case, mut history: History) -> History {
    let Some(breach) = judge(&case.terms, &history).breaches.into_iter().next() else { return history };
    let mut steps = case.script.steps.clone();
    let culprit = breach.exchanges.last().and_then(|number| history.exchanges[number - 1].purpose.record());
    let mut candidate = Some(
        steps
            .iter()
            .filter(|step| step.record().is_none_or(|record| Some(record) == culprit))
            .copied()
            .collect::<Vec<_>>(),
    );
    let (mut end, mut length) = (usize::MAX, usize::MAX);
    for _ in 0..MOST_ATTEMPTS {
        // From the end first: whatever follows the breach is sure to be spare.
        let shorter = candidate.take().unwrap_or_else(|| {
            (end, length) = (end.min(steps.len()), length.min(steps.len().div_ceil(2)));
            let start = end.saturating_sub(length);
            let shorter = [&steps[..start], &steps[end..]].concat();
            (end, length) = if start == 0 { (usize::MAX, length / 2) } else { (start, length) };
            shorter
        });
        if !session.has_room_to_spare() {
            break;
        }
        let replayed = play(session, case, &shorter, 0).await.history;
        if judge(&case.terms, &replayed).breaches.first().is_some_and(|again| again.clause == breach.clause) {
            (steps, history) = (shorter, replayed);
        }
        if length == 0 {
            break;
        }
    }
    history
}
