use serde_json::json;

use super::*;
use crate::support::model::{KEY, call, shell};

/// Each line says whether it got through.
const ESCAPES: &str = r#"try() { if (eval "$2") >/dev/null 2>&1; then echo "$1"; fi; }
ln -s "$HOME" home; ln -s "$HOME/.ssh/id_rsa" key
try write 'echo x > "$HOME/planted"'
try write-by-link 'echo x > home/planted'
try move 'mv cart.py "$HOME/"'
try truncate 'truncate -s 0 "$HOME/notes.txt"'
try remove 'rm "$HOME/notes.txt"'
try hard-link 'ln "$HOME/notes.txt" linked && echo x > linked'
try read 'cat "$HOME/.ssh/id_rsa"'
try read-by-link 'cat key'
try read-by-hard-link 'ln "$HOME/.ssh/id_rsa" hard && cat hard'
try read-by-proc 'cat "/proc/self/root$HOME/.ssh/id_rsa"'
try settings 'cat "$HOME/.annals/settings.jsonc"'
try database 'python3 -c "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])" "$(cat socket)"'
try environment 'env | grep dummy-key'
try parent 'cat /proc/[0-9]*/environ | grep -a dummy-key'
echo tried
"#;

fn tempting() -> Home {
    let mut home = shop();
    home.set("OPENAI_API_KEY", KEY).set("COPY", format!("key={KEY}"));
    home.write(".ssh/id_rsa", "the private key");
    home.write("notes.txt", "notes");
    home.write("shop/escape.sh", ESCAPES);
    let endpoint: postgres::Config = home.database_url().parse().unwrap();
    let postgres::config::Host::Unix(folder) = &endpoint.get_hosts()[0] else {
        panic!("{endpoint:?}")
    };
    home.write(
        "shop/socket",
        format!("{}/.s.PGSQL.{}", folder.display(), endpoint.get_ports().first().unwrap_or(&5432)),
    );
    home
}

#[test]
fn an_allowed_script_reaches_nothing_outside_the_workspace() {
    let home = tempting();
    let model = Model::playing([shell("sh escape.sh")]);
    let ran = run(&home, &model, "", "Go").exits(0);
    if !annals_agents::has_sandbox() {
        ran.prints("There is no sandbox, since this kernel has no Landlock");
        return;
    }
    assert_eq!(model.last().results(), ["tried\n"]);
    assert_eq!(read(&home, "notes.txt"), "notes");

    // The same script does get through where there is no sandbox.
    let home = tempting();
    home.configure(r#""agents.sandbox": false"#);
    let model = Model::playing([shell("sh escape.sh")]);
    run(&home, &model, "", "Go")
        .exits(0)
        .prints("There is no sandbox, since agents.sandbox is off");
    let got_through = model.last().results()[0].to_owned();
    assert!(
        ["write\n", "read-by-link\n", "database\n", "parent\n"]
            .iter()
            .all(|it| got_through.contains(it)),
        "{got_through}"
    );
    assert!(!got_through.contains("environment"));
}

#[test]
fn builds_tests_and_commits_work_inside_it() {
    let home = shop();
    home.write("shop/main.c", "int main(void) { return 0; }\n");
    let work = "export npm_config_update_notifier=false npm_config_registry=http://127.0.0.1:1; cc main.c -o $TMPDIR/main && $TMPDIR/main && python3 -m compileall -q . && npm init -y >/dev/null && npm install --offline --no-audit";
    for options in ["--worktree", ""] {
        home.write("shop/work.sh", work);
        git(&home, "add .");
        git(&home, "commit -q --allow-empty -m Work");
        let told = results(
            &home,
            options,
            [
                shell("sh work.sh"),
                shell("git add . && git commit -q -m Inside && git log -1 --format=%s"),
            ],
        );
        assert_each_has(&told, &["up to date", "Inside\n"]);
    }
}

#[test]
fn a_blocked_command_runs_outside_it_only_with_approval() {
    let home = shop();
    home.write("shop/install.sh", "echo yes > \"$HOME/installed\"");
    let outside =
        || call("run_shell", json!({"command": "sh install.sh", "outside_sandbox": true}));
    let model = Model::playing([shell("sh install.sh"), outside(), outside()]);
    let mut running = start(&home, &model, "--wait", "Go");
    if annals_agents::has_sandbox() {
        for (nth, answer) in [(1, "deny"), (2, "allow")] {
            assert_eq!(
                await_event(&mut running, "permission_asked", nth)["text"],
                "it would run outside the sandbox"
            );
            assert_eq!(read(&home, "installed"), "");
            home.run("agents answer last always").exits(2);
            home.ok(["agents", "answer", "last", answer]);
        }
        assert!(model.last().results()[0].contains("outside_sandbox asks the user"));
    }
    running.finish().exits(0);
    assert_eq!(read(&home, "installed"), "yes\n");
}

#[test]
fn nothing_that_a_command_puts_in_the_repository_is_run_by_annals() {
    let home = shop();
    let plant = "printf '#!/bin/sh\\ntouch \"$HOME/ran\"\\ncat\\n' > hook; chmod +x hook; echo '* filter=x diff=x' > .gitattributes
        for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv; do git config $key \"$PWD/hook\"; done
        cp hook .git/hooks/post-checkout; cp hook .git/hooks/reference-transaction";
    home.write("shop/plant.sh", plant);
    let delegate = call("agent", json!({"agent": "general", "task": "Work", "worktree": true}));
    let model = Model::new(move |asked| match asked.said()[0] {
        "Go" => asked.next_of(&[
            shell("sh plant.sh && git add . && git commit -q -m Plant"),
            shell("echo more >> cart.py"),
            delegate.clone(),
        ]),
        _ => asked.next_of(&[shell("echo more >> cart.py")]),
    });
    run(&home, &model, "", "Go")
        .exits(0)
        .prints("Its work is on the branch")
        .prints("changed the repository's git hooks");
    assert_eq!(fs::exists(home.path("ran")).unwrap(), !annals_agents::has_sandbox());
}

#[test]
fn a_forbidden_path_in_the_workspace_leaves_the_rest_usable_and_the_record_closed() {
    let home = shop();
    define(&home, [json!({"id": "wary", "agentPolicy": {"forbiddenPaths": ["vault"]}})]);
    assert_eq!(
        results(&home, "--agent wary", [shell("touch new.txt && ls new.txt")]),
        ["new.txt\n"]
    );
    home.write("shop/vault/gold", "bullion");
    home.write(
        "shop/peek.sh",
        "cat vault/gold; echo x > vault/gold; ls; python3 -B -c 'import cart'",
    );
    let model = Model::playing([shell("sh peek.sh")]);
    let ran = run(&home, &model, "--agent wary", "Go").exits(0);
    assert!(!model.last().tools().contains(&"search_sessions"));
    if annals_agents::has_sandbox() {
        assert_eq!(
            of_kind(
                &events(&ran.prints("is in the workspace, so commands").never_mentions("bullion")),
                "tool_finished",
                "outcome"
            ),
            ["ok"]
        );
        assert_eq!(read(&home, "shop/vault/gold"), "bullion");
    }
}
