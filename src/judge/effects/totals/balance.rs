//! Which basis explains a total, and whether that explanation is the only one.
//!
//! Among enough bases, other callers' rows and payments in doubt, some sum fits any total by chance.

use rust_decimal::Decimal;

use super::{Balance, Totals};
use crate::judge::effects::basis::{Basis, Calibration};
use crate::judge::effects::payments::{Need, Payment};
use crate::model::{Occasion, Source};

/// The verdict of the basis that explains the total best, and that basis.
pub fn balance(totals: Totals, calibration: &Calibration, moved: Decimal, at_us: u64) -> (Balance, Basis) {
    let has_others = !totals.foreign.is_empty();
    // Beside other callers, what the control showed as a fee may have been one of their payments.
    let bases =
        calibration.bases.iter().filter(|it| calibration.is_measured || !(has_others && it.is_learnt()));
    let on_each = bases.map(|basis| Totals { basis: *basis, ..totals });
    let usable: Vec<_> = on_each.filter_map(|totals| Some((totals.ours(at_us)?, totals))).collect();
    let found: Vec<_> =
        usable.iter().map(|(ours, totals)| (totals.explain(ours, moved, at_us), totals.basis)).collect();
    let first = |wanted: fn(&Balance) -> bool| found.iter().find(|(balance, _)| wanted(balance)).cloned();
    let unexplained = (Balance::Unexplained, totals.basis);

    if let Some((_, basis)) = first(|it| *it == Balance::Even) {
        // A rate is known only roughly, so it fits many a total that a flat fee shows to be over.
        let is_rough =
            matches!(basis, Basis::AskedTimes(_)) && first(|it| matches!(it, Balance::Over(_))).is_some();
        let is_open = is_rough || may_hide_surplus(&Totals { basis, ..totals }, calibration, moved, at_us);
        return if is_open { unexplained } else { (Balance::Even, basis) };
    }
    if !calibration.is_measured && (has_others || totals.payments.iter().any(is_rejected)) {
        return unexplained;
    }
    // Only the list can tell a payout that is missing from one that was rejected after its answer.
    let list = totals.book.last_reading(Source::List, &Occasion::Closing).and_then(|reading| reading.value);
    // A total that has fallen may have dropped a payment that it held.
    let has_only_risen =
        totals.book.readings_of(Source::Total).filter_map(|reading| reading.value).is_sorted();
    match (first(|it| matches!(it, Balance::Over(_))), first(|it| matches!(it, Balance::Short(_)))) {
        (Some(over), None) => return over,
        (None, Some(short)) if list.is_some() && has_only_risen => return short,
        (_, Some(_)) => return unexplained,
        (None, None) => {}
    }
    // With nobody else paying, and the fee measured, an excess is ours whatever its amount.
    let highest =
        usable.iter().filter_map(|(ours, totals)| Some((*ours.last()?, totals.basis))).max_by_key(|it| it.0);
    let smallest = totals.payments.iter().filter_map(|payment| payment.asked).min();
    match highest.zip(smallest) {
        Some(((most, basis), smallest))
            if !has_others && calibration.is_measured && moved - most >= smallest =>
        {
            (Balance::Over(moved - most), basis)
        }
        _ => unexplained,
    }
}

/// Void by the server's doing, and not by ours.
fn is_rejected(payment: &Payment) -> bool {
    payment.void_us.is_some() && payment.void_us != payment.record.cancelled_us && !payment.record.cleaned
}

/// Whether the total is even only if it holds rejected payments, and second payouts may stand in their place.
fn may_hide_surplus(totals: &Totals, calibration: &Calibration, moved: Decimal, at_us: u64) -> bool {
    if !totals.payments.iter().any(is_rejected) {
        return false;
    }
    let explain = |payments: &[Payment]| {
        let totals = Totals { payments, ..*totals };
        totals.ours(at_us).map(|ours| totals.explain(&ours, moved, at_us))
    };
    let (mut payments, rejected): (Vec<_>, Vec<_>) =
        totals.payments.iter().cloned().partition(|it| !is_rejected(it));
    match explain(&payments) {
        Some(Balance::Even) => false,
        Some(Balance::Over(_)) => true,
        // A server that counts one rejected payment counts them all.
        _ => {
            let counted = rejected.into_iter().filter(|it| it.need != Need::Absent);
            payments.extend(counted.map(|payment| Payment { need: Need::Due, ..payment }));
            !calibration.is_measured || explain(&payments) != Some(Balance::Even)
        }
    }
}
