//! The secrets that we were not told about. Each gets a number, so that equal ones stay equal and different ones
//! different, and the mask says nothing of the value.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::hash::BuildHasher;
use std::ops::Bound;

use super::MASK_START;
use super::names::{Secrecy, label};
use super::scan::{Find, Reason, Written, find, is_word_byte};
use super::shapes::is_distinctive;

/// Under a name such as `token`, anything shorter is a currency, a state or a count.
const SHORTEST_LIKELY: usize = 6;

#[derive(Default)]
pub struct Found {
    masks: HashMap<String, String>,
    /// The secrets that can be recognised without their names, with their masks.
    distinctive: BTreeMap<String, String>,
    /// Hashes of the values that have been shown, such as ids. To mask one later would make it differ from itself.
    shown: HashSet<u64>,
    /// The names that the suite gives to keys and cursors, as labels.
    public_names: Vec<String>,
}

/// A secret that was replaced.
pub struct Replaced {
    pub mask: String,
    pub value: String,
    pub was_number: bool,
}

impl Found {
    pub fn spare_name(&mut self, name: &str) {
        self.public_names.push(label(name));
    }

    pub fn is_spared(&self, name: &str) -> bool {
        self.public_names.contains(&label(name))
    }

    pub fn show(&mut self, value: &str) {
        if !self.masks.contains_key(value) {
            self.shown.insert(self.shown.hasher().hash_one(value));
        }
    }

    pub fn is_shown(&self, value: &str) -> bool {
        self.shown.contains(&self.shown.hasher().hash_one(value))
    }

    /// The first name that a value is seen under stays in its mask.
    pub fn mask_for(&mut self, name: &str, value: &str) -> String {
        if let Some(mask) = self.masks.get(value) {
            return mask.clone();
        }
        let mask = format!("{MASK_START}{}-{}]", label(name), self.masks.len() + 1);
        self.masks.insert(value.to_owned(), mask.clone());
        if is_distinctive(value) && !self.is_shown(value) {
            self.distinctive.insert(value.to_owned(), mask.clone());
        }
        mask
    }

    /// The mask for a value that looks secret for this reason, unless more speaks against it.
    pub fn judge(&mut self, name: &str, value: &str, reason: Reason) -> Option<String> {
        // A shell variable stands for a secret in the commands that we print.
        let is_hidden = value.is_empty() || value.starts_with("$RETRYSAFE_") || is_masked(value);
        let is_secret = match reason {
            Reason::Named(Secrecy::Certain) => true,
            Reason::Named(Secrecy::Possible) => false,
            _ => value.len() >= SHORTEST_LIKELY && !self.is_shown(value),
        };
        if is_hidden || !is_secret || self.is_spared(name) {
            return None;
        }
        let name = match reason {
            Reason::Named(_) => name,
            Reason::Token => "token",
            Reason::Card => "card_number",
        };
        Some(self.mask_for(name, value))
    }

    /// Masks what its name or its shape gives away.
    pub fn mask(&mut self, text: &mut String) -> Vec<Replaced> {
        let (mut masked, mut done, mut replaced) = (String::new(), 0, Vec::new());
        for Find { place, name, reason, written } in find(text) {
            let value = decode(&text[place.clone()], written);
            let Some(mask) = self.judge(&name, &value, reason) else { continue };
            let quote = if let Written::JsonNumber(quote) = written { quote } else { "" };
            masked.extend([&text[done..place.start], quote, &mask, quote]);
            done = place.end;
            replaced.push(Replaced { mask, value: value.into_owned(), was_number: !quote.is_empty() });
        }
        if !replaced.is_empty() {
            *text = masked + &text[done..];
        }
        replaced
    }

    /// Masks the secrets found so far where they are repeated without their names, as in an error's text.
    pub fn mask_repeats(&self, text: &mut String) {
        if self.distinctive.is_empty() {
            return;
        }
        let bytes = text.as_bytes();
        let (mut masked, mut done) = (String::new(), 0);
        for at in 0..bytes.len() {
            let starts_word = bytes[at].is_ascii_graphic() && (at == 0 || !is_word_byte(bytes[at - 1]));
            if at < done || !starts_word {
                continue;
            }
            let rest = &text[at..];
            let nearest =
                self.distinctive.range::<str, _>((Bound::Unbounded, Bound::Included(rest))).next_back();
            if let Some((secret, mask)) = nearest.filter(|(secret, _)| rest.starts_with(*secret)) {
                masked.extend([&text[done..at], mask]);
                done = at + secret.len();
            }
        }
        if done > 0 {
            *text = masked + &text[done..];
        }
    }
}

/// Whether the value holds masks, and beside them nothing that could be a secret: `Bearer [secret:token]`.
pub fn is_masked(value: &str) -> bool {
    let Some((before, masks)) = value.split_once(MASK_START) else { return false };
    let after_each = masks.split(MASK_START).filter_map(|mask| Some(mask.split_once(']')?.1));
    // A word before `=` is the name of a cookie.
    let mut words = after_each.chain([before]).flat_map(|text| text.split_inclusive([' ', ';', '=']));
    !words.any(|word| !word.ends_with('=') && is_distinctive(word.trim_end_matches([' ', ';'])))
}

fn decode<'a>(text: &'a str, written: Written) -> Cow<'a, str> {
    match written {
        Written::JsonString if text.contains('\\') => {
            serde_json::from_str(&format!("\"{text}\"")).map_or(text.into(), Cow::Owned)
        }
        Written::FormValue => percent_encoding::percent_decode_str(&text.replace('+', " "))
            .decode_utf8_lossy()
            .into_owned()
            .into(),
        _ => text.into(),
    }
}
