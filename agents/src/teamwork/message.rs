//! What the agents of a family send each other, and where each of them stands.

use annals_domain::{Content, RecordKey};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::journal::{Placement, RunOptions};

/// All that it takes to start a worker.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct WorkerSpec {
    pub choices: RunOptions,
    pub seat: Placement,
    pub is_cli: bool,
    /// The call that asked for it.
    pub call: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct AgentMessage {
    pub id: RecordKey,
    pub from: String,
    pub to: String,
    #[serde(skip)]
    pub text: String,
    /// Set on the first letter to a name.
    pub hire: Option<WorkerSpec>,
    /// Whether its addressee is to forget all before it.
    pub resets: bool,
    /// Whether it says how a run ended.
    pub is_report: bool,
    /// Letters that no run could take, of which this says why.
    pub settles: Vec<RecordKey>,
}

impl AgentMessage {
    pub(super) fn new(from: &str, to: &str, text: String) -> Self {
        let (id, from, to) = (RecordKey(Uuid::nil()), from.into(), to.into());
        Self {
            id,
            from,
            to,
            text,
            hire: None,
            resets: false,
            is_report: false,
            settles: Vec::new(),
        }
    }

    pub(super) fn read(content: Content) -> Option<Self> {
        Some(Self { text: content.text, ..Self::deserialize(&content.input).ok()? })
    }

    pub(super) fn content(&self) -> Content {
        let input = serde_json::to_value(self).unwrap_or_default();
        Content { text: self.text.clone(), input, ..Content::subject(&self.from) }
    }
}
