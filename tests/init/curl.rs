//! Drafts from a curl command.

use retrysafe::draft::from_curl;
use retrysafe::model::Tenant;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{load, parsed, retrysafe};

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

#[test]
fn a_put_to_a_uuid_has_its_key_in_the_path() {
    let command = "curl -XPUT localhost/payments/3f2b6c1e-8a4d-4e5f-9b7a-1c2d3e4f5a6b -d '{}'";
    let payment = &parsed(&from_curl(command, None).unwrap())["resources"]["payment"];
    assert_eq!((&payment["path"], &payment["key"]), (&json!("/payments/{key}"), &json!({ "in": "path" })));
}

#[test]
fn headers_from_a_file_and_a_vendors_media_type_are_kept() {
    let folder = TempDir::new().unwrap();
    let headers = "\u{feff}Api-Version: 3\r\nX-Api-Key: CANARY1\r\nContent-Type: application/vnd.shop.v2; charset=utf-8\r\n";
    std::fs::write(folder.path().join("headers"), headers).unwrap();
    assert_eq!(retrysafe(&folder, &["init", "--curl", "curl localhost/pay -H @headers -d {}"], "").0, 0);
    let draft: Value =
        toml::from_str(&std::fs::read_to_string(folder.path().join("suite.toml")).unwrap()).unwrap();
    let media_type = "application/vnd.shop.v2; charset=utf-8";
    assert_eq!(
        draft["headers"],
        json!({ "api-version": "3", "x-api-key": "{{ api_key }}", "content-type": media_type })
    );
}

#[test]
fn a_flag_that_is_not_kept_is_named() {
    let flags = [
        (
            "--aws-sigv4 aws:amz:us-east-1:s3 -u a:CANARY1",
            "--aws-sigv4: to sign each request, give `run` --signer",
        ),
        ("--digest -u a:CANARY1", "--digest"),
        ("-sn", "--netrc"),
        ("-K settings", "--config"),
        ("-H 'Host: shop'", "the Host header"),
    ];
    for (flag, named) in flags {
        let command = format!("curl --silent localhost/pay -d a=1 {flag}");
        let draft = from_curl(&command, None).unwrap();
        assert!(
            draft.left_out.len() == 1 && draft.text.contains(&format!("LEFT OUT: {named}")),
            "{}",
            draft.text
        );
        assert_eq!(
            parsed(&draft)["auth"],
            Value::Null,
            "the password must not go out as basic authentication"
        );
        let (_, said) = retrysafe(&TempDir::new().unwrap(), &["init", "--curl", &command], "");
        assert!(said.contains(named) && !said.contains("CANARY"), "{said}");
    }
}

#[test]
fn the_price_follows_the_body() {
    let mut draft = from_curl(r#"curl localhost/pay --json '{"amount":{"value":"12.50"}}'"#, None).unwrap();
    assert_eq!(load(&draft).resources[0].largest_price.known().to_string(), "12.50");
    draft.text = draft.text.replace("12.50", "70.25");
    assert_eq!(load(&draft).resources[0].largest_price.known().to_string(), "70.25");
}

#[test]
fn numbers_go_out_as_typed() {
    let body = r#"{"amount":12.50,"reference":12345678901234567890123,"rates":[1E3,0.10,-0,7]}"#;
    let suite = load(&from_curl(&format!("curl localhost/pay --json '{body}'"), None).unwrap());
    let payment = &suite.resources[0];
    let filled = payment.body.json(&suite.scope(Tenant::Own)).unwrap();
    assert_eq!(payment.json_text(&filled, false), body);
    assert_eq!(payment.largest_price.known(), "12.5".parse().unwrap());
}
