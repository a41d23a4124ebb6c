//! Bundles: some sessions as one signed file, for another Annals to import.
//!
//! A bundle is JSON lines: a [`Header`], an [`Entry`] for each event, and a [`Trailer`] that signs
//! every line before it. It does not carry the log's own hashes, because masking changes content
//! and a stream can hold other sessions; it cites the heads of the streams that it was cut from.

mod export;
mod import;

use annals_domain::{
    Content, DeviceId, Fact, RecordKey, SessionId, StreamId, Timestamp, secrets::Masker,
};
#[cfg(fuzzing)]
pub use import::read_bundle;
pub use import::{BundleError, ImportedBundle, is_bundle};
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;

/// What goes into a bundle.
#[derive(Clone, Debug)]
pub struct Bundling {
    /// A session, and then its sub-agents.
    pub sessions: Vec<SessionId>,
    /// The streams that tell of them, less those that were superseded.
    pub streams: Vec<StreamId>,
    /// What masks secrets, if they are to be masked.
    pub masker: Masker,
}

#[derive(Serialize, Deserialize)]
struct Header {
    annals_bundle: u32,
    /// The [`Fact::SCHEMA`] of the entries.
    schema: i16,
    device: DeviceId,
    public_key: String,
    at: Timestamp,
    masked: bool,
    sessions: Vec<SessionId>,
    streams: Vec<Cited>,
}

#[derive(Serialize, Deserialize)]
struct Cited {
    stream: StreamId,
    revision: i32,
    version: i64,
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
    fact: Fact,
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
struct Lines(blake3::Hasher);

impl Lines {
    fn new() -> Self {
        Self(blake3::Hasher::new_derive_key("annals bundle 1"))
    }

    fn add(&mut self, line: &[u8]) {
        self.0.update(line).update(b"\n");
    }
}

/// Whether `fact` is about what an agent did. The rest would act on the importer's own log.
pub fn travels(fact: &Fact) -> bool {
    !matches!(
        fact,
        Fact::SessionStarred { .. }
            | Fact::SessionArchived { .. }
            | Fact::StreamSuperseded { .. }
            | Fact::ContentErased { .. }
            | Fact::CopiesErased { .. }
            | Fact::SecretErased { .. }
            | Fact::SecretNoted
            | Fact::ContentRedacted { .. }
            | Fact::SecretsRemoved { .. }
            | Fact::BundleImported { .. }
    )
}
