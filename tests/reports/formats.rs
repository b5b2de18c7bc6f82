//! What each format says of a stored run.

use std::process::Stdio;

use serde_json::json;

use crate::stored::{self, failed, mixed, passed, report, unchecked};
use crate::workspace::{Ran, Workspace};

#[test]
fn the_terminal_explains_failures_and_then_sums_up() {
    let ran = Workspace::with(&mixed()).run("report run.json").exits(1);
    insta::assert_snapshot!(ran.out.replace('\\', "/"));
}

#[test]
fn junit_maps_each_verdict_to_its_element() {
    let workspace = Workspace::with(&mixed());
    workspace.run("report run.json").exits(1);
    let scripts = regex::Regex::new("(?s)#!/bin/sh.*?</failure>").unwrap();
    insta::assert_snapshot!(scripts.replace_all(&workspace.read("reports/junit.xml"), "[script]</failure>"));
}

#[test]
fn the_summary_is_appended_to_the_steps_own() {
    let workspace = Workspace::with(&mixed());
    workspace.write("step.md", "an earlier step");
    Ran::of(workspace.command("report run.json").env("GITHUB_STEP_SUMMARY", "step.md")).exits(1);
    let summary = workspace.read("reports/report.md");
    assert_eq!(workspace.read("step.md"), format!("an earlier step\n{summary}"));
    insta::assert_snapshot!(summary);
}

#[test]
fn a_step_summary_that_cannot_be_written_does_not_fail_the_gate() {
    let workspace = Workspace::with(&report([passed("order", "replay")]));
    let mut command = workspace.command("report run.json");
    Ran::of(command.env("GITHUB_STEP_SUMMARY", "absent/step.md")).exits(0).says("Cannot append");
}

#[test]
fn many_failures_with_one_cause_are_explained_once_and_all_named() {
    let workspace = Workspace::with(&report((0..20).map(|place| failed(&format!("r{place}"), "replay"))));
    let ran = workspace.run("report run.json").exits(1).says("20 cases  the key is not looked up");
    assert_eq!(ran.out.matches("  expected  ").count(), 1);
    assert!((0..20).all(|place| ran.out.contains(&format!("shop::r{place}::replay"))));
    assert_eq!(workspace.run("report run.json --verbose").out.matches("  expected  ").count(), 20);
}

#[test]
fn an_outage_is_said_once() {
    let why = "cannot connect to the server";
    let mut run = report((0..50).map(|place| unchecked(&format!("r{place}"), "replay", "inconclusive", why)));
    run["run"]["halted"] = why.into();
    let ran = Workspace::with(&run).run("report run.json").exits(3).says("INCONCLUSIVE 50 cases");
    assert_eq!(ran.out.matches(why).count(), 1);
    assert!(ran.out.lines().count() < 20, "{}", ran.out);
}

#[test]
fn a_pass_that_upholds_nothing_covers_nothing() {
    let mut run = report([passed("order", "replay"), passed("order", "lost")]);
    run["cases"][1]["upheld"] = json!([]);
    run["run"]["filters"] = json!(["replay", "lost"]);
    let ran = Workspace::with(&run)
        .run("report run.json")
        .exits(0)
        .says("1 clause checked, 1 not judged, 2 not selected");
    ran.says("gave no evidence either way").says("left out by the filter");
}

