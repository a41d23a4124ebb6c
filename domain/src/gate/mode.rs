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
    Ask,
    /// Propose a plan.
    Plan,
    /// Find the cause of a fault.
    Debug,
}

impl Mode {
    /// Every mode.
    pub const ALL: [Self; 4] = [Self::Build, Self::Ask, Self::Plan, Self::Debug];

    /// As it is typed and stored.
    pub fn name(self) -> &'static str {
        match self {
            Self::Build => "build",
            Self::Ask => "ask",
            Self::Plan => "plan",
            Self::Debug => "debug",
        }
    }

    /// Whether files may be changed in it.
    pub fn changes_files(self) -> bool {
        self == Self::Build
    }

    /// What a model is told on entering it.
    pub fn instruction(self) -> &'static str {
        match self {
            Self::Build => "You are in build mode: you may change files again.",
            Self::Ask => "You are in ask mode: answer from what you can read. Change no files.",
            Self::Plan => {
                "You are in plan mode: investigate, then reply with a plan in steps. Change no files."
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
