//! A curl script exits 1 on the server that failed, and 0 on a correct one.
//! These tests need curl, jq and shellcheck, so `.ci/reports` runs them.

use std::process::Command;

use retrysafe::sandbox::{Options, Sandbox};

use crate::workspace::{Ran, Workspace};

const TRANSFERS: &str =
    r#"--var path=/wallet/transfers --var list_path=/wallet/transfers --var body={"amount":12}"#;

/// On a starved machine a race or a hang-up can miss its moment, in a run as in a script. Both stop at the first hit.
const MOST_TRIES: usize = 20;

fn sandbox(faults: &[&str]) -> Sandbox {
    let faults = faults.iter().map(|fault| fault.parse().unwrap()).collect();
    Sandbox::start(Options { faults, ..Options::default() }).unwrap()
}

fn aimed_at<'a>(sandbox: &Sandbox, command: &'a mut Command) -> &'a mut Command {
    let variables = sandbox.credentials().into_iter().chain([("base_url", sandbox.url().to_owned())]);
    command.envs(variables.map(|(name, value)| (format!("RETRYSAFE_{}", name.to_uppercase()), value)))
}

struct Script {
    workspace: Workspace,
    path: String,
}

impl Script {
    /// Runs the case until it fails, and takes its script.
    fn of(faulty: &Sandbox, case: &str, flags: &str) -> Self {
        let workspace = Workspace::new();
        let suite = case.split("::").next().unwrap();
        let run = format!("run --suite {suite} {flags} --watch 2s --exact {case}");
        let fails = |_| Ran::of(aimed_at(faulty, &mut workspace.command(&run))).exit == 1;
        assert!((0..MOST_TRIES).any(fails), "{case} did not fail");
        Self { workspace, path: format!("reports/curl/{}.sh", case.replace("::", ".")) }
    }

    fn command(&self, sandbox: &Sandbox) -> Command {
        let mut command = self.workspace.program("sh");
        aimed_at(sandbox, command.arg(&self.path)).env("ROUNDS", "2");
        command
    }
}

fn tells_faulty_from_correct(fault: &str, case: &str, flags: &str) {
    let faulty = sandbox(&[fault]);
    let script = Script::of(&faulty, case, flags);
    let text = script.workspace.read(&script.path);
    let mut secrets = faulty.credentials().into_iter().filter(|(name, _)| name.ends_with("key"));
    assert!(secrets.all(|(_, value)| !text.contains(&value)), "{text}");
    Ran::of(script.workspace.program("shellcheck").arg(&script.path)).exits(0);

    // A new server each time, so that the script cannot lean on what the run made.
    let tries = if text.contains("ROUNDS") { MOST_TRIES } else { 1 };
    let mut ran = Ran::of(&mut script.command(&sandbox(&[fault])));
    for _ in 1..tries {
        if ran.exit != 1 {
            ran = Ran::of(script.command(&sandbox(&[fault])).env("ROUNDS", "25"));
        }
    }
    ran.exits(1).says("FAULT: ");
    Ran::of(&mut script.command(&sandbox(&[]))).exits(0).says("OK: ");
}

macro_rules! scripts {
    ($($name:ident: $case:literal $(, $flags:expr)?;)*) => {$(
        #[test]
        #[ignore = "needs curl, jq and shellcheck"]
        fn $name() {
            tells_faulty_from_correct(&stringify!($name).replace('_', "-"), $case, &["" $(, $flags)?].concat());
        }
    )*};
}

// Each test is named after its fault.
scripts! {
    sender_ignores_key: "remittances::sender::replay";
    sender_replay_conflicts: "remittances::sender::replay";
    sender_replay_overwrites: "remittances::sender::replay-varied";
    transaction_pays_twice: "remittances::transaction::replay";
    transaction_ghost_row: "remittances::transaction::replay";
    sender_race: "remittances::sender::race";
    transaction_race_loser_pays: "remittances::transaction::race";
    sender_mid_flight_errors: "remittances::sender::race-staggered";
    sender_stuck_after_hang_up: "remittances::sender::lost";
    sender_stuck_after_cut_body: "remittances::sender::lost";
    sender_key_cut_at_end: "remittances::sender::new";
    sender_keyless_deduped: "remittances::sender::keyless";
    sender_key_global: "remittances::sender::tenant";
    sender_header_is_key: "remittances::sender::header";
    recipient_account_delete_toggles: "remittances::recipient_account::repeat";
    recipient_account_second_delete_errors: "remittances::recipient_account::repeat";
    quote_cached: "remittances::quote::fresh";
    transaction_read_pays: "remittances::transaction::read-safe";
    wallet_ignores_key: "idempotency-key::endpoint::replay", TRANSFERS;
    wallet_ghost_row: "idempotency-key::endpoint::replay", TRANSFERS;
    wallet_repeats_effect: "path-key::endpoint::replay", &TRANSFERS.replacen("transfers", "transfers/{key}", 1);
}

#[test]
#[ignore = "needs curl, jq and shellcheck"]
fn missing_evidence_is_exit_3() {
    let script = Script::of(&sandbox(&["transaction-pays-twice"]), "remittances::transaction::replay", "");
    let correct = sandbox(&[]);
    Ran::of(script.command(&correct).env("RETRYSAFE_API_KEY", "wrong")).exits(3).says("CANNOT TELL");
    Ran::of(script.command(&correct).env_remove("RETRYSAFE_API_KEY")).exits(3).says("RETRYSAFE_API_KEY");
    let refusing = Sandbox::start(Options { browser_only_funding: true, ..Options::default() }).unwrap();
    Ran::of(&mut script.command(&refusing)).exits(3).says("did not succeed");
}

#[test]
#[ignore = "needs curl, jq and shellcheck"]
fn a_finding_that_cannot_be_checked_is_exit_3() {
    let workspace = Workspace::new();
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1/output/report.json");
    Ran::of(workspace.command("report").arg(stored)).exits(1);
    let script = Script { workspace, path: "reports/curl/remittances.sender.replay.sh".to_owned() };
    Ran::of(&mut script.command(&sandbox(&[]))).exits(3).says("cannot check the finding");
}
