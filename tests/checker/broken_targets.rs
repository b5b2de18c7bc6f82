//! Servers that are no API at all. Each ends the run as inconclusive, with one plain message.

use std::io::Write;
use std::time::Duration;

use retrysafe::model::Verdict;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::{Ran, Server, retrysafe};

fn run_against(url: &str) -> Ran {
    let ran = retrysafe("run --timeout 1s").at(url).run().exits(3);
    assert!(ran.cases(Verdict::Pass).is_empty() && !ran.text.contains("panicked"), "{}", ran.text);
    ran
}

async fn take_request(stream: &mut TcpStream) -> std::io::Result<usize> {
    stream.read(&mut [0; 8192]).await
}

/// Answers every request with this status, these header lines and this body.
fn answering(status: u16, headers: &str, body: &[u8]) -> Ran {
    let head = format!(
        "HTTP/1.1 {status} X\r\n{headers}connection: close\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    let answer = [head.as_bytes(), body].concat();
    let server = Server::raw(move |mut stream| {
        let answer = answer.clone();
        async move {
            take_request(&mut stream).await?;
            stream.write_all(&answer).await?;
            stream.shutdown().await?;
            stream.read_to_end(&mut Vec::new()).await.map(drop)
        }
    });
    run_against(&server.url)
}

fn streaming(chunk: &'static [u8], pause: Duration) -> Ran {
    let server = Server::raw(move |mut stream| async move {
        take_request(&mut stream).await?;
        stream.write_all(b"HTTP/1.1 201 X\r\n\r\n").await?;
        for _ in 0..10_000 {
            stream.write_all(chunk).await?;
            tokio::time::sleep(pause).await;
        }
        Ok(())
    });
    run_against(&server.url)
}

#[test]
fn a_closed_port() {
    // Bound but not listening, so that no other test's server can take it.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    run_against(&format!("http://{}", socket.local_addr().unwrap())).says_once("cannot connect to");
}

#[test]
fn one_that_hangs() {
    let server = Server::raw(|mut stream| async move { stream.read_to_end(&mut Vec::new()).await.map(drop) });
    assert_eq!(
        run_against(&server.url).says_once("did not finish its answer in time").report().run.requests,
        2
    );
}

#[test]
fn one_that_resets() {
    let server = Server::raw(|mut stream| async move { stream.read_u8().await.map(drop) });
    run_against(&server.url).says_once("no usable answer");
}

#[test]
fn one_that_drips() {
    streaming(b" ", Duration::from_millis(100)).says_once("did not finish its answer in time");
}

#[test]
fn an_endless_body() {
    streaming(&[b' '; 1 << 20], Duration::ZERO).says_once("over the limit of 4 MiB");
}

#[test]
fn a_compression_bomb() {
    let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    member.write_all(&[0; 1 << 20]).unwrap();
    answering(201, "content-encoding: gzip\r\n", &member.finish().unwrap().repeat(2048))
        .says_once("over the limit of 4 MiB");
}

#[test]
fn a_redirect_is_not_followed() {
    let ran = answering(307, "location: /elsewhere\r\n", b"").says_once("redirects to /elsewhere");
    assert_eq!(ran.report().run.requests, 1);
}

#[test]
fn one_that_always_throttles() {
    answering(429, "retry-after: 1\r\n", b"").says_once("kept answering 429");
    answering(429, "retry-after: 86400\r\n", b"").says_once("asks for a wait of 86400 s");
}

#[test]
fn a_gateway_that_stays_down() {
    answering(503, "", b"").says_once("kept answering 503");
}

#[test]
fn a_firewall() {
    answering(403, "", b"<html>Access denied</html>").says_once("allow-list");
}

#[test]
fn answers_that_are_not_json() {
    answering(200, "", b"<html>Welcome</html>").says_once("other than the API's JSON");
    answering(201, "", b"\xff\xfe\x00{").says("other than the API's JSON");
    answering(201, "", &[b'['; 100_000]).says("other than the API's JSON");
}

#[test]
fn an_answer_that_cannot_be_read_is_named_for_what_it_is() {
    for (headers, body, cause) in [
        ("", "", "an empty body"),
        ("content-type: text/xml\r\n", "<Payment/>", "with XML"),
        ("content-encoding: zstd\r\n", "x", "zstd, is none of gzip, deflate and br"),
    ] {
        let ran = answering(201, headers, body.as_bytes()).says(cause);
        assert!(!ran.text.contains("Check --base-url"), "{}", ran.text);
    }
}
