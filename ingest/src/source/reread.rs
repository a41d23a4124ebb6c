//! Has a newer reader go over the kept originals, so that its predecessor's mistakes are mended
//! even where the vendor's file is long gone.

use std::io::{self, Read};

use annals_domain::{Fact, StreamId};
use annals_eventstore::Cursor;
use annals_sources::{Source, format_named};

use super::{History, Stop, Worker, pass::Pass};
use crate::{chunks::Chunks, report::Notes};

impl Worker<'_> {
    pub(super) fn reread_outdated(&mut self, history: &mut History) -> Result<(), Stop> {
        for old in history.revisions.clone().into_iter().filter_map(|revision| revision.cursor) {
            if let Some(format) =
                format_named(&old.format).filter(|format| old.reader_version < format.version)
                && format.keeps_originals
                && !(old.erased || old.partial)
            {
                self.reread(history, &Source { format, name: old.name.clone() }, old)?;
            }
        }
        Ok(())
    }

    fn reread(&mut self, history: &mut History, source: &Source, old: Cursor) -> Result<(), Stop> {
        let stream = history.next_stream(self.device);
        let mut pass = Pass::start(self.screen, stream, source, old.modified)?;
        let notes = Notes::parse(&old.notes);
        pass.cursor.origin = old.origin;
        pass.surround(notes.context);
        if let Some(at) = notes.rewritten_at {
            pass.mark_rewritten(old.session, at);
        }
        self.rank(&mut pass, source)?;
        pass.replaces.clear();
        let length = if source.format.keeps_versions() { 1 } else { old.parts.max(1) };
        for part in (0..old.parts).step_by(length as usize) {
            let (origin, last, current) = (old.origin, part + length, io::Cursor::default());
            let originals = Originals { worker: self, origin, part, last, current };
            let mut chunks = Chunks::new(originals, source.format.layout);
            let unwrap_store =
                |error: io::Error| error.downcast().map_or_else(Stop::File, Stop::Store);
            while let Some(chunk) = chunks.next().map_err(unwrap_store)? {
                (self.send)(pass.read_chunk(&chunk)?)?;
            }
        }
        (self.send)(pass.pause()?)?;

        // Only the last batch moves the cursor. An attempt that died before it left a stream
        // without one, which this attempt supersedes too.
        for revision in &mut history.revisions {
            revision.cursor.take_if(|cursor| cursor.origin == old.origin);
            if revision.cursor.is_none() {
                let stream = revision.stream.id();
                pass.announce(Fact::StreamSuperseded { stream }, stream, chrono::Utc::now());
            }
        }
        (pass.cursor.consumed, pass.cursor.digest, pass.cursor.parts) =
            (old.consumed, old.digest, old.parts);
        let mut bulk = pass.events(Vec::new())?;
        bulk.cursors.push(pass.saved_cursor()?);
        history.record(pass);
        (self.send)(bulk)
    }
}

/// Kept parts of a revision, end to end.
struct Originals<'a> {
    worker: &'a Worker<'a>,
    origin: StreamId,
    /// The part that was read last, and the last to be read.
    part: i32,
    last: i32,
    current: io::Cursor<Vec<u8>>,
}

impl Read for Originals<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.current.position() == self.current.get_ref().len() as u64
            && self.part < self.last
        {
            self.part += 1;
            let bytes =
                self.worker.runtime.block_on(self.worker.store.original(self.origin, self.part));
            self.current = io::Cursor::new(bytes.map_err(io::Error::other)?);
        }
        self.current.read(buffer)
    }
}
