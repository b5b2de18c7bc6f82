//! Keys, and which certificates verify.

use std::fs;

use retrysafe::certify::certificate::{Envelope, keys};
use serde_json::{Value, json};

use crate::tool::{Ran, Tool};

crate::trials![
    keygen_overwrites_nothing_and_keeps_the_key_private,
    a_clients_certificate_verifies_only_as_it_was_signed,
    a_signer_who_edits_the_evidence_is_found_out,
    a_certificate_of_format_1_opens_and_names_what_it_lacks,
    a_failing_or_partial_run_does_not_verify,
    files_that_cannot_be_used_exit_2,
];

pub const CERTIFICATE: &str = "reports/certificate.json";

pub fn with_key() -> Tool {
    let tool = Tool::new();
    tool.run(tool.command("keygen key")).expect(0, "key.pub");
    tool
}

pub fn verify(tool: &Tool, file: &str) -> Ran {
    tool.run(tool.command(&format!("verify {file} --key key.pub")))
}

/// What a signer could do who is not above changing the payload.
pub fn verify_edited(tool: &Tool, edit: impl FnOnce(&mut Value)) -> Ran {
    let key = keys::read_private(&tool.path("key")).unwrap();
    let envelope: Envelope = serde_json::from_slice(&fs::read(tool.path(CERTIFICATE)).unwrap()).unwrap();
    let mut statement = serde_json::from_slice(&envelope.open(&key.verifying_key()).unwrap().1).unwrap();
    edit(&mut statement);
    sign_and_verify(tool, &statement)
}

fn sign_and_verify(tool: &Tool, statement: &Value) -> Ran {
    let key = keys::read_private(&tool.path("key")).unwrap();
    let edited = Envelope::seal(statement.to_string().as_bytes(), &key);
    fs::write(tool.path("edited.json"), serde_json::to_vec(&edited).unwrap()).unwrap();
    verify(tool, "edited.json")
}

pub fn cases(statement: &mut Value) -> &mut Vec<Value> {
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
    let flags = "--sign key --subject <Acme> --commit ABC123 --challenge n-7";
    tool.run(tool.certify(flags, "impatient")).expect(0, "certificate.json");
    let verify_with = |flags: &str| verify(&tool, &format!("{CERTIFICATE} {flags}"));
    verify_with("--artifact abc123 --challenge n-7 --max-age 1d --html again.html")
        .expect(0, "subject <Acme>")
        .expect(0, "client.poll (transaction)")
        .expect(0, "crash of the client was not tested");
    let page = fs::read_to_string(tool.path("reports/certificate.html")).unwrap();
    assert_eq!(page, fs::read_to_string(tool.path("again.html")).unwrap());
    assert!(
        ["&lt;Acme&gt;", "abc123", "n-7", "network-outage", "crash"].iter().all(|text| page.contains(text))
    );

    verify_with("--artifact abc124 --challenge n-8 --max-age 1ms --resumes")
        .expect(3, "abc123, not abc124")
        .expect(3, "n-7, not n-8")
        .expect(3, "older than --max-age")
        .expect(3, "sender::client-crash-before");
}

fn a_signer_who_edits_the_evidence_is_found_out() {
    let tool = with_key();
    tool.run(tool.certify("--sign key transaction::client-50", "")).expect(0, "certificate.json");
    rejects_changes(&tool);
    verify_edited(&tool, |it| cases(it)[0]["history"] = cases(it)[1]["history"].clone())
        .expect(3, "another failure");
    verify(&tool, &format!("{CERTIFICATE} --suite idempotency-key")).expect(3, "missing: endpoint::");
    tool.write("notes.html", "mine");
    verify(&tool, &format!("{CERTIFICATE} --html notes.html")).expect(2, "notes.html");
    assert_eq!(fs::read_to_string(tool.path("notes.html")).unwrap(), "mine");
}

fn a_certificate_of_format_1_opens_and_names_what_it_lacks() {
    let tool = with_key();
    let fixture = |name: &str| format!("{}/tests/fixtures/format-1/{name}", env!("CARGO_MANIFEST_DIR"));
    for (name, lacks) in
        [("client-certificate.json", "an outage"), ("server-certificate.json", "the last count")]
    {
        fs::copy(fixture(name), tool.path(name)).unwrap();
        fs::copy(fixture("key.pub"), tool.path("old.pub")).unwrap();
        tool.run(tool.command(&format!("verify {name} --key old.pub"))).expect(3, lacks);
        verify(&tool, name).expect(1, "signature does not match");
    }
    let report: Value = serde_json::from_slice(&fs::read(fixture("failing-report.json")).unwrap()).unwrap();
    let statement = json!({
        "subject": "old", "issued": report["run"]["started"], "given": [], "covered": [], "not_covered": [], "report": report,
    });
    sign_and_verify(&tool, &statement).expect(1, "shows a failure");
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

    verify_edited(tool, |_| {}).expect(3, "cases are missing");
    verify_edited(tool, |it| cases(it).extend_from_within(..1)).expect(1, "listed twice");
    verify_edited(tool, |it| cases(it)[1]["history"]["exchanges"] = json!([])).expect(1, "does not follow");
    verify_edited(tool, |it| it["covered"] = json!(["everything"])).expect(1, "said to be covered");
    verify_edited(tool, |it| it["report"]["run"]["halted"] = json!("interrupted")).expect(3, "ended early");
}

fn a_failing_or_partial_run_does_not_verify() {
    let tool = with_key();
    let flip = |it: &mut Value| cases(it).iter_mut().for_each(|case| case["verdict"] = json!("pass"));
    let failing = [
        tool.certify("--sign key calm", "no-read"),
        tool.command("demo --watch 100ms --sign key --fault sender-ignores-key sender::replay"),
    ];
    for command in failing {
        tool.run(command).expect(1, "");
        verify(&tool, CERTIFICATE).expect(1, "shows a failure");
        verify_edited(&tool, flip).expect(1, "does not follow from the evidence");
    }
    fs::write(tool.path("known.toml"), "").unwrap();
    let partial = [
        (tool.certify("--sign key calm", ""), "filtered"),
        (tool.certify("--sign key", "silent"), "inconclusive:"),
        (tool.certify("--sign key --baseline known.toml calm", ""), "baseline"),
        (tool.certify("--sign key held", ""), "--hold was 0.1 s"),
        (tool.certify("--sign key --outage 1s transaction::client-outage", ""), "--outage was 1 s"),
        (tool.command("demo --sign key --profile smoke sender::replay"), "smoke profile"),
        (
            tool.command("demo --sign key --profile smoke sender::replay"),
            "embedded sandbox, which says nothing",
        ),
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
