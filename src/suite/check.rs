//! Finds the mistakes that types cannot: unknown names, circles, and templates that give no valid request.

use std::sync::Arc;

use http::uri::PathAndQuery;
use http::{HeaderName, HeaderValue, Method};
use indexmap::IndexMap;

use super::document::{Mistake, suggestion};
use super::{Auth, Fake, Faker, KeyIn, Record, Resource, Scope, Suite, Template, decimal, is_plain_name};
use crate::model::{Price, Tenant, Topic};

/// Far longer than any real set-up chain.
const MAX_CHAIN: usize = 32;

type Checked<T = ()> = Result<T, Mistake>;

fn require(holds: bool, way: &str, message: &str) -> Checked {
    if holds { Ok(()) } else { Err(Mistake::at(way, message)) }
}

fn known<'a>(what: &str, name: &str, way: &str, names: impl Iterator<Item = &'a str> + Clone) -> Checked {
    if names.clone().any(|known| known == name) {
        return Ok(());
    }
    Err(Mistake::at(way, format!("no {what} is named `{name}`{}", suggestion(name, names))))
}

impl Resource {
    /// Each path's template, with its key.
    fn paths(&self) -> impl Iterator<Item = (&'static str, &Template)> {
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

    fn templates(&self) -> impl Iterator<Item = (String, &Template)> {
        let amount = self.money.as_ref().map(|money| ("money.amount", &money.amount));
        let named = self.paths().chain(amount).map(|(key, template)| (key.to_owned(), template));
        let all =
            named.chain(self.body.leaves("body".to_owned())).chain(self.changes.leaves("changes".to_owned()));
        all.map(|(key, template)| (format!("resources.{}.{key}", self.name), template))
    }
}

impl Suite {
    /// Works out what each resource needs from the names in its templates.
    pub(super) fn link(&mut self) -> Checked {
        self.resources.iter_mut().for_each(|(name, resource)| resource.name = name.clone());
        let mut needs = IndexMap::new();
        for resource in self.resources.values() {
            self.collect_needs(resource, 0, &mut needs)?;
        }
        let scope = self.scope(Tenant::Own);
        let inputs: Vec<_> =
            self.resources.values().filter(|it| it.single_use).map(|it| it.name.clone()).collect();
        for (name, resource) in &mut self.resources {
            let is_input = |named: &String| inputs.iter().any(|input| named.split('.').next() == Some(input));
            resource.is_action = resource.once || resource.path.names().iter().any(is_input);
            // The variable that names the key may be left empty.
            resource.key.take_if(|key| {
                key.name.is_empty() && key.place != KeyIn::Path && (resource.once || resource.single_use)
            });
            if resource.has_key_in_path() {
                // No request can be without its address, and a conflict there is no passing state.
                resource.clauses.shift_remove(&Topic::Keyless);
            }
            resource.needs = needs.swap_remove(name).unwrap_or_default();
            resource.form |= resource.key.as_ref().is_some_and(|key| key.place == KeyIn::Form);
            let is_empty = |path: &Template| path.text(&scope).is_ok_and(|text| text.is_empty());
            let unset = resource.witness.list.take_if(|list| list.path.iter().all(is_empty));
            if let Some(list) = unset.filter(|_| resource.witness.total.is_none()) {
                resource.witness.lacking = list.path.iter().flat_map(Template::names).collect();
            }
        }
        Ok(())
    }

    fn collect_needs(
        &self,
        resource: &Resource,
        depth: usize,
        done: &mut IndexMap<Arc<str>, Vec<Arc<str>>>,
    ) -> Checked {
        if done.contains_key(&resource.name) {
            return Ok(());
        }
        let mut needs = Vec::new();
        for (way, template) in resource.templates() {
            for name in template.names() {
                let Some(needed) = self.resources.get(name.split('.').next().unwrap_or_default()) else {
                    continue;
                };
                require(depth < MAX_CHAIN, &way, "resources need each other in a circle")?;
                self.collect_needs(needed, depth + 1, done)?;
                needs.extend(done[&needed.name].iter().chain([&needed.name]).cloned());
            }
        }
        // What was finished first can be made first.
        needs.sort_by_key(|name| done.get_index_of(name));
        needs.dedup();
        done.insert(resource.name.clone(), needs);
        Ok(())
    }

