//! Corridors and quotes. Every quote is new, expires, and can be spent once.

use jiff::Timestamp;
use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::api::{Api, decimal, new_id};
use super::call::{Call, Reply, answer, refusal};
use super::clock::{self, Micros};
use super::faults::Route;
use super::form::Form;
use super::keyed::overlap::RACE_WINDOW;
use super::kinds::Kind;
use super::store::{Key, Record, Store};
use super::{Variation, listing, reads};

#[derive(Clone, Copy)]
pub struct Corridor {
    country: &'static str,
    pub currency: &'static str,
    /// Hundredths of the currency for one USD.
    rate: i64,
}

pub const CORRIDORS: [Corridor; 3] = [
    Corridor { country: "BR", currency: "BRL", rate: 540 },
    Corridor { country: "CO", currency: "COP", rate: 410_000 },
    Corridor { country: "MX", currency: "MXN", rate: 1_825 },
];
const FEE_CENTS: i64 = 25;
/// Far above every limit, and far below where cents would overflow.
const LARGEST_AMOUNT: i64 = 1_000_000;

pub async fn destinations(call: Call) -> Reply {
    let items =
        CORRIDORS.map(|corridor| json!({ "country": corridor.country, "currency": corridor.currency }));
    answer(200, listing::wrap(&call.api, json!({}), "countryDestinations", items.into()))
}

pub async fn create(call: &Call) -> Reply {
    let api = &call.api;
    let mut quote = price(call, &call.json()?)?;
    // Fault: an earlier quote on the same terms has a say.
    if api.faults(Route::Quote).next().is_some() {
        deduplicate(call, &api.store(), &mut quote)?;
        if api.has(Route::Quote, Kind::Coalesced) {
            clock::pause(RACE_WINDOW).await;
        }
    } else {
        api.store().insert(&quote)?;
    }
    let body = if api.varies(Variation::BareQuote) { quote.body } else { json!({ "quotes": [quote.body] }) };
    answer(api.any_2xx(200, 201), body)
}

fn price(call: &Call, request: &Value) -> Reply<Record> {
    let api = &call.api;
    let mut form = Form::new(request);
    form.texts("", &["fromCurrency", "toCurrency"]);
    form.optional("amountType", |kind| ["NET", "GROSS"].contains(&kind), "must be NET or GROSS");
    let amount = decimal(&request["amount"]).round_dp(2);
    let in_range = request["amount"].is_number() && amount > Decimal::ZERO && amount <= LARGEST_AMOUNT.into();
    form.check("amount", in_range, &format!("must be a number from 0.01 to {LARGEST_AMOUNT}"));
    form.finish()?;

    let corridor = CORRIDORS
        .iter()
        .find(|corridor| request["fromCurrency"] == "USD" && request["toCurrency"] == corridor.currency)
        .ok_or_else(|| refusal(422, "There is no corridor between these currencies"))?;
    let (fee, rate) = (Decimal::new(FEE_CENTS, 2), Decimal::new(corridor.rate, 2));
    let source = if request["amountType"] == "GROSS" { amount - fee } else { amount };
    if source <= Decimal::ZERO {
        return Err(refusal(422, format!("The amount does not cover the fee of {fee} USD")));
    }
    let (id, now) = (new_id(), clock::now());
    let body = json!({
        "id": id, "product": "REMITTANCE", "fromAsset": "USD", "toAsset": corridor.currency,
        "effectiveRate": rate.to_string(), "sourceAmount": api.money(source, "USD"),
        "destinationAmount": api.money(source * rate, corridor.currency), "fee": api.money(fee, "USD"),
        "totalCost": api.money(source + fee, "USD"), "createdAt": api.stamp(now) + "Z",
    });
    let mut quote = Record::new(&id, call.tenant.name, Route::Quote, body);
    let lifetime = Micros::try_from(api.options.quote_lifetime.as_micros()).unwrap_or(Micros::MAX);
    set_expiry(api, &mut quote, now.saturating_add(lifetime));
    Ok(quote)
}

/// Fault: stores `quote`, or replaces it, in the light of the last one on the same terms.
fn deduplicate(call: &Call, store: &Store, quote: &mut Record) -> Reply<()> {
    let terms = call.key("quote terms", quote.body["destinationAmount"].to_string());
    if let Some(last) = store.claim_on(&terms)? {
        let mut last = store.record(&last.holder)?;
        let usable = !has_expired(&last) && store.claim_on(&spending(call, &last))?.is_none();
        for kind in call.api.faults(Route::Quote) {
            if kind == Kind::Cached && usable || kind == Kind::Coalesced && last.age() < RACE_WINDOW {
                *quote = last;
                return Ok(());
            } else if kind == Kind::SharesExpiry && !has_expired(&last) {
                set_expiry(&call.api, quote, expiry(&last));
            } else if kind == Kind::ExpiresPrevious && usable {
                set_expiry(&call.api, &mut last, clock::now());
                store.update(&last)?;
            }
        }
    }
    store.release(&terms)?;
    store.claim(&terms, &quote.id)?;
    Ok(store.insert(quote)?)
}

pub async fn read(call: Call) -> Reply {
    call.require_agent()?;
    answer(200, reads::read(&call, &[Route::Quote])?.body)
}

pub fn expiry(quote: &Record) -> Micros {
    quote.text("expireAt").parse().map_or(0, Timestamp::as_microsecond)
}

pub fn set_expiry(api: &Api, quote: &mut Record, moment: Micros) {
    quote.body["expireAt"] = (api.stamp(moment) + "Z").into();
}

pub fn has_expired(quote: &Record) -> bool {
    clock::now() >= expiry(quote)
}

/// Whoever claims this key has spent the quote.
pub fn spending(call: &Call, quote: &Record) -> Key {
    call.key("spent quote", &quote.id)
}
