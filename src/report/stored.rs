//! `report.json`: written as a stream, and read back with errors that say what is wrong with the file.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;

use anyhow::{Context, bail, ensure};
use serde::Deserialize;

use crate::model::{FORMAT, Report, Shard};

/// About ten times a report of 10,000 cases. It bounds the memory used.
const MAX_BYTES: u64 = 2 << 30;

/// More runners than any CI matrix allows. It bounds the list of missing shards.
const MAX_SHARDS: u32 = 10_000;

/// Nobody reads a longer report by eye, and indentation would add half to its size.
const MAX_INDENTED_CASES: usize = 1_000;

pub fn write(report: &Report, out: &mut dyn Write) -> io::Result<()> {
    // serde_json writes a token at a time, which is slow through a trait object.
    let mut out = io::BufWriter::new(out);
    if report.cases.len() <= MAX_INDENTED_CASES {
        serde_json::to_writer_pretty(&mut out, report)?;
    } else {
        serde_json::to_writer(&mut out, report)?;
    }
    writeln!(out)?;
    out.flush()
}

pub fn read(path: &Path) -> anyhow::Result<Report> {
    let read = || {
        let file = std::fs::metadata(path)?;
        ensure!(!file.is_dir(), "it is a folder; name the report.json in it");
        ensure!(file.len() <= MAX_BYTES, "it is larger than the limit of {} GiB", MAX_BYTES >> 30);
        // A pipe can be read only once.
        let streamed = if file.is_file() { read_streaming(path) } else { None };
        let report = streamed.map_or_else(|| read_whole(path), Ok)?;
        for Shard { index, of } in report.run.shard.iter().chain(&report.run.missing_shards) {
            let is_possible = (1..=*of).contains(index) && *of <= MAX_SHARDS;
            ensure!(is_possible, "there is no shard {index}/{of} (the limit is {MAX_SHARDS} shards)");
        }
        Ok(report)
    };
    read().with_context(|| format!("cannot read the report {}", path.display()))
}

/// A sound file of the present format, without holding its text in memory.
fn read_streaming(path: &Path) -> Option<Report> {
    let report: Report = serde_json::from_reader(BufReader::new(File::open(path).ok()?)).ok()?;
    (report.format == FORMAT).then_some(report)
}

/// A report of this format or an earlier one, such as a certificate holds.
pub fn from_json(mut json: serde_json::Value) -> anyhow::Result<Report> {
    if json["format"] == 1 {
        super::upgrade::from_format_1(&mut json)?;
    }
    Ok(serde_path_to_error::deserialize(json)?)
}

/// The slow way, which upgrades an earlier format and names the first thing that is wrong with a file.
fn read_whole(path: &Path) -> anyhow::Result<Report> {
    #[derive(Deserialize)]
    #[serde(expecting = "a JSON object")]
    struct Version {
        format: Option<u64>,
    }
    let text = io::read_to_string(File::open(path)?.take(MAX_BYTES))?;
    let text = text.trim_start_matches('\u{feff}');
    match serde_json::from_str::<Version>(text) {
        Err(error) if error.is_eof() => bail!("it is empty or cut short ({error})"),
        Err(error) => bail!("it is not a report.json ({error})"),
        Ok(Version { format: None }) => bail!("it is not a report.json (it has no \"format\")"),
        Ok(Version { format: Some(1) }) => from_json(serde_json::from_str(text)?),
        Ok(Version { format: Some(format) }) if format != u64::from(FORMAT) => bail!(
            "it has format {format}, and this retrysafe reads format {FORMAT}; use the version that wrote it"
        ),
        Ok(_) => Ok(serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text))?),
    }
}

/// The JSON Schema that is published in `docs/schemas`.
pub fn schema() -> serde_json::Value {
    let mut schema = schemars::schema_for!(Report).to_value();
    schema["title"] = "retrysafe's report.json".into();
    schema["properties"]["format"] = serde_json::json!({ "const": FORMAT });
    schema
}