#[test]
fn a_clients_two_requests_stand_side_by_side_and_get_no_script() {
    let mut case = failed("order", "replay");
    let exchanges = &mut case["history"]["exchanges"];
    for (place, key) in ["first-key", "second-key"].into_iter().enumerate() {
        exchanges[place]["purpose"] = json!({ "kind": "client", "label": "create an order" });
        exchanges[place]["request"]["body"] = json!({ "amount": 5, "externalId": key }).to_string().into();
    }
    let workspace = Workspace::with(&report([case]));
    let ran = workspace.run("report run.json").exits(1);
    let row =
        regex::Regex::new(r#"≠ \$\.externalId +"first-key" +"second-key"\n(.*\n)*.*= \$\.amount +5 +5"#);
    assert!(row.unwrap().is_match(&ran.out), "{}", ran.out);
    assert!(!workspace.path("reports/curl").exists());
}

#[test]
fn colour_is_for_terminals_or_on_request() {
    let workspace = Workspace::with(&mixed());
    let has_colour = |arguments, variables: &[&str]| {
        Ran::of(workspace.command(arguments).envs(variables.iter().map(|name| (name, "1"))))
            .out
            .contains('\x1b')
    };
    assert!(!has_colour("report run.json", &["CI"]));
    assert!(has_colour("report run.json --color always", &[]));
    assert!(has_colour("report run.json", &["CLICOLOR_FORCE"]));
    assert!(!has_colour("report run.json", &["CLICOLOR_FORCE", "NO_COLOR"]));
    assert!(!workspace.read("reports/junit.xml").contains('\x1b'));
}

#[test]
fn a_quiet_pass_is_two_lines() {
    let ran = Workspace::with(&report([passed("order", "replay")])).run("report run.json --quiet").exits(0);
    assert_eq!(ran.out.lines().count(), 2, "{}", ran.out);
}

#[test]
fn a_closed_pipe_changes_neither_the_exit_code_nor_the_reports() {
    let workspace = Workspace::with(&mixed());
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ran = Ran::of(workspace.command("report run.json").stdout(writer).stderr(Stdio::piped())).exits(1);
    assert_eq!(ran.err, "");
    assert_eq!(workspace.json("reports/report.json")["cases"].as_array().unwrap().len(), 6);
}

#[test]
fn the_archive_has_every_exchange_and_is_written_only_on_request() {
    let workspace = Workspace::with(&mixed());
    workspace.run("report run.json --har");
    let log = &workspace.json("reports/report.har")["log"];
    let statuses = log["entries"].as_array().unwrap().iter().map(|entry| entry["response"]["status"].clone());
    assert_eq!(Vec::from_iter(statuses), [201, 200, 201, 201, 200, 0, 200, 201, 201]);
    assert_eq!(log["entries"][1]["startedDateTime"], "2026-06-01T10:00:00.005Z");
    assert_eq!(log["entries"][1]["pageref"], log["pages"][0]["id"]);
    workspace.run("report run.json");
    assert!(!workspace.path("reports/report.har").exists());
}

#[test]
fn long_bodies_are_cut_in_every_format() {
    let mut case = failed("order", "replay");
    case["history"]["exchanges"][1]["outcome"]["body"] = "long ".repeat(400_000).into();
    let workspace = Workspace::with(&report([case]));
    workspace.run("report run.json --har").exits(1);
    for name in ["report.json", "junit.xml", "report.html", "report.md", "report.har"] {
        assert!(workspace.read(&format!("reports/{name}")).len() < 50_000, "{name}");
    }
    assert!(workspace.read("reports/report.json").contains("bytes cut]"));
}

#[test]
fn thousands_of_failures_keep_junit_and_the_summary_small() {
    let cases = (0..2_000).map(|place| stored::failed(&format!("r{place}"), "replay"));
    let workspace = Workspace::with(&report(cases));
    workspace.run("report run.json").exits(1);
    let junit = workspace.read("reports/junit.xml");
    assert_eq!(junit.matches("<failure ").count(), 2_000);
    assert!(junit.len() < 6 << 20 && workspace.read("reports/report.md").len() < 65_536);
}

#[test]
fn the_published_schema_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/schemas/report.schema.json");
    let schema = format!("{:#}\n", retrysafe::report::stored::schema());
    if std::env::var_os("UPDATE_SCHEMAS").is_some() {
        std::fs::write(path, &schema).unwrap();
    }
    let published = std::fs::read_to_string(path).unwrap().replace("\r\n", "\n");
    assert!(published == schema, "run this test again with UPDATE_SCHEMAS=1");
}
