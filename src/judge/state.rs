//! Whether two sightings of a record show the same state.

use std::sync::Arc;

use serde_json::Value;

use super::Difference;
use super::intents::Try;
use crate::model::{Kind, State, parse_time};
use crate::suite::decimal;

/// Each field that was there and is now different or gone, with both values. One that was null may be filled in later.
pub fn changes<'a>(
    before: &'a State,
    after: &'a State,
) -> impl Iterator<Item = (&'a Arc<str>, &'a Value, &'a Value)> {
    let pairs = before.iter().map(|(field, was)| (field, was, after.get(field).unwrap_or(&Value::Null)));
    pairs.filter(|(_, was, is)| !was.is_null() && !same(was, is))
}

/// A field in which the first answer echoed its request, and the replay's answer has another value.
pub fn echo_changed(original: &Try, replay: &Try) -> Option<Difference> {
    let mut changed = changes(&original.exchange.seen.echo, &replay.exchange.seen.echo);
    let is_echo =
        |field: &str, was: &Value| original.attempt.sent.get(field).is_some_and(|sent| same(sent, was));
    let (field, was, is) = changed.find(|(field, was, is)| !is.is_null() && is_echo(field, was))?;
    let expected = format!("{field} is still {}, as in request {}", brief(was), original.number);
    let actual = format!("{field} is {} in request {}", brief(is), replay.number);
    Some(Difference::new(Kind::StateChanged, expected, actual, [original.number, replay.number]))
}

pub fn timestamp(value: &Value) -> Option<(i128, u32)> {
    moment(value.as_str()?)
}

/// A field of `shown` that holds what only `foreign` sent, and not what any of `own` holds.
pub fn taken_from<'a>(shown: &'a State, foreign: &State, own: &[&State]) -> Option<(&'a str, String)> {
    let is_taken = |field: &str, value: &Value| {
        let holds = |state: &State| state.get(field).is_some_and(|sent| same(sent, value));
        holds(foreign) && !own.iter().any(|own| holds(own))
    };
    shown.iter().find(|(field, value)| is_taken(field, value)).map(|(field, value)| (&**field, brief(value)))
}

/// Whether the text is a timestamp without a fraction of a second.
pub fn is_whole_second(text: &str) -> bool {
    moment(text).is_some_and(|(_, digits)| digits == 0)
}

/// A timestamp's nanoseconds from the epoch, and the digits of its fraction.
pub fn moment(text: &str) -> Option<(i128, u32)> {
    let fraction = text.get(19..)?.strip_prefix('.').unwrap_or_default();
    let time = parse_time(text)?;
    Some((time.as_nanosecond(), fraction.bytes().take_while(u8::is_ascii_digit).count().min(9) as u32))
}

/// Equal, allowing for what a round trip through a database does to an amount's scale and a timestamp's precision.
pub fn same(a: &Value, b: &Value) -> bool {
    match (a, b) {
        _ if a == b => true,
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b)),
        (Value::Object(a), Value::Object(b)) => a
            .keys()
            .chain(b.keys())
            .all(|name| same(a.get(name).unwrap_or(&Value::Null), b.get(name).unwrap_or(&Value::Null))),
        _ => {
            let moments = timestamp(a).zip(timestamp(b));
            match moments {
                Some(((a, a_digits), (b, b_digits))) => {
                    (a - b).abs() < 10_i128.pow(9 - a_digits.min(b_digits))
                }
                None => decimal(a).is_some_and(|a| Some(a) == decimal(b)),
            }
        }
    }
}

pub fn brief(value: &Value) -> String {
    value.to_string().chars().take(160).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn scale_precision_and_member_order_are_not_changes() {
        assert!(same(
            &json!({ "amount": "1.5", "currency": "USD" }),
            &json!({ "currency": "USD", "amount": 1.50 })
        ));
        assert!(same(&json!("2026-06-01T10:00:00.123456789"), &json!("2026-06-01T10:00:00.123457")));
    }

    #[test]
    fn the_smallest_step_that_both_can_show_is_a_change() {
        assert!(!same(&json!("2026-06-01T10:00:00.123Z"), &json!("2026-06-01T10:00:00.124Z")));
        assert!(!same(&json!("2026-06-01T10:00:00"), &json!("2026-06-01T10:00:01")));
        assert!(!same(&json!("1.50"), &json!("1.51")));
    }
}
