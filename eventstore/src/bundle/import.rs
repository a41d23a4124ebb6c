//! Reads a bundle into the log, in one transaction that commits only if the signature holds.

use std::io::{self, BufRead, Read};

use annals_domain::{
    Content, DeviceId, Event, Fact, Place, RecordKey, SessionId, SourceId, Timestamp,
    tombstones::Tombstones,
};
use base64::{Engine, prelude::BASE64_STANDARD};
use chrono::Datelike;

use super::{Entry, FORMAT, Header, Lines, Trailer, travels};
use crate::{
    Error, ImportLock, Store, Stream,
    commit::{self, Write},
    seal, signing,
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
    /// It is not as it was written.
    #[error("the bundle {0}, so nothing was imported. Have it exported and sent again")]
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

/// Where the events of one cited stream go.
struct Target {
    stream: Stream,
    /// How many of the coming events the log has already.
    held: i64,
    version: i64,
    waiting: Vec<Event>,
    /// Whether it has held anything that was forgotten here.
    is_copy: bool,
}

struct Reader<R> {
    input: R,
    line: Vec<u8>,
    number: u64,
}

impl<R: BufRead> Reader<R> {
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

impl Store {
    /// Verifies and appends a bundle. One that was imported before adds nothing; a later one of
    /// the same session adds what is new.
    pub async fn import_bundle(
        &self,
        lock: &ImportLock,
        input: impl BufRead,
        now: Timestamp,
    ) -> Result<ImportedBundle, BundleError> {
        let cut_short = || BundleError::Unsound("is cut short".into());
        let (mut reader, mut lines) = (Reader { input, line: Vec::new(), number: 0 }, Lines::new());
        let first = reader.next()?.ok_or_else(cut_short)?;
        lines.add(first);
        let header = parse_header(first)?.ok_or_else(|| reader.damaged())?;

        let mut tombstones = self.tombstones().await?;
        if tombstones.sessions.contains(&header.sessions[0]) {
            tombstones.sessions.extend(&header.sessions);
        }
        let mut client = self.client().await?;
        let db = client.transaction().await.map_err(Error::from)?;
        let mut targets = self.targets(&db, lock.device(), &header).await?;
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
                (events, waiting_bytes) = (events + self.flush(&db, &mut targets).await?, 0);
            }
        };
        if !signing::is_signed(&header.public_key, &lines.0.finalize(), &signature)
            || reader.next()?.is_some()
        {
            return Err(BundleError::Unsound("was changed after it was signed".into()));
        }
        events += self.flush(&db, &mut targets).await?;
        if events > 0 {
            self.note_origin(&db, lock.device(), &header, now).await?;
        }
        db.commit().await.map_err(Error::from)?;
        let Header { sessions, public_key, masked, .. } = header;
        Ok(ImportedBundle { sessions, events, public_key, masked })
    }

    async fn targets(
        &self,
        db: &Transaction<'_>,
        device: DeviceId,
        header: &Header,
    ) -> Result<Vec<Target>, Error> {
        commit::lock(db, self.tenant()).await?;
        let mut targets = Vec::new();
        for cited in &header.streams {
            // Named by the key as well, so that nobody else can continue it.
            let (key, root) = (&header.public_key, header.sessions[0]);
            let name = format!("{key} {root} {} {}", cited.stream, header.masked);
            let source = SourceId::derive("bundle", &name);
            // The importer's, since it writes it: sync would take another device's for a fork.
            let stream = Stream { device, source, revision: cited.revision };
            let version = self.version_in(db, stream.id()).await?;
            // A bundle that comes home has nothing to add to the streams that it was cut from.
            let is_own = self.version_in(db, cited.stream).await? >= cited.version;
            let held = if is_own { i64::MAX } else { version };
            targets.push(Target { stream, held, version, waiting: Vec::new(), is_copy: false });
        }
        Ok(targets)
    }

    async fn flush(&self, db: &Transaction<'_>, targets: &mut [Target]) -> Result<usize, Error> {
        let mut writes = Vec::new();
        for target in targets.iter_mut().filter(|target| !target.waiting.is_empty()) {
            writes.push(Write::new(target.stream, target.version, seal(&target.waiting)?));
            target.version += std::mem::take(&mut target.waiting).len() as i64;
        }
        for outcome in commit::write(db, self.tenant(), &writes).await? {
            outcome.accepted()?;
        }
        Ok(writes.iter().map(|write| write.events.len()).sum())
    }

    async fn note_origin(
        &self,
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
        let version = self.version_in(db, stream.id()).await?;
        self.flush(
            db,
            &mut [Target { stream, held: 0, version, waiting: notices.collect(), is_copy: false }],
        )
        .await
        .map(drop)
    }
}

impl Target {
    fn take(&mut self, mut event: Event, tombstones: &Tombstones) {
        self.is_copy |= tombstones.covers(&event);
        if self.held > 0 {
            self.held -= 1;
        } else {
            // A fork's title may be its forgotten parent's.
            if self.is_copy && matches!(event.fact, Fact::SessionTitled { .. }) {
                event.content = Content { withheld: true, ..Content::default() };
            }
            tombstones.clean(&mut event);
            self.waiting.push(event);
        }
    }
}

/// The events of a bundle up to its first fault, whoever signed it.
#[cfg(fuzzing)]
pub fn read_bundle(input: &[u8]) -> Vec<Event> {
    let mut reader = Reader { input, line: Vec::new(), number: 0 };
    let header = reader.next().ok().flatten().and_then(|line| parse_header(line).ok()?);
    std::iter::from_fn(|| Some(parse_entry(reader.next().ok()??, header.as_ref()?)?.1)).collect()
}

fn parse_header(line: &[u8]) -> Result<Option<Header>, BundleError> {
    let Ok(header) = serde_json::from_slice::<serde_json::Value>(line) else { return Ok(None) };
    let exceeds = |field: &str, known: i64| header[field].as_i64() > Some(known);
    if exceeds("annals_bundle", FORMAT.into()) || exceeds("schema", Fact::SCHEMA.into()) {
        return Err(BundleError::Newer);
    }
    Ok(serde_json::from_value(header).ok().filter(|header: &Header| !header.sessions.is_empty()))
}

fn parse_entry(line: &[u8], header: &Header) -> Option<(usize, Event)> {
    let Entry { stream, session, key, at, clock, line, fact, mut content, images } =
        serde_json::from_slice(line).ok()?;
    let is_sound = stream < header.streams.len()
        && header.sessions.contains(&session)
        && travels(&fact)
        && [at, clock].iter().all(|time| (1970..=9999).contains(&time.year()))
        && content.blobs().next().is_none()
        && content.images.len() == images.len()
        && !serde_json::to_string(&fact).ok()?.contains("\\u0000");
    for (image, encoded) in content.images.iter_mut().zip(images) {
        image.bytes = BASE64_STANDARD.decode(encoded).ok()?;
    }
    let event = Event { session, key, at, place: Place { clock, line }, fact, content };
    is_sound.then_some((stream, event))
}
