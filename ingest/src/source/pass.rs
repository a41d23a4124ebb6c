//! One reader's pass over one revision of a source, turning chunks into batches.

use std::io::{self, Read};

use annals_domain::{Event, Fact, RecordKey, SessionId, StreamId, Timestamp};
use annals_eventstore::{Bulk, Cursor, Error, Original, Revision, SeenFile, Stream, seal};
use annals_sources::{Format, Layout, Reader, Source, StateError};

use super::Stop;
use crate::{
    HistoryFile,
    chunks::{Chunk, Chunks, MAX_LINE_BYTES, Taken, too_long},
    report::Notes,
};

pub(super) struct Pass {
    stream: Stream,
    version: i64,
    format: &'static Format,
    reader: Reader,
    pub cursor: Cursor,
    notes: Notes,
    /// What this pass added to the notes.
    pub new_notes: Notes,
    /// Events of our own, to go before the reader's next.
    pending: Vec<Event>,
    /// Whether the log has, or is about to get, this stream.
    is_stored: bool,
}

impl From<StateError> for Stop {
    fn from(error: StateError) -> Self {
        Self::File(io::Error::other(error))
    }
}

impl Pass {
    pub fn start(stream: Stream, source: &Source, modified: Timestamp) -> Result<Self, Stop> {
        let cursor = Cursor {
            origin: stream.id(),
            stream: stream.id(),
            session: None,
            format: source.format.name.into(),
            reader_version: source.format.version,
            name: source.name.clone(),
            modified,
            consumed: 0,
            lines: 0,
            digest: Taken::default().digest(),
            parts: 0,
            state: Vec::new(),
            notes: String::new(),
            erased: false,
            partial: false,
        };
        Ok(Self {
            stream,
            version: 0,
            format: source.format,
            reader: Reader::open(source, modified, None)?,
            cursor,
            notes: Notes::default(),
            new_notes: Notes::default(),
            pending: Vec::new(),
            is_stored: false,
        })
    }

    pub fn resume(revision: &Revision, cursor: &Cursor, file: &HistoryFile) -> Result<Self, Stop> {
        let known = file.source.format.version;
        if cursor.reader_version > known {
            return Err(Error::Newer { found: cursor.reader_version, known }.into());
        }
        Ok(Self {
            version: revision.version,
            reader: Reader::open(&file.source, file.modified, Some(&cursor.state))?,
            cursor: Cursor { modified: file.modified, ..cursor.clone() },
            notes: Notes::parse(&cursor.notes),
            is_stored: true,
            ..Self::start(revision.stream, &file.source, file.modified)?
        })
    }

    pub fn mark_rewritten(&mut self, session: Option<SessionId>, at: Timestamp) {
        self.notes.rewritten_at = Some(at);
        self.cursor.session = session;
        if session.is_some() {
            self.announce(Fact::SourceRewritten, self.cursor.origin, at);
        }
    }

    /// Queues an event of our own about the stream `about`.
    pub fn announce(&mut self, fact: Fact, about: StreamId, at: Timestamp) {
        let key = RecordKey::derive(&[fact.kind(), &about.to_string()]);
        let session = self.cursor.session.unwrap_or(SessionId(uuid::Uuid::nil()));
        self.pending.push(Event::new(session, key, at, fact));
    }

    /// Reads to the end of a file. Every batch carries its originals and the cursor past them.
    pub fn read_file(
        &mut self,
        chunks: &mut Chunks<impl Read>,
        seen: &mut SeenFile,
        send: &dyn Fn(Bulk) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let mut commit = |pass: &mut Self, mut bulk: Bulk| {
            bulk.cursors.push(pass.saved_cursor()?);
            (seen.origin, seen.consumed) = (Some(pass.cursor.origin), pass.cursor.consumed);
            // No stamp yet: should we die here, the file is taken up again.
            bulk.files.push(SeenFile { stamp: None, ..seen.clone() });
            send(bulk)
        };
        if self.is_stored || self.notes.rewritten_at.is_some() {
            let bulk = self.events(Vec::new())?;
            commit(self, bulk)?;
        }
        while let Some(chunk) = chunks.next()? {
            let mut bulk = self.read_chunk(&chunk)?;
            if self.format.keeps_originals {
                let kept_before = if self.format.layout == Layout::Lines {
                    0
                } else {
                    self.cursor.consumed as usize
                };
                self.cursor.parts += 1;
                bulk.originals.push(Original::pack(
                    self.cursor.origin,
                    self.cursor.parts,
                    &chunk.bytes[kept_before..],
                )?);
            }
            (self.cursor.consumed, self.cursor.digest) =
                (chunks.taken.bytes.cast_signed(), chunks.taken.digest());
            drop(chunk);
            commit(self, bulk)?;
        }
        Ok(())
    }

    pub fn read_chunk(&mut self, chunk: &Chunk) -> Result<Bulk, Stop> {
        let mut reading = self.reader.read(&chunk.bytes)?;
        reading.events.extend(self.reader.pause()?.events);
        self.cursor.lines = self.reader.lines();
        if chunk.oversized {
            let reason = too_long("the line", MAX_LINE_BYTES).to_string();
            reading.problems.push((self.cursor.lines, reason));
        }
        self.notes.add(&reading);
        self.new_notes.add(&reading);

        let is_about = |event: &&Event| {
            self.format.layout != Layout::Lines || matches!(event.fact, Fact::SessionStarted { .. })
        };
        self.cursor.session = self
            .cursor
            .session
            .or_else(|| reading.events.iter().find(is_about).map(|event| event.session));
        self.events(reading.events)
    }

    /// A batch of our own pending events and then `read`.
    pub fn events(&mut self, read: Vec<Event>) -> Result<Bulk, Stop> {
        let mut events = std::mem::take(&mut self.pending);
        events.extend(read);
        let mut bulk = Bulk::default();
        bulk.push(self.stream, self.version, seal(&events)?);
        self.version += events.len() as i64;
        Ok(bulk)
    }

    pub fn saved_cursor(&mut self) -> Result<Cursor, Stop> {
        self.cursor.state = self.reader.save()?;
        self.cursor.notes = serde_json::to_string(&self.notes).map_err(io::Error::other)?;
        self.is_stored = true;
        Ok(self.cursor.clone())
    }

    /// The revision as the log will have it, if anything was stored.
    pub fn into_revision(self) -> Option<Revision> {
        self.is_stored.then_some(Revision {
            stream: self.stream,
            version: self.version,
            cursor: Some(self.cursor),
        })
    }
}
