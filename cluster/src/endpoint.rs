use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, percent_encode};
use tokio_postgres::Config;
use tokio_postgres::config::Host;
use tokio_postgres_rustls::MakeRustlsConnect;

/// All that is needed to connect to a database.
///
/// It displays as a URL without the password or any parameter, which is safe to print.
#[derive(Clone)]
pub struct Endpoint {
    /// The server, the credentials, and whether TLS is needed.
    pub config: Config,
    /// How the server's certificate is checked if TLS is used.
    pub tls: MakeRustlsConnect,
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("postgresql://")?;
        if let Some(user) = self.config.get_user() {
            write!(f, "{}@", encode(user.as_bytes()))?;
        }
        for (index, host) in self.config.get_hosts().iter().enumerate() {
            if index > 0 {
                f.write_str(",")?;
            }
            match host {
                Host::Tcp(ipv6) if ipv6.contains(':') => write!(f, "[{ipv6}]")?,
                Host::Tcp(name) => f.write_str(name)?,
                Host::Unix(dir) => write!(f, "{}", encode(dir.as_os_str().as_encoded_bytes()))?,
            }
            if let Some(port) = self.config.get_ports().get(index) {
                write!(f, ":{port}")?;
            }
        }
        write!(f, "/{}", encode(self.config.get_dbname().unwrap_or_default().as_bytes()))
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Endpoint({self})")
    }
}

/// Escapes one component of a URL.
pub(crate) fn encode(component: &[u8]) -> PercentEncode<'_> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    percent_encode(component, RESERVED)
}
