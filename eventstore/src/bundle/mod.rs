//! Bundles: some sessions as one signed file, for another Annals to import.
//!
//! A bundle is JSON lines: a [`Header`], an [`Entry`] for each event, and a [`Trailer`] that signs
//! every line before it. It does not carry the log's own hashes, because masking changes content
//! and a stream can hold other sessions. It names the heads of the streams that it was made from.

mod export;
mod import;

use annals_domain::{
    Content, DeviceId, Fact, RecordKey, SessionId, StreamId, StreamVersion, Timestamp,
    secrets::Masker,
};
pub use export::export;
#[cfg(fuzzing)]
pub use import::read_bundle;
pub use import::{BundleError, ImportedBundle, import, is_bundle};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

const FORMAT: u32 = 1;

/// What goes into a bundle.
#[derive(Clone, Debug)]
pub struct BundleContents {
    /// A session, and then its sub-agents.
    pub sessions: Vec<SessionId>,
    /// The streams that hold their events, except superseded ones.
    pub streams: Vec<StreamId>,
    /// Masks secrets, unless they are to be revealed.
    pub masker: Masker,
}

#[derive(Serialize, Deserialize)]
struct Header {
    annals_bundle: u32,
    /// The [`Fact::SCHEMA`] of the entries that state none.
    schema: i16,
    device: DeviceId,
    public_key: String,
    at: Timestamp,
    masked: bool,
    sessions: Vec<SessionId>,
    streams: Vec<SourceStream>,
}

#[derive(Serialize, Deserialize)]
struct SourceStream {
    stream: StreamId,
    revision: i32,
    version: StreamVersion,
    link: String,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    /// An index into [`Header::streams`].
    stream: usize,
    session: SessionId,
    key: RecordKey,
    at: Timestamp,
    clock: Timestamp,
    line: i64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    schema: Option<i16>,
    /// As it is stored, so that nothing a newer release wrote is lost.
    fact: Box<RawValue>,
    content: Content,
    /// The bytes of the content's images, in base64.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    images: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Trailer {
    signature: String,
}

/// The digest that is signed. Line ends are left out, since mail and git change them.
struct LineHasher(blake3::Hasher);

impl LineHasher {
    fn new() -> Self {
        Self(blake3::Hasher::new_derive_key("annals bundle 1"))
    }

    fn add(&mut self, line: &[u8]) {
        self.0.update(line).update(b"\n");
    }
}

/// Whether `fact` may go into a bundle or a shared copy. The others would act on the reader's own
/// log, or pass for figures of the reader's own subscription.
pub fn is_portable(fact: &Fact) -> bool {
    // By name, so that a newer version of one of these is left out too.
    let is_own = matches!(
        fact.stored_kind(),
        "session_starred"
            | "session_archived"
            | "stream_superseded"
            | "secret_noted"
            | "limit_reported"
            | "bundle_imported"
    );
    !is_own && !crate::erase::is_erasure_kind(fact)
}
