//! Waiting is a status, and a question has one answer: the first.

use std::process::Command;

use serde_json::{Value, json};

use super::{Agent, ago, bash, begun};
use crate::support::{
    Home, Server, assert_has, column, eventually,
    history::{Claude, Codex, FEW},
};

/// The only open question of `session`, once there is one.
fn question(server: &Server, session: &str) -> Value {
    let asked = || server.json(&format!("/sessions/{session}/questions"));
    eventually("it asks", || asked()[0].is_object() && status(server, session) == "waiting");
    asked()[0].clone()
}

fn status(server: &Server, session: &str) -> Value {
    server.json(&format!("/sessions/{session}"))["status"].clone()
}

#[test]
fn a_prompt_is_answered_in_annals_or_in_the_terminal_and_counted_once() {
    let history =
        begun("s", 5).prompt("Ship it").call("Bash", json!({"command": "make ship"}), FEW);
    let home = Home::with(&history);
    let (server, claude) = (home.serve(), Agent::new(&home, "claude-code", "s"));
    let call = home.json("show s")[1]["call"].as_str().unwrap().to_owned();
    let answer = |question: &Value, answer: &str| {
        let body = json!({"question": question["id"], "answer": answer});
        server.api("POST", "/sessions/s/answers").body(body).send()
    };

    let hook = claude.asks(&call, bash("make ship"));
    let asked = question(&server, "s");
    assert_has(&asked, json!({"wants": "permission", "tool": "Bash", "subject": "make ship"}));
    assert_has(
        &home.json("list --status waiting")[0],
        json!({"source_id": "s", "waiting_for": "permission"}),
    );
    home.ok("list --status running,waiting").prints("waiting for permission");
    assert_eq!(home.json("list --status running"), json!([]));
    eventually("the pages count it", || server.json("/status")["waiting"] == 1);
    assert_eq!(server.json("/overview")["waiting"][0]["questions"][0], asked);
    answer(&asked, "always").fails(400, "No rule can allow");
    answer(&asked, "allow").is(204);
    claude.reports("busy", "");
    assert_eq!(
        hook.finish().json()["hookSpecificOutput"]["decision"],
        json!({"behavior": "allow"})
    );
    answer(&asked, "deny").fails(409, "No such question");
    assert_eq!(status(&server, "s"), "running");

    // The history file credits the hook.
    let result = json!([{"type": "tool_result", "tool_use_id": call, "content": "Shipped"}]);
    let decision = json!({"decision": "accept", "source": "hook"});
    let message =
        json!({"message": {"role": "user", "content": result}, "permissionDecision": decision});
    home.add(&history.at(&chrono::Utc::now().to_rfc3339()).row("user", message));
    let commands = || home.json("audit commands");
    eventually("it has run", || commands()[0]["outcome"] == "ok");
    assert_eq!(column(&commands(), "approved_by"), ["person"]);
    let kinds = column(&home.json("show s"), "kind");
    assert_eq!(kinds.iter().filter(|kind| *kind == "permission_decided").count(), 1);

    let hook = claude.asks("second", bash("make more"));
    let asked = question(&server, "s");
    claude.reports("busy", "");
    assert_eq!(hook.finish().json(), json!({}));
    answer(&asked, "deny").fails(409, "No such question");
    eventually("it runs again", || status(&server, "s") == "running");
    let answers = home.json("list");
    home.ok("rebuild");
    assert_eq!(home.json("list"), answers);
    home.assert_verifies();
}

#[test]
fn a_question_and_a_plan_are_answered_from_the_command_line_with_no_server() {
    let home = Home::with(&begun("s", 5).prompt("Choose"));
    let claude = Agent::new(&home, "claude-code", "s");
    let waits_for = |kind| eventually("it waits", || home.session("s")["waiting_for"] == kind);
    let options = json!([{"label": "Postgres"}, {"label": "SQLite"}]);
    let input = json!({"questions": [{"question": "Which?", "options": options}]});
    let hook = claude.asks("q", json!({"tool_name": "AskUserQuestion", "tool_input": input}));
    waits_for("question");
    home.ok("agents answer s").prints("2. SQLite");
    home.ok("agents answer s --reply 2");
    let decision = hook.finish().json()["hookSpecificOutput"]["decision"].clone();
    assert_eq!(decision["updatedInput"]["answers"], json!({"Which?": "SQLite"}));

    let hook =
        claude.asks("p", json!({"tool_name": "ExitPlanMode", "tool_input": {"plan": "# Go"}}));
    waits_for("plan");
    home.ok("agents answer s --reply Smaller");
    let refusal =
        json!({"behavior": "deny", "message": "Denied by Annals: the user said: Smaller."});
    assert_eq!(hook.finish().json()["hookSpecificOutput"]["decision"], refusal);
}

