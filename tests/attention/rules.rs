//! The person's rules hold in their own sessions, with no other part of Annals running.

use std::{fs, path::Path};

use serde_json::json;

use super::{Agent, bash};
use crate::support::Home;

#[test]
fn own_rules_and_forbidden_paths_are_enforced_and_nothing_is_allowed_or_added() {
    let home = Home::new();
    home.configure(r#""agents.forbiddenPaths": ["~/private"]"#);
    home.ok(["policy", "add", "deny", "rm -rf data/*"]);
    home.ok(["policy", "add", "ask", "make deploy"]);
    home.write("shop/.annals/permissions.json", r#"{"deny": ["run_shell(make clean)"]}"#);
    let claude = Agent::new(&home, "claude-code", "s");
    std::os::unix::fs::symlink(home.path("private"), home.path("shop/link")).unwrap();
    let read = |path: &str| json!({"tool_name": "Read", "tool_input": {"file_path": path}});
    for (call, verdict, reason) in [
        (bash("rm -rf data/*"), "deny", "Denied by Annals: rm -rf data/* is on your deny list."),
        (bash("cd . && sh -c 'rm -fr ./data/*'"), "deny", "deny list"),
        (bash("make clean"), "deny", "the project denies"),
        (bash("cat ~/private/diary"), "deny", "forbidden path"),
        (read("link/diary"), "deny", "forbidden path"),
        (read(&home.path(".annals/policy.jsonc")), "deny", "forbidden path"),
        (bash("make deploy"), "ask", "on your ask list"),
        (bash("annals policy reset"), "ask", "changes these rules"),
        // The agent's own settings decide on all the rest.
        (bash("git push --force"), "pass", ""),
        (bash("rm -rf build"), "pass", ""),
        (read(".env"), "pass", ""),
        (json!({"tool_name": "mcp__db__query", "tool_input": {}}), "pass", ""),
    ] {
        let given = claude.verdict(call.clone());
        assert!(given.0 == verdict && given.1.contains(reason), "{call}: {given:?}");
    }
    assert_eq!(claude.hook("PreToolUse", bash("ls")), json!({}));

    let (verdict, reason) = Agent::new(&home, "codex", "s").verdict(bash("make deploy"));
    assert!(verdict == "deny" && reason.contains("cannot be made to ask"), "{reason}");
    let shell =
        json!({"tool_name": "run_shell_command", "tool_input": {"command": "rm -rf data/*"}});
    assert_eq!(Agent::new(&home, "gemini", "s").hook("BeforeTool", shell)["decision"], "deny");

    home.configure(r#""hooks.builtInQuestions": true"#);
    assert_eq!([bash("git push --force"), read(".env")].map(|it| claude.verdict(it).0), ["ask"; 2]);
    assert!(!Path::new(&home.path(".annals/postgres")).exists(), "a hook started the database");
}

#[test]
fn a_broken_annals_neither_stalls_the_agent_nor_drops_the_rules() {
    let home = Home::new();
    let claude = Agent::new(&home, "claude-code", "s");
    let verdicts = || ["rm -rf data/*", "ls"].map(|command| claude.verdict(bash(command)).0);
    home.ok(["policy", "add", "deny", "rm -rf data/*"]);
    home.write(".annals/policy.jsonc", r#"{"deny": ["rm -rf data/*""#);
    home.write(".annals/settings.jsonc", "{ oops");
    assert_eq!(verdicts(), ["deny", "pass"]);
    let warning = claude.hook("UserPromptSubmit", json!({}))["systemMessage"].to_string();
    assert!(warning.contains("earlier rules") && warning.contains("policy.jsonc"), "{warning}");

    // With no earlier rules to go by, and nowhere to write, the person decides.
    fs::remove_dir_all(home.path(".annals/hooks")).unwrap();
    home.write(".annals/hooks", "");
    assert_eq!(verdicts(), ["ask", "ask"]);
    home.configure("");
    home.write(".annals/policy.jsonc", r#"{"deny": ["rm -rf data/*"]}"#);
    assert_eq!(verdicts(), ["deny", "pass"]);
    claude.reports("waiting", "permission prompt");
    assert_eq!(claude.hook("PermissionRequest", bash("ls")), json!({}));
    // Agents take the status 2 for a denial, and show any other failure.
    home.run("hook claude-code").exits(1).says("no rule was applied");
}
