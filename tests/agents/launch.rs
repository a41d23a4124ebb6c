//! Starting each CLI, with which key, and what is recorded of it.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use super::*;
use crate::support::{
    assert_has,
    history::{Claude, FEW, History},
};

const KEY: &str = "first-key-0123456789";

fn words(home: &Home, name: &str) -> String {
    let started = started(home, name);
    Vec::from_iter(started["words"].as_array().unwrap().iter().filter_map(Value::as_str)).join(" ")
}

fn add_key(home: &Home, args: &str, key: &str) -> Run {
    home.write("key", format!("\u{feff}{key}\r\n"));
    let key = fs::File::open(home.path("key")).unwrap();
    let run = Running::redirected(home.command(format!("keys add {args}")), |it| _ = it.stdin(key))
        .finish();
    fs::remove_file(home.path("key")).unwrap();
    run
}

#[test]
fn the_list_says_what_is_installed_and_a_run_needs_a_clear_choice() {
    let mut bare = Home::new();
    bare.set("PATH", "/nowhere");
    let listed = bare.json("agents list");
    assert_eq!(listed.as_array().unwrap().len(), 8 + 4, "the programs, then the built-in ones");
    assert_has(
        &listed[1],
        json!({"name": "codex", "installed": false, "install": "npm install -g @openai/codex", "uninstall": "npm uninstall -g @openai/codex"}),
    );

    let home = equipped();
    assert_has(
        &home.json("agents")[7],
        json!({"name": "kimi", "version": "1.2.3", "installed_via": "standalone", "gating": "acp"}),
    );
    home.configure(r#""agents.custom": {"goose": ["env", "goose", "acp"]}"#);
    assert_has(
        &home.json("agents")[8],
        json!({"name": "goose", "version": null, "installed_via": null, "uninstall": null}),
    );
    home.run("run hello").exits(2).says("Choose one with --agent");
    home.run("run -a clod hello").exits(2).says("Use one of: claude-code, codex");
    home.run("run -a codex").exits(2).says("say what the agent is to do");
    home.run("run -a codex --add-dir nowhere hello").exits(2).says("nowhere is not a folder");
    home.configure(r#""import.excludedProjects": ["~"]"#);
    home.run("run -a codex hello").exits(1).says("a run is always recorded");
    hide_agents(&home);
    home.run("run hello").exits(1).says("no agent is installed");
    assert_eq!(home.json("list"), json!([]));
}

#[test]
fn cursor_kimi_and_kiro_are_launched_and_resumed() {
    let home = equipped();
    let agents = ["cursor", "kimi", "kiro"];
    for agent in agents {
        let calls = [json!({"call": "make"}), json!({"call": "sudo make"})];
        script(&home, agent, calls.into_iter().chain([json!({"say": "Do"}), json!({"say": "ne"})]));
        home.run(format!("run -a {agent} --add-dir scripts hello"))
            .exits(2)
            .says("takes no extra folders");
        let first = home.ok(format!("run -a {agent} --model big --mode plan {agent} first"));
        first.prints("Done").never_mentions("approved in advance");
        assert!(started(&home, agent)["message"].as_str().unwrap().contains("plan mode"));
        home.ok(format!("run --resume last {agent} again"));
        let steps = steps(&home, "last");
        assert_eq!(
            of_kind(&steps, "prompt_submitted", "text"),
            [format!("{agent} first"), format!("{agent} again")]
        );
        assert_eq!(of_kind(&steps, "tool_finished", "outcome"), ["ok", "refused", "ok", "refused"]);
        assert_eq!(of_kind(&steps, "assistant_spoke", "text"), ["Done"; 2]);
    }
    assert_eq!(agents.map(|agent| words(&home, agent)), ["--model big acp", "acp", "acp"]);
    let heard = json!([
        ["initialize", null],
        ["session/load", null],
        ["session/set_model", "big"],
        ["session/prompt", null]
    ]);
    assert_eq!(started(&home, "kiro")["heard"], heard);
    assert_eq!(home.json("list").as_array().unwrap().len(), 3);

    home.configure(r#""agents.custom": {"mine": ["opencode", "acp"]}, "agents.default": "mine""#);
    let result = events(&home.ok("run --json kiro")).pop().unwrap();
    assert_has(
        &result["session"],
        json!({"agent": "mine", "status": "completed", "tool_calls": 2}),
    );
}

#[test]
fn a_run_and_its_history_file_are_one_session_without_the_key() {
    let mut home = equipped();
    add_key(&home, "anthropic --base-url http://127.0.0.1:9/a", KEY).exits(0).never_mentions(KEY);
    add_key(&home, "openai --name Other", "other-key-0123456789").exits(0);
    add_key(&home, "openai --base-url https://me:pw@example.com", KEY)
        .exits(2)
        .never_mentions("pw@");
    add_key(&home, "openai", "two words").exits(2).says("nothing was stored");
    assert_eq!(
        fs::metadata(home.path(".annals/keys.json")).unwrap().permissions().mode() & 0o777,
        0o600
    );
    home.ok("keys").prints("other").never_mentions(KEY);

    // The file has a call that the stream lacks, and is dated as it is written.
    let command = json!({"command": "echo hi > a.txt; env"});
    let session = Claude::new("s").prompt("tidy up").call("Bash", command, FEW);
    let file = session.result(KEY, json!({})).reply("Done", FEW).files().remove(0);
    home.write("transcript", &file.bytes);
    let dated = r#"sed -E "s/\"timestamp\":\"[^\"]*\"/\"timestamp\":\"$(date -u +%FT%T.%6NZ)\"/""#;
    let write = format!("mkdir -p $(dirname {0}) && {dated} transcript > {0}", file.path);
    script(&home, "tidy", claude("s", [says(KEY), json!({"sh": write})]));
    home.ok("run -a claude --add-dir scripts tidy up").never_mentions(KEY);

    let variables = &started(&home, "tidy")["variables"];
    assert_has(
        variables,
        json!({"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": "http://127.0.0.1:9/a"}),
    );
    assert!(words(&home, "tidy").ends_with(&format!("--add-dir {}", home.path("scripts"))));
    let alone = Home::new();
    alone.write(&file.path, &file.bytes);
    alone.import();
    for again in ["import", "rebuild"] {
        let listed = home.json("list");
        assert_eq!(listed.as_array().unwrap().len(), 1);
        assert_has(
            &listed[0],
            json!({"status": "completed", "prompts": 1, "tool_calls": 1, "tokens": alone.json("list")[0]["tokens"]}),
        );
        let steps = steps(&home, "s");
        assert_eq!(of_kind(&steps, "assistant_spoke", "text"), ["Done"]);
        assert_eq!(of_kind(&steps, "tool_finished", "text"), ["[redacted]"]);
        assert_eq!(home.json("search Done").as_array().unwrap().len(), 1);
        assert_has(&home.json("cat s a.txt"), json!({"text": "hi\n", "step": steps.len()}));
        home.ok(again);
    }
    home.ok("export s -f bundle --reveal").never_mentions(KEY);
    assert_eq!(home.json("verify")["ok"], true);
    // Only imported there, it is read-only, as it is to the API.
    alone.run("run --resume s more").exits(1).says("read-only").says("claude --resume s");

    script(&home, "next", claude("s", []));
    home.run("run --resume s --account other next").exits(2).says("that account is for openai");
    home.set("ANTHROPIC_API_KEY", "mine");
    home.ok("run --resume s next");
    assert_has(&started(&home, "next")["variables"], json!({"ANTHROPIC_API_KEY": "mine"}));
    assert!(words(&home, "next").contains("--resume s"));
    home.ok("keys remove other");
    home.run("run --resume s --account other next").exits(2).says("no such account");
}

#[test]
fn the_limits_in_a_runs_stream_are_recorded() {
    let home = equipped();
    let resets_at = chrono::Utc::now().timestamp() + 3600;
    let info = json!({"rateLimitType": "five_hour", "utilization": 0.81, "resetsAt": resets_at});
    let event = json!({"print": {"type": "rate_limit_event", "rate_limit_info": info}});
    script(&home, "go", claude("s", [event]));
    home.ok("run -a claude-code go").never_mentions("limit_reported");
    let limit = json!({"agent": "claude-code", "used_percent": 81.0, "estimated": false});
    assert_has(&home.json("limits")[0], limit);
}
