//! How to reach an operation: the server, its credentials, and the parameters that it requires.

use serde_json::{Map, Value, json};
use url::Url;

use super::Drafter;
use super::document::{Description, MAX_MEMBERS, Node};
use super::operation::Operation;
use crate::draft::names::{is_incidental_header, is_one_of, mentions, without_x_prefix};
use crate::draft::outline::{in_path, secret, with_query};
use crate::draft::table::expression;
use crate::secrets::may_be_secret;
use crate::suite::{Var, text};
use crate::transport::is_loopback;

/// A host for paths that name none. It is never shown or called.
const NO_HOST: &str = "relative.invalid";

/// The host of the server that looks least like production, and its base path.
pub fn server(document: &Description) -> (Option<Url>, String) {
    let base = Url::parse(&format!("http://{NO_HOST}")).expect("a valid URL");
    let root = document.node(&document.root);
    let servers = root.items("servers").filter_map(|server| {
        let mut url = server.text("url").chars().take(1000).collect::<String>();
        for (name, variable) in server.members("variables").into_iter().take(8) {
            let default: String =
                text(variable.value("default")).unwrap_or_default().chars().take(200).collect();
            url = url.replacen(&format!("{{{name}}}"), &default, 2);
        }
        let url = base.join(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        let is_for_tests = mentions(&format!("{url} {}", server.prose()), "sandbox stag test dev uat");
        Some(((!is_loopback(&url), !is_for_tests), url))
    });
    let Some((_, url)) = servers.min_by_key(|server| server.0) else { return (None, String::new()) };
    let origin = url.origin().ascii_serialization().parse().ok().filter(|_| url.host_str() != Some(NO_HOST));
    (origin, in_path(url.path().trim_end_matches('/')))
}

impl<'a> Drafter<'a> {
    /// Adds to `path` and to the suite what the operation needs, `key` aside.
    pub(super) fn add_requirements(
        &mut self,
        operation: &Operation<'a>,
        mut path: String,
        key: Option<&str>,
    ) -> String {
        let root = self.document.node(&self.document.root);
        let stated = [&operation.node, &root].into_iter().find_map(|node| node.value("security").as_array());
        let choices = stated.into_iter().flatten().take(MAX_MEMBERS).filter_map(|choice| choice.as_object());
        let schemes = &self.document.root["components"]["securitySchemes"];
        // A key in the URL is as a rule the weaker one, meant for browsers.
        let is_in_url =
            |choice: &&Map<String, Value>| choice.keys().any(|name| schemes[name]["in"] == "query");
        let choice = choices.filter(|choice| !choice.is_empty()).min_by_key(is_in_url);
        let mut credentials = Vec::new();
        for (name, scopes) in choice.into_iter().flatten().take(8) {
            let scheme = self.document.node(&schemes[name]);
            if scheme.text("type") == "apiKey" {
                credentials.push((scheme, true));
            } else if self.outline.auth.is_empty() {
                let scopes = scopes.as_array().into_iter().flatten().filter_map(|scope| scope.as_str());
                self.authenticate(&scheme, &scopes.collect::<Vec<_>>().join(" "));
            }
        }
        let required = operation.parameters().filter(|parameter| parameter.is("required"));
        let mut seen = Vec::from_iter(key.map(str::to_lowercase));
        for (parameter, is_credential) in credentials.into_iter().chain(required.map(|node| (node, false))) {
            let (name, place) = (parameter.text("name"), parameter.text("in"));
            let header = if place == "cookie" { "cookie".to_owned() } else { name.to_lowercase() };
            let is_header = http::HeaderName::try_from(name).is_ok()
                && !is_incidental_header(name)
                && !is_one_of(name, "accept contenttype idempotencykey")
                && !self.outline.headers.contains_key(&header)
                && (header != "authorization" || self.outline.auth.is_empty());
            let is_wanted = place == "query" || (matches!(place, "header" | "cookie") && is_header);
            if !is_wanted || seen.contains(&name.to_lowercase()) {
                continue;
            }
            seen.push(name.to_lowercase());
            if place == "header" {
                self.outline.doubt_signature(name);
            }
            let value = expression(&self.variable(&parameter, name, is_credential || may_be_secret(name)));
            match place {
                "query" => path = with_query(&path, name, &value),
                "cookie" => _ = self.outline.headers.insert(header, format!("{name}={value}").into()),
                _ => _ = self.outline.headers.insert(header, value.into()),
            }
        }
        path
    }

    /// A variable for a parameter's value, which its example stands in for until a person gives one.
    pub(super) fn variable(&mut self, parameter: &Node, name: &str, is_secret: bool) -> String {
        let example = parameter.example().or(parameter.get("schema").example()).and_then(text);
        let is_usable = |text: &String| !is_secret && text.len() < 200 && !text.contains(char::is_control);
        let place = Some(parameter.text("in")).filter(|place| ["header", "query", "cookie"].contains(place));
        let about = format!("the {} parameter {name}", place.unwrap_or("path"));
        let var = Var { about, default: example.filter(is_usable), secret: is_secret, ..Var::default() };
        self.outline.shared_var(without_x_prefix(name), var)
    }

    /// A variable for what an action acts on. It has no default, unless the values are listed and so are no ids.
    pub(super) fn id_variable(&mut self, name: &str, parameter: &Node) -> String {
        let default = text(&parameter.get("schema").value("enum")[0]);
        let about = format!("the {name} of a record that a run may change");
        self.outline.shared_var(name, Var { about, default, ..Var::default() })
    }

    fn authenticate(&mut self, scheme: &Node, scopes: &str) {
        let token_url = scheme.get("flows").get("clientCredentials").text("tokenUrl");
        let mut var = |name: &str, var: Var| expression(&self.outline.shared_var(name, var));
        let (kind, settings) = match (scheme.text("type"), scheme.text("scheme").to_lowercase().as_str()) {
            ("http", "basic") => return self.outline.use_basic_auth(),
            ("oauth2", _) if !token_url.is_empty() => {
                // The file's own host may be production's, so only a path serves as the default.
                let default = token_url.starts_with('/').then(|| in_path(token_url));
                let about =
                    "the test server's token endpoint: a URL, or a path under the base URL".to_owned();
                let settings = json!({
                    "token_url": var("token_url", Var { about, default, ..Var::default() }),
                    "client_id": var("client_id", secret("the OAuth2 client's id")),
                    "client_secret": var("client_secret", secret("the OAuth2 client's secret")),
                    "scope": crate::draft::table::literal(&scopes.replace(char::is_control, "")),
                });
                ("oauth2", settings)
            }
            ("http", "bearer") | ("oauth2" | "openIdConnect", _) => {
                ("bearer", var("token", secret("a bearer token")).into())
            }
            ("http", _) => {
                let value = var("authorization", secret("the whole Authorization header"));
                self.outline.headers.insert("authorization".to_owned(), value.into());
                return;
            }
            _ => return,
        };
        self.outline.auth.insert(kind.to_owned(), settings);
    }
}
