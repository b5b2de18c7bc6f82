//! A server that echoes every credential, and a search of every output for them.

use axum::Json;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::routing::post;
use serde_json::json;

use crate::support::{Ran, Server, retrysafe};

fn echoing(status: StatusCode) -> Server {
    let echo = move |request: Request| async move {
        let said = format!("{} {:?}", request.uri(), request.headers());
        let id = format!("{:?}{}", request.headers().get("x-api-key"), uuid::Uuid::new_v4());
        let headers = [("set-cookie", "session=canary-cookie".to_owned()), ("x-echo", said.clone())];
        (status, headers, Json(json!({ "id": id, "firstName": said, "message": said })))
    };
    let token = async || Json(json!({ "access_token": "canary-fetched-token", "expires_in": 60 }));
    Server::http(axum::Router::new().route("/token", post(token)).fallback(echo))
}

#[track_caller]
fn assert_clean(ran: &Ran) {
    let entries = ["", "curl"].into_iter().flat_map(|folder| std::fs::read_dir(ran.path(folder))).flatten();
    let paths = entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
    let files = paths.map(|path| std::fs::read_to_string(path).unwrap());
    for output in files.chain([ran.text.clone()]) {
        // The second is how the first begins in base64, as it would inside a basic credential.
        for canary in ["canary", "Y2FuYXJ5"] {
            assert!(
                !output.contains(canary),
                "{}",
                output.lines().find(|line| line.contains(canary)).unwrap()
            );
        }
    }
}

#[test]
fn no_output_holds_a_credential() {
    for (status, code) in
        [(StatusCode::CREATED, 1), (StatusCode::BAD_REQUEST, 3), (StatusCode::UNAUTHORIZED, 3)]
    {
        let server = echoing(status);
        let cli = |words: &str| {
            let cli = retrysafe(words).at(&server.url).var("agent_api_key", "canary \"by\" flag");
            cli.arg("--header=X-Extra: canary-header").env("GITHUB_STEP_SUMMARY", "reports/step.md")
        };
        let ran = cli("run --profile smoke --har --verbose").run().exits(code).says("[secret:api_key]");
        assert!(
            ["junit.xml", "report.html", "report.har", "step.md"].iter().all(|name| ran.path(name).exists())
        );
        assert_clean(&ran);
        assert_clean(&cli("doctor").run());
        assert_clean(&cli("test --exact remittances::sender::replay").run().exits(code));
    }
}

#[test]
fn nor_one_that_is_fetched_or_encoded_at_run_time() {
    let server = echoing(StatusCode::CREATED);
    for auth in [
        "oauth2 = { token_url = '/token', client_id = 'us', client_secret = '{{ token }}' }",
        "basic = { user = '{{ token }}', password = '{{ token }}' }",
    ] {
        let cli = retrysafe(
            "run --suite s.toml --var path=/x --var body={} --var token=canary-secret --profile smoke --har --verbose",
        );
        let ran = cli.file("s.toml", &format!("extends = 'wallet'\nauth.{auth}")).at(&server.url).run();
        assert!(std::fs::read_to_string(ran.path("report.json")).unwrap().contains("[secret:"));
        assert_clean(&ran.exits(1));
    }
}
