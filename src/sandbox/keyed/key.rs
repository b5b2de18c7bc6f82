//! What counts as the same key, and the faults that make it too wide, too narrow or too short-lived.

use serde_json::{Value, json};

use super::Create;
use crate::sandbox::call::{KEY_HEADER, Reply, refusal};
use crate::sandbox::clock::{self, MILLISECOND, Micros};
use crate::sandbox::form::{Form, is_uuid};
use crate::sandbox::kinds::Kind;
use crate::sandbox::store::{Claim, Key, Record, Store};
use crate::sandbox::{Variation, statuses, transactions};

/// A column sized for a UUID without its hyphens.
const COLUMN_WIDTH: usize = 32;
/// Over before the default settle time, so that only a prompt replay meets it.
const LAG: Micros = 300 * MILLISECOND;
/// Just under the default settle time, so that only a late replay meets it.
const LIFETIME: Micros = 800 * MILLISECOND;
const CAPACITY: i64 = 3;

pub(super) fn derive(create: &Create) -> Reply<Option<Key>> {
    let (call, api) = (create.call, &create.call.api);
    let text = create.external_id();
    let text = if api.varies(Variation::TrimmedKeys) { text.trim() } else { text };
    let mut form = Form::new(&create.request);
    if create.moves_money() || api.varies(Variation::UuidKeysOnly) {
        form.optional("externalId", |_| is_uuid(text), "must be a UUID");
    } else {
        form.optional("externalId", |_| !text.is_empty(), "must be a string that is not empty");
    }
    form.check("externalId", !(text.is_empty() && create.has(Kind::KeylessRefused)), "is required");
    form.finish()?;

    let text = if api.varies(Variation::CaseFoldedKeys) { text.to_lowercase() } else { text.into() };
    let own_space = create.moves_money() || api.varies(Variation::SeparateKeySpaces);
    let space = if own_space { create.route.name() } else { "person" };
    let value = create
        .faults()
        .fold(Some(text).filter(|text| !text.is_empty()), |key, kind| distort(create, kind, key));
    let key = value.map(|value| call.key(space, value));
    Ok(if create.has(Kind::KeyGlobal) { key.map(|key| Key { tenant: "", ..key }) } else { key })
}

/// Fault: something other than the whole `externalId` is matched.
fn distort(create: &Create, kind: Kind, key: Option<String>) -> Option<String> {
    let (arrival, header) = (&create.call.arrival, create.call.header(KEY_HEADER));
    Some(match kind {
        Kind::IgnoresKey => return None,
        Kind::KeyCutAtEnd => key?.chars().take(COLUMN_WIDTH).collect(),
        Kind::KeyCutAtStart => key?.chars().rev().take(COLUMN_WIDTH).collect(),
        Kind::KeyIncludesBytes => format!("{} {}", key?, arrival.body.escape_ascii()),
        Kind::KeyIncludesValues => format!("{} {}", key?, values(create, create.fields())),
        Kind::KeyPerConnection => format!("{} {}", key?, arrival.connection),
        Kind::KeyScopedBySender => format!("{} {}", key?, create.request["senderId"]),
        Kind::KeylessDeduped => key.or_else(|| Some(likeness(create)))?,
        Kind::HeaderIsKey => header.map(String::from).or(key)?,
        Kind::HeaderIsFallbackKey => key.or(header.map(String::from))?,
        Kind::HeaderJoinsKey => key? + header.unwrap_or_default(),
        _ => key?,
    })
}

/// The request's values for `fields`, whatever their order or spacing.
fn values(create: &Create, fields: &[&str]) -> String {
    let mut values: Value = fields.iter().map(|field| create.request[field].clone()).collect();
    values.sort_all_objects();
    values.to_string()
}

/// The request's values apart from the quote, which is never the same for two transactions.
fn likeness(create: &Create) -> String {
    let fields: Vec<_> = create.fields().iter().copied().filter(|field| *field != "quoteId").collect();
    values(create, &fields)
}

/// Fault: a stored key is not recognised.
pub(super) fn is_forgotten(
    create: &Create,
    store: &Store,
    key: &Key,
    claim: &Claim,
    record: &Record,
) -> Reply<bool> {
    let age = clock::now() - claim.claimed;
    Ok(create.has(Kind::KeyStoreLags) && age < LAG
        || create.has(Kind::KeyExpires) && age > LIFETIME
        || create.has(Kind::KeyEvicted) && store.claims_since(key, claim)? >= CAPACITY
        || create.has(Kind::CancelFreesKey) && statuses::is_cancelled(record)
        || create.has(Kind::SecondReplayCreates)
            && create.call.api.tally(Kind::SecondReplayCreates, &record.id) > 1)
}

/// Creates the record of an unused key, unless a fault finds a reason not to.
pub(super) fn first_use(create: &Create, store: &Store, key: &Key, id: &str) -> Reply {
    let api = &create.call.api;
    let foreign = || Key { tenant: create.call.tenant.other().name, ..key.clone() };
    for kind in create.faults() {
        match kind {
            Kind::RefusalStored => {
                let label = format!("{} {}", key.tenant, key.value);
                let reply = api.kept(kind, &label).map_or_else(|| create.insert(store, id), Err);
                return reply.inspect_err(|refusal| api.keep(kind, &label, refusal));
            }
            Kind::KeyCollides if store.claim_on(&foreign())?.is_some() => {
                return Err(refusal(409, "This externalId is already in use"));
            }
            Kind::KeyStolen => store.release(&foreign())?,
            Kind::KeyLeaks if let Some(claim) = store.claim_on(&foreign())? => {
                let (mut answer, leaked) = (create.insert(store, id)?, store.record(&claim.holder)?);
                create.fields().iter().for_each(|field| answer.body[field] = leaked.body[field].clone());
                return Ok(answer);
            }
            _ if let Some(twin) = resemblance(create, store, kind) => {
                let twin = create.call.key("resemblance", twin);
                if let Some(claim) = store.claim_on(&twin)? {
                    return create.show(200, store.record(&claim.holder)?);
                }
                let answer = create.insert(store, id)?;
                store.claim(&twin, id)?;
                return Ok(answer);
            }
            _ => {}
        }
    }
    create.insert(store, id)
}

/// Fault: what is taken as proof that two requests with different keys are one.
fn resemblance(create: &Create, store: &Store, kind: Kind) -> Option<String> {
    match kind {
        Kind::DedupesByEmail => create.request["email"].as_str().map(String::from),
        Kind::DedupesByName => Some(values(create, &["firstName", "lastName"])),
        Kind::DedupesByData => Some(likeness(create)),
        Kind::DedupesByAmount => {
            let quote = transactions::quote(create.call, store, &create.request).ok()?;
            Some(json!([likeness(create), quote.body["sourceAmount"]]).to_string())
        }
        _ => None,
    }
}
