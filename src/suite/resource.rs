//! One kind of record: how it is made, read, deactivated and counted.

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::paths::OneOrMany;
use super::{BodyTemplate, Paths, Template};
use crate::model::{Compare, Price, Statuses, Terms, Topic};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resource {
    /// A table under `shapes`, whose keys this resource adds to or replaces.
    pub like: Option<String>,
    /// Where a record is created.
    pub path: Template,
    #[serde(default = "post")]
    pub method: String,
    /// A table, or JSON as text.
    #[serde(default)]
    pub body: BodyTemplate,
    /// Fields that a replay with changed values has instead of, or beside, those of `body`.
    #[serde(default)]
    pub changes: BodyTemplate,
    /// Send the body as a form, not as JSON.
    #[serde(default)]
    pub form: bool,
    /// Where the idempotency key goes.
    pub key: Option<KeySpec>,
    #[serde(default)]
    pub status: Statuses,
    /// Where an answer holds the record. The whole answer by default.
    #[serde(default)]
    pub record: Paths,
    /// Where the record holds its id.
    #[serde(default = "Paths::id")]
    pub id: Paths,
    #[serde(default)]
    pub compare: Compare,
    /// The fields that a replay, a repeated deactivation or a read must not change.
    #[serde(default)]
    pub state: Paths,
    /// With `compare = "answer"`, the fields that may differ.
    #[serde(default)]
    pub ignore: Paths,
    /// The clause that governs each topic. Cases are generated for these topics alone.
    #[serde(default)]
    pub clauses: IndexMap<Topic, String>,
    /// Topics in which a departure is only a note.
    #[serde(default)]
    pub advisory: Vec<Topic>,
    /// The server may refuse a second record with the same data; that is a note.
    #[serde(default)]
    pub unique_data: bool,
    /// In the standard profile, run only enough to cover each clause.
    #[serde(default)]
    pub brief: bool,
    /// Skip the cases if the server does not have the route.
    #[serde(default)]
    pub optional: bool,
    /// Another resource that is expected to share this one's keys; a difference is a note.
    pub shares_keys_with: Option<Arc<str>>,
    /// A GET that returns the record.
    #[serde(default)]
    pub read: OneOrMany<Template>,
    /// With this body, `read` is a POST.
    pub read_body: Option<BodyTemplate>,
    /// Other GETs about the record, which must not change it.
    #[serde(default)]
    pub related_reads: Vec<Template>,
    pub ready: Option<Ready>,
    pub deactivate: Option<Deactivate>,
    /// Undoes a record after the run. By default, `deactivate` does.
    pub cleanup: Option<Action>,
    /// A variable with the id of an existing record, which is then used wherever this resource is needed.
    pub given: Option<String>,
    /// A variable with the id of an existing record that may be deactivated.
    pub disposable: Option<String>,
    /// Each record that needs this resource takes a new one.
    #[serde(default)]
    pub single_use: bool,
    /// The write is an action that may happen once for each record that its path names, with any key or none.
    #[serde(default)]
    pub once: bool,
    /// Where the record holds the time at which it stops being valid.
    #[serde(default)]
    pub expires: Paths,
    /// Where the record holds the time at which it was made, which must lie before that.
    #[serde(default)]
    pub issued: Paths,
    pub money: Option<Money>,
    #[serde(default)]
    pub witness: WitnessSpec,
    #[serde(skip)]
    pub name: Arc<str>,
    /// The resources that its templates name, directly or through another.
    #[serde(skip)]
    pub needs: Vec<Arc<str>>,
    /// It acts on a single-use record, which its retries must go on naming.
    #[serde(skip)]
    pub is_action: bool,
    /// The most that one record moves.
    #[serde(skip)]
    pub largest_price: Price,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KeySpec {
    #[serde(rename = "in")]
    pub place: KeyIn,
    /// In a JSON body, dots lead into nested objects. A key in the path has no name.
    #[serde(default)]
    pub name: String,
    /// Only UUIDs are valid keys.
    #[serde(default)]
    pub uuid: bool,
    /// Put the key in double quotes, as the IETF draft does.
    #[serde(default)]
    pub quoted: bool,
    /// Send only the key's letters and digits, for a server that refuses hyphens.
    #[serde(default)]
    pub hex: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyIn {
    Header,
    /// A field of the body, be it JSON or a form.
    Body,
    /// A field of the body, which is sent as a form.
    Form,
    Query,
    /// In place of `{key}` in the path.
    Path,
}

/// What must hold before another record can use this one.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Ready {
    /// A GET to poll. By default, the record's own.
    pub path: Option<Template>,
    pub at: Paths,
    /// Values that mean ready, in any letter case.
    pub is: Vec<String>,
    /// Values that waiting will not change.
    #[serde(default)]
    pub never: Vec<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Deactivate {
    #[serde(default = "delete")]
    pub method: String,
    pub path: Template,
    /// Where the record says whether it is active. Without it, a deleted record answers 404 or 410.
    #[serde(default)]
    pub active: Paths,
}

/// A request without a body.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Action {
    #[serde(default = "delete")]
    pub method: String,
    pub path: Template,
}

/// What a record of this resource pays.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Money {
    /// The amount that a create asks to move.
    #[serde(default)]
    pub amount: Template,
    /// In place of `amount`: where the request's body holds it. All that is found is added up.
    #[serde(default)]
    pub in_body: Paths,
    /// Where a record holds its amount with the fee.
    #[serde(default)]
    pub gross: Paths,
    #[serde(default)]
    pub fee: Paths,
    /// Where a record holds its statuses.
    #[serde(default)]
    pub void_at: Paths,
    /// Statuses with which a total may leave the record out.
    #[serde(default)]
    pub void_when: Vec<String>,
}

