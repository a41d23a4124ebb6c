//! Brings one source up to date: decides which revision each of its files continues, and reads on.

mod admit;
mod conversations;
mod files;
mod identify;
mod opening;
mod pass;
mod reread;

use std::{cmp::Reverse, io, sync::atomic::AtomicU64};

use annals_domain::{DeviceId, SourceId};
use annals_eventstore::{Bulk, Cursor, Revision, SeenFile, Store, Stream};
use annals_sources::{DatabaseError, Layout, Source, StateError, formats, identity};

pub(crate) use self::identify::KnownSessions;
use self::{conversations::Written, pass::Pass};
use crate::{
    HistoryFile, Problem, Report,
    report::Notes,
    screen::Screen,
    stamp::{self, Wait},
};

/// Unrelated files can share a name. One that continues none of these is read as a new revision.
const REVISIONS_TRIED: usize = 8;

/// Files that are read one after the other, as they may share streams. Without any, the job is to
/// read the source's originals again.
pub(crate) struct Job {
    pub history: History,
    /// The files that changed, each with what was known of it.
    pub files: Vec<(HistoryFile, Option<SeenFile>)>,
}

/// What the log has of a source.
pub(crate) struct History {
    pub source: SourceId,
    pub revisions: Vec<Revision>,
}

/// What a reading thread has to work with.
pub(crate) struct Worker<'a> {
    pub store: &'a Store,
    pub runtime: &'a tokio::runtime::Handle,
    pub device: DeviceId,
    pub screen: &'a Screen,
    pub known: &'a KnownSessions,
    pub bytes_read: &'a AtomicU64,
    /// Hands a batch to the writer, waiting while it is behind.
    pub send: &'a dyn Fn(Bulk) -> Result<(), Stop>,
    pub report: Report,
}

/// Why reading a file ended early.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Stop {
    /// Costs only this file.
    #[error(transparent)]
    File(#[from] io::Error),
    /// So does this.
    #[error(transparent)]
    Database(#[from] DatabaseError),
    /// It is not known yet whether its project is excluded.
    #[error("its project is not known")]
    Held,
    #[error(transparent)]
    Store(#[from] annals_eventstore::Error),
    /// The writer has failed, and will say why.
    #[error("the writer has stopped")]
    WriterGone,
}

impl From<StateError> for Stop {
    fn from(error: StateError) -> Self {
        Self::File(io::Error::other(error))
    }
}

impl History {
    fn next_stream(&self, device: DeviceId) -> Stream {
        let latest = self.revisions.iter().map(|revision| revision.stream.revision).max();
        Stream { device, source: self.source, revision: latest.unwrap_or(0) + 1 }
    }

    fn record(&mut self, pass: Pass) {
        if let Some(revision) = pass.into_revision() {
            self.revisions.retain(|known| known.stream != revision.stream);
            self.revisions.push(revision);
        }
    }

    /// The revisions that a file may continue, the likeliest first.
    fn candidates(&self, seen: &SeenFile, rules: &str) -> Vec<(&Revision, &Cursor)> {
        let mut candidates = Vec::from_iter(self.revisions.iter().filter_map(|revision| {
            let cursor = revision.cursor.as_ref().filter(|cursor| !cursor.erased)?;
            // What was passed over under other exclusions may be wanted now.
            let is_whole = Notes::parse(&cursor.notes).screened_by.is_none_or(|by| by == rules);
            is_whole.then_some((revision, cursor))
        }));
        candidates.sort_by_key(|(revision, cursor)| {
            (Some(cursor.origin) != seen.origin, Reverse(revision.stream.revision))
        });
        candidates.truncate(REVISIONS_TRIED);
        candidates
    }
}

/// Whether this very file brought the cursor to where it is. Had another copy moved it on, this
/// one would merely be behind.
fn is_own(cursor: &Cursor, seen: &SeenFile) -> bool {
    Some(cursor.origin) == seen.origin && cursor.consumed == seen.consumed
}

impl Worker<'_> {
    pub fn run(&mut self, Job { mut history, files }: Job) -> Result<(), Stop> {
        if files.is_empty() {
            return self.reread_outdated(&mut history);
        }
        let (count, mut written) = (files.len(), Written::default());
        for (index, (file, before)) in files.into_iter().enumerate() {
            written.is_needed = index + 1 < count;
            let mut seen = self.seen(&file, file.id(), before);
            let read = match file.source.format.layout {
                Layout::Unreadable(reason) => {
                    Err(io::Error::new(io::ErrorKind::Unsupported, reason).into())
                }
                Layout::Rows => self.read_conversations(&file, &mut written),
                _ => self.read_file(&mut history, &file, &mut seen),
            };
            let path = file.path.display().to_string();
            // The system's refusal may pass; damage stays until the file changes.
            let (reason, wait, may_pass) = match read {
                Ok(()) => (None, None, false),
                Err(Stop::Held) => (None, Some(Wait::Held), false),
                Err(Stop::File(cause)) if cause.kind() == io::ErrorKind::NotFound => continue,
                Err(Stop::File(cause)) => {
                    let reason = Problem::unreadable(&file.path, &cause).reason;
                    (Some(reason), None, cause.raw_os_error().is_some())
                }
                Err(Stop::Database(cause)) => {
                    let wait = (cause == DatabaseError::Locked).then_some(Wait::Locked);
                    (Some(cause.to_string()), wait, matches!(cause, DatabaseError::Refused(_)))
                }
                Err(fatal) => return Err(fatal),
            };
            let stamp = file.stamp.as_ref().filter(|_| !may_pass);
            seen.stamp = stamp.map(|stamp| stamp::stored(stamp, self.screen.rules(), wait));
            seen.problem.clone_from(&reason);
            self.report.problems.extend(reason.map(|reason| Problem { path, line: None, reason }));
            self.report.held.extend((wait == Some(Wait::Held)).then_some(file));
            self.note_seen(seen)?;
        }
        Ok(())
    }

    fn seen(&self, file: &HistoryFile, id: uuid::Uuid, before: Option<SeenFile>) -> SeenFile {
        SeenFile {
            device: self.device,
            id,
            path: self.screen.tombstones.scrub_text(&file.path.to_string_lossy()).into(),
            stamp: None,
            origin: before.as_ref().and_then(|before| before.origin),
            consumed: before.map_or(0, |before| before.consumed),
            problem: None,
        }
    }

    fn note_seen(&self, seen: SeenFile) -> Result<(), Stop> {
        let mut bulk = Bulk::default();
        bulk.files.push(seen);
        (self.send)(bulk)
    }

    /// Has `pass` give way to a fuller source of its conversation, and replace lesser ones.
    fn rank(&self, pass: &mut Pass, Source { format, name }: &Source) -> Result<(), Stop> {
        let name = identity::aliases(&pass.reader.context).next().unwrap_or(name).to_owned();
        let streams = |formats: Vec<&str>| {
            let sources = Vec::from_iter(formats.iter().map(|it| SourceId::derive(it, &name)));
            let revisions = match sources.is_empty() {
                true => Vec::new(),
                false => self.runtime.block_on(self.store.revisions(self.device, &sources))?,
            };
            let told = revisions.into_iter().filter(|revision| revision.version > 0);
            Ok::<_, Stop>(Vec::from_iter(told.map(|revision| revision.stream.id())))
        };
        pass.is_outranked = !streams(format.yields_to.into())?.is_empty();
        if pass.is_first() {
            let lesser = formats().filter(|other| other.yields_to.contains(&format.name));
            pass.replaces = streams(lesser.map(|other| other.name).collect())?;
        }
        Ok(())
    }
}
