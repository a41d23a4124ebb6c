//! Short hashes for a reader's state, and the digests that vendors use in file names.

use sha2::{Digest, Sha256};

pub(crate) fn hash(parts: &[&[u8]]) -> u64 {
    let (mut hasher, mut bytes) = (blake3::Hasher::new(), [0; 8]);
    parts.iter().for_each(|part| _ = hasher.update(part));
    hasher.finalize_xof().fill(&mut bytes);
    u64::from_le_bytes(bytes)
}

/// The SHA-256 digest in hexadecimal.
pub(crate) fn sha256(bytes: impl AsRef<[u8]>) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
