//! A draft from an OpenAPI 3 description: each create that has a key or a DELETE, and what it needs made first.

mod access;
mod bodies;
mod document;
mod keys;
mod records;
mod routes;

use std::collections::{BTreeSet, HashMap};

use anyhow::ensure;
use serde_json::json;

use super::Draft;
use super::outline::{Key, Outline, in_path};
use super::table::{Table, expression};
use bodies::Body;
use document::Document;
use records::Record;
use routes::{Operation, Routes, parameter, shape};

/// Real set-up chains are shorter. Past this, a variable stands for the parent.
const MAX_CHAIN: usize = 6;
/// How many names a comment lists.
const MOST_LISTED: usize = 8;

struct Drafter<'a> {
    document: &'a Document,
    routes: &'a Routes<'a>,
    /// The user's word on the key's name.
    key_name: Option<&'a str>,
    /// The header of creates that name no key themselves.
    general_key: Option<&'a str>,
    outline: Outline,
    /// Each create's resource and the length of its chain, by the shape of its path. Absent while it is being drafted.
    drafted: HashMap<String, Option<(String, usize)>>,
    /// For each create that is being drafted, the longest chain among its parents so far.
    chains: Vec<usize>,
    media_types: BTreeSet<&'a str>,
}

/// `key_name` names the idempotency key, for a description that does not.
pub fn from_openapi(text: &str, key_name: Option<&str>) -> anyhow::Result<Draft> {
    let document = Document::parse(text)?;
    let routes = Routes::of(&document);
    let info = &document.root["info"];
    let general_key = match key_name {
        Some(name) => routes.posts.iter().all(|post| keys::find(post, key_name).is_none()).then_some(name),
        None => info["description"].as_str().and_then(keys::in_introduction),
    };
    let mut drafter = Drafter {
        document: &document,
        routes: &routes,
        key_name,
        general_key,
        outline: Outline::default(),
        drafted: HashMap::new(),
        chains: Vec::new(),
        media_types: BTreeSet::new(),
    };
    drafter.outline.name = info["title"].as_str().unwrap_or_default().to_owned();
    let (server, prefix) = access::server(&document);
    if !prefix.is_empty() {
        drafter.outline.top.confirm("the test server has this base path too.").set("prefix", prefix);
    }
    drafter.draft_all()?;
    drafter.outline.finish("an OpenAPI description", server)
}

fn list_doubt<'a>(table: &mut Table, doubt: &str, names: impl IntoIterator<Item = &'a str>) {
    let names = crate::report::some_of(names, MOST_LISTED);
    if !names.is_empty() {
        table.confirm(&format!("{doubt}: {}", names.join(", ")));
    }
}

impl<'a> Drafter<'a> {
    fn draft_all(&mut self) -> anyhow::Result<()> {
        let (mut keyless, mut unfit, mut surplus) = (Vec::new(), Vec::new(), Vec::new());
        for post in &self.routes.posts {
            let is_keyed = self.key(post).is_some();
            if !is_keyed && !post.is_action() {
                keyless.push(post.path);
            }
            if post.is_action() || post.has_unsendable_body() {
                unfit.extend(is_keyed.then_some(post.path));
            } else if is_keyed
                || (self.routes.on_record("delete", post).is_some() && self.record(post).has_id())
            {
                if self.outline.is_full() { surplus.push(post.path) } else { self.draft(post) }
            }
        }
        ensure!(
            !self.drafted.is_empty(),
            "it describes no create with an idempotency key, and none with a DELETE{}. \
             If the creates take a key, name it, as in --key Idempotency-Key or --key externalId",
            if self.document.unresolved.borrow().is_empty() {
                ""
            } else {
                " ($refs to other files are not followed; bundle it first)"
            }
        );
        let top = &mut self.outline.top;
        list_doubt(top, "no key was found for these; if they take one, draft again with --key NAME", keyless);
        list_doubt(top, "left out, as they act on an existing record or take neither JSON nor a form", unfit);
        list_doubt(top, "left out, as the draft is full", surplus);
        let unresolved = self.document.unresolved.borrow();
        list_doubt(
            top,
            "these $refs were not followed, so parts may be missing",
            unresolved.iter().map(String::as_str),
        );
        if let [only] = Vec::from_iter(&self.media_types)[..]
            && only.ends_with("+json")
            && only.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/.+-".contains(&byte))
        {
            self.outline.headers.insert("content-type".to_owned(), (*only).into());
        }
        Ok(())
    }

    fn key(&self, create: &Operation) -> Option<Key> {
        keys::find(create, self.key_name).or_else(|| {
            let doubt = Some("this create takes the key too; its own description does not list it.");
            Some(Key { doubt, ..Key::header(self.general_key?).ok()? })
        })
    }

