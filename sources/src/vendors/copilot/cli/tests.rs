use annals_domain::{Accuracy, Decider, Fact, TitleOrigin};
use serde_json::{Value, json};

use crate::{
    ReadOutput,
    testing::{self, amended, of_kind, steps, tokens},
    vendors::copilot::session_id,
};

fn event(kind: &str, data: Value) -> Value {
    json!({"type": kind, "data": data})
}

fn read(events: &[Value]) -> ReadOutput {
    let start = event("session.start", json!({"sessionId": "s1", "context": {"cwd": "/shop"}}));
    let mut reading =
        testing::read("copilot/events", "s1/events.jsonl", &[&[start], events].concat());
    assert_eq!((&reading.problems[..], reading.unknown.len()), (&[][..], 0));
    reading.events = amended(&reading.events);
    reading
}

fn calling(tool: &str, arguments: Value) -> Value {
    let request = json!({"toolCallId": "c", "name": tool, "arguments": arguments});
    event("assistant.message", json!({"toolRequests": [request]}))
}

fn completed(content: &str, shown: &str) -> Value {
    let result = json!({"content": content, "detailedContent": shown});
    event("tool.execution_complete", json!({"toolCallId": "c", "success": true, "result": result}))
}

fn reply(output: u64) -> Value {
    event("assistant.message", json!({"model": "m", "content": "Yes", "outputTokens": output}))
}

fn shutdown(calls: u64, input: u64, output: u64) -> Value {
    let usage =
        json!({"inputTokens": input, "outputTokens": output, "cacheReadTokens": input / 10});
    let metrics = json!({"m": {"requests": {"count": calls}, "usage": usage}});
    event("session.shutdown", json!({"modelMetrics": metrics}))
}

fn accuracies(reading: &ReadOutput) -> Vec<Accuracy> {
    let of =
        |fact: &Fact| if let Fact::UsageReported(it) = fact { Some(it.accuracy) } else { None };
    reading.events.iter().filter_map(|event| of(&event.fact)).collect()
}

#[test]
fn a_shutdown_adds_nothing_to_calls_that_were_recorded() {
    let usage = json!({"model": "m", "inputTokens": 100, "outputTokens": 5, "cacheReadTokens": 10});
    let record = event("session.usage_record", json!({"usage": usage}));
    let reading = read(&[record, reply(5), shutdown(1, 100, 5)]);
    assert_eq!(tokens(&reading), [[90, 5, 10, 0]]);
}

#[test]
fn without_a_shutdown_only_the_output_is_known() {
    let reading = read(&[reply(5), reply(6), shutdown(2, 200, 11), reply(7)]);
    assert_eq!(tokens(&reading), [[90, 5, 10, 0], [90, 6, 10, 0], [0, 7, 0, 0]]);
    assert_eq!(accuracies(&reading), [Accuracy::Exact, Accuracy::Exact, Accuracy::Incomplete]);
}

#[test]
fn totals_count_once_whether_a_resume_carries_them_on_or_starts_again() {
    for second in [shutdown(2, 400, 14), shutdown(1, 300, 9)] {
        let resume = event("session.resume", json!({}));
        let reading = read(&[reply(5), shutdown(1, 100, 5), resume, reply(9), second]);
        assert_eq!(tokens(&reading), [[90, 5, 10, 0], [270, 9, 30, 0]]);
    }
}

#[test]
fn a_command_that_succeeds_for_copilot_can_have_failed() {
    let started = event("tool.execution_start", json!({"toolCallId": "c", "toolName": "bash"}));
    let ended = completed("no rule\n<exited with exit code 2>", "");
    let reading = read(&[calling("bash", json!({"command": "make"})), started, ended]);
    assert_eq!(steps(&reading), ["c RunCommand: make", "c Failed(2): no rule"]);
}

#[test]
fn a_permission_says_who_decided() {
    let decided = |kind: &str, source: &str| {
        let data = json!({"toolCallId": "c", "result": {"kind": kind}, "decisionSource": source});
        let reading = read(&[event("permission.completed", data)]);
        of_kind(&reading, "permission_decided").first().map(|event| event.fact.clone())
    };
    let fact = |allowed, by| Some(Fact::PermissionDecided { call: "c".into(), allowed, by });
    assert_eq!(decided("approved", "human_response"), fact(true, Decider::Person));
    assert_eq!(decided("denied-interactively-by-user", ""), fact(false, Decider::Person));
    assert_eq!(decided("denied-by-rules", "host_policy"), fact(false, Decider::Rule));
    assert_eq!(decided("approved", ""), None);
}

