//! One API as data: its variables, credentials, clauses and resources, loaded and checked before anything is sent.

mod bind;
mod blame;
mod body;
mod certify;
mod check;
mod choices;
pub mod document;
mod facts;
mod fake;
mod fixes;
mod id_numbers;
pub mod naming;
pub mod numbers;
mod patch;
mod paths;
mod relations;
mod resource;
mod scope;
mod source;
mod template;
mod variables;
pub mod variation;
mod wire_format;

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::Tenant;
pub use bind::{Missing, Revision};
pub use body::BodyTemplate;
pub use certify::Certify;
pub use fake::{Fake, Faker, new_uuid, seed_of};
pub use fixes::{Fixes, PLACEHOLDER};
pub use paths::{OneOrMany, Paths, decimal, text};
pub use resource::{Action, KeyIn, KeySpec, List, Ready, Resource, TotalSpec, WitnessSpec};
pub use scope::{Record, Scope};
pub use source::{BUILT_IN, Source};
pub use template::Template;

/// The value of each variable. One that is optional and not given is empty.
pub type Vars = IndexMap<String, String>;

/// A suite file: an API, and the idempotency contract that it promises.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    /// The version of the file's format: 1.
    pub format: u32,
    /// The first part of every case's name.
    pub name: String,
    /// A built-in suite or a file, whose keys this file adds to or replaces.
    pub extends: Option<String>,
    /// The requests that the API allows a minute.
    pub rate: Option<std::num::NonZeroU32>,
    /// Goes before every path.
    #[serde(default)]
    pub prefix: Template,
    /// A header that the API must ignore.
    pub ignored_header: Option<String>,
    #[serde(default)]
    pub vars: IndexMap<String, Var>,
    /// Sent with every request. One that comes out empty is left out.
    #[serde(default)]
    pub headers: IndexMap<String, Template>,
    pub auth: Option<Auth>,
    #[serde(default)]
    pub probes: Vec<Probe>,
    /// Each clause's requirement, by its id.
    pub clauses: IndexMap<String, String>,
    pub resources: IndexMap<Arc<str>, Resource>,
    pub certify: Option<Certify>,
    #[serde(skip)]
    pub digest: String,
    #[serde(skip)]
    own: Arc<Vars>,
    #[serde(skip)]
    other: Option<Arc<Vars>>,
    #[serde(skip)]
    absent: Vec<variables::Absent>,
    #[serde(skip)]
    choices: choices::Choices,
    /// What it was made from.
    #[serde(skip)]
    source: Source,
    #[serde(skip)]
    given_vars: Vars,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Var {
    /// Shown when the variable is missing.
    pub about: String,
    pub default: Option<String>,
    pub optional: bool,
    /// Masked in every output.
    pub secret: bool,
    /// The second tenant has a value of its own, named with `other_` in front.
    pub per_tenant: bool,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
pub enum Auth {
    /// A token. No header is sent if it comes out empty.
    Bearer(Template),
    Basic {
        user: Template,
        password: Template,
    },
    /// The client-credentials grant, or another login. The token is fetched again when it expires or is refused.
    OAuth2 {
        /// A URL, or a path under the base URL.
        token_url: Template,
        #[serde(default)]
        client_id: Template,
        #[serde(default)]
        client_secret: Template,
        #[serde(default)]
        scope: Template,
        /// Send the id and the secret as form fields, not as basic authentication.
        #[serde(default)]
        credentials_in_body: bool,
        /// Further form fields, such as `audience`. One that comes out empty is left out.
        #[serde(default)]
        params: IndexMap<String, Template>,
        /// JSON to send in place of the form.
        body: Option<Box<BodyTemplate>>,
    },
}

/// A read by which `doctor` tries some variables.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Probe {
    pub path: Template,
    /// The variables to blame if the read is refused.
    #[serde(default)]
    pub checks: Vec<String>,
    /// A 404 shows that the credentials were accepted.
    #[serde(default)]
    pub may_be_absent: bool,
}

/// Letters, digits, `-` and `_`: safe in a case's name, and as a bare key in TOML.
fn is_plain_name(text: &str) -> bool {
    !text.is_empty() && text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter))
}

impl Suite {
    /// The built-in name or the path by which the user chose it.
    pub fn loaded_as(&self) -> &str {
        &self.source.name
    }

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

    /// A variable's value, unless it is empty or only a stand-in.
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

    /// The id of the existing record that stands in for ones that we would make.
    pub fn given(&self, tenant: Tenant, resource: &Resource) -> Option<&str> {
        self.var(tenant, resource.given.as_ref()?)
    }

    /// The id of an existing record that may be deactivated.
    pub fn disposable(&self, resource: &Resource) -> Option<&str> {
        self.var(Tenant::Own, resource.disposable.as_ref()?)
    }

    /// The variables to set before a second tenant can make `resource`. Where the first tenant's needs
    /// had to be given, we take it that the second's cannot be made either.
    pub fn lacking_for_second_tenant(&self, resource: &Resource) -> Vec<String> {
        let is_lacking = |needed: &&Resource| {
            !needed.needs.is_empty()
                && self.given(Tenant::Own, needed).is_some()
                && (!self.has_second_tenant() || self.given(Tenant::Other, needed).is_none())
        };
        let to_give = self
            .needs(resource)
            .filter(is_lacking)
            .flat_map(|needed| self.vars_to_give(Tenant::Other, needed));
        let credentials = if self.has_second_tenant() { Vec::new() } else { self.second_tenant_vars() };
        credentials.into_iter().chain(to_give).collect()
    }

    /// The variables that a second tenant needs.
    pub fn second_tenant_vars(&self) -> Vec<String> {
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

    /// The resources that must exist before `resource` can be made, in the suite's order.
    pub fn needs<'a>(&'a self, resource: &'a Resource) -> impl Iterator<Item = &'a Resource> + Clone {
        resource.needs.iter().map(|name| &self.resources[name])
    }

    /// The variables by which a user gives `resource` and what it belongs to, for the ones that can be given.
    pub fn vars_to_give(&self, tenant: Tenant, resource: &Resource) -> Vec<String> {
        let givable = self.needs(resource).chain([resource]).filter_map(|resource| resource.given.as_ref());
        givable.map(|name| self.var_name(tenant, name)).collect()
    }
}

impl Var {
    pub fn is_required(&self) -> bool {
        !self.optional && self.default.is_none()
    }
}
