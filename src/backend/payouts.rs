//! Which of the provider's calls are payouts.

use std::collections::{BTreeSet, HashSet};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::protocols::{Call, Role};
use super::traffic::Markers;
use crate::model::{Request, parse_time};

/// The last part of a path that logs in or asks for a price, and moves no money.
const PAYING_NOTHING: [&str; 9] =
    ["auth", "authenticate", "login", "oauth", "token", "tokens", "quote", "quotes", "rates"];

/// A time this close to now says when a call was sent, and not what it asks for.
const JUST_NOW: SignedDuration = SignedDuration::from_mins(1);

/// How the provider's calls are counted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counting {
    pub key: KeyPlace,
    /// Such as `POST /payouts/*/confirm`. If there are none, every write but a login or a quote counts.
    pub routes: Vec<String>,
}

/// Where the provider takes the key under which it pays only once.
#[derive(Clone, Debug, PartialEq)]
pub enum KeyPlace {
    Header(String),
    /// A member of a JSON body, with dots between the names of nested ones, or a field of a form.
    Body(String),
    Query(String),
    Path,
    /// The provider pays for every call.
    None,
}

impl Default for KeyPlace {
    fn default() -> Self {
        Self::Header("Idempotency-Key".to_owned())
    }
}

/// A write that the provider answered. It stays in memory: reports get only its route, and a number for its key.
#[derive(Clone, Debug, Default)]
pub struct ProviderWrite {
    pub at_us: u64,
    pub route: String,
    pub key: Option<String>,
    pub status: u16,
    path: String,
    /// The values of the query and the body, without the key and the time of sending.
    asked: Vec<(String, String)>,
    /// Without the key.
    headers: Vec<(String, String)>,
    /// The body's values by name, and the key under no name.
    pub(super) fields: Vec<(String, String)>,
    /// The URL, the body and the headers' values.
    pub(super) text: String,
}

impl Counting {
    /// The request as a write that may pay, if it is one.
    pub fn write(
        &self,
        request: &Request,
        text: String,
        at_us: u64,
        now: Timestamp,
    ) -> Option<ProviderWrite> {
        let (path, query) = request.url.split_once('?').unwrap_or((&request.url, ""));
        let call = Call::http(&request.method, path);
        let counts = match self.routes.is_empty() {
            true => {
                call.role == Role::Write
                    && !path.rsplit('/').take(1).any(|last| PAYING_NOTHING.contains(&last))
            }
            false => self.routes.iter().any(|route| is_route(route, &request.method, path)),
        };
        if !counts {
            return None;
        }
        let mut fields = fields_of(&request.body);
        let value_of = |pairs: &[(String, String)], name: &str| {
            pairs.iter().find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value.clone())
        };
        let key = match &self.key {
            KeyPlace::Header(name) => value_of(&request.headers, name),
            KeyPlace::Body(name) => value_of(&fields, name),
            KeyPlace::Query(name) => value_of(&form_fields(query), name),
            KeyPlace::Path => Some(path.to_owned()),
            KeyPlace::None => None,
        };
        let key = key.filter(|key| !key.is_empty());
        let mut asked = [form_fields(query), fields.clone()].concat();
        asked.retain(|(_, value)| !is_just_now(value, now));
        let mut headers = request.headers.clone();
        match &self.key {
            KeyPlace::Header(key) => headers.retain(|(name, _)| !name.eq_ignore_ascii_case(key)),
            KeyPlace::Body(key) | KeyPlace::Query(key) => {
                asked.retain(|(name, _)| !name.eq_ignore_ascii_case(key))
            }
            KeyPlace::Path | KeyPlace::None => {}
        }
        fields.extend(key.clone().map(|key| (String::new(), key)));
        Some(ProviderWrite {
            at_us,
            route: call.name,
            key,
            status: 0,
            path: path.to_owned(),
            asked,
            headers,
            fields,
            text,
        })
    }
}

