//! Single appends, which share a commit with those that wait beside them.

use std::{borrow::Cow, sync::Arc};

use annals_domain::{Event, StreamId, tombstones::Tombstones};
use tokio::sync::{Mutex, mpsc, oneshot};
use uuid::Uuid;

use crate::{
    Error, Result, Sealed, Store, Stream,
    chain::{Permanent, Salt},
    commit::{self, Outcome, Write},
    optimistic::KnownHeads,
    read::{self, Stored},
    seal,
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
    pub expected_version: i64,
    /// The events.
    pub events: Vec<Event>,
}

/// Where an append ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Appended {
    /// The stream's version after it.
    pub version: i64,
    /// The log's position after it.
    pub position: i64,
}

type Waiting = (Write, oneshot::Sender<Result<Outcome>>);

/// Appends that wait while another commit is under way, and then share the next.
pub(crate) struct Queue {
    sender: mpsc::UnboundedSender<Waiting>,
    /// Held by whoever commits.
    turn: Mutex<(mpsc::UnboundedReceiver<Waiting>, KnownHeads)>,
    /// What had been erased by a position. A commit says when there is more.
    erased: Mutex<(i64, Arc<Tombstones>)>,
}

impl Default for Queue {
    fn default() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self { sender, turn: (receiver, KnownHeads::default()).into(), erased: Mutex::default() }
    }
}

impl Store {
    /// Appends durably, less whatever was erased from this log.
    pub async fn append(&self, append: &Append) -> Result<Appended> {
        let Append { id, stream, expected_version, .. } = *append;
        loop {
            let (last_erasure, tombstones) = self.queue.erased.lock().await.clone();
            let mut events = Cow::from(&append.events);
            if last_erasure > 0 {
                events.to_mut().iter_mut().for_each(|event| tombstones.clean(event));
            }
            let write = Write {
                id: Some(id),
                cleaned_through: Some(last_erasure),
                ..Write::new(stream, expected_version, seal(&events)?)
            };
            match self.commit_with_others(write).await? {
                Outcome::Appended(appended) => return Ok(appended),
                Outcome::Conflict(conflict) => return Err(conflict),
                Outcome::Repeated { position, count } => {
                    return self.compare_with_earlier(append, position, count).await;
                }
                Outcome::Uncleaned(last_erasure) => {
                    let tombstones = self.tombstones().await?;
                    *self.queue.erased.lock().await = (last_erasure, tombstones.into());
                }
            }
        }
    }

    async fn commit_with_others(&self, write: Write) -> Result<Outcome> {
        let (reply, outcome) = oneshot::channel();
        let stopped = || Error::Unavailable("the program is shutting down".into());
        self.queue.sender.send((write, reply)).map_err(|_| stopped())?;
        // A task of its own, so that a caller who gives up does not take the others with it.
        tokio::spawn(self.clone().commit_waiting());
        outcome.await.map_err(|_| stopped())?
    }

    /// The number of events in `stream`.
    pub async fn version(&self, stream: Stream) -> Result<i64> {
        self.version_in(&self.client().await?, stream.id()).await
    }

    pub(crate) async fn version_in(
        &self,
        db: &impl GenericClient,
        stream: StreamId,
    ) -> Result<i64> {
        let query = "select version from streams where tenant = $1 and stream = $2";
        let rows = sql::query(db, query, &[&self.tenant(), &stream]).await?;
        Ok(rows.first().map_or(0, |row| row.get(0)))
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
            // Where every statement needs a transaction, this would save nothing.
            if self.enclosure.is_none()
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
            // Those just answered often have more, which can then share the next commit too.
            tokio::task::yield_now().await;
        }
    }

    /// Succeeds if the `count` events up to `position` are those of `append`.
    async fn compare_with_earlier(
        &self,
        append: &Append,
        position: i64,
        count: i64,
    ) -> Result<Appended> {
        let rows =
            read::rows_between(&self.client().await?, self.tenant(), position - count, position)
                .await?;
        let mut same = rows.len() == append.events.len();
        let mut version = append.expected_version;
        let tombstones = self.tombstones().await?;
        for (row, mut event) in rows.iter().zip(append.events.iter().cloned()) {
            tombstones.clean(&mut event);
            let stored = Stored::from(row);
            let salt = stored.salt.and_then(|salt| Salt::try_from(salt).ok());
            let resealed = Sealed::new(&event, salt.unwrap_or_default())?;
            let resealed = resealed.permanent();
            // Erased content can no longer be compared.
            let digest = if salt.is_some() { resealed.digest } else { stored.permanent.digest };
            same &= stored.stream == append.stream.id()
                && stored.permanent == Permanent { digest, ..resealed };
            version = stored.version;
        }
        if same { Ok(Appended { version, position }) } else { Err(Error::IdReused(append.id)) }
    }
}
