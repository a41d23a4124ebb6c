//! What every reader has in common: its saved state, its clock, and the cutting into records.

use annals_domain::{Timestamp, text::BOM};
use chrono::NaiveDateTime;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    Context, Format, Layout, Reading, Rows, Source,
    json::{self, Json},
    rows::KnownRows,
    sink::Sink,
    told::Told,
};

/// A saved state that this reader cannot take up.
#[derive(Debug, thiserror::Error)]
#[error("the reader's saved state is damaged: {0}")]
pub struct StateError(#[from] serde_json::Error);

/// Reads one source.
pub struct Reader {
    format: &'static Format,
    name: String,
    modified: Timestamp,
    /// What the source's surroundings say.
    pub context: Context,
    /// When local clocks showed a time. Until it is set, local time is UTC.
    pub zone: fn(NaiveDateTime) -> Timestamp,
    memory: Memory,
    state: Box<dyn Resumable>,
}

/// A vendor's part of a reader. Whatever it remembers must be in `self`, and bounded.
pub(crate) trait Parser: Default + Serialize + DeserializeOwned + Send + 'static {
    /// The field that dates a record. [`Sink::date`] serves for anything more involved.
    const TIME: &'static str = "timestamp";

    fn record(&mut self, record: &Json, sink: &mut Sink);

    /// The input has run out for now: emits what is being held. This is called on a copy, so
    /// reading goes on as if it had not been, and a later event with the same key amends.
    fn pause(&mut self, _sink: &mut Sink) {}
}

/// The parser of a format that has no records.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Unread;

impl Parser for Unread {
    fn record(&mut self, _: &Json, _: &mut Sink) {}
}

pub(crate) type Opened = serde_json::Result<Box<dyn Resumable>>;

pub(crate) trait Resumable: Send {
    /// Takes a record, or with `None` the end of the input.
    fn take(&mut self, record: Option<&Json>, origin: Origin, reading: &mut Reading);
    fn save(&self) -> serde_json::Result<Vec<u8>>;
}

/// Where a record came from.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    pub source_name: &'a str,
    pub modified: Timestamp,
    pub line: i64,
    pub context: &'a Context,
    pub zone: fn(NaiveDateTime) -> Timestamp,
}

/// What is remembered on a parser's behalf.
#[derive(Default, Serialize, Deserialize)]
struct Memory {
    /// The line ends read.
    lines: i64,
    /// A line of text whose end has not come yet.
    tail: String,
    told: Told,
    rows: KnownRows,
}

#[derive(Default, Serialize, Deserialize)]
struct State<P> {
    clock: Option<Timestamp>,
    parser: P,
}

impl<P: Parser> Resumable for State<P> {
    fn take(&mut self, record: Option<&Json>, origin: Origin, reading: &mut Reading) {
        let written = record.map_or(&Json::Null, |record| record.get(P::TIME));
        let stated = json::time(written);
        let mut sink = Sink::new(origin, stated, self.clock.max(stated), reading);
        if stated.is_none() && !written.is_null() {
            let field = P::TIME;
            sink.problem(format!(
                "`{field}` is not a time, so the record was given the last known one"
            ));
        }
        match record {
            Some(record) => self.parser.record(record, &mut sink),
            None => self.parser.pause(&mut sink),
        }
        self.clock = sink.clock();
    }

    fn save(&self) -> serde_json::Result<Vec<u8>> {
        serde_json::to_vec(self)
    }
}

pub(crate) fn open<P: Parser>(saved: Option<&[u8]>) -> Opened {
    let state: Option<State<P>> = saved.map(serde_json::from_slice).transpose()?;
    Ok(Box::new(state.unwrap_or_default()))
}

impl Reader {
    /// Starts on `source`, or takes it up from a [saved](Self::save) state. `modified` dates the
    /// records of a file that states no time.
    pub fn open(
        source: &Source,
        modified: Timestamp,
        saved: Option<&[u8]>,
    ) -> Result<Self, StateError> {
        let mut parts = saved.into_iter().flat_map(|saved| saved.splitn(2, |&byte| byte == b'\n'));
        Ok(Self {
            format: source.format,
            name: source.name.clone(),
            modified,
            context: Context::new(),
            zone: |local| local.and_utc(),
            memory: parts.next().map(serde_json::from_slice).transpose()?.unwrap_or_default(),
            state: (source.format.open)(parts.next())?,
        })
    }

