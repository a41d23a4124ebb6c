//! The values that facts hold. Their serialised forms are stored and hashed too.

use serde::{Deserialize, Serialize};

use crate::{StreamId, StreamVersion};

/// How a session is related to its parent, from the weakest tie to the strongest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Relation {
    /// It carries on where the parent stopped.
    Continuation,
    /// It starts from a copy of the parent's history.
    Fork,
    /// The parent delegated work to it.
    SubAgent,
}

/// Who chose a title. A later variant outranks an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TitleOrigin {
    /// A model wrote it.
    Generated,
    /// A person set it in the vendor's program.
    Vendor,
    /// A person set it in Annals. An empty one withdraws theirs.
    Person,
}

/// What a tool does, whatever its vendor calls it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    /// Runs a shell command.
    RunCommand,
    /// Reads a file.
    Read,
    /// Creates, changes or deletes files.
    Edit,
    /// Searches files or the web.
    Search,
    /// Hands work to another agent.
    Delegate,
    /// Anything else.
    Other,
}

/// How a tool call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    /// It did what was asked.
    Ok,
    /// It ran and failed.
    Failed,
    /// A person, a rule or a sandbox did not let it run.
    Refused,
    /// It was stopped while running.
    Interrupted,
    /// The record does not say.
    Unknown,
}

/// Who decided on a permission.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decider {
    /// Someone who was asked.
    Person,
    /// A setting, rule or hook.
    Rule,
}

/// What became of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangeKind {
    /// It is new.
    Created,
    /// Its contents changed.
    Modified,
    /// It is gone.
    Deleted,
}

/// When, around a tool call, a file was seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Moment {
    /// Before the call changed it.
    Before,
    /// As the call read it or left it.
    After,
}

/// What a vendor's program had to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoticeKind {
    /// Text given to the model that no person wrote.
    Injected,
    /// The section `subject` of the built-in agent's system prompt, from here on.
    Instructions,
    /// What a typed command printed.
    CommandOutput,
    /// A request to the model failed.
    ApiError,
    /// A message from Annals about a run that it supervised.
    Supervisor,
    /// Anything else.
    Info,
}

/// Why an agent stopped working.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TurnOutcome {
    /// It had finished.
    Completed,
    /// Someone stopped it.
    Interrupted,
    /// An error stopped it.
    Failed,
}

/// A stream from its start through one version.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamSpan {
    /// The stream.
    pub stream: StreamId,
    /// The last version included.
    pub through: StreamVersion,
}

/// Consecutive events of a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StreamRun {
    /// The stream.
    pub stream: StreamId,
    /// The first version.
    pub first: StreamVersion,
    /// The last.
    pub last: StreamVersion,
}
