//! `assistant` rows: one content block each, all repeating their response's usage.

use annals_domain::{Content, Fact, TurnOutcome, Usage};

use super::{
    AGENT,
    row::{Row, blocks},
    tools::OpenCalls,
    usage,
};
use crate::{
    json::{self, Fields},
    recent_map::RecentMap,
    sink::Sink,
};

/// The model named on rows that Claude Code wrote itself.
const SYNTHETIC: &str = "<synthetic>";

pub(super) fn read(
    row: &Row,
    calls: &mut OpenCalls,
    reported: &mut RecentMap<Usage, 16>,
    sink: &mut Sink,
) {
    let message = row.json.get("message");
    let content = message.get("content");
    if message.str("model") == SYNTHETIC || row.json.flag("isApiErrorMessage") {
        if row.json.flag("isApiErrorMessage") {
            let fact = Fact::TurnEnded { outcome: TurnOutcome::Failed };
            row.emit("", fact, blocks(content), sink);
        }
        return;
    }

    let response = message.non_empty("id").or(row.json.non_empty("requestId")).unwrap_or(&row.id);
    let mut spoke = false;
    let mut say = |fact: Fact, part: usize, text: &str, sink: &mut Sink| {
        if !text.trim().is_empty() {
            spoke |= fact == Fact::AssistantSpoke;
            row.emit(&part.to_string(), fact, Content::text(text), sink);
        }
    };
    say(Fact::AssistantSpoke, 0, content.as_str().unwrap_or_default(), sink);
    for (part, block) in content.items().iter().enumerate() {
        match block.str("type") {
            "text" => say(Fact::AssistantSpoke, part, block.str("text"), sink),
            "thinking" => say(Fact::ReasoningNoted, part, block.str("thinking"), sink),
            "redacted_thinking" => {}
            "tool_use" | "server_tool_use" => calls.called(row, response, block, sink),
            result if result.ends_with("_tool_result") => calls.finished(row, block, sink),
            other => sink.unknown(&format!("assistant/{other}")),
        }
    }

    match usage::read(message.str("model"), message.get("usage")) {
        Ok(Some(usage)) => {
            let seen_as = format!("{} {}", row.session, json::ident(response));
            if reported.get(&seen_as) != Some(&usage) {
                reported.insert(seen_as, usage.clone());
                let fact = Fact::UsageReported(usage);
                sink.emit(row.session, &[AGENT, response, fact.kind()], fact, Content::default());
            }
        }
        Ok(None) => {}
        Err(bad) => sink.problem(bad.to_string()),
    }
    if spoke && matches!(message.str("stop_reason"), "end_turn" | "stop_sequence" | "refusal") {
        row.emit("", Fact::TurnEnded { outcome: TurnOutcome::Completed }, Content::default(), sink);
    }
}