/// A route may leave out its method. `*` and `{name}` stand for one part of the path.
fn is_route(route: &str, method: &str, path: &str) -> bool {
    let (its_method, pattern) = route.trim().split_once(' ').unwrap_or(("", route.trim()));
    let parts = |path: &str| path.trim().trim_matches('/').split('/').map(str::to_owned).collect::<Vec<_>>();
    let (pattern, path) = (parts(pattern), parts(path));
    let is_write = Call::http(method, "").role == Role::Write;
    (its_method.eq_ignore_ascii_case(method) || (its_method.is_empty() && is_write))
        && pattern.len() == path.len()
        && pattern.iter().zip(&path).all(|(wanted, part)| wanted == part || wanted.starts_with(['*', '{']))
}

fn fields_of(body: &str) -> Vec<(String, String)> {
    fn gather(name: String, value: &Value, fields: &mut Vec<(String, String)>) {
        let inner = |part: &str| if name.is_empty() { part.to_owned() } else { format!("{name}.{part}") };
        match value {
            Value::Object(members) => {
                members.iter().for_each(|(part, member)| gather(inner(part), member, fields))
            }
            Value::Array(items) => {
                (0..).zip(items).for_each(|(place, item)| gather(inner(&format!("{place}")), item, fields))
            }
            Value::String(text) => fields.push((name, text.clone())),
            Value::Null => {}
            other => fields.push((name, other.to_string())),
        }
    }
    let Ok(json) = serde_json::from_str(body) else { return form_fields(body) };
    let mut fields = Vec::new();
    gather(String::new(), &json, &mut fields);
    fields
}

/// Whether the value is the present time: in RFC 3339, or in seconds or milliseconds from the epoch.
fn is_just_now(value: &str, now: Timestamp) -> bool {
    let number = value.parse::<f64>().ok().map(|number| number as i64);
    let readings = [
        parse_time(value),
        number.and_then(|seconds| Timestamp::from_second(seconds).ok()),
        number.and_then(|milliseconds| Timestamp::from_millisecond(milliseconds).ok()),
    ];
    readings.into_iter().flatten().any(|time| now.duration_since(time).abs() < JUST_NOW)
}

fn form_fields(text: &str) -> Vec<(String, String)> {
    url::form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

impl ProviderWrite {
    pub fn answered(self, status: u16) -> Self {
        Self { status, ..self }
    }

    pub fn succeeded(&self) -> bool {
        (200..400).contains(&self.status)
    }

    /// The trial's record whose key or id it holds.
    pub fn named_record(&self, markers: &Markers) -> Option<usize> {
        markers.find(self.text.as_bytes()).next().map(|(record, _)| record)
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(found, _)| found == name).map(|(_, value)| value.as_str())
    }
}

/// The payouts that the provider has made: writes under one key are one.
pub fn count_payouts<'a>(writes: impl IntoIterator<Item = &'a ProviderWrite>) -> usize {
    let mut keys = HashSet::new();
    let made = writes.into_iter().filter(|write| write.succeeded());
    made.filter(|write| write.key.as_ref().is_none_or(|key| keys.insert(key))).count()
}

/// How many of the writes ask for different things, such as a payout and its fee. Their keys make no difference.
/// A header does only if each of the `payments` sends it with that value, as it would an account and not a signature.
pub fn count_different<'a>(
    writes: impl IntoIterator<Item = &'a ProviderWrite>,
    payments: &[&[&ProviderWrite]],
) -> usize {
    let is_constant = |header: &&(String, String)| {
        payments.iter().all(|writes| writes.iter().any(|write| write.headers.contains(header)))
    };
    let content = |write: &'a ProviderWrite| {
        (&write.path, &write.asked, BTreeSet::from_iter(write.headers.iter().filter(is_constant)))
    };
    writes.into_iter().map(content).collect::<HashSet<_>>().len()
}

#[cfg(test)]
pub mod tests {
    use super::*;

    fn write(counting: &Counting, line: &str, key: &str, body: &str) -> Option<ProviderWrite> {
        let (method, url) = line.split_once(' ').unwrap();
        let headers = vec![("idempotency-key".to_owned(), key.to_owned())];
        let request = Request { method: method.into(), url: url.into(), headers, body: body.into() };
        let now = Timestamp::from_second(1_800_000_000).unwrap();
        counting.write(&request, format!("{key} {body}"), 0, now).map(|write| write.answered(200))
    }

