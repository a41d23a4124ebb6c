use serde_json::{Value, json};

use crate::support::{
    Home, assert_has, column,
    history::{Claude, FEW, Family},
};

/// Answers the last call with an error, in a row that has `fields` as well.
fn failing(session: Claude, call: usize, output: &str, mut fields: Value) -> Claude {
    let id = format!("toolu_s_{call}");
    let block =
        json!({"type": "tool_result", "tool_use_id": id, "is_error": true, "content": output});
    (fields["type"], fields["sessionId"], fields["uuid"]) = ("user".into(), "s".into(), id.into());
    fields["message"] = json!({"content": [block]});
    session.raw(fields)
}

fn eventful() -> Claude {
    let bash = |session: Claude, command| session.call("Bash", json!({"command": command}), FEW);
    let session = Claude::new("s").prompt("Tidy up").bash("git status", "clean", FEW);
    let approved =
        json!({"permissionDecision": {"decision": "accept", "source": "user_temporary"}});
    let session =
        failing(bash(session, "cd app && rm -fr build"), 3, "Exit code 2\nbusy", approved);
    let session = bash(session.prompt("=Install it"), "sudo make install");
    let session =
        failing(session, 6, "The user doesn't want to", json!({"toolDenialByPerson": true}));
    let long = format!("echo {} ; git push", "x".repeat(40_000));
    session.bash("echo 'rm -rf is only text'", "", FEW).bash(&long, "", FEW)
}

#[test]
fn every_command_has_its_verdict_outcome_approver_and_prompt() {
    let home = Home::with(&eventful());
    let all = home.json("audit commands");
    assert_eq!(column(&all, "verdict"), ["ask", "allow", "deny", "ask", "allow"]);
    assert!(all[0]["command"].as_str().unwrap().ends_with("x ; git push"));
    assert_has(
        &all[2],
        json!({"outcome": "refused", "refused_by": "person", "approved_by": null, "prompt": "=Install it"}),
    );
    assert_has(
        &all[3],
        json!({"outcome": "failed", "exit_code": 2, "approved_by": "person", "prompt": "Tidy up", "prompt_step": 1}),
    );
    assert_has(
        &all[4],
        json!({"outcome": "ok", "reasons": [], "step": 2, "at": "2026-03-02T10:00:01Z"}),
    );
    let step = home.json(format!("show s --step {}", all[2]["step"]));
    assert_eq!(step[0]["subject"], "sudo make install");

    let steps = |options: &str| column(&home.json(format!("audit commands {options}")), "step");
    let of = |rows: &[usize]| Vec::from_iter(rows.iter().map(|&row| all[row]["step"].clone()));
    assert_eq!(steps("--risky"), of(&[0, 2, 3]));
    assert_eq!(steps("--outcome refused"), of(&[2]));
    assert_eq!(steps("GIT"), of(&[0, 4]));
    assert_eq!(steps("--agent codex"), of(&[]));
    home.ok("audit commands --limit 2").says("there are more");

    let csv = home.ok("audit commands --csv --outcome refused").stdout;
    let row = csv::Reader::from_reader(csv.as_bytes()).records().next().unwrap().unwrap();
    assert_eq!([&row[3], &row[4], &row[10]], ["sudo make install", "deny", "'=Install it"]);

    home.ok(["policy", "add", "deny", "git status"]);
    assert_eq!(steps("--risky"), of(&[0, 2, 3, 4]));
}

#[test]
fn a_command_that_forks_copied_is_listed_once_and_a_session_includes_its_sub_agents() {
    let home = Home::with(&Family);
    let commands =
        |options: &str| column(&home.json(format!("audit commands {options}")), "command");
    assert_eq!(
        commands(""),
        ["ls routes", "git push", "grep -rn total src", "pytest", "cat src/cart.py"]
    );
    assert_eq!(commands("--session origin"), commands("")[2..]);
    assert_eq!(commands("--since 2026-03-03"), ["ls routes"]);
    assert_eq!(home.json("audit commands grep")[0]["prompt"], "Find where the cart is summed");
}

