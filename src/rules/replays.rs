//! A known key returns the existing record, however and whenever the request is repeated.

use std::time::Duration;

use super::Step::{Create, CreateAtEnd, Expire, Read, Settle};
use super::{Rule, Script, Subject, chosen};
use crate::model::{Body, Call, Profile, Topic};

/// Inputs that expire this soon are worth waiting for in any run.
const SHORT_WAIT: Duration = Duration::from_secs(5);

/// Covers the documented two minutes of a quote, with room to spare.
const LONG_WAIT: Duration = Duration::from_secs(300);

pub const REPLAY: Rule =
    Rule { id: "replay", about: "Create a record, then repeat the request.", plan: replay };

pub const VARIED: Rule = Rule {
    id: "replay-varied",
    about: "Repeat a create on new connections, reformatted, with other values and parties, later, and at the end of the run.",
    plan: varied,
};

pub const EXPIRED: Rule = Rule {
    id: "replay-expired",
    about: "Repeat a create after its single-use inputs have expired.",
    plan: expired,
};

/// Stands in for the counting that the other rules do, so that a report names what was not counted and why.
pub const UNCOUNTED: Rule = Rule {
    id: "one-record",
    about: "Count the records after each duplicate.",
    plan: |subject| {
        let is_uncounted =
            subject.covers(Topic::Effect, Profile::Standard) && !subject.resource.is_witnessed();
        is_uncounted.then(|| Script { checks: vec![Topic::Effect], ..Script::default() })
    },
};

fn replay(subject: &Subject) -> Option<Script> {
    subject.covers(Topic::Replay, Profile::Smoke).then_some(())?;
    subject.script(&[Topic::Replay, Topic::Effect], [Create(Call::to(0)); 2])
}

fn varied(subject: &Subject) -> Option<Script> {
    subject.covers(Topic::Replay, Profile::Standard).then_some(())?;
    let (first, resource) = (Call::to(0), subject.resource);
    let again = first.on_new_connection();
    if subject.is_brief() {
        // Late, since a touched timestamp in whole seconds shows only then.
        let changed = again.body(Body::Changed).header(0);
        return subject.script(
            &[Topic::Replay, Topic::Read, Topic::Effect],
            [Create(first), Settle, Read(0), Create(changed), Settle, Read(0)],
        );
    }
    let has_parties =
        resource.promises(Topic::Tenant) && subject.suite.needs(resource).any(|needed| !needed.single_use);
    let compares_payloads = !resource.status.changed.is_empty();
    let steps = chosen([
        (true, Create(first)),
        (true, Create(again.body(Body::Reformatted))),
        (true, Create(first.body(Body::Changed))),
        // Pushes the first key out of a store that remembers only the latest.
        (subject.can_afford_extras(), Create(Call::to(1))),
        (true, Settle),
        (subject.has_single_use_inputs(), Expire { record: 0, patience: SHORT_WAIT }),
        (subject.can_afford_extras(), Read(0)),
        (subject.has_single_use_inputs() || compares_payloads || subject.is_thorough(), Create(again)),
        // After the plain repeats, so that none of them can put back what it overwrote.
        (
            !compares_payloads,
            Create(again.body(if has_parties { Body::OtherParties } else { Body::Changed })),
        ),
        (!compares_payloads, Create(first.body(Body::Malformed))),
        (true, Settle),
        (true, Read(0)),
        (true, CreateAtEnd(first)),
    ]);
    subject.script(&[Topic::Replay, Topic::Effect], steps)
}

fn expired(subject: &Subject) -> Option<Script> {
    let expires =
        subject.suite.needs(subject.resource).any(|needed| needed.single_use && !needed.expires.is_empty());
    (expires && subject.covers(Topic::Replay, Profile::Thorough)).then_some(())?;
    let again = Call::to(0).on_new_connection();
    let steps = [
        Create(Call::to(0)),
        Expire { record: 0, patience: LONG_WAIT },
        Create(again),
        Create(again.body(Body::Renewed)),
    ];
    subject.script(&[Topic::Replay, Topic::Effect], steps)
}
