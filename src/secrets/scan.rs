//! Finds secrets in text by name and by shape. It reads JSON, forms, URLs, XML and prose alike, and parses none of
//! them, so that all else in the text stays as it was sent.

use std::borrow::Cow;
use std::ops::Range;

use super::MASK_START;
use super::names::{Secrecy, is_public, secrecy};
use super::shapes::{card_length, is_distinctive, is_token};

const LONGEST_NAME: usize = 64;

/// Letters, digits, `_`, `-` and `.`. Every byte of every request and answer is tested, and a table needs no branch.
static WORD_BYTES: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0_u8);
    while byte.is_ascii() {
        table[byte as usize] = byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.');
        byte += 1;
    }
    table
};

pub struct Find<'a> {
    pub place: Range<usize>,
    /// The name that the value stood under; empty if it had none.
    pub name: Cow<'a, str>,
    pub reason: Reason,
    pub written: Written<'a>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    Named(Secrecy),
    Token,
    Card,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Written<'a> {
    Plain,
    JsonString,
    /// Its mask needs these quotes, for the JSON to stay valid.
    JsonNumber(&'a str),
    FormValue,
}

/// The secrets in `text`, in order and without overlap.
pub fn find(text: &str) -> Vec<Find<'_>> {
    let bytes = text.as_bytes();
    let (mut finds, mut at) = (Vec::new(), 0);
    let mut last_separator = None;
    while at < bytes.len() {
        let found = finds.len();
        let mut next = at + 1;
        match bytes[at] {
            b'[' if text[at..].starts_with(MASK_START) => next = at + MASK_START.len(),
            b':' | b'=' | b'>' => {
                last_separator = Some(at);
                find_named(text, at, &mut finds);
            }
            byte if is_word_byte(byte) => {
                let word = word_at(text, at);
                next = at + word.len().max(1);
                finds.extend(find_shaped(text, at, word, last_separator.take()));
            }
            _ => {}
        }
        at = finds[found..].last().map_or(next, |find| find.place.end.max(at + 1));
    }
    finds
}

pub fn is_word_byte(byte: u8) -> bool {
    WORD_BYTES[usize::from(byte)]
}

/// Without a full stop that ends a sentence.
fn word_at(text: &str, at: usize) -> &str {
    let length = text[at..].bytes().take_while(|byte| is_word_byte(*byte)).count();
    let word = &text[at..at + length];
    Some(word.trim_end_matches('.')).filter(|word| !word.is_empty()).unwrap_or(word)
}

/// The quote that `text` begins with. JSON within a JSON string has a backslash before each.
fn opening_quote(text: &str) -> Option<&'static str> {
    ["\"", "\\\"", "'"].into_iter().find(|quote| text.starts_with(quote))
}

/// The name before a separator, and the quote that closes it.
fn name_before(text: &str, separator: usize) -> (Cow<'_, str>, Option<&'static str>) {
    let before = text[..separator].trim_end_matches(' ');
    let quote = ["\\\"", "\"", "'"].into_iter().find(|quote| before.ends_with(quote));
    let before = &before[..before.len() - quote.map_or(0, str::len)];
    let is_name_byte = |byte: &u8| is_word_byte(*byte) || b"[]%".contains(byte);
    let length = before.bytes().rev().take(LONGEST_NAME).take_while(is_name_byte).count();
    let name = &before[before.len() - length..];
    let is_encoded = name.bytes().any(|byte| byte == b'%');
    (
        if is_encoded { percent_encoding::percent_decode_str(name).decode_utf8_lossy() } else { name.into() },
        quote,
    )
}

