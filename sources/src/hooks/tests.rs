use annals_domain::{Action, WaitingFor};
use serde_json::{Value, json};

use super::{HookedAgent::*, *};

fn input(agent: HookedAgent, event: &str, mut fields: Value) -> HookInput {
    (fields["session_id"], fields["hook_event_name"]) = ("s1".into(), event.into());
    HookInput::read(agent, fields.to_string().as_bytes()).unwrap()
}

fn tool(input: &HookInput) -> &ToolUse {
    match &input.event {
        HookEvent::BeforeCall(tool) | HookEvent::Asking(tool, _) => tool,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_request_is_tied_to_its_call_though_codex_adds_a_reason() {
    let call =
        |event, input_| input(Codex, event, json!({"tool_name": "Bash", "tool_input": input_}));
    let before = call("PreToolUse", json!({"command": "make"}));
    let asking = call("PermissionRequest", json!({"command": "make", "description": "why"}));
    assert_eq!(tool(&before).digest, tool(&asking).digest);
    assert_ne!(tool(&before).digest, tool(&call("PreToolUse", json!({"command": "ls"}))).digest);
    let HookEvent::Asking(_, request) = &asking.event else { panic!() };
    assert_eq!(
        (request.wants, request.text.as_str()),
        (WaitingFor::Permission, "description: why")
    );
}

#[test]
fn every_file_that_gemini_would_read_is_named() {
    let fields = json!({"tool_name": "read_many_files", "tool_input": {"include": ["a", "/b/c"]}});
    let input = input(Gemini, "BeforeTool", fields);
    assert_eq!(tool(&input).call.action, Action::Read);
    assert_eq!(tool(&input).call.paths, ["a", "/b/c"]);
}

#[test]
fn codex_is_never_sent_the_field_that_makes_it_ignore_a_denial() {
    let stop = |agent| {
        let input = input(agent, "PreToolUse", json!({"tool_name": "Bash"}));
        Reply::Stop("spent".into()).to_json(&input, None)
    };
    assert_eq!(stop(ClaudeCode)["continue"], false);
    assert_eq!(stop(Codex).get("continue"), None);
    assert_eq!(stop(Codex)["hookSpecificOutput"]["permissionDecision"], "deny");
}

#[test]
fn several_questions_are_answered_a_line_each() {
    let questions =
        json!([{"question": "Which?", "options": [{"label": "a"}]}, {"question": "When?"}]);
    let fields = json!({"tool_name": "AskUserQuestion", "tool_input": {"questions": questions}});
    let input = input(ClaudeCode, "PermissionRequest", fields);
    let answers = |words: &str| {
        let reply = Reply::Answer(words.into()).to_json(&input, None);
        reply["hookSpecificOutput"]["decision"]["updatedInput"]["answers"].clone()
    };
    assert_eq!(answers("a\r\nnow"), json!({"Which?": "a", "When?": "now"}));
    assert_eq!(answers("a"), json!({"Which?": "a"}), "no answer is made up");
}

#[test]
fn an_edit_is_shown_as_a_diff() {
    let edit = json!({"file_path": "/a", "old_string": "one\ntwo", "new_string": "three"});
    let input =
        input(ClaudeCode, "PermissionRequest", json!({"tool_name": "Edit", "tool_input": edit}));
    let HookEvent::Asking(_, request) = &input.event else { panic!() };
    assert_eq!((request.is_diff, request.text.as_str()), (true, "@@ @@\n-one\n-two\n+three\n"));
}

#[test]
fn a_dialog_that_the_person_opened_is_not_waiting() {
    let waiting_for = |status: &str, what: &str| {
        let file = json!({"pid": 7, "sessionId": "s", "status": status, "waitingFor": what, "statusUpdatedAt": 1});
        SessionStatus::read(file.to_string().as_bytes()).unwrap().waiting_for
    };
    assert_eq!(waiting_for("waiting", "permission prompt"), Some(WaitingFor::Permission));
    assert_eq!(waiting_for("waiting", "input needed"), Some(WaitingFor::Question));
    assert_eq!([waiting_for("waiting", "dialog open"), waiting_for("busy", "")], [None, None]);
    assert_eq!(SessionStatus::read(br#"{"pid": 7, "sessi"#), None);
}
