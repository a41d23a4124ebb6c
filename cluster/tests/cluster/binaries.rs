use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use annals_cluster::Error;
use tempfile::TempDir;

use crate::child;
use crate::home::*;

fn script(path: &Path, body: &str) {
    // Written by another process: a descriptor of ours could leak into a concurrent fork, and
    // make running the script fail with "text file busy".
    let mut write = std::process::Command::new("sh");
    stdout(write.args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" > "$0""#]).arg(path).arg(body));
    set_mode(path, 0o755);
}

/// An installation that can do no more than tell its version.
fn pretend_version(version: &str) -> TempDir {
    let dir = scratch_dir(0o755);
    script(&dir.path().join("postgres"), &format!("echo 'postgres (PostgreSQL) {version}'"));
    script(&dir.path().join("initdb"), "exit 1");
    dir
}

fn pretend_data(home: &Home, version: &str) {
    fs::create_dir_all(home.data()).unwrap();
    fs::write(home.data().join("PG_VERSION"), version).unwrap();
}

fn found_with_path(home: &Home, dirs: &[&Path]) -> String {
    let mut status = child::command(&home.path, "status");
    child::answer(&stdout(status.env("PATH", std::env::join_paths(dirs).unwrap()))).to_owned()
}

#[test]
fn the_path_is_searched_past_old_versions_and_through_links() {
    let (old, new) = (pretend_version("14.9"), pretend_version("98beta1"));
    let links = scratch_dir(0o755);
    symlink(new.path().join("postgres"), links.path().join("postgres")).unwrap();
    let found = found_with_path(&Home::new(), &[old.path(), links.path()]);
    assert_eq!(Path::new(&found), new.path());
}

#[test]
fn pg_config_is_asked() {
    let installation = pretend_version("98.1");
    let dir = scratch_dir(0o755);
    script(&dir.path().join("pg_config"), &format!("echo {}", installation.path().display()));
    assert_eq!(Path::new(&found_with_path(&Home::new(), &[dir.path()])), installation.path());
}

#[test]
fn existing_data_picks_its_own_major_version() {
    let (newer, matching) = (pretend_version("99.1"), pretend_version("98.1"));
    let home = Home::new();
    pretend_data(&home, "98\n");
    let found = found_with_path(&home, &[newer.path(), matching.path()]);
    assert_eq!(Path::new(&found), matching.path());
}

#[test]
fn data_of_another_version_is_explained_and_untouched() {
    let home = Home::searching();
    pretend_data(&home, "98\n");
    let error = home.cluster.start().unwrap_err();
    assert_mentions(&error, &["needs PostgreSQL 98", "ANNALS_PG_BIN", "annals db upgrade"]);
    assert_eq!(names_in(&home.data()), ["PG_VERSION"]);
}

#[test]
fn an_upgrade_needs_a_newer_version_and_the_old_one() {
    let (old, new) = (pretend_version("97.2"), pretend_version("98.1"));
    let home = Home::new().with(|cluster| cluster.binaries(new.path()));
    let plan = |old: Option<&Path>| home.cluster.plan_upgrade(None, old);
    assert!(matches!(plan(None), Err(Error::NothingToUpgrade)));
    pretend_data(&home, "98\n");
    assert!(plan(None).unwrap().is_none());

    pretend_data(&home, "97\n");
    assert_eq!(home.cluster.status().unwrap().newer_version, Some(98));
    assert_mentions(&plan(None).err().unwrap(), &["needs PostgreSQL 97", "offline", "--old-bin"]);
    assert_mentions(&plan(Some(new.path())).err().unwrap(), &["version 98.1", "--old-bin"]);
    assert_eq!(plan(Some(old.path())).unwrap().unwrap().versions(), (97, 98));
}

#[test]
fn data_without_a_version_is_never_initialised_again() {
    let home = Home::new();
    fs::create_dir_all(home.data().join("base")).unwrap();
    assert!(matches!(home.cluster.start(), Err(Error::DamagedData { .. })));
    assert_eq!(names_in(&home.data()), ["base"]);
}

#[test]
fn chosen_programs_are_not_silently_replaced() {
    let (old, empty) = (pretend_version("14.9"), scratch_dir(0o755));
    for (dir, reason) in [(&old, "14.9 is too old"), (&empty, "no `postgres`")] {
        let home = Home::new().with(|cluster| cluster.binaries(dir.path()));
        assert_mentions(&home.cluster.start().unwrap_err(), &[reason, "ANNALS_PG_BIN"]);
    }
}

#[test]
fn the_programs_that_last_ran_the_data_are_found_with_another_path() {
    let home = Home::new();
    home.sql("SELECT 1");
    let major = home.cluster.status().unwrap().version.unwrap().to_string();
    let notes = home.data().with_file_name("used");
    assert_eq!(notes.join(major).canonicalize().unwrap(), postgres().canonicalize().unwrap());

    let (home, elsewhere) = (Home::new(), pretend_version("98.1"));
    pretend_data(&home, "98\n");
    let notes = home.data().with_file_name("used");
    fs::create_dir(&notes).unwrap();
    symlink(elsewhere.path(), notes.join("98")).unwrap();
    assert_eq!(Path::new(&found_with_path(&home, &[])), elsewhere.path());
}
