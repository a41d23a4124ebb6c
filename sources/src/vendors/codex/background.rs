//! Commands and scripts that outlive their call. The model polls them with later calls, and the
//! last of those has the exit code.

use serde::{Deserialize, Serialize};

use super::output::{CallResult, Progress};
use crate::recent_map::RecentMap;

/// Past this, only the last poll's output is added. The rest stays with the polls.
const MAX_OUTPUT_BYTES: usize = 64 << 10;
const GAP: &str = "\n[… see the later calls …]\n";

/// The number or name by which the model polls.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Handle {
    Process(String),
    Script(String),
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct BackgroundCalls(RecentMap<BackgroundCall, 32>);

#[derive(Serialize, Deserialize)]
pub(super) struct BackgroundCall {
    pub id: String,
    /// The key of the result that said it was still running.
    pub key: String,
    pub output: String,
}

impl Handle {
    fn name(&self) -> String {
        match self {
            Self::Process(id) => format!("process {id}"),
            Self::Script(id) => format!("script {id}"),
        }
    }
}

impl BackgroundCalls {
    pub fn started(&mut self, handle: &Handle, call: BackgroundCall) {
        self.0.insert(handle.name(), call);
    }

    pub fn call_id(&self, handle: &Handle) -> Option<&str> {
        self.0.get(&handle.name()).map(|call| call.id.as_str())
    }

    /// Stops following a call whose end was reported in another way.
    pub fn remove(&mut self, key: &str) {
        let found = self.0.iter_mut().find(|(_, call)| call.key == key);
        if let Some(name) = found.map(|(name, _)| name.to_owned()) {
            self.0.remove(&name);
        }
    }

    /// Takes in the result of a poll. Returns the call, with its output, if that was its end.
    pub fn polled(&mut self, handle: &Handle, poll: &CallResult) -> Option<BackgroundCall> {
        let mut call = self.0.remove(&handle.name())?;
        match poll.progress {
            Progress::Ended => {
                call.output.push_str(&poll.text);
                return Some(call);
            }
            // The poll itself failed or was interrupted, which says nothing of the command.
            Progress::Unstated => {}
            Progress::Running(_) if poll.text.is_empty() || call.output.ends_with(GAP) => {}
            Progress::Running(_) => {
                let fits = call.output.len() + poll.text.len() <= MAX_OUTPUT_BYTES;
                call.output.push_str(if fits { &poll.text } else { GAP });
            }
        }
        self.0.insert(handle.name(), call);
        None
    }
}
