//! A deactivation lasts, and repeating it changes nothing.

use super::{Rule, Script, Subject, chosen};
use crate::model::Step::{Create, Deactivate, LateRead, Prepare, Read, ReadRelated, Settle};
use crate::model::{Call, Profile, Topic};

pub const REPEAT: Rule = Rule {
    id: "repeat",
    about: "Deactivate a record, then do so again, at once and later, with reads before and between.",
    plan: repeat,
};

pub const SAME_BODY: Rule = Rule {
    id: "create-twice",
    about: "Send a create twice to a route that is not promised to be idempotent; a second record is a note.",
    plan: same_body,
};

fn repeat(subject: &Subject) -> Option<Script> {
    if !subject.covers(Topic::Repeat, Profile::Smoke) {
        return None;
    }
    if subject.is_smoke() {
        return subject
            .script(&[Topic::Repeat, Topic::Deactivate], [Prepare(0), Deactivate(0), Deactivate(0)]);
    }
    let before = chosen([
        (true, Prepare(0)),
        (true, Read(0)),
        (subject.is_thorough(), ReadRelated(0)),
        (true, Read(0)),
    ]);
    let after = [Deactivate(0), Deactivate(0), Settle, Read(0), Deactivate(0), Settle, Read(0), LateRead(0)];
    subject.script(&[Topic::Repeat, Topic::Deactivate, Topic::Read], before.chain(after))
}

fn same_body(subject: &Subject) -> Option<Script> {
    let resource = subject.resource;
    if !subject.covers(Topic::Repeat, Profile::Thorough)
        || resource.key.is_some()
        || resource.promises(Topic::Fresh)
    {
        return None;
    }
    subject.script(&[], [Create(Call::to(0)), Create(Call::to(0))])
}
