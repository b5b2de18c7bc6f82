//! What a client looks up before its first transfer: destinations, banks, and the schemas of its requests.

use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{Call, Reply, answer, refusal};
use super::listing::{self, Page};
use super::quotes::CORRIDORS;

pub struct Corridor {
    pub country: &'static str,
    pub country_name: &'static str,
    pub currency: &'static str,
    pub currency_name: &'static str,
    pub currency_symbol: &'static str,
    /// Hundredths of the currency for one USD.
    pub rate: i64,
    /// The type of a recipient's identity document, and the pattern of its number.
    pub document: (&'static str, &'static str),
    /// The code and name of each bank. The names are made up.
    pub banks: &'static [(&'static str, &'static str)],
}

fn corridor(country: &str) -> Reply<&'static Corridor> {
    let found = CORRIDORS.iter().find(|corridor| corridor.country.eq_ignore_ascii_case(country));
    found.ok_or_else(|| refusal(404, format!("There is no corridor to the country {country:?}")))
}

pub async fn destinations(call: Call) -> Reply {
    let corridors: &[_] = if call.param("country").eq_ignore_ascii_case("US") { &CORRIDORS } else { &[] };
    let items = corridors.iter().map(|corridor| {
        json!({
            "country": corridor.country, "countryName": corridor.country_name, "currency": corridor.currency,
            "currencyName": corridor.currency_name, "currencySymbol": corridor.currency_symbol,
        })
    });
    answer(200, listing::wrap(&call.api, json!({}), "countryDestinations", items.collect()))
}

pub async fn banks(call: Call) -> Reply {
    let corridor = corridor(call.param("country"))?;
    let page = Page::asked_for(&call)?;
    let total = corridor.banks.len() as i64;
    let items = page.indexes(total).map(|index| {
        let (code, name) = corridor.banks[index as usize];
        json!({ "code": code, "name": name, "countryIso2": corridor.country })
    });
    answer(200, page.wrap(&call.api, total, items.collect()))
}

pub async fn recipient_schema(call: Call) -> Reply {
    let corridor = corridor(call.param("country"))?;
    // The type is in upper case, as the vendor lists it, although its v2 routes take only lower case.
    let (document_type, pattern) = corridor.document;
    let document = object(json!({
        "type": one_of(&[document_type]), "document": matching(pattern),
        "countryCode": one_of(&[corridor.country]),
    }));
    let address = object(json!({
        "countryCode": one_of(&[corridor.country]), "city": text(), "line1": text(), "zipcode": text(),
    }));
    let mut recipient = object(json!({
        "firstName": text(), "lastName": text(), "address": address,
        "documents": { "type": "array", "minItems": 1, "items": document },
    }));
    recipient["properties"]["phoneNumber"] = matching(r"^\+\d{7,15}$");
    recipient["properties"]["birthDate"] = matching(r"^\d{4}-\d{2}-\d{2}$");
    schema("Recipient", corridor, recipient)
}

pub async fn account_schema(call: Call) -> Reply {
    let corridor = corridor(call.param("country"))?;
    let method = object(json!({
        "type": one_of(&["BANK_DEPOSIT"]), "countryCode": one_of(&[corridor.country]), "bankCode": text(),
        "routingNumber": { "type": "string", "minLength": 3 }, "accountNumber": text(),
        "accountType": one_of(&["CHECKING", "SAVINGS"]),
    }));
    let mut account = object(json!({ "asset": one_of(&[corridor.currency]), "payoutMethod": method }));
    account["properties"]["externalId"] = text();
    schema("Recipient account", corridor, account)
}

/// The schema of `additionalData`, in which no corridor here needs anything of its own.
pub async fn transaction_schema(call: Call) -> Reply {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Query {
        country_code: String,
    }
    let corridor = corridor(&call.query::<Query>()?.country_code)?;
    let fields = json!({ "fingerprint": text(), "visitor": text() });
    let data = object(json!({ "additionalData": { "type": "object", "properties": fields } }));
    schema("Additional transaction data", corridor, data)
}

fn schema(subject: &str, corridor: &Corridor, mut schema: Value) -> Reply {
    schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
    schema["title"] = format!("{subject} for {}", corridor.country_name).into();
    answer(200, schema)
}

/// An object that needs all of these properties.
fn object(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
    json!({ "type": "object", "required": required, "properties": properties })
}

fn text() -> Value {
    json!({ "type": "string", "minLength": 1 })
}

fn matching(pattern: &str) -> Value {
    json!({ "type": "string", "pattern": pattern })
}

fn one_of(values: &[&str]) -> Value {
    json!({ "type": "string", "enum": values })
}
