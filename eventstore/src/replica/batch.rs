//! A batch of events on its way between logs: its wire format, and the checks that need no log.

use std::io::{self, Read};

use annals_domain::{
    DeviceId, Event, Fact, Place, RecordKey, SessionId, SourceId, StreamId, StreamVersion,
    Timestamp,
};
use chrono::{Datelike, serde::ts_microseconds};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::{StreamHead, SyncCursor};
use crate::{
    EncodedEvent, Error, Stream,
    chain::{self, Hash, Salt},
    encode::{ZSTD_LEVEL, is_well_formed},
    erase, read,
};

/// The first bytes of a batch, with its format's version.
const MAGIC: &[u8] = b"annals batch 1\n";
/// A batch is closed at this size, or after one event that is larger.
pub(super) const USUAL_BYTES: usize = 4 << 20;
/// Far more than [`USUAL_BYTES`] can hold.
const MAX_EVENTS: usize = 100_000;
/// The limit on all images and long texts of a batch, unpacked.
const MAX_BLOB_BYTES: u64 = 2 << 30;

/// Events of some streams, in the order of the log that they come from.
#[derive(Default, Serialize, Deserialize)]
pub struct Batch {
    /// How far the sender's log has now been read.
    pub end: SyncCursor,
    /// Whether the sender's log has more events.
    pub has_more: bool,
    pub(super) runs: Vec<StreamSegment>,
    pub(super) events: Vec<WireEvent>,
}

/// The part of a stream that a batch holds.
#[derive(Serialize, Deserialize)]
pub(super) struct StreamSegment {
    pub device: DeviceId,
    pub source: SourceId,
    pub revision: i32,
    /// The version before its first event.
    pub after: StreamVersion,
    /// The link of that version.
    pub from_link: Hash,
    /// The link of its last event.
    pub to_link: Hash,
}

#[derive(Serialize, Deserialize)]
pub(super) struct WireEvent {
    pub run: usize,
    pub session: SessionId,
    pub key: RecordKey,
    #[serde(with = "ts_microseconds")]
    pub at: Timestamp,
    #[serde(with = "ts_microseconds")]
    pub clock: Timestamp,
    pub line: i64,
    pub schema: i16,
    pub facts: ByteBuf,
    #[serde(with = "serde_bytes")]
    pub digest: Hash,
    /// None once erased.
    pub content: Option<(Salt, ByteBuf)>,
    pub blobs: Vec<(String, ByteBuf)>,
}

/// Why some bytes are not a valid batch.
#[derive(Debug, thiserror::Error)]
pub enum BatchError {
    /// It is past a limit.
    #[error("the batch is larger than {0}")]
    Oversized(String),
    /// It is not a batch, or was damaged.
    #[error("the batch cannot be read: {0}")]
    Unreadable(String),
    /// A later release wrote it.
    #[error("a newer Annals wrote the batch. Upgrade the one that receives it")]
    Newer,
    /// Its events do not match their hashes.
    #[error("the batch was tampered with: {0}")]
    Tampered(String),
}

/// A batch whose events match their hashes.
pub struct VerifiedBatch {
    /// As in [`Batch`].
    pub end: SyncCursor,
    /// As in [`Batch`].
    pub has_more: bool,
    pub(super) chains: Vec<Chain>,
    pub(super) events: Vec<ReceivedEvent>,
}

/// A stream's links from version `after` on.
pub(super) struct Chain {
    pub stream: Stream,
    pub id: StreamId,
    pub after: StreamVersion,
    pub links: Vec<Hash>,
}

pub(super) struct ReceivedEvent {
    pub chain: usize,
    pub version: StreamVersion,
    pub fact: Fact,
    pub encoded: EncodedEvent,
}

impl Batch {
    /// The size past which a batch is refused, packed or unpacked.
    pub const MAX_BYTES: usize = 128 << 20;

    /// Makes new streams of `events`, in batches, and gives their heads.
    pub fn chain(events: &[(Stream, Event)]) -> Result<(Vec<Self>, Vec<StreamHead>), Error> {
        let (mut batches, mut size) = (vec![Self::default()], 0);
        let mut tips = std::collections::BTreeMap::new();
        for (stream, event) in events {
            let encoded = crate::encode(std::slice::from_ref(event))?.remove(0);
            if size > USUAL_BYTES {
                batches.push(Self::default());
                size = 0;
            }
            size += encoded.size();
            let id = stream.id();
            let (_, version, link) =
                tips.entry(id).or_insert((*stream, StreamVersion::ZERO, chain::genesis(id)));
            let next = chain::link(link, *version + 1, &encoded.hashed_fields());
            let last = batches.len() - 1;
            let Self { runs, events, .. } = &mut batches[last];
            let run = runs.iter().position(|run| run.stream() == *stream).unwrap_or_else(|| {
                runs.push(StreamSegment::new(*stream, *version, *link));
                runs.len() - 1
            });
            (*version, *link, runs[run].to_link) = (*version + 1, next, next);
            events.push(WireEvent::of(run, encoded));
        }
        let heads = tips.into_iter().map(|(id, (stream, version, link))| StreamHead {
            stream: id,
            device: stream.device,
            version,
            link: hex::encode(link),
        });
        Ok((batches, heads.collect()))
    }

