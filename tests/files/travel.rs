use serde_json::json;

use super::repository::{Tools, Tree, codex, home, patched};
use crate::support::{assert_has, column, history::FEW};

#[test]
fn cat_gives_each_version_exactly_and_diff_is_one_that_git_applies() {
    let home = home();
    let shop = Tree::init(&home, "shop");
    let first = "all:\r\n\tbuild\r\n\ttest";
    shop.write("Makefile", first);
    shop.commit("2026-03-01T09:00:00Z", "Start");
    let long = "a line of a long file\n".repeat(3000);
    let session = shop
        .session("work", "2026-03-02T10:00:00Z", "Tidy up")
        .edits(&shop, "Makefile", "build", "compile")
        .bash("make", "ok", FEW)
        .delegate(
            ("h1", "Add lint"),
            FEW,
            |helper| helper.edits(&shop, "Makefile", "test", "lint").reply("Done", FEW),
            FEW,
        )
        .writes(&shop, "docs/long notes.txt", &long);
    home.add(&vec![session.forked_as("fork").prompt("More"), session]);
    home.import();

    let (second, third) = (first.replace("build", "compile"), shop.read("Makefile"));
    for (step, text) in [(0, first), (3, first), (4, &second), (7, &second), (9, &third)] {
        let run = home.ok(format!("cat work Makefile --step {step}"));
        assert_eq!((run.stdout.as_str(), run.stderr.as_str()), (text, ""), "step {step}");
    }
    assert_eq!(home.ok(["cat", "work", "long notes.txt"]).stdout, long);
    assert_eq!(home.ok("cat fork Makefile --step 4").stdout, second);
    home.run(["cat", "work", "long notes.txt", "--step", "9"])
        .exits(1)
        .says("does not exist at step 9");
    home.run("cat work Makefile --step 99").exits(1).says("there is no step 99");
    home.run("cat work other.txt").exits(1).says("neither read nor changed");
    assert_has(
        &home.json(["blame", &shop.path("Makefile")])[2],
        json!({"prompt": "Add lint", "step": 4}),
    );

    assert_eq!(home.json("diff fork")["files"], json!([]));
    assert_eq!(column(&home.json("diff work --step 4")["files"], "added"), [json!(1)]);
    home.write("session.diff", home.ok(["diff", "work"]).says("1 shell command may have").stdout);
    shop.git(&["apply", "--reverse", &home.path("session.diff")]);
    assert_eq!(shop.git(&["status", "--porcelain"]), "");
}

#[test]
fn what_the_record_cannot_give_is_said_and_not_guessed() {
    let home = home();
    let shop = Tree::init(&home, "shop");
    shop.write("a/config.py", "debug = True\n");
    let part =
        json!({"file": {"content": "x = 1", "startLine": 40, "numLines": 1, "totalLines": 90}});
    let session = shop
        .session("gaps", "2026-03-02T10:00:00Z", "Look")
        .reads(&shop, "a/config.py")
        .bash("ls -l a", "config.py", FEW)
        .bash("make format", "", FEW)
        .bash("sed -i s/True/False/ a/config.py", "", FEW)
        .call("Read", json!({"file_path": shop.path("b/config.py"), "offset": 40}), FEW)
        .result("40\tx = 1", part);

    let diff = "@@ -1,2 +1,2 @@\n one\n-two\n+2\n";
    let thread = codex(&shop, "moves", "Rename it").exec("cat old.txt", "one\ntwo\n", FEW);
    let thread = patched(
        thread,
        "p1",
        json!({
            shop.path("old.txt"): {"type": "update", "unified_diff": diff, "move_path": shop.path("new.txt")},
            shop.path("unseen.txt"): {"type": "update", "unified_diff": diff},
        }),
    );
    home.add(&(session, thread));
    home.import();

    assert_eq!(home.json("cat gaps a/config.py --step 5")["certainty"], "known");
    let doubted = home
        .ok("cat gaps a/config.py --step 7")
        .says("`make format` at step 6 may have changed it");
    assert_eq!(doubted.stdout, "debug = True\n");
    let lost =
        home.run("cat gaps a/config.py").exits(1).says("at step 8 wrote to it").says("--step 3");
    assert_eq!(lost.stdout, "");
    home.run("cat gaps b/config.py").exits(1).says("only part of it was read, at step 10");
    home.run("cat gaps config.py").exits(1).says("matches several files");

    assert_eq!(home.ok("cat moves old.txt --step 1").stdout, "one\ntwo\n");
    assert_eq!(home.ok("cat moves new.txt").stdout, "one\n2\n");
    home.run("cat moves old.txt").exits(1).says("does not exist");
    let unseen = home.run("cat moves unseen.txt --json").exits(1).json();
    assert_has(&unseen, json!({"certainty": "unknown", "text": null}));
    assert_eq!(unseen["changes"][0]["diff"], diff);
    let files = &home.json("diff moves")["files"];
    assert_eq!(column(files, "diff"), [json!(diff), json!(null)]);
    assert!(files[0]["moved_from"].as_str().unwrap().ends_with("old.txt"));
}
