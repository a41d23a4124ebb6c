//! The result of a tool call.

use std::{fmt::Display, path::PathBuf};

use annals_domain::{Outcome, RecordKey, gate::DENIAL};
use annals_workspace::Change;

/// What came of a call.
pub(crate) struct ToolOutput {
    pub outcome: Outcome,
    pub text: String,
    pub exit_code: Option<i64>,
    /// The file of which `text` is the whole.
    pub read: Option<PathBuf>,
    pub changes: Vec<Change>,
    /// The command's call, if `changes` has all that it did.
    pub watched: Option<String>,
    /// For the person.
    pub warnings: Vec<String>,
    /// The report that it passes on.
    pub message: Option<RecordKey>,
}

impl ToolOutput {
    pub fn new(outcome: Outcome, text: impl Into<String>) -> Self {
        let (exit_code, read, changes, watched, warnings, message) = Default::default();
        Self { outcome, text: text.into(), exit_code, read, changes, watched, warnings, message }
    }

    pub fn ok(text: impl Into<String>) -> Self {
        Self::new(Outcome::Ok, text)
    }

    pub fn failed(why: impl Display) -> Self {
        Self::new(Outcome::Failed, why.to_string())
    }

    pub fn refused(why: impl Display) -> Self {
        Self::new(Outcome::Refused, format!("{DENIAL}: {why}."))
    }

    pub fn stopped() -> Self {
        Self::new(Outcome::Interrupted, "The run was stopped before this call ended.")
    }
}

impl From<String> for Box<ToolOutput> {
    fn from(why: String) -> Self {
        ToolOutput::failed(why).into()
    }
}

/// The error is what the model is told instead.
pub(crate) type ToolResult<T = ToolOutput> = Result<T, Box<ToolOutput>>;
