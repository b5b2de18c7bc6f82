//! The file's paths and operations, and which of them belong together.

use std::collections::HashMap;

use serde_json::Value;

use super::document::{Document, Node};
use crate::draft::names::{is_one_of, singular, snake};

/// No real path is longer.
const LONGEST_PATH: usize = 1000;

#[derive(Clone)]
pub struct Operation<'a> {
    pub path: &'a str,
    pub node: Node<'a>,
    item: Node<'a>,
}

/// A request's or an answer's body, in a media type that a suite can send or read.
pub struct Content<'a> {
    pub media_type: &'a str,
    pub media: Node<'a>,
    pub schema: Node<'a>,
}

pub struct Routes<'a> {
    /// Every POST, in the file's order.
    pub posts: Vec<Operation<'a>>,
    by_shape: HashMap<(&'static str, String), Operation<'a>>,
    by_noun: HashMap<String, &'a str>,
}

/// The path without its parameters' names, which differ between operations on one thing.
pub fn shape(path: &str) -> String {
    let segments = path.split('/').filter(|segment| !segment.is_empty());
    segments
        .map(|segment| if parameter(segment).is_some() { "/{}".to_owned() } else { format!("/{segment}") })
        .collect()
}

/// The name in a segment that is one parameter.
pub fn parameter(segment: &str) -> Option<&str> {
    segment.strip_prefix('{')?.strip_suffix('}').filter(|name| !name.contains('{'))
}

impl<'a> Routes<'a> {
    pub fn of(document: &'a Document) -> Self {
        let mut routes = Self { posts: Vec::new(), by_shape: HashMap::new(), by_noun: HashMap::new() };
        let paths = document.root["paths"].as_object().into_iter().flatten();
        for (path, item) in paths.filter(|(path, _)| path.starts_with('/') && path.len() <= LONGEST_PATH) {
            // Some files tell operations on one path apart by a fragment.
            let (path, item) = (path.split(['#', '?']).next().unwrap_or(path), document.node(item));
            for method in
                ["post", "get", "delete"].into_iter().filter(|method| item.value(method).is_object())
            {
                let operation = Operation { path, node: item.get(method), item: item.clone() };
                if method == "post" {
                    if !path.contains('{') {
                        routes.by_noun.entry(operation.noun()).or_insert(path);
                    }
                    routes.posts.push(operation.clone());
                }
                routes.by_shape.entry((method, shape(path))).or_insert(operation);
            }
        }
        routes
    }

    pub fn find(&self, method: &'static str, path: &str) -> Option<&Operation<'a>> {
        self.by_shape.get(&(method, shape(path)))
    }

    /// The create of the thing that a field such as `customerId` names.
    pub fn named_by(&self, field: &str) -> Option<&Operation<'a>> {
        self.find("post", self.by_noun.get(snake(field).strip_suffix("_id")?)?)
    }

    /// The operation on one record that `create` made: under its path, or, for
    /// `/customers/{id}/cards`, at `/cards/{id}` if no other create leads there.
    pub fn on_record(&self, method: &'static str, create: &Operation) -> Option<&Operation<'a>> {
        self.find(method, &format!("{}/{{id}}", create.path)).or_else(|| {
            let shape = shape(create.path);
            let root = shape.split_once("/{}")?.0.rsplit_once('/')?.0;
            let flat = format!("{root}/{}", shape.rsplit_once('/')?.1);
            self.find(method, &format!("{flat}/{{id}}")).filter(|_| self.find("post", &flat).is_none())
        })
    }
}

impl<'a> Operation<'a> {
    pub fn last_segment(&self) -> &'a str {
        self.path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
    }

    pub fn noun(&self) -> String {
        singular(&snake(self.last_segment()))
    }

    /// It acts on a record that exists, and so cannot be sent again under a new key.
    pub fn is_action(&self) -> bool {
        const VERBS: &str = "cancel capture confirm void approve reject decline close complete finalize activate \
                             deactivate disable enable archive verify submit reverse release pay send execute \
                             authorize reauthorize accept pause resume expire attach detach update delete";
        let last = self.last_segment();
        parameter(last).is_some()
            || (self.path.contains('{') && (is_one_of(last, VERBS) || last.contains(':')))
    }

    /// The operation's own come first.
    pub fn parameters(&self) -> impl Iterator<Item = Node<'a>> {
        self.node.items("parameters").chain(self.item.items("parameters"))
    }

    pub fn documents(&self, status: u16) -> bool {
        self.node.get("responses").value(&status.to_string()) != &Value::Null
    }

    pub fn request(&self) -> Option<Content<'a>> {
        content(&self.node.get("requestBody"))
    }

    pub fn has_unsendable_body(&self) -> bool {
        self.request().is_none() && !self.node.get("requestBody").members("content").is_empty()
    }

    /// The schema of a successful answer.
    pub fn answer(&self) -> Option<Node<'a>> {
        let responses = self.node.get("responses");
        ["201", "202", "200", "2XX"]
            .into_iter()
            .find_map(|status| Some(content(&responses.get(status))?.schema))
    }
}

fn content<'a>(body: &Node<'a>) -> Option<Content<'a>> {
    let offered = body.members("content");
    let find = |part: &str| offered.iter().find(|(media_type, _)| media_type.contains(part));
    let (media_type, media) = ["application/json", "json", "urlencoded", "*/*"].into_iter().find_map(find)?;
    Some(Content { media_type, schema: media.get("schema"), media: media.clone() })
}
