//! A repository that another user owns, as when one is mounted into a container.

use std::{env, os::unix::fs::PermissionsExt};

use super::*;
use crate::support::model::shell;

#[test]
fn a_repository_that_git_distrusts_is_reported_until_the_environment_trusts_it() {
    let mut home = shop();
    // Only root could give the folder away, so git's own switch for its tests stands in.
    let path = env::var("PATH").unwrap();
    home.write(
        "bin/git",
        format!("#!/bin/sh\nGIT_TEST_ASSUME_DIFFERENT_OWNER=1 PATH='{path}' exec git \"$@\"\n"),
    );
    fs::set_permissions(home.path("bin/git"), fs::Permissions::from_mode(0o755)).unwrap();
    let (model, advice) = (Model::playing([shell("echo 1 >> cart.py")]), "another user owns it");
    run(&home, &model, "", "Go").exits(0).prints(advice);
    for words in [&["blame", "cart.py"][..], &["review"]] {
        in_shop(&home, words).finish().exits(1).says(advice);
    }

    home.set("GIT_CONFIG_COUNT", "1")
        .set("GIT_CONFIG_KEY_0", "safe.directory")
        .set("GIT_CONFIG_VALUE_0", "*");
    let ran = run(&home, &model, "", "Go").exits(0).prints("file_changed");
    assert!(!ran.stdout.contains(advice));
    in_shop(&home, &["blame", "cart.py"]).finish().exits(0);
}
