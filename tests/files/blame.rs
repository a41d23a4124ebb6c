use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use serde_json::{Value, json};

use super::repository::{Tools, Tree, codex, home, patched};
use crate::support::{Home, assert_has, column, history::FEW};

const TOTAL: &str = "function total(prices) {\n  return sum(prices);\n}\n";
const TAX: &str =
    "function tax(price) {\n  const rate = lookUpRate();\n  return price * rate;\n}\n";
const FEE: &str =
    "function fee(weight) {\n  const base = flatCharge();\n  return base + weight;\n}\n";

/// `SESSION:STEP` for each line, or `-`.
fn authors(home: &Home, path: &str) -> String {
    let author = |line: &Value| match line["source_id"].as_str() {
        Some(session) => format!("{session}:{}", line["step"]),
        None => "-".into(),
    };
    Vec::from_iter(home.json(["blame", path]).as_array().unwrap().iter().map(author)).join(" ")
}

#[test]
fn a_scripted_mix_of_edits_and_commits_gives_the_known_answer() {
    let home = home();
    let shop = Tree::init(&home, "shop");
    shop.write("cart.js", TOTAL);
    let (start, _) = shop.commit("2026-03-01T09:00:00Z", "Start");

    let taxes = shop.session("a", "2026-03-02T10:00:00Z", "Add tax").edits(
        &shop,
        "cart.js",
        "}\n",
        &format!("}}\n{TAX}"),
    );
    let (taxed, printed) = shop.commit("2026-03-02T10:00:04Z", "Add tax");
    let taxes = taxes.bash("git commit -am 'Add tax'", &printed, FEW).reply("Done", FEW);
    // A fork repeats all of that, and must not take the credit.
    let fork = taxes.forked_as("fork").prompt("Thanks");

    shop.replace("cart.js", "lookUpRate()", "0.2");
    shop.write("cart.js", &(shop.read("cart.js") + FEE));
    let (fees, _) = shop.commit("2026-03-02T12:00:00Z", "Add fees");

    shop.replace("cart.js", "base + weight", "base + weight * 2");
    let diff = "@@ -9,3 +9,3 @@\n   const base = flatCharge();\n-  return base + weight;\n+  return base + weight * 2;\n }\n";
    let changes = json!({shop.path("cart.js"): {"type": "update", "unified_diff": diff}});
    let doubling = patched(codex(&shop, "b", "Double the fee"), "p1", changes).reply("Done", FEW);

    // Written whole and unseen, so only git can tell what was merely kept.
    let (doubled, _) = shop.commit("2026-03-03T12:00:00Z", "Double it");
    let text = format!("'use strict';\n{}", shop.read("cart.js"));
    let strict = shop
        .session("c", "2026-03-04T10:00:00Z", "Be strict")
        .model("claude-opus-4-1")
        .writes(&shop, "cart.js", &text);
    let (quiet, _) = shop.commit("2026-03-04T10:00:03Z", "Be \"strict\"");
    let strict = strict.bash(r#"git commit -qam "Be \"strict\"""#, "", FEW);
    home.add(&(vec![taxes, fork, strict], doubling));
    home.import();

    let cart = shop.path("cart.js");
    assert_eq!(authors(&home, &cart), "c:4 - - - a:4 - a:4 a:4 - - b:4 -");
    let (lines, id) = (home.json(["blame", &cart]), |name| home.session(name)["id"].clone());
    assert_has(
        &lines[0],
        json!({"model": "claude-opus-4-1", "commit": quiet, "commit_session": id("c")}),
    );
    assert_has(
        &lines[1],
        json!({"line": 2, "session": null, "step": null, "prompt": null, "commit": start}),
    );
    assert_has(
        &lines[4],
        json!({"text": "function tax(price) {", "session": id("a"), "prompt": "Add tax", "commit": taxed, "commit_session": id("a")}),
    );
    assert_has(&lines[5], json!({"commit": fees, "commit_author": "Ada", "commit_session": null}));
    assert_has(
        &lines[10],
        json!({"agent": "codex", "model": "gpt-5", "prompt": "Double the fee", "commit": doubled}),
    );
    assert_eq!(home.json(["show", id("a").as_str().unwrap()])[3]["kind"], "file_changed");
    for (session, hash) in [("a", &taxed), ("c", &quiet)] {
        assert_eq!(
            column(&home.json(["commits", id(session).as_str().unwrap()]), "hash"),
            [json!(hash)]
        );
    }
    assert_eq!(home.json("commits fork"), json!([]));
    home.ok(["blame", &cart, "-L", "5,6"])
        .prints(&taxed[..7])
        .prints("Add tax")
        .never_mentions("strict");

    // Moved, indented and renamed: first unknown to git, then staged, then committed.
    let lines: Vec<_> = text.lines().collect();
    let moved = [&lines[..1], &lines[4..], &lines[1..4]].concat().join("\r\n\t");
    fs::remove_file(&cart).unwrap();
    shop.write("src/basket.js", &moved);
    let (basket, expected) = (shop.path("src/basket.js"), "c:4 a:4 - a:4 a:4 - - b:4 - - - -");
    assert_eq!(authors(&home, &basket), expected);
    assert_eq!(home.json(["blame", &basket])[1]["commit"], json!(taxed));
    shop.git(&["add", "-A"]);
    assert_eq!(authors(&home, &basket), expected);
    shop.commit("2026-03-05T09:00:00Z", "Rename");
    // Git sees a new file, every line being changed, and can no longer vouch for the unseen write.
    let expected = expected.replace("c:4", "-");
    assert_eq!(authors(&home, &basket), expected);
    home.ok("rebuild");
    assert_eq!(authors(&home, &basket), expected);
}

#[test]
fn work_in_a_worktree_counts_and_work_in_another_project_does_not() {
    let home = home();
    let (shop, other) = (Tree::init(&home, "shop"), Tree::init(&home, "other"));
    shop.write("cart.js", TOTAL);
    shop.commit("2026-03-01T09:00:00Z", "Start");
    let [early, late] = ["early", "late"].map(|name| Tree(home.path(name)));
    let work_in = |tree: &Tree, id: &str, day: u8, code: &str| {
        shop.git(&["worktree", "add", "-q", "-b", id, &tree.0]);
        let session = tree.session(id, &format!("2026-03-0{day}T10:00:00Z"), "Add it");
        home.add(&session.edits(tree, "cart.js", TOTAL, &[TOTAL, code].concat()));
        tree.commit(&format!("2026-03-0{day}T11:00:00Z"), id);
        shop.git(&["merge", "-q", id]);
    };
    // One is removed before Annals has seen it, and one after.
    work_in(&early, "early", 2, TAX);
    shop.git(&["worktree", "remove", &early.0]);
    work_in(&late, "late", 3, FEE);
    home.add(&other.session("other", "2026-03-04T10:00:00Z", "Copy").writes(
        &other,
        "cart.js",
        &shop.read("cart.js"),
    ));
    home.import();

    let expected = format!("- - -{}{}", " late:4".repeat(4), " early:4".repeat(4));
    assert_eq!(authors(&home, &shop.path("cart.js")), expected);
    assert_eq!(authors(&home, &late.path("cart.js")), expected);
    shop.git(&["worktree", "remove", &late.0]);
    assert_eq!(authors(&home, &shop.path("cart.js")), expected);
}

#[test]
fn blame_needs_no_git_and_runs_nothing_that_a_repository_names() {
    let mut home = home();
    let (shop, plain) = (Tree::init(&home, "shop"), Tree(home.path("plain")));
    let session = shop.session("a", "2026-03-02T10:00:00Z", "Write them");
    home.add(&session.writes(&shop, "-L 1 [x].js", TOTAL));
    home.add(&plain.session("b", "2026-03-02T11:00:00Z", "Write it").writes(&plain, "tax.js", TAX));
    home.import();
    fs::rename(plain.path("tax.js"), plain.path("vat.js")).unwrap();
    assert_eq!(authors(&home, &plain.path("vat.js")), "b:4 b:4 b:4 b:4");

    shop.write(".gitattributes", "* filter=spy diff=spy\n");
    let (hash, _) = shop.commit("2026-03-02T12:00:00Z", "Start");
    let (spy, trace) = (home.path("spy"), home.path("ran"));
    home.write("spy", format!("#!/bin/sh\ntouch {trace}\n"));
    fs::set_permissions(&spy, fs::Permissions::from_mode(0o755)).unwrap();
    for setting in [
        "core.fsmonitor",
        "core.pager",
        "filter.spy.clean",
        "diff.spy.textconv",
        "diff.external",
        "blame.ignoreRevsFile",
    ] {
        shop.git(&["config", setting, &spy]);
    }
    shop.write("new.js", FEE);
    let odd = shop.path("-L 1 [x].js");
    assert_eq!(home.json(["blame", &odd])[0]["commit"], json!(hash));
    assert_eq!(authors(&home, &shop.path("new.js")), "- - - -");
    assert!(!Path::new(&trace).exists());

    shop.write("logo.png", "\0PNG");
    home.run(["blame", &shop.path("logo.png")]).exits(1).says("binary");
    home.run("blame /dev/null").exits(1).says("not a regular file");
    home.run("blame missing.js").exits(1).says("cannot blame missing.js");
    home.set("PATH", home.path("nowhere"));
    assert_eq!(authors(&home, &odd), "a:4 a:4 a:4");
    assert_eq!(home.json(["blame", &odd])[0]["commit"], Value::Null);
}

#[test]
fn an_agents_copy_of_a_file_does_not_make_the_committed_original_its_own() {
    let home = home();
    let tree = Tree::init(&home, "shop");
    let text = "def total(items, discount):\n    subtotal = sum(prices_of(items))\n    return subtotal - discount\n";
    tree.write("cart.py", text);
    tree.commit("2025-01-01T10:00:00Z", "Add the cart");
    home.add(&tree.session("s", "2026-03-02T10:00:00Z", "Try it").writes(
        &tree,
        "scratch.py",
        text,
    ));
    fs::remove_file(tree.path("scratch.py")).unwrap();
    home.import();
    home.run(["blame", &tree.path("cart.py"), "-L", "9"]).exits(2).says("has 3 lines");
    let blamed = home.json(["blame", &tree.path("cart.py")]);
    assert_eq!(column(&blamed, "session"), [const { Value::Null }; 3]);
}

#[test]
fn what_a_command_spells_out_is_credited_and_other_commands_are_named() {
    let home = home();
    let shop = Tree::init(&home, "shop");
    let session = shop
        .session("s", "2026-03-02T10:00:00Z", "Write it")
        .bash(&format!("mkdir -p src && cd src && cat > cart.js <<'EOF'\n{TOTAL}EOF"), "", FEW)
        .bash(&format!("tee -a src/cart.js >/dev/null <<'EOF'\n{TAX}EOF"), "", FEW)
        .bash("./generate > table.js", "", FEW)
        .bash("echo x > gone.txt && rm gone.txt", "", FEW);
    home.add(&session);
    home.import();
    let written = [TOTAL, TAX].concat();
    shop.write(
        "src/cart.js",
        &(written.replace("sum(prices)", "sum(\n    prices,\n  )") + "// Ada\n"),
    );
    shop.write("table.js", FEE);

    let cart = shop.path("src/cart.js");
    assert_eq!(authors(&home, &cart), "s:2 s:2 s:2 s:2 s:2 s:4 s:4 s:4 s:4 -");
    assert_has(&home.json(["blame", &cart])[0], json!({"prompt": "Write it"}));
    let generated = home.ok(["blame", &shop.path("table.js")]).stdout;
    assert!(generated.contains("shell command changed this file"), "{generated}");
    assert!(generated.contains(":6  ./generate > table.js") && !generated.contains("No recorded"));

    assert_eq!(home.ok("cat s cart.js --step 3").stdout, TOTAL);
    assert_eq!(home.ok("cat s cart.js --step 5").stdout, written);
    home.run("cat s cart.js --step 1").exits(1).says("cannot");
    home.run("cat s gone.txt").exits(1).says("does not exist");
    let diff = home.json("diff s");
    assert_eq!(column(&diff["files"], "name"), ["src/cart.js"]);
    assert_has(&diff["files"][0], json!({"change": "created", "added": 7, "steps": [2, 4]}));
    assert_eq!(home.json("diff s --step 5")["unseen_commands"], 0);
}
