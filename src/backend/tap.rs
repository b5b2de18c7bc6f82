//! Relays the TCP connections of one dependency byte for byte, and holds or cuts one when a trial says so.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};

use super::protocols::Decoder;
use super::steps::Catch;
use super::switchboard::{Held, Order, Switchboard};
use super::traffic::Message;

const CHUNK: usize = 64 << 10;

/// Clients often write a message's head and its body apart. In an unknown protocol, only this pause joins them.
const REST_OF_MESSAGE: Duration = Duration::from_millis(1);

/// Calls that never get a reply must not pile up.
const MOST_UNANSWERED: usize = 64;

/// After the backend has hung up, the time that a dependency gets to read what was sent, and to reply.
const LAST_REPLY: Duration = Duration::from_secs(5);

struct Connection {
    board: Arc<Switchboard>,
    dependency: usize,
    number: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    decoder: Decoder,
    unanswered: Vec<Message>,
}

/// Serves one connection until either side, or a trial, ends it.
pub async fn relay(
    mut backend: TcpStream,
    upstream: String,
    dependency: usize,
    board: Arc<Switchboard>,
) -> io::Result<()> {
    let mut upstream = TcpStream::connect(upstream).await?;
    upstream.set_nodelay(true)?;
    let connection = Connection { number: board.next_number(), board, dependency, state: Mutex::default() };
    let (from_backend, to_backend) = backend.split();
    let (from_upstream, to_upstream) = upstream.split();
    // Requests flow on while a reply is held: other requests may share this connection.
    let requests = async {
        connection.pass_requests(from_backend, to_upstream).await?;
        tokio::time::sleep(LAST_REPLY).await;
        Ok(())
    };
    tokio::select! {
        ended = requests => ended,
        ended = connection.pass_replies(from_upstream, to_backend) => ended,
    }
}

impl Connection {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no panic holds this lock")
    }

    async fn pass_requests(&self, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
        let mut bytes = Vec::with_capacity(CHUNK);
        while from.read_buf(&mut bytes).await? > 0 {
            if self.state().decoder.lacks_framing() {
                tokio::time::sleep(REST_OF_MESSAGE).await;
                let _ = from.try_read_buf(&mut bytes);
            }
            match self.report_request(&bytes) {
                Some(held) if held.catch == Catch::ForwardThenHold => {
                    to.write_all(&bytes).await?;
                    obey(Some(held)).await?;
                }
                held => {
                    obey(held).await?;
                    to.write_all(&bytes).await?;
                }
            }
            bytes.clear();
        }
        to.shutdown().await
    }

    async fn pass_replies(&self, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) -> io::Result<()> {
        let mut bytes = Vec::with_capacity(CHUNK);
        while from.read_buf(&mut bytes).await? > 0 {
            obey(self.report_reply(&bytes)).await?;
            to.write_all(&bytes).await?;
            bytes.clear();
        }
        Ok(())
    }

    fn report_request(&self, bytes: &[u8]) -> Option<Held> {
        let mut state = self.state();
        let message = Message {
            call: state.decoder.request(bytes)?,
            dependency: self.dependency,
            connection: self.number,
            number: self.board.next_number(),
            ..Message::default()
        };
        let held = self.board.report(&message, bytes);
        if state.unanswered.len() == MOST_UNANSWERED {
            state.unanswered.remove(0);
        }
        state.unanswered.push(message);
        held
    }

    /// The first bytes that come back stand for the reply to every call that has had none.
    fn report_reply(&self, bytes: &[u8]) -> Option<Held> {
        let mut state = self.state();
        let reply = Some(state.decoder.reply_class(bytes));
        let mut held = None;
        for call in state.unanswered.drain(..) {
            held = held.or(self.board.report(&Message { reply, ..call }, bytes));
        }
        held
    }
}

/// An error ends the relay, which closes both sides.
async fn obey(held: Option<Held>) -> io::Result<()> {
    match held {
        Some(held) => match held.order().await {
            Order::Pass => Ok(()),
            Order::Cut | Order::Fail => Err(io::ErrorKind::ConnectionAborted.into()),
        },
        None => Ok(()),
    }
}
