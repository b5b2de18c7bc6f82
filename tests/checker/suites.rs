//! Suite files as users copy, extend and mistype them.

use retrysafe::model::Verdict;

use crate::support::{retrysafe, sandbox};

const REMITTANCES: &str = include_str!("../../suites/remittances.toml");

#[test]
fn a_mistake_is_reported_at_its_line_before_anything_is_sent() {
    let server = sandbox(&[], &[]);
    for (right, wrong, message) in [
        ("path = \"/v2/senders\"", "paht = \"/v2/senders\"", "did you mean `path`"),
        ("path = \"/v2/senders\"", "path = \"/v2/senders", "string"),
        ("path = \"/v2/senders\"", "path = \"/v2/my senders\"", "not a valid path"),
        ("path = \"/v2/senders\"", "path = \"/v2/{{ id }}\"", "`id` has no value"),
        ("\"{{ fake.occupation }}\"", "\"{{ fake.ocupation }}\"", "did you mean `occupation`"),
        ("\"{{ quote.id }}\"", "\"{{ qoute.id }}\"", "did you mean `quote`"),
        ("\"{{ quote.id }}\"", "\"{{ quote.idd }}\"", "`quote.idd` has no value"),
        ("\"{{ quote.id }}\"", "\"{{ quote.id }\"", "has no `}}`"),
        ("created = [202]", "created = [\"202\"]", "expected u16"),
        ("expires = \"$.expireAt\"", "expires = \"expireAt\"", "not a JSONPath"),
        ("keyless = \"person.keyless\"", "keyless = \"person.keyles\"", "did you mean `person.keyless`"),
        ("given = \"sender_id\"", "given = \"senderid\"", "did you mean `sender_id`"),
        ("format = 1", "format = 2", "reads format 1"),
    ] {
        let line = 1 + REMITTANCES[..REMITTANCES.find(right).unwrap()].matches('\n').count();
        let ran = retrysafe("run --suite mine.toml")
            .file("mine.toml", &REMITTANCES.replacen(right, wrong, 1))
            .against(&server)
            .run();
        ran.exits(2).says(&format!("mine.toml:{line}:")).says(message);
    }
    assert_eq!(server.requests(), 0);
}

#[test]
fn a_list_for_each_record_is_refused_before_anything_is_sent() {
    let cli = retrysafe("demo --suite once").var("list_path", "/wallet/payments/{id}/refunds");
    cli.run().exits(2).says("list_path").says("covers every record");
}

#[test]
fn circles_end_in_an_error() {
    retrysafe("list --suite a.toml")
        .file("a.toml", "extends = 'b.toml'")
        .file("b.toml", "extends = 'a.toml'")
        .run()
        .exits(2)
        .says("in a circle");
    let suite = "extends = 'remittances'\nresources.sender.body.x = '{{ transaction.id }}'";
    retrysafe("list --suite a.toml").file("a.toml", suite).run().exits(2).says("in a circle");
}

#[test]
fn a_copy_saved_on_windows_is_the_same_suite() {
    let digest = |text: &str| {
        retrysafe("demo --suite mine.toml quote::race")
            .file("mine.toml", text)
            .run()
            .exits(0)
            .report()
            .run
            .suite_digest
    };
    assert_eq!(digest(&format!("\u{feff}{}", REMITTANCES.replace('\n', "\r\n"))), digest(REMITTANCES));
}

#[test]
fn an_extension_replaces_one_body_and_one_path() {
    let middle = "extends = 'remittances'\n[resources.quote]\nbody = { fromCurrency = 'USD', toCurrency = 'BRL', amount = 20 }";
    let top = "extends = 'base/middle.toml'\nname = 'mine'\nresources.person.path = '/v2/gone'";
    let cli = retrysafe(
        "demo --suite dir/top.toml --settle 50ms --exact mine::transaction::replay mine::person::replay",
    );
    let ran = cli.file("dir/top.toml", top).file("dir/base/middle.toml", middle).run().exits(0);
    assert_eq!(ran.cases(Verdict::Skipped), ["person::replay"]);
    assert_eq!(ran.report().run.spent, 20.into());
}

#[test]
fn a_blind_witness_is_inconclusive_even_on_a_server_that_pays_twice() {
    let run = |witness: &str| {
        let suite = format!("extends = 'remittances'\nresources.transaction.witness.{witness}");
        let flags = "--settle 50ms --watch 200ms --fault transaction-pays-twice --exact remittances::transaction::replay";
        retrysafe(&format!("demo --suite s.toml {flags}")).file("s.toml", &suite).run()
    };
    run("total.at = '$.oneDayLimit.limit.amount'").exits(3).says("did not appear in the payer's total");
    run("total.path = '/gone'").exits(3).says("reading the total gave 404");
    run("list.path = '/gone'").exits(1);
}

#[test]
fn each_built_in_suite_loads_as_init_prints_it() {
    for (name, _) in retrysafe::suite::BUILT_IN {
        let printed = retrysafe(&format!("init --suite {name} --output -")).run().exits(0).text;
        let listed = |cli: crate::support::Cli| cli.arg("--seed=1").run().exits(0).text;
        let from_file = listed(retrysafe("list --suite mine.toml").file("mine.toml", &printed));
        assert_eq!(from_file, listed(retrysafe(&format!("list --suite {name}"))));
    }
}

#[test]
fn a_patch_beats_the_corridor_and_a_new_body_replaces_both() {
    let quote = |lines: &str| {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("suite.toml");
        std::fs::write(&path, format!("extends = 'remittances'\n{lines}")).unwrap();
        let vars = [("corridor".to_owned(), "mx".to_owned())].into_iter().collect();
        let source = retrysafe::suite::Source::load(path.to_str().unwrap()).unwrap();
        let suite = source.bind(&vars, retrysafe::suite::Missing::Pretend).unwrap();
        suite.resources["quote"].body.as_written().to_string()
    };
    let patch = "[resources.quote.patch]\namount = 5\nfromCurrency = '{{omit}}'";
    assert_eq!(quote(patch), r#"{"amount":5,"toCurrency":"MXN"}"#);
    assert_eq!(quote(&format!("{patch}\ntoCurrency = 'USD'")), r#"{"amount":5,"toCurrency":"USD"}"#);
    assert_eq!(quote("resources.quote.body.amount = 5"), r#"{"amount":5}"#);
}
