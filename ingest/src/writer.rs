//! Commits what the readers send, in batches and in order.

use std::{collections::VecDeque, time::Duration};

use annals_eventstore::{
    Error, RecordedEvent, Result, Store, import,
    import::{ImportBatch, ImportLock},
};
use tokio::{
    sync::{OwnedSemaphorePermit, mpsc, oneshot},
    task::JoinSet,
    time::{Instant, timeout_at},
};

/// Large enough to spread the cost of a commit, small enough that no other append waits long.
pub(crate) const BATCH_BYTES: usize = 4 << 20;
const BATCH_TIME: Duration = Duration::from_millis(250);
/// One commits while the next writes its originals.
const BATCHES_AT_ONCE: usize = 2;

/// A batch, with the permit for the space that it takes in the queue.
pub(crate) type Queued = (ImportBatch, OwnedSemaphorePermit);

/// Commits batches from the queue. Dropping it abandons those that are not committed yet.
pub(crate) struct Writer<'a> {
    store: &'a Store,
    lock: &'a ImportLock,
    queue: mpsc::UnboundedReceiver<Queued>,
    /// A task for each batch under way, the oldest first.
    writing: VecDeque<JoinSet<Result<Vec<RecordedEvent>>>>,
    /// Resolves when the newest of those has committed.
    next_turn: Option<oneshot::Receiver<()>>,
}

impl<'a> Writer<'a> {
    pub fn new(
        store: &'a Store,
        lock: &'a ImportLock,
        queue: mpsc::UnboundedReceiver<Queued>,
    ) -> Self {
        Self { store, lock, queue, writing: VecDeque::new(), next_turn: None }
    }

    /// The events of the next batch, once committed. `None` when the readers have no more.
    pub async fn next_commit(&mut self) -> Result<Option<Vec<RecordedEvent>>> {
        // A commit is not kept waiting for readers that have nothing yet.
        while self.writing.len() < BATCHES_AT_ONCE
            && (self.writing.is_empty() || !self.queue.is_empty())
            && let Some(batch) = next_batch(&mut self.queue).await
        {
            self.begin(batch);
        }
        let Some(mut oldest) = self.writing.pop_front() else { return Ok(None) };
        match oldest.join_next().await {
            Some(Ok(committed)) => committed.map(Some),
            Some(Err(error)) if error.is_panic() => std::panic::resume_unwind(error.into_panic()),
            _ => Err(abandoned()),
        }
    }

    fn begin(&mut self, (batch, room): Queued) {
        let (committed, next_turn) = oneshot::channel();
        let (store, lock) = (self.store.clone(), self.lock.clone());
        let turn = self.next_turn.replace(next_turn);
        let turn = async {
            let Some(turn) = turn else { return Ok(()) };
            turn.await.map_err(|_| abandoned())
        };
        self.writing.push_back(JoinSet::from_iter([async move {
            let events = import::append_and_return(&store, batch, &lock, turn).await?;
            let _ = committed.send(());
            drop(room);
            Ok(events)
        }]));
    }
}

fn abandoned() -> Error {
    Error::Unavailable("the import was abandoned".into())
}

/// Merges what the readers send until the batch is full or has waited long enough.
async fn next_batch(queue: &mut mpsc::UnboundedReceiver<Queued>) -> Option<Queued> {
    let (mut batch, mut room) = queue.recv().await?;
    let deadline = Instant::now() + BATCH_TIME;
    while room.num_permits() < BATCH_BYTES
        && let Ok(Some((more, its_room))) = timeout_at(deadline, queue.recv()).await
    {
        batch.merge(more);
        room.merge(its_room);
    }
    Some((batch, room))
}
