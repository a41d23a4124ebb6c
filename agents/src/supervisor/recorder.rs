//! Appends a run's events to its session's stream.

use std::sync::Arc;

use annals_domain::{
    Content, Event, Fact, NoticeKind, Place, RecordKey, SessionId, StreamVersion, Timestamp,
    TurnOutcome,
    tombstones::{SecretMark, Tombstones},
};
use annals_eventstore::{Append, Result};
use futures_util::future::BoxFuture;
use tokio::sync::mpsc;
use uuid::Uuid;

use super::RunUpdate;
use crate::{
    journal::{self, Journal},
    runtime::Runtime,
};

pub(crate) struct Recorder {
    runtime: Arc<Runtime>,
    updates: Option<mpsc::UnboundedSender<RunUpdate>>,
    keys: Tombstones,
    /// Events are held until the session is known, since its id derives from one that the CLI
    /// supplies.
    journal: Option<Journal>,
    version: StreamVersion,
    clock: Timestamp,
    /// When the session's earlier runs ended. This run is ordered after them, even if the clock
    /// went back.
    earliest_place: Timestamp,
    pending: Vec<Event>,
}

/// Builds the matcher that masks `keys` in content.
pub(crate) fn key_marks(keys: &[String]) -> Tombstones {
    let mut marks = Tombstones::default();
    keys.iter()
        .flat_map(|key| SecretMark::all(key, Uuid::nil()))
        .for_each(|mark| marks.add_secret(mark));
    marks
}

impl Recorder {
    pub fn new(
        runtime: Arc<Runtime>,
        keys: &[String],
        updates: Option<mpsc::UnboundedSender<RunUpdate>>,
    ) -> Self {
        let (keys, clock) = (key_marks(keys), runtime.now());
        let (earliest_place, pending) = (clock, Vec::new());
        Self {
            runtime,
            updates,
            keys,
            journal: None,
            version: StreamVersion::ZERO,
            clock,
            earliest_place,
            pending,
        }
    }

    pub fn journal(&self) -> Option<Journal> {
        self.journal
    }

    /// The caller holds the lock of `session`.
    pub async fn open(&mut self, session: SessionId) -> Result<Journal> {
        let journal = Journal::new(self.runtime.host.device, session);
        self.version = self.runtime.host.store.version(journal.runs).await?;
        let last = journal.last_clock(&self.runtime.host.store).await?;
        self.earliest_place = last.unwrap_or(self.earliest_place);
        Ok(*self.journal.insert(journal))
    }

    /// Updates the time of the events that follow. It orders the session, so it never goes back.
    pub fn tick(&mut self) {
        self.clock = self.clock.max(self.runtime.now());
    }

    /// Also masks every secret that was ever withheld on this machine.
    pub async fn load_withheld_secrets(&mut self) -> Result<()> {
        annals_eventstore::import::add_withheld(&self.runtime.host.store, &mut self.keys).await
    }

    pub fn add(&mut self, fact: Fact, content: Content) -> RecordKey {
        self.adopt(journal::live_event(SessionId(Uuid::nil()), self.clock, fact, content)).key
    }

    /// Adds `event`, and returns it as it will be stored.
    pub fn adopt(&mut self, mut event: Event) -> &Event {
        self.keys.scrub_content(&mut event.content);
        self.runtime.vault.scrub_content(&mut event.content);
        event.place = Place { clock: self.clock, line: Place::LIVE_LINE };
        self.pending.push(event);
        &self.pending[self.pending.len() - 1]
    }

    pub fn version(&self) -> StreamVersion {
        self.version
    }

    pub fn clock(&self) -> Timestamp {
        self.clock
    }

    /// Masks keys in text that is about to be cut, since half a key would no longer be recognised.
    pub fn without_keys(&self, text: &str) -> String {
        self.runtime.vault.scrub_text(&self.keys.scrub_text(text)).into()
    }

    /// Shows part of a reply that is yet to be recorded.
    pub fn stream(&self, lines: &str) {
        let _ =
            self.updates.as_ref().map(|it| it.send(RunUpdate::Streamed(self.without_keys(lines))));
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
        self.add(
            Fact::RunEnded { outcome, exit_code, crashed, abandoned: false },
            Content::default(),
        );
    }

    /// Ends a run whose supervisor died.
    pub fn abandon(&mut self) {
        let outcome = TurnOutcome::Interrupted;
        self.add(
            Fact::TurnEnded { outcome },
            Content::text("Annals stopped while this was running."),
        );
        self.add(
            Fact::RunEnded { outcome, exit_code: None, crashed: false, abandoned: true },
            Content::default(),
        );
    }

    /// Commits what was added, and then passes it on to whoever is watching.
    pub fn commit(&mut self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let Some(journal) = self.journal.filter(|_| !self.pending.is_empty()) else {
                return Ok(());
            };
            let mut events = std::mem::take(&mut self.pending);
            for event in &mut events {
                event.session = journal.session;
                event.place.clock = event.place.clock.max(self.earliest_place);
            }
            annals_ingest::note_repositories(&mut events);
            let append = Append {
                id: Uuid::new_v4(),
                stream: journal.runs,
                expected_version: self.version,
                events,
            };
            let (version, events) =
                journal::append_with_retries(&self.runtime.host.store, append).await?;
            self.version = version;
            if let Some(updates) = &self.updates {
                // A run does not depend on being watched.
                events
                    .into_iter()
                    .for_each(|event| _ = updates.send(RunUpdate::Recorded(event.into())));
            }
            Ok(())
        })
    }
}
