//! A tool call from its arguments to the point where it may run.

use std::path::PathBuf;

use annals_domain::{Action, gate::Call};
use futures_util::{FutureExt, future::BoxFuture};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::output::{ToolOutput, ToolResult};
use crate::{conversation::ToolCall, gate::Tool, util::off_thread};

/// A call whose arguments are sound, and of which nothing has been done.
pub(crate) struct PreparedCall {
    pub request: PermissionRequest,
    pub work: BoxFuture<'static, ToolOutput>,
}

/// What a call is judged by.
pub(crate) struct PermissionRequest {
    pub call: Call,
    /// Why the gate would ask, in better words than its own.
    pub warning: Option<String>,
    /// Whether it is asked about, whatever the gate allows.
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

    /// For work on the file at `path`, which blocks.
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
        return Err(format!("The arguments of {} were not a whole JSON object, so nothing was done. Send them again; if they were cut off, in smaller parts.", call.name).into());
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
