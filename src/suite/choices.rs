//! A resource's `when` tables: patches of its body, of which a variable's value chooses one.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::document::{Mistake, suggestion};
use super::{Resource, Source, Suite, Vars, patch};

/// For each variable that `when` tables name, the values that have a table.
pub type Choices = IndexMap<String, IndexSet<String>>;

impl Source {
    pub(super) fn choices(&self) -> Result<Choices, Mistake> {
        let mut choices = Choices::new();
        for (name, resource) in self.merged["resources"].as_object().into_iter().flatten() {
            let when = &resource["when"];
            if when.is_null() {
                continue;
            }
            let mistake = |message: &str| Mistake::at(&format!("resources.{name}.when"), message);
            let wrong_form =
                || mistake("write it as [resources.NAME.when.VARIABLE.VALUE], with fields below");
            for (var, tables) in when.as_object().ok_or_else(wrong_form)? {
                if !self.vars.contains_key(var) {
                    let hint = suggestion(var, self.vars.keys().map(String::as_str));
                    return Err(mistake(&format!("no variable is named `{var}`{hint}")));
                }
                let tables = tables.as_object().filter(|tables| tables.values().all(Value::is_object));
                choices
                    .entry(var.clone())
                    .or_default()
                    .extend(tables.ok_or_else(wrong_form)?.keys().cloned());
            }
        }
        Ok(choices)
    }

    /// Gives each choosing variable the letter case of its table. A value without a table would leave bodies half made.
    pub(super) fn check_choices(&self, choices: &Choices, values: &mut Vars) -> anyhow::Result<()> {
        for (var, known) in choices {
            let value = &mut values[var];
            if let Some(choice) = known.iter().find(|choice| choice.eq_ignore_ascii_case(value.trim())) {
                value.clone_from(choice);
            } else if !value.is_empty() {
                let known = Vec::from_iter(known.iter().map(String::as_str)).join(", ");
                anyhow::bail!(
                    "{}: the suite has no data for `{value}`; use one of {known}",
                    self.origin_of(var)
                );
            }
        }
        Ok(())
    }
}

impl Suite {
    /// Each value of `var` whose table sets this field of the resource's body, with what it sets.
    pub(super) fn chosen_values<'a>(
        &'a self,
        var: &str,
        resource: &Resource,
        field: &[String],
    ) -> impl Iterator<Item = (&'a str, &'a Value)> + use<'a> {
        let tables = self.source.merged["resources"][&*resource.name]["when"][var].as_object();
        let pointer = super::paths::pointer(field);
        tables
            .into_iter()
            .flatten()
            .filter_map(move |(choice, table)| Some((choice.as_str(), table.pointer(&pointer)?)))
    }
}

/// Removes the resource's `when` tables, and returns those that the variables choose.
pub fn take_chosen(resource: &mut Value, values: &Vars) -> Vec<Value> {
    let mut when = patch::take(resource, "when").unwrap_or_default();
    let by_variable = when.as_object_mut().into_iter().flatten();
    by_variable.filter_map(|(var, tables)| patch::take(tables, &values[var])).collect()
}
