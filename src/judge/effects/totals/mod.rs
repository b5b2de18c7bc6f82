//! Whether a payer's total comes to one payout for each record.

mod balance;

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use rust_decimal::Decimal;

use super::basis::Basis;
use super::payments::{Need, Payment, value_before};
use crate::model::{Book, Occasion, Row, Source, Told, Write};
pub use balance::balance;

/// Bounds the sums to try. A payer has a handful of payments whose fate is in doubt.
const MOST_SUMS: usize = 4096;

/// How many of other callers' rows, at either end of the run, may be in the list and not in the total, or the reverse.
pub const EDGE_ROWS: usize = 12;

type Sums = BTreeSet<Decimal>;

#[derive(Clone, Debug, PartialEq)]
pub enum Balance {
    Even,
    /// More than one payout for some record, by this amount.
    Over(Decimal),
    /// These payments, by their place in the book, were not paid.
    Short(Vec<usize>),
    Unexplained,
}

/// One payer's total on one basis.
pub struct Totals<'a> {
    pub book: &'a Book,
    pub payments: &'a [Payment<'a>],
    /// Other callers' new rows.
    pub foreign: &'a [&'a Row],
    pub opening: Decimal,
    pub basis: Basis,
}

impl Totals<'_> {
    fn holds(&self, sums: &Sums, amount: Decimal) -> bool {
        let tolerance = self.basis.tolerance(self.payments.len());
        sums.range(amount - tolerance..amount + tolerance).any(|sum| (*sum - amount).abs() < tolerance)
    }

    /// Every movement that one payout for each of our records explains. Nothing, if an amount is unknown on this basis.
    fn ours(&self, at_us: u64) -> Option<Sums> {
        let (mut due, mut optional) = (Decimal::ZERO, Vec::new());
        for payment in self.payments.iter().filter(|payment| payment.sent_us < at_us) {
            match payment.need {
                Need::Due => due += self.basis.of_payment(payment)?,
                Need::Optional if self.has_left(payment, at_us) => {}
                Need::Optional => optional.extend(self.would_pay(payment, payment.asked)),
                Need::Absent => {}
            }
        }
        let mut sums = with_any_of(Sums::from([due]), &optional);
        sums.insert(due + optional.iter().sum::<Decimal>());
        Some(sums)
    }

    /// Whether the total was seen to drop by the payment when we cancelled it. If it comes back, that is a new payout.
    fn has_left(&self, payment: &Payment, at_us: u64) -> bool {
        let Some(cancelled_us) = payment.record.cancelled_us else { return false };
        let before = value_before(self.book, Source::Total, cancelled_us);
        let mut since =
            self.book.readings_of(Source::Total).filter(|it| (cancelled_us..=at_us).contains(&it.at_us));
        let amount = Sums::from_iter(self.basis.of_payment(payment));
        since.any(|after| {
            before.zip(after.value).is_some_and(|(before, after)| self.holds(&amount, before - after))
        })
    }

    /// What a request for `asked` adds. No answer shows that, so the fee is carried over: flat, or in proportion.
    fn would_pay(&self, payment: &Payment, asked: Option<Decimal>) -> Sums {
        let made_here = self.payments.iter().filter(|it| it.need != Need::Absent);
        let priced =
            [payment].into_iter().chain(made_here).find_map(|it| it.asked.zip(self.basis.of_payment(it)));
        let Some((asked, (its_asked, its_worth))) = asked.zip(priced) else { return Sums::new() };
        let in_proportion = asked.checked_mul(its_worth).and_then(|product| product.checked_div(its_asked));
        [asked + its_worth - its_asked]
            .into_iter()
            .chain(in_proportion.map(|amount| amount.round_dp(2)))
            .collect()
    }

    fn explain(&self, ours: &Sums, moved: Decimal, at_us: u64) -> Balance {
        let Some([near, far]) = self.others(at_us) else { return Balance::Unexplained };
        let is_lawful = |others: &Sums, amount| others.iter().any(|theirs| self.holds(ours, amount - theirs));
        let surpluses = self.usual_surpluses();
        let surplus =
            |others: &Sums| surpluses.iter().copied().find(|surplus| is_lawful(others, moved - surplus));
        if is_lawful(&near, moved) || self.has_rolled_over(ours, moved, at_us) {
            return Balance::Even;
        }
        match (is_lawful(&far, moved), surplus(&near)) {
            (true, None) => Balance::Even,
            // It fits both a row that trails and a second payout.
            (true, Some(_)) => Balance::Unexplained,
            (false, Some(surplus)) => Balance::Over(surplus),
            (false, None) => match self.missing(|amount| is_lawful(&near, moved + amount)) {
                Some(missing) => Balance::Short(missing),
                None if self.foreign.is_empty() => Balance::Unexplained,
                None => surplus(&far).map_or(Balance::Unexplained, Balance::Over),
            },
        }
    }

    /// Whether the total has begun a new period, which drops its opening value and the payments that had shown by then.
    fn has_rolled_over(&self, ours: &Sums, moved: Decimal, at_us: u64) -> bool {
        let (mut even_at_us, mut highest_even, mut highest) = (0, self.opening, self.opening);
        for reading in self.book.readings_of(Source::Total).filter(|reading| reading.at_us < at_us) {
            let (Some(value), Some(by_then)) = (reading.value, self.ours(reading.at_us)) else { continue };
            if self.holds(&by_then, value - self.opening) {
                (even_at_us, highest_even) = (reading.at_us, highest_even.max(value));
            } else if value != self.opening + moved {
                highest = highest.max(value);
            }
        }
        // A new period clears no surplus that may have been seen before it.
        if highest > highest_even {
            return false;
        }
        let shown = self.payments.iter().filter(|it| it.need == Need::Due && it.sent_us < even_at_us);
        let mut before_drop = self.opening + moved;
        self.holds(ours, before_drop)
            || shown.filter_map(|payment| self.basis.of_payment(payment)).any(|amount| {
                before_drop += amount;
                self.holds(ours, before_drop)
            })
    }

    /// What other callers may have added: first if the list and the total are in step, then if either trails.
    fn others(&self, at_us: u64) -> Option<[Sums; 2]> {
        if !self.book.shared {
            return Some([Sums::from([Decimal::ZERO]), Sums::new()]);
        }
        let worth = |row: &Row| self.basis.of(row.worth.net.filter(|_| self.basis.is_learnt()), row.worth);
        let counted = |row: &Row| if row.void_us.is_some() { Some(Decimal::ZERO) } else { worth(row) };
        let amounts = |wanted: &dyn Fn(&Row) -> bool| -> Option<Vec<_>> {
            self.foreign.iter().filter(|row| wanted(row)).map(|row| counted(row)).collect()
        };
        let (listed, late) = (amounts(&|row| row.seen_us <= at_us)?, amounts(&|row| row.seen_us > at_us)?);
        let void: Option<Decimal> =
            self.foreign.iter().filter(|row| row.void_us.is_some()).map(|row| worth(row)).sum();
        let all: Decimal = listed.iter().sum();
        let near = added(&Sums::from([all, all + void?]), &runs_from_either_end(&late, usize::MAX));

        // An old row that is void may leave the total late, and any other may enter it late.
        let signed = |row: &Row| worth(row).map(|worth| if row.void_us.is_some() { -worth } else { worth });
        let old: Vec<_> = self.book.rows.iter().filter(|row| row.old).filter_map(signed).collect();
        let left_out: Sums = runs_from_either_end(&listed, EDGE_ROWS).into_iter().map(|sum| -sum).collect();
        let at_start: Sums = left_out.union(&runs_from_either_end(&old, usize::MAX)).copied().collect();
        let far = added(&added(&near, &at_start), &left_out);
        Some([near, far])
    }

    /// The surpluses that the usual faults give: one record paid again, or every retry, or every retried record.
    fn usual_surpluses(&self) -> Sums {
        let mut surpluses = Sums::new();
        let mut by_case: IndexMap<&str, [Decimal; 8]> = IndexMap::new();
        for payment in self.payments {
            let again = self.would_pay(payment, payment.asked);
            let own_amounts: Vec<_> =
                payment.retries.iter().map(|retry| self.would_pay(payment, retry.amount)).collect();
            // A read may pay too, and a case reads up to three times.
            let times = 1..=payment.retries.len().max(3);
            surpluses.extend(times.flat_map(|times| again.iter().map(move |one| one * Decimal::from(times))));
            surpluses.extend(own_amounts.iter().flatten());
            let (one, retries) = (again.first().copied().unwrap_or_default(), payment.retries.len());
            let sums = by_case.entry(&payment.record.case).or_default();
            sums[0] += one * Decimal::from(retries);
            sums[1] += one * Decimal::from(retries.min(1));
            sums[2] += own_amounts.iter().filter_map(Sums::first).sum::<Decimal>();
            // A late replay's payout may not be due yet, and a refused retry may have paid nothing.
            let in_time = payment.retries.iter().filter(|retry| !retry.late);
            let not_refused = |retry: &&&Write| retry.told != Told::Refused;
            sums[3] += one * Decimal::from(in_time.clone().count());
            sums[4] += one * Decimal::from(in_time.filter(not_refused).count());
            sums[5] += one * Decimal::from(payment.retries.iter().filter(not_refused).count());
            // A retry that names another payer may pay this one's record again.
            let answered =
                payment.record.writes.iter().filter(|it| payment.is_accepted && it.told != Told::Refused);
            sums[6] += one * Decimal::from(answered.clone().skip(1).count());
            sums[7] += one * Decimal::from(answered.filter(|it| !it.late).skip(1).count());
        }
        surpluses.extend(by_case.values().flatten());
        surpluses.extend((0..8).map(|pattern| by_case.values().map(|sums| sums[pattern]).sum::<Decimal>()));
        surpluses.retain(|surplus| *surplus > Decimal::ZERO);
        surpluses
    }

    /// The due payments without which the total is right: one, those of one case, or all.
    fn missing(&self, fills_gap: impl Fn(Decimal) -> bool) -> Option<Vec<usize>> {
        let due: Vec<_> =
            (0..self.payments.len()).filter(|place| self.payments[*place].need == Need::Due).collect();
        let mut by_case: IndexMap<&str, Vec<usize>> = IndexMap::new();
        due.iter()
            .for_each(|place| by_case.entry(&self.payments[*place].record.case).or_default().push(*place));
        let mut groups =
            due.iter().map(|place| vec![*place]).chain(by_case.into_values()).chain([due.clone()]);
        groups.find(|group| {
            let sum: Option<Decimal> =
                group.iter().map(|place| self.basis.of_payment(&self.payments[*place])).sum();
            !group.is_empty() && sum.is_some_and(&fills_gap)
        })
    }

    /// Every surplus that one case's requests could have paid.
    fn surpluses_of(&self, case: &str) -> Sums {
        let mut amounts = Vec::new();
        for payment in self.payments.iter().filter(|payment| *payment.record.case == *case) {
            let again = self.would_pay(payment, payment.asked);
            amounts.extend(std::iter::repeat_n(&again, payment.retries.len().max(3)).flatten());
            let others = payment.retries.iter().filter(|retry| retry.amount != payment.asked);
            amounts.extend(others.flat_map(|retry| self.would_pay(payment, retry.amount)));
        }
        let mut sums = with_any_of(Sums::from([Decimal::ZERO]), &amounts);
        sums.remove(&Decimal::ZERO);
        sums
    }

    /// Shares a surplus out among the cases whose turn and amounts name them. What is left names no case.
    pub fn share_out(&self, surplus: Decimal) -> (IndexMap<Arc<str>, Decimal>, Decimal) {
        let (mut shares, mut shared_out) = (IndexMap::<Arc<str>, Decimal>::new(), Decimal::ZERO);
        let mut by_case: IndexMap<Arc<str>, Sums> = IndexMap::new();
        for payment in self.payments {
            by_case
                .entry(payment.record.case.clone())
                .or_insert_with(|| self.surpluses_of(&payment.record.case));
        }
        for reading in self.book.readings_of(Source::Total).filter(|_| self.foreign.is_empty()) {
            let (Occasion::Turn(case), Some(value)) = (&reading.occasion, reading.value) else { continue };
            let (Some(ours), Some(its_own)) = (self.ours(reading.at_us), by_case.get(case)) else { continue };
            let moved = value - self.opening - shared_out;
            let share = its_own.iter().find(|share| self.holds(&ours, moved - *share));
            if let Some(share) =
                share.filter(|share| !self.holds(&ours, moved) && shared_out + *share <= surplus)
            {
                *shares.entry(case.clone()).or_default() += share;
                shared_out += share;
            }
        }
        let rest = surplus - shared_out;
        let mut fitting = by_case.iter().filter(|(_, sums)| self.holds(sums, rest)).map(|(case, _)| case);
        // Larger sums can be made up in so many ways that they name nobody.
        let is_one_payment = self.payments.iter().any(|it| self.holds(&self.would_pay(it, it.asked), rest))
            || self
                .payments
                .iter()
                .any(|it| it.retries.iter().any(|retry| self.holds(&self.would_pay(it, retry.amount), rest)));
        match (fitting.next(), fitting.next()) {
            (Some(case), None) if is_one_payment || shares.contains_key(case) => {
                *shares.entry(case.clone()).or_default() += rest;
                (shares, Decimal::ZERO)
            }
            _ => (shares, rest),
        }
    }
}

/// Each of `sums` plus each selection of `amounts`.
fn with_any_of(mut sums: Sums, amounts: &[Decimal]) -> Sums {
    for amount in amounts {
        if sums.len() < MOST_SUMS {
            sums.extend(sums.clone().into_iter().map(|sum| sum + amount));
        }
    }
    sums
}

/// Each of `these` plus each of `those`.
fn added(these: &Sums, those: &Sums) -> Sums {
    these.iter().flat_map(|this| those.iter().map(move |that| this + that)).take(4 * MOST_SUMS).collect()
}

/// Zero, and the sum of the first or the last so many. A list may begin with its newest row or with its oldest.
fn runs_from_either_end(amounts: &[Decimal], most: usize) -> Sums {
    let lengths = 0..=amounts.len().min(most);
    lengths
        .flat_map(|length| [&amounts[..length], &amounts[amounts.len() - length..]])
        .map(|run| run.iter().sum())
        .collect()
}
