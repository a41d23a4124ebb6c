//! Claude Code's stream. A sub-agent's work is left to its own history file.

use annals_domain::{Content, Fact, NoticeKind, Outcome, Tokens, TurnOutcome, gate::Call};

use super::tale::{Tale, count, describe};
use crate::{
    change::Edit,
    json::{self, Fields, Json, text_of},
    vendors::claude_code::{
        assistant,
        tools::{action, exit_code},
        user::blocks,
    },
};

pub(super) fn read(line: &Json, tale: &mut Tale) {
    tale.identify(line.filled("session_id"));
    if line.filled("parent_tool_use_id").is_some() {
        return;
    }
    let content = line.get("message").get("content").items();
    match line.str("type") {
        "system" => system(line, tale),
        "assistant" if line.get("message").str("model") == "<synthetic>" => {}
        "assistant" => {
            // A background task that finishes starts another turn.
            tale.ending = None;
            for block in content {
                match block.str("type") {
                    "text" => tale.say(Fact::AssistantSpoke, block.str("text")),
                    "thinking" => tale.say(Fact::ReasoningNoted, block.str("thinking")),
                    "tool_use" => {
                        let (name, input) = (block.str("name"), block.get("input"));
                        tale.called(block.str("id"), &describe(name, action(name), input), input);
                    }
                    _ => {}
                }
            }
        }
        "user" => {
            let results = content.iter().filter(|block| block.str("type") == "tool_result");
            results.for_each(|block| finished(line, block, tale));
        }
        "result" => result(line, tale),
        _ => {}
    }
}

pub(super) fn hooked(hook: &Json, tale: &mut Tale) -> (String, Call) {
    let (name, input) = (hook.str("tool_name"), hook.get("tool_input"));
    let mut call = describe(name, action(name), input);
    // Monitor, for one, runs a shell command under another name.
    if let Some(command) = input.filled("command").filter(|_| !call.is_opaque) {
        (call.action, call.subject) = (annals_domain::Action::RunCommand, command.into());
    }
    if hook.filled("agent_id").is_none() {
        tale.called(hook.str("tool_use_id"), &call, input);
    }
    (json::ident(hook.str("tool_use_id")), call)
}

fn system(line: &Json, tale: &mut Tale) {
    match line.str("subtype") {
        "init" => {
            tale.version = line.filled("claude_code_version").map(json::ident);
            tale.model = line.str("model").into();
        }
        "compact_boundary" => tale.said.push((Fact::ContextCompacted, Content::default())),
        "model_fallback" => tale.notice(NoticeKind::Info, line.str("content")),
        "api_retry" => {
            let text = format!("{}; trying again", line.filled("error").unwrap_or("It failed"));
            tale.notice(NoticeKind::ApiError, &text);
        }
        _ => {}
    }
}

fn finished(line: &Json, block: &Json, tale: &mut Tale) {
    let (id, output) = (block.str("tool_use_id"), blocks(block.get("content")));
    let about = line.get("tool_result_meta").items().iter().find(|meta| meta.str("id") == id);
    let about = about.unwrap_or(&Json::Null);
    let outcome = match (about.str("call_ended"), about.str("non_execution_kind")) {
        ("stopped_during_run", _) => Outcome::Interrupted,
        _ if !block.flag("is_error") => Outcome::Ok,
        (_, "") => Outcome::Failed,
        _ => Outcome::Refused,
    };
    let exit_code = exit_code(outcome, &output.text);
    let details = line.get("tool_use_result");
    if details.str("type") == "create" {
        let created = tale.change(details.str("filePath"), Edit::Created(details.str("content")));
        tale.changes(id, vec![created]);
    }
    tale.finished(id, outcome, exit_code, output);
}

/// A fatal error has the subtype `success`, and an interruption exits with 0.
fn result(line: &Json, tale: &mut Tale) {
    // Unlike `usage`, this has sub-agents and compaction; unlike `modelUsage`, no earlier run.
    if let Some(models) = line.get("model_usage_since_last_result").iter_object() {
        for (model, used) in models {
            let tokens = Tokens {
                input: count(used, "inputTokens"),
                output: count(used, "outputTokens"),
                cache_read: count(used, "cacheReadInputTokens"),
                cache_write: count(used, "cacheCreationInputTokens"),
            };
            tale.used(model, tokens);
        }
    } else if let Ok(Some(usage)) = assistant::usage("", line.get("usage")) {
        tale.used("", usage.tokens);
    }
    let errors = text_of(line.get("errors"));
    let reasons = [line.str("result"), &errors, line.str("subtype")];
    let reason = reasons.into_iter().find(|reason| !reason.is_empty()).unwrap_or_default();
    if line.str("terminal_reason").starts_with("aborted") {
        tale.end(TurnOutcome::Interrupted, "");
    } else if line.flag("is_error") || line.str("subtype").starts_with("error") {
        tale.end(TurnOutcome::Failed, reason);
    } else {
        tale.end(TurnOutcome::Completed, "");
    }
}
