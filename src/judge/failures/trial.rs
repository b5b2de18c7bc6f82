//! Where one trial stands: sound, in breach, or still within its recovery time.

use std::time::Duration;

use rust_decimal::Decimal;

use super::effects::{count_surplus, is_paid, may_be_owed, provider_surplus};
use super::{COMPLETES, ONE_EFFECT, RECOVERS};
use crate::judge::causes::{self, Cause};
use crate::model::{Exchange, Exploration, Fault, Finding, Kind, Source, Statuses, Trial};

/// An error that the faulted request got, and then this many retries, has been stored under the key.
const REPEATS_OF_A_STORED_ERROR: usize = 8;

#[derive(Clone, Debug, PartialEq)]
pub enum Standing {
    Sound,
    Breached(Box<Finding>),
    /// The recovery time has not run out, or the controls have not been sent.
    Unfinished,
    /// The evidence fits both a sound backend and a faulty one.
    Unclear(String),
}

/// What an answer to a write tells its caller.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reply {
    Record,
    InProgress,
    Error,
    Nothing,
}

impl Reply {
    /// `has_id` says whether the API's answers hold an id at all.
    pub fn of(exchange: &Exchange, statuses: &Statuses, has_id: bool) -> Self {
        let Some(answer) = exchange.outcome.answer() else { return Self::Nothing };
        let says_so = || answer.says_in_progress();
        match answer.status {
            _ if exchange.seen.id.is_some() => Self::Record,
            _ if exchange.seen.names.is_some() && !says_so() => Self::Record,
            status @ 300.. if statuses.states(status) && !says_so() => Self::Record,
            status if statuses.is_in_flight(status) => Self::InProgress,
            200..300 if has_id => Self::InProgress,
            200..300 => Self::Record,
            409 | 423 | 425 | 429 => Self::InProgress,
            400..500 if says_so() => Self::InProgress,
            _ => Self::Error,
        }
    }
}

/// A trial, with all that is needed to judge it.
pub struct TrialView<'a> {
    pub exploration: &'a Exploration,
    pub trial: &'a Trial,
    pub exchanges: &'a [Exchange],
    pub statuses: &'a Statuses,
}

