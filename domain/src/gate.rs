//! What the record and its readers know of the permission gate: modes, tool calls and denials.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Action, text};

/// The prefix of the message that a model gets for a denied call.
pub const DENIAL: &str = "Denied by Annals";

/// Whether a tool's output is a denial by the gate. A vendor may put a few words before it.
pub fn is_denial(output: &str) -> bool {
    text::clip(output, 200).contains(DENIAL)
}

/// A tool call that an agent wants to make.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The vendor's name for the tool.
    pub tool: String,
    /// What it does.
    pub action: Action,
    /// The command, path or address.
    pub subject: String,
    /// The files or folders that it names, unless it is a command.
    pub paths: Vec<String>,
    /// Where a command starts, if that is not the agent's own folder.
    pub folder: Option<String>,
    /// Whether it reaches further than its arguments show, as a fetch or an MCP tool does.
    pub is_opaque: bool,
}

/// What an agent is asked to do. Every mode but `Build` takes rights away.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Do the work.
    #[default]
    Build,
    /// Answer questions.
    #[serde(alias = "wingman")]
    Ask,
    /// Propose a plan.
    Plan,
    /// Find the cause of a bug.
    Debug,
    /// Judge a change, running commands but changing no files. Only an agent chooses this.
    Review,
}

impl Mode {
    /// Every mode that a user can choose.
    pub const ALL: [Self; 4] = [Self::Build, Self::Ask, Self::Plan, Self::Debug];

    /// Its name on the command line and in the record.
    pub fn name(self) -> &'static str {
        match self {
            Self::Build => "build",
            Self::Ask => "ask",
            Self::Plan => "plan",
            Self::Debug => "debug",
            Self::Review => "review",
        }
    }

    /// Whether files may be changed in it.
    pub fn changes_files(self) -> bool {
        self == Self::Build
    }

    /// The mode that applies when the agent above this one is in the mode `above`.
    #[must_use]
    pub fn under(self, above: Self) -> Self {
        match (self, above) {
            (Self::Debug, _) | (Self::Build | Self::Review, Self::Build) => self,
            (Self::Build | Self::Review, Self::Review) => Self::Review,
            _ => Self::Ask,
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
