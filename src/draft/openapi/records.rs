//! What answers show of a record: its id, whether it outlives a DELETE, and how to list it.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::document::Node;
use super::routes::{Operation, parameter};
use crate::draft::names::{has_word, is_one_of, mentions, squeezed};
use crate::draft::outline::with_query;
use crate::draft::table::Table;

/// A page that holds all of a run's records, and that no server minds.
const PAGE_SIZE: u64 = 100;

#[derive(Default)]
pub struct Record<'a> {
    /// The member of an answer that holds the record.
    wrapper: Option<&'a str>,
    id: Option<&'a str>,
    fields: IndexMap<&'a str, Node<'a>>,
}

/// The JSONPath of a member.
fn at(name: &str) -> String {
    let is_plain = name.starts_with(char::is_alphabetic)
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    if is_plain { format!("$.{name}") } else { format!("$[{}]", Value::from(name)) }
}

impl<'a> Record<'a> {
    /// `on_record` is an operation whose last parameter names the id.
    pub fn of(create: &Operation<'a>, on_record: Option<&Operation>) -> Self {
        let Some(answer) = create.answer() else { return Self::default() };
        let noun = squeezed(&create.noun());
        let in_path = on_record.and_then(|operation| parameter(operation.last_segment())).map(squeezed);
        let own = ["id".to_owned(), format!("{noun}id"), "uuid".to_owned(), "sid".to_owned()];
        let names: Vec<_> = in_path.into_iter().chain(own).collect();
        let find = |wrapper, fields: IndexMap<&'a str, Node<'a>>| {
            let id =
                names.iter().find_map(|name| fields.keys().find(|field| squeezed(field) == *name)).copied();
            Self { wrapper, id, fields }
        };
        let whole = find(None, answer.properties());
        let is_wrapper = |name: &str| is_one_of(name, "data result response item") || squeezed(name) == noun;
        let wrappers = whole.fields.iter().filter(|(name, _)| is_wrapper(name) || whole.fields.len() == 1);
        let inner = wrappers
            .map(|(name, field)| find(Some(*name), field.properties()))
            .find(|inner| inner.id.is_some());
        inner.filter(|_| whole.id.is_none()).unwrap_or(whole)
    }

    /// An answer that is not described is taken to have `id`.
    pub fn has_id(&self) -> bool {
        self.id.is_some() || self.fields.is_empty()
    }

    pub fn write(&self, keys: &mut Table, body: &Value) {
        self.wrapper.map(|wrapper| keys.set("record", json!([at(wrapper), "$"])));
        match self.id {
            Some(id) => _ = keys.set("id", at(id)),
            None if self.has_id() => {
                keys.confirm("the answer is not described. Where does it hold the record's id?")
                    .set("id", "$.id");
            }
            None => {
                let changing = self
                    .fields
                    .keys()
                    .filter(|name| is_changing(name) || has_word(name, "request trace meta"));
                keys.confirm(
                    "the answer shows no id, so whole answers are compared. Set `id` instead if it has one.",
                );
                keys.set("compare", "answer")
                    .set("ignore", changing.map(|name| at(name)).collect::<Vec<_>>());
            }
        }
        // What the caller sent is what no replay or read may change.
        let is_sent = |name: &str| body.get(name).is_some_and(|sent| !sent.is_object() && !sent.is_array());
        let state: Vec<_> = self
            .fields
            .keys()
            .filter(|name| is_sent(name) && !is_changing(name))
            .map(|name| at(name))
            .collect();
        if !state.is_empty() {
            keys.set("state", state);
        }
    }

    /// Writes the DELETE, and returns whether a read is sure to show that it took effect.
    pub fn write_delete(&self, keys: &mut Table, delete: &Operation, path: String, body: &Value) -> bool {
        let is_soft =
            mentions(&delete.node.prose(), "soft deactivat inactiv disabl archiv cancel clos revok mark");
        let answer = delete.answer().map(|answer| {
            self.wrapper.map_or(answer.clone(), |wrapper| answer.get("properties").get(wrapper))
        });
        let answered = answer.as_ref().map(Node::properties).unwrap_or_default();
        let flag = answered.keys().find(|name| is_one_of(name, "active isactive enabled isenabled"));
        let flag =
            flag.filter(|flag| answered[**flag].kind() == "boolean" && (is_soft || body.get(flag).is_none()));
        keys.set("deactivate.path", path);
        flag.map(|flag| {
            keys.confirm("DELETE keeps the record, and sets this to false.")
                .set("deactivate.active", at(flag))
        });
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

    /// Writes the list as a witness, switched on only if it can be read to its end and shows ids.
    pub fn write_list(&self, keys: &mut Table, list: &Operation, mut path: String, owner: Option<&str>) {
        let query: Vec<_> = list.parameters().filter(|parameter| parameter.text("in") == "query").collect();
        let find = |names: &str| query.iter().find(|parameter| is_one_of(parameter.text("name"), names));
        let page =
            find("page pagenumber pageno pageindex").filter(|page| page.get("schema").kind() != "string");
        let size = find("limit size pagesize perpage maxresults count take top");
        let answer = list.answer();
        let members = answer.iter().flat_map(Node::properties).collect::<IndexMap<_, _>>();
        let arrays = members.iter().filter(|(_, member)| member.kind() == "array");
        let rows =
            answer.iter().filter(|answer| answer.kind() == "array").map(|answer| ("$".to_owned(), answer));
        let id = self.id.unwrap_or("id");
        let rows = rows.chain(arrays.map(|(name, array)| (at(name), array))).find(|(_, array)| {
            let fields = array.get("items").properties();
            fields.contains_key(id) || fields.is_empty()
        });
        let is_paging =
            |name: &str| has_word(name, "page cursor offset after before next more skip marker links");
        let is_paged = size.is_some()
            || query.iter().any(|parameter| is_paging(parameter.text("name")))
            || members.keys().any(|name| is_paging(name) || has_word(name, "pagination paging"));
        let has_filter = query.iter().any(|parameter| parameter.is("required") && size.or(page).is_none());
        let is_on = rows.is_some() && self.has_id() && !has_filter && (page.is_some() || !is_paged);
        keys.confirm(if is_on {
            "this lists every record as soon as it is made. It catches a duplicate hidden behind one id."
        } else {
            "switch this on if one page of it shows the newest records; it catches a duplicate hidden behind one id."
        });
        if let Some(size) = size.filter(|size| !size.is("required")) {
            let most = size.get("schema").count("maximum").unwrap_or(PAGE_SIZE).min(PAGE_SIZE);
            path = with_query(&path, size.text("name"), &most.to_string());
        }
        keys.set_if(is_on, "witness.list.path", path);
        rows.map(|(rows, _)| keys.set_if(is_on, "witness.list.rows", rows));
        if let Some(page) = page {
            let schema = page.get("schema");
            let first = ["default", "minimum"].iter().find_map(|key| schema.count(key)).unwrap_or(1).min(1);
            keys.set_if(is_on, "witness.list.page", page.text("name")).set_if(
                is_on,
                "witness.list.first_page",
                first,
            );
        }
        owner.map(|owner| keys.set_if(is_on, "witness.owner", owner));
        keys.set_if(is_on, "clauses.effect", "key.one-record");
    }
}

/// Fields that move on by themselves.
fn is_changing(name: &str) -> bool {
    has_word(name, "status state updated modified timestamp time at date balance active enabled replayed")
}