impl TrialView<'_> {
    pub fn standing(&self) -> Standing {
        if let Some(finding) = self.second_effect() {
            let is_providers =
                finding.excess.as_ref().is_some_and(|excess| excess.source == Source::Provider);
            let is_asked = |at_us| self.writes().any(|number| self.was_waiting(number, at_us));
            if is_providers && self.two_ids().is_none() && may_be_owed(self.exploration, self.trial, is_asked)
            {
                return Standing::Unclear(format!(
                    "{}, or it paid a payment that had shown as failed or held; send the record's id to the provider",
                    finding.actual
                ));
            }
            return Standing::Breached(Box::new(finding));
        }
        if self.has_recovered() {
            return self.completion();
        }
        match self.trial.retries.last() {
            Some(last) => self.recovery(*last),
            None => Standing::Unfinished,
        }
    }

    /// Whether a second effect would have shown, even behind an answer that was lost.
    pub fn is_counted(&self) -> bool {
        self.are_payouts_counted() || !self.trial.rises.is_empty()
    }

    pub fn are_payouts_counted(&self) -> bool {
        self.is_paid().is_some()
    }

    /// Whether the API has taken the payment, and has not said since that it failed.
    pub fn is_accepted(&self) -> bool {
        self.trial.shown_unpaid.is_none() && self.has_had_record()
    }

    fn has_had_record(&self) -> bool {
        self.writes().any(|number| self.reply(number) == Reply::Record)
    }

    /// What the accepted payments of the earlier trials have not added to the source yet.
    fn owed_before(&self, source: Source) -> Decimal {
        let earlier = self.exploration.trials.iter().take_while(|trial| !std::ptr::eq(*trial, self.trial));
        owed(earlier.map(|trial| TrialView { trial, ..*self }), source)
    }

    /// A payment that shows as failed or held may be made after all.
    pub fn may_still_be_paid(&self) -> bool {
        self.has_had_record() && self.is_paid() == Some(false)
    }

    pub fn is_accepted_and_unpaid(&self) -> bool {
        self.has_recovered() && self.is_paid() == Some(false) && self.trial.shown_unpaid.is_none()
    }

    fn has_recovered(&self) -> bool {
        self.trial.retries.iter().any(|number| self.reply(*number) == Reply::Record)
    }

    /// Whether the retries end in an error that only plain writes under new keys can explain.
    pub fn needs_controls(&self) -> bool {
        let Some(&last) = self.trial.retries.last() else { return false };
        let is_failing = !self.has_recovered() && self.reply(last) != Reply::InProgress;
        is_failing && (self.is_overdue(self.exchange(last).sent_us) || self.repeats_first_error())
    }

    fn exchange(&self, number: usize) -> &Exchange {
        &self.exchanges[number - 1]
    }

    fn was_waiting(&self, number: usize, at_us: u64) -> bool {
        (self.exchange(number).sent_us..=self.exchange(number).ended_us).contains(&at_us)
    }

    fn reply(&self, number: usize) -> Reply {
        Reply::of(self.exchange(number), self.statuses, self.exploration.plain.has_id)
    }

    fn writes(&self) -> impl Iterator<Item = usize> {
        self.trial.requests.iter().chain(&self.trial.retries).copied()
    }

    fn is_paid(&self) -> Option<bool> {
        is_paid(self.trial, &self.exploration.plain)
    }

    fn is_overdue(&self, at_us: u64) -> bool {
        at_us >= self.trial.calm_from_us.saturating_add(self.exploration.recovery_ms.saturating_mul(1000))
    }

    fn recovery_time(&self) -> Duration {
        Duration::from_millis(self.exploration.recovery_ms)
    }

    fn second_effect(&self) -> Option<Finding> {
        let expected = "one record, and at most one payout".to_owned();
        let is_retried = |at_us| self.writes().skip(1).any(|number| self.was_waiting(number, at_us));
        let in_counts = || {
            let rises = self.trial.rises.iter();
            rises.filter_map(|rise| count_surplus(rise, rise.unit, self.owed_before(rise.source)))
        };
        // A second record is the cause of its payout, whatever key the provider got.
        let two_ids = self.two_ids();
        let has_two_records =
            two_ids.is_some() || in_counts().any(|surplus| surplus.kind == Kind::SecondRecord);
        let record_cause = has_two_records.then_some(match self.trial.aim.fault {
            Fault::Interleave => causes::NO_UNIQUE_CONSTRAINT,
            _ => causes::KEY_STORED_APART,
        });
        let surplus = provider_surplus(self.trial, &self.exploration.plain, is_retried);
        if let Some(surplus) = surplus.or_else(|| in_counts().next()) {
            let likely = record_cause.or(surplus.likely);
            let finding = self.finding(ONE_EFFECT, surplus.kind, expected, surplus.actual, likely);
            return Some(Finding { excess: Some(surplus.excess), ..finding });
        }
        let [first, second] = two_ids?;
        let actual = format!("one key led to two records, {first} and {second}");
        Some(self.finding(ONE_EFFECT, Kind::SecondRecord, expected, actual, record_cause))
    }

    fn two_ids(&self) -> Option<[&str; 2]> {
        let mut ids = self.writes().filter_map(|number| {
            let seen = &self.exchange(number).seen;
            seen.id.as_deref().or(seen.names.as_deref())
        });
        let first = ids.next()?;
        Some([first, ids.find(|id| *id != first)?])
    }

    /// The caller has the record.
    fn completion(&self) -> Standing {
        if !self.is_accepted_and_unpaid() {
            return Standing::Sound;
        }
        if !self.is_overdue(self.trial.watched_until_us) {
            return Standing::Unfinished;
        }
        let expected = "the payment is paid, or shows as failed or held".to_owned();
        let actual =
            format!("the payment was accepted, and was still not paid after {:?}", self.recovery_time());
        let likely = causes::PAYMENT_ABANDONED;
        Standing::Breached(Box::new(self.finding(
            COMPLETES,
            Kind::MissingEffect,
            expected,
            actual,
            Some(likely),
        )))
    }

    /// No retry has had the record.
    fn recovery(&self, last: usize) -> Standing {
        let is_overdue = self.is_overdue(self.exchange(last).sent_us);
        let breach = |kind, actual: &str, likely| {
            let expected = format!("a final answer within {:?}", self.recovery_time());
            let actual = format!("{actual}: {}", self.exchange(last).outcome.summary());
            match is_overdue {
                true => {
                    Standing::Breached(Box::new(self.finding(RECOVERS, kind, expected, actual, Some(likely))))
                }
                false => Standing::Unfinished,
            }
        };
        if self.reply(last) == Reply::InProgress {
            let likely = causes::LOCK_NEVER_EXPIRES;
            return breach(Kind::StuckKey, "the key stayed in progress", likely);
        }
        let controls: Vec<_> =
            self.trial.controls.iter().map(|number| self.reply(*number) == Reply::Record).collect();
        match controls[..] {
            [] => Standing::Unfinished,
            [false, true] => {
                let likely = causes::NO_RECONNECT;
                breach(Kind::ServerError, "every write failed until the backend was restarted", likely)
            }
            [false, ..] => {
                let fault = self.trial.describe(&self.exploration.plain);
                Standing::Unclear(format!(
                    "{fault}; afterwards plain writes failed too, so a dependency may be down"
                ))
            }
            _ if self.is_paid() == Some(true) => {
                let likely = causes::UNKNOWN_OUTCOME_STORED;
                breach(Kind::EffectOfRefusal, "the payment was made, but retries still got an error", likely)
            }
            _ if self.exploration.allows_stored_errors
                && !self.has_had_record()
                && self.reply(last) == Reply::Error =>
            {
                let is_listed = self.trial.rises.iter().any(|rise| !rise.by.is_zero());
                if self.are_payouts_counted() || (self.is_counted() && !is_listed) {
                    return Standing::Sound;
                }
                let fault = self.trial.describe(&self.exploration.plain);
                Standing::Unclear(format!(
                    "{fault}; retries get an error, which is allowed only if nothing was paid; add --provider or --count"
                ))
            }
            _ => {
                let is_refused =
                    self.exchange(last).outcome.answer().is_some_and(|answer| answer.status < 500);
                let kind = if is_refused { Kind::Refused } else { Kind::ServerError };
                breach(kind, "retries still failed, while new keys worked", causes::RETRY_CANNOT_RESUME)
            }
        }
    }

    fn repeats_first_error(&self) -> bool {
        let answer = |number: &usize| {
            self.exchange(*number).outcome.answer().map(|answer| (answer.status, &answer.body))
        };
        let first = self.trial.requests.first().and_then(answer);
        self.exploration.allows_stored_errors
            && first.is_some()
            && self.is_paid() == Some(false)
            && self.trial.retries.len() >= REPEATS_OF_A_STORED_ERROR
            && self.trial.retries.iter().all(|number| answer(number) == first)
    }

    fn finding(
        &self,
        clause: &str,
        kind: Kind,
        expected: String,
        actual: String,
        likely: Option<Cause>,
    ) -> Finding {
        let Trial { requests, retries, .. } = self.trial;
        let mut exchanges: Vec<_> =
            requests.iter().chain(retries.first()).chain(retries.last()).copied().collect();
        exchanges.dedup();
        Finding {
            clause: clause.to_owned(),
            kind,
            expected,
            actual: format!("{}; {actual}", self.trial.describe(&self.exploration.plain)),
            likely: likely.map(|cause| cause.likely.to_owned()),
            fix: likely.map(|cause| cause.fix.to_owned()),
            excess: None,
            exchanges,
        }
    }
}

/// What these trials' accepted payments should have added to the source, and have not.
pub fn owed<'a>(views: impl Iterator<Item = TrialView<'a>>, source: Source) -> Decimal {
    let mut owed = Decimal::ZERO;
    for view in views {
        for rise in view.trial.rises.iter().filter(|rise| rise.source == source) {
            // A payment that shows as failed may still be made by a later sweep.
            let due = if view.has_had_record() { rise.unit } else { rise.by };
            owed = owed.saturating_add(due).saturating_sub(rise.by).max(Decimal::ZERO);
        }
    }
    owed
}
