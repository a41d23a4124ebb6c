//! Dispatches a rollout's lines by type.

use annals_domain::{Content, Fact, NoticeKind, TitleOrigin, TurnOutcome};
use serde::{Deserialize, Serialize};

use super::{
    limits::LimitMeter,
    messages::{self, Messages},
    session_id,
    thread::Thread,
    tools::ToolCalls,
    usage::UsageMeter,
};
use crate::{
    json::{self, Fields, Json},
    parser::Parser,
    sink::Sink,
};

/// Types that say nothing new, or repeat what other lines say in full.
const BOOKKEEPING: &[&str] = &[
    "additional_tools",
    "agent_reasoning",
    "agent_reasoning_raw_content",
    "collab_agent_interaction_end",
    "collab_close_end",
    "collab_resume_end",
    "collab_waiting_end",
    "compaction",
    "compaction_summary",
    "context_compacted",
    "context_compaction",
    "dynamic_tool_call_request",
    "dynamic_tool_call_response",
    "exited_review_mode",
    "ghost_snapshot",
    "guardian_assessment",
    "image_generation_end",
    "inter_agent_communication_metadata",
    "item_started",
    "thread_goal_updated",
    "view_image_tool_call",
    "web_search_end",
    "world_state",
];
const REPEATED_ITEMS: &[&str] = &[
    "CollabAgentToolCall",
    "ContextCompaction",
    "DynamicToolCall",
    "ExitedReviewMode",
    "Extension",
    "ImageGeneration",
    "ImageView",
    "Plan",
    "Reasoning",
    "WebSearch",
];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Rollout {
    thread: Option<Thread>,
    parts: RolloutParts,
}

#[derive(Default, Serialize, Deserialize)]
struct RolloutParts {
    messages: Messages,
    tools: ToolCalls,
    meter: UsageMeter,
    #[serde(default)]
    limits: LimitMeter,
    /// Whether the turn has had an error, and the model has written nothing since.
    #[serde(default)]
    has_failed: bool,
}

impl Parser for Rollout {
    fn record(&mut self, line: &Json, sink: &mut Sink) {
        let (line_type, payload) = (line.str("type"), line.get("payload"));
        if !payload.is_object() {
            return sink.unknown(line_type);
        }
        match (&mut self.thread, line_type) {
            (None, "session_meta") => self.thread = Some(Thread::start(payload, sink)),
            (Some(thread), "session_meta") => thread.begin_ancestor_replay(payload, sink),
            (thread, _) => {
                let thread = thread.get_or_insert_with(|| Thread::start(&Json::Null, sink));
                if thread.is_left_by(line) {
                    self.parts.meter.end_turn(thread, sink);
                }
                let is_untraceable = thread.is_untraceable_copy(line, sink);
                if payload.str("type") == "token_count" {
                    let is_copy = is_untraceable || thread.is_replaying();
                    self.parts.limits.read(payload, is_copy, thread, sink);
                }
                if is_untraceable {
                    self.parts.meter.skip(payload);
                } else {
                    self.parts.read(line_type, payload, thread, sink);
                }
            }
        }
    }

    fn pause(&mut self, sink: &mut Sink) {
        if let Some(thread) = &self.thread {
            self.parts.meter.pause(thread, sink);
        }
    }
}

impl RolloutParts {
    fn read(&mut self, line_type: &str, payload: &Json, thread: &mut Thread, sink: &mut Sink) {
        let payload_type = payload.str("type");
        match (line_type, payload_type) {
            ("turn_context", _) => {
                thread.is_reviewing = false;
                self.meter.configure(payload);
                thread.tracker.enter(payload.str("cwd"), "", sink);
                if !thread.is_in_ancestors_turn() {
                    thread.tracker.model(&thread.model_name(payload.str("model")), sink);
                }
            }
            ("token_usage_record", _) => self.meter.record(payload, thread, sink),
            ("compacted", _) => thread.emit_next(
                Fact::ContextCompacted,
                Content::text(payload.str("message")),
                sink,
            ),
            ("inter_agent_communication", _) => {
                if let Some(text) = payload.non_empty("content") {
                    let id = format!("sent {}", thread.next_id(line_type, sink));
                    thread.emit(&id, Fact::MessageReceived, Content::text(text), sink);
                }
            }
            _ if BOOKKEEPING.contains(&line_type) || BOOKKEEPING.contains(&payload_type) => {}
            ("response_item", _) => {
                self.has_failed &= payload_type.ends_with("_output");
                self.meter.saw_response_item(payload, thread);
                self.response_item(payload, thread, sink);
            }
            ("event_msg", _) => self.event(payload, thread, sink),
            (other, _) => sink.unknown(other),
        }
    }

    fn response_item(&mut self, item: &Json, thread: &mut Thread, sink: &mut Sink) {
        match item.str("type") {
            "message" => self.messages.model_facing(item, thread, sink),
            "agent_message" => {
                thread.emit_next(Fact::MessageReceived, messages::parts(item.get("content")), sink)
            }
            "reasoning" => messages::reasoning(item, thread, sink),
            "function_call" | "custom_tool_call" | "local_shell_call" | "web_search_call"
            | "tool_search_call" => {
                self.tools.called(item, thread, sink);
            }
            "image_generation_call" => self.tools.image_generated(item, thread, sink),
            "function_call_output" | "custom_tool_call_output" | "tool_search_output" => {
                self.tools.answered(item, thread, sink);
            }
            other => sink.unknown(&format!("response_item/{other}")),
        }
    }

