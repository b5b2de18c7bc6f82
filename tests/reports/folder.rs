//! The output folder: whose files are replaced, and what CI finds there after a mistake or beside another run.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::path::Path;

use crate::stored::{failed, passed, report};
use crate::workspace::Workspace;

const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1/output");
const ONE_CASE: &str = "--exact remittances::quote::fresh --watch 100ms";

/// Every file under the folder, with its text.
fn files(folder: &Path) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    for entry in std::fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            found.extend(
                files(&entry.path()).into_iter().map(|(inner, text)| (format!("{name}/{inner}"), text)),
            );
        } else {
            found.insert(name, std::fs::read_to_string(entry.path()).unwrap());
        }
    }
    found
}

fn names(workspace: &Workspace) -> Vec<String> {
    files(&workspace.path("reports")).into_keys().collect()
}

/// With a passing `run.json`, and in `reports` all that version 0.1.0 wrote for a failing, signed run.
fn after_the_released_version() -> Workspace {
    let workspace = Workspace::with(&report([passed("order", "replay")]));
    for (name, text) in files(RELEASED.as_ref()) {
        workspace.write(&format!("reports/{name}"), text);
    }
    workspace
}

#[test]
fn the_released_versions_files_are_ours() {
    let workspace = after_the_released_version();
    assert_eq!(names(&workspace).len(), 7);
    workspace.run("report run.json").exits(0);
    assert_eq!(names(&workspace), ["junit.xml", "report.html", "report.json", "report.md"]);
    assert!(files(&workspace.path("reports")).values().all(|text| !text.contains("remittances")));
}

#[test]
fn every_file_of_every_verdict_is_known_again() {
    let inconclusive = crate::stored::unchecked("order", "lost", "inconclusive", "no answer");
    for case in [passed("order", "replay"), failed("order", "replay"), inconclusive] {
        let workspace = Workspace::with(&report([case]));
        workspace.run("report run.json --har");
        assert!(names(&workspace).len() >= 5);
        workspace.run("demo --no-such-flag").exits(2);
        assert_eq!(names(&workspace), [""; 0]);
    }
}

#[test]
fn a_users_file_in_the_way_stops_the_run_before_anything_is_sent_and_leaves_no_result_to_publish() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let run = format!(
        "run --base-url http://{} --suite idempotency-key --var path=/p --var body={{}} --har --timeout 1s",
        server.local_addr().unwrap()
    );
    for (name, text) in [
        ("report.md", "## Notes on retrysafe"),
        ("report.json", r#"{"format": 1, "run": {"by": "another tool"}}"#),
        ("junit.xml", "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"pytest\"/>"),
        ("report.html", "<!doctype html><title>Why we use retrysafe</title>"),
        ("report.har", r#"{"log":{"version":"1.2","creator":{"name":"Firefox","version":"1"}}}"#),
        ("report.md", ""),
    ] {
        let workspace = after_the_released_version();
        workspace.write(&format!("reports/{name}"), text);
        let read = |name: &str| std::fs::read_to_string(workspace.path(&format!("reports/{name}"))).ok();
        let stored = read("report.json");
        for command in [run.as_str(), "report run.json --har"] {
            workspace.run(command).exits(2).says(&format!("{name} is in the way")).says("--out");
            assert_eq!((read(name).as_deref(), &read("report.json")), (Some(text), &stored));
            assert!(name == "junit.xml" || read("junit.xml").is_none());
        }
    }
    assert_eq!(server.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_users_file_that_is_not_in_the_way_is_left_alone() {
    let workspace = Workspace::with(&report([failed("order", "replay")]));
    let copy = std::fs::read_to_string(format!("{RELEASED}/curl/remittances.sender.replay.sh")).unwrap();
    let users = [
        ("report.har", "{}"),
        ("certificate.json", r#"{"payloadType": "application/vnd.in-toto+json"}"#),
        ("certificate.html", "<!doctype html>"),
        ("curl/shop.order.replay.sh", "#!/bin/sh\n# Mine."),
        ("curl/my.edited.copy.sh", &copy),
    ];
    users.iter().for_each(|(name, text)| workspace.write(name, text));
    let ran = workspace.run("report run.json --out .").exits(1);
    assert!(!ran.out.contains("shop.order.replay.sh") && !ran.out.contains("report.har"), "{}", ran.out);
    workspace.run(&format!("demo {ONE_CASE} --out .")).exits(0);
    workspace.run("demo --out . --no-such-flag").exits(2);
    users.iter().for_each(|(name, text)| assert_eq!(workspace.read(name), *text));
}

#[test]
fn no_mistake_leaves_an_earlier_result() {
    for command in [
        "run --no-such-flag --out ci",
        "run --out=ci --profile quick",
        "run --out ci",
        "demo --out ci --baseline absent.toml",
        "demo --out ci --fault no-such-fault",
        "certify --out ci",
        "certify --out ci --no-such-flag -- client --out reports",
    ] {
        let workspace = after_the_released_version();
        workspace.run("report run.json --out ci").exits(0);
        workspace.run(command).exits(2);
        assert!(files(&workspace.path("ci")).is_empty(), "{command}");
        assert_eq!(names(&workspace).len(), 7, "{command} touched another folder");
    }
}

#[test]
fn a_mistake_of_a_command_that_reads_stored_runs_spares_the_stored_run() {
    for command in
        ["report reports/report.json --no-such-flag", "report absent.json", "recheck --no-such-flag"]
    {
        let workspace = after_the_released_version();
        workspace.run(command).exits(2);
        assert_eq!(names(&workspace), ["certificate.json", "report.json"], "{command}");
    }
}

#[test]
fn help_and_other_commands_remove_nothing() {
    let workspace = after_the_released_version();
    workspace.run("run --help").exits(0);
    workspace.run("list --no-such-flag").exits(2);
    assert_eq!(names(&workspace).len(), 7);
}

#[test]
fn a_baseline_in_the_folder_outlasts_runs_and_mistakes() {
    let workspace = Workspace::with(&report([failed("order", "replay")]));
    workspace.run("report run.json --write-baseline reports/known.toml").exits(1);
    workspace.run("run --baseline reports/known.toml --no-such-flag").exits(2);
    workspace.run("report run.json --baseline reports/known.toml").exits(0);
}

#[test]
fn a_folder_serves_one_run_at_a_time() {
    let workspace = Workspace::with(&report([passed("order", "replay")]));
    // It never answers, so the first run lasts until it is killed.
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", server.local_addr().unwrap());
    let run = format!("run --base-url {url} --suite idempotency-key --var path=/p --var body={{}} --quiet");
    let mut first = workspace.command(&run).spawn().unwrap();
    let _connection = server.accept().unwrap();
    let second = workspace.run("report run.json");
    first.kill().unwrap();
    first.wait().unwrap();
    second.exits(2).says("another retrysafe is writing to reports");
    assert_eq!(names(&workspace), [""; 0]);
    workspace.run("report run.json").exits(0);
}

#[cfg(unix)]
#[test]
fn a_link_is_the_users_even_if_it_leads_to_a_file_of_ours() {
    let workspace = Workspace::with(&report([passed("order", "replay")]));
    workspace.run("report run.json --out kept").exits(0);
    std::os::unix::fs::symlink("kept/junit.xml", workspace.path("junit.xml")).unwrap();
    workspace.run("report run.json --out .").exits(2).says("junit.xml is in the way");
    assert!(workspace.path("junit.xml").is_symlink());
}
