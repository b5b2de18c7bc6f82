//! Taps and the provider: what they count, and what is refused.

use std::net::SocketAddr;
use std::time::Instant;

use retrysafe::backend::{Backend, Counting, Dependency, Setup};
use retrysafe::demo_backend::free_port;
use retrysafe::model::{Kind, Request};
use retrysafe::sandbox::{Options, Sandbox, Tls};
use retrysafe::transport::{Connection, Transport};

use crate::rig::Rig;
use crate::support::retrysafe;

#[test]
fn a_tap_that_sees_no_traffic_is_reported_and_tests_nothing() {
    let rig = Rig::new();
    let direct = format!(
        "export STORE_URL={} PAYOUTS_URL=http://{}; ",
        rig.dependencies.store, rig.dependencies.provider
    );
    let ran = rig.bare("::crash").arg("--start").arg(direct + &rig.command("sound")).arg(rig.tap()).run();
    assert_eq!(ran.code, 3, "{}", ran.text);
    assert!(
        ran.report().run.untested.iter().any(|line| line.starts_with("STORE_URL saw no traffic")),
        "{}",
        ran.text
    );
}

#[test]
fn a_tap_that_sees_no_traffic_is_no_pass_beside_one_that_does() {
    let ran = Rig::new().checking("sound", "--tap MISTYPED=localhost:1 --trial crash:4 ::crash").run();
    ran.exits(3).says("MISTYPED saw no traffic");
}

#[test]
fn the_providers_calls_are_evidence_for_the_other_rules_too() {
    // Under these settings the provider has no keys, so each call is a payout, and a plain replay makes none.
    let settings = "[backend.providers.PAYOUTS_URL]\nkey = 'none'\nroutes = ['POST /payouts']";
    let rig = Rig::new();
    let ran = rig
        .checking("sound", "--settle 100ms --exact idempotency-key::endpoint::replay")
        .file("retrysafe.toml", settings)
        .run();
    assert_eq!(ran.code, 0, "{}", ran.text);
    assert!(ran.report().cases[0].judgement.upheld.contains(&"key.one-record".to_owned()), "{}", ran.text);

    let ran = rig.checking("sound", "::crash").file("retrysafe.toml", settings).run();
    assert_eq!(ran.report().cases[0].judgement.breaches[0].kind, Kind::SecondPayout, "{}", ran.text);
}

#[test]
fn a_replay_that_pays_again_behind_the_same_answer_is_caught_by_the_provider_alone() {
    let rig = Rig::new();
    let ran =
        rig.checking("pays-on-replay", "--settle 100ms --exact idempotency-key::endpoint::replay").run();
    assert_eq!(ran.code, 1, "{}", ran.text);
    assert_eq!(ran.report().cases[0].judgement.breaches[0].kind, Kind::SecondPayout);
    assert!(rig.most_payouts() > 1);
}

#[test]
fn bad_flags_and_settings_are_refused_before_anything_is_started() {
    for (flags, settings, expected) in [
        ("--tap postgres://app:hunter2@localhost/app?a=b", "", "--tap takes NAME=URL"),
        ("--tap DB=localhost", "", "give a host and a port"),
        ("--provider PAY=ftp://localhost:21", "", "starts with http://"),
        ("--tap DB=localhost:1 --provider DB=http://localhost:2", "", "DB is given twice"),
        ("--trial crash", "", "a fault and a step"),
        ("", "[backend]\nrecovry = '1s'", "did you mean `recovery`"),
        ("", "[backend.providers.PAY]\nurl = 'http://localhost:1'\nkey = 'cookie'", "`key` is one of"),
        ("", "[backend.taps.DB]\nlisten = '127.0.0.1:1'", "give its `url`"),
    ] {
        let cli = Rig::new().bare(flags).arg("--start").arg("touch started").file("retrysafe.toml", settings);
        let ran = cli.run();
        assert!(
            ran.code == 2 && ran.text.contains(expected) && !ran.text.contains("hunter2"),
            "{}",
            ran.text
        );
        assert!(!ran.folder.path().join("started").exists());
    }
    let ran = retrysafe("list --tap DB=localhost:5432").run();
    assert!(ran.code == 2 && ran.text.contains("add --start"), "{}", ran.text);
}

#[tokio::test]
async fn a_provider_behind_tls_is_reached_through_plain_http_and_only_if_it_is_trusted() {
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let cert_pem = identity.cert.pem();
    let tls = Tls {
        cert_pem: cert_pem.clone().into(),
        key_pem: identity.signing_key.serialize_pem().into(),
        client_ca_pem: None,
    };
    let upstream = Sandbox::start(Options { tls: Some(tls), ..Options::default() }).unwrap();
    for (ca_pem, is_reached) in [(Some(cert_pem), true), (None, false)] {
        let address = SocketAddr::from(([127, 0, 0, 1], free_port().unwrap()));
        let mut provider = Dependency::provider("PAYOUTS_URL", upstream.url(), Counting::default()).unwrap();
        provider.listen = Some(address);
        let url = provider.url_through(address);
        let connection = Connection { ca_pem, ..Connection::to(url.parse().unwrap()) };
        let setup = Setup { dependencies: vec![provider], ..Setup::default() };
        let backend = Backend::open(setup, &connection, &Default::default(), Instant::now()).await.unwrap();

        let request = Request { method: "POST".into(), url: format!("{url}/payouts"), ..Request::default() };
        let outcome = Transport::new(&connection).unwrap().send(&request, true).await.outcome;
        assert_eq!(outcome.answer().unwrap().status != 502, is_reached, "{outcome:?}");
        assert_eq!(backend.board.with_provider_writes(|writes, _| writes.len()), usize::from(is_reached));
    }
}
