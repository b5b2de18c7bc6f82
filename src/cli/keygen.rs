//! `keygen`, and the `--sign` flag that uses its key.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::ensure;
use ed25519_dalek::SigningKey;

use super::output::Output;
use super::{Failure, print};
use crate::certify::certificate::{Envelope, Labels, Requirements, Statement, Summary, audit, keys};
use crate::model::{Exit, Report};
use crate::suite::Suite;

#[derive(clap::Args)]
pub struct KeygenArgs {
    /// Where the private key goes; the public one goes to FILE.pub
    #[arg(value_name = "FILE")]
    file: PathBuf,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Certificate")]
pub struct SignArgs {
    /// Also write certificate.json and certificate.html, signed with this key from `retrysafe keygen`
    #[arg(long, value_name = "KEYFILE")]
    sign: Option<PathBuf>,
    /// Who or what the certificate is about [default: the server's URL, or the client's command]
    #[arg(long, value_name = "NAME", requires = "sign")]
    subject: Option<String>,
    /// The commit or the digest of the tested code, to put in the certificate
    #[arg(long, visible_alias = "commit", value_name = "DIGEST", requires = "sign", value_parser = parse_digest)]
    artifact: Option<String>,
    /// The text that the verifier gave you, to put in the certificate
    #[arg(long, value_name = "TEXT", requires = "sign", value_parser = parse_label)]
    challenge: Option<String>,
}

pub struct Signer {
    key: Option<SigningKey>,
    labels: Labels,
    suite: Arc<Suite>,
}

pub fn keygen(KeygenArgs { file }: &KeygenArgs) -> Result<Exit, Failure> {
    let key = keys::generate(file).map_err(Failure::usage)?;
    print(&format!(
        "private key  {} (keep it secret; --sign takes it)\npublic key   {} (give it to whoever verifies)\nfingerprint  {}\n",
        file.display(),
        keys::public_path(file).display(),
        keys::fingerprint(&key)
    ));
    Ok(Exit::Passed)
}

/// An unset variable in a script must not pass for a value.
pub fn parse_label(text: &str) -> anyhow::Result<String> {
    ensure!(!text.trim().is_empty(), "it is empty");
    Ok(text.trim().to_owned())
}

/// Tools differ in the letter case of a digest.
pub fn parse_digest(text: &str) -> anyhow::Result<String> {
    parse_label(&text.to_ascii_lowercase())
}

impl SignArgs {
    pub fn is_given(&self) -> bool {
        self.sign.is_some()
    }

    /// To be called before anything is sent, so that a run is not spent on a key that cannot be read.
    pub fn signer(&self, suite: &Arc<Suite>) -> anyhow::Result<Signer> {
        let key = self.sign.as_deref().map(keys::read_private).transpose()?;
        let labels = Labels {
            subject: self.subject.clone(),
            artifact: self.artifact.clone(),
            challenge: self.challenge.clone(),
        };
        Ok(Signer { key, labels, suite: suite.clone() })
    }
}

impl Signer {
    /// Writes the reports, and then any certificate: of every run, since `verify` is what tells a good one.
    pub fn finish(self, output: &Output, mut report: Report) -> Result<Exit, Failure> {
        let exit = output.finish(&mut report)?;
        let Some(key) = &self.key else { return Ok(exit) };
        let statement = Statement::new(self.labels, &self.suite, report);
        let payload = serde_json::to_vec(&statement).map_err(Failure::tool)?;
        let audit =
            audit(&statement, &Requirements::default(), statement.claims.issued).map_err(Failure::tool)?;
        let signer = keys::fingerprint(&key.verifying_key());
        let summary = Summary::new(&statement, &audit, signer.clone());
        let path = output.write_certificate(
            |out| Envelope::seal(&payload, key).write(out),
            |out| summary.write_page(out),
        )?;
        print(&format!("Signed {} with the key {signer}\n", path.display()));
        // The signer should hear now, and not from the vendor, that a passing run will not be accepted.
        if let Some(gap) = audit.gaps.first().filter(|_| exit == Exit::Passed) {
            print(&format!("`retrysafe verify` will report it as incomplete: {gap}\n"));
        }
        Ok(exit)
    }
}
