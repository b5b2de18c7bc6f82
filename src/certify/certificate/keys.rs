//! Ed25519 key files: PKCS#8 for the private key and SubjectPublicKeyInfo for the public one, both in PEM.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{
    DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, KeypairBytes,
};
use ed25519_dalek::{SigningKey, VerifyingKey};
use sha2::{Digest, Sha256};

use crate::suite::document::read_text;

pub fn public_path(private: &Path) -> PathBuf {
    private.with_added_extension("pub")
}

/// Writes a new pair, or nothing. Neither file may exist.
pub fn generate(path: &Path) -> anyhow::Result<VerifyingKey> {
    let pair = KeypairBytes { secret_key: rand::random(), public_key: None };
    let public = SigningKey::from_bytes(&pair.secret_key).verifying_key();
    // Without the public key beside it, since OpenSSL does not read that later version of PKCS#8.
    let (private_pem, public_pem) =
        (pair.to_pkcs8_pem(LineEnding::LF)?, public.to_public_key_pem(LineEnding::LF)?);
    write_new(path, &private_pem, 0o600)?;
    write_new(&public_path(path), &public_pem, 0o644).inspect_err(|_| drop(std::fs::remove_file(path)))?;
    Ok(public)
}

fn write_new(path: &Path, text: &str, #[cfg_attr(not(unix), allow(unused))] mode: u32) -> anyhow::Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
    match options.write(true).create_new(true).open(path).and_then(|mut file| file.write_all(text.as_bytes()))
    {
        Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {
            bail!("{} exists, and a key is never overwritten; choose another name", path.display())
        }
        written => written.with_context(|| format!("cannot write {}", path.display())),
    }
}

/// The file without the indentation and blank lines that pasting adds.
fn read_key_file(path: &Path) -> anyhow::Result<String> {
    let text = read_text(path).with_context(|| format!("cannot read the key {}", path.display()))?;
    Ok(text.lines().map(str::trim).filter(|line| !line.is_empty()).flat_map(|line| [line, "\n"]).collect())
}

pub fn read_private(path: &Path) -> anyhow::Result<SigningKey> {
    let (pem, name) = (read_key_file(path)?, path.display());
    ensure!(
        !pem.contains("PUBLIC KEY"),
        "{name} is a public key; signing takes the private one, without .pub"
    );
    let key = SigningKey::from_pkcs8_pem(&pem).ok();
    key.with_context(|| {
        format!("{name} is not an unencrypted Ed25519 key in PEM; `retrysafe keygen` makes one")
    })
}

pub fn read_public(path: &Path) -> anyhow::Result<VerifyingKey> {
    let (pem, name) = (read_key_file(path)?, path.display());
    ensure!(
        !pem.contains("PRIVATE KEY"),
        "{name} is a private key; verifying takes the public one, ending in .pub"
    );
    VerifyingKey::from_public_key_pem(&pem)
        .ok()
        .with_context(|| format!("{name} is not an Ed25519 public key in PEM"))
}

/// A short name for a key, which two people can compare.
pub fn fingerprint(key: &VerifyingKey) -> String {
    format!("SHA256:{}", BASE64_STANDARD_NO_PAD.encode(Sha256::digest(key.as_bytes())))
}