#[test]
fn files_outside_the_workspace_or_on_sensitive_paths_are_flagged() {
    let read = |session: Claude, path| session.call("Read", json!({"file_path": path}), FEW);
    let paths =
        ["/home/dev/shop/src/a.py", "/home/dev/shop/../shop-old/a.py", "/home/dev/shop/.env"];
    let session = paths.into_iter().fold(Claude::new("s").prompt("Look"), read);
    let home = Home::with(&session.project("/etc").bash("cat ~/.ssh/id_rsa > hosts", "", FEW));
    let summary = |options: &str| -> Vec<String> {
        let rows = home.json(format!("audit files {options}"));
        let line = |it: &Value| {
            json!([it["access"], it["path"], it["outside_workspace"], it["sensitive"]]).to_string()
        };
        let mut lines: Vec<_> = rows.as_array().unwrap().iter().map(line).collect();
        lines.sort();
        lines
    };
    assert_eq!(
        summary("--risky"),
        [
            r#"["read","/home/dev/shop-old/a.py",true,null]"#,
            r#"["read","/home/dev/shop/.env",false,"environment file"]"#,
            r#"["read","~/.ssh/id_rsa",true,"SSH keys"]"#,
            r#"["write","/etc/hosts",true,null]"#,
        ]
    );
    assert_eq!(
        [summary("").len(), summary("--writes").len(), summary("--reads a.py").len()],
        [5, 1, 2]
    );
}

#[test]
fn deletions_are_listed_as_such_and_scratch_folders_are_not_outside() {
    let session = Claude::new("s")
        .prompt("Tidy up")
        .bash("rm -f old.py *.log && git rm -q gone.py && git rm --cached kept.py", "", FEW)
        .bash("date > /tmp/now; rm /tmp/now", "", FEW)
        .bash("date | tee ~/.claude/plans/a.md ~/.claude/CLAUDE.md", "", FEW);
    let home = Home::with(&session);
    let rows = |options: &str, field: &str| {
        let mut found = column(&home.json(format!("audit files {options}")), field);
        found.sort_by_key(Value::to_string);
        found
    };
    assert_eq!(
        rows("--deletes", "path"),
        ["/home/dev/shop/*.log", "/home/dev/shop/gone.py", "/home/dev/shop/old.py", "/tmp/now"]
    );
    assert_eq!(rows("old.py", "access"), ["delete"]);
    assert_eq!(rows("/tmp/now", "access"), ["delete", "write"]);
    assert_eq!(rows("--risky", "path"), ["/home/dev/.claude/CLAUDE.md"]);
    assert_eq!(rows("--deletes /tmp/now", "scratch"), ["temporary"]);
    assert_eq!(rows("plans", "scratch"), ["agent"]);
}

