//! Finds the mistakes that types cannot: unknown names, and keys that do not fit together.

use http::HeaderName;

use super::document::{Mistake, suggestion};
use super::variables::DUMMY;
use super::{Faker, KeyIn, Resource, Suite, is_plain_name};
use crate::model::{Price, Tenant, Topic};

const NAME_RULE: &str = "a name may have only letters, digits, - and _";

pub(super) type Checked<T = ()> = Result<T, Mistake>;

/// `at` is the key to point at.
pub(super) fn require(condition: bool, at: &str, message: &str) -> Checked {
    if condition { Ok(()) } else { Err(Mistake::at(at, message)) }
}

pub(super) fn require_known<'a>(
    what: &str,
    name: &str,
    at: &str,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Checked {
    if names.clone().any(|known| known == name) {
        return Ok(());
    }
    Err(Mistake::at(at, format!("no {what} is named `{name}`{}", suggestion(name, names))))
}

impl Suite {
    /// Also gives each resource its price, which filling its templates shows.
    pub(super) fn check(&mut self) -> Checked {
        require(is_plain_name(&self.name), "name", NAME_RULE)?;
        for name in self.vars.keys().map(String::as_str) {
            let is_taken = ["fake", "id"].contains(&name) || self.resources.contains_key(name);
            require(
                !is_taken,
                &format!("vars.{name}"),
                "a variable cannot be named `fake`, `id` or like a resource",
            )?;
        }
        for name in self.headers.keys().chain(&self.ignored_header) {
            require(
                HeaderName::try_from(name).is_ok(),
                &format!("headers.{name}"),
                "not a valid header name",
            )?;
        }
        let faker = Faker::new(self.smallest_amount().unwrap_or_default());
        for tenant in self.tenants() {
            self.check_shared_templates(&self.scope(tenant), &faker)?;
        }
        for index in 0..self.resources.len() {
            let resource = &self.resources[index];
            self.check_clauses(resource)?;
            self.check_references(resource)?;
            self.check_key(resource)?;
            check_own_keys(resource)?;
            let scope = self.sample_scope(resource, &faker);
            self.check_templates(resource, &scope)?;
            self.resources[index].largest_price = self.sample_price(resource, &scope)?;
        }
        // A suite that prices none of its writes has not said which of them pay.
        let is_priced =
            |resource: &Resource| resource.money.is_some() && resource.largest_price != Price::Unknown;
        if !self.resources.values().any(is_priced) {
            self.resources.values_mut().for_each(|resource| resource.largest_price = Price::Unknown);
        }
        Ok(())
    }

    fn check_clauses(&self, resource: &Resource) -> Checked {
        for (topic, clause) in &resource.clauses {
            let at = resource.full_key(&format!("clauses.{topic:?}").to_lowercase());
            // Looked up first, since a large suite has thousands of clauses.
            if !self.clauses.contains_key(clause) {
                require_known("clause", clause, &at, self.clauses.keys().map(String::as_str))?;
            }
            let (is_checkable, needs) = match topic {
                Topic::Deactivate | Topic::Repeat => (resource.deactivate.is_some(), "`deactivate`"),
                Topic::Read => (!resource.read.is_empty(), "`read`"),
                Topic::Header => (self.ignored_header.is_some(), "`ignored_header`"),
                Topic::Fresh => (resource.key.is_none(), "a resource without `key`"),
                Topic::Effect => (resource.is_repeatable() || resource.is_witnessed(), "`key` or `witness`"),
                Topic::Tenant if self.second_tenant_vars().is_empty() => {
                    (false, "a variable with `per_tenant`")
                }
                _ => (resource.is_repeatable(), "`key`"),
            };
            require(is_checkable, &at, &format!("this topic needs {needs}"))?;
        }
        Ok(())
    }

    /// The keys that name a variable or another resource.
    fn check_references(&self, resource: &Resource) -> Checked {
        for (key, var) in [("given", &resource.given), ("disposable", &resource.disposable)] {
            if let Some(var) = var {
                require_known(
                    "variable",
                    var,
                    &resource.full_key(key),
                    self.vars.keys().map(String::as_str),
                )?;
            }
        }
        if let Some(name) = &resource.shares_keys_with {
            let at = resource.full_key("shares_keys_with");
            require_known("resource", name, &at, self.resources.keys().map(|name| &**name))?;
            let other = &self.resources[name];
            let fits = other.key.is_some() && other.needs.is_empty();
            require(fits, &at, "that resource must have a key, and must need no other resource")?;
        }
        if let Some(owner) = &resource.witness.owner {
            let needs = resource.needs.iter().map(|name| &**name);
            require_known("needed resource", owner, &resource.full_key("witness.owner"), needs)?;
        }
        Ok(())
    }

    fn check_key(&self, resource: &Resource) -> Checked {
        let Some(key) = &resource.key else { return Ok(()) };
        let is_valid = match key.place {
            KeyIn::Header => HeaderName::try_from(&key.name).is_ok(),
            KeyIn::Body | KeyIn::Form | KeyIn::Query => !key.name.is_empty(),
            KeyIn::Path => true,
        };
        require(is_valid, &resource.full_key("key.name"), "not a valid name")?;
        let path = resource.path.text(&self.scope(Tenant::Own)).ok().filter(|path| path != DUMMY);
        let has_place = key.place != KeyIn::Path || path.is_none_or(|path| path.contains("{key}"));
        require(has_place, &resource.full_key("path"), "the key goes in the path, so the path needs `{key}`")
    }
}

fn check_own_keys(resource: &Resource) -> Checked {
    require(is_plain_name(&resource.name), &resource.full_key("name"), NAME_RULE)?;
    if resource.witness.total.is_some() {
        require(resource.money.is_some(), &resource.full_key("witness.total"), "a total needs `money`")?;
    }
    if let Some(ready) = &resource.ready {
        let can_poll = ready.path.is_some() || !resource.read.is_empty();
        require(can_poll, &resource.full_key("ready"), "`ready` needs `ready.path` or `read`")?;
    }
    let methods = [
        ("deactivate.method", resource.deactivate.as_ref().map(|action| &action.method)),
        ("cleanup.method", resource.cleanup.as_ref().map(|action| &action.method)),
        ("method", Some(&resource.method)),
    ];
    for (key, method) in methods {
        let is_write =
            method.is_none_or(|method| ["POST", "PUT", "PATCH", "DELETE"].contains(&method.as_str()));
        require(is_write, &resource.full_key(key), "the method must be POST, PUT, PATCH or DELETE")?;
    }
    Ok(())
}
