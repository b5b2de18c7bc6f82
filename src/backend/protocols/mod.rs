//! Reads what a backend writes to a dependency: which command it is, and never with which values.

mod http;
mod postgres;
mod redis;
mod sql;

use std::hash::{DefaultHasher, Hash, Hasher};

/// The most that is buffered of one message. Past it the connection is treated as one of an unknown protocol.
const LARGEST_MESSAGE: usize = 16 << 20;

/// One command, or several that were written together.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Call {
    /// For people, such as `INSERT payments`.
    pub name: String,
    /// Equal for calls that differ only in their values.
    pub shape: u64,
    /// Given where the shape alone does not tell one command from another.
    pub size: Option<usize>,
    pub role: Role,
    /// A later `COMMIT` decides whether it lasts.
    pub in_transaction: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    Read,
    Write,
    Commit,
    Rollback,
    /// Blocks until a queue has work.
    Wait,
    #[default]
    Unknown,
}

/// The state of one connection.
#[derive(Default)]
pub enum Decoder {
    #[default]
    Undecided,
    Postgres(postgres::Decoder),
    Redis(redis::Decoder),
    Http,
    Tls,
    Opaque,
}

impl Decoder {
    /// The call that these bytes complete. Handshakes, pings and statements being prepared are no calls.
    pub fn request(&mut self, bytes: &[u8]) -> Option<Call> {
        if matches!(self, Self::Undecided) {
            if postgres::asks_for_encryption(bytes) {
                return None;
            }
            *self = Self::detect(bytes);
        }
        let decoded = match self {
            Self::Postgres(decoder) => decoder.request(bytes),
            Self::Redis(decoder) => decoder.request(bytes),
            Self::Http => Ok(http::request(bytes)),
            Self::Tls => Ok(is_tls_data(bytes).then(|| sized("encrypted message", bytes))),
            Self::Undecided | Self::Opaque => Ok(Some(sized("message", bytes))),
        };
        decoded.unwrap_or_else(|Unreadable| {
            *self = Self::Opaque;
            Some(sized("message", bytes))
        })
    }

    /// A number that tells a poll that found work from one that found none.
    pub fn reply_class(&self, bytes: &[u8]) -> usize {
        match self {
            Self::Postgres(_) => postgres::has_rows(bytes).into(),
            Self::Redis(_) => redis::has_result(bytes).into(),
            _ => bytes.len(),
        }
    }

    /// Whether nothing but a pause shows where a message ends.
    pub fn lacks_framing(&self) -> bool {
        matches!(self, Self::Tls | Self::Opaque)
    }

    fn detect(bytes: &[u8]) -> Self {
        match bytes {
            [0x16, 0x03, ..] => Self::Tls,
            [b'*', b'1'..=b'9', ..] => Self::Redis(redis::Decoder::default()),
            [0, 0, _, _, 0, 3, 0, _, ..] => Self::Postgres(postgres::Decoder::default()),
            _ if http::request(bytes).is_some() => Self::Http,
            _ => Self::Opaque,
        }
    }
}

/// The bytes are not of the protocol that the connection began with.
struct Unreadable;

/// Records of the handshake, and alerts, are no calls.
fn is_tls_data(bytes: &[u8]) -> bool {
    !matches!(bytes, [0x14..=0x16, 0x03, ..])
}

fn sized(name: &str, bytes: &[u8]) -> Call {
    Call { name: name.to_owned(), size: Some(bytes.len()), ..Call::default() }
}

pub fn shape_of(parts: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    parts.hash(&mut hasher);
    hasher.finish()
}

/// Whether a word looks like part of a command, and not like an id or another generated value.
fn is_plain_word(word: &str) -> bool {
    let is_mixed_case = word.contains(char::is_uppercase) && word.contains(char::is_lowercase);
    let is_random = is_mixed_case && word.len() >= 16;
    !is_random && word.chars().all(|letter| letter.is_ascii_alphabetic() || "_-".contains(letter))
}

/// The call that stands for commands that were written together. One that writes outranks the others.
fn combine(calls: Vec<Call>) -> Option<Call> {
    /// A pipeline may hold hundreds of commands.
    const NAMES: usize = 4;
    let last = calls.last()?;
    let mut names: Vec<_> = calls.iter().map(|call| call.name.as_str()).collect();
    names.dedup();
    names.truncate(NAMES);
    let has = |role: &Role| calls.iter().any(|call| call.role == *role);
    Some(Call {
        name: names.join(", "),
        shape: shape_of(Vec::from_iter(calls.iter().map(|call| call.shape))),
        size: None,
        role: [Role::Write, Role::Unknown, Role::Wait, Role::Read].into_iter().find(has).unwrap_or(last.role),
        in_transaction: last.in_transaction,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const POSTGRES_STARTUP: &[u8] = b"\0\0\0\x09\0\x03\0\0\0";

    #[test]
    fn postgres_is_read_when_encryption_was_declined_and_measured_when_it_was_not() {
        let asks_for_tls = b"\0\0\0\x08\x04\xd2\x16\x2f";
        let mut plain = Decoder::default();
        assert_eq!([asks_for_tls, POSTGRES_STARTUP].map(|bytes| plain.request(bytes)), [None, None]);
        assert_eq!(plain.request(b"Q\0\0\0\x0bCOMMIT\0").unwrap().name, "COMMIT");

        let mut encrypted = Decoder::default();
        assert_eq!(
            [asks_for_tls, &b"\x16\x03\x01hello"[..]].map(|bytes| encrypted.request(bytes)),
            [None, None]
        );
        assert_eq!(encrypted.request(b"\x17\x03\x03data").unwrap().size, Some(7));
    }

    #[test]
    fn an_unknown_protocol_gives_only_sizes() {
        for bytes in [&b"put secret 12\n"[..], b"*1 star is not Redis\r\n"] {
            let call = Decoder::default().request(bytes).unwrap();
            assert_eq!((call.name.as_str(), call.size), ("message", Some(bytes.len())));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn no_bytes_make_a_decoder_panic(
            opening in prop::sample::select(vec![POSTGRES_STARTUP, b"*1\r\n", b"GET / HTTP/1.1\r\n", b"x"]),
            chunks in prop::collection::vec("[QPBEDC$*'\"/\\\\0-9a-cé \r\n\\x00-\\x09-]{1,24}", 1..6),
        ) {
            let mut decoder = Decoder::default();
            decoder.request(opening);
            for chunk in chunks {
                decoder.request(chunk.as_bytes());
                decoder.reply_class(chunk.as_bytes());
                sql::statements(&chunk);
            }
        }
    }
}
