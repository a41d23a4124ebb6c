//! One reader's pass over one revision of a source. Everything that an import stores goes through
//! here, and so through the session filter.

use std::{
    collections::HashSet,
    io::{self, Read},
};

use annals_domain::{
    Content, Event, Fact, RecordKey, SessionId, StreamId, StreamVersion, Timestamp,
};
use annals_eventstore::{
    Error, Stream,
    import::{Cursor, ImportBatch, Revision, SeenFile},
};
use annals_sources::{Context, Format, Layout, ReadOutput, Reader, Rows, Source};
use chrono::{Local, NaiveDateTime, TimeDelta};

use super::stop::ReadStop;
use crate::{
    chunks::{Chunk, Chunks, ConsumedPrefix, MAX_LINE_BYTES, too_long},
    exclusions::{Admission, SessionFilter},
    report::SourceNotes,
    repositories::note_repositories,
};

type SendBatch<'s> = &'s dyn Fn(ImportBatch) -> Result<(), ReadStop>;

pub(super) struct ReadPass<'a> {
    filter: &'a SessionFilter,
    stream: Stream,
    version: StreamVersion,
    pub format: &'static Format,
    pub reader: Reader,
    pub cursor: Cursor,
    notes: SourceNotes,
    /// What this pass added to the notes.
    pub new_notes: SourceNotes,
    /// The main session. Sessions that the source only mentions are admitted or refused with it.
    pub main_session: Option<SessionId>,
    /// Whether a fuller source holds this conversation, so that only the originals are kept.
    pub is_outranked: bool,
    /// The streams of lesser sources, which this one's first events replace.
    pub replaces: Vec<StreamId>,
    /// Events made by the importer, to be stored before the reader's next ones.
    pending: Vec<Event>,
    /// Whether the log has, or is about to get, this stream.
    is_stored: bool,
    /// Whether the filter has let any event through.
    has_admitted: bool,
}

impl<'a> ReadPass<'a> {
    pub fn start(
        filter: &'a SessionFilter,
        stream: Stream,
        source: &Source,
        modified: Timestamp,
    ) -> Result<Self, ReadStop> {
        let cursor = Cursor {
            origin: stream.id(),
            stream: stream.id(),
            session: None,
            format: source.format.name.into(),
            reader_version: source.format.version,
            name: filter.tombstones.scrub_text(&source.name).into(),
            modified,
            consumed: 0,
            lines: 0,
            digest: ConsumedPrefix::default().digest(),
            parts: 0,
            state: Vec::new(),
            notes: String::new(),
            erased: false,
            partial: false,
        };
        Ok(Self {
            filter,
            stream,
            version: StreamVersion::ZERO,
            format: source.format,
            reader: open(source, modified, None)?,
            cursor,
            notes: SourceNotes::default(),
            new_notes: SourceNotes::default(),
            main_session: None,
            is_outranked: false,
            replaces: Vec::new(),
            pending: Vec::new(),
            is_stored: false,
            has_admitted: false,
        })
    }

    pub fn resume(
        filter: &'a SessionFilter,
        revision: &Revision,
        cursor: &Cursor,
        source: &Source,
        modified: Timestamp,
    ) -> Result<Self, ReadStop> {
        let known = source.format.version;
        if cursor.reader_version > known {
            return Err(Error::Newer { found: cursor.reader_version, known }.into());
        }
        Ok(Self {
            version: revision.version,
            reader: open(source, modified, Some(&cursor.state))?,
            cursor: Cursor { modified, ..cursor.clone() },
            notes: SourceNotes::parse(&cursor.notes),
            is_stored: true,
            ..Self::start(filter, revision.stream, source, modified)?
        })
    }

    /// Gives the reader facts from the source's path and neighbouring files. Earlier values win.
    pub fn add_context(&mut self, context: Context) {
        for (name, value) in context {
            self.notes.context.entry(name).or_insert(value);
        }
        self.reader.context.clone_from(&self.notes.context);
    }

    /// Opens a second reader at the start of the source, to look ahead without storing anything.
    pub fn preview(&self, source: &Source) -> Result<Reader, ReadStop> {
        let mut preview = open(source, self.cursor.modified, None)?;
        preview.context.clone_from(&self.notes.context);
        Ok(preview)
    }

    /// Whether this pass starts a new revision.
    pub fn is_new(&self) -> bool {
        !self.is_stored
    }

    /// Whether the stream has no events yet.
    pub fn is_first(&self) -> bool {
        self.version == 0
    }

    pub fn mark_rewritten(&mut self, session: Option<SessionId>, at: Timestamp) {
        self.notes.rewritten_at = Some(at);
        self.cursor.session = session;
        if session.is_some() {
            self.queue_event(Fact::SourceRewritten, self.cursor.origin, at);
        }
    }

