use std::path::Path;

use annals_domain::{Decider, Fact, Relation, Usage};
use serde_json::{Value, json};

use super::{VENDOR, session_id};
use crate::{
    ReadOutput,
    testing::{self, of_kind, steps, tokens},
};

/// SHA-256 of `/shop`.
const SHOP: &str = "26315ce1e9356d671a112ad44afb5efc7678f0a2e1333a26fbe5a8e8fe6e5483";

fn header() -> Value {
    json!({"sessionId": "s1", "projectHash": SHOP, "startTime": "2026-03-01T10:00:00Z"})
}

fn message(second: u32, kind: &str, content: Value) -> Value {
    let timestamp = format!("2026-03-01T10:00:{second:02}Z");
    json!({"id": format!("m{second}"), "timestamp": timestamp, "type": kind, "content": content})
}

fn user(second: u32, text: &str) -> Value {
    message(second, "user", json!([{"text": text}]))
}

fn response(second: u32, text: &str, calls: &[Value]) -> Value {
    let mut response = message(second, "gemini", text.into());
    response["tokens"] = json!({"input": 100, "cached": 30, "output": 5, "thoughts": 2, "tool": 1});
    response["toolCalls"] = calls.into();
    response
}

fn answer(response: Value) -> Value {
    json!([{"functionResponse": {"id": "c", "response": response}}])
}

fn call(tool: &str, args: Value, status: &str, output: &str) -> Value {
    let result = answer(json!({"output": output}));
    json!({"id": "c", "name": tool, "args": args, "status": status, "result": result})
}

fn read(records: &[Value]) -> ReadOutput {
    let reading = testing::read("gemini/log", "session-1.jsonl", &[&[header()], records].concat());
    assert_eq!((&reading.problems[..], reading.unknown.len()), (&[][..], 0));
    reading
}

fn texts(reading: &ReadOutput, kind: &str) -> Vec<String> {
    let events = of_kind(reading, kind).into_iter();
    events.map(|it| format!("{} {}", it.content.subject, it.content.text).trim().into()).collect()
}

#[test]
fn a_response_written_three_times_is_told_once() {
    let shell = |status| {
        let report = "<untrusted_context>\nOutput: Exit Code: 9\nno\nExit Code: 3\n\
            Process Group PGID: 7\n</untrusted_context>";
        call("run_shell_command", json!({"command": "make"}), status, report)
    };
    let reading = read(&[
        user(1, "Build it"),
        response(2, "Building.", &[]),
        response(2, "Building.", &[shell("scheduled")]),
        response(2, "Building.", &[shell("success")]),
        message(3, "user", answer(json!({"output": "the same again"}))),
    ]);
    assert_eq!(
        steps(&reading),
        [
            "prompt_submitted: Build it",
            "assistant_spoke: Building.",
            "c RunCommand: make",
            "c Failed(3): Exit Code: 9\nno"
        ]
    );
    assert_eq!(tokens(&reading), [[71, 7, 30, 0]]);
}

#[test]
fn the_older_report_of_a_command_is_read_too() {
    let report = "Command: ls\nDirectory: (root)\nOutput: a.rs\nError: (none)\nExit Code: 0\n\
        Signal: (none)\nBackground PIDs: (none)\nProcess Group PGID: 7";
    let ls = call("run_shell_command", json!({"command": "ls"}), "success", report);
    assert_eq!(steps(&read(&[response(1, "", &[ls])]))[1], "c Ok(0): a.rs");
}

#[test]
fn a_refusal_is_found_in_the_next_message() {
    let error = "Tool \"run_shell_command\" was canceled by the user.";
    let reading = read(&[
        response(1, "", &[call("run_shell_command", json!({"command": "rm a"}), "scheduled", "")]),
        message(2, "user", answer(json!({"error": error}))),
    ]);
    let refusal = Fact::PermissionDecided { call: "c".into(), allowed: false, by: Decider::Person };
    assert_eq!(of_kind(&reading, "permission_decided")[0].fact, refusal);
    assert_eq!(steps(&reading)[2], format!("c Refused: {error}"));
}

#[test]
fn what_is_withdrawn_or_rewound_stays() {
    let reading = read(&[
        user(1, "One"),
        response(2, "1", &[]),
        json!({"$rewindTo": "m1"}),
        user(3, "Two"),
        json!({"$patch": {"updates": [{"id": "m2", "content": "x"}], "removeIds": ["m3"]}}),
    ]);
    let kinds =
        Vec::from_iter(steps(&reading).iter().map(|s| s[..s.find(':').unwrap()].to_owned()));
    assert_eq!(
        kinds,
        ["prompt_submitted", "assistant_spoke", "Info", "prompt_submitted", "Interrupted"]
    );
    assert_eq!(tokens(&reading).len(), 1);
}

