//! What the words of a complaint say that a field should hold.

use std::sync::LazyLock;

use regex::Regex;
use rust_decimal::Decimal;
use serde_json::{Value, json};

use super::fields::loose;

/// Stands where only the user can know the value.
pub const PLACEHOLDER: &str = "CHANGE_ME";

/// Fields that generated data fits, by the end of their names.
const GENERATED: [(&str, &str); 7] = [
    ("birthdate", "birth_date"),
    ("dateofbirth", "birth_date"),
    ("email", "email"),
    ("gender", "gender"),
    ("occupation", "occupation"),
    ("phone", "us_phone"),
    ("phonenumber", "us_phone"),
];

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?i){text}")).expect("a valid pattern")
}

/// Only a plain word is taken, so that a server cannot write a template into the user's suite.
static ALLOWED: LazyLock<Regex> = LazyLock::new(|| {
    let list = "(?:one of|uno de|um de|(?:allowed|valid|accepted|supported) values|valores permitidos)";
    let filler = "(?: (?:the|following|allowed|values|are|is|los|os|siguientes|seguintes|valores))*";
    pattern(&format!(r#"(?:{list}{filler}[:= \[('"`]+|(?:should be|must be|expected) ['"`])([\w-]+)"#))
});

static UNWANTED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(?:unknown|unexpected|unrecogni[sz]ed|additional|extra) (?:field|param|propert|key|input)|should not exist\
         |is not (?:allowed|permitted)$|campo (?:desconocido|desconhecido)",
    )
});

static MISSING: LazyLock<Regex> =
    LazyLock::new(|| pattern("requir|missing|mandatory|obliga|obrigat|requerid|falta"));

static TOO_LOW: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\bmin\b|m[ií]nim|at least|too[ _](?:low|small)|greater than|between|>=|al menos|pelo menos|mayor|maior",
    )
});

static MONEY: LazyLock<Regex> = LazyLock::new(|| pattern(r"amount|monto|importe|valor|transfer|usd|\$"));

static NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b\d+(?:,\d{3})*(?:[.,]\d+)?\b"));

static CORRIDOR: LazyLock<Regex> =
    LazyLock::new(|| pattern("corridor|corredor|currenc|moneda|moeda|destination|country|pa[ií]s"));

pub fn is_unwanted(text: &str) -> bool {
    UNWANTED.is_match(text)
}

pub fn is_missing_field(field: &[String], text: &str) -> bool {
    !field.is_empty() && MISSING.is_match(text) && !TOO_LOW.is_match(text)
}

pub fn is_about_corridor(text: &str) -> bool {
    CORRIDOR.is_match(text)
}

/// Whether the text holds this country's code, or its currency's, which is that code and one more letter.
pub fn names_country(text: &str, country: &str) -> bool {
    let is_code = |word: &str| word.len() <= 3 && word.chars().all(|letter| letter.is_ascii_uppercase());
    text.split(|letter: char| !letter.is_alphanumeric())
        .any(|word| is_code(word) && word.starts_with(country))
}

/// Whether the text holds a value that is one word, or the name of a generated one: `curp` for `{{ fake.curp }}`.
pub fn names_value(text: &str, value: &str) -> bool {
    let name = value.trim_start_matches("{{ fake.").trim_end_matches(" }}");
    let mut words = text.split(|letter: char| !letter.is_alphabetic());
    !name.is_empty() && words.any(|word| word.eq_ignore_ascii_case(name))
}

pub fn is_about_money(text: &str) -> bool {
    MONEY.is_match(text)
}

pub fn is_too_low(text: &str) -> bool {
    TOO_LOW.is_match(text)
}

/// The smallest number in the text that is above `sent`, since the text may also quote that, or a maximum.
pub fn minimum(text: &str, sent: Decimal) -> Option<Decimal> {
    let numbers = NUMBER.find_iter(text).filter_map(|number| {
        // "1,000" and "1,000.50" have groups; "10,50" has a decimal comma.
        let number = number.as_str();
        let has_groups = number.split_once(',').is_some_and(|(_, rest)| rest.len() >= 3);
        crate::suite::decimal(&number.replace(',', if has_groups { "" } else { "." }).into())
    });
    numbers.filter(|number| *number > sent).min()
}

/// A value in place of `current`, or for a field that the body lacks. Nothing if the text gives no clue.
pub fn wanted(name: &str, current: Option<&Value>, text: &str) -> Option<Value> {
    let upper_case = current.and_then(Value::as_str).filter(|it| !it.contains("{{")).map(str::to_uppercase);
    let lower_text = text.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| lower_text.contains(word));
    let mut words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    if let Some(upper_case) = upper_case.filter(|upper| current.is_some_and(|current| current != upper))
        && (says(&["upper case", "uppercase"]) || words.any(|word| word == upper_case))
    {
        return Some(upper_case.into());
    }
    if let Some(allowed) = ALLOWED.captures_iter(text).last() {
        return Some(allowed[1].into());
    }
    if current.is_some_and(|current| current != PLACEHOLDER) {
        return None;
    }
    if let Some((_, generated)) = GENERATED.iter().find(|(end, _)| loose(name).ends_with(end)) {
        return Some(format!("{{{{ fake.{generated} }}}}").into());
    }
    let by_type = [
        (&["boolean", "be true", "be accepted"][..], json!(true)),
        (&["integer", "a number", "valid number", "expected number"], json!(1)),
        (&["uuid"], json!("{{ fake.uuid }}")),
        (&["an object", "expected object", "dictionary"], json!({})),
    ];
    by_type.into_iter().find(|(words, _)| says(words)).map(|(_, value)| value)
}
