use std::{collections::HashMap, path::Path};

use annals_domain::{Fact, Relation};
use serde_json::{Value, json};

use super::{VENDOR, session_id};
use crate::{
    ReadOutput,
    testing::{self, of_kind, steps, tokens},
};

/// Reads rows of session `s`, numbering those that have no id.
fn read(rows: &[Value]) -> ReadOutput {
    let defaults = |number| json!({"sessionId": "s", "uuid": format!("row{number}")});
    let rows = rows.iter().enumerate().map(|(number, row)| with(defaults(number), row.clone()));
    testing::read("claude-code/transcript", "s.jsonl", &rows.collect::<Vec<_>>())
}

fn with(mut row: Value, more: Value) -> Value {
    row.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    row
}

fn user(content: impl Into<Value>) -> Value {
    json!({"type": "user", "message": {"content": content.into()}})
}

fn assistant(id: &str, block: Value, output: u64) -> Value {
    let usage = json!({"input_tokens": 3, "output_tokens": output, "cache_read_input_tokens": 50, "cache_creation_input_tokens": 7});
    json!({"type": "assistant", "message": {"id": id, "model": "m", "content": [block], "usage": usage}})
}

fn call(id: &str, name: &str, input: Value) -> Value {
    assistant(id, json!({"type": "tool_use", "id": id, "name": name, "input": input}), 1)
}

fn result(id: &str, content: &str, is_error: bool) -> Value {
    user(
        json!([{"type": "tool_result", "tool_use_id": id, "content": content, "is_error": is_error}]),
    )
}

fn links(reading: &ReadOutput) -> Vec<&Fact> {
    of_kind(reading, "session_linked").into_iter().map(|event| &event.fact).collect()
}

#[test]
fn only_what_a_person_sent_to_the_model_is_a_prompt() {
    let reading = read(&[
        user("Fix it."),
        with(user("caveat"), json!({"isMeta": true})),
        with(user("summary"), json!({"isCompactSummary": true})),
        user("<task-notification>done</task-notification>\nRead the file."),
        user("<command-name>/model</command-name><command-args>opus</command-args>"),
        user("<local-command-stdout>Set</local-command-stdout>"),
        user("<bash-input>ls</bash-input>"),
        user(
            "<command-message>notes</command-message><command-name>/notes</command-name><command-args>v2</command-args>",
        ),
        with(user("Base directory for this skill: /skills/notes"), json!({"isMeta": true})),
        user(
            json!([{"type": "text", "text": "<ide_selection>x</ide_selection>"}, {"type": "text", "text": "Why?"}]),
        ),
        user("[Request interrupted by user]"),
        json!({"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Also this.", "commandMode": "prompt"}}),
        json!({"type": "queue-operation", "content": "Also this."}),
    ]);
    assert_eq!(
        steps(&reading),
        [
            "prompt_submitted: Fix it.",
            "Injected: caveat",
            "Injected: summary",
            "Injected: <task-notification>done</task-notification>\nRead the file.",
            "command_typed: /model opus",
            "CommandOutput: Set",
            "command_typed: !ls",
            "prompt_submitted: /notes v2",
            "skill_loaded: notes Base directory for this skill: /skills/notes",
            "Injected: <ide_selection>x</ide_selection>",
            "prompt_submitted: Why?",
            "Interrupted:",
            "prompt_submitted: Also this.",
        ]
    );
}

#[test]
fn a_response_keeps_every_block_and_reports_its_usage_under_one_key() {
    let reading = read(&[
        assistant("a", json!({"type": "thinking", "thinking": "Hm."}), 1),
        assistant("a", json!({"type": "text", "text": "Yes."}), 1),
        assistant("a", json!({"type": "text", "text": "Done."}), 40),
    ]);
    assert_eq!(
        steps(&reading),
        ["reasoning_noted: Hm.", "assistant_spoke: Yes.", "assistant_spoke: Done."]
    );
    assert_eq!(tokens(&reading), [[3, 1, 50, 7], [3, 40, 50, 7]]);
    let usage = of_kind(&reading, "usage_reported");
    assert_eq!(usage[0].key, usage[1].key);
}

