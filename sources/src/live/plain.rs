//! The streams in which a line is simply a message, a call or a result.

use annals_domain::{Action, Content, Fact, NoticeKind, Outcome, Tokens, TurnOutcome};

use super::tale::{Tale, count, describe};
use crate::{
    json::{self, Fields, Json, text_of},
    vendors::copilot,
    vendors::gemini,
    vendors::opencode,
};

pub(super) fn gemini(line: &Json, tale: &mut Tale) {
    let (id, error) = (line.str("tool_id"), line.get("error"));
    match line.str("type") {
        "init" => tale.identify(line.filled("session_id")),
        "message" if line.str("role") == "assistant" => {
            tale.fragment(Fact::AssistantSpoke, line.str("content"));
        }
        "tool_use" => {
            let (name, input) = (line.str("tool_name"), line.get("parameters"));
            tale.called(id, &describe(name, gemini::tools::action(name), input), input);
        }
        "tool_result" => {
            let outcome = match (line.str("status"), error.str("type")) {
                ("success", _) => Outcome::Ok,
                (_, "tool_not_registered" | "policy_violation") => Outcome::Refused,
                _ => Outcome::Failed,
            };
            let output = line.filled("output").unwrap_or(error.str("message"));
            tale.finished(id, outcome, None, Content::text(output));
        }
        "error" => tale.notice(NoticeKind::ApiError, line.str("message")),
        "result" => {
            for (model, used) in line.get("stats").get("models").iter_object().into_iter().flatten()
            {
                let (sent, cache_read) = (count(used, "input_tokens"), count(used, "cached"));
                // Reasoning shows only in the total.
                let output = count(used, "total_tokens").saturating_sub(sent);
                let input = sent.saturating_sub(cache_read);
                tale.used(model, Tokens { input, output, cache_read, cache_write: 0 });
            }
            match line.str("status") {
                "success" => tale.end(TurnOutcome::Completed, ""),
                _ => tale.end(TurnOutcome::Failed, error.str("message")),
            }
        }
        _ => {}
    }
}

/// Chat messages, with no mark of the end but a reply that calls no tool.
pub(super) fn kimi(line: &Json, tale: &mut Tale) {
    let content = line.get("content");
    match line.str("role") {
        "meta" => tale.identify(line.filled("session_id")),
        "assistant" => {
            content
                .items()
                .iter()
                .for_each(|part| tale.say(Fact::ReasoningNoted, part.str("think")));
            tale.say(Fact::AssistantSpoke, &text_of(content));
            tale.end(TurnOutcome::Completed, "");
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
                let mut tell = |input: &Json| {
                    tale.called(call.str("id"), &describe(name, action, input), input)
                };
                let _ = json::for_each_record(given.as_bytes(), &mut tell);
                // Arguments that are no JSON object still belong to a call.
                tell(&Json::Str(given.into()));
                tale.ending = None;
            }
        }
        "tool" => {
            let output = text_of(content);
            let outcome =
                if output.starts_with("<system>ERROR") { Outcome::Failed } else { Outcome::Ok };
            let exit_code = super::kimi::exit_code(&output);
            tale.finished(line.str("tool_call_id"), outcome, exit_code, Content::text(output));
        }
        _ => {}
    }
}

pub(super) fn copilot(line: &Json, tale: &mut Tale) {
    let data = line.get("data");
    match line.str("type") {
        _ if line.flag("ephemeral") || line.filled("agentId").is_some() => {}
        "assistant.message" => {
            tale.say(Fact::ReasoningNoted, data.str("reasoningText"));
            tale.say(Fact::AssistantSpoke, data.str("content"));
            for request in data.get("toolRequests").items() {
                let (name, input) = (request.str("name"), request.get("arguments"));
                let call = describe(name, copilot::tools::action(name, input), input);
                tale.called(request.str("toolCallId"), &call, input);
            }
        }
        "tool.execution_complete" => {
            let outcome = match data.get("error").str("code") {
                _ if data.flag("success") => Outcome::Ok,
                "denied" | "rejected" => Outcome::Refused,
                _ => Outcome::Failed,
            };
            let output =
                data.get("error").filled("message").unwrap_or(data.get("result").str("content"));
            let exit_code = data.get("shellExecution").get("exitCode").as_i64();
            tale.finished(data.str("toolCallId"), outcome, exit_code, Content::text(output));
        }
        "session.error" => tale.end(TurnOutcome::Failed, data.str("message")),
        "result" => {
            tale.identify(line.filled("sessionId"));
            if tale.ending.is_none() {
                tale.end(TurnOutcome::Completed, "");
            }
        }
        _ => {}
    }
}

/// Parts come when they are finished, and nothing follows the last step.
pub(super) fn opencode(line: &Json, tale: &mut Tale) {
    tale.identify(line.filled("sessionID"));
    let part = line.get("part");
    match line.str("type") {
        "step_start" => tale.ending = None,
        "text" => tale.say(Fact::AssistantSpoke, part.str("text")),
        "reasoning" => tale.say(Fact::ReasoningNoted, part.str("text")),
        "tool_use" => {
            let (id, name, state) = (part.str("callID"), part.str("tool"), part.get("state"));
            let input = state.get("input");
            tale.called(id, &describe(name, opencode::tools::action(name), input), input);
            let outcome = match state.str("error") {
                "" => Outcome::Ok,
                error if error.starts_with("The user rejected") => Outcome::Refused,
                _ => Outcome::Failed,
            };
            let output = Content::text(state.filled("error").unwrap_or(state.str("output")));
            tale.finished(id, outcome, state.get("metadata").get("exit").as_i64(), output);
        }
        "step_finish" => {
            let used = part.get("tokens");
            let tokens = Tokens {
                input: count(used, "input"),
                output: count(used, "output") + count(used, "reasoning"),
                cache_read: count(used.get("cache"), "read"),
                cache_write: count(used.get("cache"), "write"),
            };
            tale.used("", tokens);
            tale.end(TurnOutcome::Completed, "");
        }
        "error" => {
            let error = line.get("error");
            tale.end(
                TurnOutcome::Failed,
                error.get("data").filled("message").unwrap_or(error.str("name")),
            );
        }
        _ => {}
    }
}
