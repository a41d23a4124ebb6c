//! Codex's stream, which reports items where its history file has calls.

use annals_domain::{
    Action, ChangeKind, Content, Fact, NoticeKind, Outcome, Tokens, TurnOutcome, gate::Call,
};

use super::stream::{LiveStream, describe};
use crate::{
    change::Change,
    json::{self, Fields, Json, text_of},
    vendors::codex::usage::tokens,
};

pub(super) fn read(line: &Json, stream: &mut LiveStream) {
    match line.str("type") {
        "thread.started" => stream.identify(line.non_empty("thread_id")),
        "item.started" => item(line.get("item"), false, stream),
        "item.completed" => item(line.get("item"), true, stream),
        // It reconnects after these; only `turn.failed` is the end.
        "error" => stream.notice(NoticeKind::ApiError, line.str("message")),
        "turn.failed" => stream.end(TurnOutcome::Failed, line.get("error").str("message")),
        "turn.completed" => {
            // The total of the whole thread.
            let (total, spent) = (tokens(line.get("usage")).unwrap_or_default(), stream.spent);
            let used = Tokens {
                input: total.input.saturating_sub(spent.input),
                output: total.output.saturating_sub(spent.output),
                cache_read: total.cache_read.saturating_sub(spent.cache_read),
                cache_write: total.cache_write.saturating_sub(spent.cache_write),
            };
            stream.used("", used);
            stream.end(TurnOutcome::Completed, "");
        }
        _ => {}
    }
}

pub(super) fn hooked(hook: &Json, stream: &mut LiveStream) -> (String, Call) {
    let (id, call) = (hook.str("tool_use_id"), hooked_call(hook));
    if call.action != Action::Other {
        stream.called(id, &call, hook.get("tool_input"));
    }
    (json::ident(id), call)
}

/// The call that a hook is told of.
pub(crate) fn hooked_call(hook: &Json) -> Call {
    let input = hook.get("tool_input");
    match hook.str("tool_name") {
        "Bash" => describe("exec_command", Action::RunCommand, input),
        "apply_patch" => patch(patched_files(input.str("command"))),
        other => describe(other, Action::Other, input),
    }
}

fn item(item: &Json, is_finished: bool, stream: &mut LiveStream) {
    let changes = item.get("changes").items();
    let (call, input) = match item.str("type") {
        "agent_message" if is_finished => {
            return stream.say(Fact::AssistantSpoke, item.str("text"));
        }
        "reasoning" if is_finished => return stream.say(Fact::ReasoningNoted, item.str("text")),
        "error" if is_finished => return stream.notice(NoticeKind::Info, item.str("message")),
        "command_execution" => {
            let subject = unwrapped(item.str("command"));
            (Call { subject, ..describe("exec_command", Action::RunCommand, item) }, &Json::Null)
        }
        "file_change" => (patch(changes.iter().map(|it| it.str("path")).collect()), &Json::Null),
        "web_search" => (describe("web_search", Action::Search, item), &Json::Null),
        "collab_tool_call" | "mcp_tool_call" => {
            let (tool, input) = (item.str("tool"), item.get("arguments"));
            let action = if tool == "spawn_agent" { Action::Delegate } else { Action::Other };
            (describe(tool, action, input), input)
        }
        _ => return,
    };
    let id = announced(item.str("id"), &call, stream).unwrap_or_else(|| item.str("id").into());
    stream.called(&id, &call, input);
    if !is_finished {
        return;
    }
    let change = |change: &Json| {
        let kind = match change.str("kind") {
            "add" => ChangeKind::Created,
            "delete" => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        Change::of(change.str("path"), kind)
    };
    stream.changes(&id, changes.iter().map(change).collect());
    let outcome = match item.str("status") {
        "failed" => Outcome::Failed,
        "declined" => Outcome::Refused,
        _ => Outcome::Ok,
    };
    let said = text_of(item.get("result").get("content"));
    let output = [item.str("aggregated_output"), &said, item.get("error").str("message")].concat();
    stream.finished(&id, outcome, item.get("exit_code").as_i64(), Content::text(output));
}

/// The id under which a hook already announced the call that `item` reports.
fn announced(item: &str, call: &Call, stream: &mut LiveStream) -> Option<String> {
    let fitting = stream.open.iter_mut().rev().filter(|(id, open)| match &open.alias {
        Some(alias) => alias == item,
        None => {
            let is_same = call.action == Action::Edit || open.subject == call.subject;
            !id.starts_with("item_") && open.action == call.action && is_same
        }
    });
    let (id, open) = fitting.min_by_key(|(_, open)| open.alias.is_none())?;
    open.alias = Some(item.into());
    Some(id.into())
}

fn patch(files: Vec<&str>) -> Call {
    let (subject, paths) = (files.join(", "), files.into_iter().map(Into::into).collect());
    Call { subject, paths, ..describe("apply_patch", Action::Edit, &Json::Null) }
}

fn patched_files(patch: &str) -> Vec<&str> {
    let headers =
        patch.lines().filter_map(|line| line.trim().strip_prefix("*** ")?.split_once(": "));
    headers.map(|(_, path)| path.trim()).collect()
}

/// The command that `/bin/bash -lc 'command'` runs.
fn unwrapped(line: &str) -> String {
    let wrapped = [" -lc ", " -c "].into_iter().find_map(|flag| {
        line.split_once(flag).filter(|(shell, _)| shell.ends_with("sh") && !shell.contains(' '))
    });
    let Some((_, word)) = wrapped else { return line.into() };
    let (mut command, mut quote, mut rest) = (String::new(), None, word.chars().peekable());
    while let Some(next) = rest.next() {
        match (quote, next) {
            (None, '\'' | '"') => quote = Some(next),
            (Some(open), _) if open == next => quote = None,
            (None, '\\') => command.extend(rest.next()),
            (Some('"'), '\\') => {
                command.push(rest.next_if(|it| "$`\"\\".contains(*it)).unwrap_or(next))
            }
            _ => command.push(next),
        }
    }
    command
}
