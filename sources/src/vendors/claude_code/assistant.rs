//! `assistant` rows: one content block each, all repeating their response's usage.

use annals_domain::{Accuracy, Content, Fact, TurnOutcome, Usage};

use super::{
    AGENT,
    responses::Responses,
    row::{Row, blocks},
    tools::OpenCalls,
    usage,
};
use crate::{
    json::{self, Fields, Json},
    recent_map::RecentMap,
    sink::Sink,
};

/// The model named on rows that Claude Code wrote itself.
const SYNTHETIC: &str = "<synthetic>";

pub(super) fn read(
    row: &Row,
    calls: &mut OpenCalls,
    responses: &mut Responses,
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

    let used = usage::read(message.str("model"), message.get("usage")).unwrap_or_else(|bad| {
        sink.problem(bad.to_string());
        None
    });
    let id = message.non_empty("id").or(row.json.non_empty("requestId")).unwrap_or(&row.id);
    let response = responses.name(row, id, used.as_ref());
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
            "tool_use" | "server_tool_use" => calls.called(row, id, &response, block, sink),
            result if result.ends_with("_tool_result") => calls.finished(row, block, sink),
            other => sink.unknown(&format!("assistant/{other}")),
        }
    }

    if let Some(usage) = used {
        report(row, &response, usage, reported, sink);
    }
    match usage::side_calls(row.json) {
        Ok(side_calls) => side_calls.into_iter().enumerate().for_each(|(number, usage)| {
            report(row, &format!("{response} {number}"), usage, reported, sink);
        }),
        Err(bad) => sink.problem(bad.to_string()),
    }
    if spoke && matches!(message.str("stop_reason"), "end_turn" | "stop_sequence" | "refusal") {
        row.emit("", Fact::TurnEnded { outcome: TurnOutcome::Completed }, Content::default(), sink);
    }
}

/// Whether `row` is a reply with no stop reason, as some versions write even the last of a turn.
pub(super) fn may_end_turn(row: &Json) -> bool {
    let message = row.get("message");
    message.get("stop_reason").is_null()
        && message.str("model") != SYNTHETIC
        && message.get("content").items().last().is_some_and(|block| block.str("type") == "text")
}

/// Emits the usage of the model call named `call`, unless its previous row said the same.
fn report(
    row: &Row,
    call: &str,
    mut usage: Usage,
    reported: &mut RecentMap<Usage, 16>,
    sink: &mut Sink,
) {
    if row.is_relayed {
        // Only tool calls are relayed, and with the output that was counted when they began.
        usage.accuracy = Accuracy::Incomplete;
    }
    let seen_as = format!("{} {}", row.session, json::ident(call));
    if reported.get(&seen_as) != Some(&usage) {
        reported.insert(seen_as, usage.clone());
        let fact = Fact::UsageReported(usage);
        sink.emit(row.session, &[AGENT, call, fact.kind()], fact, Content::default());
    }
}
