//! The secrets that we were told about, which are masked wherever they turn up.

use aho_corasick::{AhoCorasick, MatchKind};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use indexmap::IndexMap;
use percent_encoding::utf8_percent_encode;

use super::shapes::DISTINCTIVE_LENGTH;
use super::{MASK_START, in_form, in_json};
use crate::model::URL_RESERVED;

#[derive(Default)]
pub struct Given {
    /// Each way to write a secret, and its mask.
    spellings: IndexMap<String, String>,
    finder: Option<AhoCorasick>,
    /// The secret behind each mask.
    values: IndexMap<String, String>,
}

impl Given {
    pub fn add(&mut self, name: &str, value: &str) {
        if value.is_empty() || self.spellings.contains_key(value) {
            return;
        }
        let mut mask = format!("{MASK_START}{name}]");
        if self.values.contains_key(&mask) {
            // A renewed token must not pass for the one before it.
            mask = format!("{MASK_START}{name}_{}]", self.values.len());
        }
        let json = in_json(value);
        let spellings = [
            value.to_owned(),
            in_json(&json),
            json.replace('/', "\\/"),
            json,
            quick_xml::escape::escape(value).into_owned(),
            in_form(value),
            utf8_percent_encode(value, URL_RESERVED).collect(),
            BASE64_STANDARD_NO_PAD.encode(value),
        ];
        for spelling in spellings {
            self.spellings.entry(spelling).or_insert_with(|| mask.clone());
        }
        self.values.insert(mask, value.to_owned());
        let finder =
            AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(self.spellings.keys());
        self.finder = Some(finder.expect("credentials are far below the automaton's limits"));
    }

    pub fn value_behind(&self, mask: &str) -> Option<&str> {
        self.values.get(mask).map(String::as_str)
    }

    /// A short secret is masked only as a whole word.
    pub fn mask(&self, text: &mut String) {
        // The usual case, a header that is one credential, needs no search.
        if let Some((_, mask)) = self.spellings.iter().find(|(spelling, _)| *spelling == text) {
            return text.clone_from(mask);
        }
        let Some(finder) = self.finder.as_ref().filter(|finder| finder.is_match(text.as_str())) else {
            return;
        };
        let mut masked = String::with_capacity(text.len());
        finder.replace_all_with(text, &mut masked, |found, secret, masked| {
            let (before, after) = (&text[..found.start()], &text[found.end()..]);
            let neighbours = [before.chars().next_back(), after.chars().next()];
            let by_chance = secret.len() < DISTINCTIVE_LENGTH
                && neighbours.into_iter().flatten().any(char::is_alphanumeric);
            // Text may pass through here twice, and a password may be `secret` or `password`.
            let is_in_mask = before.ends_with(MASK_START)
                || (before.ends_with('[') && text[found.start() - 1..].starts_with(MASK_START));
            let mask = &self.spellings[found.pattern().as_usize()];
            masked.push_str(if by_chance || is_in_mask { secret } else { mask });
            true
        });
        *text = masked;
    }
}
