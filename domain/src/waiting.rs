//! What a session can wait for from its person.

use serde::Serialize;

use crate::{Event, Fact};

/// What a session waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum WaitingFor {
    /// Permission for a tool call.
    Permission,
    /// An answer in words.
    Question,
    /// Approval of a plan.
    Plan,
}

impl WaitingFor {
    /// The name under which it is stored.
    pub fn name(self) -> &'static str {
        match self {
            Self::Permission => "permission",
            Self::Question => "question",
            Self::Plan => "plan",
        }
    }

    /// The one that has this [`name`](Self::name).
    pub fn named(name: &str) -> Option<Self> {
        [Self::Permission, Self::Question, Self::Plan].into_iter().find(|it| it.name() == name)
    }

    /// As in "waiting for…".
    pub fn noun(self) -> &'static str {
        match self {
            Self::Permission => "permission",
            Self::Question => "an answer",
            Self::Plan => "approval of a plan",
        }
    }

    /// What `event` asks for, if it asks.
    pub fn asked_by(event: &Event) -> Option<Self> {
        match event.fact {
            Fact::PermissionAsked { .. } => Some(Self::Permission),
            Fact::QuestionAsked { .. } if event.content.input["wants"] == "approval" => {
                Some(Self::Plan)
            }
            Fact::QuestionAsked { .. } => Some(Self::Question),
            _ => None,
        }
    }

    /// What a vendor's `tool` waits for, if all it does is to ask the person.
    pub fn of_tool(tool: &str) -> Option<Self> {
        match tool {
            "AskUserQuestion" | "request_user_input" | "ask_user" => Some(Self::Question),
            "ExitPlanMode" | "exit_plan_mode" | "create_plan" => Some(Self::Plan),
            _ => None,
        }
    }
}
