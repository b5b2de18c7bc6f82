//! The direction of imports between the library's modules, read from their sources.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// What each module may use. It may name only modules above it, so there is no cycle.
const MAY_USE: &[(&str, &[&str])] = &[
    ("model", &[]),
    ("shell", &[]),
    // These two stand for other people's servers. If they shared a misreading with the checker, both would agree.
    ("sandbox", &[]),
    ("demo_backend", &[]),
    ("process", &["shell"]),
    ("http_relay", &["model"]),
    ("ledger", &["model"]),
    ("secrets", &["model"]),
    ("suite", &["model"]),
    ("rules", &["model", "suite"]),
    ("judge", &["model", "suite"]),
    ("report", &["model", "suite"]),
    ("transport", &["model"]),
    ("draft", &["model", "secrets", "suite", "report", "transport"]),
    ("client", &["model", "shell", "ledger", "secrets", "suite", "transport"]),
    ("backend", &["model", "shell", "process", "http_relay", "secrets", "transport"]),
    ("evidence", &["model", "shell", "suite", "client", "backend"]),
    ("runner", &["model", "ledger", "suite", "rules", "judge", "transport", "client", "backend", "evidence"]),
    (
        "certify",
        &[
            "model",
            "sandbox",
            "process",
            "http_relay",
            "ledger",
            "suite",
            "judge",
            "report",
            "transport",
            "client",
            "runner",
        ],
    ),
];

/// They may use anything, and nothing may use them.
const ON_TOP: [&str; 3] = ["cli", "lib", "main"];

const PURE: [&str; 3] = ["model", "rules", "judge"];

fn src() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|entry| rust_files(&entry.unwrap().path())).collect();
    }
    let file = path.with_extension("rs");
    Vec::from_iter((file == path || !path.exists()).then_some(file))
}

/// Each file of the module, without its comments.
fn sources(module: &str) -> Vec<(PathBuf, String)> {
    let code_of = |file: PathBuf| {
        let text = fs::read_to_string(&file).unwrap();
        let lines: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        (file, lines.join("\n"))
    };
    rust_files(&src().join(module)).into_iter().map(code_of).collect()
}

/// The name after each `root::`, and the first name of each item in `root::{...}`.
fn names_under(root: &str, code: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    for (at, prefix) in code.match_indices(&format!("{root}::")) {
        let (mut depth, mut starts_item) = (0, true);
        for token in code[at + prefix.len()..].split_inclusive(['{', '}', ',']) {
            if starts_item {
                let name = token.trim_start().split(|c: char| !c.is_alphanumeric() && c != '_').next();
                names.extend(name.filter(|name| !name.is_empty()).map(str::to_owned));
            }
            let is_in_group = depth > 0 || token == "{";
            depth += i32::from(token.ends_with('{')) - i32::from(token.ends_with('}'));
            if !is_in_group || depth == 0 {
                break;
            }
            starts_item = depth == 1 && !token.ends_with('}');
        }
    }
    names
}

#[test]
fn grouped_imports_are_read() {
    let code = "use crate::a::{x, y};\nuse crate::{b, c::{z, w}, d::V};\nfn f() { crate::e::g(h, i) }";
    assert_eq!(Vec::from_iter(names_under("crate", code)), ["a", "b", "c", "d", "e"]);
}

#[test]
fn the_table_has_every_module_and_no_cycle() {
    let name_of = |path: PathBuf| path.file_stem().unwrap().to_str().unwrap().to_owned();
    let paths = fs::read_dir(src()).unwrap().map(|entry| entry.unwrap().path());
    let on_disk: BTreeSet<_> = paths.filter(|path| !rust_files(path).is_empty()).map(name_of).collect();
    let listed: BTreeSet<_> = MAY_USE.iter().map(|row| row.0).chain(ON_TOP).map(str::to_owned).collect();
    assert_eq!(on_disk, listed);
    for (place, (module, allowed)) in MAY_USE.iter().enumerate() {
        for other in *allowed {
            assert!(MAY_USE[..place].iter().any(|row| row.0 == *other), "{other} is not above {module}");
        }
    }
}

#[test]
fn each_module_uses_only_what_it_may() {
    let mut strays = Vec::new();
    for (module, allowed) in MAY_USE {
        for (file, code) in sources(module) {
            let used = names_under("crate", &code).into_iter();
            let stray = used.filter(|name| name != module && !allowed.contains(&name.as_str()));
            strays.extend(stray.map(|name| format!("{} uses {name}", file.display())));
        }
    }
    assert!(strays.is_empty(), "{strays:#?}");
}

#[test]
fn the_model_the_rules_and_the_judge_do_no_io() {
    let io =
        Regex::new(r"(tokio|reqwest|hyper|axum|rusqlite)::|(Instant|SystemTime|Timestamp)::now").unwrap();
    for (file, code) in PURE.into_iter().flat_map(sources) {
        assert_eq!(io.find(&code).map(|found| found.as_str()), None, "in {}", file.display());
        let from_std = names_under("std", &code);
        for name in ["fs", "net", "process", "thread"] {
            assert!(!from_std.contains(name), "{} uses std::{name}", file.display());
        }
    }
}