#[test]
fn a_synthetic_row_is_an_error_or_nothing_and_never_a_response() {
    let synthetic = json!({"type": "assistant", "message": {"model": "<synthetic>", "content": "API Error", "usage": {}}});
    let reading = read(&[synthetic.clone(), with(synthetic, json!({"isApiErrorMessage": true}))]);
    assert_eq!((steps(&reading), tokens(&reading)), (vec!["Failed: API Error".into()], vec![]));
}

#[test]
fn results_say_how_a_call_ended() {
    let hunk =
        json!({"oldStart": 1, "oldLines": 1, "newStart": 1, "newLines": 1, "lines": ["-a", "+b"]});
    let reading = read(&[
        call("c1", "Bash", json!({"command": "make"})),
        call("c2", "Edit", json!({"file_path": "a.py"})),
        result("c1", "Exit code 2", true),
        with(result("c2", "ok", false), json!({"toolUseResult": {"structuredPatch": [hunk]}})),
        with(
            result("c3", "no", true),
            json!({"toolDenialKind": "user-rejected", "toolDenialByPerson": true}),
        ),
        with(
            result("c4", "no", true),
            json!({"toolDenialKind": "user-rejected", "toolCallEnded": "stopped_during_run"}),
        ),
        with(
            result("c5", "lost", true),
            json!({"toolDenialKind": "interrupted", "toolCallEnded": "end_unknown"}),
        ),
    ]);
    assert_eq!(
        steps(&reading),
        [
            "c1 RunCommand: make",
            "c2 Edit: a.py",
            "c1 Failed(2): Exit code 2",
            "c2 Ok: ok",
            "Modified: a.py @@ -1,1 +1,1 @@\n-a\n+b",
            "permission_decided:",
            "c3 Refused: no",
            "c4 Interrupted: no",
            "c5 Unknown: lost",
        ]
    );
}

#[test]
fn a_fork_shares_its_parents_keys_and_names_it() {
    let rows = [user("Hi."), assistant("a", json!({"type": "text", "text": "Hello."}), 1)];
    let parent = read(&rows);
    let fork = read(&rows.map(|row| with(row, json!({"sessionId": "f", "requestSessionId": "s"}))));
    for kind in ["prompt_submitted", "assistant_spoke", "usage_reported"] {
        let (original, copy) = (of_kind(&parent, kind)[0], of_kind(&fork, kind)[0]);
        assert_eq!((copy.key, copy.session), (original.key, session_id("f", None)));
    }
    assert_eq!(
        links(&fork),
        [&Fact::SessionLinked { parent: session_id("s", None), relation: Relation::Fork }]
    );
}

#[test]
fn rows_go_to_the_session_they_name() {
    let reading =
        read(&[user("Old."), with(user("New."), json!({"sessionId": "t", "parentUuid": "row0"}))]);
    let sessions: Vec<_> =
        of_kind(&reading, "prompt_submitted").iter().map(|event| event.session).collect();
    assert_eq!(sessions, [session_id("s", None), session_id("t", None)]);
    assert_eq!(
        links(&reading),
        [&Fact::SessionLinked { parent: sessions[0], relation: Relation::Continuation }]
    );
}

