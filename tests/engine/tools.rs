use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::*;
use crate::support::model::{KEY, call, calls, shell};

#[test]
fn files_are_found_without_what_is_ignored_or_private() {
    let home = shop();
    for file in ["build/made.py", "lib/tax.py", ".env", "keys/id_rsa"] {
        home.write(&format!("shop/{file}"), "total = 1\n");
    }
    home.write("shop/long.txt", String::from_iter((1..=20_000).map(|it| format!("line {it}\n"))));
    home.write("shop/image.bin", [0xff, 0, 1]);
    let found = results(
        &home,
        "",
        [calls([
            ("glob", json!({"pattern": "*.py"})),
            ("grep", json!({"pattern": "^TOTAL", "ignore_case": true})),
            ("list_dir", json!({"path": "lib"})),
            ("read_file", json!({"path": "long.txt", "offset": 7, "limit": 2})),
            ("read_file", json!({"path": "long.txt"})),
            ("read_file", json!({"path": "image.bin"})),
            ("read_file", json!({"path": "lib"})),
            ("list_dir", json!({"path": "nowhere"})),
            ("grep", json!({"pattern": "("})),
        ])],
    );
    assert_eq!(
        found[..4],
        [
            "cart.py\nlib/tax.py\ntest_cart.py",
            "lib/tax.py:1:total = 1",
            "tax.py",
            "line 7\nline 8\n\n[Lines 7 to 8 of 20000.]"
        ]
    );
    assert_each_has(
        &found[4..],
        &[
            "[Lines 1 to 5090 of 20000.]",
            "not UTF-8 text",
            "it is a folder",
            "No such file",
            "unclosed group",
        ],
    );
}

#[test]
fn an_edit_keeps_line_ends_and_permissions_and_must_match_once() {
    let home = shop();
    home.write("shop/run.bat", "\u{feff}a\r\nb\r\na\r\n");
    fs::set_permissions(home.path("shop/run.bat"), fs::Permissions::from_mode(0o751)).unwrap();
    std::os::unix::fs::symlink("cart.py", home.path("shop/link.py")).unwrap();
    let edit = |old, new, all| {
        (
            "edit_file",
            json!({"path": "run.bat", "old_text": old, "new_text": new, "replace_all": all}),
        )
    };
    let told = results(
        &home,
        "",
        [calls([
            edit("a", "c", false),
            edit("z", "c", false),
            edit("a\nb", "a\nx\nb", false),
            edit("a", "c", true),
            ("delete_file", json!({"path": "link.py"})),
        ])],
    );
    assert_each_has(
        &told,
        &["is there 2 times", "is not in the file", "Replaced 1", "Replaced 2", "Deleted"],
    );
    assert_eq!(read(&home, "shop/run.bat"), "\u{feff}c\r\nx\r\nb\r\nc\r\n");
    assert_eq!(
        fs::metadata(home.path("shop/run.bat")).unwrap().permissions().mode() & 0o777,
        0o751
    );
    assert_eq!([read(&home, "shop/cart.py"), read(&home, "shop/link.py")], [CART, ""]);
}

#[test]
fn time_travel_and_blame_are_exact_for_what_commands_change_too() {
    let home = shop();
    home.write(
        "shop/change.sh",
        "echo '# by a script' >> cart.py\nprintf 'no end' > new.txt\nrm AGENTS.md\n",
    );
    let model = Model::playing([
        shell("sh change.sh"),
        call("edit_file", json!({"path": "cart.py", "old_text": " + 1", "new_text": ""})),
        shell("sed s/script/command/ cart.py > next && cat next > cart.py && rm next"),
    ]);
    let id = session(&run(&home, &model, "", "Go").exits(0));

    let changes = Vec::from_iter(
        crate::agents::steps(&home, &id).into_iter().filter(|it| it["kind"] == "file_changed"),
    );
    let made = Vec::from_iter(changes.iter().map(|it| {
        format!(
            "{} {}",
            it["change"].as_str().unwrap(),
            it["subject"].as_str().unwrap().rsplit('/').next().unwrap()
        )
    }));
    assert_eq!(
        made,
        [
            "deleted AGENTS.md",
            "modified cart.py",
            "created new.txt",
            "modified cart.py",
            "modified cart.py"
        ]
    );
    let blamed = in_shop(&home, &["blame", "cart.py", "--json"]).finish().exits(0);
    assert_eq!(
        Vec::from_iter(
            blamed.json().as_array().unwrap().iter().map(|line| line["session"] == id.as_str())
        ),
        [false, true, true],
        "{blamed}"
    );
    fs::remove_dir_all(home.path("shop")).unwrap();
    let at = |file, index: usize| {
        home.ok(["cat", &id, file, "--step", &changes[index]["step"].to_string()]).stdout
    };
    assert_eq!(at("cart.py", 1), format!("{CART}# by a script\n"));
    assert_eq!(at("new.txt", 2), "no end");
    assert_eq!(at("cart.py", 4), CART.replace(" + 1", "") + "# by a command\n");
}

