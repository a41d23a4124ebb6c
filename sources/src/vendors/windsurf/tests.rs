use std::path::Path;

use serde_json::{Value, json};

use crate::{
    detect,
    testing::{of_kind, read, steps},
};

fn step(kind: &str, status: &str, body: Value) -> Value {
    json!({"type": kind, "status": status, kind: body})
}

#[test]
fn a_step_is_both_a_call_and_its_result() {
    let records = [
        step("user_input", "done", json!({"user_response": "Test it"})),
        step(
            "run_command",
            "done",
            json!({"command": "curl http://a/b", "cwd": "/p", "exit_code": 7, "output": "no"}),
        ),
        step(
            "run_command",
            "done",
            json!({"command": "rm x", "exit_code": 0, "user_rejected": true}),
        ),
        step("code_action", "done", json!({"path": "file:///p/caf%C3%A9", "new_content": "1\n"})),
        step("list_resources", "error", json!({"server_name": "notes"})),
        step("planner_response", "done", json!({"response": "Done"})),
    ];
    let reading = read("windsurf/transcript", "t.jsonl", &records);
    assert_eq!(
        steps(&reading),
        [
            "prompt_submitted: Test it",
            "step-2 RunCommand: curl http://a/b",
            "step-2 Failed(7): no",
            "step-3 RunCommand: rm x",
            "permission_decided:",
            "step-3 Refused:",
            "step-4 Edit: /p/café",
            "step-4 Ok:",
            "Created: /p/café @@ -0,0 +1,1 @@\n+1",
            "step-5 Other: notes",
            "step-5 Failed:",
            "assistant_spoke: Done",
        ]
    );
    let input = &of_kind(&reading, "tool_called")[0].content.input;
    assert_eq!(*input, json!({"command": "curl http://a/b", "cwd": "/p"}));
    assert_eq!(of_kind(&reading, "folder_entered")[0].content.subject, "/p");
}

#[test]
fn an_edit_shows_the_file_before_and_after_unless_it_was_rejected() {
    let edit = |answer: &str| {
        let body = json!({"path": "/a", "original_content": "1\n", "new_content": "2\n",
            "acknowledgement_type": format!("ACKNOWLEDGEMENT_TYPE_{answer}")});
        step("code_action", "done", body)
    };
    let reading = read("windsurf/transcript", "t.jsonl", &[edit("ACCEPT"), edit("REJECT")]);
    assert_eq!(of_kind(&reading, "file_changed").len(), 1);
    let seen = of_kind(&reading, "file_seen");
    assert_eq!(Vec::from_iter(seen.iter().map(|event| &event.content.text)), ["1\n", "2\n"]);
}

#[test]
fn each_spelling_of_a_chat_is_read() {
    let messages = [
        json!({"type": "user", "text": "a"}),
        json!({"type": 2, "rawText": "b"}),
        json!({"role": "user", "content": "c"}),
    ];
    let rows = messages.iter().zip(0..).map(|(message, n)| json!({"index": n, "message": message}));
    assert_eq!(
        steps(&read("windsurf/chats", "tab", &Vec::from_iter(rows))),
        ["prompt_submitted: a", "assistant_spoke: b", "prompt_submitted: c"]
    );
}

#[test]
fn other_programs_files_are_not_taken_for_its_own() {
    let format = |path: &str| detect::by_path(Path::new(path)).map(|source| source.format.name);
    assert_eq!(format("/h/.codeium/windsurf/cascade/1.pb"), Some("windsurf/cascade"));
    assert_eq!(format("/h/vision/models/cascade/1.pb"), None);
    let cursors = Path::new("/h/.config/Cursor/User/workspaceStorage/1/state.vscdb");
    assert!(super::VENDOR.identify(cursors).is_none());
}
