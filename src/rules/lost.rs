//! A retry after a lost request or a lost answer ends in one record.

use super::Step::{Create, Cut, Read, Settle};
use super::{Rule, Script, Subject, chosen};
use crate::model::{Body, Call, CutPoint, Profile, Topic};

pub const LOST: Rule = Rule {
    id: "lost",
    about: "Hang up after a create's last byte, and in mid-body; retry at once, and again later.",
    plan,
};

fn plan(subject: &Subject) -> Option<Script> {
    subject.covers(Topic::Lost, Profile::Standard).then_some(())?;
    let [answer_lost, request_lost, at_work] = [0, 1, 2].map(Call::to);
    let (full, extras) = (!subject.is_brief(), subject.can_afford_extras());
    // A handler that is cancelled on a hang-up is a trap of middleware, which is what compares payloads.
    let lingers = subject.is_thorough() || !subject.resource.status.changed.is_empty();
    // A fresh input leaves the key as the only thing that can stop a second payout.
    let late_body = if subject.has_single_use_inputs() { Body::Renewed } else { Body::Same };
    let steps = chosen([
        (true, Cut { call: answer_lost, at: CutPoint::AfterLastByte, lingers: false }),
        (true, Create(answer_lost.on_new_connection())),
        (full, Cut { call: request_lost, at: CutPoint::MidBody, lingers: false }),
        (full, Create(request_lost.on_new_connection())),
        (lingers, Cut { call: at_work, at: CutPoint::AfterLastByte, lingers: true }),
        (lingers, Create(at_work)),
        (true, Settle),
        (true, Create(answer_lost.body(late_body))),
        (full, Create(request_lost)),
        (lingers, Create(at_work)),
        (extras, Read(0)),
    ]);
    subject.script(&[Topic::Lost, Topic::Effect], steps)
}
