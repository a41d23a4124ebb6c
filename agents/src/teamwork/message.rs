//! The messages that the agents of a group send each other.

use annals_domain::{Content, RecordKey};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{
    journal::{Placement, RunOptions},
    payload::{Payload, UnreadablePayload},
};

/// Everything needed to start a worker.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct WorkerSpec {
    #[serde(rename = "choices")]
    pub options: RunOptions,
    #[serde(rename = "seat")]
    pub placement: Placement,
    pub is_cli: bool,
    /// The call that asked for it.
    pub call: Option<String>,
}

/// A message from one agent of a group to another.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgentMessage {
    pub(crate) id: RecordKey,
    /// The sender's name.
    pub from: String,
    /// The recipient's name.
    pub to: String,
    /// Stored as the event's text.
    #[serde(skip)]
    pub text: String,
    /// Set on the first message to a name, which starts that worker.
    #[serde(rename = "hire")]
    pub(crate) spec: Option<WorkerSpec>,
    /// Whether the recipient is to forget its earlier work.
    pub(crate) resets: bool,
    /// Whether it reports how a worker's run ended.
    pub is_report: bool,
    /// Messages that could not be delivered, and that this one answers.
    pub(crate) settles: Vec<RecordKey>,
}

impl Payload for AgentMessage {
    const NAME: &'static str = "message between agents";
}

impl AgentMessage {
    pub(super) fn new(from: &str, to: &str, text: String) -> Self {
        let (id, from, to) = (RecordKey(Uuid::nil()), from.into(), to.into());
        Self {
            id,
            from,
            to,
            text,
            spec: None,
            resets: false,
            is_report: false,
            settles: Vec::new(),
        }
    }

    /// The message in the content of a `MessageQueued` event, unless it was erased.
    pub fn read(content: &Content) -> Result<Option<Self>, UnreadablePayload> {
        Ok(Self::decode(content)?.map(|message| Self { text: content.text.clone(), ..message }))
    }

    /// Whether it gives a new worker its first task.
    pub fn starts_worker(&self) -> bool {
        self.spec.is_some()
    }

    pub(super) fn content(&self) -> Content {
        self.attach_to(Content { text: self.text.clone(), ..Content::subject(&self.from) })
    }
}
