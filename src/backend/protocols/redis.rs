//! Names the commands that a client writes to Redis.

use super::{Call, LARGEST_MESSAGE, Role, Unreadable, combine, is_plain_word, shape_of};

const HOUSEKEEPING: &[&str] = &[
    "AUTH",
    "CLIENT",
    "COMMAND",
    "CONFIG",
    "DISCARD",
    "ECHO",
    "HELLO",
    "INFO",
    "MULTI",
    "PING",
    "PSUBSCRIBE",
    "PUNSUBSCRIBE",
    "QUIT",
    "SCRIPT",
    "SELECT",
    "SUBSCRIBE",
    "UNSUBSCRIBE",
    "UNWATCH",
    "WATCH",
];
const WAITS: &[&str] = &[
    "BLMOVE",
    "BLMPOP",
    "BLPOP",
    "BRPOP",
    "BRPOPLPUSH",
    "BZMPOP",
    "BZPOPMAX",
    "BZPOPMIN",
    "XREAD",
    "XREADGROUP",
];
const READS: &[&str] = &[
    "EXISTS",
    "GET",
    "HEXISTS",
    "HGET",
    "HGETALL",
    "HMGET",
    "KEYS",
    "LLEN",
    "LRANGE",
    "MGET",
    "PTTL",
    "SCAN",
    "SISMEMBER",
    "SMEMBERS",
    "TTL",
    "ZRANGE",
    "ZRANGEBYSCORE",
    "ZREVRANGEBYSCORE",
    "ZSCORE",
];

#[derive(Default)]
pub struct Decoder {
    unread: Vec<u8>,
    in_transaction: bool,
}

impl Decoder {
    pub(super) fn request(&mut self, bytes: &[u8]) -> Result<Option<Call>, Unreadable> {
        let mut unread = std::mem::take(&mut self.unread);
        unread.extend_from_slice(bytes);
        let mut rest = unread.as_slice();
        let mut calls = Vec::new();
        while let Some(words) = take_command(&mut rest)? {
            calls.extend(self.call(&words));
        }
        unread.drain(..unread.len() - rest.len());
        self.unread = unread;
        Ok(combine(calls))
    }

    fn call(&mut self, words: &[&[u8]]) -> Option<Call> {
        let name = String::from_utf8_lossy(words.first()?).to_ascii_uppercase();
        match name.as_str() {
            "MULTI" => self.in_transaction = true,
            "EXEC" | "DISCARD" => self.in_transaction = false,
            _ => {}
        }
        let role = match name.as_str() {
            name if HOUSEKEEPING.contains(&name) => return None,
            name if WAITS.contains(&name) => Role::Wait,
            name if READS.contains(&name) => Role::Read,
            "EXEC" => Role::Commit,
            _ => Role::Write,
        };
        let first_argument = String::from_utf8_lossy(words.get(1).copied().unwrap_or_default());
        let shape = match name.as_str() {
            // The argument is the script, or its digest.
            "EVAL" | "EVALSHA" => shape_of(&first_argument),
            _ => shape_of((
                &name,
                Vec::from_iter(first_argument.split(':').filter(|part| is_plain_word(part))),
            )),
        };
        Some(Call { name, shape, size: None, role, in_transaction: self.in_transaction })
    }
}

/// Takes one command from the front of `bytes`, if it has arrived whole.
fn take_command<'a>(bytes: &mut &'a [u8]) -> Result<Option<Vec<&'a [u8]>>, Unreadable> {
    let mut rest = *bytes;
    let Some(count) = take_length(&mut rest, b'*')? else { return Ok(None) };
    let mut words = Vec::new();
    for _ in 0..count {
        let Some(length) = take_length(&mut rest, b'$')? else { return Ok(None) };
        let Some((word, after)) = rest.split_at_checked(length + 2) else { return Ok(None) };
        words.push(&word[..length]);
        rest = after;
    }
    *bytes = rest;
    Ok(Some(words))
}

fn take_length(bytes: &mut &[u8], sign: u8) -> Result<Option<usize>, Unreadable> {
    let digits = bytes.iter().skip(1).take_while(|byte| byte.is_ascii_digit()).count();
    match bytes.split_at_checked(digits + 3) {
        None => Ok(None),
        Some(([first, number @ .., b'\r', b'\n'], rest)) if *first == sign => {
            *bytes = rest;
            let length = String::from_utf8_lossy(number).parse().ok();
            length.filter(|length| *length <= LARGEST_MESSAGE).map(Some).ok_or(Unreadable)
        }
        Some(_) => Err(Unreadable),
    }
}

pub fn has_result(reply: &[u8]) -> bool {
    let nothing: [&[u8]; 6] = [b"$-1\r", b"*-1\r", b"*0\r", b":0\r", b"_\r", b"%0\r"];
    !nothing.iter().any(|start| reply.starts_with(start))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encoded(commands: &str) -> Vec<u8> {
        let mut text = String::new();
        for command in commands.split("; ") {
            text += &format!("*{}\r\n", command.split(' ').count());
            command.split(' ').for_each(|word| text += &format!("${}\r\n{word}\r\n", word.len()));
        }
        text.into_bytes()
    }

    fn decoded(commands: &str) -> Option<Call> {
        Decoder::default().request(&encoded(commands)).ok().unwrap()
    }

    #[test]
    fn commands_are_named_without_their_values() {
        for (commands, name, role) in [
            ("set idem:7f3a secret NX", "SET", Role::Write),
            ("PING; GET idem:7f3a", "GET", Role::Read),
            ("MULTI; HSET a b c; LPUSH jobs 1; EXEC", "HSET, LPUSH, EXEC", Role::Write),
            ("BRPOP jobs 1", "BRPOP", Role::Wait),
        ] {
            let call = decoded(commands).unwrap();
            assert_eq!((call.name.as_str(), call.role, call.in_transaction), (name, role, false));
        }
        assert_eq!(decoded("PING"), None);
    }

    #[test]
    fn the_shape_follows_the_kind_of_key() {
        let shape = |command| decoded(command).unwrap().shape;
        assert_eq!(shape("SET lock:7f3a 1"), shape("SET lock:99b0 2"));
        assert_ne!(shape("SET lock:7f3a 1"), shape("SET result:7f3a 1"));
    }

    #[test]
    fn a_command_counts_when_its_last_byte_comes() {
        let (bytes, mut decoder) = (encoded("SET a b"), Decoder::default());
        let found: Vec<_> =
            bytes.chunks(1).map(|byte| decoder.request(byte).ok().unwrap().is_some()).collect();
        assert_eq!(found.iter().position(|found| *found), Some(bytes.len() - 1));
    }
}
