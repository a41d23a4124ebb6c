use std::path::Path;

use annals_domain::{Fact, Relation, Usage};
use serde_json::{Value, json};

use super::{VENDOR, session_id};
use crate::{
    ReadOutput,
    testing::{amended, of_kind, read, read_text, steps, tokens},
};

fn logged(kind: &str, blocks: &[(&str, Value)]) -> Value {
    let content =
        Vec::from_iter(blocks.iter().map(|(kind, data)| json!({"kind": kind, "data": data})));
    json!({"version": "v1", "kind": kind, "data": {"content": content}})
}

fn used(id: &str, name: &str, input: Value) -> (&'static str, Value) {
    ("toolUse", json!({"toolUseId": id, "name": name, "input": input}))
}

fn result(id: &str, status: &str, data: Value) -> (&'static str, Value) {
    ("toolResult", json!({"toolUseId": id, "status": status, "content": [{"data": data}]}))
}

#[test]
fn a_log_gives_commands_their_exit_codes_and_every_line_its_prompts_time() {
    let mut prompt = logged("Prompt", &[("text", "Fix".into())]);
    prompt["data"]["meta"] = json!({"timestamp": 1_772_359_200});
    let edit = json!({"command": "strReplace", "path": "/a", "oldStr": "1\n", "newStr": "2\n"});
    let records = [
        prompt,
        logged(
            "AssistantMessage",
            &[
                ("thinking", json!({"text": "Hmm"})),
                ("text", "".into()),
                used("a", "shell", json!({"command": "make"})),
                used("b", "write", edit.clone()),
                used("c", "write", edit),
            ],
        ),
        logged(
            "ToolResults",
            &[
                result(
                    "a",
                    "success",
                    json!({"exit_status": "exit status: 2", "stdout": "", "stderr": "no"}),
                ),
                result("b", "success", "Replaced".into()),
                result("c", "error", "Tool use was denied by the user.".into()),
            ],
        ),
        logged("AssistantMessage", &[("text", "Response was interrupted by the user".into())]),
        json!({"kind": "Compaction", "data": {"summary": "In short"}}),
    ];
    let reading = read("kiro/log", "s.jsonl", &records);
    assert_eq!(
        steps(&reading),
        [
            "prompt_submitted: Fix",
            "reasoning_noted: Hmm",
            "a RunCommand: make",
            "b Edit: /a",
            "c Edit: /a",
            "a Failed(2): no",
            "b Ok: Replaced",
            "Modified: /a @@ @@\n-1\n+2",
            "permission_decided:",
            "c Refused: Tool use was denied by the user.",
            "Interrupted:",
            "context_compacted: In short",
        ]
    );
    assert!(reading.events.iter().all(|event| event.at.timestamp() == 1_772_359_200));
}

#[test]
fn details_tie_a_sub_agent_to_its_parent_and_zero_tokens_are_unknown() {
    let turns = [0, 7].map(|n| json!({"input_token_count": n, "output_token_count": n}));
    let details = json!({"session_id": "s", "parent_session_id": "p",
        "session_state": {"conversation_metadata": {"user_turn_metadatas": turns}}});
    let reading = read("kiro/log-details", "s.json", &[details]);
    assert_eq!(tokens(&reading), [[0; 4], [7, 7, 0, 0]]);
    let unrecorded = Fact::UsageReported(Usage::unrecorded(String::new()));
    assert_eq!(of_kind(&reading, "usage_reported")[0].fact, unrecorded);
    let link = Fact::SessionLinked { parent: session_id("p"), relation: Relation::SubAgent };
    assert_eq!(of_kind(&reading, "session_linked")[0].fact, link);
    assert_eq!(of_kind(&reading, "sub_agent_started")[0].session, session_id("p"));

    let task = format!("{}\n", logged("Prompt", &[("text", "Look".into())]));
    let log = read_text("kiro/log", "s.jsonl", &[(super::log::DELEGATED_BY, "p")], &task);
    assert_eq!(steps(&log), ["message_received: Look"]);
}

#[test]
fn a_session_folder_has_approvals_and_turn_ends() {
    let records = [
        json!({"type": "user", "content": "Add\n<EnvironmentContext>Linux</EnvironmentContext>"}),
        json!({"type": "assistant", "operationType": "Reasoning", "content": "Hmm"}),
        json!({"type": "tool_call", "toolCallId": "a", "toolName": "fs_write", "args": {"path": "b", "text": "1\n"}}),
        json!({"type": "interaction_resolved", "toolCallId": "a", "selectedOption": "accept"}),
        json!({"type": "tool_result", "toolCallId": "a", "success": true, "content": "Made"}),
        json!({"type": "usage_summary", "promptTurnSummaries": [{"unit": "credit", "usage": 1}]}),
        json!({"type": "turn_end", "stopReason": "cancelled"}),
    ];
    let records = records.map(|payload| json!({"payload": payload}));
    assert_eq!(
        steps(&read("kiro/messages", "sess_1/messages.jsonl", &records)),
        [
            "Injected: <EnvironmentContext>Linux</EnvironmentContext>",
            "prompt_submitted: Add",
            "reasoning_noted: Hmm",
            "a Edit: b",
            "permission_decided:",
            "a Ok: Made",
            "Created: b @@ -0,0 +1,1 @@\n+1",
            "Interrupted:",
        ]
    );
}

