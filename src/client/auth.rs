//! The headers that say who we are: fixed ones, and OAuth2 tokens that are fetched and renewed.

use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use serde_json::Value;
use tokio::sync::Mutex;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::{Client, Stop, Target};
use crate::model::{Request, Tenant};
use crate::suite::{Auth, Suite, decimal};
use crate::transport::{Connection, Secrets};

/// A token endpoint may be throttled or behind a gateway too.
const TOKEN_TRIES: u32 = 4;

pub struct Credentials(Vec<Identity>);

/// What every request of one tenant carries.
pub struct Identity {
    pub prefix: String,
    pub headers: Vec<(String, String)>,
    token_request: Option<Request>,
    token: Mutex<Option<Token>>,
}

struct Token {
    header: String,
    renew_at: Option<Instant>,
}

pub fn token_url(suite: &Suite, connection: &Connection, tenant: Tenant) -> Option<String> {
    let Some(Auth::OAuth2 { token_url, .. }) = &suite.auth else { return None };
    let url = token_url.text(&suite.scope(tenant)).ok()?;
    Some(if url.starts_with('/') { format!("{}{url}", connection.base(0)) } else { url })
}

fn basic(name: &str, user: &str, password: &str, secrets: &Secrets) -> String {
    let encoded = BASE64_STANDARD.encode(format!("{user}:{password}"));
    secrets.add(name, &encoded);
    format!("Basic {encoded}")
}

fn set(headers: &mut Vec<(String, String)>, name: &str, value: String) {
    headers.retain(|(present, _)| !present.eq_ignore_ascii_case(name));
    headers.extend((!value.is_empty()).then(|| (name.to_ascii_lowercase(), value)));
}

impl Credentials {
    pub fn new(suite: &Suite, target: &Target, secrets: &Secrets) -> anyhow::Result<Self> {
        suite.secrets().for_each(|(name, value)| secrets.add(&name, value));
        target.headers.iter().for_each(|(name, value)| secrets.add_header(name, value));
        if let Some(password) = target.connection.proxy.as_ref().and_then(url::Url::password) {
            secrets.add("proxy_password", &percent_decode_str(password).decode_utf8_lossy());
        }
        suite
            .tenants()
            .map(|tenant| Identity::new(suite, tenant, target, secrets))
            .collect::<Result<_, _>>()
            .map(Self)
    }

    pub fn of(&self, tenant: Tenant) -> &Identity {
        &self.0[usize::from(tenant == Tenant::Other).min(self.0.len() - 1)]
    }
}

