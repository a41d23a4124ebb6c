//! The hashes that make the log tamper-evident.
//!
//! A link covers the link before it, the event's facts and a salted digest of its content. It
//! leaves out tenant and position, so a stream verifies in any log that it is copied to, and the
//! content itself, so that it still verifies once content and salt are erased.

use annals_domain::{BlobRef, Place, RecordKey, SessionId, StreamId, StreamVersion, Timestamp};

pub(crate) type Hash = [u8; 32];
pub(crate) type Salt = [u8; 16];

/// The first byte of every hash input, so that a hash made for one purpose is never valid for
/// another.
#[derive(Clone, Copy)]
enum HashPurpose {
    Genesis = 0,
    Link = 1,
    Content = 2,
    Blob = 3,
}

/// The columns of an event that its link covers. They are never erased.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct HashedFields<'a> {
    pub session: SessionId,
    pub key: RecordKey,
    pub at: Timestamp,
    pub place: Place,
    pub schema: i16,
    pub facts: &'a [u8],
    pub digest: &'a [u8],
}

/// Joins the parts first, because setting up a `Hasher` takes as long as hashing most events.
fn hash(purpose: HashPurpose, parts: &[&[u8]]) -> Hash {
    let mut input = Vec::with_capacity(1 + parts.iter().map(|part| part.len()).sum::<usize>());
    input.push(purpose as u8);
    parts.iter().for_each(|part| input.extend_from_slice(part));
    blake3::hash(&input).into()
}

/// The link before a stream's first event.
pub(crate) fn genesis(stream: StreamId) -> Hash {
    hash(HashPurpose::Genesis, &[stream.0.as_bytes()])
}

pub(crate) fn link(previous: &[u8], version: StreamVersion, event: &HashedFields) -> Hash {
    let (at, clock) = (event.at.timestamp_micros(), event.place.clock.timestamp_micros());
    let numbers =
        [version.0, at, clock, event.place.line, event.schema.into()].map(i64::to_be_bytes);
    let (session, key) = (event.session.0.as_bytes(), event.key.0.as_bytes());
    let parts = [previous, session, key, numbers.as_flattened(), event.digest, event.facts];
    hash(HashPurpose::Link, &parts)
}

pub(crate) fn content_digest(salt: &[u8], content: &[u8]) -> Hash {
    hash(HashPurpose::Content, &[salt, content])
}

pub(crate) fn blob_ref(salt: &[u8], bytes: &[u8]) -> BlobRef {
    let digest: Hash = blake3::hash(bytes).into();
    BlobRef {
        name: hex::encode(hash(HashPurpose::Blob, &[salt, &digest])),
        size: bytes.len() as u64,
        checksum: u64::from_le_bytes(std::array::from_fn(|index| digest[index])),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stored logs hold these hashes, so they may never change.
    #[test]
    fn links_are_pinned() {
        let (stream, at) = (StreamId(uuid::Uuid::from_u128(1)), Timestamp::default());
        let event = HashedFields {
            session: SessionId(uuid::Uuid::from_u128(2)),
            key: RecordKey(uuid::Uuid::from_u128(3)),
            at,
            place: Place { clock: at, line: 4 },
            schema: 1,
            facts: br#"{"kind":"prompt_submitted"}"#,
            digest: &content_digest(&[5; 16], br#"{"text":"hi"}"#),
        };
        let link = blake3::Hash::from(link(&genesis(stream), StreamVersion(1), &event));
        assert_eq!(
            link.to_string(),
            "85fea9c8b36851f981c33a0abd8ff4f09ff56f35407b987f089c3b3cb9b3584a"
        );
        let named = [&[3][..], &[5; 16], blake3::hash(b"image").as_bytes()].concat();
        assert_eq!(blob_ref(&[5; 16], b"image").name, blake3::hash(&named).to_string());
    }
}
