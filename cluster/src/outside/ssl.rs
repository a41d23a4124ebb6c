//! libpq's `sslmode`, `sslrootcert`, `sslcert` and `sslkey`.

use std::{
    fmt::Display,
    path::{Path, PathBuf},
};

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::url::{Url, invalid};
use crate::{
    Error,
    tls::{CertificateCheck, Roots},
};

/// The value of `sslrootcert` that means the operating system's authorities.
const SYSTEM: &str = "system";

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

pub(super) struct SslOptions {
    mode: Mode,
    root_certificates: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

impl SslOptions {
    pub(super) fn take_from(url: &mut Url<'_>) -> Result<Self, Error> {
        let mut take = |name| {
            let value = url.take(name).filter(|value| !value.is_empty());
            value.map(|value| String::from_utf8_lossy(&value).into_owned())
        };
        let root_certificates = take("sslrootcert");
        let trusts_system = root_certificates.as_deref() == Some(SYSTEM);
        let mode = match take("sslmode").as_deref() {
            None if trusts_system => Mode::VerifyFull,
            Some("disable") => Mode::Disable,
            // `allow` differs only in which it tries first, and the driver tries once.
            None | Some("allow" | "prefer") => Mode::Prefer,
            Some("require") => Mode::Require,
            Some("verify-ca") => Mode::VerifyCa,
            Some("verify-full") => Mode::VerifyFull,
            Some(_) => {
                return Err(invalid(
                    "sslmode is not one of disable, allow, prefer, require, verify-ca, verify-full",
                ));
            }
        };
        // Anyone can get a certificate from a public authority, so only the name proves anything.
        if trusts_system && mode != Mode::VerifyFull {
            return Err(failed("sslrootcert=system needs sslmode=verify-full"));
        }
        Ok(Self { mode, root_certificates, certificate: take("sslcert"), key: take("sslkey") })
    }

    pub(super) fn negotiation(&self) -> SslMode {
        match self.mode {
            Mode::Disable => SslMode::Disable,
            Mode::Prefer => SslMode::Prefer,
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => SslMode::Require,
        }
    }

    pub(super) fn connector(&self) -> Result<MakeRustlsConnect, Error> {
        let required = |roots: Option<Roots>| {
            roots.ok_or_else(|| {
                failed("verifying the server needs sslrootcert=FILE or sslrootcert=system")
            })
        };
        let client = match self.mode {
            Mode::Disable | Mode::Prefer => CertificateCheck::Nothing,
            Mode::Require => {
                self.roots()?.map_or(CertificateCheck::Nothing, CertificateCheck::Issuer)
            }
            Mode::VerifyCa => CertificateCheck::Issuer(required(self.roots()?)?),
            Mode::VerifyFull => CertificateCheck::IssuerAndHost(required(self.roots()?)?),
        }
        .client();
        let mut config = match (&self.certificate, &self.key) {
            (None, None) => client.with_no_client_auth(),
            (Some(certificate), Some(key)) => {
                let chain = read_certificates(certificate.as_ref())?;
                let key = PrivateKeyDer::from_pem_file(key)
                    .map_err(|error| failed(format!("cannot read the key in {key}: {error}")))?;
                client.with_client_auth_cert(chain, key).map_err(failed)?
            }
            _ => return Err(failed("sslcert and sslkey must be given together")),
        };
        // PostgreSQL insists on this for sslnegotiation=direct.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }

    fn roots(&self) -> Result<Option<Roots>, Error> {
        let certificates = match self.root_certificates.as_deref() {
            Some(SYSTEM) => rustls_native_certs::load_native_certs().certs,
            Some(file) => read_certificates(file.as_ref())?,
            None => match default_root_file() {
                Some(file) => read_certificates(&file)?,
                None => return Ok(None),
            },
        };
        let roots = Roots::new(certificates);
        roots.map(Some).ok_or_else(|| failed("sslrootcert holds no usable PEM certificate"))
    }
}

fn default_root_file() -> Option<PathBuf> {
    Some(std::env::home_dir()?.join(".postgresql/root.crt")).filter(|file| file.exists())
}

fn read_certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    CertificateDer::pem_file_iter(file)
        .and_then(Iterator::collect)
        .map_err(|error| failed(format!("cannot read {}: {error}", file.display())))
}

fn failed(reason: impl Display) -> Error {
    Error::Tls { reason: reason.to_string() }
}
