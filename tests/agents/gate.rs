//! The gate, as a hook and as ACP's permission requests.

use serde_json::json;

use super::*;

fn calls(commands: &[&str]) -> Vec<Value> {
    commands.iter().map(|command| json!({"call": command})).collect()
}

fn decisions(run: &Run) -> Vec<String> {
    let events = events(run);
    let decided = events.iter().filter(|event| event["kind"] == "permission_decided");
    decided.map(|it| format!("{} by {}", it["allowed"], it["by"].as_str().unwrap())).collect()
}

#[test]
fn policy_then_rules_then_the_person_decide() {
    let home = equipped();
    let commands =
        ["ls", "sudo ls", "cat ~/.annals/keys.json", "rm -rf build", "rm -rf build", "git push"];
    script(&home, "hook", claude("s", calls(&commands)));
    script(&home, "acp", calls(&commands).into_iter().chain([json!({"say": "Done"})]));

    for (agent, name) in [("claude-code", "hook"), ("kiro", "acp")] {
        let alone =
            home.ok(["run", "--json", "-a", agent, name]).prints("nobody is there to allow it");
        assert_eq!(decisions(&alone)[..2], ["true by rule", "false by rule"]);
        assert_eq!(events(&alone).pop().unwrap()["denied"], 5);

        let mut run = home.start(["run", "--json", "--wait", "--resume", "last", name]);
        assert_eq!(await_question(&mut run, 1), "rm -rf build");
        home.ok("agents answer last").prints("rm -rf build");
        home.ok("agents answer last always");
        assert_eq!(await_question(&mut run, 2), "git push");
        home.run("agents answer last always").exits(2).says("no rule can allow this");
        home.ok("agents answer last deny");
        let run = run.finish().exits(0);
        assert_eq!(
            decisions(&run)[2..],
            ["false by rule", "true by person", "true by rule", "false by person"]
        );
        let outcomes = ["ok", "refused", "refused", "ok", "ok", "refused"];
        assert_eq!(of_kind(&events(&run), "tool_finished", "outcome"), outcomes);
        home.run("agents answer last allow").exits(1).says("no such question");

        let stored = fs::read(home.path(".annals/permissions.json")).unwrap();
        assert_eq!(
            serde_json::from_slice::<Value>(&stored).unwrap(),
            json!({"allow": [{"rule": "run_shell(rm -rf build)"}]})
        );
        home.ok("agents trust --revoke");
    }
}

