use annals_domain::{Accuracy, Fact, RecordKey, Relation, SessionId, Usage};
use serde_json::{Value, json};

use super::session_id;
use crate::{
    ReadOutput,
    testing::{self, amended, of_kind, steps, tokens},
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

fn event(payload: Value) -> Value {
    line("event_msg", payload)
}

/// A direct call, and the output that it got.
fn exchange(id: &str, name: &str, arguments: Value, answer: &[&str]) -> [Value; 2] {
    let call = json!({"type": "function_call", "name": name, "call_id": id, "arguments": arguments.to_string()});
    [line("response_item", call), output(id, answer)]
}

/// Each record as its last amendment left it.
fn settled(reading: ReadOutput) -> ReadOutput {
    ReadOutput { events: amended(&reading.events), ..reading }
}

fn usages(reading: &ReadOutput) -> Vec<&Usage> {
    Vec::from_iter(reading.events.iter().filter_map(|event| match &event.fact {
        Fact::UsageReported(usage) => Some(usage),
        _ => None,
    }))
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

#[test]
fn settings_that_name_no_tier_end_fast_mode_and_a_turns_context_does_not() {
    let settings =
        |settings| event(json!({"type": "thread_settings_applied", "thread_settings": settings}));
    let reading = read_turn(&[
        settings(json!({"model": "m", "service_tier": "priority"})),
        turn("turn-2"),
        token_count((100, 5), (100, 5)),
        settings(json!({"model": "m"})),
        token_count((300, 12), (200, 7)),
    ]);
    assert_eq!(Vec::from_iter(usages(&reading).iter().map(|it| it.fast)), [true, false]);
}

#[test]
fn a_response_without_tokens_is_reported_as_unrecorded_unless_they_come_late() {
    let (said, aborted) = (message("assistant", "Half a"), event(json!({"type": "turn_aborted"})));
    let unrecorded = Usage::unrecorded("m".into());
    for end in [aborted.clone(), turn("turn-2")] {
        assert_eq!(usages(&read_turn(&[said.clone(), end])), [&unrecorded]);
    }
    let counted = token_count((100, 5), (100, 5));
    for rest in [[counted.clone(), aborted.clone()], [aborted, counted]] {
        let reading = settled(read_turn(&[&[said.clone(), turn("turn-1")][..], &rest].concat()));
        assert_eq!(
            Vec::from_iter(usages(&reading).iter().map(|it| it.accuracy)),
            [Accuracy::Exact]
        );
    }
}

#[test]
fn an_interrupted_calls_tokens_are_taken_from_the_next_total() {
    let reading = settled(read_turn(&[
        token_count((100, 5), (100, 5)),
        script("s", ""),
        event(json!({"type": "turn_aborted"})),
        turn("turn-2"),
        token_count((600, 20), (300, 8)),
    ]));
    assert_eq!(tokens(&reading), [[90, 5, 10, 0], [180, 7, 20, 0], [270, 8, 30, 0]]);
    assert!(usages(&reading).iter().all(|usage| usage.accuracy == Accuracy::Exact));
}

#[test]
fn responses_that_share_an_id_are_each_counted() {
    let record = |input: u64| {
        line("token_usage_record", json!({"response_id": "r", "usage": {"input_tokens": input}}))
    };
    let reading = read_turn(&[record(10), record(10), record(20), turn("turn-2"), record(20)]);
    assert_eq!(tokens(&settled(reading)), [[10, 0, 0, 0], [20, 0, 0, 0], [20, 0, 0, 0]]);
}

#[test]
fn a_long_command_gets_the_exit_code_and_output_that_later_polls_saw() {
    let poll = |id, answer| exchange(id, "write_stdin", json!({"session_id": 7}), &[answer]);
    let running = "Process running with session ID 7\nOutput:\na";
    let reading = read_turn(
        &[
            exchange("c", "exec_command", json!({"cmd": "make"}), &[running]),
            poll("p1", "aborted by user after 2.0s"),
            poll("p2", "Process running with session ID 7\nOutput:\nb"),
            exchange("p3", "write_stdin", json!({"session_id": 8}), &["Exit code: 0\nOutput:\n"]),
            poll("p4", "Process exited with code 2\nOutput:\nc"),
            poll("p5", "write_stdin failed: Unknown process id 7"),
        ]
        .concat(),
    );
    assert_eq!(steps(&settled(reading))[..2], ["c RunCommand: make", "c Failed(2): abc"]);
}

#[test]
fn an_item_outranks_the_polls_of_its_command() {
    let running = "Process running with session ID 7\nOutput:\n";
    let [call, started] = exchange("c", "exec_command", json!({"cmd": "make"}), &[running]);
    let exited = "Process exited with code 0\nOutput:\nthe end";
    let [poll, ended] = exchange("p", "write_stdin", json!({"session_id": 7}), &[exited]);
    let reading = read_turn(&[call, started, poll, ran("c", "make", 0, "all of it"), ended]);
    assert_eq!(steps(&settled(reading))[1], "c Ok(0): all of it");
}

#[test]
fn a_scripts_command_is_followed_through_waits_and_other_scripts() {
    let done = "Script completed\nOutput:\n";
    let running = r#"{"chunk_id":"1","session_id":7,"output":"a"}"#;
    let [wait, waited] = exchange("w", "wait", json!({"cell_id": "3"}), &[done, running]);
    let reading = read_turn(&[
        script(
            "s",
            "text(await tools.exec_command({cmd: 'ls'})); text(await tools.exec_command({cmd: 'make'}))",
        ),
        output(
            "s",
            &["Script running with cell ID 3\nOutput:\n", r#"{"exit_code":0,"output":"x"}"#],
        ),
        wait,
        waited,
        script("t", "text(await tools.write_stdin({session_id: 7, chars: ''}))"),
        output("t", &[done, r#"{"exit_code":1,"output":"b"}"#]),
    ]);
    assert_eq!(steps(&settled(reading))[3..6], ["s/1 Ok(0): x", "s/2 Failed(1): ab", "s Ok:"]);
}

#[test]
fn an_imported_turn_is_marked_and_has_its_original_time() {
    let reading = read(&[
        meta(json!({"id": "t"})),
        event(
            json!({"type": "task_started", "turn_id": "external-import-turn-1", "started_at": 1_770_000_000}),
        ),
        prompt("Old."),
        message("assistant", "Done."),
        event(json!({"type": "agent_message", "message": "<EXTERNAL SESSION IMPORTED>"})),
        event(json!({"type": "task_complete"})),
        turn("turn-2"),
        prompt("New."),
    ]);
    assert_eq!(
        steps(&reading),
        ["prompt_submitted: Old.", "assistant_spoke: Done.", "prompt_submitted: New."]
    );
    let times = of_kind(&reading, "prompt_submitted").into_iter().map(|it| it.at.timestamp());
    assert_eq!(Vec::from_iter(times), [1_770_000_000, 1_772_359_200]);
    assert_eq!((of_kind(&reading, "turn_imported").len(), usages(&reading).len()), (1, 0));
}

#[test]
fn what_codex_sends_as_the_user_is_no_prompt() {
    let beat = "<heartbeat><automation_id>ci</automation_id></heartbeat>";
    let reading = read_turn(&[
        prompt(beat),
        event(json!({"type": "entered_review_mode", "user_facing_hint": "current changes"})),
        prompt("Review the current code changes."),
        event(json!({"type": "exited_review_mode"})),
        message("assistant", "No findings."),
        event(json!({"type": "task_complete"})),
        prompt("Thanks."),
    ]);
    assert_eq!(
        steps(&reading),
        [
            format!("Injected: {beat}").as_str(),
            "command_typed: /review current changes",
            "Injected: Review the current code changes.",
            "message_received: No findings.",
            "prompt_submitted: Thanks.",
        ]
    );
    assert!(usages(&reading).is_empty());
}

#[test]
fn an_approval_review_is_a_sub_agent_of_the_thread_that_it_reviews() {
    let task = prompt("The history:\n\nReviewed Codex session id: p\nAssess it.");
    let link = Fact::SessionLinked { parent: session_id("p"), relation: Relation::SubAgent };
    for described in [
        json!({"id": "g", "source": {"subagent": {"other": "guardian"}}}),
        json!({"id": "g", "thread_source": "guardian_review", "session_id": "p"}),
    ] {
        let reading = read(&[meta(described), task.clone()]);
        assert_eq!(of_kind(&reading, "session_linked").pop().unwrap().fact, link);
        assert_eq!(of_kind(&reading, "session_titled")[0].content.text, "Approval review");
        assert!(of_kind(&reading, "prompt_submitted").is_empty());
    }
}

#[test]
fn a_forked_sub_agents_first_message_is_its_own_task() {
    let id = |millisecond: u8| format!("019e5615-{millisecond:04}-7000-8000-000000000000");
    let source = json!({"subagent": {"thread_spawn": {"parent_thread_id": "p"}}});
    let reading = read(&[
        meta(json!({"id": id(2), "forked_from_id": "p", "source": source})),
        meta(json!({"id": "p"})),
        turn(&id(1)),
        prompt("The parent's."),
        event(json!({"type": "thread_name_updated", "thread_name": "The parent"})),
        turn(&id(3)),
        prompt("The task."),
    ]);
    assert_eq!(steps(&reading), ["message_received: The task."]);
    assert!(of_kind(&reading, "session_titled").is_empty());
}

#[test]
fn plans_goals_pictures_and_sub_agents_are_known_records() {
    let reading = read_turn(&[
        item(json!({"type": "Plan", "text": "1. Go."})),
        event(json!({"type": "thread_goal_updated"})),
        event(
            json!({"type": "sub_agent_activity", "kind": "started", "event_id": "a", "agent_thread_id": "c", "agent_path": "/root/c"}),
        ),
        event(json!({"type": "sub_agent_activity", "kind": "interacted", "agent_thread_id": "c"})),
        event(
            json!({"type": "collab_agent_spawn_end", "call_id": "b", "new_thread_id": "d", "new_agent_nickname": "Ada"}),
        ),
        line(
            "response_item",
            json!({"type": "image_generation_call", "id": "i", "revised_prompt": "A cart", "result": "AAAA"}),
        ),
    ]);
    assert_eq!(
        steps(&reading),
        ["sub_agent_started: /root/c", "sub_agent_started: Ada", "i Other: A cart", "i Ok:"]
    );
    assert!(reading.unknown.is_empty());
}

#[test]
fn tokens_are_awaited_only_while_the_file_stops_before_them() {
    let said = message("assistant", "Half a");
    let record =
        line("token_usage_record", json!({"response_id": "r", "usage": {"input_tokens": 9}}));
    for counted in [token_count((100, 5), (100, 5)), record] {
        let lines = [said.clone(), counted, script("s", "")];
        let awaits = |count| testing::awaits_usage(&read_turn(&lines[..count]).events);
        assert_eq!([0, 1, 2, 3].map(awaits), [false, true, false, true]);
    }
}

#[test]
fn a_local_model_is_named_with_its_server() {
    let started = meta(json!({"id": "t", "model_provider": "lmstudio"}));
    let reading = read(&[started, turn("turn-1"), token_count((100, 5), (100, 5))]);
    assert_eq!(usages(&reading)[0].model, "lmstudio/m");
    assert_eq!(
        of_kind(&reading, "model_named")[0].fact,
        Fact::ModelNamed { model: "lmstudio/m".into() }
    );
}

#[test]
fn a_thread_that_codex_made_itself_is_a_sub_agent_even_if_it_names_no_parent() {
    let link = Fact::SessionLinked { parent: SessionId::UNNAMED, relation: Relation::SubAgent };
    for source in [json!({"subagent": "review"}), json!({"internal": "memory_consolidation"})] {
        let reading = read(&[meta(json!({"id": "g", "source": source}))]);
        assert_eq!(of_kind(&reading, "session_linked")[0].fact, link);
    }
}

#[test]
fn a_scripts_command_keeps_the_folder_that_it_ran_in() {
    let mut computed = ran("x", "ls", 0, "");
    computed["payload"]["item"]["cwd"] = json!("file:///srv/b");
    let source = "tools.exec_command({workdir: '/srv/a', cmd: 'rm x'}); tools.exec_command({cmd})";
    let reading = read_turn(&[script("s", source), computed]);
    let calls = of_kind(&reading, "tool_called");
    let folders = calls[1..].iter().map(|call| &call.content.input["workdir"]);
    assert_eq!(Vec::from_iter(folders), ["/srv/a", "/srv/b"]);
}

#[test]
fn a_turn_fails_if_the_model_wrote_nothing_after_its_error() {
    let error = || event(json!({"type": "error", "message": "Limit"}));
    let end = || event(json!({"type": "task_complete"}));
    assert_eq!(steps(&read_turn(&[error(), end(), end()])), ["ApiError: Limit", "Failed:"]);
    let recovered = read_turn(&[error(), message("assistant", "Hi"), end()]);
    assert_eq!(steps(&recovered), ["ApiError: Limit", "assistant_spoke: Hi"]);
}

#[test]
fn an_mcp_call_ends_as_its_server_said() {
    let ended =
        |result| event(json!({"type": "mcp_tool_call_end", "call_id": "c", "result": result}));
    for (report, expected) in [
        (ended(json!({"Ok": {"isError": false}})), "c Ok: x"),
        (ended(json!({"Ok": {"isError": true}})), "c Failed: x"),
        (ended(json!({"Err": "user rejected MCP tool call"})), "c Refused: x"),
        (item(json!({"type": "McpToolCall", "id": "c", "status": "failed"})), "c Failed: x"),
    ] {
        let [call, answer] =
            exchange("c", "fetch", json!({}), &["Wall time: 1 seconds\nOutput:\nx"]);
        assert_eq!(steps(&read_turn(&[call, report, answer]))[1], expected);
    }
}

#[test]
fn a_poll_succeeds_although_its_command_goes_on() {
    let running = "Process running with session ID 7\nOutput:\na";
    let started = exchange("c", "exec_command", json!({"cmd": "make"}), &[running]);
    let poll = exchange("p", "write_stdin", json!({"session_id": 7}), &[running]);
    assert_eq!(
        steps(&read_turn(&[started, poll].concat())),
        ["c RunCommand: make", "c Unknown: a", "p Other:", "p Ok: a"]
    );
}

#[test]
fn a_count_that_a_running_total_lacks_is_not_taken_for_zero() {
    for field in ["input_tokens", "cached_input_tokens", "output_tokens"] {
        let mut lacking = token_count((200, 10), (100, 5));
        lacking["payload"]["info"]["total_token_usage"][field] = Value::Null;
        let (first, last) = (token_count((100, 5), (100, 5)), token_count((300, 15), (100, 5)));
        let reading = read_turn(&[first, lacking.clone(), lacking, last]);
        assert_eq!(tokens(&reading), [[90, 5, 10, 0]; 3], "{field}");
    }
}

fn limits(rate_limits: Value) -> Value {
    line("event_msg", json!({"type": "token_count", "info": null, "rate_limits": rate_limits}))
}

/// Each reading as its scope, minutes, percentage and reset.
fn readings(reading: &ReadOutput) -> Vec<String> {
    let described = reading.events.iter().filter_map(|event| {
        let Fact::LimitReported(it) = &event.fact else { return None };
        let resets = it.resets_at.map_or("-".into(), |at| at.format("%R").to_string());
        let scope = it.scope.as_deref().unwrap_or("all");
        Some(format!("{scope} {} {} {resets}", it.window_minutes, it.used_percent))
    });
    described.collect()
}

#[test]
fn limits_are_read_in_every_generation_and_only_when_they_change() {
    const NOON: i64 = 1_772_366_400;
    let window = |minutes: i64, used: f64, at: i64| json!({"window_minutes": minutes, "used_percent": used, "resets_at": at});
    let reading = read_turn(&[
        limits(json!({"primary_used_percent": 1.0, "primary_window_minutes": 299})),
        limits(
            json!({"primary": {"used_percent": 2.5, "window_minutes": 299, "resets_in_seconds": 7200}}),
        ),
        limits(
            json!({"limit_id": "codex", "primary": window(300, 2.5, NOON + 9), "secondary": window(10080, 7.0, NOON)}),
        ),
        limits(json!({"limit_id": "spark", "primary": window(300, 50.0, NOON)})),
        limits(
            json!({"limit_id": "codex", "primary": window(10080, 7.0, NOON), "secondary": null}),
        ),
        limits(
            json!({"primary": {"window_minutes": "300", "used_percent": "2.5", "resets_at": (NOON + 18_000).to_string()}}),
        ),
        limits(json!({"primary": window(0, 1.0, NOON), "secondary": window(300, -1.0, NOON)})),
        limits(json!({"limit_id": "premium", "primary": null})),
        limits(Value::Null),
    ]);
    assert_eq!(
        readings(&reading),
        [
            "all 300 1 -",
            "all 300 2.5 12:00",
            "all 10080 7 12:00",
            "spark 300 50 12:00",
            "all 300 2.5 17:00"
        ]
    );
}

#[test]
fn a_fork_does_not_date_its_parents_limits_again() {
    let used =
        |percent| limits(json!({"primary": {"used_percent": percent, "window_minutes": 300}}));
    let later = |line| with(line, "timestamp", json!("2026-03-01T10:01:00Z"));
    let reading = read(&[
        meta(json!({"id": "fork", "forked_from_id": "t"})),
        meta(json!({"id": "t"})),
        turn("turn-1"),
        used(10),
        later(turn("turn-2")),
        later(used(10)),
        later(used(11)),
    ]);
    assert_eq!(readings(&reading), ["all 300 11 -"]);
}
