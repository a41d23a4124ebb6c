//! What the agents of a family send each other, and where each of them stands.

use std::path::PathBuf;

use annals_domain::{
    Content, RecordKey, SessionId,
    agent::{Rights, Roster},
};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::{Choices, plan::slug};

/// Where a session stands among others. It keeps this from run to run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Seat {
    /// The root that it works under, unless it is one.
    pub root: Option<SessionId>,
    pub parent: Option<SessionId>,
    pub name: String,
    pub depth: u32,
    /// Whether it holds a post in the root's team.
    pub is_post: bool,
    /// All that those above it may not do.
    pub ceiling: Rights,
    /// The root's project, among whose agents it was chosen.
    pub defined_in: Option<PathBuf>,
    /// The team that it coordinates.
    pub roster: Option<Roster>,
    /// The org that it was started in.
    pub org: Option<(Uuid, String)>,
    /// When the root's session began. A file that changed since then may be an agent's work.
    pub began: Option<annals_domain::Timestamp>,
}

/// All that it takes to start a worker.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Hire {
    pub choices: Choices,
    pub seat: Seat,
    pub is_cli: bool,
    /// The call that asked for it.
    pub call: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Letter {
    pub id: RecordKey,
    pub from: String,
    pub to: String,
    #[serde(skip)]
    pub text: String,
    /// Set on the first letter to a name.
    pub hire: Option<Hire>,
    /// Whether its addressee is to forget all before it.
    pub resets: bool,
    /// Whether it says how a run ended.
    pub is_report: bool,
    /// Letters that no run could take, of which this says why.
    pub settles: Vec<RecordKey>,
}

impl Seat {
    /// The same after a crash, so that no second worktree is made.
    pub fn worktree_name(&self) -> Option<String> {
        self.root.map(|root| format!("{}-{:.8}", slug(&self.name), root.to_string()))
    }
}

impl Letter {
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