#[test]
fn the_copies_that_a_compaction_makes_are_not_prompts() {
    let summary = "<state_snapshot>So far</state_snapshot>";
    let copies = [user(3, summary), message(4, "gemini", "Got it.".into()), user(5, "One")];
    let as_set = vec![json!({"$set": {"messages": copies}})];
    let appended = [&copies[..], &[json!({"$patch": {"removeIds": ["m1", "m2"]}})]].concat();
    for compaction in [as_set, appended] {
        let before = [user(1, "One"), response(2, "1", &[])];
        let reading = read(&[&before[..], &compaction, &[user(6, "Two")]].concat());
        assert_eq!(texts(&reading, "prompt_submitted"), ["One", "Two"]);
        assert_eq!(texts(&reading, "context_compacted"), [summary]);
        assert_eq!(texts(&reading, "assistant_spoke"), ["1"]);
    }
}

#[test]
fn additions_are_kept_apart_from_what_was_typed() {
    let context = "<session_context>\n- **Workspace Directories:**\n  - /shop\n</session_context>";
    assert!(read(&[user(1, context)]).events.is_empty());

    let attached = "--- Content from referenced files ---\nfn main() {}";
    let picture = json!({"inlineData": {"mimeType": "image/png", "data": "AQID"}});
    let typed = message(2, "user", json!([{"text": "Fix @a.rs\n"}, {"text": attached}, picture]));
    let reading = read(&[user(1, context), typed, user(3, "Please continue.")]);
    assert_eq!(texts(&reading, "folder_entered"), ["/shop"]);
    assert_eq!(texts(&reading, "prompt_submitted"), ["Fix @a.rs"]);
    assert_eq!(of_kind(&reading, "prompt_submitted")[0].content.images[0].bytes, [1, 2, 3]);
    assert_eq!(texts(&reading, "notice_given"), [context, attached, "Please continue."]);
}

#[test]
fn an_edit_gives_its_diff_and_the_file_on_either_side() {
    let mut edit = call("replace", json!({"file_path": "a.rs"}), "success", "Done");
    edit["resultDisplay"] = json!({
        "fileDiff": "Index: a.rs\n--- a.rs\n+++ a.rs\n@@ -1,1 +1,1 @@\n-a\n+b\n",
        "filePath": "/shop/a.rs", "originalContent": "a\n", "newContent": "b\n",
    });
    let part = call("read_file", json!({"file_path": "/shop/a.rs", "limit": 1}), "success", "b");
    let reading = read(&[response(1, "", &[edit]), response(2, "", &[part])]);
    assert_eq!(texts(&reading, "file_changed"), ["/shop/a.rs @@ -1,1 +1,1 @@\n-a\n+b"]);
    assert_eq!(texts(&reading, "file_seen"), ["/shop/a.rs a", "/shop/a.rs b"]);
}

#[test]
fn a_growing_document_adds_only_its_news_and_finds_its_folder_by_the_hash() {
    let args = json!({"file_path": "/shop/src/a.rs", "old_string": "a\n", "new_string": "b\n"});
    let messages = [user(1, "Fix"), response(2, "", &[call("replace", args, "success", "Done")])];
    let versions = [1, 2].map(|length| {
        let mut document = header();
        document["messages"] = messages[..length].into();
        document
    });
    let reading = testing::read("gemini/document", "session-1.json", &versions);
    assert_eq!(
        steps(&reading),
        [
            "prompt_submitted: Fix",
            "c Edit: /shop/src/a.rs",
            "c Ok: Done",
            "Modified: /shop/src/a.rs @@ @@\n-a\n+b"
        ]
    );
    assert_eq!(texts(&reading, "folder_entered"), ["/shop"]);
}

#[test]
fn a_sub_agent_belongs_to_the_session_that_its_folder_names() {
    let path = Path::new("/h/.gemini/tmp/shop/chats/p1/s1.jsonl");
    let name = VENDOR.identify(path).unwrap().name;
    let records = [header(), user(1, "Survey"), json!({"$set": {"summary": "Its answer"}})];
    let reading = testing::read("gemini/log", &name, &records);
    let link = Fact::SessionLinked { parent: session_id("p1"), relation: Relation::SubAgent };
    assert_eq!(of_kind(&reading, "session_linked")[0].fact, link);
    assert_eq!(steps(&reading), ["message_received: Survey"]);
    assert!(of_kind(&reading, "session_titled").is_empty());
    assert!(VENDOR.identify(Path::new("/h/.gemini/tmp/shop/logs.json")).is_none());
}

#[test]
fn a_response_without_tokens_is_unrecorded_use_of_its_model() {
    let mut uncounted = message(2, "gemini", "Half a".into());
    uncounted["model"] = "m".into();
    let reading = read(&[user(1, "Go"), uncounted, response(2, "Half a", &[])]);
    let reports = of_kind(&reading, "usage_reported");
    assert_eq!(reports[0].fact, Fact::UsageReported(Usage::unrecorded("m".into())));
    assert_eq!(reports[0].key, reports[1].key, "tokens that come later take its place");
}

#[test]
fn the_folder_is_found_in_a_result_when_the_arguments_are_relative() {
    let wrote = call("write_file", json!({"file_path": "a.rs"}), "success", "Wrote to /shop/a.rs.");
    let reading = read(&[user(1, "Go"), response(2, "", &[wrote])]);
    assert_eq!(of_kind(&reading, "folder_entered")[0].content.subject, "/shop");
    assert_eq!(of_kind(&reading, "tool_called")[0].content.subject, "/shop/a.rs");
}
