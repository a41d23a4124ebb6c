//! Where a session stands among the agents that work together.

use std::path::PathBuf;

use annals_domain::SessionId;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{definitions::AgentTeam, gate::Rights, util::slug};

/// Where a session stands among others. It keeps this from run to run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Placement {
    /// The root that it works under, unless it is one.
    pub root: Option<SessionId>,
    pub parent: Option<SessionId>,
    pub name: String,
    pub depth: u32,
    /// Whether it holds a post in the root's team.
    #[serde(rename = "is_post")]
    pub is_team_member: bool,
    /// All that those above it may not do.
    pub ceiling: Rights,
    /// The root's project, among whose agents it was chosen.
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
    /// The same after a crash, so that no second worktree is made.
    pub fn worktree_name(&self) -> Option<String> {
        self.root.map(|root| format!("{}-{:.8}", slug(&self.name), root.to_string()))
    }
}
