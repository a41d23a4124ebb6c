//! Where a session stands among the agents that work together.

use std::path::PathBuf;

use annals_domain::SessionId;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{definitions::AgentTeam, gate::Rights, util::slug};

/// A session's place among the agents that work together. It stays the same from run to run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Placement {
    /// The root session that it works under; `None` for a root.
    pub root: Option<SessionId>,
    pub parent: Option<SessionId>,
    pub name: String,
    pub depth: u32,
    /// Whether it is a member of the root's team.
    #[serde(rename = "is_post")]
    pub is_team_member: bool,
    /// The restrictions of all the agents above it.
    pub ceiling: Rights,
    /// The root's project, in which its definition is looked up.
    pub defined_in: Option<PathBuf>,
    /// The team that it coordinates.
    #[serde(rename = "roster")]
    pub team: Option<AgentTeam>,
    /// The org that it was started in.
    pub org: Option<(Uuid, String)>,
    /// When the root's session began. A file that changed since then may be an agent's work.
    pub began: Option<annals_domain::Timestamp>,
}

impl Placement {
    /// The name of a worker's worktree. It is the same after a crash, so that no second one is
    /// made.
    pub fn worktree_name(&self) -> Option<String> {
        self.root.map(|root| format!("{}-{:.8}", slug(&self.name), root.to_string()))
    }
}
