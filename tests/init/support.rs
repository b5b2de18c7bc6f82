//! Runs the binary, and loads drafts as `run` would.

use std::io::Write;
use std::process::{Command, Stdio};

use retrysafe::draft::{Draft, from_openapi};
use retrysafe::model::Tenant;
use retrysafe::suite::{Faker, Missing, Source, Suite, Vars};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const SHOP: &str = include_str!("../fixtures/shop.yaml");

/// The exit code, and all that was printed.
pub fn retrysafe(folder: &TempDir, arguments: &[&str], input: &str) -> (i32, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_retrysafe"));
    command.args(arguments).current_dir(folder).env_clear();
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    (output.status.code().unwrap(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

pub fn load(draft: &Draft) -> Suite {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &draft.text).unwrap();
    let source = Source::load(file.path().to_str().unwrap());
    let suite = source.and_then(|source| source.bind(&Vars::new(), Missing::Pretend));
    suite.unwrap_or_else(|error| panic!("{error:#}\n{}", draft.text))
}

/// The body that the draft's only resource sends, its key aside.
pub fn sent(draft: &Draft) -> Value {
    let suite = load(draft);
    suite.resources[0].body.json(&suite.scope(Tenant::Own).with_fake(Faker::new(1.into()).largest())).unwrap()
}

pub fn parsed(draft: &Draft) -> Value {
    load(draft);
    toml::from_str(&draft.text).unwrap()
}

pub fn description(path: &str, media: Value, schemas: Value) -> String {
    let post = json!({
        "parameters": [{ "in": "header", "name": "Idempotency-Key" }],
        "requestBody": { "content": { "application/json": media } },
    });
    json!({ "openapi": "3.1.0", "paths": { path: { "post": post } }, "components": { "schemas": schemas } })
        .to_string()
}

pub fn refusal(drafted: anyhow::Result<Draft>) -> String {
    format!("{:#}", drafted.err().expect("a refusal"))
}

/// An operation with a key in its header, this body, and an answer with an id.
pub fn keyed(media: Value) -> Value {
    let answer = json!({ "schema": { "properties": { "id": {}, "version": { "type": "integer" } } } });
    json!({
        "parameters": [{ "in": "header", "name": "Idempotency-Key" }],
        "requestBody": { "content": { "application/json": media } },
        "responses": { "200": { "content": { "application/json": answer } } },
    })
}

pub fn draft_of(paths: Value) -> Draft {
    from_openapi(&json!({ "openapi": "3.1.0", "paths": paths }).to_string(), None).unwrap()
}
