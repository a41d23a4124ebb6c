//! Why a use case failed. Each front end turns the kind into its own status.

use annals_eventstore::Error as StoreError;
use annals_projections::{
    audit::DismissalError,
    erasure::SecretError,
    files::{FileError, review::ReviewError},
    search::PatternError,
    sessions::LookupError,
};

/// The result of a use case.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// A failure, with a message that names the cause and the next step.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// What sort of failure it is.
    pub kind: ErrorKind,
    /// The cause and the next step, starting in lower case and with no final full stop.
    pub message: String,
}

/// What sort of failure an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request is wrongly put.
    Invalid,
    /// The request is well formed, but what it names is ambiguous or cannot be read.
    Unusable,
    /// What the request names does not exist.
    NotFound,
    /// It cannot be done as things stand.
    Conflict,
    /// The database is not answering.
    DatabaseDown,
    /// The team server cannot be reached.
    ServerUnreachable,
    /// The team server refused it, with this status.
    RefusedByServer(u16),
    /// Anything else.
    Failed,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn not_found(message: impl ToString) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub(crate) fn conflict(message: impl ToString) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    pub(crate) fn failed(message: impl ToString) -> Self {
        Self::new(ErrorKind::Failed, message)
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Unavailable(_) => Self::new(ErrorKind::DatabaseDown, error),
            StoreError::Conflict { .. } | StoreError::IdReused(_) => Self::conflict(error),
            _ => Self::failed(error),
        }
    }
}

impl From<annals_sync::Error> for Error {
    fn from(error: annals_sync::Error) -> Self {
        use annals_sync::Error::*;
        let kind = match &error {
            Store(StoreError::Unavailable(_)) => ErrorKind::DatabaseDown,
            Refused(status, _) => ErrorKind::RefusedByServer(*status),
            Unreachable(_) => ErrorKind::ServerUnreachable,
            NotSignedIn | Offline | TurnedOff | Fork(_) | Rewritten(_) => ErrorKind::Conflict,
            Store(_) | Config(_) => ErrorKind::Failed,
        };
        Self::new(kind, error)
    }
}

/// Converts errors that have a `Store` variant, and gives the kind of each other variant.
macro_rules! from_error_with_store {
    ($($error:ty { $($variant:pat => $kind:ident),+ })+) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                type Source = $error;
                match error {
                    Source::Store(error) => error.into(),
                    $($variant => Self::new(ErrorKind::$kind, error),)+
                }
            }
        }
    )+};
}

from_error_with_store! {
    LookupError { LookupError::Unknown(_) => NotFound, _ => Unusable }
    FileError { FileError::Ambiguous { .. } | FileError::Distrusted(_) | FileError::Unreadable(..) => Unusable, _ => NotFound }
    ReviewError {
        ReviewError::Invalid(_) => Invalid,
        ReviewError::Unknown(_) => NotFound,
        ReviewError::Ambiguous(_) => Unusable,
        _ => Failed
    }
    SecretError { _ => Invalid }
    DismissalError { _ => NotFound }
    annals_diagnostics::Error { _ => Failed }
    annals_agents::Error {
        annals_agents::Error::Invalid(_) => Invalid,
        annals_agents::Error::Unknown(_) => NotFound,
        _ => Conflict
    }
}

macro_rules! from_error {
    ($($error:ty => $kind:ident),+) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                Self::new(ErrorKind::$kind, error)
            }
        }
    )+};
}

from_error!(
    PatternError => Invalid,
    annals_cluster::Error => Failed,
    annals_config::Error => Failed,
    annals_ingest::PathError => Failed
);
