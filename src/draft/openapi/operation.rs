//! One operation: what its path calls it, and what it takes and answers.

use serde_json::Value;

use super::document::Node;
use crate::draft::money::may_pay;
use crate::draft::names::{ends_in_word, is_one_of, singular, snake};

/// Actions that a record allows once.
const ONCE_VERBS: &str = "cancel capture void complete finalize pay execute reverse release settle";
const OTHER_VERBS: &str = "confirm approve reject decline close activate deactivate disable enable archive verify \
                           submit send authorize reauthorize accept pause resume expire attach detach update \
                           delete clone";

#[derive(Clone)]
pub struct Operation<'a> {
    /// In lower case, as in the file.
    pub method: &'static str,
    pub path: &'a str,
    pub node: Node<'a>,
    /// What the operations on its path share.
    pub item: Node<'a>,
}

/// A request's or an answer's body, in a media type that a suite can send or read.
pub struct Content<'a> {
    pub media_type: &'a str,
    pub media: Node<'a>,
    pub schema: Node<'a>,
}

/// The name in a segment that is one parameter.
pub fn parameter(segment: &str) -> Option<&str> {
    segment.strip_prefix('{')?.strip_suffix('}').filter(|name| !name.contains('{'))
}

/// Things that an action or a later payment uses up, unlike a customer or an account.
pub fn is_used_up(noun: &str) -> bool {
    let noun = singular(&snake(noun));
    may_pay(&noun) || ends_in_word(&noun, "quote invoice authorization consent")
}

impl<'a> Operation<'a> {
    pub fn title(&self) -> String {
        format!("{} {}", self.method.to_uppercase(), self.path)
    }

    pub fn last_segment(&self) -> &'a str {
        self.path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
    }

    /// The path without its last segment.
    pub fn path_above(&self) -> &'a str {
        self.path.trim_end_matches('/').rsplit_once('/').map_or("", |(above, _)| above)
    }

    /// For a create, the path under which its records lie.
    pub fn collection(&self) -> &'a str {
        let last = self.last_segment();
        if last == "create" || parameter(last).is_some() { self.path_above() } else { self.path }
    }

    /// The words of its path, last first, each in the singular.
    fn words(&self) -> impl Iterator<Item = String> {
        let parts = self.collection().rsplit(['/', ':']);
        parts.filter(|part| !part.is_empty() && !part.contains('{')).map(|part| singular(&snake(part)))
    }

    /// The last word of its path.
    pub fn noun(&self) -> String {
        self.words().next().unwrap_or_default()
    }

    /// A name that says more than its noun, such as `terminal_refund`.
    pub fn long_name(&self) -> String {
        format!("{}_{}", self.words().nth(1).unwrap_or_default(), self.noun())
    }

    /// For an action, what it does to the last record in its path.
    pub fn verb(&self) -> String {
        match self.method {
            "delete" => "delete".to_owned(),
            _ if parameter(self.last_segment()).is_some() => "update".to_owned(),
            _ => self.noun(),
        }
    }

    pub fn ends_in_verb(&self) -> bool {
        let last = self.last_segment().rsplit(':').next().unwrap_or_default();
        is_one_of(last, ONCE_VERBS) || is_one_of(last, OTHER_VERBS)
    }

    /// An action that a record allows once: it pays, or a repeat is described as a conflict. A repeated cancel
    /// is otherwise harmless, and an action that takes an amount may be done in parts.
    pub fn happens_once(&self) -> bool {
        let fields = self.request().map(|request| request.schema.properties()).unwrap_or_default();
        self.method == "post"
            && self.path.contains('{')
            && self.ends_in_verb()
            && is_one_of(&self.noun(), ONCE_VERBS)
            && (self.looks_like_payment() || self.documents(409))
            && !fields.keys().any(|name| crate::draft::money::is_amount_name(name))
    }

    /// By its name it may move money: `/refunds`, `/orders/{id}/capture`, `/transfers/approve`.
    pub fn looks_like_payment(&self) -> bool {
        let mut words = self.words();
        let (last, before) = (words.next().unwrap_or_default(), words.next().unwrap_or_default());
        let starts_it =
            is_one_of(&last, "approve confirm complete execute submit send authorize createasync");
        let is_update = parameter(self.last_segment()).is_some() && !self.documents(201);
        let is_for_events = before == "webhook" || before == "event";
        self.method != "delete"
            && !is_update
            && !is_for_events
            && (may_pay(&last) || (starts_it && is_used_up(&before)))
    }

    /// The operation's own come first.
    pub fn parameters(&self) -> impl Iterator<Item = Node<'a>> {
        self.node.items("parameters").chain(self.item.items("parameters"))
    }

    /// Empty if the file does not declare it.
    pub fn path_parameter(&self, name: &str) -> Node<'a> {
        let declared =
            self.parameters().find(|found| found.text("in") == "path" && found.text("name") == name);
        declared.unwrap_or_else(|| self.node.get(""))
    }

    pub fn documents(&self, status: u16) -> bool {
        self.node.get("responses").value(&status.to_string()) != &Value::Null
    }

    pub fn request(&self) -> Option<Content<'a>> {
        content(&self.node.get("requestBody"))
    }

    /// The request's body, even if a suite cannot send it.
    pub fn any_request(&self) -> Option<Content<'a>> {
        self.request().or_else(|| {
            let (media_type, media) = self.node.get("requestBody").members("content").into_iter().next()?;
            Some(Content { media_type, schema: media.get("schema"), media })
        })
    }

    /// The media type of a body that a suite cannot send.
    pub fn unsendable_type(&self) -> Option<&'a str> {
        Some(self.any_request()?.media_type).filter(|_| self.request().is_none())
    }

    /// The schema of a successful answer.
    pub fn answer(&self) -> Option<Node<'a>> {
        Some(content(&self.successes().find(|success| content(success).is_some())?)?.schema)
    }

    pub fn answers_with_header(&self, wanted: &str) -> bool {
        self.successes().any(|success| success.members("headers").keys().any(|name| is_one_of(name, wanted)))
    }

    fn successes(&self) -> impl Iterator<Item = Node<'a>> {
        let responses = self.node.get("responses");
        ["201", "202", "200", "2XX"].into_iter().map(move |status| responses.get(status))
    }
}

fn content<'a>(body: &Node<'a>) -> Option<Content<'a>> {
    let offered = body.members("content");
    let find = |part: &str| offered.iter().find(|(media_type, _)| media_type.contains(part));
    let (media_type, media) = ["application/json", "json", "urlencoded", "*/*"].into_iter().find_map(find)?;
    Some(Content { media_type, schema: media.get("schema"), media: media.clone() })
}
