//! The files that are read and written: bad input, stale output, and inputs in the output folder.

use serde_json::json;

use crate::stored::{failed, mixed, passed, report};
use crate::workspace::Workspace;

const CERTIFICATE: &str = include_str!("../fixtures/format-1/server-certificate.json");

#[test]
fn a_bad_report_is_refused_with_its_cause_and_nothing_is_lost() {
    let workspace = Workspace::with(&mixed());
    workspace.run("report run.json");
    let mut wrong_type = mixed();
    wrong_type["cases"][2]["duration_ms"] = "long".into();
    let mut wrong_shard = mixed();
    wrong_shard["run"]["shard"] = json!({ "index": 1, "of": 4_000_000_000_u32 });
    for (text, complaint) in [
        (String::new(), "empty or cut short"),
        (mixed().to_string()[..300].to_owned(), "empty or cut short"),
        ("<testsuites/>".to_owned(), "not a report.json"),
        (r#"{"payload":""}"#.to_owned(), "it has no \"format\""),
        (r#"{"format":99,"results":[]}"#.to_owned(), "it has format 99, and this retrysafe reads format"),
        (wrong_type.to_string(), "cases[2].duration_ms"),
        (wrong_shard.to_string(), "there is no shard"),
        ("[".repeat(100_000), "not a report.json"),
    ] {
        workspace.write("bad.json", text);
        workspace.run("report bad.json").exits(2).says("bad.json").says(complaint);
    }
    workspace.run("report absent.json").exits(2).says("absent.json");
    workspace.run("report reports").exits(2).says("it is a folder");
    assert!(workspace.path("reports/report.json").exists());
}

#[test]
fn numbers_that_point_nowhere_do_no_harm() {
    let mut run = mixed();
    run["cases"][1]["breaches"][0]["exchanges"] = json!([0, 99]);
    run["cases"][1]["history"]["bursts"] = json!([]);
    run["cases"][1]["history"]["exchanges"][1]["sent_us"] = u64::MAX.into();
    run["cases"][4]["breaches"] = json!([]);
    run["run"]["duration_ms"] = u64::MAX.into();
    Workspace::with(&run).run("report run.json --har --verbose").exits(1);
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    let workspace = Workspace::with(&mixed());
    workspace.write("saved.json", format!("\u{feff}{:#}\n", mixed()).replace('\n', "\r\n"));
    assert_eq!(workspace.run("report saved.json").out, workspace.run("report run.json").out);
}

#[test]
fn an_earlier_runs_files_go_and_the_users_stay() {
    let workspace = Workspace::with(&report([failed("order", "replay")]));
    workspace.run("report run.json");
    assert!(workspace.path("reports/curl/shop.order.replay.sh").exists());
    workspace.write("reports/certificate.json", CERTIFICATE);
    workspace.write("reports/curl/mine.sh", "#!/bin/sh\n# A script that a user keeps here.");
    workspace.write("run.json", report([passed("order", "replay")]));
    workspace.run("report run.json").exits(0);
    let left = ["curl/shop.order.replay.sh", "certificate.json", "curl/mine.sh"];
    assert_eq!(left.map(|name| workspace.path("reports").join(name).exists()), [false, false, true]);
}

#[test]
fn rendering_in_place_keeps_the_run_and_its_certificate() {
    let workspace = Workspace::with(&mixed());
    workspace.run("report run.json");
    workspace.write("reports/certificate.json", CERTIFICATE);
    let before = workspace.read("reports/report.json");
    workspace.run("report reports/../reports/report.json --har").exits(1);
    assert_eq!(workspace.read("reports/report.json"), before);
    assert!(workspace.path("reports/certificate.json").exists());
}

#[test]
fn an_input_that_would_be_overwritten_is_set_aside() {
    let workspace = Workspace::with(&mixed());
    workspace.write("reports/report.json", report([passed("a", "lost")]));
    workspace.run("report run.json --compare reports/report.json").says("report.1.json");
    workspace.run("report reports/report.json --only order").says("report.2.json");
    let cases = |name| workspace.json(name)["cases"].as_array().unwrap().len();
    assert_eq!(
        ["reports/report.1.json", "reports/report.2.json", "reports/report.json"].map(cases),
        [1, 6, 4]
    );
}

#[test]
fn a_folder_that_cannot_be_made_is_the_tools_failure() {
    Workspace::with(&mixed())
        .run("report run.json --out run.json/reports")
        .exits(4)
        .says("cannot write reports in");
}

#[test]
fn reports_have_the_permissions_of_any_new_file() {
    let workspace = Workspace::with(&mixed());
    workspace.run("report run.json");
    let permissions = |name| std::fs::metadata(workspace.path(name)).unwrap().permissions();
    assert_eq!(permissions("reports/junit.xml"), permissions("run.json"));
}
