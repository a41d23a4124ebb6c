//! What the gate decides about a call, and why.

use std::fmt;

use annals_domain::{gate::Mode, policy::Verdict};

use super::rules::PermissionRule;

/// The gate's decision on one call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    /// With [`Verdict::Ask`], the user decides.
    pub verdict: Verdict,
    /// Empty if nothing stood in the call's way.
    pub causes: Vec<Cause>,
    /// The narrowest rule that would allow the call from now on, if any rule can.
    pub rule: Option<PermissionRule>,
}

/// Why a call is denied or asked about, or allowed in spite of that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cause {
    /// It changes a file in a mode that changes none.
    ReadOnlyMode(Mode),
    /// It changes a file or runs a command, and the agent is read-only.
    ReadOnlyAgent,
    /// The agent does not have this tool.
    MissingTool(String),
    /// It matches this command on one of the agent's own lists.
    AgentRule(Verdict, String),
    /// The command policy objects, in these words.
    Policy(String),
    /// A rule of the project denies it.
    ProjectDenies(PermissionRule),
    /// A rule of the project allows it.
    ProjectAllows(PermissionRule),
    /// It uses this forbidden path.
    ForbiddenPath(String),
    /// It uses this path outside the workspace.
    OutsideWorkspace(String),
    /// It changes the file that holds the agent's own rules.
    ChangesOwnRules,
    /// It uses a sensitive file.
    SensitiveFile {
        /// The file, from the top of the workspace if it is in there.
        path: String,
        /// What kind of file that is.
        kind: String,
    },
    /// It names more files than the gate can check.
    TooManyFiles,
    /// The arguments of this tool do not show what it does.
    OpaqueTool(String),
    /// It can run code, and commands have no sandbox.
    NoSandbox,
    /// The tool itself asks for permission, in these words.
    ToolWarning(String),
    /// An identical call was interrupted, and may have taken effect.
    Repeated,
    /// The policy or the rules could not be read, for this reason.
    UnreadableRules(String),
}

impl Decision {
    /// A decision that offers no rule.
    pub fn new(verdict: Verdict, causes: Vec<Cause>) -> Self {
        Self { verdict, causes, rule: None }
    }

    /// Its causes in words, with `separator` between them.
    pub fn explain(&self, separator: &str) -> String {
        Vec::from_iter(self.causes.iter().map(Cause::to_string)).join(separator)
    }

    /// Makes the call a question that no stored rule can answer, unless it is denied.
    pub fn always_ask(&mut self, cause: Cause) {
        match self.verdict {
            Verdict::Deny => {}
            Verdict::Allow => *self = Self::new(Verdict::Ask, vec![cause]),
            Verdict::Ask => {
                self.rule = None;
                self.causes.push(cause);
            }
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ReadOnlyMode(mode) => write!(f, "{mode} mode changes no files"),
            Self::ReadOnlyAgent => f.write_str("this agent is read-only"),
            Self::MissingTool(tool) => write!(f, "this agent does not have {tool}"),
            Self::AgentRule(list, rule) => write!(f, "{rule} is on this agent's {list} list"),
            Self::ProjectDenies(rule) => write!(f, "the project denies {rule}"),
            Self::ProjectAllows(rule) => write!(f, "the project allows {rule}"),
            Self::ForbiddenPath(path) => write!(f, "{path} is a forbidden path"),
            Self::OutsideWorkspace(path) => write!(f, "{path} is outside the workspace"),
            Self::ChangesOwnRules => f.write_str("an agent may not change its own rules"),
            Self::SensitiveFile { path, kind } => write!(f, "{path} is sensitive: {kind}"),
            Self::TooManyFiles => f.write_str("it names more files than can be checked"),
            Self::OpaqueTool(tool) => write!(f, "the arguments of {tool} do not show what it does"),
            Self::NoSandbox => f.write_str("it can run code, and there is no sandbox"),
            Self::Repeated => {
                f.write_str("the same call was interrupted earlier, and may have been done already")
            }
            Self::Policy(text) | Self::ToolWarning(text) | Self::UnreadableRules(text) => {
                f.write_str(text)
            }
        }
    }
}
