//! Why a run of the built-in agent ends early.

use annals_domain::TurnOutcome;

use crate::error::Error;

/// Why a run ends early.
pub(super) enum Halt {
    Ended(TurnOutcome, String),
    /// Nothing more can be recorded.
    Broken(Error),
}

pub(super) type EngineResult<T = ()> = std::result::Result<T, Halt>;

impl Halt {
    pub fn failed(why: impl Into<String>) -> Self {
        Self::Ended(TurnOutcome::Failed, why.into())
    }
}

impl From<annals_eventstore::Error> for Halt {
    fn from(error: annals_eventstore::Error) -> Self {
        Self::Broken(error.into())
    }
}
