//! The inputs from which the sandbox of one command is worked out.

use std::path::{Path, PathBuf};

use annals_config::agents::EngineSettings;
use annals_sources::Environment;

use super::{grants::Grants, tool_settings::ToolSettings};
use crate::gate::Limits;

/// The inputs for the sandbox of one command.
pub(crate) struct SandboxRequest<'a> {
    pub settings: &'a EngineSettings,
    pub limits: &'a Limits,
    /// The top of the tree that the run works on.
    pub root: &'a Path,
    /// Where the run's commits go.
    pub git_folder: Option<&'a PathBuf>,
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