    /// The session of its last event, which is the one that can make a batch too large.
    pub fn last_session(&self) -> Option<SessionId> {
        self.events.last().map(|event| event.session)
    }

    /// Its bytes on the wire, compressed.
    pub fn pack(&self) -> Result<Vec<u8>, Error> {
        let plain = postcard::to_stdvec(self).map_err(Error::encoding)?;
        let mut packer = zstd::Encoder::new(MAGIC.to_vec(), ZSTD_LEVEL).map_err(Error::encoding)?;
        packer.include_checksum(true).map_err(Error::encoding)?;
        io::Write::write_all(&mut packer, &plain).map_err(Error::encoding)?;
        packer.finish().map_err(Error::encoding)
    }

    /// Reads what [`Batch::pack`] wrote, and recomputes every hash.
    pub fn unpack(packed: &[u8]) -> Result<VerifiedBatch, BatchError> {
        let unreadable = |cause: &dyn ToString| BatchError::Unreadable(cause.to_string());
        let Some(packed) = packed.strip_prefix(MAGIC) else {
            return Err(match packed.starts_with(b"annals batch ") {
                true => BatchError::Newer,
                false => unreadable(&"it does not start as one"),
            });
        };
        let plain = unpack(packed, Self::MAX_BYTES as u64).map_err(|cause| unreadable(&cause))?;
        if plain.len() > Self::MAX_BYTES {
            return Err(BatchError::Oversized(format!("{} MB", Self::MAX_BYTES >> 20)));
        }
        postcard::from_bytes::<Self>(&plain).map_err(|cause| unreadable(&cause))?.check()
    }

    fn check(self) -> Result<VerifiedBatch, BatchError> {
        if self.events.len().max(self.runs.len()) > MAX_EVENTS {
            return Err(BatchError::Oversized(format!("{MAX_EVENTS} events")));
        }
        let mut chains = Vec::from_iter(self.runs.iter().map(|run| Chain {
            stream: run.stream(),
            id: run.stream().id(),
            after: run.after,
            links: vec![run.from_link],
        }));
        let distinct = std::collections::HashSet::<_>::from_iter(chains.iter().map(|it| it.id));
        if distinct.len() < chains.len()
            || chains.iter().any(|it| !(0..1 << 60).contains(&it.after.0))
        {
            return Err(BatchError::Unreadable("its streams are not in order".into()));
        }

        let (mut events, mut blob_room) = (Vec::new(), MAX_BLOB_BYTES);
        for wire_event in self.events {
            let (index, encoded) = (wire_event.run, EncodedEvent::from(wire_event));
            let chain = chains.get_mut(index);
            let chain =
                chain.ok_or_else(|| BatchError::Unreadable("an event has no stream".into()))?;
            let version = chain.after + chain.links.len() as i64;
            let fact = check_event(&encoded, &mut blob_room)?;
            let link = chain::link(&chain.tip(), version, &encoded.hashed_fields());
            chain.links.push(link);
            events.push(ReceivedEvent { chain: index, version, fact, encoded });
        }
        match chains.iter().zip(&self.runs).find(|(chain, run)| chain.tip() != run.to_link) {
            Some((Chain { id, .. }, _)) => Err(BatchError::Tampered(format!(
                "events of stream {id} were changed, reordered or removed"
            ))),
            None => Ok(VerifiedBatch { end: self.end, has_more: self.has_more, chains, events }),
        }
    }
}

impl VerifiedBatch {
    /// How many events it holds.
    pub fn events(&self) -> usize {
        self.events.len()
    }

    /// How many of them have lost their content.
    pub fn erased(&self) -> usize {
        self.events.iter().filter(|event| event.encoded.content.is_none()).count()
    }

