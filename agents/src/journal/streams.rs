//! A launched session's streams, and appending to them.

use annals_domain::{
    Content, DeviceId, Event, Fact, Place, RecordKey, SessionId, SourceId, StreamVersion, Timestamp,
};
use annals_eventstore::{Append, Error, RecordedEvent, Result, Store, Stream, StreamReader};
use chrono::Utc;
use uuid::Uuid;

const RETRY_AFTER: std::time::Duration = std::time::Duration::from_millis(250);

/// Long enough for the database to be started again.
const MAX_RETRIES: u32 = 120;

#[derive(Clone, Copy)]
pub(crate) struct Journal {
    pub session: SessionId,
    /// The events of its runs. Written by whoever holds the session's lock.
    pub runs: Stream,
    /// Answers, follow-ups and cancellations. Written by any process.
    pub requests: Stream,
    /// Messages to and from the session's workers. Written by whoever holds its lock.
    pub messages: Stream,
    /// Work done for it after a run has ended, such as extracting memories. Written by any process.
    pub follow_up_work: Stream,
}

impl Journal {
    pub fn new(device: DeviceId, session: SessionId) -> Self {
        let name = session.to_string();
        let [runs, requests, messages, follow_up_work] = ["runs", "requests", "letters", "asides"]
            .map(|purpose| named_stream(device, purpose, &name));
        Self { session, runs, requests, messages, follow_up_work }
    }

    pub async fn requests_after(
        &self,
        store: &Store,
        version: StreamVersion,
    ) -> Result<Vec<RecordedEvent>> {
        StreamReader::new(store, self.requests).after(version).await
    }

    /// The clock of the latest event that a run of the session recorded, on any device.
    pub async fn last_clock(&self, store: &Store) -> Result<Option<Timestamp>> {
        store.last_live_clock(self.session).await
    }

    /// The version of the event by which the model made `call`.
    pub async fn version_of_call(&self, store: &Store, call: &str) -> Result<StreamVersion> {
        let first = StreamReader::new(store, self.runs).first_of_call(call).await?;
        Ok(first.map(|it| it.version).unwrap_or_default())
    }

    pub async fn request(&self, store: &Store, fact: Fact, content: Content) -> Result<()> {
        append(
            store,
            self.requests,
            Event::new(self.session, RecordKey(Uuid::new_v4()), Utc::now(), fact).with(content),
        )
        .await
    }
}

pub(crate) fn named_stream(device: DeviceId, purpose: &str, name: &str) -> Stream {
    Stream { device, source: SourceId::derive(purpose, name), revision: 1 }
}

/// Appends to a stream that anyone may write to.
pub(crate) async fn append(store: &Store, stream: Stream, event: Event) -> Result<()> {
    store.append_to_end(stream, vec![event]).await.map(drop)
}

/// Appends to a stream that only we write, retrying while the database is unavailable. Returns the
/// new version and the events.
pub(crate) async fn append_with_retries(
    store: &Store,
    mut append: Append,
) -> Result<(StreamVersion, Vec<Event>)> {
    let mut retries = 0;
    loop {
        match store.append(&append).await {
            Ok(appended) => return Ok((appended.version, append.events)),
            // While the database was unavailable, another process closed this run as interrupted.
            Err(Error::Conflict { actual, .. }) => append.expected_version = actual,
            Err(Error::Unavailable(_)) if retries < MAX_RETRIES => {
                retries += 1;
                tokio::time::sleep(RETRY_AFTER).await;
            }
            Err(error) => return Err(error),
        }
    }
}

/// An event that is ordered among the live events of a run.
pub(crate) fn live_event(session: SessionId, at: Timestamp, fact: Fact, content: Content) -> Event {
    let place = Place { clock: at, line: Place::LIVE_LINE };
    Event { session, key: RecordKey(Uuid::new_v4()), at, place, fact, content }
}

/// All events of `stream`, preceded by those that it continues from a restored backup.
pub(crate) async fn history(store: &Store, stream: Stream) -> Result<Vec<RecordedEvent>> {
    StreamReader::new(store, stream).history().await
}

pub(crate) async fn events_after(
    store: &Store,
    stream: Stream,
    version: StreamVersion,
) -> Result<Vec<RecordedEvent>> {
    StreamReader::new(store, stream).after(version).await
}
