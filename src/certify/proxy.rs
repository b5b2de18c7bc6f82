//! The side of the proxy that faces the client: connections, and the change between HTTP and our plain messages.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::net::TcpListener;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::relay::Relay;
use crate::model::{Answer, Request};

/// A create is under a kilobyte, and every request is kept as evidence.
const MAX_REQUEST: usize = 256 << 10;

/// `accept` fails at once while the process has no descriptors left; without a pause the loop would spin.
const ACCEPT_RETRY: Duration = Duration::from_millis(10);

/// Headers that describe one hop. Answers are passed on unpacked, so their encoding is among them.
const HOP_HEADERS: [&str; 14] = [
    "accept-encoding",
    "connection",
    "content-encoding",
    "content-length",
    "expect",
    "host",
    "http2-settings",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];

/// Serves until it is dropped, which closes every connection.
pub async fn serve(listener: &TcpListener, relay: &Arc<Relay>) -> std::convert::Infallible {
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let relay = relay.clone();
        connections.spawn(async move {
            let mut builder = auto::Builder::new(TokioExecutor::new());
            builder.http1().title_case_headers(true);
            let service = service_fn(|request| handle(relay.clone(), request));
            let _ = builder.serve_connection(TokioIo::new(stream), service).await;
        });
        while connections.try_join_next().is_some() {}
    }
}

/// An error makes hyper close the connection without a word, which is how an answer is lost.
async fn handle(
    relay: Arc<Relay>,
    request: http::Request<Incoming>,
) -> io::Result<http::Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let body = match Limited::new(body, MAX_REQUEST).collect().await {
        Ok(body) => String::from_utf8(body.to_bytes().into()).context("its body is not UTF-8"),
        Err(error) if error.is::<LengthLimitError>() => {
            Err(anyhow::anyhow!("its body is over the limit of {} KiB", MAX_REQUEST >> 10))
        }
        Err(error) => return Err(io::Error::other(error)),
    };
    let request = body.and_then(|body| plain(&head, body)).map_err(|error| {
        relay.stop(format!("the proxy cannot pass on {} {}: {error}", head.method, head.uri.path()));
        io::Error::other(error)
    })?;
    // A task of its own, so that what the server does is recorded even if the client hangs up.
    let (reply, answer) = oneshot::channel();
    tokio::spawn(relay.pass_on(request, reply));
    response(answer.await.map_err(io::Error::other)?).map_err(io::Error::other)
}

/// The request, with a URL that still lacks the server's base.
fn plain(head: &http::request::Parts, body: String) -> anyhow::Result<Request> {
    // Dot segments are resolved here, so that none can lead out of the server's base path later.
    let url =
        url::Url::parse(&format!("http://proxy/{}", head.uri.path())).context("its path is not valid")?;
    let path: String =
        url.path().split('/').filter(|part| !part.is_empty()).flat_map(|part| ["/", part]).collect();
    let slash = if head.uri.path().ends_with('/') { "/" } else { "" };
    let query = head.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    let headers = head.headers.iter().filter(|(name, _)| !HOP_HEADERS.contains(&name.as_str()));
    let headers =
        headers.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
    let url = format!("{path}{slash}{query}");
    Ok(Request { method: head.method.as_str().to_uppercase(), url, headers: headers.collect(), body })
}

fn response(answer: Answer) -> http::Result<http::Response<Full<Bytes>>> {
    let headers = answer.headers.into_iter().filter(|(name, _)| !HOP_HEADERS.contains(&name.as_str()));
    let builder = http::Response::builder().status(answer.status);
    headers.fold(builder, |builder, (name, value)| builder.header(name, value)).body(answer.body.into())
}
