//! Which variables a suite lacks, and which of its resources need them.

use anyhow::ensure;
use indexmap::IndexSet;
use serde_json::Value;

use super::{Source, Suite, Template, Vars};

/// Valid as JSON, as a path and as a header, so that a suite can be checked and planned without the real value.
const STAND_IN: &str = "0";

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
            values[name] = STAND_IN.to_owned();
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
