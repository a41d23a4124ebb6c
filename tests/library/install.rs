//! Installing and updating skills, from repositories in the scratch home.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use serde_json::json;

use super::{names, read, skill_text};
use crate::{
    files::repository::Tree,
    support::{Home, assert_has},
};

const INSTALLED: &str = ".annals/skills/pdf";

/// The repository `ada/kit`, for which GitHub's address leads to the home.
fn kit(home: &Home) -> Tree {
    let hub = format!("[url \"{}/\"]\ninsteadOf = https://github.com/\n", home.path("hub"));
    home.write(".gitconfig", hub);
    let kit = Tree::init(home, "hub/ada/kit.git");
    kit.write("skills/pdf/SKILL.md", &skill_text("Fills in forms of any kind"));
    kit.write("skills/pdf/scripts/fill.sh", "one");
    let script = kit.path("skills/pdf/scripts/fill.sh");
    fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
    symlink("scripts/fill.sh", kit.path("skills/pdf/fill")).unwrap();
    kit.write("skills/react/SKILL.md", "---\nname: ada-react\n---\nHooks");
    commit(&kit);
    kit
}

fn commit(kit: &Tree) -> String {
    kit.git(&["add", "-A"]);
    kit.git(&["commit", "-q", "-m", "Change"]);
    kit.git(&["rev-parse", "HEAD"]).trim().into()
}

#[test]
fn a_skill_is_installed_with_its_hash_and_updated() {
    let home = Home::new();
    let kit = kit(&home);
    kit.git(&["tag", "v1"]);
    for (source, message) in [
        ("ada/kit", "Name one with --skill: pdf, react"),
        ("ada/kit/word", "has no skill `word`"),
        ("ada/kit/pdf --ref v9", "cannot be fetched"),
        ("ada/none/pdf", "cannot be fetched"),
    ] {
        home.run(format!("skills install {source}")).exits(1).says(message);
    }
    let first = home.json("skills install ada/kit/pdf");
    let head = kit.git(&["rev-parse", "HEAD"]);
    assert_has(&first, json!({"commit": head.trim(), "path": "skills/pdf"}));
    assert_eq!(home.json("skills show pdf")["installed"]["hash"], first["hash"]);
    assert_eq!(names(&home, INSTALLED), [".annals-source.json", "SKILL.md", "fill", "scripts"]);
    let script = fs::metadata(home.path(&format!("{INSTALLED}/fill"))).unwrap();
    assert_ne!(script.permissions().mode() & 0o100, 0);
    home.run("skills install ada/kit/pdf").exits(1).says("already exists");
    home.ok("skills install ada/kit/ada-react");
    let pinned = format!("skills install file://{} --skill pdf --ref v1 --name pinned", kit.0);
    assert_eq!(home.json(pinned)["hash"], first["hash"]);
    home.ok("skills update pdf").prints("up to date");

    kit.write("skills/pdf/scripts/fill.sh", "two");
    kit.git(&["rm", "-q", "skills/pdf/fill"]);
    let head = commit(&kit);
    home.write(&format!("{INSTALLED}/mine.txt"), "Mine");
    assert_eq!(home.json("skills show pdf")["modified"], true);
    home.run("skills update")
        .exits(1)
        .says("has been changed here")
        .prints("`pinned` is up to date");
    let updated = &home.json("skills update pdf --force")[0];
    assert_has(updated, json!({"changed": true, "commit": head}));
    assert_ne!(updated["hash"], first["hash"]);
    assert_eq!(names(&home, INSTALLED), [".annals-source.json", "SKILL.md", "scripts"]);
    assert_eq!(read(&home, &format!("{INSTALLED}/scripts/fill.sh")), "two");
}

/// Commits a skill with a folder called `..`, which git's ordinary commands would not.
fn climb(kit: &Tree) {
    let tree = |entries: &[(&str, &str, &str)]| {
        let mut bytes = Vec::new();
        for (mode, name, object) in entries {
            let id = kit.git(&["rev-parse", object]);
            bytes.extend(format!("{mode} {name}\0").bytes());
            bytes.extend((0..20).map(|at| u8::from_str_radix(&id[2 * at..][..2], 16).unwrap()));
        }
        fs::write(kit.path(".git/made"), bytes).unwrap();
        kit.git(&["hash-object", "-w", "-t", "tree", "--literally", ".git/made"]).trim().to_owned()
    };
    let skill = tree(&[
        ("40000", "..", "HEAD:skills/pdf/scripts"),
        ("100644", "SKILL.md", "HEAD:skills/pdf/SKILL.md"),
    ]);
    let root = tree(&[("40000", "skills", &tree(&[("40000", "pdf", &skill)]))]);
    kit.git(&["update-ref", "HEAD", kit.git(&["commit-tree", "-m", "Climb", &root]).trim()]);
}

#[test]
fn a_skill_that_leaves_its_folder_is_refused_and_a_failed_update_leaves_the_old_one_whole() {
    let home = Home::new();
    let kit = kit(&home);
    kit.git(&["tag", "sound"]);
    home.ok("skills install ada/kit/pdf");
    home.write("private.txt", "Private");
    let before = home.json("skills show pdf");
    let link = |links: &[(&str, &str)]| {
        for (name, target) in links {
            symlink(target, kit.path(&format!("skills/pdf/{name}"))).unwrap();
        }
        commit(&kit);
    };
    let write = |text: &str| {
        kit.write("skills/pdf/SKILL.md", text);
        commit(&kit);
    };
    let private = home.path("private.txt");
    let cases: [(&dyn Fn(), &str); 8] = [
        (&|| link(&[("out", &private)]), "its link out leaves its folder"),
        (&|| link(&[("scripts/out", "../../../../private.txt")]), "scripts/out leaves"),
        (&|| link(&[("sibling", "../pdf/SKILL.md")]), "sibling leaves"),
        (&|| link(&[("here", "."), ("up", "here/..")]), "up leaves"),
        (&|| climb(&kit), "its path ../fill.sh leaves its folder"),
        (&|| write("---\nname: pdf\nbins: [a\n---\n"), "SKILL.md:3"),
        (&|| _ = (kit.git(&["rm", "-rq", "skills/pdf"]), commit(&kit)), "has no skill"),
        (&|| fs::remove_dir_all(kit.path(".git")).unwrap(), "cannot be fetched"),
    ];
    for (spoil, message) in cases {
        kit.git(&["reset", "-q", "--hard", "sound"]);
        spoil();
        home.run("skills install ada/kit/pdf --name fresh").exits(1).says(message);
        home.run("skills update pdf --force").exits(1).says(message);
        assert_eq!(names(&home, ".annals/skills"), ["pdf"], "{message}");
        assert_eq!(home.json("skills show pdf"), before, "{message}");
    }
    assert_eq!(before["modified"], false);
}

#[test]
fn a_skill_is_installed_from_a_repository_with_sha_256_hashes() {
    let home = Home::new();
    let kit = kit(&home);
    fs::remove_dir_all(kit.path(".git")).unwrap();
    kit.git(&["init", "-q", "--object-format=sha256"]);
    let hash = commit(&kit);
    assert_eq!(
        (hash.len(), &home.json("skills install ada/kit/pdf")["commit"]),
        (64, &json!(hash))
    );
}
