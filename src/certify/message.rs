//! A request taken apart into the values that it holds, be it a client's or one filled from the suite.

use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::form_urlencoded;

use crate::model::Request;
use crate::suite::text;

/// Names and values, in the order in which they were sent.
pub type Fields = Vec<(String, String)>;

pub struct Message {
    pub method: String,
    pub segments: Vec<String>,
    pub query: Fields,
    pub headers: Fields,
    /// A form is read into an object.
    pub body: Value,
    /// The body's strings and numbers. Dots in a name lead into nested values.
    pub fields: Fields,
}

impl Message {
    /// The request's URL is a path below the base URL.
    pub fn of(request: &Request) -> Self {
        let (path, query) = request.url.split_once('?').unwrap_or((&request.url, ""));
        let segments = path.split('/').filter(|part| !part.is_empty());
        let body = serde_json::from_str(request.body.trim_start_matches('\u{feff}'))
            .unwrap_or_else(|_| form_urlencoded::parse(request.body.as_bytes()).collect());
        Self {
            method: request.method.clone(),
            segments: segments.map(|part| percent_decode_str(part).decode_utf8_lossy().into()).collect(),
            query: form_urlencoded::parse(query.as_bytes()).into_owned().collect(),
            headers: request.headers.clone(),
            fields: fields_of(&body),
            body,
        }
    }

    /// The query's parameters and the body's fields.
    pub fn parameters(&self) -> impl Iterator<Item = &(String, String)> + Clone {
        self.query.iter().chain(&self.fields)
    }

    pub fn parameter(&self, name: &str) -> Option<&str> {
        find(&self.query, name).or(self.field(name))
    }

    pub fn field(&self, name: &str) -> Option<&str> {
        find(&self.fields, &dotted(name))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(sent, _)| sent.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }
}

pub fn find<'a>(fields: &'a Fields, name: &str) -> Option<&'a str> {
    fields.iter().find(|(found, _)| found == name).map(|(_, value)| value.as_str())
}

/// A form's `outer[inner]` is JSON's `outer.inner`.
fn dotted(name: &str) -> String {
    name.replace('[', ".").replace(']', "")
}

fn fields_of(json: &Value) -> Fields {
    fn collect(name: String, json: &Value, fields: &mut Fields) {
        let inner = |part: &str| if name.is_empty() { dotted(part) } else { format!("{name}.{part}") };
        match json {
            Value::Object(members) => members.iter().for_each(|(part, it)| collect(inner(part), it, fields)),
            Value::Array(items) => {
                (0..).zip(items).for_each(|(at, it)| collect(inner(&format!("{at}")), it, fields))
            }
            leaf => fields.extend(text(leaf).map(|value| (name, value))),
        }
    }
    let mut fields = Fields::new();
    collect(String::new(), json, &mut fields);
    fields
}

/// Whether any string or number in the JSON is this one.
pub fn contains_value(json: &Value, wanted: &str) -> bool {
    match json {
        Value::Object(members) => members.values().any(|member| contains_value(member, wanted)),
        Value::Array(items) => items.iter().any(|item| contains_value(item, wanted)),
        leaf => text(leaf).is_some_and(|value| value == wanted),
    }
}
