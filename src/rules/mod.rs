//! What to send to each kind of resource. Every rule is a list of steps, and one judge reads the history of any of them.

mod deactivation;
pub mod failures;
mod fresh;
mod keys;
mod lost;
mod races;
mod reads;
mod replays;
mod sequence;

use crate::model::{Profile, Step, Topic};
use crate::suite::{Resource, Suite};

/// In the order in which they start. The long ones come early, so that they overlap the rest.
pub const RULES: [&Rule; 21] = [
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
    &failures::RESTART,
    &failures::CRASH,
    &failures::DEPENDENCY_FAULT,
    &failures::INTERLEAVE,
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
    /// The run has a source of evidence on the resource's effects.
    pub can_count: bool,
    /// The run may cancel what it makes.
    pub cleans_up: bool,
    pub reach: failures::Reach,
}

#[derive(Clone, Debug, Default)]
pub struct Script {
    /// The topics that the steps can show to hold, the main one first.
    pub checks: Vec<Topic>,
    pub steps: Vec<Step>,
    /// The steps were drawn at random, so a failure is worth shrinking.
    pub is_generated: bool,
    /// It has trials in place of steps, since what they are is learnt from the backend.
    pub failure: Option<failures::FailureRule>,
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
        self.is_thorough()
            || (!self.resource.brief && (self.resource.money.is_none() || self.resource.is_any_api()))
    }

    /// Whether a retry may bring new single-use inputs, such as a fresh quote.
    fn has_renewable_inputs(&self) -> bool {
        self.suite.inputs(self.resource).next().is_some() && !self.resource.is_action
    }

    /// Whether a create names parties, to which its key must not be scoped.
    fn has_parties(&self) -> bool {
        self.resource.promises(Topic::Tenant)
            && self.suite.needs(self.resource).any(|needed| !needed.single_use)
    }

    /// The steps, as a check of whichever of `topics` the resource promises.
    fn script(&self, topics: &[Topic], steps: impl IntoIterator<Item = Step>) -> Option<Script> {
        let can_check = |topic: &Topic| {
            if *topic == Topic::Effect { self.can_count } else { self.resource.promises(*topic) }
        };
        let checks = topics.iter().copied().filter(can_check).collect();
        Some(Script { checks, steps: steps.into_iter().collect(), ..Script::default() })
    }
}

/// The steps whose condition holds.
fn chosen<const N: usize>(steps: [(bool, Step); N]) -> impl Iterator<Item = Step> {
    steps.into_iter().filter(|(wanted, _)| *wanted).map(|(_, step)| step)
}
