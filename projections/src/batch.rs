//! The events that are folded together, with their long content loaded once for all read models.

use std::{
    collections::HashMap,
    ops::{Deref, Range},
    sync::Arc,
};

use annals_domain::{Content, Position};
use annals_eventstore::{Error, RecordedEvent, Result, Store, sql::Transaction};

/// A batch ends once it has this much long content, which bounds its memory.
const LONG_CONTENT_BYTES: u64 = 8 << 20;

/// Events in the order of the log. Clones and parts share them.
#[derive(Clone)]
pub(crate) struct Batch {
    events: Arc<[RecordedEvent]>,
    long_content: Arc<HashMap<Position, Content>>,
    part: Range<usize>,
}

impl Batch {
    /// Takes as many of `waiting` as fit from its start, and at least one if there are any.
    pub async fn take(
        store: &Store,
        db: &Transaction<'_>,
        waiting: &mut Vec<RecordedEvent>,
    ) -> Result<Self> {
        let (mut long_content, mut bytes, mut count) = (HashMap::new(), 0_u64, 0);
        while let Some(RecordedEvent { position, event, .. }) = waiting.get(count)
            && bytes < LONG_CONTENT_BYTES
        {
            if let Some(blob) = &event.content.whole {
                let mut content = event.content.clone();
                store.load_whole(db, *position, &mut content).await?;
                long_content.insert(*position, content);
                bytes = bytes.saturating_add(blob.size);
            }
            count += 1;
        }
        let events = waiting.drain(..count).collect();
        Ok(Self { events, long_content: long_content.into(), part: 0..count })
    }

    /// The events after `position`.
    pub fn after(&self, position: Position) -> Self {
        Self { part: self.index_after(position)..self.part.end, ..self.clone() }
    }

    /// The events through `position`.
    pub fn through(&self, position: Position) -> Self {
        Self { part: self.part.start..self.index_after(position), ..self.clone() }
    }

    fn index_after(&self, position: Position) -> usize {
        self.part.start + self.partition_point(|event| event.position <= position)
    }

    /// All the content of one of its events, which itself may have only a preview.
    pub fn content<'a>(&'a self, recorded: &'a RecordedEvent) -> &'a Content {
        self.long_content.get(&recorded.position).unwrap_or(&recorded.event.content)
    }

    /// Starts `work` on another thread at once, without waiting for the future to be polled.
    pub fn spawn<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> impl Future<Output = Result<T>> {
        let batch = self.clone();
        let task = tokio::task::spawn_blocking(move || work(&batch));
        async {
            task.await.map_err(|error| match error.try_into_panic() {
                Ok(panic) => std::panic::resume_unwind(panic),
                Err(_) => Error::Unavailable("Annals is stopping".into()),
            })
        }
    }
}

impl Deref for Batch {
    type Target = [RecordedEvent];

    fn deref(&self) -> &Self::Target {
        &self.events[self.part.clone()]
    }
}
