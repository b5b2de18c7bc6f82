//! Drafts from OpenAPI: keys, parents, actions and lists.

use retrysafe::draft::{from_curl, from_openapi};
use serde_json::{Value, json};

use crate::support::{SHOP, description, draft_of, keyed, parsed, refusal, sent};

#[test]
fn keys_parents_deletes_and_lists_are_found() {
    let draft = parsed(&from_openapi(SHOP, None).unwrap());
    let [customer, card, payment, refund] =
        ["customer", "card", "payment", "refund"].map(|name| &draft["resources"][name]);
    assert_eq!(
        [customer, payment, refund].map(|resource| &resource["key"]["in"]),
        ["body", "header", "form"]
    );
    assert_eq!((&draft["prefix"], &draft["headers"]["x-api-key"]), (&json!("/v2"), &json!("{{ api_key }}")));
    assert_eq!(customer["body"], json!({ "email": "{{ fake.email }}", "country": "NO" }));
    assert_eq!(customer["deactivate"], json!({ "path": "/customers/{{ id }}", "active": "$.isActive" }));
    assert_eq!(card["path"], "/customers/{{ customer.id }}/cards");
    assert_eq!(payment["path"], "/stores/{{ store_id }}/payments");
    assert_eq!(payment["body"], json!({ "amount": 501, "customerId": "{{ customer.id }}" }));
    assert_eq!((&payment["record"][0], &payment["id"]), (&json!("$.data"), &json!("$.paymentId")));
    assert_eq!(payment["witness"]["list"]["page"], "page");
    // A deleted card may stay, under another status; and this list does not show its next cursor.
    assert_eq!((&card["read"], &customer["witness"]), (&Value::Null, &Value::Null));
    let capture = &draft["resources"]["payment_capture"];
    assert_eq!(capture["path"], "/stores/{{ store_id }}/payments/{{ payment.id }}/capture");
    assert_eq!((&payment["single_use"], &customer["single_use"]), (&json!(true), &Value::Null));
}

#[test]
fn a_description_without_keys_asks_for_one() {
    let keyless = description("/payments", json!({}), json!({})).replace("Idempotency-Key", "X-Request-Id");
    assert!(refusal(from_openapi(&keyless, None)).contains("--key"));
    assert_eq!(
        parsed(&from_openapi(&keyless, Some("X-Op")).unwrap())["resources"]["payment"]["key"]["name"],
        "X-Op"
    );
}

#[test]
fn an_optional_external_id_is_only_a_label() {
    let keyless = |required: &[&str]| {
        let schema = json!({ "required": required, "properties": { "external_id": { "type": "string" } } });
        description("/runs", json!({ "schema": schema }), json!({})).replace("Idempotency-Key", "Accept")
    };
    assert!(from_openapi(&keyless(&[]), None).is_err());
    assert!(from_openapi(&keyless(&["external_id"]), None).unwrap().text.contains("name = \"external_id\""));
}

#[test]
fn cycles_fan_out_and_remote_references_end() {
    let to = |level: usize| json!({ "$ref": format!("#/components/schemas/s{}", level % 40) });
    let schemas = (0..40).map(|level| {
        let names = ["a", "b", "c", "d", "e", "f"];
        let properties: Value = names.iter().map(|name| (*name, to(level + 1))).collect();
        let parts = [to(level), to(level + 1), json!({ "$ref": "other.yaml#/s" })];
        (format!("s{level}"), json!({ "required": names, "properties": properties, "allOf": parts }))
    });
    let draft =
        from_openapi(&description("/trees", json!({ "schema": to(0) }), schemas.collect()), None).unwrap();
    assert!(sent(&draft)["a"]["a"].is_object() && draft.text.len() < 10_000);
    assert!(draft.text.contains("cut short") && draft.text.contains("other.yaml#/s"));
}

#[test]
fn input_past_a_limit_is_refused() {
    let levels =
        (1..30).map(|level| format!("l{level}: &l{level} [{}]\n", format!("*l{},", level - 1).repeat(9)));
    let bomb = format!("openapi: 3.0.0\nl0: &l0 x\n{}", levels.collect::<String>());
    assert!(refusal(from_openapi(&bomb, None)).contains("YAML"));
    assert!(refusal(from_openapi(&format!("a: {}", "[".repeat(100_000)), None)).contains("YAML"));
    assert!(refusal(from_openapi(&"{\"a\":".repeat(100_000), None)).contains("recursion limit"));
    for start in ["openapi: 3.0.0\na: [", "{\"a\": ["] {
        let wide = start.to_owned() + &"0,".repeat(2_000_001);
        assert!(refusal(from_openapi(&wide, None)).contains("limit of 2000000 values"));
    }
    assert!(refusal(from_openapi("swagger: '2.0'", None)).contains("convert"));
    let deep = format!("curl localhost/a -d '{}{}'", "[".repeat(100), "]".repeat(100));
    assert!(refusal(from_curl(&deep, None)).contains("limit"));
}

