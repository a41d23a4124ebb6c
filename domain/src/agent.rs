//! What the record says about the built-in agent: how its sessions are named, and the user's presence.

use std::fmt;

use serde::{Deserialize, Serialize};

const BUILT_IN: &str = "builtin:";
const CUSTOM: &str = "custom:";

/// The agent name under which sessions of the definition `id` are recorded.
pub fn recorded_as(id: &str) -> String {
    if is_built_in(id) { id.into() } else { format!("{CUSTOM}{id}") }
}

/// Whether a session recorded under `agent` was run by the built-in agent.
pub fn is_built_in(agent: &str) -> bool {
    agent.starts_with(BUILT_IN) || agent.starts_with(CUSTOM)
}

/// Whether the user is there to answer questions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    /// The user is there.
    #[default]
    Online,
    /// The user wants agents to decide for themselves.
    Invisible,
    /// The user will answer later.
    Away,
}

/// How agents behave while the user has some presence. Zero turns a setting off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct PresenceLimits {
    /// After how many seconds a question is skipped.
    pub question_seconds: u32,
    /// After how many seconds a plan is approved.
    pub plan_seconds: u32,
    /// How often an agent that has stopped is reminded of its goal.
    pub goal_turns: u32,
}

impl Presence {
    /// Every presence, in the order of their values.
    pub const ALL: [Self; 3] = [Self::Online, Self::Invisible, Self::Away];

    /// Its name on the command line and in the record.
    pub fn name(self) -> &'static str {
        ["online", "invisible", "away"][self as usize]
    }

    /// Its default limits.
    pub fn patience(self) -> PresenceLimits {
        let (question_seconds, plan_seconds, goal_turns) =
            [(0, 0, 0), (30, 120, 20), (180, 0, 0)][self as usize];
        PresenceLimits { question_seconds, plan_seconds, goal_turns }
    }
}

impl fmt::Display for Presence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
