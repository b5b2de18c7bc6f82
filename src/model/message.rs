//! One HTTP request, and what came of it.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{is_default, without_spare_room};

/// What must be escaped for text to stay one part of a URL.
pub const URL_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// A secret in any part reads `[secret:NAME]`, where `NAME` is its variable.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    pub method: String,
    pub url: String,
    #[serde(deserialize_with = "without_spare_room")]
    pub headers: Vec<(String, String)>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Outcome {
    Answered(Answer),
    /// We closed the connection on purpose.
    Cut {
        at: CutPoint,
    },
    /// The request cannot have reached the server.
    NotSent {
        why: String,
    },
    /// The server may or may not have acted on it.
    Unknown {
        why: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Answer {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum CutPoint {
    MidBody,
    AfterLastByte,
}

/// A time in a message, in RFC 3339. One without a zone is taken as UTC.
pub fn parse_time(text: &str) -> Option<jiff::Timestamp> {
    text.parse().or_else(|_| format!("{text}Z").parse()).ok()
}

impl Request {
    /// With a body, a read is a POST of that JSON.
    pub fn posting(mut self, body: Option<Value>) -> Self {
        if let Some(body) = body {
            self.headers.retain(|(name, _)| name != "content-type");
            self.headers.push(("content-type".to_owned(), "application/json".to_owned()));
            (self.method, self.body) = ("POST".to_owned(), body.to_string());
        }
        self
    }

    /// Whether the text is one whole part of the URL's path.
    pub fn has_in_path(&self, text: &str) -> bool {
        self.url.split(['/', '?']).skip(3).any(|part| part == text)
    }

    pub fn add_query(&mut self, name: &str, value: &str) {
        let joint = if self.url.contains('?') { '&' } else { '?' };
        let [name, value] = [name, value].map(|text| utf8_percent_encode(text, URL_RESERVED));
        self.url = format!("{}{joint}{name}={value}", self.url);
    }
}

impl Outcome {
    pub fn answer(&self) -> Option<&Answer> {
        match self {
            Self::Answered(answer) => Some(answer),
            _ => None,
        }
    }

    pub fn succeeded(&self) -> bool {
        self.answer().is_some_and(|answer| (200..300).contains(&answer.status))
    }

    /// A 5xx, or no answer to a request that left.
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Unknown { .. }) || self.answer().is_some_and(|answer| answer.status >= 500)
    }

    /// The outcome on one line: a status with the start of an error's text, or what happened instead.
    pub fn summary(&self) -> String {
        match self {
            Self::Answered(answer) if answer.status < 300 || answer.body.is_empty() => {
                answer.status.to_string()
            }
            Self::Answered(answer) => {
                let words = answer.body.split_whitespace().flat_map(|word| " ".chars().chain(word.chars()));
                format!("{}{}", answer.status, words.take(200).collect::<String>())
            }
            Self::Cut { at: CutPoint::MidBody } => "connection closed halfway through the body".to_owned(),
            Self::Cut { at: CutPoint::AfterLastByte } => "connection closed before the answer".to_owned(),
            Self::NotSent { why } => format!("not sent: {why}"),
            Self::Unknown { why } => format!("no answer: {why}"),
        }
    }
}

impl Answer {
    /// APIs that say "still running" with a 400 or a 422 say it in these words.
    pub fn says_in_progress(&self) -> bool {
        let body = self.body.to_lowercase();
        ["progress", "processing", "in flight", "in_flight", "locked"].iter().any(|word| body.contains(word))
    }

    /// Null if the body is not JSON.
    pub fn json(&self) -> Value {
        serde_json::from_str(self.body.trim_start_matches('\u{feff}')).unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(found, _)| found.eq_ignore_ascii_case(name))
            .map(|(_, value)| value.as_str())
    }

    /// A status that a gateway or a throttle may give, after which a careful client tries again.
    /// The 52x range is Cloudflare's.
    pub fn is_transient(&self) -> bool {
        matches!(self.status, 408 | 429 | 502..=504 | 520..=530)
    }

    /// Whether the body is markup, as a firewall or a web site answers.
    pub fn is_page(&self) -> bool {
        self.body.trim_start().starts_with('<')
    }

    /// Credentials or a firewall kept the request out, which says nothing of the contract.
    pub fn is_denied(&self) -> bool {
        matches!(self.status, 401 | 407) || (self.status == 403 && self.is_page())
    }

    pub fn is_from_application(&self) -> bool {
        !self.is_transient() && !self.is_denied()
    }
}