    fn event(&mut self, event: &Json, thread: &mut Thread, sink: &mut Sink) {
        let has_failed = self.has_failed;
        let mut end = |outcome, text: &str| {
            self.has_failed = false;
            self.meter.end_turn(thread, sink);
            thread.is_reviewing = false;
            thread.emit_next(Fact::TurnEnded { outcome }, Content::text(text), sink)
        };
        match event.str("type") {
            "task_complete" | "turn_complete" => match event.get("error") {
                // Older versions give the error only as an event of its own.
                Json::Null if has_failed => end(TurnOutcome::Failed, ""),
                Json::Null => end(TurnOutcome::Completed, ""),
                error => end(TurnOutcome::Failed, error.as_str().unwrap_or(error.str("message"))),
            },
            "turn_aborted" if event.str("reason") == "review_ended" => {
                end(TurnOutcome::Completed, "")
            }
            "turn_aborted" => end(TurnOutcome::Interrupted, ""),
            "task_started" | "turn_started" => {
                self.has_failed = false;
                if thread.is_in_imported_turn() {
                    thread.emit_next(Fact::TurnImported, Content::default(), sink);
                }
            }
            "entered_review_mode" => review_started(event, thread, sink),
            "sub_agent_activity" => sub_agent_activity(event, event.str("event_id"), thread, sink),
            "collab_agent_spawn_end" => {
                let (call, child) = (event.str("call_id"), event.str("new_thread_id"));
                sub_agent_started(call, child, event.str("new_agent_nickname"), thread, sink);
            }
            "undo_completed" => {
                let id = format!("undo {}", thread.next_id("undo", sink));
                thread.emit(&id, Fact::CommandTyped, Content::subject("/undo"), sink);
            }
            "user_message" => {
                self.messages.prompted(event.str("message").into(), false, thread, sink)
            }
            "agent_message" => {
                self.messages.replied(event.str("message").into(), true, thread, sink)
            }
            "token_count" => self.meter.running_total(event.get("info"), thread, sink),
            "item_completed" => self.item(event.get("item"), thread, sink),
            "exec_command_end" => self.tools.command_ended(event, thread, sink),
            "mcp_tool_call_end" => self.tools.mcp_call_ended(event, thread, sink),
            "patch_apply_end" => self.tools.files_changed(event, thread, sink),
            "thread_settings_applied" => self.meter.replace_settings(event.get("thread_settings")),
            // The name is the parent's.
            "thread_name_updated" if thread.is_sub_agent && thread.is_in_ancestors_turn() => {}
            "thread_name_updated" => {
                thread.tracker.title(event.str("thread_name"), TitleOrigin::Vendor, sink)
            }
            kind @ ("error" | "stream_error") => {
                // Codex retries after a stream's error.
                self.has_failed |= kind == "error";
                let fact = Fact::NoticeGiven { notice: NoticeKind::ApiError };
                thread.emit_next(fact, Content::text(event.str("message")), sink);
            }
            "thread_rolled_back" => {
                let text = format!("Turns rolled back: {}", event.get("num_turns"));
                thread.emit_next(
                    Fact::NoticeGiven { notice: NoticeKind::Info },
                    Content::text(text),
                    sink,
                );
            }
            other => sink.unknown(&format!("event_msg/{other}")),
        }
    }

    fn item(&mut self, item: &Json, thread: &mut Thread, sink: &mut Sink) {
        let text = || messages::parts(item.get("content")).text;
        match item.str("type") {
            "UserMessage" => self.messages.prompted(text(), true, thread, sink),
            "AgentMessage" => self.messages.replied(text(), true, thread, sink),
            "CommandExecution" => self.tools.command_ended(item, thread, sink),
            "McpToolCall" => self.tools.mcp_call_ended(item, thread, sink),
            "FileChange" => self.tools.files_changed(item, thread, sink),
            "SubAgentActivity" => sub_agent_activity(item, item.str("id"), thread, sink),
            "EnteredReviewMode" => review_started(item, thread, sink),
            "HookPrompt" => {
                let id = format!("hook {}", thread.next_id("hook", sink));
                let fact = Fact::NoticeGiven { notice: NoticeKind::Injected };
                thread.emit(&id, fact, messages::parts(item.get("fragments")), sink);
            }
            known if REPEATED_ITEMS.contains(&known) => {}
            other => sink.unknown(&format!("item_completed/{other}")),
        }
    }
}

fn review_started(review: &Json, thread: &mut Thread, sink: &mut Sink) {
    if !std::mem::replace(&mut thread.is_reviewing, true) {
        let id = format!("review {}", thread.next_id("review", sink));
        let command = format!("/review {}", review.str("user_facing_hint"));
        thread.emit(&id, Fact::CommandTyped, Content::subject(command.trim_end()), sink);
    }
}

fn sub_agent_activity(activity: &Json, call: &str, thread: &Thread, sink: &mut Sink) {
    if activity.str("kind") == "started" {
        let (child, path) = (activity.str("agent_thread_id"), activity.str("agent_path"));
        sub_agent_started(call, child, path, thread, sink);
    }
}

fn sub_agent_started(call: &str, child: &str, name: &str, thread: &Thread, sink: &mut Sink) {
    if !child.is_empty() {
        let call = json::ident(call);
        let fact = Fact::SubAgentStarted { child: session_id(child), call: Some(call.clone()) };
        thread.emit(&call, fact, Content::subject(name), sink);
    }
}
