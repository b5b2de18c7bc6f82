//! Gives a suite's variables their values, which turns its source into a `Suite`.

use std::sync::Arc;

use anyhow::Context;
use serde_json::Value;

use super::document::{Mistake, deserialize};
use super::source::overlay;
use super::variables::{Absent, names_in, refuse};
use super::{Scope, Source, Suite, Template, Vars, choices, patch};

/// What to do about a required variable that has no value.
#[derive(Clone, Copy, PartialEq)]
pub enum Missing {
    Refuse,
    /// Use a dummy value. A command that sends anything must then call `Suite::require_vars`.
    Pretend,
}

/// Changes to a suite that is already loaded.
#[derive(PartialEq)]
pub struct Revision {
    /// These beat the values that the user gave.
    pub(super) vars: Vars,
    /// Laid over the suite, as a file that extends it would be.
    pub(super) layer: Value,
}

impl Source {
    pub fn bind(&self, given: &Vars, missing: Missing) -> anyhow::Result<Suite> {
        let is_given = |name: &str| given.get(name).is_some_and(|value| !value.is_empty());
        let has_other =
            self.vars.iter().any(|(name, var)| var.per_tenant && is_given(&format!("other_{name}")));
        let mut absent = Vec::new();
        let choices = self.choices().map_err(|mistake| self.blame(mistake))?;
        let mut own = self.values(given, "", &mut absent);
        self.check_choices(&choices, &mut own)?;
        let own = Arc::new(own);
        let other = has_other.then(|| Arc::new(self.values(given, "other_", &mut absent)));
        if missing == Missing::Refuse {
            refuse(&absent)?;
        }

        let blame = |mistake| self.blame_given(mistake, given);
        let mut merged = self.merged.clone();
        let resources = merged.get_mut("resources").and_then(Value::as_object_mut);
        for (name, resource) in resources.into_iter().flatten() {
            fill_settings(name, resource, &Scope::new(own.clone()), &absent).map_err(blame)?;
            apply_patches(name, resource, &own).map_err(blame)?;
        }
        let mut suite: Suite = deserialize(&merged).map_err(blame)?;
        (suite.own, suite.other, suite.absent, suite.digest) = (own, other, absent, self.digest());
        (suite.choices, suite.source, suite.given_vars) = (choices, self.clone(), given.clone());
        suite.smallest_amount()?;
        suite.link().and_then(|()| suite.check()).map_err(blame)?;
        suite.check_given()?;
        Ok(suite)
    }
}

/// Fills the few keys that shape the resource itself, and so cannot wait for a request.
fn fill_settings(name: &str, resource: &mut Value, scope: &Scope, absent: &[Absent]) -> Result<(), Mistake> {
    for key in ["id", "key.name", "method", "status.already_made", "body"] {
        let Some(slot) = resource.pointer_mut(&format!("/{}", key.replace('.', "/"))) else { continue };
        let Some(text) = slot.as_str() else { continue };
        let fill = || Template::try_from(text.to_owned())?.text(scope);
        let lacks_variable = || absent.iter().any(|var| names_in(slot).contains(&var.name));
        let filled = match key {
            // JSON written in the file keeps its templates for each request.
            "body" if !text.trim_start().starts_with("{{") => patch::parse_json(text),
            "body" if lacks_variable() => Ok(Value::Null),
            "body" => fill().and_then(|json| parse_given_body(&json)),
            "status.already_made" => fill().and_then(|list| parse_statuses(&list)),
            "method" => fill().map(|method| method.to_ascii_uppercase().into()),
            _ => fill().map(Value::from),
        };
        *slot = filled.map_err(|error| Mistake::at(&format!("resources.{name}.{key}"), error))?;
    }
    Ok(())
}

/// The user's `patch` comes last, so that it can change what a `when` table sets.
fn apply_patches(name: &str, resource: &mut Value, values: &Vars) -> Result<(), Mistake> {
    let chosen = choices::take_chosen(resource, values);
    for fields in chosen.into_iter().chain(patch::take(resource, "patch")) {
        if !resource["body"].is_object() && !resource["body"].is_null() {
            let message = "only a body that is an object can be patched";
            return Err(Mistake::at(&format!("resources.{name}.patch"), message));
        }
        patch::apply(&mut resource["body"], fields);
    }
    Ok(())
}

fn parse_statuses(list: &str) -> anyhow::Result<Value> {
    let words = list.split(',').map(str::trim).filter(|word| !word.is_empty());
    let status = |word: &str| word.parse::<u16>().ok().filter(|status| (100..600).contains(status));
    let statuses: Option<Value> = words.map(status).collect();
    statuses.with_context(|| format!("`{list}` is not a list of statuses, such as 409,422"))
}

/// An optional variable that is not given leaves the body empty.
fn parse_given_body(json: &str) -> anyhow::Result<Value> {
    let mut body = patch::parse_json(if json.trim().is_empty() { "{}" } else { json })?;
    patch::escape_templates(&mut body);
    Ok(body)
}

impl Suite {
    pub fn revised(&self, revision: &Revision) -> anyhow::Result<Self> {
        let (mut source, mut given) = (self.source.clone(), self.given_vars.clone());
        overlay(&mut source.merged, revision.layer.clone(), &[]);
        given.extend(revision.vars.clone());
        source.bind(&given, Missing::Pretend)
    }
}
