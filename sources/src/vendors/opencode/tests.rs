use annals_domain::{Fact, Usage};
use serde_json::{Value, json};

use crate::{
    ReadOutput,
    testing::{self, amended, of_kind, steps, tokens},
};

fn read(records: &[Value]) -> ReadOutput {
    let header = json!({"session": {"directory": "/shop", "time": {"created": 1}}});
    let reading = testing::read("opencode/database", "ses_1", &[&[header], records].concat());
    ReadOutput { events: amended(&reading.events), ..reading }
}

fn reply(fields: Value, parts: Value) -> Value {
    let mut message = json!({"role": "assistant"});
    message.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    json!({"id": "msg_2", "index": 1, "message": message, "parts": parts})
}

fn tool(name: &str, state: Value) -> Value {
    json!({"type": "tool", "tool": name, "callID": name, "state": state})
}

#[test]
fn only_what_a_person_typed_is_a_prompt() {
    let user = |index: u8, parts| json!({"id": format!("m{index}"), "index": index, "message": {"role": "user"}, "parts": parts});
    let shell = "The following tool was executed by the user";
    let ran = tool("bash", json!({"input": {"command": "ls"}, "output": "a"}));
    let reading = read(&[
        user(0, json!([{"type": "text", "text": shell, "synthetic": true}])),
        reply(json!({"parentID": "m0"}), json!([ran])),
        user(2, json!([{"type": "text", "text": r#""Say \"hi\"""#}])),
        user(3, json!([{"type": "text", "text": r#""a" or "b""#}])),
        user(4, json!([{"type": "text", "text": "Continue", "synthetic": true}])),
    ]);
    let expected = [
        "command_typed: ls",
        "CommandOutput: a",
        r#"prompt_submitted: Say "hi""#,
        r#"prompt_submitted: "a" or "b""#,
        "Injected: Continue",
    ];
    assert_eq!(steps(&reading), expected);
}

#[test]
fn results_say_how_a_call_ended() {
    let error = |text| json!({"status": "error", "error": text});
    for (state, expected) in [
        (json!({"status": "completed", "metadata": {"exit": 3}}), "bash Failed(3):"),
        (error("The user rejected permission"), "bash Refused: The user rejected permission"),
        (error("Tool execution aborted"), "bash Interrupted: Tool execution aborted"),
        (error("Not found"), "bash Failed: Not found"),
    ] {
        let reading = read(&[reply(json!({}), json!([tool("bash", state)]))]);
        assert_eq!(steps(&reading), ["bash RunCommand:", expected]);
    }
}

#[test]
fn a_message_that_grows_comes_out_as_if_it_had_been_read_whole() {
    let (input, said) = (json!({"command": "make"}), |text| json!({"type": "text", "text": text}));
    let running = tool("bash", json!({"status": "running", "input": input}));
    let done = tool("bash", json!({"status": "completed", "input": input, "output": "ok"}));
    let last = reply(json!({"finish": "stop"}), json!([done, said("Built it")]));
    let grown = read(&[reply(json!({}), json!([running, said("Bui")])), last.clone()]);
    assert_eq!(grown.events, read(&[last]).events);
    assert_eq!(
        steps(&grown),
        ["bash RunCommand: make", "bash Ok: ok", "assistant_spoke: Built it"]
    );
}

#[test]
fn reasoning_is_added_to_the_output_unless_the_total_has_it_there_and_zero_is_unknown() {
    let used = |counts| tokens(&read(&[reply(json!({"tokens": counts}), json!([]))]));
    let counts = |total| json!({"total": total, "input": 10, "output": 5, "reasoning": 2});
    assert_eq!([used(counts(17)), used(counts(15))], [[[10, 7, 0, 0]], [[10, 5, 0, 0]]]);
    assert!(used(json!({"input": 0, "output": 0})).is_empty());
}

#[test]
fn edits_reads_and_commands_say_what_became_of_files() {
    let done = |name, input, metadata, output| {
        tool(
            name,
            json!({"status": "completed", "input": input, "metadata": metadata, "output": output}),
        )
    };
    let listing = "<content>\n1: one\n2: \n3: two\n\n(End of file - total 3 lines)\n</content>";
    let moved =
        json!({"files": [{"filePath": "c", "movePath": "d", "patch": "--- c\n@@ -1 +1 @@\n"}]});
    let parts = json!([
        done("read", json!({"filePath": "a"}), json!({}), listing),
        done("edit", json!({"filePath": "a", "oldString": "one\n", "newString": "1\n"}), json!({}), ""),
        done("write", json!({"filePath": "b", "content": "x\n"}), json!({"exists": false}), ""),
        done("apply_patch", json!({}), moved, ""),
        done("bash", json!({"command": "touch e"}), json!({}), ""),
        {"type": "patch", "files": ["/shop/a", "/shop/e"]},
    ]);
    let reading = read(&[reply(json!({}), parts)]);
    assert_eq!(of_kind(&reading, "file_seen")[0].content.text, "one\n\ntwo\n");
    let changes = of_kind(&reading, "file_changed");
    assert_eq!(
        Vec::from_iter(changes.iter().map(|it| [&it.content.subject, &it.content.text])),
        [
            ["/shop/a", "@@ @@\n-one\n+1\n"],
            ["/shop/b", "@@ -0,0 +1,1 @@\n+x\n"],
            ["/shop/d", "@@ -1 +1 @@\n"],
            ["/shop/e", ""],
        ]
    );
    assert_eq!(changes[2].content.input, json!({"from": "/shop/c"}));
}

#[test]
fn the_second_generation_has_its_parts_in_the_message() {
    let state =
        json!({"status": "completed", "input": {"command": "ls"}, "content": [{"text": "a"}]});
    let message = json!({
        "model": {"id": "gpt-5"}, "tokens": {"input": 3, "output": 1},
        "content": [{"type": "tool", "id": "c", "name": "shell", "state": state}],
    });
    let reading = read(&[
        json!({"id": "1", "index": 0, "type": "user", "message": {"text": "List"}}),
        json!({"id": "2", "index": 1, "type": "assistant", "message": message}),
    ]);
    assert_eq!(steps(&reading), ["prompt_submitted: List", "c RunCommand: ls", "c Ok: a"]);
    let usage = &of_kind(&reading, "usage_reported")[0].fact;
    assert!(matches!(usage, Fact::UsageReported(usage) if usage.model == "gpt-5"));
}

#[test]
fn an_answer_that_ended_without_tokens_is_unrecorded_use_of_its_model() {
    let parts = json!([{"type": "text", "text": "Half a"}]);
    let under_way = read(&[reply(json!({"modelID": "m"}), parts.clone())]);
    assert!(tokens(&under_way).is_empty());
    let ended =
        read(&[reply(json!({"modelID": "m", "time": {"completed": 1_772_359_200}}), parts)]);
    let unrecorded = Fact::UsageReported(Usage::unrecorded("m".into()));
    assert_eq!(of_kind(&ended, "usage_reported")[0].fact, unrecorded);
}
