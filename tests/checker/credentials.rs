//! Token logins and signed requests.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axum::Json;
use axum::http::{Method, StatusCode};
use axum::response::IntoResponse;
use serde_json::{Value, json};

use crate::recorder::{Received, Recorder, run_extended, run_rules};
use crate::support::{Server, retrysafe};

const CLEANUP: &str = "resources.endpoint.cleanup.path = '/payments/{{ id }}'";

/// Hands out numbered tokens at `/token`, and answers `refusal` to the first.
fn with_login(recorder: &Recorder, refusal: StatusCode) -> Server {
    let issued = Arc::new(AtomicUsize::new(0));
    let intercept = move |request: &Received| {
        if request.uri.path() == "/token" {
            let token = format!("issued-{}", issued.fetch_add(1, Relaxed));
            return Some(Json(json!({ "accessToken": token, "expiresIn": 3600 })).into_response());
        }
        let is_refused = ["", "Bearer issued-0"].contains(&request.header("authorization"));
        is_refused.then(|| (refusal, Json(json!({ "error": "expired" }))).into_response())
    };
    Server::http(recorder.router_with(intercept, |_| json!({})))
}

fn logins(auth: &str, refusal: StatusCode) -> Vec<Received> {
    let recorder = Recorder::default();
    let server = with_login(&recorder, refusal);
    let suite = format!("[auth.oauth2]\ntoken_url = '/token'\n{auth}");
    run_extended(&server.url, "replay", &suite).var("body", "{}").var("token", "s3cret \"x\"").run().exits(0);
    recorder.received().into_iter().filter(|request| request.uri.path() == "/token").collect()
}

#[test]
fn a_login_takes_further_parameters() {
    let auth = "client_id = 'us'\nclient_secret = '{{ token }}'\ncredentials_in_body = true\nparams.audience = 'a/b'";
    assert_eq!(
        logins(auth, StatusCode::UNAUTHORIZED)[0].body,
        "grant_type=client_credentials&client_id=us&client_secret=s3cret+%22x%22&audience=a%2Fb"
    );
}

