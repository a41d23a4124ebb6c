//! The one kind of address to which Annals speaks unencrypted.

use std::net::IpAddr;

use url::Url;

/// Whether `url` names this machine.
pub fn is_loopback(url: &Url) -> bool {
    // From the text, since the parser takes the host of a scheme such as smtp for a mere name.
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
