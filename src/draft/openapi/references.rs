//! Fields of a body that name another record: one that the draft makes, or else one that a person knows.

use serde_json::Value;

use super::bodies::Body;
use super::document::Node;
use super::operation::Operation;
use super::records::RecordSchema;
use crate::draft::names::{ends_in_word, has_word, is_one_of, normalised, snake};
use crate::draft::table::expression;
use crate::suite::{Var, text};

/// Longer examples are not ids.
const LONGEST_ID: usize = 500;

/// The record that an action acts on.
pub struct ActionTarget<'a> {
    pub create: Operation<'a>,
    pub record: RecordSchema<'a>,
}

pub fn is_reference(name: &str) -> bool {
    ends_in_word(name, "id")
        && !has_word(name, "external request reference tax national")
        && !is_one_of(name, "id")
}

fn is_integer(schema: &Node, example: Option<&Value>) -> bool {
    schema.kind() == "integer" || example.is_some_and(Value::is_i64)
}

impl<'a> Body<'_, 'a> {
    /// A template for a field that names a record which the draft makes, or repeats something of it.
    pub(super) fn of_parent(
        &mut self,
        name: &str,
        schema: &Node<'a>,
        example: Option<&Value>,
    ) -> Option<Value> {
        let is_integer = is_integer(schema, example);
        let code = match self.of_target(name, is_integer) {
            Some(code) => code,
            None => self.of_named(name)?,
        };
        let filter = if is_integer && code.ends_with(".id") { " | int" } else { "" };
        Some(expression(&(code + filter)).into())
    }

    /// What only the server can say of the target: its id, its version, or a token such as `orderData`.
    fn of_target(&mut self, name: &str, is_integer: bool) -> Option<String> {
        let ActionTarget { create, record } = self.target.as_ref()?;
        let noun = normalised(&create.noun());
        let holder = self.pointer.rsplit_once('/')?.0.trim_start_matches('/');
        let is_about_target =
            holder.is_empty() || (!holder.contains('/') && noun.ends_with(&normalised(holder)));
        let is_identifier = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
            && name.starts_with(char::is_alphabetic);
        if !is_about_target || !is_identifier || !record.has_field(name) {
            return None;
        }
        let is_sent = create.request().is_some_and(|request| request.schema.properties().contains_key(name));
        let is_token = !is_sent && normalised(name).starts_with(&noun) && ends_in_word(name, "data token");
        let part = if name == record.id_name() {
            "id".to_owned()
        } else if is_token || has_word(name, "version revision etag") {
            format!("answer.{name} | default({})", if is_integer { "1" } else { "''" })
        } else {
            return None;
        };
        let parent = self.drafter.parent(&create.clone(), true)?;
        Some(format!("{}.{part}", self.drafter.entries[parent].name))
    }

    /// `customerId`, `idCustomer` and `customer.id` are a customer's id, and `paymentReference` is what a payment was made with.
    fn of_named(&mut self, name: &str) -> Option<String> {
        let name = match name {
            "id" => snake(self.pointer.rsplit('/').nth(1)?) + "_id",
            _ => snake(name),
        };
        let (noun, field) = match name.strip_prefix("id_") {
            Some(noun) => (noun, "id"),
            None => name.rsplit_once('_').filter(|(_, field)| matches!(*field, "id" | "reference"))?,
        };
        // A payment's `consentId` may name a `payment-consent`.
        let routes = self.drafter.routes;
        let create = routes.named(&format!("{}_{noun}", self.noun)).or_else(|| routes.named(noun))?;
        if field != "id" && !create.request()?.schema.required().contains(field) {
            return None;
        }
        let is_target = self.target.as_ref().is_some_and(|target| target.create.path == create.path);
        let parent = self.drafter.parent(create, is_target)?;
        let parent = &self.drafter.entries[parent];
        (field == "id" || parent.body.get(field).is_some()).then(|| format!("{}.{field}", parent.name))
    }

    /// A variable for the id of a record that the draft does not make. The example is its default.
    pub(super) fn of_existing_record(
        &mut self,
        name: &str,
        schema: &Node<'a>,
        example: Option<&Value>,
    ) -> Value {
        self.foreign.insert(name.to_owned());
        let is_integer = is_integer(schema, example);
        let is_usable =
            |text: &String| text.len() <= LONGEST_ID && (!is_integer || text.parse::<i64>().is_ok());
        let default = example.and_then(text).filter(is_usable);
        let var = Var { about: format!("the {name} of a record that exists"), default, ..Var::default() };
        let (suffix, filter) = if is_integer { ("_number", " | int") } else { ("", "") };
        expression(&(self.drafter.outline.shared_var(&format!("{name}{suffix}"), var) + filter)).into()
    }
}
