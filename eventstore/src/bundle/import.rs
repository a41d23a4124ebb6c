//! Reads a bundle into the log, in one transaction that commits only if the signature holds.

use std::io::{self, BufRead, Read};

use annals_domain::{
    Content, DeviceId, Event, Fact, Place, RecordKey, SessionId, SourceId, StreamVersion,
    Timestamp, UnknownFact, tombstones::Tombstones,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::Datelike;

use super::{Entry, FORMAT, Header, LineHasher, Trailer, is_portable};
use crate::{
    Error, Store, Stream,
    commit::{self, StreamWrite},
    encode,
    encode::is_well_formed,
    erase,
    import::ImportLock,
    signing,
    sql::Transaction,
};

/// Room for the longest line of a vendor's file, with its images in base64.
const MAX_LINE_BYTES: u64 = 512 << 20;
const BATCH_BYTES: usize = 4 << 20;
const BOM: &[u8] = annals_domain::text::BOM.as_bytes();

/// What came in a bundle.
#[derive(Clone, Debug)]
pub struct ImportedBundle {
    /// Its sessions.
    pub sessions: Vec<SessionId>,
    /// The events that the log did not have.
    pub events: usize,
    /// The key that signed it. Only its sender can tell whether that is theirs.
    pub public_key: String,
    /// Whether its secrets were masked.
    pub masked: bool,
}

/// Why a bundle was not imported. Nothing of it was stored.
#[derive(Debug, thiserror::Error)]
pub enum BundleError {
    /// It was damaged, cut short or changed after it was signed.
    #[error("the bundle {0}, so nothing was imported. Ask its sender to export it again")]
    Unsound(String),
    /// A later release wrote it.
    #[error("a newer Annals wrote this bundle. Upgrade Annals")]
    Newer,
    /// It could not be read.
    #[error("the bundle cannot be read: {0}")]
    Unreadable(#[from] io::Error),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] Error),
}

/// Whether a file that begins with `start` is a bundle.
pub fn is_bundle(start: &[u8]) -> bool {
    start.strip_prefix(BOM).unwrap_or(start).trim_ascii_start().starts_with(b"{\"annals_bundle\"")
}

/// The stream that receives the events of one of the bundle's streams.
struct ImportedStream {
    stream: Stream,
    /// How many of the next events the log already has.
    held: i64,
    version: StreamVersion,
    waiting: Vec<Event>,
    /// Whether it has held anything that was forgotten here.
    is_copy: bool,
}

struct BundleReader<R> {
    input: R,
    line: Vec<u8>,
    number: u64,
}

impl<R: BufRead> BundleReader<R> {
    /// The next line that is not blank.
    fn next(&mut self) -> Result<Option<&[u8]>, BundleError> {
        self.line.clear();
        while self.line.trim_ascii().is_empty() {
            self.number += 1;
            let mut limited = (&mut self.input).take(MAX_LINE_BYTES);
            if limited.read_until(b'\n', &mut self.line)? == 0 {
                return Ok(None);
            }
        }
        Ok(Some(self.line.strip_prefix(BOM).unwrap_or(&self.line).trim_ascii()))
    }

    fn damaged(&self) -> BundleError {
        BundleError::Unsound(format!("is damaged on line {}", self.number))
    }
}

/// Verifies and appends a bundle. One that was imported before adds nothing; a later one of
/// the same session adds what is new.
pub async fn import(
    store: &Store,
    lock: &ImportLock,
    input: impl BufRead,
    now: Timestamp,
) -> Result<ImportedBundle, BundleError> {
    let cut_short = || BundleError::Unsound("is cut short".into());
    let (mut reader, mut lines) =
        (BundleReader { input, line: Vec::new(), number: 0 }, LineHasher::new());
    let first = reader.next()?.ok_or_else(cut_short)?;
    lines.add(first);
    let header = parse_header(first)?.ok_or_else(|| reader.damaged())?;

    let mut tombstones = erase::tombstones(store).await?;
    if tombstones.sessions.contains(&header.sessions[0]) {
        tombstones.sessions.extend(&header.sessions);
    }
    let mut client = store.client().await?;
    let db = client.transaction().await.map_err(Error::from)?;
    let mut targets = targets(store, &db, lock.device(), &header).await?;
    let (mut events, mut waiting_bytes) = (0, 0);
    let signature = loop {
        let line = reader.next()?.ok_or_else(cut_short)?;
        if let Ok(Trailer { signature }) = serde_json::from_slice(line) {
            break signature;
        }
        lines.add(line);
        waiting_bytes += line.len();
        let (index, event) = parse_entry(line, &header).ok_or_else(|| reader.damaged())?;
        targets[index].take(event, &tombstones);
        if waiting_bytes > BATCH_BYTES {
            (events, waiting_bytes) = (events + flush(store, &db, &mut targets).await?, 0);
        }
    };
    if !signing::is_signed(&header.public_key, &lines.0.finalize(), &signature)
        || reader.next()?.is_some()
    {
        return Err(BundleError::Unsound("was changed after it was signed".into()));
    }
    events += flush(store, &db, &mut targets).await?;
    if events > 0 {
        record_origin(store, &db, lock.device(), &header, now).await?;
    }
    db.commit().await.map_err(Error::from)?;
    let Header { sessions, public_key, masked, .. } = header;
    Ok(ImportedBundle { sessions, events, public_key, masked })
}

async fn targets(
    store: &Store,
    db: &Transaction<'_>,
    device: DeviceId,
    header: &Header,
) -> Result<Vec<ImportedStream>, Error> {
    commit::lock(db, store.tenant()).await?;
    let mut targets = Vec::new();
    for origin in &header.streams {
        // The name includes the key, so that another signer cannot continue this stream.
        let (key, root) = (&header.public_key, header.sessions[0]);
        let name = format!("{key} {root} {} {}", origin.stream, header.masked);
        let source = SourceId::derive("bundle", &name);
        // The importing device owns the stream. Sync would treat any other device's as a fork.
        let stream = Stream { device, source, revision: origin.revision };
        let version = store.version_in(db, stream.id()).await?;
        // A bundle imported into the log that exported it has nothing to add.
        let is_own = store.version_in(db, origin.stream).await? >= origin.version;
        let held = if is_own { i64::MAX } else { version.0 };
        targets.push(ImportedStream { stream, held, version, waiting: Vec::new(), is_copy: false });
    }
    Ok(targets)
}

async fn flush(
    store: &Store,
    db: &Transaction<'_>,
    targets: &mut [ImportedStream],
) -> Result<usize, Error> {
    let mut writes = Vec::new();
    for target in targets.iter_mut().filter(|target| !target.waiting.is_empty()) {
        writes.push(StreamWrite::new(target.stream, target.version, encode(&target.waiting)?));
        target.version += std::mem::take(&mut target.waiting).len() as i64;
    }
    for outcome in commit::write(db, store.tenant(), &writes).await? {
        outcome.accepted()?;
    }
    Ok(writes.iter().map(|write| write.events.len()).sum())
}

async fn record_origin(
    store: &Store,
    db: &Transaction<'_>,
    device: DeviceId,
    header: &Header,
    now: Timestamp,
) -> Result<(), Error> {
    let fact = Fact::BundleImported { device: header.device, key: header.public_key.clone() };
    let notices = header.sessions.iter().map(|&session| {
        let key = RecordKey::derive(&[fact.kind(), &session.to_string(), &now.to_rfc3339()]);
        Event::new(session, key, now, fact.clone())
    });
    let stream = Stream::of_device(device);
    let version = store.version_in(db, stream.id()).await?;
    flush(
        store,
        db,
        &mut [ImportedStream {
            stream,
            held: 0,
            version,
            waiting: notices.collect(),
            is_copy: false,
        }],
    )
    .await
    .map(drop)
}

impl ImportedStream {
    fn take(&mut self, mut event: Event, tombstones: &Tombstones) {
        self.is_copy |= tombstones.covers(&event);
        if self.held > 0 {
            self.held -= 1;
        } else {
            // A fork's title may be its forgotten parent's.
            if self.is_copy && event.fact.stored_kind() == "session_titled" {
                event.content = Content { withheld: true, ..Content::default() };
            }
            tombstones.clean(&mut event);
            self.waiting.push(event);
        }
    }
}

/// The events of a bundle up to its first fault, without checking its signature.
#[cfg(fuzzing)]
pub fn read_bundle(input: &[u8]) -> Vec<Event> {
    let mut reader = BundleReader { input, line: Vec::new(), number: 0 };
    let header = reader.next().ok().flatten().and_then(|line| parse_header(line).ok()?);
    std::iter::from_fn(|| Some(parse_entry(reader.next().ok()??, header.as_ref()?)?.1)).collect()
}

fn parse_header(line: &[u8]) -> Result<Option<Header>, BundleError> {
    let Ok(header) = serde_json::from_slice::<serde_json::Value>(line) else { return Ok(None) };
    if header["annals_bundle"].as_i64() > Some(FORMAT.into()) {
        return Err(BundleError::Newer);
    }
    Ok(serde_json::from_value(header).ok().filter(|header: &Header| !header.sessions.is_empty()))
}

fn parse_entry(line: &[u8], header: &Header) -> Option<(usize, Event)> {
    let Entry { stream, session, key, at, clock, line, schema, fact, mut content, images } =
        serde_json::from_slice(line).ok()?;
    let (schema, json) = (schema.unwrap_or(header.schema), fact.get());
    let mut fact = Fact::decode(schema, json.as_bytes());
    if fact.encode().ok()? != (schema, json.into()) {
        // A newer release added fields, which encoding it again would drop.
        fact = Fact::Unknown(UnknownFact { schema, json: json.into() });
    }
    let is_sound = stream < header.streams.len()
        && header.sessions.contains(&session)
        && is_portable(&fact)
        && [at, clock].iter().all(|time| (1970..=9999).contains(&time.year()))
        && content.blobs().next().is_none()
        && content.images.len() == images.len()
        && is_well_formed(json);
    for (image, encoded) in content.images.iter_mut().zip(images) {
        image.bytes = BASE64_STANDARD.decode(encoded).ok()?;
    }
    let event = Event { session, key, at, place: Place { clock, line }, fact, content };
    is_sound.then_some((stream, event))
}
