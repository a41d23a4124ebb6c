//! What spending led to, as the command line and the API give it.

use std::collections::BTreeSet;

use annals_domain::{SessionId, Timestamp};
use serde::Serialize;
use utoipa::ToSchema;

use crate::usage::{Certainty, Totals};

/// What some spending led to. `commits` and `no_commit` add up to `total`, and so do
/// `pull_requests`, `no_pull_request` and `no_commit`.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Outcomes {
    /// All of it.
    pub total: Share,
    /// The commits, the costliest first.
    pub commits: Vec<CommitCost>,
    /// The sessions that led to no commit.
    pub no_commit: Share,
    /// The pull requests, the costliest first.
    pub pull_requests: Vec<PullRequestCost>,
    /// The commits that are in no known pull request.
    pub no_pull_request: Share,
    /// What became of the lines that were written, by agent and model, the most first.
    pub lines: Vec<Survival>,
    /// How many of the projects have no git repository on this machine. Their lines are left out.
    pub projects_without_git: usize,
}

/// Parts of some sessions' costs.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Share {
    /// At list prices; null if none of the use is both known and priced.
    pub cost_usd: Option<f64>,
    /// Whether some use is missing from it, being unrecorded or unpriced.
    pub incomplete: bool,
    /// The sessions. Sub-agents count with their parents.
    #[schema(value_type = Vec<String>)]
    pub sessions: BTreeSet<SessionId>,
}

impl Share {
    /// A `fraction` of what `session` used.
    pub(super) fn of(session: SessionId, used: &Totals, fraction: f64) -> Self {
        Self {
            cost_usd: used.cost_usd().map(|usd| usd * fraction),
            incomplete: used.certainty() >= Certainty::Incomplete
                || !used.unpriced_models.is_empty(),
            sessions: [session].into(),
        }
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.cost_usd = self.cost_usd.into_iter().chain(other.cost_usd).reduce(|a, b| a + b);
        self.incomplete |= other.incomplete;
        self.sessions.extend(&other.sessions);
    }

    /// Makes the cost zero, and not unknown, if there is no session.
    pub(super) fn settle(&mut self) {
        self.cost_usd = self.cost_usd.or(self.sessions.is_empty().then_some(0.0));
    }
}

/// A commit that sessions led to.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct CommitCost {
    /// Its hash: whole if git has the commit, and otherwise as git printed it.
    pub hash: String,
    /// The first line of its message.
    pub subject: String,
    /// Its project.
    pub project: Option<String>,
    /// When it was first made.
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
    /// Where it is now.
    pub state: CommitState,
    /// The address of its pull request, or `#7` if only the number is known.
    pub pull_request: Option<String>,
    /// Its share of its sessions' costs.
    #[serde(flatten)]
    pub share: Share,
}

/// Where a commit is now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum CommitState {
    /// On the default branch.
    Merged,
    /// Only on another branch.
    Unmerged,
    /// Git printed it, but no branch on this machine has it.
    NotFound,
}

/// A pull request that sessions led to.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct PullRequestCost {
    /// Its address, or `#7` if only the number is known.
    pub pull_request: String,
    /// Its project.
    pub project: Option<String>,
    /// How many of its commits have a cost.
    pub commits: usize,
    /// What those cost.
    #[serde(flatten)]
    pub share: Share,
}

/// What became of one agent's and model's lines. Only lines with a letter or a digit count.
#[derive(Clone, Debug, Default, Serialize, ToSchema)]
pub struct Survival {
    /// The agent.
    pub agent: String,
    /// The model, if it was recorded.
    pub model: Option<String>,
    /// The lines that it wrote in the repositories.
    pub written: usize,
    /// Those that reached a commit on any branch.
    pub committed: usize,
    /// Those that reached the default branch.
    pub merged: usize,
    /// Those that are still on it.
    pub surviving: usize,
}
