//! Rereads the stored originals with a newer reader. This fixes an older reader's mistakes even
//! after the vendor's file is gone.

use std::io::{self, Read};

use annals_domain::{Fact, StreamId};
use annals_eventstore::{import, import::Cursor};
use annals_sources::{Source, format_named};

use super::{history::SourceHistory, pass::ReadPass, stop::ReadStop, worker::ReadWorker};
use crate::{chunks::Chunks, report::SourceNotes};

pub(super) fn reread_outdated(
    worker: &mut ReadWorker,
    history: &mut SourceHistory,
) -> Result<(), ReadStop> {
    for old in history.revisions.clone().into_iter().filter_map(|revision| revision.cursor) {
        if let Some(format) =
            format_named(&old.format).filter(|format| old.reader_version < format.version)
            && format.keeps_originals
            && !(old.erased || old.partial)
        {
            reread(worker, history, &Source { format, name: old.name.clone() }, old)?;
        }
    }
    Ok(())
}

fn reread(
    worker: &mut ReadWorker,
    history: &mut SourceHistory,
    source: &Source,
    old: Cursor,
) -> Result<(), ReadStop> {
    let stream = history.next_stream(worker.device);
    let mut pass = ReadPass::start(worker.filter, stream, source, old.modified)?;
    let notes = SourceNotes::parse(&old.notes);
    pass.cursor.origin = old.origin;
    pass.add_context(notes.context);
    if let Some(at) = notes.rewritten_at {
        pass.mark_rewritten(old.session, at);
    }
    worker.resolve_precedence(&mut pass, source)?;
    pass.replaces.clear();
    let length = if source.format.keeps_versions() { 1 } else { old.parts.max(1) };
    for part in (0..old.parts).step_by(length as usize) {
        let (origin, last, current) = (old.origin, part + length, io::Cursor::default());
        let originals = Originals { worker, origin, part, last, current };
        let mut chunks = Chunks::new(originals, source.format.layout);
        let unwrap_store =
            |error: io::Error| error.downcast().map_or_else(ReadStop::File, ReadStop::Store);
        while let Some(chunk) = chunks.next().map_err(unwrap_store)? {
            (worker.send)(pass.read_chunk(&chunk)?)?;
        }
    }
    (worker.send)(pass.pause()?)?;

    // Only the last batch moves the cursor. An earlier attempt that crashed left a stream
    // without a cursor, which is superseded too.
    for revision in &mut history.revisions {
        revision.cursor.take_if(|cursor| cursor.origin == old.origin);
        if revision.cursor.is_none() {
            let stream = revision.stream.id();
            pass.queue_event(Fact::StreamSuperseded { stream }, stream, chrono::Utc::now());
        }
    }
    (pass.cursor.consumed, pass.cursor.digest, pass.cursor.parts) =
        (old.consumed, old.digest, old.parts);
    let mut bulk = pass.events(Vec::new())?;
    bulk.cursors.push(pass.saved_cursor()?);
    history.record(pass);
    (worker.send)(bulk)
}

/// Reads the stored parts of a revision as one stream of bytes.
struct Originals<'a> {
    worker: &'a ReadWorker<'a>,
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
            let bytes = self.worker.runtime.block_on(import::read_original(
                self.worker.store,
                self.origin,
                self.part,
            ));
            self.current = io::Cursor::new(bytes.map_err(io::Error::other)?);
        }
        self.current.read(buffer)
    }
}
