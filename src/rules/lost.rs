//! A retry after a lost request or a lost answer ends in one record.

use super::{Rule, Script, Subject, chosen};
use crate::model::Step::{Create, Cut, Read, Settle};
use crate::model::{Body, Call, CutPoint, Profile, Topic};

pub const LOST: Rule = Rule {
    id: "lost",
    about: "Hang up after a create's last byte, and in mid-body; retry at once, and again later.",
    plan,
};

fn plan(subject: &Subject) -> Option<Script> {
    if !subject.covers(Topic::Lost, Profile::Standard) {
        return None;
    }
    let [answer_lost, request_lost, plain] = [0, 1, 2].map(Call::to);
    let (is_full, is_any_api) = (!subject.is_brief(), subject.resource.is_any_api());
    // A handler that is cancelled by a hang-up is a trap of middleware, which is what an unknown API is likely to use.
    let also_at_work = subject.is_thorough() || is_any_api;
    // A fresh input leaves the key as the only thing that can stop a second payout.
    let late_body = if subject.has_renewable_inputs() { Body::Renewed } else { Body::Same };
    let steps = chosen([
        // These show how long a create takes, and how a replay is answered.
        (is_any_api, Create(plain)),
        (is_any_api, Create(plain)),
        (true, Cut { call: answer_lost, at: CutPoint::AfterLastByte, also_at_work }),
        (is_full, Cut { call: request_lost, at: CutPoint::MidBody, also_at_work: false }),
        (true, Settle),
        (true, Create(answer_lost.body(late_body))),
        (is_full, Create(request_lost)),
        (subject.can_afford_extras(), Read(0)),
    ]);
    subject.script(&[Topic::Lost, Topic::Effect], steps)
}
