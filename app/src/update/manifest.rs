//! What a release consists of, as its maintainer signed it.

use std::collections::HashMap;

use minisign_verify::{PublicKey, Signature};
use ring::digest::{SHA256, digest};
use semver::Version;
use serde::Deserialize;

#[derive(Deserialize)]
struct Manifest {
    version: Version,
    /// By target triple.
    archives: HashMap<String, Archive>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Archive {
    pub file: String,
    pub bytes: usize,
    sha256: String,
}

/// A release, with its archive for this machine.
#[derive(Debug)]
pub(super) struct Release {
    pub version: Version,
    pub archive: Archive,
}

impl Release {
    /// Reads `manifest`, if one of `keys` signed it. An old release stays signed, so that is not enough.
    pub fn verified(
        manifest: &[u8],
        signature: &[u8],
        keys: &str,
        target: &str,
        current: &Version,
    ) -> Result<Self, String> {
        let is_signed = Signature::decode(&String::from_utf8_lossy(signature)).is_ok_and(|it| {
            let mut keys = keys.split_whitespace().flat_map(PublicKey::from_base64);
            keys.any(|key| key.verify(manifest, &it, false).is_ok())
        });
        if !is_signed {
            return Err("its manifest is not signed by a key that this Annals trusts".into());
        }
        let Manifest { version, mut archives } = serde_json::from_slice(manifest)
            .map_err(|cause| format!("its manifest cannot be read ({cause}). Install it afresh"))?;
        if version < *current {
            return Err(format!("it offers {version}, which is older than this {current}"));
        }
        let archive = archives.remove(target);
        let archive = archive.ok_or_else(|| format!("{version} has no build for {target}"))?;
        Ok(Self { version, archive })
    }
}

impl Archive {
    pub fn check(&self, bytes: &[u8]) -> Result<(), String> {
        let sum = digest(&SHA256, bytes);
        let sum = String::from_iter(sum.as_ref().iter().map(|byte| format!("{byte:02x}")));
        match () {
            () if sum == self.sha256 => Ok(()),
            () if bytes.len() < self.bytes => Err("the download was cut short. Try again".into()),
            () => Err(format!("{} is not the file that was signed", self.file)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MANIFEST: &str = r#"{"version": "0.10.0", "archives": {"here": {"file": "a", "bytes": 3,
        "sha256": "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}}}"#;
    /// By minisign 0.11, with keys that were then thrown away.
    const SIGNATURE: &str = "untrusted comment: test\n\
        RUTglk7nF0di2PPSd3jM6mrfoMCvQzhRPYxrncVJuOYrw5/tc4wClX+BSmfGNYN7os9LPcv7XhYUEnvGVLzUE5rpUgKXN58XCQI=\n\
        trusted comment: test\n\
        mnAl4YMNQKtFYXxWL15EZEe2qKXuStXSJ8e3szMSbiN2FMRKNSQHkP+GxGlC6MQyYCkcZj7V/R/mLt+3A0ktCQ==";
    const KEY: &str = "RWTglk7nF0di2NWOop6S9yckP0L/p0zi6ZEdVUNviBFeB7jvB41sMYFk";
    const OTHER_KEY: &str = "RWTCUwDLbMsvgINRxt3uCDF4NLBC/O9LmH0XzVeRNg1KgMTuRgBOG180";

    fn read(manifest: &str, keys: &str, target: &str, current: &str) -> Result<Release, String> {
        let current = current.parse().unwrap();
        Release::verified(manifest.as_bytes(), SIGNATURE.as_bytes(), keys, target, &current)
    }

    #[test]
    fn either_key_vouches_for_exactly_the_signed_archive() {
        let release = read(MANIFEST, &format!("{OTHER_KEY} {KEY}"), "here", "0.9.0").unwrap();
        assert_eq!(release.version, Version::new(0, 10, 0));
        assert_eq!(release.archive.check(b"abc"), Ok(()));
        assert!(release.archive.check(b"ab").unwrap_err().contains("cut short"));
        assert!(release.archive.check(b"abd").unwrap_err().contains("not the file"));
    }

    #[test]
    fn a_changed_foreign_or_older_manifest_is_refused() {
        for (manifest, key, target, current, reason) in [
            (&*MANIFEST.replace("10", "11"), KEY, "here", "0.9.0", "not signed"),
            (MANIFEST, OTHER_KEY, "here", "0.9.0", "not signed"),
            (MANIFEST, "no key", "here", "0.9.0", "not signed"),
            (MANIFEST, KEY, "here", "0.10.1", "older than this 0.10.1"),
            (MANIFEST, KEY, "elsewhere", "0.9.0", "no build for elsewhere"),
        ] {
            let refusal = read(manifest, key, target, current).unwrap_err();
            assert!(refusal.contains(reason), "{refusal}");
        }
    }
}
