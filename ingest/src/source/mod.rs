//! Brings one source up to date: decides which revision each of its files continues, and reads on.

mod admit;
mod conversations;
mod files;
mod history;
mod identify;
mod known_sessions;
mod pass;
mod reread;
mod session_prefix;
mod stop;
mod worker;

use std::io;

use annals_eventstore::import::SeenFile;
use annals_sources::{DatabaseError, Layout};

use self::{
    conversations::{PendingHistories, read_conversations},
    files::read_file,
    reread::reread_outdated,
};
use crate::{
    HistoryFile, Problem,
    stamp::{self, Deferral},
};

pub(crate) use self::{
    history::SourceHistory, known_sessions::KnownSessions, stop::ReadStop, worker::ReadWorker,
};

/// Files that must be read in order, because they may share streams. A job without files rereads
/// the source's stored originals.
pub(crate) struct Job {
    pub history: SourceHistory,
    /// The files that changed, each with its record from the previous import.
    pub files: Vec<(HistoryFile, Option<SeenFile>)>,
}

pub(crate) fn run(
    worker: &mut ReadWorker,
    Job { mut history, files }: Job,
) -> Result<(), ReadStop> {
    if files.is_empty() {
        return reread_outdated(worker, &mut history);
    }
    let (count, mut pending) = (files.len(), PendingHistories::default());
    for (index, (mut file, before)) in files.into_iter().enumerate() {
        pending.is_needed = index + 1 < count;
        let mut seen = worker.seen(&file, file.id(), before);
        let read = match file.source.format.layout {
            Layout::Unreadable(reason) => {
                Err(io::Error::new(io::ErrorKind::Unsupported, reason).into())
            }
            Layout::Rows => read_conversations(worker, &file, &mut pending),
            _ => read_file(worker, &mut history, &mut file, &mut seen),
        };
        let path = file.path.display().to_string();
        // An error from the system may be temporary, but damage lasts until the file changes.
        let (reason, wait, may_be_temporary) = match read {
            Ok(()) => (None, None, false),
            Err(ReadStop::Held) => (None, Some(Deferral::Held), false),
            Err(ReadStop::File(cause)) if cause.kind() == io::ErrorKind::NotFound => continue,
            Err(ReadStop::File(cause)) => {
                let reason = Problem::unreadable(&file.path, &cause).reason;
                (Some(reason), None, cause.raw_os_error().is_some())
            }
            Err(ReadStop::Database(cause)) => {
                let wait = (cause == DatabaseError::Locked).then_some(Deferral::Locked);
                (Some(cause.to_string()), wait, matches!(cause, DatabaseError::Refused(_)))
            }
            Err(fatal) => return Err(fatal),
        };
        let stamp = file.stamp.as_ref().filter(|_| !may_be_temporary);
        seen.stamp =
            stamp.map(|stamp| stamp::stored(stamp, worker.filter.exclusions_digest(), wait));
        seen.problem.clone_from(&reason);
        worker.report.problems.extend(reason.map(|reason| Problem { path, line: None, reason }));
        worker.report.held.extend((wait == Some(Deferral::Held)).then_some(file));
        worker.note_seen(seen)?;
    }
    Ok(())
}
