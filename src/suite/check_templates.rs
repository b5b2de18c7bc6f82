//! Fills every template with sample values, so that one which gives no valid request is found before anything is sent.

use std::sync::Arc;

use http::HeaderValue;
use http::uri::PathAndQuery;

use super::check::{Checked, require, require_known};
use super::document::Mistake;
use super::variables::DUMMY;
use super::{Auth, Fake, Faker, KeyIn, Record, Resource, Scope, Suite, Template, decimal};
use crate::model::{Price, Tenant};

impl Suite {
    /// The prefix, the probes, the headers and the login.
    pub(super) fn check_shared_templates(&self, scope: &Scope, faker: &Faker) -> Checked {
        self.check_path("prefix", &self.prefix, scope)?;
        let with_fake = scope.clone().with_fake(faker.largest());
        for (index, probe) in self.probes.iter().enumerate() {
            self.check_path(&format!("probes.{index}.path"), &probe.path, &with_fake)?;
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
        for (at, template) in headers.chain(auth.into_iter().map(|template| ("auth".to_owned(), template))) {
            let is_valid = HeaderValue::try_from(self.fill(&at, template, scope)?).is_ok();
            require(is_valid, &at, "its value has a line break or another control character")?;
        }
        Ok(())
    }

    /// A scope with a made-up record for each that the resource needs, and the largest generated amount.
    pub(super) fn sample_scope(&self, resource: &Resource, faker: &Faker) -> Scope {
        let mut scope = self.scope(Tenant::Own).with_fake(faker.largest());
        for needed in self.needs(resource) {
            let fields = needed.body.json(&scope).unwrap_or_default();
            scope.set(&needed.name, Arc::new(Record { id: DUMMY.to_owned(), fields, ..Record::default() }));
        }
        scope
    }

    pub(super) fn check_templates(&self, resource: &Resource, scope: &Scope) -> Checked {
        let with_id = scope.with_id(DUMMY);
        for (key, path) in resource.paths() {
            let has_id = key != "path" && !key.starts_with("witness");
            self.check_path(&resource.full_key(key), path, if has_id { &with_id } else { scope })?;
            require(
                !key.starts_with("witness") || !path.path(scope).is_ok_and(|path| path.contains("{id}")),
                &resource.full_key(key),
                "`{id}` stands for nothing here: give a path that covers every record, such as /refunds, or use --count",
            )?;
        }
        for (at, template) in resource.body_templates() {
            self.fill(&at, template, scope)?;
        }
        let has_fields = resource.form || resource.key.as_ref().is_some_and(|key| key.place == KeyIn::Body);
        // Null and 0 stand for a body whose variable has no value yet.
        let body = resource.body.json(scope).unwrap_or_default();
        let fits = !has_fields || body.is_object() || body.is_null() || body == 0;
        require(
            fits,
            &resource.full_key("body"),
            "a body that holds the key, or is a form, must be an object",
        )
    }

    /// What a create filled from this scope would pay.
    pub(super) fn sample_price(&self, resource: &Resource, scope: &Scope) -> Checked<Price> {
        let Some(money) = &resource.money else { return Ok(Price::Free) };
        if !money.in_body.is_empty() {
            // A body that takes something from a parent's answer cannot be filled until there is one.
            let is_known = resource.amount(scope).is_some() || resource.body.json(scope).is_err();
            require(is_known, &resource.full_key("money.in_body"), "the body has no number there")?;
            return Ok(Price::of(resource.amount(scope)));
        }
        let at = resource.full_key("money.amount");
        let text = self.fill(&at, &money.amount, scope)?;
        let amount = decimal(&text.as_str().into()).filter(|amount| amount.is_sign_positive());
        require(amount.is_some() || text.is_empty(), &at, "this must give a number, such as 2.50")?;
        Ok(Price::of(amount))
    }

    fn check_path(&self, at: &str, template: &Template, scope: &Scope) -> Checked {
        self.fill(at, template, scope)?;
        let path = template.path(scope).unwrap_or_default();
        let is_url = path.starts_with("/http:") || path.starts_with("/https:");
        require(!is_url, at, "give a path here, and the host as --base-url")?;
        let is_valid = path.is_empty() || (PathAndQuery::try_from(&path).is_ok() && !path.contains('#'));
        require(is_valid, at, "not a valid path: percent-encode spaces and other special characters")
    }

    fn fill(&self, at: &str, template: &Template, scope: &Scope) -> Checked<String> {
        let names = template.names();
        for name in &names {
            let (root, rest) = name.split_once('.').unwrap_or((name, ""));
            if root == "fake" {
                require_known("generated value", rest, at, Fake::FIELDS.into_iter())?;
            } else if !self.resources.contains_key(root) && root != "id" {
                let known =
                    self.vars.keys().map(String::as_str).chain(self.resources.keys().map(|name| &**name));
                require_known("variable or resource", root, at, known.chain(["fake"]))?;
            }
        }
        // What a server answers is not known until it does.
        if names.iter().any(|name| name.split('.').nth(1) == Some("answer")) {
            return Ok(DUMMY.to_owned());
        }
        template.text(scope).map_err(|error| Mistake::at(at, error))
    }
}
