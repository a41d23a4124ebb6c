//! The tools of the user's MCP servers.

use std::{
    collections::{BTreeMap, HashMap},
    error::Error,
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use annals_domain::{
    Action, Outcome,
    gate::{Call, Mode},
    text,
};
use futures_util::{
    FutureExt,
    future::{BoxFuture, join_all},
};
use rmcp::{
    RoleClient, ServiceExt,
    model::{CallToolRequestParams, Tool},
    service::RunningService,
    transport::{
        StreamableHttpClientTransport, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use serde_json::Value;
use tokio::process::Command;

use super::{
    call::{PermissionRequest, PreparedCall, arguments},
    context::ToolContext,
    environment,
    mcp_config::{McpServerConfig, mcp_servers},
    output::{ToolOutput, ToolResult},
};
use crate::{
    conversation::ToolCall,
    gate::{MCP_PREFIX, Rights},
    process::{ProcessGroup, RUN_VARIABLE},
    providers::ToolSpec,
    run_config::RunConfig,
    runtime::Runtime,
    util::http,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
const CALL_TIMEOUT: Duration = Duration::from_secs(600);
/// The strictest limit of any provider.
const MAX_NAME_BYTES: usize = 64;

/// The MCP servers of one agent group. They are stopped when this is dropped.
#[derive(Default)]
pub(crate) struct McpServers {
    tools: BTreeMap<String, (Arc<McpConnection>, Tool)>,
    pub faults: Vec<String>,
}

struct McpConnection {
    name: String,
    service: RunningService<RoleClient, ()>,
    _process: Option<ProcessGroup>,
}

impl McpServers {
    pub fn connect<'a>(runtime: &'a Runtime, config: &'a RunConfig) -> BoxFuture<'a, Self> {
        Box::pin(async move {
            let mut listed = match mcp_servers(&runtime.host.paths) {
                Ok(listed) => listed,
                Err(fault) => {
                    return Self {
                        faults: vec![format!("No MCP server was started: {fault}")],
                        ..Self::default()
                    };
                }
            };
            listed.retain(|name, _| {
                !config.limits.rights.excluded.contains(&format!("{MCP_PREFIX}{name}"))
            });
            let connecting = listed.into_iter().map(|(name, how)| async move {
                let connected = tokio::time::timeout(
                    CONNECT_TIMEOUT,
                    connect(runtime, config, name.clone(), how),
                )
                .await;
                let connected = connected.unwrap_or_else(|_| Err("it did not answer".into()));
                connected.map_err(|fault| {
                    format!("The MCP server {name} is unavailable: {}.", http::cause(&*fault))
                })
            });
            let mut servers = Self::default();
            for connected in join_all(connecting).await {
                match connected {
                    Ok((server, tools)) => servers.tools.extend(tools.into_iter().map(|tool| {
                        (qualified_name(&server.name, &tool.name), (server.clone(), tool))
                    })),
                    Err(fault) => servers.faults.push(fault),
                }
            }
            servers
        })
    }

    /// The tools to offer. An agent that may change nothing gets only those that declare themselves
    /// read-only.
    pub fn specs(&self, mode: Mode, rights: &Rights) -> impl Iterator<Item = ToolSpec> {
        let only_reads = |tool: &Tool| {
            tool.annotations.as_ref().is_some_and(|it| it.read_only_hint == Some(true))
        };
        let is_permitted = |name: &str, server: &McpConnection, tool: &Tool| {
            rights.permit_other(name)
                && rights.permit_other(&format!("{MCP_PREFIX}{}__{}", server.name, tool.name))
        };
        let tools = self.tools.iter().filter(move |(name, (server, tool))| {
            (mode.changes_files() && !rights.read_only || only_reads(tool))
                && is_permitted(name, server, tool)
        });
        tools.map(|(name, (_, tool))| ToolSpec {
            name: name.clone(),
            description: tool.description.as_deref().unwrap_or_default().into(),
            schema: Value::Object((*tool.input_schema).clone()),
        })
    }

    pub fn prepare(
        &self,
        context: Arc<ToolContext>,
        call: &ToolCall,
    ) -> ToolResult<Option<PreparedCall>> {
        let Some((server, tool)) = self.tools.get(&call.name).cloned() else { return Ok(None) };
        let request = CallToolRequestParams::new(tool.name).with_arguments(arguments(call)?);
        let warning = Some(format!("it is a tool of the MCP server {}", server.name));
        let work = async move {
            let answered =
                tokio::time::timeout(CALL_TIMEOUT, server.service.call_tool(request)).await;
            let Ok(answered) = answered else {
                return Ok(ToolOutput::new(Outcome::Unknown, "The server did not answer in time."));
            };
            let result = answered.map_err(|fault| format!("The server failed: {fault}."))?;
            let texts = result
                .content
                .iter()
                .map(|it| it.as_text().map_or("[Content that is not text.]", |it| &it.text));
            let text = match result.structured_content.filter(|_| result.content.is_empty()) {
                Some(value) => value.to_string(),
                None => text::without_nul(&Vec::from_iter(texts).join("\n")),
            };
            Ok(ToolOutput::new(
                if result.is_error == Some(true) { Outcome::Failed } else { Outcome::Ok },
                text,
            ))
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

async fn connect(
    runtime: &Runtime,
    config: &RunConfig,
    name: String,
    how: McpServerConfig,
) -> Result<(Arc<McpConnection>, Vec<Tool>), Box<dyn Error + Send + Sync>> {
    let (service, process) = match how {
        McpServerConfig::Stdio { command, arguments, variables } => {
            let mut command = Command::new(command);
            command
                .args(arguments)
                .env_clear()
                .envs(environment::without_keys(runtime, config))
                .envs(variables)
                .env(RUN_VARIABLE, "1");
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
            // A launcher such as `npx` runs the server as its child.
            let mut process = ProcessGroup::spawn(command.current_dir(&config.workspace.folder))?;
            let pipes =
                process.0.stdout.take().zip(process.0.stdin.take()).ok_or("it has no pipes")?;
            (().serve(pipes).await?, Some(process))
        }
        McpServerConfig::Http { url, headers } => {
            let client = http::client(&http::reachable(&url, config.is_offline)?)?;
            let mut fields = HashMap::new();
            for (name, value) in headers {
                fields.insert(name.parse()?, value.parse()?);
            }
            let config = StreamableHttpClientTransportConfig::with_uri(url).custom_headers(fields);
            (().serve(StreamableHttpClientTransport::with_client(client, config)).await?, None)
        }
    };
    let tools = service.list_all_tools().await?;
    Ok((Arc::new(McpConnection { name, service, _process: process }), tools))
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
