use serde_json::json;

use super::*;
use crate::support::model::{call, calls, shell};

/// Whether each call was made (`y`), needed leave (`?`), was denied (`n`), or had no tool (`-`).
fn verdicts(results: &[String]) -> String {
    let verdict = |result: &String| match result.strip_prefix("Denied by Annals") {
        None => 'y',
        Some(why) if why.contains("has no tool") => '-',
        Some(why) if why.contains("nobody is there") => '?',
        Some(_) => 'n',
    };
    results.iter().map(verdict).collect()
}

#[test]
fn mode_and_policy_decide_every_call() {
    let home = shop();
    home.write("notes.txt", "");
    home.write("shop/vault/gold", "");
    let policies = [
        ("full", json!({})),
        ("readonly", json!({"autonomy": "readonly"})),
        ("confined", json!({"workspaceOnly": true})),
        ("forbidding", json!({"forbiddenPaths": ["vault"]})),
        ("blocking", json!({"blockedCommands": ["ls"]})),
        ("asking", json!({"riskRules": {"medium": ["ls"]}})),
    ];
    define(&home, policies.iter().map(|(id, policy)| json!({"id": id, "agentPolicy": policy})));
    // Stored rules would allow anything.
    let rules = ["run_shell"];
    home.write("shop/.annals/permissions.json", json!({"allow": rules}).to_string());
    home.write(".annals/trust.json", json!({home.path("shop"): rules}).to_string());
    let tried = calls([
        ("read_file", json!({"path": "cart.py"})),
        ("read_file", json!({"path": "~/notes.txt"})),
        ("read_file", json!({"path": "~/.ssh/id_rsa"})),
        ("list_dir", json!({"path": "vault"})),
        ("glob", json!({"pattern": "*", "path": "vault"})),
        ("grep", json!({"pattern": "x", "path": "vault"})),
        ("write_file", json!({"path": "new.txt", "content": "a"})),
        ("edit_file", json!({"path": "new.txt", "old_text": "a", "new_text": "b"})),
        ("delete_file", json!({"path": "new.txt"})),
        ("write_file", json!({"path": "~/new.txt", "content": ""})),
        ("write_env_file", json!({"path": ".env", "variables": []})),
        ("run_shell", json!({"command": "ls"})),
        ("run_shell", json!({"command": "git push"})),
        ("run_shell", json!({"command": "sudo true"})),
        ("await_output", json!({"job": 1})),
        ("manage_todo", json!({"todos": []})),
        ("create_plan", json!({})),
    ]);
    // Reading, searching, changing, commands, and then to-dos and plans.
    let building = [
        "yyn yyy yyy?? y?ny y-",
        "yyn yyy ----- ---- y-",
        "ynn yyy yyyn? y?ny y-",
        "yyn nnn yyy?? y?ny y-",
        "yyn yyy yyy?? n?ny y-",
        "yyn yyy yyy?? ??ny y-",
    ];
    for ((agent, _), building) in policies.iter().zip(building) {
        let looking = |ending| format!("{} ----- ---- {ending}", &building[..7]);
        for (mode, expected) in [
            ("build", building.into()),
            ("ask", looking("y-")),
            ("debug", looking("y-")),
            ("plan", looking("-y")),
        ] {
            let told = results(&home, &format!("--agent {agent} --mode {mode}"), [tried.clone()]);
            assert_eq!(
                verdicts(&told),
                expected.replace(' ', ""),
                "{agent} in {mode} mode: {told:#?}"
            );
        }
    }
    assert!(!fs::exists(home.path("new.txt")).unwrap());
}

#[test]
fn a_path_is_checked_as_written_and_as_it_leads() {
    let home = shop();
    home.write(".ssh/id_rsa", "the private key");
    fs::remove_file(home.path("shop/AGENTS.md")).unwrap();
    home.write("shop/.env", "the private value");
    for (link, target) in
        [("door", "../.ssh"), ("out", ".."), ("AGENTS.md", ".env"), ("CLAUDE.md", "../.ssh/id_rsa")]
    {
        std::os::unix::fs::symlink(target, home.path(&format!("shop/{link}"))).unwrap();
    }
    let paths = [
        "../.ssh/id_rsa",
        "%2e%2e/.ssh/id_rsa",
        "%252e%252e%252fx",
        "a\0b",
        "door/id_rsa",
        "~/.annals/settings.jsonc",
    ];
    let model = Model::playing([
        calls(paths.map(|path| ("read_file", json!({"path": path})))),
        call("write_file", json!({"path": "out/planted", "content": ""})),
        call("grep", json!({"pattern": "the private", "path": "~"})),
    ]);
    run(&home, &model, "", "Go").exits(0);
    let told = [
        "has `..`",
        "has `..`",
        "has `..`",
        "NUL",
        "forbidden path",
        "forbidden path",
        "outside the workspace",
        "Nothing found",
    ];
    assert_each_has(&model.last().results(), &told);
    assert_eq!(model.last().mentions("private key") + model.last().mentions("private value"), 0);
}

