//! The permanent part of an event: kinds, ids and figures, but nothing anyone wrote.

mod values;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub use self::values::{
    Action, ChangeKind, Decider, Moment, NoticeKind, Outcome, Relation, StreamRun, StreamSpan,
    TitleOrigin, TurnOutcome,
};
use crate::{
    DeviceId, RecordKey, SessionId, StreamId, StreamVersion, Timestamp, Usage, agent::Presence,
    gate::Mode, limits::LimitReading, tombstones::SecretMark,
};

/// What happened, in our words. Each variant says what its [`Content`](crate::Content) holds.
///
/// The serialised form is stored and hashed. Add fields as optional, and never rename one. When you
/// add a kind or a value, raise the ledger's version: an older release may have stored such events
/// as [`Fact::Unknown`], which the read models skipped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Fact {
    /// A source began to describe the session.
    SessionStarted {
        /// `claude-code`, `codex` and so on.
        agent: String,
        /// The vendor's id for the session.
        source_id: String,
        /// The version of the vendor's program.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        agent_version: Option<String>,
    },
    /// The session was continued, forked or started from another.
    SessionLinked {
        /// The other session, which may never have been imported.
        parent: SessionId,
        /// How the two are related.
        relation: Relation,
    },
    /// The session got a title, in `text`.
    SessionTitled {
        /// Who chose it.
        origin: TitleOrigin,
    },
    /// A person starred the session, or took the star away.
    SessionStarred {
        /// The new state.
        starred: bool,
    },
    /// A person archived the session, or brought it back.
    SessionArchived {
        /// The new state.
        archived: bool,
    },
    /// The agent works in the folder `subject` from here on.
    FolderEntered,
    /// The session's folder was found in the git worktree `text`, of the repository `subject`.
    RepositoryFound,
    /// The agent works on the git branch `subject` from here on.
    BranchEntered,
    /// The vendor says that this model answers, whether or not it reports any tokens.
    ModelNamed {
        /// The model, as the vendor names it.
        model: String,
    },
    /// The session was linked to the pull request at the address `subject`, as `text` says.
    PullRequestLinked,
    /// The steps that have this event's time got it from their file, because the vendor recorded
    /// none. It is approximate: the file may have been written later, or copied.
    DatedByFile,
    /// A person sent `text` and `images` to the agent.
    PromptSubmitted,
    /// Another agent sent `text`: a sub-agent's task, or its report.
    MessageReceived,
    /// A person typed the command `subject` for the vendor's program or the shell, not the model.
    CommandTyped,
    /// The model said `text`.
    AssistantSpoke,
    /// The model reasoned, in `text`.
    ReasoningNoted,
    /// The model called a tool with `input`; `subject` is the command, path or pattern.
    ToolCalled {
        /// The vendor's id for the call.
        call: String,
        /// The vendor's name for the tool.
        name: String,
        /// What the tool does.
        action: Action,
        /// The script call that made this one. Only the script counts as a tool call.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        within: Option<String>,
        /// The vendor's id for the response that made it. Calls that share one are parallel.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        response: Option<String>,
    },
    /// A tool call ended, with its output in `text` and `images`.
    ToolFinished {
        /// The vendor's id for the call.
        call: String,
        /// How it ended.
        outcome: Outcome,
        /// The exit status of a command, where the vendor recorded one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        exit_code: Option<i64>,
    },
    /// The whole output, in `text`, of the [`Fact::ToolFinished`] that has the same key.
    OutputSpilled {
        /// Its length.
        bytes: u64,
    },
    /// A tool call was allowed or refused. The gate gives its `subject`, and its reasons in `text`.
    PermissionDecided {
        /// The vendor's id for the call.
        call: String,
        /// Whether it could go ahead.
        allowed: bool,
        /// Who said so.
        by: Decider,
    },
    /// A tool changed the file `subject`. `text` is a unified diff, where the vendor kept one; a
    /// hunk whose place is unknown, and which may begin or end inside a line, is headed `@@ @@`.
    /// If the file was moved, `input` is `{"from": OLD_PATH}`; if a person reworded the change
    /// before it was made, `{"reworded": true}`.
    FileChanged {
        /// The vendor's id for the call.
        call: String,
        /// What became of the file.
        change: ChangeKind,
    },
    /// The whole file `subject` was `text`, or can be found where `input` says: see
    /// [`SameAs`](crate::files::SameAs). If it shows the result of a change, it comes after that
    /// change.
    FileSeen {
        /// The vendor's id for the call that read or changed it.
        call: String,
        /// Whether that is before the call or after it.
        moment: Moment,
    },
    /// One model call used tokens.
    UsageReported(Usage),
    /// A parent reported the usage of this sub-agent's last model call. The sub-agent's own history
    /// may hold only the figure from the start of that call.
    ClosingUsageReported(Usage),
    /// A model call was under way, and its tokens had not been written yet. Unless a later
    /// [`Fact::UsageReported`] of the session follows, they are missing.
    UsageAwaited,
    /// The vendor said how much of a window of the person's subscription is used.
    LimitReported(LimitReading),
    /// Earlier context was replaced by a summary, in `text` where it is readable.
    ContextCompacted,
    /// The skill `subject` was loaded, with the instructions in `text`.
    SkillLoaded,
    /// The agent started a sub-agent.
    SubAgentStarted {
        /// The sub-agent's session.
        child: SessionId,
        /// The vendor's id for the call that started it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        call: Option<String>,
    },
    /// The vendor's program said `text`.
    NoticeGiven {
        /// What sort of notice.
        notice: NoticeKind,
    },
    /// The agent stopped working; `text` holds the error, if any.
    TurnEnded {
        /// Why it stopped.
        outcome: TurnOutcome,
    },
    /// The prompt and replies from here to the next [`Fact::TurnEnded`] were copied from another
    /// agent's session, and count only there.
    TurnImported,
    /// Annals started an agent on one prompt. `input` holds the options, so that a follow-up can
    /// reuse them.
    RunStarted {
        /// The agent.
        agent: String,
        /// The mode.
        mode: Mode,
        /// The version of the session's request stream up to which requests had been handled.
        heard: StreamVersion,
    },
    /// The agent's own id for this conversation is `subject`, by which it can be resumed.
    RunIdentified,
    /// The call `subject` waits for a person's permission, for the reasons in `text`. `input` has
    /// the `tool`, the `rule` that would allow it from now on, and the time `until` which it waits.
    PermissionAsked {
        /// The vendor's id for the call.
        call: String,
    },
    /// A request to a run: a person answered a permission request, with the reason `text`. If there
    /// is a `subject`, it is a rule to store.
    PermissionAnswered {
        /// The key of the [`Fact::PermissionAsked`].
        question: RecordKey,
        /// Whether the call may go ahead.
        allowed: bool,
    },
    /// A request to a run: take the prompt `text`, or start another run that does. If an agent sent
    /// it, `subject` is that agent's name.
    MessageQueued,
    /// A request to a run: to stop, and to drop the messages queued. If a budget made the request,
    /// `text` says so, and the run fails.
    CancelRequested,
    /// The run is over, and none of its processes is left.
    RunEnded {
        /// How its turn ended.
        outcome: TurnOutcome,
        /// The exit status of the agent's program, if it had one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        exit_code: Option<i64>,
        /// Whether the program was missing, died, hung or went over a limit, instead of reporting
        /// an error.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        crashed: bool,
        /// Whether Annals died while it ran, so that this was recorded later.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        abandoned: bool,
    },
    /// The built-in agent received a whole response from the model `subject`. `input` has the data
    /// that the provider needs sent back with each part.
    ModelResponded {
        /// The size of the context including this response, in tokens; 0 if the provider did not
        /// say.
        context: u64,
    },
    /// A run picked up the queued messages while it was running.
    RequestsHeard {
        /// The version of the last request that it picked up.
        through: StreamVersion,
    },
    /// A tool call asks the person the question `text`, proposes the plan `text`, or asks for the
    /// secret `subject`. `input` is as for [`Fact::PermissionAsked`].
    QuestionAsked {
        /// The call.
        call: String,
    },
    /// That question was answered or timed out. The call's result has the answer.
    QuestionSettled {
        /// The call.
        call: String,
        /// A person, or else a time limit.
        by: Decider,
    },
    /// The run goes on in another mode.
    ModeChanged {
        /// That mode.
        mode: Mode,
    },
    /// Everything that a command did to the files of its workspace has been recorded.
    ChangesWatched {
        /// The call that ran it.
        call: String,
    },
    /// The session belongs to the org of agents called `subject`.
    OrgJoined {
        /// The org.
        org: Uuid,
        /// Whether it made the org, and is its root.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        root: bool,
    },
    /// The person said whether they are there. This belongs to no session.
    PresenceSet {
        /// What they said.
        presence: Presence,
        /// When they will be back.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        until: Option<Timestamp>,
    },
    /// The prompt `text` is scheduled as `input` says, under the name `subject`. A follow-up
    /// belongs to its session, and a routine to the session that created it, if any.
    ScheduleSet {
        /// The schedule.
        schedule: Uuid,
    },
    /// The schedule was removed.
    ScheduleRemoved {
        /// The schedule.
        schedule: Uuid,
    },
    /// A process claimed a run of the schedule that was due.
    ScheduleClaimed {
        /// The schedule.
        schedule: Uuid,
        /// That time.
        due: Timestamp,
    },
    /// The outcome of a claimed run: a session, or else the reason for the failure in `text`.
    ScheduleRan {
        /// The schedule.
        schedule: Uuid,
        /// The session that was started or continued.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        session: Option<SessionId>,
    },
    /// The vendor shortened or changed a file that it normally only appends to. This stream is a
    /// new revision of it; the earlier ones stand.
    SourceRewritten,
    /// A newer reader read the source of `stream` again, and its events replace that stream's.
    StreamSuperseded {
        /// The stream that no longer counts.
        stream: StreamId,
    },
    /// The content of the session's events in `spans` was erased.
    ContentErased {
        /// The last version of each stream that was erased.
        spans: Vec<StreamSpan>,
    },
    /// The content of the session's copies of a forgotten session's records was erased.
    CopiesErased {
        /// The copies.
        runs: Vec<StreamRun>,
    },
    /// A secret was erased, and is kept out from here on. This belongs to no session.
    SecretErased {
        /// What it is recognised by.
        marks: Vec<SecretMark>,
    },
    /// `text` is a secret of the kind `subject`. This session repeats it, and the session in which
    /// it was recognised is about to be forgotten.
    SecretNoted,
    /// The content of an event held a secret and was erased. This event has it without the secret.
    ContentRedacted {
        /// That event's stream.
        stream: StreamId,
        /// Its version there.
        version: StreamVersion,
    },
    /// Another event's content holds a secret. This event has that content without the secret, for
    /// sync to send in its place. Only the machine that recorded the other event keeps the
    /// original.
    SecretsRemoved {
        /// That event's stream.
        stream: StreamId,
        /// Its version there.
        version: StreamVersion,
        /// The key of the record that this is a copy of, so that forgetting the record erases this
        /// too.
        record: RecordKey,
    },
    /// The session was imported from a bundle with a valid signature.
    BundleImported {
        /// The device that made the bundle.
        device: DeviceId,
        /// The public key that signed it.
        key: String,
    },
    /// A newer release wrote a kind, or a version of one, that this release cannot read. It is
    /// stored, synced, bundled, verified and erased like any other, and is never shown or counted.
    #[serde(skip_deserializing)]
    Unknown(UnknownFact),
}

