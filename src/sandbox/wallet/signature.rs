//! The signature that every write to the wallet must carry, under that variation.

use aws_lc_rs::hmac;
use http::request::Parts;

use crate::sandbox::Variation;
use crate::sandbox::api::Api;
use crate::sandbox::call::{Reply, header, refusal};

const SECRET: &[u8] = b"sandbox-wallet-secret";

pub fn check(api: &Api, head: &Parts, body: &[u8]) -> Reply<()> {
    if !api.varies(Variation::SignedRequests) || head.method.is_safe() {
        return Ok(());
    }
    let signature = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, SECRET), body);
    let expected: String = signature.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    // The secret is published, so the time that a comparison takes gives nothing away.
    if header(&head.headers, "x-signature") != Some(&expected) {
        return Err(refusal(401, "x-signature must be the body's HMAC-SHA256, in hexadecimal"));
    }
    Ok(())
}
