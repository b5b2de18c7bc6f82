//! What makes two creates different records: the key and the tenant, and nothing else.

use super::{Rule, Script, Subject, chosen};
use crate::model::Step::{Create, Settle};
use crate::model::{Body, Call, Key, Profile, Topic};
use crate::suite::KeyIn;

pub const NEW: Rule = Rule {
    id: "new",
    about: "Create with a nearly equal key and equal data, and with a key whose first request was refused.",
    plan: new,
};

pub const KEYLESS: Rule =
    Rule { id: "keyless", about: "Send the same body twice without a key.", plan: keyless };

pub const TENANT: Rule =
    Rule { id: "tenant", about: "Use one key in two tenants, and repeat it in each.", plan: tenant };

pub const HEADER: Rule = Rule {
    id: "header",
    about: "Send one key under two values of the ignored header, and two keys under one value.",
    plan: header,
};

fn new(subject: &Subject) -> Option<Script> {
    if !subject.covers(Topic::New, Profile::Standard) {
        return None;
    }
    let (first, resource) = (Call::to(0), subject.resource);
    let lookalike = Call::to(1).key(Key::LastDiffers(0)).body(Body::DataOf(0));
    if subject.is_brief() {
        // The header rides along, in place of a case of its own.
        return subject.script(
            &[Topic::New, Topic::Header, Topic::Effect],
            [Create(first.header(0)), Create(lookalike.header(0))],
        );
    }
    // Only a body that names other records is sure to be refusable; and an API that stores errors may replay them.
    let can_be_refused = !resource.needs.is_empty() && !resource.is_any_api();
    let key = resource.key.as_ref()?;
    // HTTP drops the spaces around a header's value, and an unknown API may rightly limit its keys.
    let is_free_text = !key.uuid && !key.hex && !resource.is_any_api() && key.place != KeyIn::Path;
    let keeps_spaces = key.place != KeyIn::Header || key.quoted;
    let steps = chosen([
        (can_be_refused, Create(first.body(Body::Malformed))),
        (can_be_refused, Create(first.body(Body::Dangling))),
        (true, Create(first)),
        (true, Create(lookalike)),
        // What follows is left open by the contract, and can give only notes.
        (!key.uuid, Create(Call::to(3).key(Key::UpperCased(0)))),
        (is_free_text && keeps_spaces, Create(Call::to(4).key(Key::Padded(0)))),
        (is_free_text, Create(Call::to(5).key(Key::FreeForm))),
        (resource.shares_keys_with.is_some(), Create(first.body(Body::SiblingRoute))),
        (
            subject.has_renewable_inputs() && !resource.is_any_api(),
            Create(Call::to(6).body(Body::SpentBy(0))),
        ),
    ]);
    subject.script(&[Topic::New, Topic::Effect], steps)
}

fn keyless(subject: &Subject) -> Option<Script> {
    if !subject.covers(Topic::Keyless, Profile::Standard) {
        return None;
    }
    // Under one header value, for a server that falls back on the header when the key is absent.
    let header = |call: Call| if subject.suite.ignored_header.is_some() { call.header(0) } else { call };
    let [first, second] = [0, 1].map(|record| header(Call::to(record).key(Key::Absent)));
    if !subject.resource.status.missing_key.is_empty() {
        // A refusal is about the missing key only if the same data is accepted with one.
        return subject.script(&[Topic::Keyless], [Create(Call::to(1)), Create(first.body(Body::DataOf(1)))]);
    }
    let steps = chosen([
        // A payout is known to be missing only if a total holds an earlier one, so other cases get to pay first.
        (subject.resource.witness.total.is_some(), Settle),
        (true, Create(first)),
        (true, Create(second.body(Body::DataOf(0)))),
    ]);
    subject.script(&[Topic::Keyless, Topic::Effect], steps)
}

fn tenant(subject: &Subject) -> Option<Script> {
    if !subject.covers(Topic::Tenant, Profile::Standard) {
        return None;
    }
    // Our own record comes second, so that our total shows a payout lost to the other tenant's key.
    let (other, own) = (Call::to(0).other_tenant(), Call::to(1).key(Key::SameAs(0)));
    // A look-up that forgets the tenant finds the older record or the newer; only the two replays show both.
    subject.script(&[Topic::Tenant, Topic::Effect], [Create(other), Create(own), Create(other), Create(own)])
}

fn header(subject: &Subject) -> Option<Script> {
    if !subject.covers(Topic::Header, Profile::Standard)
        || subject.resource.key.is_none()
        || subject.is_brief()
    {
        return None;
    }
    let calls = [Call::to(0).header(0), Call::to(0).header(1), Call::to(0).header(0), Call::to(1).header(0)];
    subject.script(&[Topic::Header, Topic::Effect], calls.map(Create))
}
