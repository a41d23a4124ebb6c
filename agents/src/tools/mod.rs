//! The built-in agent's tools that act on the world. Those that act on its own run are the engine's.

pub(crate) mod env_file;
mod environment;
mod files;
mod find;
mod jobs;
mod mcp;
pub(crate) mod mcp_config;
mod policy_snapshot;
mod sessions;
mod shell;
mod web;

use std::{
    collections::HashMap,
    fmt::Display,
    path::PathBuf,
    sync::{Arc, LazyLock, OnceLock},
};

use annals_domain::{
    Action, Outcome, RecordKey, SessionId,
    gate::{Call, DENIAL, Mode},
    paths, text,
};
use annals_workspace::{Change, Repository, Tracker};
use futures_util::{FutureExt, future::BoxFuture};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

pub(crate) use self::{files::replace, find::outline, mcp::McpServers, shell::commit_leftovers};
use crate::{
    conversation::ToolCall,
    gate::Tool,
    process::StandbyGuard,
    providers::ToolSpec,
    run_config::RunConfig,
    runtime::Runtime,
    sandbox::ToolSettings,
    util::{UnpoisonedMutex, off_thread},
};

/// What the calls of one run share.
pub(crate) struct ToolContext {
    pub shared: Arc<Runtime>,
    pub plan: Arc<RunConfig>,
    pub session: SessionId,
    pub stop: CancellationToken,
    pub jobs: jobs::Jobs,
    scratch: OnceLock<TempDir>,
    survey: UnpoisonedMutex<Option<Arc<ToolSettings>>>,
    /// For the next command.
    standby: UnpoisonedMutex<Option<StandbyGuard>>,
    tracker: OnceLock<Arc<UnpoisonedMutex<Tracker>>>,
}

/// A call whose arguments are sound, and of which nothing has been done.
pub(crate) struct PreparedCall {
    pub bid: PermissionRequest,
    pub work: BoxFuture<'static, ToolOutput>,
}

/// What a call is judged by.
pub(crate) struct PermissionRequest {
    pub call: Call,
    /// Why the gate would ask, in better words than its own.
    pub doubt: Option<String>,
    /// Whether it is asked about, whatever the gate allows.
    pub always_asks: bool,
}

/// What came of a call.
pub(crate) struct ToolOutput {
    pub outcome: Outcome,
    pub text: String,
    pub exit_code: Option<i64>,
    /// The file of which `text` is the whole.
    pub read: Option<PathBuf>,
    pub changes: Vec<Change>,
    /// The command's call, if `changes` has all that it did.
    pub watched: Option<String>,
    /// For the person.
    pub warnings: Vec<String>,
    /// The report that it passes on.
    pub letter: Option<RecordKey>,
}

impl ToolOutput {
    pub fn new(outcome: Outcome, text: impl Into<String>) -> Self {
        let (exit_code, read, changes, watched, warnings, letter) = Default::default();
        Self { outcome, text: text.into(), exit_code, read, changes, watched, warnings, letter }
    }

    pub fn ok(text: impl Into<String>) -> Self {
        Self::new(Outcome::Ok, text)
    }

    pub fn failed(why: impl Display) -> Self {
        Self::new(Outcome::Failed, why.to_string())
    }

    pub fn refused(why: impl Display) -> Self {
        Self::new(Outcome::Refused, format!("{DENIAL}: {why}."))
    }

    pub fn stopped() -> Self {
        Self::new(Outcome::Interrupted, "The run was stopped before this call ended.")
    }
}

impl From<String> for Box<ToolOutput> {
    fn from(why: String) -> Self {
        ToolOutput::failed(why).into()
    }
}

/// The error is what the model is told instead.
pub(crate) type ToolResult<T = ToolOutput> = Result<T, Box<ToolOutput>>;

impl PermissionRequest {
    pub fn new(tool: Tool, subject: &str) -> Self {
        let (action, subject) = (tool.action(), subject.to_owned());
        let has_path = matches!(action, Action::Read | Action::Edit | Action::Search);
        let paths = Vec::from_iter(has_path.then(|| subject.clone()));
        let tool = tool.name().into();
        let call = Call { tool, action, subject, paths, folder: None, is_opaque: false };
        Self { call, doubt: None, always_asks: false }
    }

    pub fn always_ask(&mut self, why: impl Into<String>) {
        (self.always_asks, self.doubt) = (true, Some(why.into()));
    }
}

impl PreparedCall {
    pub fn new(
        tool: Tool,
        subject: &str,
        work: impl Future<Output = ToolResult> + Send + 'static,
    ) -> Self {
        Self {
            bid: PermissionRequest::new(tool, subject),
            work: work.map(|done| done.unwrap_or_else(|instead| *instead)).boxed(),
        }
    }

    /// For work on the file at `path`, which blocks.
    fn blocking(
        tool: Tool,
        path: PathBuf,
        work: impl FnOnce(PathBuf) -> ToolResult + Send + 'static,
    ) -> Self {
        let subject = path.to_string_lossy().into_owned();
        Self::new(tool, &subject, async { off_thread(|| work(path)).await? })
    }
}

