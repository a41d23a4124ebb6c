//! Requests to an address that the person gave.

use std::{error::Error as _, time::Duration};

use annals_config::is_loopback;
use reqwest::{Client, ClientBuilder, Url, redirect::Policy};

const STALL_LIMIT: Duration = Duration::from_secs(60);

/// A client for `url`, which must use TLS unless it is on this machine.
pub(crate) fn client_for(url: &Url, timeout: Duration) -> Result<ClientBuilder, String> {
    let builder = Client::builder()
        .user_agent(concat!("annals/", env!("CARGO_PKG_VERSION")))
        .timeout(timeout);
    match url.scheme() {
        "https" => Ok(builder.https_only(true)),
        // Loading the system's certificates fails where there are none.
        "http" if is_loopback(url) => {
            Ok(builder.redirect(Policy::none()).no_proxy().tls_certs_only([]))
        }
        _ => Err("the address must start with https://".into()),
    }
}

/// What is at `url`, if it has at most `max_bytes`.
pub(crate) async fn download(
    url: Url,
    timeout: Duration,
    max_bytes: usize,
) -> Result<Vec<u8>, String> {
    let client = client_for(&url, timeout)?.read_timeout(STALL_LIMIT).build().map_err(cause)?;
    let mut response = client.get(url).send().await.map_err(cause)?;
    if !response.status().is_success() {
        return Err(format!("the server answered {}", response.status()));
    }
    let mut data = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(cause)? {
        data.extend_from_slice(&chunk);
        if data.len() > max_bytes {
            return Err("it is larger than it should be".into());
        }
    }
    Ok(data)
}

/// The innermost cause, since the others only say that a request failed.
pub(crate) fn cause(error: reqwest::Error) -> String {
    let innermost = std::iter::successors(error.source(), |cause| (*cause).source()).last();
    innermost.map_or_else(|| error.to_string(), ToString::to_string)
}
