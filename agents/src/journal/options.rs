//! The options with which a run is started.

use std::path::PathBuf;

use annals_domain::gate::Mode;
use serde::{Deserialize, Serialize};

use crate::{definitions::Effort, payload::Payload};

/// The options of a run. One that is unset is taken from the session's last run, or else has its
/// default. They are recorded, so they never hold a key.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunOptions {
    /// The agent's name.
    pub agent: Option<String>,
    /// The folder to work in.
    pub folder: Option<PathBuf>,
    /// The mode.
    pub mode: Option<Mode>,
    /// The model, as the agent names it.
    pub model: Option<String>,
    /// The name of a stored account.
    pub account: Option<String>,
    /// The address to use in place of the provider's own.
    pub base_url: Option<String>,
    /// Extra folders that the agent may work in.
    pub extra_folders: Vec<PathBuf>,
    /// Whether to work in a temporary git worktree.
    pub worktree: bool,
    /// How long the run may take.
    pub timeout_seconds: Option<u64>,
    /// How much the model thinks.
    pub effort: Option<Effort>,
    /// What the run and its workers may spend.
    pub max_cost_cents: Option<u64>,
    /// The team that it coordinates.
    pub team: Option<String>,
    /// The name of the org that it creates or continues.
    pub org: Option<String>,
}

impl RunOptions {
    /// These options, with unset ones taken from `earlier`. A session keeps its agent and its
    /// folder.
    pub(crate) fn after(self, earlier: Self) -> Self {
        let mut extra_folders = earlier.extra_folders;
        extra_folders.extend(self.extra_folders);
        Self {
            mode: self.mode.or(earlier.mode),
            model: self.model.or(earlier.model),
            // Another account's key must not go to the earlier one's address.
            base_url: self.base_url.or(earlier.base_url.filter(|_| self.account.is_none())),
            account: self.account.or(earlier.account),
            timeout_seconds: self.timeout_seconds.or(earlier.timeout_seconds),
            effort: self.effort.or(earlier.effort),
            max_cost_cents: self.max_cost_cents.or(earlier.max_cost_cents),
            extra_folders,
            ..earlier
        }
    }
}

impl Payload for RunOptions {
    const NAME: &'static str = "list of run options";
}
