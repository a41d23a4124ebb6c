//! Copilot CLI's `events.jsonl`. A sub-agent's events are interleaved with its parent's.

mod calls;
#[cfg(test)]
mod tests;
mod usage;
mod workspace;

use annals_domain::{
    Content, Fact, Image, NoticeKind, Relation, SessionId, TitleOrigin, TurnOutcome, text,
};
use serde::{Deserialize, Serialize};
pub(super) use workspace::Workspace;

use super::{AGENT, chosen_model, session_id};
use crate::{
    json::{self, Fields, Json},
    parser::Parser,
    prompt_tags::PromptTags,
    recent_map::RecentMap,
    record::Record,
    session_tracker::SessionTracker,
    sink::Sink,
};

/// Types that say nothing about the work, or that repeat what others say.
const BOOKKEEPING: &[&str] = &[
    "assistant.turn_start",
    "external_tool.completed",
    "external_tool.requested",
    "hook.end",
    "hook.start",
    "session.auto_mode_resolved",
    "session.compaction_start",
    "session.mode_changed",
    "session.mode_notice_delivered",
    "session.permissions_changed",
    "session.plan_changed",
    "session.remote_steerable_changed",
    "session.session_limits_changed",
    "session.task_complete",
    "session.truncation",
    "session.usage_checkpoint",
    "session.workspace_file_changed",
    "subagent.completed",
    "subagent.configured",
    "subagent.deselected",
    "subagent.selected",
    "system.message",
    "tool_search.activated",
];
const MAX_NAME_BYTES: usize = 4096;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Events {
    vendor_id: String,
    version: Option<String>,
    folder: String,
    branch: String,
    /// The session and its sub-agents, by id. The session's own id is empty.
    agents: RecentMap<Agent, 32>,
    calls: calls::OpenCalls,
    usage: usage::UsageMeter,
}

#[derive(Serialize, Deserialize)]
struct Agent {
    #[serde(rename = "described")]
    tracker: SessionTracker,
    /// Whether its last response called no tool. To Copilot every response is a turn.
    has_answered: bool,
    /// Whether the reasoning of the coming response had an event of its own.
    has_reasoned: bool,
}

impl Parser for Events {
    fn record(&mut self, event: &Json, sink: &mut Sink) {
        let (kind, data) = (event.str("type"), event.get("data"));
        if BOOKKEEPING.contains(&kind) || event.flag("ephemeral") {
            return;
        }
        if let Some(id) = data.non_empty("sessionId").filter(|_| kind == "session.start") {
            // A fork's copy of its parent's start comes after its own.
            if self.vendor_id.is_empty() {
                self.vendor_id = json::ident(id);
                self.version = data.non_empty("copilotVersion").map(json::ident);
            }
        } else if self.vendor_id.is_empty() {
            let name = sink.origin.source_name;
            self.vendor_id = json::ident(name.split(['/', '.']).next().unwrap_or(name));
        }
        // Before sub-agents had ids, they were known by the call that started them.
        let starter = if kind.starts_with("subagent.") { "toolCallId" } else { "parentToolCallId" };
        let name = json::ident(event.non_empty("agentId").unwrap_or(data.str(starter)));
        let mut agent = self.agents.remove(&name).unwrap_or_else(|| self.start(&name, data, sink));
        let record = Record::new(agent.tracker.id, event.str("id"), sink);
        self.event(kind, data, &record, &mut agent, sink);
        self.agents.insert(name, agent);
    }
}

impl Events {
    fn main_session(&self) -> SessionId {
        session_id(&self.vendor_id, None)
    }

    fn start(&self, name: &str, data: &Json, sink: &mut Sink) -> Agent {
        let sub_agent = Some(name).filter(|name| !name.is_empty());
        let mut tracker = SessionTracker::new(session_id(&self.vendor_id, sub_agent));
        let source_id = sub_agent.unwrap_or(&self.vendor_id);
        tracker.start(AGENT, source_id, self.version.as_deref(), sink);
        tracker.enter(&self.folder, &self.branch, sink);
        if sub_agent.is_some() {
            let parent = self.calls.session_of(data).unwrap_or(self.main_session());
            tracker.link(parent, Relation::SubAgent, sink);
        }
        Agent { tracker, has_answered: false, has_reasoned: false }
    }

