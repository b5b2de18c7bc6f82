//! A suite's variables: each tenant's values, which are missing, and which resources need those.

use std::sync::Arc;

use anyhow::{Context, ensure};
use indexmap::IndexSet;
use rust_decimal::Decimal;
use serde_json::Value;

use super::{Scope, Source, Suite, Template, Vars};
use crate::model::Tenant;

/// Valid as JSON, as a path and as a header, so that a suite can be checked and planned without the real value.
pub const DUMMY: &str = "0";

/// A required variable without a value.
#[derive(Debug)]
pub struct Absent {
    /// The name by which a user sets it.
    pub name: String,
    about: String,
    /// The resources whose templates name it.
    resources: Vec<String>,
    /// It is named by what every request carries.
    is_common: bool,
}

impl Source {
    /// The values for one tenant, whose own variables begin with `prefix`. Adds to `absent` those that are missing.
    pub(super) fn values(&self, given: &Vars, prefix: &str, absent: &mut Vec<Absent>) -> Vars {
        let mut values = Vars::new();
        let mut unset = Vec::new();
        for (name, var) in &self.vars {
            let set_as = format!("{}{name}", if var.per_tenant { prefix } else { "" });
            let value = given.get(&set_as).filter(|value| !value.is_empty()).or(var.default.as_ref());
            if value.is_none() && var.is_required() {
                unset.push((name, set_as, var));
            }
            values.insert(name.clone(), value.cloned().unwrap_or_default());
        }
        if unset.is_empty() {
            return values;
        }

        let anywhere = names_in(&self.merged);
        let common = ["prefix", "headers", "auth"].map(|key| names_in(&self.merged[key]));
        let resources = self.merged["resources"].as_object().into_iter().flatten();
        let by_resource: Vec<_> = resources.map(|(name, resource)| (name, names_in(resource))).collect();
        // A suite that replaces the only use of an inherited variable no longer needs it.
        for (name, set_as, var) in unset.into_iter().filter(|(name, ..)| anywhere.contains(*name)) {
            values[name] = DUMMY.to_owned();
            if absent.iter().all(|known| known.name != set_as) {
                let users = by_resource.iter().filter(|(_, names)| names.contains(name));
                absent.push(Absent {
                    name: set_as,
                    about: var.about.clone(),
                    resources: users.map(|(resource, _)| (*resource).clone()).collect(),
                    is_common: common.iter().any(|names| names.contains(name)),
                });
            }
        }
        values
    }
}

impl Suite {
    /// The flag, file or environment variable that gave this variable a value, if one did.
    pub fn origin_of_given(&self, var: &str) -> Option<String> {
        self.given_vars.get(var).filter(|value| !value.is_empty()).map(|_| self.source.origin_of(var))
    }

    pub fn tenants(&self) -> impl Iterator<Item = Tenant> + use<> {
        [Some(Tenant::Own), self.other.as_ref().map(|_| Tenant::Other)].into_iter().flatten()
    }

    pub fn has_second_tenant(&self) -> bool {
        self.other.is_some()
    }

    fn values(&self, tenant: Tenant) -> &Arc<Vars> {
        self.other.as_ref().filter(|_| tenant == Tenant::Other).unwrap_or(&self.own)
    }

    /// What templates can see before any record exists.
    pub fn scope(&self, tenant: Tenant) -> Scope {
        Scope::new(self.values(tenant).clone())
    }

    /// A variable's value, unless it is empty or missing.
    pub fn var(&self, tenant: Tenant, name: &str) -> Option<&str> {
        if self.absent.iter().any(|absent| absent.name == self.var_name(tenant, name)) {
            return None;
        }
        self.values(tenant).get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// The name by which a user sets `name` for this tenant.
    pub fn var_name(&self, tenant: Tenant, name: &str) -> String {
        let is_others = tenant == Tenant::Other && self.vars.get(name).is_some_and(|var| var.per_tenant);
        if is_others { format!("other_{name}") } else { name.to_owned() }
    }

    /// The variables that a second tenant needs.
    pub(super) fn second_tenant_vars(&self) -> Vec<String> {
        let needed = self.vars.iter().filter(|(_, var)| var.per_tenant && var.is_required());
        needed.map(|(name, _)| format!("other_{name}")).collect()
    }

    /// The name and value of every secret variable.
    pub fn secrets(&self) -> impl Iterator<Item = (String, &str)> {
        self.tenants().flat_map(move |tenant| {
            let secret = self.vars.iter().filter(|(_, var)| var.secret);
            secret.filter_map(move |(name, _)| Some((self.var_name(tenant, name), self.var(tenant, name)?)))
        })
    }

    /// The `amount` variable, on which generated amounts build.
    pub fn smallest_amount(&self) -> anyhow::Result<Decimal> {
        let text = self.var(Tenant::Own, "amount").unwrap_or("1");
        let amount = super::decimal(&text.into()).filter(|amount| amount.is_sign_positive());
        amount
            .with_context(|| format!("the variable `amount` is `{text}`, but must be a number such as 2.50"))
    }

    /// Refuses to go on unless these resources, and all that they need, have their variables.
    pub fn require_vars<'a>(&self, resources: impl IntoIterator<Item = &'a str>) -> anyhow::Result<()> {
        let mut used: IndexSet<&str> = IndexSet::new();
        for resource in resources.into_iter().filter_map(|name| self.resources.get(name)) {
            let names = resource.needs.iter().chain(&resource.shares_keys_with).chain([&resource.name]);
            used.extend(names.map(|name| &**name));
        }
        let is_needed =
            |var: &&Absent| var.is_common || var.resources.iter().any(|name| used.contains(&**name));
        refuse(self.absent.iter().filter(is_needed))
    }
}

pub fn refuse<'a>(absent: impl IntoIterator<Item = &'a Absent>) -> anyhow::Result<()> {
    let lines: String = absent.into_iter().map(|var| format!("\n  {:<21} {}", var.name, var.about)).collect();
    ensure!(
        lines.is_empty(),
        "these variables need a value:{lines}\nSet each with --var NAME=VALUE, as RETRYSAFE_<NAME>, or in retrysafe.toml."
    );
    Ok(())
}

/// The names that the templates in this part of a suite use.
pub fn names_in(json: &Value) -> IndexSet<String> {
    match json {
        Value::String(text) if text.contains("{{") => {
            Template::try_from(text.clone()).iter().flat_map(Template::names).collect()
        }
        Value::Array(items) => items.iter().flat_map(names_in).collect(),
        Value::Object(members) => members.values().flat_map(names_in).collect(),
        _ => IndexSet::new(),
    }
}
