use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::*;
use crate::model::{Answer, Outcome, Request};
use crate::suite::{Missing, Source};

fn suite(name: &str, vars: &[(&str, &str)]) -> Suite {
    let vars = vars.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect();
    Source::load(name).unwrap().bind(&vars, Missing::Pretend).unwrap()
}

fn refusal(body: &str) -> Exchange {
    let answer = Answer { status: 422, body: body.to_owned(), ..Answer::default() };
    Exchange::new(Purpose::Witness, Request::default(), Outcome::Answered(answer))
}

fn fixes_for(suite: &Suite, resource: &str, answer: &str) -> Fixes {
    let mut fixes = Fixes::default();
    fixes.learn(suite, &suite.resources[resource], &refusal(answer));
    fixes
}

/// The lines that set something, once the whole file has been shown to load.
fn lines(suite: &Suite, resource: &str, answer: &str) -> String {
    let text = fixes_for(suite, resource, answer).to_toml(suite);
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("suite.toml");
    std::fs::write(&path, &text).unwrap();
    let source = Source::load(path.to_str().unwrap()).unwrap_or_else(|error| panic!("{error}\n{text}"));
    if !text.contains(&format!("amount.default = \"{PLACEHOLDER}\"")) {
        source.bind(&suite.given_vars, Missing::Pretend).unwrap_or_else(|error| panic!("{error}\n{text}"));
    }
    let is_setting = |line: &&str| !line.is_empty() && !line.starts_with(['#', '[']);
    text.lines().skip(1).filter(is_setting).collect::<Vec<_>>().join("; ")
}

