//! What a person chooses about a run.

use std::path::PathBuf;

use annals_domain::gate::Mode;
use serde::{Deserialize, Serialize};

/// Whatever is left out is as in the session's last run, or else the default. No key is in here.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Choices {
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
    /// Further folders that the agent may work in.
    pub extra_folders: Vec<PathBuf>,
    /// Whether to work in a temporary git worktree.
    pub worktree: bool,
    /// How long the run may take.
    pub timeout_seconds: Option<u64>,
}

impl Choices {
    /// These, with the gaps filled from `earlier`. A session keeps its agent and its place.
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
            extra_folders,
            ..earlier
        }
    }
}
