//! Senders, beneficiaries and people: their fields, reads and compliance level.

use serde_json::{Value, json};

use super::api::{APPROVAL_DELAY, Api};
use super::call::{Call, Reply, answer, refusal};
use super::faults::Route;
use super::form::Form;
use super::kinds::Kind;
use super::store::{Record, Store};
use super::tenants::Tenant;
use super::{Variation, clock, reads};

pub const ROUTES: &[Route] = &[Route::Person, Route::Sender, Route::Beneficiary];
/// What is stored of a request, beside its key.
pub const FIELDS: &[&str] = &[
    "firstName",
    "lastName",
    "email",
    "phoneNumber",
    "birthDate",
    "gender",
    "occupation",
    "employerName",
    "address",
    "documents",
];
const LEVEL_1_FIELDS: [&str; 4] = ["firstName", "lastName", "phoneNumber", "address"];
const LEVEL_2_FIELDS: [&str; 2] = ["occupation", "documents"];

pub fn validate(body: &Value) -> Reply<()> {
    let mut form = Form::new(body);
    form.texts("", &["firstName", "lastName"]);
    let is_email =
        |text: &str| text.split_once('@').is_some_and(|(user, host)| !user.is_empty() && host.contains('.'));
    form.optional("email", is_email, "must be an e-mail address");
    let is_number =
        |digits: &str| (7..=15).contains(&digits.len()) && digits.bytes().all(|b| b.is_ascii_digit());
    form.optional(
        "phoneNumber",
        |text| text.strip_prefix('+').is_some_and(is_number),
        "must be in E.164 form",
    );
    let is_date = |text: &str| jiff::civil::Date::strptime("%Y-%m-%d", text).is_ok();
    form.optional("birthDate", is_date, "must be a date as yyyy-MM-dd");
    if form.has("gender") {
        form.one_of("gender", &["Male", "Female", "Other"]);
    }
    if form.has("address") {
        form.texts("address.", &["city", "line1", "zipcode"]);
        form.required("address.countryCode", |code| code.len() == 2, "must be an ISO 3166 alpha-2 code");
        if form.get("address.countryCode") == "US" {
            form.texts("address.", &["stateCode"]);
        }
    }
    form.check("documents", !form.has("documents") || body["documents"].is_array(), "must be an array");
    for index in 0..body["documents"].as_array().map_or(0, Vec::len) {
        form.texts(&format!("documents.{index}."), &["document", "countryCode"]);
        form.required(
            &format!("documents.{index}.type"),
            |kind| kind == kind.to_lowercase(),
            "must be lower case",
        );
    }
    form.finish()
}

pub fn record(api: &Api, tenant: &Tenant, route: Route, id: &str, request: &Value) -> Record {
    let mut body = json!({ "id": id });
    if !api.varies(Variation::NoEchoedKey) {
        body["externalId"] = request["externalId"].clone();
    }
    for field in FIELDS {
        body[field] = request[field].clone();
    }
    body["updatedAt"] = api.stamp(clock::now()).into();
    Record::new(id, tenant.name, route, body)
}

pub fn insert(call: &Call, store: &Store, route: Route, id: &str, request: &Value) -> Reply<Record> {
    validate(request)?;
    if call.api.varies(Variation::UniqueEmail)
        && let Some(email) = request["email"].as_str()
        && store.claim(&call.key("email", email), id)?.is_some()
    {
        return Err(refusal(422, "Another person has this e-mail address"));
    }
    let person = record(&call.api, call.tenant, route, id, request);
    store.insert(&person)?;
    if call.api.varies(Variation::BackgroundUpdates) {
        let id = person.id.clone();
        call.api
            .later(call.api.job_delay(), move |api, store| reads::touch(api, store, &mut store.record(&id)?));
    }
    Ok(person)
}

/// Replaces the fields that the request has, such as those that the next compliance level needs.
pub async fn update(call: Call) -> Reply {
    let (request, store) = (call.json()?, call.api.store());
    let mut person = call.find(&store, ROUTES, call.param("id"))?;
    for field in FIELDS {
        if let Some(value) = request.get(field) {
            person.body[field] = value.clone();
        }
    }
    validate(&person.body)?;
    reads::touch(&call.api, &store, &mut person)?;
    answer(200, person.body)
}

pub async fn read(call: Call) -> Reply {
    answer(200, reads::read(&call, ROUTES)?.body)
}

pub async fn details(call: Call) -> Reply {
    let store = call.api.store();
    let person = reads::visible(&call, &store, ROUTES)?;
    // Fault: the read writes.
    if call.api.has(person.route, Kind::DetailsReadTouches) {
        reads::touch(&call.api, &store, &mut store.record(&person.id)?)?;
    }
    answer(200, person.body)
}

pub fn has_level_1(api: &Api, person: &Record) -> bool {
    LEVEL_1_FIELDS.iter().all(|field| !person.body[field].is_null())
        && (!api.varies(Variation::SlowLevel) || person.age() >= APPROVAL_DELAY)
        && !api.tallied(Kind::ReplayResetsLevel, &person.id)
}

pub async fn levels(call: Call) -> Reply {
    let store = call.api.store();
    let mut person = call.find(&store, ROUTES, call.param("id"))?;
    // Fault: the read writes.
    if call.api.has(person.route, Kind::LevelReadTouches) {
        reads::touch(&call.api, &store, &mut person)?;
    }
    let (current, next, needed) = if has_level_1(&call.api, &person) {
        ("LEVEL_1", "LEVEL_2", &LEVEL_2_FIELDS[..])
    } else {
        ("LEVEL_0", "LEVEL_1", &LEVEL_1_FIELDS[..])
    };
    let missing: Vec<_> = needed.iter().filter(|field| person.body[field].is_null()).collect();
    let body = if call.api.varies(Variation::OtherLevelShape) {
        json!({
            "currentComplianceLevel": { "level": current },
            "nextComplianceLevel": { "level": next },
            "missingFieldsForNextComplianceLevel": missing,
        })
    } else {
        json!({ "currentLevel": { "level": current }, "nextLevel": { "level": next, "requiredFields": missing } })
    };
    answer(200, body)
}
