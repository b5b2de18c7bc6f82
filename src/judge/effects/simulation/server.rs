//! A payments server that takes the liberties which the contract allows, and may have one fault.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rust_decimal::Decimal;

use super::traits::{Duplicate, Evidence, Fees, Rejections, SECOND, Traits, Trigger};
use crate::model::Worth;

/// A payout, a row, or both.
#[derive(Clone, Default)]
pub struct Entry {
    payer: usize,
    cents: i64,
    made_us: u64,
    void_us: Option<u64>,
    is_rejected: bool,
    pays: bool,
    is_listed: bool,
    is_duplicate: bool,
    retries: usize,
    /// The record whose key it holds.
    pub key_of: Option<usize>,
    pub resembles: bool,
}

pub struct Server {
    pub traits: Traits,
    pub random: ChaCha8Rng,
    pub entries: Vec<Entry>,
    next_other_us: u64,
    first_retried: Option<usize>,
    has_shown_duplicate: bool,
}

pub fn money(cents: i64) -> Decimal {
    Decimal::new(cents, 2)
}

impl Server {
    pub fn draw(seed: u64, evidence: Evidence, is_faulty: bool) -> Self {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let traits = Traits::draw(&mut random, evidence, is_faulty);
        let next_other_us = traits.others_us.map_or(u64::MAX, |mean| random.random_range(0..mean));
        Self {
            traits,
            random,
            entries: Vec::new(),
            next_other_us,
            first_retried: None,
            has_shown_duplicate: false,
        }
    }

    /// Whether there is a duplicate that a count could find. A total that rolls over may take the proof with it.
    pub fn has_evident_duplicate(&self) -> bool {
        let is_evident = |entry: &Entry| {
            entry.is_listed || self.traits.rolls_over_us.is_none() || self.has_shown_duplicate
        };
        self.entries.iter().any(|entry| entry.is_duplicate && is_evident(entry))
    }

    /// Whether what is counted also moves in ways that the run can neither see nor work out exactly.
    pub fn has_unseen_causes(&self) -> bool {
        let Traits { evidence, others_us, rejections, .. } = self.traits;
        let rejects_late = matches!(rejections, Rejections::Later | Rejections::AfterCounting);
        (!evidence.has_list() && (others_us.is_some() || rejects_late))
            || (evidence.has_total() && self.traits.fees == Fees::HiddenRate)
    }

    /// Makes the record's payment, or finds it. Returns its id, and whether it is new.
    pub fn create(&mut self, now_us: u64, payer: usize, record: usize, cents: i64) -> (usize, bool) {
        if let Some(id) = self.find(record) {
            self.repeat(now_us, id, cents);
            return (id, false);
        }
        let rejected_after = match self.traits.rejections {
            Rejections::Never => None,
            Rejections::InTheAnswer => Some(0),
            Rejections::Later | Rejections::AfterCounting => Some(self.random.random_range(1..4 * SECOND)),
        };
        let void_us = rejected_after.filter(|_| self.random.random_bool(0.3)).map(|after| now_us + after);
        let entry =
            Entry { payer, cents, made_us: now_us, void_us, key_of: Some(record), ..Entry::default() };
        self.entries.push(Entry { pays: true, is_listed: true, is_rejected: void_us.is_some(), ..entry });
        (self.entries.len() - 1, true)
    }

    pub fn find(&self, record: usize) -> Option<usize> {
        self.entries.iter().position(|entry| entry.key_of == Some(record))
    }

    fn repeat(&mut self, now_us: u64, id: usize, cents: i64) {
        let Some(fault) = self.traits.fault else { return };
        let original = self.entries[id].clone();
        let is_triggered = match fault.trigger {
            Trigger::EveryRetry => true,
            Trigger::FirstRetry => original.retries == 0,
            Trigger::OneRecord => *self.first_retried.get_or_insert(id) == id,
        };
        self.entries[id].retries += 1;
        // One payout in place of a cancelled one is only evident if the total was seen to drop; the tables cover that.
        let is_replacement = original.void_us.is_some() && fault.trigger != Trigger::EveryRetry;
        // What rejects a payment rejects its copy too.
        if is_triggered && !original.is_rejected && !is_replacement {
            self.entries.push(Entry {
                cents,
                made_us: now_us + fault.delay_us,
                void_us: None,
                pays: fault.duplicate == Duplicate::Payout,
                is_listed: fault.duplicate != Duplicate::Payout,
                is_duplicate: true,
                key_of: original.key_of.filter(|_| fault.duplicate == Duplicate::RowWithKey),
                resembles: true,
                ..original
            });
        }
    }

