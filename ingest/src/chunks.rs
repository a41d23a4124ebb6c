//! Splits a source into chunks of whole lines, in bounded memory.

use std::{
    io::{self, Read},
    sync::{Mutex, MutexGuard, PoisonError},
};

use annals_sources::Layout;
use blake3::Hasher;

/// The size limit for one line, or for a whole file that is not read by lines.
pub const MAX_LINE_BYTES: usize = 256 << 20;
const BLOCK_BYTES: usize = 1 << 20;
const LARGE_BYTES: usize = 8 << 20;

/// Held while a large line is in memory, so that threads do not each hold one.
static LARGE_LINE: Mutex<()> = Mutex::new(());

/// The length and running digest of the part of a source that has been read.
#[derive(Clone, Default)]
pub(crate) struct ConsumedPrefix {
    pub bytes: u64,
    hasher: Hasher,
}

impl ConsumedPrefix {
    fn add(&mut self, bytes: &[u8]) {
        self.bytes += bytes.len() as u64;
        self.hasher.update(bytes);
    }

    pub fn digest(&self) -> Vec<u8> {
        self.hasher.finalize().as_bytes().into()
    }
}

pub(crate) struct Chunk {
    pub bytes: Vec<u8>,
    /// Whether this replaces a line that was over the limit. It then holds only a newline.
    pub oversized: bool,
    _large_line: Option<MutexGuard<'static, ()>>,
}

pub(crate) struct Chunks<R> {
    input: R,
    layout: Layout,
    limit: usize,
    /// Read, but not yet part of a chunk.
    rest: Vec<u8>,
    /// How the input ended, once it has.
    end: Option<io::Result<()>>,
    pub consumed: ConsumedPrefix,
}

impl<R: Read> Chunks<R> {
    pub fn new(input: R, layout: Layout) -> Self {
        Self {
            input,
            layout,
            limit: MAX_LINE_BYTES,
            rest: Vec::new(),
            end: None,
            consumed: ConsumedPrefix::default(),
        }
    }

    /// Skips `length` bytes and returns whether they have this digest. A source without lines is
    /// still returned whole afterwards.
    pub fn starts_with(&mut self, length: u64, digest: &[u8]) -> io::Result<bool> {
        while self.consumed.bytes < length {
            let kept = if self.layout.has_lines() { 0 } else { self.rest.len() };
            self.rest.truncate(kept);
            let wanted = (length - self.consumed.bytes).min(BLOCK_BYTES as u64);
            if (&mut self.input).take(wanted).read_to_end(&mut self.rest)? == 0 {
                return Ok(false);
            }
            self.consumed.add(&self.rest[kept..]);
        }
        if self.layout.has_lines() {
            self.rest.clear();
        }
        Ok(self.consumed.digest() == digest)
    }

    /// Returns the next whole lines. A last line without a newline is held back unless it is a
    /// complete record.
    pub fn next(&mut self) -> io::Result<Option<Chunk>> {
        let (mut searched, mut large_line) = (0, None);
        let cut = loop {
            if self.layout.has_lines() {
                let unsearched = &self.rest[searched..];
                if searched + memchr::memchr(b'\n', unsearched).unwrap_or(unsearched.len())
                    > self.limit
                {
                    return self.skip_line();
                }
                if let Some(end) = memchr::memrchr(b'\n', unsearched) {
                    break searched + end + 1;
                }
                searched = self.rest.len();
            } else if self.rest.len() > self.limit {
                return Err(too_long("the file", self.limit));
            }
            if self.rest.len() > LARGE_BYTES && large_line.is_none() {
                large_line = Some(LARGE_LINE.lock().unwrap_or_else(PoisonError::into_inner));
            }
            if !self.fill()? {
                let end = self.usable_end()?;
                if end <= self.already_consumed() {
                    return Ok(None);
                }
                break end;
            }
        };
        self.consumed.add(&self.rest[self.already_consumed()..cut]);
        let rest = self.rest.split_off(cut);
        Ok(Some(Chunk {
            bytes: std::mem::replace(&mut self.rest, rest),
            oversized: false,
            _large_line: large_line,
        }))
    }

    /// How many of the bytes left at the end of the input can be parsed now.
    fn usable_end(&self) -> io::Result<usize> {
        let rest = &self.rest[..];
        Ok(match self.layout {
            Layout::Text => rest.len(),
            // Leave out an incomplete last character.
            Layout::TextLines => {
                rest.len() - rest.utf8_chunks().last().map_or(0, |last| last.invalid().len())
            }
            _ if rest.len() == self.already_consumed() || annals_sources::is_complete(rest) => {
                rest.len()
            }
            Layout::Document => match annals_sources::damage(rest) {
                Some(fault) => return Err(io::Error::new(io::ErrorKind::InvalidData, fault)),
                None => 0,
            },
            _ => 0,
        })
    }