#[test]
fn a_run_of_tests_has_the_result_that_it_printed_whatever_its_exit_status() {
    let failed = "Ran 3 tests in 0.002s\n\nFAILED (failures=1)";
    let long = format!("{}1 failed in 0.20s", "collecting\n".repeat(4000));
    let session = Claude::new("s")
        .prompt("Test it")
        .bash("python3 -m unittest 2>&1 | tail -5", failed, FEW)
        .bash("tail -3 old.log", failed, FEW)
        .bash("pytest -q", "3 passed in 0.10s", FEW)
        .bash("pytest | cat", &long, FEW)
        .bash_spilling("make test; true", &long, FEW);
    let home = Home::with(&vec![session.forked_as("fork").prompt("More"), session]);

    let results = ["failed", "failed", "passed"].map(Value::from);
    let audited = home.json("audit commands");
    assert_eq!(column(&audited, "tests"), [&results[..], &[Value::Null, json!("failed")]].concat());
    assert_eq!(audited[4]["outcome"], "ok");
    assert_eq!(column(&home.json("audit commands --tests passed"), "command"), ["pytest -q"]);
    for session in ["s", "fork"] {
        assert_eq!(home.json(format!("show {session} --step 3"))[0]["tests"], "failed");
    }
    let shown = home.ok("show s --step 1-7").stdout;
    let marks = ["✗ tests failed", "✓ ok", "✓ tests passed"].map(|it| shown.matches(it).count());
    assert_eq!(marks, [1, 1, 1], "{shown}");

    let (id, server) = (home.session("s")["id"].as_str().unwrap().to_owned(), home.serve());
    let outline = server.json(&format!("/sessions/{id}/outline")).to_string();
    assert_eq!(outline.matches(r#""failed":true"#).count(), 3);
    let replay = server.get(&format!("/sessions/{id}")).is(200).text();
    assert_eq!(replay.matches("tests failed").count(), 3);
    assert_eq!(replay.matches(r#"aria-label="ok""#).count(), 2);
}

#[test]
fn the_api_pages_through_the_same_rows_and_gives_csv() {
    let home = Home::with(&(eventful(), Family));
    let server = home.serve();
    for table in ["commands", "files"] {
        let (mut rows, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(next) = cursor {
            let page = server.json(&format!("/audit/{table}?limit=2&cursor={next}"));
            rows.extend(page["items"].as_array().unwrap().clone());
            cursor = page["next"].as_str().map(Into::into);
        }
        assert!(!rows.is_empty());
        assert_eq!(json!(rows), home.json(format!("audit {table}")));
    }
    let csv = server.get("/api/v1/audit/commands?format=csv&risky=true").is(200).text();
    assert_eq!(csv.trim_start_matches('\u{feff}'), home.ok("audit commands --risky --csv").stdout);
    server.get("/api/v1/audit/files?outcome=fine").fails(400, "takes ok, failed");
    server.api("POST", "/redactions").body(json!({"secret": "abc"})).send().fails(400, "from 6 to");
}

#[test]
fn files_named_by_a_variable_or_found_by_find_are_audited_and_written_ones_count_as_changed() {
    let session = Claude::new("s")
        .prompt("Tidy")
        .bash("f=notes.md; cat > \"$f\" <<'E'\nHello\nE", "", FEW)
        .bash("find build -name '*.o' -delete; find . -name '*.rs'; make > log", "", FEW);
    let home = Home::with(&session);
    let paths = |options| column(&home.json(format!("audit files {options}")), "path");
    assert_eq!(paths("--deletes"), ["/home/dev/shop/build/**/*.o"]);
    assert_eq!(paths("--writes notes"), ["/home/dev/shop/notes.md"]);
    home.ok("diff s").prints("+Hello");
    let mut written = column(&home.serve().json("/sessions/s/outline"), "written");
    written.retain(|paths| !paths.is_null());
    assert_eq!(written, [json!(["/home/dev/shop/notes.md"])]);
}

#[test]
fn a_commands_files_are_in_the_folder_that_it_was_told_to_run_in() {
    let run = |session: Claude, (field, folder): (&str, &str)| {
        session.call("Bash", json!({"command": "rm -rf data", field: folder}), FEW)
    };
    let folders = [("workdir", "/srv/prod"), ("dir_path", "web"), ("working_directory", "")];
    let home = Home::with(&folders.into_iter().fold(Claude::new("s").prompt("Tidy"), run));
    let paths = |options| column(&home.json(format!("audit files {options}")), "path");
    assert_eq!(paths(""), ["/home/dev/shop/data", "/home/dev/shop/web/data", "/srv/prod/data"]);
    assert_eq!(paths("--risky"), ["/srv/prod/data"]);
}

#[test]
fn a_file_that_a_command_wrote_and_then_moved_is_in_the_diff_under_its_new_name() {
    let command = "cat > a.tmp <<'E'\nHello\nE\nmv a.tmp a.md";
    let home = Home::with(&Claude::new("s").prompt("Write").bash(command, "", FEW));
    assert_eq!(column(&home.json("diff s")["files"], "name"), ["a.md"]);
}

#[test]
fn a_build_that_fails_is_a_failed_run_only_if_it_was_for_tests() {
    let output = "error: could not compile `shop` (lib test) due to 1 previous error";
    let session = Claude::new("s")
        .prompt("Check it")
        .bash("cargo clippy --all-targets 2>&1 | tail", output, FEW)
        .bash("cargo test 2>&1 | tail", output, FEW);
    let audited = Home::with(&session).json("audit commands");
    assert_eq!(column(&audited, "tests"), [json!("failed"), Value::Null]);
}
