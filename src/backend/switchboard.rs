//! Where the relays report what passes through them, and where a trial waits for its step.

use std::sync::{Mutex, MutexGuard};
use std::time::Instant;

use tokio::sync::oneshot;

use super::follow::{Background, Follower};
use super::payouts::ProviderWrite;
use super::steps::{Catch, Trap};
use super::traffic::{Markers, Mention, Message};

/// A poller without a pause must not fill the memory.
const MOST_MESSAGES: usize = 50_000;

/// The calls that are kept of one trial, for its diagram.
const MOST_FOLLOWED: usize = 400;

pub struct Switchboard {
    /// The start of the run, from which everything is timed.
    origin: Instant,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    numbers_given: u64,
    has_traffic: Vec<bool>,
    markers: Markers,
    followed_record: usize,
    recording: Option<Vec<Message>>,
    follower: Option<Follower>,
    followed: Vec<Message>,
    trap: Option<(Trap, oneshot::Sender<Caught>)>,
    provider_writes: Vec<ProviderWrite>,
}

/// What becomes of a message that was caught.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Pass,
    Cut,
    /// Only the provider's relay can answer 500 in place of the reply.
    Fail,
}

/// A message that a relay is holding. Dropping it cuts the connection.
pub struct Caught(oneshot::Sender<Order>);

/// The relay's side of a caught message.
pub struct Held {
    pub catch: Catch,
    tell: oneshot::Sender<Caught>,
}

impl Caught {
    pub fn order(self, order: Order) {
        let _ = self.0.send(order);
    }

    /// Resolves when the backend has given up the connection.
    pub async fn abandoned(&mut self) {
        self.0.closed().await;
    }
}

impl Held {
    /// Tells the trial that its step has come, and waits for its order.
    pub async fn order(self) -> Order {
        let (sender, order) = oneshot::channel();
        match self.tell.send(Caught(sender)) {
            Ok(()) => order.await.unwrap_or(Order::Cut),
            Err(_) => Order::Pass,
        }
    }
}

impl Switchboard {
    pub fn new(origin: Instant, dependencies: usize) -> Self {
        Self {
            origin,
            state: Mutex::new(State { has_traffic: vec![false; dependencies], ..State::default() }),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no panic holds this lock")
    }

    pub fn now_us(&self) -> u64 {
        self.origin.elapsed().as_micros() as u64
    }

    /// A number for a connection or a call.
    pub fn next_number(&self) -> u64 {
        let mut state = self.state();
        state.numbers_given += 1;
        state.numbers_given
    }

    /// Takes note of a message whose bytes a relay is about to pass on, and says whether to hold them.
    pub fn report(&self, message: &Message, bytes: &[u8]) -> Option<Held> {
        let state = &mut *self.state();
        state.has_traffic[message.dependency] = true;
        let mention = state.markers.mention(bytes, state.followed_record);
        let message = Message { at_us: self.now_us(), mention, ..message.clone() };
        if let Some(recording) = state.recording.as_mut().filter(|recording| recording.len() < MOST_MESSAGES)
        {
            recording.push(message.clone());
        }
        let pattern = state.follower.as_mut()?.see(&message);
        let catch = state.trap.as_mut().and_then(|(trap, _)| trap.check(&message, pattern.as_ref()));
        let is_reply_to_followed = state.followed.iter().rev().any(|call| call.number == message.number);
        if (pattern.is_some() || is_reply_to_followed) && state.followed.len() < MOST_FOLLOWED {
            state.followed.push(message);
        }
        Some(Held { catch: catch?, tell: state.trap.take()?.1 })
    }

    pub fn has_traffic(&self, dependency: usize) -> bool {
        self.state().has_traffic[dependency]
    }

    /// From now on, traffic that holds `text` is known to be about this record.
    pub fn mark(&self, record: usize, text: &str, kind: Mention) {
        self.state().markers.add(record, text, kind);
    }

    /// Starts to keep every message, until `take_recording`.
    pub fn record(&self, record: usize) {
        let mut state = self.state();
        state.followed_record = record;
        state.recording = Some(Vec::new());
    }

    pub fn with_recording<T>(&self, read: impl FnOnce(&[Message]) -> T) -> T {
        read(self.state().recording.as_deref().unwrap_or_default())
    }

    pub fn take_recording(&self) -> Vec<Message> {
        self.state().recording.take().unwrap_or_default()
    }

    /// Starts to keep the calls that are made for this record, for `take_calls`.
    pub fn follow(&self, record: usize, background: &Background) {
        let mut state = self.state();
        state.followed_record = record;
        state.follower = Some(Follower::new(background.clone()));
        state.followed.clear();
        state.trap = None;
    }

    pub fn last_followed_us(&self) -> Option<u64> {
        self.state().followed.last().map(|message| message.at_us)
    }

    pub fn calls_followed(&self, dependency: usize) -> usize {
        let is_call = |message: &&Message| message.dependency == dependency && message.reply.is_none();
        self.state().followed.iter().filter(is_call).count()
    }

    pub fn take_calls(&self) -> Vec<Message> {
        std::mem::take(&mut self.state().followed)
    }

    pub fn stop_following(&self) {
        self.state().follower = None;
    }

    /// Sets a trap for the record that is followed. Dropping the receiver disarms it.
    pub fn arm(&self, trap: Trap) -> oneshot::Receiver<Caught> {
        let (tell, caught) = oneshot::channel();
        self.state().trap = Some((trap, tell));
        caught
    }

    pub fn add_provider_write(&self, write: ProviderWrite) {
        self.state().provider_writes.push(write);
    }

    pub fn with_provider_writes<T>(&self, read: impl FnOnce(&[ProviderWrite], &Markers) -> T) -> T {
        let state = self.state();
        read(&state.provider_writes, &state.markers)
    }
}
