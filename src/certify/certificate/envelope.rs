//! The DSSE envelope, version 1, with Ed25519 signatures.

use std::io::{self, Write};

use anyhow::{Context, ensure};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};

pub const PAYLOAD_TYPE: &str = "application/vnd.retrysafe.certificate.v1+json";

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    payload_type: String,
    payload: String,
    signatures: Vec<Entry>,
}

/// It has no `keyid`: that is not signed, and would be a part that anyone could change unnoticed.
#[derive(Serialize, Deserialize)]
struct Entry {
    sig: String,
}

/// Each signature costs a pass over the whole payload.
const MAX_SIGNATURES: usize = 16;

/// The pre-authentication encoding, which is what is signed.
fn pae(payload_type: &str, payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {payload_type} {} ", payload_type.len(), payload.len()).as_bytes(), payload].concat()
}

/// DSSE lets a signer use either alphabet.
fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text).or_else(|_| BASE64_URL_SAFE.decode(text)).ok()
}

impl Envelope {
    pub fn seal(payload: &[u8], key: &SigningKey) -> Self {
        let sig = BASE64_STANDARD.encode(key.sign(&pae(PAYLOAD_TYPE, payload)).to_bytes());
        let payload = BASE64_STANDARD.encode(payload);
        Self { payload_type: PAYLOAD_TYPE.to_owned(), payload, signatures: vec![Entry { sig }] }
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        serde_json::to_writer_pretty(&mut *out, self)?;
        writeln!(out)
    }

    /// The payload's type and the payload, if this key signed them.
    pub fn open(self, key: &VerifyingKey) -> anyhow::Result<(String, Vec<u8>)> {
        ensure!(self.signatures.len() <= MAX_SIGNATURES, "it has more than {MAX_SIGNATURES} signatures");
        let payload = decode(&self.payload).context("its payload is not base64, so it has been altered")?;
        drop(self.payload);
        let message = pae(&self.payload_type, &payload);
        let mut signatures =
            self.signatures.iter().filter_map(|it| Signature::from_slice(&decode(&it.sig)?).ok());
        ensure!(
            signatures.any(|signature| key.verify_strict(&message, &signature).is_ok()),
            "the signature does not match: the certificate has been altered, or another key signed it"
        );
        Ok((self.payload_type, payload))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_are_counted_in_bytes() {
        assert_eq!(pae("a/é", "ã b".as_bytes()), "DSSEv1 4 a/é 4 ã b".as_bytes());
    }

    #[test]
    fn no_byte_of_an_envelope_can_change() {
        let key = SigningKey::from_bytes(&[7; 32]);
        let text = serde_json::to_vec(&Envelope::seal(b"{\"a\":1}", &key)).unwrap();
        let opens = |text: &[u8]| {
            serde_json::from_slice::<Envelope>(text).is_ok_and(|it| it.open(&key.verifying_key()).is_ok())
        };
        assert!(opens(&text));
        for place in 0..text.len() {
            let mut altered = text.clone();
            altered[place] ^= 1;
            assert!(!opens(&altered), "byte {place}");
        }
    }
}
