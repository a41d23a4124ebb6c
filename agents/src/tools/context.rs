//! What the tool calls of one run share.

use std::{
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use annals_domain::{SessionId, paths, text};
use annals_workspace::{ChangeTracker, Repository};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use super::{
    jobs::Jobs,
    output::{ToolOutput, ToolResult},
};
use crate::{
    process::StandbyGuard, run_config::RunConfig, runtime::Runtime, sandbox::ToolSettings,
    util::UnpoisonedMutex,
};

/// What the calls of one run share.
pub(crate) struct ToolContext {
    pub runtime: Arc<Runtime>,
    pub config: Arc<RunConfig>,
    pub session: SessionId,
    pub stop: CancellationToken,
    pub jobs: Jobs,
    pub(super) scratch: OnceLock<TempDir>,
    pub(super) tool_settings: UnpoisonedMutex<Option<Arc<ToolSettings>>>,
    /// A guard that is ready for the next command.
    pub(super) standby: UnpoisonedMutex<Option<StandbyGuard>>,
    tracker: OnceLock<Arc<UnpoisonedMutex<ChangeTracker>>>,
}

impl ToolContext {
    pub fn new(
        runtime: Arc<Runtime>,
        config: Arc<RunConfig>,
        session: SessionId,
        stop: CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self {
            runtime,
            config,
            session,
            stop,
            jobs: Jobs::default(),
            scratch: OnceLock::new(),
            tool_settings: UnpoisonedMutex::default(),
            standby: UnpoisonedMutex::default(),
            tracker: OnceLock::new(),
        })
    }

    /// Runs `work`, and drops it if the run is stopped first.
    pub async fn unless_stopped(&self, work: impl Future<Output = ToolResult>) -> ToolResult {
        self.stop.run_until_cancelled(work).await.unwrap_or_else(|| Ok(ToolOutput::stopped()))
    }

    /// The change tracker, once the workspace is in a repository. It is kept for the whole run,
    /// since finding the repository and reading its index take longer than most commands. It
    /// blocks.
    pub(super) fn tracker(&self) -> Option<Arc<UnpoisonedMutex<ChangeTracker>>> {
        if self.tracker.get().is_none() {
            Repository::around(&self.config.workspace.root)?;
        }
        Some(self.tracker.get_or_init(|| self.runtime.tracker(&self.config.workspace.root)).clone())
    }

    /// Checks that `path` is well formed, and resolves it for the gate.
    pub(super) fn locate(&self, path: &str) -> ToolResult<PathBuf> {
        match paths::malformation(path) {
            Some(fault) => Err(ToolOutput::refused(format!("the path {fault}")).into()),
            None => Ok(self.config.gate(&self.runtime.host).locate(path).into()),
        }
    }

    /// The start of `line`, cut between words: half a key would no longer be recognised.
    pub(super) fn clip(&self, line: &str, max_bytes: usize) -> String {
        if line.len() <= max_bytes {
            return line.into();
        }
        let line = self.runtime.vault.scrub_text(line);
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || "_-+/=".contains(c);
        format!("{}…", text::clip(&line, max_bytes).trim_end_matches(is_in_word))
    }
}
