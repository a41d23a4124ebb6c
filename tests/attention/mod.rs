//! Sessions that the person starts: hooks, waiting, budgets and alerts.
//!
//! The test plays the agent. `.ci/stages/vendors by-hand` does the same with the real ones.

mod alerts;
mod budgets;
mod questions;
mod rules;

use std::{
    io::{Seek, Write},
    process::Command,
};

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use crate::support::{Home, Running, history::Claude};

fn ago(seconds: i64) -> String {
    (Utc::now() - TimeDelta::seconds(seconds)).to_rfc3339()
}

/// A Claude Code session whose rows begin this many seconds ago.
fn begun(id: &str, seconds: i64) -> Claude {
    Claude::new(id).at(&ago(seconds))
}

fn bash(command: &str) -> Value {
    json!({"tool_name": "Bash", "tool_input": {"command": command}})
}

/// An agent that has the session `id` open in the folder `shop`.
struct Agent<'a> {
    home: &'a Home,
    name: &'a str,
    id: &'a str,
}

impl<'a> Agent<'a> {
    fn new(home: &'a Home, name: &'a str, id: &'a str) -> Self {
        home.write("shop/data/orders.csv", "1");
        Self { home, name, id }
    }

    fn start_hook(&self, event: &str, fields: Value) -> Running {
        self.start(self.home.command(["hook", self.name]), event, fields)
    }

    fn start(&self, hook: Command, event: &str, mut fields: Value) -> Running {
        (fields["hook_event_name"], fields["session_id"]) = (event.into(), self.id.into());
        fields["cwd"] = self.home.path("shop").into();
        fields["transcript_path"] = self.home.path(".claude/projects/shop/s.jsonl").into();
        let mut input = tempfile::tempfile().unwrap();
        input.write_all(fields.to_string().as_bytes()).and_then(|()| input.rewind()).unwrap();
        Running::redirected(hook, |command| _ = command.stdin(input))
    }

    fn hook(&self, event: &str, fields: Value) -> Value {
        self.start_hook(event, fields).finish().exits(0).json()
    }

    /// `deny`, `ask` or `pass`, and the reason.
    fn verdict(&self, call: Value) -> (String, String) {
        let reply = self.hook("PreToolUse", call);
        let text = |value: &Value, or: &str| value.as_str().unwrap_or(or).to_owned();
        let output = &reply["hookSpecificOutput"];
        (text(&output["permissionDecision"], "pass"), text(&output["permissionDecisionReason"], ""))
    }

    /// Writes Claude Code's status file.
    fn reports(&self, status: &str, waiting_for: &str) {
        let pid = std::process::id();
        let file = json!({"pid": pid, "sessionId": self.id, "cwd": self.home.path("shop"), "entrypoint": "cli",
            "status": status, "waitingFor": waiting_for, "statusUpdatedAt": Utc::now().timestamp_millis()});
        self.home.write(&format!(".claude/sessions/{pid}.json"), file.to_string());
    }

    /// Shows a dialog for the call `id`, and starts the hook that can answer it.
    fn asks(&self, id: &str, call: Value) -> Running {
        let mut before = call.clone();
        before["tool_use_id"] = id.into();
        assert_eq!(self.verdict(before).0, "pass");
        self.reports("waiting", "permission prompt");
        self.start_hook("PermissionRequest", call)
    }
}
