//! The side of the proxy that faces the client.

use std::sync::Arc;

use anyhow::Context;
use tokio::net::TcpListener;
use tokio::sync::oneshot;

use super::relay::Relay;
use crate::http_relay::{accept_all, serve_http};
use crate::model::{Answer, Request};

/// Serves until it is dropped, which closes every connection.
pub async fn serve(listener: &TcpListener, relay: &Arc<Relay>) -> std::convert::Infallible {
    accept_all(listener, |stream| {
        let relay = relay.clone();
        serve_http(stream, move |request| handle(relay.clone(), request))
    })
    .await
}

/// Without an answer the connection is closed, which is how an answer is lost.
async fn handle(relay: Arc<Relay>, request: anyhow::Result<Request>) -> Option<Answer> {
    let request =
        request.and_then(with_tidy_path).map_err(|error| relay.stop(format!("the proxy {error:#}"))).ok()?;
    // A task of its own, so that what the server does is recorded even if the client hangs up.
    let (reply, answer) = oneshot::channel();
    tokio::spawn(relay.pass_on(request, reply));
    answer.await.ok()
}

/// Dot segments are resolved here, so that none can lead out of the server's base path later.
fn with_tidy_path(request: Request) -> anyhow::Result<Request> {
    let (given, query) = request.url.split_at(request.url.find('?').unwrap_or(request.url.len()));
    let url = url::Url::parse(&format!("http://proxy/{given}"))
        .with_context(|| format!("cannot pass on {} {given}: its path is not valid", request.method))?;
    let path: String =
        url.path().split('/').filter(|part| !part.is_empty()).flat_map(|part| ["/", part]).collect();
    let slash = if given.ends_with('/') { "/" } else { "" };
    Ok(Request { url: format!("{path}{slash}{query}"), ..request })
}
