use annals_domain::{Fact, RecordKey};
use serde_json::{Value, json};

use super::session_id;
use crate::{
    ReadOutput,
    testing::{self, of_kind, steps, tokens},
};

fn read(lines: &[Value]) -> ReadOutput {
    testing::read("codex/rollout", "rollout.jsonl", lines)
}

/// Reads `lines` as the first turn of a thread.
fn read_turn(lines: &[Value]) -> ReadOutput {
    read(&[&[meta(json!({"id": "t"})), turn("turn-1")], lines].concat())
}

fn line(line_type: &str, payload: Value) -> Value {
    json!({"timestamp": "2026-03-01T10:00:00Z", "type": line_type, "payload": payload})
}

fn with(mut line: Value, field: &str, value: Value) -> Value {
    line[field] = value;
    line
}

fn meta(payload: Value) -> Value {
    line("session_meta", payload)
}

fn turn(id: &str) -> Value {
    line("turn_context", json!({"turn_id": id, "model": "m"}))
}

fn prompt(text: &str) -> Value {
    line("event_msg", json!({"type": "user_message", "message": text}))
}

fn item(item: Value) -> Value {
    line("event_msg", json!({"type": "item_completed", "item": item}))
}

fn message(role: &str, text: &str) -> Value {
    line("response_item", json!({"type": "message", "role": role, "content": [{"text": text}]}))
}

/// Each figure is (input including cache, output); a tenth of the input is cached.
fn token_count(total: (u64, u64), last: (u64, u64)) -> Value {
    let usage = |(input, output): (u64, u64)| json!({"input_tokens": input, "cached_input_tokens": input / 10, "output_tokens": output});
    line(
        "event_msg",
        json!({"type": "token_count", "info": {"total_token_usage": usage(total), "last_token_usage": usage(last)}}),
    )
}

fn script(call: &str, source: &str) -> Value {
    line(
        "response_item",
        json!({"type": "custom_tool_call", "name": "exec", "call_id": call, "input": source}),
    )
}

fn output(call: &str, parts: &[&str]) -> Value {
    let parts: Vec<_> = parts.iter().map(|text| json!({"text": text})).collect();
    line(
        "response_item",
        json!({"type": "custom_tool_call_output", "call_id": call, "output": parts}),
    )
}

fn ran(id: &str, command: &str, exit_code: i64, printed: &str) -> Value {
    let command = ["/bin/bash", "-lc", command];
    item(
        json!({"type": "CommandExecution", "id": id, "command": command, "exit_code": exit_code, "aggregated_output": printed}),
    )
}

fn keys(reading: &ReadOutput, kind: &str) -> Vec<RecordKey> {
    of_kind(reading, kind).iter().map(|event| event.key).collect()
}

#[test]
fn a_message_is_shown_once_however_it_is_echoed_and_twice_if_it_was_sent_twice() {
    let reading = read_turn(&[
        message("user", "<environment_context/>"),
        message("user", "Go."),
        prompt("Go."),
        item(json!({"type": "UserMessage", "content": [{"text": "Go."}]})),
        prompt("Go."),
        line("event_msg", json!({"type": "agent_message", "message": "Gone."})),
        message("assistant", "Gone."),
    ]);
    assert_eq!(
        steps(&reading),
        ["prompt_submitted: Go.", "prompt_submitted: Go.", "assistant_spoke: Gone."]
    );
    assert_ne!(keys(&reading, "prompt_submitted")[0], keys(&reading, "prompt_submitted")[1]);
}

#[test]
fn a_call_is_counted_when_the_running_total_moves() {
    let reading = read_turn(&[
        line("event_msg", json!({"type": "token_count", "info": null})),
        token_count((100, 5), (100, 5)),
        token_count((100, 5), (100, 5)),
        token_count((100, 5), (40, 0)),
        token_count((300, 12), (200, 7)),
        token_count((50, 2), (50, 2)),
        token_count((80, 3), (80, 3)),
    ]);
    assert_eq!(tokens(&reading), [[90, 5, 10, 0], [180, 7, 20, 0], [45, 2, 5, 0], [72, 3, 8, 0]]);
}

