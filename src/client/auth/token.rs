//! Tokens from a login: the request that fetches one, and its renewal.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use serde_json::Value;
use tokio::sync::Mutex;
use url::form_urlencoded::{Serializer, byte_serialize};

use super::{basic, set_header};
use crate::client::{Client, Stop, Target};
use crate::model::{Request, Tenant};
use crate::secrets::Secrets;
use crate::suite::{Auth, Suite, decimal};
use crate::transport::{Connection, may_write};

/// A token endpoint may be throttled or behind a gateway too.
const TOKEN_TRIES: u32 = 4;

/// A token is renewed with a fifth of its life left, so that none expires between being set and arriving.
const USED_PART_OF_LIFE: f32 = 0.8;

pub struct Login {
    request: Request,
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

/// The client secret goes only to a host that may be written to, even in a command that otherwise only reads.
fn guard(token_url: &str, allowed_hosts: &[String]) -> anyhow::Result<()> {
    let url = url::Url::parse(token_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.context("auth.oauth2.token_url must be a URL, or a path that starts with /")?;
    let host = url.host_str().unwrap_or_default();
    ensure!(
        may_write(&url, allowed_hosts),
        "this would send the client secret to {host}, for a token. If that is right, add --allow-host {host}"
    );
    Ok(())
}

impl Login {
    /// None unless the suite logs in. `headers` are those that every request has.
    pub fn new(
        suite: &Suite,
        tenant: Tenant,
        target: &Target,
        headers: &[(String, String)],
        secrets: &Secrets,
    ) -> anyhow::Result<Option<Self>> {
        let Some(Auth::OAuth2 {
            client_id,
            client_secret,
            scope: wanted,
            credentials_in_body,
            params,
            body,
            ..
        }) = &suite.auth
        else {
            return Ok(None);
        };
        let url = token_url(suite, &target.connection, tenant).unwrap_or_default();
        guard(&url, &target.allowed_hosts)?;

        let (scope, mut headers) = (suite.scope(tenant), headers.to_vec());
        let [id, secret, wanted] =
            [client_id.text(&scope)?, client_secret.text(&scope)?, wanted.text(&scope)?];
        secrets.add("client_secret", &secret);
        if !credentials_in_body && (body.is_none() || !id.is_empty()) {
            // RFC 6749, section 2.3.1, has both form-encoded first.
            let [id, secret] = [&id, &secret].map(|part| byte_serialize(part.as_bytes()).collect::<String>());
            set_header(&mut headers, "authorization", basic("client_credentials", &id, &secret, secrets));
        }

        let (media_type, body) = if let Some(body) = body {
            ensure!(
                params.is_empty() && wanted.is_empty() && !credentials_in_body,
                "auth.oauth2.body is the whole login: put `scope`, `params` and any credentials into it"
            );
            let json = body.json(&scope).context("auth.oauth2.body")?.to_string();
            ("application/json", json)
        } else {
            ensure!(!id.is_empty(), "auth.oauth2 needs a `client_id`, or a `body`");
            let mut fields =
                indexmap::indexmap! { "grant_type" => "client_credentials".to_owned(), "scope" => wanted };
            if *credentials_in_body {
                fields.extend([("client_id", id), ("client_secret", secret)]);
            }
            for (name, value) in params {
                fields
                    .insert(name, value.text(&scope).with_context(|| format!("auth.oauth2.params.{name}"))?);
            }
            fields.retain(|_, value| !value.is_empty());
            let form = Serializer::new(String::new()).extend_pairs(fields).finish();
            ("application/x-www-form-urlencoded", form)
        };
        secrets.add_body(&body);
        set_header(&mut headers, "content-type", media_type.to_owned());
        Ok(Some(Self {
            request: Request { method: "POST".to_owned(), url, headers, body },
            token: Mutex::default(),
        }))
    }
}

impl Client {
    /// The value for the `authorization` header.
    pub(super) async fn current_token(&self, tenant: Tenant, login: &Login) -> Result<String, Stop> {
        let mut token = login.token.lock().await;
        // A halted run fetches nothing, so its clean-up uses what life the token has left.
        let is_usable = |token: &&Token| {
            self.halt_reason().is_some() || token.renew_at.is_none_or(|at| Instant::now() < at)
        };
        if let Some(token) = token.as_ref().filter(is_usable) {
            return Ok(token.header.clone());
        }
        let fetched = Box::pin(self.fetch_token(tenant, &login.request)).await?;
        Ok(token.insert(fetched).header.clone())
    }

    /// Has the token that `refused` carried renewed, unless another request has done so since. False without tokens.
    pub(in crate::client) async fn drop_token(&self, tenant: Tenant, refused: &Request) -> bool {
        let Some(login) = &self.credentials.of(tenant).login else { return false };
        if let Some(token) = login.token.lock().await.as_mut()
            && refused.headers.iter().any(|(_, value)| *value == token.header)
        {
            token.renew_at = Some(Instant::now());
        }
        true
    }

    async fn fetch_token(&self, tenant: Tenant, request: &Request) -> Result<Token, Stop> {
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
        let Some(answer) = sent.outcome.answer().filter(|_| sent.outcome.succeeded()) else {
            return Err(
                self.halt(format!("cannot get a token: {}", self.explain(tenant, request, &sent.outcome)))
            );
        };
        let json: Value = serde_json::from_str(&answer.body).unwrap_or_default();
        let Some((token, life)) = read_grant(&json) else {
            return Err(self.halt(format!(
                "cannot get a token: the login answered {}, but not with JSON that holds `access_token`, \
                 `accessToken` or `token`. Check auth.oauth2.token_url.",
                answer.status
            )));
        };
        self.secrets.add("access_token", token);
        let renew_at = life.map(|life| sent.at + life.mul_f32(USED_PART_OF_LIFE));
        Ok(Token { header: format!("Bearer {token}"), renew_at })
    }
}

/// The token and its life, at the top of the answer or in an envelope such as `data`.
fn read_grant(json: &Value) -> Option<(&str, Option<Duration>)> {
    let envelopes = json.as_object().into_iter().flat_map(|members| members.values());
    [json].into_iter().chain(envelopes).find_map(|grant| {
        let token = ["access_token", "accessToken", "token"].iter().find_map(|name| grant[name].as_str())?;
        let seconds = ["expires_in", "expiresIn"].iter().find_map(|name| decimal(&grant[name]));
        let life = seconds.and_then(|seconds| u32::try_from(seconds).ok()).filter(|seconds| *seconds > 0);
        Some((
            token.strip_prefix("Bearer ").unwrap_or(token),
            life.map(|seconds| Duration::from_secs(seconds.into())),
        ))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_secret_goes_only_to_an_allowed_host() {
        let error = guard("https://login.test/token", &["api.test".to_owned()]).unwrap_err();
        assert!(error.to_string().ends_with("--allow-host login.test"));
        assert!(guard("https://login.test/token", &["login.test".to_owned()]).is_ok());
        assert!(guard("http://127.0.0.1:1/token", &[]).is_ok());
        assert!(guard("login.test/token", &["login.test".to_owned()]).is_err());
    }

    #[test]
    fn a_grant_is_read_in_its_usual_forms() {
        let minute = Some(Duration::from_secs(60));
        assert_eq!(read_grant(&json!({ "access_token": "a", "expires_in": 60 })), Some(("a", minute)));
        assert_eq!(read_grant(&json!({ "accessToken": "a", "expiresIn": "60" })), Some(("a", minute)));
        assert_eq!(read_grant(&json!({ "data": { "token": "Bearer a" } })), Some(("a", None)));
        assert_eq!(read_grant(&json!({ "error": "no" })), None);
    }
}
