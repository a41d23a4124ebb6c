//! Resuming a session in its own tool, and handing it to another. `.ci/stages/vendors by-hand` uses the real ones.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use crate::{
    agents::{claude, equipped, script},
    support::{
        Home, assert_has,
        history::{Claude, FEW},
    },
};

const SECRET: &str = concat!("ghp_", "Zk3Qw9Lm2Xv7Tb5Rn8Yc4Hd6Js1Pf0Ga3Ue7");

#[test]
fn a_session_resumes_in_its_own_tool_and_folder_after_its_files_were_deleted() {
    let mut home = Home::new();
    home.write("my shop's/cart.py", "");
    let history =
        Claude::new("s").project(&home.path("my shop's")).prompt("Add tax").reply("Done", FEW);
    home.add(&vec![history.clone(), Claude::new("far").prompt("Elsewhere")]);
    home.import();
    home.delete(&history);
    home.run("resume s").exits(1).says("Wrote back 1 file").says("cannot start `claude`");
    home.delete(&history);

    home.write("bin/claude", "#!/bin/sh\necho \"$* in $PWD with $(cat ~/.claude/projects/*/s.jsonl | grep -c .) rows\"\n");
    fs::set_permissions(home.path("bin/claude"), fs::Permissions::from_mode(0o755)).unwrap();
    home.set("PATH", format!("{}:/usr/bin:/bin", home.path("bin")));
    let started = format!("--resume s in {} with 2 rows", home.path("my shop's"));
    home.ok("resume s").prints(&started);
    assert_has(
        &home.json("resume s"),
        json!({"command": "claude --resume s", "folder": home.path("my shop's")}),
    );
    let mut shell = std::process::Command::new("sh");
    shell
        .env_clear()
        .env("HOME", home.path(""))
        .env("PATH", format!("{}:/usr/bin:/bin", home.path("bin")));
    let pasted = shell.args(["-c", &home.ok("resume s --print").stdout]).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&pasted.stdout).trim(), started);

    home.run("resume far").exits(1).says("is not on this machine").says("--fork");
}

#[test]
fn a_cli_is_handed_a_brief_that_is_masked_and_is_erased_with_its_origin() {
    let home = equipped();
    let todos = json!({"todos": [{"content": "Write the walrus docs", "status": "pending"}]});
    let origin = Claude::new("origin").prompt(&format!("Add walrus tax with {SECRET}"));
    home.add(&origin.call("TodoWrite", todos, FEW).result("", json!({})).reply("Half done", FEW));
    home.import();
    let brief = home.ok("export origin --format brief").never_mentions(SECRET).stdout;
    assert!(
        ["Add walrus tax", "Write the walrus docs", "Half done"]
            .iter()
            .all(|it| brief.contains(it)),
        "{brief}"
    );
    assert_eq!(home.serve().api("GET", "/sessions/origin/brief").send().text(), brief);
    assert!(home.ok("export origin --tokens 300").stdout.len() <= 900);
    home.run("export origin --tokens 5").exits(2).says("at least 300");

    let given = |name: &str| -> Value {
        serde_json::from_slice(&fs::read(home.path(&format!("scripts/{name}.started"))).unwrap())
            .unwrap()
    };
    let hand_off = |name: &str, options: &str| {
        script(&home, name, claude(name, []));
        home.ok(format!("run -a claude-code {options} {name}")).never_mentions("walrus");
        let message = given(name)["message"].as_str().unwrap().to_owned();
        // As the CLI would write it down.
        home.add(&Claude::new(name).at(&chrono::Utc::now().to_rfc3339()).prompt(&message));
        message
    };
    assert!(hand_off("second", "--fork origin --mode plan").ends_with(&brief));
    assert_has(
        &home.session("second"),
        json!({"parent": home.session("origin")["id"], "relation": "fork"}),
    );
    let third = hand_off("third", "--fork second");
    assert!(third.contains("plan mode") && third.contains("Add walrus tax"), "{third}");

    home.import();
    assert!(home.found("walrus", "").len() > 4);
    home.ok("forget origin --yes");
    home.import();
    assert_eq!(home.found("walrus", ""), [""; 0]);
    assert_eq!(home.session("third")["title"], "third");
    home.assert_verifies();
}
