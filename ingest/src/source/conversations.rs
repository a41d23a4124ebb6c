//! Reads a database, or a tree of files: each conversation in it is a source of its own.

use std::{collections::HashMap, sync::atomic::Ordering};

use annals_domain::SourceId;
use annals_eventstore::{import, import::SeenFile};
use annals_sources::{
    Context, Conversation, DatabaseError, Extractor, QueryResult, Reader, Rows, Source,
};

use super::{
    admit::admit,
    history::{SourceHistory, was_moved_by},
    pass::ReadPass,
    stop::ReadStop,
    worker::ReadWorker,
};
use crate::{
    HistoryFile,
    file::Disk,
    sqlite::{BUSY_TIMEOUT, Sqlite},
    stamp,
};

/// The histories of the conversations that a job has written to. They may not be committed yet, so
/// the job's next copy of the database cannot get them from the store.
#[derive(Default)]
pub(super) struct PendingHistories {
    histories: HashMap<SourceId, SourceHistory>,
    /// Whether the job has another file to read.
    pub is_needed: bool,
}

/// Extracts the rows of a conversation that the reader has not seen yet.
type Extract<'e> = dyn FnMut(&Conversation, &Reader) -> QueryResult<Rows> + 'e;

pub(super) fn read_conversations(
    worker: &mut ReadWorker,
    file: &HistoryFile,
    pending: &mut PendingHistories,
) -> Result<(), ReadStop> {
    match file.source.format.extractor {
        Some(Extractor::Sqlite(queries)) => {
            let mut database = Sqlite::open(&file.path, queries, BUSY_TIMEOUT)?;
            let listed = database.snapshot(queries.list)?;
            read_listed(worker, file, listed, pending, &mut |conversation, reader| {
                database.snapshot(|db| {
                    let mut rows = reader.rows();
                    (queries.read)(db, conversation, &mut rows).map(|()| rows)
                })
            })
        }
        Some(Extractor::Tree { read, .. }) => {
            let id = file.source.name.clone();
            let only = Conversation::new(id, String::new(), true);
            read_listed(worker, file, vec![only], pending, &mut |_, reader| {
                let mut rows = reader.rows();
                read(&file.path, &Disk, &mut rows).map(|()| rows)
            })
        }
        None => Ok(()),
    }
}

fn read_listed(
    worker: &mut ReadWorker,
    file: &HistoryFile,
    mut listed: Vec<Conversation>,
    pending: &mut PendingHistories,
    extract: &mut Extract,
) -> Result<(), ReadStop> {
    listed.sort_by(|one, other| one.id.cmp(&other.id));
    listed.dedup_by(|one, other| one.id == other.id);
    let ids = Vec::from_iter(listed.iter().map(|it| file.id_of_conversation(&it.id)));
    let known =
        worker.runtime.block_on(import::seen_files(worker.store, worker.device, Some(&ids)))?;
    let mut known: HashMap<_, _> = known.into_iter().map(|seen| (seen.id, seen)).collect();
    let changed = Vec::from_iter(listed.into_iter().zip(ids).filter_map(|(listed, id)| {
        let digest = blake3::hash(listed.stamp.as_bytes()).to_hex();
        let stamp = Some(stamp::stored(&digest[..32], worker.filter.exclusions_digest(), None));
        let before = known.remove(&id);
        let is_same = before.as_ref().is_some_and(|before| before.stamp == stamp);
        (!is_same || listed.is_recent).then_some((listed, id, stamp, before))
    }));

    let context = file.source.format.context(&file.path, &Disk);
    let (share, mut stopped) = (file.size / changed.len().max(1) as u64, None);
    for (listed, id, stamp, before) in changed {
        worker.bytes_read.fetch_add(share, Ordering::Relaxed);
        // The name is stored as text, and an id can be anything.
        let source = Source { format: file.source.format, name: listed.id.replace('\0', "") };
        let source_id = SourceId::derive(source.format.name, &source.name);
        let mut history = match pending.histories.remove(&source_id) {
            Some(history) => history,
            None => {
                let sources = [source_id];
                let revisions = import::revisions(worker.store, worker.device, &sources);
                SourceHistory { source: source_id, revisions: worker.runtime.block_on(revisions)? }
            }
        };
        let mut seen = worker.seen(file, id, before.clone());
        let found = FoundConversation { file, listed, source, context: &context };
        let read = read_conversation(worker, found, &mut history, &mut seen, extract);
        pending.histories.extend(pending.is_needed.then_some((source_id, history)));
        match read {
            Ok(()) => {
                seen.stamp = stamp;
                if before.as_ref() != Some(&seen) {
                    worker.note_seen(seen)?;
                }
            }
            Err(ReadStop::Held) => _ = stopped.get_or_insert(ReadStop::Held),
            // A damaged page loses only the conversations on it.
            Err(damage @ ReadStop::Database(DatabaseError::Damaged(_))) => stopped = Some(damage),
            Err(other) => return Err(other),
        }
    }
    stopped.map_or(Ok(()), Err)
}

fn read_conversation(
    worker: &mut ReadWorker,
    FoundConversation { file, listed, source, context }: FoundConversation,
    history: &mut SourceHistory,
    seen: &mut SeenFile,
    extract: &mut Extract,
) -> Result<(), ReadStop> {
    let mut continued = None;
    for (revision, cursor) in history.candidates(seen, worker.filter.exclusions_digest()) {
        if cursor.state.is_empty() {
            continue;
        }
        let pass = ReadPass::resume(worker.filter, revision, cursor, &source, file.modified)?;
        let rows = extract(&listed, &pass.reader)?;
        // Another copy of the database may be older, so it can add to a revision but not amend
        // it.
        if was_moved_by(cursor, seen) || !rows.has_amendments {
            continued = Some((pass, Some(rows)));
            break;
        }
    }
    let start = || {
        ReadPass::start(worker.filter, history.next_stream(worker.device), &source, file.modified)
    };
    let (mut pass, mut rows) = continued.map_or_else(|| start().map(|it| (it, None)), Ok)?;
    pass.add_context(context.clone());

    let (mut preview, mut has_more) = (pass.preview(&source)?, true);
    let is_admitted = admit(worker, &mut pass, seen, || {
        if !has_more {
            return Ok(None);
        }
        let rows = extract(&listed, &preview)?;
        has_more = rows.has_more;
        let bytes = preview.accept(rows);
        Ok(Some(preview.read(&bytes)?.events))
    })?;
    if !is_admitted {
        return Ok(());
    }
    worker.resolve_precedence(&mut pass, &source)?;

    let path = seen.path.clone();
    let read = (|| {
        loop {
            let taken = rows.take().map_or_else(|| extract(&listed, &pass.reader), Ok)?;
            let has_more = taken.has_more;
            pass.read_rows(taken, seen, worker.send)?;
            if !has_more {
                return pass.finish(seen, worker.send);
            }
        }
    })();
    worker.report.add_notes(&path, &pass.new_notes);
    history.record(pass);
    read
}

/// A conversation, and where it was found.
struct FoundConversation<'f> {
    file: &'f HistoryFile,
    listed: Conversation,
    source: Source,
    context: &'f Context,
}
