//! Equal ids are not enough: the money paid, the rows listed and the effects counted must come to one for each record.

mod account;
mod basis;
mod counters;
pub mod entries;
mod payments;
mod rows;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;
mod totals;
pub mod watch;

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use rust_decimal::Decimal;

use super::Difference;
use crate::judge::causes;
use crate::model::{CLOSING_RULE, Count, Counted, Kind, Occasion, Source, Standing};
use account::Account;
use basis::{Basis, Calibration, calibrate};
use counters::{Outcome, Units};
use payments::{Need, Payment, opening};
use totals::Balance;
pub use totals::EDGE_ROWS;

const PAGING_HINT: &str = "; if the list has pages, set `page`, `offset` or `cursor` in `witness.list`";

/// What the count shows of one case.
#[derive(Debug, Default)]
pub struct Effects {
    pub differences: Vec<Difference>,
    pub doubts: Vec<String>,
    pub counted: Vec<Counted>,
    /// A payment that nobody had retried was paid twice, so no retry is to blame.
    pub is_without_retry: bool,
    /// Money that was paid beyond what the answers told of.
    pub surplus: Decimal,
    /// For the closing case, the cases that may be to blame.
    pub candidates: Vec<Arc<str>>,
}

pub fn by_case(count: &Count) -> IndexMap<Arc<str>, Effects> {
    let accounts: Vec<_> = (0..count.books.len()).map(|book| Account::of(count, book)).collect();
    let mut calibrations = HashMap::new();
    for book in count.books.iter().filter(|book| book.sources.contains(&Source::Total)) {
        calibrations.entry(&*book.resource).or_insert_with(|| calibrate(count, &book.resource));
    }
    let balance_of = |account: &Account| Some(account.balance(calibrations.get(&*account.book.resource)?));
    let balances: Vec<_> = accounts.iter().map(balance_of).collect();
    let shown = accounts
        .iter()
        .zip(&balances)
        .flat_map(|(account, balance)| shown_payments(account, balance.as_ref()));
    let mut audit =
        Audit { count, first_shown_us: shown.filter_map(Payment::accepted_us).min(), cases: IndexMap::new() };

    for (account, balance) in accounts.iter().zip(balances) {
        for source in account.book.sources.iter().copied() {
            audit.describe(account, source);
            match (audit.check_closing(account, source), &balance) {
                (Err(why), _) => {
                    audit.doubt(&account.cases(), format!("{} cannot be counted: {why}", what(source)))
                }
                (Ok(()), Some(Ok((balance, basis)))) if source == Source::Total => {
                    audit.total(account, balance, *basis, &calibrations[&*account.book.resource])
                }
                (Ok(()), _) if source == Source::List => audit.list(account),
                (Ok(()), _) => audit.counter(account, source),
            }
        }
    }
    audit.check_live(&accounts);
    audit.cases
}

/// The due payments that the total still held at the end.
fn shown_payments<'a>(
    account: &'a Account,
    balance: Option<&Result<(Balance, Basis), String>>,
) -> impl Iterator<Item = &'a Payment<'a>> + use<'a> {
    let has_money = account.closing(Source::Total).is_ok_and(|closing| closing.value > Some(Decimal::ZERO));
    let missing = match balance {
        Some(Ok((Balance::Even | Balance::Over(_), _))) if has_money => Some(Vec::new()),
        Some(Ok((Balance::Short(missing), _))) => Some(missing.clone()),
        _ => None,
    };
    let is_shown = move |place: &usize| missing.as_ref().is_some_and(|missing| !missing.contains(place));
    (0..account.payments.len())
        .filter(is_shown)
        .map(|place| &account.payments[place])
        .filter(|it| it.need == Need::Due)
}

fn what(source: Source) -> &'static str {
    match source {
        Source::Total => "money paid",
        Source::List => "records listed",
        Source::Command => "effects (--count)",
        Source::Provider => "payouts at the provider",
    }
}

struct Audit<'a> {
    count: &'a Count,
    /// When the earliest payment that a total still shows was accepted.
    first_shown_us: Option<u64>,
    cases: IndexMap<Arc<str>, Effects>,
}

