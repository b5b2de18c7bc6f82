//! A draft from an OpenAPI 3 description: each write that promises something about repeats, and what it needs made first.

mod access;
mod amounts;
mod bodies;
mod document;
mod keys;
mod lists;
mod operation;
mod parents;
mod parse;
mod records;
mod references;
mod routes;
mod values;
mod writes;

use std::collections::{BTreeSet, HashMap};

use anyhow::bail;

use super::Draft;
use super::entry::{Entry, Key};
use super::outline::Outline;
use super::table::Table;
use crate::suite::document::MAX_FILE;
use document::Description;
use operation::Operation;
use parents::{Frame, Made};
use records::RecordSchema;
use routes::{Routes, shape};

/// How many names a comment lists.
const MOST_LISTED: usize = 8;

struct Drafter<'a> {
    document: &'a Description,
    routes: &'a Routes<'a>,
    /// The key's name, if the user gave it.
    key_name: Option<&'a str>,
    /// The header of POSTs that name no key themselves.
    general_key: Option<&'a str>,
    outline: Outline,
    entries: Vec<Entry>,
    /// About how long their text is.
    size: usize,
    /// By method and the shape of the path. Empty while a write is being drafted, and if it cannot be a parent.
    drafted: HashMap<(&'static str, String), Option<Made>>,
    /// One for each write that is being drafted, the innermost last.
    frames: Vec<Frame>,
    media_types: BTreeSet<&'a str>,
}

/// `key_name` names the idempotency key, for a description that does not.
pub fn from_openapi(text: &str, key_name: Option<&str>) -> anyhow::Result<Draft> {
    let document = Description::new(parse::description(text)?);
    let routes = Routes::of(&document);
    let info = &document.root["info"];
    let general_key = match key_name {
        Some(name) => routes.writes.iter().all(|write| keys::find(write, key_name).is_none()).then_some(name),
        None => info["description"].as_str().and_then(keys::in_introduction),
    };
    let mut drafter = Drafter {
        document: &document,
        routes: &routes,
        key_name,
        general_key,
        outline: Outline::default(),
        entries: Vec::new(),
        size: 0,
        drafted: HashMap::new(),
        frames: Vec::new(),
        media_types: BTreeSet::new(),
    };
    drafter.outline.name = info["title"].as_str().unwrap_or_default().to_owned();
    let (server, prefix) = access::server(&document);
    if !prefix.is_empty() {
        drafter.outline.top.confirm("the test server has this base path too.").set("prefix", prefix);
    }
    drafter.draft_all()?;
    drafter.outline.finish(&drafter.entries, "an OpenAPI description", server)
}

fn list_doubt(table: &mut Table, doubt: &str, names: impl IntoIterator<Item = impl ToString>) {
    let names = crate::report::some_of(names, MOST_LISTED);
    if !names.is_empty() {
        table.confirm(&format!("{doubt}: {}", names.join(", ")));
    }
}

impl<'a> Drafter<'a> {
    fn draft_all(&mut self) -> anyhow::Result<()> {
        let routes = self.routes;
        // Creates go first, so that an action knows whether other records lie under its target.
        let (actions, creates): (Vec<_>, Vec<_>) =
            routes.writes.iter().partition(|write| routes.is_action(write));
        let mut keyless = Vec::new();
        for write in creates.into_iter().chain(actions) {
            let (is_keyed, is_action) = (self.key(write).is_some(), routes.is_action(write));
            let is_wanted = if is_action {
                is_keyed || (write.happens_once() && self.makes_target(write))
            } else {
                is_keyed || (routes.on_record("delete", write).is_some() && self.can_make(write))
            };
            if !is_keyed && !is_action {
                keyless.push(write.path);
            }
            if is_wanted && !self.drafted.contains_key(&(write.method, shape(write.path))) {
                match self.obstacle(write) {
                    Some(why) => self.outline.left_out.push(format!("{}: {why}", write.title())),
                    None => self.draft(write),
                }
            }
        }
        if self.entries.is_empty() {
            bail!(self.why_empty());
        }
        let top = &mut self.outline.top;
        list_doubt(top, "no key was found for these; if they take one, draft again with --key NAME", keyless);
        let unresolved = self.document.unresolved.borrow();
        list_doubt(top, "these $refs were not followed, so parts may be missing", unresolved.iter());
        if let [only] = Vec::from_iter(&self.media_types)[..]
            && only.ends_with("+json")
            && only.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/.+-".contains(&byte))
        {
            self.outline.headers.insert("content-type".to_owned(), (*only).into());
        }
        Ok(())
    }

    fn why_empty(&self) -> String {
        if !self.outline.left_out.is_empty() {
            let reasons = crate::report::some_of(&self.outline.left_out, MOST_LISTED);
            return format!("every write with a key is left out:\n  {}", reasons.join("\n  "));
        }
        let is_whole = self.document.unresolved.borrow().is_empty();
        format!(
            "it describes no write with an idempotency key, and no create with a DELETE{}. \
             If the writes take a key, name it, as in --key Idempotency-Key or --key externalId",
            if is_whole { "" } else { " ($refs to other files are not followed; bundle it first)" }
        )
    }

    /// Why a write cannot be drafted.
    fn obstacle(&self, write: &Operation<'a>) -> Option<String> {
        if let Some(media_type) = write.unsendable_type() {
            return Some(format!("its body is {media_type}, and a suite sends JSON or a URL-encoded form"));
        }
        let is_change = write.method != "post" && self.routes.is_action(write);
        let why = if keys::names_another_request(write) {
            "its key is not its own, but selects the earlier request to act on"
        } else if write.method == "delete" && !self.has_made_parent(write) {
            "it would delete something that the run did not make"
        } else if is_change && !write.path.contains('{') {
            "it would change something that the run did not make"
        } else if self.is_full() {
            "the draft has reached its size limit"
        } else {
            return None;
        };
        Some(why.to_owned())
    }

    fn has_made_parent(&self, write: &Operation<'a>) -> bool {
        self.creates_in_path(write).iter().any(Option::is_some)
    }

    /// The run makes the last record that the path names.
    fn makes_target(&self, write: &Operation<'a>) -> bool {
        let mut segments = write.path.split('/').zip(self.creates_in_path(write)).collect::<Vec<_>>();
        segments.retain(|(segment, _)| segment.contains('{'));
        segments.last().is_some_and(|(_, create)| create.is_some())
    }

    /// The other half of a suite's limit is for the variables, and for a person's additions.
    fn is_full(&self) -> bool {
        self.size as u64 > MAX_FILE / 2
    }

    fn add(&mut self, entry: Entry) -> usize {
        let mut text = Table::default();
        entry.write(&mut text);
        self.size += text.0.len();
        self.entries.push(entry);
        self.entries.len() - 1
    }

    fn key(&self, write: &Operation) -> Option<Key> {
        if let Some(key) = keys::find(write, self.key_name) {
            return Some(key);
        }
        if self.routes.is_put_create(write) {
            return Some(keys::in_path(write));
        }
        let doubt = Some("this write takes the key too; its own description does not list it.");
        Some(Key { doubt, ..Key::header(self.general_key.filter(|_| write.method == "post")?).ok()? })
    }

    fn record(&self, write: &Operation<'a>) -> RecordSchema<'a> {
        let on_record = ["get", "delete"].into_iter().find_map(|method| self.routes.on_record(method, write));
        RecordSchema::of(write, on_record.filter(|_| !self.routes.is_action(write)))
    }
}
