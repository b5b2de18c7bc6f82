//! The client clauses: reads a finished scenario, and says what it shows.
//!
//! A request does not say which transfer it is for, and transfers may be equal. So the judge counts keys
//! against the records intended, and looks at what the client had heard when each new key appeared.

mod causes;
mod history;
mod keys;
mod notes;
mod outcomes;
#[cfg(test)]
mod tests;
mod verdict;

use std::collections::HashSet;

use super::contract::{KEY, POLL, QUOTE, STABLE, SUCCESS, UNIQUE};
use crate::judge::Cause;
use crate::model::{Conduct, Disturbance, Finding, History, Judgement, Kind, Verdict};
use history::{ClientHistory, Create};
use verdict::Shown;

/// The clauses that a scenario sets out to check on its resource.
pub fn checked(conduct: &Conduct) -> Vec<String> {
    let mut clauses = match conduct.disturbance {
        None => vec![KEY, UNIQUE],
        // The retry is the first that the server sees, so it is not answered as a replay.
        Some(Disturbance::RequestLost | Disturbance::Throttled | Disturbance::CrashBefore) => {
            vec![STABLE, KEY, UNIQUE]
        }
        Some(Disturbance::ReadOutage) => return [STABLE, KEY, UNIQUE].map(str::to_owned).into(),
        Some(_) => vec![STABLE, SUCCESS, KEY, UNIQUE],
    };
    clauses.extend([POLL, QUOTE].iter().filter(|clause| !conduct.aim_is_party && conduct.asks_for(clause)));
    clauses.into_iter().map(str::to_owned).collect()
}

/// Judges the scenarios of one run together. A client may give up after any one failure, but if it retries
/// nothing, or none of its payments, then nothing shows what its key would be when somebody tries again.
pub fn judge_all<'a>(histories: impl Iterator<Item = &'a History> + Clone) -> Vec<Judgement> {
    let is_about_party = |history: &History| history.conduct.as_ref().is_some_and(|it| it.aim_is_party);
    let mut judged: Vec<_> =
        histories.clone().map(|history| (is_about_party(history), judge_alone(history))).collect();
    let mut earlier_keys = HashSet::new();
    for (history, (_, (judgement, _))) in histories.zip(&mut judged) {
        let Some(history) = ClientHistory::of(history) else { continue };
        judgement.notes.extend(notes::known_key(&history, &earlier_keys));
        earlier_keys.extend(history.payments().map(|payment| payment.key));
    }
    let with_retry = judged.iter().filter(|(_, (judgement, _))| shows_retry(judgement));
    let retries_anything = with_retry.clone().next().is_some();
    let retries_payments = with_retry.clone().any(|(is_about_party, _)| !is_about_party);

    let conclude = |(is_about_party, (mut judgement, did_not_retry)): (bool, (Judgement, bool))| {
        let retries_elsewhere = if is_about_party { retries_anything } else { retries_payments };
        if did_not_retry && !retries_elsewhere {
            let what = if retries_anything { "a payment" } else { "a create" };
            judgement.verdict = Verdict::Inconclusive;
            judgement.reason =
                Some(format!("the client never retried {what}, so {STABLE} could not be checked"));
        }
        judgement
    };
    judged.into_iter().map(conclude).collect()
}

/// A retry under a new key is a retry too.
fn shows_retry(judgement: &Judgement) -> bool {
    judgement.upheld.iter().any(|clause| clause == STABLE)
        || judgement.breaches.iter().any(|breach| breach.kind == Kind::ChangedKey)
}

pub fn judge(history: &History) -> Judgement {
    judge_alone(history).0
}

/// The judgement, and whether it is a skip because the client did not retry.
fn judge_alone(history: &History) -> (Judgement, bool) {
    let Some(history) = ClientHistory::of(history) else {
        return (
            Judgement::because(Verdict::Inconclusive, "the history does not say what the client did"),
            false,
        );
    };
    let (breaches, notes) = (breaches(&history), notes::notes(&history));
    let decided = |verdict| Judgement { reason: None, ..Judgement::because(verdict, "") };
    if !breaches.is_empty() {
        return (Judgement { breaches, notes, ..decided(Verdict::Fail) }, false);
    }
    let shown = verdict::weigh(&history);
    let did_not_retry = matches!(shown, Shown::NoRetry(_));
    let judgement = match shown {
        Shown::Clauses(upheld) => Judgement { upheld, ..decided(Verdict::Pass) },
        Shown::NoRetry(why) | Shown::NothingToDisturb(why) => Judgement::because(Verdict::Skipped, why),
        Shown::TooLittle(why) => Judgement::because(Verdict::Inconclusive, why),
    };
    (Judgement { notes, ..judgement }, did_not_retry)
}

/// One mistake can look like several, so a finding that an earlier one explains is left out.
fn breaches(history: &ClientHistory) -> Vec<Finding> {
    // Without keys, nothing tells a retry from the next transfer.
    if let Some(missing) = keys::missing(history) {
        return vec![missing];
    }
    let changed_key = keys::changed_on_retry(history).or_else(|| keys::changed_after_failed_read(history));
    let is_key_kept = changed_key.is_none();
    let mut breaches = Vec::from_iter(changed_key);
    breaches.extend(keys::shared(history));
    if is_key_kept {
        breaches.extend(outcomes::made_again(history));
    }
    if breaches.is_empty() {
        breaches.extend(outcomes::reported_as_failure(history));
    }
    if is_key_kept && history.conduct.asks_for(QUOTE) {
        breaches.extend(outcomes::input_reused(history));
    }
    // A client may stop reading once a read has failed.
    if history.conduct.asks_for(POLL) && history.failed_read().is_none() {
        breaches.extend(outcomes::unread(history));
    }
    breaches
}

fn finding(
    clause: &str,
    kind: Kind,
    expected: impl Into<String>,
    actual: String,
    shown_by: &[Create],
) -> Finding {
    let mut exchanges: Vec<_> = shown_by.iter().map(|create| create.number).collect();
    exchanges.sort_unstable();
    exchanges.dedup();
    Finding {
        clause: clause.to_owned(),
        kind,
        expected: expected.into(),
        actual,
        exchanges,
        ..Finding::default()
    }
}

fn with_cause(finding: Finding, Cause { likely, fix }: Cause) -> Finding {
    Finding { likely: Some(likely.to_owned()), fix: Some(fix.to_owned()), ..finding }
}
