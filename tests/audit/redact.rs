use std::fs;

use serde_json::{Value, json};

use super::{assert_nowhere, assert_on_disk, tables_holding, token};
use crate::support::{
    Home, Running, assert_has, column,
    history::{Claude, Codex, FEW, History},
};

fn leaky(key: &str) -> (Claude, Codex) {
    let claude = Claude::new("claude")
        .prompt_showing(&format!("Use {key} please"), &[("image/png", "iVBORw0KGgo=")])
        .bash(
            &format!("gh auth login {key}"),
            &format!("{}{key} ends", "long\n".repeat(20_000)),
            FEW,
        )
        .bash_spilling("env", &format!("HOME=/\nGH={key}"), FEW)
        .call("Read", json!({"file_path": key}), FEW);
    (claude, Codex::new("codex").prompt("Go").exec(&format!("echo {key}"), key, FEW))
}

#[test]
fn a_secret_is_listed_once_and_masked_wherever_it_is_shown() {
    let key = token("1234");
    let home = Home::with(&leaky(&key));
    let secrets = home.json("audit secrets");
    assert_eq!(secrets.as_array().unwrap().len(), 1, "{secrets}");
    let first = json!({"session": home.session("claude")["id"], "step": 1});
    assert_has(
        &secrets[0],
        json!({"kind": "GitHub token", "masked": "ghp_••••••••1234", "sessions": 2}),
    );
    assert_has(&secrets[0], first);
    assert_has(
        &home.json("audit secrets --agent codex")[0],
        json!({"sessions": 1, "sightings": 2}),
    );

    let revealing = [
        "show claude --full",
        "search please",
        "audit commands",
        "export codex",
        "export codex -f bundle",
    ];
    for command in revealing {
        home.ok(command).never_mentions(&key).prints("••••••••");
        home.ok(format!("{command} --reveal")).prints(&key);
    }
    for command in
        ["list", "audit secrets", "audit files", "audit commands --csv", "search ghp_ --json"]
    {
        home.ok(command).never_mentions(&key[4..]).prints("••••••••");
    }
}

#[test]
fn a_redacted_secret_is_gone_and_everything_around_it_stays() {
    let key = token("1234");
    let (claude, codex) = leaky(&key);
    let home = Home::with(&(claude.clone(), codex));
    let steps = |session| home.json(format!("show {session} --full --reveal")).to_string();
    let cleaned = ["claude", "codex"].map(|session| steps(session).replace(&key, "[redacted]"));
    let before = tables_holding(&mut home.sql(), &key);
    for table in ["events", "blobs", "originals", "cursors", "ledger_notes", "audit_commands"] {
        assert!(before.contains(table), "the key is only in {before:?}");
    }
    assert_on_disk(&home, &key);
    let id = home.json("audit secrets")[0]["id"].as_str().unwrap().to_owned();
    home.run(["redact", &id]).exits(2).says("of 2 sessions").says("add --yes");
    assert_eq!(tables_holding(&mut home.sql(), &key), before);

    home.ok(["redact", &id, "--yes"]).prints(&home.path(&claude.file().path)).never_mentions(&key);
    for when in ["at once", "after a rebuild"] {
        assert_nowhere(&home, &key, when);
        assert_eq!(["claude", "codex"].map(steps), cleaned, "{when}");
        assert_eq!(home.found("[redacted] ends", ""), ["claude:3"], "{when}");
        assert_eq!(home.json("audit secrets"), json!([]), "{when}");
        home.ok("rebuild");
    }
    assert!(
        String::from_utf8(fs::read(home.path(&claude.file().path)).unwrap())
            .unwrap()
            .contains(&key)
    );

    home.add(&(claude.prompt(&format!("Again {key}")), Claude::new("new").prompt(&key)));
    home.import();
    home.ok(["rename", "codex", &key]);
    assert_nowhere(&home, &key, "after it came again");
    assert_eq!(home.texts("claude").last().unwrap(), "Again [redacted]");
    assert_has(&home.session("claude"), json!({"rewrites": 0}));
    let image = home.serve().api("GET", "/sessions/claude/steps/1/images/0").send().is(200);
    assert_eq!(image.header("content-type"), Some("image/png"));
}

