//! The folder per session that the IDE writes from version 1.0 on, and the CLI from 3.0.

use annals_domain::{Content, Fact, NoticeKind, Outcome, Relation, SessionId, TurnOutcome};
use serde::{Deserialize, Serialize};

use super::{AGENT, PROMPT_TAGS, session_id, tools};
use crate::{
    change::PendingChanges,
    json::{self, Fields, Json, text_of, to_text},
    parser::Parser,
    session_tracker::SessionTracker,
    sink::Sink,
    steps::StepWriter,
};

pub(super) const FOLDER_LISTS: &[&str] = &["workspacePaths", "rootPaths"];
const BOOKKEEPING: &[&str] = &[
    "session_start",
    "session_event",
    "session_metadata",
    "turn_start",
    "usage_summary",
    "pending_interaction",
    "sub_agent_complete",
    "steering_inclusion",
];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Messages {
    session: Option<SessionTracker>,
    pending: PendingChanges,
}

impl Parser for Messages {
    fn record(&mut self, record: &Json, sink: &mut Sink) {
        let payload = record.get("payload");
        let kind = payload.str("type");
        if BOOKKEEPING.contains(&kind) {
            return;
        }
        let (root, file) = in_folder(sink);
        let sub_agent = file.strip_suffix(".jsonl").filter(|name| *name != "messages");
        let id = SessionId::derive(AGENT, root, sub_agent);
        let session = self.session.get_or_insert_with(|| SessionTracker::new(id));
        session.start(AGENT, sub_agent.unwrap_or(root), None, sink);
        if sub_agent.is_some() {
            session.link(session_id(root), Relation::SubAgent, sink);
        }

        let mut steps = StepWriter::new(id, record.str("id"), sink);
        let (call, text) = (payload.str("toolCallId"), text_of(payload.get("content")));
        match kind {
            "user" => {
                let fact = sub_agent.map_or(Fact::PromptSubmitted, |_| Fact::MessageReceived);
                steps.prompt(fact, Content::text(text), &PROMPT_TAGS);
            }
            "assistant" => {
                let fact = match payload.str("operationType") {
                    "Reasoning" => Fact::ReasoningNoted,
                    "Summary" => Fact::ContextCompacted,
                    _ => Fact::AssistantSpoke,
                };
                steps.say("", fact, Content::text(text));
            }
            "system" => steps.notice("", NoticeKind::Injected, &text),
            "tool_call" => {
                let call = tools::call(call, payload.str("toolName"), payload.get("args"));
                tools::called(&call, None, &mut self.pending, &mut steps);
            }
            "tool_result" => self.finished(payload, text, &mut steps),
            "interaction_resolved" => match payload.str("selectedOption") {
                option if option.contains("reject") => steps.user_decided(call, false),
                option if option.contains("accept") || option.contains("allow") => {
                    steps.user_decided(call, true);
                }
                _ => {}
            },
            "sub_agent_start" => {
                let child = SessionId::derive(AGENT, root, Some(payload.str("subSessionId")));
                let call = record.str("id").strip_suffix("-sub-agent-start").map(json::ident);
                let name = Content::subject(payload.str("subAgentName"));
                steps.emit("", Fact::SubAgentStarted { child, call }, name);
            }
            "turn_end" => {
                let outcome = match payload.str("stopReason") {
                    "cancelled" => TurnOutcome::Interrupted,
                    "error" => TurnOutcome::Failed,
                    _ => TurnOutcome::Completed,
                };
                steps.turn_ended(outcome, "");
            }
            other => steps.sink.unknown(other),
        }
    }
}

impl Messages {
    fn finished(&mut self, payload: &Json, mut text: String, steps: &mut StepWriter) {
        if text.is_empty() {
            text = to_text(payload.get("content"));
        }
        let call = payload.str("toolCallId");
        let outcome = match payload.get("success").as_bool() {
            Some(false) => Outcome::Failed,
            _ => Outcome::Ok,
        };
        let last_line = text.trim_end().rsplit('\n').next().unwrap_or_default();
        let exit_code = last_line.strip_prefix("Exit Code: ").and_then(|code| code.parse().ok());
        steps.finished(call, outcome, exit_code, Content::text(text));
        if let Some(change) = self.pending.ended(call, outcome) {
            steps.changed(call, change);
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Details;

impl Parser for Details {
    fn record(&mut self, details: &Json, sink: &mut Sink) {
        if let Some(at) = json::time(details.get("createdAt")) {
            sink.date(at);
        }
        let mut session = SessionTracker::new(session_id(in_folder(sink).0));
        let folders = FOLDER_LISTS.iter().flat_map(|list| details.get(*list).items());
        session.enter(folders.filter_map(Json::as_str).next().unwrap_or_default(), "", sink);
        super::title(&mut session, details.str("title"), sink);
        session.model(details.str("modelId"), sink);
    }
}

/// The session's id and the file's name. A source is named after its folder and its file.
fn in_folder<'a>(sink: &Sink<'a>) -> (&'a str, &'a str) {
    let name = sink.origin.source_name;
    let (folder, file) = name.split_once('/').unwrap_or((name, ""));
    (sink.known_as(folder), file)
}
