//! A PostgreSQL server that someone else runs, named by a URL.

mod ssl;
pub(crate) mod url;

use std::time::Duration;

use tokio_postgres::{
    Config,
    config::{Host, SslMode},
};

use self::{
    ssl::SslOptions,
    url::{Url, invalid},
};
use crate::{Endpoint, Error, error::with_causes};

/// Without a limit, a host that drops packets would hang a command for minutes.
const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// `url` with the credentials of another role in place of its own.
pub fn url_for_role(url: &str, role: &str, password: Option<&str>) -> Result<String, Error> {
    Ok(Url::split(url)?.for_role(role, password))
}

/// Reads a libpq connection URL and the certificates that it names, without connecting.
///
/// No error quotes the URL, since a mistyped one may have its password anywhere.
pub fn parse(url: &str) -> Result<Endpoint, Error> {
    let mut url = Url::split(url)?;
    let ssl = SslOptions::take_from(&mut url)?;
    let mut config = driver_config(&url)?;
    if config.get_connect_timeout().is_none() {
        config.connect_timeout(DEFAULT_CONNECT_TIMEOUT);
    }
    let uses_tcp = !config.get_hostaddrs().is_empty()
        || config.get_hosts().iter().any(|host| matches!(host, Host::Tcp(_)));
    // As in libpq, sslmode does not apply to a Unix socket.
    config.ssl_mode(if uses_tcp { ssl.negotiation() } else { SslMode::Disable });
    Ok(Endpoint { config, tls: ssl.connector()? })
}

fn driver_config(url: &Url<'_>) -> Result<Config, Error> {
    let mut config: Config = url.without_password().parse().map_err(|error| {
        let reason = with_causes(&error);
        // The driver quotes an unknown name, which may be the rest of a password with `&` in it.
        invalid(if reason.contains("unknown option") { "a parameter is unknown" } else { &reason })
    })?;
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        return Err(invalid("it names no host"));
    }
    if let Some(password) = url.password() {
        config.password(password);
    }
    Ok(config)
}