#[test]
fn an_action_takes_a_record_of_its_own_and_leaves_a_container_alone() {
    let update = keyed(json!({ "example": { "name": "b", "version": 7 } }));
    let draft = parsed(&draft_of(json!({
        "/customers/{id}": { "patch": update, "delete": keyed(json!({})) },
        "/customers": { "post": keyed(json!({})) },
        "/customers/{id}/cards": { "post": keyed(json!({})) },
        "/payments": { "post": keyed(json!({ "example": { "amount": 500, "currency": "EUR" } })) },
        "/payments/{id}/void": { "post": { "responses": { "409": {} } } },
        "/refunds": { "post": keyed(json!({ "example": { "payment_id": "p1", "currency": "USD" } })) },
    })));
    let resources = &draft["resources"];
    assert_eq!(resources["card"]["path"], "/customers/{{ customer.id }}/cards");
    for (name, method) in [("customer_update", "PATCH"), ("customer_delete", "DELETE")] {
        assert_eq!(resources[name]["path"], "/customers/{{ spare_customer.id }}");
        assert_eq!(resources[name]["method"], method);
    }
    let is_single_use = |name: &str| resources[name]["single_use"] == true;
    assert_eq!(["customer", "spare_customer", "payment"].map(is_single_use), [false, true, true]);
    assert_eq!(
        resources["customer_update"]["body"]["version"],
        "{{ spare_customer.answer.version | default(1) }}"
    );
    assert_eq!(resources["refund"]["body"], json!({ "payment_id": "{{ payment.id }}", "currency": "EUR" }));
    assert_eq!(resources["payment_void"]["once"], true);
}

#[test]
fn a_record_that_the_run_did_not_make_is_never_touched_unasked() {
    let with_example_id = json!([{ "in": "path", "name": "id", "example": "live_1" }]);
    let mut upload = keyed(json!({}));
    upload["requestBody"]["content"] = json!({ "multipart/form-data": {} });
    let draft = draft_of(json!({
        "/holds/{id}/capture": { "parameters": with_example_id, "post": keyed(json!({})) },
        "/holds/{id}": { "parameters": with_example_id, "delete": keyed(json!({})) },
        "/settings": { "put": keyed(json!({})) },
        "/files": { "post": upload },
    }));
    assert_eq!((draft.resources, draft.needs[0].0.as_str()), (1, "hold_id"));
    assert_eq!(parsed(&draft)["vars"]["hold_id"]["default"], Value::Null);
    for line in [
        "DELETE /holds/{id}: it would delete",
        "PUT /settings: it would change",
        "POST /files: its body is multipart",
    ] {
        assert!(draft.text.contains(&format!("# LEFT OUT: {line}")), "{}", draft.text);
    }
}

#[test]
fn a_put_that_creates_has_its_key_in_the_path() {
    let put = |pattern: &str, status: &str| {
        let id = json!({ "in": "path", "name": "id", "schema": { "pattern": pattern } });
        json!({ "put": { "parameters": [id], "responses": { status: {} } } })
    };
    let draft = parsed(&draft_of(json!({
        "/charges/{id}": put("[a-z0-9]{26,35}", "201"),
        "/notes/{id}": put(".*", "201"),
        "/labels/{id}": put(".*", "200"),
    })));
    let resources = &draft["resources"];
    assert_eq!(resources["charge"]["path"], "/charges/{key}");
    assert_eq!(resources["charge"]["key"], json!({ "in": "path", "hex": true }));
    assert_eq!(resources["note"]["key"], json!({ "in": "path" }));
    assert_eq!(resources.as_object().unwrap().len(), 2, "an update is no create");
}

#[test]
fn ids_are_found_under_other_names() {
    let object = |name: &str| json!({ "properties": { name: { "type": "string" } } });
    let answers = [
        (json!({ "pspReference": {}, "reference": {} }), Value::Null, "$.pspReference"),
        (
            json!({ "errors": { "type": "array" }, "sent_payout": object("id") }),
            json!("$.sent_payout"),
            "$.id",
        ),
        (json!({ "header": object("payout_batch_id") }), json!("$.header"), "$.payout_batch_id"),
    ];
    for (properties, record, id) in answers {
        let mut post = keyed(json!({}));
        post["responses"]["200"]["content"]["application/json"]["schema"] =
            json!({ "properties": properties });
        let payout = &parsed(&draft_of(json!({ "/payouts": { "post": post } })))["resources"]["payout"];
        assert_eq!((&payout["record"][0], &payout["id"]), (&record, &json!(id)));
    }
}

#[test]
fn a_list_is_a_witness_if_its_pages_can_be_followed() {
    let lists = [
        ("offset", json!({ "offset": "offset" })),
        ("starting_after", json!({ "cursor": "starting_after" })),
        ("cursor", json!({ "cursor": "cursor", "cursor_at": "$.meta.next_cursor" })),
    ];
    for (parameter, mut expected) in lists {
        let page = json!({ "data": { "type": "array" }, "meta": { "properties": { "next_cursor": {} } } });
        let get = json!({
            "parameters": [{ "in": "query", "name": parameter }],
            "responses": { "200": { "content": { "application/json": { "schema": { "properties": page } } } } },
        });
        let draft = parsed(&draft_of(json!({ "/notes": { "post": keyed(json!({})), "get": get } })));
        (expected["path"], expected["rows"]) = ("/notes".into(), "$.data".into());
        assert_eq!(draft["resources"]["note"]["witness"]["list"], expected);
    }
}