    fn event(
        &mut self,
        kind: &str,
        data: &Json,
        record: &Record,
        agent: &mut Agent,
        sink: &mut Sink,
    ) {
        let is_main = record.session == self.main_session();
        match kind {
            "session.start" | "session.resume" => {
                self.usage.launched(data.str("selectedModel"));
                self.enter(data.get("context"), agent, sink);
            }
            "session.context_changed" => self.enter(data, agent, sink),
            "session.model_change" if is_main => self.usage.select(data.str("newModel")),
            "session.model_change" => {}
            "session.title_changed" => {
                agent.tracker.title(data.str("title"), TitleOrigin::Generated, sink);
            }
            "user.message" => message(data, record, is_main, sink),
            "assistant.reasoning" => {
                agent.has_reasoned = data.non_empty("content").is_some();
                record.say("", Fact::ReasoningNoted, data.str("content"), sink);
            }
            "assistant.message" => self.response(data, record, agent, sink),
            "assistant.turn_end" if std::mem::take(&mut agent.has_answered) => {
                record.end_turn(TurnOutcome::Completed, "", sink);
            }
            "assistant.turn_end" => {}
            "abort" => record.end_turn(TurnOutcome::Interrupted, "", sink),
            "session.error" => record.end_turn(TurnOutcome::Failed, data.str("message"), sink),
            "subagent.failed" => record.end_turn(TurnOutcome::Failed, data.str("error"), sink),
            "subagent.started" => {
                self.calls.delegated(data, record, self.main_session(), &mut agent.tracker, sink);
            }
            "tool.user_requested" => self.calls.typed(data, record, sink),
            "tool.execution_start" => self.calls.started(data, record, sink),
            "tool.execution_complete" => self.calls.finished(data, record, &self.folder, sink),
            "permission.requested" => calls::asked(data, record, sink),
            "permission.completed" => calls::decided(data, record, sink),
            "session.usage_record" => self.usage.recorded(data.get("usage"), record, sink),
            "session.shutdown" => self.usage.shut_down(data.get("modelMetrics"), record, sink),
            _ => other_event(kind, data, record, sink),
        }
    }

    fn enter(&mut self, context: &Json, agent: &mut Agent, sink: &mut Sink) {
        for (known, field) in [(&mut self.folder, "cwd"), (&mut self.branch, "branch")] {
            if let Some(name) = context.non_empty(field) {
                *known = text::clip(name, MAX_NAME_BYTES).into();
            }
        }
        agent.tracker.enter(&self.folder, &self.branch, sink);
    }

    fn response(&mut self, data: &Json, record: &Record, agent: &mut Agent, sink: &mut Sink) {
        if !std::mem::take(&mut agent.has_reasoned) {
            record.say("", Fact::ReasoningNoted, data.str("reasoningText"), sink);
        }
        record.say("", Fact::AssistantSpoke, data.str("content"), sink);
        let model = data.non_empty("model").unwrap_or(&self.usage.selected_model);
        agent.tracker.model(chosen_model(model), sink);
        let requests = data.get("toolRequests").items();
        for request in requests {
            self.calls.called(request.str("name"), request, record, sink);
        }
        agent.has_answered = requests.is_empty();
        self.usage.responded(data, record, sink);
    }
}

fn message(data: &Json, record: &Record, is_main: bool, sink: &mut Sink) {
    let text = data.str("content");
    let source = data.non_empty("source").filter(|source| *source != "user");
    let fact = match source {
        _ if is_added(text) => Fact::NoticeGiven { notice: NoticeKind::Injected },
        _ if !is_main => Fact::MessageReceived,
        Some(source) if source.starts_with("agent-") => Fact::MessageReceived,
        None if !data.flag("isAutopilotContinuation") => Fact::PromptSubmitted,
        _ => Fact::NoticeGiven { notice: NoticeKind::Injected },
    };
    let images = images(data.get("attachments").items());
    if !text.trim().is_empty() || !images.is_empty() {
        record.emit("", fact, Content { images, ..Content::text(text) }, sink);
    }
}

/// Whether Copilot wrote the whole message. Older versions give such messages no `source`.
fn is_added(text: &str) -> bool {
    let tags =
        PromptTags { added: &["skill-context", "system_notification", "reminder"], typed: "" };
    matches!(tags.split(text), (added, "") if !added.is_empty())
}

/// Handles the events that are not part of the conversation.
fn other_event(kind: &str, data: &Json, record: &Record, sink: &mut Sink) {
    match kind {
        "session.compaction_complete" if data.get("success").as_bool() == Some(false) => {
            record.notice(NoticeKind::ApiError, data.str("error"), sink);
        }
        "session.compaction_complete" => {
            record.emit(
                "",
                Fact::ContextCompacted,
                Content::text(data.str("summaryContent")),
                sink,
            );
        }
        "skill.invoked" => {
            let skill =
                Content { subject: data.str("name").into(), ..Content::text(data.str("content")) };
            record.emit("", Fact::SkillLoaded, skill, sink);
        }
        // The bytes of a picture that the next message or result only refers to.
        "session.binary_asset" => {
            let images = images(std::slice::from_ref(data));
            if !images.is_empty() {
                let text = data.non_empty("description").unwrap_or("An image for the model");
                let fact = Fact::NoticeGiven { notice: NoticeKind::Info };
                record.emit("", fact, Content { images, ..Content::text(text) }, sink);
            }
        }
        "system.notification" => record.notice(NoticeKind::Injected, data.str("content"), sink),
        "session.info" | "session.warning" => {
            record.notice(NoticeKind::Info, data.str("message"), sink);
        }
        "session.context_cleared" => {
            record.notice(NoticeKind::Info, "The model's context was cleared.", sink);
        }
        other => sink.unknown(other),
    }
}

fn images(blobs: &[Json]) -> Vec<Image> {
    let pictures = blobs.iter().filter(|blob| blob.str("mimeType").starts_with("image/"));
    pictures.filter_map(|blob| json::image(blob.str("mimeType"), blob.non_empty("data")?)).collect()
}