/// The facts of a [`Fact::Unknown`], exactly as they were stored and hashed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct UnknownFact {
    /// The version of their serialised form.
    pub schema: i16,
    /// That form.
    pub json: String,
}

impl UnknownFact {
    /// The `kind` tag, which every version of the serialised form has first.
    pub fn kind(&self) -> &str {
        self.json.split('"').nth(3).unwrap_or_default()
    }
}

impl Fact {
    /// The version of the serialised form, stored with every event.
    pub const SCHEMA: i16 = 1;

    /// Reads a stored fact. What this release cannot read is kept as [`Fact::Unknown`]; only the
    /// hash chain can tell whether it is damaged.
    pub fn decode(schema: i16, json: &[u8]) -> Self {
        let known = if schema == 1 { serde_json::from_slice(json).ok() } else { None };
        known.unwrap_or_else(|| {
            Self::Unknown(UnknownFact { schema, json: String::from_utf8_lossy(json).into() })
        })
    }

    /// The schema version and the bytes to store.
    pub fn encode(&self) -> serde_json::Result<(i16, Vec<u8>)> {
        match self {
            Self::Unknown(UnknownFact { schema, json }) => Ok((*schema, json.clone().into())),
            known => Ok((Self::SCHEMA, serde_json::to_vec(known)?)),
        }
    }

