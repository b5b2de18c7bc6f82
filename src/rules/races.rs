//! Requests that overlap: creates with one key, deactivations of one record, and creates that must stay apart.

use super::Step::{Burst, DeactivateBurst, Prepare, Read, Settle};
use super::{Race, Rule, Script, Subject};
use crate::model::{Call, Key, Profile, Topic};

pub const RACE: Rule = Rule {
    id: "race",
    about: "Release copies of one request at the same moment, over several rounds.",
    plan: |subject| plan(subject, false),
};

pub const STAGGERED: Rule = Rule {
    id: "race-staggered",
    about: "Release copies of one request a little apart, so that each finds the first in a later stage.",
    plan: |subject| plan(subject, true),
};

fn plan(subject: &Subject, staggered: bool) -> Option<Script> {
    let is_keyed = subject.resource.promises(Topic::Concurrent);
    let is_main = is_keyed && !subject.is_brief();
    let least_profile = match (staggered, is_keyed, is_main) {
        (false, true, _) => Profile::Smoke,
        (false, false, _) | (true, _, true) => Profile::Standard,
        (true, _, false) => Profile::Thorough,
    };
    (subject.profile >= least_profile).then_some(())?;

    // docs/performance.md has the detection curve behind these.
    let (width, rounds) = match subject.profile {
        Profile::Thorough => (6, 4),
        _ if is_main && !staggered => (4, 2),
        _ if is_keyed => (3, 2),
        _ => (2, 2),
    };
    let rounds = 0..subject.race_rounds.unwrap_or(rounds);
    let race =
        |round| Race { width: subject.race_width.unwrap_or(width), stagger: staggered.then_some(round) };
    // A lock on the input can hide a missing constraint on the key, so every other burst brings two inputs.
    let renewed = |round: usize| subject.has_single_use_inputs() && !staggered && round % 2 == 1;
    // The second round's key is near the first's, which saves a record in the `new` rule.
    let has_near_keys = is_keyed && !subject.is_smoke() && subject.resource.advisory.is_empty();
    let near_key = if staggered { Key::Transposed(0) } else { Key::FirstDiffers(0) };
    let key = |round| if round == 1 && has_near_keys { near_key } else { Key::Fresh };
    let burst =
        |round| Burst { call: Call::to(round).key(key(round)), race: race(round), renewed: renewed(round) };

    if is_keyed {
        subject.script(&[Topic::Concurrent, Topic::Effect], rounds.map(burst))
    } else if subject.resource.promises(Topic::Fresh) {
        subject.script(&[Topic::Fresh], rounds.map(burst))
    } else if subject.resource.promises(Topic::Repeat) {
        let bursts = rounds.clone().flat_map(|round| [Prepare(round), DeactivateBurst(round, race(round))]);
        // The last, since a header that is wrongly obeyed spares every record but the first.
        let reads = rounds.rev().take(if subject.is_thorough() { usize::MAX } else { 1 }).map(Read);
        subject.script(&[Topic::Repeat, Topic::Header], bursts.chain([Settle]).chain(reads))
    } else {
        None
    }
}
