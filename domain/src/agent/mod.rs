//! The rules of Annals' own agent: what it is, what it may do, what it has been told, and whom it
//! may work with.

pub mod conversation;
mod definition;
mod inheritance;
mod presence;
mod report;
mod rights;
mod roster;
#[cfg(test)]
mod tests;
mod tools;

pub use definition::{
    AgentPolicy, Autonomy, BASE, Compaction, Definition, EXPLORE, Effort, GENERAL, Isolation, SDE,
    SessionMode, SkillsConfig, SubAgent, WorkerKind,
};
pub use inheritance::{Layer, MAX_LINEAGE, add_to_policy, resolve};
pub use presence::{Patience, Presence, Whereabouts};
pub use report::{Report, Signals};
pub use rights::Rights;
pub use roster::{COORDINATOR, Hierarchy, Post, Roster};
pub use tools::{MCP_PREFIX, Role, Tool};

const BUILT_IN: &str = "builtin:";
const CUSTOM: &str = "custom:";

/// The agent that the sessions of the definition `id` are recorded under.
pub fn recorded_as(id: &str) -> String {
    if is_own(id) { id.into() } else { format!("{CUSTOM}{id}") }
}

/// Whether a session of `agent` is one of Annals' own engine.
pub fn is_own(agent: &str) -> bool {
    agent.starts_with(BUILT_IN) || agent.starts_with(CUSTOM)
}
