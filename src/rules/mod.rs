//! What to send to each kind of resource, and what the answers mean. Rules plan and judge, but do no I/O.
//!
//! Every rule is a list of steps. One judge, a small model of the contract, reads the history of any of them.

mod deactivation;
mod fresh;
mod keys;
mod lost;
mod races;
mod reads;
mod replays;
mod sequence;

use std::time::Duration;

use crate::model::{Call, CutPoint, Profile, Topic};
use crate::suite::{Resource, Suite};

/// In the order in which they start. The long ones come early, so that they overlap the rest.
pub const RULES: [&Rule; 17] = [
    &replays::REPLAY,
    &replays::VARIED,
    &races::RACE,
    &races::STAGGERED,
    &lost::LOST,
    &reads::READ_SAFE,
    &keys::NEW,
    &keys::KEYLESS,
    &keys::TENANT,
    &keys::HEADER,
    &deactivation::REPEAT,
    &deactivation::SAME_BODY,
    &fresh::FRESH,
    &replays::UNCOUNTED,
    &replays::EXPIRED,
    &sequence::SHORT,
    &sequence::LONG,
];

pub struct Rule {
    pub id: &'static str,
    /// What a case of this rule does, in a sentence.
    pub about: &'static str,
    /// Nothing, if the rule does not apply to the subject.
    pub plan: fn(&Subject) -> Option<Script>,
}

/// A resource, and how hard to try it.
pub struct Subject<'a> {
    pub suite: &'a Suite,
    pub resource: &'a Resource,
    pub profile: Profile,
    pub race_width: Option<usize>,
    pub race_rounds: Option<usize>,
    pub seed: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Script {
    /// The topics that the steps can show to hold, the main one first.
    pub checks: Vec<Topic>,
    pub steps: Vec<Step>,
    /// The steps were drawn at random, so a failure is worth shrinking.
    pub is_generated: bool,
}

/// Numbers name the records of one case.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// Sends a create, and retries it as a careful client would.
    Create(Call),
    /// Sends a create once every case has ended and the run is cleaned up: the latest retry that a run can make.
    CreateAtEnd(Call),
    /// Sends copies of a create that overlap. With `renewed`, the last has single-use inputs of its own.
    Burst {
        call: Call,
        race: Race,
        renewed: bool,
    },
    /// Sends a create and hangs up: at once, or, with `lingers`, while the server should be at work.
    Cut {
        call: Call,
        at: CutPoint,
        lingers: bool,
    },
    /// Makes a record that is ready to be deactivated.
    Prepare(usize),
    Deactivate(usize),
    /// Overlapping deactivations, which carry the header that must be ignored.
    DeactivateBurst(usize, Race),
    Read(usize),
    ReadRelated(usize),
    /// Gives late effects and trailing reads their time.
    Settle,
    /// Waits until the record's single-use inputs have expired, unless that takes longer than this.
    Expire {
        record: usize,
        patience: Duration,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Race {
    pub width: usize,
    /// Which round of staggered bursts this is; each has a wider gap. Simultaneous if absent.
    pub stagger: Option<usize>,
}

impl Subject<'_> {
    /// Whether the resource promises `topic`, in a profile of at least `profile`.
    fn covers(&self, topic: Topic, profile: Profile) -> bool {
        self.resource.promises(topic) && self.profile >= profile
    }

    fn is_smoke(&self) -> bool {
        self.profile == Profile::Smoke
    }

    fn is_thorough(&self) -> bool {
        self.profile == Profile::Thorough
    }

    /// Whether to send only enough to cover each clause.
    fn is_brief(&self) -> bool {
        self.resource.brief && !self.is_thorough()
    }

    /// Whether to try a variation that is dear in money and seldom the only one to show a fault.
    fn can_afford_extras(&self) -> bool {
        self.is_thorough() || (!self.resource.brief && self.resource.money.is_none())
    }

    fn has_single_use_inputs(&self) -> bool {
        self.suite.needs(self.resource).any(|needed| needed.single_use)
    }

    /// The steps, as a check of whichever of `topics` the resource promises.
    fn script(&self, topics: &[Topic], steps: impl IntoIterator<Item = Step>) -> Option<Script> {
        let can_check = |topic: &Topic| match topic {
            Topic::Effect => !self.is_smoke() && self.resource.is_witnessed(),
            _ => true,
        };
        let checks = topics.iter().copied().filter(|topic| self.resource.promises(*topic)).filter(can_check);
        Some(Script { checks: checks.collect(), steps: steps.into_iter().collect(), is_generated: false })
    }
}

impl Step {
    pub fn call(&self) -> Option<&Call> {
        match self {
            Self::Create(call)
            | Self::CreateAtEnd(call)
            | Self::Burst { call, .. }
            | Self::Cut { call, .. } => Some(call),
            _ => None,
        }
    }

    pub fn record(&self) -> Option<usize> {
        match self {
            Self::Prepare(record)
            | Self::Deactivate(record)
            | Self::DeactivateBurst(record, _)
            | Self::Read(record)
            | Self::ReadRelated(record)
            | Self::Expire { record, .. } => Some(*record),
            _ => self.call().map(|call| call.record),
        }
    }
}

/// The steps whose condition holds.
fn chosen<const N: usize>(steps: [(bool, Step); N]) -> impl Iterator<Item = Step> {
    steps.into_iter().filter(|(wanted, _)| *wanted).map(|(_, step)| step)
}
