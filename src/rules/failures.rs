//! The four rules for a backend that the tool stands behind, and the trials that each makes of a write's steps.

use super::{Rule, Script, Subject};
use crate::model::{Aim, BackendStep, Fault, MOST_REPLAY_STEPS, MOST_STEPS, PlainWrite, Profile, Topic};

pub const RESTART: Rule = Rule {
    id: "restart",
    about: "Finish a write, kill the backend and start it again, then repeat the write.",
    plan: |subject| FailureRule::Restart.script(subject),
};

pub const CRASH: Rule = Rule {
    id: "crash",
    about: "At each step, kill the backend just after its dependency has acted; then retry.",
    plan: |subject| FailureRule::Crash.script(subject),
};

pub const DEPENDENCY_FAULT: Rule = Rule {
    id: "dependency-fault",
    about: "At each step, cut the connection to the dependency, or make the provider stall or fail; then retry.",
    plan: |subject| FailureRule::DependencyFault.script(subject),
};

pub const INTERLEAVE: Rule = Rule {
    id: "interleave",
    about: "At each step, keep the first request waiting while a duplicate runs.",
    plan: |subject| FailureRule::Interleave.script(subject),
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureRule {
    Restart,
    Crash,
    DependencyFault,
    Interleave,
}

/// What the user has put within our reach.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Reach {
    pub can_kill: bool,
    pub has_relays: bool,
}

impl FailureRule {
    fn script(self, subject: &Subject) -> Option<Script> {
        // An action that may happen once may refuse its repeats, so they would never show the record.
        let is_keyed = subject.resource.key.is_some() && !subject.resource.once;
        let applies =
            is_keyed && subject.covers(Topic::Replay, Profile::Standard) && self.is_within(subject.reach);
        applies.then(|| Script { failure: Some(self), ..Script::default() })
    }

    fn is_within(self, reach: Reach) -> bool {
        match self {
            Self::Restart => reach.can_kill,
            Self::Crash => reach.can_kill && reach.has_relays,
            Self::DependencyFault | Self::Interleave => reach.has_relays,
        }
    }

    pub fn of(fault: Fault) -> Self {
        match fault {
            Fault::Restart => Self::Restart,
            Fault::Crash => Self::Crash,
            Fault::CutBefore | Fault::CutAfter | Fault::Stall | Fault::Error => Self::DependencyFault,
            Fault::Interleave => Self::Interleave,
        }
    }

    /// How many trials a write with this many steps, one of them the provider's, takes.
    pub fn trials_for(self, steps: usize, replay_steps: usize) -> usize {
        match self {
            Self::Restart => 1,
            Self::Crash | Self::Interleave => steps,
            Self::DependencyFault => 2 * (steps + replay_steps) + 2,
        }
    }

    /// The trials, in order. A crash at a step that leaves nothing behind is the same as a crash at the step
    /// before it, so with `spares_restarts` it is left out.
    pub fn aims(self, plain: &PlainWrite, spares_restarts: bool) -> Vec<Aim> {
        if self == Self::Restart {
            return vec![Aim::default()];
        }
        // A payout that no relay sees may come before any step.
        let is_payout_unseen = plain.should_have_effect && !plain.should_pay;
        let can_spare = !is_payout_unseen && plain.steps.iter().any(|step| step.is_lasting);
        let applies = |aim: &Aim, step: &BackendStep| match aim.fault {
            _ if Self::of(aim.fault) != self => false,
            Fault::CutBefore => !step.is_pickup,
            Fault::CutAfter => true,
            _ if aim.in_replay => false,
            Fault::Crash => step.is_lasting || !(spares_restarts && can_spare),
            Fault::Stall | Fault::Error => step.is_provider,
            Fault::Interleave | Fault::Restart => !step.is_unanswered,
        };
        let mut aims = Vec::new();
        for (steps, most, in_replay) in
            [(&plain.steps, MOST_STEPS, false), (&plain.replay_steps, MOST_REPLAY_STEPS, true)]
        {
            for place in chosen(steps, most) {
                let all = Fault::ALL.map(|fault| Aim { fault, step: place + 1, in_replay });
                aims.extend(all.into_iter().filter(|aim| applies(aim, &steps[place])));
            }
        }
        aims
    }
}

/// The places of at most `most` steps, in order.
fn chosen(steps: &[BackendStep], most: usize) -> Vec<usize> {
    let mut places: Vec<_> = (0..steps.len()).collect();
    places.sort_by_key(|place| (!steps[*place].is_provider, !steps[*place].is_lasting));
    places.truncate(most);
    places.sort_unstable();
    places
}

#[cfg(test)]
mod tests {
    use super::*;

    fn aims(rule: FailureRule, plain: &PlainWrite, spares_restarts: bool) -> String {
        rule.aims(plain, spares_restarts).iter().map(Aim::to_string).collect::<Vec<_>>().join(" ")
    }

    fn payout() -> BackendStep {
        BackendStep { is_provider: true, is_lasting: true, ..BackendStep::default() }
    }

    #[test]
    fn each_rule_aims_at_the_steps_that_it_can_reach() {
        let pickup = BackendStep { is_pickup: true, ..BackendStep::default() };
        let plain = PlainWrite {
            steps: vec![pickup, payout()],
            replay_steps: vec![BackendStep::default()],
            ..PlainWrite::default()
        };
        assert_eq!(aims(FailureRule::Restart, &plain, false), "restart");
        assert_eq!(aims(FailureRule::Crash, &plain, false), "crash:1 crash:2");
        assert_eq!(aims(FailureRule::Crash, &plain, true), "crash:2");
        let without_provider = PlainWrite { should_have_effect: true, ..plain.clone() };
        assert_eq!(aims(FailureRule::Crash, &without_provider, true), "crash:1 crash:2");
        assert_eq!(aims(FailureRule::Interleave, &plain, false), "interleave:1 interleave:2");
        assert_eq!(
            aims(FailureRule::DependencyFault, &plain, false),
            "cut-after:1 cut-before:2 cut-after:2 stall:2 error:2 cut-before:replay-1 cut-after:replay-1"
        );
    }

    #[test]
    fn a_long_write_keeps_its_payout_among_the_steps_that_are_tried() {
        let mut plain = PlainWrite { steps: vec![BackendStep::default(); 99], ..PlainWrite::default() };
        plain.steps.push(payout());
        let aims = FailureRule::Crash.aims(&plain, false);
        assert_eq!((aims.len(), aims[MOST_STEPS - 1].step), (MOST_STEPS, 100));
    }
}
