//! Projects, with worktrees folded into their repository.

use std::{fs, process::Command};

use serde_json::json;

use crate::support::{
    Home, assert_has, column,
    history::{Claude, FEW},
};

fn worked_in(id: &str, folder: &str) -> Claude {
    Claude::new(id).project(folder).prompt("Fix the cart").reply("Fixed", FEW)
}

fn git(home: &Home, args: &str) {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=Dev", "-c", "user.email=dev@example.test"]).args(args.split(' '));
    git.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home.path(""));
    let done = git.current_dir(home.path("")).output().unwrap();
    assert!(done.status.success(), "{done:?}");
}

#[test]
fn a_git_worktree_stays_with_its_repository_after_it_is_removed() {
    let home = Home::new();
    for args in [
        "init",
        "init shop",
        "-C shop commit --allow-empty -m first",
        "-C shop worktree add ../fix",
    ] {
        git(&home, args);
    }
    fs::create_dir_all(home.path("shop/web/.git")).unwrap();
    let folders = [("top", "shop"), ("inside", "shop/web"), ("tree", "fix"), ("apart", "notes")];
    home.add(&Vec::from(folders.map(|(id, folder)| worked_in(id, &home.path(folder)))));
    home.import();
    git(&home, "-C shop worktree remove ../fix");
    home.ok("rebuild");

    let projects = home.json("projects");
    assert_eq!(column(&projects, "path"), [home.path("notes"), home.path("shop")]);
    assert_has(
        &projects[1],
        json!({"name": "shop", "sessions": 3, "prompts": 3, "worktrees": [home.path("fix")], "agents": ["claude-code"]}),
    );
    assert_has(
        &home.session("tree"),
        json!({"project": home.path("shop"), "folder": home.path("fix")}),
    );
    assert_eq!(home.listed("--project shop").len(), 3);
    assert_eq!(home.listed("--project ./shop").len(), 3);
    assert_eq!(home.listed("--project ./shop/web"), ["inside"]);
    assert_eq!(home.listed("--project fix"), ["tree"]);
    assert_eq!(column(&home.json("usage --by project")["rows"], "sessions"), [3, 1]);
    home.ok("projects").prints("WORKTREES").prints(&home.path("shop"));
    assert_eq!(home.serve().json("/projects"), projects);
}

#[test]
fn vendors_worktrees_are_known_by_their_paths_whatever_the_order_of_import() {
    let home = Home::with(&vec![
        worked_in("by-codex", "/home/dev/.codex/worktrees/a1b2/shop"),
        worked_in("by-cursor", "/home/dev/.cursor/worktrees/shop/xyz/src"),
    ]);
    let paths = || column(&home.json("projects"), "path");
    assert_eq!(paths(), ["shop"]);

    home.add(&worked_in("by-claude", "/home/dev/shop/.claude/worktrees/fix"));
    home.import();
    assert_eq!(paths(), ["/home/dev/shop"]);
    assert_eq!(home.listed("--project /home/dev/shop").len(), 3);

    // With two of that name, it would be a guess.
    home.add(&worked_in("namesake", "/srv/shop"));
    home.import();
    assert_eq!(home.session("by-codex")["project"], "shop");
    let projects = home.json("projects");
    home.ok("rebuild");
    assert_eq!(home.json("projects"), projects);
}

#[test]
fn projects_of_one_name_are_told_apart_and_can_be_chosen_as_shown() {
    let folders = [("ada", "/home/ada/dl"), ("bob", "/home/bob/dl"), ("shop", "/home/ada/shop")];
    let home = Home::with(&Vec::from(folders.map(|(id, folder)| worked_in(id, folder))));
    for command in ["list", "search cart"] {
        home.ok(command).prints(" ada/dl ").prints(" bob/dl ").never_mentions("ada/shop");
    }
    assert_has(
        &home.json("projects --project bob/dl")[0],
        json!({"name": "dl", "unique_name": "bob/dl"}),
    );
    assert_eq!(
        ["dl", "ada/dl", "a/dl"].map(|it| home.listed(&format!("--project {it}")).len()),
        [2, 1, 0]
    );

    let server = home.serve();
    for page in
        ["/ui/sidebar", "/ui/sidebar?group=project", "/search?q=cart", "/usage", "/sessions/ada"]
    {
        let text = server.get(page).text();
        assert!(text.contains(">ada/dl") || text.contains("· ada/dl"), "{page}: {text}");
    }
}
