//! Finds what carries a create's idempotency key.

use super::document::Node;
use super::routes::Operation;
use crate::draft::names::{Keyness, is_one_of, keyness, mentions, squeezed};
use crate::draft::outline::Key;

const KEY_WORDS: &str = "idempoten dedup";

/// `wanted` is the user's word on the key's name.
pub fn find(create: &Operation, wanted: Option<&str>) -> Option<Key> {
    let mut candidates: Vec<(Key, Node)> = Vec::new();
    for parameter in create.parameters().filter(|parameter| parameter.get("schema").kind() != "boolean") {
        let name = parameter.text("name");
        let key = match parameter.text("in") {
            "header" => Key::header(name).ok(),
            "query" => Some(Key::field("query", name.to_owned())),
            _ => None,
        };
        let example =
            parameter.example().or(parameter.get("schema").example()).and_then(|value| value.as_str());
        let (quoted, is_required) =
            (example.is_some_and(|text| text.starts_with('"')), parameter.is("required"));
        candidates.extend(key.map(|key| (Key { quoted, is_required, ..key }, parameter)));
    }
    if let Some(request) = create.request().filter(|request| request.schema.kind() == "object") {
        let is_form = request.media_type.contains("urlencoded");
        let required = request.schema.required();
        let is_text = |name: &str, field: &Node| {
            matches!(field.kind(), "string" | "") && !field.is("readOnly") && !name.contains('.')
        };
        for (name, field) in request.schema.properties() {
            for (inner, field) in field.properties().into_iter().filter(|_| !is_form && !name.contains('.')) {
                let dotted = format!("{name}.{inner}");
                if is_text(inner, &field)
                    && (keyness(inner) == Some(Keyness::Certain) || wanted == Some(&dotted))
                {
                    candidates.push((Key::field("body", dotted), field));
                }
            }
            if is_text(name, &field) {
                let key = Key::field(if is_form { "form" } else { "body" }, name.to_owned());
                candidates.push((Key { is_required: required.contains(name), ..key }, field));
            }
        }
    }
    let prose = create.node.prose();
    let ranked = candidates.into_iter().filter_map(|(key, node)| {
        let rank = match wanted {
            Some(wanted) => wanted.eq_ignore_ascii_case(&key.name).then_some(Keyness::Certain),
            None => rank(create, &prose, &key, &node),
        };
        Some((rank?, key))
    });
    let (rank, key) = ranked.rev().max_by_key(|(rank, key)| (*rank, key.place == "header"))?;
    let doubt = (rank < Keyness::Certain)
        .then_some("the server deduplicates by this; the description does not quite say so.");
    Some(Key { doubt, ..key })
}

fn rank(create: &Operation, prose: &str, key: &Key, node: &Node) -> Option<Keyness> {
    let by_name = keyness(key.name.rsplit('.').next()?)?;
    let own_prose = node.prose();
    let is_denied = |text: &str| {
        text.contains("not idempoten") || text.contains("not an idempoten") || text.contains("not dedup")
    };
    if by_name == Keyness::Certain {
        return Some(by_name);
    }
    if is_denied(&own_prose) || is_denied(prose) {
        return None;
    }
    if mentions(&own_prose, KEY_WORDS) {
        return Some(Keyness::Likely);
    }
    let replays = create.documents(200) && (create.documents(201) || create.documents(202));
    let is_promised = replays || mentions(prose, KEY_WORDS);
    match by_name {
        // In most APIs an optional one is only a label, and a documented conflict means that a known one is refused.
        Keyness::Likely => {
            let is_meant = key.is_required || mentions(&own_prose, "retr duplicate existing");
            (is_promised || (is_meant && !create.documents(409))).then_some(by_name)
        }
        _ => {
            let is_callers =
                is_one_of(&key.name, "requestid xrequestid clientrequestid clienttoken clientreference");
            let is_named = mentions(prose, KEY_WORDS)
                && squeezed(&key.name).len() > 3
                && prose.contains(&key.name.to_lowercase());
            (is_promised && is_callers || is_named).then_some(by_name)
        }
    }
}

/// A header that the API's introduction names, for files that do not repeat it on each operation.
pub fn in_introduction(description: &str) -> Option<&str> {
    let mut words = description.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-');
    words.find(|word| is_one_of(word, "idempotencykey xidempotencykey") && word.contains('-'))
}
