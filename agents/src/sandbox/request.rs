//! The inputs from which the sandbox of one command is worked out.

use std::path::PathBuf;

use annals_sources::Environment;

use super::{grants::Grants, tool_settings::ToolSettings};
use crate::run_config::RunConfig;

/// The inputs for the sandbox of one command.
pub(crate) struct SandboxRequest<'a> {
    pub config: &'a RunConfig,
    /// The user's environment.
    pub environment: &'a Environment,
    pub tool_settings: &'a ToolSettings,
    pub grants: &'a Grants,
    pub line: &'a str,
    /// Resolves a path to an absolute one without links.
    pub locate: &'a dyn Fn(&str) -> PathBuf,
    /// The run's private temporary folder.
    pub scratch: PathBuf,
    /// The other folders that it may write to.
    pub writable: Vec<PathBuf>,
}
