//! An agent's definition, with everything that it inherits filled in.

use std::collections::{BTreeMap, BTreeSet};

use annals_domain::{
    gate::Mode,
    pasted,
    policy::{Rule, Verdict},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::gate::{MCP_PREFIX, Rights, Tool};

/// The definition from which all others inherit.
pub const BASE: &str = "builtin:base";
/// The agent that runs when none is named.
pub const SDE: &str = "builtin:sde";
/// The sub-agent that only reads.
pub const EXPLORE: &str = "builtin:explore";
/// The sub-agent for any task.
pub const GENERAL: &str = "builtin:general";

/// An agent's definition. The fields are those of `agent-definitions.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Definition {
    /// Its id in commands and in the record.
    pub id: String,
    /// The name shown to the user.
    pub name: String,
    /// What it is for. Other agents choose whom to delegate to by this.
    pub description: String,
    /// Its system prompt.
    pub soul_content: String,
    /// Whether its prompt also replaces the standard instructions.
    pub sovereign_prompt: bool,
    /// What kind of worker it makes.
    #[serde(rename = "type")]
    pub kind: WorkerKind,
    /// Its model.
    pub selected_model_id: Option<String>,
    /// The stored account that it uses.
    pub selected_account_id: Option<String>,
    /// The model's context window, in tokens.
    pub context_window: Option<u64>,
    /// The longest response, in tokens.
    pub max_tokens: Option<u64>,
    /// The sampling temperature, or the provider's default.
    pub temperature: Option<f64>,
    /// How much the model thinks, or the provider's default.
    pub effort: Option<Effort>,
    /// How many calls may run at once.
    pub max_tool_use_concurrency: usize,
    /// How long a command may take unless the model says otherwise, in seconds.
    pub exec_timeout: u64,
    /// The mode in which it starts.
    pub execution_mode: Mode,
    /// Whether it loads rules, skills and agents from the workspace.
    pub load_workspace_resources: bool,
    /// Whether it reads AGENTS.md and similar files.
    pub load_workspace_rules: bool,
    /// Groups of tools. A group is on if it is present and not `false`.
    pub capabilities: BTreeMap<String, Value>,
    /// Individual tools to add or remove.
    pub tools: ToolLists,
    /// The agents it may delegate to, besides Explore and General.
    pub sub_agents: Vec<SubAgent>,
    /// Which skills it sees.
    pub skills_config: SkillsConfig,
    /// Whether others may delegate to it.
    pub delegation_config: DelegationConfig,
    /// How its sessions start, and how long they can grow.
    pub session_model: SessionModel,
    /// What it does when the provider fails.
    pub reliability: Reliability,
    /// What it remembers.
    pub learnings: Learnings,
    /// What it may do.
    pub agent_policy: AgentPolicy,
}

/// How much the model thinks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "the names are the providers', the lowest first")]
pub enum Effort {
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

impl Effort {
    /// Every level, the lowest first.
    pub const ALL: [Self; 5] = [Self::Low, Self::Medium, Self::High, Self::Xhigh, Self::Max];

    /// Its name on the command line and in requests.
    pub fn name(self) -> &'static str {
        ["low", "medium", "high", "xhigh", "max"][self as usize]
    }
}

/// A kind of worker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkerKind {
    /// It works where its parent does.
    #[default]
    Standard,
    /// It has a persistent folder of its own, in which it keeps plans and notes.
    DeepResearch,
}

/// Lists of tool names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ToolLists {
    /// If set, the agent has only these tools and those in `user_allowed_tools`.
    pub system_restrict_to_tools: Option<Vec<String>>,
    /// Tools that it has whatever its capabilities.
    pub user_allowed_tools: Vec<String>,
    /// Tools that it never has.
    pub excluded_tools: Vec<String>,
    /// MCP servers whose tools it never has.
    pub disabled_mcp_servers: Vec<String>,
    /// MCP tools that it never has, each as `SERVER__TOOL`.
    pub disabled_mcp_tools: Vec<String>,
}

/// An agent that may be delegated to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SubAgent {
    /// Its id, or `*` for every agent and project.
    pub agent_id: String,
    /// Where it works.
    #[serde(default)]
    pub isolation: Isolation,
}