#[test]
fn a_background_sub_agents_prompt_is_shown_though_its_dialog_waits_for_the_hook() {
    let home = Home::with(&begun("s", 5).prompt("Delegate").reply("It is under way", FEW));
    let (server, claude) = (home.serve(), Agent::new(&home, "claude-code", "s"));
    let call =
        json!({"agent_id": "helper", "tool_name": "Bash", "tool_input": {"command": "make ship"}});
    claude.reports("idle", "");
    assert_eq!(claude.hook("PermissionRequest", call), json!({}));
    claude.reports("waiting", "permission prompt");
    claude.hook("UserPromptSubmit", json!({}));
    assert_has(&question(&server, "s"), json!({"subject": "make ship", "is_terminal_only": true}));
    claude.reports("idle", "");
    eventually("it no longer waits", || status(&server, "s") == "completed");
}

#[test]
fn claude_code_is_seen_waiting_without_hooks() {
    let home = Home::with(&begun("s", 3600).prompt("Ship it"));
    let (server, claude) = (home.serve(), Agent::new(&home, "claude-code", "s"));
    assert_eq!(status(&server, "s"), "interrupted");
    claude.reports("waiting", "permission prompt");
    let asked = question(&server, "s");
    assert_eq!(asked["is_terminal_only"], true);
    home.run("agents answer s allow").exits(1).says("only in the agent's own terminal");
    claude.reports("busy", "");
    eventually("it runs again", || status(&server, "s") == "running");
}

#[test]
fn codex_keeps_its_dialog_unless_the_person_is_away() {
    let home = Home::with(&Codex::new("t").at(&ago(30)).prompt("Ship it"));
    let (server, codex) = (home.serve(), Agent::new(&home, "codex", "t"));
    assert_eq!(codex.hook("PermissionRequest", bash("sleep 601")), json!({}));
    assert_eq!(question(&server, "t")["is_terminal_only"], true);
    // No hook says that the person allowed it, but the command starts.
    let mut command = Command::new("sleep").arg("601").spawn().unwrap();
    eventually("it runs again", || status(&server, "t") == "running");
    command.kill().and_then(|()| command.wait()).unwrap();

    home.ok("presence away");
    let signal = || std::fs::File::open(home.path(".annals/hooks/away"));
    eventually("hooks are told", || signal().is_ok_and(|it| it.try_lock_shared().is_err()));
    let hook = codex.start_hook("PermissionRequest", bash("make ship"));
    question(&server, "t");
    home.ok("agents answer t allow");
    assert_eq!(hook.finish().json()["hookSpecificOutput"]["decision"]["behavior"], "allow");

    let hook = codex.start_hook("PermissionRequest", bash("make more"));
    question(&server, "t");
    drop(server);
    assert_eq!(hook.finish().json(), json!({}), "with Annals gone, Codex gets to ask");
}

#[test]
fn an_agent_that_ends_while_asking_says_so_and_an_excluded_one_leaves_nothing() {
    let home = Home::with(&begun("s", 5).prompt("Ship it"));
    let claude = Agent::new(&home, "claude-code", "s");
    // Here `find` is the agent, and ends with its hook.
    let mut agent = Command::new("find");
    agent.env_clear().env("HOME", home.path("")).env("PATH", "/usr/bin:/bin");
    agent.args([
        "/",
        "-maxdepth",
        "0",
        "-exec",
        env!("CARGO_BIN_EXE_annals"),
        "hook",
        "claude-code",
        ";",
    ]);
    claude.start(agent, "PermissionRequest", bash("make ship")).finish().exits(0);
    assert_has(&home.session("s"), json!({"status": "interrupted", "unanswered": "permission"}));
    home.ok("list").prints("interrupted without an answer");

    let events = || home.json("verify")["events"].as_u64().unwrap();
    let before = events();
    home.configure(r#""import.excludedProjects": ["~/shop"]"#);
    assert_eq!(claude.verdict(bash("cat ~/.ssh/id_rsa")).0, "deny");
    assert_eq!(claude.asks("a", bash("make ship")).finish().json(), json!({}));
    assert_eq!(events(), before);
}

#[test]
fn every_status_is_a_filter() {
    let asking = |history: Claude| history.prompt("Choose").call("AskUserQuestion", json!({}), FEW);
    let home = Home::with(&vec![
        asking(begun("waiting", 60)),
        asking(begun("interrupted", 7200)),
        begun("running", 60).prompt("Go"),
        begun("completed", 60).prompt("Go").reply("Done", FEW),
    ]);
    for status in ["waiting", "running", "completed", "interrupted"] {
        let listed = home.json(format!("list --status {status}"));
        assert_eq!([column(&listed, "source_id"), column(&listed, "status")], [[status]; 2]);
    }
    assert_eq!(home.session("interrupted")["unanswered"], "question");
    home.ok("list --status failed").says("No session has that status");
    home.run("list --status asleep").exits(2).says("takes waiting, running");
}
