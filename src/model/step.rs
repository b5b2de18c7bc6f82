//! What a rule plans. Numbers name the records of one case.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Call, CutPoint};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    /// Sends a create, and retries it as a careful client would.
    Create(Call),
    /// Sends a plain create and waits until it shows, which tells how long effects take and what one adds.
    Measure(Call),
    /// Sends a create late in the watch, when every case has ended.
    LateReplay(Call),
    Burst {
        call: Call,
        race: Race,
        copies: Copies,
    },
    /// Sends a create, hangs up, and retries at once.
    Cut {
        call: Call,
        at: CutPoint,
        /// Hang up while the server is at work too, even if hanging up at once has reached it.
        also_at_work: bool,
    },
    /// Makes a record that is ready to be deactivated.
    Prepare(usize),
    Deactivate(usize),
    /// Overlapping deactivations, which carry the header that must be ignored.
    DeactivateBurst(usize, Race),
    Cancel(usize),
    /// Deactivates the accounts that were made for the record alone.
    CloseAccounts(usize),
    Read(usize),
    /// Reads a deactivated record late in the watch, to see that it has stayed so.
    LateRead(usize),
    ReadRelated(usize),
    /// Reads what says whether the record can be used.
    ReadReady(usize),
    /// Waits for `--settle`.
    Settle,
    /// Waits until the record's single-use inputs have expired, unless that takes longer than this.
    Expire {
        record: usize,
        limit_s: u64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Race {
    pub width: usize,
    /// Which of a case's staggered bursts this is; each has a wider gap. Simultaneous if absent.
    pub stagger: Option<usize>,
}

/// How the requests of a burst differ.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Copies {
    Same,
    /// The last has other values, and single-use inputs of its own.
    OtherValues,
    /// The last has other values, and the one before it other parties too.
    OtherParties,
    /// Each has a key of its own, for one record that may be acted on once.
    OtherKeys,
    /// Each is a record of its own.
    Separate,
}

/// Which planned step a request belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Place {
    /// 0 the first time. The steps are played again on new records when that settles a doubt.
    pub round: usize,
    /// An index into the history's plan.
    pub step: usize,
}

impl Copies {
    pub fn has_other_values(self) -> bool {
        matches!(self, Self::OtherValues | Self::OtherParties)
    }
}

impl Step {
    pub fn call(&self) -> Option<&Call> {
        match self {
            Self::Create(call)
            | Self::Measure(call)
            | Self::LateReplay(call)
            | Self::Burst { call, .. }
            | Self::Cut { call, .. } => Some(call),
            _ => None,
        }
    }

    pub fn record(&self) -> Option<usize> {
        { *self }.record_mut().copied()
    }

    /// Its record, and any whose key or data it borrows.
    pub fn named_records(&self) -> Vec<usize> {
        let mut named = Vec::new();
        self.renumbered(|record| {
            named.push(record);
            record
        });
        named
    }

    /// The same step, about other records.
    pub fn renumbered(mut self, mut number: impl FnMut(usize) -> usize) -> Self {
        match &mut self {
            Self::Create(call)
            | Self::Measure(call)
            | Self::LateReplay(call)
            | Self::Burst { call, .. }
            | Self::Cut { call, .. } => *call = call.renumbered(number),
            other => other.record_mut().into_iter().for_each(|record| *record = number(*record)),
        }
        self
    }

    fn record_mut(&mut self) -> Option<&mut usize> {
        match self {
            Self::Create(call)
            | Self::Measure(call)
            | Self::LateReplay(call)
            | Self::Burst { call, .. }
            | Self::Cut { call, .. } => Some(&mut call.record),
            Self::Prepare(record)
            | Self::Deactivate(record)
            | Self::DeactivateBurst(record, _)
            | Self::Cancel(record)
            | Self::CloseAccounts(record)
            | Self::Read(record)
            | Self::LateRead(record)
            | Self::ReadRelated(record)
            | Self::ReadReady(record)
            | Self::Expire { record, .. } => Some(record),
            Self::Settle => None,
        }
    }

    /// Whether it is played late in the watch, when every case has ended.
    pub fn is_late(&self) -> bool {
        matches!(self, Self::LateReplay(_) | Self::LateRead(_))
    }

    pub fn is_wait(&self) -> bool {
        matches!(self, Self::Settle | Self::Expire { .. })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Key;

    #[test]
    fn a_step_names_the_record_whose_key_it_borrows() {
        assert_eq!(Step::Create(Call::to(3).key(Key::SameAs(0))).named_records(), [3, 0]);
        assert_eq!(Step::Read(2).named_records(), [2]);
    }
}
