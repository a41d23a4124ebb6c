//! The audit: the commands that agents ran, the files that they touched, the secrets that they saw.
//!
//! A command is parsed once, as it enters the ledger. What became of it, and what led to it, is
//! worked out with the rest of its session.

mod call;
mod commands;
mod files;
mod fold;
mod page;
mod test_runs;

use annals_domain::{Decider, Outcome, SessionId, StepNumber, Timestamp};
pub(crate) use call::{AuditedCall, CallAuditor};
pub(crate) use commands::command_outcomes;
pub use commands::{Command, commands};
pub use files::{Access, FileQuery, FileUse, changers_of, edit_times, files};
pub(crate) use fold::AuditFold;
pub(crate) use page::expand_session;
pub use page::{Page, Query};
pub(crate) use test_runs::test_results;
pub use test_runs::{TestRun, test_runs};

pub use crate::secrets::{
    DismissalError, SeenSecret, dismiss_secret, secret_pieces, secrets, secrets_among,
};

/// Outcomes are stored by their index here, which the SQL views rely on.
pub const OUTCOMES: [Outcome; 5] =
    [Outcome::Ok, Outcome::Failed, Outcome::Refused, Outcome::Interrupted, Outcome::Unknown];
const DECIDERS: [Decider; 2] = [Decider::Person, Decider::Rule];

/// The name of an outcome in commands and results.
pub fn outcome_name(outcome: Outcome) -> &'static str {
    ["ok", "failed", "refused", "interrupted", "unknown"][stored(&OUTCOMES, outcome) as usize]
}

pub(crate) fn stored<T: PartialEq>(all: &[T], one: T) -> i16 {
    all.iter().position(|known| *known == one).unwrap_or_default() as i16
}

fn from_stored<T: Copy>(all: &[T], number: i16) -> Option<T> {
    all.get(usize::try_from(number).ok()?).copied()
}

/// Where and why something was done, and how it ended.
#[derive(Clone, Debug)]
pub struct AuditedAction {
    /// The session.
    pub session: SessionId,
    /// Its agent.
    pub agent: String,
    /// Its project.
    pub project: Option<String>,
    /// The step of the call.
    pub step: StepNumber,
    /// When.
    pub at: Timestamp,
    /// How it ended.
    pub outcome: Outcome,
    /// Who allowed or refused it. `None` if the vendor does not say.
    pub decider: Option<Decider>,
    /// The step of the prompt before it, and that prompt's start.
    pub prompt: Option<(StepNumber, String)>,
}
