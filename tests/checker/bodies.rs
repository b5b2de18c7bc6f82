//! Bodies and variables as users give them: what reaches the server, and what a mistake is blamed on.

use retrysafe::suite::{Missing, Source, Vars};

use crate::recorder::{Recorder, run_extended, run_rules};
use crate::support::{Cli, Server, retrysafe};

const NUMBERS: &str = r#"{"amount":12.50,"refs":[12345678901234567890123,1e3]}"#;

fn first_body(cli: impl FnOnce(&str) -> Cli) -> String {
    let recorder = Recorder::default();
    let server = Server::http(recorder.router());
    cli(&server.url).run().exits(0);
    recorder.received().swap_remove(0).body
}

#[test]
fn numbers_go_out_as_typed() {
    let table = "{ amount = 12.50, refs = [12345678901234567890123, 1e3] }";
    assert_eq!(first_body(|url| run_rules(url, "replay").var("body", NUMBERS)), NUMBERS);
    let settings = format!("vars.body = {table}");
    assert_eq!(first_body(|url| run_rules(url, "replay").file("retrysafe.toml", &settings)), NUMBERS);
    for body in [table.to_owned(), format!("'{NUMBERS}'")] {
        let suite = format!("resources.endpoint.body = {body}");
        assert_eq!(first_body(|url| run_extended(url, "replay", &suite)), NUMBERS);
    }
    let form = "[resources.endpoint]\nform = true\nbody = { amount = 12.50 }";
    assert_eq!(first_body(|url| run_extended(url, "replay", form)), "amount=12.50");
}

#[test]
fn a_given_body_is_data() {
    let body = r#"{"a":"Dear {{ name }}","b":"{{ token }}","c":"{{{ open","d":"{{"}"#;
    let saved = format!("\u{feff}{body}\r\n");
    let cli = |url: &str| {
        run_rules(url, "replay").var("token", "t0ken").file("b.json", &saved).var("body", "@b.json")
    };
    assert_eq!(first_body(cli), body);
}

#[test]
fn patches_add_up_and_merge_into_the_inherited_body() {
    let middle =
        "extends = 'idempotency-key'\nresources.endpoint.patch = '{\"gone\": null, \"to\": {\"b\": 2}}'";
    let top = "extends = 'middle.toml'\n[resources.endpoint.patch]\nto.c = '{{ path }}'";
    let cli = |url: &str| {
        let cli = run_rules(url, "replay").file("middle.toml", middle).file("top.toml", top);
        cli.arg("--suite=top.toml").var("body", r#"{"amount":1,"gone":1,"to":{"a":1}}"#)
    };
    assert_eq!(first_body(cli), r#"{"amount":1,"to":{"a":1,"b":2,"c":"/payments"}}"#);
}

#[test]
fn a_mistake_is_blamed_on_what_the_user_wrote() {
    let list = |words: &str| retrysafe(&format!("list --suite body-key {words}"));
    let suite = |text: &str| retrysafe("list --suite mine.toml").file("mine.toml", text);
    for (cli, blamed) in [
        (
            list("--var body=@pay.json").file("pay.json", "{\n\"a\": 1,\n}"),
            "pay.json: not valid JSON: trailing comma at line 3",
        ),
        (list("--var body={a}"), "--var body: not valid JSON"),
        (list("").env("RETRYSAFE_BODY", "[1]"), "RETRYSAFE_BODY: a body that holds the key"),
        (
            list("").file("retrysafe.toml", "[vars]\nid_path = 'id'"),
            "retrysafe.toml:2: vars.id_path: `id` is not a JSONPath",
        ),
        (list("").var("path", "/a b"), "--var path: not a valid path"),
        (
            suite("extends = 'remittances'\nresources.quote.patch.x = '{{ nope }}'"),
            "mine.toml:2: resources.quote.patch.x",
        ),
        (
            suite("extends = 'remittances'\nresources.quote.when.corridor.MX.toCurrency = '{{ nope }}'")
                .var("corridor", "MX"),
            "mine.toml:2: resources.quote.when.corridor.MX.toCurrency",
        ),
        (
            suite("extends = 'remittances'\nresources.quote.body.toCurrency = 'MXN'"),
            "[resources.quote.patch]",
        ),
        (
            suite("extends = 'remittances'\nresources.sender.body.x = 1"),
            "mine.toml:2: resources.sender.body: this replaces",
        ),
    ] {
        let ran = cli.run().exits(2).says(blamed);
        assert!(!ran.text.contains("built-in"), "{}", ran.text);
    }
}

#[test]
fn missing_keys_are_reported_together() {
    let suite = "name = 'a'\n[resources.a]\nkey.name = 'k'\n[resources.b]\nready.at = '$.s'";
    retrysafe("list --suite mine.toml").file("mine.toml", suite).run().exits(2).says(
        "missing: format clauses resources.a.path resources.a.key.in resources.b.path resources.b.ready.is",
    );
}

#[test]
fn a_resource_needs_only_its_own_variables_and_those_of_what_it_needs() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("suite.toml");
    let text = "format = 1\nname = 's'\nclauses = {}\nheaders.x-key = '{{ key }}'\n\
                vars = { key = { secret = true }, for_a = {}, for_c = { secret = true } }\n\
                [resources]\na.path = '/{{ for_a }}'\nb.path = '/{{ a.id }}'\nc.path = '/{{ for_c }}'";
    std::fs::write(&path, text).unwrap();
    let bind = |names: &[&str]| {
        let given: Vars = names.iter().map(|name| ((*name).to_owned(), "x".to_owned())).collect();
        Source::load(path.to_str().unwrap()).unwrap().bind(&given, Missing::Pretend).unwrap()
    };
    let error = bind(&[]).require_vars(["b"]).unwrap_err().to_string();
    assert!(error.contains("key") && error.contains("for_a") && !error.contains("for_c"), "{error}");
    let suite = bind(&["key", "for_a"]);
    assert!(suite.require_vars(["b"]).is_ok());
    assert_eq!(suite.secrets().count(), 1, "a stand-in is no secret");
}
