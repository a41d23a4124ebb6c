//! Why diagnostics could not be read or saved.

use std::{
    io,
    path::{Path, PathBuf},
};

/// The result type of this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message is complete: it names the place, the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file system refused.
    #[error("cannot {action} {path}: {cause}. Check the path and its permissions")]
    Io {
        /// What was tried, as a verb.
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
    /// A faulty setting makes it unclear what may be sent.
    #[error("{0}. No snapshot is made or sent until that is corrected")]
    Setting(String),
    /// The settings could not be read.
    #[error(transparent)]
    Config(#[from] annals_config::Error),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] annals_eventstore::Error),
}

impl Error {
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action, path: path.into(), cause }
    }
}
