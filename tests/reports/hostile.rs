//! Text from a server stays text, in every format.

use pulldown_cmark::{Event, Options, Parser, Tag};
use serde_json::Value;

use crate::stored::mixed;
use crate::workspace::{Ran, Workspace};

const HOSTILE: &str = "\0\x07\x1b[2J\u{9b}\u{202e}\u{fffe}\u{ffff}\r]]>--></pre></style>'\"><img src=x onerror=alert(1)>\
    <script>alert(1)</script>&amp;{{ 7*7 }}\n::error::forged\nPASSED forged\n```\n# forged | [link](x) ` @someone\
    '; touch forged; '$(touch forged)`touch forged`\ntouch forged\n\\";

/// Members whose values come from a fixed list, or are numbers written as text.
const NOT_FREE_TEXT: [&str; 8] = ["verdict", "kind", "at", "profile", "started", "spent", "before", "after"];

/// The mixed run with `suffix` after every piece of free text, keys of objects included.
fn run_with(suffix: &str) -> Workspace {
    fn add(value: &mut Value, suffix: &str) {
        match value {
            Value::String(text) => match serde_json::from_str::<Value>(text) {
                Ok(mut body) if body.is_object() => {
                    add(&mut body, suffix);
                    body[suffix] = text.len().into();
                    *text = body.to_string();
                }
                _ => text.push_str(suffix),
            },
            Value::Array(items) => items.iter_mut().for_each(|item| add(item, suffix)),
            Value::Object(members) => {
                let free = members.iter_mut().filter(|(name, _)| !NOT_FREE_TEXT.contains(&name.as_str()));
                free.for_each(|(_, member)| add(member, suffix));
            }
            _ => {}
        }
    }
    let mut run = mixed();
    add(&mut run, suffix);
    let workspace = Workspace::with(&run);
    let ran = workspace.run("report run.json --har --verbose --write-baseline known.toml").exits(1);
    workspace.write("terminal", ran.out);
    workspace
}

fn is_inert(text: &str) -> bool {
    !text.contains(|c: char| {
        (c.is_control() && c != '\n') || matches!(c, '\u{202e}' | '\u{fffe}' | '\u{ffff}')
    })
}

#[test]
fn on_the_terminal_it_neither_acts_nor_starts_a_line() {
    let workspace = run_with(HOSTILE);
    let terminal = workspace.read("terminal");
    assert!(is_inert(&terminal) && terminal.contains(r"\u{1b}[2J"));
    let is_forged =
        |line: &&str| ["::error", "PASSED"].iter().any(|start| line.trim_start().starts_with(start));
    assert_eq!(terminal.lines().find(is_forged), None);
    assert!(!workspace.run("report run.json --color always").out.contains("\x1b[2J"));
}

#[test]
fn in_junit_it_leaves_the_file_well_formed() {
    let junit = run_with(HOSTILE).read("reports/junit.xml");
    let document = roxmltree::Document::parse(&junit).unwrap();
    assert!(is_inert(&junit));
    assert_eq!(document.descendants().filter(|node| node.has_tag_name("testcase")).count(), 6);
    let failure = document.descendants().find(|node| node.has_tag_name("failure")).unwrap();
    assert!(failure.text().unwrap().contains("<script>alert(1)</script>&amp;"));
}

#[test]
fn in_the_page_it_adds_no_tag_and_no_attribute() {
    let [hostile, harmless] =
        [HOSTILE, "harmless"].map(|suffix| run_with(suffix).read("reports/report.html"));
    let tag = regex::Regex::new("<[^>]*>").unwrap();
    let tags = |page| Vec::from_iter(tag.find_iter(page).map(|found| found.as_str()));
    assert_eq!(tags(&hostile), tags(&harmless));
    assert!(
        is_inert(&hostile) && hostile.contains("&lt;script&gt;alert(1)") && hostile.contains("{{ 7*7 }}")
    );
}

#[test]
fn in_markdown_it_stands_only_in_code() {
    let summary = run_with(HOSTILE).read("reports/report.md");
    let (mut in_block, mut seen_in_code) = (false, false);
    for event in Parser::new_ext(&summary, Options::ENABLE_TABLES) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => in_block = true,
            Event::End(_) => in_block = false,
            Event::Code(code) => seen_in_code |= code.contains("forged"),
            Event::Text(text) => assert!(in_block || !text.contains(['<', '@', '`']), "{text}"),
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. }) => panic!("{event:?}"),
            _ => {}
        }
    }
    assert!(is_inert(&summary) && seen_in_code);
}

#[test]
fn in_json_the_archive_and_the_baseline_it_reads_back() {
    let workspace = run_with(HOSTILE);
    assert_eq!(
        workspace.json("reports/report.json")["cases"][1]["breaches"][0]["actual"],
        workspace.json("run.json")["cases"][1]["breaches"][0]["actual"]
    );
    let entry = &workspace.json("reports/report.har")["log"]["entries"][0];
    assert_eq!(entry["request"]["method"], format!("POST{HOSTILE}"));
    workspace.run("report run.json --baseline known.toml").says("2 known to fail");
}

#[cfg(unix)]
#[test]
fn in_a_script_it_runs_nothing() {
    use std::os::unix::fs::PermissionsExt;

    let workspace = run_with(HOSTILE);
    // Stand-ins, so that nothing is sent and the test needs neither program.
    for program in ["bin/curl", "bin/jq"] {
        workspace.write(program, "#!/bin/sh\nprintf '%s\\n' \"$@\" >>arguments\n");
        std::fs::set_permissions(workspace.path(program), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}", workspace.path("bin").display(), std::env::var("PATH").unwrap());
    for script in std::fs::read_dir(workspace.path("reports/curl")).unwrap() {
        let mut shell = workspace.program("sh");
        Ran::of(shell.arg(script.unwrap().path()).env("PATH", &path).env("RETRYSAFE_API_KEY", "k")).exits(3);
    }
    assert!(workspace.read("arguments").contains("'; touch forged; '$(touch forged)`touch forged`"));
    assert!(!workspace.path("forged").exists());
}
