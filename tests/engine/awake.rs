//! `agents.keepAwake`, with a script in place of the system's program.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::*;
use crate::support::model::call;

const PROGRAM: &str = if cfg!(target_os = "macos") { "caffeinate" } else { "systemd-inhibit" };
/// It runs its last argument, as the real ones do.
const INHIBITOR: &str = r#"#!/bin/sh
for last; do :; done
echo awake >> "$HOME/log"
"$last"
echo asleep >> "$HOME/log"
"#;

#[test]
fn the_machine_is_kept_awake_until_the_run_ends_or_annals_dies() {
    let (mut home, inhibitor) = (shop(), format!("bin/{PROGRAM}"));
    home.write(&inhibitor, INHIBITOR);
    fs::set_permissions(home.path(&inhibitor), fs::Permissions::from_mode(0o755)).unwrap();
    home.set("PATH", format!("{}:/usr/bin:/bin", home.path("bin")));
    let await_log = |log: &str| eventually(log, || read(&home, "log") == log);
    run(&home, &Model::playing([]), "", "Go").exits(0);

    home.configure(r#""agents.keepAwake": true"#);
    run(&home, &Model::playing([]), "", "Go").exits(0);
    await_log("awake\nasleep\n");

    let model = Model::playing([call("ask_user", json!({"question": "Which rate?"}))]);
    let mut running = start(&home, &model, "--wait", "Go");
    await_event(&mut running, "question_asked", 1);
    await_log("awake\nasleep\nawake\n");
    running.kill();
    await_log("awake\nasleep\nawake\nasleep\n");
}

#[test]
fn without_the_program_a_run_says_so_and_goes_on() {
    let mut home = shop();
    home.configure(r#""agents.keepAwake": true"#);
    home.ok("list");
    home.set("PATH", home.path("nowhere"));
    run(&home, &Model::playing([]), "", "Go")
        .exits(0)
        .prints(&format!("not kept awake: {PROGRAM}"));
}
