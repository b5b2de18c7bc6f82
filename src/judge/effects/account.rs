//! One book with its payments, and the questions that the runner and the judge ask of it.

use std::sync::Arc;

use indexmap::IndexSet;
use rust_decimal::Decimal;

use super::basis::{Basis, Calibration};
use super::counters::{self, Outcome, Point};
use super::payments::{self, Need, Payment, opening, value_before};
use super::rows::{Matched, match_rows};
use super::totals::{self, Balance, Totals};
use crate::model::{Book, Count, Due, Excess, Occasion, Reading, Source, Standing};

pub struct Account<'a> {
    pub book: &'a Book,
    pub payments: Vec<Payment<'a>>,
    pub rows: Matched<'a>,
    watch_us: u64,
}

impl<'a> Account<'a> {
    pub fn of(count: &'a Count, book: usize) -> Self {
        Self::with(count, book, payments::of_book(count, book))
    }

    /// The account of some of the book's records only.
    pub fn of_records(count: &'a Count, book: usize, records: &[usize]) -> Self {
        Self::with(count, book, payments::of_records(count, book, records))
    }

    fn with(count: &'a Count, book: usize, payments: Vec<Payment<'a>>) -> Self {
        let (book, watch_us) = (&count.books[book], count.watch_ms * 1000);
        Self { book, rows: match_rows(book, &payments), payments, watch_us }
    }

    /// The cases that wrote to the book, in their order.
    pub fn cases(&self) -> Vec<Arc<str>> {
        distinct_cases(self.payments.iter())
    }

    /// The cases that may be behind a surplus: those that retried, or else all.
    pub fn candidates(&self) -> Vec<Arc<str>> {
        let retrying = distinct_cases(self.payments.iter().filter(|payment| !payment.retries.is_empty()));
        if retrying.is_empty() { self.cases() } else { retrying }
    }

    /// Whether the last reading of the source holds all that these payments are due to add, on any of `bases`.
    pub fn has_shown(&self, source: Source, bases: &[Basis]) -> bool {
        let due = || {
            self.payments.iter().filter(|it| it.need == Need::Due && it.record.standing != Standing::Input)
        };
        let Some(first) = due().next() else { return true };
        if source == Source::List {
            let unlisted = self.rows.unlisted.iter().filter(|it| it.need == Need::Due).count();
            return self.rows.anonymous.iter().filter(|row| row.seen_us > first.sent_us).count() >= unlisted;
        }
        let least = |payment: &Payment| {
            let amounts = bases.iter().filter_map(|basis| basis.of_payment(payment));
            amounts.filter(|amount| *amount > Decimal::ZERO).min().unwrap_or_default()
        };
        // Fees may vary a little, but not by half a payment.
        let margin = due().map(least).min().unwrap_or_default() / Decimal::TWO;
        let rise = counters::rise_since(self.book, source, first.sent_us);
        rise.is_some_and(|rise| rise > Decimal::ZERO && rise + margin >= due().map(least).sum())
    }

    /// Whether the payment was accepted, and was not rejected or held before a count could show it.
    pub fn was_live(&self, payment: &Payment) -> bool {
        let Some(void_us) = payment.void_us else { return payment.is_accepted };
        if payment.record.cancelled_us == Some(void_us) {
            return payment.is_accepted;
        }
        let shown_by = |source: &Source| {
            let before = value_before(self.book, *source, payment.sent_us);
            let mut meanwhile =
                self.book.readings_of(*source).filter(|it| (payment.sent_us..void_us).contains(&it.at_us));
            meanwhile.any(|reading| reading.value > before)
        };
        payment.is_accepted
            && self.book.sources.iter().filter(|source| **source != Source::List).any(shown_by)
    }

