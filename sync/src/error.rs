//! The errors of the sync client and of the team server.

use annals_domain::StreamId;
use annals_eventstore::Error as StoreError;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Each message names the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The request was refused, and a retry would be too. The number is the HTTP status for the
    /// reason.
    #[error("{1}")]
    Refused(u16, String),
    /// The server did not answer, or not in time. Trying again may help.
    #[error("{0}")]
    Unreachable(String),
    /// This machine has no account.
    #[error("this machine is not signed in to a team server. Run `annals login`")]
    NotSignedIn,
    /// Offline mode is on.
    #[error("privacy.offlineMode is on, so nothing was sent. Turn it off in the settings first")]
    Offline,
    /// The person turned the sync of their history off while it ran.
    #[error("sync was turned off")]
    TurnedOff,
    /// This data folder and the server hold different events for the same stream and version.
    #[error(
        "this data folder and the server disagree about stream {0}, so nothing was merged. The folder was \
        copied, restored from an older backup or edited. Move it aside and run `annals login` again: the new \
        one gets its history from the server and from the agents' files"
    )]
    Fork(StreamId),
    /// The server found that this machine's seal contradicts its earlier history.
    #[error(
        "the server reports that this machine's history was rewritten: {0}. `annals verify` may show where"
    )]
    Rewritten(String),
    /// The store failed.
    #[error(transparent)]
    Store(StoreError),
    /// A file of Annals' could not be used.
    #[error(transparent)]
    Config(#[from] annals_config::Error),
}

impl Error {
    pub(crate) fn invalid(reason: impl ToString) -> Self {
        Self::Refused(400, reason.to_string())
    }

    /// Whether a retry may succeed in a moment.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Store(StoreError::Unavailable(_)))
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Refused(status, reason) => Self::Refused(status, reason),
            other => Self::Store(other),
        }
    }
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        StoreError::from(error).into()
    }
}

/// Runs work that would hold up other tasks.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let stopped = |cause: tokio::task::JoinError| StoreError::Encoding(cause.to_string());
    Ok(tokio::task::spawn_blocking(work).await.map_err(stopped)?)
}
