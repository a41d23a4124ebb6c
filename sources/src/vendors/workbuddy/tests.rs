use annals_domain::{Fact, Relation, SessionId};
use serde_json::{Value, json};

use crate::{
    ReadOutput,
    testing::{self, amended, of_kind, steps, tokens},
};

fn read(rows: &[Value]) -> ReadOutput {
    testing::read("workbuddy/transcript", "s.jsonl", rows)
}

fn said(role: &str, text: &str, provider: Value) -> Value {
    json!({"type": "message", "role": role, "content": [{"text": text}], "providerData": provider})
}

fn call(id: &str, name: &str, arguments: Value) -> Value {
    json!({"type": "function_call", "callId": id, "name": name, "arguments": arguments.to_string()})
}

fn result(id: &str, status: &str, text: &str, details: Value) -> Value {
    json!({"type": "function_call_result", "callId": id, "status": status,
        "output": {"type": "text", "text": text}, "providerData": {"toolResult": details}})
}

#[test]
fn only_what_a_person_typed_is_a_prompt() {
    let reading = read(&[
        said(
            "user",
            "<system-reminder data-role=\"x\">Linux</system-reminder>\n<user_query>Fix it</user_query>",
            json!({}),
        ),
        json!({"type": "reasoning", "content": [], "rawContent": [{"text": "Hmm"}]}),
        said("assistant", "Interrupted by user", json!({"skipRun": true})),
        said("user", "<command-name>/model</command-name>", json!({"skipRun": true})),
        said("user", "Summarise", json!({"agent": "compact"})),
        json!({"type": "reasoning", "content": "Briefly", "providerData": {"agent": "compact"}}),
        said("assistant", "In short", json!({"agent": "compact"})),
        said("assistant", "400", json!({"skipRun": true, "error": {"message": "400 no"}})),
        json!({"type": "hologram"}),
    ]);
    assert_eq!(
        steps(&reading),
        [
            "Injected: <system-reminder data-role=\"x\">Linux</system-reminder>",
            "prompt_submitted: Fix it",
            "reasoning_noted: Hmm",
            "Interrupted:",
            "command_typed: /model",
            "Injected: Summarise",
            "Info: Briefly",
            "context_compacted: In short",
            "Failed: 400 no",
        ]
    );
    assert_eq!(Vec::from_iter(reading.unknown.keys()), ["hologram"]);
}

