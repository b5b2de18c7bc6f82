//! `verify`: checks a certificate offline, and prints what it shows.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};

use super::keygen::{parse_digest, parse_label};
use super::{Failure, print};
use crate::certify::certificate::{Envelope, Requirements, Statement, Summary, audit, keys};
use crate::model::Exit;
use crate::report::OwnFile;

pub const EXIT_CODES: &str = "\
Exit codes:
  0  the run is unaltered and complete, and it passed
  1  the signature is not valid, a case failed, or a claim does not match the evidence
  2  a file cannot be read
  3  the run is incomplete, checks less than the defaults, or is not the one that you asked for";

/// Several times a certificate of 10,000 cases. A file is read whole, so its size bounds the memory used.
const MAX_BYTES: u64 = 2 << 30;

#[derive(clap::Args)]
pub struct VerifyArgs {
    /// The certificate.json of a run with --sign
    #[arg(value_name = "CERTIFICATE")]
    certificate: PathBuf,
    /// The signer's public key
    #[arg(long, value_name = "FILE.pub")]
    key: PathBuf,
    /// The run must be at least as strict as this suite; a file must be exactly the one that was run
    /// [default: the built-in one that the run's suite is or extends]
    #[arg(long, value_name = "NAME|FILE")]
    suite: Option<String>,
    /// A variable of that suite that changes what it accepts, such as replayed=409
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_var)]
    var: Vec<(String, String)>,
    /// The commit or the digest that the certificate must name
    #[arg(long, visible_alias = "commit", value_name = "DIGEST", value_parser = parse_digest)]
    artifact: Option<String>,
    /// The text that you gave the signer, and that the certificate must contain
    #[arg(long, value_name = "TEXT", value_parser = parse_label)]
    challenge: Option<String>,
    /// The maximum age of the run, such as 90d
    #[arg(long, value_name = "AGE", value_parser = parse_age)]
    max_age: Option<SignedDuration>,
    /// The client must have been certified with --resumes
    #[arg(long)]
    resumes: bool,
    /// Also write the result as an HTML page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn verify(args: &VerifyArgs) -> Result<Exit, Failure> {
    let unreadable = |error: anyhow::Error| {
        Failure::usage(error.context(format!("cannot read the certificate {}", args.certificate.display())))
    };
    // An earlier page must not outlive a certificate that is now refused.
    if let Some(path) = &args.html {
        OwnFile::Page.remove(path).map_err(Failure::tool)?;
    }
    let key = keys::read_public(&args.key).map_err(Failure::usage)?;
    let statement = match read(&args.certificate).map_err(unreadable)?.open(&key) {
        Ok((payload_type, payload)) => Statement::parse(&payload_type, &payload).map_err(unreadable)?,
        Err(error) => {
            print(&format!("REJECTED: {error}\n"));
            return Ok(Exit::Breach);
        }
    };
    let requirements = Requirements {
        suite: args.suite.as_ref().map(|name| name.trim().to_owned()),
        vars: args.var.iter().cloned().collect(),
        artifact: args.artifact.clone(),
        challenge: args.challenge.clone(),
        max_age: args.max_age,
        resumes: args.resumes,
    };
    let audit = audit(&statement, &requirements, Timestamp::now()).map_err(Failure::usage)?;
    let summary = Summary::new(&statement, &audit, keys::fingerprint(&key));
    print(&summary.text());
    if let Some(path) = &args.html {
        OwnFile::Page.write(path, |out| summary.write_page(out)).map_err(Failure::usage)?;
    }
    Ok(audit.exit())
}

fn read(path: &Path) -> anyhow::Result<Envelope> {
    let (file, mut text) = (std::fs::File::open(path)?, String::new());
    ensure!(file.metadata()?.len() <= MAX_BYTES, "it is larger than the limit of {} GiB", MAX_BYTES >> 30);
    file.take(MAX_BYTES).read_to_string(&mut text)?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).context("it is not a DSSE envelope")
}

fn parse_age(text: &str) -> anyhow::Result<SignedDuration> {
    let span = text.trim().parse::<Span>().ok();
    let age = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    age.filter(SignedDuration::is_positive).context("give an age with its unit, such as 90d or 12h")
}

fn parse_var(text: &str) -> anyhow::Result<(String, String)> {
    let (name, value) = text.split_once('=').context("give NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}
