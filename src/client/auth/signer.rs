//! Has a command of the user's sign each request, just before it leaves.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::json;

use super::set_header;
use crate::client::{Client, Stop};
use crate::model::Request;

/// A signer is often an interpreter that must start first, so a short `--timeout` does not bind it.
const LEAST_TIME: Duration = Duration::from_secs(30);

/// What the signer prints. It may print the whole request back: other keys are ignored.
#[derive(Deserialize)]
struct Signature {
    headers: IndexMap<String, String>,
    body: Option<String>,
}

impl Client {
    /// A request that could not be signed is never sent, since its refusal would be laid at the server's door.
    pub(super) async fn sign(&self, command: &str, request: &mut Request) -> Result<(), Stop> {
        self.run_signer(command, request).await.map_err(|error| self.halt(format!("--signer {error:#}")))
    }

    async fn run_signer(&self, command: &str, request: &mut Request) -> anyhow::Result<()> {
        let headers: IndexMap<_, _> =
            request.headers.iter().map(|(name, value)| (name.to_ascii_lowercase(), value)).collect();
        let input =
            json!({ "method": request.method, "url": request.url, "headers": headers, "body": request.body });
        let input = format!("{input}\n");
        let printed =
            crate::shell::output(command, Some(input.as_bytes()), self.timeout().max(LEAST_TIME)).await?;
        // serde's own message may quote what was printed, which may be a secret.
        let signature: Signature = serde_json::from_str(&printed).map_err(|_| {
            anyhow!(
                r#"must print JSON such as {{"headers": {{"NAME": "VALUE"}}}}, with any new "body" as text"#
            )
        })?;

        for (name, value) in signature.headers {
            let shown = name.escape_debug();
            http::HeaderName::try_from(&name).with_context(|| format!("printed the header `{shown}`"))?;
            ensure!(
                http::HeaderValue::try_from(&value).is_ok(),
                "printed a control character in the header `{shown}`"
            );
            let is_new = !request
                .headers
                .iter()
                .any(|(old_name, old)| old_name.eq_ignore_ascii_case(&name) && *old == value);
            // The transport counts the body itself.
            if is_new && !name.eq_ignore_ascii_case("content-length") {
                self.secrets.hide_header(&name);
                set_header(&mut request.headers, &name, value);
            }
        }
        if let Some(body) = signature.body {
            request.body = body;
        }
        Ok(())
    }
}
