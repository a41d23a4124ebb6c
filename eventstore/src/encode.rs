//! Encodes events for the log: the costly part of an append, done before any lock is taken.

use annals_domain::{BlobRef, Content, Event, Image, Place, RecordKey, SessionId, Timestamp, text};
use chrono::SubsecRound;

use crate::{
    Error, Result,
    chain::{self, Hash, HashedFields, Salt},
    read::decode_content,
};

/// Longer content goes to a blob, so that a page of events is always small.
const MAX_INLINE_BYTES: usize = 32 << 10;
const PREVIEW_BYTES: usize = 4 << 10;
/// Higher levels save little on this data and cost import speed.
pub(crate) const ZSTD_LEVEL: i32 = 3;

/// An event that is ready to append.
#[derive(Debug)]
pub struct EncodedEvent {
    pub(crate) session: SessionId,
    pub(crate) key: RecordKey,
    pub(crate) at: Timestamp,
    pub(crate) place: Place,
    pub(crate) schema: i16,
    pub(crate) facts: Vec<u8>,
    pub(crate) digest: Hash,
    /// `None` if this is a copy of an event that had been erased.
    pub(crate) content: Option<(Salt, Vec<u8>)>,
    /// By name, compressed.
    pub(crate) blobs: Vec<(String, Vec<u8>)>,
}

/// Salts, encodes and hashes `events`.
pub fn encode(events: &[Event]) -> Result<Vec<EncodedEvent>> {
    let mut salts = vec![Salt::default(); events.len()];
    getrandom::fill(salts.as_flattened_mut()).map_err(Error::encoding)?;
    events.iter().zip(salts).map(|(event, salt)| EncodedEvent::new(event, salt)).collect()
}

impl EncodedEvent {
    pub(crate) fn new(event: &Event, salt: Salt) -> Result<Self> {
        let mut blobs = Vec::new();
        let content = encode_content(&event.content, |bytes| {
            let blob = chain::blob_ref(&salt, bytes);
            if blobs.iter().all(|(name, _)| *name != blob.name) {
                let packed = zstd::bulk::compress(bytes, ZSTD_LEVEL).map_err(Error::encoding)?;
                blobs.push((blob.name.clone(), packed));
            }
            Ok(blob)
        })?;
        let (schema, facts) = event.fact.encode().map_err(Error::encoding)?;
        Ok(Self {
            session: event.session,
            key: event.key,
            // Rounded to microseconds, as PostgreSQL stores them.
            at: event.at.trunc_subsecs(6),
            place: Place { clock: event.place.clock.trunc_subsecs(6), line: event.place.line },
            facts,
            digest: chain::content_digest(&salt, &content),
            schema,
            content: Some((salt, content)),
            blobs,
        })
    }

    /// Changes `event`, from which this was encoded, to what reading it back would give.
    pub(crate) fn match_stored(&self, event: &mut Event) {
        (event.at, event.place) = (self.at, self.place);
        if let Some((_, json)) = self.content.as_ref().filter(|_| !self.blobs.is_empty()) {
            event.content = decode_content(json);
        }
    }

    /// Roughly how many bytes it adds to a batch.
    pub fn size(&self) -> usize {
        let blobs: usize = self.blobs.iter().map(|(_, bytes)| bytes.len()).sum();
        size_of::<Self>()
            + self.facts.len()
            + self.content.as_ref().map_or(0, |(_, json)| json.len())
            + blobs
    }

    pub(crate) fn hashed_fields(&self) -> HashedFields<'_> {
        let Self { session, key, at, place, schema, .. } = *self;
        HashedFields { session, key, at, place, schema, facts: &self.facts, digest: &self.digest }
    }
}

/// The bytes to store in the event's row. Images and long content are passed to `keep` as blobs.
fn encode_content(
    content: &Content,
    mut keep: impl FnMut(&[u8]) -> Result<BlobRef>,
) -> Result<Vec<u8>> {
    let to_json = |content: &Content| {
        let mut json = Vec::with_capacity(content.text.len() + content.text.len() / 8 + 64);
        serde_json::to_writer(&mut json, content).map(|()| json).map_err(Error::encoding)
    };
    let kept = |image: &Image| {
        Ok(Image {
            media_type: image.media_type.clone(),
            bytes: Vec::new(),
            blob: Some(keep(&image.bytes)?),
        })
    };
    let images = content.images.iter().map(kept).collect::<Result<Vec<_>>>()?;
    let written = || Content {
        subject: content.subject.clone(),
        text: content.text.clone(),
        input: content.input.clone(),
        ..Content::default()
    };
    // Images are left out here: their names are salted, and every copy must get the same checksum.
    let json = if images.is_empty() { to_json(content)? } else { to_json(&written())? };
    if json.len() <= MAX_INLINE_BYTES {
        return if images.is_empty() {
            Ok(json)
        } else {
            to_json(&Content { images, ..written() })
        };
    }
    to_json(&Content {
        subject: text::clip(&content.subject, PREVIEW_BYTES).into(),
        text: text::clip(&content.text, PREVIEW_BYTES).into(),
        input: serde_json::Value::Null,
        images,
        whole: Some(keep(&json)?),
        withheld: false,
    })
}

/// Whether facts from outside are JSON of the form that SQL relies on: one line, with the kind
/// first, and no NUL.
pub(crate) fn is_well_formed(facts: &str) -> bool {
    let kind = facts.strip_prefix(r#"{"kind":""#).and_then(|rest| rest.split('"').next());
    let json = serde_json::from_str::<serde_json::Value>(facts);
    kind.zip(json.ok()).is_some_and(|(kind, json)| json["kind"] == kind)
        && facts.ends_with('}')
        && !facts.contains(['\n', '\r'])
        && !facts.contains("\\u0000")
}
