//! `annals skills`, but for installing.

use std::{fs, os::unix::fs::symlink};

use serde_json::json;

use super::{named, names, read, skill_text};
use crate::support::{Home, assert_has, history::Claude};

#[test]
fn the_list_has_source_status_cost_and_uses_from_the_record() {
    let load = |name: &str| {
        let text = format!("Base directory for this skill: /skills/{name}");
        json!({"isMeta": true, "message": {"role": "user", "content": text}})
    };
    let first =
        Claude::new("first").prompt("One").row("user", load("pdf")).row("user", load("PDF"));
    // What a resumed session repeats is counted once.
    let resumed = first.resumed_as("resumed").prompt("Again");
    let home = Home::with(&vec![
        first,
        resumed,
        Claude::new("second").prompt("Two").row("user", load("pdf")),
    ]);
    home.write("shop/.claude/skills/pdf/SKILL.md", skill_text("Fills forms"));
    home.write(".codex/skills/pdf/SKILL.md", skill_text("The other one"));
    home.write(".annals/skills/deploy/SKILL.md", "---\nbins: [no-such-program]\n---\nShip");
    home.write(".annals/skills/broken/SKILL.md", "---\nname: broken\nalways: [\n---\n");

    let list = home.json("skills list -C shop");
    let pdf = named(&list, "pdf");
    assert_has(&pdf, json!({"source": ".claude/skills", "scope": "project", "status": "ready"}));
    assert_has(&pdf["uses"], json!({"loads": 3, "sessions": 2}));
    assert!(pdf["tokens"].as_u64().unwrap() > 0);
    assert_has(
        &named(&list, "deploy"),
        json!({"status": "unavailable", "missing": ["no-such-program"]}),
    );
    let table = home.ok("skills -C shop").says("broken/SKILL.md:3").prints("needs no-such-program");
    assert!(
        table.rows().iter().any(|row| row.starts_with("pdf ~/.codex/skills shadowed 3 0")),
        "{table}"
    );

    home.run("skills check").exits(1).prints("broken/SKILL.md:3").prints("1 fault");
    home.run("skills check broken").exits(1);
    home.ok("skills check deploy").prints("hidden until this machine has no-such-program");
    home.ok("skills check shop/.claude/skills/pdf/SKILL.md").prints("1 skill loaded");
    home.run("skills check nothing").exits(1).says("no skill is called `nothing`");
    home.run("skills remove broken").exits(2).says("--yes");
    home.ok("skills remove broken --yes");
    home.ok("skills check");
}

#[test]
fn a_skill_is_created_moved_whole_and_switched_off() {
    let home = Home::new();
    home.write("shop/README", "");
    let status = |place: &str| home.json(format!("skills show notes {place}"))["status"].clone();
    let description = "Use when: \"notes\" are due #now";
    home.ok(["skills", "new", "notes", "-C", "shop", "-d", description])
        .prints(".annals/skills/notes");
    home.write("shop/.annals/skills/notes/scripts/run.sh", "echo");
    let shown = home.json("skills show notes -C shop");
    assert_has(
        &shown,
        json!({"description": description, "files": ["scripts/run.sh"], "warnings": []}),
    );
    for (command, code, message) in [
        ("new Notes -C shop", 1, "already exists"),
        ("new notes -C shop --scope user", 1, "would hide it"),
        ("new ../up", 2, "is not a valid name"),
        ("new here --scope project", 1, "is not a project"),
        ("list -C nowhere", 2, "not a folder"),
        ("list --agent nobody", 1, "no agent is called"),
        ("move create-skill --to user", 1, "annals skills import create-skill"),
    ] {
        home.run(format!("skills {command}")).exits(code).says(message);
    }

    home.ok("skills move notes --to agent --agent explore -C shop");
    assert_eq!(names(&home, "shop/.annals/skills"), [""; 0]);
    home.run("skills show notes").exits(1);
    assert_eq!(status("--agent explore"), "ready");
    home.ok("skills move notes --to user --agent explore");
    assert_eq!(read(&home, ".annals/skills/notes/scripts/run.sh"), "echo");

    home.ok("skills disable notes --scope project -C shop");
    assert_eq!([status("-C shop"), status("")], ["disabled", "ready"]);
    home.ok("skills disable notes");
    home.ok("skills enable notes --scope project -C shop").prints("still switched off");
    home.ok("skills enable notes -C shop");
    assert_eq!(status("-C shop"), "ready");

    // A child's skills config replaces its parent's.
    home.ok("agents new parent skillsConfig.exclude=notes");
    home.ok("agents new heir --from parent");
    home.ok(["agents", "new", "rebel", "--from", "parent", r#"skillsConfig={"enabled": true}"#]);
    assert_eq!([status("--agent heir"), status("--agent rebel")], ["excluded", "ready"]);
}

#[test]
fn importing_copies_a_skill_and_nothing_from_outside_it() {
    let home = Home::new();
    for name in ["pdf", "leaky"] {
        home.write(&format!("kit/{name}/SKILL.md"), skill_text("Fills in forms of any kind"));
    }
    home.write("kit/pdf/forms/a.txt", "A");
    home.write("kit/private.txt", "Private");
    symlink("../private.txt", home.path("kit/leaky/link")).unwrap();
    home.run("skills import kit").exits(1).says("its link link leaves its folder");
    assert_eq!(names(&home, ".annals/skills"), ["pdf"]);
    assert_eq!(read(&home, ".annals/skills/pdf/forms/a.txt"), "A");
    home.run("skills import kit/pdf").exits(1).says("already exists");
    home.ok("skills import kit/pdf --force");
    home.ok("skills import create-skill");
    assert_has(&home.json("skills show create-skill"), json!({"scope": "user", "editable": true}));

    // Nor does a project's link choose where Annals writes.
    fs::create_dir(home.path("shop")).unwrap();
    symlink(home.path("kit"), home.path("shop/.annals")).unwrap();
    home.run("skills new stray -C shop").exits(1).says("leaves the workspace");
    assert_eq!(names(&home, "kit"), ["leaky", "pdf", "private.txt"]);
}

#[test]
fn every_command_that_a_built_in_skill_names_exists() {
    let home = Home::new();
    let mut count = 0;
    for name in ["create-agent", "create-skill", "manage-agents", "manage-skills"] {
        let text = home.json(format!("skills show {name}"))["text"].as_str().unwrap().to_owned();
        for command in text.split('`').filter_map(|part| part.strip_prefix("annals ")) {
            home.ok(format!("{} --help", command.replace("FIELD=VALUE…", "a=b")));
            count += 1;
        }
    }
    assert!(count > 15, "{count}");
}