    /// The source's closing reading, if it has a value and so had the opening one.
    pub fn closing(&self, source: Source) -> Result<&'a Reading, String> {
        opening(self.book, source)?;
        let reading = self
            .book
            .last_reading(source, &Occasion::Closing)
            .ok_or("the run ended before the closing count")?;
        reading.trouble.clone().map_or(Ok(reading), Err)
    }

    pub fn totals(&self, basis: Basis) -> Totals<'_> {
        let opening = opening(self.book, Source::Total).unwrap_or_default();
        let foreign = if self.book.shared { self.rows.foreign.as_slice() } else { &[] };
        Totals { book: self.book, payments: &self.payments, foreign, opening, basis }
    }

    pub fn balance(&self, calibration: &Calibration) -> Result<(Balance, Basis), String> {
        let (closing, totals) = (self.closing(Source::Total)?, self.totals(Basis::Asked));
        let moved = closing.value.unwrap_or_default() - totals.opening;
        Ok(totals::balance(totals, calibration, moved, closing.at_us))
    }

    /// A surplus in the source, where it is not known what the blamed cases should have added.
    pub fn excess(&self, source: Source, extra: Decimal) -> Excess {
        let path = self.book.total_path.clone().filter(|_| source == Source::Total);
        Excess { source, extra, due: None, path }
    }

    /// A surplus in the total, beside what the payments of the blamed cases should have added.
    pub fn excess_paid(&self, cases: &[Arc<str>], extra: Decimal, basis: Basis) -> Excess {
        let theirs =
            self.payments.iter().filter(|it| it.need != Need::Absent && cases.contains(&it.record.case));
        // A payment that may or may not have been made leaves the sum unknown.
        let amounts: Option<Vec<_>> =
            theirs.map(|it| basis.of_payment(it).filter(|_| it.need == Need::Due)).collect();
        let due = amounts.map(|amounts| Due { sum: amounts.iter().sum(), records: amounts.len() });
        Excess { due, ..self.excess(Source::Total, extra) }
    }

    /// Whether a surplus in the total could be another caller's payment, since no list shows theirs.
    pub fn has_bare_total(&self) -> bool {
        self.book.shared && self.closing(Source::List).is_err()
    }

    /// The source as a bare number against the writes.
    pub fn series(&self, source: Source, basis: Basis) -> Vec<Point<'a>> {
        let readings = self.book.readings_of(source);
        match source {
            Source::List => {
                let seen_by = |at_us| self.rows.anonymous.iter().filter(|row| row.seen_us <= at_us).count();
                let anonymous = |reading: &Reading| reading.value.map(|_| seen_by(reading.at_us).into());
                counters::series(readings, anonymous, &self.rows.unlisted, |_| Decimal::ONE)
            }
            Source::Total => {
                let opening = opening(self.book, source).unwrap_or_default();
                let unit =
                    |payment: &Payment| basis.of_payment(payment).or(payment.asked).unwrap_or_default();
                counters::series(readings, |reading| Some(reading.value? - opening), &self.payments, unit)
            }
            Source::Command | Source::Provider => counters::of_counter(self.book, source, &self.payments),
        }
    }

    pub fn outcome(&self, source: Source, basis: Basis) -> Outcome {
        let racing = self.payments.iter().find(|payment| payment.is_raced()).map(|it| it.record.case.clone());
        counters::outcome(
            &self.series(source, basis),
            self.watch_us,
            self.candidates().into_iter().next(),
            racing,
        )
    }
}

/// How many of one case's payments were rejected or held before they could show, and how many were not.
/// Where some payment was repeated, only such payments matter.
pub fn rejected_and_live(mut payments: Vec<(&Account, &Payment)>) -> (usize, usize) {
    payments.retain(|(_, payment)| payment.is_accepted && payment.record.standing != Standing::Input);
    if payments.iter().any(|(_, payment)| payment.is_repeated()) {
        payments.retain(|(_, payment)| payment.is_repeated());
    }
    let live = payments.iter().filter(|(account, payment)| account.was_live(payment)).count();
    (payments.len() - live, live)
}

fn distinct_cases<'a>(payments: impl Iterator<Item = &'a Payment<'a>>) -> Vec<Arc<str>> {
    payments.map(|payment| payment.record.case.clone()).collect::<IndexSet<_>>().into_iter().collect()
}
