//! What an agent may do. Every field is a restriction, so combining two sets only removes rights.

use std::collections::BTreeSet;

use annals_domain::{
    Action,
    gate::{Call, Mode},
    policy::{Policy, Rule, Verdict},
};
use serde::{Deserialize, Serialize};

use super::{decision::Cause, tool::Tool};

/// An agent's restrictions. The default restricts nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rights {
    /// It neither changes files nor runs commands.
    pub read_only: bool,
    /// Files outside its workspace are out of bounds.
    pub workspace_only: bool,
    /// Paths that it may neither read nor write.
    pub forbidden: BTreeSet<String>,
    /// Commands that are denied.
    pub blocked: BTreeSet<String>,
    /// Commands that are asked about, whatever rule is stored.
    pub always_ask: BTreeSet<String>,
    /// Deny rules inherited from its parent's project, which also apply in any other project.
    pub denied: BTreeSet<String>,
    /// Tools and MCP servers that it does not have.
    pub excluded: BTreeSet<String>,
    /// A tool must be on each of these lists.
    pub only: BTreeSet<BTreeSet<String>>,
}

impl Rights {
    /// Adds all the restrictions of `other`.
    #[must_use]
    pub fn within(mut self, other: &Self) -> Self {
        let Self {
            read_only,
            workspace_only,
            forbidden,
            blocked,
            always_ask,
            denied,
            excluded,
            only,
        } = other.clone();
        self.read_only |= read_only;
        self.workspace_only |= workspace_only;
        self.forbidden.extend(forbidden);
        self.blocked.extend(blocked);
        self.always_ask.extend(always_ask);
        self.denied.extend(denied);
        self.excluded.extend(excluded);
        self.only.extend(only);
        self
    }

    /// Whether its tool lists allow `tool`.
    pub fn permit(&self, tool: Tool) -> bool {
        self.lists_permit(|name| tool.is_named(name), tool.is_coordination())
    }

    /// Whether its tool lists allow an MCP tool or a vendor's tool.
    pub fn permit_other(&self, tool: &str) -> bool {
        let means = |name: &str| {
            let rest = tool.strip_prefix(name.trim_end_matches("__*"));
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with("__"))
        };
        self.lists_permit(means, false)
    }

    fn lists_permit(&self, means: impl Fn(&str) -> bool, is_implied: bool) -> bool {
        let has = |list: &BTreeSet<String>| list.iter().any(|name| means(name));
        !has(&self.excluded) && (is_implied || self.only.iter().all(has))
    }

    /// Its lists of commands, as rules.
    pub(crate) fn command_rules(&self) -> impl Iterator<Item = Rule> {
        let blocked = self.blocked.iter().map(|it| Rule::new(Verdict::Deny, it));
        blocked.chain(self.always_ask.iter().map(|it| Rule::new(Verdict::Ask, it))).flatten()
    }

    /// Whether these rights deny `call` or ask about it, and why. A vendor's tool is treated like
    /// the built-in tool that does the same.
    pub(crate) fn judge(&self, call: &Call) -> Option<(Verdict, Cause)> {
        if self.read_only && matches!(call.action, Action::Edit | Action::RunCommand) {
            return Some((Verdict::Deny, Cause::ReadOnlyAgent));
        }
        let alike = || {
            let mut all = Tool::ALL.iter().copied();
            match call.action {
                Action::Other => all.find(|tool| tool.is_named(&call.tool)),
                action => all.find(|tool| tool.action() == action),
            }
        };
        let is_permitted = match Tool::named(&call.tool).or_else(alike) {
            Some(Tool::TaskComplete | Tool::EscalateQuestion) => true,
            Some(tool) => self.permit(tool),
            None => !call.is_opaque || self.permit_other(&call.tool),
        };
        if !is_permitted {
            return Some((Verdict::Deny, Cause::MissingTool(call.tool.clone())));
        }
        let lists = [(Verdict::Deny, &self.blocked), (Verdict::Ask, &self.always_ask)];
        let mut lists =
            lists.into_iter().filter(|(_, it)| call.action == Action::RunCommand && !it.is_empty());
        lists.find_map(|(verdict, _)| {
            let rules = self.command_rules().filter(|rule| rule.verdict() == verdict);
            let matched = Policy::only(rules).classify(&call.subject).rules;
            Some((verdict, Cause::AgentRule(verdict, matched.first()?.to_string())))
        })
    }
}

/// An agent's situation, which decides its tools together with its mode and rights.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AgentRole {
    /// Another agent started it.
    pub is_worker: bool,
    /// There is an agent that it may start.
    pub delegates: bool,
    /// It belongs to a team.
    pub is_in_team: bool,
    /// It has the capability `management`.
    pub manages: bool,
    /// There is a skill that it may load.
    pub has_skills: bool,
    /// It has a long-term memory.
    pub remembers: bool,
}

impl Tool {
    /// Whether an agent has this tool. A mode, a role and rights can each only remove tools.
    pub fn exists(self, mode: Mode, role: AgentRole, rights: &Rights) -> bool {
        let is_shell = matches!(self, Self::RunShell | Self::AwaitOutput);
        let changes_things = self.action() == Action::Edit || self == Self::RequestSecret;
        let suits_mode = match self {
            Self::CreatePlan => mode == Mode::Plan,
            Self::ManageTodo => mode != Mode::Plan,
            // A scheduled run has a mode of its own, which could change files.
            Self::Schedule => mode.changes_files() && !rights.read_only,
            _ if is_shell => matches!(mode, Mode::Build | Mode::Review) && !rights.read_only,
            _ => !changes_things || mode.changes_files() && !rights.read_only,
        };
        let supervises = role.manages && !role.is_worker;
        let suits_role = match self {
            Self::TaskComplete | Self::EscalateQuestion => return role.is_worker,
            Self::ManageTodo | Self::AskUser | Self::CreatePlan => !role.is_worker,
            Self::RequestSecret | Self::WriteEnvFile => !role.is_worker,
            Self::CreateOrg | Self::UpdateState | Self::Schedule => supervises,
            Self::Remember => role.remembers && !role.is_worker,
            Self::Delegate => role.delegates,
            Self::SendMessage => role.delegates || role.is_in_team,
            Self::LoadSkill => role.has_skills,
            // The record holds files that other agents read, which may be forbidden to this one.
            Self::SearchSessions => rights.forbidden.is_empty(),
            _ => true,
        };
        suits_mode && suits_role && rights.permit(self)
    }
}
