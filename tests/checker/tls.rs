//! Certificates as users have them, and HTTP/2 servers as they are configured.

use std::sync::Arc;

use axum::Json;
use axum::response::IntoResponse;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::PrivateKeyDer;
use serde_json::json;

use crate::recorder::{Received, Recorder, run_extended, run_rules};
use crate::support::{Cli, Server};

struct Http2Server {
    url: String,
    certificate: String,
    _running: Server,
}

/// The certificate is marked as an authority, as one from `openssl req -x509` is.
fn self_signed(host: &str) -> rcgen::CertificateParams {
    let mut params = rcgen::CertificateParams::new(vec![host.to_owned()]).unwrap();
    params.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    params
}

fn serve(router: axum::Router, params: rcgen::CertificateParams, streams: u32) -> Http2Server {
    let key = rcgen::KeyPair::generate().unwrap();
    let certificate = params.self_signed(&key).unwrap();
    let mut config =
        rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .unwrap()
            .with_no_client_auth()
            .with_single_cert(
                vec![certificate.der().clone()],
                PrivateKeyDer::try_from(key.serialize_der()).unwrap(),
            )
            .unwrap();
    config.alpn_protocols = vec![b"h2".to_vec()];
    let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(config));
    let server = Server::raw(move |stream| {
        let (accepted, service) = (acceptor.accept(stream), TowerToHyperService::new(router.clone()));
        async move {
            let mut builder = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
            let connection = builder
                .max_concurrent_streams(streams)
                .serve_connection(TokioIo::new(accepted.await?), service);
            connection.await.map_err(std::io::Error::other)
        }
    });
    Http2Server { url: server.url.replace("http", "https"), certificate: certificate.pem(), _running: server }
}

impl Http2Server {
    fn run(&self, rules: &str) -> Cli {
        let cli = run_rules(&self.url, rules).var("body", r#"{"a":1}"#);
        cli.file("server.pem", &self.certificate).arg("--ca-cert=server.pem")
    }
}

#[test]
fn a_self_signed_certificate_is_trusted_only_if_given_current_and_for_this_host() {
    let recorder = Recorder::default();
    let server = serve(recorder.router(), self_signed("127.0.0.1"), 100);
    let mut expired = self_signed("127.0.0.1");
    expired.not_after = rcgen::date_time_ymd(2001, 1, 1);
    let expired = serve(recorder.router(), expired, 100);

    expired.run("replay").run().exits(3).says("expired");
    serve(recorder.router(), self_signed("other.test"), 100)
        .run("replay")
        .run()
        .exits(3)
        .says("not valid for name");
    server
        .run("replay")
        .file("server.pem", &expired.certificate)
        .run()
        .exits(3)
        .says("self-signed, and not trusted");
    assert!(recorder.received().is_empty());
    server.run("replay").run().exits(0);
}

#[test]
fn a_token_url_over_tls_has_the_systems_roots_although_the_api_has_no_tls() {
    let grant = |_: &Received| Some(Json(json!({ "access_token": "granted" })).into_response());
    let params = rcgen::CertificateParams::new(vec!["127.0.0.1".to_owned()]).unwrap();
    let login = serve(Recorder::default().router_with(grant, |_| json!({})), params, 100);
    let recorder = Recorder::default();
    let api = Server::http(recorder.router());
    let suite = format!("auth.oauth2 = {{ token_url = '{}', client_id = 'us' }}", login.url);
    let cli = run_extended(&api.url, "replay", &suite).var("body", "{}");
    cli.file("roots.pem", &login.certificate).env("SSL_CERT_FILE", "roots.pem").run().exits(0);
    assert_eq!(recorder.received()[0].header("authorization"), "Bearer granted");
}

#[test]
fn headers_of_http1_work_on_http2() {
    let recorder = Recorder::default();
    let server = serve(recorder.router(), self_signed("127.0.0.1"), 100);
    server
        .run("replay race lost")
        .arg("--header=Host: api.test")
        .arg("--header=Connection: keep-alive")
        .run()
        .exits(0);
    for request in recorder.received() {
        assert_eq!((request.uri.host(), request.header("host")), (Some("api.test"), ""));
        assert_eq!(request.header("accept-encoding"), "identity");
    }
    server.run("replay race").arg("--header=Connection: keep-alive").run().exits(0);
}

#[test]
fn a_server_that_allows_one_stream_is_raced_on_a_connection_each() {
    let server = serve(Recorder::default().router(), self_signed("127.0.0.1"), 1);
    server.run("replay race lost").run().exits(0);
}

#[test]
fn a_client_certificate_is_used_or_its_fault_is_named() {
    let server = serve(Recorder::default().router(), self_signed("127.0.0.1"), 100);
    let with_certificate =
        |pem: &str| server.run("replay").file("client.pem", pem).arg("--client-cert=client.pem");
    with_certificate(include_str!("../fixtures/client-v1.pem")).run().exits(0);

    let other_key = rcgen::KeyPair::generate().unwrap().serialize_pem();
    with_certificate(&(server.certificate.clone() + &other_key)).run().exits(2).says("does not belong");

    let cli = with_certificate("");
    std::fs::write(cli.folder.path().join("client.pem"), b"\x30\x82\x04\x10\x02\x01\x03").unwrap();
    cli.run().exits(2).says("openssl pkcs12");
}
