//! The settings and API keys of agents that Annals runs.

mod engine;
mod keys;
pub mod stored;

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

pub use engine::{EngineSettings, ProjectWorker, cents};
pub use keys::{Account, Keys};

/// The settings whose keys start with `agents.`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AgentSettings {
    /// `agents.default`: the agent that runs when none is named.
    pub default: Option<String>,
    /// `agents.custom`: more agents, by name.
    pub custom: BTreeMap<String, CustomAgent>,
    /// `agents.folders`, as written: more folders of agents' definitions.
    pub folders: Vec<PathBuf>,
    /// `agents.answerSeconds`: how long a question waits for the user.
    pub answer_within: Duration,
    /// `agents.silenceSeconds`: how long an agent may print nothing.
    pub max_silence: Duration,
    /// `agents.workspaceOnly`: whether files outside the workspace are out of bounds.
    pub workspace_only: bool,
    /// `~/.ssh`, `~/.aws` and `agents.forbiddenPaths`, as written. The Annals home is forbidden
    /// too.
    pub forbidden_paths: Vec<PathBuf>,
    /// The settings of the built-in agent.
    pub engine: EngineSettings,
}

/// An agent that the user added.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CustomAgent {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The name of its output format.
    pub output: String,
    /// The extra arguments that resume the session `{session}`, unless it speaks ACP.
    pub resume: Vec<String>,
}

impl Default for AgentSettings {
    fn default() -> Self {
        Self {
            default: None,
            custom: BTreeMap::new(),
            folders: Vec::new(),
            answer_within: Duration::from_secs(5 * 60),
            max_silence: Duration::from_secs(30 * 60),
            workspace_only: false,
            forbidden_paths: vec!["~/.ssh".into(), "~/.aws".into()],
            engine: EngineSettings::default(),
        }
    }
}

/// Whether `name` is a valid name for an agent or an account.
pub fn is_name(name: &str) -> bool {
    let is_plain = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'.');
    (1..=64).contains(&name.len()) && name.bytes().all(is_plain)
}
