//! A tool call that a CLI's hook sends to the gate, and the channel for the answer.

use serde_json::json;
use tokio::sync::oneshot;

pub(crate) struct HookCall {
    pub payload: Vec<u8>,
    pub reply: HookReply,
}

/// The channel for the answer. Dropping it blocks the call.
pub(crate) struct HookReply(pub(super) oneshot::Sender<String>);

impl HookReply {
    /// Raises no objection, and leaves the decision to the CLI.
    pub fn pass(self) {
        let _ = self.0.send("{}".into());
    }

    /// Allows the call on the user's behalf, or denies it with the message `denial`.
    pub fn decide(self, denial: Option<&str>) {
        let output = json!({"hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": if denial.is_some() { "deny" } else { "allow" },
            "permissionDecisionReason": denial.unwrap_or("Allowed by Annals"),
        }});
        let _ = self.0.send(output.to_string());
    }
}
