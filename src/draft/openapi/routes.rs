//! The file's paths and operations, and which of them belong together.

use std::collections::HashMap;

use super::document::Description;
use super::operation::{Operation, parameter};
use crate::draft::names::{singular, snake};

/// No real path is longer.
const LONGEST_PATH: usize = 1000;

pub struct Routes<'a> {
    /// Every POST, PUT, PATCH and DELETE, in the file's order.
    pub writes: Vec<Operation<'a>>,
    by_shape: HashMap<(&'static str, String), Operation<'a>>,
    /// The POSTs whose paths have no parameter.
    by_noun: HashMap<String, &'a str>,
}

/// The path without its parameters' names, which differ between operations on one thing.
pub fn shape(path: &str) -> String {
    let segments = path.split('/').filter(|segment| !segment.is_empty());
    segments
        .map(|segment| if parameter(segment).is_some() { "/{}".to_owned() } else { format!("/{segment}") })
        .collect()
}

impl<'a> Routes<'a> {
    pub fn of(document: &'a Description) -> Self {
        let mut routes = Self { writes: Vec::new(), by_shape: HashMap::new(), by_noun: HashMap::new() };
        let paths = document.root["paths"].as_object().into_iter().flatten();
        for (path, item) in paths.filter(|(path, _)| path.starts_with('/') && path.len() <= LONGEST_PATH) {
            // Some files tell operations on one path apart by a fragment.
            let (path, item) = (path.split(['#', '?']).next().unwrap_or(path), document.node(item));
            for method in ["post", "put", "patch", "delete", "get"] {
                if !item.value(method).is_object() {
                    continue;
                }
                let operation = Operation { method, path, node: item.get(method), item: item.clone() };
                if method == "post" && !path.contains('{') && !operation.ends_in_verb() {
                    routes.by_noun.entry(operation.noun()).or_insert(path);
                }
                if method != "get" {
                    routes.writes.push(operation.clone());
                }
                routes.by_shape.entry((method, shape(path))).or_insert(operation);
            }
        }
        routes
    }

    pub fn find(&self, method: &'static str, path: &str) -> Option<&Operation<'a>> {
        self.by_shape.get(&(method, shape(path)))
    }

    /// The create of the thing called `noun`.
    pub fn named(&self, noun: &str) -> Option<&Operation<'a>> {
        self.find("post", self.by_noun.get(&singular(&snake(noun)))?)
    }

    /// The create of the records that lie under the path `collection`.
    pub fn create_in(&self, collection: &str) -> Option<&Operation<'a>> {
        let by_put =
            || self.find("put", &format!("{collection}/{{id}}")).filter(|put| self.is_put_create(put));
        let create =
            self.find("post", collection).or_else(|| self.find("post", &format!("{collection}/create")));
        create.or_else(by_put).filter(|create| !self.is_action(create))
    }

    /// The operation on one record that `create` made: under its path, or, for
    /// `/customers/{id}/cards`, at `/cards/{id}` if no other create leads there.
    pub fn on_record(&self, method: &'static str, create: &Operation) -> Option<&Operation<'a>> {
        self.find(method, &format!("{}/{{id}}", create.collection())).or_else(|| {
            let shape = shape(create.collection());
            let root = shape.split_once("/{}")?.0.rsplit_once('/')?.0;
            let flat = format!("{root}/{}", shape.rsplit_once('/')?.1);
            self.find(method, &format!("{flat}/{{id}}")).filter(|_| self.find("post", &flat).is_none())
        })
    }

    /// A PUT that makes a record under an id of the caller's choosing.
    pub fn is_put_create(&self, write: &Operation) -> bool {
        let Some(id) = parameter(write.last_segment()).filter(|_| write.method == "put") else {
            return false;
        };
        let schema = write.path_parameter(id).get("schema");
        let is_free = matches!(schema.kind(), "string" | "") && schema.value("enum").is_null();
        let only_accepts = write.documents(202) && !write.documents(200) && !write.documents(204);
        let says_create = write.node.prose().trim_start().starts_with("create");
        let is_only_way = self.find("post", write.collection()).is_none();
        is_free && (write.documents(201) || (is_only_way && (only_accepts || says_create)))
    }

    /// It acts on a record that exists, where a create makes one.
    pub fn is_action(&self, write: &Operation) -> bool {
        if write.method != "post" {
            return !self.is_put_create(write) && (write.path.contains('{') || !write.documents(201));
        }
        let last = write.last_segment();
        let is_collection = singular(last) != last
            || last == "create"
            || ["get", "delete"].into_iter().any(|method| self.on_record(method, write).is_some());
        last.contains('{') || write.ends_in_verb() || (write.path.contains('{') && !is_collection)
    }
}
