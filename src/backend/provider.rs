//! Relays a backend's HTTP calls to its payment provider, and notes each write that the provider answered.

use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpStream;
use url::Url;

use super::payouts::Counting;
use super::protocols::Call;
use super::switchboard::{Order, Switchboard};
use super::traffic::Message;
use crate::http_relay::serve_http;
use crate::model::{Answer, Outcome, Request};
use crate::transport::{Connection, Transport};

/// Longer than a backend waits, so that we learn what became of a call that it gave up on.
const UPSTREAM_LIMIT: Duration = Duration::from_secs(120);

pub struct Provider {
    origin: String,
    transport: Transport,
    counting: Counting,
    dependency: usize,
    board: Arc<Switchboard>,
}

impl Provider {
    /// The provider is trusted by the same authorities as the API, but is not shown the API's client certificate.
    pub fn new(
        upstream: &Url,
        api: &Connection,
        counting: Counting,
        dependency: usize,
        board: Arc<Switchboard>,
    ) -> anyhow::Result<Self> {
        let connection = Connection {
            ca_pem: api.ca_pem.clone(),
            timeout: UPSTREAM_LIMIT,
            ..Connection::to(upstream.clone())
        };
        let origin = upstream.origin().ascii_serialization();
        Ok(Self { origin, transport: Transport::new(&connection)?, counting, dependency, board })
    }

    pub async fn relay(self: Arc<Self>, stream: TcpStream) {
        let connection = self.board.next_number();
        serve_http(stream, move |request| self.clone().handle(connection, request)).await;
    }

    async fn handle(self: Arc<Self>, connection: u64, request: anyhow::Result<Request>) -> Option<Answer> {
        let request = match request {
            Ok(request) => request,
            Err(error) => return Some(error_answer(502, &format!("{error:#}"))),
        };
        let message = Message {
            call: Call::http(&request.method, &request.url),
            dependency: self.dependency,
            connection,
            number: self.board.next_number(),
            ..Message::default()
        };
        let text = searchable(&request);
        if self.order_for(&message, &text).await != Order::Pass {
            return None;
        }
        // A task of its own, so that a payout is counted even if the backend hangs up.
        let answer = tokio::spawn(self.clone().forward(request, text)).await.ok()??;
        let reply = Message { reply: Some(answer.status.into()), ..message };
        match self.order_for(&reply, &answer.body).await {
            Order::Pass => Some(answer),
            Order::Cut => None,
            Order::Fail => Some(error_answer(500, "a fault that was injected after the provider had acted")),
        }
    }

    async fn order_for(&self, message: &Message, text: &str) -> Order {
        match self.board.report(message, text.as_bytes()) {
            Some(held) => held.order().await,
            None => Order::Pass,
        }
    }

    async fn forward(self: Arc<Self>, request: Request, text: String) -> Option<Answer> {
        let write = self.counting.write(&request, text, self.board.now_us(), jiff::Timestamp::now());
        let request = Request { url: format!("{}{}", self.origin, request.url), ..request };
        // A pooled connection might be closed under the call, and that would be a fault that no trial planned.
        let answer = match self.transport.send(&request, true).await.outcome {
            Outcome::Answered(answer) => answer,
            Outcome::NotSent { why } => {
                return Some(error_answer(502, &format!("cannot reach the provider: {why}")));
            }
            _ => return None,
        };
        if let Some(write) = write {
            self.board.add_provider_write(write.answered(answer.status));
        }
        Some(answer)
    }
}

/// All the places where a request may name a record.
fn searchable(request: &Request) -> String {
    let values = request.headers.iter().map(|(_, value)| value.as_str());
    [request.url.as_str(), &request.body].into_iter().chain(values).collect::<Vec<_>>().join("\n")
}

fn error_answer(status: u16, message: &str) -> Answer {
    let body = serde_json::json!({ "error": { "message": format!("retrysafe: {message}") } }).to_string();
    Answer { status, headers: vec![("content-type".to_owned(), "application/json".to_owned())], body }
}