    fn record(&self, create: &Operation<'a>) -> Record<'a> {
        Record::of(
            create,
            ["get", "delete"].into_iter().find_map(|method| self.routes.on_record(method, create)),
        )
    }

    /// The resource that `create` makes, if another can be made to wait for it.
    fn parent(&mut self, create: &Operation<'a>) -> Option<String> {
        let shape = shape(create.path);
        if !self.drafted.contains_key(&shape) {
            let is_fit = !create.is_action() && !create.has_unsendable_body() && self.record(create).has_id();
            (is_fit && self.chains.len() < MAX_CHAIN && !self.outline.is_full()).then_some(())?;
            self.draft(create);
        }
        let (name, chain) = self.drafted[&shape].clone().filter(|(_, chain)| *chain < MAX_CHAIN)?;
        self.chains.last_mut().into_iter().for_each(|longest| *longest = chain.max(*longest));
        Some(name)
    }

    fn draft(&mut self, create: &Operation<'a>) {
        if self.drafted.contains_key(&shape(create.path)) {
            return;
        }
        self.drafted.insert(shape(create.path), None);
        self.chains.push(0);
        let (key, record, mut keys) = (self.key(create), self.record(create), Table::default());
        let key_name = key.as_ref().map(|key| key.name.as_str());
        let (path, owner) = self.path(create, false, key_name);

        let mut body = json!({});
        if let Some(request) = create.request() {
            self.media_types.insert(request.media_type);
            if request.media_type.contains("urlencoded") {
                keys.set("form", true);
            }
            let mut builder = Body::new(self);
            let in_body = key.as_ref().filter(|key| matches!(key.place, "body" | "form"));
            body = builder.build(&request, in_body.map(|key| key.name.as_str()));
            list_doubt(
                &mut keys,
                "values in the body are made up for",
                builder.guessed.iter().map(String::as_str),
            );
            list_doubt(
                &mut keys,
                "the body takes the ids of existing records for",
                builder.foreign.iter().map(String::as_str),
            );
            if builder.is_cut_short {
                keys.confirm("the body's schema is circular or very large, so the body is cut short.");
            }
        }
        record.write(&mut keys, &body);

        let routes = self.routes;
        let on_record = |method| routes.on_record(method, create).filter(|_| record.has_id());
        let mut can_read = true;
        if let Some(delete) = on_record("delete") {
            let path = self.path(delete, true, None).0;
            can_read = record.write_delete(&mut keys, delete, path, &body);
        }
        if let Some(read) = on_record("get") {
            if !can_read {
                keys.confirm(
                    "switch these on if a deleted record answers 404, or name its flag in deactivate.active.",
                );
            }
            keys.set_if(can_read, "read", self.path(read, true, None).0).set_if(
                can_read,
                "clauses.read",
                "read.safe",
            );
        }
        if let Some(list) = routes.find("get", create.path).filter(|_| key.is_some()) {
            record.write_list(&mut keys, list, self.path(list, false, None).0, owner.as_deref());
        }
        if create.noun() == "quote" {
            keys.confirm("a quote serves one payment.").set("single_use", true);
        }

        let name = self.outline.claim(&create.noun());
        self.outline.add(&name, &path, key.as_ref(), &keys, &body);
        let chain = self.chains.pop().unwrap_or(0) + 1;
        self.drafted.insert(shape(create.path), Some((name, chain)).filter(|_| record.has_id()));
    }

    /// The operation's path as a template, and the nearest parent in it. With `names_record`, its last parameter is the id.
    fn path(
        &mut self,
        operation: &Operation<'a>,
        names_record: bool,
        key: Option<&str>,
    ) -> (String, Option<String>) {
        let segments: Vec<_> = operation.path.split('/').collect();
        let last = segments.iter().rposition(|segment| !segment.is_empty());
        let (mut filled, mut owner) = (Vec::new(), None);
        for (index, segment) in segments.iter().enumerate() {
            let routes = self.routes;
            let parent = parameter(segment).and_then(|_| routes.find("post", &segments[..index].join("/")));
            filled.push(if names_record && Some(index) == last {
                expression("id")
            } else if let Some(parent) = parent.and_then(|create| self.parent(create)) {
                expression(&format!("{}.id", owner.insert(parent)))
            } else {
                self.segment(operation, segment, segments[index.saturating_sub(1)])
            });
        }
        (self.admit(operation, filled.join("/"), key), owner)
    }

    /// A segment with a variable for each of its parameters. A bare `id` is named after the segment before it.
    fn segment(&mut self, operation: &Operation<'a>, mut rest: &str, previous: &str) -> String {
        let mut filled = String::new();
        while let Some((text, (name, after))) =
            rest.split_once('{').and_then(|(text, opened)| Some((text, opened.split_once('}')?)))
        {
            let declared =
                operation.parameters().find(|found| found.text("in") == "path" && found.text("name") == name);
            let name = if name == "id" {
                format!("{}_id", super::names::singular(previous))
            } else {
                name.to_owned()
            };
            filled += &in_path(text);
            filled += &self.variable(&declared.unwrap_or_else(|| operation.node.get("")), &name, false);
            rest = after;
        }
        filled + &in_path(rest)
    }
}