    /// The `kind` tag as it is stored, which for a [`Fact::Unknown`] is the newer release's.
    pub fn stored_kind(&self) -> &str {
        if let Self::Unknown(unknown) = self { unknown.kind() } else { self.kind() }
    }

    /// The id of the tool call that this is about.
    pub fn call(&self) -> Option<&str> {
        match self {
            Self::ToolCalled { call, .. }
            | Self::ToolFinished { call, .. }
            | Self::PermissionDecided { call, .. }
            | Self::PermissionAsked { call }
            | Self::FileChanged { call, .. }
            | Self::FileSeen { call, .. }
            | Self::QuestionAsked { call }
            | Self::QuestionSettled { call, .. }
            | Self::ChangesWatched { call } => Some(call),
            Self::SubAgentStarted { call, .. } => call.as_deref(),
            _ => None,
        }
    }

    /// The `kind` tag of the serialised form.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::SessionStarted { .. } => "session_started",
            Self::SessionLinked { .. } => "session_linked",
            Self::SessionTitled { .. } => "session_titled",
            Self::SessionStarred { .. } => "session_starred",
            Self::SessionArchived { .. } => "session_archived",
            Self::FolderEntered => "folder_entered",
            Self::RepositoryFound => "repository_found",
            Self::BranchEntered => "branch_entered",
            Self::ModelNamed { .. } => "model_named",
            Self::PullRequestLinked => "pull_request_linked",
            Self::DatedByFile => "dated_by_file",
            Self::PromptSubmitted => "prompt_submitted",
            Self::MessageReceived => "message_received",
            Self::CommandTyped => "command_typed",
            Self::AssistantSpoke => "assistant_spoke",
            Self::ReasoningNoted => "reasoning_noted",
            Self::ToolCalled { .. } => "tool_called",
            Self::ToolFinished { .. } => "tool_finished",
            Self::OutputSpilled { .. } => "output_spilled",
            Self::PermissionDecided { .. } => "permission_decided",
            Self::FileChanged { .. } => "file_changed",
            Self::FileSeen { .. } => "file_seen",
            Self::UsageReported(_) => "usage_reported",
            Self::ClosingUsageReported(_) => "closing_usage_reported",
            Self::UsageAwaited => "usage_awaited",
            Self::LimitReported(_) => "limit_reported",
            Self::ContextCompacted => "context_compacted",
            Self::SkillLoaded => "skill_loaded",
            Self::SubAgentStarted { .. } => "sub_agent_started",
            Self::NoticeGiven { .. } => "notice_given",
            Self::TurnEnded { .. } => "turn_ended",
            Self::TurnImported => "turn_imported",
            Self::RunStarted { .. } => "run_started",
            Self::RunIdentified => "run_identified",
            Self::PermissionAsked { .. } => "permission_asked",
            Self::PermissionAnswered { .. } => "permission_answered",
            Self::MessageQueued => "message_queued",
            Self::CancelRequested => "cancel_requested",
            Self::RunEnded { .. } => "run_ended",
            Self::ModelResponded { .. } => "model_responded",
            Self::RequestsHeard { .. } => "requests_heard",
            Self::QuestionAsked { .. } => "question_asked",
            Self::QuestionSettled { .. } => "question_settled",
            Self::ModeChanged { .. } => "mode_changed",
            Self::ChangesWatched { .. } => "changes_watched",
            Self::OrgJoined { .. } => "org_joined",
            Self::PresenceSet { .. } => "presence_set",
            Self::ScheduleSet { .. } => "schedule_set",
            Self::ScheduleRemoved { .. } => "schedule_removed",
            Self::ScheduleClaimed { .. } => "schedule_claimed",
            Self::ScheduleRan { .. } => "schedule_ran",
            Self::SourceRewritten => "source_rewritten",
            Self::StreamSuperseded { .. } => "stream_superseded",
            Self::ContentErased { .. } => "content_erased",
            Self::CopiesErased { .. } => "copies_erased",
            Self::SecretErased { .. } => "secret_erased",
            Self::SecretNoted => "secret_noted",
            Self::ContentRedacted { .. } => "content_redacted",
            Self::SecretsRemoved { .. } => "secrets_removed",
            Self::BundleImported { .. } => "bundle_imported",
            Self::Unknown(_) => "unknown",
        }
    }

    /// Whether a replay shows this as a numbered step. The rest is bookkeeping.
    pub fn is_step(&self) -> bool {
        match self {
            Self::PermissionDecided { by, .. } => *by == Decider::Person,
            Self::TurnEnded { outcome } => *outcome != TurnOutcome::Completed,
            _ => crate::StepKind::of(self) != crate::StepKind::Bookkeeping,
        }
    }

    /// The stream and version of the event whose content this one has, with secrets removed.
    pub fn stands_in_for(&self) -> Option<(StreamId, StreamVersion)> {
        match *self {
            Self::ContentRedacted { stream, version }
            | Self::SecretsRemoved { stream, version, .. } => Some((stream, version)),
            _ => None,
        }
    }

    /// Whether this counts as one tool call.
    pub fn is_tool_call(&self) -> bool {
        matches!(self, Self::ToolCalled { within: None, .. })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// One stored example of every kind. These must stay readable, and serialise as they stand.
    const SCHEMA_1: &str = include_str!("../../fixtures/facts-v1.jsonl");

    #[test]
    fn every_stored_form_reads_back_under_its_kind() {
        for line in SCHEMA_1.lines() {
            let fact = Fact::decode(1, line.as_bytes());
            assert_eq!(serde_json::to_string(&fact).unwrap(), line);
            assert!(line.starts_with(&format!(r#"{{"kind":"{}""#, fact.kind())), "{line}");
        }
    }

    #[test]
    fn a_later_schema_or_kind_is_not_guessed_at_and_keeps_its_bytes() {
        for (schema, json, kind) in [
            (Fact::SCHEMA + 1, r#"{"kind":"prompt_submitted"}"#, "prompt_submitted"),
            (Fact::SCHEMA, r#"{"kind":"teleported","z":1.50, "a":[]}"#, "teleported"),
            (Fact::SCHEMA, r#"{"kind":"notice_given","notice":"novel"}"#, "notice_given"),
        ] {
            let fact = Fact::decode(schema, json.as_bytes());
            assert_eq!((fact.kind(), fact.stored_kind(), fact.is_step()), ("unknown", kind, false));
            assert_eq!(fact.encode().unwrap(), (schema, json.into()));
        }
    }
}
