//! Splits a source into records, feeds them to its format's parser, and saves the state.

use annals_domain::{Timestamp, text::BOM};
use chrono::NaiveDateTime;
use serde::{Deserialize, Serialize};

use crate::{
    Context, Format, Layout, ReadOutput, Rows, Source,
    json::{self, Json},
    parser::DynParser,
    rows::KnownRows,
    seen_records::SeenRecords,
    sink::Origin,
};

/// A saved state that this reader cannot resume from.
#[derive(Debug, thiserror::Error)]
#[error("the reader's saved state is damaged: {0}")]
pub struct StateError(#[from] serde_json::Error);

/// Reads one source.
pub struct Reader {
    format: &'static Format,
    name: String,
    modified: Timestamp,
    /// Facts from the source's path and neighbouring files.
    pub context: Context,
    /// Converts a local time to an instant. By default, local time is UTC.
    pub zone: fn(NaiveDateTime) -> Timestamp,
    shared: ReaderState,
    state: Box<dyn DynParser>,
}

/// The reader's state, apart from the parser's.
#[derive(Default, Serialize, Deserialize)]
struct ReaderState {
    /// The number of newlines read.
    lines: i64,
    /// A line of text whose newline has not arrived yet.
    tail: String,
    /// Whether it is text whose first line ends with a bare CR.
    #[serde(default)]
    has_cr_endings: bool,
    #[serde(rename = "told")]
    seen: SeenRecords,
    rows: KnownRows,
}

impl Reader {
    /// Starts reading `source`, or resumes from a [saved](Self::save) state. `modified` dates the
    /// records of a file that has no times.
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
            shared: parts.next().map(serde_json::from_slice).transpose()?.unwrap_or_default(),
            state: (source.format.open)(parts.next())?,
        })
    }

    /// Reads the next lines, or a whole version of a file that is not read by lines.
    pub fn read(&mut self, bytes: &[u8]) -> Result<ReadOutput, StateError> {
        let mut reading = ReadOutput::default();
        if !self.format.layout.has_lines() {
            self.state = (self.format.open)(None)?;
            self.take(Some(bytes), 0, &mut reading);
            self.take(None, 0, &mut reading);
            self.shared.seen.retain_new(&mut reading.events);
            reading.mark_dated_by_file(self.modified);
            return Ok(reading);
        }
        if self.format.layout == Layout::TextLines && self.shared.lines == 0 {
            let first = memchr::memchr2(b'\r', b'\n', bytes).map_or(&[][..], |end| &bytes[end..]);
            // Some programs write CRLF as CR CR LF.
            let next = first.iter().find(|&&byte| byte != b'\r');
            self.shared.has_cr_endings = next.is_some_and(|&byte| byte != b'\n');
        }
        let (mut start, ending) = (0, if self.shared.has_cr_endings { b'\r' } else { b'\n' });
        for end in memchr::memchr2_iter(ending, b'\n', bytes) {
            self.shared.lines += 1;
            let (tail, line) = (std::mem::take(&mut self.shared.tail), &bytes[start..end]);
            let line = if tail.is_empty() { line } else { &[tail.as_bytes(), line].concat() };
            self.take(Some(line), self.shared.lines, &mut reading);
            start = end + 1;
        }
        match self.format.layout {
            Layout::TextLines => self.shared.tail += &String::from_utf8_lossy(&bytes[start..]),
            _ => self.take(Some(&bytes[start..]), self.shared.lines + 1, &mut reading),
        }
        match self.format.layout {
            Layout::Rows => self.shared.seen.retain_new(&mut reading.events),
            _ => self.shared.seen.drop_emitted_early(&mut reading.events),
        }
        reading.mark_dated_by_file(self.modified);
        Ok(reading)
    }

    /// Returns what the reader is holding back, now that the input has run out.
    pub fn pause(&mut self) -> Result<ReadOutput, StateError> {
        let mut reading = ReadOutput::default();
        if self.format.layout.has_lines() {
            let copy = (self.format.open)(Some(&self.state.save()?))?;
            let (state, line) = (std::mem::replace(&mut self.state, copy), self.shared.lines + 1);
            if !self.shared.tail.is_empty() {
                self.take(Some(self.shared.tail.clone().as_bytes()), line, &mut reading);
            }
            self.take(None, line, &mut reading);
            self.state = state;
            self.shared.seen.retain_new(&mut reading.events);
            reading.mark_dated_by_file(self.modified);
        }
        // Problems are counted later, when the same lines are read in full.
        Ok(ReadOutput { events: reading.events, ..ReadOutput::default() })
    }

    /// The number of newlines read.
    pub fn lines(&self) -> i64 {
        self.shared.lines
    }

    /// A collector for an [`Extractor`](crate::Extractor), which keeps the rows not read yet.
    pub fn rows(&self) -> Rows {
        Rows { known: self.shared.rows.clone(), ..Rows::default() }
    }

    /// Marks `rows` as read and returns their bytes, which must be passed to [`Self::read`] next.
    pub fn accept(&mut self, rows: Rows) -> Vec<u8> {
        self.shared.rows = rows.known;
        rows.bytes
    }

    /// Serialises the reader's state.
    pub fn save(&self) -> Result<Vec<u8>, StateError> {
        Ok([serde_json::to_vec(&self.shared)?, self.state.save()?].join(&b'\n'))
    }

    fn take(&mut self, bytes: Option<&[u8]>, line: i64, reading: &mut ReadOutput) {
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
