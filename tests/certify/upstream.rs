//! Certifying against a partner's own server: given accounts, caps, and the server's own trouble.

use retrysafe::model::Verdict;
use retrysafe::sandbox::{Options, Sandbox, Tls, Variation};
use rust_decimal::Decimal;

use crate::tool::Tool;

crate::trials![
    fixed_keys_pass_on_a_shared_server_and_payments_are_cancelled,
    given_accounts_are_used_over_tls_and_never_deactivated,
    payments_stop_at_the_cap,
    a_server_that_throttles_or_has_gateway_errors_is_borne,
    a_broken_server_is_not_the_clients_fault,
    wrong_credentials_and_a_closed_port_are_inconclusive,
];

fn flags(sandbox: &Sandbox) -> String {
    format!("--base-url {} {}", sandbox.url(), vars(sandbox.credentials()))
}

fn vars(pairs: Vec<(&str, String)>) -> String {
    pairs.iter().map(|(name, value)| format!("--var {name}={value} ")).collect()
}

fn fixed_keys_pass_on_a_shared_server_and_payments_are_cancelled() {
    let (tool, sandbox) = (Tool::new(), Sandbox::start(Options::default()).unwrap());
    let report =
        tool.run(tool.certify(&flags(&sandbox), "fixed-person-keys")).expect(0, "25 passed").report();
    assert_eq!((sandbox.payouts().len(), report.run.spent), (50, Decimal::from(250)));
    assert_eq!(report.created.iter().filter(|it| &*it.resource == "transaction" && it.cleaned).count(), 50);
}

fn given_accounts_are_used_over_tls_and_never_deactivated() {
    let (tool, pair) = (Tool::new(), rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap());
    std::fs::write(tool.path("ca.pem"), pair.cert.pem()).unwrap();
    let tls = Tls {
        cert_pem: pair.cert.pem().into(),
        key_pem: pair.signing_key.serialize_pem().into(),
        client_ca_pem: None,
    };
    let sandbox =
        Sandbox::start(Options { browser_only_funding: true, tls: Some(tls), ..Options::default() }).unwrap();
    let flags = format!("{} --ca-cert ca.pem", flags(&sandbox));
    tool.run(tool.certify(&flags, "")).expect(3, "the server's answer was 422");

    // Had a DELETE gone through, no payment could have followed it.
    let given = format!("{flags} {}", vars(sandbox.given_accounts()));
    let ran = tool.run(tool.certify(&given, "deletes-funding-account")).expect(0, "17 passed");
    assert!(ran.with(Verdict::Skipped).iter().all(|scenario| scenario.starts_with("sender/")));
}

fn payments_stop_at_the_cap() {
    let (tool, sandbox) = (Tool::new(), Sandbox::start(Options::default()).unwrap());
    let ran =
        tool.run(tool.certify(&format!("{} --max-spend 27", flags(&sandbox)), "")).expect(3, "--max-spend");
    assert!(ran.with(Verdict::Fail).is_empty() && (2..=5).contains(&sandbox.payouts().len()));
    let before = sandbox.requests();
    tool.run(tool.certify(&format!("{} --max-requests 3", flags(&sandbox)), "")).expect(3, "--max-requests");
    assert_eq!(sandbox.requests() - before, 3);
}

fn a_server_that_throttles_or_has_gateway_errors_is_borne() {
    let variations = vec![Variation::Throttling, Variation::GatewayErrorsAfter, Variation::Compression];
    let (tool, sandbox) =
        (Tool::new(), Sandbox::start(Options { variations, ..Options::default() }).unwrap());
    tool.run(tool.certify(&format!("{} --no-cleanup transaction::", flags(&sandbox)), ""))
        .expect(0, "8 passed");
}

fn a_broken_server_is_not_the_clients_fault() {
    for fault in ["transaction-ignores-key", "sender-replay-errors", "transaction-wrong-replay-status"] {
        let options = Options { faults: vec![fault.parse().unwrap()], ..Options::default() };
        let (tool, sandbox) = (Tool::new(), Sandbox::start(options).unwrap());
        tool.run(tool.certify(&format!("{} 502", flags(&sandbox)), ""))
            .expect(3, "the server answered the retry");
    }
}

fn wrong_credentials_and_a_closed_port_are_inconclusive() {
    let (tool, sandbox) = (Tool::new(), Sandbox::start(Options::default()).unwrap());
    let flags = flags(&sandbox);
    tool.run(tool.certify(&format!("{flags} --var api_key=not-the-key"), ""))
        .expect(3, "refused the credentials");

    // Bound but not listening, so that no other test can take the port.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let flags = flags.replace(sandbox.url(), &format!("http://{}", closed.local_addr().unwrap()));
    tool.run(tool.certify(&format!("{flags} --timeout 5s"), "")).expect(3, "cannot connect");
}
