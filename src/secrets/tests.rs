use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;
use crate::model::Answer;

const JWT: &str = "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl";

fn answer(secrets: &Secrets, headers: &[(&str, &str)], body: &str) -> Answer {
    let headers = headers.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect();
    let mut outcome = Outcome::Answered(Answer { status: 200, headers, body: body.to_owned() });
    secrets.mask_outcome(&mut outcome);
    outcome.answer().unwrap().clone()
}

fn masked_body(secret: &str, body: &str) -> String {
    let secrets = Secrets::default();
    secrets.add("key", secret);
    answer(&secrets, &[], body).body
}

fn masked_field(secrets: &Secrets, path: &str, value: Value) -> Value {
    let mut state = State::from([(path.into(), value)]);
    secrets.mask_state(&mut state);
    state[0].take()
}

#[test]
fn a_secret_is_masked_in_every_spelling() {
    for echo in
        ["s3/cr+t=&x", r"s3\/cr+t=&x", "s3%2Fcr%2Bt%3D%26x", "s3/cr+t=&amp;x", r"s3/cr\u002bt\u003d&x"]
    {
        assert_eq!(masked_body("s3/cr+t=&x", &format!(r#"{{"e":"{echo}"}}"#)), r#"{"e":"[secret:key]"}"#);
    }
}

#[test]
fn a_short_secret_is_masked_as_a_word_and_leaves_other_words_whole() {
    assert_eq!(masked_body("a1", "bad key a1, id 9a1f"), "bad key [secret:key], id 9a1f");
}

#[test]
fn secrets_are_found_by_name_and_by_shape() {
    for (text, masked) in [
        (
            r#"{"client_secret": "a\"b", "n": 12.50}"#,
            r#"{"client_secret": "[secret:client_secret-1]", "n": 12.50}"#,
        ),
        (r#"{"cvv":123,"pin":null}"#, r#"{"cvv":"[secret:cvv-1]","pin":null}"#),
        (r#"{"number":4242424242424242}"#, r#"{"number":"[secret:card_number-1]"}"#),
        (r#"{"e":"{\"password\":\"x\"}"}"#, r#"{"e":"{\"password\":\"[secret:password-1]\"}"}"#),
        (r#"{"Cookie":["a=bcdefg","c=defghi"]}"#, r#"{"Cookie":["[secret:cookie-1]","[secret:cookie-2]"]}"#),
        ("card%5Bcvc%5D=123&amount=5", "card%5Bcvc%5D=[secret:card_cvc-1]&amount=5"),
        (
            "https://a.test/x?access_token=abcdef&n=1",
            "https://a.test/x?access_token=[secret:access_token-1]&n=1",
        ),
        ("<a><Password>x y</Password></a>", "<a><Password>[secret:password-1]</Password></a>"),
        ("{'x-api-key': 'abc'}", "{'x-api-key': '[secret:x_api_key-1]'}"),
        ("Authorization: Bearer abc12345 is bad", "Authorization: Bearer [secret:authorization-1] is bad"),
        (&format!("{JWT} has expired."), "[secret:token-1] has expired."),
        ("use sk_live_4eC39HqLyjWD.", "use [secret:token-1]."),
        ("card 3782 822463 10005 failed", "card [secret:card_number-1] failed"),
    ] {
        let secrets = Secrets::default();
        assert_eq!(secrets.masked(text), masked);
        assert_eq!(secrets.masked(masked), masked);
    }
}

#[test]
fn ids_keys_cursors_amounts_and_prose_are_left_alone() {
    let secrets = Secrets::default();
    secrets.spare_name("ClientToken");
    secrets.mask_id(&mut "tok_12345678".to_owned());
    for text in [
        r#"{"id":"4242424242424242","amount":4242424242424242,"n":4242424242424241}"#,
        r#"{"card_token":"tok_12345678","token":"USDC","token_type":"bearer-token"}"#,
        r#"{"ClientToken":"abcdef123","idempotency_key":"abcdef123","nextPageToken":"abcdef123"}"#,
        &format!(r#"{{"cursor":"{JWT}","more":"eyJpZCI6MTIzNDU2Nzg5fQ"}}"#),
        "/payments/4242424242424242?page_token=abcdef123",
        "42424242-4242-4242-4242-424242424242",
        "cannot get a token: the server refused",
        r#"--var token="$RETRYSAFE_TOKEN""#,
    ] {
        assert_eq!(secrets.masked(text), text);
    }
}

#[test]
fn equal_secrets_stay_equal_and_different_ones_different() {
    let secrets = Secrets::default();
    let [a, b, again] = ["a", "b", "a"].map(|value| masked_field(&secrets, "$.card.password", value.into()));
    assert!(a == again && a != b && a != "a");
    secrets.add("access_token", "first-token");
    secrets.add("access_token", "second-token");
    assert_ne!(secrets.masked("first-token"), secrets.masked("second-token"));
}

#[test]
fn a_fact_does_not_change_when_part_of_it_later_proves_secret() {
    let secrets = Secrets::default();
    let before = masked_field(&secrets, "$.note", "see abc12345".into());
    answer(&secrets, &[], r#"{"password":"abc12345"}"#);
    assert_eq!(masked_field(&secrets, "$.note", "see abc12345".into()), before);
}

#[test]
fn a_given_secret_is_masked_as_a_number_too() {
    let secrets = Secrets::default();
    secrets.add("account", "90817263");
    secrets.add("short", "12");
    assert_eq!(
        masked_field(&secrets, "$", json!({ "a": 90817263, "b": 12 })),
        json!({ "a": "[secret:account]", "b": 12 })
    );
}

#[test]
fn a_found_secret_is_masked_where_it_is_repeated() {
    let headers = [("location", "/next/s3ss10n/x"), ("set-cookie", "sid=s3ss10n/x; Path=/payments")];
    let seen = answer(&Secrets::default(), &headers, r#"{"m":"abc12345 at /payments","token":"abc12345"}"#);
    assert_eq!(seen.header("location"), Some("/next/[secret:set_cookie-1]"));
    assert_eq!(seen.body, r#"{"m":"[secret:token-3] at /payments","token":"[secret:token-3]"}"#);
}

#[test]
fn the_parts_of_a_given_header_are_masked_and_its_small_numbers_are_not_sought() {
    let secrets = Secrets::default();
    secrets.add_header("Authorization", "Token hunter2");
    secrets.add_header("Proxy-Authorization", "Basic YW5hOnNlc2FtZQ==");
    secrets.add_header("Cookie", "v=12; sid=abcd; other=\"long-value\"");
    secrets.add_header("X-Version", "12");
    assert_eq!(
        secrets.masked("hunter2 sesame abcd long-value 12"),
        "[secret:authorization_credential] [secret:proxy_authorization_password] [secret:cookie_sid] [secret:cookie_other] 12"
    );
}

#[test]
fn a_later_run_restores_the_secrets_of_the_suite_and_no_others() {
    let json = r#"{"password":"a\"b c","cvv":123,"n":12.50,"k":"given/secret"}"#;
    let run = || {
        let secrets = Secrets::default();
        secrets.add("k", "given/secret");
        secrets.add_body(json);
        secrets
    };
    for body in [json, "password=a%22b+c&cvv=123&k=given%2Fsecret"] {
        let stored = run().masked(body);
        assert_eq!(stored.matches(MASK_START).count(), 3, "{stored}");
        assert_eq!(run().restore_body(&stored).unwrap(), body);
    }
    assert_eq!(run().restore_body(&run().masked(r#"{"password":"other"}"#)), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn json_stays_json_and_any_text_is_safe(
        pieces in prop::collection::vec(prop::sample::select(vec![
            "password", "token", "\"", "\\", "'", ":", "=", ">", "<", "</", "[", "]", "é", " ", ".", "123", "&",
            "[secret:", "4242424242424242", "abcd1234", JWT,
        ]), 0..12)
    ) {
        let (secrets, text) = (Secrets::default(), pieces.concat());
        secrets.masked(&text);
        let masked = secrets.masked(json!({ "password": text, "n": 1 }).to_string());
        prop_assert_eq!(&serde_json::from_str::<Value>(&masked).unwrap()["n"], 1, "{}", masked);
    }
}
