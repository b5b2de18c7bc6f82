//! Known failures: what the gate accepts, and what it still shows.

use crate::stored::{failed, passed, report};
use crate::workspace::Workspace;

const REPLAY: &str = "[\"shop::order::replay\"]\nreason = \"fix is in review\"\n";

fn one_failure() -> Workspace {
    Workspace::with(&report([failed("order", "replay"), passed("order", "lost")]))
}

#[test]
fn a_known_failure_passes_the_gate_and_stays_visible() {
    let workspace = one_failure();
    workspace.write("known.toml", format!("{REPLAY}expires = 9999-01-01"));
    let ran = workspace.run("report run.json --baseline known.toml").exits(0);
    ran.says("KNOWN shop::order::replay").says("fix is in review (until 9999-01-01)");
    let case = &workspace.json("reports/report.json")["cases"][0];
    assert_eq!([&case["verdict"], &case["baseline"]["reason"]], ["fail", "fix is in review"]);
    let junit = workspace.read("reports/junit.xml");
    assert!(junit.contains("<skipped type=\"known-failure\"") && !junit.contains("<failure"));
    workspace.run("report reports/report.json --out again").exits(0).says("KNOWN");
}

#[test]
fn a_new_failure_fails_the_gate() {
    let workspace = Workspace::with(&report([failed("order", "replay"), failed("order", "lost")]));
    workspace.write("known.toml", REPLAY);
    workspace.run("report run.json --baseline known.toml").exits(1).says("FAIL shop::order::lost");
}

#[test]
fn an_expired_entry_fails_the_gate() {
    let workspace = one_failure();
    workspace.write("known.toml", format!("{REPLAY}expires = 2020-01-31"));
    workspace.run("report run.json --baseline known.toml").exits(1).says("expired after 2020-01-31");
    workspace.run("report reports/report.json --out again").exits(1);
}

#[test]
fn entries_that_pass_or_name_no_case_are_reported() {
    let workspace = Workspace::with(&report([passed("order", "replay")]));
    workspace.write("known.toml", format!("{REPLAY}[\"shop::order::raplay\"]\nreason = \"a slip\""));
    let ran = workspace.run("report run.json --baseline known.toml").exits(0);
    ran.says("now passing, so you can remove the entry: shop::order::replay").says("shop::order::raplay");
}

#[test]
fn a_written_baseline_accepts_the_run_that_it_came_from() {
    let workspace = one_failure();
    workspace.run("report run.json --write-baseline ci/known.toml").exits(1);
    workspace.run("report run.json --baseline ci/known.toml").exits(0).says("the key is not looked up");
}

#[test]
fn an_update_keeps_what_people_wrote_and_what_the_run_did_not_check() {
    let workspace = Workspace::with(&report([
        failed("order", "replay"),
        passed("order", "lost"),
        failed("refund", "lost"),
    ]));
    let kept =
        format!("# Ask the payments team.\n{REPLAY}\n[\"shop::payer::replay\"]\nreason = \"not run here\"\n");
    workspace.write("known.toml", format!("{kept}\n[\"shop::order::lost\"]\nreason = \"since fixed\"\n"));
    workspace.run("report run.json --write-baseline known.toml");
    let updated = workspace.read("known.toml");
    let kept = [
        "# Ask the payments team.\n[[\"shop::order::replay\"]]\nreason = \"fix is in review\"",
        "not run here",
    ];
    assert!(
        kept.iter().all(|text| updated.contains(text)) && updated.contains("shop::refund::lost"),
        "{updated}"
    );
    assert!(!updated.contains("since fixed"), "{updated}");
    workspace.run("report run.json --write-baseline known.toml");
    assert_eq!(workspace.read("known.toml"), updated);
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let workspace = one_failure();
    let text = format!("\u{feff}{REPLAY}expires = \" 9999-01-01\"  \n").replace('\n', "\r\n");
    workspace.write("known.toml", text);
    workspace.run("report run.json --baseline known.toml --write-baseline known.toml").exits(0);
    workspace.run("report run.json --baseline known.toml").exits(0).says("until 9999-01-01");
}

#[test]
fn a_mistake_is_named_and_the_file_is_left_alone() {
    let workspace = one_failure();
    workspace.run("report run.json --baseline absent.toml").exits(2).says("absent.toml");
    for (text, complaint) in [
        ("[\"shop::order::replay\"]", "missing field `reason`"),
        ("[\"shop::order::replay\"]\nreason = \" \"", "empty reason"),
        ("[\"a\"]\nreason = \"r\"\nexpiry = 2030-01-01", "known.toml:3"),
        ("[[\"a\"]]\nreason = \"r\"\nkind = \"refuse\"", "did you mean `refused`"),
        ("[\"a\"]\nreason = \"r\"\nexpires = \"next week\"", "not YYYY-MM-DD"),
    ] {
        workspace.write("known.toml", text);
        workspace.run("report run.json --baseline known.toml").exits(2).says(complaint);
        workspace.run("report run.json --write-baseline known.toml").exits(2);
        assert_eq!(workspace.read("known.toml"), text);
    }
}
