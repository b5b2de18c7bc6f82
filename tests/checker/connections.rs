//! Proxies, which plain requests, bursts and cuts must all go through, or all go around.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use retrysafe::sandbox::{Options, Sandbox};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use crate::support::{Pki, Server, retrysafe, sandbox};

const CASES: &str = "run sender::race sender::lost recipient_account::race --settle 50ms";

/// The only way to `server`: whatever address a request names, it is led there.
fn proxy_to(server: &Sandbox, connections: Arc<AtomicUsize>) -> Server {
    let address = server.url().split_once("//").unwrap().1.to_owned();
    Server::raw(move |client| {
        let (address, connections) = (address.clone(), connections.clone());
        async move {
            connections.fetch_add(1, Ordering::Relaxed);
            let (mut client, mut head) = (BufReader::new(client), String::new());
            // A burst holds back the end of a head, so only a tunnel's is awaited.
            while !head.to_lowercase().contains("proxy-authorization: basic yw5honnlc2ftzq==") {
                if client.read_line(&mut head).await? <= 2 {
                    return client.write_all(b"HTTP/1.1 407 \r\ncontent-length: 0\r\n\r\n").await;
                }
            }
            let mut upstream = TcpStream::connect(address).await?;
            upstream.set_nodelay(true)?;
            if head.starts_with("CONNECT") {
                while client.read_line(&mut head).await? > 2 {}
                client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
            } else {
                upstream.write_all(head.as_bytes()).await?;
            }
            tokio::io::copy_bidirectional(&mut client, &mut upstream).await.map(drop)
        }
    })
}

#[test]
fn everything_goes_through_the_proxy_with_its_credentials() {
    let pki = Pki::new();
    for (scheme, tls) in [("http", None), ("https", Some(pki.tls.clone()))] {
        let server = Sandbox::start(Options { tls, ..Options::default() }).unwrap();
        let proxy = proxy_to(&server, Arc::default());
        // The proxy's own port serves no API, so a request that went around it would fail.
        let base_url = proxy.url.replace("http", scheme);
        let run = |proxy: &str| {
            let cli = retrysafe(&format!("{CASES} --base-url {base_url} --proxy {proxy}")).against(&server);
            pki.identifies(pki.trusted_by(cli)).run()
        };
        let ran = run(&proxy.url.replace("//", "//ana:sesame@")).exits(0);
        assert!(!std::fs::read_to_string(ran.path("report.json")).unwrap().contains("sesame"));
        run(&proxy.url).exits(3).says("proxy");
    }
}

#[test]
fn loopback_bypasses_the_proxy_variables() {
    let (server, connections) = (sandbox(&[], &[]), Arc::new(AtomicUsize::new(0)));
    let proxy = proxy_to(&server, connections.clone());
    let names = ["HTTP_PROXY", "http_proxy", "ALL_PROXY"];
    names
        .iter()
        .fold(retrysafe(CASES).against(&server), |cli, name| cli.env(name, &proxy.url))
        .run()
        .exits(0);
    assert_eq!(connections.load(Ordering::Relaxed), 0);
}