#[test]
fn a_missing_field_is_found_in_each_common_shape() {
    let suite = suite("remittances", &[]);
    for answer in [
        r#"{"message":"Validation failed","errors":[{"fieldName":"purpose","error":"is required"}]}"#,
        r#"{"message":"The given data was invalid.","errors":{"purpose":["The purpose field is required."]}}"#,
        r#"{"errors":{"purpose":"can't be blank"}}"#,
        r#"{"purpose":["This field is required."]}"#,
        r#"{"purpose":"must not be null"}"#,
        r#"{"type":"https://a.test","title":"One or more validation errors occurred.","status":400,"errors":{"Purpose":["The Purpose field is required."]},"traceId":"00-1"}"#,
        r#"{"detail":[{"type":"missing","loc":["body","purpose"],"msg":"Field required","input":{"a":"b"}}]}"#,
        r#"{"timestamp":"t","status":400,"error":"Bad Request","errors":[{"codes":["NotNull"],"field":"purpose","defaultMessage":"must not be null"}],"path":"/fx/transactions"}"#,
        r#"{"errors":[{"source":{"pointer":"/data/attributes/purpose"},"title":"Invalid","detail":"is missing"}]}"#,
        r##"{"title":"Invalid","errors":[{"pointer":"#/purpose","detail":"is missing"}]}"##,
        r#"{"title":"Invalid","invalid-params":[{"name":"purpose","reason":"is missing"}]}"#,
        r#"[{"instancePath":"","keyword":"required","params":{"missingProperty":"purpose"},"message":"must have required property 'purpose'"}]"#,
        r#"{"error":{"name":"ZodError","issues":[{"code":"invalid_type","path":["purpose"],"message":"Required"}]}}"#,
        r#"{"errors":[{"type":"field","msg":"Invalid value","path":"purpose","location":"body"}]}"#,
        r#"{"error":{"code":"parameter_missing","message":"Missing required param: purpose.","param":"purpose"}}"#,
        r#"{"error":{"message":"Invalid","details":[{"@type":"t/BadRequest","fieldViolations":[{"field":"purpose","description":"needed"}]}]}}"#,
        r#"{"statusCode":400,"message":["purpose should not be empty"],"error":"Bad Request"}"#,
        r#"{"violations":[{"propertyPath":"purpose","title":"This value should not be blank."}]}"#,
        r#"{"error":"Key: 'Request.Purpose' Error:Field validation for 'Purpose' failed on the 'required' tag"}"#,
        r#"{"message":"'purpose' is a required property"}"#,
        r#"{"message":"Missing required field: purpose."}"#,
        r#"{"code":"VALIDATION_ERROR","message":"purpose is required"}"#,
        r#"{"error":"validation_error","missing":["purpose"]}"#,
        r#"{"mensaje":"El campo purpose es obligatorio"}"#,
        r#"{"mensagem":"O campo 'purpose' é obrigatório"}"#,
        "\u{feff}purpose is required\r\n",
    ] {
        assert_eq!(lines(&suite, "transaction", answer), r#"purpose = "CHANGE_ME""#, "{answer}");
    }
}

#[test]
fn the_words_of_a_refusal_choose_the_line() {
    let suite = suite("remittances", &[]);
    for (resource, answer, expected) in [
        (
            "transaction",
            r#"{"message":"purpose must be one of the following values: GIFT, RENT"}"#,
            r#"purpose = "GIFT""#,
        ),
        (
            "transaction",
            r#"{"detail":[{"loc":["body","purpose"],"msg":"Input should be 'GIFT' or 'RENT'"}]}"#,
            r#"purpose = "GIFT""#,
        ),
        (
            "transaction",
            r#"{"errors":{"additionalData.purpose":["is required"]}}"#,
            r#"additionalData.purpose = "CHANGE_ME""#,
        ),
        (
            "transaction",
            r#"{"message":"additionalData.purpose is required"}"#,
            r#"additionalData.purpose = "CHANGE_ME""#,
        ),
        (
            "transaction",
            r#"{"errors":{"description":["is required"],"type":["is required"]}}"#,
            r#"description = "CHANGE_ME"; type = "CHANGE_ME""#,
        ),
        ("transaction", "Missing required fields: a, b", r#"a = "CHANGE_ME"; b = "CHANGE_ME""#),
        (
            "transaction",
            r#"{"message":["property deviceData should not exist"]}"#,
            r#"deviceData = "{{ omit }}""#,
        ),
        (
            "transaction",
            r#"{"message":"The minimum transfer amount is 25.00 USD"}"#,
            r#"amount.default = "25""#,
        ),
        (
            "beneficiary",
            r#"{"birth_date":["This field is required."]}"#,
            r#"birth_date = "{{ fake.birth_date }}""#,
        ),
        ("sender", r#"{"address":{"line2":["This field is required."]}}"#, r#"address.line2 = "CHANGE_ME""#),
        ("sender", r#"{"message":"Invalid zipcode"}"#, r#"address.zipcode = "CHANGE_ME""#),
        (
            "beneficiary",
            r#"{"errors":[{"field":"documents[0].type","message":"must be CPF"}]}"#,
            r#"documents = [{ type = "CPF", document = "{{ fake.cpf }}", countryCode = "BR" }]"#,
        ),
        (
            "quote",
            r#"{"errors":{"amount":["1.32 is below the minimum of 10.50"]}}"#,
            r#"amount.default = "10.5""#,
        ),
        ("quote", r#"{"message":"amount must be between 10 and 2,999"}"#, r#"amount.default = "10""#),
        ("quote", r#"{"code":"AMOUNT_TOO_LOW","minimum":20}"#, r#"amount.default = "20""#),
        ("quote", r#"{"mensagem":"O valor mínimo é 10,50"}"#, r#"amount.default = "10.5""#),
        ("quote", r#"{"message":"Amount too small"}"#, r#"amount.default = "CHANGE_ME""#),
        ("quote", r#"{"errors":{"toCurrency":["must be one of COP"]}}"#, r#"corridor.default = "CO""#),
        ("quote", r#"{"message":"Corridor USD-BRL is not enabled"}"#, r#"corridor.default = "MX""#),
        ("beneficiary", r#"{"errors":{"address.countryCode":["only CO"]}}"#, r#"corridor.default = "CO""#),
        (
            "beneficiary",
            r#"{"errors":{"documents[0].type":["must be one of cc"]}}"#,
            r#"corridor.default = "CO""#,
        ),
        (
            "recipient_account",
            r#"{"message":"accountNumber is not a valid CLABE"}"#,
            r#"corridor.default = "MX""#,
        ),
        (
            "recipient_account",
            r#"{"message":"bankCode must be one of 002, 237"}"#,
            r#"payoutMethod.bankCode = "002""#,
        ),
        ("sender", r#"{"message":"Unsupported country"}"#, ""),
        // No patch can fix these.
        ("transaction", r#"{"errors":{"quoteId":["has expired"],"externalId":["is too long"]}}"#, ""),
        ("transaction", r#"{"detail":[{"loc":["header","x-channel"],"msg":"Field required"}]}"#, ""),
        ("transaction", r#"{"message":"The X-Channel header is required"}"#, ""),
        ("transaction", r#"{"error":"Bad Request","status":400}"#, ""),
        ("transaction", "<html>purpose is required</html>", ""),
    ] {
        assert_eq!(lines(&suite, resource, answer), expected, "{answer}");
    }
}

#[test]
fn nothing_that_could_raise_a_payment_is_tried_unasked() {
    let suite = suite(
        "idempotency-key",
        &[("path", "/p"), ("body", r#"{"amount":1.50,"unit":"cent"}"#), ("amount", "1.50")],
    );
    let answer = r#"{"errors":{"amount":["at least 500"],"unit":["one of dollar"],"count":["one of 9"],"memo":["is required"]}}"#;
    let all = r#"amount = 500; unit = "dollar"; count = "9"; memo = "CHANGE_ME""#;
    assert_eq!(lines(&suite, "endpoint", answer), all);
    let tried = fixes_for(&suite, "endpoint", answer).to_try().layer;
    assert_eq!(tried["resources"]["endpoint"]["patch"], json!({ "memo": PLACEHOLDER }));
}

#[test]
fn a_list_that_may_hold_a_secret_is_not_copied() {
    let suite =
        suite("idempotency-key", &[("path", "/p"), ("body", r#"{"cards":[{"password":"hunter22"}]}"#)]);
    let mut exchange = refusal(r#"{"errors":{"cards.0.name":["is required"]}}"#);
    exchange.request.body = r#"{"cards":[{"password":"[secret:password]"}]}"#.to_owned();
    let mut fixes = Fixes::default();
    fixes.learn(&suite, &suite.resources["endpoint"], &exchange);
    let text = fixes.to_toml(&suite);
    assert!(text.contains("is required") && !text.contains("hunter22"), "{text}");
}

#[test]
fn whatever_the_server_says_the_file_loads_and_only_patches_the_body() {
    let suite = suite("remittances", &[]);
    let piece = prop_oneof![
        "\\PC{0,6}",
        "[\\x00-\\x1f\\x7f\u{85}\u{2028}\u{202e}\"'\\\\#=.\\[\\]{}]{0,4}",
        "one of |is required|address|documents|\\.0\\.|\\{\\{ api_key \\}\\}|\n\\[headers\\]\nx = 1|unknown field ",
    ];
    let text = || prop::collection::vec(piece.clone(), 0..4).prop_map(|pieces| pieces.concat());
    let config =
        Config { cases: 96, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() };
    proptest!(config, |(errors in prop::collection::vec((text(), text()), 1..5), as_sentence: bool)| {
        let by_field: Value = errors.iter().cloned().collect();
        let answer = if as_sentence { format!("{}{}", errors[0].0, errors[0].1) } else { json!({ "errors": by_field }).to_string() };
        prop_assert!(!lines(&suite, "beneficiary", &answer).contains("{{ api_key"));
        let text = fixes_for(&suite, "beneficiary", &answer).to_toml(&suite);
        prop_assert!(!text.contains(|letter: char| letter != '\n' && letter.is_control()));
        let file: toml::Table = text.parse().unwrap();
        prop_assert!(file.keys().all(|key| ["extends", "vars", "resources"].contains(&key.as_str())));
    });
}
