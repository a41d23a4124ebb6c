//! The tools of the user's MCP servers.

pub(crate) mod config;
mod connection;
mod content;
mod oauth;
mod setup;
mod sse;

use std::{sync::Arc, time::Duration};

use annals_domain::{
    Action, Outcome,
    gate::{Call, Mode},
    text,
};
use futures_util::{
    FutureExt,
    future::{BoxFuture, join_all},
};
use rmcp::model::CallToolRequestParams;

pub use self::setup::{McpSetup, McpStatus};
use self::{config::mcp_servers, connection::McpConnection};
use super::{
    call::{PermissionRequest, PreparedCall, arguments},
    context::ToolContext,
    output::{ToolOutput, ToolResult},
};
use crate::{
    conversation::ToolCall,
    gate::{MCP_PREFIX, Rights},
    providers::{ToolSpec, schema},
    run_config::RunConfig,
    runtime::Runtime,
    util::off_thread,
};

const CALL_TIMEOUT: Duration = Duration::from_secs(600);
/// The strictest limit of any provider.
const MAX_NAME_BYTES: usize = 64;

/// The MCP servers of one agent group. They are stopped when this is dropped.
#[derive(Default)]
pub(crate) struct McpServers {
    connections: Vec<Arc<McpConnection>>,
    pub faults: Vec<String>,
}

impl McpServers {
    pub fn connect<'a>(runtime: &'a Runtime, config: &'a RunConfig) -> BoxFuture<'a, Self> {
        Box::pin(async move {
            let mut servers = Self::default();
            let mut listed = mcp_servers(&runtime.host.paths).unwrap_or_else(|fault| {
                servers.faults.push(format!("No MCP server was started: {fault}"));
                Default::default()
            });
            listed.retain(|name, _| {
                !config.limits.rights.excluded.contains(&format!("{MCP_PREFIX}{name}"))
            });
            let setup = &McpSetup {
                paths: runtime.host.paths.clone(),
                environment: runtime.host.environment.clone(),
                keys: config.credentials.keys.clone(),
                folder: config.workspace.folder.clone(),
                is_offline: config.is_offline,
            };
            let connecting = listed.into_iter().map(|(name, how)| async move {
                let opened = McpConnection::open(setup, &name, how).await;
                opened.map_err(|why| format!("The MCP server {name} is unavailable: {why}"))
            });
            for connected in join_all(connecting).await {
                match connected {
                    Ok(connection) => servers.connections.push(connection.into()),
                    Err(fault) => servers.faults.push(fault),
                }
            }
            servers
        })
    }

    pub fn is_empty(&self) -> bool {
        self.connections.is_empty()
    }

    /// Lists the tools of each server that has changed them.
    pub async fn refresh(&self) {
        join_all(self.connections.iter().map(|it| it.refresh())).await;
    }

    /// The tools to offer. An agent that may change nothing gets only those that declare themselves
    /// read-only.
    pub fn specs(&self, mode: Mode, rights: &Rights) -> Vec<ToolSpec> {
        let mut specs = Vec::new();
        for server in &self.connections {
            for tool in server.tools().iter() {
                let name = qualified_name(&server.name, &tool.name);
                let only_reads =
                    tool.annotations.as_ref().is_some_and(|it| it.read_only_hint == Some(true));
                if (mode.changes_files() && !rights.read_only || only_reads)
                    && rights.permit_other(&name)
                    && rights.permit_other(&format!("{MCP_PREFIX}{}__{}", server.name, tool.name))
                {
                    let description = tool.description.as_deref().unwrap_or_default().into();
                    let schema = schema::plain_object(&tool.input_schema);
                    specs.push(ToolSpec { name, description, schema });
                }
            }
        }
        specs.sort_by(|a, b| a.name.cmp(&b.name));
        specs.dedup_by(|a, b| a.name == b.name);
        specs
    }

    pub fn prepare(
        &self,
        context: Arc<ToolContext>,
        call: &ToolCall,
    ) -> ToolResult<Option<PreparedCall>> {
        let found = self.connections.iter().find_map(|server| {
            let tools = server.tools();
            let tool =
                tools.iter().find(|it| qualified_name(&server.name, &it.name) == call.name)?;
            Some((server.clone(), tool.name.clone()))
        });
        let Some((server, tool)) = found else {
            return Err(format!("Its server no longer has the tool {}.", call.name).into());
        };
        let request = CallToolRequestParams::new(tool).with_arguments(arguments(call)?);
        let warning = Some(format!("it is a tool of the MCP server {}", server.name));
        let work = async move {
            let answered =
                tokio::time::timeout(CALL_TIMEOUT, server.service.call_tool(request)).await;
            let Ok(answered) = answered else {
                return Ok(ToolOutput::new(Outcome::Unknown, "The server did not answer in time."));
            };
            let result = answered.map_err(|fault| format!("The server failed: {fault}."))?;
            Ok(off_thread(|| content::output(result)).await?)
        };
        let work =
            async move { context.unless_stopped(work).await.unwrap_or_else(|failure| *failure) };
        let call = Call {
            folder: None,
            tool: call.name.clone(),
            action: Action::Other,
            subject: String::new(),
            paths: Vec::new(),
            is_opaque: true,
        };
        Ok(Some(PreparedCall {
            request: PermissionRequest { call, warning, always_asks: false },
            work: work.boxed(),
        }))
    }
}

/// A unique name for the tool that every provider accepts.
fn qualified_name(server: &str, tool: &str) -> String {
    let name = format!("{MCP_PREFIX}{server}__{tool}");
    let plain = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    if plain == name && name.len() <= MAX_NAME_BYTES {
        return name;
    }
    format!(
        "{}_{:.6}",
        text::clip(&plain, MAX_NAME_BYTES - 7),
        annals_domain::RecordKey::derive(&[&name]).to_string()
    )
}
