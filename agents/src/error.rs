//! Why a run could not be started or steered. What goes wrong in a run is recorded instead.

use crate::payload::UnreadablePayload;

/// The result of starting or steering a run.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message names the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request itself is invalid.
    #[error("{0}")]
    Invalid(String),
    /// The request cannot be met at present.
    #[error("{0}")]
    Refused(String),
    /// No definition or skill has that name.
    #[error("{0}")]
    Unknown(String),
    /// The question to which an answer was given is not open.
    #[error("no such question is open: it was answered, or has expired")]
    NoSuchQuestion,
    /// The session was not launched on this machine.
    #[error("the session is read-only in Annals")]
    ReadOnly,
    /// The session is still running.
    #[error("the session is still running. Add --queue to send this once the turn ends")]
    Busy,
    /// A configuration file is invalid or unreadable.
    #[error(transparent)]
    Config(#[from] annals_config::Error),
    /// The store failed.
    #[error(transparent)]
    Store(#[from] annals_eventstore::Error),
}

impl From<UnreadablePayload> for Error {
    fn from(error: UnreadablePayload) -> Self {
        Self::Refused(error.to_string())
    }
}
