//! Finds what carries a write's idempotency key.

use super::document::Node;
use super::operation::{Operation, parameter};
use super::values::{SAMPLE_UUID, matches};
use crate::draft::entry::Key;
use crate::draft::names::{KeyLikelihood, is_one_of, key_likelihood, mentions, normalised};
use crate::suite::KeyIn;

const KEY_WORDS: &str = "idempoten dedup";

/// `wanted` is the key's name, if the user gave it.
pub fn find(write: &Operation, wanted: Option<&str>) -> Option<Key> {
    let mut candidates: Vec<(Key, Node)> = Vec::new();
    for parameter in write.parameters().filter(|parameter| parameter.get("schema").kind() != "boolean") {
        let name = parameter.text("name");
        let key = match parameter.text("in") {
            "header" => Key::header(name).ok(),
            "query" => Some(Key::new(KeyIn::Query, name)),
            _ => None,
        };
        let example =
            parameter.example().or(parameter.get("schema").example()).and_then(|value| value.as_str());
        let (quoted, is_required) =
            (example.is_some_and(|text| text.starts_with('"')), parameter.is("required"));
        candidates.extend(key.map(|key| (Key { quoted, is_required, ..key }, parameter)));
    }
    if let Some(request) = write.any_request().filter(|request| request.schema.kind() == "object") {
        let is_form = request.media_type.contains("urlencoded");
        let required = request.schema.required();
        let is_text = |name: &str, field: &Node| {
            matches!(field.kind(), "string" | "") && !field.is("readOnly") && !name.contains('.')
        };
        for (name, field) in request.schema.properties() {
            for (inner, field) in field.properties().into_iter().filter(|_| !is_form && !name.contains('.')) {
                let dotted = format!("{name}.{inner}");
                if is_text(inner, &field)
                    && (key_likelihood(inner) == Some(KeyLikelihood::Certain) || wanted == Some(&dotted))
                {
                    candidates.push((Key::new(KeyIn::Body, &dotted), field));
                }
            }
            if is_text(name, &field) {
                let key = Key::new(if is_form { KeyIn::Form } else { KeyIn::Body }, name);
                candidates.push((Key { is_required: required.contains(name), ..key }, field));
            }
        }
    }
    let prose = write.node.prose();
    let ranked = candidates.into_iter().filter_map(|(key, node)| {
        let rank = match wanted {
            Some(wanted) => wanted.eq_ignore_ascii_case(&key.name).then_some(KeyLikelihood::Certain),
            None => rank(write, &prose, &key, &node),
        };
        Some((rank?, Key { hex: refuses_uuids(&node), ..key }))
    });
    let (rank, key) = ranked.rev().max_by_key(|(rank, key)| (*rank, key.place == KeyIn::Header))?;
    let doubt = (rank < KeyLikelihood::Certain)
        .then_some("the server deduplicates by this; the description does not say so clearly.");
    Some(Key { doubt, ..key })
}

/// The key of a PUT whose caller chooses the record's id.
pub fn in_path(put: &Operation) -> Key {
    let id = put.path_parameter(parameter(put.last_segment()).unwrap_or_default());
    let doubt = Some("the caller chooses this id, and a second PUT makes no second record.");
    Key { hex: refuses_uuids(&id), doubt, ..Key::new(KeyIn::Path, "") }
}

/// Whether a parameter or a field takes a UUID's digits, but not its hyphens or its length.
fn refuses_uuids(key: &Node) -> bool {
    let schema = if key.value("schema").is_null() { key.clone() } else { key.get("schema") };
    let takes = |text: &str| {
        // Files often leave out the anchors that they mean.
        let fits = |pattern: &str| matches(&format!("^(?:{pattern})$"), text);
        schema.count("maxLength").is_none_or(|most| text.len() as u64 <= most)
            && schema.value("pattern").as_str().is_none_or(fits)
    };
    !takes(SAMPLE_UUID) && takes(&SAMPLE_UUID.replace('-', ""))
}

/// As in `CancelPaymentByIdempotencyKey`.
pub fn names_another_request(write: &Operation) -> bool {
    ["operationId", "summary"].iter().any(|key| normalised(write.node.text(key)).contains("byidempotency"))
}

fn rank(write: &Operation, prose: &str, key: &Key, node: &Node) -> Option<KeyLikelihood> {
    let by_name = key_likelihood(key.name.rsplit('.').next()?)?;
    let own_prose = node.prose();
    let is_denied = |text: &str| {
        text.contains("not idempoten") || text.contains("not an idempoten") || text.contains("not dedup")
    };
    if by_name == KeyLikelihood::Certain {
        return Some(by_name);
    }
    if is_denied(&own_prose) || is_denied(prose) {
        return None;
    }
    if mentions(&own_prose, KEY_WORDS) {
        return Some(KeyLikelihood::Likely);
    }
    // An update that carries the caller's id only relabels the record.
    if write.method != "post" {
        return None;
    }
    let replays = write.documents(200) && (write.documents(201) || write.documents(202));
    let is_promised = replays || mentions(prose, KEY_WORDS);
    match by_name {
        // In most APIs an optional one is only a label, and a documented conflict means that a known one is refused.
        KeyLikelihood::Likely => {
            let is_meant = key.is_required || mentions(&own_prose, "retr duplicate existing");
            (is_promised || (is_meant && !write.documents(409))).then_some(by_name)
        }
        _ => {
            let is_callers =
                is_one_of(&key.name, "requestid xrequestid clientrequestid clienttoken clientreference");
            let is_named = mentions(prose, KEY_WORDS)
                && normalised(&key.name).len() > 3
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
