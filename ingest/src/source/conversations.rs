//! Reads a database, or a tree of files: each conversation in it is a source of its own.

use std::{collections::HashMap, sync::atomic::Ordering};

use annals_domain::SourceId;
use annals_eventstore::SeenFile;
use annals_sources::{
    Context, Conversation, DatabaseError, Extractor, Queried, Reader, Rows, Source,
};

use super::{History, Stop, Worker, is_own, pass::Pass};
use crate::{
    HistoryFile,
    file::Disk,
    sqlite::{PATIENCE, Sqlite},
    stamp,
};

/// The conversations that a job has written to. Another copy of the database cannot ask the store
/// about them, as they may not be committed yet.
#[derive(Default)]
pub(super) struct Written {
    histories: HashMap<SourceId, History>,
    /// Whether another file follows.
    pub is_needed: bool,
}

/// Gives the rows of a conversation that this reader has not had.
type Extract<'e> = dyn FnMut(&str, &Reader) -> Queried<Rows> + 'e;

impl Worker<'_> {
    pub(super) fn read_conversations(
        &mut self,
        file: &HistoryFile,
        written: &mut Written,
    ) -> Result<(), Stop> {
        match file.source.format.extractor {
            Some(Extractor::Sqlite(queries)) => {
                let mut database = Sqlite::open(&file.path, queries, PATIENCE)?;
                let listed = database.snapshot(queries.list)?;
                self.read_listed(file, listed, written, &mut |id, reader| {
                    database.snapshot(|db| {
                        let mut rows = reader.rows();
                        (queries.read)(db, id, &mut rows).map(|()| rows)
                    })
                })
            }
            Some(Extractor::Tree { read, .. }) => {
                let id = file.source.name.clone();
                let only = Conversation { id, stamp: String::new(), is_recent: true };
                self.read_listed(file, vec![only], written, &mut |_, reader| {
                    let mut rows = reader.rows();
                    read(&file.path, &Disk, &mut rows).map(|()| rows)
                })
            }
            None => Ok(()),
        }
    }

    fn read_listed(
        &mut self,
        file: &HistoryFile,
        mut listed: Vec<Conversation>,
        written: &mut Written,
        extract: &mut Extract,
    ) -> Result<(), Stop> {
        listed.sort_by(|one, other| one.id.cmp(&other.id));
        listed.dedup_by(|one, other| one.id == other.id);
        let ids = Vec::from_iter(listed.iter().map(|it| file.id_of_conversation(&it.id)));
        let known = self.runtime.block_on(self.store.seen_files(self.device, Some(&ids)))?;
        let mut known: HashMap<_, _> = known.into_iter().map(|seen| (seen.id, seen)).collect();
        let changed = Vec::from_iter(listed.into_iter().zip(ids).filter_map(|(listed, id)| {
            let digest = blake3::hash(listed.stamp.as_bytes()).to_hex();
            let stamp = Some(stamp::stored(&digest[..32], self.screen.rules(), None));
            let before = known.remove(&id);
            let is_same = before.as_ref().is_some_and(|before| before.stamp == stamp);
            (!is_same || listed.is_recent).then_some((listed.id, id, stamp, before))
        }));

        let context = file.source.format.context(&file.path, &Disk);
        let (share, mut stopped) = (file.size / changed.len().max(1) as u64, None);
        for (name, id, stamp, before) in changed {
            self.bytes_read.fetch_add(share, Ordering::Relaxed);
            // The name is stored as text, and an id can be anything.
            let source = Source { format: file.source.format, name: name.replace('\0', "") };
            let source_id = SourceId::derive(source.format.name, &source.name);
            let mut history = match written.histories.remove(&source_id) {
                Some(history) => history,
                None => {
                    let sources = [source_id];
                    let revisions = self.store.revisions(self.device, &sources);
                    History { source: source_id, revisions: self.runtime.block_on(revisions)? }
                }
            };
            let mut seen = self.seen(file, id, before.clone());
            let found = Found { file, source, context: &context };
            let read = self.read_conversation(found, &mut history, &mut seen, extract);
            written.histories.extend(written.is_needed.then_some((source_id, history)));
            match read {
                Ok(()) => {
                    seen.stamp = stamp;
                    if before.as_ref() != Some(&seen) {
                        self.note_seen(seen)?;
                    }
                }
                Err(Stop::Held) => _ = stopped.get_or_insert(Stop::Held),
                // A damaged page costs only the conversations on it.
                Err(damage @ Stop::Database(DatabaseError::Damaged(_))) => stopped = Some(damage),
                Err(other) => return Err(other),
            }
        }
        stopped.map_or(Ok(()), Err)
    }

    fn read_conversation(
        &mut self,
        Found { file, source, context }: Found,
        history: &mut History,
        seen: &mut SeenFile,
        extract: &mut Extract,
    ) -> Result<(), Stop> {
        let mut continued = None;
        for (revision, cursor) in history.candidates(seen, self.screen.rules()) {
            if cursor.state.is_empty() {
                continue;
            }
            let pass = Pass::resume(self.screen, revision, cursor, &source, file.modified)?;
            let rows = extract(&source.name, &pass.reader)?;
            // Another copy, which may be the older, adds to a revision but does not amend it.
            if is_own(cursor, seen) || !rows.has_amendments {
                continued = Some((pass, Some(rows)));
                break;
            }
        }
        let start =
            || Pass::start(self.screen, history.next_stream(self.device), &source, file.modified);
        let (mut pass, mut rows) = continued.map_or_else(|| start().map(|it| (it, None)), Ok)?;
        pass.surround(context.clone());

        let (mut scout, mut has_more) = (pass.scout(&source)?, true);
        let is_admitted = self.admit(&mut pass, seen, || {
            if !has_more {
                return Ok(None);
            }
            let rows = extract(&source.name, &scout)?;
            has_more = rows.has_more;
            let bytes = scout.accept(rows);
            Ok(Some(scout.read(&bytes)?.events))
        })?;
        if !is_admitted {
            return Ok(());
        }
        self.rank(&mut pass, &source)?;

        let path = seen.path.clone();
        let read = (|| {
            loop {
                let taken = rows.take().map_or_else(|| extract(&source.name, &pass.reader), Ok)?;
                let has_more = taken.has_more;
                pass.read_rows(taken, seen, self.send)?;
                if !has_more {
                    return pass.finish(seen, self.send);
                }
            }
        })();
        self.report.add_notes(&path, &pass.new_notes);
        history.record(pass);
        read
    }
}

/// A conversation, and where it was found.
struct Found<'f> {
    file: &'f HistoryFile,
    source: Source,
    context: &'f Context,
}
