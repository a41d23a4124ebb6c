//! The result of a tool call.

use std::{fmt::Display, path::PathBuf};

use annals_domain::{Image, Outcome, RecordKey, gate::DENIAL};
use annals_workspace::FileChange;

/// The result of a tool call.
pub(crate) struct ToolOutput {
    pub outcome: Outcome,
    pub text: String,
    pub images: Vec<Image>,
    pub exit_code: Option<i64>,
    /// Set if `text` is the whole content of this file.
    pub read: Option<PathBuf>,
    pub changes: Vec<FileChange>,
    /// The id of the command's call, if `changes` lists every file that it changed.
    pub watched: Option<String>,
    /// Notices for the user.
    pub warnings: Vec<String>,
    /// The id of the worker's report that it delivers.
    pub message: Option<RecordKey>,
}

impl ToolOutput {
    pub fn new(outcome: Outcome, text: impl Into<String>) -> Self {
        let (images, exit_code, read, changes, watched, warnings, message) = Default::default();
        Self {
            outcome,
            text: text.into(),
            images,
            exit_code,
            read,
            changes,
            watched,
            warnings,
            message,
        }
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

/// The error is an early result for the model, such as a failure or a refusal.
pub(crate) type ToolResult<T = ToolOutput> = Result<T, Box<ToolOutput>>;