impl Audit<'_> {
    fn of(&mut self, case: &Arc<str>) -> &mut Effects {
        self.cases.entry(case.clone()).or_default()
    }

    fn doubt(&mut self, cases: &[Arc<str>], why: String) {
        cases.iter().for_each(|case| self.of(case).doubts.push(why.clone()));
    }

    /// Blames the one candidate, or else the closing case, which lists them.
    fn blame(&mut self, candidates: &[Arc<str>], mut difference: Difference) -> &mut Effects {
        let case = match candidates {
            [only] => only.clone(),
            _ => {
                let resource =
                    candidates.first().and_then(|case| case.rsplit_once("::")).map_or("", |name| name.0);
                let closing: Arc<str> = format!("{resource}::{CLOSING_RULE}").into();
                self.doubt(candidates, format!("it may have caused the failure of {closing}"));
                difference.actual += &format!("; it came from one or more of {}", candidates.join(", "));
                self.of(&closing).candidates.extend(candidates.iter().cloned());
                closing
            }
        };
        let effects = self.of(&case);
        effects.differences.push(difference);
        effects
    }

    fn within(&self) -> String {
        format!("within {} s", self.count.watch_ms as f64 / 1e3)
    }

    fn describe(&mut self, account: &Account, source: Source) {
        let ends = opening(account.book, source)
            .and_then(|before| Ok((before, account.closing(source)?.value.unwrap_or_default())));
        let shared = if account.book.shared { "; other cases and callers may add to it" } else { "" };
        let counted = Counted {
            what: what(source).to_owned(),
            readings: ends.as_ref().ok().map(|(before, after)| [before.to_string(), after.to_string()]),
            change: ends.map_or_else(
                |why| format!("could not be read: {why}"),
                |(before, after)| format!("{:+}{shared}", after - before),
            ),
        };
        for case in account.cases() {
            // A repeated case has many payers, and a few show what was counted.
            let shown = &mut self.of(&case).counted;
            shown.extend((shown.len() < 8).then(|| counted.clone()));
        }
    }

    /// The closing reading is evidence only if the whole watch lies between it and the last retry.
    fn check_closing(&self, account: &Account, source: Source) -> Result<(), String> {
        let closing_us = account.closing(source)?.at_us;
        let writes = account.payments.iter().flat_map(|payment| &payment.record.writes);
        let last_us = writes
            .filter(|write| !write.late && write.sent_us < closing_us)
            .map(|write| write.ended_us)
            .max();
        if closing_us < last_us.unwrap_or(0) + self.count.watch_ms * 1000 {
            return Err("it was read before the watch had ended".to_owned());
        }
        Ok(())
    }

    fn total(&mut self, account: &Account, balance: &Balance, basis: Basis, calibration: &Calibration) {
        let (totals, within) = (account.totals(basis), self.within());
        let closing =
            account.closing(Source::Total).ok().and_then(|reading| reading.value).unwrap_or_default();
        let movement = format!("the payer's total went from {} to {closing}", totals.opening);
        let paid_again = |amount: Decimal| {
            let actual = format!("paid {amount} too much {within}: {movement}");
            Difference::new(Kind::SecondPayout, "one payout for each record", actual, [])
                .likely(causes::RETRY_PAYS)
        };
        let mut values = account.book.readings_of(Source::Total).filter_map(|reading| reading.value);
        let has_moved = values.any(|value| value != totals.opening && !value.is_zero());
        match balance {
            Balance::Even if has_moved || account.payments.iter().all(|it| !it.is_accepted) => {}
            // Whether rejections leave a case without evidence is for `check_live` to say.
            Balance::Even if account.payments.iter().all(|it| !account.was_live(it)) => {}
            Balance::Over(_) if account.has_bare_total() => self.number(account, Source::Total, basis),
            Balance::Over(surplus) => {
                let (shares, rest) = match account.cases().as_slice() {
                    [only] => (IndexMap::from([(only.clone(), *surplus)]), Decimal::ZERO),
                    _ => totals.share_out(*surplus),
                };
                let named = shares.into_iter().map(|(case, share)| (vec![case], share));
                for (cases, share) in named.chain((rest >= basis::CENT).then(|| (account.candidates(), rest)))
                {
                    let effects = self
                        .blame(&cases, paid_again(share).excess(account.excess_paid(&cases, share, basis)));
                    effects.surplus += share;
                    effects.is_without_retry = calibration.pays_twice;
                }
            }
            // A total that has begun a new period drops the earlier payments first.
            Balance::Short(missing)
                if missing.iter().any(|place| {
                    self.first_shown_us.is_some_and(|us| us < account.payments[*place].sent_us)
                }) =>
            {
                for payment in missing.iter().map(|place| &account.payments[*place]) {
                    let expected = format!("a payout of {}", payment.asked.unwrap_or_default());
                    let actual =
                        format!("it did not appear {within}, although other payments did: {movement}");
                    let difference = Difference::new(Kind::MissingEffect, expected, actual, []);
                    self.blame(
                        std::slice::from_ref(&payment.record.case),
                        difference.likely(causes::PAYOUT_NOT_STARTED),
                    );
                }
            }
            Balance::Even | Balance::Short(_) => self
                .doubt(&account.cases(), format!("a payment did not appear in the payer's total {within}")),
            Balance::Unexplained => self
                .doubt(&account.cases(), format!("{movement}, and the known payments do not add up to that")),
        }
    }

    fn list(&mut self, account: &Account) {
        for (record, row) in &account.rows.second_rows {
            let actual = format!("the list also has {} with the same key; no answer gave that id", row.id);
            let difference = Difference::new(Kind::SecondRecord, "one row for each key", actual, [])
                .likely(causes::RETRY_INSERTS);
            self.blame(std::slice::from_ref(&self.count.records[*record].case), difference);
        }
        self.number(account, Source::List, Basis::Asked);
    }

    fn counter(&mut self, account: &Account, source: Source) {
        let units = Units::learn(account.book, source, &account.payments);
        let planned = account
            .payments
            .iter()
            .filter(|payment| payment.record.standing != Standing::Input && payment.need != Need::Absent);
        for payment in planned.filter(|payment| units.of(payment).is_none_or(|unit| unit.is_zero())) {
            let why = format!("a normal request did not raise the {} {}", what(source), self.within());
            self.doubt(std::slice::from_ref(&payment.record.case), why);
        }
        self.number(account, source, Basis::Asked);
    }

    /// Judges a source that is only a number.
    fn number(&mut self, account: &Account, source: Source, basis: Basis) {
        let (what, within, points) = (what(source), self.within(), account.series(source, basis));
        let closing = points.iter().rfind(|point| *point.occasion == Occasion::Closing);
        let excess = closing
            .map_or(Decimal::ZERO, |point| (point.excess - point.slack).max(Decimal::ZERO))
            .normalize();
        let (kind, cause) = match source {
            Source::List => (Kind::SecondRecord, causes::RETRY_INSERTS),
            Source::Command => (Kind::SecondPayout, causes::RETRY_ACTS),
            Source::Total | Source::Provider => (Kind::SecondPayout, causes::RETRY_PAYS),
        };
        let too_many = |detail: &str| {
            Difference::new(
                kind,
                format!("{what}: one for each record"),
                format!("{excess} too many {within}{detail}"),
                [],
            )
            .likely(cause)
            .excess(account.excess(source, excess))
        };
        // A row that only looks like ours may be anybody's, even under a payer of our own.
        let is_ours = |row: &&crate::model::Row| rows::owner(account.book, row) == rows::Owner::Ours;
        let is_only_ours = !account.book.shared && account.rows.anonymous.iter().all(is_ours);
        match account.outcome(source, basis) {
            Outcome::Even if source != Source::Total => {}
            Outcome::Confirmed(case) => {
                let detail =
                    "; it happened again each time that this case ran alone, and never in the pauses";
                self.blame(std::slice::from_ref(&case), too_many(detail)).surplus +=
                    if source == Source::Total { excess } else { Decimal::ZERO };
                let others: Vec<_> =
                    account.candidates().into_iter().filter(|other| *other != case).collect();
                self.doubt(
                    &others,
                    format!("its effects cannot be counted apart from the extra ones of {case}"),
                );
            }
            Outcome::Unconfirmed(_) if is_only_ours && !excess.is_zero() => {
                self.blame(&account.candidates(), too_many(""));
            }
            Outcome::Even | Outcome::Unconfirmed(_) => {
                let why = format!(
                    "{what}: {excess} more than our requests explain; another caller may have added that"
                );
                self.doubt(&account.cases(), why);
            }
            Outcome::Short(Some(case)) if source.is_counter() => {
                let actual = format!(
                    "a write succeeded and had no effect {within}, although those of the other cases had"
                );
                let difference =
                    Difference::new(Kind::MissingEffect, format!("{what}: one for each record"), actual, []);
                self.blame(&[case], difference.likely(causes::OTHER_RESULT_RETURNED));
            }
            Outcome::Short(_) => self.doubt(
                &account.cases(),
                format!(
                    "a new record did not appear in the {what} {within}{}",
                    if source == Source::List { PAGING_HINT } else { "" }
                ),
            ),
        }
    }

    /// A case whose payments were all rejected or held has shown nothing of a second payout.
    fn check_live(&mut self, accounts: &[Account]) {
        let mut by_case: IndexMap<&Arc<str>, Vec<_>> = IndexMap::new();
        for account in accounts {
            for payment in &account.payments {
                by_case.entry(&payment.record.case).or_default().push((account, payment));
            }
        }
        for (case, payments) in by_case {
            let (rejected, live) = account::rejected_and_live(payments);
            if rejected > 0 && live == 0 {
                self.doubt(
                    std::slice::from_ref(case),
                    "every payment of the case was rejected or held".to_owned(),
                );
            }
        }
    }
}
