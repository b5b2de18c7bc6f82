//! Puts part of a request on a socket of our own, and the rest when told. No HTTP client offers that.

use std::fmt::Write;
use std::sync::Arc;
use std::task::{Context, Waker};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared, maybe_done};
use http_body_util::{BodyDataStream, Empty};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncWriteExt, WriteHalf};
use tokio::sync::{Semaphore, oneshot};

use super::answer::{MAX_BODY, collect, to_http, to_http2};
use super::dial::{Link, Socket};
use crate::model::{Outcome, Request};

/// Resolves to the answer. Polling it also drives the connection.
pub type Pending = BoxFuture<'static, anyhow::Result<Outcome>>;

/// A request whose end has not been sent.
pub enum Held {
    Http1 {
        socket: WriteHalf<Box<dyn Socket>>,
        rest: Vec<u8>,
    },
    Http2Body {
        connection: Http2,
        stream: h2::SendStream<Bytes>,
        rest: Bytes,
    },
    /// Where a server acts as soon as it has the headers, all of the request is held.
    Http2Whole {
        connection: Http2,
        head: Option<(http::Request<()>, oneshot::Sender<h2::client::ResponseFuture>)>,
        body: Bytes,
    },
}

/// Polled by hand rather than spawned, so that we decide which frames share a write.
#[derive(Clone)]
pub struct Http2 {
    requests: h2::client::SendRequest<Bytes>,
    driver: Shared<BoxFuture<'static, Result<(), Arc<h2::Error>>>>,
}

impl Http2 {
    pub async fn handshake(link: Link) -> anyhow::Result<Self> {
        // Windows as large as any answer that we accept save returning capacity as we read.
        let (requests, mut connection) = h2::client::Builder::new()
            .initial_window_size(2 * MAX_BODY as u32)
            .initial_connection_window_size(1 << 30)
            .handshake(link.socket)
            .await?;
        // The server's settings, with its limit on streams, come before its answer to a ping.
        let mut pings = connection.ping_pong().expect("nothing else has taken it");
        tokio::select! {
            pong = pings.ping(h2::Ping::opaque()) => {
                pong?;
            }
            ended = &mut connection => {
                ended?;
                anyhow::bail!("the server closed the connection");
            }
        }
        Ok(Self { requests, driver: connection.map(|ended| ended.map_err(Arc::new)).boxed().shared() })
    }

    /// How many requests the server takes at a time on this connection.
    pub fn most_streams(&self) -> usize {
        self.requests.current_max_send_streams()
    }

    /// Writes every queued frame, in one write.
    fn flush(&self) {
        let _ = self.driver.clone().poll_unpin(&mut Context::from_waker(Waker::noop()));
    }

    /// Sends the request but for the last `keep` bytes of its body; nothing, if the body is shorter.
    pub fn hold(&self, request: &Request, keep: usize) -> anyhow::Result<(Held, Pending)> {
        let mut connection = self.clone();
        let mut head = to_http2(request)?;
        let mut body = Bytes::from(request.body.clone());
        if !body.is_empty() {
            head.headers_mut().insert(http::header::CONTENT_LENGTH, body.len().into());
        }
        let (tell, response) = oneshot::channel();
        let held = if keep > request.body.len() {
            Held::Http2Whole { connection, head: Some((head, tell)), body }
        } else {
            let rest = body.split_off(body.len() - keep);
            let (started, mut stream) = connection.requests.send_request(head, false)?;
            let _ = tell.send(started);
            stream.send_data(body, false)?;
            Held::Http2Body { connection, stream, rest }
        };
        self.flush();
        let answer = async {
            let (head, mut body) = response.await?.await?.into_parts();
            collect(head, futures::stream::poll_fn(move |context| body.poll_data(context))).await
        };
        Ok((held, driven(answer, self.driver.clone())))
    }
}

/// Sends the request but for its last `keep` bytes. With `continues`, it asks the server to say when it has the head.
pub async fn hold_http1(
    link: Link,
    request: &Request,
    keep: usize,
    continues: Option<Arc<Semaphore>>,
) -> anyhow::Result<(Held, Pending)> {
    let mut head = to_http(request)?;
    let uri = head.uri();
    let target = match &link.forwarded {
        Some(_) => request.url.as_str(),
        None => uri.path_and_query().map_or("/", |target| target.as_str()),
    };
    let mut text = format!("{} {target} HTTP/1.1\r\n", request.method);
    if !head.headers().contains_key(http::header::HOST) {
        write!(text, "host: {}\r\n", uri.authority().map_or("", |authority| authority.as_str()))?;
    }
    if let Some(authorization) = link.forwarded.and_then(|proxy| proxy.authorization) {
        write!(text, "proxy-authorization: {authorization}\r\n")?;
    }
    for (name, value) in &request.headers {
        write!(text, "{name}: {value}\r\n")?;
    }
    if !request.body.is_empty() || ![http::Method::GET, http::Method::DELETE].contains(head.method()) {
        write!(text, "content-length: {}\r\n", request.body.len())?;
    }
    if let Some(continues) = continues {
        text.push_str("expect: 100-continue\r\n");
        hyper::ext::on_informational(&mut head, move |_| continues.add_permits(1));
    }
    write!(text, "\r\n{}", request.body)?;
    let mut start = text.into_bytes();
    let rest = start.split_off(start.len() - keep);

    let (incoming, mut socket) = tokio::io::split(link.socket);
    // hyper only parses the answer: its own copy of the request goes nowhere.
    let io = TokioIo::new(tokio::io::join(incoming, tokio::io::sink()));
    let (mut client, connection) = hyper::client::conn::http1::handshake(io).await?;
    let response = client.send_request(head.map(|()| Empty::<Bytes>::new()));
    // hyper must have taken the request before the server can say anything, or it calls `100 Continue` an error.
    let mut connection = Box::pin(maybe_done(connection));
    let _ = futures::poll!(&mut connection);
    socket.write_all(&start).await?;
    socket.flush().await?;
    let answer = async move {
        let (head, body) = response.await?.into_parts();
        let outcome = collect(head, BodyDataStream::new(body)).await;
        drop(client);
        outcome
    };
    Ok((Held::Http1 { socket, rest }, driven(answer, connection)))
}

fn driven(
    answer: impl Future<Output = anyhow::Result<Outcome>> + Send + 'static,
    connection: impl Future<Output: Send> + Send + 'static,
) -> Pending {
    async move {
        let mut answer = std::pin::pin!(answer);
        tokio::select! {
            outcome = &mut answer => outcome,
            _ = connection => answer.await,
        }
    }
    .boxed()
}

impl Held {
    /// Hands the end of the request to its connection. On HTTP/2 it then waits for `flush`.
    pub async fn finish(&mut self) -> anyhow::Result<()> {
        match self {
            Self::Http1 { socket, rest } => {
                socket.write_all(rest).await?;
                socket.flush().await?;
            }
            Self::Http2Body { stream, rest, .. } => stream.send_data(rest.clone(), true)?,
            Self::Http2Whole { connection, head, body } => {
                if let Some((head, tell)) = head.take() {
                    let (started, mut stream) = connection.requests.send_request(head, body.is_empty())?;
                    let _ = tell.send(started);
                    if !body.is_empty() {
                        stream.send_data(body.clone(), true)?;
                    }
                }
            }
        }
        Ok(())
    }

    pub fn flush(&self) {
        if let Self::Http2Body { connection, .. } | Self::Http2Whole { connection, .. } = self {
            connection.flush();
        }
    }
}
