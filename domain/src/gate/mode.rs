//! What an agent is there to do.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A mode only ever takes rights away.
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
    /// Find the cause of a fault.
    Debug,
    /// Judge a change, running commands but changing no files. Only an agent chooses this.
    Review,
}

impl Mode {
    /// Every mode that a person can choose.
    pub const ALL: [Self; 4] = [Self::Build, Self::Ask, Self::Plan, Self::Debug];

    /// As it is typed and stored.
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

    /// This mode, for an agent that works for one in the mode `above`.
    #[must_use]
    pub fn under(self, above: Self) -> Self {
        match (self, above) {
            (Self::Debug, _) | (Self::Build | Self::Review, Self::Build) => self,
            (Self::Build | Self::Review, Self::Review) => Self::Review,
            _ => Self::Ask,
        }
    }

    /// What a model is told on entering it.
    pub fn instruction(self) -> &'static str {
        match self {
            Self::Build => "You are in build mode: you may change files again.",
            Self::Ask => "You are in ask mode: answer from what you can read. Change no files.",
            Self::Plan => {
                "You are in plan mode: investigate, then reply with a plan in steps. Change no files."
            }
            Self::Review => {
                "You are in review mode: judge the work, and run its checks. Change no files."
            }
            Self::Debug => {
                "You are in debug mode: find the cause, show the evidence and propose a fix. Change no files."
            }
        }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