    /// Queues an event made by the importer about the stream `about`.
    pub fn queue_event(&mut self, fact: Fact, about: StreamId, at: Timestamp) {
        let key = RecordKey::derive(&[fact.kind(), &about.to_string()]);
        let session = self.cursor.session.unwrap_or(SessionId(uuid::Uuid::nil()));
        self.pending.push(Event::new(session, key, at, fact));
    }

    /// Reads to the end of a file. Every batch carries its originals and the cursor past them.
    pub fn read_file(
        &mut self,
        chunks: &mut Chunks<impl Read>,
        seen: &mut SeenFile,
        send: SendBatch,
    ) -> Result<(), ReadStop> {
        if self.is_stored || self.notes.rewritten_at.is_some() {
            let bulk = self.events(Vec::new())?;
            self.commit(bulk, seen, send)?;
        }
        while let Some(chunk) = chunks.next()? {
            let mut bulk = self.read_chunk(&chunk)?;
            let is_added_to = self.format.layout == Layout::Text && !self.format.keeps_versions();
            let kept_before = if is_added_to { self.cursor.consumed as usize } else { 0 };
            self.keep_original(&chunk.bytes[kept_before..], &mut bulk)?;
            (self.cursor.consumed, self.cursor.digest) =
                (chunks.consumed.bytes.cast_signed(), chunks.consumed.digest());
            drop(chunk);
            self.commit(bulk, seen, send)?;
        }
        self.finish(seen, send)
    }

    /// Reads rows in one batch, because the reader's state already counts all of them as read.
    pub fn read_rows(
        &mut self,
        rows: Rows,
        seen: &mut SeenFile,
        send: SendBatch,
    ) -> Result<(), ReadStop> {
        let has_changed = rows.has_changed();
        let bytes = self.reader.accept(rows);
        let reading = self.reader.read(&bytes)?;
        let mut bulk = self.batch_of(reading)?;
        if !bytes.is_empty() {
            self.keep_original(&bytes, &mut bulk)?;
            self.cursor.consumed += bytes.len() as i64;
        }
        if has_changed { self.commit(bulk, seen, send) } else { Ok(()) }
    }

    /// Stores what the reader was holding back.
    pub fn finish(&mut self, seen: &mut SeenFile, send: SendBatch) -> Result<(), ReadStop> {
        let bulk = self.pause()?;
        if bulk.events() > 0 {
            self.commit(bulk, seen, send)?;
        }
        if self.is_stored {
            (seen.origin, seen.consumed) = (Some(self.cursor.origin), self.cursor.consumed);
        } else if self.cursor.partial {
            seen.path.clear();
        }
        Ok(())
    }

    pub fn read_chunk(&mut self, chunk: &Chunk) -> Result<ImportBatch, ReadStop> {
        let mut reading = self.reader.read(&chunk.bytes)?;
        if chunk.oversized {
            let reason = too_long("the line", MAX_LINE_BYTES).to_string();
            reading.problems.push((self.reader.lines(), reason));
        }
        if !self.format.layout.has_lines() {
            self.notes.clear_faults();
        }
        self.batch_of(reading)
    }

    pub fn pause(&mut self) -> Result<ImportBatch, ReadStop> {
        let reading = self.reader.pause()?;
        self.batch_of(reading)
    }

    /// The revision as the log will have it, if anything was stored.
    pub fn into_revision(self) -> Option<Revision> {
        self.is_stored.then_some(Revision {
            stream: self.stream,
            version: self.version,
            cursor: Some(self.cursor),
        })
    }

    fn batch_of(&mut self, mut reading: ReadOutput) -> Result<ImportBatch, ReadStop> {
        self.cursor.lines = self.reader.lines();
        if self.format.layout == Layout::Rows {
            for (line, reason) in &mut reading.problems {
                (*line, *reason) = (0, format!("conversation {}: {reason}", self.cursor.name));
            }
        }
        note_repositories(&mut reading.events);
        self.filter_events(&mut reading.events);
        self.has_admitted |= !reading.events.is_empty();
        if !self.is_refused() {
            self.notes.add(&reading);
            self.new_notes.add(&reading);
        }
        self.cursor.session =
            self.cursor.session.or_else(|| main_session_of(self.format, &reading.events));
        if self.is_outranked {
            reading.events.clear();
        } else if let Some(at) = reading.events.first().map(|event| event.at) {
            for stream in std::mem::take(&mut self.replaces) {
                self.queue_event(Fact::StreamSuperseded { stream }, stream, at);
            }
        }
        self.events(reading.events)
    }

