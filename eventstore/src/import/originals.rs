//! The vendors' own bytes, kept beside the events that were read from them.
//!
//! Most of those bytes are in the events too, so their content is the prefix against which an original
//! is compressed. Before an event loses its content, [`detach`] makes its original stand alone.

use std::io::Read;

use annals_domain::{BlobRef, Content, Position, StreamId, StreamVersion, TenantId};
use base64::{Engine, prelude::BASE64_STANDARD};
use zstd::zstd_safe::{self, CCtx, CParameter};

use crate::{
    EncodedEvent, Error, Result, Store,
    commit::StreamWrite,
    read::{self, EventRow},
    row_struct,
    sql::{self, CopyIn, GenericClient, Transaction},
};

/// Little of a longer prefix would be found again, and it would take as much memory.
const MAX_PREFIX_BYTES: usize = 16 << 20;
/// Higher levels save little here. This one's own window and table are too small to reach back over a chunk into its prefix.
const PARAMETERS: [CParameter; 5] = [
    CParameter::CompressionLevel(1),
    CParameter::WindowLog(25),
    CParameter::HashLog(18),
    CParameter::MinMatch(7),
    // A damaged prefix must not give other bytes unnoticed.
    CParameter::ChecksumFlag(true),
];

/// A piece of a source, exactly as it was read.
#[derive(Debug)]
pub(super) struct Original {
    origin: StreamId,
    part: i32,
    /// The stream and versions of the events whose content is its prefix.
    events: Option<(StreamId, StreamVersion, StreamVersion)>,
    packed: Vec<u8>,
    digest: [u8; 32],
}

row_struct! {
    /// A row of `originals`.
    pub(crate) struct StoredOriginal<'a> {
        pub origin: StreamId,
        pub part: i32,
        stream: Option<StreamId>,
        after_version: Option<StreamVersion>,
        through_version: Option<StreamVersion>,
        bytes: &'a [u8],
    }
}

impl Original {
    /// Compresses part number `part`, from 1, of the revision that `origin` first read. `read` has the
    /// events that it gave.
    pub fn pack(
        origin: StreamId,
        part: i32,
        bytes: &[u8],
        read: Option<&StreamWrite>,
    ) -> Result<Self> {
        let prefix = read.and_then(|write| prefix_of(&write.events)).unwrap_or_default();
        let events = read.filter(|_| !prefix.is_empty()).map(|write| {
            let after = write.expected_version;
            (write.stream.id(), after, after + write.events.len() as i64)
        });
        let packed = compress(bytes, &prefix)?;
        Ok(Self { origin, part, events, digest: blake3::hash(&packed).into(), packed })
    }

    pub fn size(&self) -> usize {
        self.packed.len()
    }
}

/// The content of each event, followed by its blobs. `None` if that is too long.
fn prefix_of(events: &[EncodedEvent]) -> Option<Vec<u8>> {
    let mut prefix = Vec::new();
    for EncodedEvent { content, blobs, .. } in events {
        let (_, json) = content.as_ref()?;
        prefix.extend(json);
        let named = if blobs.is_empty() { Vec::new() } else { blobs_in(json) };
        for (blob, is_image) in named {
            let room = MAX_PREFIX_BYTES.checked_sub(prefix.len())?;
            let size = usize::try_from(blob.size).ok().filter(|size| *size <= room)?;
            let (_, packed) = blobs.iter().find(|(name, _)| *name == blob.name)?;
            add_blob(&mut prefix, &zstd::bulk::decompress(packed, size).ok()?, is_image);
        }
    }
    (prefix.len() <= MAX_PREFIX_BYTES).then_some(prefix)
}

/// The blobs that some stored content names, each with whether it is an image.
fn blobs_in(json: &[u8]) -> Vec<(BlobRef, bool)> {
    let Content { images, whole, .. } = read::parse_content(json).unwrap_or_default();
    let images = images.into_iter().filter_map(|image| Some((image.blob?, true)));
    images.chain(whole.map(|whole| (whole, false))).collect()
}

fn add_blob(prefix: &mut Vec<u8>, bytes: &[u8], is_image: bool) {
    match is_image {
        // As vendors write it.
        true => prefix.extend(BASE64_STANDARD.encode(bytes).as_bytes()),
        false => prefix.extend(bytes),
    }
}

fn compress(bytes: &[u8], prefix: &[u8]) -> Result<Vec<u8>> {
    let mut packed = Vec::with_capacity(zstd_safe::compress_bound(bytes.len()));
    let mut context = CCtx::create();
    (PARAMETERS.into_iter().try_for_each(|parameter| context.set_parameter(parameter).map(drop)))
        .and_then(|()| context.ref_prefix(prefix))
        .and_then(|_| context.compress2(&mut packed, bytes))
        .map_err(|code| Error::Encoding(zstd_safe::get_error_name(code).into()))?;
    packed.shrink_to_fit();
    Ok(packed)
}

