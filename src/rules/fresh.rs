//! Some creates are never deduplicated.

use super::{Rule, Script, Subject};
use crate::model::Step::{Create, Read, Settle};
use crate::model::{Body, Call, Profile, Topic};

pub const FRESH: Rule = Rule {
    id: "fresh",
    about: "Send the same create again, at once and later; each makes a record with a validity of its own.",
    plan,
};

fn plan(subject: &Subject) -> Option<Script> {
    if !subject.covers(Topic::Fresh, Profile::Smoke) {
        return None;
    }
    let same = |record| Call::to(record).body(Body::DataOf(0));
    if subject.is_smoke() {
        return subject.script(&[Topic::Fresh], [Create(Call::to(0)), Create(same(1))]);
    }
    let steps = [Create(Call::to(0).header(0)), Create(same(1).header(0)), Settle, Create(same(2)), Read(0)];
    subject.script(&[Topic::Fresh, Topic::Header], steps)
}
