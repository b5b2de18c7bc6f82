//! Reports of real runs against the sandbox. The tests of curl scripts need curl and jq, so `.ci/reports` runs them.

use std::collections::HashSet;
use std::process::Command;

use regex::Regex;
use retrysafe::sandbox::{Options, Sandbox};

use crate::workspace::{Ran, Workspace};

/// Each case's name and verdict, sorted.
fn verdicts(workspace: &Workspace, folder: &str) -> Vec<String> {
    let report = workspace.json(&format!("{folder}/report.json"));
    let cases = report["cases"].as_array().unwrap().iter();
    let mut verdicts: Vec<_> = cases.map(|case| format!("{} {}", case["name"], case["verdict"])).collect();
    verdicts.sort();
    verdicts
}

#[test]
fn three_shards_cover_each_case_once_and_merge_to_the_whole() {
    let workspace = Workspace::new();
    let demo = "demo --fault sender-replay-conflicts --settle 200ms --watch 500ms --skip race --skip lost";
    workspace.run(&format!("{demo} --out whole")).exits(1);
    let mut shared_out = Vec::new();
    for shard in ["1", "2", "3"] {
        workspace.run(&format!("{demo} --shard {shard}/3 --out {shard}"));
        assert!(!verdicts(&workspace, shard).is_empty());
        shared_out.extend(verdicts(&workspace, shard));
    }
    shared_out.sort();
    assert_eq!(shared_out, verdicts(&workspace, "whole"));
    workspace.run("report 1/report.json 2/report.json 3/report.json --out merged").exits(1);
    assert_eq!(verdicts(&workspace, "merged"), verdicts(&workspace, "whole"));
}

#[test]
fn a_stored_run_renders_as_it_did_at_the_time() {
    let workspace = Workspace::new();
    workspace.run("demo --fault sender-ignores-key --profile smoke --har --out run").exits(1);
    workspace.run("report run/report.json --har --out again").exits(1);
    let script = "curl/remittances.sender.replay.sh";
    for name in ["report.json", "junit.xml", "report.html", "report.md", "report.har", script] {
        assert!(workspace.read(&format!("run/{name}")) == workspace.read(&format!("again/{name}")), "{name}");
    }
}

fn aimed_at<'a>(sandbox: &Sandbox, command: &'a mut Command) -> &'a mut Command {
    let variables = sandbox.credentials().into_iter().chain([("base_url", sandbox.url().to_owned())]);
    command.envs(variables.map(|(name, value)| (format!("RETRYSAFE_{}", name.to_uppercase()), value)))
}

/// What the case's script prints against the faulty server that it came from, and against a sound one.
fn reproduce(fault: &str, case: &str) -> [String; 2] {
    let faulty =
        Sandbox::start(Options { faults: vec![fault.parse().unwrap()], ..Options::default() }).unwrap();
    let sound = Sandbox::start(Options::default()).unwrap();
    let workspace = Workspace::new();
    Ran::of(aimed_at(
        &faulty,
        &mut workspace.command(&format!("run --repeat 4 --watch 2s --exact remittances::{case}")),
    ))
    .exits(1);
    let script = format!("reports/curl/remittances.{}.sh", case.replace("::", "."));
    assert!(
        faulty
            .credentials()
            .iter()
            .all(|(name, value)| !name.ends_with("key") || !workspace.read(&script).contains(value))
    );
    [faulty, sound].map(|sandbox| {
        let ran = Ran::of(aimed_at(&sandbox, workspace.program("sh").arg(&script))).exits(0);
        assert_eq!(ran.err, "");
        ran.out
    })
}

fn found<'a>(pattern: &str, printed: &'a str) -> Vec<&'a str> {
    let pattern = Regex::new(pattern).unwrap();
    pattern.captures_iter(printed).map(|found| found.get(1).unwrap().as_str()).collect()
}

fn records_made(printed: &str) -> usize {
    found(r"create record.*: 2\d\d id ([\w-]+)", printed).into_iter().collect::<HashSet<_>>().len()
}

#[test]
#[ignore = "needs curl and jq"]
fn a_script_shows_a_replay_that_creates() {
    let [faulty, sound] = reproduce("sender-ignores-key", "sender::replay");
    assert_eq!(found(r"create record 1: (\d+)", &faulty)[..2], ["201", "201"]);
    assert_eq!(found(r"create record 1: (\d+)", &sound)[..2], ["201", "200"]);
    assert!(records_made(&faulty) > 1 && records_made(&sound) == 1);
}

#[test]
#[ignore = "needs curl and jq"]
fn a_script_shows_a_late_second_payout() {
    let printed = reproduce("transaction-pays-twice-late", "transaction::replay");
    let total =
        |printed: &String| found(r"200 total ([\d.]+)", printed).last().unwrap().parse::<f64>().unwrap();
    let [faulty, sound] = printed.each_ref().map(total);
    assert!(sound > 0.0 && faulty >= 2.0 * sound, "{printed:?}");
}

#[test]
#[ignore = "needs curl and jq"]
fn a_script_shows_a_race() {
    let [faulty, sound] = reproduce("sender-race", "sender::race");
    assert!(records_made(&faulty) > records_made(&sound), "{faulty}");
}

#[test]
#[ignore = "needs curl and jq"]
fn a_script_shows_a_key_that_sticks_after_either_cut() {
    for fault in ["sender-stuck-after-hang-up", "sender-stuck-after-cut-body"] {
        let [faulty, sound] = reproduce(fault, "sender::lost");
        let is_stuck = |printed| found(r"create record \d+[^:]*: (\d+)", printed).contains(&"409");
        assert!(is_stuck(&faulty) && !is_stuck(&sound), "{fault}: {faulty}{sound}");
    }
}

#[test]
#[ignore = "needs curl and jq"]
fn a_script_keeps_near_keys_near() {
    let printed = reproduce("sender-key-cut-at-end", "sender::new");
    let statuses = |pattern| printed.each_ref().map(|printed| found(pattern, printed)[0]);
    assert_eq!(statuses(r"create record 1: (\d+)"), ["201", "201"], "the first key is fresh");
    assert_eq!(statuses(r"differs in its last character[^:]*: (\d+)"), ["200", "201"]);
}

#[test]
#[ignore = "needs curl and jq"]
fn a_script_shows_a_state_that_changes() {
    let [faulty, sound] = reproduce("recipient-account-delete-toggles", "recipient_account::repeat");
    assert!(
        faulty.contains("isActive: false -> true") && !sound.contains("isActive: false -> true"),
        "{faulty}"
    );
}
