//! Why configuration could not be loaded.

use std::{
    io,
    path::{Path, PathBuf},
};

/// Each message is complete: it names the place, the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Neither `ANNALS_HOME` nor the system says where files go.
    #[error("cannot find your home folder. Set ANNALS_HOME to the folder that Annals should use")]
    NoHome,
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
    /// A file has invalid content.
    #[error("{path}:{line}: {problem}")]
    Invalid {
        /// The file.
        path: PathBuf,
        /// The line, from 1.
        line: usize,
        /// What is wrong there, and how to correct it.
        problem: String,
    },
}

impl Error {
    /// The file system refused to `action` the file or folder at `path`.
    pub fn io(action: &'static str, path: &Path, cause: io::Error) -> Self {
        Self::Io { action, path: path.into(), cause }
    }

    /// The file at `path` has a `problem` on `line`.
    pub fn invalid(path: &Path, line: usize, problem: impl Into<String>) -> Self {
        Self::Invalid { path: path.into(), line, problem: problem.into() }
    }
}