/// Where a sub-agent works.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Isolation {
    /// In the same folder as its parent.
    #[default]
    None,
    /// In a git worktree, on a branch of its own.
    Worktree,
}

/// Which skills an agent sees.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SkillsConfig {
    /// `false` turns all skills off.
    pub enabled: Option<bool>,
    /// If not empty, it sees only these skills.
    pub include: Vec<String>,
    /// Skills that it never sees.
    pub exclude: Vec<String>,
    /// Extra folders to search for skills.
    pub source_dirs: Vec<String>,
}

/// Whether an agent can be delegated to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct DelegationConfig {
    /// `false` keeps it from being a sub-agent.
    pub delegatable: Option<bool>,
}

/// How an agent's sessions start, and how long they can grow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SessionModel {
    /// Whether each prompt starts a new session.
    pub mode: SessionMode,
    /// The most requests to the model in one run.
    pub max_iterations: u32,
    /// When its context is summarised.
    pub compaction: Compaction,
}

/// Whether each prompt starts a new session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SessionMode {
    /// Each prompt starts a new session.
    #[default]
    PerSession,
    /// A prompt goes to the agent's latest session in that project.
    Singleton,
}

/// When and how a context is summarised. Sizes are in tokens.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Compaction {
    /// Whether the context is ever summarised.
    pub enabled: bool,
    /// The share of the usable window that triggers a summary.
    pub trigger_ratio: f64,
    /// The share of the context that stays word for word.
    pub keep_ratio: f64,
    /// The model for summaries and other helper requests, if not the agent's own.
    pub model: Option<String>,
    /// The longest summary.
    pub summary_max_tokens: u64,
    /// A conversation with fewer messages is not summarised.
    pub min_messages: usize,
    /// A smaller context is not summarised, unless it fills half the window.
    pub floor_tokens: u64,
    /// Room reserved for the summary.
    pub reserved_summary_tokens: u64,
    /// Further room that is kept free.
    pub buffer_tokens: u64,
}

impl Compaction {
    /// The size above which a context is summarised. The reserves take at most half of a small
    /// window.
    pub fn threshold(&self, window: u64) -> u64 {
        let reserved = self.reserved_summary_tokens.saturating_add(self.buffer_tokens);
        let usable = window.saturating_sub(reserved).max(window / 2);
        ((usable as f64 * self.trigger_ratio) as u64).max(self.floor_tokens.min(window / 2))
    }
}

/// What is done when the provider fails.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reliability {
    /// How many times a request is retried, from 1 to 10.
    pub max_retries: u32,
    /// The pause before the first retry. It doubles each time.
    pub base_backoff_ms: u64,
    /// The models to try when the retries run out, in order.
    pub fallback_models: Vec<String>,
}

/// What an agent remembers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Learnings {
    /// `false` turns memory off.
    pub enabled: Option<bool>,
    /// Whether memories are extracted from its runs.
    pub extract_memories_enabled: bool,
    /// Whether memories are merged from time to time.
    pub auto_dream_enabled: bool,
}

/// What an agent may do. It can only add to the user's own restrictions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentPolicy {
    /// Whether it changes anything.
    pub autonomy: Autonomy,
    /// Whether files outside its workspace are out of bounds.
    pub workspace_only: bool,
    /// Commands that are denied.
    pub blocked_commands: Vec<String>,
    /// What it may neither read nor write.
    pub forbidden_paths: Vec<String>,
    /// Commands by risk.
    pub risk_rules: RiskRules,
}

/// Whether an agent changes anything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Autonomy {
    /// It reads and writes.
    #[default]
    Full,
    /// It neither changes files nor runs commands.
    #[serde(alias = "read_only", alias = "readOnly")]
    Readonly,
}

/// Commands by risk.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct RiskRules {
    /// Commands that are always asked about, whatever rule is stored.
    pub medium: Vec<String>,
    /// Commands that are denied.
    pub high: Vec<String>,
}

impl Default for SessionModel {
    fn default() -> Self {
        Self { mode: SessionMode::default(), max_iterations: 500, compaction: Default::default() }
    }
}

