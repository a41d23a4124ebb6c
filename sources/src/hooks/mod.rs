//! What Claude Code, Codex and Gemini CLI tell their hooks, and what a hook can reply.

mod input;
mod reply;
mod status;
#[cfg(test)]
mod tests;

use std::str::FromStr;

pub use self::{
    input::{HookEvent, HookInput, Request, ToolUse},
    reply::Reply,
    status::{SessionStatus, status_folders},
};
use crate::vendors;

/// An agent whose hooks Annals understands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HookedAgent {
    /// Claude Code.
    ClaudeCode,
    /// Codex.
    Codex,
    /// Gemini CLI.
    Gemini,
}

impl HookedAgent {
    const ALL: [Self; 3] = [Self::ClaudeCode, Self::Codex, Self::Gemini];

    /// The name under which its sessions are recorded.
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeCode => vendors::claude_code::AGENT,
            Self::Codex => vendors::codex::AGENT,
            Self::Gemini => vendors::gemini::AGENT,
        }
    }

    /// Whether a hook can make it ask the person about a call.
    pub fn can_be_made_to_ask(self) -> bool {
        self != Self::Codex
    }
}

impl FromStr for HookedAgent {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL.into_iter().find(|agent| agent.name() == name).ok_or_else(|| {
            format!("no hooks are known for `{name}`. Use {}", Self::ALL.map(Self::name).join(", "))
        })
    }
}
