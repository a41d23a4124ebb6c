use annals_domain::{Accuracy, Fact};
use serde_json::{Value, json};

use crate::{
    ReadOutput,
    testing::{self, amended, of_kind, steps, tokens},
};

fn chat(requests: &[Value]) -> Value {
    json!({"sessionId": "s1", "creationDate": 1_772_000_000_000_u64, "requests": requests})
}

fn request(id: &str, text: &str) -> Value {
    json!({"requestId": id, "message": {"text": text}, "modelId": "copilot/m", "response": []})
}

fn read(format: &str, records: &[Value]) -> ReadOutput {
    let mut reading = testing::read(format, "s1.json", records);
    assert_eq!((&reading.problems[..], reading.unknown.len()), (&[][..], 0));
    reading.events = amended(&reading.events);
    reading
}

fn parts() -> Vec<Value> {
    let file = json!({"path": "/c:/shop/a.rs", "scheme": "file"});
    let terminal = json!({
        "commandLine": {"original": "make", "userEdited": "make -j1"},
        "terminalCommandState": {"exitCode": 2}, "terminalCommandOutput": {"text": "no rule"},
    });
    vec![
        json!({"value": "Editing "}),
        json!({"kind": "inlineReference", "inlineReference": file}),
        json!({"kind": "toolInvocationSerialized", "toolId": "copilot_replaceString", "isComplete": true}),
        json!({"value": "\n```\n"}),
        json!({"kind": "textEditGroup", "uri": file}),
        json!({"kind": "toolInvocationSerialized", "toolId": "run_in_terminal",
            "isConfirmed": {"type": 4}, "toolSpecificData": terminal}),
    ]
}

fn result() -> Value {
    let arguments = json!({"filePath": r"c:\shop\a.rs", "oldString": "a\n", "newString": "b\n"});
    let edit =
        json!({"id": "e", "name": "replace_string_in_file", "arguments": arguments.to_string()});
    let tree = json!({"children": [{"text": "Edited"}, {"text": "a.rs", "lineBreakBefore": true}]});
    json!({"metadata": {
        "toolCallRounds": [{"toolCalls": [edit]}],
        "toolCallResults": {"e": {"content": [{"value": {"node": tree}}]}},
    }})
}

const STEPS: [&str; 8] = [
    "prompt_submitted: Fix it",
    "assistant_spoke: Editing `a.rs`",
    r"r1 1 Edit: c:\shop\a.rs",
    "r1 1 Ok: Edited\na.rs",
    "Modified: C:\\shop\\a.rs @@ @@\n-a\n+b",
    "r1 2 RunCommand: make -j1",
    "permission_decided:",
    "r1 2 Failed(2): no rule",
];

#[test]
fn what_the_editor_showed_is_joined_with_what_the_model_called() {
    let mut whole = request("r1", "Fix it");
    (whole["response"], whole["result"]) = (parts().into(), result());
    let reading = read("copilot/chat", &[chat(&[whole])]);
    assert_eq!(steps(&reading), STEPS);
    assert!(tokens(&reading).is_empty());
}

#[test]
fn a_log_of_changes_gives_the_steps_of_the_chat_it_builds() {
    let (parts, at) = (parts(), |field: &str| json!(["requests", 0, field]));
    let reading = read(
        "copilot/chat-log",
        &[
            json!({"kind": 0, "v": chat(&[])}),
            json!({"kind": 1, "k": ["inputState", "inputText"], "v": "Fix"}),
            json!({"kind": 2, "k": ["requests"], "v": [request("r1", "Fix it")]}),
            json!({"kind": 2, "k": at("response"), "v": [{"value": "Edi"}]}),
            json!({"kind": 2, "k": at("response"), "i": 0, "v": parts[..5]}),
            json!({"kind": 1, "k": ["customTitle"], "v": "A fix"}),
            json!({"kind": 2, "k": at("response"), "v": parts[5..]}),
            json!({"kind": 1, "k": at("result"), "v": result()}),
            json!({"kind": 1, "k": at("completionTokens"), "v": 40}),
        ],
    );
    assert_eq!(steps(&reading), STEPS);
    assert_eq!(of_kind(&reading, "session_titled")[0].content.text, "A fix");
    let Fact::UsageReported(usage) = &of_kind(&reading, "usage_reported")[0].fact else { panic!() };
    assert_eq!((&usage.model[..], usage.tokens.output), ("m", 40));
    assert_eq!(usage.accuracy, Accuracy::Incomplete);
}

#[test]
fn a_request_that_is_taken_back_stays() {
    let reading = read(
        "copilot/chat-log",
        &[
            json!({"kind": 0, "v": chat(&[request("r1", "One")])}),
            json!({"kind": 1, "k": ["requests", 0, "modelState"], "v": {"value": 2}}),
            json!({"kind": 2, "k": ["requests"], "i": 0, "v": [request("r2", "Two")]}),
            json!({"kind": 2, "k": ["requests", 0, "response"], "v": [{"value": "2"}]}),
        ],
    );
    assert_eq!(
        steps(&reading),
        ["prompt_submitted: One", "Interrupted:", "prompt_submitted: Two", "assistant_spoke: 2"]
    );
}

#[test]
fn a_chat_that_was_only_opened_is_no_session() {
    assert!(read("copilot/chat", &[chat(&[])]).events.is_empty());
}

#[test]
fn without_a_workspace_file_the_replies_name_the_folder() {
    let mut answered = request("r1", "Hi");
    answered["response"] = json!([{"value": "Hello", "baseUri": {"path": "/srv/shop/"}}]);
    let reading = read("copilot/chat", &[chat(&[answered])]);
    assert_eq!(of_kind(&reading, "folder_entered")[0].content.subject, "/srv/shop");
}

