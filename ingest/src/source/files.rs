//! Reads a file that is one source.

use std::{io::Read, sync::atomic::AtomicU64};

use annals_eventstore::import::SeenFile;

use super::{
    admit::admit,
    history::{SourceHistory, was_moved_by},
    identify::identify,
    pass::ReadPass,
    stop::ReadStop,
    worker::ReadWorker,
};
use crate::{HistoryFile, chunks::Chunks, file};

type Opened<'a> = Chunks<Box<dyn Read + 'a>>;

pub(super) fn read_file(
    worker: &mut ReadWorker,
    history: &mut SourceHistory,
    file: &HistoryFile,
    seen: &mut SeenFile,
) -> Result<(), ReadStop> {
    let (mut pass, mut chunks, is_replaced) = resume_or_start(worker, history, file, seen)?;
    pass.add_context(file.source.format.context(&file.path, &file::Disk));
    identify(worker, &mut pass, file, seen)?;

    let (position, mut preview_chunks) = (AtomicU64::default(), None);
    let (mut preview, mut has_ended) = (pass.preview(&file.source)?, false);
    let is_admitted = admit(worker, &mut pass, seen, || {
        let chunks = match &mut preview_chunks {
            Some(chunks) => chunks,
            None => preview_chunks.insert(open(file, &position)?),
        };
        Ok(match chunks.next()? {
            Some(chunk) => Some(preview.read(&chunk.bytes)?.events),
            None if std::mem::replace(&mut has_ended, true) => None,
            None => Some(preview.pause()?.events),
        })
    })?;
    if !is_admitted {
        return Ok(());
    }
    worker.resolve_precedence(&mut pass, &file.source)?;
    let path = seen.path.clone();
    if let Some(session) = is_replaced.filter(|_| !file.source.format.is_rewritten) {
        pass.mark_rewritten(session, file.modified);
        worker.report.rewritten.push(path.clone());
    }

    let read = pass.read_file(&mut chunks, seen, worker.send);
    worker.report.add_notes(&path, &pass.new_notes);
    if read.is_ok() && chunks.is_waiting() {
        worker.report.unfinished.push(path);
    }
    history.record(pass);
    read
}

/// Finds the revision that the file continues, or starts a new one. Returns the pass, the file
/// at the right offset and, if the file replaced a revision, that revision's main session.
fn resume_or_start<'a>(
    worker: &ReadWorker<'a>,
    history: &SourceHistory,
    file: &HistoryFile,
    seen: &SeenFile,
) -> Result<(ReadPass<'a>, Opened<'a>, Option<Option<annals_domain::SessionId>>), ReadStop> {
    let keeps_versions = file.source.format.keeps_versions();
    let mut replaced = None;
    for (revision, cursor) in history.candidates(seen, worker.filter.exclusions_digest()) {
        if cursor.state.is_empty() {
            continue;
        }
        let resume =
            || ReadPass::resume(worker.filter, revision, cursor, &file.source, file.modified);
        let mut chunks = open(file, worker.bytes_read)?;
        if chunks.starts_with(cursor.consumed.cast_unsigned(), &cursor.digest)? {
            return Ok((resume()?, chunks, None));
        }
        if was_moved_by(cursor, seen) && keeps_versions {
            return Ok((resume()?, open(file, worker.bytes_read)?, None));
        }
        if was_moved_by(cursor, seen) {
            replaced = Some(cursor.session);
            break;
        }
    }
    let stream = history.next_stream(worker.device);
    let pass = ReadPass::start(worker.filter, stream, &file.source, file.modified)?;
    Ok((pass, open(file, worker.bytes_read)?, replaced))
}

fn open<'a>(file: &HistoryFile, position: &'a AtomicU64) -> Result<Opened<'a>, ReadStop> {
    Ok(Chunks::new(file::open(&file.path, position)?, file.source.format.layout))
}
