//! Dispatches a transcript's rows by type.

use annals_domain::{Content, Fact, NoticeKind, Relation, TitleOrigin, Usage};
use serde::{Deserialize, Serialize};

use super::{
    assistant,
    row::Row,
    session::{RowSession, Sessions},
    session_id,
    tools::OpenCalls,
    user,
};
use crate::{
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
    "atis-latch",
    "call-started",
    "cost-state",
    "declined-call",
    "file-history-delta",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "progress",
    "queue-operation",
    "tools-used",
];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Transcript {
    sessions: Sessions,
    calls: OpenCalls,
    /// What was last reported for each response, whose every row repeats its usage.
    usage: RecentMap<Usage, 16>,
    /// Summaries by the row they end at, which is often in another session's file.
    summaries: RecentMap<String, 16>,
}

impl Parser for Transcript {
    fn record(&mut self, json: &Json, sink: &mut Sink) {
        let row_type = json.str("type");
        if BOOKKEEPING.contains(&row_type) {
            return;
        }
        let mut owner = self.sessions.take(json, sink);
        match row_type {
            "user" | "assistant" | "system" | "attachment" => {
                self.conversation(json, &mut owner, sink)
            }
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
    fn conversation(&mut self, json: &Json, owner: &mut RowSession, sink: &mut Sink) {
        self.sessions.describe(json, owner, sink);
        if let Some(summary) = json.non_empty("uuid").and_then(|id| self.summaries.remove(id)) {
            owner.tracker.title(&summary, TitleOrigin::Generated, sink);
        }
        let session = owner.tracker.id;
        let id = json
            .non_empty("uuid")
            .map_or_else(|| format!("{session} {}", sink.origin.line), json::ident);
        let row = Row { json, session, owner, id };
        match json.str("type") {
            "user" => user::read(&row, &mut self.calls, sink),
            "assistant" => assistant::read(&row, &mut self.calls, &mut self.usage, sink),
            "system" => system(&row, sink),
            _ => user::read_attachment(&row, sink),
        }
    }
}

fn system(row: &Row, sink: &mut Sink) {
    let text = row.json.str("content");
    match row.json.str("subtype") {
        "compact_boundary" => row.emit("", Fact::ContextCompacted, Content::default(), sink),
        "api_error" => {
            let error = row.json.get("error");
            let message = error.non_empty("formatted").or(error.non_empty("message"));
            let message = message.map_or_else(|| error.to_string(), Into::into);
            row.notice(NoticeKind::ApiError, &message, sink);
        }
        "local_command" if user::read_local_command(row, text, sink) => {}
        _ => row.notice(NoticeKind::Info, text, sink),
    }
}