#[test]
fn only_the_clis_sessions_get_its_resume_command() {
    let reading = read("copilot/chat", &[chat(&[request("r1", "Hi")])]);
    let Fact::SessionStarted { agent_version, .. } = &of_kind(&reading, "session_started")[0].fact
    else {
        panic!()
    };
    let resume = |version| crate::vendors::copilot::VENDOR.resume_command("s1", version);
    assert_eq!(resume(agent_version.as_deref()), None);
    assert_eq!(resume(Some("1.0.78")).as_deref(), Some("copilot --resume=s1"));
}

#[test]
fn totals_by_model_replace_the_last_calls_tokens_and_are_no_long_context() {
    let mut asked = request("r1", "Hi");
    asked["promptTokens"] = 900.into();
    let totals = json!([
        {"model": "Claude Sonnet 4.5", "inputTokens": 150_000, "cachedTokens": 130_000, "outputTokens": 70},
        {"model": "m", "inputTokens": 10, "cachedTokens": 0, "outputTokens": 1},
    ]);
    asked["modelTotals"] = totals;
    let reading = read("copilot/chat-log", &[json!({"kind": 0, "v": chat(&[asked])})]);
    assert_eq!(
        tokens(&reading),
        [[20_000, 70, 60_000, 0], [0, 0, 60_000, 0], [0, 0, 10_000, 0], [10, 1, 0, 0]]
    );
    let Fact::UsageReported(usage) = &of_kind(&reading, "usage_reported")[0].fact else { panic!() };
    assert_eq!((&usage.model[..], usage.accuracy), ("claude-sonnet-4.5", Accuracy::Estimated));
}

#[test]
fn a_turn_that_the_editor_began_is_no_prompt_and_interrupts_nothing() {
    let mut notice = request("r1", "The build ended");
    (notice["isSystemInitiated"], notice["modelState"]) = (true.into(), json!({"value": 2}));
    let reading = read("copilot/chat-log", &[json!({"kind": 0, "v": chat(&[notice])})]);
    assert_eq!(steps(&reading), ["Injected: The build ended"]);
}

#[test]
fn questions_plans_and_deletions_are_steps_and_the_chat_names_its_folder_and_model() {
    let mut asked = request("r1", "Tidy");
    asked["response"] = json!([
        {"kind": "questionCarousel", "questions": [{"id": "q", "title": "Which?"}], "data": {"q": {"selectedValue": "a"}}},
        {"kind": "planReview", "content": "Delete a", "data": {"action": "Start", "rejected": false}},
        {"kind": "workspaceEdit", "edits": [{"oldResource": {"path": "/shop/a"}}]},
        {"kind": "disabledClaudeHooks"},
    ]);
    let mut whole = chat(&[asked]);
    whole["workingDirectory"] = "file:///shop".into();
    let reading = read("copilot/chat", &[whole]);
    assert_eq!(
        steps(&reading)[1..],
        ["Info: Which?\na", "assistant_spoke: Delete a", "Info: Start", "Deleted: /shop/a"]
    );
    assert_eq!(of_kind(&reading, "folder_entered")[0].content.subject, "/shop");
    assert_eq!(of_kind(&reading, "model_named")[0].fact, Fact::ModelNamed { model: "m".into() });
}

#[test]
fn an_edit_that_no_arguments_spell_out_has_the_text_that_the_editor_applied() {
    let edit = |text: &str, [first, last, column]: [u8; 3]| {
        let range = json!({"startLineNumber": first, "startColumn": 1, "endLineNumber": last, "endColumn": column});
        json!([{"text": text, "range": range}])
    };
    for (edits, change, whole) in [
        (
            vec![edit("a", [1, 1, 1]), edit("\n", [2, 2, 1])],
            "Created: /a @@ -0,0 +1,1 @@\n+a",
            None,
        ),
        (
            vec![edit("a", [1, 1, 4]), edit("b", [2, 2, 4]), edit("", [3, 9, 1])],
            "Modified: /a",
            Some("a\nb"),
        ),
        (
            vec![edit("b\n", [5, 7, 1])],
            "Modified: /a @@ @@ replaces unrecorded text in lines 5-7\n+b",
            None,
        ),
    ] {
        let arguments = json!({"filePath": "/a", "code": "// ...existing code..."}).to_string();
        let made = json!({"name": "insert_edit_into_file", "arguments": arguments});
        let mut asked = request("r1", "Edit");
        asked["result"] = json!({"metadata": {"toolCallRounds": [{"toolCalls": [made]}]}});
        asked["response"] = json!([
            {"kind": "toolInvocationSerialized", "toolId": "copilot_insertEdit", "isComplete": true},
            {"kind": "textEditGroup", "uri": {"path": "/a"}, "edits": edits},
        ]);
        let reading = read("copilot/chat", &[chat(&[asked])]);
        assert_eq!(steps(&reading)[3..], [change]);
        assert_eq!(of_kind(&reading, "file_seen").first().map(|it| &it.content.text[..]), whole);
    }
}

#[test]
fn the_model_is_named_after_the_session_starts_and_a_local_one_keeps_its_server() {
    let mut asked = request("r", "Hi");
    asked["modelId"] = "ollama/qwen3-coder".into();
    asked["result"] = json!({"metadata": {"resolvedModel": "qwen3-coder"}});
    let reading = read("copilot/chat", &[chat(&[asked])]);
    let kinds = Vec::from_iter(reading.events.iter().map(|event| event.fact.kind()));
    assert_eq!(kinds[..3], ["session_started", "model_named", "prompt_submitted"]);
    assert_eq!(reading.events[1].fact, Fact::ModelNamed { model: "ollama/qwen3-coder".into() });
}
