//! Generated values for the fields that a server commonly wants unique, so that a second record is not refused.

use super::names::{ends_in_word, has_word, is_one_of};
use super::table::{expression, literal};

/// Digits of a UUID: enough that runs do not meet, and few enough for short fields.
const SUFFIX: usize = 8;

/// What is known of a string field.
#[derive(Default)]
pub struct Field<'a> {
    pub name: &'a str,
    pub example: &'a str,
    pub format: &'a str,
    pub max_length: Option<u64>,
    /// Its description says that it is unique.
    pub is_unique: bool,
}

impl Field<'_> {
    /// A template that differs for each record, if the field looks as if it must.
    pub fn fresh(&self) -> Option<String> {
        const LABELS: &str = "externalid username login handle slug sku reference clientreference merchantreference \
                              externalreference referenceid ordernumber invoicenumber requestid nonce";
        if self.format == "email" || (has_word(self.name, "email") && self.example.contains('@')) {
            return Some(expression("fake.email"));
        }
        if ends_in_word(self.name, "phone mobile") || is_one_of(self.name, "phonenumber") {
            return self.example.starts_with("+1").then(|| expression("fake.us_phone"));
        }
        if !self.is_unique && !is_one_of(self.name, LABELS) {
            return None;
        }
        if self.format == "uuid" || uuid::Uuid::try_parse(self.example).is_ok() {
            return Some(expression("fake.uuid"));
        }
        let room = usize::try_from(self.max_length.unwrap_or(u64::MAX)).ok()?.checked_sub(SUFFIX)?;
        let stem: String = self.example.chars().take(room).collect();
        self.format.is_empty().then(|| literal(&stem) + &expression(&format!("fake.uuid[:{SUFFIX}]")))
    }
}

/// Whether a body holds a template from `Field::fresh`.
pub fn has_fresh(body: &serde_json::Value) -> bool {
    body.to_string().contains("{{ fake.")
}
