//! Tells the calls that a backend makes for one request from those of its pollers and pools.

use std::collections::{HashMap, HashSet};

use super::protocols::{Role, shape_of};
use super::traffic::{Mention, Message};

/// What the backend sends, and hears, while it has no request to work on.
#[derive(Clone, Default)]
pub struct Background(HashSet<(usize, u64, Option<usize>, Option<usize>)>);

impl Background {
    /// Adds the traffic of an idle spell.
    pub fn extend(&mut self, idle: &[Message]) {
        self.0.extend(idle.iter().filter(|message| message.mention == Mention::None).map(Self::entry));
    }

    fn entry(message: &Message) -> (usize, u64, Option<usize>, Option<usize>) {
        (message.dependency, message.call.shape, message.call.size, message.reply)
    }

    pub fn holds(&self, message: &Message) -> bool {
        self.0.contains(&Self::entry(message))
    }
}

/// A call that was made for the request, described so that it can be known again in another request.
#[derive(Clone, Debug, PartialEq)]
pub struct Pattern {
    pub dependency: usize,
    shape: u64,
    size: Option<usize>,
    pub has_key: bool,
    /// A poll that found the request's work. Only its reply shows that, so it cannot be stopped on its way out.
    pub is_pickup: bool,
    /// Something of it may outlast a crash.
    pub is_lasting: bool,
}

impl Pattern {
    pub fn is_known_by_size(&self) -> bool {
        self.size.is_some()
    }

    /// Whether both go to one dependency, and both or neither are polls.
    pub fn is_beside(&self, other: &Self) -> bool {
        self.dependency == other.dependency && self.is_pickup == other.is_pickup
    }

    pub fn matches(&self, other: &Self) -> bool {
        let is_alike = match self.size.zip(other.size) {
            // Names, amounts and ids vary in length.
            Some((one, two)) => self.has_key == other.has_key && one.abs_diff(two) <= 4 + one.max(two) / 8,
            None => true,
        };
        is_alike
            && (self.dependency, self.shape, self.is_pickup)
                == (other.dependency, other.shape, other.is_pickup)
    }
}

/// Follows one request through the messages of all connections.
pub struct Follower {
    background: Background,
    /// The connections whose work for the request may still need a `COMMIT`.
    open: HashMap<u64, OpenWork>,
    /// Calls that looked like polls, and whose replies have not come.
    polls: HashSet<u64>,
    /// Calls that were sent since the request was, and whose replies have not come.
    sent: HashSet<u64>,
}

#[derive(Clone, Copy)]
struct OpenWork {
    last_shape: u64,
    has_written: bool,
}

impl Follower {
    pub fn new(background: Background) -> Self {
        Self { background, open: HashMap::new(), polls: HashSet::new(), sent: HashSet::new() }
    }

    /// The call's pattern, if this message shows that the call was made for the request.
    pub fn see(&mut self, message: &Message) -> Option<Pattern> {
        if message.reply.is_some() {
            return self.is_pickup(message).then(|| self.claim(message, message.call.shape));
        }
        self.sent.insert(message.number);
        let call = &message.call;
        match (call.role, message.mention) {
            (Role::Rollback, _) | (_, Mention::OtherRecord) => {
                self.open.remove(&message.connection);
                None
            }
            // Every COMMIT has the same bytes, so it is known by the work that it ends.
            (Role::Commit, _) => {
                let work = self.open.remove(&message.connection)?;
                let shape = shape_of((call.shape, work.last_shape));
                Some(Pattern { is_lasting: work.has_written, ..pattern(message, shape) })
            }
            (Role::Wait, _) => None,
            (_, Mention::Key | Mention::Id) => Some(self.claim(message, call.shape)),
            _ if !self.background.holds(message) => Some(self.claim(message, call.shape)),
            // In an unknown protocol, the call that follows the request's own may be such a COMMIT.
            _ if is_opaque(message) && self.open.remove(&message.connection).is_some() => {
                Some(pattern(message, shape_of("follows")))
            }
            _ => {
                self.polls.insert(message.number);
                None
            }
        }
    }

    fn is_pickup(&mut self, reply: &Message) -> bool {
        let was_waiting = !self.sent.remove(&reply.number);
        let was_a_poll = self.polls.remove(&reply.number);
        match reply.mention {
            Mention::OtherRecord => false,
            Mention::Key | Mention::Id => was_a_poll || was_waiting || reply.call.role == Role::Wait,
            Mention::None if reply.call.role == Role::Wait => reply.reply != Some(0),
            Mention::None => was_a_poll && !self.background.holds(reply),
        }
    }

    fn claim(&mut self, message: &Message, shape: u64) -> Pattern {
        if message.call.in_transaction || is_opaque(message) {
            let has_written = self.open.get(&message.connection).is_some_and(|work| work.has_written)
                || message.call.role != Role::Read;
            self.open.insert(message.connection, OpenWork { last_shape: shape, has_written });
        }
        pattern(message, shape)
    }
}

fn is_opaque(message: &Message) -> bool {
    message.call.role == Role::Unknown && message.call.size.is_some()
}

fn pattern(message: &Message, shape: u64) -> Pattern {
    Pattern {
        dependency: message.dependency,
        shape,
        size: message.call.size,
        has_key: message.mention == Mention::Key,
        is_pickup: message.reply.is_some(),
        is_lasting: message.call.role != Role::Read && !message.call.in_transaction,
    }
}