#[test]
fn commands_time_out_run_in_the_background_and_never_outlive_the_turn() {
    let home = shop();
    let background = |command| call("run_shell", json!({"command": command, "background": true}));
    let told = results(
        &home,
        "",
        [
            call("run_shell", json!({"command": "echo begun; sleep 600", "timeout_seconds": 1})),
            shell("echo out; echo err >&2; exit 3"),
            shell("seq 1000000"),
            background("while [ ! -e go ]; do sleep 0.05; done; echo went"),
            call("await_output", json!({"job": 1, "timeout_seconds": 0})),
            shell("touch go"),
            call("await_output", json!({"job": 1, "timeout_seconds": 200})),
            background("echo $$ > pid; sleep 600"),
            shell("while [ ! -s pid ]; do sleep 0.05; done"),
            call("await_output", json!({"job": 9})),
        ],
    );
    let expected = [
        "begun\n\n[It was ended after 1 s",
        "out\nerr\n\n[Exit status 3.]",
        "999999\n1000000\n",
        "Started job 1",
        "still running",
        "no output",
        "went\n",
        "Started job 2",
        "no output",
        "no job 9",
    ];
    assert_each_has(&told, &expected);
    assert!(told[2].starts_with("1\n2\n") && told[2].len() < 51_000);
    assert!(!crate::support::is_process(&read(&home, "shop/pid")));
}

#[test]
fn earlier_sessions_are_searched() {
    let home = shop();
    let earlier =
        session(&run(&home, &Model::playing([]), "", "The quokka is in aisle nine").exits(0));
    let found = results(&home, "", [call("search_sessions", json!({"query": "quokka"}))]);
    assert!(
        found[0].lines().all(|line| line.contains(&earlier[..8]))
            && found[0].contains("aisle nine"),
        "{found:?}"
    );
}

#[test]
fn what_a_merge_brings_can_be_travelled_to_but_is_not_the_agents_work() {
    let home = shop();
    git(&home, "checkout -q -b other");
    home.write("shop/cart.py", format!("# by Ada\n{CART}"));
    git(&home, "commit -q -am Comment");
    git(&home, "checkout -q main");
    let id = session(
        &run(&home, &Model::playing([shell("git merge -q other && echo own > own.txt")]), "", "Go")
            .exits(0),
    );
    let author = |file| {
        in_shop(&home, &["blame", file, "--json"]).finish().exits(0).json()[0]["session"].clone()
    };
    assert_eq!([author("cart.py"), author("own.txt")], [Value::Null, id.as_str().into()]);
    assert_eq!(home.ok(["cat", &id, "cart.py"]).stdout, format!("# by Ada\n{CART}"));
}

#[test]
fn a_key_that_the_model_never_saw_is_not_written_over() {
    let mut home = shop();
    home.set("OPENAI_API_KEY", KEY);
    home.write("shop/conf.py", format!("KEY = '{KEY}'\n"));
    let rewrite =
        call("write_file", json!({"path": "conf.py", "content": "KEY = '[redacted]'\nA = 1\n"}));
    let told = results(&home, "", [call("read_file", json!({"path": "conf.py"})), rewrite]);
    assert_each_has(&told, &["KEY = '[redacted]'", "would destroy"]);
    assert!(read(&home, "shop/conf.py").contains(KEY));
}

#[test]
fn what_git_ignores_is_not_watched_even_if_it_was_before() {
    let home = shop();
    let model = Model::playing([
        shell("echo one > app.log"),
        shell("echo '*.log' >> .gitignore"),
        call("write_file", json!({"path": "build/out.txt", "content": "Mine\n"})),
        shell("echo two >> app.log; echo two >> build/out.txt; echo '# End' >> cart.py"),
        call("write_file", json!({"path": "build/out.txt", "content": "Mine again\n"})),
        shell("echo three >> build/out.txt"),
    ]);
    let events = events(&run(&home, &model, "", "Go").exits(0));
    let changed = of_kind(&events, "file_changed", "subject");
    assert_each_has(
        &Vec::from_iter(changed.iter().map(ToString::to_string)),
        &["app.log", ".gitignore", "out.txt", "cart.py", "out.txt"],
    );
}