/// Reads that count the side effects of creates.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WitnessSpec {
    /// The resource whose total and list these are. Each case gets one of its own.
    pub owner: Option<Arc<str>>,
    pub total: Option<TotalSpec>,
    pub list: Option<List>,
    /// If the only witness is a list whose path came out empty, the variables that would fill it.
    #[serde(skip)]
    pub lacking: Vec<String>,
}

/// A running total of the money paid.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TotalSpec {
    pub path: Template,
    pub at: Paths,
    /// What the owner may still pay under each limit, for `doctor`.
    #[serde(default)]
    pub available: Paths,
}

/// A list of the records. It is left out if its path comes out empty.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct List {
    pub path: OneOrMany<Template>,
    /// Where an answer holds the array of rows. By default the answer itself, or its first array.
    #[serde(default = "Paths::first_array")]
    pub rows: Paths,
    /// Where an answer holds the number of rows on all pages.
    #[serde(default)]
    pub count: Paths,
    /// The query parameter that selects a page.
    pub page: Option<String>,
    #[serde(default)]
    pub first_page: usize,
    /// The query parameter that says how many rows to skip.
    pub offset: Option<String>,
    /// The query parameter that takes the cursor of the next page.
    pub cursor: Option<String>,
    /// Where an answer holds that cursor. By default it is the id of the page's last row.
    #[serde(default)]
    pub cursor_at: Paths,
    /// With this body the list is read by POST, and the paging parameters are its fields.
    pub body: Option<BodyTemplate>,
    /// Where a row holds its owner's id.
    #[serde(default)]
    pub owner_at: Paths,
}

fn post() -> String {
    "POST".to_owned()
}

fn delete() -> String {
    "DELETE".to_owned()
}

impl Resource {
    pub fn terms(&self, checks: Vec<Topic>) -> Terms {
        Terms {
            checks,
            status: self.status.clone(),
            compare: self.compare,
            clauses: self.clauses.clone(),
            advisory: self.advisory.clone(),
            unique_data: self.unique_data,
            expires: !self.expires.is_empty(),
            once: self.once,
            key_in_path: self.has_key_in_path(),
            is_action: self.is_action,
            ..Terms::default()
        }
    }

    pub fn promises(&self, topic: Topic) -> bool {
        self.clauses.contains_key(&topic)
    }

    /// Whether only what no idempotent API may do is a breach, since the API's own contract is not known.
    pub fn is_any_api(&self) -> bool {
        self.status.compares_payloads() || self.once
    }

    /// Whether sending a create again is meant to have no second effect.
    pub fn is_repeatable(&self) -> bool {
        self.key.is_some() || self.once
    }

    /// Whether it is an account that the user can give, with its owner, where the API makes none by itself.
    pub fn may_need_a_browser(&self) -> bool {
        self.given.is_some() && !self.needs.is_empty()
    }

    pub fn has_key_in_path(&self) -> bool {
        self.key.as_ref().is_some_and(|key| key.place == KeyIn::Path)
    }

    pub fn is_witnessed(&self) -> bool {
        self.witness.total.is_some() || self.witness.list.is_some()
    }

    /// The method and path that undo a record, if the API has any.
    pub fn undo(&self) -> Option<(&str, &Template)> {
        let cleanup = self.cleanup.as_ref().map(|action| (action.method.as_str(), &action.path));
        cleanup.or(self.deactivate.as_ref().map(|action| (action.method.as_str(), &action.path)))
    }
}
