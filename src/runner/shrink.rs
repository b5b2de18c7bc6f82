//! Cuts a generated sequence that failed down to a short one that still does.

use super::player::Player;
use crate::judge::judge;
use crate::model::Occasion;

/// Each attempt costs requests, money and a settle time or more.
const MOST_ATTEMPTS: usize = 12;

/// Tries leaving out a whole record, then ever smaller runs of steps, and keeps what breaks the same clause.
pub async fn shrink(mut failed: Player<'_>) -> Player<'_> {
    let (session, case) = (failed.session, failed.case);
    let Some(breach) = judge(&case.terms, &failed.history).breaches.into_iter().next() else { return failed };
    let first_shown = breach.exchanges.iter().map(|number| &failed.history.exchanges[number - 1]);
    let step = first_shown.filter_map(|exchange| exchange.place).next_back().map(|place| place.step);
    let culprit = step.and_then(|step| case.script.steps[step].record());
    let of_culprit =
        case.script.steps.iter().filter(|step| step.record().is_none_or(|record| Some(record) == culprit));
    let mut candidate = Some(of_culprit.copied().collect::<Vec<_>>());
    let (mut end, mut length) = (usize::MAX, usize::MAX);
    for _ in 0..MOST_ATTEMPTS {
        // From the end first: whatever follows the breach is sure to be spare.
        let shorter = candidate.take().unwrap_or_else(|| {
            let steps = &failed.history.plan;
            (end, length) = (end.min(steps.len()), length.min(steps.len().div_ceil(2)));
            let start = end.saturating_sub(length);
            let shorter = [&steps[..start], &steps[end..]].concat();
            (end, length) = if start == 0 { (usize::MAX, length / 2) } else { (start, length) };
            shorter
        });
        if !session.has_room_to_spare() {
            break;
        }
        let mut again = Player::new(session, case, &shorter, 0);
        again.play(Occasion::Turn(case.name.as_str().into())).await;
        if judge(&case.terms, &again.history).breaches.first().is_some_and(|its| its.clause == breach.clause)
        {
            failed = again;
        }
        if length == 0 {
            break;
        }
    }
    failed
}