    /// Moves `heads` past this batch. Returns false if the batch does not continue from them.
    pub fn follows(&self, heads: &mut Vec<StreamHead>) -> bool {
        self.chains.iter().all(|chain| {
            let known = heads.iter().position(|head| head.stream == chain.id);
            let before = known.map(|index| heads.swap_remove(index));
            let before = before.map(|head| (head.version, head.link));
            heads.push(StreamHead {
                stream: chain.id,
                device: chain.stream.device,
                version: chain.last(),
                link: hex::encode(chain.tip()),
            });
            before.unwrap_or_else(|| (StreamVersion::ZERO, hex::encode(chain::genesis(chain.id))))
                == (chain.after, hex::encode(chain.links[0]))
        })
    }
}

fn check_event(event: &EncodedEvent, blob_room: &mut u64) -> Result<Fact, BatchError> {
    let tampered =
        |what: &str| BatchError::Tampered(format!("{what} in session {}", event.session));
    let is_json = str::from_utf8(&event.facts).is_ok_and(|facts| facts.starts_with("{\"kind\":"));
    if !is_json || [event.at, event.place.clock].iter().any(|it| !(0..=9999).contains(&it.year())) {
        return Err(tampered("an event has impossible facts"));
    }
    let fact = Fact::decode(event.schema, &event.facts);
    if let Fact::Unknown(unknown) = &fact {
        // An erasure that was stored but not carried out would leave text that its owner believes
        // is gone.
        if erase::is_erasure_kind(&fact) {
            return Err(BatchError::Newer);
        } else if !is_well_formed(&unknown.json) {
            return Err(tampered("an event has impossible facts"));
        }
    }

    let mut named = std::collections::HashMap::new();
    if let Some((salt, json)) = &event.content {
        if chain::content_digest(salt, json) != event.digest {
            return Err(tampered("content was changed"));
        }
        if names_blobs(json) {
            let content = read::parse_content(json).unwrap_or_default();
            named.extend(content.blobs().map(|blob| (blob.name.clone(), (salt, blob.clone()))));
        }
    }
    for (name, packed) in &event.blobs {
        let (salt, blob) = named.remove(name).ok_or_else(|| tampered("a blob was added"))?;
        let too_large = || BatchError::Oversized(format!("{} MB unpacked", MAX_BLOB_BYTES >> 20));
        *blob_room = blob_room.checked_sub(blob.size).ok_or_else(too_large)?;
        if !unpack(packed, blob.size).is_ok_and(|bytes| chain::blob_ref(salt, &bytes) == blob) {
            return Err(tampered("an image or long text was changed"));
        }
    }
    if named.is_empty() { Ok(fact) } else { Err(tampered("an image or long text was removed")) }
}

/// Whether the content may name a blob. Nearly none does, and it then need not be parsed.
pub(super) fn names_blobs(json: &[u8]) -> bool {
    memchr::memmem::find(json, br#""checksum":"#).is_some()
}

/// Decompresses at most one byte more than `limit`.
pub(super) fn unpack(packed: &[u8], limit: u64) -> io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    zstd::Decoder::with_buffer(packed)?.take(limit.saturating_add(1)).read_to_end(&mut plain)?;
    Ok(plain)
}

impl Chain {
    pub fn last(&self) -> StreamVersion {
        self.after + self.links.len() as i64 - 1
    }

    fn tip(&self) -> Hash {
        self.links[self.links.len() - 1]
    }
}

impl StreamSegment {
    pub fn new(
        Stream { device, source, revision }: Stream,
        after: StreamVersion,
        link: Hash,
    ) -> Self {
        Self { device, source, revision, after, from_link: link, to_link: link }
    }

    fn stream(&self) -> Stream {
        Stream { device: self.device, source: self.source, revision: self.revision }
    }
}

impl WireEvent {
    fn of(run: usize, encoded: EncodedEvent) -> Self {
        let EncodedEvent { session, key, at, place, schema, facts, digest, content, blobs } =
            encoded;
        Self {
            run,
            session,
            key,
            at,
            clock: place.clock,
            line: place.line,
            schema,
            facts: facts.into(),
            digest,
            content: content.map(|(salt, json)| (salt, json.into())),
            blobs: blobs.into_iter().map(|(name, bytes)| (name, bytes.into())).collect(),
        }
    }
}

impl From<WireEvent> for EncodedEvent {
    fn from(wire_event: WireEvent) -> Self {
        let WireEvent {
            session, key, at, clock, line, schema, facts, digest, content, blobs, ..
        } = wire_event;
        Self {
            session,
            key,
            at,
            place: Place { clock, line },
            schema,
            facts: facts.into_vec(),
            digest,
            content: content.map(|(salt, json)| (salt, json.into_vec())),
            blobs: blobs.into_iter().map(|(name, bytes)| (name, bytes.into_vec())).collect(),
        }
    }
}

#[cfg(test)]
mod tests;
