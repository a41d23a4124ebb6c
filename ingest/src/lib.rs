//! Finds history, reads what is new in it, and appends that to the log.
//!
//! Nothing here knows a vendor. Events commit together with their originals and the cursor past
//! them, so an import can be killed at any moment and simply run again.

mod chunks;
mod discover;
mod excluded_projects;
mod exclusions;
mod file;
mod growing;
mod import;
mod plan;
mod recognise;
mod report;
mod repositories;
mod restore;
mod search_roots;
mod source;
mod sqlite;
mod stamp;
mod survey;
mod watch;
mod windows_drive;
mod writer;

pub use chunks::MAX_LINE_BYTES;
#[cfg(fuzzing)]
pub use chunks::take_lines;
pub use discover::{Discovery, PathError};
pub use excluded_projects::ExcludedProjects;
pub use file::{Disk, HistoryFile};
pub use import::{Progress, import, import_followed};
pub use report::{Problem, Report};
pub use repositories::note_repositories;
pub use restore::{RestoreOutcome, RestoredFile, restore};
pub use search_roots::SearchRoots;
pub use survey::{StoreSurvey, Survey, survey};
pub use watch::Watcher;
