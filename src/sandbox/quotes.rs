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
use super::reference::Corridor;
use super::store::{Key, Record, Store};
use super::{Variation, reads};

pub static CORRIDORS: [Corridor; 3] = [
    Corridor {
        country: "BR",
        country_name: "Brazil",
        currency: "BRL",
        currency_name: "Brazilian real",
        currency_symbol: "R$",
        rate: 540,
        document: ("CPF", r"^\d{11}$"),
        banks: &[("001", "Banco Exemplo"), ("104", "Caixa Modelo"), ("237", "Banco de Teste")],
    },
    Corridor {
        country: "CO",
        country_name: "Colombia",
        currency: "COP",
        currency_name: "Colombian peso",
        currency_symbol: "$",
        rate: 410_000,
        document: ("CC", r"^\d{8,10}$"),
        banks: &[("1001", "Banco Ejemplo"), ("1007", "Banco de Prueba")],
    },
    Corridor {
        country: "MX",
        country_name: "Mexico",
        currency: "MXN",
        currency_name: "Mexican peso",
        currency_symbol: "$",
        rate: 1_825,
        document: ("CURP", r"^[A-Z0-9]{18}$"),
        banks: &[("002", "Banco Muestra"), ("012", "Caja de Ensayo")],
    },
];
/// Far above every limit, and far below where cents would overflow.
const LARGEST_AMOUNT: i64 = 1_000_000;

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
    let fee = fee(api);
    let source = if request["amountType"] == "GROSS" { amount - fee } else { amount };
    if source <= Decimal::ZERO {
        return Err(refusal(422, format!("The amount does not cover the fee of {fee} USD")));
    }
    let (id, now) = (new_id(), clock::now());
    let mut body = terms(api, corridor, source);
    body["id"] = id.as_str().into();
    body["agentId"] = call.tenant.agent_id.into();
    body["createdAt"] = (api.stamp(now) + "Z").into();
    let mut quote = Record::new(&id, call.tenant.name, Route::Quote, body);
    let lifetime = Micros::try_from(api.options.quote_lifetime.as_micros()).unwrap_or(Micros::MAX);
    // Fault: the lifetime is subtracted.
    let lifetime = if api.has(Route::Quote, Kind::ExpiresBeforeCreated) { -lifetime } else { lifetime };
    set_expiry(api, &mut quote, now.saturating_add(lifetime));
    Ok(quote)
}

fn fee(api: &Api) -> Decimal {
    Decimal::new(if api.varies(Variation::FeeBesideAmount) { 154 } else { 25 }, 2)
}

/// What converting `source` USD gives and costs. As at the vendor, `totalCost` is the fees alone.
pub fn terms(api: &Api, corridor: &Corridor, source: Decimal) -> Value {
    let rate = Decimal::new(corridor.rate, 2);
    json!({
        "product": "ACCOUNT", "fromAsset": "USD", "toAsset": corridor.currency,
        "effectiveRate": rate.to_string(), "sourceAmount": api.money(source, "USD"),
        "destinationAmount": api.money(source * rate, corridor.currency),
        "totalCost": api.money(fee(api), "USD"),
    })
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