    /// Reads the next lines, or a whole version of a file that has none.
    pub fn read(&mut self, bytes: &[u8]) -> Result<Reading, StateError> {
        let mut reading = Reading::default();
        if !self.format.layout.has_lines() {
            self.state = (self.format.open)(None)?;
            self.take(Some(bytes), 0, &mut reading);
            self.take(None, 0, &mut reading);
            self.memory.told.keep_news(&mut reading.events);
            return Ok(reading);
        }
        let mut start = 0;
        for end in memchr::memchr_iter(b'\n', bytes) {
            self.memory.lines += 1;
            let (tail, line) = (std::mem::take(&mut self.memory.tail), &bytes[start..end]);
            let line = if tail.is_empty() { line } else { &[tail.as_bytes(), line].concat() };
            self.take(Some(line), self.memory.lines, &mut reading);
            start = end + 1;
        }
        match self.format.layout {
            Layout::TextLines => self.memory.tail += &String::from_utf8_lossy(&bytes[start..]),
            _ => self.take(Some(&bytes[start..]), self.memory.lines + 1, &mut reading),
        }
        match self.format.layout {
            Layout::Rows => self.memory.told.keep_news(&mut reading.events),
            _ => self.memory.told.settle(&mut reading.events),
        }
        Ok(reading)
    }

    /// What the reader is holding back, now that the input has run out.
    pub fn pause(&mut self) -> Result<Reading, StateError> {
        let mut reading = Reading::default();
        if self.format.layout.has_lines() {
            let copy = (self.format.open)(Some(&self.state.save()?))?;
            let (state, line) = (std::mem::replace(&mut self.state, copy), self.memory.lines + 1);
            if !self.memory.tail.is_empty() {
                self.take(Some(self.memory.tail.clone().as_bytes()), line, &mut reading);
            }
            self.take(None, line, &mut reading);
            self.state = state;
            self.memory.told.keep_news(&mut reading.events);
        }
        // Problems are counted when their lines are read for good.
        Ok(Reading { events: reading.events, ..Reading::default() })
    }

    /// How many line ends have been read.
    pub fn lines(&self) -> i64 {
        self.memory.lines
    }

    /// Where an [`Extractor`](crate::Extractor) offers rows; it takes those not read yet.
    pub fn rows(&self) -> Rows {
        Rows { known: self.memory.rows.clone(), ..Rows::default() }
    }

    /// Notes `rows` as taken, and gives their bytes, which are to be [read](Self::read) next.
    pub fn accept(&mut self, rows: Rows) -> Vec<u8> {
        self.memory.rows = rows.known;
        rows.bytes
    }

    /// Everything the reader remembers.
    pub fn save(&self) -> Result<Vec<u8>, StateError> {
        Ok([serde_json::to_vec(&self.memory)?, self.state.save()?].join(&b'\n'))
    }

    fn take(&mut self, bytes: Option<&[u8]>, line: i64, reading: &mut Reading) {
        let Self { name, modified, context, zone, state, .. } = self;
        let origin = Origin { source_name: name, modified: *modified, line, context, zone: *zone };
        let text = match (bytes, self.format.layout) {
            (None, _) => return state.take(None, origin, reading),
            (Some(text), Layout::Text) => text,
            (Some(text), Layout::TextLines) => {
                let text = text.strip_prefix(BOM.as_bytes()).filter(|_| line == 1).unwrap_or(text);
                text.strip_suffix(b"\r").unwrap_or(text)
            }
            (Some(bytes), _) => {
                let each = |record: &Json| state.take(Some(record), origin, reading);
                if let Err(fault) = json::for_each_record(bytes, each) {
                    reading.problems.push((line, fault.to_string()));
                }
                return;
            }
        };
        state.take(Some(&Json::Str(String::from_utf8_lossy(text))), origin, reading);
    }
}
