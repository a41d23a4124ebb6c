//! Single appends. Those that wait at the same time share one commit.

use std::{borrow::Cow, sync::Arc};

use annals_domain::{Event, Position, StreamId, StreamVersion, tombstones::Tombstones};
use tokio::sync::{Mutex, mpsc, oneshot};
use uuid::Uuid;

use crate::{
    EncodedEvent, Error, Result, Store, Stream,
    chain::{HashedFields, Salt},
    commit::{self, StreamWrite, WriteOutcome},
    encode, erase,
    optimistic::KnownHeads,
    read::{self, EventRow},
    sql::{self, GenericClient},
};

const MAX_SHARED_COMMIT: usize = 256;

/// Events for one stream, appended all or none.
#[derive(Clone, Debug)]
pub struct Append {
    /// Chosen by the caller. Sending the same append again succeeds and adds nothing.
    pub id: Uuid,
    /// Where the events go.
    pub stream: Stream,
    /// The version that the stream must be at; 0 for a new one.
    pub expected_version: StreamVersion,
    /// The events.
    pub events: Vec<Event>,
}

/// Where an append ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Appended {
    /// The stream's version after it.
    pub version: StreamVersion,
    /// The log's position after it.
    pub position: Position,
}

type QueuedWrite = (StreamWrite, oneshot::Sender<Result<WriteOutcome>>);

/// Appends that wait while another commit is under way, and then share the next.
pub(crate) struct AppendQueue {
    sender: mpsc::UnboundedSender<QueuedWrite>,
    /// Held by the task that is committing.
    turn: Mutex<(mpsc::UnboundedReceiver<QueuedWrite>, KnownHeads)>,
    /// The tombstones as of a position. A commit reports when there are newer ones.
    erased: Mutex<(Position, Arc<Tombstones>)>,
}

impl Default for AppendQueue {
    fn default() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self { sender, turn: (receiver, KnownHeads::default()).into(), erased: Mutex::default() }
    }
}

impl Store {
    /// Appends durably, leaving out any text that was erased from this log.
    pub async fn append(&self, append: &Append) -> Result<Appended> {
        let Append { id, stream, expected_version, .. } = *append;
        loop {
            let (last_erasure, tombstones) = self.queue.erased.lock().await.clone();
            let mut events = Cow::from(&append.events);
            if last_erasure > 0 {
                events.to_mut().iter_mut().for_each(|event| tombstones.clean(event));
            }
            let write = StreamWrite {
                id: Some(id),
                cleaned_through: Some(last_erasure),
                ..StreamWrite::new(stream, expected_version, encode(&events)?)
            };
            match self.commit_with_others(write).await? {
                WriteOutcome::Appended(appended) => return Ok(appended),
                WriteOutcome::Conflict(conflict) => return Err(conflict),
                WriteOutcome::Repeated { position, count } => {
                    return self.compare_with_earlier(append, position, count).await;
                }
                WriteOutcome::NeedsCleaning(last_erasure) => {
                    let tombstones = erase::tombstones(self).await?;
                    *self.queue.erased.lock().await = (last_erasure, tombstones.into());
                }
            }
        }
    }

    /// Appends `events` to a stream that other processes write too, whatever its version is.
    pub async fn append_to_end(&self, stream: Stream, events: Vec<Event>) -> Result<Appended> {
        let expected_version = self.version(stream).await?;
        let mut append = Append { id: Uuid::new_v4(), stream, expected_version, events };
        loop {
            match self.append(&append).await {
                Err(Error::Conflict { actual, .. }) => append.expected_version = actual,
                outcome => return outcome,
            }
        }
    }

    async fn commit_with_others(&self, write: StreamWrite) -> Result<WriteOutcome> {
        let (reply, outcome) = oneshot::channel();
        let stopped = || Error::Unavailable("the program is shutting down".into());
        self.queue.sender.send((write, reply)).map_err(|_| stopped())?;
        // In a task of its own, so that cancelling one caller does not cancel the others.
        tokio::spawn(self.clone().commit_waiting());
        outcome.await.map_err(|_| stopped())?
    }

    /// The number of events in `stream`.
    pub async fn version(&self, stream: Stream) -> Result<StreamVersion> {
        self.version_in(&self.client().await?, stream.id()).await
    }

    pub(crate) async fn version_in(
        &self,
        db: &impl GenericClient,
        stream: StreamId,
    ) -> Result<StreamVersion> {
        let query = "select version from streams where tenant = $1 and stream = $2";
        Ok(sql::query(db, query, &[&self.tenant(), &stream])
            .await?
            .first_value()?
            .unwrap_or_default())
    }

    async fn commit_waiting(self) {
        let (receiver, heads) = &mut *self.queue.turn.lock().await;
        let waiting = std::iter::from_fn(|| receiver.try_recv().ok()).take(MAX_SHARED_COMMIT);
        let (writes, replies): (Vec<_>, Vec<_>) = waiting.unzip();
        if writes.is_empty() {
            return;
        }
        let committed = async {
            let mut db = self.client().await?;
            // Where every statement needs a transaction, the optimistic path would save nothing.
            if self.setup.is_none()
                && let Some(outcomes) = heads.try_commit(&db, self.tenant(), &writes).await?
            {
                return Ok(outcomes);
            }
            let transaction = db.transaction().await?;
            let outcomes = commit::write(&transaction, self.tenant(), &writes).await?;
            transaction.commit().await?;
            Ok::<_, Error>(outcomes)
        };
        let outcomes = match committed.await {
            Ok(outcomes) => outcomes.into_iter().map(Ok).collect(),
            Err(error) => Vec::from_iter(replies.iter().map(|_| Err(error.shared()))),
        };
        for (reply, outcome) in replies.into_iter().zip(outcomes) {
            // A caller who has gone needs no answer.
            let _ = reply.send(outcome);
        }
        if writes.len() > 1 || !receiver.is_empty() {
            // The callers just answered often append again, and can then share the next commit too.
            tokio::task::yield_now().await;
        }
    }

    /// Succeeds if the `count` events up to `position` are those of `append`.
    async fn compare_with_earlier(
        &self,
        append: &Append,
        position: Position,
        count: i64,
    ) -> Result<Appended> {
        let rows =
            read::rows_between(&self.client().await?, self.tenant(), position - count, position)
                .await?;
        let mut same = rows.len() == append.events.len();
        let mut version = append.expected_version;
        let tombstones = erase::tombstones(self).await?;
        for (stored, mut event) in
            rows.all::<EventRow>()?.into_iter().zip(append.events.iter().cloned())
        {
            tombstones.clean(&mut event);

            let salt = stored.salt.and_then(|salt| Salt::try_from(salt).ok());
            let encoded = EncodedEvent::new(&event, salt.unwrap_or_default())?;
            let encoded = encoded.hashed_fields();
            // Erased content can no longer be compared.
            let digest = if salt.is_some() { encoded.digest } else { stored.digest };
            same &= stored.stream == append.stream.id()
                && stored.hashed_fields() == HashedFields { digest, ..encoded };
            version = stored.version;
        }
        if same { Ok(Appended { version, position }) } else { Err(Error::IdReused(append.id)) }
    }
}
