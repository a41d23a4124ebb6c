//! Finds the host and port behind the address of a registry or a git remote.

use url::Url;

/// The `host:port` of a registry's or a remote's address. For SSH, that of the host's HTTPS.
pub(super) fn endpoint(address: &str) -> Option<String> {
    let url = match address.split_once(':')? {
        (_, rest) if rest.starts_with("//") => Url::parse(address),
        (host, rest) if !host.contains('/') && !rest.starts_with(':') => {
            Url::parse(&format!("ssh://{host}"))
        }
        _ => return None,
    };
    let url = url.ok()?;
    let port = match url.scheme() {
        "http" | "https" => url.port_or_known_default()?,
        "git" => url.port().unwrap_or(9418),
        "ssh" => 443,
        _ => return None,
    };
    Some(format!("{}:{port}", url.host_str()?.to_ascii_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_names_one_host_and_port() {
        for (address, expected) in [
            ("https://ada:x@Mirror.example/simple", Some("mirror.example:443")),
            ("git@example.com:a/b.git", Some("example.com:443")),
            ("git://[fd00::2]/b", Some("[fd00::2]:9418")),
            ("ext::sh -c x", None),
            ("../a:b", None),
        ] {
            assert_eq!(endpoint(address).as_deref(), expected, "{address}");
        }
    }
}
