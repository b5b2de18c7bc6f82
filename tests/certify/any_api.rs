//! Certifying the clients of other APIs, with the built-in suites and with a user's own.

use std::sync::{Arc, Mutex};

use axum::extract::State;
use axum::http::{HeaderMap, Method, Uri};
use axum::{Json, Router};
use retrysafe::model::Verdict;
use retrysafe::sandbox::{Options, Sandbox};
use serde_json::{Value, json};

use crate::certificates::{CERTIFICATE, verify, with_key};
use crate::tool::Tool;

crate::trials![
    the_suite_for_any_api_certifies_with_the_variables_of_run,
    a_key_in_the_path_is_judged,
    a_new_key_for_the_same_once_action_fails_although_the_server_refuses_it,
    a_read_by_query_or_by_post_is_recognised,
    the_proxys_errors_come_from_the_suite_and_the_clients_own_secret_is_masked,
    the_cap_holds_for_every_resource_that_pays,
    the_cap_goes_by_what_the_client_sends,
];

/// The key of each payment that a server has made.
type Keys = Arc<Mutex<Vec<String>>>;

struct Server {
    flags: String,
    keys: Keys,
    _runtime: tokio::runtime::Runtime,
}

async fn answer(
    State(keys): State<Keys>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: String,
) -> Json<Value> {
    if method == Method::GET || body.contains("lookup") {
        return Json(json!({ "status": "paid" }));
    }
    let key = headers.get("idempotency-key").map_or(uri.path(), |key| key.to_str().unwrap());
    let mut keys = keys.lock().unwrap();
    if !keys.iter().any(|known| known == key) {
        keys.push(key.to_owned());
    }
    Json(json!({ "id": format!("pay_{}", keys.iter().position(|known| known == key).unwrap()) }))
}

fn serve() -> Server {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let flags = format!(r#"--base-url http://{} --var body={{"amount":12}}"#, listener.local_addr().unwrap());
    let keys = Keys::default();
    runtime
        .spawn(axum::serve(listener, Router::new().fallback(answer).with_state(keys.clone())).into_future());
    Server { flags, keys, _runtime: runtime }
}

/// A suite of the user's for `/payments`, with these lines added.
fn own_suite(tool: &Tool, server: &Server, lines: &str) -> String {
    tool.write("own.toml", &format!("name = 'own'\nextends = 'idempotency-key'\n{lines}"));
    format!("{} --suite own.toml --var path=/payments", server.flags)
}

fn the_suite_for_any_api_certifies_with_the_variables_of_run() {
    let (tool, server) = (with_key(), serve());
    let flags = format!("{} --suite idempotency-key --var path=/payments", server.flags);
    let ran = tool.run(tool.certify_plain(&format!("{flags} --sign key"), "")).expect(0, "13 passed");
    assert_eq!(ran.report().clauses.len(), 4);
    // The client gives up in the outage that strikes its first transfer, and so never makes the second.
    assert_eq!(server.keys.lock().unwrap().len(), 25);
    let verified = verify(&tool, CERTIFICATE).expect(3, "--hold was 0.1 s");
    assert_eq!(verified.text.matches("\n  incomplete").count(), 1, "{}", verified.text);

    let ran = tool.run(tool.certify_plain(&flags, "new-key")).expect(1, "client.stable");
    assert_eq!(ran.with(Verdict::Fail).len(), 12);
}

fn a_key_in_the_path_is_judged() {
    let (tool, server) = (Tool::new(), serve());
    let flags = format!("{} --suite path-key --var path=/payments/{{key}} 502", server.flags);
    tool.run(tool.certify_plain(&flags, "")).expect(0, "1 passed");
    tool.run(tool.certify_plain(&flags, "new-key")).expect(1, "with another key");
}

fn a_new_key_for_the_same_once_action_fails_although_the_server_refuses_it() {
    let (tool, sandbox) = (Tool::new(), Sandbox::start(Options::default()).unwrap());
    let flags = format!(
        r#"--base-url {} --suite once --var key_name=Idempotency-Key --var parent_path=/wallet/payments
           --var parent_body={{"amount":100}} --var path=/wallet/payments/{{id}}/capture --var body={{}} 502"#,
        sandbox.url()
    );
    tool.run(tool.certify_plain(&flags, "")).expect(0, "1 passed");
    let ran = tool.run(tool.certify_plain(&flags, "new-key")).expect(1, "with another Idempotency-Key");
    let answers = ran.report().cases.remove(0).history.exchanges;
    assert_eq!(answers[2].status(), Some(409));
}

fn a_read_by_query_or_by_post_is_recognised() {
    let (tool, server) = (Tool::new(), serve());
    let reads = [
        ("read = '/payments?id={{ id }}'", "reads-by-query"),
        ("read = '/payments'\nread_body = { lookup = '{{ id }}' }", "reads-by-post"),
        // The client need not read by the suite's route.
        ("read = '/payments/{{ id }}'", "reads-by-query"),
        ("read = '/payments/{{ id }}'", "reads-by-post"),
    ];
    for (read, habit) in reads {
        let lines = format!("[resources.endpoint]\n{read}\n[certify.clauses]\npoll = 'it is read'");
        let flags = own_suite(&tool, &server, &lines) + " 502";
        let ran = tool.run(tool.certify_plain(&flags, habit)).expect(0, "1 passed");
        assert!(ran.report().cases[0].judgement.upheld.contains(&"client.poll".to_owned()));
        tool.run(tool.certify_plain(&flags, "")).expect(1, "never read");
    }
}

fn the_proxys_errors_come_from_the_suite_and_the_clients_own_secret_is_masked() {
    let (tool, server) = (Tool::new(), serve());
    let errors = "[certify.errors]\ndefault.body = { code = 'down' }\n429.body = '{\"code\":\"slow\"}'";
    let flags = own_suite(&tool, &server, errors) + " 429 502";
    let ran = tool.run(tool.certify_plain(&flags, "")).expect(0, "2 passed");
    let outputs: Vec<_> =
        ran.report().cases.into_iter().map(|case| case.history.conduct.unwrap().output).collect();
    assert!(outputs[0].contains("down") && outputs[1].contains("slow"), "{outputs:?}");
    assert!(!std::fs::read_to_string(tool.path("reports/report.json")).unwrap().contains("9f8e7d6c5b4a3210"));
}

fn the_cap_goes_by_what_the_client_sends() {
    for money in ["amount = '12'", "in_body = '$.amount'"] {
        let (tool, server) = (Tool::new(), serve());
        let flags = own_suite(&tool, &server, &format!("[resources.endpoint.money]\n{money}"))
            + " --max-spend 100 calm";
        tool.run(tool.certify_plain(&flags, "pays-900")).expect(3, "cap of 100");
        assert!(server.keys.lock().unwrap().is_empty());
        assert_eq!(
            tool.run(tool.certify_plain(&flags, "")).expect(0, "1 passed").report().run.spent,
            24.into()
        );
    }
}

fn the_cap_holds_for_every_resource_that_pays() {
    let (tool, server) = (Tool::new(), serve());
    let lines = "[resources.endpoint]\npath = '/orders'\n[certify]\npayment = 'endpoint'\n\
                 [resources.refund]\npath = '{{ path | safe }}'\nbody = { amount = 1 }\nmoney.in_body = '$.amount'";
    let flags = own_suite(&tool, &server, lines) + " --max-spend 20 calm";
    tool.run(tool.certify_plain(&flags, "")).expect(3, "cap of 20");
    assert_eq!(server.keys.lock().unwrap().len(), 1);
}
