//! A server that echoes every credential, and a search of every output for them.

use axum::Json;
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::post;
use serde_json::json;

use crate::recorder::{Received, Recorder, run_extended, run_rules};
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

/// The whole answer is compared, so it is also quoted in the failure, which a new token in each replay brings about.
#[test]
fn nor_one_that_only_the_server_knows() {
    let issue = |_: &Received| {
        let mark = uuid::Uuid::new_v4().simple();
        let answer = json!({
            "client_secret": format!("canary-a{mark}"),
            "session": { "access_token": format!("canary-b{mark}"), "cvv": 987_654_321 },
            "next": format!("https://pay.test/3ds?token=canary-c{mark}"),
            "message": format!("use canary-d{mark} or eyJhbGciOiJub25lIn0.canary.x for 4242 4242 4242 4242"),
        });
        Some(([("x-auth-token", format!("canary-d{mark}"))], Json(answer)).into_response())
    };
    let server = Server::http(Recorder::default().router_with(issue, |_| json!({})));
    let cli = run_extended(&server.url, "replay", "resources.endpoint.compare = 'answer'").var("body", "{}");
    let ran = cli.arg("--har").env("GITHUB_STEP_SUMMARY", "reports/step.md").run().exits(1);
    assert_clean(&ran);
    let report = std::fs::read_to_string(ran.path("report.json")).unwrap();
    assert!(
        report.contains("[secret:client_secret-")
            && !report.contains("987654321")
            && !report.contains("4242 ")
    );
}

#[test]
fn a_replay_that_repeats_its_secret_passes() {
    let fields = |number| json!({ "client_secret": format!("canary-{number}") });
    let server = Server::http(Recorder::default().router_with(|_| None, fields));
    let cli = run_extended(&server.url, "replay race", "resources.endpoint.compare = 'answer'");
    assert_clean(&cli.var("body", "{}").arg("--har").run().exits(0));
}

#[test]
fn nor_a_part_of_a_header() {
    let refuse =
        |_: &Received| Some((StatusCode::BAD_REQUEST, "no canary1, canary-two, canary3").into_response());
    let server = Server::http(Recorder::default().router_with(refuse, |_| json!({})));
    let headers =
        ["Authorization: Token canary1", "Cookie: a=b; c=canary-two", "X-Auth: Basic dXM6Y2FuYXJ5Mw=="];
    let cli = run_rules(&server.url, "replay").var("body", "{}");
    let cli = headers.iter().fold(cli, |cli, header| cli.arg("-H").arg(header));
    assert_clean(&cli.run().exits(3).says("no [secret:authorization_credential]"));
}

#[test]
fn nor_a_mistyped_setting() {
    for setting in
        ["headers = 'X-Key: canary'", "vars = 'token=canary'", "targets.a.headers = ['X-Key: canary']"]
    {
        assert_clean(
            &retrysafe("doctor").file("retrysafe.toml", setting).run().exits(2).says("takes a table"),
        );
    }
}
