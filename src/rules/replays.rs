//! A known key returns the existing record, however and whenever the request is repeated.

use super::{Rule, Script, Subject, chosen};
use crate::model::Step::{self, Cancel, CloseAccounts, Create, Expire, LateReplay, Read, ReadReady, Settle};
use crate::model::{Body, Call, Key, Profile, Topic};

/// Inputs that expire this soon are worth waiting for in any run.
const SHORT_WAIT_S: u64 = 5;

/// Covers the documented two minutes of a quote, with room to spare.
const LONG_WAIT_S: u64 = 300;

pub const REPLAY: Rule =
    Rule { id: "replay", about: "Create a record, then repeat the request.", plan: replay };

pub const VARIED: Rule = Rule {
    id: "replay-varied",
    about: "Repeat a create on new connections, reformatted, with other values and parties, after a cancellation, and later.",
    plan: varied,
};

pub const EXPIRED: Rule = Rule {
    id: "replay-expired",
    about: "Repeat a create after its single-use inputs have expired.",
    plan: expired,
};

/// Stands in for the counting that the other rules do, so that a report names what was not counted and why.
pub const UNCOUNTED: Rule =
    Rule { id: "one-record", about: "Count the records after each duplicate.", plan: uncounted };

fn uncounted(subject: &Subject) -> Option<Script> {
    let is_uncounted = subject.covers(Topic::Effect, Profile::Standard) && !subject.can_count;
    is_uncounted.then(|| Script { checks: vec![Topic::Effect], ..Script::default() })
}

fn replay(subject: &Subject) -> Option<Script> {
    if !subject.covers(Topic::Replay, Profile::Smoke) {
        return None;
    }
    let steps = chosen([
        (true, Create(Call::to(0))),
        (true, Create(Call::to(0))),
        // Equal ids mean something only if another key gets another id.
        (subject.resource.is_any_api(), Create(Call::to(1))),
    ]);
    subject.script(&[Topic::Replay, Topic::Effect], steps)
}

fn varied(subject: &Subject) -> Option<Script> {
    if !subject.covers(Topic::Replay, Profile::Standard) {
        return None;
    }
    if subject.is_brief() {
        // Late, since a touched timestamp in whole seconds shows only then.
        let changed = Call::to(0).on_new_connection().body(Body::Changed).header(0);
        let steps = [Create(Call::to(0)), Settle, Read(0), Create(changed), Settle, Read(0)];
        return subject.script(&[Topic::Replay, Topic::Read, Topic::Effect], steps);
    }
    let steps =
        if subject.resource.is_any_api() { for_any_api(subject) } else { for_stated_contract(subject) };
    subject.script(&[Topic::Replay, Topic::Effect], steps)
}

fn for_stated_contract(subject: &Subject) -> Vec<Step> {
    let (first, resource) = (Call::to(0), subject.resource);
    let again = first.on_new_connection();
    let has_inputs = subject.has_renewable_inputs();
    let has_readiness = resource.ready.as_ref().is_some_and(|ready| ready.path.is_some());
    // A record of its own, since cancelling the first could hide a second payout that its replays had started.
    let withdraws = subject.cleans_up && resource.cleanup.is_some() && resource.money.is_some();
    let withdrawn = Call::to(1).body(if withdraws { Body::OwnAccounts } else { Body::Same });
    let steps = chosen([
        (true, Create(first)),
        (has_readiness, ReadReady(0)),
        (true, Create(again.body(Body::Reformatted))),
        (true, Create(first.body(Body::Changed))),
        // Also pushes the first key out of a store that remembers only the latest.
        (withdraws || subject.can_afford_extras(), Create(withdrawn)),
        (withdraws, Cancel(1)),
        (true, Settle),
        (has_inputs, Expire { record: 0, limit_s: SHORT_WAIT_S }),
        (subject.can_afford_extras(), Read(0)),
        (has_inputs || subject.is_thorough(), Create(again)),
        // After the plain repeats, so that none of them can put back what it overwrote.
        (true, Create(again.body(if subject.has_parties() { Body::OtherParties } else { Body::Changed }))),
        (true, Create(first.body(Body::Malformed))),
        (withdraws, Create(withdrawn)),
        (withdraws, CloseAccounts(1)),
        (true, Settle),
        // With two replays, a total that drops the cancelled payment late cannot hide a payout for each.
        (withdraws, Create(withdrawn)),
        (true, Read(0)),
        (has_readiness, ReadReady(0)),
        (true, LateReplay(first)),
    ]);
    steps.collect()
}

fn for_any_api(subject: &Subject) -> Vec<Step> {
    let (first, resource) = (Call::to(0), subject.resource);
    let (again, has_key) = (first.on_new_connection(), resource.key.is_some());
    let has_other_operation =
        has_key && (resource.is_action || subject.suite.other_operation(resource).is_some());
    // An action's empty body may mean "all of it", so its refusal is got by naming a record that does not exist.
    let refusable = if resource.once {
        first.key(Key::Another(4))
    } else {
        Call::to(3).body(if resource.is_action { Body::Dangling } else { Body::Malformed })
    };
    let steps = chosen([
        (true, Create(first)),
        (true, Create(again.body(Body::Reformatted))),
        (!resource.once, Create(first.body(Body::Changed))),
        (true, Create(Call::to(1))),
        (has_other_operation, Create(Call::to(2).key(Key::SameAs(0)).body(Body::OtherOperation))),
        (true, Create(refusable)),
        (true, Create(refusable)),
        (resource.once && has_key, Create(first.key(Key::Absent))),
        (true, Settle),
        (true, Read(0)),
        (true, Create(again)),
        (!resource.read.is_empty(), Settle),
        (true, Read(0)),
        (true, LateReplay(first)),
    ]);
    steps.collect()
}

fn expired(subject: &Subject) -> Option<Script> {
    let expires = subject.suite.inputs(subject.resource).any(|input| !input.expires.is_empty());
    if !expires || !subject.covers(Topic::Replay, Profile::Thorough) {
        return None;
    }
    let again = Call::to(0).on_new_connection();
    let steps = [
        Create(Call::to(0)),
        Expire { record: 0, limit_s: LONG_WAIT_S },
        Create(again),
        Create(again.body(Body::Renewed)),
    ];
    subject.script(&[Topic::Replay, Topic::Effect], steps)
}
