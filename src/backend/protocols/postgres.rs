//! Follows the messages that a client writes to PostgreSQL, to know which statement each one runs.

use std::collections::HashMap;

use super::sql::{Statement, statements};
use super::{Call, LARGEST_MESSAGE, Role, Unreadable, combine};

#[derive(Default)]
pub struct Decoder {
    unread: Vec<u8>,
    has_started: bool,
    prepared: HashMap<Vec<u8>, Vec<Statement>>,
    /// The statement of the last Bind, which the next Execute runs.
    bound: Vec<Statement>,
    in_transaction: bool,
}

/// Whether this is the request for TLS or GSSAPI that may come before the start-up message.
pub fn asks_for_encryption(bytes: &[u8]) -> bool {
    matches!(bytes, [0, 0, 0, 8, 0x04, 0xd2, 0x16, 0x2f | 0x30])
}

impl Decoder {
    pub(super) fn request(&mut self, bytes: &[u8]) -> Result<Option<Call>, Unreadable> {
        let mut unread = std::mem::take(&mut self.unread);
        if !self.has_started && unread.is_empty() {
            // The start-up message alone has no type byte, so it is given one.
            unread.push(0);
            self.has_started = true;
        }
        unread.extend_from_slice(bytes);
        let mut rest = unread.as_slice();
        let mut calls = Vec::new();
        while let Some((kind, body)) = take_message(&mut rest)? {
            let run = self.statements_run_by(kind, body);
            calls.extend(run.into_iter().filter_map(|statement| self.call(statement)));
        }
        unread.drain(..unread.len() - rest.len());
        self.unread = unread;
        Ok(combine(calls))
    }

    fn statements_run_by(&mut self, kind: u8, body: &[u8]) -> Vec<Statement> {
        let mut texts = body.split(|byte| *byte == 0);
        let (first, second) = (texts.next().unwrap_or_default(), texts.next().unwrap_or_default());
        match kind {
            b'Q' => return statements(&String::from_utf8_lossy(first)),
            b'E' => return self.bound.clone(),
            b'P' => drop(self.prepared.insert(first.to_vec(), statements(&String::from_utf8_lossy(second)))),
            b'B' => self.bound = self.prepared.get(second).cloned().unwrap_or_default(),
            b'C' => drop(first.strip_prefix(b"S").and_then(|name| self.prepared.remove(name))),
            _ => {}
        }
        Vec::new()
    }

    fn call(&mut self, statement: Statement) -> Option<Call> {
        let Statement::Run(call) = statement else {
            self.in_transaction = true;
            return None;
        };
        if matches!(call.role, Role::Commit | Role::Rollback) {
            self.in_transaction = false;
        }
        Some(Call { in_transaction: self.in_transaction, ..call })
    }
}

/// Takes the type and the body of one message from the front of `bytes`, if it has arrived whole.
fn take_message<'a>(bytes: &mut &'a [u8]) -> Result<Option<(u8, &'a [u8])>, Unreadable> {
    let Some(([kind, length @ ..], rest)) = bytes.split_first_chunk::<5>() else { return Ok(None) };
    let length = u32::from_be_bytes(*length) as usize;
    if !(4..=LARGEST_MESSAGE).contains(&length) {
        return Err(Unreadable);
    }
    let Some((body, rest)) = rest.split_at_checked(length - 4) else { return Ok(None) };
    *bytes = rest;
    Ok(Some((*kind, body)))
}

/// Whether the reply holds a row, or says that one was changed.
pub fn has_rows(mut reply: &[u8]) -> bool {
    // A command's tag ends in its number of rows.
    let counts_some = |tag: &[u8]| matches!(tag, [.., b'0'..=b'9', 0]) && !tag.ends_with(b" 0\0");
    std::iter::from_fn(|| take_message(&mut reply).ok().flatten())
        .any(|(kind, body)| kind == b'D' || (kind == b'C' && counts_some(body)))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn messages(parts: &[(u8, &str)]) -> Vec<u8> {
        let framed = |(kind, body): &(u8, &str)| {
            [&[*kind][..], &(body.len() as u32 + 4).to_be_bytes(), body.as_bytes()].concat()
        };
        parts.iter().flat_map(framed).collect()
    }

    fn send(decoder: &mut Decoder, parts: &[(u8, &str)]) -> Option<(String, bool)> {
        decoder.request(&messages(parts)).ok().unwrap().map(|call| (call.name, call.in_transaction))
    }

    #[test]
    fn a_prepared_statement_is_a_call_only_when_it_runs() {
        let decoder = &mut Decoder { has_started: true, ..Decoder::default() };
        assert_eq!(send(decoder, &[(b'P', "s1\0INSERT INTO payments VALUES ($1)\0"), (b'S', "")]), None);
        let run = [(b'B', "\0s1\0"), (b'E', "\0"), (b'S', "")];
        assert_eq!(send(decoder, &run), Some(("INSERT payments".to_owned(), false)));
        assert_eq!(send(decoder, &[(b'Q', "BEGIN\0")]), None);
        assert_eq!(send(decoder, &run), Some(("INSERT payments".to_owned(), true)));
        assert_eq!(send(decoder, &[(b'Q', "COMMIT\0")]), Some(("COMMIT".to_owned(), false)));
    }

    #[test]
    fn a_reply_shows_whether_a_poll_found_work() {
        for (tag, expected) in
            [("SELECT 0\0", false), ("UPDATE 1\0", true), ("UPDATE 10\0", true), ("BEGIN\0", false)]
        {
            assert_eq!(has_rows(&messages(&[(b'C', tag), (b'Z', "I")])), expected, "{tag}");
        }
    }
}
