//! Reads a file that is one source.

use std::{io::Read, sync::atomic::AtomicU64};

use annals_domain::SessionId;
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

/// A file that is ready to be read.
struct Opening<'a> {
    pass: ReadPass<'a>,
    /// The file, at the right offset.
    chunks: Opened<'a>,
    /// If the file replaced a revision, that revision's main session.
    replaced: Option<Option<SessionId>>,
    /// Whether what comes before the offset was taken to be unchanged without hashing it.
    is_trusted: bool,
}

pub(super) fn read_file(
    worker: &mut ReadWorker,
    history: &mut SourceHistory,
    file: &mut HistoryFile,
    seen: &mut SeenFile,
) -> Result<(), ReadStop> {
    let Opening { mut pass, mut chunks, replaced, is_trusted } =
        resume_or_start(worker, history, file, seen)?;
    if is_trusted {
        // Without a stamp, the next import that is not a watcher's hashes it whole.
        file.stamp = None;
    }
    let file = &*file;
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
    if let Some(session) = replaced.filter(|_| !file.source.format.is_rewritten) {
        pass.mark_rewritten(session, file.modified);
        worker.report.rewritten.push(path.clone());
    }

    let read = pass.read_file(&mut chunks, seen, worker.send);
    worker.report.add_notes(&path, &pass.new_notes);
    if read.is_ok() && chunks.is_waiting() {
        worker.report.unfinished.push(path);
    }
    history.record(pass);
    read?;
    if let Some(growing) = file.growing.as_ref().filter(|_| file.source.format.layout.has_lines()) {
        // A file that cannot be noted is only hashed whole next time.
        let _ = growing.note(&file.path, &chunks.consumed, !is_trusted);
    }
    Ok(())
}

/// Finds the revision that the file continues, or starts a new one.
fn resume_or_start<'a>(
    worker: &ReadWorker<'a>,
    history: &SourceHistory,
    file: &HistoryFile,
    seen: &SeenFile,
) -> Result<Opening<'a>, ReadStop> {
    let keeps_versions = file.source.format.keeps_versions();
    let mut replaced = None;
    for (revision, cursor) in history.candidates(seen, worker.filter.exclusions_digest()) {
        if cursor.state.is_empty() {
            continue;
        }
        let resume = |chunks, is_trusted| {
            let pass =
                ReadPass::resume(worker.filter, revision, cursor, &file.source, file.modified)?;
            Ok(Opening { pass, chunks, replaced: None, is_trusted })
        };
        let (length, digest) = (cursor.consumed.cast_unsigned(), &cursor.digest);
        let grown = file.growing.as_ref().and_then(|it| it.open_after(&file.path, length, digest));
        if let Some((rest, read)) = grown {
            let rest = file::read_on(rest, length, worker.bytes_read);
            let mut chunks = Chunks::new(rest, file.source.format.layout);
            chunks.consumed = read;
            return resume(chunks, true);
        }
        let mut chunks = open(file, worker.bytes_read)?;
        if chunks.starts_with(length, digest)? {
            return resume(chunks, false);
        }
        if was_moved_by(cursor, seen) && keeps_versions {
            return resume(open(file, worker.bytes_read)?, false);
        }
        if was_moved_by(cursor, seen) {
            replaced = Some(cursor.session);
            break;
        }
    }
    let stream = history.next_stream(worker.device);
    let pass = ReadPass::start(worker.filter, stream, &file.source, file.modified)?;
    Ok(Opening { pass, chunks: open(file, worker.bytes_read)?, replaced, is_trusted: false })
}

fn open<'a>(file: &HistoryFile, position: &'a AtomicU64) -> Result<Opened<'a>, ReadStop> {
    Ok(Chunks::new(file::open(&file.path, position)?, file.source.format.layout))
}
