//! One reader's pass over one revision of a source.

mod batch;

use std::io::Read;

use annals_domain::{Event, Fact, RecordKey, SessionId, StreamId, Timestamp};
use annals_eventstore::{Bulk, Cursor, Error, Revision, SeenFile, Stream};
use annals_sources::{Context, Format, Layout, Reader, Rows, Source};
use chrono::{Local, NaiveDateTime, TimeDelta};

use super::Stop;
use crate::{
    chunks::{Chunk, Chunks, MAX_LINE_BYTES, Taken, too_long},
    report::Notes,
    screen::Screen,
};

type Send<'s> = &'s dyn Fn(Bulk) -> Result<(), Stop>;

pub(super) struct Pass<'a> {
    screen: &'a Screen,
    stream: Stream,
    version: i64,
    pub format: &'static Format,
    pub reader: Reader,
    pub cursor: Cursor,
    notes: Notes,
    /// What this pass added to the notes.
    pub new_notes: Notes,
    /// The session whose verdict also goes for those that the source only mentions.
    pub follows: Option<SessionId>,
    /// Whether a fuller source tells this conversation, so that only the originals are kept.
    pub is_outranked: bool,
    /// The streams of lesser sources, which this one's first events replace.
    pub replaces: Vec<StreamId>,
    /// Events of our own, to go before the reader's next.
    pending: Vec<Event>,
    /// Whether the log has, or is about to get, this stream.
    is_stored: bool,
    /// Whether the screen has let any event through.
    has_admitted: bool,
}

impl<'a> Pass<'a> {
    pub fn start(
        screen: &'a Screen,
        stream: Stream,
        source: &Source,
        modified: Timestamp,
    ) -> Result<Self, Stop> {
        let cursor = Cursor {
            origin: stream.id(),
            stream: stream.id(),
            session: None,
            format: source.format.name.into(),
            reader_version: source.format.version,
            name: screen.tombstones.scrub_text(&source.name).into(),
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
            screen,
            stream,
            version: 0,
            format: source.format,
            reader: open(source, modified, None)?,
            cursor,
            notes: Notes::default(),
            new_notes: Notes::default(),
            follows: None,
            is_outranked: false,
            replaces: Vec::new(),
            pending: Vec::new(),
            is_stored: false,
            has_admitted: false,
        })
    }

    pub fn resume(
        screen: &'a Screen,
        revision: &Revision,
        cursor: &Cursor,
        source: &Source,
        modified: Timestamp,
    ) -> Result<Self, Stop> {
        let known = source.format.version;
        if cursor.reader_version > known {
            return Err(Error::Newer { found: cursor.reader_version, known }.into());
        }
        Ok(Self {
            version: revision.version,
            reader: open(source, modified, Some(&cursor.state))?,
            cursor: Cursor { modified, ..cursor.clone() },
            notes: Notes::parse(&cursor.notes),
            is_stored: true,
            ..Self::start(screen, revision.stream, source, modified)?
        })
    }

    /// Tells the reader of the source's surroundings. What they said earlier stands.
    pub fn surround(&mut self, context: Context) {
        for (name, value) in context {
            self.notes.context.entry(name).or_insert(value);
        }
        self.reader.context.clone_from(&self.notes.context);
    }

    /// A second reader, at the start of the source.
    pub fn scout(&self, source: &Source) -> Result<Reader, Stop> {
        let mut scout = open(source, self.cursor.modified, None)?;
        scout.context.clone_from(&self.notes.context);
        Ok(scout)
    }

    /// Whether it starts a revision, and does not carry one on.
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
        send: Send,
    ) -> Result<(), Stop> {
        if self.is_stored || self.notes.rewritten_at.is_some() {
            let bulk = self.events(Vec::new())?;
            self.commit(bulk, seen, send)?;
        }
        while let Some(chunk) = chunks.next()? {
            let mut bulk = self.read_chunk(&chunk)?;
            let is_added_to = self.format.layout == Layout::Text && !self.format.keeps_versions();
            let kept_before = if is_added_to { self.cursor.consumed as usize } else { 0 };
            self.keep(&chunk.bytes[kept_before..], &mut bulk)?;
            (self.cursor.consumed, self.cursor.digest) =
                (chunks.taken.bytes.cast_signed(), chunks.taken.digest());
            drop(chunk);
            self.commit(bulk, seen, send)?;
        }
        self.finish(seen, send)
    }

    /// Reads rows in one batch, since the reader's state counts them all as taken.
    pub fn read_rows(&mut self, rows: Rows, seen: &mut SeenFile, send: Send) -> Result<(), Stop> {
        let has_news = rows.has_news();
        let bytes = self.reader.accept(rows);
        let reading = self.reader.read(&bytes)?;
        let mut bulk = self.take(reading)?;
        if !bytes.is_empty() {
            self.keep(&bytes, &mut bulk)?;
            self.cursor.consumed += bytes.len() as i64;
        }
        if has_news { self.commit(bulk, seen, send) } else { Ok(()) }
    }

    /// Stores what the reader was holding back.
    pub fn finish(&mut self, seen: &mut SeenFile, send: Send) -> Result<(), Stop> {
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

    pub fn read_chunk(&mut self, chunk: &Chunk) -> Result<Bulk, Stop> {
        let mut reading = self.reader.read(&chunk.bytes)?;
        if chunk.oversized {
            let reason = too_long("the line", MAX_LINE_BYTES).to_string();
            reading.problems.push((self.reader.lines(), reason));
        }
        if !self.format.layout.has_lines() {
            self.notes.clear_faults();
        }
        self.take(reading)
    }

    pub fn pause(&mut self) -> Result<Bulk, Stop> {
        let reading = self.reader.pause()?;
        self.take(reading)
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

fn open(source: &Source, modified: Timestamp, saved: Option<&[u8]>) -> Result<Reader, Stop> {
    let mut reader = Reader::open(source, modified, saved)?;
    reader.zone = local;
    Ok(reader)
}

/// Of a time that clocks showed twice, the first; of one that they skipped, an hour on.
fn local(time: NaiveDateTime) -> Timestamp {
    let shown = |time: NaiveDateTime| time.and_local_timezone(Local).earliest();
    let found = shown(time).or_else(|| shown(time.checked_add_signed(TimeDelta::hours(1))?));
    found.map_or(time.and_utc(), |found| found.to_utc())
}
