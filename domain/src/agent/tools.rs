//! The built-in agent's tools, and when each exists.

use super::Rights;
use crate::{Action, gate::Mode};

/// Starts the name of an MCP server's tool, which goes on `SERVER__TOOL`.
pub const MCP_PREFIX: &str = "mcp__";

macro_rules! tools {
    ($($tool:ident $name:literal $($alias:literal)*),+ $(,)?) => {
        /// A tool of Annals' own.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Tool {
            $(#[doc = concat!("`", $name, "`")] $tool),+
        }

        impl Tool {
            /// All of them, in the order in which a model is shown them.
            pub const ALL: &[Self] = &[$(Self::$tool),+];

            /// Its name, and then the names by which other programs' files mean it.
            fn names(self) -> &'static [&'static str] {
                match self {
                    $(Self::$tool => &[$name $(, $alias)*]),+
                }
            }
        }
    };
}

tools! {
    ReadFile "read_file" "read" "read_many_files",
    ListDir "list_dir" "ls" "list_directory" "glob",
    Glob "glob" "code_search",
    Grep "grep" "code_search" "search_file_content" "grep_search",
    EditFile "edit_file" "write_file" "edit" "multiedit" "replace" "apply_patch",
    WriteFile "write_file" "edit_file" "write" "apply_patch",
    DeleteFile "delete_file",
    RunShell "run_shell" "bash" "shell" "run_shell_command",
    AwaitOutput "await_output" "run_shell" "bash" "shell" "run_shell_command",
    WebFetch "web_fetch" "webfetch",
    SearchSessions "search_sessions",
    ManageTodo "manage_todo" "todowrite" "write_todos",
    AskUser "ask_user" "ask_user_questions" "askuserquestion",
    CreatePlan "create_plan",
    RequestSecret "request_secret" "manage_secrets",
    WriteEnvFile "write_env_file",
    LoadSkill "load_skill" "skill",
    Delegate "agent" "task",
    SendMessage "send_message" "org_send_message" "send_to_inbox",
    TaskComplete "task_complete",
    EscalateQuestion "escalate_question",
    CreateOrg "create_org",
    Remember "remember",
    UpdateState "update_state",
    Schedule "schedule",
}

/// Where an agent stands, which decides its tools as much as its rights do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Role {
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
    /// What a model calls it.
    pub fn name(self) -> &'static str {
        self.names()[0]
    }

    /// The one that a model calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|tool| tool.name() == name)
    }

    /// Whether `name`, in a list of tools, means this one.
    pub fn answers_to(self, name: &str) -> bool {
        self.names().iter().any(|known| known.eq_ignore_ascii_case(name.trim()))
    }

    /// What it does.
    pub fn action(self) -> Action {
        match self {
            Self::ReadFile => Action::Read,
            Self::ListDir | Self::Glob | Self::Grep => Action::Search,
            Self::EditFile | Self::WriteFile | Self::DeleteFile | Self::WriteEnvFile => {
                Action::Edit
            }
            Self::RunShell => Action::RunCommand,
            Self::Delegate => Action::Delegate,
            _ => Action::Other,
        }
    }

    /// Whether running it a second time could do what the first did again.
    pub fn has_side_effects(self) -> bool {
        self.action() == Action::Edit || matches!(self, Self::RunShell | Self::WebFetch)
    }

    /// Whether the calls before it must have ended, and those after it must wait.
    pub fn runs_alone(self) -> bool {
        matches!(self.action(), Action::Edit | Action::RunCommand)
            || matches!(self, Self::AskUser | Self::CreatePlan | Self::RequestSecret)
            || matches!(self, Self::CreateOrg | Self::TaskComplete | Self::EscalateQuestion)
    }

    /// Whether it does no work of its own, so that a list of the only tools need not name it.
    pub(super) fn coordinates(self) -> bool {
        matches!(self, Self::AskUser | Self::CreatePlan | Self::LoadSkill)
            || matches!(self, Self::Delegate | Self::SendMessage)
    }

    /// Whether an agent has it. A mode, a role and rights each only take tools away.
    pub fn exists(self, mode: Mode, role: Role, rights: &Rights) -> bool {
        let is_shell = matches!(self, Self::RunShell | Self::AwaitOutput);
        let changes_things = self.action() == Action::Edit || self == Self::RequestSecret;
        let suits_mode = match self {
            Self::CreatePlan => mode == Mode::Plan,
            Self::ManageTodo => mode != Mode::Plan,
            // What it schedules would run in a mode of its own.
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
            // The record holds what other agents have read.
            Self::SearchSessions => rights.forbidden.is_empty(),
            _ => true,
        };
        suits_mode && suits_role && rights.permit(self)
    }
}