#[test]
fn database_entries_are_read_as_objects_and_as_the_older_pairs() {
    let uses = json!([{"id": "a", "name": "execute_bash", "args": {"command": "ls"}}]);
    let results = json!([{"tool_use_id": "a", "status": "Success",
        "content": [{"Json": {"exit_status": "0", "stdout": "b"}}]}]);
    let rows = [
        json!({"id": "1", "entry": {"user": {"content": {"Prompt": {"prompt": "List"}}},
            "assistant": {"ToolUse": {"content": "", "tool_uses": uses}}}}),
        json!({"id": "2", "entry": [{"content": {"ToolUseResults": {"tool_use_results": results}}},
            {"Response": {"content": "One file"}}]}),
    ];
    assert_eq!(
        steps(&read("kiro/database", "s", &rows)),
        ["prompt_submitted: List", "a RunCommand: ls", "a Ok(0): b", "assistant_spoke: One file"]
    );
}

#[test]
fn what_the_ides_three_files_each_tell_of_a_turn_is_told_once() {
    let execution = json!({"executionId": "s", "status": "succeed",
    "input": {"data": {"messages": [{"role": "user", "content": [{"text": "Tidy"}]}]}},
    "actions": [
        {"actionType": "model", "actionState": "Success"},
        {"actionType": "say", "output": {"message": "Tidying"}},
        {"actionId": "a", "actionType": "delete", "actionState": "Accepted", "input": {"file": "b"}},
        {"actionId": "c", "actionType": "runCommand", "actionState": "Running"},
    ]});
    let session = json!({"sessionId": "s", "title": "New Session", "history": [
        {"message": {"role": "user", "content": [{"text": "Tidy"}]}},
        {"message": {"role": "assistant", "content": "On it."}, "executionId": "s"},
    ]});
    let chat = json!({"executionId": "s", "chat": [
        {"role": "human", "content": "<kiro-ide-message>Tidy</kiro-ide-message>"},
        {"role": "bot", "content": "Tidying"},
    ]});
    let files =
        [("kiro/ide-execution", execution), ("kiro/ide-session", session), ("kiro/ide-chat", chat)];
    let events = Vec::from_iter(
        files.into_iter().flat_map(|(format, file)| read(format, "f", &[file]).events),
    );
    let reading = ReadOutput { events: amended(&events), ..ReadOutput::default() };
    assert_eq!(
        steps(&reading),
        ["prompt_submitted: Tidy", "assistant_spoke: Tidying", "a Edit: b", "a Ok:", "Deleted: b"]
    );
    assert!(of_kind(&reading, "session_titled").is_empty());
}

#[test]
fn what_a_chat_file_repeats_is_not_a_prompt() {
    let said =
        [("human", "<identity>Kiro"), ("human", "First"), ("bot", "One"), ("human", "Second")];
    let chat = said.map(|(role, content)| json!({"role": role, "content": content}));
    assert_eq!(
        steps(&read("kiro/ide-chat", "e.chat", &[json!({"executionId": "e", "chat": chat})])),
        ["Injected: <identity>Kiro\n\nFirst\n\nOne", "prompt_submitted: Second"]
    );
}

#[test]
fn a_new_kind_of_block_or_state_of_an_action_is_counted() {
    let log = read("kiro/log", "s.jsonl", &[logged("Prompt", &[("audio", "".into())])]);
    assert_eq!(Vec::from_iter(log.unknown.keys()), ["block/audio"]);
    let action = json!({"actionType": "create", "actionState": "Deferred"});
    let file = json!({"executionId": "e", "actions": [action]});
    let execution = read("kiro/ide-execution", "f", &[file]);
    assert_eq!(Vec::from_iter(execution.unknown.keys()), ["action/Deferred"]);
}

#[test]
fn settings_and_snapshots_beside_the_history_are_left_alone() {
    for path in
        ["a/profile.json", "a/dev_data/tokens.jsonl", "workspace-sessions/L3A/sessions.json"]
    {
        assert!(VENDOR.identify(Path::new(path)).is_none(), "{path}");
    }
    assert!(!(VENDOR.enters)(Path::new("hash/sess_1/snapshots")));
    assert!((VENDOR.enters)(Path::new("hash/sess_1/sub-executions")));
}

#[test]
fn every_store_that_names_a_model_shows_it_without_tokens() {
    let state = json!({"rts_model_state": {"model_info": {"model_id": "m"}}});
    for (format, record) in [
        ("kiro/log-details", json!({"session_id": "s", "session_state": state})),
        ("kiro/messages-details", json!({"modelId": "m"})),
        ("kiro/database", json!({"id": "1", "entry": {"request_metadata": {"model_id": "m"}}})),
        ("kiro/ide-chat", json!({"executionId": "e", "metadata": {"modelId": "m"}})),
    ] {
        let reading = read(format, "s", &[record]);
        let named = Fact::ModelNamed { model: "m".into() };
        assert_eq!(of_kind(&reading, "model_named")[0].fact, named, "{format}");
    }
}

#[test]
fn the_ide_is_also_looked_for_on_a_remote_machine() {
    let environment = crate::Environment { home: Some("/h".into()), ..<_>::default() };
    let remote = "/h/.kiro-server/data/User/globalStorage/kiro.kiroagent";
    assert!(super::locations(&environment).contains(&remote.into()));
}