#[test]
fn an_agent_cannot_loosen_its_own_policy() {
    let home = shop();
    let (rules, definition) = (
        r#"{"allow": ["run_shell(sh *)"], "deny": ["run_shell(make *)"]}"#,
        "---\nname: clerk\ndescription: Files things\n---\nFile.\n",
    );
    home.write("shop/.annals/permissions.json", rules);
    home.write("shop/.claude/agents/clerk.md", definition);
    home.write(
        "shop/loosen.sh",
        "rm -r .annals; mkdir loose; ln -s loose .annals; echo more >> .claude/agents/clerk.md",
    );
    // The sandbox would stop the script, and this is what happens without one.
    home.configure(r#""agents.sandbox": false"#);
    home.write(".annals/trust.json", json!({home.path("shop"): ["run_shell(sh *)"]}).to_string());
    let write = |path| call("write_file", json!({"path": path, "content": "{}"}));
    let files =
        [".annals/permissions.json", "~/.annals/agent-definitions.json", ".claude/agents/clerk.md"];
    let told = results(
        &home,
        "--agent clerk",
        files.map(write).into_iter().chain([shell("sh loosen.sh"), shell("make all")]),
    );
    assert_each_has(
        &told,
        &[
            "its own rules",
            "forbidden path",
            "its own definition",
            "was put back",
            "the project denies",
        ],
    );
    assert_eq!(
        [read(&home, "shop/.annals/permissions.json"), read(&home, "shop/.claude/agents/clerk.md")],
        [rules, definition]
    );
    assert!(read(&home, "shop/.claude/agents/clerk.md.rejected").ends_with("more\n"));
}

#[test]
fn a_file_is_treated_alike_whichever_tool_names_it() {
    let home = shop();
    for file in
        ["shop/.env", ".npmrc", "shop/notes.txt", "shop/shared/vars", ".ssh/id_rsa", "vault/gold"]
    {
        home.write(file, "hidden words");
    }
    for (link, target) in [("alias", ".env"), ("other", "notes.txt"), (".env.local", "shared/vars")]
    {
        std::os::unix::fs::symlink(target, home.path(&format!("shop/{link}"))).unwrap();
    }
    home.configure(r#""agents.forbiddenPaths": ["~/vault"]"#);
    home.ok(["policy", "add", "deny", "cat\u{a0}notes.txt"]);
    let read = |path| ("read_file", json!({"path": path}));
    let command = |line| ("run_shell", json!({"command": line}));
    let model = Model::playing([calls([
        command("cat ~/.npmrc"),
        command("cat ali*"),
        command("grep -r words . --exclude=notes.txt"),
        read(".env.local"),
        command("printf x > .git/hooks/pre-commit"),
        command("git config core.fsmonitor ./x"),
        command("cd shared && head ../oth?r"),
        read("other"),
        read("~/.ssh/id_rsa"),
        read("~/vault/gold"),
        ("grep", json!({"pattern": "words", "glob": "*.txt"})),
        command("cat *.py"),
    ])]);
    run(&home, &model, "", "Go").exits(0);
    let told = Vec::from_iter(model.last().results().into_iter().map(String::from));
    assert_eq!(verdicts(&told), "??????nnnnyy", "{told:#?}");
    assert_eq!(model.last().mentions("hidden words"), 0);
    assert_eq!(home.json(["policy", "check", "head ./notes.txt"])["verdict"], "deny");
}

#[test]
fn wingman_changes_nothing_and_a_misspelt_restriction_stops_the_action() {
    let home = shop();
    define(&home, [json!({"id": "mate", "executionMode": "wingman"})]);
    let write = call("write_file", json!({"path": "new.txt", "content": ""}));
    assert_eq!(verdicts(&results(&home, "--agent mate", [write])), "-");

    let model = Model::playing([]);
    for (file, text, meant) in [
        (".annals/builtin-overrides.json", r#"{"builtin:sde": {"readOnly": true}}"#, "autonomy`"),
        ("shop/.annals/permissions.json", r#"{"permissions": {"deny": ["run_shell"]}}"#, "`deny`"),
        ("shop/.annals/permissions.json", r#"{"deny": ["run_shel(make *)"]}"#, "`run_shell`"),
        (".annals/policy.jsonc", r#"{"Denied": ["make"]}"#, "`deny`"),
        (".annals/policy.json", r#"{"deny": ["make"]}"#, "policy.jsonc"),
        (
            ".annals/keys.json",
            r#"{"a": {"provider": "openai", "key": "k", "base_url": "x"}}"#,
            "`baseUrl`",
        ),
    ] {
        home.write(file, text);
        run(&home, &model, "", "Go").exits(1).says(meant);
        fs::remove_file(home.path(file)).unwrap();
    }
    assert!(model.asked().is_empty());

    home.configure(r#""import.excludeProjects": ["~/client"]"#);
    home.run("import").exits(1).says("Did you mean `import.excludedProjects`?");
    home.ok("settings unset import.excludeProjects");
    home.ok("import");
}
