//! Keys, and which certificates verify.

use std::fs;

use retrysafe::certify::certificate::{Envelope, keys};
use serde_json::{Value, json};

use crate::tool::{Ran, Tool};

crate::trials![
    keygen_overwrites_nothing_and_keeps_the_key_private,
    a_clients_certificate_verifies_only_as_it_was_signed,
    a_servers_certificate_verifies_only_as_it_was_signed,
    a_failing_or_partial_run_does_not_verify,
    files_that_cannot_be_used_exit_2,
];

const CERTIFICATE: &str = "reports/certificate.json";

fn with_key() -> Tool {
    let tool = Tool::new();
    tool.run(tool.command("keygen key")).expect(0, "key.pub");
    tool
}

fn verify(tool: &Tool, file: &str) -> Ran {
    tool.run(tool.command(&format!("verify {file} --key key.pub")))
}

/// What a signer could do who is not above changing the payload.
fn verify_edited(tool: &Tool, edit: impl FnOnce(&mut Value)) -> Ran {
    let key = keys::read_private(&tool.path("key")).unwrap();
    let envelope: Envelope = serde_json::from_slice(&fs::read(tool.path(CERTIFICATE)).unwrap()).unwrap();
    let mut statement = serde_json::from_slice(&envelope.open(&key.verifying_key()).unwrap().1).unwrap();
    edit(&mut statement);
    let edited = Envelope::seal(statement.to_string().as_bytes(), &key);
    fs::write(tool.path("edited.json"), serde_json::to_vec(&edited).unwrap()).unwrap();
    verify(tool, "edited.json")
}

fn cases(statement: &mut Value) -> &mut Vec<Value> {
    statement["report"]["cases"].as_array_mut().unwrap()
}

fn keygen_overwrites_nothing_and_keeps_the_key_private() {
    let tool = with_key();
    let key = fs::read(tool.path("key")).unwrap();
    #[cfg(unix)]
    assert_eq!(std::os::unix::fs::MetadataExt::mode(&fs::metadata(tool.path("key")).unwrap()) & 0o777, 0o600);
    tool.run(tool.command("keygen key")).expect(2, "never overwritten");
    assert_eq!(fs::read(tool.path("key")).unwrap(), key);
    fs::remove_file(tool.path("key")).unwrap();
    tool.run(tool.command("keygen key")).expect(2, "key.pub exists");
    assert!(!tool.path("key").exists());
}

fn a_clients_certificate_verifies_only_as_it_was_signed() {
    let tool = with_key();
    for name in ["key", "key.pub"] {
        let as_on_windows =
            format!("\u{feff}{}\r\n", fs::read_to_string(tool.path(name)).unwrap().replace('\n', " \r\n"));
        fs::write(tool.path(name), as_on_windows).unwrap();
    }
    tool.run(tool.certify("--sign key --subject Acme", "")).expect(0, "certificate.json");
    verify(&tool, CERTIFICATE).expect(0, "subject Acme").expect(0, "--hold 100ms");
    rejects_changes(&tool);
    verify_edited(&tool, |it| cases(it)[3]["history"] = cases(it)[4]["history"].clone())
        .expect(1, "other terms");
}

fn a_servers_certificate_verifies_only_as_it_was_signed() {
    let tool = with_key();
    tool.run(tool.command("demo --sign key --settle 100ms --race-rounds 1")).expect(0, "certificate.json");
    verify(&tool, CERTIFICATE)
        .expect(0, "--settle 100ms --race-rounds 1")
        .expect(0, "transaction.one-payout");
    rejects_changes(&tool);
    verify_edited(&tool, |it| cases(it)[0]["terms"]["status"] = json!({})).expect(1, "other terms");
    verify_edited(&tool, |it| it["report"]["run"]["shard"] = json!({ "index": 1, "of": 2 }))
        .expect(3, "sharded");
}

fn rejects_changes(tool: &Tool) {
    let mut text = fs::read(tool.path(CERTIFICATE)).unwrap();
    let middle = text.len() / 2;
    text[middle] = if text[middle] == b'A' { b'B' } else { b'A' };
    fs::write(tool.path("altered.json"), text).unwrap();
    verify(tool, "altered.json").expect(1, "signature does not match");
    tool.run(tool.command("keygen other")).expect(0, "");
    tool.run(tool.command(&format!("verify {CERTIFICATE} --key other.pub")))
        .expect(1, "signature does not match");

    verify_edited(tool, |_| {}).expect(0, "VERIFIED");
    verify_edited(tool, |it| drop(cases(it).remove(1))).expect(3, "cases are missing");
    verify_edited(tool, |it| {
        cases(it).remove(1);
        it["report"]["run"]["suite_digest"] = json!("another");
    })
    .expect(3, "cases are missing");
    verify_edited(tool, |it| cases(it).extend_from_within(..1)).expect(1, "listed twice");
    verify_edited(tool, |it| {
        cases(it).extend_from_within(..1);
        cases(it)[0]["name"] = json!("remittances::sender::invented");
    })
    .expect(1, "not a case of the suite");
    verify_edited(tool, |it| cases(it)[1]["history"]["exchanges"] = json!([])).expect(1, "does not follow");
    verify_edited(tool, |it| it["covered"] = json!(["everything"])).expect(1, "said to be covered");
    verify_edited(tool, |it| it["report"]["run"]["halted"] = json!("interrupted")).expect(3, "ended early");
}

fn a_failing_or_partial_run_does_not_verify() {
    let tool = with_key();
    let flip = |it: &mut Value| cases(it).iter_mut().for_each(|case| case["verdict"] = json!("pass"));
    let failing = [
        tool.certify("--sign key", "no-read"),
        tool.command("demo --sign key --fault sender-ignores-key sender::replay"),
    ];
    for command in failing {
        tool.run(command).expect(1, "");
        verify(&tool, CERTIFICATE).expect(1, "shows a breach");
        verify_edited(&tool, flip).expect(1, "does not follow from the evidence");
    }
    fs::write(tool.path("known.toml"), "").unwrap();
    let partial = [
        (tool.certify("--sign key calm", ""), "filtered"),
        (tool.certify("--sign key", "silent"), "inconclusive:"),
        (tool.certify("--sign key --baseline known.toml", ""), "baseline"),
        (tool.command("demo --sign key --profile smoke"), "smoke profile"),
    ];
    for (command, gap) in partial {
        tool.run(command);
        verify(&tool, CERTIFICATE).expect(3, gap);
    }
}

fn files_that_cannot_be_used_exit_2() {
    let tool = with_key();
    fs::write(tool.path("report.json"), r#"{"format": 1}"#).unwrap();
    verify(&tool, "report.json").expect(2, "not a DSSE envelope");
    verify(&tool, "absent.json").expect(2, "cannot read the certificate absent.json");
    tool.run(tool.command("verify report.json --key key")).expect(2, "is a private key");
    tool.run(tool.command("demo --sign key.pub")).expect(2, "is a public key");
    tool.run(tool.certify("--sign report.json", "")).expect(2, "not an unencrypted Ed25519 key");
}
