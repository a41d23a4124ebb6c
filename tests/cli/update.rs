//! What `annals update` refuses to begin. Whole updates need a key in the program: see .ci/stages/release.

use std::{fs, path::Path, process::Command};

use crate::support::{Home, Run, Running};

/// Runs Annals from `place` in the home, as if it had been installed there.
fn run_from(home: &Home, place: &str, line: &str) -> Run {
    let (usual, program) = (home.command(line), home.path(place));
    fs::create_dir_all(Path::new(&program).parent().unwrap()).unwrap();
    // A file that this process had open for writing could be busy when it is run.
    assert!(Command::new("cp").arg(usual.get_program()).arg(&program).status().unwrap().success());
    let mut command = Command::new(program);
    command.args(usual.get_args()).env_clear().env("HOME", home.path(""));
    Running::start(command).finish()
}

#[test]
fn nothing_is_asked_offline_or_without_a_key() {
    let home = Home::new();
    home.run("update --check").exits(1).says("privacy.offlineMode is on");
    home.write(".annals/settings.jsonc", "{}");
    home.run("update").exits(1).says("built without a key");
    home.run("update --from http://127.0.0.1:1").exits(1).says("built without a key");
}

#[test]
fn a_copy_in_a_package_managers_cache_is_neither_updated_nor_named_in_hooks() {
    let (home, place) = (Home::new(), ".npm/_npx/1f/node_modules/annals-linux-x64/bin/annals");
    home.write(".claude/settings.json", "{}");
    run_from(&home, place, "update").exits(1).says("npx annals@latest");
    run_from(&home, place, "setup --hooks --yes").exits(1).says("npm install -g annals");
    assert_eq!(fs::read_to_string(home.path(".claude/settings.json")).unwrap(), "{}");
}
