//! Funding and recipient accounts: create, read, list and deactivate.

use serde_json::{Value, json};

use super::api::{APPROVAL_DELAY, Api, new_id};
use super::call::{Answer, Call, Reply, answer, crash, refusal};
use super::clock::{self, MILLISECOND, Micros};
use super::faults::Route;
use super::form::Form;
use super::keyed::overlap::RACE_WINDOW;
use super::kinds::Kind;
use super::store::{Record, Store};
use super::tenants::Tenant;
use super::{Variation, listing, people, quotes, reads};

/// After a prompt read-back, and before the default settle time ends.
const REVERT_DELAY: Micros = 500 * MILLISECOND;

pub async fn create(call: Call, route: Route) -> Reply {
    call.require_agent()?;
    let (api, request) = (&call.api, call.json()?);
    let store = api.store();
    let owner = call.find(&store, people::ROUTES, call.param("owner"))?;
    match route {
        Route::FundingAccount => validate_funding(api, &request)?,
        _ => validate_recipient(&request)?,
    }
    let account = record(api, call.tenant, route, &new_id(), &owner.id, &request);
    if api.varies(Variation::IdempotentAccounts)
        && let Some(key) = request["externalId"].as_str()
        && let Some(earlier) = store.claim(&call.key(route.name(), key), &account.id)?
    {
        return answer(200, view(api, store.record(&earlier.holder)?));
    }
    store.insert(&account)?;
    answer(api.any_2xx(201, 200), view(api, account))
}

/// The token with which a browser would link a bank account. Any result of that step is accepted afterwards.
pub async fn link_token(call: Call) -> Reply {
    call.require_agent()?;
    call.find(&call.api.store(), people::ROUTES, call.param("owner"))?;
    let request = call.json()?;
    let mut form = Form::new(&request);
    form.one_of("provider", &["PLAID"]);
    form.finish()?;
    let expiry = call.api.stamp(clock::now() + clock::DAY) + "Z";
    answer(200, json!({ "token": format!("link-sandbox-{}", new_id()), "expireAt": expiry }))
}

fn validate_funding(api: &Api, request: &Value) -> Reply<()> {
    let mut form = Form::new(request);
    form.one_of("asset", &["USD"]);
    form.one_of("paymentMethod.type", &["ACH", "CARD", "WALLET"]);
    let needed: &[&str] = match form.get("paymentMethod.type").as_str() {
        Some("CARD") => &["token"],
        Some("ACH") if form.has("paymentMethod.accountCheckToken") => &["countryCode", "accountCheckId"],
        Some("ACH") => &["countryCode", "routingNumber", "accountNumber", "accountType"],
        _ => &[],
    };
    form.texts("paymentMethod.", needed);
    form.finish()?;
    if api.options.browser_only_funding {
        return Err(refusal(422, "A funding account must be linked in a browser"));
    }
    Ok(())
}

fn validate_recipient(request: &Value) -> Reply<()> {
    let mut form = Form::new(request);
    form.one_of("asset", &quotes::CORRIDORS.each_ref().map(|corridor| corridor.currency));
    form.one_of("payoutMethod.type", &["BANK_DEPOSIT", "PIX"]);
    let needed: &[&str] = match form.get("payoutMethod.type").as_str() {
        Some("BANK_DEPOSIT") => &["countryCode", "bankCode", "accountNumber"],
        Some("PIX") => &["keyType", "key"],
        _ => &[],
    };
    form.texts("payoutMethod.", needed);
    form.finish()
}

pub fn record(api: &Api, tenant: &Tenant, route: Route, id: &str, owner: &str, request: &Value) -> Record {
    let method = if route == Route::FundingAccount { "paymentMethod" } else { "payoutMethod" };
    let now = api.stamp(clock::now());
    let body = json!({
        "id": id, "externalId": request["externalId"], "participantId": owner, "nickname": request["nickname"],
        "asset": request["asset"], method: request[method], "status": "Verified", "isActive": true,
        "createdAt": now, "updatedAt": now,
    });
    Record { owner: Some(owner.into()), ..Record::new(id, tenant.name, route, body) }
}

pub fn is_active(account: &Record) -> bool {
    account.body["isActive"] == true
}

/// An inactive account is never pending, because it must not change any more.
pub fn is_pending(api: &Api, account: &Record) -> bool {
    api.varies(Variation::SlowVerification)
        && account.route == Route::FundingAccount
        && is_active(account)
        && account.age() < APPROVAL_DELAY
}

