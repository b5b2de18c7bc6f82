//! The liberties that a simulated server takes, and its fault if it has one.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

pub const SECOND: u64 = 1_000_000;
pub const WATCH: u64 = 30 * SECOND;

/// Other callers have been at work before the run begins.
pub const RUN_BEGINS: u64 = 40 * SECOND;

/// What a run can count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Evidence {
    OwnPayers,
    /// The user's payer, with a total and a list.
    SharedPayer,
    OnlyTotal,
    OnlyList,
    OnlyCounter,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fees {
    Free,
    LeftOutOfTotal,
    InTotal,
    /// The total has the fee on top of a record's total amount.
    OnTopOfGross,
    /// No record shows these two.
    HiddenFlat,
    HiddenRate,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rejections {
    Never,
    InTheAnswer,
    /// After the answer, and before the payment was counted.
    Later,
    AfterCounting,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Duplicate {
    Payout,
    RowWithKey,
    RowWithoutKey,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trigger {
    EveryRetry,
    FirstRetry,
    /// Every retry of the first record that is retried, and of no other.
    OneRecord,
}

#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub duplicate: Duplicate,
    pub trigger: Trigger,
    pub delay_us: u64,
}

#[derive(Clone, Debug)]
pub struct Traits {
    pub evidence: Evidence,
    pub lag_us: u64,
    pub list_lags: bool,
    /// Half of the reads go to a replica that is this far behind.
    pub replica_us: u64,
    pub fees: Fees,
    pub fee_cents: i64,
    pub rejections: Rejections,
    pub counts_void: bool,
    /// The mean time between other callers' payments.
    pub others_us: Option<u64>,
    /// They send bodies like ours, as a second run would.
    pub others_resemble: bool,
    pub rolls_over_us: Option<u64>,
    pub fault: Option<Fault>,
}

impl Evidence {
    pub fn has_total(self) -> bool {
        matches!(self, Self::OwnPayers | Self::SharedPayer | Self::OnlyTotal)
    }

    pub fn has_list(self) -> bool {
        matches!(self, Self::OwnPayers | Self::SharedPayer | Self::OnlyList)
    }
}

impl Traits {
    pub fn draw(random: &mut ChaCha8Rng, evidence: Evidence, is_faulty: bool) -> Self {
        use {Duplicate::*, Fees::*, Rejections::*, Trigger::*};
        let mut sometimes = |chance, range| random.random_bool(chance).then(|| random.random_range(range));
        let lag_us = sometimes(0.6, 0..15 * SECOND).unwrap_or(0);
        let replica_us = sometimes(0.3, 0..10 * SECOND).unwrap_or(0);
        let others_us = sometimes(0.4, 4 * SECOND..90 * SECOND).filter(|_| evidence != Evidence::OwnPayers);
        let rolls_over_us =
            sometimes(0.1, RUN_BEGINS..RUN_BEGINS + 2 * WATCH).filter(|_| evidence.has_total());
        // Another caller's payment can pass for the control, and then the run cannot allow for the lag.
        let unmeasured_us = replica_us + if others_us.is_some() { lag_us } else { 0 };
        let delay_us = sometimes(0.7, 0..WATCH - unmeasured_us).unwrap_or(0);
        let duplicates: &[_] = match evidence {
            Evidence::OwnPayers | Evidence::SharedPayer => &[Payout, Payout, RowWithKey, RowWithoutKey],
            Evidence::OnlyList => &[RowWithKey, RowWithoutKey],
            Evidence::OnlyTotal | Evidence::OnlyCounter => &[Payout],
        };
        let fault = Fault {
            duplicate: pick(random, duplicates),
            trigger: pick(random, &[EveryRetry, FirstRetry, OneRecord]),
            delay_us,
        };
        let is_rejecting = evidence.has_total() && random.random_bool(0.3);
        Self {
            evidence,
            lag_us,
            list_lags: random.random_bool(0.7),
            replica_us,
            fees: pick(
                random,
                &[Free, LeftOutOfTotal, InTotal, InTotal, OnTopOfGross, HiddenFlat, HiddenRate],
            ),
            fee_cents: pick(random, &[25, 99, 154, 300]),
            rejections: if is_rejecting { pick(random, &[InTheAnswer, Later, AfterCounting]) } else { Never },
            counts_void: random.random_bool(0.2),
            others_us,
            others_resemble: random.random_bool(0.2),
            rolls_over_us,
            fault: is_faulty.then_some(fault),
        }
    }
}

fn pick<T: Copy>(random: &mut ChaCha8Rng, choices: &[T]) -> T {
    *choices.choose(random).unwrap()
}