    pub fn payout(at_us: u64, key: &str, reference: &str) -> ProviderWrite {
        let body = format!(r#"{{"amount": 12, "reference": "{reference}"}}"#);
        ProviderWrite { at_us, ..write(&Counting::default(), "POST /payouts", key, &body).unwrap() }
    }

    #[test]
    fn writes_count_unless_they_are_logins_or_quotes_or_off_the_given_routes() {
        let narrowed = Counting { routes: vec!["/payouts/*/send".to_owned()], ..Counting::default() };
        for (line, by_default, when_narrowed) in [
            ("POST /payouts/7/send?a=1", true, true),
            ("GET /payouts/7/send", false, false),
            ("POST /recipients", true, false),
            ("POST /v3/quotes", false, false),
            ("POST /oauth/token", false, false),
        ] {
            let counts =
                [&Counting::default(), &narrowed].map(|counting| write(counting, line, "", "").is_some());
            assert_eq!(counts, [by_default, when_narrowed], "{line}");
        }
    }

    #[test]
    fn the_key_is_read_from_its_place() {
        for (key, body, expected) in [
            (KeyPlace::default(), "", Some("h")),
            (KeyPlace::Body("batch.id".into()), r#"{"batch": {"id": 7}}"#, Some("7")),
            (KeyPlace::Body("id".into()), "amount=1&id=a%20b", Some("a b")),
            (KeyPlace::Query("id".into()), "", Some("q")),
            (KeyPlace::Path, "", Some("/payouts/p")),
            (KeyPlace::None, "", None),
        ] {
            let found = write(&Counting { key, routes: vec![] }, "PUT /payouts/p?id=q", "h", body).unwrap();
            assert_eq!(found.key.as_deref(), expected);
        }
    }

    #[test]
    fn calls_under_one_key_are_one_payout_and_a_refusal_is_none() {
        let writes = [
            payout(0, "a", ""),
            payout(0, "a", ""),
            payout(0, "", ""),
            payout(0, "", ""),
            payout(0, "b", "").answered(402),
        ];
        assert_eq!(count_payouts(&writes), 3);
    }

    #[test]
    fn another_key_does_not_make_another_request() {
        assert_eq!(count_different(&[payout(0, "a", "pay-1"), payout(0, "b", "pay-1")], &[]), 1);
        assert_eq!(count_different(&[payout(0, "pay-1", "pay-1"), payout(0, "b", "pay-1")], &[]), 1);
        assert_eq!(count_different(&[payout(0, "a", "pay-1"), payout(0, "b", "fee-1")], &[]), 2);
    }

    #[test]
    fn a_query_makes_another_request_and_the_time_of_sending_does_not() {
        let counting = Counting { key: KeyPlace::Query("key".into()), routes: vec![] };
        for (calls, expected) in [
            ([("to=shop", ""), ("to=fees", "")], 2),
            ([("key=a", ""), ("key=b", "")], 1),
            ([("ts=1800000000", ""), ("ts=1800000001.5", "")], 1),
            ([("", r#"{"at": 1800000000001}"#), ("", r#"{"at": 1800000000009}"#)], 1),
            ([("", r#"{"at": "2027-01-15T08:00:00.1"}"#), ("", r#"{"at": "2027-01-15T09:00:01+01:00"}"#)], 1),
            ([("", r#"{"at": "2027-01-15T08:00:00Z"}"#), ("", r#"{"at": "2027-02-15T08:00:00Z"}"#)], 2),
            ([("account=1700000001", ""), ("account=1700000002", "")], 2),
            ([("a=1e30&b=NaN", ""), ("a=-inf&b=253402300800", "")], 2),
        ] {
            let writes =
                calls.map(|(query, body)| write(&counting, &format!("POST /pay?{query}"), "", body).unwrap());
            assert_eq!(count_different(&writes, &[]), expected, "{calls:?}");
        }
    }

    #[test]
    fn a_header_makes_another_request_only_if_every_payment_has_its_value() {
        let with =
            |value: &str| ProviderWrite { headers: vec![("x".into(), value.into())], ..payout(0, "", "") };
        let [shop, fees, first, second] = ["shop", "fees", "signature-1", "signature-2"].map(with);
        assert_eq!(count_different([&shop, &fees], &[&[&shop, &fees], &[&fees, &shop]]), 2);
        assert_eq!(count_different([&first, &second], &[&[&first, &second], &[&shop, &fees]]), 1);
    }
}
