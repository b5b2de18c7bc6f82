//! A correct server that is picky about bodies, and the way that a new user takes to a verdict on it.

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Request;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use retrysafe::sandbox::Sandbox;
use serde_json::{Value, json};

use crate::support::{Cli, Ran, Server, retrysafe, sandbox};

/// The answer to a create that the server refuses, from the last part of its path and its body.
type Rules = fn(&str, &Value) -> Option<Value>;

/// The sandbox behind a gateway that applies further rules.
struct Picky {
    sandbox: Sandbox,
    gateway: Server,
    /// The method, path and body of each write that passed.
    passed: Arc<Mutex<Vec<(Method, String, Value)>>>,
}

impl Picky {
    fn new(rules: Rules) -> Self {
        let (sandbox, passed) = (sandbox(&[], &[]), Arc::new(Mutex::new(Vec::new())));
        let (upstream, log) = (sandbox.url().to_owned(), passed.clone());
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let handle = async move |request: Request| -> Result<Response, StatusCode> {
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, 1 << 20).await.map_err(|_| StatusCode::BAD_REQUEST)?;
            let json: Value = serde_json::from_slice(&body).unwrap_or_default();
            let route = head.uri.path().rsplit('/').next().unwrap().to_owned();
            if let Some(error) = rules(&route, &json).filter(|_| head.method == Method::POST) {
                return Ok((StatusCode::UNPROCESSABLE_ENTITY, axum::Json(error)).into_response());
            }
            if head.method != Method::GET {
                log.lock().unwrap().push((head.method.clone(), route, json));
            }
            let request = client.request(head.method, format!("{upstream}{}", head.uri));
            // In a task of its own, so that a caller who hangs up does not stop it.
            let answer =
                tokio::spawn(request.headers(head.headers).body(body).send()).await.unwrap().unwrap();
            Ok((answer.status(), answer.headers().clone(), answer.bytes().await.unwrap()).into_response())
        };
        let gateway = Server::http(Router::new().fallback(move |request| {
            let handle = handle.clone();
            async move { handle(request).await }
        }));
        Self { sandbox, gateway, passed }
    }

    fn cli(&self, words: &str) -> Cli {
        retrysafe(words).against(&self.sandbox).env("RETRYSAFE_BASE_URL", &self.gateway.url)
    }

    fn bodies(&self, route: &str) -> Vec<Value> {
        let passed = self.passed.lock().unwrap();
        passed.iter().filter(|(_, its, _)| its == route).map(|(.., body)| body.clone()).collect()
    }

    fn count(&self, method: &Method) -> usize {
        self.passed.lock().unwrap().iter().filter(|(its, ..)| its == method).count()
    }
}

/// It pays only Colombia, from 10 USD, and wants a purpose. It names one fault at a time, and no way out of the first.
fn staging(route: &str, body: &Value) -> Option<Value> {
    match route {
        "quotes" if body["toCurrency"] != "COP" => Some(json!({ "message": "This corridor is not enabled" })),
        "quotes" if body["amount"].as_f64()? < 10.0 => {
            Some(json!({ "errors": { "amount": ["must be at least 10.00"] } }))
        }
        "transactions" if body["purpose"].is_null() => {
            Some(json!({ "detail": [{ "loc": ["body", "purpose"], "msg": "Field required" }] }))
        }
        "transactions" if body["purpose"] != "FAMILY" => {
            Some(json!({ "detail": [{ "loc": ["body", "purpose"], "msg": "Input should be 'FAMILY'" }] }))
        }
        _ => None,
    }
}

/// What a user would copy from the terminal.
fn printed_file(ran: &Ran) -> String {
    let (_, rest) = ran.text.split_once(".toml -----\n").unwrap_or_else(|| panic!("{}", ran.text));
    rest.split_once("# ----- end").unwrap().0.to_owned()
}

#[test]
fn a_new_user_has_a_verdict_in_two_runs() {
    let server = Picky::new(staging);
    let first = server.cli("doctor --create").run().exits(3).says("Then run with --suite suite.toml");
    assert_eq!(server.sandbox.payouts().len(), 1);
    assert_eq!(server.bodies("cancel").len(), 1);
    let accounts = server.bodies("gateway").len() + server.bodies("fundingAccounts").len();
    assert_eq!(server.count(&Method::DELETE), accounts);

    let second =
        server.cli("run --suite suite.toml --settle 50ms ::replay").file("suite.toml", &printed_file(&first));
    second.run().exits(0);
}

