//! Implements libpq's three levels of certificate checking for rustls.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{
    WantsClientCert, verify_server_cert_signed_by_trust_anchor, verify_server_name,
};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, RootCertStore,
    SignatureScheme,
};

/// The cryptography behind every TLS connection.
#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds far faster")]
pub fn provider() -> CryptoProvider {
    crypto::ring::default_provider()
}

/// Makes [`provider`] the process's default, which must be done before building an HTTP client.
pub fn install_cryptography() {
    // An error means that it was done before.
    let _ = provider().install_default();
}

/// What a server's certificate must prove.
#[derive(Debug)]
pub(crate) enum CertificateCheck {
    /// The connection is encrypted, to whoever answers.
    Nothing,
    /// One of these authorities issued it.
    Issuer(Roots),
    /// One of these authorities issued it, for the host that was asked for.
    IssuerAndHost(Roots),
}

impl CertificateCheck {
    /// A client configuration that makes this check.
    pub(crate) fn client(self) -> ConfigBuilder<ClientConfig, WantsClientCert> {
        let provider = provider();
        let algorithms = provider.signature_verification_algorithms;
        ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()
            .expect("ring supports the default protocol versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier { check: self, algorithms }))
    }
}

/// Trusted certificates.
#[derive(Debug)]
pub(crate) struct Roots {
    anchors: RootCertStore,
    certificates: Vec<CertificateDer<'static>>,
}

impl Roots {
    /// Returns `None` if none of the certificates is usable.
    pub(crate) fn new(certificates: Vec<CertificateDer<'static>>) -> Option<Self> {
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(certificates.iter().cloned());
        (!anchors.is_empty()).then_some(Self { anchors, certificates })
    }
}

#[derive(Debug)]
struct Verifier {
    check: CertificateCheck,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let (CertificateCheck::Issuer(roots) | CertificateCheck::IssuerAndHost(roots)) =
            &self.check
        else {
            return Ok(ServerCertVerified::assertion());
        };
        let parsed = ParsedCertificate::try_from(certificate)?;
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            &roots.anchors,
            intermediates,
            now,
            self.algorithms.all,
        ) {
            // `openssl req -x509` marks a self-signed certificate as an authority, which rustls
            // refuses from a server (after checking its dates). libpq accepts it if it is itself
            // one of the roots.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                if roots.certificates.contains(certificate) => {}
            verdict => verdict?,
        }
        if matches!(self.check, CertificateCheck::IssuerAndHost(_)) {
            verify_server_name(&parsed, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
