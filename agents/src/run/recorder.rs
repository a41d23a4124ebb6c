//! Appends a run's events to its session's stream.

use std::{sync::Arc, time::Duration};

use annals_domain::{
    Content, Event, Fact, NoticeKind, Place, RecordKey, SessionId, Timestamp, TurnOutcome,
    tombstones::{SecretMark, Tombstones},
};
use annals_eventstore::{Append, Error, Result};
use chrono::Utc;
use tokio::sync::mpsc;
use uuid::Uuid;

use crate::{Update, journal::Journal, runs::Shared};

const RETRY_AFTER: Duration = Duration::from_millis(250);
/// Long enough for the database to be started again.
const MAX_RETRIES: u32 = 120;

pub(crate) struct Recorder {
    shared: Arc<Shared>,
    updates: Option<mpsc::UnboundedSender<Update>>,
    keys: Tombstones,
    /// Events wait until it is known, as it derives from an id that the CLI has yet to give.
    journal: Option<Journal>,
    version: i64,
    clock: Timestamp,
    pending: Vec<Event>,
}

/// Recognises `keys`, to take them out of content.
pub(crate) fn marks(keys: &[String]) -> Tombstones {
    let mut marks = Tombstones::default();
    keys.iter()
        .flat_map(|key| SecretMark::all(key, Uuid::nil()))
        .for_each(|mark| marks.add_secret(mark));
    marks
}

impl Recorder {
    pub fn new(
        shared: Arc<Shared>,
        keys: &[String],
        updates: Option<mpsc::UnboundedSender<Update>>,
    ) -> Self {
        let (keys, clock) = (marks(keys), Utc::now());
        Self { shared, updates, keys, journal: None, version: 0, clock, pending: Vec::new() }
    }

    pub fn journal(&self) -> Option<Journal> {
        self.journal
    }

    /// The caller holds the lock of `session`.
    pub async fn open(&mut self, session: SessionId) -> Result<Journal> {
        let journal = Journal::new(self.shared.host.device, session);
        self.version = self.shared.host.store.version(journal.runs).await?;
        Ok(*self.journal.insert(journal))
    }

    /// Dates what follows. The clock orders a session, so it never goes back.
    pub fn tick(&mut self) {
        self.clock = self.clock.max(Utc::now());
    }

    pub fn add(&mut self, fact: Fact, mut content: Content) -> RecordKey {
        self.keys.scrub_content(&mut content);
        let (session, key) = (SessionId(Uuid::nil()), RecordKey(Uuid::new_v4()));
        let place = Place { clock: self.clock, line: Place::LIVE_LINE };
        self.pending.push(Event { session, key, at: self.clock, place, fact, content });
        key
    }

    /// For text that is to be cut: half a key would no longer be recognised.
    pub fn without_keys(&self, text: &str) -> String {
        self.keys.scrub_text(text).into()
    }

    pub fn note(&mut self, text: impl Into<String>) {
        self.add(Fact::NoticeGiven { notice: NoticeKind::Supervisor }, Content::text(text));
    }

    pub fn end(
        &mut self,
        outcome: TurnOutcome,
        reason: &str,
        exit_code: Option<i64>,
        crashed: bool,
    ) {
        self.add(Fact::TurnEnded { outcome }, Content::text(reason));
        self.add(Fact::RunEnded { outcome, exit_code, crashed }, Content::default());
    }

    /// Commits what was added, and then passes it on to whoever is watching.
    pub async fn commit(&mut self) -> Result<()> {
        let Some(journal) = self.journal.filter(|_| !self.pending.is_empty()) else {
            return Ok(());
        };
        let mut events = std::mem::take(&mut self.pending);
        events.iter_mut().for_each(|event| event.session = journal.session);
        annals_ingest::note_repositories(&mut events);
        let mut append = Append {
            id: Uuid::new_v4(),
            stream: journal.runs,
            expected_version: self.version,
            events,
        };
        let mut retries = 0;
        self.version = loop {
            match self.shared.host.store.append(&append).await {
                Ok(appended) => break appended.version,
                // While the database was away, another process took the run for interrupted.
                Err(Error::Conflict { actual, .. }) => append.expected_version = actual,
                Err(Error::Unavailable(_)) if retries < MAX_RETRIES => {
                    retries += 1;
                    tokio::time::sleep(RETRY_AFTER).await;
                }
                Err(error) => return Err(error),
            }
        };
        if let Some(updates) = &self.updates {
            // A run does not depend on being watched.
            append
                .events
                .into_iter()
                .for_each(|event| _ = updates.send(Update::Recorded(event.into())));
        }
        Ok(())
    }
}
