//! Mints the keys of one case, and makes some of them nearly equal.

use std::collections::HashMap;

use crate::model::{Generated, Key, Origin};
use crate::suite::new_uuid;

#[derive(Default)]
pub struct Keys {
    by_record: HashMap<usize, String>,
    header_values: HashMap<usize, String>,
    unknown_ids: HashMap<usize, String>,
}

impl Keys {
    /// Every derived key but the padded and the free-form one is still a valid UUID of version 4.
    pub fn key(&mut self, record: usize, form: Key) -> Option<String> {
        let mut of = |record| self.by_record.entry(record).or_insert_with(mint).clone();
        Some(match form {
            Key::Absent => return None,
            Key::Fresh => of(record),
            Key::SameAs(other) | Key::Another(other) => of(other),
            Key::LastDiffers(other) => with_other_digit(of(other), 35),
            Key::FirstDiffers(other) => with_other_digit(of(other), 0),
            Key::Transposed(other) => {
                let key = of(other);
                [&key[..16], &key[17..18], &key[16..17], &key[18..]].concat()
            }
            Key::UpperCased(other) => of(other).to_uppercase(),
            Key::Padded(other) => format!(" {} ", of(other)),
            Key::FreeForm => format!("order:2027/{0}_{0}", of(record)),
        })
    }

    /// The random part of the key, as it is sent, and how it was made.
    pub fn origin(
        &mut self,
        record: usize,
        form: Key,
        as_sent: impl Fn(&str) -> String,
    ) -> Option<Generated> {
        let mut key = |record, form| self.key(record, form).map(|key| as_sent(&key));
        Some(match form {
            Key::LastDiffers(other)
            | Key::FirstDiffers(other)
            | Key::Transposed(other)
            | Key::UpperCased(other) => Generated::new(
                Origin::NearKey { of: key(other, Key::Fresh)?, change: form },
                key(record, form)?,
            ),
            Key::Padded(other) => Generated::new(Origin::Key, key(other, Key::Fresh)?),
            Key::FreeForm => Generated::new(Origin::Key, key(record, Key::Fresh)?),
            _ => Generated::new(Origin::Key, key(record, form)?),
        })
    }

    /// An id that no record has, and that stays the same when the record's request is repeated.
    pub fn unknown_id(&mut self, record: usize) -> String {
        self.unknown_ids.entry(record).or_insert_with(mint).clone()
    }

    pub fn header_value(&mut self, number: usize) -> String {
        self.header_values.entry(number).or_insert_with(mint).clone()
    }
}

/// A UUID that both swapping two digits and changing the case do change.
fn mint() -> String {
    let changes = |key: &String| key[16..17] != key[17..18] && key.contains(char::is_alphabetic);
    std::iter::repeat_with(|| new_uuid().to_string()).find(changes).unwrap_or_default()
}

fn with_other_digit(mut key: String, at: usize) -> String {
    let other = if &key[at..=at] == "0" { "1" } else { "0" };
    key.replace_range(at..=at, other);
    key
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn near_keys_are_distinct_uuids_of_version_four() {
        for _ in 0..500 {
            let mut keys = Keys::default();
            let forms = [Key::Fresh, Key::LastDiffers(0), Key::FirstDiffers(0), Key::Transposed(0)];
            let minted: HashSet<uuid::Uuid> =
                forms.map(|form| keys.key(0, form).unwrap().parse().unwrap()).into();
            assert_eq!(minted.len(), forms.len());
            assert!(
                minted
                    .iter()
                    .all(|key| key.get_version_num() == 4 && key.get_variant() == uuid::Variant::RFC4122)
            );
        }
    }
}
