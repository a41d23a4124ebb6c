//! The client by which an agent reaches a model, a page or an MCP server.

use std::{error::Error, time::Duration};

use annals_config::is_loopback;
use reqwest::{Client, Url, redirect::Policy};

const CONNECT_WITHIN: Duration = Duration::from_secs(20);
/// A model may think for minutes without sending anything.
const MAX_SILENCE: Duration = Duration::from_secs(10 * 60);

/// Parses `address`, and refuses any other machine in offline mode.
pub(crate) fn reachable(address: &str, is_offline: bool) -> Result<Url, String> {
    let url =
        Url::parse(address.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.ok_or("the address must start with https:// or http://")?;
    if is_offline && !is_loopback(&url) {
        let host = url.host_str().unwrap_or_default();
        return Err(format!("privacy.offlineMode is on, and {host} is not this machine"));
    }
    Ok(url)
}

/// A client that follows no redirect, since one could carry a key or the user's approval to another
/// host.
pub(crate) fn client(url: &Url) -> Result<Client, String> {
    let mut builder = Client::builder()
        .user_agent(concat!("annals/", env!("CARGO_PKG_VERSION")))
        .redirect(Policy::none())
        .connect_timeout(CONNECT_WITHIN)
        .read_timeout(MAX_SILENCE);
    if url.scheme() == "http" {
        // Loading the system's certificates is slow, and fails where there are none.
        builder = builder.tls_certs_only([]);
    }
    if is_loopback(url) {
        builder = builder.no_proxy();
    }
    builder.build().map_err(|error| cause(&error))
}

/// The innermost cause, which is usually the informative one.
pub(crate) fn cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), cause)
}