#[test]
fn each_run_prints_a_file_that_builds_on_the_last() {
    let server = Picky::new(staging);
    let run =
        || server.cli("run --exact remittances::transaction::replay --profile smoke").var("corridor", "co");
    let first = run().var("amount", "2").run().exits(3).says("Change it to 10 (--var amount)");
    let second = run().file("suite.toml", &printed_file(&first)).arg("--suite=suite.toml").run().exits(3);
    let second = second.says("as suite-2.toml").says("in place of each CHANGE_ME");
    let filled = printed_file(&second).replace("CHANGE_ME", "FAMILY");
    let third = run().file("suite.toml", &printed_file(&first)).file("suite-2.toml", &filled);
    assert!(!third.arg("--suite=suite-2.toml").run().exits(0).text.contains("refused a request body"));
}

#[test]
fn doctor_says_what_it_did_not_try() {
    let server = Picky::new(|route, _| (route == "beneficiaries").then(|| json!({ "message": "No" })));
    server.cli("doctor").run().exits(0).says("not tried bodies").says("transaction. `doctor --create`");
    assert_eq!(server.count(&Method::POST), 0);
    server
        .cli("doctor --create")
        .run()
        .exits(3)
        .says("ok quote accepted")
        .says("not tried recipient_account it needs what the server did not accept: beneficiary")
        .says("not tried transaction it needs")
        .says("[resources.beneficiary.patch] # Not fixed here: No");
}

#[test]
fn doctor_keeps_to_the_caps_and_to_given_accounts() {
    let server = Picky::new(staging);
    server.cli("doctor --create --max-spend 5").run().exits(3).says("stopped at the cap of 5");
    assert_eq!(server.sandbox.payouts(), []);

    let server = Picky::new(|_, _| None);
    server.cli("doctor --create --max-requests 3").run().exits(3).says("the cap of 3 requests");
    assert_eq!(server.sandbox.requests(), 3);
    let given = server.cli("doctor --create").vars(server.sandbox.given_accounts());
    given.run().exits(0).says("ok transaction accepted").says("a run uses the given one");
    assert_eq!((server.bodies("fundingAccounts").len(), server.count(&Method::DELETE)), (0, 1));
}

#[test]
fn doctor_pays_once_however_many_passes_it_takes() {
    let server = Picky::new(|route, body| {
        (route == "senders" && body["nationality"].is_null())
            .then(|| json!({ "nationality": ["is required"] }))
    });
    let ran = server.cli("doctor --create").vars(server.sandbox.given_accounts()).run().exits(3);
    ran.says("[resources.sender.patch] # nationality: is required");
    assert_eq!(server.sandbox.payouts().len(), 1);
}

#[test]
fn each_corridor_sends_its_own_data() {
    for (corridor, currency, phone, document, account) in [
        ("BR", "BRL", r"\+55119\d{8}", r"\d{11}", r"\d{8}"),
        ("MX", "MXN", r"\+52\d{10}", r"[A-Z][AEIOU][A-Z]{2}\d{6}[HM]DF[B-Z]{3}\d{2}", r"002180\d{12}"),
        ("CO", "COP", r"\+573\d{9}", r"\d{8,10}", r"\d{8}"),
    ] {
        let server = Picky::new(|_, _| None);
        server.cli("doctor --create").var("corridor", corridor).run().exits(0);
        let [person, bank, quote] =
            ["beneficiaries", "gateway", "quotes"].map(|it| server.bodies(it).remove(0));
        for (value, pattern) in [
            (&person["phoneNumber"], phone),
            (&person["documents"][0]["document"], document),
            (&person["address"]["countryCode"], corridor),
            (&bank["payoutMethod"]["countryCode"], corridor),
            (&bank["payoutMethod"]["accountNumber"], account),
            (&bank["asset"], currency),
            (&quote["toCurrency"], currency),
        ] {
            assert!(
                regex::Regex::new(&format!("^{pattern}$")).unwrap().is_match(value.as_str().unwrap()),
                "{value}"
            );
        }
        assert_eq!(server.sandbox.payouts().len(), 1);
    }
    retrysafe("list --var corridor=PE").run().exits(2).says("--var corridor: the suite has no data for `PE`");
}
