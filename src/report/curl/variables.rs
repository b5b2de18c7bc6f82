//! Turns the text of recorded requests into shell words, with a variable for all that differs between runs.

use std::sync::LazyLock;

use indexmap::{IndexMap, IndexSet};
use regex::Regex;

use super::fresh::pattern;
use super::quote::Word;

static SECRET: LazyLock<Regex> = LazyLock::new(|| pattern(r"\[secret:([A-Za-z0-9_-]+)\]"));

/// What comes before an id in a path, a query or a JSON member.
static BEFORE_AN_ID: LazyLock<Regex> = LazyLock::new(|| pattern(r#"(?:/|[iI][dD](?:=|"\s*:\s*"?))$"#));

/// Text shorter than this, such as a serial id, also turns up by chance.
const DISTINCTIVE_LENGTH: usize = 8;

#[derive(Default)]
pub struct Variables {
    /// Recorded text, and the variable that stands for it from now on.
    pub bound: IndexMap<String, String>,
    /// The environment variables that the words so far need.
    pub credentials: IndexSet<String>,
    /// The recorded base URLs that the words so far use.
    pub bases: IndexSet<String>,
}

impl Variables {
    pub fn url(&mut self, url: &str, targets: &[String]) -> Word {
        let is_base =
            |target: &&str| url.strip_prefix(target).is_some_and(|path| path.starts_with(['/', '?']));
        let base = targets.iter().map(|target| target.trim_end_matches('/')).find(is_base);
        let mut word = Word::default();
        if let Some(base) = base {
            word.variable(&format!("base{}", self.bases.insert_full(base.to_owned()).0 + 1));
        }
        self.append(word, &url[base.map_or(0, str::len)..])
    }

    pub fn word(&mut self, text: &str) -> Word {
        self.append(Word::default(), text)
    }

    fn append(&mut self, mut word: Word, text: &str) -> Word {
        let mut found = Vec::new();
        for secret in SECRET.captures_iter(text) {
            let variable = format!("RETRYSAFE_{}", secret[1].to_ascii_uppercase().replace('-', "_"));
            self.credentials.insert(variable.clone());
            found.push((secret.get_match().range(), variable));
        }
        for (recorded, variable) in &self.bound {
            let places = text.match_indices(recorded).map(|(start, _)| start..start + recorded.len());
            let is_meant = |place: &std::ops::Range<usize>| {
                recorded.len() >= DISTINCTIVE_LENGTH
                    || !variable.starts_with("id")
                    || (BEFORE_AN_ID.is_match(&text[..place.start])
                        && !text[place.end..].starts_with(|next: char| next.is_alphanumeric() || next == '.'))
            };
            found.extend(places.filter(is_meant).map(|place| (place, variable.clone())));
        }
        found.sort_by_key(|(place, _)| (place.start, std::cmp::Reverse(place.end)));
        let mut done = 0;
        for (place, variable) in found {
            if place.start >= done {
                word.text(&text[done..place.start]);
                word.variable(&variable);
                done = place.end;
            }
        }
        word.text(&text[done..]);
        word
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_serial_id_is_replaced_only_where_an_id_stands() {
        let mut variables = Variables { bound: [("7".into(), "id1".into())].into(), ..Variables::default() };
        assert_eq!(variables.word("/v7/7/77").finish(), r#"'/v7/'"$id1"'/77'"#);
        assert_eq!(
            variables.word(r#"{"amount":7,"payerId":7}"#).finish(),
            r#"'{"amount":7,"payerId":'"$id1"'}'"#
        );
    }
}