#[test]
fn records_replace_the_running_total() {
    let usage = json!({"input_tokens": 100, "cached_input_tokens": 60, "cache_write_input_tokens": 30, "output_tokens": 5});
    let record = line("token_usage_record", json!({"response_id": "r", "usage": usage}));
    assert_eq!(tokens(&read_turn(&[record, token_count((100, 5), (100, 5))])), [[10, 5, 60, 30]]);
}

#[test]
fn a_replayed_turn_has_its_originals_keys_and_a_siblings_twin_does_not() {
    let first = [turn("turn-1"), prompt("One."), token_count((100, 5), (100, 5))];
    let parent = read(&[&[meta(json!({"id": "p"}))], &first[..]].concat());
    let fork = |id: &str| {
        let opening = [meta(json!({"id": id, "forked_from_id": "p"})), meta(json!({"id": "p"}))];
        let own =
            [turn(&format!("turn-of-{id}")), prompt("Two."), token_count((300, 12), (200, 7))];
        read(&[&opening[..], &first, &own].concat())
    };
    for kind in ["prompt_submitted", "usage_reported"] {
        assert_eq!(keys(&fork("a"), kind)[0], keys(&parent, kind)[0]);
        assert_ne!(keys(&fork("a"), kind)[1], keys(&fork("b"), kind)[1]);
    }
    assert!(fork("a").events.iter().all(|event| event.session == session_id("a")));
}

#[test]
fn a_replay_without_turn_ids_is_left_out() {
    let later = |line| with(line, "timestamp", json!("2026-03-01T10:00:09Z"));
    let reading = read(&[
        meta(json!({"id": "f", "forked_from_id": "p"})),
        meta(json!({"id": "p"})),
        prompt("Old."),
        token_count((100, 5), (100, 5)),
        later(prompt("New.")),
        later(token_count((100, 5), (100, 5))),
        later(token_count((300, 12), (200, 7))),
    ]);
    assert_eq!(
        (steps(&reading), tokens(&reading)),
        (vec!["prompt_submitted: New.".into()], vec![[180, 7, 20, 0]])
    );
}

#[test]
fn a_sub_agent_skips_the_context_it_was_given() {
    let source = json!({"subagent": {"thread_spawn": {"parent_thread_id": "p"}}});
    let lines = [
        meta(json!({"id": "c", "source": source, "subagent_history_start_ordinal": 3})),
        message("assistant", "The parent's."),
        line("event_msg", json!({"type": "turn_aborted"})),
        prompt("The task."),
    ];
    let lines: Vec<_> = lines
        .into_iter()
        .zip(0..)
        .map(|(line, ordinal)| with(line, "ordinal", json!(ordinal)))
        .collect();
    assert_eq!(steps(&read(&lines)), ["message_received: The task."]);
}

#[test]
fn a_script_is_one_tool_call_and_its_commands_are_matched_by_their_text() {
    let reading = read_turn(&[
        script(
            "s",
            "await tools.exec_command({cmd: 'a'}); await tools.exec_command({cmd: 'b'}); await tools.exec_command({cmd})",
        ),
        ran("exec-1", "b", 1, "no"),
        ran("exec-2", "a", 0, "yes"),
        ran("exec-3", "computed", 0, ""),
        output("s", &["Script completed\nOutput:\n"]),
    ]);
    assert_eq!(
        steps(&reading),
        [
            "s Other:",
            "s/1 RunCommand: a",
            "s/2 RunCommand: b",
            "s/2 Failed(1): no",
            "s/1 Ok(0): yes",
            "exec-3 RunCommand: computed",
            "exec-3 Ok(0):",
            "s Ok:",
        ]
    );
    assert_eq!(reading.events.iter().filter(|event| event.fact.is_tool_call()).count(), 1);
}

