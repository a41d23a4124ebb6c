//! A tool call from its arguments to the point where it may run.

use std::path::PathBuf;

use annals_domain::{Action, gate::Call};
use futures_util::{FutureExt, future::BoxFuture};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::output::{ToolOutput, ToolResult};
use crate::{conversation::ToolCall, gate::Tool, util::off_thread};

/// A call whose arguments are valid, and that has not started yet.
pub(crate) struct PreparedCall {
    pub request: PermissionRequest,
    pub work: BoxFuture<'static, ToolOutput>,
}

/// What the gate needs to decide on a call.
pub(crate) struct PermissionRequest {
    pub call: Call,
    /// The tool's own reason for asking, which is clearer than the gate's.
    pub warning: Option<String>,
    /// Whether the user is asked even if the gate would allow it.
    pub always_asks: bool,
}

impl PermissionRequest {
    pub fn new(tool: Tool, subject: &str) -> Self {
        let (action, subject) = (tool.action(), subject.to_owned());
        let has_path = matches!(action, Action::Read | Action::Edit | Action::Search);
        let paths = Vec::from_iter(has_path.then(|| subject.clone()));
        let tool = tool.name().into();
        let call = Call { tool, action, subject, paths, folder: None, is_opaque: false };
        Self { call, warning: None, always_asks: false }
    }

    pub fn always_ask(&mut self, why: impl Into<String>) {
        (self.always_asks, self.warning) = (true, Some(why.into()));
    }
}

impl PreparedCall {
    pub fn new(
        tool: Tool,
        subject: &str,
        work: impl Future<Output = ToolResult> + Send + 'static,
    ) -> Self {
        Self {
            request: PermissionRequest::new(tool, subject),
            work: work.map(|done| done.unwrap_or_else(|failure| *failure)).boxed(),
        }
    }

    /// A call whose work on the file at `path` blocks, and so runs on another thread.
    pub(super) fn blocking(
        tool: Tool,
        path: PathBuf,
        work: impl FnOnce(PathBuf) -> ToolResult + Send + 'static,
    ) -> Self {
        let subject = path.to_string_lossy().into_owned();
        Self::new(tool, &subject, async { off_thread(|| work(path)).await? })
    }
}

pub(crate) fn arguments<T: DeserializeOwned>(call: &ToolCall) -> ToolResult<T> {
    let Some(mut given) = call.input.as_object().cloned() else {
        return Err(format!("The arguments of {} were not a whole JSON object, so nothing was done. Send them again, in smaller parts if they were cut off.", call.name).into());
    };
    given.retain(|_, value| !value.is_null());
    T::deserialize(Value::Object(given))
        .map_err(|fault| format!("The arguments of {} are wrong: {fault}.", call.name).into())
}

/// An argument that must be text and not blank. It is trimmed.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct RequiredText(pub String);

impl TryFrom<String> for RequiredText {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.trim() {
            "" => Err("a required text is empty"),
            text => Ok(Self(text.into())),
        }
    }
}
