//! A draft of one endpoint from a curl command, with a variable in place of every credential.

mod command;
mod request;
mod words;

use anyhow::ensure;
use percent_encoding::{percent_decode_str, utf8_percent_encode};
use serde_json::{Map, Value, json};

use super::entry::Entry;
use super::fields::Field;
use super::names::{is_incidental_header, is_one_of, singular, without_x_prefix};
use super::outline::{Outline, in_path, secret, with_query};
use super::table::{Table, expression, literal};
use super::{Draft, money};
use crate::model::URL_RESERVED;
use crate::secrets::{is_credential, is_random, may_be_secret};
use crate::suite::numbers::spelling;
use crate::suite::{KeyIn, Var, text};
use command::Command;
use request::{find_key, parse_body};

/// A request is far smaller, and a shell takes little more.
const MAX_COMMAND: usize = 1 << 20;
/// A suite's TOML can nest only so far.
const MAX_DEPTH: usize = 32;
/// A secret this long does not turn up elsewhere by chance.
const SHORTEST_DISTINCTIVE: usize = 6;
/// Each value is searched for each secret.
const MAX_SECRETS: usize = 100;

#[derive(Default)]
struct Drafter {
    outline: Outline,
    /// Each secret that has been met, so that it is hidden under an innocent name too.
    secrets: Vec<String>,
    /// The variables that stand for them, by value.
    vars: Vec<(String, String)>,
}

/// `key_name` names the idempotency key, for a command in which it is absent or not recognised.
pub fn from_curl(command: &str, key_name: Option<&str>) -> anyhow::Result<Draft> {
    ensure!(
        command.len() <= MAX_COMMAND,
        "the command is longer than the limit of {} MiB",
        MAX_COMMAND >> 20
    );
    let command = Command::parse(words::split(command)?)?;
    // The first pass only learns the secrets.
    let mut first_pass = Drafter::default();
    first_pass.draft(&command, key_name)?;
    let mut drafter = Drafter { secrets: first_pass.secrets, ..Drafter::default() };
    let entry = drafter.draft(&command, key_name)?;
    drafter.outline.finish(
        &[entry],
        "a curl command",
        command.url.origin().ascii_serialization().parse().ok(),
    )
}

impl Drafter {
    fn draft(&mut self, command: &Command, key_name: Option<&str>) -> anyhow::Result<Entry> {
        self.outline.left_out.clone_from(&command.left_out);
        let (mut body, is_form) = parse_body(command)?;
        let key = find_key(command, &body, key_name)?;
        let is_key = |place: KeyIn, name: &str| key.place == place && key.name == name;
        if key.place == KeyIn::Body {
            let (outer, name) = key.name.split_once('.').unwrap_or(("", &key.name));
            let holder = if outer.is_empty() { Some(&mut body) } else { body.get_mut(outer) };
            holder.and_then(Value::as_object_mut).map(|members| members.shift_remove(name));
        }
        self.secrets
            .extend(command.password.clone().filter(|password| password.len() >= SHORTEST_DISTINCTIVE));
        if command.password.is_some() {
            self.outline.use_basic_auth();
        }
        for (name, value) in command.headers.iter().filter(|(name, _)| !is_key(KeyIn::Header, name)) {
            self.header(name, value)?;
        }
        let (mut path, noun) = match command.url.path().rsplit_once('/').filter(|_| key.place == KeyIn::Path)
        {
            Some((collection, _)) => {
                let (path, noun) = self.path(collection);
                (path + "/{key}", noun)
            }
            None => self.path(command.url.path()),
        };
        for (name, value) in command.url.query_pairs().filter(|(name, _)| !is_key(KeyIn::Query, name)) {
            ensure!(
                !is_credential(&name) && !is_random(&name),
                "the URL's query holds a credential without a name"
            );
            let value = if may_be_secret(&name) || is_random(&value) || self.is_hidden(&value) {
                expression(&self.hide(&name, &value, "query parameter"))
            } else {
                utf8_percent_encode(&value, URL_RESERVED).to_string()
            };
            path = with_query(&path, &name, &value);
        }
        let body = self.body("body", &body, false, 0)?;
        ensure!(self.secrets.len() <= MAX_SECRETS, "the command holds over {MAX_SECRETS} secrets");

        let mut keys = Table::default();
        money::write(&mut keys, &body, money::may_pay(&singular(&noun)));
        if is_form {
            keys.set("form", true);
        }
        keys.confirm("where an answer holds the record's id. If it has none, set compare = \"answer\".");
        keys.set("id", json!(["$.id", "$.data.id"]));
        let about = "a GET that lists the records, to catch a duplicate hidden behind one id".to_owned();
        let list = self.outline.new_var("list_path", Var { about, optional: true, ..Var::default() });
        keys.set("witness.list.path", expression(&format!("{list} | safe")));
        if !command.connection_flags.is_empty() {
            let flags = command.connection_flags.join(", ");
            self.outline.top.confirm(&format!("the command had connection settings; give `run` {flags}."));
        }
        let name = self.outline.claim(&singular(&noun));
        self.outline.name = noun;
        let method = command.method.clone();
        Ok(Entry { name, method, path, key: Some(key), body, making: keys, ..Entry::default() })
    }

    fn is_hidden(&self, value: &str) -> bool {
        is_credential(value) || self.secrets.iter().take(MAX_SECRETS).any(|secret| value.contains(secret))
    }

