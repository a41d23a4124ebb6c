//! The batches in which an import appends.

use annals_domain::Event;

use crate::{
    Appended, Cursor, ImportLock, Original, Recorded, Result, Sealed, SeenFile, Store, Stream,
    commit::{self, Outcome, Write},
    progress, seal,
};

/// A batch of an import: events, with the originals they came from and the cursors past them.
#[derive(Debug, Default)]
pub struct Bulk {
    writes: Vec<Write>,
    /// For each write, its events as reading them back would give them; or none.
    decoded: Vec<Vec<Event>>,
    /// The bytes that were read.
    pub originals: Vec<Original>,
    /// How far sources have now been read. Of two for one source, the later counts.
    pub cursors: Vec<Cursor>,
    /// The files that were looked at.
    pub files: Vec<SeenFile>,
}

impl Bulk {
    /// Adds events for a stream that must be at `expected_version`.
    pub fn push(&mut self, stream: Stream, expected_version: i64, events: Vec<Sealed>) {
        self.writes.push(Write::new(stream, expected_version, events));
        self.decoded.push(Vec::new());
    }

    /// Seals and adds `events`, and keeps them for [`Store::append_and_return`].
    pub fn push_events(
        &mut self,
        stream: Stream,
        expected_version: i64,
        mut events: Vec<Event>,
    ) -> Result<()> {
        let sealed = seal(&events)?;
        events.iter_mut().zip(&sealed).for_each(|(event, sealed)| sealed.conform(event));
        self.writes.push(Write::new(stream, expected_version, sealed));
        self.decoded.push(events);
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
        let events = self.writes.iter().flat_map(|write| &write.events).map(Sealed::size);
        let originals = self.originals.iter().map(Original::size);
        let cursors = self.cursors.iter().map(|cursor| size_of::<Cursor>() + cursor.state.len());
        events.chain(originals).chain(cursors).sum::<usize>()
            + self.files.len() * size_of::<SeenFile>()
    }
}

impl Store {
    /// Appends a batch in one transaction: all of it, or on any conflict none.
    pub async fn append_bulk(&self, bulk: &Bulk) -> Result<()> {
        self.commit_bulk(bulk, None, async { Ok(()) }).await.map(drop)
    }

    /// The same, and returns the events of [`Bulk::push_events`] as the log now has them.
    ///
    /// The originals, which need no lock, are written at once. The rest waits for `turn`, so that
    /// a batch can begin while the one before it is being committed.
    pub async fn append_and_return(
        &self,
        bulk: Bulk,
        lock: &ImportLock,
        turn: impl Future<Output = Result<()>>,
    ) -> Result<Vec<Recorded>> {
        let ends = self.commit_bulk(&bulk, Some(lock), turn).await?;
        let mut recorded = Vec::with_capacity(bulk.events());
        for ((write, events), end) in bulk.writes.iter().zip(bulk.decoded).zip(ends) {
            let (stream, count) = (write.stream.id(), events.len() as i64);
            recorded.extend(events.into_iter().zip(1 - count..).map(|(event, back)| {
                Recorded::new(end.position + back, stream, end.version + back, event)
            }));
        }
        Ok(recorded)
    }

    async fn commit_bulk(
        &self,
        bulk: &Bulk,
        lock: Option<&ImportLock>,
        turn: impl Future<Output = Result<()>>,
    ) -> Result<Vec<Appended>> {
        let (tenant, mut db) = (self.tenant(), self.client().await?);
        let transaction = db.transaction().await?;
        if let Some(lock) = lock {
            // Without it, the batch may hold what has been erased since it was read.
            lock.confirm().await?;
        }
        progress::save_originals(&transaction, tenant, bulk).await?;
        turn.await?;
        let mut ends = Vec::new();
        for outcome in commit::write(&transaction, tenant, &bulk.writes).await? {
            match outcome {
                Outcome::Appended(end) => ends.push(end),
                refused => refused.accepted()?,
            }
        }
        progress::save_cursors(&transaction, tenant, bulk).await?;
        progress::save_files(&transaction, tenant, bulk).await?;
        transaction.commit().await?;
        Ok(ends)
    }
}