fn view(api: &Api, mut account: Record) -> Value {
    if is_pending(api, &account) {
        account.body["status"] = "Pending".into();
    }
    account.body
}

/// A read may still show the account as it was before a DELETE.
fn view_on_read(api: &Api, store: &Store, account: Record) -> Reply<Value> {
    if !api.varies(Variation::SlowDeactivation) || is_active(&account) {
        return Ok(view(api, account));
    }
    let moment = (clock::now() - api.lag()).max(account.created);
    Ok(view(api, store.record_at(&account.id, moment)?.unwrap_or(account)))
}

/// Where the path names a participant, the account must be theirs.
fn owned(call: &Call, account: Record) -> Reply<Record> {
    match call.param("owner") {
        owner if owner.is_empty() || account.owner.as_deref() == Some(owner) => Ok(account),
        owner => Err(refusal(404, format!("Participant {owner} has no account with the id {}", account.id))),
    }
}

pub async fn read(call: Call, route: Route) -> Reply {
    call.require_agent()?;
    let account = owned(&call, reads::read(&call, &[route])?)?;
    answer(200, view_on_read(&call.api, &call.api.store(), account)?)
}

pub async fn list(call: Call, route: Route) -> Reply {
    call.require_agent()?;
    let (api, store) = (&call.api, call.api.store());
    let owner = call.find(&store, people::ROUTES, call.param("owner"))?;
    let accounts = store.owned_at(&owner.id, route, api.horizon(Variation::TrailingLists))?;
    let items: Vec<_> =
        accounts.into_iter().map(|account| view_on_read(api, &store, account)).collect::<Reply<_>>()?;
    answer(200, listing::wrap(api, json!({ "total": items.len() }), "items", items))
}

pub async fn deactivate(call: &Call, route: Route) -> Reply {
    let api = &call.api;
    let find = |store: &Store| owned(call, call.find(store, &[route], call.param("id"))?);
    // Fault: an optimistic lock, read early and lost without a second try.
    let locked = api.has(route, Kind::OverlappingDeleteErrors) && is_active(&find(&api.store())?);
    if locked {
        clock::pause(RACE_WINDOW).await;
    }

    let store = api.store();
    let mut account = find(&store)?;
    if is_active(&account) {
        account.body["isActive"] = false.into();
        reads::touch(api, &store, &mut account)?;
        spoil_first(call, &store, &mut account)?;
    } else if locked {
        return Err(crash());
    } else {
        spoil_repeat(api, &store, &mut account)?;
    }
    answer(api.any_2xx(200, 202), account.body)
}

/// Fault: the first DELETE goes wrong.
fn spoil_first(call: &Call, store: &Store, account: &mut Record) -> Reply<()> {
    for kind in call.api.faults(account.route) {
        match kind {
            Kind::FirstDeleteErrors => return Err(crash()),
            Kind::DeleteIgnored | Kind::DeleteNotStored => {
                reactivate(store, account)?;
                account.body["isActive"] = (kind == Kind::DeleteIgnored).into();
            }
            Kind::DeleteErases => store.erase(&account.id)?,
            Kind::DeleteReverts => {
                let account = account.clone();
                call.api.later(REVERT_DELAY, move |_, store| reactivate(store, &account));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Fault: a later DELETE goes wrong.
fn spoil_repeat(api: &Api, store: &Store, account: &mut Record) -> Reply<()> {
    for kind in api.faults(account.route) {
        match kind {
            Kind::SecondDeleteErrors => return Err(refusal(409, "The account is already inactive")),
            Kind::ThirdDeleteErrors if api.tally(kind, &account.id) == 2 => return Err(crash()),
            Kind::DeleteToggles | Kind::DeleteTogglesQuietly => {
                reactivate(store, account)?;
                account.body["isActive"] = (kind == Kind::DeleteToggles).into();
            }
            Kind::SecondDeleteTouches => reads::touch(api, store, account)?,
            Kind::SecondDeleteEmpty => return Err(Answer { status: 204, body: Value::Null }),
            _ => {}
        }
    }
    Ok(())
}

/// Only faults do this: deactivation is for good.
pub fn reactivate(store: &Store, account: &Record) -> rusqlite::Result<()> {
    let mut account = account.clone();
    account.body["isActive"] = true.into();
    store.update(&account)
}
