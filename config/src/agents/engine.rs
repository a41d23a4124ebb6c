//! The settings of the built-in agent, and of agents that work together.

use std::{collections::BTreeMap, path::PathBuf};

use annals_domain::agent::{Presence, PresenceLimits};

/// The settings of the built-in agent and its workers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EngineSettings {
    /// `agents.model`: the model of an agent that names none.
    pub model: Option<String>,
    /// `agents.contextWindow`: the model's context in tokens, unless the definition gives it.
    pub context_window: Option<u64>,
    /// `agents.sandbox`: whether commands run in a sandbox, where the system has one.
    pub sandbox: bool,
    /// `agents.sandboxWritable`: more folders that sandboxed commands may write to.
    pub sandbox_writable: Vec<PathBuf>,
    /// `agents.sandboxHosts`: more hosts that sandboxed commands may reach.
    pub sandbox_hosts: Vec<String>,
    /// `agents.sandboxVariables`: credential variables that sandboxed commands still get.
    pub sandbox_variables: Vec<String>,
    /// `agents.maxCost`: what a run and its workers may spend.
    pub max_cost_cents: Option<u64>,
    /// `agents.maxDepth`: how long a chain of delegation may be.
    pub max_depth: u32,
    /// `agents.maxWorkers`: how many workers a run may start.
    pub max_workers: usize,
    /// `agents.maxMessages`: how many messages its agents may exchange.
    pub max_messages: usize,
    /// `agents.keepAwake`: whether the machine is kept from sleeping during a run.
    pub keep_awake: bool,
    /// `agents.projects`: the project workers, by name.
    pub projects: BTreeMap<String, ProjectWorker>,
    /// `agent.sde.…ByPresence`, in the order of [`Presence::ALL`].
    pub(crate) patience: [PresenceLimits; 3],
}

/// A CLI agent that a supervisor can put to work in one project.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ProjectWorker {
    /// The project, as written.
    pub folder: PathBuf,
    /// The agent.
    pub agent: String,
    /// A description of the project, which the supervisor uses to route work to it.
    pub description: String,
}

impl Default for EngineSettings {
    fn default() -> Self {
        Self {
            model: None,
            context_window: None,
            sandbox: true,
            sandbox_writable: Vec::new(),
            sandbox_hosts: Vec::new(),
            sandbox_variables: Vec::new(),
            max_cost_cents: None,
            max_depth: 3,
            max_workers: 32,
            max_messages: 200,
            keep_awake: false,
            projects: BTreeMap::new(),
            patience: Presence::ALL.map(Presence::patience),
        }
    }
}

/// Converts an amount such as `2.50` or `$3` to cents.
pub fn cents(dollars: &str) -> Result<u64, &'static str> {
    let amount = dollars.trim().trim_start_matches('$').parse::<f64>().ok();
    let amount = amount.filter(|amount| (0.01..=1e6).contains(amount));
    amount.map(|it| (it * 100.0).round() as u64).ok_or("write an amount in dollars, 0.01 or more")
}

impl EngineSettings {
    /// The limits that apply under `presence`.
    pub fn patience(&self, presence: Presence) -> PresenceLimits {
        self.patience[presence as usize]
    }
}