    /// Removes erased and excluded events from `events`.
    fn filter_events(&mut self, events: &mut Vec<Event>) {
        let Self { filter, cursor, notes, format, main_session, .. } = self;
        filter.learn(format, events);
        let had_copies = cursor.partial && notes.excluded_by.is_none();
        let mut copying: HashSet<_> = cursor.session.filter(|_| had_copies).into_iter().collect();
        events.retain_mut(|event| {
            let admission = match (filter.admission(event.session), *main_session) {
                (Admission::Undecided, Some(own)) => filter.admission(own),
                (admission, _) => admission,
            };
            if matches!(admission, Admission::Excluded | Admission::Undecided) {
                notes.excluded_by = Some(filter.exclusions_digest().into());
            }
            let is_covered = admission != Admission::Admitted || filter.tombstones.covers(event);
            cursor.partial |= is_covered;
            // The reader's state holds what it read last, unless the file is shared by all
            // sessions.
            cursor.erased = is_covered && format.keeps_originals;
            filter.tombstones.clean(event);
            copying.extend(event.content.withheld.then_some(event.session));
            admission == Admission::Admitted
        });
        // A fork copies its parent's title too, under a key of its own.
        for event in events.iter_mut().filter(|event| copying.contains(&event.session)) {
            if let Fact::SessionTitled { .. } = event.fact {
                event.content = Content { withheld: true, ..Content::default() };
            }
        }
    }

    /// Whether every event so far was filtered out, in which case nothing is stored.
    fn is_refused(&self) -> bool {
        self.cursor.partial && !self.is_stored && !self.has_admitted
    }

    fn keep_original(&mut self, bytes: &[u8], bulk: &mut ImportBatch) -> Result<(), ReadStop> {
        if self.format.keeps_originals && !self.cursor.partial {
            self.cursor.parts += 1;
            let bytes = self.filter.tombstones.scrub(bytes);
            bulk.keep_original(self.cursor.origin, self.cursor.parts, &bytes)?;
        }
        Ok(())
    }

    fn commit(
        &mut self,
        mut bulk: ImportBatch,
        seen: &mut SeenFile,
        send: SendBatch,
    ) -> Result<(), ReadStop> {
        if self.is_refused() && bulk.events() == 0 {
            return Ok(());
        }
        bulk.cursors.push(self.saved_cursor()?);
        (seen.origin, seen.consumed) = (Some(self.cursor.origin), self.cursor.consumed);
        // The stamp is stored last, so that the file is read again after a crash.
        bulk.files.push(SeenFile { stamp: None, ..seen.clone() });
        send(bulk)
    }

    /// Makes a batch of the pending events followed by `read`.
    pub fn events(&mut self, read: Vec<Event>) -> Result<ImportBatch, ReadStop> {
        let mut events = std::mem::take(&mut self.pending);
        events.extend(read);
        let mut bulk = ImportBatch::default();
        bulk.push_events(self.stream, self.version, events)?;
        self.version += bulk.events() as i64;
        Ok(bulk)
    }

    pub fn saved_cursor(&mut self) -> Result<Cursor, ReadStop> {
        let tombstones = &self.filter.tombstones;
        let state = if self.cursor.erased { Vec::new() } else { self.reader.save()? };
        let notes = serde_json::to_vec(&self.notes).map_err(io::Error::other)?;
        // A state with secrets removed could mislead the reader, so it is dropped. The source is
        // then read again from its start.
        let holds_secret = matches!(tombstones.scrub(&state), std::borrow::Cow::Owned(_));
        self.cursor.state = if holds_secret { Vec::new() } else { state };
        self.cursor.notes = String::from_utf8_lossy(&tombstones.scrub(&notes)).into();
        self.is_stored = true;
        Ok(self.cursor.clone())
    }
}

fn open(source: &Source, modified: Timestamp, saved: Option<&[u8]>) -> Result<Reader, ReadStop> {
    let mut reader = Reader::open(source, modified, saved)?;
    reader.zone = from_local_time;
    Ok(reader)
}

/// Converts a local time. An ambiguous time is the earlier one, and a skipped time is an hour
/// later.
fn from_local_time(time: NaiveDateTime) -> Timestamp {
    let shown = |time: NaiveDateTime| time.and_local_timezone(Local).earliest();
    let found = shown(time).or_else(|| shown(time.checked_add_signed(TimeDelta::hours(1))?));
    found.map_or(time.and_utc(), |found| found.to_utc())
}

/// The main session of a source with these events.
pub(super) fn main_session_of(format: &Format, events: &[Event]) -> Option<SessionId> {
    let started = events.iter().find(|event| matches!(event.fact, Fact::SessionStarted { .. }));
    // A log that starts no session may be an index of many.
    let only =
        events.first().filter(|_| !matches!(format.layout, Layout::Lines | Layout::TextLines));
    started.or(only).map(|event| event.session)
}
