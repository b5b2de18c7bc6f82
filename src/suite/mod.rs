//! One API as data: its variables, credentials, clauses and resources, loaded and checked before anything is sent.

mod bind;
mod blame;
mod body;
mod certify;
mod check;
mod check_templates;
mod choices;
pub mod document;
mod facts;
mod fake;
mod fixes;
mod given;
mod id_numbers;
mod link;
pub mod naming;
pub mod numbers;
mod patch;
mod paths;
mod relations;
mod resource;
mod scope;
mod source;
mod template;
pub mod toml_text;
mod variables;
pub mod variation;
mod wire_format;

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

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
}

impl Var {
    pub fn is_required(&self) -> bool {
        !self.optional && self.default.is_none()
    }
}
