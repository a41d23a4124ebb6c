//! How a command fails, and the exit status that follows.

use std::{io, process::ExitCode};

use annals_projections::{
    search::PatternError,
    sessions::{CurationError, LookupError},
};

use crate::term;

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Error {
    /// The command could not be carried out.
    Failed(String),
    /// The command was wrongly given.
    Usage(String),
    /// A check found a fault, and has said which.
    FaultFound,
    /// Whoever was reading the output has seen enough.
    OutputClosed,
}

impl Error {
    /// Its message, for a front end that reports in its own way.
    pub fn into_problem(self) -> Result<(), String> {
        match self {
            Self::Failed(problem) | Self::Usage(problem) => Err(problem),
            Self::FaultFound | Self::OutputClosed => Ok(()),
        }
    }

    pub fn report(self) -> ExitCode {
        if let Self::Failed(message) | Self::Usage(message) = &self {
            term::tell(format_args!("error: {message}"));
        }
        match self {
            Self::OutputClosed => ExitCode::SUCCESS,
            Self::Failed(_) | Self::FaultFound => ExitCode::FAILURE,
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

impl From<CurationError> for Error {
    fn from(error: CurationError) -> Self {
        match error {
            CurationError::Refused(refusal) => Self::Usage(refusal.to_string()),
            CurationError::Store(error) => error.into(),
        }
    }
}

impl From<annals_agents::Error> for Error {
    fn from(error: annals_agents::Error) -> Self {
        match error {
            annals_agents::Error::Invalid(message) => Self::Usage(message),
            other => Self::Failed(other.to_string()),
        }
    }
}

impl From<annals_config::ChangeError> for Error {
    fn from(error: annals_config::ChangeError) -> Self {
        Self::Failed(error.to_string())
    }
}

/// The other crates' messages already name the cause and the next step.
macro_rules! reported_as {
    ($variant:ident: $($error:ty),+) => {$(
        impl From<$error> for Error {
            fn from(error: $error) -> Self {
                Self::$variant(error.to_string())
            }
        }
    )+};
}

reported_as!(Usage: PatternError);
reported_as!(
    Failed: annals_cluster::Error, annals_config::Error, annals_eventstore::Error, annals_ingest::PathError, LookupError
);
