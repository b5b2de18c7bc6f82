//! Reading a record changes nothing.

use super::{Rule, Script, Subject, chosen};
use crate::model::Step::{Create, Read, ReadRelated, Settle};
use crate::model::{Body, Call, Profile, Topic};

pub const READ_SAFE: Rule =
    Rule { id: "read-safe", about: "Read a record and what relates to it, and later read it again.", plan };

fn plan(subject: &Subject) -> Option<Script> {
    let resource = subject.resource;
    // `repeat` reads a record that can be deactivated, both before and after.
    if !subject.covers(Topic::Read, Profile::Standard)
        || resource.promises(Topic::Repeat)
        || subject.is_brief()
    {
        return None;
    }
    let body = if subject.has_renewable_inputs() { Body::InputsRead } else { Body::Same };
    // A wait first puts every read in a later second than the create, for timestamps that have no fraction.
    let steps = chosen([
        (true, Create(Call::to(0).body(body))),
        (subject.can_afford_extras(), Settle),
        (true, Read(0)),
        (true, ReadRelated(0)),
        (resource.money.is_some() || subject.is_thorough(), ReadRelated(0)),
        (true, Settle),
        (true, Read(0)),
    ]);
    subject.script(&[Topic::Read, Topic::Effect], steps)
}
