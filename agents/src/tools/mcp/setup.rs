//! The user's MCP servers outside a run: whether each works, and signing in to one.

use std::{collections::HashMap, ffi::OsString, path::PathBuf};

use annals_config::{Paths, Settings, agents::Keys};
use annals_sources::Environment;
use futures_util::future::join_all;
use serde::Serialize;

use super::{
    config::{McpServerConfig, mcp_servers},
    connection::McpConnection,
};
use crate::{
    error::{Error, Result},
    providers::keys::known_keys,
    tools::environment,
};

/// What it takes to start or reach the servers in `mcp.json`.
pub struct McpSetup {
    /// Where `mcp.json` and the sign-ins are.
    pub(super) paths: Paths,
    /// The environment of this process.
    pub(super) environment: Environment,
    /// Providers' keys, which a server gets only if `mcp.json` gives them.
    pub(super) keys: Vec<String>,
    /// The folder that a server is started in.
    pub(super) folder: PathBuf,
    /// Whether only this machine may be reached.
    pub(super) is_offline: bool,
}

/// Whether a server works.
#[derive(Debug, Serialize)]
pub struct McpStatus {
    /// Its name in `mcp.json`.
    pub name: String,
    /// The names of its tools.
    pub tools: Vec<String>,
    /// Why it is unavailable, if it is.
    pub error: Option<String>,
}

impl McpSetup {
    /// For servers that are started in `folder`.
    pub fn new(
        paths: Paths,
        settings: &Settings,
        environment: Environment,
        folder: PathBuf,
    ) -> Result<Self> {
        let keys = known_keys(&Keys(&paths).load()?, &environment);
        Ok(Self { paths, environment, keys, folder, is_offline: settings.offline_mode })
    }

    /// Connects to each server, and lets it go again.
    pub async fn check(&self) -> Result<Vec<McpStatus>> {
        let checks = mcp_servers(&self.paths)?.into_iter().map(async |(name, config)| {
            let opened = McpConnection::open(self, &name, config).await;
            let tools = opened.as_ref().map(McpConnection::tools).unwrap_or_default();
            let tools = tools.iter().map(|tool| tool.name.to_string()).collect();
            McpStatus { name, tools, error: opened.err() }
        });
        Ok(join_all(checks).await)
    }

    pub(super) fn server(&self, name: &str) -> Result<McpServerConfig> {
        let config = mcp_servers(&self.paths)?.remove(name).ok_or_else(|| {
            Error::Unknown(format!(
                "no MCP server is named `{name}`. `annals agents mcp` lists them"
            ))
        })?;
        config.expanded(self).map_err(Error::Refused)
    }

    pub(super) fn variables_without_keys(&self) -> HashMap<String, OsString> {
        environment::without_keys(&self.environment, &self.keys)
    }
}
