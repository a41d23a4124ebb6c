//! Large appends, which commit events together with their originals and cursors.

use annals_domain::{Event, StreamId, StreamVersion};

use super::{
    originals::{self, Original},
    progress,
};
use crate::{
    Appended, EncodedEvent, RecordedEvent, Result, Store, Stream,
    commit::{self, StreamWrite, WriteOutcome},
    encode,
    import::{Cursor, ImportLock, SeenFile},
};

/// A batch of an import: events, with the originals they came from and the cursors past them.
#[derive(Debug, Default)]
pub struct ImportBatch {
    writes: Vec<StreamWrite>,
    /// For each write, its events as reading them back would give them. Empty if they were not
    /// kept.
    decoded: Vec<Vec<Event>>,
    originals: Vec<Original>,
    /// How far sources have now been read. If a source has two, the later one counts.
    pub cursors: Vec<Cursor>,
    /// The files that were looked at.
    pub files: Vec<SeenFile>,
}

impl ImportBatch {
    /// Adds events for a stream that must be at `expected_version`.
    pub fn push(
        &mut self,
        stream: Stream,
        expected_version: StreamVersion,
        events: Vec<EncodedEvent>,
    ) {
        self.writes.push(StreamWrite::new(stream, expected_version, events));
        self.decoded.push(Vec::new());
    }

    /// Encodes and adds `events`, and keeps them for [`append_and_return`].
    pub fn push_events(
        &mut self,
        stream: Stream,
        expected_version: StreamVersion,
        mut events: Vec<Event>,
    ) -> Result<()> {
        let encoded = encode(&events)?;
        events.iter_mut().zip(&encoded).for_each(|(event, encoded)| encoded.match_stored(event));
        self.writes.push(StreamWrite::new(stream, expected_version, encoded));
        self.decoded.push(events);
        Ok(())
    }

    /// Keeps the `bytes` from which the events that were added last were read, as part number `part`,
    /// from 1, of the revision that `origin` first read.
    pub fn keep_original(&mut self, origin: StreamId, part: i32, bytes: &[u8]) -> Result<()> {
        self.originals.push(Original::pack(origin, part, bytes, self.writes.last())?);
        Ok(())
    }

    /// Adds everything in `later`.
    pub fn merge(&mut self, later: Self) {
        self.writes.extend(later.writes);
        self.decoded.extend(later.decoded);
        self.originals.extend(later.originals);
        self.cursors.extend(later.cursors);
        self.files.extend(later.files);
    }

    /// How many events it holds.
    pub fn events(&self) -> usize {
        self.writes.iter().map(|write| write.events.len()).sum()
    }

    /// Roughly how many bytes it holds.
    pub fn size(&self) -> usize {
        let events = self.writes.iter().flat_map(|write| &write.events).map(EncodedEvent::size);
        let originals = self.originals.iter().map(Original::size);
        let cursors = self.cursors.iter().map(|cursor| size_of::<Cursor>() + cursor.state.len());
        events.chain(originals).chain(cursors).sum::<usize>()
            + self.files.len() * size_of::<SeenFile>()
    }
}

/// Appends a batch in one transaction. On any conflict, nothing is appended.
pub async fn append(store: &Store, batch: &ImportBatch) -> Result<()> {
    commit_batch(store, batch, None, async { Ok(()) }).await.map(drop)
}

/// Like [`append`], but returns the events of [`ImportBatch::push_events`] as the log now has them.
///
/// The originals, which need no lock, are written at once. The rest waits for `turn`, so that a
/// batch can begin while the one before it is being committed.
pub async fn append_and_return(
    store: &Store,
    batch: ImportBatch,
    lock: &ImportLock,
    turn: impl Future<Output = Result<()>>,
) -> Result<Vec<RecordedEvent>> {
    let ends = commit_batch(store, &batch, Some(lock), turn).await?;
    let mut recorded = Vec::with_capacity(batch.events());
    for ((write, events), end) in batch.writes.iter().zip(batch.decoded).zip(ends) {
        let (stream, count) = (write.stream.id(), events.len() as i64);
        recorded.extend(events.into_iter().zip(1 - count..).map(|(event, back)| {
            RecordedEvent::new(end.position + back, stream, end.version + back, event)
        }));
    }
    Ok(recorded)
}

async fn commit_batch(
    store: &Store,
    batch: &ImportBatch,
    lock: Option<&ImportLock>,
    turn: impl Future<Output = Result<()>>,
) -> Result<Vec<Appended>> {
    let (tenant, mut db) = (store.tenant(), store.client().await?);
    let transaction = db.transaction().await?;
    if let Some(lock) = lock {
        // If the lock was lost, the batch may hold text that was erased after it was read.
        lock.confirm().await?;
    }
    originals::save(&transaction, tenant, &batch.originals).await?;
    turn.await?;
    let mut ends = Vec::new();
    for outcome in commit::write(&transaction, tenant, &batch.writes).await? {
        match outcome {
            WriteOutcome::Appended(end) => ends.push(end),
            refused => refused.accepted()?,
        }
    }
    progress::save_cursors(&transaction, tenant, batch).await?;
    progress::save_files(&transaction, tenant, batch).await?;
    transaction.commit().await?;
    Ok(ends)
}
