//! Launched agents, played by a scripted stand-in. `.ci/stages/vendors` runs the real ones.

mod faults;
mod gate;
mod launch;
mod standin;
mod steering;
mod worktrees;

use std::{env, fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use serde_json::{Value, json};

use crate::support::{Home, Run, Running, eventually};

const PROGRAMS: [&str; 8] =
    ["claude", "codex", "gemini", "cursor-agent", "copilot", "kiro-cli", "opencode", "kimi"];

/// A home in which every CLI is the stand-in.
pub fn equipped() -> Home {
    let mut home = Home::new();
    let standin = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agents/scripts/standin");
    let tests = env::current_exe().unwrap();
    for program in PROGRAMS {
        let path = format!("standins/{program}");
        home.write(&path, format!("#!/bin/sh\nexec '{standin}' '{}' \"$@\"\n", tests.display()));
        fs::set_permissions(home.path(&path), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let (path, scripts) =
        (format!("{}:/usr/bin:/bin", home.path("standins")), home.path("scripts"));
    home.set("PATH", path).set("STANDIN_SCRIPTS", scripts);
    home
}

/// Keeps Annals from finding, let alone starting, any CLI that this machine really has.
pub fn hide_agents(home: &Home) {
    let names = ["claude-code", "codex", "gemini", "cursor", "copilot", "kiro", "opencode", "kimi"];
    let hidden = Value::from_iter(names.map(|name| (name, "/nowhere/agent")));
    home.configure(&format!(r#""agents.custom": {hidden}"#));
}

/// What the stand-in does when its prompt starts with `name`.
pub fn script(home: &Home, name: &str, steps: impl IntoIterator<Item = Value>) {
    home.write(&format!("scripts/{name}.json"), Value::from_iter(steps).to_string());
}

/// How the stand-in was started for the script `name`.
fn started(home: &Home, name: &str) -> Value {
    serde_json::from_slice(&fs::read(home.path(&format!("scripts/{name}.started"))).unwrap())
        .unwrap()
}

/// A turn of Claude Code's, in the session `id`.
pub fn claude(id: &str, work: impl IntoIterator<Item = Value>) -> Vec<Value> {
    let init =
        json!({"print": {"type": "system", "subtype": "init", "session_id": id, "model": "m"}});
    let usage = json!({"input_tokens": 10, "output_tokens": 2});
    let result = json!({"print": {"type": "result", "subtype": "success", "usage": usage}});
    [init].into_iter().chain(work).chain([says("Done"), result]).collect()
}

pub fn says(text: &str) -> Value {
    json!({"print": {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}}})
}

pub fn events(run: &Run) -> Vec<Value> {
    run.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
}

/// `field` of each event of this `kind`.
pub fn of_kind(events: &[Value], kind: &str, field: &str) -> Vec<Value> {
    events.iter().filter(|event| event["kind"] == kind).map(|event| event[field].clone()).collect()
}

pub fn steps(home: &Home, session: &str) -> Vec<Value> {
    home.json(["show", session]).as_array().unwrap().clone()
}

/// Waits until a run with `--json` has put its `nth` question, from 1, and gives its subject.
pub fn await_question(run: &mut Running, nth: usize) -> Value {
    let mut asked = Vec::new();
    eventually("a question is put", || {
        let (has_ended, so_far) = (run.has_ended(), run.so_far());
        asked = of_kind(&events(&so_far), "permission_asked", "subject");
        assert!(asked.len() >= nth || !has_ended, "{so_far}");
        asked.len() >= nth
    });
    asked.swap_remove(nth - 1)
}

/// A step that leaves a process in a session of its own, deaf to polite signals. Its id, and the
/// stand-in's, go in the file `name`.
fn daemon(name: &str) -> Value {
    // macOS has no `setsid`, and always has Perl.
    let perl = "perl -MPOSIX -e 'setsid; exec @ARGV'";
    let setsid = if cfg!(target_os = "macos") { perl } else { "setsid" };
    json!({"sh": format!("trap '' INT TERM; {setsid} sleep 600 & echo $! $PPID > {name}.new; mv {name}.new {name}")})
}

fn is_alive(home: &Home, name: &str) -> bool {
    let ids = fs::read_to_string(home.path(name)).unwrap();
    ids.split_whitespace().any(crate::support::is_process)
}
