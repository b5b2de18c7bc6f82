//! Small pieces of wording, and the making safe of text that others wrote.

use std::borrow::Cow;

/// Text from a server or a user, made safe for a terminal and for XML: characters that would act
/// rather than show are spelt out. Line feeds and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(acts) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if acts(character) { shown.extend(character.escape_default()) } else { shown.push(character) }
    }
    Cow::Owned(shown)
}

/// Controls, Unicode's line separators, the marks that reorder text, and the two that XML forbids.
fn acts(character: char) -> bool {
    (character.is_control() && !matches!(character, '\n' | '\t'))
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// At most `limit` characters, printable and on one line.
pub fn line(text: &str, limit: usize) -> String {
    printable(&clip(text, limit)).replace(['\n', '\t'], " ")
}

/// At most `limit` characters, the last of them an ellipsis if some were dropped.
pub fn clip(text: &str, limit: usize) -> Cow<'_, str> {
    let mut starts = text.char_indices().skip(limit.saturating_sub(1));
    match (starts.next(), starts.next()) {
        (Some((end, _)), Some(_)) => Cow::Owned(format!("{}…", &text[..end])),
        _ => Cow::Borrowed(text),
    }
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first `limit` items, and how many more there are.
pub fn some_of<T: ToString>(items: impl IntoIterator<Item = T>, limit: usize) -> Vec<String> {
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items.by_ref().take(limit).map(|item| item.to_string()).collect();
    match items.count() {
        0 => {}
        more => shown.push(format!("and {more} more")),
    }
    shown
}

pub fn micros(us: u64) -> String {
    match us {
        ..1_000 => format!("{us} µs"),
        1_000..10_000 => format!("{:.1} ms", us as f64 / 1e3),
        _ => millis(us / 1_000),
    }
}

pub fn millis(ms: u64) -> String {
    match ms {
        ..1_000 => format!("{ms} ms"),
        1_000..60_000 => format!("{:.1} s", ms as f64 / 1e3),
        _ => format!("{} min {} s", ms / 60_000, ms / 1_000 % 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn characters_that_act_are_spelt_out() {
        assert_eq!(printable("a\x1b[2J\r\u{202e}\u{ffff}\r\nJoão"), "a\\u{1b}[2J\\r\\u{202e}\\u{ffff}\nJoão");
    }

    #[test]
    fn clipping_counts_characters() {
        assert_eq!([clip("ããã", 3), clip("ãããã", 3)], ["ããã", "ãã…"]);
    }
}