#[test]
fn a_view_changes_nothing_and_an_edit_loses_the_line_that_is_not_there() {
    let head = "\ndiff --git a/shop/a.rs b/shop/a.rs\n--- a/shop/a.rs\n+++ b/shop/a.rs\n";
    let viewed = format!("{head}@@ -1,2 +1,2 @@\n a\n \n");
    let reading = read(&[
        calling("view", json!({"path": "/shop/a.rs"})),
        completed("a\n", &viewed),
        calling("view", json!({"path": "/shop/a.rs"})),
        completed("1. a\n2.", &viewed),
        calling("edit", json!({"path": "/shop/a.rs", "old_str": "a", "new_str": "b"})),
        completed("Done", &format!("{head}@@ -1,2 +1,2 @@\n-a\n+b\n \n")),
    ]);
    let texts =
        |kind| Vec::from_iter(of_kind(&reading, kind).iter().map(|it| &it.content.text[..]));
    assert_eq!(texts("file_seen"), ["a\n"]);
    assert_eq!(texts("file_changed"), ["@@ -1,1 +1,1 @@\n-a\n+b\n"]);
}

#[test]
fn a_patch_changes_each_of_its_files() {
    let patch = "*** Begin Patch\n*** Add File: new.rs\n+n\n*** Update File: a.rs\n\
        *** Move to: b.rs\n@@ fn main\n x\n-a\n+b\n*** Delete File: old.rs\n*** End Patch\n";
    let reading = read(&[calling("apply_patch", patch.into()), completed("Done", "")]);
    assert_eq!(
        steps(&reading)[2..],
        [
            "Created: /shop/new.rs @@ -0,0 +1,1 @@\n+n",
            "Modified: /shop/b.rs @@ @@\n x\n-a\n+b",
            "Deleted: /shop/old.rs"
        ]
    );
    assert_eq!(of_kind(&reading, "file_changed")[1].content.input, json!({"from": "/shop/a.rs"}));
}

#[test]
fn a_sub_agents_events_go_to_a_session_of_its_own() {
    let of_child = |mut event: Value| {
        event["agentId"] = "a1".into();
        event
    };
    let reading = read(&[
        event(
            "user.message",
            json!({"content": "Delegate", "transformedContent": "<date/>Delegate"}),
        ),
        event("user.message", json!({"content": "How to do PDFs", "source": "skill-pdf"})),
        calling("task", json!({"description": "Survey"})),
        of_child(event("subagent.started", json!({"toolCallId": "c"}))),
        of_child(event("user.message", json!({"content": "Look around"}))),
    ]);
    assert_eq!(
        steps(&reading),
        [
            "prompt_submitted: Delegate",
            "Injected: How to do PDFs",
            "c Delegate: Survey",
            "sub_agent_started: Survey",
            "message_received: Look around"
        ]
    );
    let session = |kind| of_kind(&reading, kind)[0].session;
    assert_eq!(session("sub_agent_started"), session_id("s1", None));
    assert_eq!(session("message_received"), session_id("s1", Some("a1")));
}

#[test]
fn a_name_is_read_however_yaml_spells_it() {
    for (name, title) in [
        ("Fix: the cart", "Fix: the cart"),
        ("'It''s broken'", "It's broken"),
        (r#""Say \"hi\"""#, "Say \"hi\""),
        ("|-\r\n  Two\r\n  lines", "Two lines"),
    ] {
        let yaml = format!("id: s1\nname: {name}\nuser_named: true\n");
        let reading = testing::read_text("copilot/workspace", "s1/workspace.yaml", &[], &yaml);
        let [titled] = &reading.events[..] else { panic!("{reading:?}") };
        assert_eq!(titled.fact, Fact::SessionTitled { origin: TitleOrigin::Vendor });
        assert_eq!((titled.session, &titled.content.text[..]), (session_id("s1", None), title));
    }
}