#[test]
fn an_event_can_be_redacted_twice_and_then_forgotten() {
    let awkward = r#"pä"ss\word/9"#;
    let thread =
        Codex::new("s").prompt("Go").exec(&format!("login {awkward} walrus77 kept42"), "", FEW);
    let home = Home::with(&thread);
    home.write("secret.txt", format!("\u{feff}{awkward}\r\n"));
    let input = fs::File::open(home.path("secret.txt")).unwrap();
    Running::redirected(home.command("redact --yes"), |command| _ = command.stdin(input))
        .finish()
        .exits(0);
    home.ok("redact walrus77 --yes");
    assert_eq!(
        column(&home.json("audit commands"), "command"),
        ["login [redacted] [redacted] kept42"]
    );
    assert_nowhere(&home, "word/9", "after two redactions");

    home.delete(&thread);
    home.ok("restore s");
    let restored = fs::read_to_string(home.path(&thread.file().path)).unwrap();
    assert!(restored.lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{restored}");
    assert!(restored.contains("login [redacted] [redacted] kept42"));

    let mut db = home.sql();
    let point = "set session_replication_role = replica; update events set replaced_by";
    db.batch_execute(&format!("{point} = replaced_by - 1 where replaced_by > 0")).unwrap();
    home.run("verify").exits(1).prints("does not lead to the content that its redaction left");
    db.batch_execute(&format!("{point} = replaced_by + 1 where replaced_by > 0")).unwrap();
    home.ok("forget s --yes");
    assert_nowhere(&home, "kept42", "after forgetting");
}

#[test]
fn a_private_key_goes_also_where_its_lines_are_numbered() {
    let armour = |edge| format!("-----{edge} PRIVATE KEY-----");
    let lines = [armour("BEGIN"), "MIIEvQ1a".repeat(8), "Zx9/Kp+2".repeat(8), armour("END")];
    let numbered: String = (1..).zip(&lines).map(|(n, line)| format!("{n:6}\t{line}\n")).collect();
    let home =
        Home::with(&Claude::new("s").prompt(&lines.join("\n")).bash("cat -n k", &numbered, FEW));
    let secrets = home.json("audit secrets");
    assert_eq!(
        (column(&secrets, "kind"), &secrets[0]["sightings"]),
        (vec![json!("private key")], &json!(2))
    );
    home.ok(["redact", secrets[0]["id"].as_str().unwrap(), "--yes"]);
    lines[1..3].iter().for_each(|line| assert_nowhere(&home, line, "after redacting"));

    home.run("redact deadbeef --yes").exits(2).says("no such id");
    home.run("redact abc --yes").exits(2).says("from 6 to");
    home.run("redact ghp_••••••••1234 --yes").exits(2).says("that is a mask");
}

#[test]
fn a_numeric_password_goes_and_its_session_is_still_recorded() {
    let named = json!({"password": "Hunter2Zebra99"});
    let thread = Codex::new("s").prompt("DB_PASSWORD=123456").reply("Noted", [1_234_567, 1, 0, 0]);
    let home = Home::with(&(thread.clone(), Claude::new("c").call("mcp__login", named, FEW)));
    home.ok("search . --regex --in input").never_mentions("Hunter2").prints("••••••••");
    home.ok("redact 123456 --yes");
    home.add(&thread.prompt("More").reply("Done", [3, 1, 0, 0]));
    home.import();
    assert_eq!(home.texts("s"), ["DB_PASSWORD=[redacted]", "Noted", "More", "Done"]);
    assert_eq!(home.session("s")["tokens"]["input"], 1_234_570);
}
