//! What passes between the backend and its dependencies, and which record it mentions. No value is kept in it.

use std::collections::HashMap;

use aho_corasick::{AhoCorasick, Match};

use super::protocols::Call;

/// Shorter text turns up in traffic by chance.
const DISTINCTIVE_LENGTH: usize = 8;

/// Shorter text counts only as a whole word: `payment-1` begins `payment-12`.
const UNIQUE_LENGTH: usize = 32;

/// A call on its way to a dependency, or the reply to it on its way back.
#[derive(Clone, Debug, Default)]
pub struct Message {
    pub at_us: u64,
    /// An index into the backend's dependencies.
    pub dependency: usize,
    pub connection: u64,
    /// A call and its reply have the same number.
    pub number: u64,
    pub call: Call,
    /// For a reply, a number that tells one kind of reply from another. The provider's is its status.
    pub reply: Option<usize>,
    pub mention: Mention,
}

/// Whose key or id the bytes hold, in rising order of weight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Mention {
    #[default]
    None,
    OtherRecord,
    /// The record whose request is being followed.
    Id,
    Key,
}

/// The keys and ids of the records that trials have made.
#[derive(Default)]
pub struct Markers {
    spellings: Vec<Vec<u8>>,
    /// For each spelling, its record and what it is to that record.
    owners: Vec<(usize, Mention)>,
    finder: Option<AhoCorasick>,
    /// Each record's id, where that is too short to be looked for.
    short_ids: HashMap<usize, String>,
}

impl Markers {
    pub fn add(&mut self, record: usize, text: &str, kind: Mention) {
        if kind == Mention::Id && (1..DISTINCTIVE_LENGTH).contains(&text.len()) {
            self.short_ids.insert(record, text.to_owned());
        }
        if text.len() < DISTINCTIVE_LENGTH || self.spellings.iter().any(|known| known == text.as_bytes()) {
            return;
        }
        self.spellings.push(text.into());
        if let Ok(uuid) = text.parse::<uuid::Uuid>() {
            self.spellings.extend([uuid.simple().to_string().into(), uuid.as_bytes().to_vec()]);
        }
        self.owners.resize(self.spellings.len(), (record, kind));
        let mut builder = AhoCorasick::builder();
        // The kind that is quickest to build: it is built again for every record.
        builder.kind(Some(aho_corasick::AhoCorasickKind::NoncontiguousNFA)).ascii_case_insensitive(true);
        self.finder = builder.build(&self.spellings).ok();
    }

    /// Each record that the bytes mention, and by what.
    pub fn find<'a>(&'a self, bytes: &'a [u8]) -> impl Iterator<Item = (usize, Mention)> + 'a {
        let matches = self.finder.iter().flat_map(move |finder| finder.find_overlapping_iter(bytes));
        let is_in_word = |place: Option<usize>| {
            place.and_then(|place| bytes.get(place)).is_some_and(u8::is_ascii_alphanumeric)
        };
        let stands_alone = move |found: &Match| {
            let is_binary = !bytes[found.range()].is_ascii();
            is_binary
                || found.len() >= UNIQUE_LENGTH
                || !(is_in_word(found.start().checked_sub(1)) || is_in_word(Some(found.end())))
        };
        matches.filter(stands_alone).map(|found| self.owners[found.pattern()])
    }

    /// The record whose short id the value ends in, such as `payment-17`.
    pub fn record_ending(&self, value: &str) -> Option<usize> {
        let is_end = |id: &str| value.strip_suffix(id).is_some_and(|rest| !rest.ends_with(char::is_numeric));
        self.short_ids.iter().filter(|(_, id)| is_end(id)).map(|(record, _)| *record).max()
    }

    pub fn mention(&self, bytes: &[u8], followed: usize) -> Mention {
        let mentions = self
            .find(bytes)
            .map(|(record, kind)| if record == followed { kind } else { Mention::OtherRecord });
        mentions.max().unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_is_found_by_any_spelling_of_its_key_but_not_by_a_short_id() {
        let key = uuid::Uuid::from_u128(0x0123_4567_89ab_cdef_0123_4567_89ab_cdef);
        let mut markers = Markers::default();
        markers.add(0, &key.to_string(), Mention::Key);
        markers.add(0, "17", Mention::Id);
        markers.add(1, "pay_000018", Mention::Id);
        assert_eq!(markers.mention(key.as_bytes(), 0), Mention::Key);
        assert_eq!(markers.mention(format!("pay_000018 {:X}", key.simple()).as_bytes(), 0), Mention::Key);
        assert_eq!(markers.mention(b"pay_000018", 0), Mention::OtherRecord);
        assert_eq!(markers.mention(b"id = 17", 0), Mention::None);
        assert_eq!(markers.mention(b"pay_0000180", 0), Mention::None);
    }
}
