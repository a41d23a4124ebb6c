use annals_domain::{Action, Outcome, TurnOutcome};
use serde_json::{Value, json};

use super::*;

fn live(dialect: Dialect) -> LiveReader {
    LiveReader::new(dialect, "/shop", "m", Tokens { input: 100, ..Tokens::default() })
}

fn feed(live: &mut LiveReader, lines: &[Value]) {
    lines.iter().for_each(|line| _ = live.read(line.to_string().as_bytes()));
}

fn facts_of(live: &mut LiveReader) -> Vec<String> {
    let line = |(fact, content): (Fact, Content)| match fact {
        Fact::ToolCalled { call, .. } => format!("{call}: {}", content.subject),
        Fact::ToolFinished { call, outcome, .. } => format!("{call}: {outcome:?}"),
        other => format!("{}: {}{}", other.kind(), content.subject, content.text),
    };
    live.take().into_iter().map(line).collect()
}

fn update(update: Value) -> Value {
    json!({"method": "session/update", "params": {"update": update}})
}

fn prompted(agent: &str) -> LiveReader {
    let mut live = live(Dialect::Acp);
    let replayed = json!({"sessionUpdate": "agent_message_chunk", "content": {"text": "Old"}});
    feed(
        &mut live,
        &[json!({"id": 1, "result": {"agentInfo": {"name": agent}}}), update(replayed)],
    );
    live.sent(br#"{"id":0,"method":"session/prompt"}"#);
    live
}

#[test]
fn claude_codes_fatal_error_is_no_success() {
    let mut live = live(Dialect::ClaudeCode);
    let result = json!({"type": "result", "subtype": "success", "is_error": true, "result": "400"});
    feed(&mut live, &[result]);
    assert_eq!(
        live.close().0,
        Some(TurnEnding { outcome: TurnOutcome::Failed, reason: "400".into() })
    );
}

#[test]
fn codexs_item_is_the_call_that_its_hook_announced_and_its_total_is_the_threads() {
    let mut live = live(Dialect::Codex);
    for (id, command) in [("a", r#"echo "it's" $X"#), ("b", "rm -rf x")] {
        let hook =
            json!({"tool_name": "Bash", "tool_use_id": id, "tool_input": {"command": command}});
        assert_eq!(live.hooked(hook.to_string().as_bytes()).unwrap().1.subject, command);
    }
    live.refused("b", "No");
    let command = r#"/bin/bash -lc "echo \"it's\" "'$X'"#;
    let item =
        json!({"id": "item_0", "type": "command_execution", "command": command, "exit_code": 2});
    feed(
        &mut live,
        &[
            json!({"type": "item.started", "item": item}),
            json!({"type": "item.completed", "item": item}),
            json!({"type": "turn.completed", "usage": {"input_tokens": 150, "cached_input_tokens": 20}}),
        ],
    );
    assert_eq!(
        facts_of(&mut live),
        [r#"a: echo "it's" $X"#, "b: rm -rf x", "b: Refused", "a: Failed"]
    );
    assert_eq!(live.close().1[0].tokens, Tokens { input: 30, cache_read: 20, ..Tokens::default() });
}

#[test]
fn copilots_error_is_not_a_reply_and_anothers_is() {
    for (agent, outcome, replies) in
        [("Copilot", TurnOutcome::Failed, 0), ("x", TurnOutcome::Completed, 1)]
    {
        let mut live = prompted(agent);
        let said =
            json!({"sessionUpdate": "agent_message_chunk", "content": {"text": "Error: 400"}});
        feed(&mut live, &[update(said), json!({"id": 0, "result": {"stopReason": "end_turn"}})]);
        assert_eq!((live.close().0.unwrap().outcome, live.take().len()), (outcome, replies));
    }
}

#[test]
fn a_title_passes_for_a_command_only_where_it_is_one() {
    for (agent, is_opaque) in [("gemini-cli", false), ("x", true)] {
        let mut live = prompted(agent);
        let call = json!({"toolCallId": "c", "kind": "execute", "title": "ls"});
        feed(
            &mut live,
            &[
                json!({"id": 0, "method": "session/request_permission", "params": {"toolCall": call}}),
            ],
        );
        let (_, call) = live.requested("c").unwrap();
        assert_eq!(
            (call.action, &call.subject[..], call.is_opaque),
            (Action::RunCommand, "ls", is_opaque)
        );
    }
}

#[test]
fn a_read_that_is_asked_about_and_names_no_file_cannot_be_judged() {
    for (places, is_opaque) in [(json!([]), true), (json!([{"path": "/shop/a"}]), false)] {
        let mut live = prompted("x");
        let call = json!({"toolCallId": "c", "kind": "read", "title": "Look", "locations": places});
        let params = json!({"toolCall": call});
        feed(
            &mut live,
            &[json!({"id": 0, "method": "session/request_permission", "params": params})],
        );
        assert_eq!(live.requested("c").unwrap().1.is_opaque, is_opaque);
    }
}

#[test]
fn an_acp_call_that_is_said_to_be_over_twice_is_one_call_unless_its_id_is_used_again() {
    let mut live = prompted("x");
    let call = |command| {
        let input = json!({"command": command});
        update(
            json!({"sessionUpdate": "tool_call", "toolCallId": "c", "kind": "execute", "rawInput": input}),
        )
    };
    let finished = || {
        update(
            json!({"sessionUpdate": "tool_call_update", "toolCallId": "c", "status": "completed"}),
        )
    };
    feed(&mut live, &[call("ls"), finished(), finished(), call("pwd"), finished()]);
    assert_eq!(facts_of(&mut live), ["c: ls", "c: Ok", "c: pwd", "c: Ok"]);
}

#[test]
fn tokens_go_to_the_model_that_was_set_and_not_to_the_agents_default() {
    let mut live = live(Dialect::Acp);
    let session = json!({"sessionId": "s", "models": {"currentModelId": "auto"}});
    feed(&mut live, &[json!({"id": 1, "result": session})]);
    live.sent(br#"{"id":2,"method":"session/set_model","params":{"modelId":"large"}}"#);
    feed(&mut live, &[json!({"id": 2, "result": {}})]);
    live.sent(br#"{"id":3,"method":"session/prompt"}"#);
    let answer = json!({"stopReason": "end_turn", "usage": {"inputTokens": 5}});
    feed(&mut live, &[json!({"id": 3, "result": answer})]);
    assert_eq!(live.close().1[0].model, "large");
}

#[test]
fn giving_up_at_a_refusal_is_no_success() {
    let mut live = prompted("OpenCode");
    let call = |status, input| {
        update(
            json!({"sessionUpdate": "tool_call", "toolCallId": "c", "kind": "execute", "title": "bash", "status": status, "rawInput": input}),
        )
    };
    feed(
        &mut live,
        &[call("pending", json!({})), call("in_progress", json!({"command": "rm -rf x"}))],
    );
    live.refused("c", "No");
    feed(
        &mut live,
        &[call("failed", json!({})), json!({"id": 0, "result": {"stopReason": "end_turn"}})],
    );
    assert_eq!(
        facts_of(&mut live),
        ["c: rm -rf x".to_owned(), format!("c: {:?}", Outcome::Refused)]
    );
    assert_eq!(live.close().0.unwrap().outcome, TurnOutcome::Interrupted);
}

#[test]
fn geminis_fragments_are_one_reply_even_if_the_stream_breaks_off() {
    let mut live = live(Dialect::Gemini);
    feed(
        &mut live,
        &["Hal", "f"].map(|it| json!({"type": "message", "role": "assistant", "content": it})),
    );
    assert!(matches!(live.read(br#"{"type":"mess"#), LineKind::Unreadable(_)));
    assert_eq!((live.close().0, facts_of(&mut live)), (None, vec!["assistant_spoke: Half".into()]));
}

#[test]
fn claude_codes_limits_are_fractions_and_are_recorded_when_they_change() {
    let event = |info: Value| json!({"type": "rate_limit_event", "rate_limit_info": info});
    let windows = json!({"five_hour": {"utilization": 0.07}, "seven_day": {"utilization": 0.58}});
    let mut live = live(Dialect::ClaudeCode);
    feed(
        &mut live,
        &[
            event(json!({"status": "allowed", "rateLimitType": "five_hour"})),
            event(
                json!({"rateLimitType": "five_hour", "utilization": 0.06, "unifiedWindows": windows}),
            ),
            event(
                json!({"status": "allowed_warning", "rateLimitType": "seven_day", "utilization": 0.58}),
            ),
            event(json!({"status": "rejected", "rateLimitType": "overage"})),
            event(
                json!({"status": "rejected", "rateLimitType": "seven_day_opus", "resetsAt": 1_772_366_400}),
            ),
        ],
    );
    let facts = Vec::from_iter(live.take().iter().map(|(fact, _)| json!(fact)));
    let fact = |minutes: u32, used: f64| json!({"kind": "limit_reported", "agent": "claude-code", "window_minutes": minutes, "used_percent": used});
    let mut opus = fact(10080, 100.0);
    (opus["scope"], opus["resets_at"]) = (json!("opus"), json!("2026-03-01T12:00:00Z"));
    assert_eq!(facts, [fact(300, 7.0), fact(10080, 58.0), opus]);
}
