//! Tool calls and their results, which come rows apart. The tools are Claude Code's.

use annals_domain::{ChangeKind, Content, Fact, Outcome, SessionId, TitleOrigin};

use super::AGENT;
use crate::{
    change::{Change, PendingChanges},
    json::{self, Fields, Json, first_of, text_of, to_text},
    session_tracker::SessionTracker,
    steps::{Call, StepWriter},
    vendors::claude_code::{
        row::blocks,
        tools::{SUBJECT_FIELDS, action, exit_code, outcome},
    },
};

const REFUSED_BY_PERSON: &[&str] = &["User rejected", "User denied", "The user doesn't want to"];

pub(super) fn called(row: &Json, pending: &mut PendingChanges, steps: &mut StepWriter) {
    let arguments = row.get("arguments");
    let parsed = arguments.as_str().and_then(|text| serde_json::from_str::<Json>(text).ok());
    let input = parsed.as_ref().unwrap_or(arguments);
    let response = row.get("providerData").non_empty("messageId");
    call(row.str("callId"), row.str("name"), input, response, pending, steps);
}

/// Reads the calls and results among the blocks of a message in Claude's style.
pub(super) fn in_message(message: &Json, pending: &mut PendingChanges, steps: &mut StepWriter) {
    for block in message.get("content").items() {
        match block.str("type") {
            "tool_use" => {
                let (id, name) = (block.str("id"), block.str("name"));
                call(id, name, block.get("input"), message.non_empty("id"), pending, steps);
            }
            "tool_result" => {
                let (call, output) = (block.str("tool_use_id"), blocks(block.get("content")));
                let outcome = outcome(&Json::Null, block, &output.text);
                steps.finished(call, outcome, exit_code(outcome, &output.text), output);
                pending
                    .ended(call, outcome)
                    .into_iter()
                    .for_each(|change| steps.changed(call, change));
            }
            _ => {}
        }
    }
}

fn call(
    id: &str,
    name: &str,
    input: &Json,
    response: Option<&str>,
    pending: &mut PendingChanges,
    steps: &mut StepWriter,
) {
    let call =
        Call { id, name, action: action(name), subject: first_of(input, SUBJECT_FIELDS), input };
    steps.called(&call, response);

    let path = first_of(input, &["file_path", "notebook_path"]);
    let change = match name {
        "Write" => Change::rewritten(path, None, input.str("content")),
        "Edit" => Change::replaced(path, [replacement(input)]),
        "MultiEdit" => Change::replaced(path, input.get("edits").items().iter().map(replacement)),
        "NotebookEdit" => Change::of(path, ChangeKind::Modified),
        _ => return,
    };
    pending.asked(id, change);
}

fn replacement<'a>(edit: &'a Json<'a>) -> (&'a str, &'a str) {
    (edit.str("old_string"), edit.str("new_string"))
}

/// `root` is the vendor's id for the session under which sub-agents are filed.
pub(super) fn finished(
    row: &Json,
    root: &str,
    pending: &mut PendingChanges,
    steps: &mut StepWriter,
) {
    let (call, result) = (row.str("callId"), row.get("providerData").get("toolResult"));
    let mut output = content(row.get("output"));
    if output == Content::default() && row.get("output").get("text").is_null() {
        output.text = to_text(row.get("output"));
    }
    let reason = output.text.strip_prefix("Error: ").unwrap_or(&output.text);
    let by_person = REFUSED_BY_PERSON.iter().any(|refusal| reason.starts_with(refusal));
    let response = result.get("rawResponse");
    let outcome = match row.str("status") {
        _ if response.flag("interrupted") => Outcome::Interrupted,
        _ if response.flag("sandboxDenied") => Outcome::Refused,
        "completed" | "" if response.flag("is_error") => Outcome::Failed,
        "completed" | "" if result.non_empty("error").is_none() => Outcome::Ok,
        "in_progress" => Outcome::Unknown,
        _ if by_person || reason.starts_with("Permission to use") => Outcome::Refused,
        _ if reason.starts_with("Interrupted") => Outcome::Interrupted,
        _ => Outcome::Failed,
    };
    let created = reason.starts_with("Successfully created");

    if by_person && outcome == Outcome::Refused {
        steps.user_decided(call, false);
    }
    sub_agent(call, result.get("subAgent"), root, steps);
    steps.finished(call, outcome, response.get("exitCode").as_i64(), output);
    if let Some(change) = pending.ended(call, outcome) {
        let shown = result.get("renderer");
        let whole = shown.get("value").as_str().filter(|_| row.str("name") == "Write");
        let before = shown.get("context").get("originalContent").as_str();
        let change = match change.written().or(whole) {
            Some(text) if created => Change::created(&change.path, text),
            Some(text) => Change::rewritten(&change.path, before, text),
            None => change,
        };
        steps.changed(call, change);
    }
}

fn sub_agent(call: &str, sub_agent: &Json, root: &str, steps: &mut StepWriter) {
    let Some(name) = sub_agent.non_empty("sessionId") else { return };
    let descriptor = sub_agent.get("descriptor");
    let root = descriptor.non_empty("rootSessionId").unwrap_or(root);
    let (child, task) = (SessionId::derive(AGENT, root, Some(name)), descriptor.str("description"));
    SessionTracker::new(child).title(task, TitleOrigin::Generated, steps.sink);
    let fact = Fact::SubAgentStarted { child, call: Some(json::ident(call)) };
    steps.emit(call, fact, Content::subject(task));
}

/// The text and pictures of a message or of a tool's output.
pub(super) fn content(blocks: &Json) -> Content {
    let images =
        blocks.items().iter().filter_map(|it| json::image_in_url(it.str("image"))).collect();
    Content { images, ..Content::text(text_of(blocks)) }
}
