//! Keeps the numbers of a body as they were typed. `Value` would turn `12.50` into `12.5` and round a long integer,
//! so from a file to a template, and from a template to the wire, such a number travels as marked text.

use std::borrow::Cow;

use indexmap::IndexMap;
use rust_decimal::Decimal;
use serde::ser::Error;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;
use serde_json::{Number, Value};

use super::{Resource, decimal};

/// A noncharacter, which Unicode reserves for a program's own use.
const MARK: char = '\u{fdd0}';

/// A JSON number, marked if `Value` would write it otherwise.
pub fn as_typed(text: &str) -> Option<Value> {
    let number: Number = text.parse().ok()?;
    Some(if number.to_string() == text { number.into() } else { marked(text) })
}

pub(super) fn marked(text: &str) -> Value {
    format!("{MARK}{text}").into()
}

/// The text of a marked number.
pub fn spelling(value: &Value) -> Option<&str> {
    value.as_str()?.strip_prefix(MARK).filter(|text| text.parse::<Number>().is_ok())
}

/// An amount, be it a number, a marked number or text.
pub fn amount(value: &Value) -> Option<Decimal> {
    spelling(value).map_or_else(|| decimal(value), |text| decimal(&text.into()))
}

pub fn parse(json: &str) -> serde_json::Result<Value> {
    // This reports a mistake at its true line, and bounds the depth.
    serde_json::from_str::<Value>(json)?;
    convert(serde_json::from_str(json)?)
}

fn convert(raw: &RawValue) -> serde_json::Result<Value> {
    let text = raw.get();
    if text.starts_with('{') {
        let members: IndexMap<String, &RawValue> = serde_json::from_str(text)?;
        members.into_iter().map(|(name, member)| Ok((name, convert(member)?))).collect()
    } else if text.starts_with('[') {
        serde_json::from_str::<Vec<&RawValue>>(text)?.into_iter().map(convert).collect()
    } else {
        as_typed(text).map_or_else(|| serde_json::from_str(text), Ok)
    }
}

pub fn to_json(value: &Value) -> String {
    serde_json::to_string(&Unmarked(value)).expect("a marked number is valid JSON")
}

struct Unmarked<'a>(&'a Value);

impl Serialize for Unmarked<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match (self.0, spelling(self.0)) {
            (_, Some(text)) => {
                RawValue::from_string(text.to_owned()).map_err(S::Error::custom)?.serialize(serializer)
            }
            (Value::Array(items), _) => serializer.collect_seq(items.iter().map(Unmarked)),
            (Value::Object(members), _) => {
                serializer.collect_map(members.iter().map(|(name, member)| (name, Unmarked(member))))
            }
            (other, _) => other.serialize(serializer),
        }
    }
}

impl Resource {
    /// A body of this resource as JSON, with the numbers that it has from the suite as they were typed.
    pub fn json_text(&self, body: &Value, pretty: bool) -> String {
        let body = self.respelled(body, marked);
        if pretty {
            serde_json::to_string_pretty(&Unmarked(&body)).unwrap_or_default()
        } else {
            to_json(&body)
        }
    }

    /// The same for a form, where every value is text.
    pub(super) fn with_numbers_as_text<'a>(&self, body: &'a Value) -> Cow<'a, Value> {
        self.respelled(body, |text| text.into())
    }

    fn respelled<'a>(&self, body: &'a Value, spell: fn(&str) -> Value) -> Cow<'a, Value> {
        let mut body = Cow::Borrowed(body);
        for template in [&self.body, &self.changes] {
            if template.has_typed_numbers() {
                template.respell(body.to_mut(), spell);
            }
        }
        body
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_come_back_as_typed() {
        let json = r#"{"a":12.50,"b":[12345678901234567890123,1E3,-0,0.10,7],"c":"12.50","d":null}"#;
        assert_eq!(to_json(&parse(json).unwrap()), json);
        assert_eq!(to_json(&parse(" [\r\n 1.0 , 2.00 ] ").unwrap()), "[1.0,2.00]");
    }
}