#[test]
fn a_repositorys_rules_wait_for_trust_and_a_question_lapses() {
    let home = equipped();
    let rules =
        r#"{"allow": [{"rule": "run_shell(git clean *)"}], "deny": ["run_shell(make deploy)"]}"#;
    home.write(".orgii/permissions.json", format!("\u{feff}{rules}\r\n"));
    home.configure(r#""agents.answerSeconds": 1"#);
    script(&home, "clean", claude("s", calls(&["git clean -fd", "make deploy"])));
    let run = home.ok("run --json --wait -a claude-code clean").says("have not trusted");
    assert_eq!(decisions(&run.prints("nobody answered within 1 s")), ["false by rule"; 2]);
    home.ok("list").prints("completed without an answer");

    home.ok("agents trust").prints("untrusted  run_shell(git clean *)").says("Nothing was changed");
    home.ok("agents trust --yes");
    let run = home.ok("run --json --resume s clean").never_mentions("have not trusted");
    assert_eq!(decisions(&run), ["true by rule", "false by rule"]);

    home.write(".orgii/permissions.json", rules.replace("clean ", ""));
    assert_eq!(decisions(&home.ok("run --json --resume s clean")), ["false by rule"; 2]);
    home.write(".annals/permissions.json", "{ oops");
    home.run("run --resume s clean").exits(1).says("permissions.json:1");
}

#[test]
fn a_terminal_picks_the_agent_answers_and_follows_up() {
    let home = equipped();
    script(&home, "first", claude("s", calls(&["rm -rf build", "rm -rf src"])));
    script(&home, "second", claude("s", []));
    let (run, mut console) = home.at_keyboard("run");
    for (prompt, typed) in [
        ("Which agent?", "1"),
        ("What should it do?", "first"),
        ("[a]lways run_shell(rm -rf build)", "what"),
        ("[a]lways run_shell(rm -rf build)", "Y"),
        ("[a]lways run_shell(rm -rf src)", "n"),
        ("Follow-up", "second"),
        ("Follow-up", ""),
    ] {
        console.answer(prompt, typed);
    }
    run.finish().exits(0).prints("You allowed it").prints("You refused it");
    assert_eq!(of_kind(&steps(&home, "s"), "prompt_submitted", "text"), ["first", "second"]);
}

#[test]
fn a_call_that_the_cli_kept_from_the_gate_is_pointed_out() {
    let home = equipped();
    let unasked = |command: &str, is_error: bool| {
        let call = json!({"type": "tool_use", "id": command, "name": "Bash", "input": {"command": command}});
        let result = json!({"type": "tool_result", "tool_use_id": command, "is_error": is_error});
        [("assistant", call), ("user", result)]
            .map(|(kind, block)| json!({"print": {"type": kind, "message": {"content": [block]}}}))
    };
    let work = [unasked("ls", false), unasked("git clean -fd", false), unasked("sudo ls", true)];
    script(&home, "lax", claude("s", [work.concat(), calls(&["rm -rf src"])].concat()));
    let run = home.ok("run -a claude-code lax").says("could not stop it: git clean deletes");
    assert_eq!(run.stderr.matches("without asking").count(), 1);

    home.write(".claude/settings.json", r#"{"disableAllHooks": true}"#);
    home.ok("run --resume s lax")
        .says("no policy or rule can stop")
        .never_mentions("without asking");
    home.run("run --resume s --mode plan lax").exits(1).says("cannot be kept from changing files");
}

/// How Annals answered the requests of the script `name`.
fn answers(home: &Home, name: &str) -> Vec<Value> {
    let lines = fs::read_to_string(home.path(&format!("scripts/{name}.answers"))).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn cursor_is_made_to_ask_and_its_own_requests_are_answered() {
    let home = equipped();
    let own = r#"{"approvalMode": "unrestricted", "permissions": {"allow": ["Shell(rm)"], "deny": ["Shell(dd)"]}}"#;
    home.write(".cursor/cli-config.json", own);
    let request = |method: &str, params| json!({"request": method, "params": params});
    script(
        &home,
        "plan",
        [
            request(
                "cursor/ask_question",
                json!({"questions": [{"id": "q", "prompt": "Which cart?"}]}),
            ),
            request("cursor/create_plan", json!({"plan": "1. Mend the cart"})),
            request("cursor/update_todos", json!({"todos": []})),
            json!({"sh": "touch $CURSOR_CONFIG_DIR/acp-sessions/kept"}),
        ],
    );
    home.ok("run -a cursor plan").prints("Which cart?").prints("1. Mend the cart");
    let answers = answers(&home, "plan");
    let outcomes = [0, 1].map(|index| &answers[index]["result"]["outcome"]["outcome"]);
    assert_eq!(
        (outcomes, &answers[2]["error"]["code"]),
        ([&json!("skipped"), &json!("rejected")], &json!(-32601))
    );

    let settings = started(&home, "plan")["settings"].take();
    assert_eq!(
        (&settings["approvalMode"], &settings["permissions"]["allow"]),
        (&json!("allowlist"), &json!([]))
    );
    let denies = |settings: &Value, rule: &str| {
        settings["permissions"]["deny"].as_array().unwrap().contains(&json!(rule))
    };
    for rule in [
        "Shell(dd)",
        "Read(**/*.env)",
        "Write(**/.git/hooks/**)",
        &format!("Read({}/**)", home.path(".ssh")),
    ] {
        assert!(denies(&settings, rule), "{rule}");
    }
    assert!(!denies(&settings, "Write(**)"));
    home.ok("run --resume last --mode ask plan");
    assert!(denies(&started(&home, "plan")["settings"], "Write(**)"));
    assert_eq!(fs::read_to_string(home.path(".cursor/cli-config.json")).unwrap(), own);
    assert!(fs::exists(home.path(".cursor/acp-sessions/kept")).unwrap());
}

#[test]
fn a_file_that_an_agent_wants_read_or_written_goes_through_the_gate() {
    let home = equipped();
    home.write(".env", "KEY=1");
    let read = |file| json!({"request": "fs/read_text_file", "params": {"path": home.path(file)}});
    let write = |file| json!({"request": "fs/write_text_file", "params": {"path": home.path(file), "content": "Hi"}});
    let work = [write("a.txt"), read("a.txt"), read("none"), read(".env"), write(".git/hooks/x")];
    script(&home, "files", work.into_iter().chain([json!({"say": "Done"})]));
    home.ok("run -a kimi files");
    let answers = answers(&home, "files");
    assert_eq!(
        (&answers[1]["result"]["content"], &answers[2]["error"]["code"]),
        (&json!("Hi"), &json!(-32002))
    );
    for answer in &answers[3..] {
        assert!(answer["error"]["message"].as_str().unwrap().contains("is sensitive"), "{answer}");
    }
    assert!(!fs::exists(home.path(".git")).unwrap());
    assert_eq!(started(&home, "files")["heard"][2][0], "session/set_mode");
}

#[test]
fn no_built_in_cli_falls_back_to_running_without_the_gate() {
    let home = equipped();
    script(&home, "go", [json!({"call": "cat .env"}), json!({"say": "Done"})]);
    home.run("run -a codex go").exits(1).prints("did not accept Annals' hook");
    assert_eq!(decisions(&home.ok("run --json -a gemini go")), ["false by rule"]);
    home.configure(r#""agents.maxCost": 1"#);
    home.run("run -a kimi go").exits(1).says("reports no tokens");
    home.run("run -a gemini --model homebrew go").exits(1).says("no price is known");
}