    pub(super) fn check(&mut self) -> Checked {
        require(is_plain_name(&self.name), "name", "a name holds only letters, digits, - and _")?;
        for name in self.vars.keys() {
            let is_taken =
                ["fake", "id"].contains(&name.as_str()) || self.resources.contains_key(name.as_str());
            require(!is_taken, &format!("vars.{name}"), "`fake`, `id` and the resources' names are taken")?;
        }
        let faker = Faker::new(self.smallest_amount().unwrap_or_default());
        for tenant in self.tenants() {
            self.check_common(&self.scope(tenant), &faker)?;
        }
        for index in 0..self.resources.len() {
            let resource = &self.resources[index];
            self.check_resource(resource)?;
            self.resources[index].largest_price = self.rehearse(resource, &faker)?;
        }
        // A suite that prices none of its writes has not said which of them pay.
        if self
            .resources
            .values()
            .all(|resource| resource.money.is_none() || resource.largest_price == Price::Unknown)
        {
            self.resources.values_mut().for_each(|resource| resource.largest_price = Price::Unknown);
        }
        Ok(())
    }

    fn check_common(&self, scope: &Scope, faker: &Faker) -> Checked {
        self.check_path("prefix", &self.prefix, scope)?;
        for (index, probe) in self.probes.iter().enumerate() {
            self.check_path(
                &format!("probes.{index}.path"),
                &probe.path,
                &scope.clone().with_fake(faker.largest()),
            )?;
        }
        let auth = match &self.auth {
            None => vec![],
            Some(Auth::Bearer(token)) => vec![token],
            Some(Auth::Basic { user, password }) => vec![user, password],
            Some(Auth::OAuth2 { token_url, client_id, client_secret, scope, .. }) => {
                vec![token_url, client_id, client_secret, scope]
            }
        };
        let headers = self.headers.iter().map(|(name, value)| (format!("headers.{name}"), value));
        for (way, template) in headers.chain(auth.into_iter().map(|template| ("auth".to_owned(), template))) {
            let is_valid = HeaderValue::try_from(self.filled(&way, template, scope)?).is_ok();
            require(is_valid, &way, "its value holds a line break or another control character")?;
        }
        for name in self.headers.keys().chain(&self.ignored_header) {
            require(
                HeaderName::try_from(name).is_ok(),
                &format!("headers.{name}"),
                "not a valid header name",
            )?;
        }
        Ok(())
    }

