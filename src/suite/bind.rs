//! Gives a suite's variables their values, which turns its source into a `Suite`.

use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use serde_json::Value;

use super::document::{Mistake, deserialize};
use super::{Scope, Source, Suite, Template, Vars};
use crate::model::Tenant;

/// What to do about a required variable that has no value.
#[derive(Clone, Copy, PartialEq)]
pub enum Missing {
    Refuse,
    /// For commands that send nothing.
    Pretend,
}

impl Source {
    pub fn bind(&self, given: &Vars, missing: Missing) -> anyhow::Result<Suite> {
        let given = |name: &str| given.get(name).filter(|value| !value.is_empty()).cloned();
        let others = self.vars.iter().filter(|(_, var)| var.per_tenant);
        let has_other = others.into_iter().any(|(name, _)| given(&format!("other_{name}")).is_some());
        let mut absent = Vec::new();
        let mut values = |prefix: &str| {
            let values = self.vars.iter().map(|(name, var)| {
                let set_as = format!("{}{name}", if var.per_tenant { prefix } else { "" });
                let value = given(&set_as).or_else(|| var.default.clone());
                let is_absent = value.is_none() && var.is_required() && mentions(&self.merged, name);
                let line = format!("\n  {set_as:<22}{}", var.about);
                if is_absent && !absent.contains(&line) {
                    absent.push(line);
                }
                // The stand-in is valid as JSON, as a path and as a header.
                (name.clone(), value.unwrap_or_else(|| if is_absent { "0" } else { "" }.to_owned()))
            });
            Arc::new(values.collect::<Vars>())
        };
        let (own, other) = (values(""), has_other.then(|| values("other_")));
        ensure!(
            absent.is_empty() || missing == Missing::Pretend,
            "these variables need a value:{}\nSet each with --var NAME=VALUE, as RETRYSAFE_<NAME>, or in retrysafe.toml.",
            absent.concat()
        );

        let mut merged = self.merged.clone();
        fill_settings(&mut merged, &Scope::new(own.clone()), !absent.is_empty())
            .map_err(|mistake| self.blame(mistake))?;
        let mut suite: Suite = deserialize(&merged).map_err(|mistake| self.blame(mistake))?;
        (suite.own, suite.other, suite.digest) = (own, other, self.digest());
        suite.smallest_amount()?;
        suite.link().and_then(|()| suite.check()).map_err(|mistake| self.blame(mistake))?;
        suite.check_given()?;
        Ok(suite)
    }
}

/// A suite that replaces the only use of an inherited variable no longer needs it.
fn mentions(json: &Value, var: &str) -> bool {
    match json {
        Value::String(text) => Template::try_from(text.clone())
            .is_ok_and(|template| template.names().iter().any(|name| name == var)),
        Value::Array(items) => items.iter().any(|item| mentions(item, var)),
        Value::Object(members) => members.values().any(|member| mentions(member, var)),
        _ => false,
    }
}

/// Fills the few keys that shape the suite itself, and so cannot wait for a request.
fn fill_settings(merged: &mut Value, scope: &Scope, pretending: bool) -> Result<(), Mistake> {
    let resources = merged.get_mut("resources").and_then(Value::as_object_mut);
    for (name, resource) in resources.into_iter().flatten() {
        for key in ["id", "key.name", "method", "status.already_made", "body"] {
            let Some(slot) = resource.pointer_mut(&format!("/{}", key.replace('.', "/"))) else { continue };
            let Some(text) = slot.as_str().map(str::to_owned) else { continue };
            let fill = |text: String| Template::try_from(text)?.text(scope);
            let filled = if key == "body" {
                // JSON written in the file keeps its templates for each request.
                let json = if text.trim_start().starts_with("{{") { fill(text) } else { Ok(text) };
                json.and_then(|json| parse_body(&json))
                    .or_else(|error| if pretending { Ok(Value::Null) } else { Err(error) })
            } else if key == "status.already_made" {
                fill(text).and_then(|list| parse_statuses(&list))
            } else if key == "method" {
                fill(text).map(|method| method.to_ascii_uppercase().into())
            } else {
                fill(text).map(Value::from)
            };
            *slot = filled.map_err(|error| Mistake::at(&format!("resources.{name}.{key}"), error))?;
        }
    }
    Ok(())
}

fn parse_statuses(list: &str) -> anyhow::Result<Value> {
    let words = list.split(',').map(str::trim).filter(|word| !word.is_empty());
    let status = |word: &str| word.parse::<u16>().ok().filter(|status| (100..600).contains(status));
    let statuses: Option<Value> = words.map(status).collect();
    statuses.with_context(|| format!("`{list}` is not a list of statuses, such as 409,422"))
}

fn parse_body(json: &str) -> anyhow::Result<Value> {
    serde_json::from_str(json).context("the body given is not valid JSON")
}

impl Suite {
    /// The `amount` variable, on which generated amounts build.
    pub fn smallest_amount(&self) -> anyhow::Result<rust_decimal::Decimal> {
        let text = self.var(Tenant::Own, "amount").unwrap_or("1");
        let amount = super::decimal(&text.into()).filter(|amount| amount.is_sign_positive());
        amount
            .with_context(|| format!("the variable `amount` is `{text}`, but must be a number such as 2.50"))
    }

    /// A given record belongs to an owner that we cannot guess, and the paying one must never be the disposable one.
    fn check_given(&self) -> anyhow::Result<()> {
        for resource in self.resources.values() {
            let (paying, disposable) = (self.given(Tenant::Own, resource), self.disposable(resource));
            if paying
                .zip(disposable)
                .is_some_and(|(paying, disposable)| paying.eq_ignore_ascii_case(disposable))
            {
                let names =
                    [&resource.given, &resource.disposable].map(|name| name.as_deref().unwrap_or_default());
                bail!(
                    "{} and {} name the same record, and deactivating it cannot be undone",
                    names[0],
                    names[1]
                );
            }
            for tenant in self.tenants() {
                let is_given =
                    self.given(tenant, resource).is_some() || (tenant == Tenant::Own && disposable.is_some());
                if is_given && self.needs(resource).any(|owner| self.given(tenant, owner).is_none()) {
                    let names = self.vars_to_give(tenant, resource);
                    bail!("a given {} needs its owner too: set {}", resource.name, names[0]);
                }
            }
        }
        Ok(())
    }
}