    /// Whether an unfinished record is being held back.
    pub fn is_waiting(&self) -> bool {
        self.rest.get(self.already_consumed()..).is_some_and(|rest| !rest.trim_ascii().is_empty())
    }

    /// How much of `rest` an earlier import already read.
    fn already_consumed(&self) -> usize {
        if self.layout.has_lines() { 0 } else { self.consumed.bytes as usize }
    }

    /// Reads another block and returns whether there was one. An error is reported only after the
    /// bytes before it have been used.
    fn fill(&mut self) -> io::Result<bool> {
        if let Some(end) = self.end.replace(Ok(())) {
            return end.map(|()| false);
        }
        self.rest.reserve(BLOCK_BYTES);
        self.end = match (&mut self.input).take(BLOCK_BYTES as u64).read_to_end(&mut self.rest) {
            Ok(BLOCK_BYTES) => None,
            ended => Some(ended.map(drop)),
        };
        Ok(true)
    }

    fn skip_line(&mut self) -> io::Result<Option<Chunk>> {
        let mut consumed = self.consumed.clone();
        loop {
            let rest = std::mem::take(&mut self.rest);
            if let Some(end) = memchr::memchr(b'\n', &rest) {
                consumed.add(&rest[..=end]);
                (self.consumed, self.rest) = (consumed, rest[end + 1..].into());
                return Ok(Some(Chunk { bytes: b"\n".into(), oversized: true, _large_line: None }));
            }
            consumed.add(&rest);
            drop(rest);
            if !self.fill()? {
                return Err(too_long("the last line", self.limit));
            }
        }
    }
}

pub(crate) fn too_long(what: &str, limit: usize) -> io::Error {
    let message = format!(
        "{what} is longer than the limit of {} MB, so it is neither read nor kept",
        limit >> 20
    );
    io::Error::new(io::ErrorKind::FileTooLarge, message)
}

/// Returns the bytes of `input` that are read as lines, and the digest that a cursor would store.
#[cfg(fuzzing)]
pub fn take_lines(input: &[u8], layout: Layout) -> io::Result<(Vec<u8>, Vec<u8>)> {
    let (mut chunks, mut consumed) = (Chunks::new(input, layout), Vec::new());
    while let Some(chunk) = chunks.next()? {
        consumed.extend(chunk.bytes);
    }
    Ok((consumed, chunks.consumed.digest()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drain(chunks: &mut Chunks<impl Read>) -> Vec<String> {
        let text = |chunk: Chunk| {
            if chunk.oversized { "<long>".into() } else { String::from_utf8(chunk.bytes).unwrap() }
        };
        std::iter::from_fn(|| chunks.next().unwrap().map(text)).collect()
    }

    #[test]
    fn a_torn_last_line_waits_and_a_complete_one_does_not() {
        let mut torn = Chunks::new(&b"{}\n{\"a\":"[..], Layout::Lines);
        assert_eq!(drain(&mut torn), ["{}\n"]);
        assert_eq!((torn.consumed.bytes, torn.is_waiting()), (3, true));
        assert_eq!(
            drain(&mut Chunks::new(&b"{}\n{\"a\":1}"[..], Layout::Lines)),
            ["{}\n", "{\"a\":1}"]
        );
    }

    #[test]
    fn a_line_over_the_limit_costs_only_itself_and_still_counts_as_taken() {
        let text = format!("{{}}\n{}\n{{\"b\":1}}\n", "x".repeat(3 * BLOCK_BYTES));
        let mut chunks =
            Chunks { limit: 2 * BLOCK_BYTES, ..Chunks::new(text.as_bytes(), Layout::Lines) };
        assert_eq!(drain(&mut chunks), ["{}\n", "<long>", "{\"b\":1}\n"]);
        assert_eq!(chunks.consumed.digest(), blake3::hash(text.as_bytes()).as_bytes());
    }

    #[test]
    fn lines_before_a_read_error_are_delivered() {
        struct Broken;
        impl Read for Broken {
            fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
                Err(io::ErrorKind::UnexpectedEof.into())
            }
        }
        let mut chunks = Chunks::new(b"{}\n{".chain(Broken), Layout::Lines);
        assert_eq!(chunks.next().unwrap().unwrap().bytes, b"{}\n");
        assert!(chunks.next().is_err());
    }

    #[test]
    fn a_text_that_grew_is_delivered_whole_and_an_unchanged_one_not_at_all() {
        let digest = blake3::hash(b"one\n");
        for (text, expected) in [("one\ntwo", &["one\ntwo"][..]), ("one\n", &[])] {
            let mut chunks = Chunks::new(text.as_bytes(), Layout::Text);
            assert!(chunks.starts_with(4, digest.as_bytes()).unwrap());
            assert_eq!(drain(&mut chunks), expected);
            assert_eq!(chunks.consumed.digest(), blake3::hash(text.as_bytes()).as_bytes());
        }
    }
}