    fn check_resource(&self, resource: &Resource) -> Checked {
        let way = |key: &str| format!("resources.{}.{key}", resource.name);
        let vars = self.vars.keys().map(String::as_str);
        require(is_plain_name(&resource.name), &way("name"), "a name holds only letters, digits, - and _")?;
        for (topic, clause) in &resource.clauses {
            let way = way(&format!("clauses.{}", format!("{topic:?}").to_lowercase()));
            if !self.clauses.contains_key(clause) {
                known("clause", clause, &way, self.clauses.keys().map(String::as_str))?;
            }
            let (is_checkable, needs) = match topic {
                Topic::Deactivate | Topic::Repeat => (resource.deactivate.is_some(), "`deactivate`"),
                Topic::Read => (!resource.read.is_empty(), "`read`"),
                Topic::Header => (self.ignored_header.is_some(), "`ignored_header`"),
                Topic::Fresh => (resource.key.is_none(), "a resource without `key`"),
                Topic::Effect => {
                    (resource.key.is_some() || resource.once || resource.is_witnessed(), "`key` or `witness`")
                }
                Topic::Tenant if self.second_tenant_vars().is_empty() => {
                    (false, "a variable with `per_tenant`")
                }
                _ => (resource.key.is_some() || resource.once, "`key`"),
            };
            require(is_checkable, &way, &format!("checking this topic takes {needs}"))?;
        }
        for (key, var) in [("given", &resource.given), ("disposable", &resource.disposable)] {
            var.iter().try_for_each(|var| known("variable", var, &way(key), vars.clone()))?;
        }
        if let Some(sibling) = &resource.shares_keys_with {
            known("resource", sibling, &way("shares_keys_with"), self.resources.keys().map(|name| &**name))?;
            let sibling = &self.resources[sibling];
            let fits = sibling.key.is_some() && sibling.needs.is_empty();
            require(fits, &way("shares_keys_with"), "that resource must have a key and need no other")?;
        }
        if let Some(owner) = &resource.witness.owner {
            known(
                "needed resource",
                owner,
                &way("witness.owner"),
                resource.needs.iter().map(|name| &**name),
            )?;
        }
        require(
            resource.witness.total.is_none() || resource.money.is_some(),
            &way("witness.total"),
            "a total takes `money`",
        )?;
        let can_poll =
            resource.ready.as_ref().is_none_or(|ready| ready.path.is_some() || !resource.read.is_empty());
        require(can_poll, &way("ready"), "waiting takes `ready.path` or `read`")?;
        let undo = [("deactivate.method", resource.deactivate.as_ref().map(|action| &action.method))];
        let cleanup = ("cleanup.method", resource.cleanup.as_ref().map(|action| &action.method));
        for (key, method) in undo.into_iter().chain([cleanup, ("method", Some(&resource.method))]) {
            let writes = [Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
            let is_write = method.is_none_or(|method| writes.iter().any(|write| write == method.as_str()));
            require(is_write, &way(key), "the method is one of POST, PUT, PATCH and DELETE")?;
        }
        if let Some(key) = &resource.key {
            let is_valid = (key.place == KeyIn::Path || !key.name.is_empty())
                && (key.place != KeyIn::Header || HeaderName::try_from(&key.name).is_ok());
            require(is_valid, &way("key.name"), "not a valid name")?;
            let path = resource.path.text(&self.scope(Tenant::Own)).ok().filter(|path| path != "0");
            let has_place = key.place != KeyIn::Path || path.is_none_or(|path| path.contains("{key}"));
            require(has_place, &way("path"), "a path that carries the key must hold `{key}`")?;
        }
        Ok(())
    }

    /// Fills every template of the resource with stand-ins for its needs, and returns the amount that it would move.
    fn rehearse(&self, resource: &Resource, faker: &Faker) -> Checked<Price> {
        let mut scope = self.scope(Tenant::Own).with_fake(faker.largest());
        for needed in self.needs(resource) {
            let fields = needed.body.json(&scope).unwrap_or_default();
            scope.set(&needed.name, Arc::new(Record { id: "0".to_owned(), fields, ..Record::default() }));
        }
        let way = |key: &str| format!("resources.{}.{key}", resource.name);
        for (key, path) in resource.paths() {
            let addresses_record = key != "path" && !key.starts_with("witness");
            self.check_path(
                &way(key),
                path,
                &if addresses_record { scope.with_id("0") } else { scope.clone() },
            )?;
        }
        for (way, template) in
            resource.body.leaves(way("body")).into_iter().chain(resource.changes.leaves(way("changes")))
        {
            self.filled(&way, template, &scope)?;
        }
        let takes_fields = resource.form || resource.key.as_ref().is_some_and(|key| key.place == KeyIn::Body);
        let is_object = resource
            .body
            .json(&scope)
            .ok()
            .is_none_or(|body| body.is_object() || body == 0 || body.is_null());
        require(
            is_object || !takes_fields,
            &way("body"),
            "a body that holds the key, or is a form, must be an object",
        )?;
        let Some(money) = &resource.money else { return Ok(Default::default()) };
        if !money.in_body.is_empty() {
            // A body that takes something from a parent's answer cannot be filled until there is one.
            let is_filled = resource.body.json(&scope).is_ok();
            let amount = resource.amount(&scope).map(Some).or((!is_filled).then_some(None)).map(Price::of);
            return amount.ok_or_else(|| Mistake::at(&way("money.in_body"), "the body has no number there"));
        }
        let amount = self.filled(&way("money.amount"), &money.amount, &scope)?;
        if amount.is_empty() {
            return Ok(Price::Unknown);
        }
        decimal(&amount.into())
            .filter(|amount| amount.is_sign_positive())
            .map(|amount| Price::of(Some(amount)))
            .ok_or_else(|| Mistake::at(&way("money.amount"), "this does not give a number"))
    }

    fn check_path(&self, way: &str, template: &Template, scope: &Scope) -> Checked {
        self.filled(way, template, scope)?;
        let path = template.path(scope).unwrap_or_default();
        require(
            !path.starts_with("/http:") && !path.starts_with("/https:"),
            way,
            "give a path here, and the host as --base-url",
        )?;
        let is_valid = path.is_empty() || (PathAndQuery::try_from(&path).is_ok() && !path.contains('#'));
        require(is_valid, way, "not a valid path: percent-encode spaces and other special characters")
    }

    fn filled(&self, way: &str, template: &Template, scope: &Scope) -> Checked<String> {
        let names = template.names();
        for name in &names {
            let (root, rest) = name.split_once('.').unwrap_or((name, ""));
            if root == "fake" {
                known("generated value", rest, way, Fake::FIELDS.into_iter())?;
            } else if !self.resources.contains_key(root) && root != "id" {
                let names =
                    self.vars.keys().map(String::as_str).chain(self.resources.keys().map(|name| &**name));
                known("variable or resource", root, way, names.chain(["fake"]))?;
            }
        }
        // What a server answers is not known until it does.
        if names.iter().any(|name| name.split('.').nth(1) == Some("answer")) {
            return Ok("0".to_owned());
        }
        template.text(scope).map_err(|error| Mistake::at(way, error))
    }
}