fn find_shaped<'a>(text: &'a str, at: usize, word: &str, separator: Option<usize>) -> Option<Find<'a>> {
    let (length, reason) = match text.as_bytes()[at] {
        b'2'..=b'6' => (card_length(&text[at..])?, Reason::Card),
        _ if is_token(word) => (word.len(), Reason::Token),
        _ => return None,
    };
    // A number in a path is an id.
    if reason == Reason::Card && text[..at].ends_with('/') {
        return None;
    }
    let (name, quote) = separator.map(|separator| name_before(text, separator)).unwrap_or_default();
    if is_public(&name) {
        return None;
    }
    let written = match (quote, text[..at].trim_end().bytes().next_back()) {
        (Some(quote), Some(b':')) => Written::JsonNumber(quote),
        (None, Some(b'=')) => Written::FormValue,
        _ => Written::Plain,
    };
    Some(Find { place: at..at + length, name, reason, written })
}

fn find_named<'a>(text: &'a str, separator: usize, finds: &mut Vec<Find<'a>>) {
    let (name, name_quote) = name_before(text, separator);
    let Some(secrecy @ (Secrecy::Likely | Secrecy::Certain)) = secrecy(&name) else { return };
    let mut add = |place: Range<usize>, written| {
        finds.push(Find { place, name: name.clone(), reason: Reason::Named(secrecy), written });
    };
    let skip = |at: usize, skipped: &[char]| text.len() - text[at..].trim_start_matches(skipped).len();
    let until = |at: usize, ends: &[char]| at..text[at..].find(ends).map_or(text.len(), |length| at + length);
    let start = skip(separator + 1, &[' ', '\n', '\r', '\t']);

    match (text.as_bytes()[separator], name_quote) {
        (b'>', _) => {
            let is_opening_tag =
                text[..separator].strip_suffix(&*name).is_some_and(|it| it.ends_with(['<', ':']));
            let content = until(start, &['<', '>', '\n']);
            if is_opening_tag && text[content.end..].starts_with("</") {
                add(content, Written::Plain);
            }
        }
        (b':', Some(_)) if text[start..].starts_with('[') && !text[start..].starts_with(MASK_START) => {
            let mut at = start + 1;
            while let Some((place, end)) = quoted(text, skip(at, &[' ', '\n', ','])) {
                add(place, Written::JsonString);
                at = end;
            }
        }
        (b':', Some(quote)) => match quoted(text, start) {
            Some((place, _)) => add(place, Written::JsonString),
            None if text[start..].starts_with(|first: char| first.is_ascii_digit()) => {
                add(start..start + word_at(text, start).len(), Written::JsonNumber(quote));
            }
            None => {}
        },
        (b'=', None) if start == separator + 1 => match quoted(text, start) {
            Some((place, _)) => add(place, Written::Plain),
            None => add(until(start, &['&', ';', ' ', '\n', '\r', '"', '\'', '\\', '<']), Written::FormValue),
        },
        // In prose, such as `Authorization: Bearer X`, only the looks of the value tell it from the next word.
        (b':', None) => {
            let ends = [' ', '\n', '\r', ',', ';', '"', '\'', '\\', '<', ')'];
            let mut place = until(start, &ends);
            if ["Bearer", "Basic", "Token"].contains(&&text[place.clone()]) {
                place = until(skip(place.end, &[' ']), &ends);
            }
            if is_distinctive(&text[place.clone()]) && !text[place.clone()].contains("://") {
                add(place, Written::Plain);
            }
        }
        _ => {}
    }
}

/// What stands between the quote at `at` and its partner, and where that partner ends.
fn quoted(text: &str, at: usize) -> Option<(Range<usize>, usize)> {
    let quote = opening_quote(&text[at..])?;
    let (bytes, start) = (text.as_bytes(), at + quote.len());
    let mut end = start;
    while !bytes.get(end..)?.starts_with(quote.as_bytes()) {
        // An unescaped quote ends the string that all of this stands in.
        if bytes.get(end) == Some(&b'"') {
            return None;
        }
        end += if bytes.get(end) == Some(&b'\\') { 2 } else { 1 };
    }
    Some((start..end, end + quote.len()))
}
