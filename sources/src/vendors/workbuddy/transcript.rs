//! The rows of a transcript.

use annals_domain::{Content, Fact, NoticeKind, Relation, SessionId, TitleOrigin, TurnOutcome};
use serde::{Deserialize, Serialize};

use super::{
    AGENT,
    tools::{self, content},
    usage::{self, UsageMeter},
};
use crate::{
    change::PendingChanges,
    json::{self, Fields, Json, first_of, text_of},
    parser::Parser,
    prompt_tags::PromptTags,
    session_tracker::SessionTracker,
    sink::Sink,
    steps::StepWriter,
};

const PROMPT_TAGS: PromptTags = PromptTags {
    added: &[
        "system-reminder",
        "system_reminder",
        "user_info",
        "additional_data",
        "task-notification",
    ],
    typed: "user_query",
};
const BOOKKEEPING: &[&str] = &["file-history-snapshot", "session-meta", "turn-metrics", "summary"];
const INTERRUPTED: &str = "Interrupted by user";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Transcript {
    name: Option<String>,
    session: Option<SessionTracker>,
    pending: PendingChanges,
    meter: UsageMeter,
}

impl Parser for Transcript {
    fn record(&mut self, row: &Json, sink: &mut Sink) {
        let kind = match row.str("type") {
            "user" | "assistant" if row.get("message").is_object() => "message",
            other => other,
        };
        if let Some(at) = json::time(row.get("createdAt")).filter(|_| sink.stated.is_none()) {
            sink.date(at);
        }
        if BOOKKEEPING.contains(&kind) {
            return;
        }
        let name = self.name.get_or_insert_with(|| name(sink.origin.source_name, row));
        let (root, sub_agent) = match name.split_once('/') {
            Some((root, sub_agent)) => (root, Some(sub_agent)),
            None => (name.as_str(), None),
        };
        let id = SessionId::derive(AGENT, root, sub_agent);
        let session = self.session.get_or_insert_with(|| SessionTracker::new(id));

        match kind {
            "message" | "reasoning" | "function_call" | "function_call_result" => {}
            "ai-title" | "topic" => {
                let title = first_of(row, &["aiTitle", "topic", "title"]);
                return session.title(title, TitleOrigin::Generated, sink);
            }
            "custom-title" => {
                return session.title(row.str("customTitle"), TitleOrigin::Vendor, sink);
            }
            other => return sink.unknown(other),
        }
        session.start(AGENT, sub_agent.unwrap_or(root), None, sink);
        session.enter(row.str("cwd"), row.str("gitBranch"), sink);
        session.title(row.str("aiTitle"), TitleOrigin::Generated, sink);
        session.model(usage::model(row), sink);
        if sub_agent.is_some() {
            session.link(SessionId::derive(AGENT, root, None), Relation::SubAgent, sink);
        }

        let mut steps = StepWriter::new(id, row.str("id"), sink);
        match kind {
            "message" => message(row, sub_agent.is_some(), &mut self.pending, &mut steps),
            "reasoning" => {
                let texts = ["rawContent", "content"].map(|field| text_of(row.get(field)));
                let text = texts.into_iter().find(|text| !text.is_empty()).unwrap_or_default();
                // Writing a summary is no turn, and nothing would say that it had ended.
                let fact = match is_compacting(row) {
                    true => Fact::NoticeGiven { notice: NoticeKind::Info },
                    false => Fact::ReasoningNoted,
                };
                steps.say("", fact, Content::text(text));
            }
            "function_call" => tools::called(row, &mut self.pending, &mut steps),
            _ => tools::finished(row, root, &mut self.pending, &mut steps),
        }
        self.meter.read(row, &mut steps);
    }
}

/// The file's name, unless it was renamed: a fork's rows carry its parent's id, and a sub-agent's
/// an id that nothing else mentions.
fn name(source_name: &str, row: &Json) -> String {
    const UUID_BYTES: usize = 36;
    let stem = source_name.strip_suffix(".jsonl").unwrap_or(source_name);
    let was_renamed = stem.len() != UUID_BYTES && !stem.contains('/');
    json::ident(row.non_empty("sessionId").filter(|_| was_renamed).unwrap_or(stem))
}

fn is_compacting(row: &Json) -> bool {
    row.get("providerData").str("agent") == "compact"
}

fn message(row: &Json, is_sub_agent: bool, pending: &mut PendingChanges, steps: &mut StepWriter) {
    let body = if row.get("role").is_null() { row.get("message") } else { row };
    let (said, provider) = (content(body.get("content")), row.get("providerData"));
    let blocks = body.get("content").items();
    for (part, block) in blocks.iter().enumerate() {
        steps.say(&part.to_string(), Fact::ReasoningNoted, Content::text(block.str("thinking")));
    }
    let compacting = is_compacting(row);
    let error = provider.get("error").str("message");

    match body.str("role") {
        _ if provider.flag("isSummary") => steps.emit("", Fact::ContextCompacted, said),
        "assistant" if said.text == INTERRUPTED => steps.turn_ended(TurnOutcome::Interrupted, ""),
        "assistant" if !error.is_empty() => steps.turn_ended(TurnOutcome::Failed, error),
        "assistant" if compacting => steps.emit("", Fact::ContextCompacted, said),
        // The vendor's program also writes messages as the model and as the user.
        "assistant" if provider.flag("skipRun") => steps.notice("", NoticeKind::Info, &said.text),
        "assistant" => {
            steps.say("", Fact::AssistantSpoke, said);
            // Usage is on the last row of a response, so no call follows this one.
            if usage::is_in(row) && blocks.iter().all(|block| block.str("type") != "tool_use") {
                steps.turn_ended(TurnOutcome::Completed, "");
            }
        }
        "user" if compacting || provider.flag("isMeta") || provider.flag("isCompactInternal") => {
            steps.notice("", NoticeKind::Injected, &said.text);
        }
        "user" if is_sub_agent => steps.prompt(Fact::MessageReceived, said, &PROMPT_TAGS),
        "user" if provider.flag("skipRun") => local_command(&said.text, steps),
        "user" => steps.prompt(Fact::PromptSubmitted, said, &PROMPT_TAGS),
        "system" => steps.notice("", NoticeKind::Injected, &said.text),
        other => steps.sink.unknown(&format!("message/{other}")),
    }
    tools::in_message(body, pending, steps);
}

/// A command that never reached the model, or its output.
fn local_command(text: &str, steps: &mut StepWriter) {
    let inside = |tag| json::tagged(text, tag);
    let streams = ["local-command-stdout", "local-command-stderr", "bash-stdout", "bash-stderr"];
    let output = Vec::from_iter(streams.into_iter().filter_map(inside));
    if let Some(name) = inside("command-name") {
        let command = format!("{name} {}", inside("command-args").unwrap_or_default());
        steps.emit("", Fact::CommandTyped, Content::subject(command.trim()));
    } else if let Some(command) = inside("bash-input") {
        steps.emit("", Fact::CommandTyped, Content::subject(format!("!{command}")));
    } else if output.is_empty() {
        steps.notice("", NoticeKind::Injected, text);
    }
    steps.notice("output", NoticeKind::CommandOutput, output.join("\n").trim_end());
}
