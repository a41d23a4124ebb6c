//! The built-in tools for files, commands and the web. Tools that act on the session are in
//! `engine`.

mod call;
mod context;
pub(crate) mod env_file;
mod environment;
mod files;
mod find;
pub(crate) mod images;
mod jobs;
pub(crate) mod mcp;
mod output;
mod policy_snapshot;
mod sessions;
mod shell;
mod specs;
mod web;

use std::sync::Arc;

use annals_domain::{Action, gate::Mode};

pub(crate) use self::{
    call::{PermissionRequest, PreparedCall, RequiredText, arguments},
    context::ToolContext,
    files::replace_file,
    find::workspace_outline,
    mcp::McpServers,
    output::{ToolOutput, ToolResult},
    shell::commit_worktree,
    specs::tool_spec,
};
use crate::{conversation::ToolCall, gate::Tool};

/// Checks a call's arguments. Returns `None` for a tool that the engine runs itself.
pub(crate) fn prepare_call(
    context: Arc<ToolContext>,
    tool: Tool,
    call: &ToolCall,
    mode: Mode,
) -> ToolResult<Option<PreparedCall>> {
    let mut prepared = match tool {
        Tool::ReadFile => files::read(&context, arguments(call)?)?,
        Tool::EditFile => files::edit(context, arguments(call)?)?,
        Tool::WriteFile => files::write(context, arguments(call)?)?,
        Tool::DeleteFile => files::delete(context, arguments(call)?)?,
        Tool::WriteEnvFile => env_file::write(context, arguments(call)?)?,
        Tool::ListDir => find::list(context, arguments(call)?)?,
        Tool::Glob => find::glob(context, arguments(call)?)?,
        Tool::Grep => find::grep(context, arguments(call)?, mode)?,
        Tool::RunShell => shell::run(context, arguments(call)?, call.id.clone(), mode)?,
        Tool::AwaitOutput => shell::await_output(context, arguments(call)?),
        Tool::WebFetch => web::fetch(context, arguments(call)?)?,
        Tool::SearchSessions => sessions::search(context, arguments(call)?)?,
        _ => return Ok(None),
    };
    // A link can be sensitive by its own name, as a `.env` that leads to `shared/vars` is.
    if matches!(tool.action(), Action::Read | Action::Edit) {
        prepared.request.call.paths.extend(call.input["path"].as_str().map(Into::into));
    }
    Ok(Some(prepared))
}
