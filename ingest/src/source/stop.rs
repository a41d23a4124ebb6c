//! Why reading a file ends early.

use std::io;

use annals_sources::{DatabaseError, StateError};

/// Why reading a file ended early.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ReadStop {
    /// The file could not be read. Other files are unaffected.
    #[error(transparent)]
    File(#[from] io::Error),
    /// The database could not be read. Other files are unaffected.
    #[error(transparent)]
    Database(#[from] DatabaseError),
    /// It is not known yet whether its project is excluded.
    #[error("its project is not known")]
    Held,
    #[error(transparent)]
    Store(#[from] annals_eventstore::Error),
    /// The writer has failed, and reports its own error.
    #[error("the writer has stopped")]
    WriterGone,
}

impl From<StateError> for ReadStop {
    fn from(error: StateError) -> Self {
        Self::File(io::Error::other(error))
    }
}
