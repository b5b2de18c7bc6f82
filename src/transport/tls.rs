//! Whom we trust, and the certificate that we show.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, anyhow, ensure};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, InconsistentKeys, RootCertStore,
    SignatureScheme,
};

use super::Connection;

/// PEM texts, which may be the same one.
#[derive(Clone, Debug)]
pub struct ClientCertificate {
    pub chain: String,
    pub key: String,
}

impl ClientCertificate {
    /// What to mask if a program that we start prints its environment. A short last line could match ordinary text.
    pub fn secret_lines(&self) -> impl Iterator<Item = &str> {
        let lines = self.chain.lines().chain(self.key.lines());
        lines.filter(|line| !line.starts_with("-----") && line.len() >= 12)
    }
}

pub fn config(connection: &Connection) -> anyhow::Result<ClientConfig> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let trust = Trust::new(connection.ca_pem.as_deref(), &provider)?;
    let builder = ClientConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(trust));
    let mut config = match &connection.identity_pem {
        None => builder.with_no_client_auth(),
        Some(client) => builder.with_client_cert_resolver(Arc::new(identity(client, &provider)?)),
    };
    config.alpn_protocols = vec![b"http/1.1".to_vec()];
    if !connection.http1_only {
        config.alpn_protocols.insert(0, b"h2".to_vec());
    }
    Ok(config)
}

fn identity(client: &ClientCertificate, provider: &CryptoProvider) -> anyhow::Result<SingleCertAndKey> {
    let chain = certificates(&client.chain, "the client certificate")?;
    let key = PrivateKeyDer::from_pem_slice(client.key.as_bytes())
        .map_err(|_| anyhow!("the client key is missing, or is not an unencrypted private key in PEM with its line breaks; give --client-key, or set RETRYSAFE_CLIENT_KEY"))?;
    let key = provider
        .key_provider
        .load_private_key(key)
        .context("the client key is of a kind that cannot be used")?;
    let identity = CertifiedKey::new(chain, key);
    // rustls cannot read X.509 version 1 to compare the keys, but only the server has to read this certificate.
    let is_mismatch =
        matches!(identity.keys_match(), Err(Error::InconsistentKeys(InconsistentKeys::KeyMismatch)));
    ensure!(!is_mismatch, "the client key does not belong to the client certificate");
    Ok(identity.into())
}

fn certificates(pem: &str, what: &str) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    // The parser's own error quotes a line, which may be part of a key.
    let found = found.ok().filter(|found| !found.is_empty());
    found.with_context(|| format!("{what} is not a certificate in PEM with its line breaks"))
}

/// The usual checks, against `--ca-cert` and then the system's authorities.
#[derive(Debug)]
struct Trust {
    given: Vec<CertificateDer<'static>>,
    given_roots: RootCertStore,
    /// Read when first needed, since that takes longer than a whole run against loopback.
    system_roots: OnceLock<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Trust {
    fn new(ca_pem: Option<&str>, provider: &CryptoProvider) -> anyhow::Result<Self> {
        let given =
            ca_pem.map(|pem| certificates(pem, "the CA certificate")).transpose()?.unwrap_or_default();
        let mut given_roots = RootCertStore::empty();
        for certificate in &given {
            given_roots.add(certificate.clone()).context("the CA certificate cannot be used")?;
        }
        let algorithms = provider.signature_verification_algorithms;
        Ok(Self { given, given_roots, system_roots: OnceLock::new(), algorithms })
    }

    fn system_roots(&self) -> &RootCertStore {
        self.system_roots.get_or_init(|| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
            roots
        })
    }
}

/// `openssl req -x509` marks a self-signed certificate as an authority. This error comes after the check of its dates.
fn is_authority(error: &Error) -> bool {
    let Error::InvalidCertificate(CertificateError::Other(other)) = error else { return false };
    matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer,
        intermediates: &[CertificateDer],
        server_name: &ServerName,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let certificate = ParsedCertificate::try_from(end_entity)?;
        let verify = |roots| {
            verify_server_cert_signed_by_trust_anchor(
                &certificate,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )
        };
        match verify(&self.given_roots) {
            Ok(()) => {}
            Err(error) if is_authority(&error) && self.given.iter().any(|given| given == end_entity) => {}
            Err(Error::InvalidCertificate(CertificateError::UnknownIssuer)) => verify(self.system_roots())?,
            Err(error) => verify(self.system_roots()).or(Err(error))?,
        }
        verify_server_name(&certificate, server_name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
