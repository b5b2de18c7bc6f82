//! `retrysafe init`: the settings file, and drafts from OpenAPI and from curl.

use std::io::Write;
use std::process::{Command, Stdio};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use retrysafe::draft::{Draft, from_curl, from_openapi};
use retrysafe::model::Tenant;
use retrysafe::suite::{Faker, Missing, Source, Suite, Vars};
use serde_json::{Value, json};
use tempfile::TempDir;

const SHOP: &str = include_str!("fixtures/shop.yaml");

/// The exit code, and all that was printed.
fn retrysafe(folder: &TempDir, arguments: &[&str], input: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_retrysafe"));
    command.args(arguments).current_dir(folder).env_clear();
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn load(draft: &Draft) -> Suite {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &draft.text).unwrap();
    let source = Source::load(file.path().to_str().unwrap());
    let suite = source.and_then(|source| source.bind(&Vars::new(), Missing::Pretend));
    suite.unwrap_or_else(|error| panic!("{error:#}\n{}", draft.text))
}

/// The body that the draft's only resource sends, its key aside.
fn sent(draft: &Draft) -> Value {
    let suite = load(draft);
    suite.resources[0].body.json(&suite.scope(Tenant::Own).with_fake(Faker::new(1.into()).largest())).unwrap()
}

fn parsed(draft: &Draft) -> Value {
    load(draft);
    toml::from_str(&draft.text).unwrap()
}

fn description(path: &str, media: Value, schemas: Value) -> String {
    let post = json!({
        "parameters": [{ "in": "header", "name": "Idempotency-Key" }],
        "requestBody": { "content": { "application/json": media } },
    });
    json!({ "openapi": "3.1.0", "paths": { path: { "post": post } }, "components": { "schemas": schemas } })
        .to_string()
}

fn refusal(drafted: anyhow::Result<Draft>) -> String {
    format!("{:#}", drafted.err().expect("a refusal"))
}

#[test]
fn the_settings_file_loads_and_is_never_overwritten_unasked() {
    let folder = TempDir::new().unwrap();
    let (code, said) = retrysafe(&folder, &["init"], "");
    assert!(code == 0 && said.contains("retrysafe doctor --target staging"), "{said}");
    for target in ["staging", "local"] {
        assert_eq!(retrysafe(&folder, &["list", "--target", target], "").0, 0);
    }
    // Every line that is offered loads too.
    let path = folder.path().join("retrysafe.toml");
    let written = std::fs::read_to_string(&path).unwrap();
    let offered = |line: &&str| {
        line.contains(" = ") && !line.contains("secrets") && !line.contains(".pem") && !line.contains(".key")
    };
    let lines = written.lines().map(|line| line.strip_prefix("# ").filter(offered).unwrap_or(line));
    let edited = lines.collect::<Vec<_>>().join("\n");
    std::fs::write(&path, &edited).unwrap();
    let (code, said) = retrysafe(&folder, &["list"], "");
    assert_eq!(code, 0, "{said}");

    assert_eq!(retrysafe(&folder, &["init"], "").0, 2);
    assert_eq!(std::fs::read_to_string(&path).unwrap(), edited);
    assert_eq!(retrysafe(&folder, &["init", "--force"], "").0, 0);
    assert_eq!(std::fs::read_to_string(&path).unwrap(), written);
}

#[test]
fn the_published_schema_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/schemas/suite.schema.json");
    let schema = format!("{:#}\n", Source::schema());
    if std::env::var_os("UPDATE_SCHEMAS").is_some() {
        std::fs::write(path, &schema).unwrap();
    }
    let published = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(published == schema, "run this test again with UPDATE_SCHEMAS=1");
}

#[test]
fn the_printed_command_lists_the_draft() {
    let folder = TempDir::new().unwrap();
    let saved = format!("\u{feff}{}", SHOP.replace('\n', "\r\n"));
    let (_, said) = retrysafe(&folder, &["init", "--openapi", "-", "--out", "my suites/shop.toml"], &saved);
    let next = shlex::split(said.lines().find(|line| line.contains("retrysafe list")).unwrap()).unwrap();
    let (code, listed) = retrysafe(&folder, &next[1..].iter().map(String::as_str).collect::<Vec<_>>(), "");
    assert!(code == 0 && listed.contains("shop::payment::race"), "{listed}");
    assert!(
        said.contains("RETRYSAFE_API_KEY") && said.contains("--base-url https://sandbox.shop.example\n"),
        "{said}"
    );
    let written = std::fs::read_to_string(folder.path().join("my suites/shop.toml")).unwrap();
    assert_eq!(written, from_openapi(SHOP, None).unwrap().text);
}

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
    // A deleted card may stay, under another status; and a list by cursor cannot be read to its end.
    assert_eq!((&card["read"], &customer["witness"]), (&Value::Null, &Value::Null));
    assert_eq!(draft["resources"].as_object().unwrap().len(), 4, "a capture is no create");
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
    assert!(refusal(from_openapi("swagger: '2.0'", None)).contains("convert"));
    let deep = format!("curl localhost/a -d '{}{}'", "[".repeat(100), "]".repeat(100));
    assert!(refusal(from_curl(&deep, None)).contains("limit"));
}

