//! A device's signature, on seals, bundles and what it sends to a server.

use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};

/// The key with which a device signs.
pub struct DeviceKey(SigningKey);

impl DeviceKey {
    /// The key derived from `seed`, which must be secret and random.
    pub fn new(seed: &[u8; 32]) -> Self {
        Self(SigningKey::from_bytes(seed))
    }

    /// Its public half, in hex.
    pub fn public(&self) -> String {
        hex::encode(self.0.verifying_key())
    }

    /// Its signature on `digest`, in hex. Derive the digest for one purpose only.
    pub fn sign(&self, digest: &blake3::Hash) -> String {
        hex::encode(self.0.sign(digest.as_bytes()).to_bytes())
    }
}

/// Whether `signature` is that of `public_key` on `digest`.
pub fn is_signed(public_key: &str, digest: &blake3::Hash, signature: &str) -> bool {
    let check = || {
        let key = VerifyingKey::from_bytes(&hex::FromHex::from_hex(public_key).ok()?).ok()?;
        let signature = Signature::from_slice(&hex::decode(signature).ok()?).ok()?;
        key.verify_strict(digest.as_bytes(), &signature).ok()
    };
    check().is_some()
}
