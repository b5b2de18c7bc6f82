//! Requests that overlap: creates with one key, deactivations of one record, and creates that must stay apart.

use super::{Rule, Script, Subject};
use crate::model::Step::{Burst, DeactivateBurst, Prepare, Read, Settle};
use crate::model::{Call, Copies, Key, Profile, Race, Tenant, Topic};

pub const RACE: Rule = Rule {
    id: "race",
    about: "Release copies of one request at the same moment, equal ones and then ones that differ.",
    plan: |subject| plan(subject, false),
};

pub const STAGGERED: Rule = Rule {
    id: "race-staggered",
    about: "Release copies of one request a little apart, so that each finds the first in a later stage.",
    plan: |subject| plan(subject, true),
};

fn plan(subject: &Subject, staggered: bool) -> Option<Script> {
    let resource = subject.resource;
    let is_keyed = resource.promises(Topic::Concurrent);
    let is_main = is_keyed && !subject.is_brief();
    let least_profile = match (staggered, is_keyed, is_main) {
        (false, true, _) => Profile::Smoke,
        (false, false, _) | (true, _, true) => Profile::Standard,
        (true, _, false) => Profile::Thorough,
    };
    if subject.profile < least_profile {
        return None;
    }
    // docs/performance.md has the detection curve behind these.
    let (width, bursts) = match subject.profile {
        Profile::Thorough => (6, 4),
        _ if is_main && !staggered => (4, 2),
        _ if is_keyed => (3, 2),
        _ => (2, 2),
    };
    let (width, bursts) = (subject.race_width.unwrap_or(width), 0..subject.race_rounds.unwrap_or(bursts));
    let race = |nth| Race { width, stagger: staggered.then_some(nth) };

    if is_keyed {
        // The second key is near the first, which saves a record in the `new` rule.
        let has_near_keys = !subject.is_smoke() && resource.advisory.is_empty() && !resource.once;
        let near_key = if staggered { Key::Transposed(0) } else { Key::FirstDiffers(0) };
        let burst = |nth| {
            let key = if nth == 1 && has_near_keys { near_key } else { Key::Fresh };
            let copies = if nth % 2 == 1 && !staggered { differing(subject, width) } else { Copies::Same };
            Burst { call: Call::to(nth).key(key), race: race(nth), copies }
        };
        subject.script(&[Topic::Concurrent, Topic::Effect], bursts.map(burst))
    } else if resource.promises(Topic::Fresh) {
        let burst = |nth| Burst { call: Call::to(nth), race: race(nth), copies: Copies::Separate };
        subject.script(&[Topic::Fresh], bursts.map(burst))
    } else if resource.promises(Topic::Repeat) {
        let steps = bursts.clone().flat_map(|nth| [Prepare(nth), DeactivateBurst(nth, race(nth))]);
        // The last, since a header that is wrongly obeyed spares every record but the first.
        let reads = bursts.rev().take(if subject.is_thorough() { usize::MAX } else { 1 }).map(Read);
        subject.script(&[Topic::Repeat, Topic::Header], steps.chain([Settle]).chain(reads))
    } else {
        None
    }
}

/// A lock on an input, an amount or a party can hide a missing constraint on the key, so every other burst varies them.
fn differing(subject: &Subject, width: usize) -> Copies {
    let (suite, resource) = (subject.suite, subject.resource);
    // A copy that names another payer needs an account of that payer's, or it would be refused for that.
    let is_any_given = suite.needs(resource).any(|needed| suite.given(Tenant::Own, needed).is_some());
    if resource.once {
        if resource.key.is_some() { Copies::OtherKeys } else { Copies::Same }
    } else if subject.has_parties() && !is_any_given && width > 2 && !subject.is_smoke() {
        Copies::OtherParties
    } else {
        Copies::OtherValues
    }
}
