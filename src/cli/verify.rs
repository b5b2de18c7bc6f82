//! `verify`: checks a certificate offline, and prints what it shows.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use indexmap::IndexMap;

use super::{Failure, print};
use crate::certify::certificate::{Audit, Envelope, PAYLOAD_TYPE, Statement, audit, keys};
use crate::model::{Exit, FORMAT, Verdict};

pub const EXIT_CODES: &str = "\
Exit codes:
  0 an unaltered, complete and conforming run   1 a bad signature, a breach or a false claim
  2 a file that cannot be read                  3 an incomplete run";

/// Several times a certificate of 10,000 cases. A file is read whole, so its size bounds the memory used.
const MAX_BYTES: u64 = 2 << 30;

#[derive(clap::Args)]
pub struct VerifyArgs {
    /// The certificate.json of a run with --sign
    #[arg(value_name = "CERTIFICATE")]
    certificate: PathBuf,
    /// The public key of whoever should have signed it
    #[arg(long, value_name = "FILE.pub")]
    key: PathBuf,
    /// The suite that must have been run [default: the built-in one that the certificate names]
    #[arg(long, value_name = "NAME|FILE")]
    suite: Option<String>,
}

pub fn verify(args: &VerifyArgs) -> Result<Exit, Failure> {
    let unreadable = |error: anyhow::Error| {
        Failure::usage(error.context(format!("cannot read the certificate {}", args.certificate.display())))
    };
    let key = keys::read_public(&args.key).map_err(Failure::usage)?;
    let statement = match read(&args.certificate).map_err(unreadable)?.open(&key) {
        Ok((payload_type, payload)) => parse(&payload_type, &payload).map_err(unreadable)?,
        Err(error) => {
            print(&format!("REJECTED: {error}\n"));
            return Ok(Exit::Breach);
        }
    };
    let audit = audit(&statement, args.suite.as_deref()).map_err(Failure::usage)?;
    let (word, meaning) = match audit.exit() {
        Exit::Passed => ("VERIFIED", "an unaltered, complete and conforming run"),
        Exit::Breach => ("REJECTED", "the signature is good, but the run does not conform"),
        _ => ("INCOMPLETE", "the signature is good, but the run does not show enough"),
    };
    let mut text = format!("{word}: {meaning}\n");
    for (label, value) in summary(&statement, &audit, keys::fingerprint(&key)) {
        // The signer wrote these, and must not be able to add lines of their own.
        text.extend((!value.is_empty()).then(|| format!("  {label:<13}{}\n", value.replace('\n', " "))));
    }
    print(&(text + "A signature shows who ran the test, not that they ran it honestly.\n"));
    Ok(audit.exit())
}

fn read(path: &Path) -> anyhow::Result<Envelope> {
    let (file, mut text) = (std::fs::File::open(path)?, String::new());
    ensure!(file.metadata()?.len() <= MAX_BYTES, "it is larger than the limit of {} GiB", MAX_BYTES >> 30);
    file.take(MAX_BYTES).read_to_string(&mut text)?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).context("it is not a DSSE envelope")
}

fn parse(payload_type: &str, payload: &[u8]) -> anyhow::Result<Statement> {
    ensure!(payload_type == PAYLOAD_TYPE, "its payload is of type {payload_type}, not {PAYLOAD_TYPE}");
    let statement: Statement =
        serde_json::from_slice(payload).context("its payload is not a retrysafe statement")?;
    let format = statement.report.format;
    ensure!(format == FORMAT, "its report has format {format}, and this retrysafe reads format {FORMAT}");
    Ok(statement)
}

fn summary(statement: &Statement, audit: &Audit, signer: String) -> Vec<(&'static str, String)> {
    let (report, run) = (&statement.report, &statement.report.run);
    let counts = [Verdict::Pass, Verdict::Fail, Verdict::Inconclusive, Verdict::Skipped]
        .map(|verdict| format!("{} {}", report.count(verdict), verdict.name()));
    let checked = match &run.client {
        Some(client) => format!("the client `{client}`, against {}", run.targets.join(", ")),
        None => format!("the server at {}", run.targets.join(", ")),
    };
    let (mut skipped, mut notes) = (IndexMap::<_, Vec<_>>::new(), IndexMap::new());
    for case in &report.cases {
        if case.judgement.verdict == Verdict::Skipped {
            skipped
                .entry(case.judgement.reason.as_deref().unwrap_or_default())
                .or_default()
                .push(&*case.name);
        }
        for note in &case.judgement.notes {
            notes.entry(&note.expected).or_insert_with(|| format!("{}: {}", note.clause, note.actual));
        }
    }
    let tuning = run.tuning.join(" ");
    let mut lines: Vec<_> = audit.faults.iter().map(|fault| ("fault", fault.clone())).collect();
    lines.extend(audit.gaps.iter().map(|gap| ("incomplete", gap.clone())));
    lines.extend([
        ("subject", statement.subject.clone()),
        ("checked", checked),
        ("signed by", signer),
        ("issued", statement.issued.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()),
        ("retrysafe", run.tool_version.clone()),
        ("suite", format!("{}: {}", run.suite, audit.reference)),
        ("digest", run.suite_digest.clone()),
        ("profile", format!("{}{}", run.profile.name(), if run.strict { ", strict" } else { "" })),
        (
            "settings",
            if tuning.is_empty() {
                "the defaults".to_owned()
            } else {
                format!("CHANGED, and perhaps weakened: {tuning}")
            },
        ),
        ("cases", counts.join(", ")),
        ("covered", statement.covered.join(", ")),
        ("not covered", statement.not_covered.join(", ")),
    ]);
    lines.extend(skipped.iter().map(|(why, cases)| ("skipped", format!("{}: {why}", cases.join(", ")))));
    lines.extend(notes.into_values().map(|note| ("note", note)));
    lines
}