#[test]
fn interleaved_sub_agents_without_ids_are_told_apart() {
    let aside =
        |row, parent: Option<&str>| with(row, json!({"isSidechain": true, "parentUuid": parent}));
    let reading = read(&[
        call("c1", "Task", json!({"description": "One", "prompt": "Do one."})),
        call("c2", "Task", json!({"description": "Two", "prompt": "Do two."})),
        aside(user("Do two."), None),
        aside(user("Do one."), None),
        aside(assistant("a", json!({"type": "text", "text": "Two done."}), 1), Some("row2")),
        with(
            result("c2", "Two done.", false),
            json!({"toolUseResult": {"usage": {"output_tokens": 90}}}),
        ),
    ]);
    let two = session_id("s", Some("row2"));
    assert_eq!(
        of_kind(&reading, "sub_agent_started")[0].fact,
        Fact::SubAgentStarted { child: two, call: Some("c2".into()) }
    );
    assert_eq!(of_kind(&reading, "assistant_spoke")[0].session, two);
    assert_eq!(of_kind(&reading, "closing_usage_reported")[0].session, two);
    assert!(of_kind(&reading, "prompt_submitted").is_empty());
}

#[test]
fn a_summary_is_the_title_only_of_the_session_it_ends_in() {
    let summary = |text, leaf| json!({"type": "summary", "summary": text, "leafUuid": leaf});
    let reading = read(&[summary("Another's", "elsewhere"), summary("Ours", "row2"), user("Hi.")]);
    assert_eq!(
        Vec::from_iter(of_kind(&reading, "session_titled").iter().map(|event| &event.content.text)),
        ["Ours"]
    );
}

#[test]
fn the_compaction_call_is_the_sessions_own_spending() {
    let row = |attachment| json!({"sessionId": "s", "isSidechain": true, "agentId": "model-calls", "attachment": attachment});
    let rows = [
        row(json!({"sent": {"model": "m"}})),
        row(json!({"came": {"requestId": "r", "usage": {"output_tokens": 9}}})),
    ];
    let reading = testing::read("claude-code/model-calls", "s/calls.jsonl.record", &rows);
    assert_eq!(tokens(&reading), [[0, 9, 0, 0]]);
    assert_eq!(of_kind(&reading, "usage_reported")[0].session, session_id("s", None));
}

#[test]
fn unknown_types_are_counted_and_a_bad_count_costs_only_the_usage() {
    let mut odd = assistant("a", json!({"type": "text", "text": "Kept."}), 1);
    odd["message"]["usage"]["output_tokens"] = json!(-5);
    let reading =
        read(&[json!({"type": "novel"}), json!({"type": "novel"}), json!({"type": "mode"}), odd]);
    assert_eq!(Vec::from_iter(reading.unknown.clone()), [("novel".into(), 2)]);
    assert_eq!(
        (steps(&reading), tokens(&reading)),
        (vec!["assistant_spoke: Kept.".into()], vec![])
    );
    assert_eq!(reading.problems[0].0, 4);
}

/// What calls of `(tool, input, output, details)` on one file say of it, an event a line.
fn file_events(calls: &[(&str, Value, &str, Value)]) -> Vec<String> {
    let rows = calls.iter().enumerate().flat_map(|(number, (tool, input, output, details))| {
        let (id, input) = (format!("c{number}"), with(json!({"file_path": "/a"}), input.clone()));
        [
            call(&id, tool, input),
            with(result(&id, output, false), json!({"toolUseResult": details})),
        ]
    });
    let events = read(&Vec::from_iter(rows)).events.into_iter();
    let said = events.filter_map(|event| match (event.fact, event.content) {
        (Fact::FileSeen { moment, .. }, content) if content.input.is_null() => {
            Some(format!("{moment:?} {}", content.text))
        }
        (Fact::FileSeen { moment, .. }, content) => Some(format!("{moment:?} {}", content.input)),
        (Fact::FileChanged { change, .. }, content) => Some(format!("{change:?} {}", content.text)),
        _ => None,
    });
    said.collect()
}

