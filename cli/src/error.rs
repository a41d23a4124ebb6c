//! How a command fails, and the exit status that follows.

use std::{io, process::ExitCode};

use crate::term;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Error {
    /// The command could not be carried out.
    Failed(String),
    /// The command was wrongly given.
    Usage(String),
    /// The command failed, and has already said why.
    AlreadyReported,
    /// Whoever was reading the output has seen enough.
    OutputClosed,
}

impl Error {
    pub fn report(self) -> ExitCode {
        if let Self::Failed(message) | Self::Usage(message) = &self {
            term::tell(format_args!("error: {message}"));
        }
        match self {
            Self::OutputClosed => ExitCode::SUCCESS,
            Self::Failed(_) | Self::AlreadyReported => ExitCode::FAILURE,
            Self::Usage(_) => ExitCode::from(2),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::OutputClosed,
            _ => Self::Failed(format!("cannot write the output: {error}")),
        }
    }
}

impl From<annals_app::Error> for Error {
    fn from(annals_app::Error { kind, message }: annals_app::Error) -> Self {
        if kind == annals_app::ErrorKind::Invalid {
            Self::Usage(message)
        } else {
            Self::Failed(message)
        }
    }
}

impl From<annals_config::ChangeError> for Error {
    fn from(error: annals_config::ChangeError) -> Self {
        Self::Failed(error.to_string())
    }
}

/// These get the status that they would have if a use case had met them.
macro_rules! through_app {
    ($($error:ty),+) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                annals_app::Error::from(error).into()
            }
        }
    )+};
}

through_app!(
    annals_agents::Error,
    annals_cluster::Error,
    annals_config::Error,
    annals_diagnostics::Error,
    annals_sync::Error
);
