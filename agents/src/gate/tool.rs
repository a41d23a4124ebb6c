//! The built-in agent's tools, and the names that vendors use for them.

use annals_config::spelling;
use annals_domain::Action;

/// The prefix of an MCP tool's name, which is followed by `SERVER__TOOL`.
pub const MCP_PREFIX: &str = "mcp__";

macro_rules! tools {
    ($($tool:ident $name:literal $($alias:literal)*),+ $(,)?) => {
        /// A tool of the built-in agent.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Tool {
            $(#[doc = concat!("`", $name, "`")] $tool),+
        }

        impl Tool {
            /// Every tool, in the order in which a model is shown them.
            pub const ALL: &[Self] = &[$(Self::$tool),+];

            /// Its name, followed by the names that other programs use for it.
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

impl Tool {
    /// What a model calls it.
    pub fn name(self) -> &'static str {
        self.names()[0]
    }

    /// The tool that a model calls `name`.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|tool| tool.name() == name)
    }

    /// Whether `name`, in a list of tools, means this one.
    pub fn is_named(self, name: &str) -> bool {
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

    /// Whether running it again could repeat an effect.
    pub fn has_side_effects(self) -> bool {
        self.action() == Action::Edit || matches!(self, Self::RunShell | Self::WebFetch)
    }

    /// Whether the calls before it must have ended, and those after it must wait.
    pub fn runs_alone(self) -> bool {
        matches!(self.action(), Action::Edit | Action::RunCommand)
            || matches!(self, Self::AskUser | Self::CreatePlan | Self::RequestSecret)
            || matches!(self, Self::CreateOrg | Self::TaskComplete | Self::EscalateQuestion)
    }

    /// Whether it only coordinates work, so that an allow list of tools need not name it.
    pub(super) fn is_coordination(self) -> bool {
        matches!(self, Self::AskUser | Self::CreatePlan | Self::LoadSkill)
            || matches!(self, Self::Delegate | Self::SendMessage)
    }
}

/// The tool of which `name` is a likely misspelling. Short names are too alike to guess from.
pub(crate) fn tool_meant_by(name: &str) -> Option<Tool> {
    let is_known = Tool::ALL.iter().any(|tool| tool.is_named(name));
    let mut tools = Tool::ALL.iter().copied().filter(|tool| tool.name().contains('_') && !is_known);
    tools.find(|tool| spelling::is_near(name, tool.name()))
}
