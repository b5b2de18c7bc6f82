//! Reads a command's body, and finds its idempotency key.

use anyhow::{Context, bail};
use serde_json::{Map, Value, json};

use super::command::Command;
use crate::draft::entry::Key;
use crate::draft::names::{KeyLikelihood, key_likelihood};
use crate::suite::{KeyIn, numbers, text};

/// The body, and whether it is a form.
pub fn parse_body(command: &Command) -> anyhow::Result<(Value, bool)> {
    let data = command.data.as_str();
    if data.is_empty() {
        return Ok((json!({}), false));
    }
    if data.starts_with(['{', '[']) {
        return Ok((numbers::parse(data).context("the body is not valid JSON")?, false));
    }
    let media_type = command.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("content-type"));
    if !data.contains('=') || media_type.is_some_and(|(_, value)| !value.contains("urlencoded")) {
        bail!("the body is neither a JSON object or array nor a URL-encoded form");
    }
    let mut fields = Map::new();
    for (name, value) in url::form_urlencoded::parse(data.as_bytes()) {
        match name.strip_suffix("[]").map(|list| fields.entry(list).or_insert(json!([]))) {
            Some(Value::Array(items)) => items.push(value.into()),
            _ => _ = fields.insert(name.into_owned(), value.into()),
        }
    }
    Ok((fields.into(), true))
}

pub fn find_key(command: &Command, body: &Value, wanted: Option<&str>) -> anyhow::Result<Key> {
    let mut candidates: Vec<(KeyIn, String, bool)> = Vec::new();
    candidates.extend(
        command.headers.iter().map(|(name, value)| (KeyIn::Header, name.clone(), value.starts_with('"'))),
    );
    candidates.extend(command.url.query_pairs().map(|(name, _)| (KeyIn::Query, name.into_owned(), false)));
    for (name, member) in body.as_object().into_iter().flatten().filter(|(name, _)| !name.contains('.')) {
        candidates.extend(text(member).map(|_| (KeyIn::Body, name.clone(), false)));
        let nested = member.as_object().into_iter().flatten();
        let nested = nested.filter(|(inner, value)| value.is_string() && !inner.contains('.'));
        candidates.extend(nested.map(|(inner, _)| (KeyIn::Body, format!("{name}.{inner}"), false)));
    }
    let rank = |name: &str| match wanted {
        Some(wanted) => wanted.eq_ignore_ascii_case(name).then_some(KeyLikelihood::Certain),
        None => key_likelihood(name).filter(|key_likelihood| *key_likelihood >= KeyLikelihood::Likely),
    };
    let ranked = candidates.into_iter().filter_map(|candidate| Some((rank(&candidate.1)?, candidate)));
    let Some((key_likelihood, (place, name, quoted))) = ranked.rev().max_by_key(|ranked| ranked.0) else {
        let last = command.url.path().rsplit('/').next().unwrap_or_default();
        if command.method == "PUT" && wanted.is_none() && uuid::Uuid::try_parse(last).is_ok() {
            let doubt = Some("the caller chooses the id in the path, and that id is the key.");
            return Ok(Key { hex: !last.contains('-'), doubt, ..Key::new(KeyIn::Path, "") });
        }
        let doubt =
            wanted.is_none().then_some("the command had no idempotency key, so the usual header is assumed.");
        return Ok(Key { doubt, ..Key::header(wanted.unwrap_or("Idempotency-Key"))? });
    };
    let doubt = (key_likelihood < KeyLikelihood::Certain).then_some("the server deduplicates by this field.");
    let named = if place == KeyIn::Header { Key::header(&name)? } else { Key::new(place, &name) };
    Ok(Key { quoted, doubt, ..named })
}
