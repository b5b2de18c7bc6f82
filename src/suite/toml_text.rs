//! Writes names and values as the TOML of a suite file, each on one line and safe to show on a terminal.

use serde_json::Value;

use super::{is_plain_name, numbers};

/// TOML has no null and no integer above 2^63, so templates stand for them.
pub fn inline(json: &Value) -> String {
    if let Some(as_typed) = numbers::spelling(json) {
        return as_typed.to_owned();
    }
    match json {
        Value::Null => quoted("{{ none }}"),
        Value::Number(number) if number.is_u64() && !number.is_i64() => {
            quoted(&format!("{{{{ {number} }}}}"))
        }
        Value::String(text) => quoted(text),
        Value::Array(items) => format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", ")),
        Value::Object(members) if !members.is_empty() => {
            let pairs = members.iter().map(|(name, member)| format!("{} = {}", key(name), inline(member)));
            format!("{{ {} }}", pairs.collect::<Vec<_>>().join(", "))
        }
        plain => plain.to_string(),
    }
}

pub fn key(name: &str) -> String {
    if is_plain_name(name) { name.to_owned() } else { quoted(name) }
}

/// The toml crate would leave characters as they are that a terminal does not show, and that so cannot be copied.
pub(super) fn quoted(text: &str) -> String {
    let escape = |letter: char| match letter {
        '"' | '\\' => format!("\\{letter}"),
        '\n' => "\\n".to_owned(),
        _ if !is_invisible(letter) => letter.to_string(),
        ..='\u{ffff}' => format!("\\u{:04X}", u32::from(letter)),
        _ => format!("\\U{:08X}", u32::from(letter)),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

pub(super) fn is_invisible(letter: char) -> bool {
    !"\"'\\".contains(letter) && letter.escape_debug().len() > 1
}
