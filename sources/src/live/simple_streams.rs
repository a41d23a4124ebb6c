//! Output formats in which each line is one message, call or result.

use annals_domain::{Action, Content, Fact, NoticeKind, Outcome, Tokens, TurnOutcome};

use super::stream::{LiveStream, count, describe};
use crate::{
    json::{self, Fields, Json, text_of},
    vendors::copilot,
    vendors::gemini,
    vendors::opencode,
};

pub(super) fn gemini(line: &Json, stream: &mut LiveStream) {
    let (id, error) = (line.str("tool_id"), line.get("error"));
    match line.str("type") {
        "init" => stream.identify(line.non_empty("session_id")),
        "message" if line.str("role") == "assistant" => {
            stream.fragment(Fact::AssistantSpoke, line.str("content"));
        }
        "tool_use" => {
            let (name, input) = (line.str("tool_name"), line.get("parameters"));
            stream.called(id, &describe(name, gemini::tools::action(name), input), input);
        }
        "tool_result" => {
            let outcome = match (line.str("status"), error.str("type")) {
                ("success", _) => Outcome::Ok,
                (_, "tool_not_registered" | "policy_violation") => Outcome::Refused,
                _ => Outcome::Failed,
            };
            let output = line.non_empty("output").unwrap_or(error.str("message"));
            stream.finished(id, outcome, None, Content::text(output));
        }
        "error" => stream.notice(NoticeKind::ApiError, line.str("message")),
        "result" => {
            for (model, used) in line.get("stats").get("models").iter_object().into_iter().flatten()
            {
                let (sent, cache_read) = (count(used, "input_tokens"), count(used, "cached"));
                // Reasoning shows only in the total.
                let output = count(used, "total_tokens").saturating_sub(sent);
                let input = sent.saturating_sub(cache_read);
                stream.used(model, Tokens { input, output, cache_read, cache_write: 0 });
            }
            match line.str("status") {
                "success" => stream.end(TurnOutcome::Completed, ""),
                _ => stream.end(TurnOutcome::Failed, error.str("message")),
            }
        }
        _ => {}
    }
}

/// Chat messages. The only sign of the turn's end is a reply that calls no tool.
pub(super) fn kimi(line: &Json, stream: &mut LiveStream) {
    let content = line.get("content");
    match line.str("role") {
        "meta" => stream.identify(line.non_empty("session_id")),
        "assistant" => {
            content
                .items()
                .iter()
                .for_each(|part| stream.say(Fact::ReasoningNoted, part.str("think")));
            stream.say(Fact::AssistantSpoke, &text_of(content));
            stream.end(TurnOutcome::Completed, "");
            for call in line.get("tool_calls").items() {
                let (name, given) =
                    (call.get("function").str("name"), call.get("function").str("arguments"));
                let action = match name {
                    "Bash" | "Shell" => Action::RunCommand,
                    "Read" | "ReadFile" => Action::Read,
                    "Write" | "WriteFile" | "Edit" | "StrReplaceFile" => Action::Edit,
                    "Glob" | "Grep" | "SearchWeb" | "WebSearch" => Action::Search,
                    "Agent" | "Task" => Action::Delegate,
                    _ => Action::Other,
                };
                let mut emit = |input: &Json| {
                    stream.called(call.str("id"), &describe(name, action, input), input)
                };
                let _ = json::for_each_record(given.as_bytes(), &mut emit);
                // Record the call even if its arguments are not a JSON object.
                emit(&Json::Str(given.into()));
                stream.ending = None;
            }
        }
        "tool" => {
            let output = text_of(content);
            let outcome =
                if output.starts_with("<system>ERROR") { Outcome::Failed } else { Outcome::Ok };
            let exit_code = super::kimi::exit_code(&output);
            stream.finished(line.str("tool_call_id"), outcome, exit_code, Content::text(output));
        }
        _ => {}
    }
}

pub(super) fn copilot(line: &Json, stream: &mut LiveStream) {
    let data = line.get("data");
    match line.str("type") {
        _ if line.flag("ephemeral") || line.non_empty("agentId").is_some() => {}
        "assistant.message" => {
            stream.say(Fact::ReasoningNoted, data.str("reasoningText"));
            stream.say(Fact::AssistantSpoke, data.str("content"));
            for request in data.get("toolRequests").items() {
                let (name, input) = (request.str("name"), request.get("arguments"));
                let call = describe(name, copilot::tools::action(name, input), input);
                stream.called(request.str("toolCallId"), &call, input);
            }
        }
        "tool.execution_complete" => {
            let outcome = match data.get("error").str("code") {
                _ if data.flag("success") => Outcome::Ok,
                "denied" | "rejected" => Outcome::Refused,
                _ => Outcome::Failed,
            };
            let output =
                data.get("error").non_empty("message").unwrap_or(data.get("result").str("content"));
            let exit_code = data.get("shellExecution").get("exitCode").as_i64();
            stream.finished(data.str("toolCallId"), outcome, exit_code, Content::text(output));
        }
        "session.error" => stream.end(TurnOutcome::Failed, data.str("message")),
        "result" => {
            stream.identify(line.non_empty("sessionId"));
            if stream.ending.is_none() {
                stream.end(TurnOutcome::Completed, "");
            }
        }
        _ => {}
    }
}

/// Parts come when they are finished, and nothing follows the last step.
pub(super) fn opencode(line: &Json, stream: &mut LiveStream) {
    stream.identify(line.non_empty("sessionID"));
    let part = line.get("part");
    match line.str("type") {
        "step_start" => stream.ending = None,
        "text" => stream.say(Fact::AssistantSpoke, part.str("text")),
        "reasoning" => stream.say(Fact::ReasoningNoted, part.str("text")),
        "tool_use" => {
            let (id, name, state) = (part.str("callID"), part.str("tool"), part.get("state"));
            let input = state.get("input");
            stream.called(id, &describe(name, opencode::tools::action(name), input), input);
            let outcome = match state.str("error") {
                "" => Outcome::Ok,
                error if error.starts_with("The user rejected") => Outcome::Refused,
                _ => Outcome::Failed,
            };
            let output = Content::text(state.non_empty("error").unwrap_or(state.str("output")));
            stream.finished(id, outcome, state.get("metadata").get("exit").as_i64(), output);
        }
        "step_finish" => {
            let used = part.get("tokens");
            let tokens = Tokens {
                input: count(used, "input"),
                output: count(used, "output") + count(used, "reasoning"),
                cache_read: count(used.get("cache"), "read"),
                cache_write: count(used.get("cache"), "write"),
            };
            stream.used("", tokens);
            stream.end(TurnOutcome::Completed, "");
        }
        "error" => {
            let error = line.get("error");
            stream.end(
                TurnOutcome::Failed,
                error.get("data").non_empty("message").unwrap_or(error.str("name")),
            );
        }
        _ => {}
    }
}
