//! Recognises loopback addresses, the only ones that Annals uses without TLS.

use std::net::IpAddr;

use url::Url;

/// Whether `url` names this machine.
pub fn is_loopback(url: &Url) -> bool {
    // Parse the text, because `Url` treats the host of a scheme such as smtp as an opaque name.
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