#[test]
fn no_secret_of_a_command_reaches_the_file_or_the_terminal() {
    let commands = [
        "curl -H 'Authorization: Bearer CANARY1' -H 'X-Api-Key: CANARY2' -b 'sid=CANARY3' -d a=1 localhost/pay",
        "curl -u CANARY1:CANARY2 'localhost/pay?api_key=CANARY3&x=CANARY2' -d 'card[number]=CANARY4'",
        "curl http://CANARY1:CANARY2@localhost/hooks/CANARY0123456789abcdef/pay -XPOST -x http://u:CANARY3@p",
        "curl localhost/CANARY1/pay -H 'Authorization: Token CANARY1' -H 'X-Thing: sk_live_CANARY2' -d a=1",
        r#"curl localhost/pay --json '{"note":"CANARY1","auth":{"user":"CANARY2"},"clientSecret":"CANARY1"}'"#,
        "curl localhost/pay -H 'Referer: http://a/?t=CANARY1' -H 'Authorization: Basic CANARY2' -X POST",
        "curl localhost/pay -H 'Authorization: Bearer CANARY1 -d a=1",
        "curl localhost/pay -H 'CANARY 1: x' -d '{CANARY2'",
    ];
    for (index, command) in commands.into_iter().enumerate() {
        let (code, said) =
            retrysafe(&TempDir::new().unwrap(), &["init", "--curl", "-", "--out", "-"], command);
        assert!(!said.to_uppercase().contains("CANARY"), "{said}");
        assert_eq!(code, if index < 6 { 0 } else { 2 }, "{said}");
        from_curl(command, None).iter().for_each(|draft| drop(load(draft)));
    }
}

#[test]
fn a_commands_key_is_found_wherever_it_is() {
    let commands = [
        ("-H 'X-Idempotency-Key: 1' -d '{\"externalId\":\"a\"}'", "header", "X-Idempotency-Key"),
        ("-d '{\"amount\":1,\"externalId\":\"a\"}'", "body", "externalId"),
        ("-d '{\"meta\":{\"idempotencyKey\":\"a\"}}'", "body", "meta.idempotencyKey"),
        ("-d amount=1 --data-urlencode 'idempotency_key=a b'", "body", "idempotency_key"),
        ("--url-query idempotencyKey=a -sSX PUT", "query", "idempotencyKey"),
        ("-d '{}'", "header", "Idempotency-Key"),
    ];
    for (flags, place, name) in commands {
        let draft =
            parsed(&from_curl(&format!("curl --location localhost:81/v1/payments {flags}"), None).unwrap());
        let payment = &draft["resources"]["payment"];
        assert_eq!(
            [&payment["path"], &payment["key"]["in"], &payment["key"]["name"]],
            ["/v1/payments", place, name]
        );
        assert_eq!(payment["form"] == true, flags.contains("amount=1"));
    }
}

fn awkward_text() -> impl Strategy<Value = String> {
    r#"(\{\{|\}\}|[{}"'\\\n\r\t\x00\x1b\x7f\u{2028}é.#=/%?\[ -]|x|9){0,6}"#
}

fn awkward_object() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        Just(json!(u64::MAX)),
        Just(json!(1e300)),
        Just(json!(-1.5)),
        awkward_text().prop_map(Value::from)
    ];
    let object = |inner| prop::collection::vec((awkward_text(), inner), 0..4).prop_map(Value::from_iter);
    let nested = leaf.prop_recursive(2, 12, 3, move |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from), object(inner)]
    });
    object(nested.boxed())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_draft_sends_the_body_that_it_was_given(body in awkward_object()) {
        let command = format!("curl localhost/pay --data-raw {}", shlex::try_quote(&body.to_string()).unwrap());
        prop_assert_eq!(&sent(&from_curl(&command, None).unwrap()), &body);
        let described = description("/pay", json!({ "example": body }), json!({}));
        prop_assert_eq!(&sent(&from_openapi(&described, None).unwrap()), &body);
    }

    #[test]
    fn a_draft_loads_whatever_things_are_named(names in prop::collection::vec(
        prop_oneof![awkward_text(), "(id|fake|amount|none|in|body|auth|token|customer|http:|Cards?)"], 9,
    )) {
        let mut text = serde_saphyr::from_str::<Value>(SHOP).unwrap().to_string();
        let words = ["Shop", "customers", "cards", "storeId", "X-Api-Key", "paymentId", "country", "size", "v2"];
        for (word, name) in words.iter().zip(names) {
            let quoted = Value::from(name).to_string();
            text = text.replace(word, &quoted[1..quoted.len() - 1]);
        }
        load(&from_openapi(&text, None).unwrap());
    }
}
