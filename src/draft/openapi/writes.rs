//! Drafts one write: its request, what it pays, and the reads and the DELETE beside it.

use serde_json::{Value, json};

use super::bodies::Body;
use super::operation::Operation;
use super::parents::{Filled, Frame, Last, Made};
use super::records::RecordSchema;
use super::references::ActionTarget;
use super::routes::shape;
use super::{Drafter, list_doubt, lists};
use crate::draft::entry::Entry;
use crate::draft::money;
use crate::draft::names::is_one_of;
use crate::draft::table::{Table, expression};
use crate::suite::KeyIn;

impl<'a> Drafter<'a> {
    pub(super) fn draft(&mut self, write: &Operation<'a>) {
        let id = (write.method, shape(write.path));
        self.drafted.insert(id.clone(), None);
        self.frames.push(Frame::default());
        let is_action = self.routes.is_action(write);
        let method = write.method.to_uppercase();
        let mut entry = Entry { method, key: self.key(write), is_action, ..Entry::default() };

        let own_id = expression("fake.uuid");
        let last = match &entry.key {
            _ if is_action => Last::Target,
            Some(key) if key.place == KeyIn::Path => Last::Own("{key}"),
            _ if self.routes.is_put_create(write) => Last::Own(&own_id),
            _ => Last::Container,
        };
        let filled = self.path(write, last, entry.key.as_ref().map(|key| key.name.as_str()));
        entry.path = filled.path.clone();
        let doubt = "the description shows no way to make what the path names, so give it as a variable";
        list_doubt(&mut entry.making, doubt, &filled.given);
        if is_action && filled.nearest.is_none() && !filled.given.is_empty() {
            entry
                .making
                .confirm("every case acts on that one record, and changes it. Give one that nobody needs.");
        }
        if is_action {
            entry.checks.comment(
                "If this answers with the record that it acts on, or with nothing, judging it takes --count.",
            );
        }
        entry.body = self.body(write, &filled, &mut entry);
        money::write(&mut entry.making, &entry.body, write.looks_like_payment());

        let record = self.record(write);
        let has_id = self.can_make(write);
        record.write(&mut entry.making, &entry.body, self.routes.is_put_create(write));
        let is_under_single_use =
            filled.nearest.as_ref().is_some_and(|(_, parent)| self.entries[*parent].single_use);
        if !is_action && has_id {
            self.write_delete_and_read(write, &record, &mut entry);
            // A list under a parent that each record has to itself could not be read before the write.
            let list = self.routes.find("get", write.collection());
            if let Some(list) = list.filter(|_| entry.key.is_some() && !is_under_single_use) {
                let path = self.path(list, Last::Container, None).path;
                let owner = filled.nearest.as_ref().map(|(_, parent)| self.entries[*parent].name.as_str());
                lists::write(&mut entry.checks, list, path, record.id_name(), owner);
            }
        }

        entry.name = self.name(write, &filled);
        let entry = self.add(entry);
        let chain = self.frames.pop().map_or(0, |frame| frame.longest_chain) + 1;
        let made = Made { entry, chain, is_under_single_use, is_shared: false, spare: None };
        self.drafted.insert(id, Some(made).filter(|_| has_id && !is_action));
    }

    /// Such as `refund`, `terminal_refund`, `order_capture` and `customer_note_update`.
    fn name(&mut self, write: &Operation<'a>, filled: &Filled<'a>) -> String {
        let (noun, verb) = (write.noun(), write.verb());
        let wanted = match &filled.nearest {
            _ if !self.routes.is_action(write) && !self.outline.is_taken(&noun) => noun,
            Some((create, parent)) if self.routes.is_action(write) => {
                let parent = self.entries[*parent].name.trim_start_matches("spare_");
                let is_on_parent = noun == verb || noun == create.noun();
                if is_on_parent { format!("{parent}_{verb}") } else { format!("{parent}_{noun}_{verb}") }
            }
            _ if self.routes.is_action(write) && noun != verb => format!("{noun}_{verb}"),
            _ => write.long_name(),
        };
        self.outline.claim(&wanted)
    }

    fn body(&mut self, write: &Operation<'a>, filled: &Filled<'a>, entry: &mut Entry) -> Value {
        let Some(request) = write.request() else { return json!({}) };
        self.media_types.insert(request.media_type);
        if request.media_type.contains("urlencoded") {
            entry.making.set("form", true);
        }
        // `/orders/cancel` names its order in the body.
        let target = match &filled.nearest {
            Some((create, _)) => Some(create.clone()),
            None => self.routes.create_in(write.path_above()).filter(|_| write.ends_in_verb()).cloned(),
        };
        let target = target
            .filter(|_| entry.is_action)
            .map(|create| ActionTarget { record: self.record(&create), create });
        let key = entry.key.as_ref().filter(|key| matches!(key.place, KeyIn::Body | KeyIn::Form));
        let mut builder = Body::new(self, write.noun(), target);
        let mut body = builder.build(&request, key.map(|key| key.name.as_str()));
        list_doubt(&mut entry.making, "values in the body are made up for", &builder.guessed);
        list_doubt(&mut entry.making, "the body takes the ids of existing records for", &builder.foreign);
        list_doubt(&mut entry.making, "the example lacks fields that the schema requires", &builder.lacking);
        if builder.is_cut_short {
            entry.making.confirm("the body's schema is circular or very large, so the body is cut short.");
        }
        self.share_currency(&mut body);
        body
    }

    /// Examples are written one by one, but a refund is in the currency of its payment.
    fn share_currency(&mut self, body: &mut Value) {
        let parents = self.frames.last().into_iter().flat_map(|frame| frame.parents.values().copied());
        let Some(parent) = parents.filter(|parent| self.entries[*parent].single_use).min() else { return };
        if let Some(currency) = currencies(&mut self.entries[parent].body).pop() {
            currencies(body).into_iter().for_each(|own| own.clone_from(currency));
        }
    }

    fn write_delete_and_read(&mut self, create: &Operation<'a>, record: &RecordSchema, entry: &mut Entry) {
        let (routes, id) = (self.routes, expression("id"));
        let mut can_read = true;
        if let Some(delete) = routes.on_record("delete", create) {
            let path = self.path(delete, Last::Own(&id), None).path;
            // A DELETE with a key is a resource of its own, and promises nothing without that key.
            if self.key(delete).is_some() {
                entry.making.set("cleanup.path", path);
            } else {
                entry.making.set("deactivate.path", path);
                can_read = record.write_delete(&mut entry.checks, delete, &entry.body);
            }
        }
        if let Some(read) = routes.on_record("get", create) {
            write_read(&mut entry.checks, self.path(read, Last::Own(&id), None).path, can_read);
        }
    }
}

fn write_read(keys: &mut Table, path: String, is_on: bool) {
    if !is_on {
        keys.confirm(
            "switch these on if a deleted record answers 404, or name its flag in deactivate.active.",
        );
    }
    keys.set_if(is_on, "read", path).set_if(is_on, "clauses.read", "read.safe");
}

fn currencies(json: &mut Value) -> Vec<&mut Value> {
    let mut found = Vec::new();
    match json {
        Value::Array(items) => found.extend(items.iter_mut().flat_map(currencies)),
        Value::Object(members) => {
            for (name, member) in members {
                if member.is_string() && is_one_of(name, "currency currencycode") {
                    found.push(member);
                } else {
                    found.extend(currencies(member));
                }
            }
        }
        _ => {}
    }
    found
}
