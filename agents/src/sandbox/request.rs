//! The inputs from which the sandbox of one command is worked out.

use std::path::PathBuf;

use annals_sources::Environment;

use super::{grants::Grants, tool_settings::ToolSettings};
use crate::run_config::RunConfig;

/// What a [`Sandbox`] is made from.
pub(crate) struct SandboxRequest<'a> {
    pub config: &'a RunConfig,
    /// The person's.
    pub environment: &'a Environment,
    pub tool_settings: &'a ToolSettings,
    pub grants: &'a Grants,
    pub line: &'a str,
    /// Where a path really leads.
    pub locate: &'a dyn Fn(&str) -> PathBuf,
    /// The run's private temporary folder.
    pub scratch: PathBuf,
    /// Where else it works.
    pub writable: Vec<PathBuf>,
}