impl Identity {
    fn new(suite: &Suite, tenant: Tenant, target: &Target, secrets: &Secrets) -> anyhow::Result<Self> {
        let scope = suite.scope(tenant);
        let mut headers = Vec::new();
        set(&mut headers, "accept", "application/json".to_owned());
        set(&mut headers, "user-agent", concat!("retrysafe/", env!("CARGO_PKG_VERSION")).to_owned());
        target.headers.iter().for_each(|(name, value)| set(&mut headers, name, value.clone()));

        let mut token_request = None;
        let mut authorization = String::new();
        match &suite.auth {
            None => {}
            Some(Auth::Bearer(token)) => {
                let token = token.text(&scope)?;
                let token = token.strip_prefix("Bearer ").unwrap_or(&token);
                secrets.add("token", token);
                authorization.extend((!token.is_empty()).then(|| format!("Bearer {token}")));
            }
            Some(Auth::Basic { user, password }) => {
                let password = password.text(&scope)?;
                secrets.add("password", &password);
                authorization = basic("basic_credentials", &user.text(&scope)?, &password, secrets);
            }
            Some(Auth::OAuth2 { client_id, client_secret, scope: wanted, credentials_in_body, .. }) => {
                let [id, secret, wanted] =
                    [client_id.text(&scope)?, client_secret.text(&scope)?, wanted.text(&scope)?];
                secrets.add("client_secret", &secret);
                let mut headers = headers.clone();
                set(&mut headers, "content-type", "application/x-www-form-urlencoded".to_owned());
                let mut form = Serializer::new(String::new());
                form.append_pair("grant_type", "client_credentials")
                    .extend_pairs([("scope", &wanted)].iter().filter(|_| !wanted.is_empty()));
                if *credentials_in_body {
                    form.append_pair("client_id", &id).append_pair("client_secret", &secret);
                } else {
                    // RFC 6749, section 2.3.1, has both form-encoded first.
                    let [id, secret] =
                        [id, secret].map(|part| byte_serialize(part.as_bytes()).collect::<String>());
                    set(&mut headers, "authorization", basic("client_credentials", &id, &secret, secrets));
                }
                let url = token_url(suite, &target.connection, tenant).unwrap_or_default();
                token_request =
                    Some(Request { method: "POST".to_owned(), url, headers, body: form.finish() });
            }
        }

        let suites = suite.headers.iter().map(|(name, value)| Ok((name.as_str(), value.text(&scope)?)));
        for header in
            suites.chain((!authorization.is_empty()).then_some(anyhow::Ok(("authorization", authorization))))
        {
            let (name, value) = header?;
            if !target.headers.iter().any(|(given, _)| given.eq_ignore_ascii_case(name)) {
                set(&mut headers, name, value);
            }
        }
        let prefix = suite.prefix.path(&scope)?.trim_end_matches('/').to_owned();
        Ok(Self { prefix, headers, token_request, token: Mutex::default() })
    }
}

impl Client {
    /// Adds a current token, if the suite uses them.
    pub async fn authorize(&self, tenant: Tenant, request: &mut Request) -> Result<(), Stop> {
        let identity = self.credentials.of(tenant);
        let Some(token_request) = &identity.token_request else { return Ok(()) };
        let mut slot = identity.token.lock().await;
        let token = match slot.take().filter(|token| token.renew_at.is_none_or(|at| Instant::now() < at)) {
            Some(current) => current,
            None => Box::pin(self.fetch_token(token_request)).await?,
        };
        set(&mut request.headers, "authorization", slot.insert(token).header.clone());
        Ok(())
    }

    /// Forgets the token that `refused` carried, unless another request has renewed it since. False without tokens.
    pub(super) async fn drop_token(&self, tenant: Tenant, refused: &Request) -> bool {
        let identity = self.credentials.of(tenant);
        identity
            .token
            .lock()
            .await
            .take_if(|token| refused.headers.iter().any(|(_, value)| *value == token.header));
        identity.token_request.is_some()
    }

    async fn fetch_token(&self, request: &Request) -> Result<Token, Stop> {
        let mut tries = 1;
        let sent = loop {
            self.admit(1).await?;
            let sent = self.transport.send(request, false).await;
            self.observe(&sent.outcome)?;
            if tries == TOKEN_TRIES || sent.outcome.answer().is_some_and(|answer| !answer.is_transient()) {
                break sent;
            }
            tries += 1;
        };
        let granted = sent.outcome.answer().filter(|answer| (200..300).contains(&answer.status));
        let json: Value =
            granted.and_then(|answer| serde_json::from_str(&answer.body).ok()).unwrap_or_default();
        let Some(token) = json["access_token"].as_str().or(json["accessToken"].as_str()) else {
            return Err(self
                .halt(format!("cannot get a token: {}", self.explain(Tenant::Own, request, &sent.outcome))));
        };
        self.secrets.add("access_token", token);
        // Renewed with a fifth of its life left, so that none expires between being set and arriving.
        let life = decimal(&json["expires_in"]).and_then(|seconds| u32::try_from(seconds).ok());
        let renew_at = life.map(|seconds| sent.at + Duration::from_secs(seconds.into()).mul_f32(0.8));
        Ok(Token { header: format!("Bearer {token}"), renew_at })
    }
}
