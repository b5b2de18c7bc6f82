//! Random sequences of steps over several records and tenants, for the orders that nobody thought of.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Rule, Script, Subject};
use crate::model::{Body, Call, Copies, CutPoint, Key, Profile, Race, Step, Topic};

pub const SHORT: Rule =
    Rule { id: "sequence", about: "Play random steps on two records.", plan: |subject| plan(subject, 2, 14) };

pub const LONG: Rule = Rule {
    id: "sequence-wide",
    about: "Play random steps on four records, with near keys and both tenants.",
    plan: |subject| plan(subject, 4, 24),
};

/// Each wait costs the settle time, in the run and in every attempt to shrink it.
const MOST_WAITS: usize = 2;

fn plan(subject: &Subject, records: usize, length: usize) -> Option<Script> {
    let is_keyed = subject.covers(Topic::Replay, Profile::Thorough);
    if !is_keyed && !subject.covers(Topic::Repeat, Profile::Thorough) {
        return None;
    }
    let mut random = ChaCha8Rng::seed_from_u64(subject.seed);
    let mut steps = Vec::new();
    for record in 0..records {
        steps.extend((!is_keyed).then_some(Step::Prepare(record)));
    }
    while steps.len() < length {
        let record = random.random_range(0..records);
        let race =
            Race { width: subject.race_width.unwrap_or(3), stagger: random.random_bool(0.4).then_some(0) };
        let step = match random.random_range(0..10) {
            0 if steps.iter().filter(|step| **step == Step::Settle).count() < MOST_WAITS => Step::Settle,
            1 | 2 => Step::Read(record),
            3 | 4 if !is_keyed => Step::DeactivateBurst(record, race),
            _ if !is_keyed => Step::Deactivate(record),
            choice => create_step(subject, record, race, choice, &steps, &mut random),
        };
        steps.push(step);
    }
    // Whatever was cut must be retried, and whatever was done must be seen.
    for record in 0..records {
        steps.push(if is_keyed { Step::Create(call(subject, record)) } else { Step::Deactivate(record) });
    }
    steps.push(Step::Settle);
    steps.extend((0..records).map(Step::Read));
    let topics = if is_keyed { [Topic::Replay, Topic::Effect] } else { [Topic::Repeat, Topic::Deactivate] };
    subject.script(&topics, steps).map(|script| Script { is_generated: true, ..script })
}

/// Every call carries its record's key and tenant, so that any step can be left out.
fn call(subject: &Subject, record: usize) -> Call {
    let call = Call::to(record);
    match record {
        2 if subject.resource.key.is_some() && subject.resource.advisory.is_empty() => {
            call.key(Key::LastDiffers(0))
        }
        3 if can_switch_tenant(subject) => call.key(Key::SameAs(0)).other_tenant(),
        _ => call,
    }
}

fn can_switch_tenant(subject: &Subject) -> bool {
    subject.resource.promises(Topic::Tenant)
        && subject.suite.lacking_for_second_tenant(subject.resource).is_empty()
}

fn create_step(
    subject: &Subject,
    record: usize,
    race: Race,
    choice: u8,
    earlier: &[Step],
    random: &mut ChaCha8Rng,
) -> Step {
    let call = Call { new_connection: random.random(), ..call(subject, record) };
    // Until an answer says which body made the record, another body would leave its amount in doubt.
    let is_made = earlier.iter().any(|step| matches!(step, Step::Create(made) if made.record == record));
    let varied = [Body::Same, Body::Reformatted, Body::Changed, Body::Renewed];
    let bodies = &varied[..if is_made { 3 + usize::from(subject.has_renewable_inputs()) } else { 1 }];
    let copies =
        if random.random() && !subject.resource.is_any_api() { Copies::OtherValues } else { Copies::Same };
    match choice {
        3 | 4 => Step::Burst { call, race, copies },
        5 => Step::Cut { call, at: CutPoint::MidBody, also_at_work: false },
        6 => Step::Cut { call, at: CutPoint::AfterLastByte, also_at_work: false },
        _ => {
            let header = random.random_bool(0.3).then(|| random.random_range(0..2));
            Step::Create(Call { header, ..call.body(*bodies.choose(random).unwrap_or(&Body::Same)) })
        }
    }
}
