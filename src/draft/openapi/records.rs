//! What answers show of a record: its id, and whether it outlives a DELETE.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::document::Node;
use super::operation::{Operation, parameter};
use crate::draft::names::{ends_in_word, has_word, is_one_of, mentions, normalised};
use crate::draft::table::{Table, json_path};

#[derive(Default)]
pub struct RecordSchema<'a> {
    /// The member of an answer that holds the record.
    wrapper: Option<&'a str>,
    id: Option<&'a str>,
    fields: IndexMap<&'a str, Node<'a>>,
    /// The description says that the answer has no body.
    is_empty: bool,
    has_location: bool,
}

impl<'a> RecordSchema<'a> {
    /// `on_record` is an operation whose last parameter names the id.
    pub fn of(write: &Operation<'a>, on_record: Option<&Operation>) -> Self {
        let has_location = write.answers_with_header("location");
        let Some(answer) = write.answer() else {
            return Self { has_location, is_empty: write.documents(204), ..Self::default() };
        };
        let noun = normalised(&write.noun());
        let in_path = on_record.and_then(|operation| parameter(operation.last_segment())).map(normalised);
        let usual = ["id", &format!("{noun}id"), &format!("id{noun}"), "uuid", "sid", "pspreference"];
        let names: Vec<_> = in_path.into_iter().chain(usual.map(str::to_owned)).collect();
        let sent = write.request().map(|request| request.schema.properties()).unwrap_or_default();
        let find = |wrapper, fields: IndexMap<&'a str, Node<'a>>| {
            let known = names.iter().find_map(|name| fields.keys().find(|field| normalised(field) == *name));
            // Such as `payout_batch_id`.
            let is_own_id = |field: &&&str| {
                normalised(field).starts_with(&noun)
                    && ends_in_word(field, "id")
                    && !sent.contains_key(**field)
            };
            let id = known.or_else(|| fields.keys().find(is_own_id)).copied();
            Self { wrapper, id, fields, has_location, is_empty: false }
        };
        let whole = find(None, answer.properties());
        let is_envelope = whole.fields.iter().all(|(name, field)| {
            matches!(field.kind(), "object" | "array") || has_word(name, "request trace success")
        });
        let is_wrapper =
            |name: &str| is_one_of(name, "data result response item") || normalised(name) == noun;
        let mut wrappers: Vec<_> =
            whole.fields.iter().filter(|(name, _)| is_envelope || is_wrapper(name)).collect();
        wrappers.retain(|(name, _)| !is_one_of(name, "meta metadata error"));
        wrappers.sort_by_key(|(name, _)| !is_wrapper(name));
        let mut inner = wrappers.into_iter().map(|(name, field)| find(Some(*name), field.properties()));
        inner.find(|inner| inner.id.is_some() && whole.id.is_none()).unwrap_or(whole)
    }

    /// An answer that is not described is taken to have `id`.
    pub fn has_id(&self) -> bool {
        self.id.is_some() || self.has_location || (self.fields.is_empty() && !self.is_empty)
    }

    pub fn id_name(&self) -> &'a str {
        self.id.unwrap_or("id")
    }

    pub fn has_field(&self, name: &str) -> bool {
        self.fields.contains_key(name)
    }

    /// With `is_keyed_by_id`, the caller chose the id, so the answer need not show it.
    pub fn write(&self, keys: &mut Table, body: &Value, is_keyed_by_id: bool) {
        if let Some(wrapper) = self.wrapper {
            keys.set("record", json!([json_path(wrapper), "$"]));
        }
        match self.id {
            Some(id) => _ = keys.set("id", json_path(id)),
            None if is_keyed_by_id || self.has_location || self.is_empty => {}
            None if self.fields.is_empty() => {
                keys.confirm(
                    "the answer is not described. Where does it hold the record's id, if it has one?",
                );
                keys.set("id", "$.id");
            }
            None => {
                let names = self.fields.keys();
                let changing = names.filter(|name| is_changing(name) || has_word(name, "request trace meta"));
                keys.confirm(
                    "the answer shows no id, so whole answers are compared. Set `id` instead if it has one.",
                );
                keys.set("compare", "answer")
                    .set("ignore", Vec::from_iter(changing.map(|name| json_path(name))));
            }
        }
        // What the caller sent is what no replay or read may change.
        let is_sent = |name: &str| body.get(name).is_some_and(|sent| !sent.is_object() && !sent.is_array());
        let state = self.fields.keys().filter(|name| is_sent(name) && !is_changing(name));
        let state: Vec<_> = state.map(|name| json_path(name)).collect();
        if !state.is_empty() {
            keys.set("state", state);
        }
    }

    /// Writes the DELETE's promises, and returns whether a read is sure to show that it took effect.
    pub fn write_delete(&self, keys: &mut Table, delete: &Operation, body: &Value) -> bool {
        let is_soft =
            mentions(&delete.node.prose(), "soft deactivat inactiv disabl archiv cancel clos revok mark");
        let answer = delete.answer().map(|answer| {
            self.wrapper.map_or(answer.clone(), |wrapper| answer.get("properties").get(wrapper))
        });
        let answered = answer.as_ref().map(Node::properties).unwrap_or_default();
        let flag = answered.keys().find(|name| is_one_of(name, "active isactive enabled isenabled"));
        let flag =
            flag.filter(|flag| answered[**flag].kind() == "boolean" && (is_soft || body.get(flag).is_none()));

        if let Some(flag) = flag {
            keys.confirm("DELETE keeps the record, and sets this to false.");
            keys.set("deactivate.active", json_path(flag));
        }
        keys.set("clauses.deactivate", "delete.once").set("clauses.repeat", "delete.repeat");
        // Only a record that stays can be held to one answer; others may be refused the second time.
        let may_refuse = [400, 409, 422].into_iter().any(|status| delete.documents(status));
        if may_refuse || (flag.is_some() && delete.documents(410)) {
            keys.confirm("DELETE is described as refusing at times, so a refused repeat is only a note.");
            keys.set("advisory", json!(["new", "keyless", "repeat"]));
        }
        let may_stay = self.fields.is_empty()
            || self
                .fields
                .keys()
                .any(|name| has_word(name, "status state active enabled deleted archived disabled"));
        flag.is_some() || !(is_soft || may_stay || answer.is_some() || delete.documents(202))
    }
}

/// Fields that move on by themselves.
fn is_changing(name: &str) -> bool {
    has_word(
        name,
        "status state updated modified timestamp time at date balance active enabled replayed version",
    )
}
