//! What kind of step an event is, and what every front end calls it.

use crate::{Action, ChangeKind, Content, Fact, NoticeKind, Outcome, SessionId, TurnOutcome, text};

const MAX_SENDER_CHARS: usize = 60;

/// The kinds of step that a replay shows. Renderers match on this with no wildcard, so a new kind
/// does not compile until each of them shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are those of `Fact`")]
pub enum StepKind<'a> {
    /// A person's prompt.
    Prompt,
    /// A message from another agent.
    Message,
    /// The agent's reply.
    Reply,
    /// The agent's reasoning.
    Reasoning,
    /// A command that the person typed.
    TypedCommand,
    /// A tool call. One that a script made is `within` the script's call.
    Call { call: &'a str, name: &'a str, action: Action, within: Option<&'a str> },
    /// The result of a tool call.
    Result { call: &'a str, outcome: Outcome, exit_code: Option<i64> },
    /// A person's decision on a tool call.
    Permission { allowed: bool },
    /// A change to a file.
    FileChange(ChangeKind),
    /// The start of a sub-agent.
    SubAgent(SessionId),
    /// The loading of a skill.
    Skill,
    /// The replacement of the context by a summary.
    Compaction,
    /// A notice from the agent's program, or from Annals.
    Notice(NoticeKind),
    /// The end of a turn.
    TurnEnd(TurnOutcome),
    /// An event that replays leave out.
    Bookkeeping,
}

/// How much a step's label should stand out, and why.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    /// A person, or another agent in their place, did it.
    Person,
    /// The agent said it.
    Agent,
    /// A tool did it.
    Tool,
    /// It is background.
    Faint,
    /// It may need a look.
    Warning,
    /// It went wrong.
    Failure,
}

impl<'a> StepKind<'a> {
    /// The kind of the event that has `fact`.
    pub fn of(fact: &'a Fact) -> Self {
        match fact {
            Fact::PromptSubmitted => Self::Prompt,
            Fact::MessageReceived => Self::Message,
            Fact::AssistantSpoke => Self::Reply,
            Fact::ReasoningNoted => Self::Reasoning,
            Fact::CommandTyped => Self::TypedCommand,
            Fact::ToolCalled { call, name, action, within, .. } => {
                Self::Call { call, name, action: *action, within: within.as_deref() }
            }
            Fact::ToolFinished { call, outcome, exit_code } => {
                Self::Result { call, outcome: *outcome, exit_code: *exit_code }
            }
            Fact::PermissionDecided { allowed, .. } => Self::Permission { allowed: *allowed },
            Fact::FileChanged { change, .. } => Self::FileChange(*change),
            Fact::SubAgentStarted { child, .. } => Self::SubAgent(*child),
            Fact::SkillLoaded => Self::Skill,
            Fact::ContextCompacted => Self::Compaction,
            Fact::NoticeGiven { notice } => Self::Notice(*notice),
            Fact::PullRequestLinked => Self::Notice(NoticeKind::Info),
            Fact::TurnEnded { outcome } => Self::TurnEnd(*outcome),
            Fact::SessionStarted { .. }
            | Fact::SessionLinked { .. }
            | Fact::SessionTitled { .. }
            | Fact::SessionStarred { .. }
            | Fact::SessionArchived { .. }
            | Fact::FolderEntered
            | Fact::BranchEntered
            | Fact::ModelNamed { .. }
            | Fact::DatedByFile
            | Fact::UsageAwaited
            | Fact::LimitReported(_)
            | Fact::OutputSpilled { .. }
            | Fact::UsageReported(_)
            | Fact::ClosingUsageReported(_)
            | Fact::TurnImported
            | Fact::RunStarted { .. }
            | Fact::RunIdentified
            | Fact::PermissionAsked { .. }
            | Fact::PermissionAnswered { .. }
            | Fact::MessageQueued
            | Fact::CancelRequested
            | Fact::RunEnded { .. }
            | Fact::ModelResponded { .. }
            | Fact::RequestsHeard { .. }
            | Fact::QuestionAsked { .. }
            | Fact::QuestionSettled { .. }
            | Fact::ModeChanged { .. }
            | Fact::ChangesWatched { .. }
            | Fact::OrgJoined { .. }
            | Fact::PresenceSet { .. }
            | Fact::ScheduleSet { .. }
            | Fact::ScheduleRemoved { .. }
            | Fact::ScheduleClaimed { .. }
            | Fact::ScheduleRan { .. }
            | Fact::SourceRewritten
            | Fact::StreamSuperseded { .. }
            | Fact::RepositoryFound
            | Fact::FileSeen { .. }
            | Fact::ContentErased { .. }
            | Fact::CopiesErased { .. }
            | Fact::SecretErased { .. }
            | Fact::SecretNoted
            | Fact::ContentRedacted { .. }
            | Fact::SecretsRemoved { .. }
            | Fact::BundleImported { .. }
            | Fact::Unknown(_) => Self::Bookkeeping,
        }
    }

