//! `run --worktree`.

use serde_json::json;

use super::*;

fn git(folder: &str, line: &str) -> String {
    let mut git = Command::new("git");
    git.env_clear().current_dir(folder).args(["-c", "user.name=A", "-c", "user.email=a@b"]);
    let output = git.args(line.split(' ')).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn worktrees_are_pruned_but_never_one_with_unsaved_work() {
    let home = equipped();
    home.write("shop/cart.txt", "Old\n");
    home.write("shop/.gitignore", ".env\nbuild/\n");
    let (shop, launch) = (home.path("shop"), "run -a claude-code -C shop --worktree edit");
    home.run(launch).exits(1).says("needs a git repository");
    for line in ["init -q", "add .", "commit -qm Start"] {
        git(&shop, line);
    }

    let mut folders = Vec::new();
    for number in 0..8 {
        let edit = [
            "touch new.txt",
            "echo A=1 > .env",
            "echo New > cart.txt; mkdir build; touch build/out",
        ][number % 3];
        script(&home, "edit", claude(&format!("s{number}"), [json!({"sh": edit})]));
        home.ok(launch).says("on the branch annals/");
        folders.push(started(&home, "edit")["folder"].as_str().unwrap().to_owned());
    }
    assert_eq!(git(&shop, "status --porcelain"), "");
    let session = &home.json("list")[0];
    assert_eq!(session["project"], shop);
    assert!(session["branch"].as_str().unwrap().starts_with("annals/"));
    home.run(launch).exits(1).says("hold uncommitted work");

    git(&folders[2], "commit -qam Saved");
    script(&home, "edit", claude("s8", []));
    home.ok(launch);
    let gone = Vec::from_iter(folders.iter().filter(|folder| !Path::new(folder).exists()));
    assert_eq!(gone, [&folders[2]]);

    // Its branch was kept, so its session finds its work again.
    script(&home, "look", claude("s2", [json!({"sh": "grep -q New cart.txt"})]));
    home.ok("run --resume s2 look");
    assert_eq!(started(&home, "look")["folder"], folders[2]);
    assert_eq!(git(&shop, "worktree list").lines().count(), 9);
}

#[test]
fn a_worktree_that_cannot_be_checked_out_is_not_left_behind() {
    let home = equipped();
    home.write("shop/.gitattributes", "* filter=broken\n");
    for line in ["init -q", "add .", "commit -qm Start"] {
        git(&home.path("shop"), line);
    }
    home.write(".gitconfig", "[filter \"broken\"]\nsmudge = false\nrequired = true\n");
    home.run("run -a claude-code -C shop --worktree edit").exits(1).says("cannot make a worktree");
    let listed = git(&home.path("shop"), "worktree list --porcelain");
    let folders = listed.lines().filter_map(|line| line.strip_prefix("worktree "));
    assert_eq!(Vec::from_iter(folders.filter(|it| Path::new(it).exists())), [home.path("shop")]);
}

#[test]
fn the_locks_that_a_killed_git_left_do_not_block_a_continued_session() {
    let home = equipped();
    home.write("shop/cart.txt", "Old\n");
    for line in ["init -q", "add .", "commit -qm Start"] {
        git(&home.path("shop"), line);
    }
    script(&home, "edit", claude("s0", [json!({"sh": "echo New > cart.txt"})]));
    home.ok("run -a claude-code -C shop --worktree edit");
    let folder = started(&home, "edit")["folder"].as_str().unwrap().to_owned();
    for locked in ["index", "HEAD", git(&folder, "symbolic-ref HEAD").trim()] {
        let lock = git(&folder, &format!("rev-parse --path-format=absolute --git-path {locked}"));
        let lock = std::fs::File::create(format!("{}.lock", lock.trim())).unwrap();
        lock.set_modified(std::time::UNIX_EPOCH).unwrap();
    }

    script(&home, "look", claude("s0", []));
    home.ok("run --resume s0 look");
    git(&folder, "commit -qam Saved");
    assert_eq!(git(&folder, "show HEAD:cart.txt"), "New\n");
}
