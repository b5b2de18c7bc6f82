//! `keygen`, and the `--sign` flag that uses its key.

use std::path::PathBuf;
use std::sync::Arc;

use ed25519_dalek::SigningKey;

use super::output::Output;
use super::{Failure, print};
use crate::certify::certificate::{Envelope, Statement, keys};
use crate::model::{Exit, Report};
use crate::report::write_atomically;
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
    /// Also write certificate.json, signed with this key from `retrysafe keygen`
    #[arg(long, value_name = "KEYFILE")]
    sign: Option<PathBuf>,
    /// Whom the certificate is about [default: the server's URL, or the client's command]
    #[arg(long, value_name = "NAME", requires = "sign")]
    subject: Option<String>,
}

pub struct Signer {
    key: Option<SigningKey>,
    subject: Option<String>,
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

impl SignArgs {
    /// To be called before anything is sent, so that a run is not spent on a key that cannot be read.
    pub fn signer(&self, suite: &Arc<Suite>) -> anyhow::Result<Signer> {
        let key = self.sign.as_deref().map(keys::read_private).transpose()?;
        Ok(Signer { key, subject: self.subject.clone(), suite: suite.clone() })
    }
}

impl Signer {
    /// Writes the reports, and then any certificate: of every run, since `verify` is what tells a good one.
    pub fn finish(self, output: &Output, mut report: Report) -> Result<Exit, Failure> {
        let exit = output.finish(&mut report)?;
        let Some(key) = &self.key else { return Ok(exit) };
        let payload =
            serde_json::to_vec(&Statement::new(self.subject, &self.suite, report)).map_err(Failure::tool)?;
        let path = output.folder().join("certificate.json");
        write_atomically(&path, |out| Envelope::seal(&payload, key).write(out)).map_err(Failure::tool)?;
        print(&format!(
            "Signed {} with the key {}\n",
            path.display(),
            keys::fingerprint(&key.verifying_key())
        ));
        Ok(exit)
    }
}
