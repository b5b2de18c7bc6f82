//! The records that a write names in its path, and whether writes share each or take a new one.

use std::collections::HashMap;

use super::Drafter;
use super::operation::{Operation, is_used_up, parameter};
use super::routes::shape;
use crate::draft::entry::Entry;
use crate::draft::names::singular;
use crate::draft::outline::in_path;
use crate::draft::table::{Table, expression};

/// Real set-up chains are shorter. Past this, a variable stands for the parent.
const MAX_CHAIN: usize = 6;

/// A create that other writes can wait for. Its numbers are places among the drafter's entries.
#[derive(Clone, Copy)]
pub struct Made {
    pub entry: usize,
    pub chain: usize,
    /// Its path lies under a single-use record, so it is single-use too.
    pub is_under_single_use: bool,
    /// Some write takes it as a container, and so it cannot become single-use.
    pub is_shared: bool,
    /// The single-use copy of a shared one.
    pub spare: Option<usize>,
}

/// What the write that is being drafted has taken so far.
#[derive(Default)]
pub struct Frame {
    /// Each parent's entry, by the title of its create.
    pub parents: HashMap<String, usize>,
    pub longest_chain: usize,
}

/// What becomes of a path's last parameter.
#[derive(Clone, Copy)]
pub enum Last<'t> {
    /// It is a parent like any other.
    Container,
    /// The last parent in the path is what the write acts on.
    Target,
    /// It is replaced by this template.
    Own(&'t str),
}

#[derive(Default)]
pub struct Filled<'a> {
    pub path: String,
    /// The nearest parent's create, and its entry.
    pub nearest: Option<(Operation<'a>, usize)>,
    /// The variables that stand for records which the draft does not make.
    pub given: Vec<String>,
}

impl<'a> Drafter<'a> {
    pub(super) fn can_make(&self, create: &Operation<'a>) -> bool {
        create.unsendable_type().is_none()
            && (self.record(create).has_id() || self.routes.is_put_create(create))
    }

    /// The entry that makes the record of `create` for the write that is being drafted, if one can.
    pub(super) fn parent(&mut self, create: &Operation<'a>, is_target: bool) -> Option<usize> {
        let title = create.title();
        if let Some(entry) = self.frames.last()?.parents.get(&title) {
            return Some(*entry);
        }
        let id = (create.method, shape(create.path));
        if !self.drafted.contains_key(&id) {
            if !self.can_make(create) || self.frames.len() >= MAX_CHAIN || self.is_full() {
                return None;
            }
            self.draft(create);
        }
        let mut made = self.drafted[&id].filter(|made| made.chain < MAX_CHAIN)?;
        let needs_new = is_target || made.is_under_single_use || is_used_up(&create.noun());
        let entry = if needs_new && made.is_shared {
            *made.spare.get_or_insert_with(|| self.add_spare(made.entry))
        } else {
            self.entries[made.entry].single_use |= needs_new;
            made.is_shared = !self.entries[made.entry].single_use;
            made.entry
        };
        self.drafted.insert(id, Some(made));
        let frame = self.frames.last_mut()?;
        frame.longest_chain = frame.longest_chain.max(made.chain);
        frame.parents.insert(title, entry);
        Some(entry)
    }

    /// An update or a delete must not touch the record that other resources lie under.
    fn add_spare(&mut self, shared: usize) -> usize {
        let shared = self.entries[shared].clone();
        let mut checks = Table::default();
        checks
            .comment(&format!("A copy of `{}`, so that each action gets a record of its own.", shared.name));
        let name = self.outline.claim(&format!("spare_{}", shared.name));
        self.add(Entry { name, single_use: true, is_spare: true, checks, ..shared })
    }

    /// For each segment of the path, the create of the record that it names.
    pub(super) fn creates_in_path(&self, operation: &Operation<'a>) -> Vec<Option<Operation<'a>>> {
        let segments = segments(operation);
        let create_at = |index: usize| {
            let (name, _) = segments[index].strip_prefix('{')?.split_once('}')?;
            let by_name = || self.routes.named(name.strip_suffix("_id").or(name.strip_suffix("Id"))?);
            let is_under_its_noun = |create: &&Operation| create.noun() == singular(segments[index - 1]);
            let create = self.routes.create_in(&segments[..index].join("/"));
            create
                .or_else(|| by_name().filter(is_under_its_noun))
                .filter(|create| self.can_make(create))
                .cloned()
        };
        (0..segments.len()).map(create_at).collect()
    }

    /// The operation's path as a template. `key` names a parameter that the runner adds.
    pub(super) fn path(&mut self, operation: &Operation<'a>, last: Last, key: Option<&str>) -> Filled<'a> {
        let (segments, creates) = (segments(operation), self.creates_in_path(operation));
        let end = segments.iter().rposition(|segment| !segment.is_empty());
        let target = creates.iter().rposition(Option::is_some).filter(|_| matches!(last, Last::Target));
        let (mut parts, mut filled) = (Vec::new(), Filled::default());
        for (index, (segment, create)) in segments.iter().zip(creates).enumerate() {
            if let (Last::Own(template), true) = (last, Some(index) == end) {
                parts.push(template.to_owned());
                continue;
            }
            let parent =
                create.and_then(|create| Some((self.parent(&create, Some(index) == target)?, create)));
            if let Some((entry, create)) = parent {
                let verb = segment.split_once('}').map_or("", |(_, after)| after);
                parts.push(expression(&format!("{}.id", self.entries[entry].name)) + &in_path(verb));
                filled.nearest = Some((create, entry));
            } else {
                let previous = segments[index.saturating_sub(1)];
                parts.push(self.with_variables(operation, segment, previous, &mut filled.given));
            }
        }
        filled.path = self.add_requirements(operation, parts.join("/"), key);
        filled
    }

    /// A segment with a variable for each of its parameters. A bare `id` is named after the segment before it.
    fn with_variables(
        &mut self,
        operation: &Operation<'a>,
        mut rest: &str,
        previous: &str,
        given: &mut Vec<String>,
    ) -> String {
        let mut filled = String::new();
        while let Some((text, (name, after))) =
            rest.split_once('{').and_then(|(text, opened)| Some((text, opened.split_once('}')?)))
        {
            let declared = operation.path_parameter(name);
            let is_bare = matches!(name, "id" | "key");
            let wanted = if is_bare { format!("{}_{name}", singular(previous)) } else { name.to_owned() };
            // An example's id may be a real record's, so what an action touches is always a person's choice.
            let variable = if self.routes.is_action(operation) && operation.method != "get" {
                self.id_variable(&wanted, &declared)
            } else {
                self.variable(&declared, &wanted, false)
            };
            filled += &(in_path(text) + &expression(&variable));
            given.push(variable);
            rest = after;
        }
        filled + &in_path(rest)
    }
}

/// A parameter that selects a collection, as in `/{accounts_type}/{id}`, is replaced by its first value.
fn segments<'a>(operation: &Operation<'a>) -> Vec<&'a str> {
    let mut segments: Vec<_> = operation.path.split('/').collect();
    for index in 1..segments.len() {
        if let (Some(name), Some(_)) = (parameter(segments[index - 1]), parameter(segments[index])) {
            let first = operation.path_parameter(name).get("schema").value("enum")[0].as_str();
            segments[index - 1] =
                first.filter(|value| !value.contains(['{', '/'])).unwrap_or(segments[index - 1]);
        }
    }
    segments
}
