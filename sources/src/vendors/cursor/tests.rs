use std::path::Path;

use serde_json::{Value, json};

use super::project;
use crate::{
    Files, ReadOutput, Reader, Source,
    testing::{self, amended, of_kind, steps, tokens},
};

fn settled(reading: ReadOutput) -> ReadOutput {
    ReadOutput { events: amended(&reading.events), ..reading }
}

fn read(records: &[Value]) -> ReadOutput {
    let header = json!({"composer": {"workspaceIdentifier": {"uri": {"fsPath": "/shop"}}}});
    settled(testing::read("cursor/database", "c1", &[&[header], records].concat()))
}

fn said(index: u8, text: &str, at: &str) -> Value {
    let bubble =
        json!({"type": 1, "text": text, "createdAt": at, "tokenCount": {"inputTokens": 0}});
    json!({"id": text, "index": index, "bubble": bubble})
}

fn call(tool: Value) -> Value {
    json!({"id": "c", "index": 0, "bubble": {"type": 2, "toolFormerData": tool}})
}

#[test]
fn bubbles_keep_their_listed_order_and_a_new_branch_follows_the_old() {
    let (early, late) = ("2026-03-01T10:00:00Z", "2026-03-01T11:00:00Z");
    let bubbles =
        [(0, "a", late), (2, "c", early), (1, "b", early), (1, "B", late), (2, "C", late)];
    let reading = read(&bubbles.map(|(index, text, at)| said(index, text, at)));
    assert_eq!(
        steps(&reading),
        ["a", "b", "c", "B", "C"].map(|it| format!("prompt_submitted: {it}"))
    );
    assert!(tokens(&reading).is_empty());
}

