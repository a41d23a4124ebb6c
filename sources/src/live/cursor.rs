//! The stream of Cursor's CLI, whose calls are objects such as `{"shellToolCall": {"args": …}}`.

use annals_domain::{Action, ChangeKind, Content, Fact, Outcome, Tokens, TurnOutcome};

use super::stream::{LiveStream, count, describe};
use crate::{
    change::{Change, Edit},
    json::{Fields, Json, any_of, text_of, to_text},
    path::absolute,
};

pub(super) fn read(line: &Json, stream: &mut LiveStream) {
    stream.identify(line.non_empty("session_id"));
    match line.str("type") {
        "system" => stream.model = line.non_empty("model").unwrap_or(&stream.model).into(),
        "thinking" => stream.fragment(Fact::ReasoningNoted, line.str("text")),
        "assistant" => {
            stream.say(Fact::AssistantSpoke, &text_of(line.get("message").get("content")))
        }
        "tool_call" => {
            let mut calls = line.get("tool_call").iter_object().into_iter().flatten();
            if let Some((kind, body)) = calls.find(|(_, body)| body.is_object()) {
                call(line, kind.trim_end_matches("ToolCall"), body, stream);
            }
        }
        "result" => {
            let usage = line.get("usage");
            let tokens = Tokens {
                input: count(usage, "inputTokens"),
                output: count(usage, "outputTokens"),
                cache_read: count(usage, "cacheReadTokens"),
                cache_write: count(usage, "cacheWriteTokens"),
            };
            stream.used("", tokens);
            match line.flag("is_error") || line.str("subtype").starts_with("error") {
                true => stream.end(TurnOutcome::Failed, line.str("result")),
                false => stream.end(TurnOutcome::Completed, ""),
            }
        }
        _ => {}
    }
}

fn call(line: &Json, kind: &str, body: &Json, stream: &mut LiveStream) {
    let action = match kind {
        "shell" => Action::RunCommand,
        "read" => Action::Read,
        "edit" | "write" | "delete" => Action::Edit,
        "grep" | "glob" | "ls" | "semSearch" | "webSearch" => Action::Search,
        "task" => Action::Delegate,
        _ => Action::Other,
    };
    let (id, input) = (line.str("call_id"), body.get("args"));
    let call = describe(body.non_empty("name").unwrap_or(kind), action, input);
    stream.called(id, &call, input);
    if line.str("subtype") != "completed" {
        return;
    }
    let mut results = body.get("result").iter_object().into_iter().flatten();
    let (verdict, result) = results.find(|(_, it)| it.is_object()).unwrap_or(("", &Json::Null));
    let outcome = match verdict {
        "success" => Outcome::Ok,
        "rejected" | "permissionDenied" => Outcome::Refused,
        "" => Outcome::Unknown,
        _ => Outcome::Failed,
    };
    if kind == "delete" {
        let deleted = Change::of(&absolute(&stream.folder, &call.subject), ChangeKind::Deleted);
        stream.changes(id, vec![deleted]);
    } else if let Some(after) = result.get("afterFullFileContent").as_str() {
        let before = result.get("beforeFullFileContent").as_str();
        let edit = before.map_or(Edit::Written(after), |before| Edit::Between(before, after));
        stream.changes(id, vec![stream.change(&call.subject, edit)]);
    }
    let output = match any_of(result, &["content", "message", "errorMessage", "error", "reason"]) {
        Some(text) => text.into(),
        None if action == Action::RunCommand => {
            [result.str("stdout"), result.str("stderr")].concat()
        }
        None => to_text(result),
    };
    stream.finished(id, outcome, result.get("exitCode").as_i64(), Content::text(output));
}
