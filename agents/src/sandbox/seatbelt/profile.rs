//! Turns a sandbox into a Seatbelt profile. Nothing here touches the system.

use std::path::PathBuf;

use super::{files, filter::Profile};
use crate::sandbox::Sandbox;

const OPEN_NETWORK: &str = r#"(allow network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow mach-lookup (global-name "com.apple.dnssd.service") (global-name "com.apple.networkd")
  (global-name "com.apple.ocspd") (global-name "com.apple.SystemConfiguration.DNSConfiguration"))"#;
const KEYCHAIN: &str = r#"(allow mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.securityd.xpc"))"#;

/// The profile for `sandbox`. `socket_folders` hold other programs' sockets.
pub(super) fn of(sandbox: &Sandbox, socket_folders: &[PathBuf]) -> Profile {
    let Sandbox { folders, network, .. } = sandbox;
    let mut profile = Profile::default();
    profile.add(include_str!("base.sb"));
    files::add_rules(&mut profile, sandbox, socket_folders);

    for folder in folders.own.iter().chain([&folders.scratch]) {
        let folder = profile.parameter(folder);
        profile.add(&format!(
            "(allow network-bind network-inbound (local unix-socket (subpath {folder})))"
        ));
    }
    for path in folders.own.iter().chain([&folders.scratch]).chain(&folders.sockets) {
        let path = profile.parameter(path);
        profile.add(&format!("(allow network-outbound (remote unix-socket (subpath {path})))"));
    }
    if network.is_open {
        profile.add(OPEN_NETWORK);
    } else {
        for port in network.forwarders() {
            profile.add(&format!("(deny network-outbound (remote ip \"localhost:{port}\"))"));
        }
    }
    if folders.has_keychain {
        profile.add(KEYCHAIN);
    }
    profile
}