    pub fn cancel(&mut self, now_us: u64, id: usize) {
        let void_us = &mut self.entries[id].void_us;
        *void_us = Some(void_us.unwrap_or(now_us).min(now_us));
    }

    pub fn is_void(&self, now_us: u64, id: usize) -> bool {
        self.entries[id].void_us.is_some_and(|void_us| void_us <= now_us)
    }

    /// What the record says of itself.
    pub fn worth(&self, id: usize) -> Worth {
        let is_fee_shown =
            matches!(self.traits.fees, Fees::LeftOutOfTotal | Fees::InTotal | Fees::OnTopOfGross);
        let (cents, fee) = (self.entries[id].cents, if is_fee_shown { self.traits.fee_cents } else { 0 });
        Worth { net: Some(money(cents)), gross: Some(money(cents + fee)) }
    }

    /// The moment whose state a read sees.
    fn view(&mut self, now_us: u64, lags: bool) -> u64 {
        while let Some(mean) = self.traits.others_us.filter(|_| self.next_other_us <= now_us) {
            let resembles = self.traits.others_resemble;
            let cents = self.random.random_range(if resembles { 101..149 } else { 100..20_000 });
            let made_us = self.next_other_us;
            self.entries.push(Entry {
                cents,
                made_us,
                pays: true,
                is_listed: true,
                resembles,
                ..Entry::default()
            });
            self.next_other_us += self.random.random_range(1..2 * mean);
        }
        let behind_us = if self.random.random_bool(0.5) { self.traits.replica_us } else { 0 };
        now_us - behind_us - if lags { self.traits.lag_us } else { 0 }
    }

    /// The cents of each payout that counts at the moment.
    fn payouts(&mut self, now_us: u64, payer: usize) -> Vec<i64> {
        let (view_us, traits) = (self.view(now_us, true), &self.traits);
        let period_us = traits.rolls_over_us.filter(|at_us| *at_us <= view_us).unwrap_or(0);
        let is_left_out = |entry: &Entry| match entry.void_us {
            Some(void_us) if !traits.counts_void => {
                void_us <= view_us || (entry.is_rejected && traits.rejections == Rejections::Later)
            }
            _ => false,
        };
        let entries = self.entries.iter().filter(|entry| entry.payer == payer && entry.pays);
        let counted: Vec<_> =
            entries.filter(|it| (period_us..=view_us).contains(&it.made_us) && !is_left_out(it)).collect();
        self.has_shown_duplicate |= period_us == 0 && counted.iter().any(|entry| entry.is_duplicate);
        counted.iter().map(|entry| entry.cents).collect()
    }

    pub fn total(&mut self, now_us: u64, payer: usize) -> Decimal {
        let (fees, fee) = (self.traits.fees, self.traits.fee_cents);
        let with_fee = |cents: i64| match fees {
            Fees::Free | Fees::LeftOutOfTotal => cents,
            Fees::InTotal | Fees::HiddenFlat => cents + fee,
            Fees::OnTopOfGross => cents + 2 * fee,
            Fees::HiddenRate => cents + (cents * 3 + 50) / 100,
        };
        money(self.payouts(now_us, payer).into_iter().map(with_fee).sum())
    }

    pub fn counter(&mut self, now_us: u64) -> Decimal {
        self.payouts(now_us, 0).len().into()
    }

    /// The id of each of the payer's rows, oldest first, and whether it shows as void.
    pub fn list(&mut self, now_us: u64, payer: usize) -> Vec<(usize, bool)> {
        let view_us = self.view(now_us, self.traits.list_lags);
        let is_shown = |entry: &Entry| entry.payer == payer && entry.is_listed && entry.made_us <= view_us;
        let mut ids: Vec<_> = (0..self.entries.len()).filter(|id| is_shown(&self.entries[*id])).collect();
        ids.sort_by_key(|id| self.entries[*id].made_us);
        ids.into_iter().map(|id| (id, self.is_void(view_us, id))).collect()
    }
}
