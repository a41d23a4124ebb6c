//! The errors of the store, which tell a conflict, an outage and damage apart.

use std::error::Error as _;

use annals_domain::{StreamId, StreamVersion};
use uuid::Uuid;

/// The result of an operation on the store.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure of the store.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The stream was not at the version that the writer expected. Nothing was written.
    #[error(
        "stream {stream} is at version {actual}, not {expected}: another writer got there first. Try again"
    )]
    Conflict {
        /// The stream.
        stream: StreamId,
        /// The version expected.
        expected: StreamVersion,
        /// The version found.
        actual: StreamVersion,
    },
    /// The append's id was used before, for other events. Nothing was written.
    #[error("append {0} was already made with different events. Give new events a new id")]
    IdReused(Uuid),
    /// The database cannot be reached, or went away.
    #[error(
        "the database is not answering: {0}. Nothing that was recorded is lost; run the command again"
    )]
    Unavailable(String),
    /// The database refused a statement.
    #[error("the database reported an error: {0}")]
    Database(String),
    /// One of the server's procedures refused, with the HTTP status that suits the reason.
    #[error("{1}")]
    Refused(u16, String),
    /// The schema could not be brought up to date.
    #[error(
        "the database could not be set up: {0}. Annals needs PostgreSQL 15 or later, and a database in which it may create tables"
    )]
    Migration(String),
    /// A later release has changed the schema.
    #[error(
        "this store was written by a newer Annals (schema {found}; this one knows {known}), and was left untouched. Upgrade Annals"
    )]
    Newer {
        /// The store's schema version.
        found: i32,
        /// The latest that this release knows.
        known: i32,
    },
    /// Something stored is not as it was written.
    #[error(
        "{0} is damaged or missing. Run `annals verify` for details, and `annals db restore` if you have a backup"
    )]
    Damaged(String),
    /// The operating system could not compress, or gave no random numbers.
    #[error("an event could not be encoded: {0}")]
    Encoding(String),
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(reported) = error.as_db_error() else {
            let message = error
                .source()
                .map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"));
            let is_io = error.source().is_some_and(|cause| cause.is::<std::io::Error>());
            return if error.is_closed() || is_io {
                Self::Unavailable(message)
            } else {
                Self::Database(message)
            };
        };
        let message = reported.message().to_owned();
        match reported.code().code() {
            // Connection failures, and the server shutting down or recovering.
            code if code.starts_with("08") || code.starts_with("57P") => Self::Unavailable(message),
            code if code.starts_with("AN") => {
                Self::Refused(code[2..].parse().unwrap_or(400), message)
            }
            "53100" => {
                Self::Database(format!("{message}. Free some disk space and run the command again"))
            }
            _ => Self::Database(message),
        }
    }
}

impl From<deadpool_postgres::PoolError> for Error {
    fn from(error: deadpool_postgres::PoolError) -> Self {
        match error {
            deadpool_postgres::PoolError::Backend(error) => error.into(),
            other => Self::Unavailable(other.to_string()),
        }
    }
}

impl Error {
    pub(crate) fn encoding(cause: impl ToString) -> Self {
        Self::Encoding(cause.to_string())
    }

    /// The same failure, for another of the appends that shared a commit.
    pub(crate) fn shared(&self) -> Self {
        match self {
            Self::Unavailable(message) => Self::Unavailable(message.clone()),
            Self::Database(message) => Self::Database(message.clone()),
            other => Self::Database(other.to_string()),
        }
    }
}
