//! The headers that say who we are, and the secrets that go into them.

mod signer;
mod token;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;

use super::{Client, Stop, Target};
use crate::model::{Request, Tenant};
use crate::secrets::Secrets;
use crate::suite::{Auth, Suite};
use token::Login;
pub use token::token_url;

pub struct Credentials {
    identities: Vec<Identity>,
    signer: Option<String>,
}

/// What every request of one tenant carries.
pub struct Identity {
    pub prefix: String,
    pub headers: Vec<(String, String)>,
    login: Option<Login>,
}

fn basic(name: &str, user: &str, password: &str, secrets: &Secrets) -> String {
    let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
    secrets.add(name, &encoded);
    format!("Basic {encoded}")
}

/// An empty value removes the header.
fn set_header(headers: &mut Vec<(String, String)>, name: &str, value: String) {
    headers.retain(|(present, _)| !present.eq_ignore_ascii_case(name));
    if !value.is_empty() {
        headers.push((name.to_ascii_lowercase(), value));
    }
}

impl Credentials {
    pub fn new(suite: &Suite, target: &Target, secrets: &Secrets) -> anyhow::Result<Self> {
        declare_secrets(suite, target, secrets);
        let identities = suite.tenants().map(|tenant| Identity::new(suite, tenant, target, secrets));
        Ok(Self { identities: identities.collect::<Result<_, _>>()?, signer: target.signer.clone() })
    }

    pub fn of(&self, tenant: Tenant) -> &Identity {
        &self.identities[usize::from(tenant == Tenant::Other).min(self.identities.len() - 1)]
    }
}

/// Says what is secret in the user's input, and what only looks so.
fn declare_secrets(suite: &Suite, target: &Target, secrets: &Secrets) {
    suite.secrets().for_each(|(name, value)| secrets.add(&name, value));
    target.headers.iter().for_each(|(name, value)| secrets.add_header(name, value));
    if let Some(certificate) = &target.connection.identity_pem {
        certificate.secret_lines().for_each(|line| secrets.add("client_certificate", line));
    }
    if let Some(password) = target.connection.proxy.as_ref().and_then(url::Url::password) {
        secrets.add("proxy_password", &percent_decode_str(password).decode_utf8_lossy());
    }
    for resource in suite.resources.values() {
        let key = resource.key.as_ref().and_then(|key| key.name.rsplit('.').next());
        let cursor = resource.witness.list.as_ref().and_then(|list| list.cursor.as_deref());
        [key, cursor, suite.ignored_header.as_deref()]
            .into_iter()
            .flatten()
            .for_each(|name| secrets.spare_name(name));
    }
    let scope = suite.scope(Tenant::Own);
    for body in suite.resources.values().flat_map(|resource| [&resource.body, &resource.changes]) {
        secrets.add_body(&body.known_part(&scope).to_string());
    }
}

impl Identity {
    fn new(suite: &Suite, tenant: Tenant, target: &Target, secrets: &Secrets) -> anyhow::Result<Self> {
        let scope = suite.scope(tenant);
        let mut headers = Vec::new();
        set_header(&mut headers, "accept", "application/json".to_owned());
        // Without this header a server may choose any encoding. Answers are too small to gain from one.
        set_header(&mut headers, "accept-encoding", "identity".to_owned());
        set_header(&mut headers, "user-agent", concat!("retrysafe/", env!("CARGO_PKG_VERSION")).to_owned());
        target.headers.iter().for_each(|(name, value)| set_header(&mut headers, name, value.clone()));
        let login = Login::new(suite, tenant, target, &headers, secrets)?;

        let mut from_suite = Vec::new();
        for (name, value) in &suite.headers {
            from_suite.push((name.as_str(), value.text(&scope)?));
        }
        match &suite.auth {
            Some(Auth::Bearer(token)) => {
                let token = token.text(&scope)?;
                let token = token.strip_prefix("Bearer ").unwrap_or(&token);
                secrets.add("token", token);
                if !token.is_empty() {
                    from_suite.push(("authorization", format!("Bearer {token}")));
                }
            }
            Some(Auth::Basic { user, password }) => {
                let password = password.text(&scope)?;
                secrets.add("password", &password);
                from_suite.push((
                    "authorization",
                    basic("basic_credentials", &user.text(&scope)?, &password, secrets),
                ));
            }
            Some(Auth::OAuth2 { .. }) | None => {}
        }
        for (name, value) in from_suite {
            if !target.headers.iter().any(|(given, _)| given.eq_ignore_ascii_case(name)) {
                set_header(&mut headers, name, value);
            }
        }
        let prefix = suite.prefix.path(&scope)?.trim_end_matches('/').to_owned();
        Ok(Self { prefix, headers, login })
    }
}

impl Client {
    /// Adds a current token, if the suite uses them, and then the signature, if there is a signer.
    /// Each try needs a fresh copy of the request: a signer may rewrite the body.
    pub async fn authorize(&self, tenant: Tenant, request: &mut Request) -> Result<(), Stop> {
        if let Some(login) = &self.credentials.of(tenant).login {
            set_header(&mut request.headers, "authorization", self.current_token(tenant, login).await?);
        }
        if let Some(command) = &self.credentials.signer {
            Box::pin(self.sign(command, request)).await?;
        }
        Ok(())
    }
}
