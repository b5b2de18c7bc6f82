//! The one place where secrets are masked. Everything that is kept or shown has passed through it.

use std::sync::RwLock;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use percent_encoding::utf8_percent_encode;
use serde_json::Value;

use crate::model::{Outcome, Request, URL_RESERVED};

/// Headers whose values are secret whoever made them.
const SECRET_HEADERS: [&str; 4] = ["authorization", "proxy-authorization", "cookie", "set-cookie"];

/// Text shorter than this turns up by chance in ids and numbers, so it is masked only as a whole word.
const DISTINCTIVE_LENGTH: usize = 8;

#[derive(Default)]
pub struct Secrets(RwLock<Known>);

#[derive(Default)]
struct Known {
    spellings: Vec<String>,
    masks: Vec<String>,
    finder: Option<AhoCorasick>,
}

impl Secrets {
    /// From now on `value` reads `[secret:NAME]`, also where it is escaped for JSON, HTML or a URL, or in base64.
    pub fn add(&self, name: &str, value: &str) {
        let mut known = self.0.write().expect("no panic holds this lock");
        if value.is_empty() || known.spellings.iter().any(|spelling| spelling == value) {
            return;
        }
        let in_json =
            |text: &str| Value::from(text).to_string()[1..].strip_suffix('"').unwrap_or_default().to_owned();
        let json = in_json(value);
        let spellings = [
            value.to_owned(),
            in_json(&json),
            json.replace('/', "\\/"),
            json,
            quick_xml::escape::escape(value).into_owned(),
            url::form_urlencoded::byte_serialize(value.as_bytes()).collect(),
            utf8_percent_encode(value, URL_RESERVED).collect(),
            BASE64_STANDARD_NO_PAD.encode(value),
        ];
        for spelling in spellings {
            if !known.spellings.contains(&spelling) {
                known.spellings.push(spelling);
                known.masks.push(format!("[secret:{name}]"));
            }
        }
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&known.spellings);
        known.finder = Some(finder.expect("credentials are far below the automaton's limits"));
    }

    pub fn mask(&self, text: &mut String) {
        let known = self.0.read().expect("no panic holds this lock");
        // The usual case, a header that is one credential, needs no search.
        if let Some(whole) = known.spellings.iter().position(|spelling| spelling == text) {
            return text.clone_from(&known.masks[whole]);
        }
        let Some(finder) = known.finder.as_ref().filter(|finder| finder.is_match(text.as_str())) else {
            return;
        };
        let mut masked = String::with_capacity(text.len());
        finder.replace_all_with(text, &mut masked, |found, secret, masked| {
            let neighbours = [text[..found.start()].chars().next_back(), text[found.end()..].chars().next()];
            let by_chance = secret.len() < DISTINCTIVE_LENGTH
                && neighbours.into_iter().flatten().any(char::is_alphanumeric);
            masked.push_str(if by_chance { secret } else { &known.masks[found.pattern()] });
            true
        });
        *text = masked;
    }

    pub fn masked(&self, text: impl Into<String>) -> String {
        let mut text = text.into();
        self.mask(&mut text);
        text
    }

    pub fn mask_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => self.mask(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_value(item)),
            Value::Object(members) => {
                let masked = std::mem::take(members).into_iter().map(|(name, mut member)| {
                    self.mask_value(&mut member);
                    (self.masked(name), member)
                });
                *members = masked.collect();
            }
            _ => {}
        }
    }

    pub fn mask_request(&self, request: &mut Request) {
        self.mask(&mut request.url);
        self.mask_message(&mut request.headers, &mut request.body);
    }

    pub fn mask_outcome(&self, outcome: &mut Outcome) {
        match outcome {
            Outcome::Answered(answer) => self.mask_message(&mut answer.headers, &mut answer.body),
            Outcome::NotSent { why } | Outcome::Unknown { why } => self.mask(why),
            Outcome::Cut { .. } => {}
        }
    }

    fn mask_message(&self, headers: &mut [(String, String)], body: &mut String) {
        for (name, value) in headers {
            self.mask(value);
            let is_secret = SECRET_HEADERS.iter().any(|secret| name.eq_ignore_ascii_case(secret));
            if is_secret && (name == "set-cookie" || !value.contains("[secret:")) {
                *value = format!("[secret:{}]", name.to_ascii_lowercase().replace('-', "_"));
            }
        }
        // Any character of a secret can hide behind a \u escape, until the JSON is written out afresh.
        if body.contains("\\u")
            && let Ok(json) = serde_json::from_str::<Value>(body)
        {
            *body = json.to_string();
        }
        self.mask(body);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Answer;

    fn masked_body(secret: &str, body: &str) -> String {
        let secrets = Secrets::default();
        secrets.add("key", secret);
        let mut outcome = Outcome::Answered(Answer { body: body.to_owned(), ..Answer::default() });
        secrets.mask_outcome(&mut outcome);
        outcome.answer().unwrap().body.clone()
    }

    #[test]
    fn a_secret_is_masked_in_every_spelling() {
        for echo in
            ["s3/cr+t=&x", r"s3\/cr+t=&x", "s3%2Fcr%2Bt%3D%26x", "s3/cr+t=&amp;x", r"s3/cr\u002bt\u003d&x"]
        {
            assert_eq!(masked_body("s3/cr+t=&x", &format!(r#"{{"e":"{echo}"}}"#)), r#"{"e":"[secret:key]"}"#);
        }
    }

    #[test]
    fn a_short_secret_is_masked_as_a_word_and_leaves_other_words_whole() {
        assert_eq!(masked_body("a1", "bad key a1, id 9a1f"), "bad key [secret:key], id 9a1f");
    }
}