#[test]
fn a_file_is_stored_only_when_it_is_news() {
    let reading = |text: &str, total: u8| {
        let file = json!({"content": text, "startLine": 1, "numLines": 2, "totalLines": total});
        ("Read", json!({}), "", json!({"type": "text", "file": file}))
    };
    let edit = json!({"oldString": "a", "newString": "b", "originalFile": "a\n"});
    let events = file_events(&[
        reading("part\nof it", 9),
        reading("a\n", 2),
        ("Edit", json!({}), "", edit),
        reading("b\n", 2),
        ("Bash", json!({"command": "make"}), "", json!({})),
        reading("b\n", 2),
        reading("c\n", 2),
    ]);
    let (edit, unchanged) = ("Modified @@ -1,1 +1,1 @@\n-a\n+b\n", r#"After {"same_as":"last"}"#);
    assert_eq!(events, ["After a\n", edit, unchanged, "After c\n"]);
}

#[test]
fn a_diff_keeps_tabs_line_ends_and_the_lack_of_one() {
    let lines = ["-  a", "-  x a", "+  b", "+  y b"];
    let details = json!({
        "originalFileContents": "\ta\r\n\tx a",
        "edits": [
            {"old_string": "a", "new_string": "b", "replace_all": true},
            {"old_string": "x", "new_string": "y"},
        ],
        "structuredPatch": [{"oldStart": 1, "oldLines": 2, "newStart": 1, "newLines": 2, "lines": lines}],
    });
    let end = "\n\\ No newline at end of file\n";
    assert_eq!(
        file_events(&[("MultiEdit", json!({}), "", details)])[1],
        format!("Modified @@ -1,2 +1,2 @@\n-\ta\r\n-\tx a{end}+\tb\r\n+\ty b{end}")
    );
}

#[test]
fn deleting_a_line_takes_its_end_if_the_shown_patch_says_so() {
    let hunk =
        json!({"oldStart": 1, "oldLines": 2, "newStart": 1, "newLines": 1, "lines": ["-a", " b"]});
    let details = json!({"originalFile": "a\nb\n", "oldString": "a", "newString": "", "structuredPatch": [hunk]});
    assert_eq!(
        file_events(&[("Edit", json!({}), "", details)])[1],
        "Modified @@ -1,2 +1,1 @@\n-a\n b\n"
    );
}

#[test]
fn without_details_the_call_and_its_output_tell() {
    let events = file_events(&[
        ("Write", json!({"content": "a\n"}), "File created successfully at: /a", Value::Null),
        ("Edit", json!({"old_string": "a\n", "new_string": "b\n"}), "Updated", Value::Null),
        ("Read", json!({"limit": 2}), "1\tx\n2\t", Value::Null),
        ("Read", json!({}), "     1→\tb\n     2→\n\n<system-reminder>Careful", Value::Null),
        ("Write", json!({"content": "c\n"}), "Updated", Value::Null),
    ]);
    let (created, edited) = ("Created @@ -0,0 +1,1 @@\n+a\n", "Modified @@ @@\n-a\n+b\n");
    assert_eq!(events, [created, edited, "After \tb\n", "Modified ", "After c\n"]);
}

fn said(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

/// The output tokens of each model call, as last reported.
fn outputs(readings: &[&ReadOutput]) -> Vec<u64> {
    let reports = readings.iter().flat_map(|reading| of_kind(reading, "usage_reported"));
    let by_key = reports.filter_map(|event| match &event.fact {
        Fact::UsageReported(usage) => Some((event.key, usage.tokens.output)),
        _ => None,
    });
    let mut outputs = Vec::from_iter(HashMap::<_, _>::from_iter(by_key).into_values());
    outputs.sort_unstable();
    outputs
}

#[test]
fn a_gateways_id_names_a_new_response_after_a_prompt_or_in_another_session() {
    let rows = [
        user("One?"),
        assistant("gw", said("Hm."), 1),
        assistant("gw", said("One."), 10),
        user("Two?"),
        assistant("gw", said("Two."), 20),
    ];
    let (first, copy) = (read(&rows), read(&rows.map(|row| with(row, json!({"sessionId": "f"})))));
    let other =
        read(&[with(assistant("gw", said("Hi."), 30), json!({"sessionId": "t", "uuid": "x"}))]);
    assert_eq!(outputs(&[&first, &copy, &other]), [10, 20, 30]);
}

#[test]
fn after_a_result_a_gateways_response_is_new_only_if_more_was_sent() {
    let mut next = call("c", "Bash", json!({"command": "pwd"}));
    next["message"]["usage"] = json!({"input_tokens": 900, "output_tokens": 8});
    let reading = read(&[
        call("c", "Bash", json!({"command": "ls"})),
        result("c", "a", false),
        assistant("c", said("Still the first."), 5),
        result("d", "b", false),
        next,
    ]);
    assert_eq!(outputs(&[&reading]), [5, 8]);
    let calls = of_kind(&reading, "tool_called");
    assert_ne!(calls[0].key, calls[1].key);
}

#[test]
fn an_advisors_call_counts_once_under_its_own_model_and_its_advice_is_shown() {
    let advised = |block| {
        let mut row = assistant("a", block, 2);
        row["message"]["usage"]["iterations"] = json!([
            {"type": "message", "output_tokens": 2},
            {"type": "advisor_message", "model": "wise", "input_tokens": 900, "output_tokens": 40},
        ]);
        row
    };
    let answer = |id, content| {
        advised(json!({"type": "advisor_tool_result", "tool_use_id": id, "content": content}))
    };
    let reading = read(&[
        advised(json!({"type": "server_tool_use", "id": "c", "name": "advisor"})),
        answer("c", json!({"type": "advisor_result", "text": "Sort first."})),
        answer("d", json!({"type": "advisor_tool_result_error", "error_code": "overloaded"})),
    ]);
    assert_eq!(steps(&reading), ["c Other:", "c Ok: Sort first.", "d Failed: overloaded"]);
    assert_eq!(tokens(&reading), [[3, 2, 50, 7], [900, 40, 0, 0]]);
    let advice = &of_kind(&reading, "usage_reported")[1].fact;
    assert!(matches!(advice, Fact::UsageReported(usage) if usage.model == "wise"));
}

#[test]
fn an_error_is_a_sentence_and_claude_codes_own_messages_are_no_prompts() {
    let failed = |error| json!({"type": "system", "subtype": "api_error", "error": error});
    let reading = read(&[
        failed(json!({"status": 529, "headers": {}, "error": {"error": {"message": "Busy"}}})),
        failed(json!({})),
        user("/ship"),
        user("This skill can only be invoked by Claude."),
        user("/srv/shop"),
        user("<teammate-message teammate_id=\"qa\">Green.</teammate-message>"),
        user("Why?\n<system-reminder>Be brief.</system-reminder>"),
    ]);
    assert_eq!(
        steps(&reading),
        [
            "ApiError: 529 Busy",
            "ApiError: The request failed",
            "command_typed: /ship",
            "CommandOutput: This skill can only be invoked by Claude.",
            "prompt_submitted: /srv/shop",
            "message_received: <teammate-message teammate_id=\"qa\">Green.</teammate-message>",
            "Injected: <system-reminder>Be brief.</system-reminder>",
            "prompt_submitted: Why?",
        ]
    );
}

#[test]
fn only_transcripts_are_taken_from_a_desktop_task_or_a_workflow() {
    let is_read = |path: &str| {
        let below = Path::new(path);
        let whole = Path::new("/Claude/local-agent-mode-sessions").join(below);
        (VENDOR.enters)(below.parent().unwrap()) && VENDOR.identify(&whole).is_some()
    };
    assert!(is_read("o/a/local_1/.claude/projects/p/s.jsonl"));
    assert!(is_read("o/a/agent/local_1/.claude/projects/p/s/subagents/agent-1.jsonl"));
    for other in [
        "o/a/local_1/audit.jsonl",
        "o/a/local_1/outputs/.claude/projects/p/s.jsonl",
        "o/a/local_1/.claude/history.jsonl",
        "o/a/local_1/.claude/projects/p/s/subagents/workflows/w/journal.jsonl",
    ] {
        assert!(!is_read(other), "{other}");
    }
}

#[test]
fn a_gateway_may_reuse_an_id_of_anthropics_form() {
    let id = "msg_01ReusedByTheGateway0000";
    let (one, two) = (assistant(id, said("One."), 10), assistant(id, said("Two."), 20));
    let gateways = read(&[user("One?"), one.clone(), user("Two?"), two]);
    let copy = read(&[user("One?"), with(one, json!({"requestId": "req_1", "sessionId": "f"}))]);
    assert_eq!(outputs(&[&gateways, &copy]), [10, 20]);
}

#[test]
fn the_tokens_of_a_sub_agent_that_relays_only_its_task_are_awaited() {
    let task = with(user("Look."), json!({"uuid": "task"}));
    let reading = read(&[json!({"type": "progress", "data": {"agentId": "a", "message": task}})]);
    assert_eq!(of_kind(&reading, "usage_awaited")[0].session, session_id("s", Some("a")));
}

#[test]
fn leaving_a_plan_to_a_new_session_interrupts_nothing() {
    let is_interrupted = |tool| {
        let reading = read(&[
            call("c", tool, json!({})),
            result("c", "The user doesn't want to proceed with this tool use.", true),
            user("[Request interrupted by user for tool use]"),
        ]);
        steps(&reading).contains(&"Interrupted:".into())
    };
    assert_eq!(["ExitPlanMode", "Bash"].map(is_interrupted), [false, true]);
}

#[test]
fn a_saved_file_identifies_a_result_only_if_it_is_that_calls_alone() {
    let keys = |path: &str, session: &str| {
        let output = format!("<persisted-output>\nFull output saved to: {path}\n");
        let row = |id| with(result(id, &output, false), json!({"uuid": format!("{session} {id}")}));
        let reading = read(&[row("a"), row("b")]);
        Vec::from_iter(of_kind(&reading, "tool_finished").iter().map(|event| event.key))
    };
    for (path, is_shared) in [
        ("/p/s/tool-results/x.txt", true),
        ("/Users/pat/x.txt", false),
        ("/p/REDACTED/tool-results/REDACTED.txt", false),
    ] {
        let (one, other) = (keys(path, "one"), keys(path, "other"));
        assert_ne!(one[0], one[1], "{path}");
        assert_eq!(one[0] == other[0], is_shared, "{path}");
    }
}

#[test]
fn a_background_command_has_the_ending_that_a_later_row_reports() {
    let began = json!({"toolUseResult": {"backgroundTaskId": "t"}});
    let notice = user(
        "<task-notification><task-id>t</task-id><status>failed</status>\
        <summary>Background command \"x\" failed with exit code 2</summary></task-notification>",
    );
    let task = json!({"task_id": "t", "status": "failed", "exitCode": 2, "output": "1 failed"});
    let rows = [
        call("c", "Bash", json!({"command": "npm test"})),
        with(result("c", "Began", false), began),
        notice,
        call("p", "TaskOutput", json!({"task_id": "t"})),
        with(result("p", "", false), json!({"toolUseResult": {"task": task}})),
    ];
    let ending = |count: usize| {
        let events = testing::amended(&read(&rows[..count]).events);
        steps(&ReadOutput { events, ..ReadOutput::default() }).remove(1)
    };
    assert_eq!(
        [2, 3, 5].map(ending),
        ["c Unknown: Began", "c Failed(2): Began", "c Failed(2): Began\n1 failed"]
    );
}

#[test]
fn a_notification_shows_that_the_reply_before_it_ended_the_turn() {
    let endings = |before: Value| {
        let reading = read(&[before, user("<task-notification>done</task-notification>")]);
        of_kind(&reading, "turn_ended").len()
    };
    assert_eq!(endings(assistant("m", json!({"type": "text", "text": "Done."}), 1)), 1);
    assert_eq!(endings(call("c", "Bash", json!({"command": "ls"}))), 0);
}