#[test]
fn cached_input_is_counted_once_in_each_spelling() {
    let reading = read(&[
        json!({"rawUsage": {"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 60}}}),
        json!({"usage": {"inputTokens": 100, "outputTokens": 5, "inputTokensDetails": [{"cached_tokens": 60}]}}),
        json!({"usage": {"input_tokens": 30, "output_tokens": 5, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 10}}),
        json!({"usage": {"inputTokens": 0, "outputTokens": 0}}),
    ]
    .map(|provider| said("assistant", "Done", provider)));
    assert_eq!(tokens(&reading), [[40, 5, 60, 0], [40, 5, 60, 0], [30, 5, 60, 10]]);
}

#[test]
fn rows_of_one_response_share_its_usage() {
    let provider = json!({"messageId": "m", "usage": {"inputTokens": 9, "outputTokens": 1}});
    let reading = read(&["One", "Two"].map(|text| said("assistant", text, provider.clone())));
    assert_eq!(tokens(&ReadOutput { events: amended(&reading.events), ..reading }), [[9, 1, 0, 0]]);
}

#[test]
fn only_calls_that_succeed_change_files() {
    let edit = json!({"file_path": "/a", "old_string": "1\n", "new_string": "2\n"});
    let write = json!({"file_path": "/b", "content": "new\n"});
    let reading = read(&[
        call("a", "Bash", json!({"command": "make"})),
        call("b", "Edit", edit.clone()),
        result("a", "completed", "no", json!({"rawResponse": {"exitCode": 2, "is_error": true}})),
        result("b", "completed", "", json!({})),
        call("c", "Edit", edit),
        result("c", "incomplete", "User rejected tool call", json!({})),
        call("d", "Write", write.clone()),
        result("d", "completed", "Successfully created", json!({})),
        call("e", "Write", write),
        result(
            "e",
            "completed",
            "",
            json!({"renderer": {"context": {"originalContent": "old\n"}}}),
        ),
    ]);
    let steps = steps(&reading);
    assert_eq!(
        steps[..12],
        [
            "a RunCommand: make",
            "b Edit: /a",
            "a Failed(2): no",
            "b Ok:",
            "Modified: /a @@ @@\n-1\n+2",
            "c Edit: /a",
            "permission_decided:",
            "c Refused: User rejected tool call",
            "d Edit: /b",
            "d Ok: Successfully created",
            "Created: /b @@ -0,0 +1,1 @@\n+new",
            "e Edit: /b",
        ]
    );
    assert!(steps[13].starts_with("Modified: /b @@ -1") && steps[13].ends_with("\n-old\n+new"));
    let seen = of_kind(&reading, "file_seen");
    assert_eq!(Vec::from_iter(seen.iter().map(|event| &event.content.text)), ["old\n", "new\n"]);
}

#[test]
fn a_sub_agent_is_known_by_its_file_and_tied_to_its_call() {
    let mut task = said("user", "Look", json!({}));
    task["sessionId"] = "unrelated".into();
    let child = testing::read("workbuddy/transcript", "s/agent-1.jsonl", &[task]);
    assert_eq!(steps(&child), ["message_received: Look"]);
    let parent = SessionId::derive("workbuddy", "s", None);
    let link = Fact::SessionLinked { parent, relation: Relation::SubAgent };
    assert_eq!(of_kind(&child, "session_linked")[0].fact, link);

    let reading =
        read(&[result("c", "completed", "", json!({"subAgent": {"sessionId": "agent-1"}}))]);
    let started = Fact::SubAgentStarted { child: child.events[0].session, call: Some("c".into()) };
    assert_eq!(of_kind(&reading, "sub_agent_started")[0].fact, started);
}

#[test]
fn a_row_in_claudes_style_is_read_and_counted_as_claudes() {
    let usage = json!({"input_tokens": 5000, "cache_read_input_tokens": 1000, "output_tokens": 7});
    let content = json!([{"type": "text", "text": "Done"}, {"type": "tool_use", "name": "Bash"}]);
    let reading =
        read(&[json!({"type": "assistant", "createdAt": 1_772_359_200_000_u64, "aiTitle": "Cart",
        "message": {"role": "assistant", "content": content, "usage": usage}})]);
    assert_eq!(tokens(&reading), [[5000, 7, 1000, 0]]);
    assert_eq!(of_kind(&reading, "assistant_spoke")[0].at.timestamp(), 1_772_359_200);
    assert_eq!(of_kind(&reading, "session_titled")[0].content.text, "Cart");
    assert!(reading.unknown.is_empty());
}

#[test]
fn blocks_in_claudes_style_are_reasoning_calls_and_results() {
    let row = |role, content| json!({"type": role, "message": {"role": role, "content": content}});
    let edit = json!({"file_path": "/a", "old_string": "x", "new_string": "y"});
    let reading = read(&[
        row(
            "assistant",
            json!([
                {"type": "thinking", "thinking": "Hm"},
                {"type": "tool_use", "id": "b", "name": "Bash", "input": {"command": "make"}},
                {"type": "tool_use", "id": "e", "name": "Edit", "input": edit},
            ]),
        ),
        row(
            "user",
            json!([
                {"type": "tool_result", "tool_use_id": "b", "content": "Exit code 2", "is_error": true},
                {"type": "tool_result", "tool_use_id": "e", "content": "Done"},
            ]),
        ),
    ]);
    let expected = [
        "reasoning_noted: Hm",
        "b RunCommand: make",
        "e Edit: /a",
        "b Failed(2): Exit code 2",
        "e Ok: Done",
    ];
    assert_eq!(steps(&reading)[..5], expected);
    assert_eq!(of_kind(&reading, "file_changed")[0].content.subject, "/a");
}

#[test]
fn arguments_too_deep_to_be_read_back_are_recorded_as_text() {
    let nested = |depth| (1..depth).fold(json!({"command": "ls"}), |inner, _| json!({"a": inner}));
    let reading = read(&[call("1", "Bash", nested(100)), call("2", "Bash", nested(127))]);
    let inputs = of_kind(&reading, "tool_called").into_iter().map(|call| &call.content.input);
    assert_eq!(Vec::from_iter(inputs), [&nested(100), &json!(nested(127).to_string())]);
}

#[test]
fn responses_that_share_an_id_are_each_counted() {
    let provider = json!({"messageId": "m", "usage": {"inputTokens": 9, "outputTokens": 1}});
    let turn = [said("user", "Go", json!({})), said("assistant", "Gone", provider)];
    let reading = read(&[turn.clone(), turn].concat());
    let reading = ReadOutput { events: amended(&reading.events), ..reading };
    assert_eq!(tokens(&reading), [[9, 1, 0, 0]; 2]);
}

#[test]
fn a_model_is_named_without_tokens() {
    let reading = read(&[said("assistant", "Gone", json!({"model": "m"}))]);
    assert_eq!(of_kind(&reading, "model_named")[0].fact, Fact::ModelNamed { model: "m".into() });
}
