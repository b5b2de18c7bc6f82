//! The currency of a payer's total. No suite states it, so it is shown only where the server does.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::model::{Excess, History};

pub fn currency(history: &History, excess: &Excess) -> Option<String> {
    let path = excess.path.as_ref()?;
    let mut reads = history.exchanges.iter().filter(|exchange| exchange.request.url.ends_with(path));
    let last = reads.rfind(|read| read.succeeded())?;
    only_currency(&last.outcome.answer()?.json())
}

fn only_currency(answer: &Value) -> Option<String> {
    let (mut codes, mut has_decimals) = (BTreeSet::new(), false);
    let mut unread = vec![answer];
    while let Some(value) = unread.pop() {
        unread.extend(value.as_array().into_iter().flatten());
        let Some(members) = value.as_object() else { continue };
        unread.extend(members.values());
        if let Some(code) = members.get("currency").and_then(Value::as_str) {
            codes.insert(code.to_ascii_uppercase());
            has_decimals |= members.values().any(is_decimal);
        }
    }
    // Whole numbers may be cents, and 264 cents must not be shown as 264 USD.
    if codes.len() != 1 || !has_decimals {
        return None;
    }
    codes.pop_first().filter(|code| code.len() == 3 && code.bytes().all(|byte| byte.is_ascii_uppercase()))
}

fn is_decimal(value: &Value) -> bool {
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    text.contains('.') && text.parse::<f64>().is_ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_currency_is_shown_only_if_the_answer_leaves_no_doubt() {
        let usd = json!({ "amount": "2.64", "currency": "USD" });
        for (answer, code) in [
            (json!({ "day": { "used": usd, "limit": usd } }), Some("USD")),
            (json!([{ "total": 2.5, "currency": "brl" }]), Some("BRL")),
            (json!({ "sent": usd, "received": { "amount": "14.25", "currency": "BRL" } }), None),
            (json!({ "amount": 264, "currency": "USD" }), None),
            (json!({ "amount": "2.64", "currency": "<b>" }), None),
            (json!({ "used": "2.64" }), None),
        ] {
            assert_eq!(only_currency(&answer).as_deref(), code, "{answer}");
        }
    }
}