    /// The variable that stands for `value`.
    fn hide(&mut self, name: &str, value: &str, place: &str) -> String {
        let is_distinctive = value.len() >= SHORTEST_DISTINCTIVE;
        if let Some((_, var)) =
            self.vars.iter().take(MAX_SECRETS).find(|(known, _)| is_distinctive && known == value)
        {
            return var.clone();
        }
        let var = self.outline.new_var(without_x_prefix(name), secret(format!("the {name} {place}")));
        if is_distinctive && !self.secrets.iter().take(MAX_SECRETS).any(|known| known == value) {
            self.secrets.push(value.to_owned());
        }
        self.vars.push((value.to_owned(), var.clone()));
        var
    }

    fn header(&mut self, name: &str, value: &str) -> anyhow::Result<()> {
        let name = name.to_ascii_lowercase();
        ensure!(http::HeaderName::try_from(&name).is_ok(), "a header's name is not valid");
        let usual_types = ["application/json", "application/x-www-form-urlencoded"];
        let is_usual_type =
            name == "content-type" && usual_types.contains(&value.to_ascii_lowercase().as_str());
        if name == "host" {
            self.outline
                .left_out
                .push("the Host header: if the server needs it, give it to `run` with -H".to_owned());
        }
        if value.starts_with("AWS4-") {
            self.outline.left_out.push(format!("{name}: to sign each request, give `run` --signer COMMAND"));
            return Ok(());
        }
        self.outline.doubt_signature(&name);
        if is_incidental_header(&name) || is_usual_type || value.is_empty() || value == "*/*" {
            return Ok(());
        }
        let (scheme, token) = value.split_once(' ').unwrap_or_default();
        let template = match (name.as_str(), scheme.to_ascii_lowercase().as_str()) {
            ("authorization", "bearer") => {
                let token = self.hide("token", token.trim(), "after `Bearer` in the Authorization header");
                self.outline.auth = Map::from_iter([("bearer".to_owned(), expression(&token).into())]);
                return Ok(());
            }
            ("authorization", "basic") => {
                self.outline.use_basic_auth();
                return Ok(());
            }
            ("content-type", _) if http::HeaderValue::try_from(value).is_ok() => literal(value),
            _ if is_one_of(&name, "xrequestid xcorrelationid") => {
                self.outline
                    .top
                    .confirm(&format!("{name} was left out. If it is the key, draft again with --key."));
                return Ok(());
            }
            _ if may_be_secret(&name)
                || is_random(&value.replace('-', ""))
                || self.is_hidden(value)
                || value.contains(['$', '\r', '\n'])
                || http::HeaderValue::try_from(value).is_err() =>
            {
                let cookies =
                    value.split(';').filter_map(|cookie| cookie.split_once('=')).map(|cookie| cookie.1);
                self.secrets.extend(cookies.filter(|cookie| is_random(cookie)).map(str::to_owned).take(10));
                self.secrets.extend(
                    (token.len() >= SHORTEST_DISTINCTIVE && may_be_secret(&name)).then(|| token.to_owned()),
                );
                expression(&self.hide(&name, value, "header"))
            }
            _ => literal(value),
        };
        self.outline.headers.insert(name, template.into());
        Ok(())
    }

    /// The path as a template, and its last plain word.
    fn path(&mut self, path: &str) -> (String, String) {
        let (mut segments, mut noun, mut previous) = (Vec::new(), "endpoint", "");
        for segment in path.split('/') {
            let plain = percent_decode_str(segment).decode_utf8_lossy();
            let follows_label = is_one_of(previous, "token key apikey secret");
            if !plain.is_empty() && (follows_label || is_random(&plain) || self.is_hidden(&plain)) {
                let var = self.hide(&format!("{}_part", singular(noun)), &plain, "of the URL's path");
                segments.push(expression(&var));
            } else {
                if segment.starts_with(char::is_alphabetic) && !segment.contains(char::is_numeric) {
                    noun = segment;
                }
                segments.push(in_path(segment));
            }
            previous = segment;
        }
        (segments.join("/"), noun.to_owned())
    }

    /// Everything under a secret name is secret.
    fn body(
        &mut self,
        name: &str,
        json: &Value,
        is_under_secret: bool,
        depth: usize,
    ) -> anyhow::Result<Value> {
        ensure!(depth <= MAX_DEPTH, "the body nests deeper than the limit of {MAX_DEPTH}");
        let is_secret = is_under_secret || may_be_secret(name);
        let as_typed = spelling(json);
        let text = as_typed.map(str::to_owned).or_else(|| text(json));
        Ok(match (json, text.filter(|text| !text.is_empty())) {
            (Value::Object(members), _) => {
                let members = members.iter().map(|(inner, member)| {
                    // A card's `number` is secret, and an invoice's is not.
                    let is_card = inner == "number" && name.to_lowercase().contains("card");
                    Ok((inner.clone(), self.body(inner, member, is_secret || is_card, depth + 1)?))
                });
                Value::Object(members.collect::<anyhow::Result<_>>()?)
            }
            (Value::Array(items), _) => {
                let items = items.iter().map(|item| self.body(name, item, is_secret, depth + 1));
                Value::Array(items.collect::<anyhow::Result<_>>()?)
            }
            (_, Some(text)) if is_secret || self.is_hidden(&text) => {
                let filter = if json.is_string() && as_typed.is_none() {
                    ""
                } else if text.contains(['.', 'e', 'E']) {
                    " | float"
                } else {
                    " | int"
                };
                expression(&(self.hide(name, &text, "field") + filter)).into()
            }
            (Value::String(example), _) if as_typed.is_none() => {
                Field { name, example, ..Field::default() }.fresh().unwrap_or_else(|| literal(example)).into()
            }
            (plain, _) => plain.clone(),
        })
    }
}