impl ToolContext {
    pub fn new(
        shared: Arc<Runtime>,
        plan: Arc<RunConfig>,
        session: SessionId,
        stop: CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self {
            shared,
            plan,
            session,
            stop,
            jobs: jobs::Jobs::default(),
            scratch: OnceLock::new(),
            survey: UnpoisonedMutex::default(),
            standby: UnpoisonedMutex::default(),
            tracker: OnceLock::new(),
        })
    }

    /// `None` for a tool that is the engine's.
    pub fn prepare(
        self: Arc<Self>,
        tool: Tool,
        call: &ToolCall,
        mode: Mode,
    ) -> ToolResult<Option<PreparedCall>> {
        let mut prepared = match tool {
            Tool::ReadFile => files::read(&self, arguments(call)?)?,
            Tool::EditFile => files::edit(self, arguments(call)?)?,
            Tool::WriteFile => files::write(self, arguments(call)?)?,
            Tool::DeleteFile => files::delete(self, arguments(call)?)?,
            Tool::WriteEnvFile => env_file::write(self, arguments(call)?)?,
            Tool::ListDir => find::list(self, arguments(call)?)?,
            Tool::Glob => find::glob(self, arguments(call)?)?,
            Tool::Grep => find::grep(self, arguments(call)?, mode)?,
            Tool::RunShell => shell::run(self, arguments(call)?, call.id.clone(), mode)?,
            Tool::AwaitOutput => jobs::await_output(self, arguments(call)?),
            Tool::WebFetch => web::fetch(self, arguments(call)?)?,
            Tool::SearchSessions => sessions::search(self, arguments(call)?)?,
            _ => return Ok(None),
        };
        // A link can be sensitive by its own name, as a `.env` that leads to `shared/vars` is.
        if matches!(tool.action(), Action::Read | Action::Edit) {
            prepared.bid.call.paths.extend(call.input["path"].as_str().map(Into::into));
        }
        Ok(Some(prepared))
    }

    /// For work that can be dropped at any point.
    pub async fn unless_stopped(&self, work: impl Future<Output = ToolResult>) -> ToolResult {
        self.stop.run_until_cancelled(work).await.unwrap_or_else(|| Ok(ToolOutput::stopped()))
    }

    /// The workspace's, once that is in a repository. It is kept for the whole run, since finding
    /// the repository and reading its index take longer than most commands. It blocks.
    fn tracker(&self) -> Option<Arc<UnpoisonedMutex<Tracker>>> {
        if self.tracker.get().is_none() {
            Repository::around(&self.plan.workspace)?;
        }
        Some(self.tracker.get_or_init(|| self.shared.tracker(&self.plan.workspace)).clone())
    }

    /// Checks how `path` is written, and gives where it leads, which is the gate's to check.
    fn locate(&self, path: &str) -> ToolResult<PathBuf> {
        match paths::malformation(path) {
            Some(fault) => Err(ToolOutput::refused(format!("the path {fault}")).into()),
            None => Ok(self.plan.locate(&self.shared.host, path).into()),
        }
    }

    /// The start of `line`, cut between words: half a key would no longer be recognised.
    fn clip(&self, line: &str, max_bytes: usize) -> String {
        if line.len() <= max_bytes {
            return line.into();
        }
        let line = self.shared.vault.scrub_text(line);
        let is_in_word = |c: char| c.is_ascii_alphanumeric() || "_-+/=".contains(c);
        format!("{}…", text::clip(&line, max_bytes).trim_end_matches(is_in_word))
    }
}

/// How a model is told of `tool`.
pub(crate) fn spec(tool: Tool) -> Option<ToolSpec> {
    #[derive(Deserialize)]
    struct Written {
        description: String,
        schema: Value,
    }
    static ALL: LazyLock<HashMap<String, Written>> =
        LazyLock::new(|| serde_json::from_str(include_str!("specs.json")).unwrap_or_default());
    let Written { description, schema } = ALL.get(tool.name())?;
    Some(ToolSpec {
        name: tool.name().into(),
        description: description.clone(),
        schema: schema.clone(),
    })
}

pub(crate) fn arguments<T: DeserializeOwned>(call: &ToolCall) -> ToolResult<T> {
    let Some(mut given) = call.input.as_object().cloned() else {
        return Err(format!("The arguments of {} were not a whole JSON object, so nothing was done. Send them again; if they were cut off, in smaller parts.", call.name).into());
    };
    given.retain(|_, value| !value.is_null());
    T::deserialize(Value::Object(given))
        .map_err(|fault| format!("The arguments of {} are wrong: {fault}.", call.name).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tool_is_described_with_the_arguments_that_it_requires() {
        for tool in Tool::ALL {
            let schema = spec(*tool).unwrap().schema;
            for name in schema["required"].as_array().unwrap() {
                assert!(
                    schema["properties"][name.as_str().unwrap()]["type"].is_string(),
                    "{tool:?}"
                );
            }
        }
    }
}
