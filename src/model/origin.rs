//! Where a request's generated values came from, and where an answer's facts were found.
//! With these a case can be repeated without its suite.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Exchange, Key, Request};

/// A value that we made up, and that must be new if the case is played again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Generated {
    /// As it stands in the request.
    pub value: String,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    /// A random UUID, with or without its hyphens, as an idempotency key.
    Key,
    /// Another key, changed a little.
    NearKey {
        of: String,
        change: Key,
    },
    Uuid,
    /// The letters that make a name or an e-mail address unique.
    Letters,
    /// A telephone or document number whose last four digits may be any.
    Digits,
    /// A Brazilian taxpayer number.
    Cpf,
}

/// Something that an answer holds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Fact {
    /// The record, if it is not the whole answer.
    Record,
    Id,
    Active,
    Expires,
    Issued,
    Readiness,
    Total,
    /// The rows on a list's first page.
    Rows,
    /// The id of a row, within that row.
    RowId,
}

impl Generated {
    pub fn new(origin: Origin, value: impl Into<String>) -> Self {
        Self { value: value.into(), origin }
    }
}

impl Request {
    pub fn contains(&self, text: &str) -> bool {
        let headers = self.headers.iter().map(|(_, value)| value);
        [&self.body, &self.url].into_iter().chain(headers).any(|part| part.contains(text))
    }
}

impl Exchange {
    /// Keeps the values that the request shows. It is masked already, so no secret is among them.
    pub fn note_generated(&mut self, values: &[Generated]) {
        self.generated = values.iter().filter(|it| self.request.contains(&it.value)).cloned().collect();
    }

    /// The JSON pointer at which the answer held the fact.
    pub fn place_of(&self, fact: Fact) -> Option<&str> {
        self.places.iter().find(|(found, _)| *found == fact).map(|(_, pointer)| pointer.as_str())
    }
}

/// The JSON pointer of `part`, which is borrowed from `whole`. An equal value elsewhere does not count.
pub fn pointer_to(part: &Value, whole: &Value) -> Option<String> {
    match whole {
        _ if std::ptr::eq(part, whole) => Some(String::new()),
        Value::Object(members) => members.iter().find_map(|(name, member)| {
            let rest = pointer_to(part, member)?;
            Some(format!("/{}{rest}", name.replace('~', "~0").replace('/', "~1")))
        }),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| Some(format!("/{index}{}", pointer_to(part, item)?))),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pointer_leads_to_the_very_value_and_not_to_an_equal_one() {
        let whole = serde_json::json!({ "id": 1, "a/b": [{ "id": 1 }] });
        assert_eq!(pointer_to(&whole["a/b"][0]["id"], &whole).unwrap(), "/a~1b/0/id");
        assert_eq!(pointer_to(&1.into(), &whole), None);
    }
}
