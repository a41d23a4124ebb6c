//! Dispatches a transcript's rows by type.

use annals_domain::{
    Content, Fact, NoticeKind, Relation, SessionId, TitleOrigin, TurnOutcome, Usage,
};
use serde::{Deserialize, Serialize};

use super::{
    assistant, is_journal,
    responses::Responses,
    row::Row,
    session::{RowSession, Sessions},
    session_id,
    tools::OpenCalls,
    user,
};
use crate::{
    api_error,
    json::{self, Fields, Json},
    parser::Parser,
    recent_map::RecentMap,
    session_tracker::SessionTracker,
    sink::Sink,
};

/// Types that say nothing new, or repeat prompts and calls that have rows of their own.
pub(super) const BOOKKEEPING: &[&str] = &[
    "agent-color",
    "agent-name",
    "agent-setting",
    "api-request",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "artifact-autoreact-ledger",
    "artifact-comment-monitor",
    "atis-latch",
    "attribution-snapshot",
    "bridge-session",
    "call-started",
    "content-replacement",
    "cost-state",
    "declined-call",
    "file-history-delta",
    "file-history-snapshot",
    "fork-context-ref",
    "frame-link",
    "history-suppression",
    "isolation-latch",
    "last-prompt",
    "marble-origami-commit",
    "marble-origami-snapshot",
    "memory-mode",
    "mode",
    "permission-mode",
    "queue-operation",
    "relocated",
    "session-info",
    "session-owner",
    "speculation-accept",
    "tag",
    "task-summary",
    "telemetry-latch",
    "tools-used",
    "worktree-state",
];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Transcript {
    sessions: Sessions,
    calls: OpenCalls,
    #[serde(default)]
    responses: Responses,
    /// What was last reported for each response, whose every row repeats its usage.
    usage: RecentMap<Usage, 16>,
    /// Summaries by the row they end at, which is often in another session's file.
    summaries: RecentMap<String, 16>,
    /// The session whose last message is a reply that does not say whether it ended the turn.
    #[serde(default)]
    replying: Option<SessionId>,
}

impl Parser for Transcript {
    fn record(&mut self, json: &Json, sink: &mut Sink) {
        let row_type = json.str("type");
        if BOOKKEEPING.contains(&row_type) || is_journal(sink.origin.source_name) {
            return;
        }
        if row_type == "progress" {
            return self.progress(json, sink);
        }
        let mut owner = self.sessions.take(json, None, sink);
        match row_type {
            "user" | "assistant" | "system" | "attachment" => {
                self.sessions.describe(json, &mut owner, sink);
                self.conversation(json, &mut owner, false, sink)
            }
            "pr-link" => pull_request(json, &owner, sink),
            "ai-title" => owner.tracker.title(json.str("aiTitle"), TitleOrigin::Generated, sink),
            "custom-title" => {
                owner.tracker.title(json.str("customTitle"), TitleOrigin::Vendor, sink)
            }
            "summary" if self.sessions.last_row_is(json.str("leafUuid")) => {
                owner.tracker.title(json.str("summary"), TitleOrigin::Generated, sink);
            }
            "summary" => self.summaries.insert(json.str("leafUuid"), json.str("summary").into()),
            _ if json.non_empty("continuedInSessionId").is_some() => {}
            other => sink.unknown(other),
        }
        if let Some(next) = json.non_empty("continuedInSessionId") {
            SessionTracker::new(session_id(next, None)).link(
                owner.tracker.id,
                Relation::Continuation,
                sink,
            );
        }
        self.sessions.put_back(owner);
    }
}

impl Transcript {
    /// Some versions relay a sub-agent's calls and results to its parent. They get the same keys as
    /// in the sub-agent's own file, so they count once whether or not that file was kept.
    fn progress(&mut self, json: &Json, sink: &mut Sink) {
        let data = json.get("data");
        let (Some(agent), relayed) = (data.non_empty("agentId"), data.get("message")) else {
            return;
        };
        if !matches!(relayed.str("type"), "user" | "assistant") {
            return;
        }
        let mut owner = self.sessions.take(json, Some(agent), sink);
        self.sessions.describe(json, &mut owner, sink);
        self.calls.relays(json.str("parentToolUseID"), &mut owner.tracker, sink);
        self.conversation(relayed, &mut owner, true, sink);
        self.sessions.put_back(owner);
    }

    fn conversation(
        &mut self,
        json: &Json,
        owner: &mut RowSession,
        is_relayed: bool,
        sink: &mut Sink,
    ) {
        if let Some(summary) = json.non_empty("uuid").and_then(|id| self.summaries.remove(id)) {
            owner.tracker.title(&summary, TitleOrigin::Generated, sink);
        }
        let session = owner.tracker.id;
        let id = json
            .non_empty("uuid")
            .map_or_else(|| format!("{session} {}", sink.origin.line), json::ident);
        let row = Row { json, session, owner, id, is_relayed };
        match json.str("type") {
            "user" => {
                // A notification that comes during a turn is an attachment, so this begins another.
                if self.replying.take_if(|it| *it == session).is_some()
                    && json.get("message").str("content").starts_with("<task-notification>")
                {
                    let fact = Fact::TurnEnded { outcome: TurnOutcome::Completed };
                    row.emit("before", fact, Content::default(), sink);
                }
                self.responses.answered(&row);
                user::read(&row, &mut self.calls, sink);
            }
            "assistant" => {
                if !is_relayed {
                    self.replying = assistant::may_end_turn(json).then_some(session);
                }
                assistant::read(&row, &mut self.calls, &mut self.responses, &mut self.usage, sink)
            }
            "system" => system(&row, sink),
            _ => user::read_attachment(&row, &self.calls, sink),
        }
    }
}

fn pull_request(json: &Json, owner: &RowSession, sink: &mut Sink) {
    let Some(url) = json.non_empty("prUrl") else { return };
    let number = json::to_text(json.get("prNumber"));
    let text = format!("Linked to pull request {number}");
    let content = Content { text, ..Content::subject(url) };
    sink.describe(owner.tracker.id, &number, Fact::PullRequestLinked, content);
}

fn system(row: &Row, sink: &mut Sink) {
    let text = row.json.str("content");
    match row.json.str("subtype") {
        "compact_boundary" => row.emit("", Fact::ContextCompacted, Content::default(), sink),
        "api_error" => {
            let error = row.json.get("error");
            let said = |field| api_error::sentence(&json::to_text(row.json.get(field)));
            let message = said("error").or_else(|| said("cause"));
            let message = message.as_deref().or(error.as_str()).unwrap_or("The request failed");
            row.notice(NoticeKind::ApiError, message, sink);
        }
        "local_command" if user::read_local_command(row, text, sink) => {}
        _ => row.notice(NoticeKind::Info, text, sink),
    }
}
