//! Certificates that a signer made easier to get, and which `verify` must not accept.

use retrysafe::sandbox::{Options, Sandbox};
use serde_json::{Value, json};

use crate::certificates::{CERTIFICATE, cases, verify, verify_edited, with_key};
use crate::tool::Ran;
use crate::upstream::flags;

crate::trials![
    other_bodies_and_stricter_settings_are_accepted,
    weaker_terms_and_settings_of_a_server_are_named,
    a_weakened_suite_for_clients_is_named
];

/// No test waits out the default watch, so these are in every certificate.
const SHORT_WAITS: &str = "--settle 200ms --watch 1s";

fn gaps(verified: &Ran) -> Vec<&str> {
    verified.text.lines().filter_map(|line| line.strip_prefix("  incomplete")).map(str::trim).collect()
}

fn other_bodies_and_stricter_settings_are_accepted() {
    let (tool, sandbox) = (with_key(), Sandbox::start(Options::default()).unwrap());
    tool.write(
        "own.toml",
        "name = 'own'\nextends = 'remittances'\n[resources.sender.patch]\noccupation = 'Baker'",
    );
    let run = format!("run {} --suite own.toml --sign key {SHORT_WAITS} --race-width 5", flags(&sandbox));
    tool.run(tool.command(&run)).expect(0, "certificate.json");
    let verified = verify(&tool, CERTIFICATE).expect(3, "person.replay (sender, beneficiary, person)");
    let short_waits = [
        "--settle was 0.2 s, less than the default of 1 s",
        "--watch was 1 s, less than the default of 30 s",
    ];
    assert_eq!(gaps(&verified), short_waits);
    let waits = json!({ "settle_ms": 5000, "watch_ms": 30_000 });
    let state_waits = |it: &mut Value| it["report"]["run"]["waits"] = waits.clone();
    verify_edited(&tool, state_waits)
        .expect(3, "shorter than the run states")
        .expect(3, "before --watch had passed");
    let as_if_patient = |it: &mut Value| {
        state_waits(it);
        it["report"]["run"]["watched_ms"] = json!(30_000);
        for case in cases(it) {
            case["terms"].as_object_mut().unwrap().extend(waits.as_object().unwrap().clone());
        }
    };
    verify_edited(&tool, as_if_patient).expect(0, "counted 30 s after the last retry");
    verify_edited(&tool, |it| it["report"]["counts"] = json!([])).expect(1, "does not follow");
}

fn weaker_terms_and_settings_of_a_server_are_named() {
    let (tool, sandbox) = (with_key(), Sandbox::start(Options::default()).unwrap());
    let remittances = include_str!("../../suites/remittances.toml");
    let total = remittances.find("[resources.transaction.witness.total]").unwrap();
    let list = remittances.find("[resources.transaction.witness.list]").unwrap();
    tool.write("no-total.toml", &[&remittances[..total], &remittances[list..]].concat());
    let loosened = "advisory = ['effect']\nstatus.replayed = [200, 202]\nstate = []";
    let optional =
        "[resources.sender]\noptional = true\n[resources.beneficiary]\noptional = true\npath = '/absent'";
    tool.write("own.toml", &format!("extends = 'no-total.toml'\n[resources.transaction]\n{loosened}"));
    tool.write("absent.toml", &format!("extends = 'remittances'\n{optional}"));
    let runs: [(&str, &[&str]); 2] = [
        (
            "--suite own.toml transaction::replay --race-rounds 1 --race-width 2 --no-cleanup",
            &[
                "transaction: transaction.one-payout is only advisory",
                "transaction: a replay may also get 202",
                "transaction: the total is not counted",
                "transaction: fields that a replay must keep are left out",
                "transaction: replay-varied has fewer steps",
                "--race-rounds 1 is less",
                "--race-width 2 is less",
            ],
        ),
        ("--suite absent.toml sender::replay beneficiary::replay", &["beneficiary: replay was skipped"]),
    ];
    for (weakening, named) in runs {
        tool.run(tool.command(&format!("run {} --sign key {SHORT_WAITS} {weakening}", flags(&sandbox))))
            .expect(0, "Signed");
        let verified = verify(&tool, CERTIFICATE).expect(3, "INCOMPLETE");
        for name in named {
            assert!(gaps(&verified).iter().any(|gap| gap.starts_with(name)), "{name}: {}", verified.text);
        }
    }
}

fn a_weakened_suite_for_clients_is_named() {
    let tool = with_key();
    let cases = [
        ("[certify.clauses]\npoll = ''", "no-read", "client.poll is left out"),
        ("[certify]\nparties = []", "no-key@sender", "asked for 0 parties, not 2"),
        (
            "[resources.transaction]\nkey = { in = 'header', name = 'Idempotency-Key' }",
            "header-key@transaction",
            "the key of the transaction is `Idempotency-Key` in the header",
        ),
    ];
    for (lines, habits, named) in cases {
        tool.write("own.toml", &format!("name = 'own'\nextends = 'remittances'\n{lines}"));
        tool.run(tool.certify("--suite own.toml --sign key calm", habits))
            .expect(0, "will report it as incomplete");
        verify(&tool, CERTIFICATE).expect(3, named);
    }
    let chosen = verify(&tool, &format!("{CERTIFICATE} --suite own.toml")).expect(3, "the verifier's own");
    assert!(!chosen.text.contains("the key of"), "{}", chosen.text);
    tool.write("other.toml", "extends = 'remittances'");
    verify(&tool, &format!("{CERTIFICATE} --suite other.toml")).expect(2, "digests differ");
}
