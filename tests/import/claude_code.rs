//! Rows that only some versions of Claude Code write, and Claude Desktop's sessions.

use serde_json::{Value, json};

use crate::support::{
    Home, assert_has, column, figures,
    history::{Claude, FEW, History},
};

/// A parent that relays its sub-agent's rows, and the sub-agent's own file with its last reply.
fn relaying() -> (Claude, String) {
    let usage = json!({"input_tokens": 5000, "output_tokens": 50});
    let response = |id: &str, block: Value, stop: Option<&str>| {
        let message = json!({"id": id, "model": "claude-sonnet-4-5", "content": [block],
            "stop_reason": stop, "usage": usage});
        json!({"type": "assistant", "uuid": id, "message": message})
    };
    let call = json!({"type": "tool_use", "id": "c", "name": "Bash", "input": {"command": "make"}});
    let result = json!([{"type": "tool_result", "tool_use_id": "c", "content": "Built"}]);
    let mut rows = [
        json!({"type": "user", "uuid": "task", "message": {"content": "Build it all"}}),
        response("first", call, None),
        json!({"type": "user", "uuid": "result", "message": {"content": result}}),
        response("last", json!({"type": "text", "text": "It builds"}), Some("end_turn")),
    ];

    let task = json!({"description": "Build", "prompt": "Build it all"});
    let mut parent = Claude::new("parent").prompt("Check").call("Task", task, [100, 10, 0, 0]);
    for row in &rows[..3] {
        let data = json!({"type": "agent_progress", "agentId": "builder", "message": row});
        parent = parent.row("progress", json!({"data": data, "parentToolUseID": "toolu_parent_1"}));
    }
    let report =
        json!([{"type": "tool_result", "tool_use_id": "toolu_parent_1", "content": "Fine"}]);
    let details = json!({"status": "completed", "agentId": "builder"});
    parent = parent.row("user", json!({"message": {"content": report}, "toolUseResult": details}));

    for (row, second) in rows.iter_mut().zip(2..) {
        (row["sessionId"], row["agentId"]) = ("parent".into(), "builder".into());
        (row["isSidechain"], row["timestamp"]) =
            (true.into(), format!("2026-03-02T10:00:0{second}Z").into());
    }
    (parent, rows.map(|row| format!("{row}\n")).concat())
}

#[test]
fn a_forks_copy_of_a_relayed_sub_agent_is_inherited_and_is_forgotten_with_the_parent() {
    let parent = relaying().0;
    let home = Home::with(&parent);
    let (builder, cost) =
        (home.session("builder"), home.session("parent")["total_cost_usd"].clone());
    // Several, since ids once broke the tie.
    for name in ["a", "b", "c", "d"] {
        home.add(&parent.resumed_as(name).prompt("Go on"));
        home.import();
    }
    assert_eq!(home.session("parent")["total_cost_usd"], cost);
    let hits = home.json(["search", "Build it all", "--in", "prompts"]);
    assert_eq!(column(&hits, "session"), [builder["id"].clone()]);
    home.ok("forget parent --yes");
    assert_eq!(crate::support::tables_holding(&mut home.sql(), "Build it all"), [].into());
}

#[test]
fn a_sub_agent_is_recovered_from_its_parent_and_counts_once_when_its_file_turns_up() {
    let (parent, own_file) = relaying();
    let home = Home::with(&parent);
    let builder = home.session("builder");
    assert_has(&builder, json!({"title": "Build", "relation": "sub_agent", "status": "completed"}));
    assert_has(&builder, json!({"accuracy": "incomplete"}));
    assert_eq!(figures(&builder), (0, 1, [5000, 50, 0, 0]));
    assert_eq!(column(&home.json("audit commands"), "command"), ["make"]);

    home.write(".claude/projects/-home-dev-shop/parent/subagents/agent-builder.jsonl", own_file);
    home.import();
    let builder = home.session("builder");
    assert_has(&builder, json!({"accuracy": "exact", "steps": 4}));
    assert_eq!(figures(&builder), (0, 1, [10_000, 100, 0, 0]));
    assert_eq!(column(&home.json("audit commands"), "command"), ["make"]);
}

#[test]
fn a_plan_gives_the_title_and_a_pull_request_is_kept_without_a_warning() {
    let url = "https://example.com/shop/pull/7";
    let link = json!({"type": "pr-link", "sessionId": "s", "prNumber": 7, "prUrl": url});
    let plan = "Implement the following plan:\n\n# Plan: Round the cart\n\nIt is a cent off.";
    let session = Claude::new("s").prompt(plan).reply("Done", FEW).raw(link.clone()).raw(link);
    let home = Home::new();
    home.add(&session.raw(json!({"type": "bridge-session", "sessionId": "s"})));
    assert_eq!(home.json("import")["unknown"], json!({}));
    assert_has(&home.session("s"), json!({"title": "Round the cart", "status": "completed"}));
    assert_eq!(home.texts("s"), [plan, "Done", "Linked to pull request 7"]);
    assert_has(&home.json("show s")[2], json!({"kind": "pull_request_linked", "subject": url}));
}

#[test]
fn claude_desktops_sessions_are_found_and_its_other_logs_are_not_read() {
    let (home, session) =
        (Home::new(), Claude::new("task").prompt("Sort these").reply("Done", FEW));
    let task = "Library/Application Support/Claude/local-agent-mode-sessions/o/a/local_1";
    home.write(&format!("{task}/.claude/projects/-sessions-x/task.jsonl"), session.file().bytes);
    home.write(&format!("{task}/audit.jsonl"), "{\"type\":\"result\"}\n");
    assert_has(&home.json("import"), json!({"files_read": 1}));
    assert_eq!(figures(&home.session("task")), (1, 0, FEW));
}

#[test]
fn a_desktop_task_has_desktops_title_and_no_command_that_would_not_find_it() {
    let (home, account) = (Home::new(), ".config/Claude/local-agent-mode-sessions/org/account");
    let row = json!({"type": "user", "sessionId": "task", "uuid": "u", "version": "2.1.9",
        "timestamp": "2026-03-01T10:00:00Z", "message": {"content": "Sort these"}});
    home.write(&format!("{account}/local_1/.claude/projects/p/task.jsonl"), format!("{row}\n"));
    home.add(&Claude::new("code").prompt("Fix it"));
    for (title, at) in [("Receipts", 1_772_359_200_000_u64), ("Tax receipts", 1_772_359_300_000)] {
        let details = json!({"cliSessionId": "task", "title": title, "lastActivityAt": at});
        home.write(&format!("{account}/local_1.json"), details.to_string());
        home.import();
        assert_has(&home.session("task"), json!({"title": title, "resume_command": null}));
    }
    let details = json!({"cliSessionId": "code", "title": "Cart"}).to_string();
    home.write(".config/Claude/claude-code-sessions/org/account/local_2.json", details);
    home.import();
    assert_has(
        &home.session("code"),
        json!({"title": "Cart", "resume_command": "claude --resume code"}),
    );
}