#[test]
fn a_json_login_is_repeated_once_its_token_is_refused() {
    for refusal in [StatusCode::UNAUTHORIZED, StatusCode::FORBIDDEN] {
        let logins = logins("body = { clientId = 'us', secretId = '{{ token }}' }", refusal);
        assert_eq!(logins.len(), 2);
        assert_eq!(logins[1].header("content-type"), "application/json");
        assert_eq!(logins[1].body, r#"{"clientId":"us","secretId":"s3cret \"x\""}"#);
    }
}

#[test]
fn a_token_that_lapses_at_any_request_is_no_breach() {
    let jobs = ["replay", "race", "lost"].into_iter().flat_map(|rule| (1..5).map(move |uses| (rule, uses)));
    let alarms = crate::support::side_by_side(jobs.collect(), |(rule, uses)| {
        let (recorder, seen) = (Recorder::default(), Arc::new(AtomicUsize::new(0)));
        let gateway = move |request: &Received| {
            let has_lapsed = seen.load(Relaxed) >= uses;
            if request.uri.path() == "/login" {
                let token = if has_lapsed { "second-token" } else { "first-token" };
                return Some(Json(json!({ "accessToken": token })).into_response());
            }
            seen.fetch_add(1, Relaxed);
            let is_refused = has_lapsed && request.header("authorization").ends_with("first-token");
            is_refused.then(|| StatusCode::FORBIDDEN.into_response())
        };
        let server = Server::http(recorder.router_with(gateway, |_| json!({})));
        let login = "auth.oauth2 = { token_url = '/login', body = { clientId = 'a' } }";
        let ran = run_extended(&server.url, rule, login).var("body", "{}").run();
        (ran.code != 0).then(|| format!("{rule}, after {uses}: {}", ran.text))
    });
    assert!(alarms.is_empty(), "{}", alarms.concat());
}

#[test]
fn a_halted_run_cleans_up_with_the_token_that_it_has() {
    let (recorder, creates) = (Recorder::default(), Arc::new(AtomicUsize::new(0)));
    let intercept = move |request: &Received| match request.uri.path() {
        "/token" => Some(Json(json!({ "access_token": "the-token" })).into_response()),
        "/payments" if creates.fetch_add(1, Relaxed) > 0 => {
            Some((StatusCode::TOO_MANY_REQUESTS, [("retry-after", "86400")]).into_response())
        }
        _ => None,
    };
    let server = Server::http(recorder.router_with(intercept, |_| json!({})));
    let suite = format!("{CLEANUP}\nauth.oauth2 = {{ token_url = '/token', client_id = 'us' }}");
    run_extended(&server.url, "replay", &suite).var("body", "{}").run().exits(3);
    let last = recorder.received().pop().unwrap();
    assert_eq!((&last.method, last.header("authorization")), (&Method::DELETE, "Bearer the-token"));
}

#[cfg(unix)]
#[test]
fn the_signer_sees_every_request_once_and_its_headers_are_masked() {
    let recorder = Recorder::default();
    let server = Server::http(recorder.router());
    // Each call keeps its input under its process id, which is also the signature.
    let signer = r#"cat > "in-$$"; printf '{"headers":{"X-Proof":"canary-%s"}}' $$"#;
    let cli = run_extended(&server.url, "replay race lost", CLEANUP).var("body", r#"{"a":"é"}"#);
    let ran = cli.arg("--signer").arg(signer).arg("--har").run().exits(0);

    let received = recorder.received();
    assert!(received.iter().any(|request| request.method == Method::DELETE));
    for request in received {
        let input = ran.folder.path().join(request.header("x-proof").replace("canary", "in"));
        let signed: Value = serde_json::from_slice(&std::fs::read(&input).unwrap()).unwrap();
        std::fs::remove_file(input).unwrap();
        assert_eq!(signed["method"], request.method.as_str());
        assert_eq!(signed["url"], format!("{}{}", server.url, request.uri));
        assert_eq!(signed["body"], request.body);
        assert_eq!(
            signed["headers"]["idempotency-key"].as_str().unwrap_or(""),
            request.header("idempotency-key")
        );
        assert_eq!(signed["headers"]["x-proof"], Value::Null);
    }
    let har = std::fs::read_to_string(ran.path("report.har")).unwrap();
    assert!(har.contains("[secret:x_proof-") && !har.contains("canary-"));
}

#[cfg(unix)]
#[test]
fn a_signer_in_the_settings_can_replace_the_body() {
    let recorder = Recorder::default();
    let server = Server::http(recorder.router());
    let settings = r#"signer = """echo '{"headers": {}, "body": "signed"}'""""#;
    run_rules(&server.url, "race").var("body", "{}").file("retrysafe.toml", settings).run().exits(0);
    assert!(recorder.received().iter().all(|request| request.body == "signed"));
}

#[cfg(unix)]
#[test]
fn nothing_is_sent_when_the_signer_fails() {
    let recorder = Recorder::default();
    let server = Server::http(recorder.router());
    for (signer, said) in [
        ("echo no key here >&2; exit 1", "--signer ended with exit status: 1: no key here"),
        ("echo abc", "--signer must print JSON"),
        (r#"printf %s '{"headers":{"a":"b\r\nc: d"}}'"#, "a control character"),
    ] {
        let cli = run_rules(&server.url, "replay race").var("body", "{}");
        cli.arg("--signer").arg(signer).run().exits(3).says(said);
    }
    assert!(recorder.received().is_empty());
}

#[test]
fn a_suite_cannot_name_a_signer() {
    let cli = retrysafe("list --suite mine.toml").file("mine.toml", "extends = 'wallet'\nsigner = 'true'");
    cli.run().exits(2).says("unknown key `signer`");
}