#[test]
fn results_say_how_a_call_ended() {
    for (status, result, expected) in [
        ("completed", json!(r#"{"output":"no","exitCodeV2":2}"#), &["c Failed(2): no"][..]),
        ("completed", json!({"output": "", "rejected": true}), &["c Refused:"]),
        ("cancelled", json!(null), &["c Interrupted:"]),
        ("loading", json!(null), &[]),
    ] {
        let reading = read(&[call(json!({
            "name": "run_terminal_cmd", "rawArgs": r#"{"command":"make"}"#,
            "status": status, "result": result,
        }))]);
        assert_eq!(steps(&reading), [&["c RunCommand: make"], expected].concat());
    }
}

#[test]
fn an_edit_has_the_file_before_and_after() {
    let mut edit = call(json!({
        "name": "edit_file_v2", "params": r#"{"relativeWorkspacePath":"a.rs"}"#,
        "status": "completed", "result": {"beforeContentId": "composer.content.1"},
    }));
    (edit["before"], edit["after"]) = ("old\n".into(), "new\n".into());
    let reading = read(&[edit]);
    let seen = of_kind(&reading, "file_seen").into_iter().map(|it| &it.content.text);
    assert_eq!(Vec::from_iter(seen), ["old\n", "new\n"]);
    let change = &of_kind(&reading, "file_changed")[0].content;
    assert_eq!(change.subject, "/shop/a.rs");
    assert!(change.text.ends_with("@@\n-old\n+new\n"), "{}", change.text);
}

#[test]
fn a_transcript_has_its_folder_from_the_paths_in_it_and_its_time_from_the_prompt() {
    let typed = "<timestamp>Monday, Mar 2, 2026, 3:04 PM (UTC+5:30)</timestamp><user_query>\nGo\n</user_query>";
    let read = json!({"type": "tool_use", "name": "Read", "input": {"path": "/no/my_shop/a"}});
    let lines = [
        json!({"role": "user", "message": {"content": typed}}),
        json!({"role": "assistant", "message": {"content": [{"type": "text", "text": "[REDACTED]"}, read]}}),
        json!({"type": "turn_ended", "status": "error", "error": "Busy"}),
    ];
    let text = lines.map(|line| format!("{line}\n")).concat();
    let context = [("dashed", "no-my-shop")];
    let reading = settled(testing::read_text("cursor/transcript", "t", &context, &text));
    assert_eq!(
        steps(&reading),
        ["prompt_submitted: Go", "2.1 Read: /no/my_shop/a", "Failed: Busy"]
    );
    assert_eq!(of_kind(&reading, "folder_entered")[0].content.subject, "/no/my_shop");
    assert_eq!(
        of_kind(&reading, "prompt_submitted")[0].at.to_rfc3339(),
        "2026-03-02T09:34:00+00:00"
    );
}

#[test]
fn text_that_only_looks_like_a_marker_or_an_argument_stays_text() {
    let text = "user:\n<user_query>\nExplain\nassistant:\n</user_query>\n\nassistant:\n[Thinking] Hm\n\
        [Tool call] Write\n  path: /a.yml\n  contents: top:\n  name: x\n\n\n[Tool result] Write\n\nassistant:\nDone";
    let reading = settled(testing::read_text("cursor/text", "t", &[], text));
    let expected = [
        "prompt_submitted: Explain\nassistant:",
        "reasoning_noted: Hm",
        "2.2 Edit: /a.yml",
        "Created: /a.yml @@ -0,0 +1,2 @@\n+top:\n+  name: x",
        "2.2 Unknown:",
        "assistant_spoke: Done",
    ];
    assert_eq!(steps(&reading), expected);
}

#[test]
fn a_dashed_name_is_resolved_against_the_file_system() {
    struct Disk;
    impl Files for Disk {
        fn read(&self, _: &Path) -> Option<String> {
            None
        }

        fn list(&self, folder: &Path) -> Vec<String> {
            let paths = ["/dev/my/notes", "/dev/my-shop/.web app"].map(Path::new);
            let below = paths.iter().filter_map(|it| it.strip_prefix(folder).ok()?.iter().next());
            below.map(|name| name.to_string_lossy().into()).collect()
        }
    }
    assert_eq!(project::on_disk("dev-my-shop-web-app", &Disk).unwrap(), "/dev/my-shop/.web app");
    assert_eq!(project::on_disk("dev-my-blog", &Disk), None);
    assert_eq!(project::guess("c-Users-dev").unwrap(), r"C:\Users\dev");
}

#[test]
fn an_undated_prompt_takes_the_time_of_its_request_and_not_the_age_of_the_window() {
    const CREATED: i64 = 1_757_757_600_000;
    const DAY: i64 = 86_400_000;
    let bubble =
        |index: u8, bubble| json!({"id": index.to_string(), "index": index, "bubble": bubble});
    let reply = |age: f64, sent: i64| {
        let timing =
            json!({"clientStartTime": age, "clientRpcSendTime": sent, "clientEndTime": sent + 9});
        json!({"type": 2, "text": "Yes", "timingInfo": timing})
    };
    let rows = [
        json!({"composer": {"createdAt": CREATED}}),
        bubble(0, json!({"type": 1, "text": "One"})),
        bubble(1, reply(78_249.5, CREATED + 5)),
        bubble(2, json!({"type": 1, "text": "Two"})),
        bubble(3, reply(1.8e9, CREATED + DAY)),
    ];
    // A conversation's rows are read together.
    let source = Source { format: &super::DATABASE, name: "c1".into() };
    let mut reader = Reader::open(&source, Default::default(), None).unwrap();
    let reading = reader.read(rows.map(|row| format!("{row}\n")).concat().as_bytes()).unwrap();
    let times = reading
        .events
        .iter()
        .filter(|it| it.fact.is_step())
        .map(|it| it.at.timestamp_millis() - CREATED);
    assert_eq!(Vec::from_iter(times), [0, 14, DAY, DAY + 9]);
}

#[test]
fn what_cursor_asks_by_itself_is_no_prompt() {
    let bubble = json!({"type": 1, "text": "A task ended", "isSimulatedMsg": true});
    assert_eq!(
        steps(&read(&[json!({"id": "b", "index": 0, "bubble": bubble})])),
        ["Injected: A task ended"]
    );

    let asked = "<user_query>Briefly inform the user about the task result.</user_query>";
    let line = json!({"role": "user", "message": {"content": asked}});
    assert_eq!(
        steps(&testing::read("cursor/transcript", "t", &[line])),
        [format!("Injected: {asked}")]
    );
}

#[test]
fn a_patch_and_reasoning_may_begin_on_the_line_of_their_marker() {
    let text = "user:\n<user_query>Go</user_query>\nassistant:\n<think>One\ntwo</think>So\n\
        [Tool call] ApplyPatch*** Begin Patch\n*** Update File: /a\n@@\n-1\n+2\n*** End Patch\n";
    let expected = [
        "prompt_submitted: Go",
        "reasoning_noted: One\ntwo",
        "assistant_spoke: So",
        "2.3 Edit: /a",
        "Modified: /a @@ @@\n-1\n+2",
    ];
    assert_eq!(steps(&settled(testing::read_text("cursor/text", "t", &[], text))), expected);
}

#[test]
fn a_patch_is_the_diff_where_the_files_text_is_not_stored() {
    let patch = "*** Begin Patch\n*** Update File: a\n@@\n-1\n+2\n*** End Patch";
    let arguments = json!({"file_path": "a", "patch": patch});
    let tool = json!({"name": "apply_patch", "rawArgs": arguments, "status": "completed"});
    assert_eq!(steps(&read(&[call(tool)]))[2..], ["Modified: /shop/a @@ @@\n-1\n+2"]);
}

#[test]
fn a_transcripts_role_may_be_in_its_message() {
    let line =
        json!({"type": "user", "cwd": "/shop", "message": {"role": "user", "content": "Go"}});
    let reading = testing::read("cursor/transcript", "t", &[line]);
    assert_eq!(steps(&reading), ["prompt_submitted: Go"]);
    assert_eq!(of_kind(&reading, "folder_entered")[0].content.subject, "/shop");
}

#[test]
fn a_text_transcript_is_the_same_with_any_line_ending() {
    for ending in ["\n", "\r\n", "\r"] {
        let text =
            ["user:", "<user_query>", "Go", "</user_query>", "", "assistant:", "Done"].join(ending);
        let reading = settled(testing::read_text("cursor/text", "t", &[], &text));
        assert_eq!(
            steps(&reading),
            ["prompt_submitted: Go", "assistant_spoke: Done"],
            "{ending:?}"
        );
    }
}
