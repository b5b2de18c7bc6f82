//! The listening side of a relay: its connections, and the change between HTTP and our plain messages.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use anyhow::{Context, anyhow};
use bytes::Bytes;
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::body::Incoming;
use hyper::service::service_fn;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

use crate::model::{Answer, Request};

/// A create is under a kilobyte, and requests are kept as evidence.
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

/// Serves each connection in a task of its own. Dropping it closes them all.
pub async fn accept_all<F>(listener: &TcpListener, serve: impl Fn(TcpStream) -> F) -> Infallible
where
    F: Future<Output: Send> + Send + 'static,
{
    let mut connections = JoinSet::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        connections.spawn(serve(stream));
        while connections.try_join_next().is_some() {}
    }
}

/// `handle` gets each request, whose URL is a path and a query, or the reason why it cannot be passed on.
/// If it gives no answer, the connection is closed without a word. It is dropped if the client hangs up.
pub async fn serve_http<H, F>(stream: TcpStream, handle: H)
where
    H: Fn(anyhow::Result<Request>) -> F + Clone + Send + 'static,
    F: Future<Output = Option<Answer>> + Send,
{
    let service = service_fn(move |request| {
        let handle = handle.clone();
        async move {
            let request = read(request).await?;
            let answer = handle(request).await.ok_or(io::ErrorKind::ConnectionAborted)?;
            response(answer).map_err(io::Error::other)
        }
    });
    let mut builder = auto::Builder::new(TokioExecutor::new());
    builder.http1().title_case_headers(true);
    let _ = builder.serve_connection(TokioIo::new(stream), service).await;
}

async fn read(request: http::Request<Incoming>) -> io::Result<anyhow::Result<Request>> {
    let (head, body) = request.into_parts();
    let body = match Limited::new(body, MAX_REQUEST).collect().await {
        Ok(body) => String::from_utf8(body.to_bytes().into()).map_err(|_| anyhow!("its body is not UTF-8")),
        Err(error) if error.is::<LengthLimitError>() => {
            Err(anyhow!("its body is over the limit of {} KiB", MAX_REQUEST >> 10))
        }
        Err(error) => return Err(io::Error::other(error)),
    };
    let headers = head.headers.iter().filter(|(name, _)| !HOP_HEADERS.contains(&name.as_str()));
    let headers =
        headers.map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into()));
    let request = body.map(|body| Request {
        method: head.method.as_str().to_uppercase(),
        url: head.uri.path_and_query().map_or("/", |target| target.as_str()).to_owned(),
        headers: headers.collect(),
        body,
    });
    Ok(request.with_context(|| format!("cannot pass on {} {}", head.method, head.uri.path())))
}

fn response(answer: Answer) -> http::Result<http::Response<Full<Bytes>>> {
    let headers = answer.headers.into_iter().filter(|(name, _)| !HOP_HEADERS.contains(&name.as_str()));
    let builder = http::Response::builder().status(answer.status);
    headers.fold(builder, |builder, (name, value)| builder.header(name, value)).body(answer.body.into())
}
