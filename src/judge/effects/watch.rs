//! What the runner asks of the count while it is still being read.

use rust_decimal::Decimal;

use super::account::{self, Account};
use super::basis::{Basis, calibrate};
use super::counters::{Outcome, Suspect, Units, has_risen, rise_since};
use super::payments::{self, Need};
use super::totals::Balance;
use crate::model::{Count, Occasion, Source};

/// Whether the last reading of the source holds what these records are due to add.
pub fn has_shown(count: &Count, book: usize, source: Source, records: &[usize]) -> bool {
    let account = Account::of_records(count, book, records);
    let bases =
        if source == Source::Total { calibrate(count, &account.book.resource).bases } else { Vec::new() };
    if !account.has_shown(source, &bases) {
        return false;
    }
    if !source.is_counter() {
        return true;
    }
    let units = Units::learn(account.book, source, &payments::of_book(count, book));
    let due: Vec<_> = account.payments.iter().filter(|payment| payment.need == Need::Due).collect();
    let wanted: Decimal = due.iter().filter_map(|payment| units.of(payment)).sum();
    due.first().is_none_or(|first| rise_since(account.book, source, first.sent_us) >= Some(wanted))
}

/// Whether any of the records may or may not have had an effect, which then needs time to show.
pub fn is_in_doubt(count: &Count, book: usize, records: &[usize]) -> bool {
    payments::of_records(count, book, records).iter().any(|payment| payment.need == Need::Optional)
}

/// Whether the total has fallen since the record was cancelled.
pub fn has_dropped(count: &Count, book: usize, cancelled_us: u64) -> bool {
    rise_since(&count.books[book], Source::Total, cancelled_us).is_some_and(|rise| rise < Decimal::ZERO)
}

/// Of the records that matter, how many were rejected or held before they could show, and how many were not.
/// One that we cancelled does not matter.
pub fn rejected_and_live(count: &Count, book: usize, records: &[usize]) -> (usize, usize) {
    let account = Account::of_records(count, book, records);
    let kept = account.payments.iter().filter(|payment| payment.record.cancelled_us.is_none());
    account::rejected_and_live(kept.map(|payment| (&account, payment)).collect())
}

/// Whether the closing readings are right. If not, they may only be trailing, and are worth another look.
pub fn is_settled(count: &Count, book: usize) -> bool {
    let account = Account::of(count, book);
    account.book.sources.iter().all(|source| match source {
        Source::Total => {
            account.balance(&calibrate(count, &account.book.resource)).is_ok_and(|it| it.0 == Balance::Even)
        }
        _ => {
            account.closing(*source).is_ok()
                && !matches!(account.outcome(*source, Basis::Asked), Outcome::Short(_))
        }
    })
}

/// Whether other callers have added rows, so that some may be in the total and not yet in the list.
pub fn has_other_callers(count: &Count, book: usize) -> bool {
    count.books[book].shared && !Account::of(count, book).rows.foreign.is_empty()
}

/// A case to play alone, and the source in which it may leave a surplus.
pub struct Experiment {
    pub suspect: Suspect,
    pub source: Source,
    basis: Basis,
}

pub fn experiment(count: &Count, book: usize) -> Option<Experiment> {
    let account = Account::of(count, book);
    let mut readable = account.book.sources.iter().copied().filter(|source| account.closing(*source).is_ok());
    readable.find_map(|source| {
        let basis = match source {
            Source::Total if account.has_bare_total() => {
                match account.balance(&calibrate(count, &account.book.resource)) {
                    Ok((Balance::Over(_), basis)) => basis,
                    _ => return None,
                }
            }
            Source::Total => return None,
            Source::List if !account.book.shared => return None,
            _ => Basis::Asked,
        };
        let Outcome::Unconfirmed(suspect) = account.outcome(source, basis) else { return None };
        Some(Experiment { suspect: suspect?, source, basis })
    })
}

impl Experiment {
    pub fn is_confirmed(&self, count: &Count, book: usize) -> bool {
        matches!(Account::of(count, book).outcome(self.source, self.basis), Outcome::Confirmed(_))
    }

    /// Whether the play that is under way has left a surplus so far.
    pub fn has_hit(&self, count: &Count, book: usize) -> bool {
        let points = Account::of(count, book).series(self.source, self.basis);
        let before =
            points.iter().rfind(|point| matches!(point.occasion, Occasion::Closing | Occasion::Idle));
        before.zip(points.last()).is_some_and(|(before, now)| has_risen(before, now))
    }
}
