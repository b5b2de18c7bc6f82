//! The bodies of drafts from OpenAPI: examples, variants and amounts.

use retrysafe::draft::{Draft, from_openapi};
use serde_json::{Value, json};

use crate::support::{description, load, parsed, sent};

fn payment(media: Value, schemas: Value) -> Draft {
    from_openapi(&description("/payments", media, schemas), None).unwrap()
}

#[test]
fn a_variant_has_its_discriminator_and_only_its_own_fields() {
    let to = |name: &str| format!("#/components/schemas/{name}");
    let variant = |field: &str| json!({ "required": ["kind", field], "properties": { "kind": {}, field: { "example": "1" } } });
    let schemas = json!({ "Bank": variant("iban"), "Wallet": variant("alias") });
    let drafted = |mapping: Value| {
        let choices = json!([{ "$ref": to("Bank") }, { "$ref": to("Wallet") }]);
        let schema =
            json!({ "oneOf": choices, "discriminator": { "propertyName": "kind", "mapping": mapping } });
        sent(&payment(json!({ "schema": schema }), schemas.clone()))
    };
    assert_eq!(drafted(json!({ "w": to("Wallet"), "b": to("Bank") })), json!({ "kind": "b", "iban": "1" }));
    assert_eq!(drafted(json!({})), json!({ "kind": "Bank", "iban": "1" }));
}

#[test]
fn an_example_goes_out_as_it_is() {
    let variant = |kind: &str, field: &str, text: &str| json!({ "required": [field], "properties": { "kind": { "const": kind }, "code": { "description": text } } });
    let method =
        json!({ "oneOf": [variant("bank", "iban", "Must be unique."), variant("cash", "till", "")] });
    let schema = json!({
        "required": ["unshown"],
        "properties": { "method": method, "plan": { "description": "The unique name of a plan." } },
    });
    let example = json!({
        "method": { "kind": "cash", "code": "A1" },
        "plan": "gold",
        "items": [{ "id": "#tea" }, { "id": "mug", "item_id": "#tea" }],
        "note": "n".repeat(900),
        "a": { "b": { "c": { "d": { "e": { "f": { "g": { "h": { "i": vec![1; 200] } } } } } } } },
    });
    let draft = payment(json!({ "schema": schema, "example": example }), json!({}));
    assert_eq!(sent(&draft), example);
    assert!(draft.text.contains("the schema requires: unshown"));
}

#[test]
fn amounts_are_lowered_and_still_add_up() {
    let integer = json!({ "type": "integer" });
    let lines = |first: &str, second: &str| json!([{ "price": first, "quantity": 2 }, { "price": second }]);
    // The schema of `amount`, the example, what is sent, and what that pays.
    let rows = [
        (integer.clone(), json!({ "amount": 2500 }), json!({ "amount": 100 }), "100"),
        (integer.clone(), json!({ "amount": 12 }), json!({ "amount": 12 }), "12"),
        (json!({ "type": "number" }), json!({ "amount": 2500 }), json!({ "amount": 1 }), "1"),
        (json!({ "type": "string" }), json!({ "amount": "99.90" }), json!({ "amount": "1.00" }), "1"),
        (
            json!({ "minimum": 250, "multipleOf": 100 }),
            json!({ "amount": 900 }),
            json!({ "amount": 300 }),
            "300",
        ),
        (json!({ "exclusiveMinimum": 5 }), json!({ "amount": 20.5 }), json!({ "amount": 5.1 }), "5.1"),
        (json!({ "enum": [500, 900] }), json!({ "amount": 900 }), json!({ "amount": 900 }), "900"),
        (
            json!({}),
            json!({ "amount": "27.31", "lines": lines("10.00", "7.31") }),
            json!({ "amount": "3.00", "lines": lines("1.00", "1.00") }),
            "3",
        ),
        (
            integer,
            json!({ "amount": 12000, "net_amount": 10000, "tax_amount": 2000 }),
            json!({ "amount": 102, "net_amount": 85, "tax_amount": 17 }),
            "102",
        ),
        (
            json!({}),
            json!({ "items": [{ "value": "9.87", "currency": "USD" }, { "value": "112.34", "currency": "USD" }] }),
            json!({ "items": [{ "value": "1.00", "currency": "USD" }, { "value": "1.00", "currency": "USD" }] }),
            "2",
        ),
    ];
    for (amount, example, lowered, paid) in rows {
        let schema = json!({ "properties": { "amount": amount, "items": {} } });
        let draft = payment(json!({ "schema": schema, "example": example }), json!({}));
        assert_eq!(sent(&draft), lowered);
        assert_eq!(load(&draft).resources[0].largest_price.known(), paid.parse().unwrap(), "{lowered}");
    }
}

#[test]
fn a_payment_without_a_plain_amount_is_of_unknown_amount() {
    for example in [json!({ "quote": "q" }), json!({ "lines": [{ "price": 5, "quantity": 3 }] })] {
        let draft = parsed(&payment(json!({ "example": example }), json!({})));
        assert_eq!(draft["resources"]["payment"]["money"], json!({ "amount": "" }));
    }
    let note =
        from_openapi(&description("/notes", json!({ "example": { "total_count": 3 } }), json!({})), None);
    assert_eq!(parsed(&note.unwrap())["resources"]["note"]["money"], Value::Null);
}