    /// What to call a step of this kind that has `content`. `person` and `agent` are the names of
    /// the two sides of the conversation.
    pub fn label(self, content: &Content, person: &str, agent: &str) -> String {
        let label = match self {
            Self::Prompt => person,
            Self::Message if content.subject.is_empty() => "From another agent",
            Self::Message => {
                return format!("From {}", text::one_line(&content.subject, MAX_SENDER_CHARS));
            }
            Self::Reply => agent,
            Self::Reasoning => "Reasoning",
            Self::TypedCommand => return format!("{person} typed"),
            Self::Call { name, .. } => name,
            Self::Result { .. } => "Result",
            Self::Permission { allowed: true } => return format!("{person} allowed it"),
            Self::Permission { allowed: false } => return format!("{person} refused it"),
            Self::FileChange(ChangeKind::Created) => "Created",
            Self::FileChange(ChangeKind::Modified) => "Changed",
            Self::FileChange(ChangeKind::Deleted) => "Deleted",
            Self::SubAgent(_) => "Sub-agent",
            Self::Skill => "Skill",
            Self::Compaction => "Context compacted",
            Self::Notice(NoticeKind::ApiError) => "API error",
            Self::Notice(NoticeKind::CommandOutput) => "Output",
            Self::Notice(NoticeKind::Injected) => "Context",
            Self::Notice(NoticeKind::Instructions) => "Instructions",
            Self::Notice(NoticeKind::Supervisor) => "Annals",
            Self::Notice(NoticeKind::Info) | Self::Bookkeeping => "Note",
            Self::TurnEnd(TurnOutcome::Completed) => "Completed",
            Self::TurnEnd(TurnOutcome::Failed) => "Failed",
            Self::TurnEnd(TurnOutcome::Interrupted) => "Interrupted",
        };
        label.into()
    }

    /// How its label should stand out.
    pub fn tone(self) -> Tone {
        match self {
            Self::Prompt | Self::Message | Self::TypedCommand | Self::Permission { .. } => {
                Tone::Person
            }
            Self::Reply => Tone::Agent,
            Self::Call { .. }
            | Self::Result { .. }
            | Self::FileChange(_)
            | Self::SubAgent(_)
            | Self::Skill => Tone::Tool,
            Self::Notice(NoticeKind::ApiError) | Self::TurnEnd(TurnOutcome::Failed) => {
                Tone::Failure
            }
            Self::Compaction | Self::Notice(NoticeKind::Supervisor) | Self::TurnEnd(_) => {
                Tone::Warning
            }
            Self::Reasoning | Self::Notice(_) | Self::Bookkeeping => Tone::Faint,
        }
    }

    /// Whether it is something that a person or an agent said to the other.
    pub fn is_message(self) -> bool {
        matches!(self, Self::Prompt | Self::Message | Self::Reply)
    }
}
