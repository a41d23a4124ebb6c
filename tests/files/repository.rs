//! A repository, and agents whose recorded edits really happen to it.

use std::{env, fs, path::Path, process::Command};

use serde_json::{Value, json};

use crate::support::{
    Home,
    history::{Claude, Codex, FEW},
};

pub fn home() -> Home {
    let mut home = Home::new();
    home.set("PATH", env::var_os("PATH").unwrap());
    home
}

#[derive(Clone)]
pub struct Tree(pub String);

impl Tree {
    pub fn init(home: &Home, name: &str) -> Self {
        let tree = Self(home.path(name));
        fs::create_dir_all(&tree.0).unwrap();
        tree.git(&["init", "-q", "-b", "main"]);
        tree
    }

    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.0)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(Path::new(&self.path(name)).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn replace(&self, name: &str, old: &str, new: &str) {
        assert!(self.read(name).contains(old), "{name} lacks {old}");
        self.write(name, &self.read(name).replacen(old, new, 1));
    }

    pub fn git(&self, words: &[&str]) -> String {
        self.git_at("2026-03-01T08:00:00Z", words)
    }

    pub fn git_at(&self, time: &str, words: &[&str]) -> String {
        let mut git = Command::new("git");
        git.env_clear().env("PATH", env::var_os("PATH").unwrap()).current_dir(&self.0);
        git.envs([
            ("GIT_AUTHOR_DATE", time),
            ("GIT_COMMITTER_DATE", time),
            ("GIT_CONFIG_NOSYSTEM", "1"),
        ]);
        let output = git
            .args(["-c", "user.name=Ada", "-c", "user.email=ada@example.com"])
            .args(words)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "git {words:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// Commits everything. Returns the hash, and what git printed.
    pub fn commit(&self, time: &str, subject: &str) -> (String, String) {
        self.git(&["add", "-A"]);
        let output = self.git_at(time, &["commit", "-m", subject]);
        (self.git(&["rev-parse", "HEAD"]).trim().into(), output)
    }

    pub fn session(&self, id: &str, time: &str, prompt: &str) -> Claude {
        Claude::new(id).project(&self.0).at(time).prompt(prompt)
    }
}

/// Claude Code's file tools. Each change takes three steps, of which the change is the last.
pub trait Tools {
    fn reads(self, tree: &Tree, name: &str) -> Self;
    fn edits(self, tree: &Tree, name: &str, old: &str, new: &str) -> Self;
    fn writes(self, tree: &Tree, name: &str, text: &str) -> Self;
}

impl Tools for Claude {
    fn reads(self, tree: &Tree, name: &str) -> Self {
        let text = tree.read(name);
        let lines = text.split('\n').count();
        let file = json!({"content": text, "startLine": 1, "numLines": lines, "totalLines": lines});
        self.call("Read", json!({"file_path": tree.path(name)}), FEW)
            .result("…", json!({"file": file}))
    }

    fn edits(self, tree: &Tree, name: &str, old: &str, new: &str) -> Self {
        let details = json!({"oldString": old, "newString": new, "originalFile": tree.read(name)});
        tree.replace(name, old, new);
        let input = json!({"file_path": tree.path(name), "old_string": old, "new_string": new});
        self.call("Edit", input, FEW).result("Updated", details)
    }

    /// As older versions record it, without the text that was there.
    fn writes(self, tree: &Tree, name: &str, text: &str) -> Self {
        let kind = if Path::new(&tree.path(name)).exists() { "update" } else { "create" };
        tree.write(name, text);
        self.call("Write", json!({"file_path": tree.path(name), "content": text}), FEW)
            .result("Written", json!({"type": kind, "content": text}))
    }
}

/// A Codex thread with an open turn in `tree`.
pub fn codex(tree: &Tree, id: &str, prompt: &str) -> Codex {
    Codex::new(id).prompt(prompt).raw("turn_context", json!({"cwd": tree.0, "model": "gpt-5"}))
}

/// Records that a patch made `changes`.
pub fn patched(thread: Codex, call: &str, changes: Value) -> Codex {
    let asked =
        json!({"type": "custom_tool_call", "name": "apply_patch", "call_id": call, "input": ""});
    let ended =
        json!({"type": "patch_apply_end", "call_id": call, "success": true, "changes": changes});
    thread.raw("response_item", asked).raw("event_msg", ended)
}
