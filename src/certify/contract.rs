//! What a suite asks of a client: its `[certify]` table, checked, and with the defaults filled in.

use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use indexmap::IndexMap;

use crate::model::Answer;
use crate::suite::{Certify, Suite};

pub const KEY: &str = "client.key";
pub const UNIQUE: &str = "client.unique";
pub const STABLE: &str = "client.stable";
pub const SUCCESS: &str = "client.success";
pub const POLL: &str = "client.poll";
pub const QUOTE: &str = "client.quote";

const OTHER_STATUSES: &str = "default";

pub struct Contract {
    pub table: Certify,
    pub payment: Arc<str>,
    /// The requirement of each clause that is checked, by its id.
    pub clauses: IndexMap<String, String>,
    /// The clauses that the suite words, but gives no means to check, in a sentence each.
    pub untested: Vec<String>,
}

impl Contract {
    pub fn of(suite: &Suite) -> anyhow::Result<Self> {
        let table = suite.certify.clone().unwrap_or_default();
        check_errors(&table)?;
        let payment = table.payment.clone().map_or_else(|| only_payment(suite, &table), Ok)?;
        for name in table.parties.iter().chain(&table.deprecated).chain([&payment]) {
            let resource = suite.resources.get(name);
            let resource =
                resource.with_context(|| format!("[certify] names `{name}`, which is not a resource"))?;
            ensure!(resource.key.is_some(), "[certify] names `{name}`, which has no `key`");
        }

        let words = &table.clauses;
        let mut clauses = IndexMap::new();
        for (id, wording, by_default) in [
            (KEY, &words.key, "every create carries a key, where the API looks for it"),
            (UNIQUE, &words.unique, "each intended record has a key of its own"),
            (STABLE, &words.stable, "a retry carries the key of the attempt that it repeats"),
            (
                SUCCESS,
                &words.success,
                "the answer to a retry is a success, like the answer to a first attempt",
            ),
        ] {
            clauses.insert(id.to_owned(), if wording.is_empty() { by_default } else { wording }.to_owned());
        }
        let resource = &suite.resources[&payment];
        let can_be_read = !resource.read.is_empty() || !resource.related_reads.is_empty();
        let takes_inputs = suite.needs(resource).any(|needed| needed.single_use);
        let mut untested = Vec::new();
        for (id, wording, can_be_checked, needs) in [
            (POLL, &words.poll, can_be_read, "a `read`"),
            (QUOTE, &words.quote, takes_inputs, "a `single_use` input"),
        ] {
            if wording.is_empty() {
                continue;
            }
            if can_be_checked {
                clauses.insert(id.to_owned(), wording.clone());
            } else {
                untested.push(format!("{id} was not tested; give `{payment}` {needs} in the suite."));
            }
        }
        Ok(Self { table, payment, clauses, untested })
    }

    pub fn left_out(&self) -> Vec<String> {
        [POLL, QUOTE].into_iter().filter(|id| !self.clauses.contains_key(*id)).map(str::to_owned).collect()
    }

    /// An answer that the proxy makes up, in the suite's form if it has one.
    pub fn error(&self, status: u16, message: &str) -> Answer {
        let errors = &self.table.errors;
        let form =
            errors.get(&status.to_string()).or(errors.get(OTHER_STATUSES)).cloned().unwrap_or_default();
        let body = match form.body {
            Some(serde_json::Value::String(text)) => text,
            Some(json) => json.to_string(),
            None => serde_json::json!({ "message": message }).to_string(),
        };
        let mut headers = IndexMap::from([("content-type".to_owned(), "application/json".to_owned())]);
        headers.extend(form.headers.into_iter().map(|(name, value)| (name.to_ascii_lowercase(), value)));
        Answer { status, headers: headers.into_iter().collect(), body }
    }
}

/// The only keyed resource that is no party and no input, or else the only one of them that moves money.
fn only_payment(suite: &Suite, table: &Certify) -> anyhow::Result<Arc<str>> {
    let is_party = |name: &Arc<str>| table.parties.contains(name) || table.deprecated.contains(name);
    let keyed: Vec<_> = suite
        .resources
        .values()
        .filter(|it| it.key.is_some() && !it.single_use && !is_party(&it.name))
        .collect();
    let paying: Vec<_> = keyed.iter().filter(|resource| resource.money.is_some()).collect();
    match (keyed.as_slice(), paying.as_slice()) {
        ([only], _) | (_, &[only]) => Ok(only.name.clone()),
        ([], _) if suite.vars.contains_key("key_name") => bail!(
            "certify checks a client's keys, and the suite `{}` has no key; name its header with --var key_name=NAME",
            suite.name
        ),
        ([], _) => {
            bail!("certify checks a client's keys, and no resource of the suite `{}` has a `key`", suite.name)
        }
        _ => bail!(
            "the suite `{}` must say what a client makes for each transfer: under [certify], set `payment` to one of {}",
            suite.name,
            keyed.iter().map(|resource| &*resource.name).collect::<Vec<_>>().join(", ")
        ),
    }
}

fn check_errors(table: &Certify) -> anyhow::Result<()> {
    for (status, form) in &table.errors {
        ensure!(
            status == OTHER_STATUSES || status.parse::<http::StatusCode>().is_ok(),
            "[certify.errors] has `{status}`, which is neither a status nor `{OTHER_STATUSES}`"
        );
        for (name, value) in &form.headers {
            ensure!(
                http::HeaderName::try_from(name).is_ok() && http::HeaderValue::try_from(value).is_ok(),
                "[certify.errors.{status}]: the header `{}` has a name or a value that HTTP does not allow",
                name.escape_debug()
            );
        }
    }
    Ok(())
}
