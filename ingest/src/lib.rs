//! Finds history, reads what is new in it, and appends that to the log.
//!
//! Nothing here knows a vendor. Events commit together with their originals and the cursor past
//! them, so an import can be killed at any moment and simply run again.

mod chunks;
mod discover;
mod file;
mod import;
mod report;
mod restore;
mod source;
mod survey;
mod watch;

pub use chunks::MAX_LINE_BYTES;
pub use discover::{Discovery, PathError};
pub use file::HistoryFile;
pub use import::{Progress, import};
pub use report::{Problem, Report};
#[allow(unused_imports)]
pub use restore::*;
pub use survey::{Survey, survey};
pub use watch::Watcher;
