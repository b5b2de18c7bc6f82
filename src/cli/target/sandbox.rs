//! What the built-in suites need to run against the embedded sandbox.

use crate::sandbox::Sandbox;

const TRANSFER: &str = r#"{"amount":12,"currency":"USD"}"#;

pub fn variables(sandbox: &Sandbox, suite: &str) -> Vec<(&'static str, String)> {
    let endpoint: &[_] = match suite {
        "body-key" => &[
            ("path", "/organizations/acme/v2/senders"),
            ("body", r#"{"firstName":"Nora","lastName":"Prado"}"#),
        ],
        "path-key" => {
            &[("path", "/wallet/transfers/{key}"), ("list_path", "/wallet/transfers"), ("body", TRANSFER)]
        }
        "once" => &[
            ("parent_path", "/wallet/payments"),
            ("parent_body", r#"{"amount":100}"#),
            ("path", "/wallet/payments/{id}/refunds"),
            ("body", r#"{"amount":60}"#),
        ],
        _ => &[("path", "/wallet/transfers"), ("list_path", "/wallet/transfers"), ("body", TRANSFER)],
    };
    let mut variables = sandbox.credentials();
    variables.extend(endpoint.iter().map(|(name, value)| (*name, (*value).to_owned())));
    variables
}

/// The sandbox's only routes with a key in the body belong to a tenant, and `body-key` knows nothing of tenants.
pub fn headers(sandbox: &Sandbox, suite: &str) -> Vec<(String, String)> {
    if suite != "body-key" {
        return Vec::new();
    }
    let api_key = sandbox.credentials().into_iter().filter(|(name, _)| *name == "api_key");
    api_key.map(|(_, key)| ("x-api-key".to_owned(), key)).collect()
}