impl Default for Compaction {
    fn default() -> Self {
        Self {
            enabled: true,
            trigger_ratio: 0.8,
            keep_ratio: 0.4,
            model: None,
            summary_max_tokens: 4096,
            min_messages: 8,
            floor_tokens: 16_000,
            reserved_summary_tokens: 20_000,
            buffer_tokens: 13_000,
        }
    }
}

impl Default for Reliability {
    fn default() -> Self {
        Self { max_retries: 10, base_backoff_ms: 500, fallback_models: Vec::new() }
    }
}

impl Definition {
    /// Whether it has the group of tools called `capability`.
    pub fn can(&self, capability: &str) -> bool {
        self.capabilities.get(capability).is_some_and(|it| *it != false && it["enabled"] != false)
    }

    /// The dotted path of the first invalid field, and advice on correcting it.
    pub fn fault(&self) -> Option<(&'static str, String)> {
        let (Compaction { trigger_ratio, keep_ratio, .. }, policy) =
            (&self.session_model.compaction, &self.agent_policy);
        let ranges = [
            ("reliability.maxRetries", f64::from(self.reliability.max_retries), 1.0..=10.0),
            ("sessionModel.maxIterations", f64::from(self.session_model.max_iterations), 1.0..=1e5),
            ("sessionModel.compaction.triggerRatio", *trigger_ratio, 0.1..=1.0),
            ("sessionModel.compaction.keepRatio", *keep_ratio, 0.0..=0.9),
            ("temperature", self.temperature.unwrap_or_default(), 0.0..=2.0),
            ("maxToolUseConcurrency", self.max_tool_use_concurrency as f64, 0.0..=100.0),
        ];
        let outside = ranges.into_iter().find(|(_, value, range)| !range.contains(value));
        let outside = outside.map(|(path, _, range)| {
            (path, format!("write a number from {} to {}", range.start(), range.end()))
        });
        let lists = [
            ("agentPolicy.blockedCommands", &policy.blocked_commands),
            ("agentPolicy.riskRules.high", &policy.risk_rules.high),
            ("agentPolicy.riskRules.medium", &policy.risk_rules.medium),
        ];
        // Such a path would forbid nothing, and nobody would notice.
        let pattern =
            policy.forbidden_paths.iter().find(|it| it.contains('*') || it.starts_with('$'));
        let pattern = pattern.map(|path| {
            let problem =
                format!("{path:?}: write a file or folder, without patterns or variables");
            ("agentPolicy.forbiddenPaths", problem)
        });
        outside.or(pattern).or_else(|| {
            lists.into_iter().find_map(|(path, commands)| {
                let fault = |text: &String| Rule::new(Verdict::Deny, text).err();
                commands.iter().find_map(|it| Some((path, format!("{it:?}: {}", fault(it)?))))
            })
        })
    }
}

impl From<&Definition> for Rights {
    fn from(definition: &Definition) -> Self {
        let (tools, policy) = (&definition.tools, &definition.agent_policy);
        let mcp = tools.disabled_mcp_servers.iter().chain(&tools.disabled_mcp_tools);
        let mcp = mcp.map(|name| format!("{MCP_PREFIX}{}", name.trim_start_matches(MCP_PREFIX)));
        let coding = [Tool::EditFile, Tool::DeleteFile, Tool::WriteEnvFile, Tool::ManageTodo];
        let lacking = coding.into_iter().filter(|tool| {
            !definition.can("coding")
                && !tools.user_allowed_tools.iter().any(|it| tool.is_named(it))
        });
        let lacking = lacking.map(|tool| tool.name().into());
        let only = tools.system_restrict_to_tools.iter();
        Self {
            read_only: policy.autonomy == Autonomy::Readonly,
            workspace_only: policy.workspace_only,
            forbidden: policy.forbidden_paths.iter().flat_map(|it| pasted::readings(it)).collect(),
            blocked: policy
                .blocked_commands
                .iter()
                .chain(&policy.risk_rules.high)
                .cloned()
                .collect(),
            always_ask: policy.risk_rules.medium.iter().cloned().collect(),
            denied: BTreeSet::new(),
            excluded: tools.excluded_tools.iter().cloned().chain(mcp).chain(lacking).collect(),
            only: only
                .map(|it| it.iter().chain(&tools.user_allowed_tools).cloned().collect())
                .collect(),
        }
    }
}
