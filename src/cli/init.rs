//! `init`: writes a settings file, a built-in suite or a draft, and says what to do next.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};

use super::rerun::Rerun;
use super::settings::FILE_NAME;
use super::target::env_name;
use super::{Failure, print};
use crate::draft::{Draft, from_curl, from_openapi};
use crate::model::Exit;
use crate::report::{count, line, printable, some_of, write_atomically};
use crate::suite::BUILT_IN;
use crate::suite::document::read_up_to;
use crate::transport::is_loopback;

const SETTINGS: &str = include_str!("settings_template.toml");

/// Above the largest public descriptions.
const MAX_INPUT: u64 = 64 << 20;

/// The file names them all.
const MOST_LEFT_OUT: usize = 10;

pub const EXAMPLES: &str = "\
Examples:
  retrysafe init                          write retrysafe.toml, with named targets
  retrysafe init --openapi openapi.yaml   draft suite.toml from a description
  retrysafe init --suite once             write a built-in suite, to read or to edit
  retrysafe init --curl -                 draft it from a command: paste one, then press Ctrl-D";

#[derive(clap::Args)]
pub struct InitArgs {
    /// Draft a suite from an OpenAPI 3 description, in JSON or YAML; - is standard input
    #[arg(long, value_name = "FILE", group = "source")]
    openapi: Option<PathBuf>,
    /// Draft a suite from a curl command, leaving its secrets out; also @FILE, or - for standard input
    #[arg(long, value_name = "COMMAND", group = "source", num_args = 0..=1, default_missing_value = "-")]
    curl: Option<String>,
    /// Write a built-in suite
    #[arg(long, value_name = "NAME", conflicts_with_all = ["source", "key"], value_parser = BUILT_IN.map(|(name, _)| name))]
    suite: Option<String>,
    /// The header, field or query parameter that carries the idempotency key, if the draft does not find it
    #[arg(long, value_name = "NAME", requires = "source", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    key: Option<String>,
    /// Where to write; - is standard output [default: retrysafe.toml, or suite.toml for a suite]
    #[arg(short, long, value_name = "FILE", visible_alias = "out")]
    output: Option<PathBuf>,
    /// Replace the file if it exists
    #[arg(long)]
    force: bool,
}

pub fn init(args: &InitArgs) -> Result<Exit, Failure> {
    let draft = draft(args).map_err(Failure::usage)?;
    let built_in =
        BUILT_IN.iter().find(|(name, _)| args.suite.as_deref() == Some(name)).map(|(_, text)| *text);
    let (text, usual_name) = match draft.as_ref().map(|draft| draft.text.as_str()).or(built_in) {
        Some(suite) => (suite, "suite.toml"),
        None => (SETTINGS, FILE_NAME),
    };
    let path = args.output.as_deref().unwrap_or(Path::new(usual_name));
    if path == "-" {
        print(text);
        if let Some(draft) = &draft {
            let steps = draft_steps(draft, Path::new(usual_name));
            let _ = write!(anstream::stderr(), "Save this as {usual_name}: {}", printable(&steps));
        }
        return Ok(Exit::Passed);
    }
    let path = &if path.is_dir() { path.join(usual_name) } else { path.to_owned() };
    if path.symlink_metadata().is_ok() && !args.force {
        let error = anyhow!("{} exists; give --force to replace it, or another --output", path.display());
        return Err(Failure::usage(error));
    }
    // If the folder cannot be made, writing into it says why.
    let _ = path.parent().map(std::fs::create_dir_all);
    write_atomically(path, |file| file.write_all(text.as_bytes())).map_err(Failure::tool)?;
    let steps = match &draft {
        Some(draft) => draft_steps(draft, path),
        None if built_in.is_some() => {
            let [list, run] = ["list", "run"].map(|command| with_suite(command, path).0);
            format!("edit it, see what a run would send, and run it:\n  {list}\n  {run} --base-url URL\n")
        }
        None => settings_steps(path),
    };
    print(&format!("Wrote {}: {steps}", path.display()));
    Ok(Exit::Passed)
}

fn draft(args: &InitArgs) -> anyhow::Result<Option<Draft>> {
    let key = args.key.as_deref();
    if let Some(path) = &args.openapi {
        let draft = read(path).and_then(|text| from_openapi(&text, key));
        return draft.map(Some).with_context(|| format!("cannot draft from {}", path.display()));
    }
    let Some(command) = args.curl.as_deref().map(str::trim) else { return Ok(None) };
    let is_file = command == "-" || Path::new(command).is_file();
    match command.strip_prefix('@').or(is_file.then_some(command)) {
        Some(file) => from_curl(&read(Path::new(file)).with_context(|| format!("cannot read {file}"))?, key),
        None => from_curl(command, key),
    }
    .map(Some)
}

fn read(path: &Path) -> anyhow::Result<String> {
    if path == "-" {
        read_up_to(std::io::stdin(), MAX_INPUT)
    } else {
        read_up_to(std::fs::File::open(path)?, MAX_INPUT)
    }
}

fn settings_steps(path: &Path) -> String {
    let settings = (path != FILE_NAME).then(|| path.display());
    let [doctor, run] = ["doctor", "run"]
        .map(|name| Rerun::of(name).flag("settings", &settings).flag("target", ["staging"]).0);
    format!(
        "fill in its `staging` target, and export the secrets that it names. Then:\n  {doctor}\n  {run}\n"
    )
}

fn with_suite(command: &str, path: &Path) -> Rerun {
    let is_built_in = BUILT_IN.iter().any(|(name, _)| path == *name);
    let suite = if is_built_in { Path::new(".").join(path) } else { path.to_owned() };
    Rerun::of(command).flag("suite", [suite.display()])
}

fn draft_steps(draft: &Draft, path: &Path) -> String {
    let mut steps =
        format!("{}, and {} to confirm.\n", count(draft.resources, "resource"), count(draft.doubts, "point"));
    if !draft.left_out.is_empty() {
        steps += "\nLeft out:\n";
    }
    for left_out in some_of(&draft.left_out, MOST_LEFT_OUT) {
        steps += &format!("  {}\n", line(&left_out, 200));
    }
    if !draft.needs.is_empty() {
        steps += "\nGive these a value:\n";
    }
    for (name, about) in &draft.needs {
        steps += &format!("  export {}=...  # {}\n", env_name(name), line(about, 80));
    }
    let server =
        draft.server.as_ref().map_or("http://localhost:8080", |url| url.as_str().trim_end_matches('/'));
    let (list, run) = (with_suite("list", path).0, with_suite("run", path).flag("base-url", [server]).0);
    steps += &format!("\nThen see what a run would send, and run it:\n  {list}\n  {run}\n");
    // Allowing a host is the user's decision: the input may well name production.
    match &draft.server {
        None => steps + "\nThe input names no server, so put yours after --base-url.\n",
        Some(url) if is_loopback(url) => steps,
        Some(url) => {
            let allow = shlex::try_quote(url.host_str().unwrap_or_default()).unwrap_or_default();
            steps
                + &format!("\nA run makes real records. If that is a test server, add --allow-host {allow}\n")
        }
    }
}
