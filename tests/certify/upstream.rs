//! Certifying against a partner's own server: given accounts, caps, and the server's own trouble.

use retrysafe::model::Verdict;
use retrysafe::sandbox::{Options, Sandbox, Tls, Variation};
use rust_decimal::Decimal;

use crate::tool::Tool;
use crate::wire::Wire;

crate::trials![
    fixed_keys_pass_on_a_shared_server_and_payments_are_cancelled,
    given_accounts_are_used_over_tls_and_never_deactivated,
    payments_stop_at_the_cap,
    a_payment_that_cannot_be_priced_stays_back_under_a_cap_and_is_reported_without_one,
    a_halt_during_clean_up_does_not_pass,
    an_interrupted_run_cancels_its_payments,
    a_base_url_may_end_in_the_prefix,
    a_server_that_throttles_or_has_gateway_errors_is_borne,
    a_broken_server_is_not_the_clients_fault,
    wrong_credentials_and_a_closed_port_are_inconclusive,
];

pub fn flags(sandbox: &Sandbox) -> String {
    format!("--base-url {} {}", sandbox.url(), vars(sandbox.credentials()))
}

fn vars(pairs: Vec<(&str, String)>) -> String {
    pairs.iter().map(|(name, value)| format!("--var {name}={value} ")).collect()
}

fn fixed_keys_pass_on_a_shared_server_and_payments_are_cancelled() {
    let (tool, sandbox) = (Tool::new(), Sandbox::start(Options::default()).unwrap());
    let report = tool
        .run(tool.certify(&flags(&sandbox), "fixed-person-keys job-keeps-key"))
        .expect(0, "35 passed")
        .report();
    assert_eq!((sandbox.payouts().len(), report.run.spent), (70, Decimal::from(350)));
    assert_eq!(report.created.iter().filter(|it| &*it.resource == "transaction" && it.cleaned).count(), 70);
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
    let given = format!("{flags} {} 502", vars(sandbox.given_accounts()));
    let ran = tool.run(tool.certify(&given, "deletes-funding-account")).expect(0, "2 passed");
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

fn a_payment_that_cannot_be_priced_stays_back_under_a_cap_and_is_reported_without_one() {
    let (tool, sandbox) = (Tool::new(), Sandbox::start(Options::default()).unwrap());
    let credentials = sandbox.credentials().into_iter();
    let headers = credentials.map(|(name, value)| format!("x-{}: {value}\r\n", name.replace('_', "-")));
    let address = sandbox.url().trim_start_matches("http://").to_owned();
    let mut wire = Wire { address, headers: headers.collect(), ..Wire::default() };
    let asked = r#"{"fromCurrency":"USD","toCurrency":"BRL","amount":900}"#;
    let json = "Content-Type: application/json\r\n";
    let (_, quote) = wire.send("POST", "/organizations/acme/payout/quotes", json, asked).unwrap();
    let certify = |cap: &str| {
        let mut command =
            tool.certify(&format!("{} {cap} calm", flags(&sandbox)), "quote-from-elsewhere one-short");
        command.env("QUOTE_ID", quote["quotes"][0]["id"].as_str().unwrap());
        tool.run(command)
    };
    certify("--max-spend 5").expect(3, "unknown amount");
    assert!(sandbox.payouts().is_empty());
    assert_eq!((certify("").report().run.spent, sandbox.payouts().len()), (Decimal::from(900), 1));
}

fn a_halt_during_clean_up_does_not_pass() {
    let (tool, sandbox) = (Tool::new(), Sandbox::start(Options::default()).unwrap());
    let flags = format!("{} calm", flags(&sandbox));
    let all = tool.run(tool.certify(&flags, "")).expect(0, "1 passed").report().run.requests;
    let ran = tool.run(tool.certify(&format!("{flags} --max-requests {}", all - 1), ""));
    assert_eq!(ran.expect(3, "--max-requests").with(Verdict::Pass).len(), 1);
}

fn an_interrupted_run_cancels_its_payments() {
    #[cfg(unix)]
    {
        use rustix::process::{Pid, Signal, kill_process};
        let (tool, sandbox) = (Tool::new(), Sandbox::start(Options::default()).unwrap());
        let home = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let mut command = tool.certify(&flags(&sandbox), "hangs-at-the-end");
        let running = command.env("HOME_ADDRESS", home.local_addr().unwrap().to_string()).spawn().unwrap();
        let (_client, before) = (home.accept().unwrap(), sandbox.requests());
        kill_process(Pid::from_child(&running), Signal::TERM).unwrap();
        let report = tool.finished(&running.wait_with_output().unwrap()).expect(3, "interrupted").report();
        assert_eq!(
            (report.created.iter().filter(|it| it.cleaned).count(), sandbox.requests() - before),
            (2, 2)
        );
    }
}

fn a_base_url_may_end_in_the_prefix() {
    let (tool, sandbox) = (Tool::new(), Sandbox::start(Options::default()).unwrap());
    let flags = flags(&sandbox).replace(sandbox.url(), &format!("{}/organizations/acme/", sandbox.url()));
    tool.run(tool.certify(&format!("{flags} calm"), "")).expect(0, "1 passed");
    assert_eq!(sandbox.payouts().len(), 2);
}

fn a_server_that_throttles_or_has_gateway_errors_is_borne() {
    let variations = vec![Variation::Throttling, Variation::GatewayErrorsAfter, Variation::Compression];
    let (tool, sandbox) =
        (Tool::new(), Sandbox::start(Options { variations, ..Options::default() }).unwrap());
    tool.run(tool.certify(&format!("{} --no-cleanup transaction::client-50", flags(&sandbox)), ""))
        .expect(0, "4 passed");
}

fn a_broken_server_is_not_the_clients_fault() {
    let certify = |fault: &str, habits: &str| {
        let options = Options { faults: vec![fault.parse().unwrap()], ..Options::default() };
        let (tool, sandbox) = (Tool::new(), Sandbox::start(options).unwrap());
        let ran = tool.run(tool.certify(&format!("{} 502", flags(&sandbox)), habits));
        (ran.report().cases.pop().unwrap().judgement.upheld, ran)
    };
    certify("sender-replay-errors", "").1.expect(3, "the server answered the retry");
    certify("transaction-ignores-key", "new-key").1.expect(1, "client.stable");
    let (upheld, ran) = certify("transaction-ignores-key", "fresh-quote");
    ran.expect(0, "3 passed");
    assert!(upheld.contains(&"client.stable".to_owned()) && !upheld.contains(&"client.success".to_owned()));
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
    tool.run(tool.certify(&flags, "")).expect(3, "cannot connect");
}
