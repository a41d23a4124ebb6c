//! Claude Code's stream. A sub-agent's work is left to its own history file.

use annals_domain::{Content, Fact, NoticeKind, Outcome, Tokens, TurnOutcome, gate::Call};

use super::stream::{LiveStream, count, describe};
use crate::{
    change::Edit,
    json::{self, Fields, Json, text_of},
    vendors::claude_code::{
        row::blocks,
        status::streamed_limits,
        tools::{action, exit_code},
        usage,
    },
};

pub(super) fn read(line: &Json, stream: &mut LiveStream) {
    stream.identify(line.non_empty("session_id"));
    if line.non_empty("parent_tool_use_id").is_some() {
        return;
    }
    let content = line.get("message").get("content").items();
    match line.str("type") {
        "system" => system(line, stream),
        "assistant" if line.get("message").str("model") == "<synthetic>" => {}
        "assistant" => {
            // A background task that finishes starts another turn.
            stream.ending = None;
            for block in content {
                match block.str("type") {
                    "text" => stream.say(Fact::AssistantSpoke, block.str("text")),
                    "thinking" => stream.say(Fact::ReasoningNoted, block.str("thinking")),
                    "tool_use" => {
                        let (name, input) = (block.str("name"), block.get("input"));
                        stream.called(block.str("id"), &describe(name, action(name), input), input);
                    }
                    _ => {}
                }
            }
        }
        "user" => {
            let results = content.iter().filter(|block| block.str("type") == "tool_result");
            results.for_each(|block| finished(line, block, stream));
        }
        "rate_limit_event" => {
            let all = streamed_limits(line.get("rate_limit_info")).into_iter();
            let changed = all.filter(|reading| stream.limits.update(reading));
            stream.facts.extend(changed.map(|it| (Fact::LimitReported(it), Content::default())));
        }
        "result" => result(line, stream),
        _ => {}
    }
}

pub(super) fn hooked(hook: &Json, stream: &mut LiveStream) -> (String, Call) {
    let call = hooked_call(hook);
    if hook.non_empty("agent_id").is_none() {
        stream.called(hook.str("tool_use_id"), &call, hook.get("tool_input"));
    }
    (json::ident(hook.str("tool_use_id")), call)
}

/// The call that a hook is told of.
pub(crate) fn hooked_call(hook: &Json) -> Call {
    let (name, input) = (hook.str("tool_name"), hook.get("tool_input"));
    let mut call = describe(name, action(name), input);
    // Monitor, for one, runs a shell command under another name.
    if let Some(command) = input.non_empty("command").filter(|_| !call.is_opaque) {
        (call.action, call.subject) = (annals_domain::Action::RunCommand, command.into());
    }
    call
}

fn system(line: &Json, stream: &mut LiveStream) {
    match line.str("subtype") {
        "init" => {
            stream.version = line.non_empty("claude_code_version").map(json::ident);
            stream.model = line.str("model").into();
        }
        "compact_boundary" => stream.facts.push((Fact::ContextCompacted, Content::default())),
        "model_fallback" => stream.notice(NoticeKind::Info, line.str("content")),
        "api_retry" => {
            let text = format!("{}; trying again", line.non_empty("error").unwrap_or("It failed"));
            stream.notice(NoticeKind::ApiError, &text);
        }
        _ => {}
    }
}

fn finished(line: &Json, block: &Json, stream: &mut LiveStream) {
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
        let created = stream.change(details.str("filePath"), Edit::Created(details.str("content")));
        stream.changes(id, vec![created]);
    }
    stream.finished(id, outcome, exit_code, output);
}

/// A fatal error has the subtype `success`, and an interruption exits with 0.
fn result(line: &Json, stream: &mut LiveStream) {
    // Unlike `usage`, this includes sub-agents and compaction. Unlike `modelUsage`, it excludes
    // earlier runs.
    if let Some(models) = line.get("model_usage_since_last_result").iter_object() {
        for (model, used) in models {
            let tokens = Tokens {
                input: count(used, "inputTokens"),
                output: count(used, "outputTokens"),
                cache_read: count(used, "cacheReadInputTokens"),
                cache_write: count(used, "cacheCreationInputTokens"),
            };
            stream.used(model, tokens);
        }
    } else if let Ok(Some(usage)) = usage::read("", line.get("usage")) {
        stream.used("", usage.tokens);
    }
    let errors = text_of(line.get("errors"));
    let reasons = [line.str("result"), &errors, line.str("subtype")];
    let reason = reasons.into_iter().find(|reason| !reason.is_empty()).unwrap_or_default();
    if line.str("terminal_reason").starts_with("aborted") {
        stream.end(TurnOutcome::Interrupted, "");
    } else if line.flag("is_error") || line.str("subtype").starts_with("error") {
        stream.end(TurnOutcome::Failed, reason);
    } else {
        stream.end(TurnOutcome::Completed, "");
    }
}
