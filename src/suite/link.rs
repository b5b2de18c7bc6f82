//! Completes each resource from the rest of the suite: what it needs, and what empty variables switch off.

use std::sync::Arc;

use indexmap::IndexMap;

use super::document::Mistake;
use super::{KeyIn, Resource, Scope, Suite, Template};
use crate::model::{Tenant, Topic};

/// Far longer than any real set-up chain, so a longer one must be a circle.
const MAX_CHAIN: usize = 32;

/// What each resource needs, in an order in which the resources can be made.
type Needs = IndexMap<Arc<str>, Vec<Arc<str>>>;

impl Suite {
    pub(super) fn link(&mut self) -> Result<(), Mistake> {
        for (name, resource) in &mut self.resources {
            resource.name = name.clone();
        }
        let mut needs = Needs::new();
        for resource in self.resources.values() {
            self.collect_needs(resource, 0, &mut needs)?;
        }
        let scope = self.scope(Tenant::Own);
        let single_use = self.resources.values().filter(|resource| resource.single_use);
        let single_use: Vec<_> = single_use.map(|resource| resource.name.to_string()).collect();
        for (name, resource) in &mut self.resources {
            resource.needs = needs.swap_remove(name).unwrap_or_default();
            resource.is_action =
                resource.once || resource.path.roots().iter().any(|it| single_use.contains(it));
            resource.apply_key();
            resource.drop_empty_list(&scope);
        }
        Ok(())
    }

    fn collect_needs(&self, resource: &Resource, depth: usize, done: &mut Needs) -> Result<(), Mistake> {
        if done.contains_key(&resource.name) {
            return Ok(());
        }
        let mut needs = Vec::new();
        for (at, template) in resource.templates() {
            for needed in template.roots().iter().filter_map(|root| self.resources.get(root.as_str())) {
                if depth >= MAX_CHAIN {
                    return Err(Mistake::at(&at, "resources need each other in a circle"));
                }
                self.collect_needs(needed, depth + 1, done)?;
                needs.extend(done[&needed.name].iter().chain([&needed.name]).cloned());
            }
        }
        needs.sort_by_key(|name| done.get_index_of(name));
        needs.dedup();
        done.insert(resource.name.clone(), needs);
        Ok(())
    }
}

impl Resource {
    fn apply_key(&mut self) {
        // Where a key is optional, the variable that names it may be empty.
        let is_optional = self.once || self.single_use;
        self.key.take_if(|key| is_optional && key.name.is_empty() && key.place != KeyIn::Path);
        // A request cannot be sent without its path.
        if self.has_key_in_path() {
            self.clauses.shift_remove(&Topic::Keyless);
        }
        self.form |= self.key.as_ref().is_some_and(|key| key.place == KeyIn::Form);
    }

    fn drop_empty_list(&mut self, scope: &Scope) {
        let is_empty = |path: &Template| path.text(scope).is_ok_and(|text| text.is_empty());
        let dropped = self.witness.list.take_if(|list| list.path.iter().all(is_empty));
        if let Some(list) = dropped.filter(|_| self.witness.total.is_none()) {
            self.witness.lacking = list.path.iter().flat_map(Template::names).collect();
        }
    }

    /// One of its keys, as a message names it.
    pub(super) fn full_key(&self, key: &str) -> String {
        format!("resources.{}.{key}", self.name)
    }

    /// Each path's template, with its key.
    pub(super) fn paths(&self) -> impl Iterator<Item = (&'static str, &Template)> {
        let lists = self.witness.list.iter().flat_map(|list| list.path.iter());
        let singles = [
            ("path", Some(&self.path)),
            ("deactivate.path", self.deactivate.as_ref().map(|action| &action.path)),
            ("cleanup.path", self.cleanup.as_ref().map(|action| &action.path)),
            ("ready.path", self.ready.as_ref().and_then(|ready| ready.path.as_ref())),
            ("witness.total.path", self.witness.total.as_ref().map(|total| &total.path)),
        ];
        (singles.into_iter().filter_map(|(key, path)| Some((key, path?))))
            .chain(self.read.iter().map(|path| ("read", path)))
            .chain(self.related_reads.iter().map(|path| ("related_reads", path)))
            .chain(lists.map(|path| ("witness.list.path", path)))
    }

    /// Each template of `body` and `changes`, with its full key.
    pub(super) fn body_templates(&self) -> Vec<(String, &Template)> {
        [self.body.leaves(self.full_key("body")), self.changes.leaves(self.full_key("changes"))].concat()
    }

    fn templates(&self) -> impl Iterator<Item = (String, &Template)> {
        let amount = self.money.as_ref().map(|money| ("money.amount", &money.amount));
        let named = self.paths().chain(amount).map(|(key, template)| (self.full_key(key), template));
        named.chain(self.body_templates())
    }
}
