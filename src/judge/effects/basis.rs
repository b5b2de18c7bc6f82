//! What one payment adds to a total: its amount with or without the fee, or whatever the first plain payment showed.

use rust_decimal::Decimal;

use super::payments::{self, Payment};
use super::totals::EDGE_ROWS;
use crate::model::{Book, Count, Occasion, Source, Worth};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    Asked,
    Net,
    Gross,
    /// The record's total amount leaves its fee out, and the payer's total does not.
    GrossAndFee,
    /// A flat fee that no record shows.
    AskedPlus(Decimal),
    AskedTimes(Decimal),
}

const USUAL: [Basis; 4] = [Basis::Asked, Basis::Net, Basis::Gross, Basis::GrossAndFee];

/// A total may carry fractions of a fee that the records show rounded.
pub const CENT: Decimal = Decimal::from_parts(1, 0, 0, false, 2);

pub struct Calibration {
    pub bases: Vec<Basis>,
    /// The first plain payment showed which.
    pub is_measured: bool,
    /// That payment, which nobody had retried, was counted more than once.
    pub pays_twice: bool,
}

impl Basis {
    pub fn of(self, asked: Option<Decimal>, worth: Worth) -> Option<Decimal> {
        match self {
            Self::Asked => asked,
            Self::Net => worth.net,
            Self::Gross => worth.gross,
            Self::GrossAndFee => Some(worth.gross? + (worth.gross? - worth.net?)),
            Self::AskedPlus(fee) => Some(asked? + fee),
            Self::AskedTimes(ratio) => Some(asked?.checked_mul(ratio)?.round_dp(2)),
        }
    }

    pub fn of_payment(self, payment: &Payment) -> Option<Decimal> {
        self.of(payment.asked, payment.worth)
    }

    /// Whether it holds a fee that only the first plain payment showed.
    pub fn is_learnt(self) -> bool {
        !USUAL.contains(&self)
    }

    /// How far a sum of so many payments may be off. A rate worked out from one rounded fee is not exact.
    pub fn tolerance(self, payments: usize) -> Decimal {
        if matches!(self, Self::AskedTimes(_)) { CENT * Decimal::from(2 * payments + 1) } else { CENT }
    }
}

pub fn calibrate(count: &Count, resource: &str) -> Calibration {
    let unmeasured = Calibration { bases: USUAL.to_vec(), is_measured: false, pays_twice: false };
    let mut books = count.books.iter().enumerate().filter(|(_, book)| *book.resource == *resource);
    let control = books
        .find_map(|(index, book)| Some((index, book, book.last_reading(Source::Total, &Occasion::Control)?)));
    let Some((index, book, reading)) = control else { return unmeasured };
    let Some(payment) = payments::of_book(count, index).into_iter().rfind(|it| it.sent_us < reading.at_us)
    else {
        return unmeasured;
    };
    let before = payments::value_before(book, Source::Total, payment.sent_us);
    let Some(added) = reading
        .value
        .zip(before)
        .map(|(after, before)| after - before)
        .filter(|added| *added > Decimal::ZERO)
    else {
        return unmeasured;
    };
    let adding = |times: u8| -> Vec<_> {
        let fits = |basis: &Basis| {
            basis.of_payment(&payment).is_some_and(|one| (one * Decimal::from(times) - added).abs() < CENT)
        };
        USUAL.into_iter().filter(fits).collect()
    };
    if let Some((times, bases)) =
        (1..=3).map(|times| (times, adding(times))).find(|(_, bases)| !bases.is_empty())
    {
        return Calibration { bases, is_measured: true, pays_twice: times > 1 };
    }
    let beside_others: Vec<_> =
        USUAL.into_iter().filter(|basis| fits_with_others(book, *basis, &payment, added)).collect();
    if !beside_others.is_empty() {
        return Calibration { bases: beside_others, is_measured: true, pays_twice: false };
    }
    let is_own_amount_again =
        |asked: Decimal| USUAL.iter().any(|basis| basis.of_payment(&payment) == Some(added - asked));
    let Some(asked) = payment.asked.filter(|asked| !asked.is_zero() && !is_own_amount_again(*asked)) else {
        return unmeasured;
    };
    let learnt = vec![Basis::AskedPlus(added - asked), Basis::AskedTimes(added / asked)];
    if book.shared {
        // What looks like a fee may be another caller's payment, so the usual bases stay in play.
        return Calibration { bases: [unmeasured.bases, learnt].concat(), ..unmeasured };
    }
    Calibration { bases: learnt, is_measured: true, pays_twice: false }
}

/// Whether other callers' rows, next to each other in the list, make up what was added, with or without the payment.
fn fits_with_others(book: &Book, basis: Basis, payment: &Payment, added: Decimal) -> bool {
    let others = book.rows.iter().filter(|row| book.shared && !row.answered && row.key_of.is_none());
    let amounts: Vec<_> = others.filter_map(|row| basis.of(None, row.worth)).collect();
    let wanted = [Some(added), basis.of_payment(payment).map(|own| added - own)];
    (1..=EDGE_ROWS)
        .flat_map(|length| amounts.windows(length))
        .any(|run| wanted.contains(&Some(run.iter().sum())))
}