impl StoredOriginal<'_> {
    pub async fn unpack(&self, db: &impl GenericClient, tenant: TenantId) -> Result<Vec<u8>> {
        let mut prefix = Vec::new();
        if let Some((stream, versions)) =
            self.stream.zip(self.after_version.zip(self.through_version))
        {
            for row in
                read::rows_of_stream(db, tenant, stream, versions).await?.all::<EventRow>()?
            {
                let json = row.content.unwrap_or_default();
                prefix.extend(json);
                for (blob, is_image) in blobs_in(json) {
                    let bytes = read::blob(db, tenant, row.position, &blob).await?;
                    add_blob(&mut prefix, &bytes.unwrap_or_default(), is_image);
                }
            }
        }
        let mut bytes = Vec::new();
        zstd::Decoder::with_ref_prefix(self.bytes, &prefix)
            .and_then(|mut decoder| decoder.read_to_end(&mut bytes))
            .map_err(|_| damaged(self.origin, self.part))?;
        Ok(bytes)
    }

    /// Stores `bytes` in its place, without a prefix. Only an erasure may.
    pub async fn replace(
        &self,
        db: &Transaction<'_>,
        tenant: TenantId,
        bytes: &[u8],
    ) -> Result<()> {
        let packed = compress(bytes, &[])?;
        let digest = blake3::hash(&packed);
        let update = "update originals
            set (digest, bytes, stream, after_version, through_version) = ($4, $5, null, null, null)
            where tenant = $1 and origin = $2 and part = $3";
        let values: sql::Values = &[&tenant, &self.origin, &self.part, &digest.as_slice(), &packed];
        sql::execute(db, update, values).await.map(drop)
    }
}

fn damaged(origin: StreamId, part: i32) -> Error {
    Error::Damaged(format!("part {part} of the original of stream {origin}"))
}

/// The bytes of one part of a revision.
pub async fn read_original(store: &Store, origin: StreamId, part: i32) -> Result<Vec<u8>> {
    let mut client = store.client().await?;
    // In one snapshot, or an erasure could come between the original and its prefix.
    let db = client.snapshot().await?;
    let query = "select * from originals where tenant = $1 and origin = $2 and part = $3";
    let rows = sql::query(&db, query, &[&store.tenant(), &origin, &part]).await?;
    let stored = rows.first::<StoredOriginal>()?.ok_or_else(|| damaged(origin, part))?;
    stored.unpack(&db, store.tenant()).await
}

/// Makes the originals that may depend on the events at `positions` stand alone.
pub(crate) async fn detach(
    db: &Transaction<'_>,
    tenant: TenantId,
    positions: &[Position],
) -> Result<()> {
    let dependent = "select o.* from (
            select stream, min(version) first, max(version) last from unnest($2::bigint[]) wanted, lateral (
                select stream, version from events where tenant = $1 and position = wanted limit 1) e
            group by stream) erased,
        lateral (
            select * from originals
            where tenant = $1 and stream = erased.stream and through_version >= first and after_version < last
            offset 0) o";
    let portal = db.bind(&db.prepared(dependent).await?, &[&tenant, &positions]).await?;
    while let Some(stored) = sql::fetch(db, &portal, 1).await?.first::<StoredOriginal>()? {
        match stored.unpack(db, tenant).await {
            Ok(bytes) => stored.replace(db, tenant, &bytes).await?,
            // It is lost already, and must not keep a session from being forgotten.
            Err(Error::Damaged(_)) => {}
            Err(other) => return Err(other),
        }
    }
    Ok(())
}

/// Stores `originals`. A part can be stored only once, which stops a writer with an outdated cursor
/// even if what it read gave no events.
pub(super) async fn save(
    db: &Transaction<'_>,
    tenant: TenantId,
    originals: &[Original],
) -> Result<()> {
    if originals.is_empty() {
        return Ok(());
    }
    let columns = "tenant, origin, part, digest, bytes, stream, after_version, through_version";
    let mut copy = CopyIn::start(db, "originals", columns).await?;
    for Original { origin, part, events, packed, digest } in originals {
        let (stream, after, through) =
            (events.map(|it| it.0), events.map(|it| it.1), events.map(|it| it.2));
        copy.row(&[&tenant, origin, part, &digest.as_slice(), packed, &stream, &after, &through])
            .await?;
    }
    copy.finish().await
}