#[test]
fn commands_without_an_item_are_recovered_from_the_script() {
    let reading = read_turn(&[
        script(
            "s",
            "await tools.exec_command({cmd: 'rm x'}); await tools.exec_command({cmd: 'rm -rf build'})",
        ),
        output(
            "s",
            &[
                "Script failed\nOutput:\n",
                r#"{"exit_code":1,"output":"read-only"}"#,
                "Script error:\nrejected",
            ],
        ),
    ]);
    assert_eq!(
        steps(&reading)[2..5],
        [
            "s/2 RunCommand: rm -rf build",
            "s/1 Failed(1): read-only",
            "s/2 Refused: Script error:\nrejected"
        ]
    );
}

#[test]
fn a_late_item_amends_the_result() {
    let reading = read_turn(&[
        script("s", "await tools.exec_command({cmd: 'sleep 6'})"),
        output("s", &["aborted by user after 2.0s"]),
        turn("turn-2"),
        ran("exec-1", "sleep 6", 0, ""),
    ]);
    let results = of_kind(&reading, "tool_finished");
    assert_eq!(
        steps(&reading)[2..],
        [
            "s/1 Interrupted: aborted by user after 2.0s",
            "s Interrupted: aborted by user after 2.0s",
            "s/1 Ok(0):"
        ]
    );
    assert_eq!(results[0].key, results[2].key);
}

#[test]
fn a_direct_patch_ends_once_and_lists_its_files() {
    let patch = "*** Begin Patch\n*** Add File: a.md\n+hi\n*** End Patch";
    let reading = read_turn(&[
        line(
            "response_item",
            json!({"type": "custom_tool_call", "name": "apply_patch", "call_id": "c", "input": patch}),
        ),
        item(
            json!({"type": "FileChange", "id": "c", "changes": {"/w/a.md": {"type": "add", "content": "hi\n"}}}),
        ),
        output("c", &["Exit code: 0\nOutput:\nDone"]),
    ]);
    assert_eq!(steps(&reading), ["c Edit: a.md", "c Ok:", "Created: /w/a.md @@ -0,0 +1,1 @@\n+hi"]);
}

#[test]
fn a_command_that_the_person_typed_is_no_tool_call() {
    let mut typed = ran("x", "git status", 0, "clean");
    typed["payload"]["item"]["source"] = json!("user_shell");
    let failure = line("event_msg", json!({"type": "task_complete", "error": {"message": "400"}}));
    assert_eq!(
        steps(&read_turn(&[typed, failure])),
        ["command_typed: !git status", "CommandOutput: clean", "Failed: 400"]
    );
}

#[test]
fn a_file_that_lost_its_first_line_is_known_by_its_name() {
    let id = "019e5615-1ef8-7270-b988-4f52f86449a4";
    let reading = testing::read(
        "codex/rollout",
        &format!("rollout-2026-05-23T18-24-45-{id}.jsonl"),
        &[prompt("Hi.")],
    );
    assert!(
        matches!(&reading.events[0].fact, Fact::SessionStarted { source_id, .. } if source_id == id)
    );
}

#[test]
fn calls_that_reuse_an_id_stay_apart() {
    let call = [script("call_0", ""), output("call_0", &["done"])];
    let reading = read_turn(&[&call[..], &call, &[turn("turn-2")], &call].concat());
    for kind in ["tool_called", "tool_finished"] {
        assert_eq!(std::collections::HashSet::<_>::from_iter(keys(&reading, kind)).len(), 3);
    }
}

#[test]
fn the_rest_of_a_turn_whose_start_was_cut_off_is_not_counted_again() {
    let second = [turn("turn-2"), prompt("Two."), token_count((300, 12), (200, 7))];
    let reading = read(&[&[prompt("One."), token_count((100, 5), (100, 5))], &second[..]].concat());
    assert_eq!(
        (steps(&reading), tokens(&reading)),
        (vec!["prompt_submitted: Two.".into()], vec![[180, 7, 20, 0]])
    );
    assert_eq!(reading.problems.len(), 1);
}
