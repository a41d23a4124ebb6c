//! What agents remember about a project, as Markdown that the user can read and edit.
//!
//! Each entry is a line that links to the steps it came from, and is removed when one of their
//! sessions is forgotten. A line with no link was written by the user, and is never changed.

mod entry;
mod extraction;
pub mod notes;

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use annals_config::Paths;
use annals_domain::{RecordKey, SessionId, tombstones::Tombstones};
use annals_eventstore::{Store, erase};
use annals_workspace::Repository;

pub use self::entry::{MemoryEntry, MemorySource};
pub(crate) use self::extraction::MemoryExtraction;
use crate::{
    error::{Error, Result},
    util::{disk, slug},
};
#[cfg(fuzzing)]
pub use entry::written_and_read;

const ENTRIES: &str = "MEMORY.md";
const STATE: &str = "STATE.md";
const HEADING: &str = "# Memory\n\nEach line that starts with `- ` is one memory. Edit, add or delete them freely.\n\n";
/// Starts the last line of STATE.md, which names every session that has written the file.
const WRITERS: &str = "<!-- sessions:";

/// The memory of one project, which all its worktrees share.
#[derive(Clone, Debug)]
pub struct Memory {
    folder: PathBuf,
}

impl Memory {
    /// The memory of the project at `root`. It blocks, since it runs git.
    pub fn of(paths: &Paths, root: &Path) -> Self {
        let main = Repository::around(root).map_or(root.into(), |repository| repository.main());
        let mark = RecordKey::derive(&[&main.to_string_lossy()]).to_string();
        let name =
            format!("{}-{mark:.8}", slug(&main.file_name().unwrap_or_default().to_string_lossy()));
        Self { folder: top(paths).join(name) }
    }

    /// The file of its entries.
    pub fn file(&self) -> PathBuf {
        self.folder.join(ENTRIES)
    }

    /// Its entries, the oldest first.
    pub fn entries(&self) -> Vec<MemoryEntry> {
        self.read(ENTRIES).unwrap_or_default().lines().filter_map(MemoryEntry::parse).collect()
    }

    /// The supervisor's latest summary of the project's state, from STATE.md.
    pub fn state(&self) -> String {
        self.read(STATE).unwrap_or_default().split(WRITERS).next().unwrap_or_default().trim().into()
    }

    pub(crate) fn set_state(&self, state: &str, session: SessionId) -> io::Result<()> {
        self.edit(STATE, |before| {
            let mut writers = writers(before);
            writers.extend((!writers.contains(&session)).then_some(session));
            let writers = String::from_iter(writers.iter().map(|it| format!(" {it}")));
            format!("{}\n\n{WRITERS}{writers} -->\n", state.replace(WRITERS, "").trim())
        })
    }

    /// Replaces the `old` entries with `new`, leaving out any that are already there.
    pub(crate) fn revise(&self, old: &[MemoryEntry], new: &[MemoryEntry]) -> io::Result<()> {
        self.edit(ENTRIES, |before| {
            let entries = Vec::from_iter(before.lines().filter_map(MemoryEntry::parse));
            // The user or an erasure changed these entries in the meantime.
            if old.iter().any(|it| !entries.contains(it)) {
                return before.into();
            }
            let is_old = |line: &&str| MemoryEntry::parse(line).is_some_and(|it| old.contains(&it));
            let is_known = |new: &&MemoryEntry| {
                entries
                    .iter()
                    .any(|it| it.text.eq_ignore_ascii_case(&new.text) && !old.contains(it))
            };
            let kept = if before.is_empty() { HEADING } else { before }
                .lines()
                .filter(|it| !is_old(it))
                .map(|it| format!("{it}\n"));
            kept.chain(new.iter().filter(|it| !is_known(it)).map(|it| format!("{it}\n"))).collect()
        })
    }

    fn sweep(&self, erased: &Tombstones) -> io::Result<()> {
        self.edit(ENTRIES, |before| {
            let is_kept = |line: &&str| {
                !MemorySource::all_in(line).iter().any(|it| erased.sessions.contains(&it.session))
            };
            erased
                .scrub_text(&String::from_iter(before.split_inclusive('\n').filter(is_kept)))
                .into()
        })?;
        self.edit(STATE, |before| {
            match writers(before).iter().any(|it| erased.sessions.contains(it)) {
                true => String::new(),
                false => erased.scrub_text(before).into(),
            }
        })
    }

    fn read(&self, name: &str) -> io::Result<String> {
        match fs::read(self.folder.join(name)) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(String::new()),
            read => Ok(annals_domain::text::decode(&read?).into()),
        }
    }

    fn edit(&self, name: &str, change: impl FnOnce(&str) -> String) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let turn = File::open(&self.folder)?;
        turn.lock()?;
        let (file, before) = (self.folder.canonicalize()?.join(name), self.read(name)?);
        let after = change(&before);
        if after == before {
            Ok(())
        } else {
            disk::write(&file.canonicalize().unwrap_or(file), after.as_bytes(), None)
        }
    }
}

/// Removes from every project's memory whatever has been erased from the log.
pub async fn sweep(paths: &Paths, store: &Store) -> Result<()> {
    let Ok(folders) = fs::read_dir(top(paths)) else { return Ok(()) };
    if erase::last_position(store).await? == 0 {
        return Ok(());
    }
    let erased = erase::tombstones(store).await?;
    for memory in
        folders.flatten().map(|it| Memory { folder: it.path() }).filter(|it| it.folder.is_dir())
    {
        let fault = |cause| {
            format!(
                "erased content is still in {}: {cause}. Delete it there",
                memory.folder.display()
            )
        };
        memory.sweep(&erased).map_err(|cause| Error::Refused(fault(cause)))?;
    }
    Ok(())
}

fn top(paths: &Paths) -> PathBuf {
    paths.home().join("memory")
}

fn writers(state: &str) -> Vec<SessionId> {
    state
        .rsplit_once(WRITERS)
        .unwrap_or_default()
        .1
        .split_whitespace()
        .filter_map(|it| it.parse().ok())
        .collect()
}
