//! Reports of real runs against the sandbox.

use crate::workspace::Workspace;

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
